package terraform

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// Influence is a change to another resource that may affect NSGs, although the plan does not show how.
type Influence struct {
	Address string
	Kind    InfluenceKind
	// IDs holds the ARM ids that the change concerns, except those that are unknown or sensitive.
	IDs []string
}

// InfluenceKind is what an [Influence] may do.
type InfluenceKind int

// The kinds of influence.
const (
	// Writes may write to an NSG or attach an NSG: a template, an action, or a service that adds rules.
	Writes InfluenceKind = iota
	// MayDeploy may deploy anything: a linked template, a blueprint or a policy remediation.
	MayDeploy
	// Membership changes what is in an application security group.
	Membership
	// Addressing changes the addresses that the service tag VirtualNetwork covers.
	Addressing
	// AdminRules changes the rules that Virtual Network Manager puts ahead of every NSG.
	AdminRules
	// DeletesResourceGroup destroys a resource group.
	DeletesResourceGroup
)

// groupWord is in every ARM id, type and property that has to do with NSGs.
const groupWord = "networksecuritygroup"

// watch describes which changes to a resource type count as an [Influence].
type watch struct {
	effect InfluenceKind
	// paths lead to the attributes that matter. With no paths, every change matters.
	paths []string
	// notWhenNew is set if creating the resource does not affect existing resources.
	notWhenNew bool
}

// always watches every change to the paths. unlessNew ignores the resource's creation.
func always(effect InfluenceKind, paths ...string) watch { return watch{effect: effect, paths: paths} }

func unlessNew(effect InfluenceKind, paths ...string) watch {
	return watch{effect: effect, paths: paths, notWhenNew: true}
}

const (
	scaleSetMembers = ".ip_configuration.application_security_group_ids"
	nodePoolMembers = "node_network_profile.application_security_group_ids"
	armMembers      = "body.properties.ipConfigurations.properties.applicationSecurityGroups.id"
)

// watches lists the other resource types that can affect NSGs, by [managedType].
var watches = map[string]watch{
	"azurerm_network_interface_application_security_group_association": {
		effect: Membership, paths: []string{"application_security_group_id", "network_interface_id"},
	},
	"azurerm_private_endpoint_application_security_group_association": {
		effect: Membership, paths: []string{"application_security_group_id", "private_endpoint_id"},
	},
	"azurerm_application_security_group":             unlessNew(Membership, "id"),
	"azurerm_linux_virtual_machine_scale_set":        unlessNew(Membership, "network_interface"+scaleSetMembers),
	"azurerm_windows_virtual_machine_scale_set":      unlessNew(Membership, "network_interface"+scaleSetMembers),
	"azurerm_orchestrated_virtual_machine_scale_set": unlessNew(Membership, "network_interface"+scaleSetMembers),
	"azurerm_virtual_machine_scale_set":              unlessNew(Membership, "network_profile"+scaleSetMembers),
	"azurerm_kubernetes_cluster":                     unlessNew(Membership, "default_node_pool."+nodePoolMembers),
	"azurerm_kubernetes_cluster_node_pool":           unlessNew(Membership, nodePoolMembers),
	"microsoft.network/applicationsecuritygroups":    unlessNew(Membership, "id"),
	"microsoft.network/networkinterfaces":            unlessNew(Membership, armMembers),
	"microsoft.network/privateendpoints": {
		effect: Membership, paths: []string{"body.properties.applicationSecurityGroups.id"}, notWhenNew: true,
	},

	"azurerm_virtual_network":                    unlessNew(Addressing, "address_space"),
	"azurerm_virtual_network_peering":            always(Addressing, "id", "use_remote_gateways"),
	"azurerm_databricks_virtual_network_peering": always(Addressing, "id", "use_remote_gateways"),
	"azurerm_virtual_hub_connection":             always(Addressing, "id", "routing"),
	"azurerm_virtual_network_gateway_connection": always(Addressing, "id"),
	"azurerm_local_network_gateway":              unlessNew(Addressing, "address_space"),
	"azurerm_route":                              always(Addressing, "address_prefix"),
	"azurerm_route_table":                        unlessNew(Addressing, "route.address_prefix"),
	"azurerm_subnet_route_table_association":     always(Addressing, "route_table_id"),
	"microsoft.network/virtualnetworks":          unlessNew(Addressing, "body.properties.addressSpace"),
	"microsoft.network/virtualnetworks/subnets":  unlessNew(Addressing, "body.properties.routeTable.id"),
	"microsoft.network/routetables":              unlessNew(Addressing, "body.properties.routes"),
	"microsoft.network/routetables/routes":       always(Addressing, "body"),

	"microsoft.network/virtualnetworks/virtualnetworkpeerings": always(Addressing, "body"),

	"azurerm_network_manager_admin_rule":            always(AdminRules),
	"azurerm_network_manager_admin_rule_collection": always(AdminRules),
	"azurerm_network_manager_static_member":         always(AdminRules),
	"azurerm_network_manager_deployment":            always(AdminRules),

	"azurerm_databricks_workspace": always(Writes,
		"network_security_group_rules_required", "custom_parameters.virtual_network_id"),
	"microsoft.security/locations/jitnetworkaccesspolicies": always(Writes),

	"azurerm_blueprint_assignment":                always(MayDeploy),
	"azurerm_resource_policy_remediation":         always(MayDeploy),
	"azurerm_resource_group_policy_remediation":   always(MayDeploy),
	"azurerm_subscription_policy_remediation":     always(MayDeploy),
	"azurerm_management_group_policy_remediation": always(MayDeploy),

	"azurerm_resource_group":             unlessNew(DeletesResourceGroup, "id"),
	"microsoft.resources/resourcegroups": unlessNew(DeletesResourceGroup, "id"),
}

