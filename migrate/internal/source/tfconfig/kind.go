package tfconfig

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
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
	switch withoutVersion(armType) {
	case "microsoft.network/networksecuritygroups":
		return KindGroup
	case "microsoft.network/networksecuritygroups/securityrules":
		return KindRule
	}
	return KindOther
}

func withoutVersion(armType string) string {
	name, _, _ := strings.Cut(strings.ToLower(armType), "@")
	return name
}

// IsDeployment reports whether a resource type, or an ARM type, deploys a template.
func IsDeployment(anyType string) bool {
	switch withoutVersion(anyType) {
	case "microsoft.resources/deployments", "microsoft.resources/deploymentstacks":
		return true
	}
	return strings.HasPrefix(anyType, "azurerm_") && strings.HasSuffix(anyType, "_template_deployment")
}

// Kind says whether the resource is an NSG or a rule.
func (r *Resource) Kind() Kind { return KindOf(r.Type, r.armType()) }

func (r *Resource) isAzAPI() bool {
	return r.Type == AzAPIType || r.Type == AzAPIUpdateType || r.Type == AzAPIActionType
}

// armType returns as much of an azapi resource's type as is the same in every run.
func (r *Resource) armType() string {
	if !r.isAzAPI() {
		return ""
	}
	if v := r.Module.Eval(r.Expr("type")); v.Type() == cty.String && !v.IsNull() {
		return v.Range().StringPrefix()
	}
	return ""
}

// ARMType returns an azapi resource's type in lower case and without version, as far as it is known.
func (r *Resource) ARMType() string { return withoutVersion(r.armType()) }

// typeKnown is false for an azapi resource whose type argument is not known up to the "@" of its API version.
func (r *Resource) typeKnown() bool { return !r.isAzAPI() || strings.Contains(r.armType(), "@") }

// MayWriteRules reports whether the resource is an NSG or a rule, or may write
// rules in another way: by an action, by a template, or as an unknown azapi type.
func (r *Resource) MayWriteRules() bool {
	return r.Kind() != KindOther || KindInARM(r.armType()) != KindOther ||
		IsDeployment(r.Type) || IsDeployment(r.armType()) || !r.typeKnown()
}

// ConcernsGroups reports whether the configuration, or a module that was not found, may declare an NSG or a rule.
func (c *Config) ConcernsGroups() bool {
	ofGroupOrRule := func(i *Import) bool { return i.Type == GroupType || i.MayBeOfRule() }
	return len(c.Missing) > 0 || slices.ContainsFunc(c.Imports, ofGroupOrRule) ||
		slices.ContainsFunc(slices.AppendSeq(slices.Clone(c.Actions), c.Resources()), (*Resource).MayWriteRules)
}

// Provider returns a text that is the same for resources that surely share a provider configuration.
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
