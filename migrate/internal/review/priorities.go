package review

import (
	"fmt"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
)

// checkPriorities finds the priorities that two rules have at some point.
func (g *group) checkPriorities() {
	contested := g.checkFinalPriorities()
	g.checkHandovers(contested)
}

func (g *group) priorityConflict(at *rule, rules []*rule, message, hint string) {
	g.report(g.addressOf(at), check.PriorityConflict.New(message, hint, labels(rules)...))
}

// checkFinalPriorities finds the slots that no order of writes can settle, and
// returns them. This is all that can go wrong among inline rules, which are
// written in one request.
func (g *group) checkFinalPriorities() map[slot]bool {
	stays := func(r *rule) bool { return g.liveName[r.key] != nil && g.liveName[r.key].slot() == r.slot() }
	contested := map[slot]bool{}
	for _, same := range partition(g.final, (*rule).slot) {
		comers := slices.DeleteFunc(slices.Clone(same), stays)
		if len(same) < 2 || len(comers) == 0 || same[0].slot() == (slot{}) {
			continue
		}
		contested[same[0].slot()] = true
		holder := same[max(slices.IndexFunc(same, stays), 0)]
		switch {
		case g.inlineUnknown && holder == g.liveName[holder.key]: // it may be on its way out
		case len(comers) > 1:
			g.reportSharedSlot(comers[len(comers)-1], same)
		default:
			g.reportHeldSlot(comers[0], holder)
		}
	}
	return contested
}

func (g *group) reportSharedSlot(last *rule, all []*rule) {
	free := g.freePriority(last, all...)
	hint := fmt.Sprintf("Give %s %s.", last.label(), free)
	if len(all) > 2 {
		hint = fmt.Sprintf("Give each a priority of its own: %s can have %s.", last.label(), free)
	}
	g.priorityConflict(last, all, fmt.Sprintf("%s are all planned with %s.", list(labels(all)), slotText(all...)), hint)
}

func (g *group) reportHeldSlot(comer, holder *rule) {
	message := fmt.Sprintf("%s takes %s, which %s holds.", comer.label(), slotText(comer, holder), holder.label())
	hint := fmt.Sprintf("Give %s %s.", comer.label(), g.freePriority(comer, holder))
	switch controller := g.controller(holder); {
	case holder.owner != nil && holder.owner.declared(), g.enforcesInline():
	case controller != "":
		message += " That rule belongs to " + controller + "."
	default:
		message += " No standalone resource owns that rule, so the apply does not delete it."
		hint += " `nsgtidy clean` can delete an orphan afterwards."
	}
	g.priorityConflict(comer, []*rule{comer, holder}, message, hint)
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
func (g *group) checkHandovers(contested map[slot]bool) {
	holders := map[slot]*rule{}
	for _, r := range g.live {
		holders[r.slot()] = r
	}
	var all []*handover
	byTaker := map[*resource]*handover{}
	for _, r := range g.writers() {
		s := r.after.slot()
		holder := holders[s]
		// A rule that meets its own name has a finding for that, or no conflict.
		if s == (slot{}) || contested[s] || holder == nil || holder.key == r.after.key || g.clearedBefore(r) {
			continue
		}
		if r.after.key == "" && (holder.owner == nil || holder.owner == r) {
			continue // the unknown name may be the holder's
		}
		h := &handover{taker: r, holder: holder, ordered: holder.owner != nil && g.order.goneBefore(holder.owner, r)}
		all, byTaker[r] = append(all, h), h
	}
	// next returns the handover that must succeed before the holder lets go. A
	// holder that is destroyed first waits for nothing.
	next := func(h *handover) *handover {
		if o := h.holder.owner; o != nil && o.Action != terraform.DeleteThenCreate {
			return byTaker[o]
		}
		return nil
	}
	awaited := map[*handover]bool{}
	for _, h := range all {
		awaited[next(h)] = true
	}
	// Chains are followed from their heads. What remains after them is cycles.
	heads := filter(all, func(h *handover) bool { return !awaited[h] })
	seen := map[*handover]bool{}
	for _, head := range append(heads, all...) {
		var chain []*handover
		h := head
		for ; h != nil && !seen[h]; h = next(h) {
			seen[h] = true
			chain = append(chain, h)
		}
		if slices.ContainsFunc(chain, func(h *handover) bool { return !h.ordered }) {
			g.reportChain(chain, h == head)
		}
	}
}

func (g *group) reportChain(chain []*handover, cycle bool) {
	first, last := chain[0], chain[len(chain)-1]
	mover := first.taker.after
	rules := each(chain, func(h *handover) *rule { return h.taker.after })
	if !cycle || len(chain) == 1 {
		rules = append(rules, last.holder)
	}
	takes := list(each(chain, func(h *handover) string {
		taker := h.taker.after
		return fmt.Sprintf("%s takes %s from %s", taker.label(), slotText(taker, h.holder), h.holder.label())
	}))
	// From the far end, each write frees the slot that the next one needs.
	steps := each(chain, func(h *handover) string { return h.taker.Address })
	slices.Reverse(steps)

	var message, hint string
	switch {
	case cycle && len(chain) == 1:
		message = fmt.Sprintf("%s is created before %s is destroyed, and both have %s.",
			mover.label(), first.holder.label(), slotText(mover, first.holder))
		hint = fmt.Sprintf("Give %s %s. A later apply can move it back.",
			mover.label(), g.freePriority(mover, first.holder))
	case cycle:
		message = takes + ". Each is written on its own, so none can go first."
		hint = fmt.Sprintf("First give %s %s, and apply that change alone. Then apply with -target, one at a time:",
			mover.label(), g.freePriority(mover, rules...)) + code(steps...)
	default:
		message = takes + ". Nothing makes a write wait until its priority is free, so the apply can fail."
		hint = "Apply"
		if len(chain) == 1 {
			hint = fmt.Sprintf("Give %s %s, or apply", mover.label(), g.freePriority(mover, last.holder))
		}
		hint += " with -target, one at a time:" + code(g.addressOf(last.holder)) + code(steps...)
	}
	g.priorityConflict(mover, rules, message, hint)
}
