// Package check turns facts about an NSG into findings. It does no I/O and never changes what is to be deleted.
// Each check is one function, declared next to the [Kind] of its findings.
//
// There are two lists of checks. change.go lists the checks that every command shares, which need only the rules
// before and after a change. facts.go lists those that also need each live rule's status: an audit's notes, and
// the guards (safety checks) of a cleanup.
package check

import (
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/sensitive"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var (
	// caveats report how far the statuses can be trusted, so they come first in an NSG's report.
	caveats = []func(*Facts) []nsg.Finding{
		noteCertainty,
		noteValuesFromState,
		noteUnapplied,
		warnOfStaleStates,
		noteMissingHistory,
	}
	// guards are the safety checks that can refuse a deletion.
	guards = []func(*Facts) []nsg.Finding{
		guardNotUpgraded,
		guardOwnership,
		guardUnread,
		guardUnevaluated,
		guardPrune,
		guardOtherRoots,
		guardUndo,
		guardCleanup,
		guardStaleDecisions,
		guardTraffic,
		guardUsage,
	}
	// inspections find what an auditor wants to know. No deletion depends on them.
	inspections = []func(*Facts) []nsg.Finding{
		findConflicts,
		inspectLiveRules,
		inspectKeptRules,
		noteOverruledGlobs,
		noteNeededMembers,
		noteUnattached,
	}
)

// Facts holds the input of the checks for one NSG. It caches the solver's answers, so it is not safe for
// concurrent use.
type Facts struct {
	*classify.Group
	// Usage holds each orphan's usage in the flow logs, by [nsg.Rule.Key]. It is nil if no logs were read.
	Usage map[string]nsg.Usage

	cache struct {
		all, liveOnly *ruleLists
		scenarios     []scenario
		effects       map[string]Consequence
		today         *Change
		afterCleanup  func() ([]nsg.Finding, error)
	}
	// isUndecided is set once a query has reached the solver's work limit.
	isUndecided bool
}

// Run returns all findings about an NSG.
func Run(f *Facts) []nsg.Finding {
	findings := append(runAll(f, caveats), Guard(f)...)
	wasUndecided := f.isUndecided
	// The inspections get a work limit of their own, whatever the guards have used.
	f.all().space.Renew()
	f.live().space.Renew()
	for _, r := range f.with(classify.Unmanaged) {
		f.effect(r) // the report shows the effect, so it counts toward the work limit
	}
	findings = append(findings, runAll(f, inspections)...)
	if f.isUndecided && !wasUndecided {
		findings = append(findings, Undecided.New(
			"The analysis of this NSG is incomplete: "+traffic.ErrUndecided.Error()+".", simplifyHint))
	}
	return findings
}

// Release lets the next NSG reuse the memory. The facts are then unusable, but their findings stay valid.
func (f *Facts) Release() {
	if f.cache.all != nil {
		f.cache.all.space.Release()
	}
	f.Group.Release()
}

// Guard runs only the guards.
func Guard(f *Facts) []nsg.Finding {
	findings := runAll(f, guards)
	if f.isUndecided {
		findings = append(findings, Undecided.Refusal(
			"What the deletion does to traffic could not be decided: "+traffic.ErrUndecided.Error()+".",
			"No flag lifts this. Simplify the rules that overlap, or keep the orphans concerned with --keep."))
	}
	return findings
}

func runAll[T any](subject T, checks []func(T) []nsg.Finding) (findings []nsg.Finding) {
	for _, check := range checks {
		findings = append(findings, check(subject)...)
	}
	return findings
}

// with returns the rules that have one of the statuses.
func (f *Facts) with(statuses ...classify.Status) (rules []*classify.Rule) {
	for i := range f.Rules {
		if slices.Contains(statuses, f.Rules[i].Status) {
			rules = append(rules, &f.Rules[i])
		}
	}
	return rules
}

func namesWhere(rules []*classify.Rule, test func(*classify.Rule) bool) []string {
	return lists.Map(lists.Filter(rules, test), func(r *classify.Rule) string { return r.Name })
}

// ruleLists are the versions of an NSG that the checks compare.
type ruleLists struct {
	space *traffic.Space
	// today has the live rules, cleaned has the live rules without the orphans, and declared has Terraform's rules.
	today, cleaned, declared traffic.List
}

func (f *Facts) newLists(declared, others []nsg.Rule) *ruleLists {
	space := traffic.NewSpace(f.Live.Rules, declared, others)
	today := space.List(f.Live.Rules)
	return &ruleLists{space, today, today.Without(f.Orphans...), space.List(declared)}
}

