package review

import (
	"fmt"
	"slices"
	"sort"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// mostSuggestions bounds the work for one NSG, since each suggestion is held against all its rules.
const mostSuggestions = 20

// window is the priorities from first to last. It is empty if first is the greater.
type window struct{ first, last int }

func (w window) and(o window) window { return window{max(w.first, o.first), min(w.last, o.last)} }

// priorityBook holds the slots that are in use at some point of the apply, or were suggested.
type priorityBook struct {
	taken       map[slot]bool
	suggestions int
}

func newPriorityBook(rules []*rule) *priorityBook {
	book := &priorityBook{taken: map[slot]bool{}}
	for _, r := range rules {
		book.taken[r.slot()] = true
	}
	return book
}

// freePriority suggests a priority that is free throughout the apply, and that it has not suggested before. The
// number would betray the priority of r and of the others, so it is left out if one of those is sensitive.
func (o *outcome) freePriority(r *rule, others ...*rule) string {
	book := o.priorities
	isSecret := func(r *rule) bool { return r.Sensitive.Has(nsg.FieldPriority) }
	reveals := isSecret(r) || slices.ContainsFunc(others, isSecret)
	if !o.liveKnown || r.slot() == (slot{}) || reveals || book.suggestions == mostSuggestions {
		return "a free priority"
	}
	book.suggestions++
	for _, w := range o.windows(r) {
		if s, ok := book.nearestFree(r.slot(), w); ok {
			book.taken[s] = true
			return fmt.Sprintf("a free priority, such as %d", s.priority)
		}
	}
	return "a free priority"
}

func (book *priorityBook) nearestFree(to slot, w window) (slot, bool) {
	for distance := 1; distance <= check.MaxPriority; distance++ {
		for _, p := range []int{to.priority + distance, to.priority - distance} {
			s := slot{to.direction, p}
			if w.first <= p && p <= w.last && !book.taken[s] {
				return s, true
			}
		}
	}
	return slot{}, false
}

// windows returns where r may go, the best place first. In all of them the other rules can still match.
func (o *outcome) windows(r *rule) []window {
	if !r.isExact() {
		return []window{{check.MinPriority, check.MaxPriority}}
	}
	others := exact(lists.Filter(o.final, func(other *rule) bool {
		return other != r && other.Direction == r.Direction
	}))
	m := newShift(r.Rule, others)
	harmless := m.sparesOthers()
	useful := harmless.and(m.canMatch())
	return []window{useful.and(m.keepsVerdicts()), useful, harmless}
}

// shift asks what other priorities would do to a rule. A question that reaches the work limit sets no bound.
type shift struct {
	space *traffic.Space
	// front and back are the rule ahead of all others, and behind them.
	rule, front, back nsg.Rule
	// others are in the order of their priorities.
	others []nsg.Rule
}

func newShift(r nsg.Rule, others []nsg.Rule) shift {
	m := shift{rule: r, front: r, back: r, others: others}
	m.front.Priority = check.MinPriority - 1
	m.back.Priority = check.MaxPriority + 1
	m.space = traffic.NewSpace(others, []nsg.Rule{m.front, m.back})
	return m
}

func (m shift) covered(r nsg.Rule, in traffic.List) bool {
	cover, _ := m.space.Cover(in, r)
	return len(cover) > 0
}

// sparesOthers is behind every rule that would never match again with the rule ahead of it.
func (m shift) sparesOthers() window {
	without := m.space.List(m.others)
	with := m.space.List(append(slices.Clone(m.others), m.front))
	for _, o := range slices.Backward(m.others) {
		if m.covered(o, with) && !m.covered(o, without) {
			return window{max(o.Priority+1, check.MinPriority), check.MaxPriority}
		}
	}
	return window{check.MinPriority, check.MaxPriority}
}

// canMatch is ahead of the rule that, with those before it, takes all of the rule's traffic.
func (m shift) canMatch() window {
	i := sort.Search(len(m.others), func(i int) bool {
		return m.covered(m.back, m.space.List(append(slices.Clone(m.others[:i+1]), m.back)))
	})
	if i == len(m.others) {
		return window{check.MinPriority, check.MaxPriority}
	}
	return window{check.MinPriority, m.others[i].Priority - 1}
}

// keepsVerdicts is between the nearest rules that give some of the rule's flows the other verdict.
func (m shift) keepsVerdicts() window {
	w := window{check.MinPriority, check.MaxPriority}
	for _, o := range m.others {
		if o.Access == m.rule.Access || o.Priority == m.rule.Priority {
			continue
		}
		both := []traffic.Clause{matching(m.space, m.front), matching(m.space, o)}
		shared, _ := m.space.Find(traffic.Query{Clauses: both})
		switch {
		case shared == nil:
		case o.Priority < m.rule.Priority:
			w = w.and(window{o.Priority + 1, check.MaxPriority})
		default:
			return w.and(window{check.MinPriority, o.Priority - 1})
		}
	}
	return w
}

// matching demands a flow that r matches, whatever other rules do.
func matching(s *traffic.Space, r nsg.Rule) traffic.Clause { return s.List([]nsg.Rule{r}).By(r) }
