package rewrite

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// liveRuleWriter declares and imports live rules of one NSG. Its string fields, apart from file, hold HCL text.
type liveRuleWriter struct {
	folder *editedFolder
	file   string
	// label is the prefix of the new resources' labels.
	label string
	// nsg holds the arguments that name the NSG. nsgID is the NSG's id, as written inside a quoted string.
	nsg, nsgID string
	// These may be empty.
	comment, condition, provider string
	// idText returns the HCL for the id of an application security group.
	idText func(id string) string
}

// declare adds a resource and an import block for a rule, and returns the resource's address.
func (w liveRuleWriter) declare(rule nsg.Rule) string {
	r := ruleResource{label: w.folder.resourceLabel(tfconfig.RuleType, label(w.label, rule.Name))}
	to := r.address()
	var count, importIf string
	if w.condition != "" {
		count = w.condition + " ? 1 : 0"
		importIf = "toset(" + w.condition + ` ? ["once"] : [])`
		to += "[0]"
	}
	head := phrase.JoinFilled("\n", w.comment, assignment("count", count), assignment("provider", w.provider))
	body := liveArguments(rule, w.idText)
	w.folder.add(w.file, resourceBlock(tfconfig.RuleType, r.label, head, w.nsg, body))
	w.folder.addImport(importIf, to, `"`+w.nsgID+"/securityRules/"+withinQuotes(rule.Name)+`"`)
	return r.address()
}

// liveArguments returns a live rule as a resource's arguments, without the empty ones. Addresses and ports keep Azure's
// spelling, because the provider plans a change for any other. idText returns the HCL for a resource id.
func liveArguments(r nsg.Rule, idText func(id string) string) string {
	var raw struct {
		nsg.RuleProperties                     // the Azure CLI prints them at the top level
		Nested             *nsg.RuleProperties `json:"properties"`
	}
	_ = json.Unmarshal(r.Raw, &raw, jsontext.AllowInvalidUTF8(true)) // nsg.ParseRule has checked the types
	spelling := terraform.Spelling{RuleProperties: *cmp.Or(raw.Nested, &raw.RuleProperties)}
	var lines []string
	for _, name := range fieldNames {
		field := terraform.FieldsOf(name)
		values := lists.Without(spelling.Values(name), "")
		var value string
		switch {
		case field == nsg.FieldPriority:
			value = r.Text(field)
		case strings.HasSuffix(name, "_ids"):
			value = listText(lists.Map(values, idText))
		case isListArgument(name):
			value = listText(lists.Map(values, quote))
		case field.Has(addressAndPortFields):
			value = cmp.Or(lists.Map(values, quote)...) // one value, or none
		case r.Text(field) != "":
			value = quote(r.Text(field))
		}
		lines = append(lines, assignment(name, value))
	}
	return phrase.JoinFilled("\n", lines...)
}

// listText returns a list, on one line if that is short. It is "" if there are no elements.
func listText(elements []string) string {
	const maxLine = 70
	switch {
	case len(elements) == 0:
		return ""
	case len(strings.Join(elements, "\n")) <= maxLine:
		return "[" + strings.Join(elements, ", ") + "]"
	}
	return "[\n" + strings.Join(elements, ",\n") + ",\n]"
}
