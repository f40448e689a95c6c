package check

import (
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// refuseDeleting refuses if there is anything to delete, and only reports otherwise.
func (f *Facts) refuseDeleting(kind *Kind, message, hint string) nsg.Finding {
	if len(f.Orphans) > 0 {
		return kind.Refusal(message, hint)
	}
	return kind.New(message, hint)
}

// MixedOwnership is the kind of an NSG with inline and standalone rules. A review finds it in a plan.
var MixedOwnership = Register(Kind{
	Code: "mixed-ownership", Severity: nsg.SeverityError, Guard: true,
	Commands: []string{"audit", "clean", "review"},
	Title:    "Inline and standalone rules in one NSG",
	Meaning:  "The NSG has both, and an apply can delete the standalone rules.",
	Advice:   "Make them all standalone with `nsgtidy migrate`.",
})

func guardMixed(f *Facts) []nsg.Finding {
	if !f.Owner.Mixed {
		return nil
	}
	return one(f.refuseDeleting(MixedOwnership,
		"The NSG has both inline and standalone rules, and an apply can delete the standalone rules.",
		"Run nsgtidy migrate --terraform "+f.folder()+" to make them all standalone."))
}

var applyRunning = Register(Kind{
	Code: "apply-running", Severity: nsg.SeverityNote, Guard: true,
	Title:   "An apply has not finished",
	Meaning: "The state is locked, or holds a deposed rule of the NSG. With nothing to delete, it is a note.",
	Advice:  "Finish the apply. If none is running, remove the stale lock.",
})

func guardApplyRunning(f *Facts) (findings []nsg.Finding) {
	if f.Owner.Locked {
		findings = append(findings, f.refuseDeleting(applyRunning,
			"The Terraform state is locked, so an apply may be running.",
			"Let the apply finish. If none is running, remove the stale lock: terraform force-unlock "+
				"releases a blob's lease, and a local state has a .lock.info file beside it."))
	}
	if f.Owner.Deposed {
		findings = append(findings, f.refuseDeleting(applyRunning,
			"The Terraform state holds a deposed rule of this NSG, so an apply has not finished.",
			"Finish the apply."))
	}
	return findings
}

var unsafePrune = Register(Kind{
	Code: "unsafe-prune", Severity: nsg.SeverityError, Guard: true,
	Title: "`--prune` might delete a declared rule",
	Meaning: "The HCL that made the NSG was not seen, nothing is declared for the NSG, or a source has " +
		"unapplied rules of unknown name that may be for it.",
	Advice: "Pass the applied configuration folder, or name the rules with `--orphan`.",
})

func guardPrune(f *Facts) []nsg.Finding {
	pruned := f.OrphansBy(classify.Pruned)
	const byName = "name the rules with --orphan GLOB."
	var doubt, hint string
	switch certainty := f.Owner.Certainty; {
	case len(pruned) == 0:
		return nil
	case certainty == declared.GroupElsewhere:
		doubt = "no source has the NSG itself, and whoever made it may have made them"
		hint = "Add the root module that declares the NSG with --terraform, or " + byName
	case !certainty.LacksNoRule():
		doubt = "no Terraform code was read for this NSG, so they may be managed"
		hint = "Pass the applied configuration folder as --terraform, or " + byName
	case len(f.Owner.Unapplied()) > 0:
		doubt = "the configuration has rules that are not applied yet, and may be these"
		hint = "Apply Terraform first, or " + byName
	case len(f.Declared) == 0:
		doubt = "nothing at all is declared for the NSG, so its rules may be declared elsewhere"
		hint = "Add the source that declares its rules with --terraform, or " + byName
	default:
		return nil
	}
	return one(unsafePrune.Refusal("--prune would delete "+names.List(pruned)+", but "+doubt+".", hint, pruned...))
}
