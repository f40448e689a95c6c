package nsg

import "strings"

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

// Diff lists the fields, the name aside, that change when from becomes to.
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
