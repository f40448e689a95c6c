package review

import (
	"cmp"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// nsgPlan is the part of a plan that concerns one NSG. [place] and [nsgPlan.play] fill
// it in. The checks only read it.
type nsgPlan struct {
	in *input
	identity
	resources
	surroundings
	outcome
}

// identity says which NSG it is.
type identity struct {
	// id lacks the parts that are not known until the apply.
	id nsg.ID
	// unplaced is set if this is no real NSG, but rules whose NSG is unknown.
	unplaced bool
	// These are set if that part of the id is sensitive.
	secretName, secretResourceGroup bool
}

// resources is what the plan has for an NSG.
type resources struct {
	// own is the NSG's resource, and nil if the plan lacks it.
	own *groupChange
	// lookup is the NSG as a data source read it. It is set only if own is nil.
	lookup     *terraform.GroupValues
	standalone []*resource
	// patches holds the addresses of the azapi_update_resources that change the NSG.
	patches []string
}

// surroundings is what the rest of the plan means for an NSG.
type surroundings struct {
	// mayGain is set if the apply writes an unplaced rule that may be for this NSG.
	mayGain bool
	// namesake is the NSG that the plan gives up while it creates this one under the same id, if any.
	namesake *nsgPlan
	// twin is another NSG that may have the id of this new one after the apply, if any.
	twin *nsgPlan
	// attached is set if the plan shows the NSG on a subnet or an interface after the apply.
	attached      bool
	reattachments []reattachment
	services      []check.Service
	influences    []terraform.Influence
	// placementFindings holds what showed while the plan's resources were sorted by NSG.
	placementFindings findings
}

// hide records whether a resource marks the NSG's name, which is in nameAttribute, or its resource group as sensitive.
func (i *identity) hide(sensitive terraform.Attributes, nameAttribute string) {
	i.secretName = i.secretName || sensitive.Has(nameAttribute)
	i.secretResourceGroup = i.secretResourceGroup || sensitive.Has("resource_group_name")
}

func (i *identity) isSecret() bool { return i.secretName || i.secretResourceGroup }

func (i *identity) shownID() nsg.ID {
	show := func(part string, secret bool) string {
		if secret {
			return nsg.SensitiveText
		}
		return cmp.Or(part, nsg.UnknownText)
	}
	return nsg.ID{
		Subscription:  show(i.id.Subscription, i.secretResourceGroup), // azapi has both in one argument
		ResourceGroup: show(i.id.ResourceGroup, i.secretResourceGroup),
		Name:          show(i.id.Name, i.secretName),
	}
}

func (r *resources) existed() bool { return r.own == nil || r.own.Before != nil }
func (r *resources) remains() bool { return r.own == nil || r.own.Action != terraform.Delete }

func (r *resources) writers() []*resource  { return lists.Filter(r.standalone, (*resource).writes) }
func (r *resources) deleters() []*resource { return lists.Filter(r.standalone, (*resource).deletes) }

// hadStandalone reports whether a standalone resource owns one of the NSG's rules before the apply.
func (r *resources) hadStandalone() bool {
	return slices.ContainsFunc(r.standalone, func(s *resource) bool { return s.before != nil && !s.Importing })
}

// action is what happens to the NSG's own resource.
func (r *resources) action() terraform.Action {
	if r.own == nil {
		return terraform.NoOp
	}
	return r.own.Action
}

func (r *resources) actionName() string {
	action := r.action()
	switch {
	case action.Creates() && r.existed():
		return "replace"
	case action.Creates():
		return "create"
	case action.Deletes():
		return "destroy"
	case action == terraform.Update, action == terraform.Forget:
		return string(action)
	}
	return "none"
}

// address returns the address of the NSG's own resource, or "".
func (r *resources) address() string {
	if r.own == nil {
		return ""
	}
	return r.own.Address
}

// addressOf returns the resource that a rule comes from.
func (r *resources) addressOf(rule *rule) string {
	if rule.owner != nil {
		return rule.owner.Address
	}
	return r.address()
}

// anchor is the resource to blame for the NSG as a whole: a rule that changes, or else its own.
func (r *resources) anchor() string {
	for _, s := range r.standalone {
		if s.writes() || s.deletes() {
			return s.Address
		}
	}
	return r.address()
}

// rulesUnknown reports whether the plan leaves the NSG's security_rule open as a whole.
func (r *resources) rulesUnknown() bool {
	return r.own != nil && r.own.After != nil && r.own.After.RulesUnknown()
}

func (n *nsgPlan) hclSeen() bool { return n.in.Config.Resource(n.address()) != nil }
