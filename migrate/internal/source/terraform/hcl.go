package terraform

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// This file converts values evaluated from HCL to the types that a plan's values are decoded into.

func treeOf(v cty.Value) *tree {
	t := &tree{}
	t.value = plainValue(v, make([]string, 0, 4), &t.sensitive)
	return t
}

// plainValue converts v, which is at the given path, to untyped JSON. It records the paths of the sensitive parts.
func plainValue(v cty.Value, path []string, sensitive *Marks) any {
	v, marks := v.Unmark()
	if len(marks) > 0 {
		*sensitive = append(*sensitive, slices.Clone(path))
	}
	switch kind := v.Type(); {
	case !v.IsKnown():
		return tfconfig.Gap
	case v.IsNull():
		return nil
	case kind == cty.String:
		return v.AsString()
	case kind == cty.Number:
		number, _ := v.AsBigFloat().Float64()
		return number
	case kind == cty.Bool:
		return v.True()
	case kind.IsObjectType() || kind.IsMapType():
		members := map[string]any{}
		for name, member := range v.AsValueMap() {
			members[name] = plainValue(member, append(path, name), sensitive)
		}
		return members
	}
	list := []any{}
	for i, element := range v.AsValueSlice() {
		list = append(list, plainValue(element, append(path, strconv.Itoa(i)), sensitive))
	}
	return list
}

// TemplateArguments hold the template and the parameters of azurerm's deployments.
var TemplateArguments = []string{
	"template_content", "template_body", "parameters_content", "parameters_body", "parameters",
}

// armArguments are the arguments that determine what an azapi resource or a template deployment writes.
var armArguments = append([]string{
	"type", "resource_id", "parent_id", "name", "action", "method", "when", "body", mergeArgument,
	"resource_group_name",
}, TemplateArguments...)

// treeOfArguments evaluates the named arguments of an instance. A partly unknown string keeps its known parts.
func treeOfArguments(in tfconfig.Instance, names ...string) *tree {
	t := treeOf(in.Arguments(names...))
	for name, value := range t.members() {
		if _, isNumber := value.(float64); isNumber || value == tfconfig.Gap {
			t.members()[name] = in.Text(name)
		}
	}
	t.parseBody()
	return t
}

// RuleFromHCL reads the evaluated arguments of a rule's block.
func RuleFromHCL(arguments cty.Value) RuleValues {
	t := treeOf(arguments)
	return parseRule(t.member("name"), func(attribute ruleAttribute) *tree { return t.member(attribute.name) })
}

// GroupBodyFromHCL returns the values of an NSG that an azapi resource declares, with the rules in its ARM body.
func GroupBodyFromHCL(in tfconfig.Instance) *GroupValues {
	return armGroup(treeOfArguments(in, armArguments...))
}

var allAttributes = AttributesOf(nsg.AllFields)

// StandaloneFromHCL reads an instance of a standalone rule, from the azurerm or the azapi provider.
func StandaloneFromHCL(in tfconfig.Instance) *RuleValues {
	if in.Resource.Type != tfconfig.RuleType {
		return armRule(treeOfArguments(in, armArguments...))
	}
	rule := RuleFromHCL(in.Arguments(allAttributes...))
	rule.Group = NamedGroup(in, "network_security_group_name")
	return &rule
}

// NamedGroup returns the known parts of an NSG's id, from an azurerm resource's resource_group_name and nameArgument.
func NamedGroup(in tfconfig.Instance, nameArgument string) nsg.ID {
	return nsg.ID{ResourceGroup: Known(in.Text("resource_group_name")), Name: Known(in.Text(nameArgument))}
}

// GroupFromHCL returns the known parts of the id of the NSG that an instance declares or patches.
func GroupFromHCL(in tfconfig.Instance) nsg.ID {
	if in.Resource.Type == tfconfig.GroupType {
		return NamedGroup(in, "name")
	}
	group, _ := targetOf(treeOfArguments(in, "resource_id", "parent_id", "name"), beforeGroupName)
	return group
}

