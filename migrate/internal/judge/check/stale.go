package check

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// This file guards the writes themselves: a cleanup whose NSG has changed since the dry run, locks, and restores.

var stalePlan = Register(Kind{
	Code: "stale-plan", Severity: nsg.SeverityError, Guard: true,
	Commands: []string{"clean"},
	Title:    "The dry run is out of date",
	Meaning: "Since the dry run, the NSG, its Terraform code, its `keep` list or its decision sheet has changed. " +
		"Or the saved plan is more than 24 hours old, and you did not pass its `--terraform` sources or its flow " +
		"logs again. It is only a note if some of the plan's rules are gone already, or its sheet is not found.",
	Advice: "Make a new dry run.",
})

// The refusals for a saved plan whose record of the declared rules may be out of date.
var (
	SourcesLackGroup = stalePlan.Refusal("The plan's Terraform sources had this NSG, and those given now do not.",
		"Pass the source that declares it as --terraform, or make a new dry run.")
	PlanTooOld = stalePlan.Refusal("The plan is older than 24 hours, and someone may have imported its orphans since.",
		"Pass every source of the NSG as --terraform, so that the declared rules are read again, "+
			"or make a new dry run.")
)

// UsageTooOld refuses a saved plan whose deletions close traffic, and rely on flow logs that were read too long ago.
func UsageTooOld(f *Facts) []nsg.Finding {
	var rules []string
	for _, orphan := range loggedOrphans(f) {
		if orphan.deleting != "" {
			rules = append(rules, orphan.Name)
		}
	}
	if len(rules) == 0 {
		return nil
	}
	return one(stalePlan.Refusal("The plan's flow logs were read more than 24 hours ago, and deleting "+
		phrase.InQuotes(rules...)+" closes traffic that may have started since.",
		"Add --usage or --flow-logs, so that new logs are read, or make a new dry run.", rules...))
}

// RefusedBefore returns the refusal for a saved plan whose dry run was itself refused, with the given finding code.
func RefusedBefore(code string) nsg.Finding {
	return (&Kind{Code: code}).Refusal("The dry run that saved this plan was refused.", stalePlan.Advice)
}

// AlreadyGone returns the note on a saved plan's orphans that were deleted before this run.
func AlreadyGone(rules []nsg.Rule) nsg.Finding {
	return stalePlan.As(nsg.SeverityNote,
		"These rules of the plan were gone before this run: "+phrase.InQuotes(nsg.Names(rules)...)+".",
		"If an earlier try deleted them, only the backup of that try brings them back.", nsg.Names(rules)...)
}

// SheetNotFound returns the note on a saved plan whose decision sheet could not be read again.
func SheetNotFound(sheet string) nsg.Finding {
	return stalePlan.As(nsg.SeverityNote,
		"The plan's decision sheet "+sheet+" is not here, so any later change to its decisions is not seen.",
		"To have the sheet checked, run in the folder of the dry run.")
}

// Changed is the refusal of an NSG that has changed since the dry run.
func Changed(cause, hint string, rules ...string) *Refused {
	return stalePlan.stop("The NSG has changed since the dry run. "+cause, hint, rules...)
}

// DryRun holds the live rules that a dry run saw, and the orphans that the user agreed to delete.
type DryRun struct{ Live, Orphans []nsg.Rule }

// Stale returns a refusal if the dry run is out of date, given the NSG's current facts and its guards' findings.
// It returns nil only if the remaining orphans are unchanged and still orphans, no guard refuses, and the
// deletions change no flow that the dry run did not show.
func (d DryRun) Stale(now *Facts, findings []nsg.Finding) *Refused {
	hint := stalePlan.Advice
	for _, was := range now.Consented {
		r := now.Find(was.Name)
		row := now.Policy.Sheet.Find(now.Live.ID, was.Name)
		switch {
		case r == nil || r.Status == classify.Missing:
		case !r.Equal(was):
			return Changed(fmt.Sprintf("The rule %q was edited.", r.Name), hint, r.Name)
		case now.Policy.OnlyDecided && row != nil && row.Choice != policy.Delete:
			return stalePlan.stop(fmt.Sprintf(`%s no longer marks %q "delete".`, row.File, r.Name), hint, r.Name)
		case r.Status != classify.Orphan:
			cause := fmt.Sprintf("The rule %q is no longer an orphan, but %s: %s.", r.Name, r.Status, r.Reason)
			return stalePlan.stop(cause, hint, r.Name) // the NSG itself may be unchanged
		}
	}
	if i := slices.IndexFunc(findings, refuses); i >= 0 {
		return Changed(findings[i].Message, hint, findings[i].Rules...)
	}
	rule, flow, err := d.unshownChange(now.Live.Rules, now.Orphans)
	switch {
	case err != nil:
		return Changed("Its traffic could not be compared: "+err.Error()+".", hint, rule)
	case flow != nil:
		const cause = "Deleting %q would now change traffic that the dry run did not show, such as %s."
		return Changed(fmt.Sprintf(cause, rule, flow.Example()), hint, rule)
	}
	return nil
}

