package check

import (
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// This file says how far the declared rules are known, and what would show the rest.

var notInTerraform = Register(Kind{
	Code: "not-in-terraform", Severity: nsg.SeverityNote,
	Title:   "No source has the NSG",
	Meaning: "The NSG was chosen in another way, and none of the Terraform sources declares it or rules for it.",
	Advice:  "Add the source that declares it with `--terraform`.",
})

var ownershipUnproven = Register(Kind{
	Code: "ownership-unproven", Severity: nsg.SeverityNote,
	Title: "The declared rules are not known for sure",
	Meaning: "The NSG's Terraform code was not read or not fully evaluated, so a rule made by hand may look " +
		"declared, or a declared rule undeclared.",
	Advice: "Pass what the finding names: the configuration folder, its variables, or a plan.",
})

// howToReadCode says how to let the run see the NSG's own block.
func (f *Facts) howToReadCode() string {
	if f.Owner.Folder != "" && strings.HasPrefix(f.Owner.Resource.Address, "module.") {
		return "The NSG's module was not found. Run `terraform get` in " + f.Owner.Folder +
			", or check out the folder that the module's source names."
	}
	return "Pass the configuration folder as --terraform."
}

func noteCertainty(f *Facts) []nsg.Finding {
	isMirrored := func(c *declared.Claim) bool { return c.Kind == declared.Mirrored }
	switch f.Owner.Certainty {
	case declared.NotInSources:
		return one(notInTerraform.New("None of the Terraform sources has this NSG.",
			"Add the source that declares it with --terraform."))
	case declared.InlineIgnored:
		return one(ownershipUnproven.New(
			"The NSG's inline rules are under ignore_changes, so any live rule may be one of them.",
			"Only --orphan GLOB makes a rule an orphan here."))
	case declared.NamesFromVariables:
		if !f.has(classify.Orphan, classify.Unmanaged) {
			return nil
		}
		return one(ownershipUnproven.New(
			"The inline rules follow from variables, for which the last apply may have had other values.",
			"Only --orphan GLOB makes a rule an orphan here"+f.unlessPlan()+"."))
	case declared.GroupElsewhere:
		return one(ownershipUnproven.New(
			"The sources have rules for this NSG, but not the NSG itself, so only those rules count as declared.",
			"If another root module declares the NSG, add it with --terraform. "+
				"If none does, name its leftovers with --orphan GLOB."))
	case declared.NamesFromMirror:
		blocker := f.firstBlocker(isMirrored)
		return one(ownershipUnproven.New(
			"The inline rules are read from the state, where a refresh also puts rules that nobody declared."+
				blockedBy(blocker),
			f.howToEvaluate(blocker)))
	case declared.MirrorOnly:
		return one(ownershipUnproven.New(
			"No Terraform code was read for this NSG, so every rule that its state lists counts as declared.",
			f.howToReadCode()))
	case declared.StandaloneOnly:
		return one(ownershipUnproven.New(
			"No Terraform code was read for this NSG, so only its standalone rules count as declared, "+
				"with the values that the state has.",
			"It may have inline rules too. "+f.howToReadCode()))
	}
	return nil
}

// noteValuesFromState tells of the rules whose drift a refresh would hide, once for each cause.
func noteValuesFromState(f *Facts) []nsg.Finding {
	var blockers []declared.Expression
	rulesOf := map[declared.Expression][]string{}
	for r := range f.with(classify.Managed) {
		if r.Wanted.FromState == 0 || r.Wanted.Blocker == nil || r.Wanted.Kind == declared.Mirrored {
			continue // the rule's reason, or the note on the whole NSG, says it all
		}
		blocker := *r.Wanted.Blocker
		if rulesOf[blocker] == nil {
			blockers = append(blockers, blocker)
		}
		rulesOf[blocker] = append(rulesOf[blocker], r.Name)
	}
	var findings []nsg.Finding
	for _, blocker := range blockers {
		rules := rulesOf[blocker]
		findings = append(findings, ownershipUnproven.New(
			"Some values of "+names.InQuotes(rules...)+" are read from the state, "+
				"where a refresh also puts changes made by hand."+blockedBy(&blocker),
			f.howToEvaluate(&blocker), rules...))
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
	blocker := f.firstBlocker(func(c *declared.Claim) bool { return c.Name == "" && c.Kind == declared.Unapplied })
	hint := variableHint(blocker) + "Apply Terraform first, or pass a plan as --terraform."
	if f.Owner.Planned {
		hint = "Apply the plan first: it does not know these rules' names or NSGs either."
	}
	return one(notApplied.New("The configuration has rules whose names the state does not show yet: "+
		names.List(unapplied)+"."+blockedBy(blocker), hint))
}

var staleState = Register(Kind{
	Code: "stale-state", Severity: nsg.SeverityWarning,
	Title: "A state file may be out of date",
	Meaning: "The file is a `terraform.tfstate` in a folder whose code keeps the state in a remote backend. " +
		"Such a file is usually left over from before that backend.",
	Advice: "Pass the folder in place of the file. If the file is a fresh copy, give it another name.",
})

func warnOfStaleStates(f *Facts) []nsg.Finding {
	var findings []nsg.Finding
	for _, state := range f.Owner.StaleStates {
		finding := staleState.New(
			"The state file "+state+" may be stale: its folder keeps the state in a remote backend.",
			"Pass the folder as --terraform, so that the backend's state is read.")
		finding.Subject = state
		findings = append(findings, finding)
	}
	return findings
}

// firstBlocker returns the first expression that keeps one of some claims unknown, or nil.
func (f *Facts) firstBlocker(concerns func(*declared.Claim) bool) *declared.Expression {
	for i := range f.Owner.Claims {
		if claim := &f.Owner.Claims[i]; claim.Blocker != nil && concerns(claim) {
			return claim.Blocker
		}
	}
	return nil
}

// blockedBy is a sentence to follow another. It is empty for nil.
func blockedBy(blocker *declared.Expression) string {
	if blocker == nil {
		return ""
	}
	return " The value of " + blocker.String() + " is not known."
}

// variableHint is a sentence to precede another. It is empty unless a root variable lacks a value.
func variableHint(blocker *declared.Expression) string {
	switch {
	case blocker == nil || !blocker.IsVariable:
		return ""
	case blocker.HasVarFile:
		return "Add a value for " + blocker.Text + " to the variable file. "
	}
	return "Give the apply's variables with --var-file. "
}

// howToEvaluate says what would give an expression a value. It asks for nothing that the run was given.
func (f *Facts) howToEvaluate(blocker *declared.Expression) string {
	switch hint := variableHint(blocker); {
	case f.Owner.Planned:
		return "The plan does not settle this. Make a full plan, or write the value in the code."
	case hint != "":
		return hint + "Or pass a plan as --terraform too."
	}
	return "Pass a plan as --terraform too, since it has the values."
}

// howToShowCode says how to compare a rule with its code, where it rests on a state.
func (f *Facts) howToShowCode(claim *declared.Claim) string {
	switch {
	case claim.Origin.File == "":
		return f.howToReadCode()
	case claim.Blocker == nil && claim.Kind != declared.Mirrored:
		return "Take the rule's source and ports out of ignore_changes."
	}
	return strings.TrimSpace(blockedBy(claim.Blocker) + " " + f.howToEvaluate(claim.Blocker))
}

func (f *Facts) unlessPlan() string {
	if f.Owner.Planned {
		return ""
	}
	return ", unless you pass a plan as --terraform"
}
