package review

import (
	"fmt"
	"slices"
	"sort"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// The priorities that a custom rule may have.
const minPriority, maxPriority = 100, 4096

// mostSuggestions bounds the work for one group, since each suggestion is held against all its rules.
const mostSuggestions = 20

// window is the priorities from first to last. It is empty if first is the greater.
type window struct{ first, last int }

func (w window) and(o window) window { return window{max(w.first, o.first), min(w.last, o.last)} }

// freePriority suggests a priority that is free throughout the apply, and that it has not suggested before. The
// number would betray the priority of r and of the others, so it is left out if one of those is sensitive.
func (g *group) freePriority(r *rule, others ...*rule) string {
	secret := func(r *rule) bool { return r.hidden(priorityField) }
	revealing := secret(r) || slices.ContainsFunc(others, secret)
	if !g.liveKnown || r.slot() == (slot{}) || revealing || g.suggestions == mostSuggestions {
		return "a free priority"
	}
	g.suggestions++
	for _, w := range g.windows(r) {
		if s, ok := g.nearestFree(r.slot(), w); ok {
			g.taken[s] = true
			return fmt.Sprintf("a free priority, such as %d", s.priority)
		}
	}
	return "a free priority"
}

func (g *group) nearestFree(to slot, w window) (slot, bool) {
	for distance := 1; distance <= maxPriority; distance++ {
		for _, p := range []int{to.priority + distance, to.priority - distance} {
			if s := (slot{to.direction, p}); w.first <= p && p <= w.last && !g.taken[s] {
				return s, true
			}
		}
	}
	return slot{}, false
}

// windows returns where r may go, the best place first. In all of them the other rules can still match.
func (g *group) windows(r *rule) []window {
	if !r.exact {
		return []window{{minPriority, maxPriority}}
	}
	others := exact(filter(g.final, func(o *rule) bool { return o != r && o.Direction == r.Direction }))
	m := newMove(r.Rule, others)
	harmless := m.sparesOthers()
	useful := harmless.and(m.canMatch())
	return []window{useful.and(m.keepsVerdicts()), useful, harmless}
}

// move asks what other priorities would do to a rule. A question that reaches the work limit sets no bound.
type move struct {
	space *traffic.Space
	// front and back are the rule ahead of all others, and behind them.
	rule, front, back nsg.Rule
	// others are in the order of their priorities.
	others []nsg.Rule
}

func newMove(r nsg.Rule, others []nsg.Rule) move {
	m := move{rule: r, front: r, back: r, others: others}
	m.front.Priority, m.back.Priority = minPriority-1, maxPriority+1
	m.space = traffic.NewSpace(others, []nsg.Rule{m.front, m.back})
	return m
}

func (m move) covered(r nsg.Rule, in traffic.List) bool {
	cover, _ := m.space.Cover(in, r)
	return len(cover) > 0
}

// sparesOthers is behind every rule that would never match again with the rule ahead of it.
func (m move) sparesOthers() window {
	without, with := m.space.List(m.others), m.space.List(append(slices.Clone(m.others), m.front))
	for _, o := range slices.Backward(m.others) {
		if m.covered(o, with) && !m.covered(o, without) {
			return window{max(o.Priority+1, minPriority), maxPriority}
		}
	}
	return window{minPriority, maxPriority}
}

// canMatch is ahead of the rule that, with those before it, takes all of the rule's traffic.
func (m move) canMatch() window {
	i := sort.Search(len(m.others), func(i int) bool {
		return m.covered(m.back, m.space.List(append(slices.Clone(m.others[:i+1]), m.back)))
	})
	if i == len(m.others) {
		return window{minPriority, maxPriority}
	}
	return window{minPriority, m.others[i].Priority - 1}
}

// keepsVerdicts is between the nearest rules that give some of the rule's flows the other verdict.
func (m move) keepsVerdicts() window {
	w := window{minPriority, maxPriority}
	for _, o := range m.others {
		if o.Access == m.rule.Access || o.Priority == m.rule.Priority {
			continue
		}
		both := []traffic.Clause{matching(m.space, m.front), matching(m.space, o)}
		switch shared, _ := m.space.Find(traffic.Query{Clauses: both}); {
		case shared == nil:
		case o.Priority < m.rule.Priority:
			w = w.and(window{o.Priority + 1, maxPriority})
		default:
			return w.and(window{minPriority, o.Priority - 1})
		}
	}
	return w
}

// matching demands a flow that r matches, whatever other rules do.
func matching(s *traffic.Space, r nsg.Rule) traffic.Clause { return s.List([]nsg.Rule{r}).By(r) }
