// Package sensitive keeps the values that Terraform marks sensitive out of every report.
//
// Start with [For], which returns the [Mask] for one NSG. An audit's checks need the real values, so [Apply]
// masks their result as a last step. A review instead calls [Mask.Rule] before its checks run.
package sensitive

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

const (
	addressFields = nsg.FieldSource | nsg.FieldDestination
	portFields    = nsg.FieldSourcePorts | nsg.FieldDestinationPorts
)

// Mask hides the sensitive values of one NSG.
type Mask struct {
	// fields holds the fields to hide of each rule, by [nsg.Rule.Key]. all is their union.
	fields map[string]nsg.Fields
	all    nsg.Fields
	// labels holds the replacement for each sensitive rule name, such as "(sensitive 1)", by [nsg.Rule.Key].
	labels map[string]string
	// standIns maps each sensitive string (a name, a description, a service tag or an id) to its replacement.
	standIns map[string]string
	// words holds the keys of standIns, the longest first.
	words []string
	// shown holds the addresses and ports that may be shown, because some rule has them in a field that is not hidden.
	shown map[string]bool
}

// For returns the mask for an NSG's rules, given the result of [MarkedRules]. It returns nil if no rule is marked.
func For(rules []nsg.Rule, marked []nsg.PartialRule) *Mask {
	if len(marked) == 0 {
		return nil
	}
	m := &Mask{
		fields: map[string]nsg.Fields{}, labels: map[string]string{},
		standIns: map[string]string{}, shown: map[string]bool{},
	}
	secrets := Secrets{}
	for _, rule := range marked {
		m.fields[rule.Key()] |= rule.Sensitive
		m.all |= rule.Sensitive
		secrets.Add(specificAddresses(rule.Rule, rule.Sensitive)...)
	}
	for _, rule := range rules {
		m.fields[rule.Key()] |= duplicatedFields(rule, marked) | secrets.In(&rule)
		for _, value := range valuesOf(rule, (addressFields|portFields)&^m.fields[rule.Key()]) {
			m.shown[value] = true
		}
	}
	for _, rule := range marked {
		m.addStandIns(rule.Rule, rule.Sensitive)
	}
	for _, rule := range rules {
		m.addStandIns(rule, m.fields[rule.Key()])
	}
	delete(m.standIns, "")
	m.words = slices.SortedFunc(maps.Keys(m.standIns), func(a, b string) int { return len(b) - len(a) })
	return m
}

// MarkedRules returns each rule that has sensitive fields, both with its declared and with its live values.
func MarkedRules(live []nsg.Rule, owner *declared.Ownership) []nsg.PartialRule {
	var marked []nsg.PartialRule
	markLive := func(name string, fields nsg.Fields) {
		if rule, isLive := nsg.Find(live, name); isLive {
			marked = append(marked, nsg.PartialRule{Rule: rule, Known: nsg.AllFields, Sensitive: fields})
		}
	}
	for key, fields := range owner.History.Sensitive {
		markLive(key, fields)
	}
	claims := owner.Claims
	for i := range claims {
		claim := &claims[i]
		if claim.Marks() == 0 {
			continue
		}
		// One sensitive value makes a state mark the whole security_rule list, so prefer the HCL's exact marks.
		isInline := func(c declared.Claim) bool { return c.Kind == declared.Inline && c.Key() == claim.Key() }
		if claim.Kind == declared.Mirrored && slices.ContainsFunc(claims, isInline) {
			continue
		}
		markLive(claim.Name, claim.Marks())
		if !claim.IsOnlyAName() {
			marked = append(marked, claim.PartialRule)
		}
	}
	slices.SortStableFunc(marked, func(a, b nsg.PartialRule) int { return nsg.Compare(a.Rule, b.Rule) })
	return marked
}

// NotLive returns the sensitive fields in which a declared rule differs from the live rule, which may be nil.
// Only Terraform has those values, so no saved plan or other file may store them.
func NotLive(rule nsg.PartialRule, live *nsg.Rule) nsg.Fields {
	if live == nil || rule.Sensitive == 0 {
		return rule.Sensitive
	}
	differing := lists.Map(nsg.Diff(rule.Rule, *live), func(d nsg.Difference) string { return d.Field })
	return rule.Sensitive & nsg.FieldsNamed(differing...)
}

