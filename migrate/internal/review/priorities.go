package review

import (
	"fmt"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// checkPriorities finds the priorities that two rules have at some point.
func checkPriorities(n *nsgPlan, found *findings) {
	contested := checkFinalPriorities(n, found)
	checkHandovers(n, contested, found)
}

// checkFinalPriorities finds the slots that no order of writes can settle, and
// returns them. This is all that can go wrong among inline rules, which are
// written in one request.
func checkFinalPriorities(n *nsgPlan, found *findings) map[slot]bool {
	stays := func(r *rule) bool { return n.liveName[r.key] != nil && n.liveName[r.key].slot() == r.slot() }
	contested := map[slot]bool{}
	for _, same := range lists.Partition(n.final, (*rule).slot) {
		newcomers := slices.DeleteFunc(slices.Clone(same), stays)
		if len(same) < 2 || len(newcomers) == 0 || same[0].slot() == (slot{}) {
			continue
		}
		contested[same[0].slot()] = true
		holder := same[max(slices.IndexFunc(same, stays), 0)]
		switch {
		case n.inlineUnknown && holder == n.liveName[holder.key]: // it may be on its way out
		case len(newcomers) > 1:
			last := newcomers[len(newcomers)-1]
			found.add(n.addressOf(last), n.sharedSlot(last, same))
		default:
			found.add(n.addressOf(newcomers[0]), n.heldSlot(newcomers[0], holder))
		}
	}
	return contested
}

func (o *outcome) sharedSlot(last *rule, all []*rule) nsg.Finding {
	free := o.freePriority(last, all...)
	hint := fmt.Sprintf("Give %q %s.", last.Name, free)
	if len(all) > 2 {
		hint = fmt.Sprintf("Give each rule a priority of its own: %q can have %s.", last.Name, free)
	}
	message := fmt.Sprintf("The rules %s are all planned with %s.", quoteRules(all...), slotText(all...))
	return check.PriorityConflict.New(message, hint, labels(all)...)
}

func (n *nsgPlan) heldSlot(newcomer, holder *rule) nsg.Finding {
	message := fmt.Sprintf("The rule %q takes %s, which %q holds.",
		newcomer.Name, slotText(newcomer, holder), holder.Name)
	hint := fmt.Sprintf("Give %q %s.", newcomer.Name, n.freePriority(newcomer, holder))
	switch {
	case holder.owner != nil && holder.owner.declared(), n.enforcesInline():
	case n.controller(holder) != "":
		message += " That rule belongs to " + n.controller(holder) + "."
	case n.own == nil:
		message += " That rule is not in this configuration."
	default:
		message += " No standalone resource owns that rule, so the apply does not delete it."
		hint += " `nsgtidy clean` can delete an orphan afterwards."
	}
	return check.PriorityConflict.New(message, hint, newcomer.Name, holder.Name)
}

// handover is a slot that one standalone rule takes and a live rule gives up in
// the same apply.
type handover struct {
	taker  *resource
	holder *rule
	// ordered is set if the holder is sure to have gone in time.
	ordered bool
}

// checkHandovers reports each chain of handovers that is not ordered throughout.
func checkHandovers(n *nsgPlan, contested map[slot]bool, found *findings) {
	holders := map[slot]*rule{}
	for _, r := range n.live {
		holders[r.slot()] = r
	}
	var all []*handover
	byTaker := map[*resource]*handover{}
	for _, r := range n.writers() {
		s := r.after.slot()
		holder := holders[s]
		// A rule that meets its own name has a finding for that, or no conflict.
		if s == (slot{}) || contested[s] || holder == nil || holder.key == r.after.key || n.isClearedBefore(r) {
			continue
		}
		if r.after.key == "" && (holder.owner == nil || holder.owner == r) {
			continue // the unknown name may be the holder's
		}
		h := &handover{taker: r, holder: holder, ordered: holder.owner != nil && n.order.goneBefore(holder.owner, r)}
		all = append(all, h)
		byTaker[r] = h
	}
	// next returns the handover that must succeed before the holder lets go. A
	// holder that is destroyed first waits for nothing.
	next := func(h *handover) *handover {
		if owner := h.holder.owner; owner != nil && owner.Action != terraform.DeleteThenCreate {
			return byTaker[owner]
		}
		return nil
	}
	hasPredecessor := map[*handover]bool{}
	for _, h := range all {
		hasPredecessor[next(h)] = true
	}
	// Chains are followed from their heads. What remains after them is cycles.
	heads := lists.Filter(all, func(h *handover) bool { return !hasPredecessor[h] })
	seen := map[*handover]bool{}
	for _, head := range append(heads, all...) {
		var chain []*handover
		h := head
		for ; h != nil && !seen[h]; h = next(h) {
			seen[h] = true
			chain = append(chain, h)
		}
		if slices.ContainsFunc(chain, func(h *handover) bool { return !h.ordered }) {
			found.add(head.taker.Address, n.unorderedChain(chain, h == head))
		}
	}
}

func (n *nsgPlan) unorderedChain(chain []*handover, isCycle bool) nsg.Finding {
	mover := chain[0].taker.after
	lastHolder := chain[len(chain)-1].holder
	rules := lists.Map(chain, func(h *handover) *rule { return h.taker.after })
	if !isCycle || len(chain) == 1 {
		rules = append(rules, lastHolder)
	}
	takes := "The rule " + JoinWords(lists.Map(chain, func(h *handover) string {
		taker := h.taker.after
		return fmt.Sprintf("%q takes %s from %q", taker.Name, slotText(taker, h.holder), h.holder.Name)
	}))
	// From the far end, each write frees the slot that the next one needs.
	steps := lists.Map(chain, func(h *handover) string { return h.taker.Address })
	slices.Reverse(steps)

	f := check.PriorityConflict.New("", "", labels(rules)...)
	switch {
	case isCycle && len(chain) == 1:
		f.Message = fmt.Sprintf("The rule %q is created before %q is destroyed, and both have %s.",
			mover.Name, lastHolder.Name, slotText(mover, lastHolder))
		f.Hint = fmt.Sprintf("Give %q %s. A later apply can move it back.",
			mover.Name, n.freePriority(mover, lastHolder))
		return f
	case isCycle:
		f.Message = takes + ". Each is written on its own, so none can go first."
		f.Hint = fmt.Sprintf("First give %q %s, and apply that change alone. Then apply with -target, one at a time:",
			mover.Name, n.freePriority(mover, rules...))
		return f.WithSnippet(steps...)
	}
	f.Message = takes + ". Nothing makes a write wait until its priority is free, so the apply can fail."
	f.Hint = "Apply with -target, one at a time:"
	if len(chain) == 1 {
		f.Hint = fmt.Sprintf("Give %q %s, or apply with -target, one at a time:",
			mover.Name, n.freePriority(mover, lastHolder))
	}
	return f.WithSnippet(append([]string{n.addressOf(lastHolder)}, steps...)...)
}
