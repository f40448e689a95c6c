package classify

import (
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/constellation"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// classifyUndeclared applies every protection before anything that could make the rule an orphan.
func (c *classifier) classifyUndeclared(r *Rule) {
	external := c.externalReason(r.Name)
	keep := c.keep.First(r.Name)
	switch {
	case external != "":
		r.set(External, external)
	case keep != nil:
		r.set(Kept, c.keep.Reason(keep))
		r.Keep = keep
	case len(r.Claims) > 0:
		r.set(Unmanaged, claimReason(r.Claims[0]))
	default:
		c.classifyUnprotected(r)
		c.applySheet(r)
		c.applyDistantLists(r)
	}
	_, isConsented := nsg.Find(c.Consented, r.Name)
	if r.Status == Orphan && !c.IsDryRun && !isConsented {
		r.set(Unmanaged, "not an orphan of the dry run")
	}
}

func (c *classifier) applyDistantLists(r *Rule) {
	if glob := c.distantExternal.First(r.Name); glob != nil && r.Status == Orphan {
		// As an unmanaged rule it would be trusted to take over traffic.
		r.set(External, c.distantExternal.Reason(glob))
	} else if glob := c.distantKeep.First(r.Name); glob != nil && r.Status != Kept {
		r.set(Unmanaged, "never deleted, as it "+c.distantKeep.Reason(glob))
		r.Keep = glob
	}
}

// applySheet applies the decision sheet. It protects a rule marked "adopt" and, under OnlyDecided, any rule not
// marked "delete". Rows marked "keep" or "delete" were already applied through the keep and legacy lists.
func (c *classifier) applySheet(r *Rule) {
	row := c.Policy.Sheet.Find(c.Live.ID, r.Name)
	choice := policy.Undecided
	if row != nil {
		choice = row.Choice
	}
	switch {
	case choice == policy.Adopt:
		r.set(Unmanaged, row.String())
	case choice == policy.Delete && r.Basis == Proved:
		r.Reason += "; " + row.String()
	case choice != policy.Delete && c.Policy.OnlyDecided && r.Basis != 0:
		r.set(Unmanaged, r.Reason+`; the decision sheet does not say "delete"`)
	}
}

func (r *Rule) set(status Status, reason string) {
	r.Status = status
	r.Reason = reason
	r.Basis = 0
}

func (r *Rule) setOrphan(basis Basis, reason string) {
	r.set(Orphan, reason)
	r.Basis = basis
}

// classifyUnprotected makes a rule an orphan only if it is proven to be left over, or the user selects it. Any
// other rule may belong to a tool or a team that appears in no source.
func (c *classifier) classifyUnprotected(r *Rule) {
	history := c.Owner.History
	if evidence, found := history.LeftBehind[r.Key()]; found {
		r.LeftBehind = &evidence
	}
	surelyUndeclared := !c.Owner.Certainty.AnyRuleMayBeDeclared()
	successor := slices.IndexFunc(c.successors, func(s *Rule) bool { return s.Equivalent(r.Rule) })
	isDuplicate := surelyUndeclared && successor >= 0
	if isDuplicate {
		r.SupersededBy = c.successors[successor].Name
	}
	isNodePorts := c.IsCluster && constellation.IsNodePorts(r.Rule)
	isListed := surelyUndeclared && c.IsCluster && constellation.IsLegacy(r.Rule)
	named := c.legacy.Matching(r.Name)
	if isNodePorts {
		named = slices.DeleteFunc(slices.Clone(named), func(g *policy.Glob) bool { return !names.IsLiteral(g.Pattern) })
	}

	switch {
	case isNodePorts && len(named) > 0:
		r.setOrphan(Named, c.legacy.Reason(named[0]))
	case isNodePorts && !history.NotRequired:
		r.set(Kept, "NodePort services may use it")
	case isDuplicate && (isListed || r.LeftBehind != nil || history.NotRequired):
		r.setOrphan(Proved, "superseded by "+r.SupersededBy)
	case isListed && c.IsRetired(r.Rule):
		r.setOrphan(Proved, "retired by Constellation")
	case isListed:
		r.setOrphan(Proved, "legacy Constellation rule")
	case len(named) > 0:
		r.setOrphan(Named, c.legacy.Reason(named[0]))
	case isDuplicate && c.Policy.Duplicates:
		r.setOrphan(Duplicate, c.unmanagedReason(r)+" (--duplicates)")
	case surelyUndeclared && c.Policy.Prune && c.Owner.Certainty.HasGroup():
		r.setOrphan(Pruned, c.unmanagedReason(r)+" (--prune)")
	case surelyUndeclared && c.Policy.Prune:
		r.set(Unmanaged, c.unmanagedReason(r))
		r.Basis = Pruned
	default:
		r.set(Unmanaged, c.unmanagedReason(r))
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

func (c *classifier) unmanagedReason(r *Rule) string {
	certainty := c.Owner.Certainty
	reason := "no Terraform source"
	switch {
	case certainty == declared.InlineIgnored:
		reason = "may be inline, under ignore_changes"
	case certainty == declared.NamesFromVariables:
		reason = "not declared with these variables"
	case r.SupersededBy != "":
		reason = "duplicate of " + r.SupersededBy
	case c.IsCluster && constellation.HasLegacyName(r.Rule):
		reason = "legacy name, but other values"
	case r.LeftBehind != nil:
		reason = "no longer declared, but no managed rule replaces it"
	case certainty.HasGroup() || c.IsCluster:
		reason = "not declared"
	}
	if remark := c.Owner.History.Remarks[r.Key()]; remark != "" {
		reason += "; " + remark
	}
	return reason
}

// claimReason explains a rule that Terraform names but does not manage.
func claimReason(c *declared.Claim) string {
	switch c.Kind {
	case declared.Mirrored:
		return "listed in the state of " + c.Origin.Source
	case declared.Dropped:
		return "dropped from the code; the next apply destroys it"
	case declared.Released:
		return "dropped from the code; the next apply hands it over"
	case declared.Import:
		return "awaits its import to " + c.Origin.Address
	case declared.Action, declared.Template:
		return "written by " + c.Origin.Address
	}
	if c.OtherRoot != "" {
		return "named by " + c.Origin.Address + " in " + c.Origin.Source
	}
	return "named by " + c.Origin.Address + ", which is not applied"
}
