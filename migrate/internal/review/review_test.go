package review

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfrun"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// tally gives each finding's code and its number of rules.
func tally(groups []NSGReview) string {
	var parts []string
	for _, g := range groups {
		for _, f := range g.Findings {
			parts = append(parts, fmt.Sprintf("%s %d", f.Code, len(f.Rules)))
		}
	}
	return strings.Join(parts, ", ")
}

func TestRecordedPlans(t *testing.T) {
	for _, tt := range []struct {
		plan     string
		changes  int
		findings string
		says     string
	}{
		{plan: "phantom", changes: 1, says: "closes inbound tcp/3389"},
		{plan: "import", changes: 0, says: "Imports:8"},
		{plan: "rename-safe", changes: 1, says: "PreviousName:a"},
		{plan: "upgrade", changes: 6, findings: "leaves-orphans 8", says: "nsgtidy clean -g demo-rg --nsg-name demo-1a2b3c4d"},
		{plan: "mixed-wipe", changes: 6, findings: "wipes-rules 6, mixed-ownership 6", says: "That closes inbound tcp/6443, tcp/9000, tcp/30081, tcp/9999, tcp/30090 and tcp/4000 from any source"},
		{plan: "empty-list", changes: 6, findings: "wipes-rules 6, mixed-ownership 6", says: "Leave security_rule out"},
		{plan: "swap", changes: 2, findings: "priority-conflict 2", says: `First give "a" a free priority, such as 102`},
		{plan: "rename-conflict", changes: 1, findings: "priority-conflict 2", says: `"a2" is created before "a" is destroyed`},
		{plan: "rename-gap", changes: 1, findings: "traffic-gap 1", says: "deny traffic that is allowed before and after the apply, such as inbound tcp/80"},
		{plan: "already-exists", changes: 6, findings: "name-conflict 6", says: `id = "${azurerm_network_security_group.main.id}/securityRules/join"`},
		{plan: "import-case", changes: 0, findings: "import-replaces 8", says: `/securityRules/kubernetes"`},
	} {
		for _, withHCL := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/hcl=%t", tt.plan, withHCL), func(t *testing.T) {
				dir := filepath.Join("../../testdata/plans", tt.plan)
				plan, err := tfrun.ReadPlan(t.Context(), filepath.Join(dir, "plan.json"), tfrun.Options{})
				if err == nil && withHCL {
					plan.Config, err = tfconfig.Read(t.Context(), dir, tfconfig.OpenTofu)
				}
				if err != nil {
					t.Fatal(err)
				}
				groups := reviewOf(t, plan, Options{})
				if len(groups) != 1 || len(groups[0].Changes) != tt.changes || tally(groups) != tt.findings {
					t.Fatalf("want one group, %d changes and %q, got %s", tt.changes, tt.findings, outline(groups))
				}
				mentions(t, groups, tt.says)
				for _, f := range groups[0].Findings {
					if located := f.File == filepath.Join(dir, "main.tf") && f.Line > 0; located != withHCL {
						t.Errorf("%s is at %s:%d", f.Code, f.File, f.Line)
					}
					if hedged := strings.Contains(f.Message, "either orphans"); hedged != (f.Code == "leaves-orphans" && !withHCL) {
						t.Errorf("unexpected message: %s", f.Message)
					}
				}
			})
		}
	}
}

func TestPublicPlans(t *testing.T) {
	dir := os.Getenv("NSGTIDY_PUBLIC_DATA")
	if dir == "" {
		t.Skip("$NSGTIDY_PUBLIC_DATA is not set")
	}
	for file, want := range map[string]string{
		"plan-checkov-standalone.json": "",
		// It allows SSH and RDP from anywhere.
		"plan-tfcompliance-modules-tf0.12.json": "exposed 1, exposed 1",
		// Never applied: two rules list "*" among their prefixes, two share a name,
		// and all five have priority 100. Four open SSH or FTP to everyone.
		"plan-regula-22.json": "shadowed 2, exposed 1, exposed 1, invalid-rule 1, invalid-rule 1, name-conflict 1, priority-conflict 5, exposed 1, exposed 1",
		// Written by hand: two of the rules that it writes have "*" in a list.
		"plan-tfplan2md-update.json": "invalid-rule 1, invalid-rule 1, shadowed 2",
	} {
		plan, err := tfrun.ReadPlan(t.Context(), filepath.Join(dir, "files", file), tfrun.Options{})
		if err != nil {
			t.Fatal(err)
		}
		if groups := reviewOf(t, plan, Options{}); len(groups) == 0 || tally(groups) != want {
			t.Errorf("%s: want %q, got %s", file, want, outline(groups))
		}
	}
}

