package check

import (
	"al.essio.dev/pkg/shellescape"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// This file says what could not be seen of who owns an undeclared rule.

var historyMissing = Register(Kind{
	Code: "history-missing", Severity: nsg.SeverityNote,
	Title: "Git history cannot show who owns a duplicate",
	Meaning: "A duplicate of a managed rule is an orphan only if an earlier commit declared it inline. " +
		"Some of the history was not read, as in a shallow clone, so the rule is left alone.",
	Advice: "Run in a full clone. If no other tool or team writes to the NSG, add `--duplicates`.",
})

func noteMissingHistory(f *Facts) []nsg.Finding {
	history := f.Owner.History
	var duplicates []string
	for r := range f.with(classify.Unmanaged) {
		if r.SupersededBy != "" && r.LeftBehind == nil {
			duplicates = append(duplicates, r.Name)
		}
	}
	if history.Gap == "" || len(duplicates) == 0 {
		return nil
	}
	hint := "If you know that the duplicates are leftovers, add --duplicates."
	if history.GapHint != "" {
		hint = history.GapHint + ". " + hint
	}
	message := "Git history cannot show whether this code left the duplicates behind: " + history.Gap + "."
	return one(historyMissing.New(message, hint, duplicates...))
}

var otherRoots = Register(Kind{
	Code: "other-roots", Severity: nsg.SeverityNote, Guard: true,
	Title: "Another root module may declare a rule",
	Meaning: "Another root module or a var-file cannot be read, or a root has a rule of unknown name that may be " +
		"in this NSG. It is a note, unless `--prune` or `--duplicates` would delete a rule there.",
	Advice: "Add that root with `--terraform`, leave it out with `--terraform '!PATH'`, " +
		"or name the rules with `--orphan`.",
})

func guardOtherRoots(f *Facts) []nsg.Finding {
	if len(f.Owner.Doubts) == 0 || len(f.Unexplained()) == 0 {
		return nil
	}
	var findings []nsg.Finding
	picked := f.OrphansBy(classify.Duplicate, classify.Pruned)
	for _, doubt := range f.Owner.Doubts {
		finding := OtherRoot(doubt)
		if len(picked) > 0 {
			finding = otherRoots.Refusal(finding.Message+" It may be one that would be deleted: "+
				names.InQuotes(picked...)+".", finding.Hint+" Or name each rule with --orphan.", picked...)
			finding.Subject = doubt.Root
		}
		findings = append(findings, finding)
	}
	return findings
}

// OtherRoot is the note on a root module that may declare any of an NSG's undeclared rules.
func OtherRoot(doubt declared.Doubt) nsg.Finding {
	leaveOut := ", or leave it out with --terraform " + shellescape.Quote("!"+doubt.Root)
	if doubt.Root == "." { // that pattern would leave out every root below too
		leaveOut = ""
	}
	finding := otherRoots.New("The root module "+doubt.Root+" may declare a rule in this NSG: "+doubt.Why+".",
		"Read its state by adding --terraform "+shellescape.Quote(doubt.Root)+leaveOut+".")
	if doubt.IsVarFile {
		finding = otherRoots.New(
			"A var-file cannot be read, so another environment may declare a rule in this NSG: "+doubt.Why+".",
			"Correct the file"+leaveOut+".")
	}
	finding.Subject = doubt.Root
	return finding
}
