package migrate_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// largestGroups are shapes that real groups have, grown to Azure's maximum of
// 2,000 rules and 6,000 addresses a side. Each spells its ith rule.
var largestGroups = []struct {
	name string
	spec func(i int, random *rand.Rand) string
}{
	{name: "a block list before open ports", spec: func(i int, _ *rand.Rand) string {
		if i < 1000 {
			return "deny * proto=* from=" + hosts(5*i, 5)
		}
		return fmt.Sprint("allow ", 2*i)
	}},
	{name: "one rule with most addresses", spec: func(i int, _ *rand.Rand) string {
		if i == 0 {
			return "deny * proto=* from=" + hosts(0, 4000)
		}
		return fmt.Sprint("allow ", 2*i)
	}},
	{name: "an allow list before closed ports", spec: func(i int, _ *rand.Rand) string {
		switch {
		case i < 1000:
			return "allow * from=" + hosts(5*i, 5)
		case i < 1999:
			return fmt.Sprint("deny ", 2*i)
		}
		return "allow *"
	}},
	{name: "one rule with most ports", spec: func(i int, _ *rand.Rand) string {
		if i > 0 {
			return "allow * from=" + hosts(3*i, 3)
		}
		var ports []string
		for port := range 4000 {
			ports = append(ports, fmt.Sprint(2*port))
		}
		return "deny " + strings.Join(ports, ",")
	}},
	{name: "twins", spec: func(i int, _ *rand.Rand) string { return fmt.Sprintf("allow %d from=%s", i%1000, hosts(3*(i%1000), 3)) }},
	{name: "twins behind one rule", spec: func(i int, _ *rand.Rand) string {
		if i == 0 {
			return "deny * proto=*"
		}
		return fmt.Sprintf("allow %d from=%s", i%1000, hosts(3*(i%1000), 3))
	}},
	{name: "application security groups", spec: func(_ int, random *rand.Rand) string {
		side := func() string {
			var groups []string
			for _, n := range random.Perm(100)[:1+random.IntN(10)] {
				groups = append(groups, fmt.Sprint("/subscriptions/s/resourceGroups/g/providers/Microsoft.Network/applicationSecurityGroups/g", n))
			}
			return strings.Join(groups, ",")
		}
		return fmt.Sprintf("%s %d from=%s to=%s", []string{"allow", "allow", "deny"}[random.IntN(3)], 8000+random.IntN(10), side(), side())
	}},
	{name: "tags and addresses", spec: func(i int, random *rand.Rand) string {
		from := []string{hosts(3*i, 3), fmt.Sprint("Tag", random.IntN(80))}[random.IntN(2)]
		return fmt.Sprintf("%s %d from=%s to=10.0.%d.0/24", []string{"allow", "allow", "deny"}[random.IntN(3)], 8000+random.IntN(10), from, random.IntN(8))
	}},
}

// hosts lists n addresses, no two of them adjacent.
func hosts(first, n int) string {
	var all []string
	for i := first; i < first+n; i++ {
		all = append(all, fmt.Sprintf("20.0.%d.%d", i/128, 2*(i%128)))
	}
	return strings.Join(all, ",")
}

// BenchmarkLargestGroup plans each shape with nothing declared, and with its
// later half declared, the earlier half pruned and a just-in-time rule.
func BenchmarkLargestGroup(b *testing.B) {
	for _, shape := range largestGroups {
		random := rand.New(rand.NewPCG(1, 2))
		var rules specs
		for i := range 2000 {
			rules = append(rules, fmt.Sprintf("r%d %d %s", i, 100+i, shape.spec(i, random)))
		}
		group := parsedGroup(b, armGroup(demoID, append(rules, jitRule+" 4000 allow 22")))
		declared := loaded(b, declaring(rules[1000:]...).folder(b))
		run := func(name, flags string, declared *migrate.Declared) {
			b.Run(shape.name+"/"+name, func(b *testing.B) {
				undecided := 0
				for b.Loop() {
					undecided = strings.Count(findingLine(dryRun(b, flags, declared, group).Groups[0], "undecided"), "undecided")
				}
				b.ReportMetric(float64(undecided), "undecided")
			})
		}
		run("audit", "", nil)
		run("prune", "prune", declared)
	}
}

// BenchmarkPlanEstate plans groups of 20 rules, of which one is an orphan and one
// a stray, with a keep entry for each group.
func BenchmarkPlanEstate(b *testing.B) {
	for _, n := range []int{500, 5000} {
		var groups []nsg.Group
		policy := migrate.Policy{Duplicates: true}
		var resources []string
		for g := range n {
			id := idOf(fmt.Sprint("group", g))
			var live specs
			var instances []string
			for r := range 18 {
				live = append(live, fmt.Sprintf("rule%d %d allow %d from=10.%d.%[1]d.0/24", r, 100+r, 8000+r, g%256))
				instances = append(instances, fmt.Sprintf(`{"index_key":%d,"attributes":{"id":"%s/securityRules/rule%[1]d",%[3]s}}`,
					r, id, spell(tfRuleFields, live[r])))
			}
			live = append(live, fmt.Sprintf("copy 200 allow 8000 from=10.%d.0.0/24", g%256), "stray 201 allow 9000 from=10.0.0.0/8")
			groups = append(groups, parsedGroup(b, armGroup(id, live)))
			resources = append(resources, fmt.Sprintf(`{"mode":"managed","type":"azurerm_network_security_rule","name":"g%d","instances":[%s]}`,
				g, strings.Join(instances, ",")))
			policy.Keep = append(policy.Keep, migrate.Glob{Pattern: "office-*", Groups: []string{"demo-rg/" + id.Name}, File: "f"})
		}
		declared := loaded(b, tempFile(b, `{"version":4,"resources":[`+strings.Join(resources, ",")+`]}`))
		for name, policy := range map[string]migrate.Policy{"plain": {Duplicates: true}, "keeps": policy} {
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					p, err := migrate.NewPlan(groups, declared, policy)
					noError(b, err)
					same(b, "planned groups", p.Count(migrate.Planned), n)
				}
			})
		}
	}
}
