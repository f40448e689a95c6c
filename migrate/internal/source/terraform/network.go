package terraform

import (
	"path"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// NetworkValues is a resource that attaches NSGs, an Application Gateway or a lock. Only one exported field is set.
type NetworkValues struct {
	Places []Place
	// GatewaySubnet is the subnet of an Application Gateway v2.
	GatewaySubnet *Link
	Lock          *Lock

	// groupPath is the attribute path to the NSG ids of Places. merged is the value of [mergeArgument].
	groupPath string
	merged    []string
}

// Place is a subnet or a network interface, to which an NSG can be attached, as one resource describes it.
type Place struct {
	Link
	// Kind is "subnet" or "interface". Name is empty if it is not known yet.
	Kind, Name string
	// Owned is set if the resource creates and destroys the place. Otherwise the resource only attaches an NSG.
	Owned bool
	// Group is nil if the resource names no NSG.
	Group *Link
	// Sensitive is set if the plan marks the place or its NSG as sensitive.
	Sensitive bool
	// HasInstances is set for the interface of a scale set that has at least one instance.
	HasInstances bool
}

// IsTemplate reports whether a place is the interface configuration of a scale set or a virtual machine.
func (p Place) IsTemplate() bool {
	return p.Kind == interfaceKind && strings.HasSuffix(p.ID, "/interfaces/"+p.Name)
}

// Link is an argument that names another resource by its ARM id.
type Link struct {
	// ID is empty if it is not known until the apply.
	ID string
	// Argument is the argument's name in a [Declaration].
	Argument string
	// IsWriteOnly is set if no plan or state ever shows the ID.
	IsWriteOnly bool
}

// Lock is a management lock.
type Lock struct {
	// Scope is the id of the locked resource; all below it is locked too. Level is CanNotDelete or ReadOnly.
	Scope, Level string
}

// placeLayout locates the subnets or interfaces in a resource type. All fields but kind are attribute paths.
type placeLayout struct {
	kind string
	// list leads to the places inside the resource. If it is empty, the resource is a place or links to one.
	list string
	// link leads to the id of a place that the resource does not own.
	link  string
	group string
}

const (
	subnetKind    = "subnet"
	interfaceKind = "interface"

	groupArgument = "network_security_group_id"
	// From azurerm 5, a subnet's groupArgument only shows what is live. The subnet sets its NSG with
	// writeOnlyGroup, and the provider sends that when writeOnlyVersion changes.
	writeOnlyGroup   = "network_security_group_id_wo"
	writeOnlyVersion = "network_security_group_id_wo_version"
	armGroupPath     = "properties.networkSecurityGroup.id"
)

// placeLayouts lists every type that can attach an NSG, by [managedType]. Only azurerm 1 lets a subnet or an
// interface set its NSG with [groupArgument].
var placeLayouts = map[string]placeLayout{
	"azurerm_subnet_network_security_group_association": {kind: subnetKind, link: "subnet_id", group: groupArgument},
	"azurerm_network_interface_security_group_association": {
		kind: interfaceKind, link: "network_interface_id", group: groupArgument,
	},
	"azurerm_subnet":            {kind: subnetKind, group: groupArgument},
	"azurerm_network_interface": {kind: interfaceKind, group: groupArgument},
	"azurerm_virtual_network":   {kind: subnetKind, list: "subnet", group: "security_group"},

	"azurerm_linux_virtual_machine_scale_set":        scaleSetLayout("network_interface"),
	"azurerm_windows_virtual_machine_scale_set":      scaleSetLayout("network_interface"),
	"azurerm_orchestrated_virtual_machine_scale_set": scaleSetLayout("network_interface"),
	"azurerm_virtual_machine_scale_set":              scaleSetLayout("network_profile"),

	"microsoft.network/virtualnetworks/subnets": {kind: subnetKind, group: "body." + armGroupPath},
	"microsoft.network/networkinterfaces":       {kind: interfaceKind, group: "body." + armGroupPath},
	"microsoft.network/virtualnetworks": {
		kind: subnetKind, list: "body.properties.subnets", group: armGroupPath,
	},
	"microsoft.compute/virtualmachines":         armMachineLayout("body.properties"),
	"microsoft.compute/virtualmachinescalesets": armMachineLayout("body.properties.virtualMachineProfile"),
}

func scaleSetLayout(block string) placeLayout {
	return placeLayout{kind: interfaceKind, list: block, group: groupArgument}
}

func armMachineLayout(profile string) placeLayout {
	list := profile + ".networkProfile.networkInterfaceConfigurations"
	return placeLayout{kind: interfaceKind, list: list, group: armGroupPath}
}

// gatewayPaths gives, by [managedType], the paths to an Application Gateway's tier and to its subnet.
var gatewayPaths = map[string]struct{ tier, subnet string }{
	"azurerm_application_gateway": {"sku.tier", "gateway_ip_configuration.subnet_id"},
	"microsoft.network/applicationgateways": {
		"body.properties.sku.tier", "body.properties.gatewayIPConfigurations.properties.subnet.id",
	},
}

// lockPaths gives, by [managedType], the paths to a lock's scope and to its level.
var lockPaths = map[string]struct{ scope, level string }{
	"azurerm_management_lock":       {"scope", "lock_level"},
	"microsoft.authorization/locks": {"parent_id", "body.properties.level"},
}

// isNetwork reports whether a [managedType] has [NetworkValues].
func isNetwork(kind string) bool {
	return hasPlaces(kind) || gatewayPaths[kind].tier != "" || lockPaths[kind].scope != ""
}

func hasPlaces(kind string) bool { return placeLayouts[kind].kind != "" }

// MirrorsGroup reports whether a refresh copies the attached NSG into this type's state, whoever attached it.
func MirrorsGroup(resourceType string) bool {
	mirrors := []string{"azurerm_virtual_network", "azurerm_subnet", "azurerm_network_interface"}
	return slices.Contains(mirrors, resourceType)
}

// networkValues reads t, which is c.Before or c.After. It returns nil if t is nil.
func networkValues(c Change[tree], t *tree) *NetworkValues {
	if t == nil {
		return nil
	}
	kind := managedType(c.Type, c.After, c.Before)
	if paths, ok := lockPaths[kind]; ok {
		return &NetworkValues{Lock: &Lock{t.text(paths.scope), t.text(paths.level)}}
	}
	if paths, ok := gatewayPaths[kind]; ok {
		if tier := strings.ToLower(t.text(paths.tier)); strings.HasSuffix(tier, "_v2") || tier == "basic" {
			return &NetworkValues{GatewaySubnet: linkAt(t, paths.subnet, paths.subnet)}
		}
		return &NetworkValues{}
	}
	// A replacement under the same name gets the same id.
	id := t.armID()
	if id == "" && !differs(c, "name", "resource_group_name", "virtual_network_name") {
		id = c.Before.text("id")
	}
	places := placeLayouts[kind].places(t, id)
	if _, isWriteOnly := t.members()[writeOnlyVersion]; isWriteOnly && t == c.After {
		places[0].Group = writeOnlyLink(c, places[0].Group)
	}
	if c.Type == tfconfig.AzAPIUpdateType { // a patch owns nothing, and leaves alone what it does not name
		for i := range places {
			places[i].Owned = false
		}
		if !t.mentions("body", groupWord) && !t.isUnknown("body") {
			places = nil
		}
	}
	return &NetworkValues{Places: places, groupPath: placeLayouts[kind].groupPath(), merged: t.texts(mergeArgument)}
}

// writeOnlyLink returns the NSG that an azurerm 5 subnet has after the apply. The planned value is unreliable:
// it is unknown for a new subnet, and otherwise is the live NSG, whatever the apply sends.
func writeOnlyLink(c Change[tree], planned *Link) *Link {
	version := c.After.number(writeOnlyVersion) // a state has 0 or null for no version
	isUnknown := c.After.isUnknown(writeOnlyVersion)
	switch {
	case c.Before != nil && !c.Action.Creates() && !isUnknown && version == c.Before.number(writeOnlyVersion):
		return planned
	case version == 0 && !isUnknown:
		return nil
	}
	return &Link{Argument: writeOnlyGroup, IsWriteOnly: true}
}

// places reads the places of a resource, whose id may be unknown.
func (l placeLayout) places(t *tree, id string) []Place {
	if l.list == "" {
		p := l.place(t)
		p.ID = id
		if l.link != "" {
			p.Link = Link{ID: t.text(l.link), Argument: l.link}
			p.Owned = false
			p.Sensitive = p.Sensitive || t.isSensitive(l.link)
		}
		if p.ID != "" {
			p.Name = path.Base(p.ID)
		}
		return []Place{p}
	}
	var places []Place
	for _, element := range t.at(l.list) {
		p := l.place(element)
		p.HasInstances = max(t.number("instances"), t.number("sku.capacity"), t.number("body.sku.capacity")) > 0
		if id != "" && p.Name != "" {
			p.ID = id + "/" + l.kind + "s/" + p.Name // a real id for a subnet, a made-up one for an interface
		}
		places = append(places, p)
	}
	return slices.DeleteFunc(places, func(p Place) bool { return p.Name == "" })
}

// hidesPlaces reports whether a resource holds subnets or interfaces whose names are unknown.
func (l placeLayout) hidesPlaces(t *tree) bool { return l.list != "" && t.isUnknown(l.list+".name") }

// groupPath returns the attribute path from the resource to the NSG ids of its places.
func (l placeLayout) groupPath() string { return strings.TrimPrefix(l.list+"."+l.group, ".") }

func (l placeLayout) place(t *tree) Place {
	return Place{
		Kind: l.kind, Name: t.text("name"), Owned: true,
		Group:     linkAt(t, l.group, l.groupPath()),
		Sensitive: t.isSensitive("name") || t.isSensitive(l.group),
	}
}

// linkAt returns the [Link] at a path. It returns nil if the path has no id, not even an unknown one.
func linkAt(t *tree, path, argument string) *Link {
	if t.text(path) == "" && !t.isUnknown(path) {
		return nil
	}
	if strings.HasPrefix(argument, "body.") { // a declaration shows a body as one expression
		argument = "body"
	}
	return &Link{ID: t.text(path), Argument: argument}
}
