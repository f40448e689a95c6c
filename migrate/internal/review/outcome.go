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

// outcome is what an apply that succeeds does to an NSG's rules.
type outcome struct {
	// mirror and inline are the security_rule of the NSG's own resource, before and after.
	// Without that resource, mirror is what a data source shows.
	mirror, inline []*rule
	// live and final are the rules before and after the apply. Unless liveKnown is set,
	// they are only the rules of the standalone resources.
	live, final         []*rule
	liveKnown           bool
	liveName, finalName map[string]*rule
	// before and after say who owns each of those rules.
	before, after ownership
	// dropped holds the live rules that were inline, and that the HCL no longer has. [findDroppedRules] sets it.
	dropped []*rule
	pairs   []pair
	changes []Change
	// verdict says whether the own resource enforces inline rules.
	verdict claims.Verdict
	ownWrite
	order order
	// priorities hands out the free priorities that hints suggest.
	priorities *priorityBook
}

// ownWrite says what the NSG's own resource does to the rules.
type ownWrite struct {
	// overwrites is set if the write replaces all of the NSG's rules with the inline rules.
	overwrites bool
	// inlineUnknown is set if it may do so, and not even the number of those rules is known.
	inlineUnknown bool
	// mayWipe is set if an azapi update may drop the live rules, and only the HCL would tell.
	mayWipe bool
}

// play works out the outcome.
func (n *nsgPlan) play() {
	n.mirror = inlineRules(n.lookup)
	n.liveKnown = n.lookup != nil
	if n.own != nil {
		n.mirror = inlineRules(n.own.Before)
		n.inline = inlineRules(n.own.After)
		n.liveKnown = n.own.Before == nil || n.own.Before.Rules != nil && !n.own.HidesOthers
	}
	all := slices.Concat(n.mirror, n.inline, oldRules(n.standalone), newRules(n.standalone))
	conceal(all, n.in.Policy.ShowSensitive)
	n.priorities = newPriorityBook(all)
	n.order = newOrder(n.in.needs, &n.resources)

	// A standalone rule comes before its copy in the mirror, because it knows its owner.
	copies := slices.Concat(oldRules(n.standalone), n.mirror)
	n.liveName = byName(copies)
	n.live = lists.Filter(copies, func(r *rule) bool { return n.unplaced || n.liveName[r.key] == r })
	sortRules(n.live)

	n.verdict = n.enforcement()
	n.ownWrite = n.playOwnWrite()
	n.final = n.playWrites()
	n.finalName = byName(n.final)
	n.before, n.after = classifyRules(n)
	n.pairs = n.pairUp()
	n.changes = n.describeChanges()
}

// enforcement asks whether the NSG's resource insists on inline rules.
func (n *nsgPlan) enforcement() claims.Verdict {
	if n.own == nil || n.own.HidesOthers { // such an azapi body lets other rules be, until an update
		return claims.Verdict{}
	}
	// A rule that is imported or let go may be inline as well, so it proves nothing.
	stays := func(r *resource) bool { return !r.Importing && r.declared() }
	staying := byName(oldRules(lists.Filter(n.standalone, stays)))
	return n.in.enforcements.Of(n.own, func(name string) bool {
		return staying[strings.ToLower(name)] != nil || names.Controller(name) != ""
	})
}

func (o *outcome) enforcesInline() bool { return o.verdict.Enforcement == declared.Enforced }

// mayHaveInline reports whether the configuration shows inline rules, or a block that may give some.
func (n *nsgPlan) mayHaveInline() bool {
	if n.verdict.Enforcement != declared.EnforcementUnknown {
		return n.verdict.Enforcement != declared.NoInlineRules
	}
	return n.hclSeen()
}

// playOwnWrite decides whether the NSG's own resource writes its rules. In an
// update, azurerm sends them only if they differ from the mirror, and azapi always.
func (n *nsgPlan) playOwnWrite() ownWrite {
	action := n.action()
	switch {
	case action.Creates():
		// A new NSG without inline rules has an unknown security_rule too.
		return ownWrite{overwrites: true, inlineUnknown: n.rulesUnknown() && n.mayHaveInline()}
	case action.Deletes():
		return ownWrite{overwrites: true}
	case action != terraform.Update || n.own.After == nil:
		return ownWrite{}
	}
	write := ownWrite{
		overwrites:    n.own.After.Rules != nil && !sameRules(n.mirror, n.inline),
		inlineUnknown: n.rulesUnknown(),
	}
	if n.own.Type == tfconfig.AzAPIType {
		merges, known := n.in.MergesLive(*n.own)
		if known {
			write.overwrites = !merges && !write.inlineUnknown
		}
		write.mayWipe = !known && !write.overwrites
	}
	return write
}

func sameRules(a, b []*rule) bool {
	index := byName(a)
	return len(a) == len(b) && !slices.ContainsFunc(b, func(r *rule) bool {
		return index[r.key] == nil || len(diff(index[r.key], r)) > 0
	})
}

// playWrites returns the final rules. It plays the apply in the order that references
// give it: deletions, the NSG's own write, and then the standalone rules' writes.
func (n *nsgPlan) playWrites() []*rule {
	rest := n.inline
	if !n.overwrites {
		rest = notNamedLike(n.live, oldRules(n.deleters()))
	}
	written := newRules(n.writers())
	final := append(notNamedLike(rest, written), written...)
	sortRules(final)
	return final
}

// sentInline returns the inline rules that the apply writes.
func (o *outcome) sentInline() []*rule {
	if !o.overwrites {
		return nil
	}
	return o.inline
}

// showsAllRules reports whether the plan shows every rule before and after, at least as [possible] needs them.
func (n *nsgPlan) showsAllRules() bool {
	isVague := func(r *rule) bool { return !r.isPlaceable() }
	return n.remains() && !n.mayHaveMoreRules() && !slices.ContainsFunc(slices.Concat(n.live, n.final), isVague)
}

// mayHaveMoreRules reports whether the NSG may have rules, before or after the apply, that the plan does not list.
func (n *nsgPlan) mayHaveMoreRules() bool {
	return !n.liveKnown || n.inlineUnknown || n.mayGain || len(n.patches) > 0
}

// knowsExactly reports whether rules, which are live or final, are all of the NSG's rules with all their values.
func (n *nsgPlan) knowsExactly(rules []*rule) bool {
	isInexact := func(r *rule) bool { return !r.isExact() }
	return !n.mayHaveMoreRules() && !slices.ContainsFunc(rules, isInexact)
}