var (
	a, b, c  = allow("a", 100, "80"), allow("b", 101, "443"), allow("c", 102, "22")
	denyAll  = allow("deny-all", 4000, "*").with("access", "Deny", "protocol", "*")
	balancer = allow("k8s-azure-lb_deny-all_IPv4", 500, "8080")
)

const ownAddress, addressA, addressB = groupType + ".g", ruleType + ".a", ruleType + ".b"

func TestApplies(t *testing.T) {
	unknown := object.unknown
	fresh := func(actions string, before object) object {
		return unknown(entry(groupType, "g", actions, before, holding("g").with("id", nil)), "security_rule")
	}
	staticBlocks := object{"security_rule": object{"references": []string{"var.x"}}}
	refersToGroup := object{"network_security_group_name": object{"references": []string{ownAddress + ".name", ownAddress}}}
	inOther := a.with("resource_group_name", "rg", "network_security_group_name", "other")
	other := func(rules ...object) object {
		return entry(groupType, "other", "no-op", holding("other", rules...), holding("other", rules...))
	}
	reviewAll(t, []scenario{
		{name: "nothing", plan: nil, want: ""},
		{name: "one priority in both directions", plan: plan{live(a), stays("a", a), creates("b", b.with("priority", 100, "direction", "Outbound"))}, want: "add b"},
		{name: "two planned rules", plan: plan{live(), creates("a", a), creates("b", b.with("priority", 100))}, want: "add a; add b; priority-conflict a,b", says: "such as 101"},
		{name: "an orphan holds the priority", plan: plan{live(a), creates("b", b.with("priority", 100))}, want: "add b; priority-conflict b,a", says: "No standalone resource owns"},
		{name: "a controller holds the priority", plan: plan{live(balancer), creates("b", b.with("priority", 500))}, want: "add b; priority-conflict b,k8s-azure-lb_deny-all_IPv4", says: "belongs to Kubernetes"},
		{name: "a shifting chain", plan: plan{live(a, b, c), moves("a", a, 101), moves("b", b, 102), moves("c", c, 103)},
			want: "change a; change b; change c; priority-conflict a,b,c", says: ruleType + ".c\n" + addressB + "\n" + addressA},
		{name: "a chain that depends_on orders", plan: plan{live(a, b), moves("a", a, 101).needs(addressB), moves("b", b, 102)}, want: "change a; change b"},
		{name: "a chain in the wrong order", plan: plan{live(a, b), moves("a", a, 101), moves("b", b, 102).needs(addressA)}, want: "change a; change b; priority-conflict a,b"},
		{name: "no order saves a swap", plan: plan{live(a, b), moves("a", a, 101).needs(addressB), moves("b", b, 100)}, want: "change b; change a; priority-conflict a,b", says: "none can go first"},
		{name: "a deletion races a create", plan: plan{live(a), deletes("a", a), creates("b", b.with("priority", 100))}, want: "add b; remove a; priority-conflict b,a", says: "can fail"},
		{name: "the group's update comes between them", plan: plan{rewrite(plan{a}, a), deletes("r[0]", a).needs(ownAddress), creates("r[1]", b.with("priority", 100)).needs(ownAddress)},
			want: "add b; remove a; may-restore a", says: "two applies"},
		{name: "a swap of inline rules", plan: plan{rewrite(plan{a, b}, a.with("priority", 101), b.with("priority", 100))}, want: "change b; change a"},
		{name: "two inline rules", plan: plan{rewrite(plan{a}, a, b.with("priority", 100))}, want: "add b; priority-conflict b,a"},
		{name: "an unknown priority", plan: plan{live(), unknown(creates("a", a), "priority"), unknown(creates("b", b), "priority")}, want: "add a; add b; not-checked", says: "priority (known after apply)"},

		{name: "a live name in another case and direction", plan: plan{live(a), creates("x", b.with("name", "A", "direction", "Outbound"))}, want: "add A; name-conflict A", says: "import {"},
		{name: "two resources share a name", plan: plan{live(a), stays("a", a), creates("x", b.with("name", "A"))}, want: "add A; name-conflict A", says: "share the name"},
		{name: "two inline rules share a name", plan: plan{rewrite(nil, a, b.with("name", "A"))}, want: "add a; add A; name-conflict a"},
		{name: "a new address without moved", plan: plan{live(a), deletes("a", a), creates("x", a)}, want: "name-conflict a", says: "moved {"},
		{name: "a new address with moved", plan: plan{live(a), stays("x", a).with("previous_address", addressA)}, want: "", says: "TrafficKnown:true"},
		{name: "create first under the same name", plan: plan{live(a), standalone("a", "create,delete", a, a)}, want: "name-conflict a", says: "new name"},
		{name: "an import beside a deletion", plan: plan{live(a), deletes("a", a), stays("x", a).in("importing", object{"id": "x"})}, want: "remove a; name-conflict a", says: "terraform state rm " + addressA},
		{name: "an import beside a forget", plan: plan{live(a), standalone("a", "forget", a, nil), stays("x", a).in("importing", object{"id": "x"})}, want: ""},
		{name: "a forgotten rule stays", plan: plan{live(a), standalone("a", "forget", a, nil)}, want: "forgets-rules a", says: "TrafficKnown:true"},
		{name: "a forgotten rule keeps its priority", plan: plan{live(a), standalone("a", "forget", a, nil), creates("b", b.with("priority", 100))}, want: "add b; priority-conflict b,a; forgets-rules a"},
		{name: "a deposed rule is deleted", plan: plan{live(a, b), deletes("a", a).with("deposed", "1f"), stays("a", b)}, want: "remove a", says: "closes inbound tcp/80"},
		{name: "a deposed rule of the current name", plan: plan{live(a), deletes("a", a).with("deposed", "1f"), stays("a", a)}, want: "remove a; name-conflict a", says: "deposed object"},

		{name: "a tainted rule", plan: plan{live(a), standalone("a", "delete,create", a, a)}, want: "traffic-gap a", says: "a new name and a free priority"},
		{name: "a gap that another rule covers", plan: plan{live(a, allow("web", 200, "80-90")), standalone("a", "delete,create", a, a.with("name", "a2"))}, want: "rename a2"},
		{name: "a gap in a deny", plan: plan{live(a.with("access", "Deny"), allow("web", 200, "80-90")), standalone("a", "delete,create", a.with("access", "Deny"), a.with("access", "Deny", "name", "a2"))},
			want: "rename a2; traffic-gap a", says: "allow traffic that is denied before and after the apply, such as inbound tcp/80"},
		{name: "traffic that closes for good is no gap", plan: plan{live(a), standalone("a", "delete,create", a, b)}, want: "rename b", says: "closes inbound tcp/80"},
		{name: "a rule moves between groups", plan: plan{live(a), other(), standalone("a", "create,delete", a, inOther)}, want: "remove a; add a"},
		{name: "and meets a priority there", plan: plan{live(a), other(b.with("priority", 100)), standalone("a", "delete,create", a, inOther)}, want: "remove a; add a; priority-conflict a,b"},

		{name: "an inline rule is renamed", plan: plan{rewrite(plan{a}, a.with("name", "a2"))}, want: "rename a2", says: "TrafficKnown:true"},
		{name: "a controller's rule is dropped", plan: plan{rewrite(plan{a, balancer}, a)}, want: "remove k8s-azure-lb_deny-all_IPv4; wipes-rules k8s-azure-lb_deny-all_IPv4", says: "1 rule of Kubernetes"},
		{name: "an external glob", plan: plan{rewrite(plan{a, allow("SOC-1", 200, "1")}, a)}, want: "remove SOC-1; wipes-rules SOC-1", says: "another controller"},
		{name: "a stray is dropped", plan: plan{rewrite(plan{a, b}, a)}, want: "remove b"},
		{name: "a rule is dropped on both sides", plan: plan{rewrite(plan{a, b}, a), deletes("b", b)}, want: "remove b"},
		{name: "an update of tags", plan: plan{rewrite(plan{a, b}, a, b), stays("a", a), creates("c", c).needs(ownAddress)}, want: "add c; exposed c"},
		{name: "that the rule does not wait for", plan: plan{rewrite(plan{a}, a), creates("b", b)}, want: "add b; races-group b", says: `can undo "b"`},
		{name: "static blocks beside a new rule", plan: plan{live(a).with("expressions", staticBlocks), creates("b", b)}, want: "add b; mixed-ownership b", says: "ignore_changes"},
		{name: "static blocks that must be ignored", plan: plan{live(a, b).with("expressions", staticBlocks), stays("b", b)}, want: ""},
		{name: "the group clears the way", plan: plan{rewrite(plan{a}), creates("a", a).needs(ownAddress)}, want: "mixed-ownership a"},
		{name: "unknown inline rules", plan: plan{unknown(rewrite(plan{a}), "security_rule")}, want: "not-checked", says: "TrafficKnown:false"},
		{name: "orphans, external ones aside", plan: plan{live(a, c, balancer), creates("x", a.with("name", "x", "priority", 110))}, want: "add x; leaves-orphans a,c", says: "--orphan"},
		{name: "a duplicate of an owned rule", plan: plan{live(a), stays("a", a), creates("x", a.with("name", "x", "priority", 110))}, want: "add x; shadowed x,a"},

		{name: "a new group", plan: plan{fresh("create", nil), creates("a", a).needs(ownAddress)}, want: "add a", says: "opens inbound tcp/80"},
		{name: "a new group of both kinds", plan: plan{entry(groupType, "g", "create", nil, holding("g", a)), creates("b", b).needs(ownAddress)}, want: "add a; add b; mixed-ownership b"},
		{name: "a new group of unknown name", plan: plan{
			unknown(entry(groupType, "g", "create", nil, object{"resource_group_name": "rg"}), "name"),
			unknown(creates("a", a), "network_security_group_name").with("expressions", refersToGroup),
			unknown(creates("b", b.with("priority", 100)), "network_security_group_name").with("expressions", refersToGroup),
		}, want: "add a; add b; priority-conflict a,b"},
		{name: "rules for unknown groups", plan: plan{unknown(creates("r[0]", a), "network_security_group_name"), unknown(creates("r[1]", a), "network_security_group_name")},
			want: "add a; add a; not-checked; live-rules-unseen"},
		{name: "a controller's rule shows that inline ones are ignored", plan: plan{live(a, balancer).with("expressions", staticBlocks), creates("b", b)}, want: "add b"},
		{name: "a replaced group loses its standalone rules", plan: plan{fresh("delete,create", holding("g", a)), stays("a", a)}, want: "remove a; wipes-rules a", says: "basename(" + ownAddress + ".id)"},
		{name: "unless they are replaced too", plan: plan{fresh("delete,create", holding("g", a)), standalone("a", "delete,create", a, a).needs(ownAddress)}, want: ""},
		{name: "a renamed group", plan: plan{entry(groupType, "g", "delete,create", holding("g", a), holding("other").with("id", nil)), standalone("a", "delete,create", a, inOther).needs(ownAddress)}, want: "remove a; add a"},
		{name: "a destroyed group", plan: plan{entry(groupType, "g", "delete", holding("g", a, balancer), nil), deletes("a", a)}, want: "remove a; remove k8s-azure-lb_deny-all_IPv4", says: "TrafficKnown:false"},
		{name: "a forgotten group", plan: plan{entry(groupType, "g", "forget", holding("g", a), nil)}, want: "", says: "TrafficKnown:true"},
		{name: "a group of another state", plan: plan{standalone("a", "delete,create", a, a.with("name", "a2"))}, want: "rename a2; not-checked; live-rules-unseen", says: "Traffic:[] TrafficKnown:false"},
		{name: "whose own rules still collide", plan: plan{stays("a", a), creates("b", b.with("priority", 100))}, want: "add b; priority-conflict b,a; not-checked; live-rules-unseen", says: `Give "b" a free priority.`},
		{name: "a patch", plan: plan{live(a), entry("azapi_update_resource", "p", "create", nil, object{
			"type": "Microsoft.Network/networkSecurityGroups/securityRules@2024-05-01", "resource_id": groupID + "g/securityRules/a",
		})}, want: "not-checked; not-reviewed", says: "TrafficKnown:false"},
		{name: "an unknown address", plan: plan{live(a), unknown(standalone("a", "update", a, a), "source_address_prefix")}, want: "change a; not-checked", says: "To:(known after apply)"},

		{name: "a rule does not wait for its new group", plan: plan{fresh("create", nil), creates("a", a)}, want: "add a; races-group a", says: "network_security_group_name = " + ownAddress + ".name"},
		{name: "nor for a replaced one", plan: plan{fresh("delete,create", holding("g", a)), standalone("a", "delete,create", a, a)}, want: "races-group a"},
		{name: "a root variable makes it wait for nothing", plan: plan{fresh("create", nil), creates("a", a).refers("name", "var.names.a")}, want: "add a; races-group a"},
		{name: "a local value may", plan: plan{fresh("create", nil), creates("a", a).refers("name", "local.names.a")}, want: "add a; not-checked a", says: "--terraform DIR"},
		{name: "another resource does", plan: plan{fresh("create", nil), entry("time_sleep", "s", "create", nil, object{}).needs(ownAddress), creates("a", a).needs("time_sleep.s")}, want: "add a"},
		{name: "a group at a new address", plan: plan{entry(groupType, "old", "delete", holding("g"), nil), fresh("create", nil)}, want: "name-conflict", says: "from = " + groupType + ".old"},
		{name: "a group that is created first", plan: plan{fresh("create,delete", holding("g"))}, want: "name-conflict", says: "a new name"},
		{name: "a renamed group that is forgotten", plan: plan{entry(groupType, "g", "create,forget", holding("g", a), holding("other").with("id", nil))}, want: "", says: "Action:forget"},

		{name: "forget, then create", plan: plan{live(a), standalone("a", "forget,create", a, b)}, want: "add b; forgets-rules a"},
		{name: "a forgotten rule keeps its name", plan: plan{live(a), standalone("a", "create,forget", a, a)}, want: "add a; name-conflict a", says: "a name of its own"},
		{name: "and its priority", plan: plan{live(a), standalone("a", "create,forget", a, b.with("priority", 100))}, want: "add b; priority-conflict b,a; forgets-rules a"},
		{name: "a controller's name is not imported", plan: plan{live(balancer), creates("x", balancer)}, want: "add k8s-azure-lb_deny-all_IPv4; name-conflict k8s-azure-lb_deny-all_IPv4", says: "a name of its own"},
		{name: "creating first would meet another rule's priority", plan: plan{live(a, b), deletes("b", b).needs(addressA), standalone("a", "delete,create", a, a.with("name", "a2", "priority", 101))},
			want: "rename a2; remove b; traffic-gap a", says: "a free priority, such as 102"},

		{name: "a rule moves inline", plan: plan{live(a).with("expressions", staticBlocks), deletes("a", a)}, want: "remove a; deletes-inline-rule a", says: "Nothing brings that back"},
		{name: "beside a new inline rule", plan: plan{rewrite(plan{a}, a, b), deletes("a", a)}, want: "add b; deletes-inline-rule a", says: "only if it comes afterwards"},
		{name: "with destroy = false", plan: plan{live(a).with("expressions", staticBlocks), standalone("a", "forget", a, nil)}, want: ""},
		{name: "a plain deletion", plan: plan{live(a), deletes("a", a)}, want: "remove a"},

		{name: "a new rule behind a deny", plan: plan{live(denyAll), creates("a", a.with("priority", 4001))}, want: "add a; overrides-declared deny-all,a; shadowed a,deny-all"},
		{name: "a new deny ahead of a rule", plan: plan{live(b), stays("b", b), creates("d", denyAll.with("priority", 100))}, want: "add deny-all; shadowed b,deny-all"},
		{name: "a rule that was dead before", plan: plan{live(denyAll, a.with("priority", 4001)), moves("a", a.with("priority", 4001), 4002)}, want: "change a"},
		{name: "a deny ahead of an orphan", plan: plan{live(b), creates("d", denyAll.with("priority", 100))}, want: "add deny-all"},
	})
}

