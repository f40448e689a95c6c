package terraform

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// This file reads attachments from a state and from HCL, with the layouts that network.go has for a plan.

// NetworkObject is a subnet, an interface, or a resource that holds or attaches some, in a state.
type NetworkObject struct {
	tfconfig.Object
	Places []Place
}

// networkObject returns nil for a resource that has no places.
func networkObject(resourceType string, values markable) *NetworkObject {
	t, _ := values.(*tree)
	state := Change[tree]{Resource: Resource{Type: resourceType}, Action: NoOp, Before: t, After: t}
	var places []Place
	switch {
	case t != nil && sendsRequests(resourceType, typeOf(state)):
		places = t.writtenPlaces(resourceType)
	case t != nil && hasPlaces(typeOf(state)):
		places = networkValues(state, t).Places
	default:
		return nil
	}
	attributes, _ := t.value.(map[string]any)
	return &NetworkObject{
		Object: tfconfig.Object{ID: t.armID(), Name: t.text("name"), Attributes: slices.Collect(maps.Keys(attributes))},
		Places: places,
	}
}

// MirrorsGroup reports whether a state of a resource type shows the NSG that is live, whoever attached it.
func MirrorsGroup(resourceType string) bool {
	mirrors := []string{"azurerm_virtual_network", "azurerm_subnet", "azurerm_network_interface"}
	return slices.Contains(mirrors, resourceType)
}

// IsTemplate reports whether a place stands for the interfaces that a scale set or a machine makes.
func (p Place) IsTemplate() bool {
	return p.Kind == interfaceKind && strings.HasSuffix(p.ID, "/interfaces/"+p.Name)
}

func layoutOf(r *tfconfig.Resource) (placeLayout, bool) {
	kind := r.Type
	if r.Type == tfconfig.AzAPIType || r.Type == tfconfig.AzAPIUpdateType {
		kind = r.ARMType()
	}
	layout, found := placeLayouts[kind]
	return layout, found
}

// MayAttach reports whether a block may put an NSG on a subnet or an interface. One that leaves
// the NSG to others with ignore_changes does not.
func MayAttach(r *tfconfig.Resource) bool {
	if sendsRequests(r.Type, r.ARMType()) {
		return true
	}
	layout, found := layoutOf(r)
	path := strings.Split(layout.groupPath(), ".")
	if !found || r.Ignores(path...) {
		return false
	}
	return r.Attr(path[0]) != nil || r.Attr(writeOnlyGroup) != nil || r.HasBlocks(path[0])
}

// PlacesFromHCL returns the places of an instance that [MayAttach]. The id is the instance's
// own, or empty. Complete is unset if it may have further places, whose names are unknown.
func PlacesFromHCL(r *tfconfig.Resource, in tfconfig.Instance, id string) (places []Place, complete bool) {
	if sendsRequests(r.Type, r.ARMType()) {
		t := treeOfArguments(in, armArguments...)
		if attributes, _ := t.value.(map[string]any); attributes != nil {
			attributes["id"] = id // which has the subscription
		}
		return t.writtenPlaces(r.Type), false
	}
	layout, _ := layoutOf(r)
	arguments := in.Arguments("name", "body", "resource_id", mergeArgument, groupArgument, layout.link).AsValueMap()
	if arguments == nil {
		arguments = map[string]cty.Value{}
	}
	if writeOnly := in.Arguments(writeOnlyGroup); writeOnly.LengthInt() > 0 {
		arguments[groupArgument] = writeOnly.GetAttr(writeOnlyGroup)
	}
	if layout.list != "" && !isAzAPI(r.Type) {
		arguments[layout.list] = in.Blocks(layout.list)
	}
	t := treeOf(cty.ObjectVal(arguments))
	t.parseBody()
	isMerged := func(path string) bool { return covers("body."+path, layout.groupPath()) }
	if slices.ContainsFunc(t.texts(mergeArgument), isMerged) {
		return nil, true
	}
	return layout.places(t, cmp.Or(t.text("resource_id"), id)), !layout.hidesPlaces(t)
}

// sendsRequests reports whether a resource is an action or a template deployment.
func sendsRequests(resourceType, armType string) bool {
	return resourceType == tfconfig.AzAPIActionType ||
		tfconfig.IsDeployment(resourceType) || tfconfig.IsDeployment(armType)
}

// writtenPlaces returns the subnets and interfaces of known id that an action or a template deployment writes.
func (t *tree) writtenPlaces(resourceType string) []Place {
	var places []Place
	switch {
	case tfconfig.IsDeployment(resourceType):
		places = t.deployment().places
	case tfconfig.IsDeployment(t.partialText("type")):
		places = t.armDeployment().places
	case resourceType == tfconfig.AzAPIActionType:
		layout, hasLayout := placeLayouts[typeOf(Change[tree]{Resource: Resource{Type: resourceType}, After: t})]
		setsBody := slices.Contains([]string{"PUT", "PATCH"}, t.text("method")) && t.partialText("action") == ""
		if hasLayout && setsBody && t.partialText("when") != "destroy" {
			places = layout.places(t, t.text("resource_id"))
		}
	}
	return slices.DeleteFunc(places, func(p Place) bool { return p.ID == "" })
}
