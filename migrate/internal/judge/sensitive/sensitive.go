// Package sensitive keeps the values that Terraform marks sensitive out of a report.
//
// The checks need the real values, and many of them write sentences. So masking is one last
// step over all that is said about an NSG, and no check has to remember it. Start with [For].
package sensitive

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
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
	// standIns holds what replaces each sensitive word: a name, a description or a service tag.
	standIns map[string]string
	// words holds the keys of standIns, the longest first.
	words []string
	// shown holds the addresses and ports that the report spells out anyway, in another rule.
	shown map[string]bool
}

// For returns the mask of an NSG, or nil if none of its rules is marked.
func For(live []nsg.Rule, marked []nsg.PartialRule) *Mask {
	if len(marked) == 0 {
		return nil
	}
	m := &Mask{fields: map[string]nsg.Fields{}, standIns: map[string]string{}, shown: map[string]bool{}}
	for _, rule := range marked {
		m.fields[rule.Key()] |= rule.Sensitive
		m.all |= rule.Sensitive
	}
	for _, rule := range live {
		m.fields[rule.Key()] |= repeatedFields(rule, marked)
		for _, field := range ((addressFields | portFields) &^ m.fields[rule.Key()]).Each() {
			for value := range strings.SplitSeq(rule.Text(field), ",") {
				m.shown[value] = true
			}
		}
	}
	m.chooseStandIns(marked)
	delete(m.standIns, "")
	m.words = slices.SortedFunc(maps.Keys(m.standIns), func(a, b string) int { return len(b) - len(a) })
	return m
}

// MarkedRules returns each rule that has marks, as it is declared and as it is live.
func MarkedRules(live []nsg.Rule, claims []declared.Claim) []nsg.PartialRule {
	var marked []nsg.PartialRule
	for i := range claims {
		claim := &claims[i]
		if claim.Marks() == 0 {
			continue
		}
		// A state marks its whole list of inline rules for one value. Other sources tell which.
		isInline := func(c declared.Claim) bool { return c.Kind == declared.Inline && c.Key() == claim.Key() }
		if claim.Kind == declared.Mirrored && slices.ContainsFunc(claims, isInline) {
			continue
		}
		if rule, isLive := nsg.Find(live, claim.Name); isLive {
			marked = append(marked, nsg.PartialRule{Rule: rule, Known: nsg.AllFields, Sensitive: claim.Marks()})
		}
		marked = append(marked, claim.PartialRule)
	}
	slices.SortStableFunc(marked, func(a, b nsg.PartialRule) int { return nsg.Compare(a.Rule, b.Rule) })
	return marked
}

// repeatedFields returns the fields in which a rule repeats another's sensitive values: as its
// duplicate, or by listing one of its addresses.
func repeatedFields(rule nsg.Rule, marked []nsg.PartialRule) nsg.Fields {
	var fields nsg.Fields
	for _, secret := range marked {
		if rule.Equivalent(secret.Rule) {
			fields |= secret.Sensitive & nsg.MatchFields
		}
		for _, hidden := range addressesOf(secret.Rule, secret.Sensitive) {
			for _, field := range addressFields.Each() {
				if sharesAddress(addressesOf(rule, field)[0], hidden) {
					fields |= field
				}
			}
		}
	}
	return fields
}

func addressesOf(rule nsg.Rule, fields nsg.Fields) []nsg.Addresses {
	var sides []nsg.Addresses
	if fields.Has(nsg.FieldSource) {
		sides = append(sides, rule.Source)
	}
	if fields.Has(nsg.FieldDestination) {
		sides = append(sides, rule.Destination)
	}
	return sides
}

// sharesAddress reports whether one of a side's values is an address or a prefix that another side lists too.
func sharesAddress(side, other nsg.Addresses) bool {
	return slices.ContainsFunc(side.Values(), func(value string) bool {
		return value != "*" && !slices.Contains(side.Names(), value) && slices.Contains(other.Values(), value)
	})
}

func (m *Mask) chooseStandIns(marked []nsg.PartialRule) {
	labels := map[string]string{}
	for _, rule := range marked {
		if rule.Sensitive.Has(nsg.FieldName) && rule.Name != "" {
			if labels[rule.Key()] == "" {
				labels[rule.Key()] = fmt.Sprintf("(sensitive %d)", len(labels)+1)
			}
			m.standIns[rule.Name] = labels[rule.Key()]
		}
		if rule.Sensitive.Has(nsg.FieldDescription) && rule.Description != "" {
			m.standIns[rule.Description] = nsg.SensitiveText
		}
		for _, side := range addressesOf(rule.Rule, rule.Sensitive) {
			for _, name := range side.Names() {
				if !m.shown[name] {
					m.standIns[name] = nsg.SensitiveText
					// A sentence calls an application security group by the end of its id.
					m.standIns[name[strings.LastIndex(name, "/")+1:]] = nsg.SensitiveText
				}
			}
		}
	}
}

// Fields returns the hidden fields of the rule of a name.
func (m *Mask) Fields(rule string) nsg.Fields { return m.fields[strings.ToLower(rule)] }

// HidesPorts reports whether any rule's ports are hidden.
func (m *Mask) HidesPorts() bool { return m.all.Has(portFields) }

// RealName returns the name that a report's name for a rule stands for.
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
