package review

import (
	"cmp"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

type (
	groupChange   = terraform.Change[terraform.GroupValues]
	ruleChange    = terraform.Change[terraform.RuleValues]
	networkChange = terraform.Change[terraform.NetworkValues]
)

// nsgPlan is the part of a plan that concerns one NSG. [sortByNSG] and [computeOutcome] fill it in.
type nsgPlan struct {
	in *input
	// id lacks the parts that are not known until the apply.
	id nsg.ID
	// isStandIn marks a placeholder, not a real NSG: it holds the rules of one resource block whose NSG is unknown.
	isStandIn bool
	// secret says which parts of the id are sensitive.
	secret terraform.SensitiveID

	// own is the NSG's own resource. If the Terraform plan lacks it, own is nil, address is "" and action is NoOp.
	own     *groupChange
	address string
	action  terraform.Action
	// lookup is the NSG as a data source read it. It is set only if own is nil.
	lookup     *terraform.GroupValues
	standalone []*ruleResource
	// patches holds the addresses of the azapi_update_resources that change the NSG.
	patches []string
	// mayGainRules is set if the apply writes a rule whose NSG is unknown and may turn out to be this NSG.
	mayGainRules bool

	// attached is set if the plan shows the NSG on a subnet or an interface after the apply.
	attached bool
	moves    []*move
	services []check.Service

	outcome
	found findings
}

func (n *nsgPlan) shownID() nsg.ID {
	show := func(part string, secret terraform.SensitiveID) string {
		if n.secret&secret != 0 {
			return nsg.SensitiveText
		}
		return cmp.Or(part, nsg.UnknownText)
	}
	return nsg.ID{
		Subscription:  show(n.id.Subscription, terraform.SensitiveScope),
		ResourceGroup: show(n.id.ResourceGroup, terraform.SensitiveScope),
		Name:          show(n.id.Name, terraform.SensitiveName),
	}
}

// existed and remains report whether the NSG is in Azure before and after the apply.
func (n *nsgPlan) existed() bool { return n.own == nil || n.own.Before != nil }
func (n *nsgPlan) remains() bool { return n.action != terraform.Delete }

func (n *nsgPlan) writers() []*ruleResource {
	return lists.Filter(n.standalone, (*ruleResource).writes)
}
func (n *nsgPlan) deleters() []*ruleResource {
	return lists.Filter(n.standalone, (*ruleResource).deletes)
}

// hadStandalone reports whether a standalone resource owns one of the NSG's rules before the apply.
func (n *nsgPlan) hadStandalone() bool {
	return slices.ContainsFunc(n.standalone, func(r *ruleResource) bool { return r.before != nil && !r.Importing })
}

// addressOf returns the address of the resource that a rule comes from.
func (n *nsgPlan) addressOf(r *rule) string {
	if r.owner != nil {
		return r.owner.Address
	}
	return n.address
}

// mainAddress returns the address for a finding about the whole NSG: that of the first standalone rule that
// changes, or else that of the NSG's own resource.
func (n *nsgPlan) mainAddress() string {
	for _, r := range n.standalone {
		if r.writes() || r.deletes() {
			return r.Address
		}
	}
	return n.address
}

// hcl returns the NSG's block, or nil if the HCL was not read.
func (n *nsgPlan) hcl() *tfconfig.Resource { return n.in.Config.Resource(n.address) }

// ruleResource is the part of a standalone rule's planned change that concerns one NSG.
type ruleResource struct {
	*ruleChange
	// before and after are the rule before and after the apply. Each is nil if the rule is not in this NSG then.
	before, after *rule
}

func (r *ruleResource) creates() bool { return r.after != nil && r.Action.Creates() }
func (r *ruleResource) deletes() bool { return r.before != nil && r.Action.Deletes() }

// writes reports whether the apply sends the rule to Azure.
func (r *ruleResource) writes() bool { return r.after != nil && r.Action != terraform.NoOp }

// keeps reports whether the resource manages the same live rule before and after the apply.
func (r *ruleResource) keeps() bool { return r.before != nil && r.after != nil && !r.Action.Creates() }

// block returns the resource's address without instance keys.
func (r *ruleResource) block() string { return tfconfig.StripKeys(r.Address) }

// byBlock returns the resources that pass test, grouped by their resource block.
func byBlock(resources []*ruleResource, test func(*ruleResource) bool) [][]*ruleResource {
	return lists.Partition(lists.Filter(resources, test), (*ruleResource).block)
}

// oldRules and newRules return the rules that some resources have before and after the apply.
func oldRules(resources []*ruleResource) []*rule {
	return lists.Without(lists.Map(resources, func(r *ruleResource) *rule { return r.before }), nil)
}

func newRules(resources []*ruleResource) []*rule {
	return lists.Without(lists.Map(resources, func(r *ruleResource) *rule { return r.after }), nil)
}
