package check

import (
	"fmt"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var stalePlan = Register(Kind{
	Code: "stale-plan", Severity: nsg.SeverityError, Guard: true,
	Commands: []string{"clean"},
	Title:    "The dry run is out of date",
	Meaning: "The NSG, its sources or what protects its rules has changed since the dry run; or a saved plan is " +
		"more than 24 hours old, and its sources or its flow logs were not read again.",
	Advice: "Make a new dry run.",
})

const newDryRun = "Make a new dry run."

// The refusals of a saved plan whose declared rules can no longer be believed.
var (
	SourcesLackGroup = stalePlan.Refusal(
		"The plan's Terraform sources had this NSG, and those given now do not.",
		"Pass the source that declares it as --terraform, or make a new dry run.")
	PlanTooOld = stalePlan.Refusal(
		"The plan is older than 24 hours, and someone may have imported its orphans since.",
		"Pass every source of the NSG as --terraform, so that the declared rules are read again, "+
			"or make a new dry run.")
)

// UsageTooOld refuses a saved plan that closes traffic on the word of old flow logs. It returns
// nothing if the plan has no usage, or if no orphan depends on it.
func UsageTooOld(f *Facts) []nsg.Finding {
	var rules []string
	for r := range f.guardedByUsage() {
		if f.whenItCloses(r) != "" {
			rules = append(rules, r.Name)
		}
	}
	if len(rules) == 0 {
		return nil
	}
	return one(stalePlan.Refusal(
		"The plan's flow logs were read more than 24 hours ago, and deleting "+names.InQuotes(rules...)+
			" closes traffic that may have started since.",
		"Add --usage or --flow-logs, so that new logs are read, or make a new dry run.", rules...))
}

// RefusedBefore is the refusal of a saved plan whose dry run was refused with a code.
func RefusedBefore(code string) nsg.Finding {
	return (&Kind{Code: code}).Refusal("The dry run that saved this plan was refused.", newDryRun)
}

// Changed is the refusal of an NSG that has changed since the dry run.
func Changed(cause, hint string, rules ...string) *Refused {
	return new(Refused(stalePlan.Refusal("The NSG has changed since the dry run. "+cause, hint, rules...)))
}

// DryRun is what the user consented to: these orphans out of these live rules.
type DryRun struct{ Live, Orphans []nsg.Rule }

// Stale judges an NSG that was planned again, with the guards' findings. The new
// plan stands only if it is a part of the one that was seen: the same rules, still
// orphans, past the guards, and changing no flow that the dry run did not.
func Stale(seen DryRun, now *Facts, findings []nsg.Finding) *Refused {
	for _, was := range now.Consented {
		switch r := now.Find(was.Name); {
		case r == nil || r.Status == classify.Missing:
		case !r.Equal(was):
			return Changed("The rule "+names.InQuotes(r.Name)+" was edited.", newDryRun, r.Name)
		case r.Status != classify.Orphan:
			cause := fmt.Sprintf("The rule %q is no longer an orphan, but %s: %s.", r.Name, r.Status, r.Reason)
			return Changed(cause, newDryRun, r.Name)
		}
	}
	if i := slices.IndexFunc(findings, func(f nsg.Finding) bool { return f.Refuses }); i >= 0 {
		return Changed(findings[i].Message, newDryRun, findings[i].Rules...)
	}
	rule, flow, err := seen.unshownChange(now.Live.Rules, now.Orphans)
	switch {
	case err != nil:
		return Changed("Its traffic could not be compared: "+err.Error()+".", newDryRun, rule)
	case flow != nil:
		const cause = "Deleting %q would now change traffic that the dry run did not show, such as %s."
		return Changed(fmt.Sprintf(cause, rule, flow.Example()), newDryRun, rule)
	}
	return nil
}

// unshownChange finds a flow whose verdict changes when deleted leaves rules, and did
// not change in the dry run. It also returns the name of the rule that decides the flow.
func (d DryRun) unshownChange(rules, deleted []nsg.Rule) (rule string, flow *traffic.Witness, err error) {
	space := traffic.NewSpace(rules, d.Live)
	before := space.List(rules)
	after := before.Without(deleted...)
	shownBefore := space.List(d.Live)
	shownAfter := shownBefore.Without(d.Orphans...)
	for _, r := range deleted {
		// The dry run showed a flow's change if the flow had r's verdict before, and not after.
		for _, unshown := range []traffic.Clause{shownBefore.Gives(r.Access.Opposite()), shownAfter.Gives(r.Access)} {
			clauses := []traffic.Clause{before.By(r), after.Gives(r.Access.Opposite()), unshown}
			flow, err := space.Find(traffic.Query{Clauses: clauses})
			if flow != nil || err != nil {
				return r.Name, flow, err
			}
		}
	}
	return "", nil, nil
}

// Harm judges the deletions so far against the rules that Azure holds now. It catches
// a writer who got in between a read and the delete that followed it. No flow may have
// lost the verdict that dryRun declares, or changed in a way that dryRun did not show.
func Harm(dryRun *Facts, now, deleted []nsg.Rule) *Refused {
	const changed = "Someone changed the NSG during the run. "
	const hint = "Restore the backup, or apply Terraform."
	undecided := func(err error) *Refused {
		return new(Refused(Undecided.Refusal("The result could not be checked: "+err.Error()+".", hint)))
	}
	withDeleted := slices.Concat(deleted, now)
	space := traffic.NewSpace(withDeleted, dryRun.Declared)
	before := space.List(withDeleted)
	after := space.List(now)
	asDeclared := space.List(dryRun.Declared)
	for _, r := range deleted {
		flow, err := space.Find(losesVerdict(r, before, asDeclared, after))
		if err != nil {
			return undecided(err)
		}
		if flow != nil {
			wanted := dryRun.Find(flow.Decider(byDeclared).Name).Name
			message := fmt.Sprintf("Without %q, Azure does not %s traffic that %q is declared to %[2]s%[4]s.",
				r.Name, verb(r.Access), wanted, dryRun.suchAs(flow))
			return new(Refused(breaksDeclared.Refusal(changed+message, hint, r.Name, wanted)))
		}
	}

	shown := DryRun{Live: dryRun.Live.Rules, Orphans: dryRun.Orphans}
	rule, flow, err := shown.unshownChange(withDeleted, deleted)
	switch {
	case err != nil:
		return undecided(err)
	case flow != nil:
		message := fmt.Sprintf("Deleting %q has changed traffic that the dry run did not show, such as %s.",
			rule, flow.Example())
		return new(Refused(stalePlan.Refusal(changed+message, "Restore the backup if that is not wanted.", rule)))
	}
	return nil
}
