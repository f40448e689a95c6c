package review

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfrun"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

const (
	groupID   = "/subscriptions/s/resourceGroups/rg/providers/Microsoft.Network/networkSecurityGroups/"
	groupType = "azurerm_network_security_group"
	ruleType  = "azurerm_network_security_rule"
)

// plan is the entries of a plan.
type plan = []object

// object is part of a plan's JSON.
type object map[string]any

// with returns a copy with more members, given as name, value, name, value.
// A nil value removes a member.
func (o object) with(members ...any) object {
	out := object{}
	for k, v := range o {
		out[k] = v
	}
	for i := 0; i < len(members); i += 2 {
		if out[members[i].(string)] = members[i+1]; members[i+1] == nil {
			delete(out, members[i].(string))
		}
	}
	return out
}

// allow is a rule for one inbound TCP port.
func allow(name string, priority int, port string) object {
	return object{
		"name": name, "priority": priority, "direction": "Inbound", "access": "Allow", "protocol": "Tcp",
		"source_address_prefix": "*", "source_port_range": "*", "destination_address_prefix": "*", "destination_port_range": port,
	}
}

func from(rule object, prefixes ...string) object {
	return rule.with("source_address_prefix", nil, "source_address_prefixes", prefixes)
}

// entry is an element of resource_changes. Its "needs" go to the configuration.
func entry(kind, name, actions string, before, after object) object {
	change := object{"actions": strings.Split(actions, ",")}
	if before != nil {
		change["before"] = before
	}
	if after != nil {
		change["after"] = after
	}
	block, _, _ := strings.Cut(name, "[")
	return object{"address": kind + "." + name, "mode": "managed", "type": kind, "name": block, "change": change}
}

// in sets members of an entry's change.
func (o object) in(members ...any) object {
	return o.with("change", o["change"].(object).with(members...))
}

func (o object) needs(addresses ...string) object { return o.with("needs", addresses) }

// unknown makes attributes of an entry unknown until the apply.
func (o object) unknown(attributes ...string) object {
	after, marks := o["change"].(object)["after"].(object), object{}
	for _, attribute := range attributes {
		after, marks[attribute] = after.with(attribute, nil), true
	}
	return o.in("after", after, "after_unknown", marks)
}

// refers makes an argument of an entry's block a reference, with its beginning as Terraform lists it.
func (o object) refers(argument, to string) object {
	expressions, _ := o["expressions"].(object)
	references := []string{to, to[:strings.LastIndex(to, ".")]}
	return o.with("expressions", expressions.with(argument, object{"references": references}))
}

// standalone is a rule's resource, in the group "g" unless it says otherwise.
func standalone(name, actions string, before, after object) object {
	place := func(rule object) object {
		if rule == nil || rule["network_security_group_name"] != nil {
			return rule
		}
		return rule.with("resource_group_name", "rg", "network_security_group_name", "g")
	}
	return entry(ruleType, name, actions, place(before), place(after))
}

func stays(name string, rule object) object   { return standalone(name, "no-op", rule, rule) }
func creates(name string, rule object) object { return standalone(name, "create", nil, rule) }
func deletes(name string, rule object) object { return standalone(name, "delete", rule, nil) }

func moves(name string, rule object, priority int) object {
	return standalone(name, "update", rule, rule.with("priority", priority))
}

func holding(name string, rules ...object) object {
	return object{"id": groupID + name, "name": name, "resource_group_name": "rg", "security_rule": append([]object{}, rules...)}
}

// live is the group "g", which the plan leaves alone.
func live(rules ...object) object {
	return entry(groupType, "g", "no-op", holding("g", rules...), holding("g", rules...))
}

// rewrite is an update of the group "g".
func rewrite(before []object, after ...object) object {
	return entry(groupType, "g", "update", holding("g", before...), holding("g", after...))
}

func run(t testing.TB, opts Options, entries ...object) []NSGReview {
	t.Helper()
	return reviewOf(t, planOf(t, entries...), opts)
}

func reviewOf(t testing.TB, p *terraform.Plan, opts Options) []NSGReview {
	t.Helper()
	if opts.Policy == nil {
		opts = under(t, policy.Spec{})
	}
	groups, err := Run(t.Context(), p, opts)
	if err != nil {
		t.Fatal(err)
	}
	return groups
}

func under(t testing.TB, spec policy.Spec) Options {
	t.Helper()
	p, err := policy.New(spec)
	if err != nil {
		t.Fatal(err)
	}
	return Options{Policy: p}
}

// planOf makes a plan of entries. One that has no "change" holds top-level members.
func planOf(t testing.TB, entries ...object) *terraform.Plan {
	t.Helper()
	var changes, declared []object
	document := object{}
	for _, e := range entries {
		if e["change"] == nil {
			maps.Copy(document, e)
			continue
		}
		changes = append(changes, e.with("needs", nil, "expressions", nil))
		declared = append(declared, e.with("change", nil, "needs", nil, "depends_on", e["needs"]))
	}
	text, err := json.Marshal(document.with(
		"format_version", "1.2", "resource_changes", changes,
		"configuration", object{"root_module": object{"resources": declared}},
	))
	if err != nil {
		t.Fatal(err)
	}
	plan, err := tfrun.ReadPlan(t.Context(), "-", tfrun.Options{Stdin: strings.NewReader(string(text))})
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

// outline gives the changes and findings, as in "add a; name-conflict a".
func outline(groups []NSGReview) string {
	var parts []string
	for _, g := range groups {
		for _, c := range g.Changes {
			parts = append(parts, c.Action+" "+c.Name)
		}
		// Most of these plans come without HCL, so that note has a test of its own.
		for _, f := range lists.Filter(g.Findings, func(f nsg.Finding) bool { return f.Subject != unseenCode }) {
			parts = append(parts, strings.TrimSpace(f.Code+" "+strings.Join(f.Rules, ",")))
		}
	}
	return strings.Join(parts, "; ")
}

// scenario is a plan, the outline of its review, and some words that the review must have.
type scenario struct {
	name       string
	plan       []object
	want, says string
}

func reviewAll(t *testing.T, scenarios []scenario) {
	reviewAllWith(t, under(t, policy.Spec{External: []policy.Glob{{Pattern: "soc-1"}}}), scenarios)
}

func reviewAllWith(t *testing.T, opts Options, scenarios []scenario) {
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			groups := run(t, opts, s.plan...)
			if got := outline(groups); got != s.want {
				t.Errorf("got  %s\nwant %s", got, s.want)
			}
			mentions(t, groups, s.says)
		})
	}
}

// prose returns everything that a report could print.
func prose(groups []NSGReview) string {
	text := fmt.Sprintf("%+v", groups)
	for _, g := range groups {
		for _, t := range g.Traffic {
			text += fmt.Sprint(" ", t.Example)
		}
	}
	return text
}

func mentions(t testing.TB, groups []NSGReview, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if text := prose(groups); !strings.Contains(text, want) {
			t.Errorf("want %q in:\n%s", want, text)
		}
	}
}
