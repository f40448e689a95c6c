package nsg

import "slices"

// Placeholders for a value that cannot be shown, as in Terraform's own output.
const (
	UnknownText   = "(known after apply)"
	SensitiveText = "(sensitive)"
)

// PartialRule is a rule from a Terraform plan, state or configuration, in which some fields may be unknown or
// sensitive. In the zero value no field is known.
type PartialRule struct {
	// A field of Rule is meaningful only if it is in Known.
	Rule
	Known, Sensitive Fields
}

// Whole returns r with every field known.
func (r Rule) Whole() PartialRule { return PartialRule{Rule: r, Known: AllFields} }

// Unknown returns the fields that are not known.
func (p PartialRule) Unknown() Fields { return AllFields &^ p.Known }

// IsWhole reports whether every field is known.
func (p PartialRule) IsWhole() bool { return p.Known == AllFields }

// Fill returns p with its unknown fields filled in from another copy of the rule. Sensitive fields stay sensitive.
func (p PartialRule) Fill(from PartialRule) PartialRule {
	taken := from.Known &^ p.Known
	if taken == 0 {
		return p
	}
	p.Rule = p.With(taken, from.Rule)
	p.Known |= taken
	p.Sensitive |= from.Sensitive & taken
	return p
}

// Show returns the value of a single field, or [UnknownText] or [SensitiveText] in its place.
func (p PartialRule) Show(field Fields) string {
	switch {
	case p.Sensitive.Has(field):
		return SensitiveText
	case !p.Known.Has(field):
		return UnknownText
	}
	return p.Text(field)
}

// Masked returns the rule with placeholders in its unknown and sensitive fields. A masked priority is 0.
func (p PartialRule) Masked() Rule {
	if p.IsWhole() && p.Sensitive == 0 {
		return p.Rule
	}
	masked := p.With(p.Unknown(), standIn(UnknownText)).With(p.Sensitive, standIn(SensitiveText))
	masked.Raw = nil
	return masked
}

// standIn returns a rule with the placeholder text in every field except the priority.
func standIn(text string) Rule {
	addresses := ParseAddresses(text)
	ports := ParsePorts(text)
	return Rule{
		Name: text, Description: text, Direction: Direction(text), Access: Access(text), Protocol: Protocol(text),
		Source: addresses, SourcePorts: ports, Destination: addresses, DestinationPorts: ports,
	}
}

// DiffPartial is like [Diff], but safe to show in a report: a field that is sensitive in either rule is masked
// in both. It also lists fields whose new value is unknown, since they may change.
func DiffPartial(from, to PartialRule) []Difference {
	known := Diff(from.Rule, to.Rule)
	sensitive := from.Sensitive | to.Sensitive
	var diffs []Difference
	for field, access := range ValueFields.entries() {
		i := slices.IndexFunc(known, func(d Difference) bool { return d.Field == access.name })
		switch {
		case i < 0 && to.Known.Has(field):
			// The field stays as it is.
		case sensitive.Has(field):
			diffs = append(diffs, Difference{Field: access.name, From: SensitiveText, To: SensitiveText})
		case !to.Known.Has(field):
			diffs = append(diffs, Difference{Field: access.name, From: from.Show(field), To: UnknownText})
		default:
			diffs = append(diffs, known[i])
		}
	}
	return diffs
}