// unshownChange finds a flow whose verdict changes when some of the rules are deleted, and did
// not change in the dry run. It also returns the name of the deleted rule that decides the flow.
func (d DryRun) unshownChange(rules, deleted []nsg.Rule) (rule string, flow *traffic.Witness, err error) {
	space := traffic.NewSpace(rules, d.Live)
	before := space.List(rules)
	after := before.Without(deleted...)
	shownBefore := space.List(d.Live)
	shownAfter := shownBefore.Without(d.Orphans...)
	for _, r := range deleted {
		// The dry run showed a flow's change if the flow had r's verdict before, and not after.
		unshownVerdicts := []traffic.Clause{shownBefore.Verdict(r.Access.Opposite()), shownAfter.Verdict(r.Access)}
		for _, unshown := range unshownVerdicts {
			clauses := []traffic.Clause{before.By(r), after.Verdict(r.Access.Opposite()), unshown}
			flow, err := space.Find(traffic.Query{Clauses: clauses})
			if flow != nil || err != nil {
				return r.Name, flow, err
			}
		}
	}
	return "", nil, nil
}

// Harm checks the deletions made so far against the rules that Azure holds now, in case someone wrote to the NSG
// between a read and the next deletion. It returns a refusal if a flow has lost its declared verdict, or has
// changed in a way that the dry run did not show.
func Harm(dryRun *Facts, now, deleted []nsg.Rule) *Refused {
	if refusal := HarmToDeclared(dryRun, now, deleted); refusal != nil {
		return refusal
	}
	rule, flow, err := DryRun{dryRun.Live.Rules, dryRun.Orphans}.unshownChange(slices.Concat(deleted, now), deleted)
	switch {
	case err != nil:
		return harmUndecided()
	case flow != nil:
		message := fmt.Sprintf("Deleting %q has changed traffic that the dry run did not show, such as %s.",
			rule, flow.Example())
		return stalePlan.stop(changedMeanwhile+message, "Restore the backup if that is not wanted.", rule)
	}
	return nil
}

// HarmToDeclared is the part of [Harm] that finds a flow which has lost its declared verdict.
func HarmToDeclared(f *Facts, now, deleted []nsg.Rule) *Refused {
	withDeleted := slices.Concat(deleted, now)
	space := traffic.NewSpace(withDeleted, f.Declared)
	for _, r := range deleted {
		clauses := lostVerdict(r, space.List(withDeleted), space.List(f.Declared), space.List(now))
		flow, err := space.Find(traffic.Query{Clauses: clauses})
		if err != nil {
			return harmUndecided()
		}
		if flow != nil {
			wanted := f.Find(flow.Decider(1).Name).Name
			message := fmt.Sprintf("Without %q, Azure does not %s traffic that %q is declared to %[2]s%[4]s.",
				r.Name, verb(r.Access), wanted, f.suchAs(flow))
			return breaksDeclared.stop(changedMeanwhile+message, howToMendHarm, r.Name, wanted)
		}
	}
	return nil
}

const (
	changedMeanwhile = "Someone changed the NSG during the cleanup. "
	howToMendHarm    = "Restore the backup, or apply Terraform."
)

func harmUndecided() *Refused {
	return Undecided.stop("The result could not be checked: "+traffic.ErrUndecided.Error()+".", howToMendHarm)
}

