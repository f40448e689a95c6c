package review

import (
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/claims"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// outcome describes an NSG's rules before and after a successful apply.
type outcome struct {
	// mirror and inline are the security_rule attribute of the NSG's own resource, before and after the apply. A
	// refresh copies every live rule into the mirror. Without that resource, mirror comes from a data source.
	mirror, inline []*rule
	// live and final are the rules before and after the apply. Unless liveKnown is set,
	// they are only the rules of the standalone resources.
	live, final             []*rule
	liveKnown               bool
	liveByName, finalByName map[string]*rule
	// liveOwners and finalOwners say who owns each of those rules.
	liveOwners, finalOwners ownership
	// dropped holds the live rules that were inline but have been removed from the HCL. [findDroppedRules] sets it.
	dropped []*rule
	pairs   []pair
	changes []RuleDiff

	// verdict says whether the NSG's own resource enforces inline rules.
	verdict claims.Verdict
	// overwrites is set if applying the NSG's own resource replaces all the NSG's rules with the inline rules.
	overwrites bool
	// inlineUnknown is set if the apply may replace the NSG's rules, and even the number of inline rules is unknown.
	inlineUnknown bool
	// mayWipe is set if an azapi update may delete the live rules. Only the HCL could rule that out.
	mayWipe bool

	order order
	// taken holds each [slot] in use at any point of the apply. [freePriority] adds the slots that it suggests, and
	// counts them in suggestions.
	taken       map[slot]bool
	suggestions int
}

// computeOutcome fills in n's [outcome].
func computeOutcome(n *nsgPlan) {
	n.mirror = inlineRules(n.lookup)
	n.liveKnown = n.lookup != nil
	if n.own != nil {
		n.mirror = inlineRules(n.own.Before)
		n.inline = inlineRules(n.own.After)
		n.liveKnown = n.own.Before == nil || n.own.Before.Rules != nil && !n.own.HidesOthers
	}
	all := slices.Concat(n.mirror, n.inline, oldRules(n.standalone), newRules(n.standalone))
	conceal(n.in, all)
	n.taken = map[slot]bool{}
	for _, r := range all {
		n.taken[r.slot()] = true
	}
	n.order = newOrder(n)

	// Standalone rules go first, so that byName prefers them to their copies in the mirror, which have no owner.
	copies := slices.Concat(oldRules(n.standalone), n.mirror)
	n.liveByName = byName(copies)
	n.live = sorted(lists.Filter(copies, func(r *rule) bool { return n.isStandIn || n.liveByName[r.key] == r }))

	// Assume the order that references impose: deletions, the NSG's own write, then the standalone rules' writes.
	n.verdict = enforcementOf(n)
	decideOwnWrite(n)
	rest := n.inline
	if !n.overwrites {
		rest = except(n.live, namedIn(oldRules(n.deleters())))
	}
	written := newRules(n.writers())
	n.final = sorted(append(except(rest, namedIn(written)), written...))
	n.finalByName = byName(n.final)

	n.liveOwners, n.finalOwners = classifyRules(n)
	n.pairs = pairUp(n)
	n.changes = describeChanges(n)
}

// enforcementOf determines whether the NSG's resource deletes every rule that it does not declare inline.
func enforcementOf(n *nsgPlan) claims.Verdict {
	if n.own == nil || n.own.HidesOthers { // with HidesOthers, azapi shows no drift for undeclared rules
		return claims.Verdict{}
	}
	// If a standalone rule stays, its copy in the mirror is no sign of an inline rule. An imported or forgotten
	// rule, however, may be inline too.
	stays := func(r *ruleResource) bool { return !r.Importing && r.after != nil }
	staying := byName(oldRules(lists.Filter(n.standalone, stays)))
	return n.in.enforcements.Of(n.own, func(name string) bool {
		return staying[strings.ToLower(name)] != nil || names.Controller(name) != ""
	})
}

// decideOwnWrite sets n.overwrites, n.inlineUnknown and n.mayWipe. In an update, azurerm sends the inline rules
// only if they differ from the mirror, while azapi always sends them.
func decideOwnWrite(n *nsgPlan) {
	switch {
	case n.action.Creates():
		// A new NSG without inline rules has an unknown security_rule too.
		mayHaveInline := n.verdict.Enforcement != declared.NoInlineRules &&
			(n.verdict.Enforcement != declared.EnforcementUnknown || n.hcl() != nil)
		n.overwrites = true
		n.inlineUnknown = n.rulesUnknown() && mayHaveInline
	case n.action.Deletes():
		n.overwrites = true
	case n.action == terraform.Update && n.own.After != nil:
		n.overwrites = n.own.After.Rules != nil && !sameRules(n.mirror, n.inline)
		n.inlineUnknown = n.rulesUnknown()
		if n.own.Type == tfconfig.AzAPIType {
			merges, known := n.in.MergesLive(*n.own)
			if known {
				n.overwrites = !merges && !n.inlineUnknown
			}
			n.mayWipe = !known && !n.overwrites
		}
	}
}

func sameRules(a, b []*rule) bool {
	index := byName(a)
	return len(a) == len(b) && !slices.ContainsFunc(b, func(r *rule) bool {
		return index[r.key] == nil || len(diff(index[r.key], r)) > 0
	})
}

// rulesUnknown reports whether the NSG's security_rule is unknown as a whole.
func (n *nsgPlan) rulesUnknown() bool {
	return n.own != nil && n.own.After != nil && n.own.After.RulesUnknown
}

func (n *nsgPlan) enforcesInline() bool { return n.verdict.Enforcement == declared.Enforced }

// sentInline returns the inline rules that the apply writes.
func (n *nsgPlan) sentInline() []*rule {
	if !n.overwrites {
		return nil
	}
	return n.inline
}

// mayHaveMoreRules reports whether the NSG may have rules, before or after the apply, that the plan does not list.
func (n *nsgPlan) mayHaveMoreRules() bool {
	return !n.liveKnown || n.inlineUnknown || n.mayGainRules || len(n.patches) > 0
}

// showsAllRules reports whether the plan lists every rule before and after. Addresses and ports may be unknown.
func (n *nsgPlan) showsAllRules() bool {
	return n.remains() && !n.mayHaveMoreRules() && !slices.ContainsFunc(slices.Concat(n.live, n.final), (*rule).isVague)
}

// knowsExactly reports whether rules, which is n.live or n.final, is complete and has no unknown values.
func (n *nsgPlan) knowsExactly(rules []*rule) bool {
	return !n.mayHaveMoreRules() && !slices.ContainsFunc(rules, (*rule).isInexact)
}
