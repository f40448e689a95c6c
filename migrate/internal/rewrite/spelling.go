package rewrite

import (
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// liveArguments returns a live rule as a resource's arguments, without the empty ones. Addresses and ports keep Azure's
// spelling, because the provider plans a change for any other. idText returns the HCL for a resource id.
func liveArguments(r nsg.Rule, idText func(id string) string) string {
	// nsg.ParseRule has checked the types in Raw.
	var properties map[string]any
	_ = json.Unmarshal(r.Raw, &properties, jsontext.AllowInvalidUTF8(true))
	if nested, ok := properties["properties"].(map[string]any); ok { // as in ARM; the Azure CLI flattens it
		properties = nested
	}
	var lines []string
	for _, name := range fieldNames {
		field := terraform.FieldsOf(name)
		var value string
		switch {
		case field == nsg.FieldPriority:
			value = r.Text(field)
		case field.Has(addressAndPortFields):
			value = propertyText(properties[terraform.PropertyOf(name)], idText)
		case r.Text(field) != "":
			value = quote(r.Text(field))
		}
		lines = append(lines, assignment(name, value))
	}
	return joinFilled("\n", lines...)
}

// propertyText returns HCL for a string, a reference to a resource, or a list of either. It is empty for an empty
// value.
func propertyText(property any, idText func(id string) string) string {
	switch property := property.(type) {
	case string:
		if property != "" {
			return quote(property)
		}
	case map[string]any:
		id, _ := property["id"].(string)
		return idText(id)
	case []any:
		var elements []string
		for _, element := range property {
			elements = append(elements, propertyText(element, idText))
		}
		return listText(joinFilled("\n", elements...))
	}
	return ""
}

// listText returns a list of the lines, on one line if that is short. It is empty if there are none.
func listText(lines string) string {
	const maxLine = 70
	switch {
	case lines == "":
		return ""
	case len(lines) <= maxLine:
		return "[" + strings.ReplaceAll(lines, "\n", ", ") + "]"
	}
	return "[\n" + strings.ReplaceAll(lines, "\n", ",\n") + ",\n]"
}
