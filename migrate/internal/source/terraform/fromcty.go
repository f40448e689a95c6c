package terraform

import (
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// treeOf gives an evaluated value the form that it would have in a plan.
func treeOf(v cty.Value) *tree {
	v, marks := v.Unmark()
	t := &tree{}
	switch kind := v.Type(); {
	case !v.IsKnown():
		t.value = tfconfig.Gap
	case v.IsNull():
	case kind == cty.String:
		t.value = v.AsString()
	case kind == cty.Number:
		t.value, _ = v.AsBigFloat().Float64()
	case kind == cty.Bool:
		t.value = v.True()
	case kind.IsObjectType() || kind.IsMapType():
		members := map[string]any{}
		for name, value := range v.AsValueMap() {
			part := treeOf(value)
			members[name] = part.value
			keep(&t.sensitive.fields, name, part.sensitive)
		}
		t.value = members
	default:
		list := []any{}
		for i, value := range v.AsValueSlice() {
			part := treeOf(value)
			list = append(list, part.value)
			keep(&t.sensitive.elements, i, part.sensitive)
		}
		t.value = list
	}
	if len(marks) > 0 {
		t.sensitive = mask{whole: true}
	}
	return t
}

// treeOfArguments evaluates some arguments of an instance. Those that are strings keep their known parts.
func treeOfArguments(in tfconfig.Instance, names ...string) *tree {
	t := treeOf(in.Arguments(names...))
	arguments, _ := t.value.(map[string]any)
	for name, value := range arguments {
		if _, isNumber := value.(float64); isNumber || value == tfconfig.Gap {
			arguments[name] = in.Text(name)
		}
	}
	t.parseBody()
	return t
}

// armArguments are those that say what an azapi resource or a template deployment writes.
var armArguments = []string{
	"type", "resource_id", "parent_id", "name", "action", "method", "when", "body", mergeArgument,
	"resource_group_name", "template_content", "template_body", "parameters_content", "parameters_body", "parameters",
}

// RuleFromHCL translates the evaluated arguments of a rule's block.
func RuleFromHCL(arguments cty.Value) RuleValues {
	t := treeOf(arguments)
	return decodeRule(func(attribute ruleAttribute) *tree { return t.member(attribute.name) })
}

// GroupBodyFromHCL translates the arguments of an azapi resource that is an NSG.
func GroupBodyFromHCL(in tfconfig.Instance) *GroupValues {
	return treeOfArguments(in, armArguments...).armGroup()
}

// StandaloneFromHCL translates an instance of a rule's own resource, be that azurerm's or azapi's.
func StandaloneFromHCL(r *tfconfig.Resource, in tfconfig.Instance) *RuleValues {
	if r.Type != tfconfig.RuleType {
		return treeOfArguments(in, armArguments...).armRule()
	}
	rule := RuleFromHCL(in.Arguments(AttributesOf(nsg.AllFields)...))
	rule.ResourceGroup = Known(in.Text("resource_group_name"))
	rule.GroupName = Known(in.Text("network_security_group_name"))
	return &rule
}

// IgnoredFields returns the fields of a standalone rule that an apply leaves as they are live.
func IgnoredFields(r *tfconfig.Resource, in tfconfig.Instance) nsg.Fields {
	merged := treeOf(in.Arguments(mergeArgument)).texts(mergeArgument)
	var ignored nsg.Fields
	for _, attribute := range ruleAttributes {
		path := []string{attribute.name}
		if r.Type != tfconfig.RuleType && attribute.field != nsg.FieldName {
			path = []string{"body", "properties", attribute.property}
		}
		isMerged := func(entry string) bool { return covers("body."+entry, strings.Join(path, ".")) }
		if r.Ignores(path...) || slices.ContainsFunc(merged, isMerged) {
			ignored |= attribute.field
		}
	}
	return ignored
}
