package migrate_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// partners denies SSH from n public networks to n private ones.
func partners(n int) migrate.Contract {
	c := migrate.Contract{Name: "partners", Access: nsg.Deny, Ports: []string{"22"}}
	for i := range n {
		c.From = append(c.From, fmt.Sprintf("52.%d.%d.0/24", i/100, 2*(i%100)))
		c.To = append(c.To, fmt.Sprintf("10.%d.%d.0/24", i/100, 2*(i%100)))
	}
	return c
}

func BenchmarkContractLists(b *testing.B) {
	for _, n := range []int{100, 1000} {
		b.Run(fmt.Sprintf("%dx%[1]d", n), func(b *testing.B) {
			policy := migrate.Policy{Contracts: []migrate.Contract{partners(n)}}
			for b.Loop() {
				planUnder(b, policy, nil, specs{"office 100 allow 22 from=198.51.100.0/24", "web 200 allow 443"})
			}
		})
	}
}

func TestAContractsListsAreOneSetEach(t *testing.T) {
	mixed := partners(300)
	mixed.From = append(mixed.From, "2001:db8::/32", "192.168.0.0/16")
	mixed.To = append(mixed.To, "fd00::/64")
	for _, c := range []struct{ rule, want string }{
		{rule: "a 100 allow 22 from=52.2.198.7 to=10.1.4.9", want: "error:broken-contract(a)"},
		{rule: "a 100 allow 22 from=52.2.199.7 to=10.1.4.9"},
		{rule: "a 100 allow 22 from=52.2.198.7 to=10.1.5.9"},
		{rule: "a 100 allow 22 from=2001:db8::1 to=fd00::1", want: "error:broken-contract(a)"},
		// Only the private source may be in the virtual network.
		{rule: "a 100 allow 22 from=VirtualNetwork", want: "error:broken-contract(a)"},
	} {
		g := planUnder(t, migrate.Policy{Contracts: []migrate.Contract{mixed}}, nil, specs{c.rule, "rest 200 deny 22"}).Groups[0]
		same(t, c.rule, findingLine(g, "broken-contract"), c.want)
	}
}

func TestContractResults(t *testing.T) {
	policy := policyOf("legacy=old close=*")
	policy.Contracts = []migrate.Contract{contract("allow 8080 198.51.100.7"), contract("allow 22 198.51.100.7")}
	policy.Contracts[1].Name = "d"
	for _, subnets := range [][]string{nil, {"/subnets/app"}} {
		group := parsedGroup(t, armGroup(demoID, specs{"old 200 allow 8080"}))
		group.Subnets = subnets
		p, err := migrate.NewPlan([]nsg.Group{group}, &migrate.Declared{}, policy)
		noError(t, err)
		// The cleanup that would break c is refused, so c holds.
		same(t, "results", fmt.Sprint(p.Groups[0].ContractResults), fmt.Sprintf("[{c holds %t} {d broken %[1]t}]", subnets == nil))
		same(t, "says that it protects nothing", findingLine(p.Groups[0], "idle-contract") != "", subnets == nil)
	}
}

func TestAContractWhoseExceptionsLeaveNoFlowDoesNotHold(t *testing.T) {
	for text, want := range map[string]string{
		"deny 443 10.0.2.0/24 10.0.0.0/8":  "not checked warning:unused-contract()",
		"deny 443 10.0.2.0/24 10.0.2.0/25": "broken ",
	} {
		outbound := contract(text)
		outbound.Direction = nsg.Outbound
		g := planUnder(t, migrate.Policy{Contracts: []migrate.Contract{outbound}}, &migrate.Declared{}, nil).Groups[0]
		same(t, text, string(g.ContractResults[0].Verdict)+" "+findingLine(g, "unused-contract"), want)
	}
}

func TestAContractNamesAnApplicationGroupByItsName(t *testing.T) {
	const groups = "/subscriptions/s/resourceGroups/%s/providers/Microsoft.Network/applicationSecurityGroups/web-servers"
	https := "https 100 allow 443 to=" + fmt.Sprintf(groups, "rg")
	judge := func(live specs, to ...string) *migrate.GroupPlan {
		c := contract("allow 443 Internet")
		c.To = to
		return planUnder(t, migrate.Policy{Contracts: []migrate.Contract{c}}, nil, live).Groups[0]
	}
	mentions(t, prose(judge(specs{https})), `"https" allows it only for members of the application security group web-servers`, "to: [web-servers]")
	same(t, "with the hint followed", findingLine(judge(specs{https}, "web-servers"), "broken-contract"), "")

	namesake := "other 101 allow 80 to=" + fmt.Sprintf(groups, "other")
	same(t, "with two of that name", findingLine(judge(specs{https, namesake}, "web-servers"), "broken-contract"), "error:broken-contract(DenyAllInBound)")
	same(t, "a hint that would not help", strings.Contains(prose(judge(specs{strings.Replace(https, "443", "80", 1)})), "to: ["), false)

	e, err := migrate.Explain(judge(specs{https}), migrate.Question{Source: "203.0.113.7", Destination: "web-servers", Port: 443})
	noError(t, err)
	same(t, "explain", e.Today.Verdict, "allow")
}

func TestARestoreSaysWhatItExposes(t *testing.T) {
	onCloud(t, "exposes", armsim.Options{}, false, func(t *testing.T, cloud *cloud) {
		cloud.put(armGroup(demoID, specs{webSpec}))
		backup := migrate.Backup{Group: demoID, Rules: parsedGroup(t, armGroup(demoID, specs{"ssh 300 allow 22"})).Rules}
		p, err := migrate.NewRestorePlan(t.Context(), cloud.client, []migrate.Backup{backup}, nil)
		noError(t, err)
		same(t, "outcome", p.Groups[0].Outcome, migrate.Planned)
		same(t, "findings", findingLine(p.Groups[0], "exposed"), "note:exposed(ssh)")
	})
}

func TestACleanupSaysThatBastionNeedsAnOrphan(t *testing.T) {
	for subnet, want := range map[string]string{"AzureBastionSubnet": "warning:blocks-service()", "app": ""} {
		group := parsedGroup(t, armGroup(demoID, specs{"manager 100 allow 443 from=GatewayManager"}))
		group.Subnets = []string{"/virtualNetworks/net/subnets/" + subnet}
		same(t, subnet, findingLine(dryRun(t, "legacy=manager close=*", nil, group).Groups[0], "blocks-service"), want)
	}
}