// duplicatedFields returns the fields to hide in a rule because the rule is a duplicate of a marked rule.
func duplicatedFields(rule nsg.Rule, marked []nsg.PartialRule) (fields nsg.Fields) {
	for _, secret := range marked {
		if rule.Equivalent(secret.Rule) {
			fields |= secret.Sensitive & nsg.MatchFields
		}
	}
	return fields
}

// Secrets is a set of addresses and ids that no rule may show.
type Secrets map[string]bool

// Add adds addresses or ids.
func (s Secrets) Add(values ...string) {
	for _, value := range values {
		s[strings.ToLower(value)] = true
	}
}

// In returns the fields of a rule that list one of the secrets.
func (s Secrets) In(rule *nsg.Rule) (fields nsg.Fields) {
	isSecret := func(value string) bool { return s[strings.ToLower(value)] }
	if len(s) > 0 && slices.ContainsFunc(rule.Source.Values(), isSecret) {
		fields |= nsg.FieldSource
	}
	if len(s) > 0 && slices.ContainsFunc(rule.Destination.Values(), isSecret) {
		fields |= nsg.FieldDestination
	}
	return fields
}

// specificAddresses returns the addresses, the prefixes and the ids of application security groups
// in some fields. It leaves out "*" and service tags, which unrelated rules share.
func specificAddresses(rule nsg.Rule, fields nsg.Fields) []string {
	return lists.Filter(valuesOf(rule, fields&addressFields), func(value string) bool {
		return isAddress(value) || strings.Contains(value, "/")
	})
}

// valuesOf returns the single addresses and ports in some fields of a rule.
func valuesOf(rule nsg.Rule, fields nsg.Fields) []string {
	var values []string
	for _, field := range fields.Each() {
		values = append(values, strings.Split(rule.Text(field), ",")...)
	}
	return values
}

func (m *Mask) addStandIns(rule nsg.Rule, hidden nsg.Fields) {
	if hidden.Has(nsg.FieldName) && rule.Name != "" {
		m.labels[rule.Key()] = cmp.Or(m.labels[rule.Key()], fmt.Sprintf("(sensitive %d)", len(m.labels)+1))
		m.standIns[rule.Name] = m.labels[rule.Key()]
	}
	if hidden.Has(nsg.FieldDescription) {
		m.standIns[rule.Description] = nsg.SensitiveText
	}
	sides := nsg.Rule{}.With(hidden, rule)
	for _, name := range slices.Concat(sides.Source.Names(), sides.Destination.Names()) {
		if !m.shown[name] {
			m.standIns[name] = nsg.SensitiveText
			// A sentence calls an application security group by the end of its id.
			m.standIns[path.Base(name)] = nsg.SensitiveText
		}
	}
}

// Fields returns the hidden fields of the rule with this name. A nil mask hides nothing.
func (m *Mask) Fields(rule string) nsg.Fields {
	if m == nil {
		return 0
	}
	return m.fields[strings.ToLower(rule)]
}

// Rule returns the rule with Sensitive set to its hidden fields. A hidden name is replaced by its label.
func (m *Mask) Rule(rule nsg.PartialRule) nsg.PartialRule {
	rule.Sensitive = m.Fields(rule.Name)
	if rule.Sensitive.Has(nsg.FieldName) {
		rule.Name = m.labels[rule.Key()]
	}
	return rule
}

// HidesPorts reports whether any rule's ports are hidden.
func (m *Mask) HidesPorts() bool { return m != nil && m.all.Has(portFields) }

// RealName returns the rule name behind a label such as "(sensitive 1)". It returns any other text unchanged.
func (m *Mask) RealName(shown string) string {
	for name, label := range m.standIns {
		if label == shown && label != nsg.SensitiveText {
			return name
		}
	}
	return shown
}

// HiddenIn returns the fields that were masked in a rule of an earlier report.
func HiddenIn(reported nsg.Rule) nsg.Fields {
	var hidden nsg.Fields
	for _, field := range nsg.ValueFields.Each() {
		isZeroed := field == nsg.FieldPriority && reported.Priority == 0
		if isZeroed || strings.Contains(reported.Text(field), nsg.SensitiveText) {
			hidden |= field
		}
	}
	return hidden
}
