package check

import (
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// This file reports how completely the declared rules are known, and which further input would help.

var notInTerraform = Register(Kind{
	Code: "not-in-terraform", Severity: nsg.SeverityNote,
	Title:   "No source has the NSG",
	Meaning: "A flag such as `--all` chose the NSG, and no Terraform source declares the NSG or any of its rules.",
	Advice:  "Add the source that declares it with `--terraform`.",
})

var ownershipUnproven = Register(Kind{
	Code: "ownership-unproven", Severity: nsg.SeverityNote,
	Title: "The declared rules are not known for sure",
	Meaning: "The NSG's Terraform code was not read or not fully evaluated, so a rule made by hand may look " +
		"declared, or a declared rule undeclared.",
	Advice: "Pass what the finding names: the configuration folder, its variables, or a plan.",
})

func noteCertainty(f *Facts) []nsg.Finding {
	const onlyByName = "Only --orphan GLOB makes a rule an orphan here"
	const noCode = "No Terraform code was read for this NSG, so "
	note := func(message, hint string) []nsg.Finding { return one(ownershipUnproven.New(message, hint)) }
	switch f.Owner.Certainty {
	case declared.NotInSources:
		return one(notInTerraform.advised("None of the Terraform sources has this NSG."))
	case declared.InlineIgnored:
		return note("The NSG's inline rules are under ignore_changes, so any live rule may be one of them.",
			onlyByName+".")
	case declared.NamesFromVariables:
		if len(f.with(classify.Orphan, classify.Unmanaged)) > 0 {
			return note("The inline rules follow from variables, for which the last apply may have had other values.",
				onlyByName+unlessPlan(&f.Owner)+".")
		}
	case declared.GroupElsewhere:
		return note("The sources have rules for this NSG, but not the NSG itself, so only those count as declared.",
			"If another root module declares the NSG, add it with --terraform. "+
				"If none does, name its leftovers with --orphan GLOB.")
	case declared.NamesFromMirror:
		blocker := firstBlocker(&f.Owner, func(c *declared.Claim) bool { return c.Kind == declared.Mirrored })
		return note("The inline rules are read from the state, where a refresh also puts rules that nobody declared."+
			blockedBy(blocker), howToEvaluate(&f.Owner, blocker))
	case declared.MirrorOnly:
		return note(noCode+"every rule that its state lists counts as declared.", howToReadCode(&f.Owner))
	case declared.StandaloneOnly:
		return note(noCode+"only its standalone rules count as declared, with the values that the state has.",
			"It may have inline rules too. "+howToReadCode(&f.Owner))
	}
	return nil
}

// noteValuesFromState reports the managed rules with values read from the state, where a refresh would hide
// drift. It returns one note for each expression that could not be evaluated.
func noteValuesFromState(f *Facts) (findings []nsg.Finding) {
	var blocked []*classify.Rule
	for i := range f.Rules {
		// For any other rule, its reason or the note on the whole NSG says enough.
		r := &f.Rules[i]
		if r.Status == classify.Managed && r.Wanted.FromState != 0 && r.Wanted.Blocker != nil &&
			r.Wanted.Kind != declared.Mirrored {
			blocked = append(blocked, r)
		}
	}
	blockerOf := func(r *classify.Rule) declared.Expression { return *r.Wanted.Blocker }
	for _, alike := range lists.Partition(blocked, blockerOf) {
		rules := lists.Map(alike, func(r *classify.Rule) string { return r.Name })
		blocker := alike[0].Wanted.Blocker
		findings = append(findings, ownershipUnproven.New(
			"Some values of "+phrase.InQuotes(rules...)+" are read from the state, "+
				"where a refresh also puts changes made by hand."+blockedBy(blocker),
			howToEvaluate(&f.Owner, blocker), rules...))
	}
	return findings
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
	blocker := firstBlocker(&f.Owner,
		func(c *declared.Claim) bool { return c.Name == "" && c.Kind == declared.Unapplied })
	hint := variableHint(blocker) + "Apply Terraform first, or pass a plan as --terraform."
	if f.Owner.Planned {
		hint = "Apply the plan first: it does not know these rules' names or NSGs either."
	}
	return one(notApplied.New("The configuration has rules whose names the state does not show yet: "+
		phrase.List(unapplied)+"."+blockedBy(blocker), hint))
}

var staleState = Register(Kind{
	Code: "stale-state", Severity: nsg.SeverityWarning,
	Title: "A state file may be out of date",
	Meaning: "The file is a `terraform.tfstate` in a folder whose code keeps the state in a remote backend. " +
		"Such a file is usually left over from before that backend.",
	Advice: "Pass the folder in place of the file. If the file is a fresh copy, give it another name.",
})

func warnOfStaleStates(f *Facts) []nsg.Finding {
	return lists.Map(f.Owner.StaleStates, func(state string) nsg.Finding {
		return staleState.New("The state file "+state+" may be stale: its folder keeps the state in a remote backend.",
			"Pass the folder as --terraform, so that the backend's state is read.").About(state)
	})
}

var historyMissing = Register(Kind{
	Code: "history-missing", Severity: nsg.SeverityNote,
	Title: "Git history cannot show who owns a duplicate",
	Meaning: "A duplicate of a managed rule is an orphan only if an earlier commit declared it inline. Some of the " +
		"Git history could not be read, as in a shallow clone, so the rule stays.",
	Advice: "Run in a full clone. If no other tool or team writes to the NSG, add `--duplicates`.",
})

func noteMissingHistory(f *Facts) []nsg.Finding {
	history := f.Owner.History
	duplicates := namesWhere(f.with(classify.Unmanaged),
		func(r *classify.Rule) bool { return r.SupersededBy != "" && r.LeftBehind == nil })
	if history.Gap == "" || len(duplicates) == 0 {
		return nil
	}
	const otherWay = "If you know that the duplicates are leftovers, add --duplicates."
	message := "Git history cannot show whether this code left the duplicates behind: " + history.Gap + "."
	return one(historyMissing.New(message, phrase.JoinFilled(". ", history.GapHint, otherWay), duplicates...))
}

// firstBlocker returns the first expression that could not be evaluated in the claims that pass a test, or nil.
func firstBlocker(owner *declared.Ownership, test func(*declared.Claim) bool) *declared.Expression {
	for i := range owner.Claims {
		if claim := &owner.Claims[i]; claim.Blocker != nil && test(claim) {
			return claim.Blocker
		}
	}
	return nil
}

// blockedBy returns a sentence, with a space before it, that names an expression. It returns "" for nil.
func blockedBy(blocker *declared.Expression) string {
	if blocker == nil {
		return ""
	}
	return " The value of " + blocker.String() + " is not known."
}

// variableHint returns a sentence, with a space after it, if a root variable lacks a value.
func variableHint(blocker *declared.Expression) string {
	switch {
	case blocker == nil || !blocker.IsVariable:
		return ""
	case blocker.HasVarFile:
		return "Add a value for " + blocker.Text + " to the variable file. "
	}
	return "Give the apply's variables with --var-file or, for several root modules or workspaces, " +
		"as environments in .nsgtidy.yaml. "
}

// howToEvaluate returns a hint on how to give an expression a value. It never asks for input that the run already has.
func howToEvaluate(owner *declared.Ownership, blocker *declared.Expression) string {
	switch {
	case owner.Planned:
		return "The plan does not settle this. Make a full plan, or write the value in the code."
	case variableHint(blocker) != "":
		return variableHint(blocker) + "Or pass a plan as --terraform too."
	}
	return "Pass a plan as --terraform too, since it has the values."
}

// howToReadCode returns a hint on how to let nsgtidy read the NSG's HCL block.
func howToReadCode(owner *declared.Ownership) string {
	if owner.Folder != nil && strings.HasPrefix(owner.Resource.Address, "module.") {
		return "The NSG's module was not found. Run `terraform get` in " + owner.Folder.Path +
			", or check out the folder that the module's source names."
	}
	return "Pass the configuration folder as --terraform."
}

// howToShowCode returns a hint on how to have a rule compared with its code, rather than with values from a state.
func howToShowCode(owner *declared.Ownership, claim *declared.Claim) string {
	switch {
	case claim.Origin.File == "":
		return howToReadCode(owner)
	case claim.Blocker == nil && claim.Kind != declared.Mirrored:
		return "Take the rule's source and ports out of ignore_changes."
	}
	return strings.TrimSpace(blockedBy(claim.Blocker) + " " + howToEvaluate(owner, claim.Blocker))
}

func unlessPlan(owner *declared.Ownership) string {
	if owner.Planned {
		return ""
	}
	return ", unless you pass a plan as --terraform"
}