func TestWhatTheHCLSettles(t *testing.T) {
	const (
		dynamic = "dynamic \"security_rule\" {\n for_each = var.rules\n content {}\n}"
		ignored = "security_rule {}\nlifecycle {\n ignore_changes = [security_rule]\n}"
	)
	twin := creates("x", a.with("name", "x", "priority", 110))
	for name, tt := range map[string]struct {
		body string
		plan []object
		want string
	}{
		"a dynamic block with rules":    {body: dynamic, plan: []object{live(a), twin}, want: "mixed-ownership 1, shadowed 2"},
		"a dynamic block with none":     {body: dynamic, plan: []object{live(), twin}, want: ""},
		"one that lets a rule be":       {body: dynamic, plan: []object{live(b), stays("b", b)}, want: ""},
		"one that lets a controller be": {body: dynamic, plan: []object{live(balancer), twin}, want: ""},
		"an empty list":                 {body: "security_rule = []", plan: []object{live(), twin}, want: "mixed-ownership 1"},
		"one rule declared both ways":   {body: "security_rule {}", plan: []object{live(b), stays("b", b)}, want: "mixed-ownership 1"},
		"rules under ignore_changes":    {body: ignored, plan: []object{live(b), twin}, want: ""},
		"no inline rules":               {body: "", plan: []object{live(a), twin}, want: "leaves-orphans 1"},
		"a plan that gainsays the text": {body: "", plan: []object{rewrite([]object{b}, a), stays("b", b)}, want: "wipes-rules 1, mixed-ownership 1"},
	} {
		dir, plan := t.TempDir(), planOf(t, tt.plan...)
		err := os.WriteFile(filepath.Join(dir, "main.tf"), fmt.Appendf(nil, "resource %q \"g\" {\n%s\n}\n", groupType, tt.body), 0o600)
		if err == nil {
			plan.Config, err = tfconfig.Read(t.Context(), dir, tfconfig.OpenTofu)
		}
		if err != nil {
			t.Fatal(err)
		}
		if got := tally(reviewOf(t, plan, Options{})); got != tt.want {
			t.Errorf("%s: got %q, want %q", name, got, tt.want)
		}
		if hedged := strings.Contains(prose(reviewOf(t, plan, Options{})), `nobody owns "a" any more`); hedged != (name == "a dynamic block with rules") {
			t.Errorf("%s: allows for an empty block: %t", name, hedged)
		}
	}
}

