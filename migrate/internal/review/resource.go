package review

import (
	"cmp"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// resource is a standalone rule's resource, as one NSG sees it.
type resource struct {
	*ruleChange
	// Either is nil if that side is absent, or is in another NSG.
	before, after *rule
	// intended is the NSG that a new rule refers to, if only the rule's resource group keeps it from that NSG.
	intended *nsgPlan
}

func (r *resource) creates() bool { return r.after != nil && r.Action.Creates() }
func (r *resource) deletes() bool { return r.before != nil && r.Action.Deletes() }

// writes reports whether the apply sends the rule to Azure.
func (r *resource) writes() bool { return r.after != nil && r.Action != terraform.NoOp }

// keeps reports whether the resource has the same live rule before and after.
func (r *resource) keeps() bool { return r.before != nil && r.after != nil && !r.Action.Creates() }

// declared reports whether the resource has a rule in this NSG after the apply.
func (r *resource) declared() bool { return r.after != nil }

func (r *resource) address() string { return r.Address }
func (r *resource) block() string   { return tfconfig.StripKeys(r.Address) }

// key is the [rule.key] of the resource's old rule, or of its new rule if it has no old one.
func (r *resource) key() string { return cmp.Or(r.before, r.after).key }

func (r *resource) title() string {
	if r.Deposed != "" {
		return "the deposed object of " + r.Address
	}
	return r.Address
}

// oldRules and newRules return the rules that some resources have before and after the apply.
func oldRules(resources []*resource) []*rule {
	return lists.Without(lists.Map(resources, func(r *resource) *rule { return r.before }), nil)
}

func newRules(resources []*resource) []*rule {
	return lists.Without(lists.Map(resources, func(r *resource) *rule { return r.after }), nil)
}
