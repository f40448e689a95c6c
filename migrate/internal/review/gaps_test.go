package review

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestGaps(t *testing.T) {
	fromTag := func(rule object, tag string) object { return rule.with("source_address_prefix", tag) }
	network := fromTag(allow("network", 200, "*"), "VirtualNetwork")
	jump := from(allow("jump", 300, "3389"), "10.1.0.0/24")
	web := allow("web", 200, "80-90")
	denyA := a.with("access", "Deny")
	update := func(name string, rule object, members ...any) object {
		return standalone(name, "update", rule, rule.with(members...))
	}
	anyProtocol := a.with("protocol", "*")
	reviewAll(t, []scenario{
		{
			name: "a rule is split", plan: plan{live(network, denyAll), deletes("n", network), creates("j", jump)},
			want: "remove network; add jump; traffic-gap network,jump", says: `In the first, add "jump". In the second, remove "network".`,
		},
		{
			name: "the new rule wants the old one's priority", plan: plan{live(a), deletes("a", a), creates("w", web.with("priority", 100))},
			want: "add web; remove a; priority-conflict web,a; traffic-gap a,web", says: `give "web" a priority that is free today`,
		},
		{
			name: "a rule's name changes only in case", plan: plan{live(a), standalone("a", "delete,create", a, a.with("name", "A"))},
			want: "traffic-gap a",
		},
		{
			name: "the default rules bridge it", plan: plan{live(network), deletes("n", network), creates("j", jump)},
			want: "remove network; add jump",
		},
		{
			name: "a port goes from one update to another",
			plan: plan{live(a, b), update("a", a, "destination_port_range", "81"), update("b", b, "destination_port_range", "80")},
			want: "change a; change b; traffic-gap a,b", says: "inbound tcp/80",
		},
		{
			name: "unless the first waits for the second",
			plan: plan{live(a, b), update("a", a, "destination_port_range", "81").needs(addressB), update("b", b, "destination_port_range", "80")},
			want: "change a; change b",
		},
		{
			name: "two rules swap their ports",
			plan: plan{live(a, b), update("a", a, "destination_port_range", "443"), update("b", b, "destination_port_range", "80")},
			want: "change a; change b; traffic-gap a,b", says: "No order of these changes avoids that",
		},
		{
			name: "an allow can come before the deny that narrows it", plan: plan{live(), creates("a", denyA), creates("w", web)},
			want: "add a; add web; traffic-gap web,a", says: `In the first, add "a". In the second, add "web".`,
		},
		{
			name: "unless it waits for the deny", plan: plan{live(), creates("a", denyA), creates("w", web).needs(addressA)},
			want: "add a; add web",
		},
		{
			name: "a deny can go before the allow behind it", plan: plan{live(denyA, web), deletes("a", denyA), deletes("w", web)},
			want: "remove a; remove web; traffic-gap a,web", says: `In the first, remove "web". In the second, remove "a".`,
		},
		{
			name: "one update goes from a tag to addresses",
			plan: plan{live(fromTag(a, "AzureCloud")), update("a", fromTag(a, "AzureCloud"), "source_address_prefix", "203.0.113.0/24")},
			want: "change a",
		},
		{
			name: "a rule for one tag goes, and one for another comes",
			plan: plan{live(fromTag(a, "ApiManagement")), deletes("a", fromTag(a, "ApiManagement")), creates("w", fromTag(web, "AzureBackup"))},
			want: "remove a; add web",
		},
		{
			name: "a tag goes to another rule",
			plan: plan{live(fromTag(a, "ApiManagement")), deletes("a", fromTag(a, "ApiManagement")), creates("w", fromTag(web, "ApiManagement"))},
			want: "remove a; add web; traffic-gap a,web", says: "tcp/80 from ApiManagement",
		},
		{
			name: "rules for any protocol have other ports",
			plan: plan{live(anyProtocol), deletes("a", anyProtocol), creates("b", b.with("protocol", "*"))},
			want: "remove a; add b",
		},
	})
}