func TestOneAddressOfFifty(t *testing.T) {
	var prefixes []string
	for i := range 50 {
		prefixes = append(prefixes, fmt.Sprintf("203.0.113.%d/32", 2*i))
	}
	more := append(slices.Clone(prefixes), "198.51.100.0/24")
	slices.Reverse(more)
	g := run(t, Options{}, rewrite([]object{from(a, prefixes...)}, from(a, more...)))[0]
	if len(g.Changes) != 1 || len(g.Changes[0].Fields) != 1 || len(g.Traffic) != 1 {
		t.Fatalf("want one field and one flow, got %+v", g)
	}
	if d := g.Changes[0].Fields[0]; !slices.Equal(d.Added, []string{"198.51.100.0/24"}) || d.Removed != nil {
		t.Errorf("got %+v", d)
	}
	if g.Traffic[0].Effect != nsg.EffectOpens || !strings.Contains(g.Traffic[0].Description, "198.51.100.0/24") {
		t.Errorf("got %+v", g.Traffic[0])
	}
}

func TestCosmeticChanges(t *testing.T) {
	g := run(t, Options{}, rewrite([]object{a.with("description", ""), b}, a, b))[0]
	if len(g.Changes) != 0 || g.Cosmetic != 1 || !strings.Contains(g.CosmeticCure, "in place of null") || !g.TrafficKnown {
		t.Errorf("null for an empty string: got %+v", g)
	}
	g = run(t, Options{}, live(from(a, "10.0.0.1")), standalone("a", "update", from(a, "10.0.0.1"), from(a, "10.0.0.1/32")))[0]
	if len(g.Changes) != 0 || g.Cosmetic != 1 || g.CosmeticCure != "" {
		t.Errorf("a /32: got %+v", g)
	}
}

