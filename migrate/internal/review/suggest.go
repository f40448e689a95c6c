package review

import (
	"fmt"
	"slices"
	"sort"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// mostSuggestions bounds the work for one NSG, since each suggestion is checked against all its rules.
const mostSuggestions = 20

// freePriority suggests the nearest priority that is free throughout the apply and not yet suggested, in the
// form "a free priority, such as 110". It omits the number if the priority of r or of a rival (a rule that r
// conflicts with) is sensitive, since the number would reveal it.
func freePriority(n *nsgPlan, r *rule, rivals ...*rule) string {
	isSecret := r.Sensitive.Has(nsg.FieldPriority) || anySensitive(rivals, nsg.FieldPriority)
	if !n.liveKnown || r.slot() == (slot{}) || isSecret || n.suggestions == mostSuggestions {
		return "a free priority"
	}
	n.suggestions++
	for _, w := range windowsFor(r, n.final) {
		for distance := 1; distance <= check.MaxPriority; distance++ {
			for _, priority := range []int{r.Priority + distance, r.Priority - distance} {
				if s := (slot{r.Direction, priority}); w.first <= priority && priority <= w.last && !n.taken[s] {
					n.taken[s] = true
					return fmt.Sprintf("a free priority, such as %d", priority)
				}
			}
		}
	}
	return "a free priority"
}

// window is the range of priorities from first to last, inclusive. It is empty if first > last.
type window struct{ first, last int }

// windowsFor returns the ranges of priorities that r could move to, the best first. Each range lies within the
// next. A query that reaches the solver's work limit does not narrow a range.
func windowsFor(r *rule, all []*rule) []window {
	harmless := window{first: check.MinPriority, last: check.MaxPriority}
	if r.isInexact() {
		return []window{harmless}
	}
	others := exactRules(except(all, func(other *rule) bool { return other == r || other.Direction != r.Direction }))
	front := r.With(nsg.FieldPriority, nsg.Rule{Priority: check.MinPriority - 1})
	back := r.With(nsg.FieldPriority, nsg.Rule{Priority: check.MaxPriority + 1})
	space := traffic.NewSpace(others, []nsg.Rule{front, back})
	listOf := func(rules []nsg.Rule, more ...nsg.Rule) traffic.List { return space.List(slices.Concat(rules, more)) }
	isShadowed := func(r nsg.Rule, in traffic.List) bool {
		cover, _ := in.Cover(r)
		coverByTag, _ := in.CoverByInternet(r)
		return len(cover)+len(coverByTag) > 0
	}

	// A harmless priority comes after every rule that r would shadow.
	without := listOf(others)
	with := listOf(others, front)
	for _, other := range others {
		if isShadowed(other, with) && !isShadowed(other, without) {
			harmless.first = max(harmless.first, other.Priority+1)
		}
	}
	// A useful priority is also early enough that the rules before it do not shadow r.
	useful := harmless
	i := sort.Search(len(others), func(i int) bool { return isShadowed(back, listOf(others[:i+1], back)) })
	if i < len(others) {
		useful.last = min(useful.last, others[i].Priority-1)
	}
	// The best priority also preserves r's order relative to each overlapping rule with the opposite access.
	best := useful
	for _, other := range others {
		if other.Access == r.Access || other.Priority == r.Priority || other.Priority > max(best.last, r.Priority) {
			continue
		}
		both := []traffic.Clause{listOf(nil, front).By(front), listOf(nil, other).By(other)}
		switch shared, _ := space.Find(traffic.Query{Clauses: both}); {
		case shared == nil:
		case other.Priority < r.Priority:
			best.first = max(best.first, other.Priority+1)
		default:
			best.last = min(best.last, other.Priority-1)
		}
	}
	return []window{best, useful, harmless}
}