// write changes one rule of a model NSG. A nil rule is a deletion.
type write struct {
	name string
	rule *portRule
	// after holds the indexes of the writes that must be done first.
	after []int
}

func modelVerdict(rules map[string]portRule, port int) bool {
	for _, r := range slices.SortedFunc(maps.Values(rules), func(a, b portRule) int { return a.priority - b.priority }) {
		if r.first <= port && port <= r.last {
			return !r.deny
		}
	}
	return false
}

// someOrderHasAGap tries every set of writes that can be done at one moment.
func someOrderHasAGap(live map[string]portRule, writes []write) bool {
	state := func(done int) (map[string]portRule, bool) {
		rules := maps.Clone(live)
		for i, w := range writes {
			switch {
			case done&(1<<i) == 0:
			case slices.ContainsFunc(w.after, func(j int) bool { return done&(1<<j) == 0 }):
				return nil, false
			case w.rule == nil:
				delete(rules, w.name)
			default:
				rules[w.name] = *w.rule
			}
		}
		return rules, true
	}
	final, _ := state(1<<len(writes) - 1)
	for done := range 1 << len(writes) {
		rules, possible := state(done)
		for port := 1; possible && port <= 8; port++ {
			if verdict := modelVerdict(live, port); verdict == modelVerdict(final, port) && verdict != modelVerdict(rules, port) {
				return true
			}
		}
	}
	return false
}

// fromOffice keeps a rule from the flows that the default rules allow, as the model knows none.
func fromOffice(rule object) object { return from(rule, "198.51.100.0/24") }

// A gap is reported if and only if some order of the writes has one.
func TestGapsMatchEveryOrder(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		priorities := rapid.Permutation([]int{100, 101, 102, 103, 104, 105, 106, 107, 108, 109}).Draw(rt, "priorities")
		draw := func(priority int) portRule {
			first := rapid.IntRange(1, 6).Draw(rt, "first")
			return portRule{priority, first, rapid.IntRange(first, 6).Draw(rt, "last"), rapid.Bool().Draw(rt, "deny")}
		}
		before := map[string]portRule{}
		var mirror, entries plan
		var writes []write
		lastPlainWrite := -1
		for i := range rapid.IntRange(2, 5).Draw(rt, "resources") {
			name := fmt.Sprint("r", i)
			old := draw(priorities[2*i])
			fresh := draw(priorities[2*i+1])
			from := fromOffice(old.object(name))
			to := fromOffice(fresh.object(name))
			action := rapid.SampledFrom([]string{"no-op", "create", "update", "delete", "delete,create", "create,delete"}).Draw(rt, "action")
			if action != "create" {
				before[name] = old
				mirror = append(mirror, from)
			}
			var needs []string
			switch action {
			case "no-op":
				to = from
			case "create", "update":
				w := write{name: name, rule: &fresh}
				if lastPlainWrite >= 0 && rapid.Bool().Draw(rt, "depends") {
					w.after = []int{lastPlainWrite}
					needs = []string{ruleType + "." + writes[lastPlainWrite].name}
				}
				lastPlainWrite = len(writes)
				writes = append(writes, w)
				if action == "create" {
					from = nil
				}
			case "delete":
				to = nil
				writes = append(writes, write{name: name})
			case "delete,create":
				to = to.with("name", name+"-new")
				writes = append(writes, write{name: name}, write{name: name + "-new", rule: &fresh, after: []int{len(writes)}})
			case "create,delete":
				to = to.with("name", name+"-new")
				writes = append(writes, write{name: name + "-new", rule: &fresh}, write{name: name, after: []int{len(writes)}})
			}
			entries = append(entries, standalone(name, action, from, to).needs(needs...))
		}
		got := outline(run(t, Options{}, append(entries, live(mirror...))...))
		if want := someOrderHasAGap(before, writes); strings.Contains(got, "traffic-gap") != want {
			rt.Fatalf("some order has a gap: %t, but the review says: %s", want, got)
		}
	})
}