func TestNoClaimOverUnknownValues(t *testing.T) {
	update := standalone("a", "update", a, a.with("destination_port_range", nil)).in("after_unknown", object{"destination_port_range": true})
	g := run(t, Options{}, live(a, b), update, deletes("b", b))[0]
	if g.TrafficKnown || !g.Unchecked || len(g.Traffic) != 1 || !slices.Contains(g.Traffic[0].DependsOn, "no rule with unknown values decides it") {
		t.Errorf("want only b's traffic, with a proviso, got %+v", g)
	}
}

func TestNoClaimOverRulesWhoseGroupIsUnknown(t *testing.T) {
	unplaced := creates("b", b)
	unplaced = unplaced.in("after", b.with("resource_group_name", "rg"), "after_unknown", object{"network_security_group_name": true})
	elsewhere := holding("far").with("id", strings.Replace(groupID, "/rg/", "/other/", 1)+"far", "resource_group_name", "other")
	known := map[string]bool{}
	for _, g := range run(t, Options{}, live(a), entry(groupType, "far", "no-op", elsewhere, elsewhere), unplaced) {
		known[g.Name] = g.TrafficKnown
	}
	if diff := cmp.Diff(map[string]bool{"g": false, "far": true, nsg.UnknownText: false}, known); diff != "" {
		t.Errorf("whose traffic is known (-want +got):\n%s", diff)
	}
}

