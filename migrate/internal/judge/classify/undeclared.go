package classify

import (
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/constellation"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// classifyUndeclared asks everything that protects a rule before anything that
// makes an orphan.
func (c *classifier) classifyUndeclared(r *Rule) {
	external, keep := c.externalReason(r.Name), c.keep.First(r.Name)
	switch {
	case external != "":
		r.Status, r.Reason = External, external
	case keep != nil:
		r.Status, r.Reason, r.Keep = Kept, c.keep.Reason(keep), keep
	case len(r.Claims) > 0:
		r.Status, r.Reason = Unmanaged, claimReason(r.Claims[0])
	case !c.mayGo(r.Name):
		r.Status, r.Reason = Unmanaged, "not an orphan of the dry run"
	default:
		c.classifyUnprotected(r)
	}
}

func (c *classifier) mayGo(name string) bool {
	_, consented := nsg.Find(c.Consented, name)
	return consented || c.Consented == nil
}

func (c *classifier) classifyUnprotected(r *Rule) {
	certainty := c.Owner.Certainty
	provable := !certainty.AnyRuleMayBeDeclared()
	successor := slices.IndexFunc(c.successors, func(s *Rule) bool { return s.Equivalent(r.Rule) })
	legacy := c.legacy.First(r.Name)
	r.Status = Orphan
	switch {
	case provable && successor >= 0:
		r.SupersededBy = c.successors[successor].Name
		r.Basis, r.Reason = Proved, "superseded by "+r.SupersededBy
	case provable && c.IsRetired(r.Rule):
		r.Basis, r.Reason = Proved, "retired by Constellation"
	case provable && c.IsCluster && constellation.IsLegacy(r.Rule):
		r.Basis, r.Reason = Proved, "legacy Constellation rule"
	case legacy != nil:
		r.Basis, r.Reason = Named, c.legacy.Reason(legacy)
	case provable && c.Policy.Prune && certainty.HasGroup():
		r.Basis, r.Reason = Pruned, "not declared (--prune)"
	case provable && c.Policy.Prune:
		r.Status, r.Basis, r.Reason = Unmanaged, Pruned, c.unmanagedReason(r.Rule)
	default:
		r.Status, r.Reason = Unmanaged, c.unmanagedReason(r.Rule)
	}
}

func (c *classifier) externalReason(rule string) string {
	if controller := names.Controller(rule); controller != "" {
		return "written by " + controller
	}
	if glob := c.external.First(rule); glob != nil {
		return c.external.Reason(glob)
	}
	return ""
}

func (c *classifier) unmanagedReason(r nsg.Rule) string {
	switch certainty := c.Owner.Certainty; {
	case certainty == declared.InlineIgnored:
		return "may be inline, under ignore_changes"
	case certainty == declared.NamesFromVariables:
		return "not declared with these variables"
	case c.IsCluster && constellation.HasLegacyName(r):
		return "legacy name, but other values"
	case certainty.HasGroup() || c.IsCluster:
		return "not declared"
	}
	return "no Terraform source"
}

// claimReason is for a claim that only protects.
func claimReason(c *declared.Claim) string {
	switch c.Kind {
	case declared.Mirrored:
		return "in the state of " + c.Origin.Source + ", which only protects"
	case declared.Dropped:
		return "dropped from the code; the next apply destroys it"
	case declared.Released:
		return "dropped from the code; the next apply hands it over"
	case declared.Import:
		return "awaits its import to " + c.Origin.Address
	case declared.Action, declared.Template:
		return "written by " + c.Origin.Address
	}
	return "named by " + c.Origin.Address + ", which is not applied"
}
