package check

import (
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// A check returns what it finds in a group, or nil.
type check func(*Facts) []nsg.Finding

// caveats say how far the statuses can be trusted, and so open a group's report.
var caveats = []check{
	noteCertainty,
	noteValuesFromState,
	noteUnapplied,
	warnOfStaleStates,
	noteMissingHistory,
}

// guards can refuse to delete.
var guards = []check{
	guardNotUpgraded,
	guardMixed,
	guardApplyRunning,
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

// inspections find what an auditor wants to know, and no deletion hangs on.
var inspections = []check{
	findConflicts,
	inspectLiveRules,
	inspectRules,
	noteUnattached,
	noteIdleContracts,
}

// Run returns all findings about a group.
func Run(f *Facts) []nsg.Finding {
	return slices.Concat(runAll(f, caveats), Guard(f), inspect(f))
}

// Guard runs the guards alone.
func Guard(f *Facts) []nsg.Finding {
	findings := runAll(f, guards)
	if f.undecided {
		findings = append(findings, Undecided.Refusal(
			"What the deletion does to traffic could not be decided: "+traffic.ErrUndecided.Error()+".",
			"No flag lifts this. Simplify the rules that overlap, or keep the orphans concerned with --keep."))
	}
	return findings
}

func inspect(f *Facts) []nsg.Finding {
	// The findings get a work limit of their own, whatever the guards have used.
	refused := f.undecided
	for _, lists := range []*ruleLists{f.all, f.liveOnly} {
		if lists != nil {
			lists.space.Renew()
		}
	}
	for r := range f.with(classify.Unmanaged) {
		f.Effect(r) // the report shows it, so it counts toward the work limit
	}
	findings := runAll(f, inspections)
	if f.undecided && !refused {
		findings = append(findings, Undecided.New(
			"The analysis of this NSG is incomplete: "+traffic.ErrUndecided.Error()+".",
			"Simplify the rules that overlap."))
	}
	return findings
}

func runAll(f *Facts, checks []check) []nsg.Finding {
	var findings []nsg.Finding
	for _, c := range checks {
		findings = append(findings, c(f)...)
	}
	return findings
}

// ruleCheck returns what it finds in one rule, or nil.
type ruleCheck func(*Facts, *classify.Rule) *nsg.Finding

var ruleInspections = []ruleCheck{
	noteNodePorts,
	findExpiredKeep,
	noteOverruled,
	noteEmptyCover,
	noteUndoUnsure,
}

func inspectRules(f *Facts) []nsg.Finding {
	var findings []nsg.Finding
	for i := range f.Rules {
		for _, c := range ruleInspections {
			if found := c(f, &f.Rules[i]); found != nil {
				findings = append(findings, *found)
			}
		}
	}
	return findings
}

// one is the result of a check that finds one thing.
func one(f nsg.Finding) []nsg.Finding { return []nsg.Finding{f} }

// Refused is a guard's refusal as an error, which ends a run that is under way.
type Refused nsg.Finding

func (r *Refused) Error() string { return r.Message }