// all returns the rule lists in a solver space that has both the live and the declared rules.
func (f *Facts) all() *ruleLists {
	if f.cache.all == nil {
		undrifted := lists.Map(f.with(classify.Drifted), func(r *classify.Rule) nsg.Rule { return r.Wanted.Rule })
		f.cache.all = f.newLists(f.Declared, undrifted)
	}
	return f.cache.all
}

// live returns rule lists for queries on the live rules alone. Their example flows cannot reveal a declared secret.
func (f *Facts) live() *ruleLists {
	if f.cache.liveOnly == nil {
		f.cache.liveOnly = f.all()
		if f.hasSecrets() {
			f.cache.liveOnly = f.newLists(nil, nil)
		}
	}
	return f.cache.liveOnly
}

// hasSecrets reports whether a declared value is sensitive and not in Azure. The solver picks example flows at
// the edges of all its rules' ranges, so any example could reveal that value.
func (f *Facts) hasSecrets() bool {
	return slices.ContainsFunc(f.with(classify.Drifted, classify.Missing),
		func(r *classify.Rule) bool { return r.HasSecrets })
}

// isSecret is like hasSecrets, but is also true if a destination port is sensitive. A service name such as SSH
// would reveal the port, and package sensitive cannot mask such names afterwards.
func (f *Facts) isSecret(nsg.Direction) bool {
	hidesPorts := func(r nsg.PartialRule) bool { return r.Sensitive.Has(nsg.FieldDestinationPorts) }
	return f.hasSecrets() ||
		!f.Policy.ShowSensitive && slices.ContainsFunc(sensitive.MarkedRules(f.Live.Rules, &f.Owner), hidesPorts)
}

// suchAs returns ", such as" and an example flow, or "" if the example could reveal a sensitive value.
func (f *Facts) suchAs(flow *traffic.Witness) string {
	if f.hasSecrets() {
		return ""
	}
	return ", such as " + flow.Example()
}

// noteLimit records whether the solver reached its work limit. The check may then continue as if no flow was
// found, since [Run] and [Guard] report the undecided query.
func (f *Facts) noteLimit(err error) { f.isUndecided = f.isUndecided || err != nil }

// find returns a flow that satisfies all the clauses, or nil.
func (f *Facts) find(clauses ...traffic.Clause) *traffic.Witness {
	flow, err := f.all().space.Find(traffic.Query{Clauses: clauses})
	f.noteLimit(err)
	return flow
}

// Consequence is the effect of deleting a rule on the flows that the rule decides today.
type Consequence struct {
	nsg.Effect
	// Change describes the traffic that is closed or opened. It is nil for any other effect.
	Change *nsg.TrafficChange
}

// Effect returns the effect on r's flows of deleting all orphans (if r is an orphan), or r alone (if r is
// unmanaged). If only drift or another controller's rule prevents a change, Effect returns the change that would
// come later, with that condition in its description.
func (f *Facts) Effect(r *classify.Rule) Consequence {
	if r.Status != classify.Orphan && r.Status != classify.Unmanaged {
		return Consequence{}
	}
	effect := f.effect(r)
	if effect.Effect != nsg.EffectNone {
		return effect
	}
	for _, s := range f.scenarios()[1:] {
		if r.Status == classify.Unmanaged {
			s.after = s.before.Without(r.Rule)
		}
		later := s.effect(r.Rule)
		if later.Change != nil {
			later.Change.Description += ", once " + s.condition
			return later
		}
		if later.Effect == nsg.EffectUndecided {
			effect = later
		}
	}
	return effect
}

// effect is [Facts.Effect] for the NSG as it is today.
func (f *Facts) effect(r *classify.Rule) Consequence {
	if f.cache.effects == nil {
		f.cache.effects = map[string]Consequence{}
	}
	if _, isKnown := f.cache.effects[r.Name]; !isKnown {
		live := f.live()
		after := live.cleaned
		if r.Status == classify.Unmanaged {
			after = live.today.Without(r.Rule)
		}
		f.cache.effects[r.Name] = f.newEffect(live.space.Effect(r.Rule, live.today, after))
	}
	return f.cache.effects[r.Name]
}

func (f *Facts) newEffect(change *nsg.TrafficChange, err error) Consequence {
	f.noteLimit(err)
	switch {
	case err != nil:
		return Consequence{Effect: nsg.EffectUndecided}
	case change == nil:
		return Consequence{Effect: nsg.EffectNone}
	}
	return Consequence{change.Effect, change}
}
