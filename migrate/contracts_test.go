package migrate_test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// contract reads "allow|deny PORTS FROM [EXCEPT]", in which commas make lists.
func contract(text string) migrate.Contract {
	f := strings.Fields(text)
	c := migrate.Contract{Name: "c", Access: nsg.Deny, Ports: strings.Split(f[1], ","), From: strings.Split(f[2], ",")}
	if f[0] == "allow" {
		c.Access = nsg.Allow
	}
	if len(f) > 3 {
		c.Except = strings.Split(f[3], ",")
	}
	return c
}

func planUnder(t testing.TB, policy migrate.Policy, declared *migrate.Declared, live specs) *migrate.Plan {
	t.Helper()
	p, err := migrate.NewPlan([]nsg.Group{parsedGroup(t, armGroup(demoID, live))}, declared, policy)
	noError(t, err)
	return p
}

func TestContracts(t *testing.T) {
	const (
		api, db = "allow 6443 198.51.100.0/24", "deny 5432 * 10.1.2.0/24"
		app     = "app 100 allow 5432 from=10.1.2.0/24"
	)
	for _, c := range []struct {
		contract string
		live     specs
		brokenBy string
	}{
		{contract: api, live: specs{"a 100 allow 6443 from=Internet"}, brokenBy: ""},
		{contract: "allow 443 AzureCloud.westeurope,GatewayManager", live: specs{"a 100 allow 443 from=AzureCloud"}, brokenBy: ""},
		{contract: "allow 443 AzureCloud", live: specs{"a 100 allow 443 from=AzureCloud.westeurope"}, brokenBy: "DenyAllInBound"},
		{contract: "allow 443 AzureCloud.westeurope,Sql,Storage", live: specs{"a 100 allow 443 from=AzureCloud"}, brokenBy: "DenyAllInBound"},
		{contract: "allow 443 Sql,storage,EventHub", live: specs{"a 100 allow 443 from=Sql", "b 101 allow 443 from=Storage"}, brokenBy: "DenyAllInBound"},
		{contract: "allow 443 Sql,Storage,EventHub Sql", live: specs{"a 100 allow 443 from=Storage"}, brokenBy: "DenyAllInBound"},
		{contract: "allow 443 Sql,EventHub Sql", live: specs{"a 100 allow 443 from=Storage"}, brokenBy: "DenyAllInBound"},
		{contract: "allow 443 Sql,Storage,EventHub", live: specs{"a 100 allow 443"}, brokenBy: ""},
		{contract: api, live: specs{"a 100 allow 6443 from=198.51.100.0/25", "b 101 allow 6443 from=198.51.100.128/25"}, brokenBy: ""},
		{contract: api, live: specs{"a 100 allow 6443 from=198.51.100.0/25"}, brokenBy: "DenyAllInBound"},
		{contract: api, live: specs{"a 200 allow 6443", "b 100 deny 6443 from=198.51.100.9"}, brokenBy: "b"},
		{contract: api, live: specs{"a 200 allow 6443", "b 100 deny 6443 from=AzureCloud"}, brokenBy: "b"}, // merely possible
		{contract: db, live: specs{app}, brokenBy: "AllowVnetInBound AllowAzureLoadBalancerInBound"},
		{contract: db, live: specs{"a 100 allow 5432 from=8.8.8.8", "b 101 allow 5432 from=9.9.9.9", "rest 200 deny 5432"}, brokenBy: "a b"},
		{contract: db, live: specs{app, "rest 200 deny 5432"}, brokenBy: ""},
		{contract: db, live: specs{app, "rest 200 deny 5432", "more 150 allow 5000-6000 from=10.1.3.7"}, brokenBy: "more"},
		{contract: "deny 22 Internet", live: specs{"a 100 allow 22 from=10.0.0.0/8"}, brokenBy: ""},
		{contract: "deny 22 * Internet", live: specs{"a 100 allow 22 from=8.8.8.8", "rest 200 deny 22"}, brokenBy: ""},
	} {
		p := planUnder(t, migrate.Policy{Contracts: []migrate.Contract{contract(c.contract)}}, nil, c.live)
		var want []string
		for name := range strings.FieldsSeq(c.brokenBy) {
			want = append(want, "error:broken-contract("+name+")")
		}
		same(t, c.contract+": "+words(c.live), findingLine(p.Groups[0], "broken-contract"), strings.Join(want, " "))
		same(t, "contracts checked", p.ContractsChecked, 1)
	}
}