// IgnoredFields returns the fields of a standalone rule that ignore_changes or ignore_body_changes covers.
func IgnoredFields(in tfconfig.Instance) nsg.Fields {
	merged := treeOf(in.Arguments(mergeArgument)).texts(mergeArgument)
	var ignored nsg.Fields
	for _, attribute := range ruleAttributes {
		path := []string{attribute.name}
		if in.Resource.Type != tfconfig.RuleType && attribute.field != nsg.FieldName {
			path = []string{"body", "properties", attribute.property}
		}
		if in.Resource.Ignores(path...) || covers(merged, strings.Join(path, ".")) {
			ignored |= attribute.field
		}
	}
	return ignored
}

// WritesFromHCL returns the rules that an instance of anything but an NSG would write.
func WritesFromHCL(in tfconfig.Instance) []Write {
	if in.Resource.Type == tfconfig.RuleType {
		rule := StandaloneFromHCL(in)
		return []Write{{Kind: declared.Unapplied, Group: rule.Group, Name: rule.Name, Sensitive: rule.Sensitive}}
	}
	t := treeOfArguments(in, armArguments...)
	// Rules are an NSG's only child resources.
	isChildOfNSG := t.typeUnknown() && isGroupID(t.partialText("parent_id"))
	if isChildOfNSG || tfconfig.KindOf(in.Resource.Type, t.partialText("type")) == tfconfig.KindRule {
		group, name := targetOf(t, beforeRuleName)
		return []Write{{Kind: declared.Unapplied, Group: group, Name: name}}
	}
	return writerOf(in.Resource.Type, t).Writes
}

// ImportedRule returns the rule that an import block's id or identity names, and whether it may be a rule at all.
func ImportedRule(in tfconfig.Instance) (w Write, mayBeRule bool) {
	identity := treeOf(in.Arguments("identity")).member("identity")
	id := cmp.Or(in.Text("id"), identity.text("id"))
	if id == "" {
		group := nsg.ID{
			ResourceGroup: identity.text("resource_group_name"), Name: identity.text("network_security_group_name"),
		}
		return Write{Kind: declared.Import, Group: group, Name: identity.text("name")}, true
	}
	group, name := parseTarget(id)
	return Write{Kind: declared.Import, Group: group, Name: name}, mayBeInGroup(id) && !isGroupID(id)
}

// MayAttach reports whether a block may attach an NSG to a subnet or an interface. It returns false if
// ignore_changes covers the NSG argument.
func MayAttach(r *tfconfig.Resource) bool {
	if isWriter(r.Type, r.ManagedType()) {
		return true
	}
	layout, hasLayout := placeLayouts[r.ManagedType()]
	path := strings.Split(layout.groupPath(), ".")
	return hasLayout && !r.Ignores(path...) &&
		(r.Attr(path[0]) != nil || r.Attr(writeOnlyGroup) != nil || r.HasBlocks(path[0]))
}

// PlacesFromHCL returns the subnets and interfaces of an instance for which [MayAttach] is true. The id is the
// instance's ARM id, or empty. The result is not complete if there may be more places, of unknown name.
func PlacesFromHCL(in tfconfig.Instance, id string) (places []Place, complete bool) {
	r := in.Resource
	if isWriter(r.Type, r.ManagedType()) {
		t := treeOfArguments(in, armArguments...)
		if t.members() != nil {
			t.members()["id"] = id // the id supplies the subscription
		}
		return writerOf(r.Type, t).Places, false
	}
	layout := placeLayouts[r.ManagedType()]
	arguments := map[string]cty.Value{}
	given := in.Arguments("name", "body", "resource_id", mergeArgument, groupArgument, layout.link)
	maps.Copy(arguments, given.AsValueMap())
	if writeOnly := in.Arguments(writeOnlyGroup); writeOnly.LengthInt() > 0 {
		arguments[groupArgument] = writeOnly.GetAttr(writeOnlyGroup)
	}
	if layout.list != "" && !isAzAPI(r.Type) {
		arguments[layout.list] = in.Blocks(layout.list)
	}
	t := treeOf(cty.ObjectVal(arguments))
	t.parseBody()
	if covers(t.texts(mergeArgument), layout.groupPath()) {
		return nil, true
	}
	return layout.places(t, cmp.Or(t.text("resource_id"), id)), !layout.hidesPlaces(t)
}
