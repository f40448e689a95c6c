package review

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/sensitive"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// rule is a rule before or after the apply.
type rule struct {
	// PartialRule's Name is the rule's label: its name, or a placeholder if the name is unknown or sensitive.
	nsg.PartialRule
	// values holds the rule as the Terraform plan has it, with the real name.
	values *terraform.RuleValues
	// key is the real name in lower case, and empty if the name is unknown.
	key string
	// owner is nil unless the rule comes from a standalone resource.
	owner *ruleResource
}

func newRule(v *terraform.RuleValues, owner *ruleResource) *rule {
	return &rule{PartialRule: v.PartialRule, values: v, key: v.Key(), owner: owner}
}

// inlineRules returns the rules in an NSG's security_rule attribute, in evaluation order. v may be nil.
func inlineRules(v *terraform.GroupValues) []*rule {
	if v == nil {
		return nil
	}
	return sorted(lists.Map(v.Rules, func(values terraform.RuleValues) *rule { return newRule(&values, nil) }))
}

// sorted puts rules into the order in which Azure evaluates them.
func sorted(rules []*rule) []*rule {
	slices.SortStableFunc(rules, func(a, b *rule) int { return nsg.Compare(a.Rule, b.Rule) })
	return rules
}

// conceal sets each rule's label, and marks the sensitive fields that a report must hide. It marks every copy of
// a rule, since an NSG's security_rule repeats a standalone rule's values without marking them as sensitive.
func conceal(in *input, rules []*rule) {
	var marked []nsg.PartialRule
	for _, r := range rules {
		r.Sensitive |= in.secrets.In(&r.Rule)
		if r.Sensitive != 0 && !in.Policy.ShowSensitive {
			marked = append(marked, r.PartialRule)
		}
	}
	mask := sensitive.For(lists.Map(rules, (*rule).withRealName), marked)
	for _, r := range rules {
		r.PartialRule = mask.Rule(r.PartialRule)
		r.Name = cmp.Or(r.Name, nsg.UnknownText)
	}
}

// withRealName returns the rule with its real name in place of its label. The real name must not be shown.
func (r *rule) withRealName() nsg.Rule { return r.values.Rule }

func anySensitive(rules []*rule, fields nsg.Fields) bool {
	return slices.ContainsFunc(rules, func(r *rule) bool { return r.Sensitive.Has(fields) })
}

func (r *rule) isNameless() bool { return r.key == "" }

// isVague reports whether the rule's priority, direction, access or protocol is unknown or invalid.
func (r *rule) isVague() bool {
	return r.values.Err != nil ||
		r.Unknown().Has(nsg.FieldPriority|nsg.FieldDirection|nsg.FieldAccess|nsg.FieldProtocol)
}

// isInexact reports whether [rule.isVague] is true, or the rule has an unknown address or port.
func (r *rule) isInexact() bool { return r.isVague() || r.Unknown().Has(nsg.MatchFields) }

// exactRules converts rules for the traffic solver. It drops those for which [rule.isInexact] is true.
func exactRules(rules []*rule) []nsg.Rule {
	return lists.Map(except(rules, (*rule).isInexact), func(r *rule) nsg.Rule { return r.Rule })
}

// widenedRules converts rules for the traffic solver, and drops those for which [rule.isVague] is true. An
// unknown address or port becomes a made-up name, which the solver treats as a set that may hold anything.
func widenedRules(rules []*rule) []nsg.Rule {
	return lists.Map(except(rules, (*rule).isVague), func(r *rule) nsg.Rule {
		widened := r.Rule
		for _, field := range (r.Unknown() & nsg.MatchFields).Each() {
			values := append(strings.Split(r.Text(field), ","), fmt.Sprintf("the unknown %s of %s", field, r.Name))
			addresses := nsg.ParseAddresses(values...)
			ports := nsg.ParsePorts(values...)
			standIn := nsg.Rule{Source: addresses, Destination: addresses, SourcePorts: ports, DestinationPorts: ports}
			widened = widened.With(field, standIn)
		}
		return widened
	})
}

// except returns the rules for which test is false.
func except(rules []*rule, test func(*rule) bool) []*rule {
	return slices.DeleteFunc(slices.Clone(rules), test)
}

func labels(rules []*rule) []string { return lists.Map(rules, func(r *rule) string { return r.Name }) }

// summary describes the rule in one line, without revealing sensitive values.
func (r *rule) summary() string {
	priority := r.Show(nsg.FieldPriority)
	switch {
	case !r.isInexact() && !r.Sensitive.Has(nsg.MatchFields):
		return fmt.Sprintf("%s %s, priority %s", strings.ToLower(string(r.Access)), traffic.Describe(r.Rule), priority)
	case r.Sensitive&nsg.MatchFields == nsg.MatchFields:
		return nsg.SensitiveText
	}
	what := r.Show(nsg.FieldAccess) + " " + r.Show(nsg.FieldDirection) + " " + r.Show(nsg.FieldProtocol)
	return fmt.Sprintf("%s/%s from %s to %s, priority %s", strings.ToLower(what),
		r.Show(nsg.FieldDestinationPorts), r.Show(nsg.FieldSource), r.Show(nsg.FieldDestination), priority)
}

// isDuplicateOf reports whether both rules are known to match the same flows and to have the same access.
func (r *rule) isDuplicateOf(other *rule) bool {
	return !(r.Unknown() | other.Unknown()).Has(nsg.MatchFields) && r.Equivalent(other.Rule)
}

func applicationGroups(rules []*rule) []string {
	return traffic.ApplicationGroups(lists.Map(rules, (*rule).withRealName)...)
}

// diff lists the fields that differ in meaning, or may differ because a value is unknown.
func diff(from, to *rule) []nsg.Difference { return nsg.DiffPartial(from.PartialRule, to.PartialRule) }

// slot is a direction and a priority. Only one rule of an NSG can have a slot at a time.
type slot struct {
	direction nsg.Direction
	priority  int
}

// slot returns the zero value if the direction or the priority is unknown.
func (r *rule) slot() slot {
	if r.Priority == 0 || r.Direction == "" {
		return slot{}
	}
	return slot{r.Direction, r.Priority}
}

// byName indexes the rules whose names are known, by name in lower case. If rules share a name, the first wins.
func byName(rules []*rule) map[string]*rule {
	index := make(map[string]*rule, len(rules))
	for _, r := range slices.Backward(rules) {
		if r.key != "" {
			index[r.key] = r
		}
	}
	return index
}

// namedIn returns a function that reports whether a rule has the same name as one of rules.
func namedIn(rules []*rule) func(*rule) bool {
	index := byName(rules)
	return func(r *rule) bool { return index[r.key] != nil }
}
