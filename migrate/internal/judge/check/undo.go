package check

import (
	"fmt"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var noUndo = Register(Kind{
	Code: "no-undo", Severity: nsg.SeverityError, Guard: true,
	Title:   "An orphan's deletion could not be undone",
	Meaning: "It has a prefix with host bits, such as `10.0.0.68/27`, which Azure no longer accepts.",
	Advice:  "Correct the rule first, or `--keep` it.",
})

var undoUnsure = Register(Kind{
	Code: "undo-unsure", Severity: nsg.SeverityNote,
	Title:   "`restore` may not be able to put an orphan back",
	Meaning: "The rule is live, but Azure refuses a new rule with such a name or such values.",
	Advice:  "If you may need the undo, correct the rule first, or `--keep` it. The backup has its values either way.",
})

// guardUndo refuses to delete what restore could not put back.
func guardUndo(f *Facts) (findings []nsg.Finding) {
	for r := range f.with(classify.Orphan) {
		flaws := Flaws(r.Whole())
		if i := slices.IndexFunc(flaws, isHostBits); i >= 0 {
			const format = "restore could not put %q back. Azure refuses such a rule today: %s."
			hint := "Correct the rule first, or spare it with --keep " + names.Quote(r.Name) + "."
			findings = append(findings, noUndo.Refusal(fmt.Sprintf(format, r.Name, flaws[i].Clause), hint, r.Name))
		}
	}
	return findings
}

func isHostBits(f Flaw) bool { return f.hasHostBits }

func noteUndoUnsure(_ *Facts, r *classify.Rule) *nsg.Finding {
	if r.Status != classify.Orphan {
		return nil
	}
	flaws := Flaws(r.Whole())
	if len(flaws) == 0 || slices.ContainsFunc(flaws, isHostBits) {
		return nil
	}
	const format = "restore may not be able to put %q back. Azure refuses such a rule today: %s."
	hint := "If you may need the undo, spare it with --keep " + names.Quote(r.Name) + "."
	return new(undoUnsure.New(fmt.Sprintf(format, r.Name, flaws[0].Clause), hint, r.Name))
}