// TestContractsAgainstBruteForce lists every flow of a small world, in which no
// tag is unknown: the sources are public, and so outside the virtual network.
func TestContractsAgainstBruteForce(t *testing.T) {
	broken, refused, passed := 0, 0, 0
	for seed := range seeds(t, "NSGTIDY_PROPERTY_SEEDS", 1000) {
		random := rand.New(rand.NewPCG(uint64(seed), 1))
		// A box is 2^n of eight addresses, and a run of four ports.
		type box struct{ first, hosts, lowPort, highPort int }
		newBox := func() box {
			hosts, low := 1<<random.IntN(4), 1+random.IntN(4)
			return box{random.IntN(8/hosts) * hosts, hosts, low, low + random.IntN(5-low)}
		}
		prefix := func(b box) string {
			return fmt.Sprintf("198.51.100.%d/%d", b.first, map[int]int{1: 32, 2: 31, 4: 30, 8: 29}[b.hosts])
		}
		hasHost := func(b box, host int) bool { return b.first <= host && host < b.first+b.hosts }
		has := func(b box, host, port int) bool { return hasHost(b, host) && b.lowPort <= port && port <= b.highPort }
		access := []string{"allow", "deny"}

		type rule struct {
			box
			access string
			orphan bool
		}
		var rules []rule
		var live specs
		for i := range 1 + random.IntN(6) {
			r := rule{newBox(), access[random.IntN(2)], random.IntN(3) == 0}
			name := map[bool]string{true: "old", false: "own"}[r.orphan]
			rules = append(rules, r)
			live = append(live, fmt.Sprintf("%s%d %d %s %d-%d from=%s", name, i, 100+i, r.access, r.lowPort, r.highPort, prefix(r.box)))
		}
		verdict := func(rules []rule, host, port int) string {
			if i := slices.IndexFunc(rules, func(r rule) bool { return has(r.box, host, port) }); i >= 0 {
				return rules[i].access
			}
			return "deny"
		}
		cleaned := slices.DeleteFunc(slices.Clone(rules), func(r rule) bool { return r.orphan })

		demanded, wanted, except := newBox(), access[random.IntN(2)], box{}
		text := fmt.Sprintf("%s %d-%d %s", wanted, demanded.lowPort, demanded.highPort, prefix(demanded))
		if random.IntN(2) == 0 {
			except = newBox()
			text += " " + prefix(except)
		}
		brokenNow, brokenByCleanup := false, false
		for host := range 8 {
			for port := 1; port <= 4; port++ {
				if has(demanded, host, port) && !hasHost(except, host) {
					complies := verdict(rules, host, port) == wanted
					brokenNow = brokenNow || !complies
					brokenByCleanup = brokenByCleanup || complies && verdict(cleaned, host, port) != wanted
				}
			}
		}

		policy := policyOf("legacy=old* close=* open=*")
		policy.Contracts = []migrate.Contract{contract(text)}
		g := planUnder(t, policy, nil, live).Groups[0]
		reports := slices.ContainsFunc(g.Findings, func(f nsg.Finding) bool { return f.Code == "broken-contract" && !f.Refuses })
		same(t, text+" is broken by "+words(live), reports, brokenNow)
		same(t, text+" refuses the cleanup of "+words(live), g.Outcome == migrate.Refused, brokenByCleanup)
		switch {
		case brokenByCleanup:
			refused++
		case brokenNow:
			broken++
		default:
			passed++
		}
	}
	if min(broken, refused, passed) == 0 {
		t.Errorf("the mix is too narrow to mean much: %d broken, %d refused, %d passed", broken, refused, passed)
	}
}