var locked = Register(Kind{
	Code: "locked", Severity: nsg.SeverityError, Guard: true,
	Commands: []string{"clean", "restore"},
	Title:    "`--atomic` would bypass a lock",
	Meaning: "The NSG has a management lock against deletion. Azure would still accept a write of the whole NSG, " +
		"so nsgtidy refuses in its place. It also refuses if the locks cannot be read.",
	Advice: "Have the lock removed, grant the right to read locks, or leave out `--atomic`.",
})

// Locks refuses an atomic write under a lock, or if reading the locks failed.
func Locks(locks []nsg.Lock, readErr error) error {
	switch {
	case readErr != nil:
		return locked.stop("--atomic could get round a management lock, and the locks cannot be read: "+readErr.Error(),
			"Grant Microsoft.Authorization/locks/read, or leave out --atomic.")
	case len(locks) > 0:
		return locked.stop("--atomic would get round the "+locks[0].Level+" lock "+locks[0].ID+".",
			"Have its owner remove the lock, and run again.")
	}
	return nil
}

// NameConflict is the kind of finding for a name that a restore or an apply needs, but that is taken.
var NameConflict = Register(Kind{
	Code: "name-conflict", Severity: nsg.SeverityError, Guard: true,
	Commands: []string{"restore", "review"},
	Title:    "A rule's name is taken",
	Meaning: "A plan or a restore would create a rule whose name the NSG already has. `review` also reports a plan " +
		"that creates an NSG which already exists, or attaches an NSG to a subnet or an interface that already has " +
		"one.",
	Advice: "Import, rename or remove one of the two. With `restore --only`, you can restore the other rules.",
})

// PriorityConflict is the kind of finding for a priority that a restore or an apply needs, but that is taken.
var PriorityConflict = Register(Kind{
	Code: "priority-conflict", Severity: nsg.SeverityError, Guard: true, IsAboutFirstRule: true,
	Commands: []string{"restore", "review"},
	Title:    "A rule's priority is taken",
	Meaning:  "A plan or a restore gives two rules of one direction the same priority, if only for a moment.",
	Advice:   "Give one of the rules a free priority. With `restore --only`, you can restore the other rules.",
})

// RestoreConflicts refuses each addition whose name or priority a live rule, or an earlier addition, has taken.
func RestoreConflicts(live, additions []nsg.Rule) (findings []nsg.Finding) {
	const hint = "To restore only the other rules, name them with --only GLOB. To restore %q too, first %s."
	taken := slices.Clone(live)
	for _, r := range additions {
		namesake, isNameTaken := nsg.Find(taken, r.Name)
		holder := slices.IndexFunc(taken, func(t nsg.Rule) bool { return nsg.Compare(t, r) == 0 })
		switch {
		case isNameTaken:
			message := fmt.Sprintf("The name %q is taken by a rule with other values.", namesake.Name)
			cure := fmt.Sprintf(hint, r.Name, "delete the live rule of that name")
			findings = append(findings, NameConflict.Refusal(message, cure, r.Name))
		case holder >= 0:
			message := fmt.Sprintf("The rule %q needs priority %d, which %q has taken.",
				r.Name, r.Priority, taken[holder].Name)
			cure := fmt.Sprintf(hint, r.Name, "give "+strconv.Quote(taken[holder].Name)+" another priority")
			findings = append(findings, PriorityConflict.Refusal(message, cure, r.Name, taken[holder].Name))
		}
		taken = append(taken, r)
	}
	return findings
}

// JudgeRestore returns the findings and the traffic changes of adding rules back to a live NSG. Only a name or
// priority conflict refuses, and no contract is checked, since a restore is meant to end an outage.
func JudgeRestore(live nsg.Group, additions []nsg.Rule) ([]nsg.Finding, []nsg.TrafficChange) {
	if conflicts := RestoreConflicts(live.Rules, additions); len(conflicts) > 0 {
		return conflicts, nil
	}
	restored := slices.Concat(live.Rules, additions)
	findings, _ := Judge(&Change{ // traffic.Compare below reports the work limit
		Cause: Restore, When: "After the restore", Services: servicesOn(live.Subnets),
		Before: &Version{Rules: live.Rules}, After: &Version{Rules: restored},
	})
	changes, err := traffic.Compare(live.Rules, restored)
	if err != nil {
		findings = append(findings, Undecided.New("What this does to traffic is not known: "+err.Error()+".", ""))
	}
	return findings, changes
}
