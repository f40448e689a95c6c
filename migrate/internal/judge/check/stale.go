package check

import (
	"fmt"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var stalePlan = Register(Kind{
	Code: "stale-plan", Severity: nsg.SeverityError, Guard: true,
	Commands: []string{"clean"},
	Title:    "The dry run no longer stands",
	Meaning: "The group, its sources or what protects its rules has changed since the dry run; or a saved plan is " +
		"more than 24 hours old, and its sources were not read again.",
	Advice: "Make a new dry run.",
})

const newDryRun = "Make a new dry run."

// The refusals of a saved plan whose declared rules can no longer be believed.
var (
	SourcesLackGroup = stalePlan.Refusal(
		"The plan's Terraform sources had this group, and those given now do not.",
		"Pass the source that declares it as --terraform, or make a new dry run.")
	PlanTooOld = stalePlan.Refusal(
		"The plan is older than 24 hours, and someone may have imported its orphans since.",
		"Pass every source of the group as --terraform, so that the declared rules are read again, "+
			"or make a new dry run.")
)

// RefusedBefore is the refusal of a saved plan whose dry run was refused with a code.
func RefusedBefore(code string) nsg.Finding {
	return (&Kind{Code: code}).Refusal("The dry run that saved this plan was refused.", newDryRun)
}

// Changed is the refusal of a group that has changed since the dry run.
func Changed(cause, hint string, rules ...string) *Refused {
	return new(Refused(stalePlan.Refusal("The group has changed since the dry run. "+cause, hint, rules...)))
}

// DryRun is what the user consented to: these orphans out of these live rules.
type DryRun struct{ Live, Orphans []nsg.Rule }

// Stale judges a group that was planned again, with the guards' findings. The new
// plan stands only if it is a part of the one that was seen: the same rules, still
// orphans, past the guards, and changing no flow that the dry run did not.
func Stale(seen DryRun, now *Facts, findings []nsg.Finding) *Refused {
	for _, was := range now.Consented {
		switch r := now.Find(was.Name); {
		case r == nil || r.Status == classify.Missing:
		case !r.Equal(was):
			return Changed(r.Name+" was edited.", newDryRun, r.Name)
		case r.Status != classify.Orphan:
			cause := fmt.Sprintf("%s is no longer an orphan, but %s: %s.", r.Name, r.Status, r.Reason)
			return Changed(cause, newDryRun, r.Name)
		}
	}
	if i := slices.IndexFunc(findings, func(f nsg.Finding) bool { return f.Refuses }); i >= 0 {
		return Changed(findings[i].Message, newDryRun, findings[i].Rules...)
	}
	return changesUnseen(seen, now)
}

func changesUnseen(seen DryRun, now *Facts) *Refused {
	space := traffic.NewSpace(now.Live.Rules, seen.Live)
	before, sawBefore := space.List(now.Live.Rules), space.List(seen.Live)
	after, sawAfter := before.Without(now.Orphans...), sawBefore.Without(seen.Orphans...)
	for _, r := range now.Orphans {
		// The user saw a flow change if it had r's verdict before, and not after.
		for _, unseen := range []traffic.Clause{sawBefore.Gives(r.Access.Opposite()), sawAfter.Gives(r.Access)} {
			clauses := []traffic.Clause{before.By(r), after.Gives(r.Access.Opposite()), unseen}
			switch w, err := space.Find(traffic.Query{Clauses: clauses}); {
			case err != nil:
				return Changed("Its traffic could not be compared: "+err.Error()+".", newDryRun, r.Name)
			case w != nil:
				const cause = "Deleting %s would now change traffic that the dry run did not show, such as %s."
				return Changed(fmt.Sprintf(cause, r.Name, w.Example()), newDryRun, r.Name)
			}
		}
	}
	return nil
}

// Harm checks breaks-declared on the rules that Azure holds now: no flow may lack
// the verdict that is declared in f for want of the deleted rules. It catches a
// writer who got in between a read and the delete that followed it.
func Harm(f *Facts, now, deleted []nsg.Rule) *Refused {
	const hint = "Restore the backup, or apply Terraform."
	space := traffic.NewSpace(deleted, now, f.Declared)
	before, asDeclared, after := space.List(slices.Concat(deleted, now)), space.List(f.Declared), space.List(now)
	for _, r := range deleted {
		switch w, err := space.Find(losesVerdict(r, before, asDeclared, after)); {
		case err != nil:
			return new(Refused(Undecided.Refusal("The result could not be checked: "+err.Error()+".", hint)))
		case w != nil:
			wanted := f.Find(w.Decider(byDeclared).Name).Name
			message := fmt.Sprintf("Someone changed the group during the run. "+
				"Without %s, Azure does not %s traffic that %s is declared to%s.",
				r.Name, verb(r.Access), wanted, f.suchAs(w))
			return new(Refused(breaksDeclared.Refusal(message, hint, r.Name, wanted)))
		}
	}
	return nil
}