func TestAContractOutlastsOtherControllersRules(t *testing.T) {
	policy := policyOf("legacy=old close=*")
	policy.Contracts = []migrate.Contract{contract("allow 22 198.51.100.7")}
	g := planUnder(t, policy, nil, specs{jitRule + " 100 allow 22", "old 200 allow 22"}).Groups[0]
	same(t, "verdict", verdictLine(g), "refused broken-contract(old)")
}

func TestContractsOfASavedPlan(t *testing.T) {
	needed := []migrate.Contract{contract("allow 8080 198.51.100.7")}
	for name, c := range map[string]struct {
		atDryRun, later []migrate.Contract
		want            string
	}{
		"added later": {atDryRun: nil, later: needed, want: "refused"},
		"unrelated":   {atDryRun: nil, later: []migrate.Contract{contract("allow 443 198.51.100.7")}, want: "planned"},
		// The cover is there at the dry run, and goes afterwards.
		"saved": {atDryRun: []migrate.Contract{contract("allow 8081 198.51.100.7")}, later: nil, want: "refused"},
	} {
		onCloud(t, name, armsim.Options{}, false, func(t *testing.T, cloud *cloud) {
			live := specs{webSpec, "stray 200 allow 8080-8081", "cover 300 allow 8081"}
			cloud.put(armGroup(demoID, live))
			policy := policyOf("legacy=stray close=*")
			policy.Contracts = c.atDryRun
			path := filepath.Join(t.TempDir(), "plan.json")
			noError(t, planUnder(t, policy, nil, live).Save(path))
			if c.atDryRun != nil {
				cloud.deleteRule("cover")
			}
			saved, err := migrate.ReadSavedPlan(path)
			noError(t, err)
			g := saved.ResumeUnder(t.Context(), cloud.client, nil, migrate.Policy{Contracts: c.later}).Groups[0]
			same(t, "outcome", string(g.Outcome), c.want)
			same(t, "for a contract", findingLine(g, "broken-contract") != "", c.want == "refused")
		})
	}
}

func TestAContractForOtherGroups(t *testing.T) {
	for groups, want := range map[string]nsg.Severity{"prod/*": nsg.SeverityNote, "demo-gr/*": nsg.SeverityWarning, "demo-rg": nsg.SeverityWarning} {
		c := contract("allow 1 *")
		c.Groups = []string{groups}
		p := planUnder(t, migrate.Policy{Contracts: []migrate.Contract{c}}, nil, specs{webSpec})
		same(t, groups, fmt.Sprint(p.ContractsChecked, " ", p.Findings[0].Code, " ", p.Findings[0].Severity), "0 unused-contract "+string(want))
	}
}

func TestContractsThatCouldNotFail(t *testing.T) {
	for want, change := range map[string]func(*migrate.Contract){
		"has no name":            func(c *migrate.Contract) { c.Name = "" },
		"neither allows":         func(c *migrate.Contract) { c.Access = "" },
		"not a direction":        func(c *migrate.Contract) { c.Direction = "in" },
		"none of tcp":            func(c *migrate.Contract) { c.Protocol = "http" },
		"not a list of ports":    func(c *migrate.Contract) { c.Ports = []string{"ssh"} },
		"icmp has no ports":      func(c *migrate.Contract) { c.Protocol = "ICMP" },
		"is not an address":      func(c *migrate.Contract) { c.From = []string{"10.0.0.1/24"} },
		"takes out every source": func(c *migrate.Contract) { c.Except = []string{"*"} },
		"an IPv4 and an IPv6":    func(c *migrate.Contract) { c.To = []string{"fd00::1"} },
	} {
		c := contract("deny 22 8.8.8.8")
		change(&c)
		mentions(t, fmt.Sprint(migrate.CheckPolicy(migrate.Policy{Contracts: []migrate.Contract{c}})), want)
	}
}
