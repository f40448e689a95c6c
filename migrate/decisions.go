package migrate

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/internal/config/sheet"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/sensitive"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/live"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// readDecisions adds the rows of the request's decision sheet to the policy. A cleanup then deletes only the
// rules marked "delete". Those rows also select the NSGs, unless the request selects them.
func (r *run) readDecisions(ctx context.Context) error {
	if r.Decisions == "" {
		return nil
	}
	file, err := readInput(ctx, sheet.Read, r.Decisions)
	if err != nil {
		return err
	}
	r.Policy.Decisions = file.Decisions
	r.Policy.SheetFile = r.Decisions
	r.Policy.OnlyDecided = r.command == "clean" || r.command == "explain" // explain predicts the cleanup
	if r.command != "clean" || r.NSGs.ChoosesNSGs() {
		return nil
	}
	r.listed = &live.ListedNSGs{Description: `the NSGs with a "delete" in ` + r.Decisions}
	deletions := lists.Filter(file.Decisions, func(row policy.Decision) bool { return row.Choice == policy.Delete })
	if len(deletions) == 0 {
		r.listed.Description = "none: no row of " + r.Decisions + ` has "delete" under "decision"`
	}
	nsgOf := func(row policy.Decision) nsg.ID { return row.NSG }
	r.listed.IDs = lists.UniqueBy(lists.Map(deletions, nsgOf), nsg.ID.Key)
	r.listed.Mentioned = lists.Map(file.Decisions, nsgOf)
	return nil
}

// heedWithdrawals reads a saved plan's decision sheet again, and updates each saved "delete" that has been taken
// back since. It looks from the working folder and from the plan's, and returns a note if it finds no sheet.
func heedWithdrawals(ctx context.Context, saved []policy.Decision, planDir string) ([]nsg.Finding, error) {
	if len(saved) == 0 {
		return nil, nil
	}
	found := lists.Filter([]string{saved[0].File, paths.From(planDir, saved[0].File)}, paths.IsFile)
	if len(found) == 0 {
		return []nsg.Finding{check.SheetNotFound(saved[0].File)}, nil
	}
	file, err := readInput(ctx, sheet.Read, found[0])
	if err != nil {
		return nil, err
	}
	today := policy.NewDecisions(file.Decisions)
	for i, was := range saved {
		switch row := today.Find(was.NSG, was.Rule); {
		case was.Choice != policy.Delete:
		case row == nil:
			saved[i].Choice = policy.Undecided
			saved[i].File = found[0]
		case row.Choice != policy.Delete:
			saved[i] = *row
		}
	}
	return nil, nil
}

// saveDecisions writes a row for each rule that needs a decision, the most urgent first.
func (r *Result) saveDecisions(path string) error {
	rowsByNSG := make([][]sheet.Row, len(r.Groups))
	parallel.For(len(r.Groups), runtime.GOMAXPROCS(0), func(i int) { rowsByNSG[i] = r.Groups[i].sheetRows() })
	read := map[nsg.ID]*GroupPlan{}
	for i, g := range r.Groups {
		if len(rowsByNSG[i]) > 0 && g.input.Live.GUID == "" && g.mask() != nil {
			return failure("the NSG "+g.ID.Name+" has sensitive values, and the export lacks its resourceGuid, "+
				"without which a sheet's fingerprints would give them away",
				"export with `az network nsg list` and no --query, read from Azure, or add --show-sensitive")
		}
		if g.wasClassified() {
			read[g.ID.Key()] = g
		}
	}
	// The sheet is read only now, since somebody may have filled in rows during the run.
	file, err := sheet.Open(path)
	if err != nil {
		return err
	}
	r.SavedDecisions = path
	r.Inputs = append(r.Inputs, path)
	// Drop an old row once its rule is deleted or declared. A kept or external rule may need its row again.
	return file.Save(slices.Concat(rowsByNSG...), func(earlier *policy.Decision) bool {
		g := read[earlier.NSG.Key()]
		return g == nil || slices.ContainsFunc(g.Rules, func(rule RulePlan) bool {
			return (rule.Status == Kept || rule.Status == External) && strings.EqualFold(rule.Name, earlier.Rule)
		})
	})
}

func (g *GroupPlan) sheetRows() []sheet.Row {
	var rules []nsg.Rule
	plans := map[string]*RulePlan{}
	mask := g.mask()
	for i, r := range g.Rules {
		// A row cannot mask a name or a priority, so skip the rule. It is still in Terraform, which controls it.
		if mask != nil && mask.Fields(r.Name).Has(nsg.FieldName|nsg.FieldPriority) {
			continue
		}
		// A rule that the sheet itself keeps gets a new row too, in case it has changed.
		isKeptBySheet := r.Status == Kept && r.Decision != nil && r.Decision.Choice == policy.Keep
		if r.Status == Orphan || r.Status == Unmanaged || isKeptBySheet {
			rules = append(rules, r.Rule)
			plans[r.Name] = &g.Rules[i]
		}
	}
	if len(rules) == 0 {
		return nil
	}
	var rows []sheet.Row
	for i, advice := range check.Advise(g.facts(), rules, func(r nsg.Rule) *nsg.Usage { return plans[r.Name].Usage }) {
		r := plans[rules[i].Name]
		texts := sheet.Texts{
			Why:         advice.Why,
			Does:        fmt.Sprintf("%s %s, priority %d", r.Access, traffic.Describe(r.Rule), r.Priority),
			Description: r.Description,
			IfDeleted:   advice.IfDeleted,
			Usage:       advice.Usage,
			LastWrite:   r.LastWriteUnknown,
		}
		if w := r.LastWrite; w != nil {
			writer := cmp.Or(w.ByResource, w.By, "an unnamed caller")
			texts.LastWrite = fmt.Sprintf("%s on %s by %s", w.Action, w.At.Format(time.DateOnly), writer)
		}
		if r.LeftBehind != nil {
			texts.GitHistory = r.LeftBehind.String()
		}
		if mask != nil {
			texts = sensitive.Apply(mask, texts)
		}
		rows = append(rows, sheet.Row{
			NSG: g.ID, Rule: r.Rule, Proposal: advice.Proposal, Texts: texts, Shown: advice.Shown,
			GUID: g.input.Live.GUID, IsMasked: mask != nil, Urgency: g.urgencyOf(r, advice.Proposal),
		})
	}
	return rows
}

// urgencyOf ranks the rules that expose a port highest, and then the rules that can simply be deleted.
func (g *GroupPlan) urgencyOf(r *RulePlan, proposal policy.Choice) int {
	switch {
	case len(r.Exposes) > 0 && g.input.Live.MayBeAttached():
		return 3
	case len(r.Exposes) > 0:
		return 2
	case proposal == policy.Delete:
		return 1
	}
	return 0
}
