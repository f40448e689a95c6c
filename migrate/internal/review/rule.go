package review

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// rule is a rule at one moment, whose values may be unknown or secret.
type rule struct {
	// Rule has a stand-in for each value that is unknown or invalid, and the
	// label for its name.
	nsg.Rule
	values *terraform.RuleValues
	// key is the real name in lower case, and empty if that is unknown.
	key string
	// secret holds the attributes that are sensitive in any copy of the rule.
	secret terraform.Fields
	// parsed is set if it has a priority, a direction and an access.
	parsed bool
	// exact is set if Rule can stand for it in a comparison of traffic.
	exact bool
	// refused is set once it is found invalid.
	refused bool
	// owner is the standalone resource that it comes from, if any.
	owner *resource
}

func newRule(v *terraform.RuleValues, owner *resource) *rule {
	r := &rule{values: v, key: strings.ToLower(v.Name), owner: owner}
	text := v.Text()
	text.Name = cmp.Or(text.Name, unknownText)
	var err error
	if r.Rule, err = nsg.NewRule(text); err != nil {
		// The other fields are worth showing even so.
		usable := text
		usable.Priority, usable.Direction, usable.Access = 1, string(nsg.Inbound), string(nsg.Deny)
		r.Rule, _ = nsg.NewRule(usable)
		r.Priority, r.Direction, r.Access = text.Priority, nsg.Direction(text.Direction), nsg.Access(text.Access)
	}
	r.parsed = err == nil
	r.exact = r.parsed && !r.unknown(matchFields...)
	return r
}

// placeable reports whether nothing but its addresses and ports keeps it from being exact.
func (r *rule) placeable() bool { return r.parsed && !r.unknown(protocolField) }

func (r *rule) unknown(fields ...field) bool {
	return slices.ContainsFunc(fields, func(f field) bool { return r.values.Unknown.Has(f.attributes...) })
}

func (r *rule) hidden(fields ...field) bool {
	return slices.ContainsFunc(fields, func(f field) bool { return r.secret.Has(f.attributes...) })
}

// label returns the name, or what stands for it.
func (r *rule) label() string { return r.Name }

func labels(rules []*rule) []string { return each(rules, (*rule).label) }

// show returns a field's value, or what stands for it.
func (r *rule) show(f field) string {
	switch {
	case r.hidden(f):
		return sensitiveText
	case r.unknown(f):
		return unknownText
	}
	return f.text(&r.Rule)
}

// summary puts the rule into words, as far as it can be shown.
func (r *rule) summary() string {
	if r.exact && !r.hidden(matchFields...) {
		access := strings.ToLower(string(r.Access))
		return fmt.Sprintf("%s %s, priority %s", access, traffic.Describe(r.Rule), r.show(priorityField))
	}
	if !slices.ContainsFunc(matchFields, func(f field) bool { return !r.hidden(f) }) {
		return sensitiveText
	}
	what := strings.ToLower(r.show(accessField) + " " + r.show(directionField) + " " + r.show(protocolField))
	return fmt.Sprintf("%s/%s from %s to %s, priority %s",
		what, r.show(destinationPortsField), r.show(sourceField), r.show(destinationField), r.show(priorityField))
}

// equivalent reports whether both rules surely have the same match and access.
func (r *rule) equivalent(o *rule) bool {
	return !r.unknown(matchFields...) && !o.unknown(matchFields...) && r.Equivalent(o.Rule)
}

// applicationGroups returns the ids that are known of the application security groups that it names.
func (r *rule) applicationGroups() []string {
	return without(slices.Concat(r.values.SourceGroups, r.values.DestinationGroups), []string{""})
}

// slot is what only one rule of a group can have at a time.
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

// slotText names the slot that some rules share, unless one keeps it secret.
func slotText(rules ...*rule) string {
	if slices.ContainsFunc(rules, func(r *rule) bool { return r.hidden(priorityField, directionField) }) {
		return "a sensitive priority"
	}
	return fmt.Sprintf("%s priority %d", strings.ToLower(string(rules[0].Direction)), rules[0].Priority)
}

// diff lists the fields that differ by meaning, or may.
func diff(from, to *rule) []nsg.Difference {
	known := nsg.Diff(from.Rule, to.Rule)
	var diffs []nsg.Difference
	for _, f := range allFields {
		i := slices.IndexFunc(known, func(d nsg.Difference) bool { return d.Field == f.name })
		switch {
		case i < 0 && !to.unknown(f):
		case from.hidden(f) || to.hidden(f):
			diffs = append(diffs, nsg.Difference{Field: f.name, From: sensitiveText, To: sensitiveText})
		case to.unknown(f):
			diffs = append(diffs, nsg.Difference{Field: f.name, From: from.show(f), To: unknownText})
		default:
			diffs = append(diffs, known[i])
		}
	}
	return diffs
}

// conceal gives every rule its secrets and its label. A mark on one copy of a
// rule holds for all: the mirror repeats a standalone rule's values unmarked.
func conceal(rules []*rule) {
	secrets := map[string]terraform.Fields{}
	for _, r := range rules {
		secrets[r.key] = append(secrets[r.key], r.values.Sensitive...)
	}
	numbers := map[string]int{}
	for _, r := range rules {
		r.secret = secrets[r.key]
		if r.key != "" && r.hidden(nameField) {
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

// namedLike and notNamedLike split rules by whether one of the others has their name.
func namedLike(rules, others []*rule) []*rule {
	index := byName(others)
	return filter(rules, func(r *rule) bool { return index[r.key] != nil })
}

func notNamedLike(rules, others []*rule) []*rule {
	index := byName(others)
	return filter(rules, func(r *rule) bool { return index[r.key] == nil })
}
