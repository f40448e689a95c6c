package check

import (
	"iter"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Facts is all that a check may know about one NSG. Answers that need the solver are
// cached on first use, so it is not safe for concurrent use.
type Facts struct {
	*classify.Group
	// Usage holds what flow logs say of the orphans, by [nsg.Rule.Key]. It is nil
	// if none were asked for.
	Usage map[string]nsg.Usage

	all, liveOnly *ruleLists
	effects       map[string]Effect
	liveChange    *Change
	later         []scenario
	// undecided is set once a question has reached the work limit.
	undecided bool
}

// ruleLists are the versions of an NSG that the checks compare.
type ruleLists struct {
	space *traffic.Space
	// today is the live rules, cleaned is those less the orphans, and asDeclared
	// the declared ones.
	today, cleaned, asDeclared traffic.List
}

func (f *Facts) newLists(declared, others []nsg.Rule) *ruleLists {
	space := traffic.NewSpace(f.Live.Rules, declared, others)
	today := space.List(f.Live.Rules)
	return &ruleLists{space, today, today.Without(f.Orphans...), space.List(declared)}
}

// compare returns lists in a space that has the declared rules too.
func (f *Facts) compare() *ruleLists {
	if f.all == nil {
		f.all = f.newLists(f.Declared, f.driftUndone())
	}
	return f.all
}

// live returns lists for questions about the live rules, whose answers can be shown.
func (f *Facts) live() *ruleLists {
	if f.liveOnly == nil && f.hasSecrets() {
		f.liveOnly = f.newLists(nil, nil)
	} else if f.liveOnly == nil {
		f.liveOnly = f.compare()
	}
	return f.liveOnly
}

// hasSecrets reports whether some declared value must not be shown. The solver
// picks its examples at the edges of all its rules, so any of those may give it away.
func (f *Facts) hasSecrets() bool {
	for r := range f.with(classify.Drifted, classify.Missing) {
		if r.HasSecrets {
			return true
		}
	}
	return false
}

// suchAs gives a flow that was found among the declared rules, if it can be shown.
func (f *Facts) suchAs(w *traffic.Witness) string {
	if f.hasSecrets() {
		return ""
	}
	return ", such as " + w.Example()
}

// driftUndone returns the declared versions of the drifted rules.
func (f *Facts) driftUndone() []nsg.Rule {
	var rules []nsg.Rule
	for r := range f.with(classify.Drifted) {
		rules = append(rules, r.Wanted.Rule)
	}
	return rules
}

// with yields the rules that have one of the statuses.
func (f *Facts) with(statuses ...classify.Status) iter.Seq[*classify.Rule] {
	return func(yield func(*classify.Rule) bool) {
		for i := range f.Rules {
			if slices.Contains(statuses, f.Rules[i].Status) && !yield(&f.Rules[i]) {
				return
			}
		}
	}
}

// has reports whether some rule has one of the statuses.
func (f *Facts) has(statuses ...classify.Status) bool {
	for range f.with(statuses...) {
		return true
	}
	return false
}

// noteLimit takes the solver's error. The answer beside it is "none found", which
// is safe to go on with: [Run] reports once that some question was not decided.
func (f *Facts) noteLimit(err error) { f.undecided = f.undecided || err != nil }

func (f *Facts) find(q traffic.Query) *traffic.Witness {
	w, err := f.compare().space.Find(q)
	f.noteLimit(err)
	return w
}

// Effect is what becomes of the flows that a rule decides today.
type Effect struct {
	nsg.Effect
	// Change describes an effect that closes or opens.
	Change *nsg.TrafficChange
}

// Effect returns what becomes of an orphan's flows once all orphans are gone, or of an
// unmanaged rule's flows if it alone is deleted. Other rules have no effect.
func (f *Facts) Effect(r *classify.Rule) Effect {
	if r.Status != classify.Orphan && r.Status != classify.Unmanaged {
		return Effect{}
	}
	effect, known := f.effects[r.Name]
	if !known {
		lists := f.live()
		after := lists.cleaned
		if r.Status == classify.Unmanaged {
			after = lists.today.Without(r.Rule)
		}
		effect = f.effectBetween(lists.space, r.Rule, lists.today, after)
		if f.effects == nil {
			f.effects = map[string]Effect{}
		}
		f.effects[r.Name] = effect
	}
	return effect
}

// ShownEffect is [Facts.Effect], unless that is none only as long as drift or another controller's rule lasts.
// It is then the later change, with its condition.
func (f *Facts) ShownEffect(r *classify.Rule) Effect {
	effect := f.Effect(r)
	if effect.Effect != nsg.EffectNone || !f.has(classify.External, classify.Drifted) {
		return effect
	}
	if f.later == nil {
		f.later = f.scenarios()[1:]
	}
	wasUndecided := f.undecided
	for _, s := range f.later {
		if r.Status == classify.Unmanaged {
			s.after = s.before.Without(r.Rule)
		}
		if change := s.change(f, r.Rule); change != nil {
			change.Description += ", once " + s.condition
			return Effect{change.Effect, change}
		}
	}
	if f.undecided && !wasUndecided {
		f.undecided = false
		return Effect{Effect: nsg.EffectUndecided}
	}
	return effect
}

func (f *Facts) effectBetween(space *traffic.Space, r nsg.Rule, before, after traffic.List) Effect {
	change, err := space.Effect(r, before, after)
	f.noteLimit(err)
	switch {
	case err != nil:
		return Effect{Effect: nsg.EffectUndecided}
	case change == nil:
		return Effect{Effect: nsg.EffectNone}
	}
	return Effect{change.Effect, change}
}