func TestValidity(t *testing.T) {
	ports := func(values ...string) object {
		return a.with("destination_port_range", nil, "destination_port_ranges", values)
	}
	source := func(value string) object { return a.with("source_address_prefix", value) }
	toDNS := allow("dns", 100, "*").with("direction", "Outbound", "access", "Deny", "protocol", "*", "destination_address_prefix", "AzurePlatformDNS")
	for _, tt := range []struct {
		rule object
		want string // empty for a rule that may be valid
	}{
		{rule: a.with("priority", 99), want: "priority 99 is outside"},
		{rule: a.with("priority", 4097), want: "outside 100-4096"},
		{rule: a.with("priority", 4096), want: ""},
		{rule: a.with("name", "a b"), want: "a name has"},
		{rule: a.with("name", "a-"), want: "a name has"},
		{rule: a.with("name", strings.Repeat("a", 81)), want: "a name has"},
		{rule: a.with("name", "_größe.1"), want: ""},
		{rule: a.with("description", strings.Repeat("x", 141)), want: "longer than 140"},
		{rule: a.with("description", strings.Repeat("é", 140)), want: ""},
		{rule: a.with("protocol", "Sctp"), want: `protocol "sctp"`},
		{rule: a.with("protocol", "TCP"), want: ""},
		{rule: a.with("direction", "In"), want: `direction "In"`},
		{rule: a.with("destination_port_range", "80,81"), want: "not one port"},
		{rule: a.with("destination_port_range", "65536"), want: "not one port"},
		{rule: a.with("destination_port_range", ""), want: "sets none of"},
		{rule: a.with("destination_port_ranges", []string{"81"}), want: "may set only one"},
		{rule: a.with("destination_port_ranges", []string{}), want: ""},
		{rule: ports("*"), want: `cannot hold "*"`},
		{rule: ports("0-65535"), want: ""},
		{rule: source("10.0.0.68/27"), want: `the prefix is "10.0.0.64/27"`},
		{rule: source("10.0.0.0/33"), want: "not one address"},
		{rule: source("10.0.0.256"), want: "not one address"},
		{rule: source("10.0.0.1,10.0.0.2"), want: "not one address"},
		{rule: source("111"), want: ""},
		{rule: source("Any"), want: ""},
		{rule: source("Storage.WestEurope"), want: ""},
		{rule: source("10.0.0.1-10.0.0.9"), want: ""},
		{rule: source("2001:db8::/32"), want: ""},
		{rule: from(a, "Internet"), want: "belongs in source_address_prefix"},
		{rule: from(a, "10.1.0.0/16", "192.168.0.0/16", "10.0.0.0/8"), want: "overlap"},
		{rule: from(a, "10.0.0.0/9", "10.128.0.0/9"), want: ""},
		{rule: from(a, "10.0.0.0/9", "fe80::1"), want: "mixes IPv4 and IPv6"},
		{rule: source("10.0.0.0/9").with("destination_address_prefix", "fe80::1"), want: "mixes IPv4 and IPv6"},
		{rule: source("fe80::2").with("destination_address_prefix", "fe80::1"), want: ""},
		{rule: toDNS, want: ""},
		{rule: toDNS.with("access", "Allow"), want: "can only deny"},
		{rule: toDNS.with("access", "Allow", "destination_address_prefix", "azureplatformimds"), want: "can only deny"},
		{rule: toDNS.with("source_address_prefix", "VirtualNetwork"), want: "must have the source *"},
		{rule: toDNS.with("protocol", "Udp"), want: "must have * for its protocol"},
		{rule: toDNS.with("destination_port_range", "53"), want: "must have * for its protocol"},
		{rule: toDNS.with("destination_port_range", "80", "destination_address_prefix", "AzurePlatformIMDS"), want: ""},
		{rule: a.with("source_address_prefix", "", "source_application_security_group_ids", []string{"/x"}), want: ""},
	} {
		for _, plan := range [][]object{{live(), creates("a", tt.rule)}, {rewrite(nil, tt.rule)}} {
			found := slices.DeleteFunc(run(t, Options{}, plan...)[0].Findings, func(f nsg.Finding) bool { return f.Severity == nsg.SeverityNote })
			if tt.want == "" && len(found) > 0 || tt.want != "" && (len(found) != 1 || found[0].Code != "invalid-rule" || !strings.Contains(found[0].Message, tt.want)) {
				t.Errorf("%v: want %q, got %v", tt.rule, tt.want, found)
			}
		}
	}
	old := source("10.0.0.68/27")
	if got := outline(run(t, Options{}, rewrite([]object{old}, old, b))); got != "add b; resends-invalid-rule a" {
		t.Errorf("a rule that Azure holds already: got %s", got)
	}
	if got := outline(run(t, Options{}, live(old), moves("a", old, 200))); got != "change a; resends-invalid-rule a" {
		t.Errorf("a value that Azure holds already: got %s", got)
	}
	if got := outline(run(t, Options{}, live(old), moves("a", old, 99))); got != "change a; invalid-rule a" {
		t.Errorf("a new fault beside it: got %s", got)
	}
}

