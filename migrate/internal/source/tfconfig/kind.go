package tfconfig

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
)

// The resource types of NSGs, of their rules and of their resource groups.
const (
	GroupType         = "azurerm_network_security_group"
	RuleType          = "azurerm_network_security_rule"
	AzAPIType         = "azapi_resource"
	AzAPIUpdateType   = "azapi_update_resource"
	AzAPIActionType   = "azapi_resource_action"
	ResourceGroupType = "azurerm_resource_group"
)

// Kind says whether a resource is an NSG, a rule or neither.
type Kind int

// The kinds.
const (
	KindOther Kind = iota
	KindGroup
	KindRule
)

// KindOf returns the kind of a resource type. For an azapi resource, that depends on its type argument,
// armType, such as "Microsoft.Network/networkSecurityGroups@2024-05-01".
func KindOf(resourceType, armType string) Kind {
	switch resourceType {
	case GroupType:
		return KindGroup
	case RuleType:
		return KindRule
	case AzAPIType, AzAPIUpdateType:
		return KindInARM(armType)
	}
	return KindOther
}

// KindInARM returns the kind of an ARM type, which may have an API version.
func KindInARM(armType string) Kind {
	switch ARMType(armType) {
	case "microsoft.network/networksecuritygroups":
		return KindGroup
	case "microsoft.network/networksecuritygroups/securityrules":
		return KindRule
	}
	return KindOther
}

// ARMType returns an azapi resource's type argument in lower case, and without its API version.
func ARMType(versioned string) string {
	name, _, _ := strings.Cut(strings.ToLower(versioned), "@")
	return name
}

// IsDeployment reports whether a resource type, or an ARM type, deploys a template.
func IsDeployment(anyType string) bool {
	switch ARMType(anyType) {
	case "microsoft.resources/deployments", "microsoft.resources/deploymentstacks":
		return true
	}
	return strings.HasPrefix(anyType, "azurerm_") && strings.HasSuffix(anyType, "_template_deployment")
}

// Kind returns whether the resource is an NSG, a rule or neither.
func (r *Resource) Kind() Kind { return KindOf(r.Type, r.armType()) }

func (r *Resource) isAzAPI() bool {
	return r.Type == AzAPIType || r.Type == AzAPIUpdateType || r.Type == AzAPIActionType
}

// armType returns the prefix of an azapi resource's type argument that is the same in every run.
func (r *Resource) armType() string {
	if !r.isAzAPI() {
		return ""
	}
	if v := r.Module.Eval(r.Expr("type")); v.Type() == cty.String && !v.IsNull() {
		return v.Range().StringPrefix()
	}
	return ""
}

// ManagedType returns the resource's type or, for azapi, as much of its [ARMType] as is known.
func (r *Resource) ManagedType() string {
	if r.isAzAPI() {
		return ARMType(r.armType())
	}
	return r.Type
}

// typeKnown is false for an azapi resource whose type argument is not known up to the "@" of its API version.
func (r *Resource) typeKnown() bool { return !r.isAzAPI() || strings.Contains(r.armType(), "@") }

// MayWriteRules reports whether the resource is an NSG or a rule, or may write
// rules in another way: by an action, by a template, or as an unknown azapi type.
func (r *Resource) MayWriteRules() bool {
	managed := r.ManagedType()
	return r.Kind() != KindOther || KindInARM(managed) != KindOther || IsDeployment(managed) || !r.typeKnown()
}

// RuleWriters returns the actions and resources for which [Resource.MayWriteRules] is true.
func (c *Config) RuleWriters() []*Resource {
	return lists.Filter(slices.Concat(c.Actions, c.resourceList), (*Resource).MayWriteRules)
}

// ConcernsGroups reports whether the configuration, or a module that was not found, may declare an NSG or a rule.
func (c *Config) ConcernsGroups() bool {
	ofGroupOrRule := func(i *Import) bool { return i.Type == GroupType || i.MayBeOfRule() }
	return len(c.Missing) > 0 || slices.ContainsFunc(c.Imports, ofGroupOrRule) || len(c.RuleWriters()) > 0
}

// Provider returns a key for the resource's provider configuration. Resources with equal keys certainly share one.
func (r *Resource) Provider() string {
	name, _, _ := strings.Cut(r.Type, "_")
	if a := r.Attr("provider"); a != nil {
		reference, _ := hcl.AbsTraversalForExpr(a.Expr)
		name += "." + step(reference, 1)
	}
	for call := r.Module.Call; call != nil; call = call.Parent.Call {
		if call.Attr("providers") != nil {
			return call.Address() + " " + name
		}
	}
	return name
}
