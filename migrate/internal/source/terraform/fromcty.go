package terraform

import (
	"cmp"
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
		t.unknown.whole = true
	case v.IsNull():
	case kind == cty.String:
		t.value = v.AsString()
	case kind == cty.Number:
		t.value = v.AsBigFloat().Text('f', -1)
	case kind == cty.Bool:
		t.value = v.True()
	case kind.IsObjectType() || kind.IsMapType():
		members := map[string]any{}
		for name, value := range v.AsValueMap() {
			part := treeOf(value)
			members[name] = part.value
			keep(&t.unknown.fields, name, part.unknown)
			keep(&t.sensitive.fields, name, part.sensitive)
		}
		t.value = members
	default:
		list := []any{}
		for i, value := range v.AsValueSlice() {
			part := treeOf(value)
			list = append(list, part.value)
			keep(&t.unknown.elements, i, part.unknown)
			keep(&t.sensitive.elements, i, part.sensitive)
		}
		t.value = list
	}
	if len(marks) > 0 {
		t.sensitive = mask{whole: true}
	}
	return t
}

// keep adds a part to a mask's fields or elements, if it marks anything.
func keep[K comparable](parts *map[K]mask, key K, part mask) {
	if !part.any() {
		return
	}
	if *parts == nil {
		*parts = map[K]mask{}
	}
	(*parts)[key] = part
}

// azapiFromHCL translates the arguments of an azapi resource. Its ids, its type and
// its other strings may have gaps.
func azapiFromHCL(in tfconfig.Instance) *azapiValues {
	v := &azapiValues{
		Type: in.Text("type"), ResourceID: in.Text("resource_id"), ParentID: in.Text("parent_id"),
		Name: in.Text("name"), Action: in.Text("action"), Method: in.Text("method"), When: in.Text("when"),
	}
	arguments := treeOf(in.Arguments("body", mergeArgument))
	v.Body.value, v.Ignored = arguments.member("body").value, arguments.texts(mergeArgument)
	v.mark(arguments.unknown, arguments.sensitive)
	return v
}

// RuleFromHCL translates the evaluated arguments of a rule's block.
func RuleFromHCL(arguments cty.Value) RuleValues { return treeOf(arguments).rule() }

// GroupBodyFromHCL translates the arguments of an azapi resource that is an NSG.
func GroupBodyFromHCL(in tfconfig.Instance) *GroupValues { return azapiFromHCL(in).group() }

// standaloneArguments are those of an azurerm rule's resource.
var standaloneArguments = append(AttributesOf(nsg.AllFields), "resource_group_name", "network_security_group_name")

// StandaloneFromHCL translates an instance of a rule's own resource, be that azurerm's or azapi's.
func StandaloneFromHCL(r *tfconfig.Resource, in tfconfig.Instance) *RuleValues {
	if r.Type == tfconfig.RuleType {
		return new(RuleFromHCL(in.Arguments(standaloneArguments...)))
	}
	v := azapiFromHCL(in)
	group, name := parseTarget(cmp.Or(v.ResourceID, v.ParentID+"/securityRules/"+v.Name))
	v.Name = name
	v.sensitive = v.sensitive.union(treeOf(in.Arguments("name")).sensitive)
	rule := v.rule()
	rule.ID = "" // it may have gaps
	rule.subscription = group.Subscription
	rule.ResourceGroup = group.ResourceGroup
	rule.GroupName = group.Name
	return rule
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