func TestSensitiveValuesStayHidden(t *testing.T) {
	secret := from(allow("vpn-to-acme", 3333, "7777"), "198.51.100.77").with("description", "hush")
	wider := from(secret, "198.51.100.77", "198.51.100.78/24").with("description", "hush hush")
	marks := object{"priority": true, "source_address_prefixes": []bool{true}, "destination_port_range": true, "description": true, "name": true}
	marked := func(e object) object { return e.in("before_sensitive", marks, "after_sensitive", marks) }
	deny := secret.with("access", "Deny")
	for name, plan := range map[string][]object{
		"a change":               {live(secret), marked(standalone("s", "update", secret, wider))},
		"marked only afterwards": {live(secret), standalone("s", "update", secret, wider).in("after_sensitive", marks)},
		"a wipe":                 {rewrite([]object{secret}), marked(stays("s", secret))},
		"a gap":                  {live(secret), marked(standalone("s", "delete,create", secret, secret))},
		"a live name":            {live(secret), marked(creates("s", secret))},
		"a held priority":        {live(secret), marked(stays("s", secret)), marked(creates("t", b.with("priority", 3333)))},
		"a neighbour's traffic":  {live(deny), marked(stays("s", deny)), creates("t", allow("all", 4000, "7000-8000"))},
		"all inline rules":       {rewrite([]object{secret}, wider, b).in("after_sensitive", object{"security_rule": true})},
		"the group's name": {creates("s", a.with("network_security_group_name", "acme", "resource_group_name", "hush")).
			in("after_sensitive", object{"network_security_group_name": true, "resource_group_name": true})},
	} {
		text := prose(run(t, Options{}, plan...))
		for _, value := range []string{"acme", "333", "7777", "7776", "198.51.100", "hush"} {
			if strings.Contains(text, value) || !strings.Contains(text, "(sensitive") {
				t.Errorf("%s: shows %s, or hides nothing:\n%s", name, value, text)
			}
		}
	}
}

