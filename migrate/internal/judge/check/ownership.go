package check

import (
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var notInTerraform = Register(Kind{
	Code: "not-in-terraform", Severity: nsg.SeverityNote,
	Title:   "No source has the group",
	Meaning: "The group was chosen in another way, and none of the Terraform sources declares it or rules for it.",
	Advice:  "Add the source that declares it with `--terraform`.",
})

var ownershipUnproven = Register(Kind{
	Code: "ownership-unproven", Severity: nsg.SeverityNote,
	Title:   "The declared rules are not known for sure",
	Meaning: "The group's HCL was not seen or not fully evaluated, so a stray may pass for declared, or the reverse.",
	Advice:  "Pass what the finding names: the configuration folder, its variables, or a plan.",
})

func noteCertainty(f *Facts) []nsg.Finding {
	switch f.Owner.Certainty {
	case declared.NotInSources:
		return one(notInTerraform.New("None of the Terraform sources has this group.",
			"Add the source that declares it with --terraform."))
	case declared.InlineIgnored:
		return one(ownershipUnproven.New(
			"The group's inline rules are under ignore_changes, so any live rule may be one of them.",
			"Only --orphan GLOB makes a rule an orphan here."))
	case declared.NamesFromVariables:
		if !f.has(classify.Orphan, classify.Unmanaged) {
			return nil
		}
		return one(ownershipUnproven.New(
			"The inline rules follow from variables, for which the last apply may have had other values.",
			"Only --orphan GLOB makes a rule an orphan here, unless you pass a plan as --terraform."))
	case declared.GroupElsewhere:
		return one(ownershipUnproven.New(
			"The sources have rules for this group, but not the group itself, so only those rules count as declared.",
			"If another root module declares the group, add it with --terraform. "+
				"If none does, name its leftovers with --orphan GLOB."))
	case declared.NamesFromMirror:
		return one(ownershipUnproven.New(
			"The inline rules are read from state, where a refresh also puts rules that nobody declared.",
			"To tell them apart, pass a plan as --terraform, or the variables with --var-file."))
	case declared.MirrorOnly:
		return one(ownershipUnproven.New(
			"The group's HCL was not seen, so every rule that its state lists counts as declared.",
			"Pass the configuration folder as --terraform."))
	case declared.StandaloneOnly:
		return one(ownershipUnproven.New(
			"The group's HCL was not seen, so only its standalone rules count as declared.",
			"Pass the configuration folder as --terraform, in case it has inline rules too."))
	}
	return nil
}

// noteValuesFromState tells of the rules whose drift a refresh would hide.
func noteValuesFromState(f *Facts) []nsg.Finding {
	var rules []string
	for r := range f.with(classify.Managed) {
		if r.Wanted.ValuesFromState {
			rules = append(rules, r.Name)
		}
	}
	if len(rules) == 0 || f.Owner.Certainty == declared.NamesFromMirror { // whose note says more
		return nil
	}
	return one(ownershipUnproven.New(
		"Some values of "+names.List(rules)+" are read from state, where a refresh also puts changes made by hand.",
		"To compare those too, pass a plan as --terraform, or the variables with --var-file.", rules...))
}

var notApplied = Register(Kind{
	Code: "not-applied", Severity: nsg.SeverityNote,
	Title:   "Some rules are not applied yet",
	Meaning: "The configuration has rule resources that the state lacks, and whose names cannot be worked out.",
	Advice:  "Apply Terraform first, or pass a plan as `--terraform`.",
})

func noteUnapplied(f *Facts) []nsg.Finding {
	unapplied := f.Owner.Unapplied()
	if len(unapplied) == 0 {
		return nil
	}
	hint := "Apply Terraform first, or pass a plan as --terraform."
	if f.Owner.Planned {
		hint = "Apply the plan first: it does not know these rules' names or groups either."
	}
	return one(notApplied.New(
		"The configuration has rules whose names the state does not show yet: "+names.List(unapplied)+".", hint))
}

// refuseDeleting refuses if there is anything to delete, and only reports otherwise.
func (f *Facts) refuseDeleting(kind *Kind, message, hint string) nsg.Finding {
	if len(f.Orphans) > 0 {
		return kind.Refusal(message, hint)
	}
	return kind.New(message, hint)
}

func guardMixed(f *Facts) []nsg.Finding {
	if !f.Owner.Mixed {
		return nil
	}
	return one(f.refuseDeleting(MixedOwnership,
		"The group has both inline and standalone rules, and each apply lets one kind delete the other.",
		"Run nsgtidy migrate --terraform "+f.folder()+" to make them all standalone."))
}

var applyRunning = Register(Kind{
	Code: "apply-running", Severity: nsg.SeverityNote, Guard: true,
	Title:   "An apply has not finished",
	Meaning: "The local state is locked, or holds a deposed rule of the group. With nothing to delete, it is a note.",
	Advice:  "Finish the apply. If none is running, remove the stale lock file.",
})

func guardApplyRunning(f *Facts) (findings []nsg.Finding) {
	if f.Owner.Locked {
		findings = append(findings, f.refuseDeleting(applyRunning,
			"The Terraform state is locked, so an apply may be running.",
			"Let the apply finish. If none is running, remove the stale lock file beside the state."))
	}
	if f.Owner.Deposed {
		findings = append(findings, f.refuseDeleting(applyRunning,
			"The Terraform state holds a deposed rule of this group, so an apply has not finished.",
			"Finish the apply."))
	}
	return findings
}

var unsafePrune = Register(Kind{
	Code: "unsafe-prune", Severity: nsg.SeverityError, Guard: true,
	Title: "`--prune` might take a declared rule",
	Meaning: "The HCL that made the group was not seen, nothing is declared for the group, or a source has " +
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
		doubt = "no source has the group itself, and whoever made it may have made them"
		hint = "Add the root module that declares the group with --terraform, or " + byName
	case !certainty.LacksNoRule():
		doubt = "the group's HCL was not seen, and may declare them"
		hint = "Pass the applied configuration folder as --terraform, or " + byName
	case len(f.Owner.Unapplied()) > 0:
		doubt = "the configuration has rules that are not applied yet, and may be these"
		hint = "Apply Terraform first, or " + byName
	case len(f.Declared) == 0:
		doubt = "nothing at all is declared for the group, so its rules may be declared elsewhere"
		hint = "Add the source that declares its rules with --terraform, or " + byName
	default:
		return nil
	}
	return one(unsafePrune.Refusal("--prune would delete "+names.List(pruned)+", but "+doubt+".", hint, pruned...))
}
