package nsg

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// Fields is a bit set of a rule's fields. Each Field constant is a set that holds one field.
type Fields uint16

// The fields of a [Rule], in the order in which reports list them.
const (
	FieldName Fields = 1 << iota
	FieldPriority
	FieldDirection
	FieldAccess
	FieldProtocol
	FieldSource
	FieldSourcePorts
	FieldDestination
	FieldDestinationPorts
	FieldDescription

	// MatchFields say which flows a rule matches, and whether the rule allows them.
	MatchFields = FieldDirection | FieldAccess | FieldProtocol |
		FieldSource | FieldSourcePorts | FieldDestination | FieldDestinationPorts
	// ValueFields are all fields but the name.
	ValueFields = FieldPriority | MatchFields | FieldDescription
	AllFields   = FieldName | ValueFields
)

// fieldAccess reads and writes one field of a rule.
type fieldAccess struct {
	// name is the field's name in the JSON of a [Rule].
	name  string
	text  func(r *Rule) string
	equal func(a, b *Rule) bool
	copy  func(to, from *Rule)
	// elements is nil unless the field is a set of ports or addresses.
	elements func(r *Rule) []string
}

// fieldTable has one entry for each Field constant, in the same order.
var fieldTable = []fieldAccess{
	textField("name", func(r *Rule) *string { return &r.Name }),
	{
		name:  "priority",
		text:  func(r *Rule) string { return strconv.Itoa(r.Priority) },
		equal: func(a, b *Rule) bool { return a.Priority == b.Priority },
		copy:  func(to, from *Rule) { to.Priority = from.Priority },
	},
	textField("direction", func(r *Rule) *Direction { return &r.Direction }),
	textField("access", func(r *Rule) *Access { return &r.Access }),
	textField("protocol", func(r *Rule) *Protocol { return &r.Protocol }),
	setField("source", func(r *Rule) *Addresses { return &r.Source }),
	setField("sourcePorts", func(r *Rule) *Ports { return &r.SourcePorts }),
	setField("destination", func(r *Rule) *Addresses { return &r.Destination }),
	setField("destinationPorts", func(r *Rule) *Ports { return &r.DestinationPorts }),
	textField("description", func(r *Rule) *string { return &r.Description }),
}

func textField[S ~string](name string, field func(*Rule) *S) fieldAccess {
	return fieldAccess{
		name:  name,
		text:  func(r *Rule) string { return string(*field(r)) },
		equal: func(a, b *Rule) bool { return *field(a) == *field(b) },
		copy:  func(to, from *Rule) { *field(to) = *field(from) },
	}
}

// valueSet is [Ports] or [Addresses].
type valueSet[S any] interface {
	Values() []string
	String() string
	Equal(S) bool
}

func setField[S valueSet[S]](name string, field func(*Rule) *S) fieldAccess {
	return fieldAccess{
		name:     name,
		text:     func(r *Rule) string { return (*field(r)).String() },
		equal:    func(a, b *Rule) bool { return (*field(a)).Equal(*field(b)) },
		copy:     func(to, from *Rule) { *field(to) = *field(from) },
		elements: func(r *Rule) []string { return (*field(r)).Values() },
	}
}

// FieldsNamed is the reverse of [Fields.Names]. It ignores unknown names.
func FieldsNamed(names ...string) Fields {
	var fields Fields
	for field, access := range AllFields.entries() {
		if slices.Contains(names, access.name) {
			fields |= field
		}
	}
	return fields
}

func (f Fields) entries() iter.Seq2[Fields, *fieldAccess] {
	return func(yield func(Fields, *fieldAccess) bool) {
		for i := range fieldTable {
			field := Fields(1) << i
			if f.Has(field) && !yield(field, &fieldTable[i]) {
				return
			}
		}
	}
}

// Has reports whether f holds any of the given fields.
func (f Fields) Has(fields Fields) bool { return f&fields != 0 }

// Each splits f into its single fields.
func (f Fields) Each() []Fields {
	var fields []Fields
	for field := range f.entries() {
		fields = append(fields, field)
	}
	return fields
}

// Names returns the names that the fields have in the JSON of a [Rule].
func (f Fields) Names() []string {
	var names []string
	for _, access := range f.entries() {
		names = append(names, access.name)
	}
	return names
}

// String joins [Fields.Names] with commas.
func (f Fields) String() string { return strings.Join(f.Names(), ", ") }

// fieldWords holds what messages call a field, where that is not its name. A bare "source" would be mistaken for a
// Terraform source.
var fieldWords = map[Fields]string{
	FieldSource: "source address", FieldSourcePorts: "source ports",
	FieldDestination: "destination address", FieldDestinationPorts: "destination ports",
}

// InWords lists the fields for a message, as in "priority, source ports".
func (f Fields) InWords() string {
	var words []string
	for field, access := range f.entries() {
		words = append(words, cmp.Or(fieldWords[field], access.name))
	}
	return strings.Join(words, ", ")
}

// Text returns the canonical spelling of one field.
func (r Rule) Text(field Fields) string {
	for _, access := range field.entries() {
		return access.text(&r)
	}
	return ""
}

// With returns r with some fields taken from another rule.
func (r Rule) With(fields Fields, from Rule) Rule {
	for _, access := range fields.entries() {
		access.copy(&r, &from)
	}
	return r
}

// Difference is one field in which two rules differ by meaning.
type Difference struct {
	// Field is the field's name in the JSON of a [Rule].
	Field string `json:"field" mask:"-"`
	From  string `json:"from"`
	To    string `json:"to"`
	// Added and Removed are the elements that differ, for ports and addresses.
	Added   []string `json:"added"`
	Removed []string `json:"removed"`
}

// Diff lists the fields that differ between an old and a new rule. It ignores the rules' names.
func Diff(from, to Rule) []Difference {
	var diffs []Difference
	for _, field := range ValueFields.entries() {
		if field.equal(&from, &to) {
			continue
		}
		diff := Difference{Field: field.name, From: field.text(&from), To: field.text(&to)}
		if field.elements != nil {
			diff.Added = without(field.elements(&to), field.elements(&from))
			diff.Removed = without(field.elements(&from), field.elements(&to))
		}
		diffs = append(diffs, diff)
	}
	return diffs
}

func without(values, others []string) []string {
	skip := make(map[string]bool, len(others))
	for _, v := range others {
		skip[strings.ToLower(v)] = true
	}
	var rest []string
	for _, v := range values {
		if !skip[strings.ToLower(v)] {
			rest = append(rest, v)
		}
	}
	return rest
}