// BenchmarkShift moves each of a thousand rules to its neighbour's priority.
func BenchmarkShift(bench *testing.B) {
	var rules, plan []object
	for i := range 1000 {
		rules = append(rules, allow(fmt.Sprint("r", i), 100+i, fmt.Sprint(1000+i)))
		plan = append(plan, moves(fmt.Sprintf("r[%d]", i), rules[i], 101+i))
	}
	plan = append(plan, live(rules...))
	for bench.Loop() {
		if got := tally(run(bench, Options{}, plan...)); got != "priority-conflict 1000" {
			bench.Fatal(got)
		}
	}
}

func TestARemovedBlockIsAdvisedOnlyIfEveryInstanceMovesInline(t *testing.T) {
	a := allow("a", 100, "80")
	staticBlocks := object{"security_rule": object{"references": []string{"var.x"}}}
	moved := plan{live(a).with("expressions", staticBlocks), deletes(`r["g"]`, a)}
	elsewhere := a.with("resource_group_name", "rg", "network_security_group_name", "other")
	for want, entries := range map[string]plan{"removed {": moved, "terraform state rm": append(moved[:2:2], deletes(`r["other"]`, elsewhere))} {
		p := planOf(t, entries...)
		delete(p.Declarations, ruleType+".r")
		mentions(t, reviewOf(t, p, Options{}), want)
	}
}
