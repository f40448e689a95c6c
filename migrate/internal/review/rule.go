package review

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// rule is a rule at one moment, with where it comes from.
type rule struct {
	// PartialRule's Name is a label that can be shown, even if the real name is unknown or sensitive.
	nsg.PartialRule
	values *terraform.RuleValues
	// key is the real name in lower case, and empty if that is unknown.
	key string
	// isReadable is unset if a known priority, direction or access makes no sense.
	isReadable bool
	// owner is the standalone resource that it comes from, if any.
	owner *resource
}

func newRule(v *terraform.RuleValues, owner *resource) *rule {
	partial, err := v.Partial()
	partial.Name = cmp.Or(partial.Name, nsg.UnknownText)
	return &rule{PartialRule: partial, values: v, key: strings.ToLower(v.Name), isReadable: err == nil, owner: owner}
}

// inlineRules returns the security_rule of an NSG's values, which may be nil.
func inlineRules(v *terraform.GroupValues) []*rule {
	if v == nil {
		return nil
	}
	rules := make([]*rule, len(v.Rules))
	for i := range v.Rules {
		rules[i] = newRule(&v.Rules[i], nil)
	}
	sortRules(rules)
	return rules
}

func sortRules(rules []*rule) {
	slices.SortStableFunc(rules, func(a, b *rule) int { return nsg.Compare(a.Rule, b.Rule) })
}

// isPlaceable reports whether the rule is known, but for its addresses and ports.
func (r *rule) isPlaceable() bool {
	return r.isReadable && !r.Unknown().Has(nsg.FieldPriority|nsg.FieldDirection|nsg.FieldAccess|nsg.FieldProtocol)
}

// isExact reports whether all is known that decides the rule's traffic.
func (r *rule) isExact() bool { return r.isPlaceable() && !r.Unknown().Has(nsg.MatchFields) }

// exact returns the rules that are exact, for the traffic solver.
func exact(rules []*rule) []nsg.Rule {
	return lists.Map(lists.Filter(rules, (*rule).isExact), func(r *rule) nsg.Rule { return r.Rule })
}

// possible returns the rules that are placeable. Each unknown value stands as a name, which may match anything.
func possible(rules []*rule) []nsg.Rule {
	return lists.Map(lists.Filter(rules, (*rule).isPlaceable), (*rule).possible)
}

func (r *rule) possible() nsg.Rule {
	if r.isExact() {
		return r.Rule
	}
	values := func(field nsg.Fields, known []string) []string {
		if r.Known.Has(field) {
			return known
		}
		return append(slices.Clone(known), fmt.Sprintf("the unknown %s of %s", field, r.Name))
	}
	p := r.Rule
	p.Source = nsg.ParseAddresses(values(nsg.FieldSource, r.Source.Values())...)
	p.SourcePorts = nsg.ParsePorts(values(nsg.FieldSourcePorts, r.SourcePorts.Values())...)
	p.Destination = nsg.ParseAddresses(values(nsg.FieldDestination, r.Destination.Values())...)
	p.DestinationPorts = nsg.ParsePorts(values(nsg.FieldDestinationPorts, r.DestinationPorts.Values())...)
	return p
}

// withRealName returns the rule for a judgement that goes by names. That name must not be shown.
func (r *rule) withRealName() nsg.PartialRule {
	named := r.PartialRule
	named.Name = r.values.Name
	return named
}

func labels(rules []*rule) []string { return lists.Map(rules, func(r *rule) string { return r.Name }) }

// summary puts the rule into words, as far as it can be shown.
func (r *rule) summary() string {
	priority := r.Show(nsg.FieldPriority)
	switch {
	case r.isExact() && !r.Sensitive.Has(nsg.MatchFields):
		access := strings.ToLower(string(r.Access))
		return fmt.Sprintf("%s %s, priority %s", access, traffic.Describe(r.Rule), priority)
	case r.Sensitive&nsg.MatchFields == nsg.MatchFields:
		return nsg.SensitiveText
	}
	what := r.Show(nsg.FieldAccess) + " " + r.Show(nsg.FieldDirection) + " " + r.Show(nsg.FieldProtocol)
	return fmt.Sprintf("%s/%s from %s to %s, priority %s", strings.ToLower(what),
		r.Show(nsg.FieldDestinationPorts), r.Show(nsg.FieldSource), r.Show(nsg.FieldDestination), priority)
}

// isDuplicateOf reports whether both rules surely have the same match and access.
func (r *rule) isDuplicateOf(other *rule) bool {
	return !(r.Unknown() | other.Unknown()).Has(nsg.MatchFields) && r.Equivalent(other.Rule)
}

// applicationGroups returns the known ids of the application security groups that the rule names.
func (r *rule) applicationGroups() []string {
	return lists.Without(slices.Concat(r.values.SourceGroups, r.values.DestinationGroups), "")
}

// diff lists the fields that differ by meaning, or may.
func diff(from, to *rule) []nsg.Difference { return nsg.DiffPartial(from.PartialRule, to.PartialRule) }

// slot is what only one rule of an NSG can have at a time.
type slot struct {
	direction nsg.Direction
	priority  int
}

// slot returns the zero value if a part is unknown.
func (r *rule) slot() slot {
	if r.Priority == 0 || r.Direction == "" {
		return slot{}
	}
	return slot{r.Direction, r.Priority}
}

// slotText names the slot that some rules share, unless it is sensitive in one of them.
func slotText(rules ...*rule) string {
	for _, r := range rules {
		if r.Sensitive.Has(nsg.FieldPriority | nsg.FieldDirection) {
			return "a sensitive priority"
		}
	}
	return fmt.Sprintf("%s priority %d", strings.ToLower(string(rules[0].Direction)), rules[0].Priority)
}

// conceal spreads a sensitive mark to every copy of its rule, since the mirror repeats a
// standalone rule's values unmarked. A rule whose name is sensitive gets a number as its label.
func conceal(rules []*rule, showSensitive bool) {
	sensitive := map[string]nsg.Fields{}
	for _, r := range rules {
		if !showSensitive {
			sensitive[r.key] |= r.Sensitive
		}
	}
	numbers := map[string]int{}
	for _, r := range rules {
		r.Sensitive = sensitive[r.key]
		if r.key != "" && r.Sensitive.Has(nsg.FieldName) {
			numbers[r.key] = cmp.Or(numbers[r.key], len(numbers)+1)
			r.Name = fmt.Sprintf("(sensitive %d)", numbers[r.key])
		}
	}
}

// byName indexes the rules whose names are known. The first of a name counts.
func byName(rules []*rule) map[string]*rule {
	index := make(map[string]*rule, len(rules))
	for _, r := range slices.Backward(rules) {
		if r.key != "" {
			index[r.key] = r
		}
	}
	return index
}

// namedLike returns the rules that have the name of one of the others, and notNamedLike the rest.
func namedLike(rules, others []*rule) []*rule {
	index := byName(others)
	return lists.Filter(rules, func(r *rule) bool { return index[r.key] != nil })
}

func notNamedLike(rules, others []*rule) []*rule {
	index := byName(others)
	return lists.Filter(rules, func(r *rule) bool { return index[r.key] == nil })
}
