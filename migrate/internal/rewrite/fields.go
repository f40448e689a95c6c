package rewrite

import (
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// addressAndPortFields each have several attributes, such as source_port_range and source_port_ranges. A
// standalone rule sets exactly one, and the others must be null. An inline rule also accepts "" and [] for the
// others.
const addressAndPortFields = nsg.FieldSource | nsg.FieldSourcePorts | nsg.FieldDestination | nsg.FieldDestinationPorts

var fieldNames = terraform.AttributesOf(nsg.AllFields)

func isListArgument(name string) bool {
	return terraform.FieldsOf(name).Has(addressAndPortFields) && strings.HasSuffix(name, "s")
}

// markUnused marks the fields that are always empty, so that they are left out. It examines a loop's elements
// only for addresses and ports. If an element sets one of those later, the apply fails, whereas a description
// would be lost silently.
func (r *inlineRule) markUnused(use *tfconfig.Resource) {
	for i, f := range r.fields {
		isAddressOrPort := terraform.FieldsOf(f.name).Has(addressAndPortFields)
		r.fields[i].unused = isUnused(f.expr) || isAddressOrPort && r.isEmptyInEveryElement(use, f.name)
	}
}

// isEmptyInEveryElement reports whether the module's own code makes a field empty for every element of the loop.
func (r *inlineRule) isEmptyInEveryElement(use *tfconfig.Resource, field string) bool {
	if r.loop == nil || !refersTo(r.field(field), r.loop.Value) {
		return false
	}
	definitions := r.origin(use, field).Definitions
	mayBeSet := func(d tfconfig.Definition) bool { return !isUnused(d.Expr) }
	return len(definitions) > 0 && !slices.ContainsFunc(definitions, mayBeSet)
}

// hasAlternative reports whether the rule also sets a field's other form: source_port_ranges for source_port_range.
// A field without an alternative cannot be empty, or Azure would have refused the rule.
func (r *inlineRule) hasAlternative(name string) bool {
	return slices.ContainsFunc(r.fields, func(other field) bool {
		return other.name != name && !other.unused && terraform.FieldsOf(other.name) == terraform.FieldsOf(name)
	})
}

const leftOutComment = "\n\n# Address and port fields that no rule sets are left out. Add one here when a rule does."

// body returns the rule's fields as a resource's arguments, in the user's order
// and with their comments. If name is not empty, it replaces that field's value.
func (r *inlineRule) body(name string, renames []rename) string {
	var out strings.Builder
	atLineStart := true
	writeLayout := func(text string) {
		first, rest, hasBreak := strings.Cut(text, "\n")
		switch {
		case atLineStart && strings.TrimSpace(first) == "":
			out.WriteString(rest)
		case hasBreak:
			out.WriteString(text)
		default:
			out.WriteString(text + "\n")
		}
	}
	for i, f := range r.fields {
		writeLayout(f.lead)
		atLineStart = f.unused && !r.hasComment(i)
		if atLineStart { // the field is left out
			continue
		}
		value := copyExpr(r.text, f.expr, renames...)
		switch {
		case f.name == "name" && name != "":
			value = name
		case f.unused:
			value = "null"
		case r.hasAlternative(f.name):
			value = r.emptyAsNull(f.expr, isListArgument(f.name), renames)
		}
		out.WriteString(f.name + " = " + value)
	}
	writeLayout(r.tail)

	body := strings.TrimSpace(out.String())
	if slices.ContainsFunc(r.fields, func(f field) bool { return f.unused && !isUnused(f.expr) }) {
		body += leftOutComment
	}
	return body
}

// hasComment reports whether a comment follows field i on its line. The field is then kept, even if it is unused.
func (r *inlineRule) hasComment(i int) bool {
	after := r.tail
	if i+1 < len(r.fields) {
		after = r.fields[i+1].lead
	}
	line, _, _ := strings.Cut(after, "\n")
	return strings.TrimSpace(line) != ""
}