// observers are the types that name an NSG without changing it. Each is a prefix of a [managedType].
var observers = []string{
	"azurerm_network_watcher_flow_log", "microsoft.network/networkwatchers",
	"microsoft.insights/", "microsoft.authorization/",
}

// mayConcernGroups reports whether an entry is worth decoding. Most of a plan's resources are not.
func mayConcernGroups(e *listEntry) bool {
	_, watched := watches[e.kind]
	return watched || isNetwork(e.kind) || isAzAPI(e.kind) || tfconfig.IsDeployment(e.kind) ||
		strings.HasPrefix(e.kind, "azurerm_") && bytes.Contains(e.payload, []byte(`"`+groupArgument))
}

// influenceOf classifies a change, whose [managedType] is kind. The returned paths lead to the ARM ids concerned.
func influenceOf(c Change[tree], kind string) (effect InfluenceKind, paths []string, isInfluence bool) {
	values := cmp.Or(c.After, c.Before)
	w, watched := watches[kind]
	switch {
	case c.Action == NoOp || c.Action == Forget:
	case c.Type == tfconfig.AzAPIActionType:
		runs := c.Action.Writes()
		if strings.EqualFold(values.text("when"), "destroy") {
			runs = c.Action.Deletes()
		}
		return Writes, []string{"resource_id"}, runs && actsOnGroups(values)
	case c.Type == tfconfig.AzAPIUpdateType && !c.Action.Writes(): // destroying a patch undoes nothing
	case tfconfig.IsDeployment(kind):
		return templateInfluence(c)
	case strings.HasPrefix(kind, "microsoft.network/networkmanagers/securityadmin"):
		return AdminRules, nil, true
	case c.Action == Update && placeLayouts[kind].hidesPlaces(c.After):
		return Writes, nil, true
	case watched:
		return w.effect, w.paths, w.matters(c)
	case isNetwork(kind), tfconfig.KindOf(c.Type, kind) != tfconfig.KindOther: // addOther records these in full
	case slices.ContainsFunc(observers, func(start string) bool { return strings.HasPrefix(kind, start) }):
	case kind == "":
		return MayDeploy, nil, true
	case isAzAPI(c.Type):
		return Writes, nil, c.Before.mentions("body", groupWord) || c.After.mentions("body", groupWord)
	default: // an unlisted type, perhaps from a newer provider
		return Writes, []string{groupArgument}, differs(c, groupArgument)
	}
	return 0, nil, false
}

// matters reports whether a change has w's effect. Adding a new interface to an application security group does not.
func (w watch) matters(c Change[tree]) bool {
	newMember := w.effect == Membership && slices.ContainsFunc(w.paths, c.After.isUnknown)
	if c.Before == nil && (w.notWhenNew || newMember) {
		return false
	}
	return len(w.paths) == 0 || differs(c, w.paths...)
}

// actsOnGroups reports whether an azapi action with these arguments may change an NSG or an attachment.
func actsOnGroups(t *tree) bool {
	switch method := strings.ToUpper(t.text("method")); {
	case method == "GET" || method == "HEAD":
		return false
	case t.mentions("", groupWord):
		return true
	default: // a PUT of a subnet or an interface without an NSG detaches its NSG
		armType := managedType(tfconfig.AzAPIActionType, t)
		return hasPlaces(armType) && method == "PUT" || armType == ""
	}
}

// templateInfluence classifies a template deployment's change. Destroying one counts, since that deletes its resources.
func templateInfluence(c Change[tree]) (effect InfluenceKind, paths []string, isInfluence bool) {
	t := c.After
	switch {
	case c.Before.mentions("", groupWord) || t.mentions("", groupWord):
		return Writes, nil, true
	case t.mentions("deployment_mode", "complete") || t.mentions("body.properties.mode", "complete"):
		return MayDeploy, nil, true
	}
	linked := t.text("template_spec_version_id") != "" || t.mentions("", "templatelink")
	return MayDeploy, nil, linked || t.isUnknown("template_content") || t.isUnknown("body")
}

// addInfluence adds an influence, with the ids found at the paths in any of the trees.
func (all *Changes) addInfluence(in Influence, paths []string, sides ...*tree) {
	for _, t := range sides {
		for _, path := range paths {
			if !t.isSensitive(path) {
				in.IDs = append(in.IDs, t.texts(path)...)
			}
		}
	}
	all.Influences = append(all.Influences, in)
}

// readInvocation reads an element of "action_invocations", which plans have from Terraform 1.14.
func (p *Plan) readInvocation(dec *jsontext.Decoder) error {
	var action struct {
		Address   string `json:"address"`
		Type      string `json:"type"`
		Values    tree   `json:"config_values"`
		Unknown   Marks  `json:"config_unknown"`
		Sensitive Marks  `json:"config_sensitive"`
	}
	if err := json.UnmarshalDecode(dec, &action); err != nil {
		return err
	}
	values, _ := action.Values.values(marking{Unknown: action.Unknown, Sensitive: action.Sensitive})
	if action.Type == tfconfig.AzAPIActionType && actsOnGroups(values) {
		p.addInfluence(Influence{Address: action.Address, Kind: Writes}, []string{"resource_id"}, values)
	}
	return nil
}
