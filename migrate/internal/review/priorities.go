package review

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// checkPriorities finds two rules that have the same direction and priority, during or after the apply. Inline
// rules are written in one request, so they can conflict only after the apply.
func checkPriorities(n *nsgPlan, found *findings) {
	stays := func(r *rule) bool { return n.liveByName[r.key] != nil && n.liveByName[r.key].slot() == r.slot() }
	contested := map[slot]bool{}
	for _, rivals := range lists.Partition(n.final, (*rule).slot) {
		newcomers := except(rivals, stays)
		if len(rivals) < 2 || len(newcomers) == 0 || rivals[0].slot() == (slot{}) {
			continue
		}
		contested[rivals[0].slot()] = true
		holder := rivals[max(slices.IndexFunc(rivals, stays), 0)]
		last := newcomers[len(newcomers)-1]
		switch {
		case n.inlineUnknown && holder == n.liveByName[holder.key]: // the unknown inline rules may drop the holder
		case len(newcomers) > 1:
			message := fmt.Sprintf("The rules %s are all planned with %s.", quote(rivals...), slotText(rivals...))
			hint := giveFreePriority(n, last, rivals...) + "."
			if len(rivals) > 2 {
				hint += " Each of the others needs a priority of its own too."
			}
			found.add(n.addressOf(last), check.PriorityConflict.New(message, hint, labels(rivals)...))
		default:
			found.add(n.addressOf(last), describeHeldSlot(n, last, holder))
		}
	}
	checkHandovers(n, contested, found)
}

// slotText formats the [slot] that the rules share, as in "inbound priority 100", unless it is sensitive in any rule.
func slotText(rules ...*rule) string {
	if anySensitive(rules, nsg.FieldPriority|nsg.FieldDirection) {
		return "a sensitive priority"
	}
	return fmt.Sprintf("%s priority %d", strings.ToLower(string(rules[0].Direction)), rules[0].Priority)
}

func giveFreePriority(n *nsgPlan, r *rule, rivals ...*rule) string {
	return fmt.Sprintf("Give %q %s", r.Name, freePriority(n, r, rivals...))
}

func describeHeldSlot(n *nsgPlan, newcomer, holder *rule) nsg.Finding {
	message := fmt.Sprintf("The rule %q takes %s, which %q holds.",
		newcomer.Name, slotText(newcomer, holder), holder.Name)
	hint := giveFreePriority(n, newcomer, holder) + "."
	switch {
	case holder.owner != nil && holder.owner.after != nil, n.enforcesInline():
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

// handover is a [slot] that passes from a live rule (holder) to a standalone rule (taker) in one apply.
type handover struct{ taker, holder *rule }

// checkHandovers reports each chain of handovers in which a taker may be written before its slot is free.
func checkHandovers(n *nsgPlan, contested map[slot]bool, found *findings) {
	holders := map[slot]*rule{}
	for _, r := range n.live {
		holders[r.slot()] = r
	}
	var all []*handover
	byTaker := map[*ruleResource]*handover{}
	for _, r := range n.writers() {
		s := r.after.slot()
		switch holder := holders[s]; {
		case s == (slot{}) || contested[s] || holder == nil || n.isClearedBefore(r):
		case holder.key == r.after.key: // an update, or a conflict that checkRuleNames reports
		case r.after.isNameless() && (holder.owner == nil || holder.owner == r): // the name may be the holder's
		default:
			byTaker[r] = &handover{taker: r.after, holder: holder}
			all = append(all, byTaker[r])
		}
	}
	// next returns the handover that must succeed before h's holder frees its slot. A holder that is destroyed
	// before its replacement is created waits for nothing.
	next := func(h *handover) *handover {
		if owner := h.holder.owner; owner != nil && owner.Action != terraform.DeleteThenCreate {
			return byTaker[owner]
		}
		return nil
	}
	isUnordered := func(h *handover) bool {
		return h.holder.owner == nil || !n.order.goneBefore(h.holder.owner, h.taker.owner)
	}
	// Follow each chain from its head. A handover that no head leads to is in a cycle.
	heads := lists.Without(all, lists.Map(all, next)...)
	seen := map[*handover]bool{}
	for _, head := range append(heads, all...) {
		var chain []*handover
		h := head
		for ; h != nil && !seen[h]; h = next(h) {
			seen[h] = true
			chain = append(chain, h)
		}
		if slices.ContainsFunc(chain, isUnordered) {
			found.add(n.addressOf(head.taker), describeChain(n, chain, h == head))
		}
	}
}

func describeChain(n *nsgPlan, chain []*handover, isCycle bool) nsg.Finding {
	mover := chain[0].taker
	lastHolder := chain[len(chain)-1].holder
	rules := lists.Map(chain, func(h *handover) *rule { return h.taker })
	// In reverse order, each write frees the slot that the next write needs.
	targets := lists.Map(rules, n.addressOf)
	slices.Reverse(targets)
	if !isCycle || len(chain) == 1 {
		rules = append(rules, lastHolder)
	}
	takes := "The rule " + phrase.And(lists.Map(chain, func(h *handover) string {
		return fmt.Sprintf("%q takes %s from %q", h.taker.Name, slotText(h.taker, h.holder), h.holder.Name)
	}))

	f := check.PriorityConflict.New("", "", labels(rules)...)
	switch {
	case isCycle && len(chain) == 1:
		f.Message = fmt.Sprintf("The rule %q is created before %q is destroyed, and both have %s.",
			mover.Name, lastHolder.Name, slotText(rules...))
		f.Hint = giveFreePriority(n, mover, rules...) + ". A later apply can move it back."
		return f
	case isCycle:
		f.Message = takes + ". Each is written on its own, so none can go first."
		f.Hint = fmt.Sprintf("First give %q %s, and apply that change alone. Then apply with -target, one at a time:",
			mover.Name, freePriority(n, mover, rules...))
		return f.WithSnippet(targets...)
	case len(chain) == 1:
		f.Hint = giveFreePriority(n, mover, rules...) + ", or apply with -target, one at a time:"
	default:
		f.Hint = "Apply with -target, one at a time:"
	}
	f.Message = takes + ". Nothing makes a write wait until its priority is free, so the apply can fail."
	return f.WithSnippet(append([]string{n.addressOf(lastHolder)}, targets...)...)
}
