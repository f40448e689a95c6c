package report

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// ruleDetails are the lines that text, Markdown and HTML show under a rule's reason.
var ruleDetails = []struct {
	lines func(*migrate.RulePlan) []string
	// always shows the detail on a terminal even under a rule that needs no decision.
	always bool
	// column, if set, adds a column of that name at the end of the CSV. Keep such details in their order.
	column string
}{
	{lines: drift},
	{lines: declaredBy},
	{lines: func(r *migrate.RulePlan) []string { return nonEmpty(approvalTerms(r.Keep)) }, always: true},
	{lines: func(r *migrate.RulePlan) []string { return nonEmpty(waiverText(r.Waived)) }},
	{lines: sinceText, always: true},
	{lines: leftBehind, always: true, column: "left_behind"},
	{lines: lastWritten},
}

// detailsOf returns a rule's details: all of them, or those that are always shown.
func detailsOf(r *migrate.RulePlan, all bool) (lines []string) {
	for _, detail := range ruleDetails {
		if all || detail.always {
			lines = append(lines, detail.lines(r)...)
		}
	}
	return lines
}

// groupFacts are the lines under an NSG's name. A fact without a value is left out.
func (l *layout) groupFacts(g *migrate.GroupPlan) []fact {
	facts := []fact{
		{"Subscription", g.ID.Subscription},
		{"Protects", l.shortened(protects(g), mostPlaces)},
		{"Flow logs", coverage(g.Coverage)},
		{"History", historyText(g)},
	}
	if l.medium == page && l.Command != "audit" {
		facts = append(facts, fact{"Outcome", string(g.Outcome)})
	}
	return withValues(append(facts, written(g)...))
}

// written says what a run did to an NSG.
func written(g *migrate.GroupPlan) []fact {
	facts := []fact{{"Deleted", spaced(g.Deleted)}, {"Restored", spaced(g.Restored)}, {"In flight", spaced(g.InFlight)}}
	if g.Outcome == migrate.Failed {
		facts = append(facts, fact{"Remaining", spaced(g.Remaining)})
	}
	return withValues(append(facts, fact{"Backup", g.Backup}))
}

// runFacts say what the report is about, and how it was made. A fact without a value is left out.
func (l *layout) runFacts() []fact {
	facts := append([]fact{{"Target", l.Target}}, l.sourceFacts()...)
	facts = append(facts, fact{"Config", l.shortened(l.Configs, mostInFull)}, fact{"Flow logs", l.loggedGroups()})
	if l.ContractsChecked > 0 {
		facts = append(facts, fact{"Contracts", fmt.Sprintf("%d checked", l.ContractsChecked)})
	}
	if l.Baseline != "" {
		facts = append(facts, fact{"Baseline", l.Baseline + ", made " + timestamp(l.BaselineTime)})
	}
	made := timestamp(l.Time) + " by nsgtidy " + l.ToolVersion
	return withValues(append(facts, fact{"Signed in", l.Principal}, fact{"Made", made}))
}

// panels are the further lists of facts about the whole run.
func (l *layout) panels() (panels []panel) {
	if !l.isBrief() {
		var contracts contractTable
		for _, g := range l.ordered {
			contracts.add(cmp.Or(l.places[g].NSG, g.ID.Name), g.ContractResults)
		}
		panels = contracts.panels()
	}
	if l.Baseline != "" {
		panels = append(panels, panel{"Since the baseline", l.baselineFacts()})
	}
	return panels
}

func withValues(facts []fact) []fact {
	return slices.DeleteFunc(facts, func(f fact) bool { return f.Value == "" })
}

// shortened lists the names, and in a brief report only the first few.
func (l *layout) shortened(names []string, most int) string {
	if l.isBrief() {
		return firstFew(names, most)
	}
	return spaced(names)
}

// protects names the subnets and network interfaces of an NSG.
func protects(g *migrate.GroupPlan) (names []string) {
	for _, id := range g.Subnets {
		names = append(names, "subnet "+path.Base(path.Dir(path.Dir(id)))+"/"+path.Base(id))
	}
	for _, id := range g.Interfaces {
		names = append(names, "interface "+path.Base(id))
	}
	return names
}

// loggedGroups says how many of a run's NSGs the flow logs cover. It is "" if none were read, or for one NSG.
func (r *Report) loggedGroups() string {
	asked := lists.Filter(r.Groups, func(g *migrate.GroupPlan) bool { return g.Coverage != nil })
	if len(asked) == 0 || len(r.Groups) == 1 {
		return ""
	}
	logged := lists.Filter(asked, func(g *migrate.GroupPlan) bool { return g.Coverage.Interfaces > 0 })
	return fmt.Sprintf("cover %d of %d NSGs", len(logged), len(r.Groups))
}

// historyText says once for an NSG why the Activity Log names no writer of some rules.
func historyText(g *migrate.GroupPlan) string {
	var rules grouping[string, string]
	for i := range g.Rules {
		if r := &g.Rules[i]; r.LastWrite == nil && r.LastWriteUnknown != "" {
			rules.add(r.LastWriteUnknown, r.Name)
		}
	}
	var texts []string
	for reason, names := range rules.all() {
		texts = append(texts, "last writer unknown for "+firstFew(names, mostPlaces)+": "+reason)
	}
	return strings.Join(texts, "; ")
}

func drift(r *migrate.RulePlan) (lines []string) {
	for _, d := range r.Drift {
		lines = append(lines, difference(d, "declared", "live"))
	}
	return lines
}

// declaredBy names each place in Terraform that declares or names a rule.
func declaredBy(r *migrate.RulePlan) (lines []string) {
	verb := "declared by "
	if r.Status == migrate.Unmanaged {
		verb = "named by "
	}
	for _, origin := range r.DeclaredBy {
		lines = append(lines, verb+origin.Address+" in "+cmp.Or(position(origin.File, origin.Line), origin.Source))
	}
	return lines
}

func leftBehind(r *migrate.RulePlan) []string {
	if r.LeftBehind == nil {
		return nil
	}
	return []string{r.LeftBehind.String()}
}

func lastWritten(r *migrate.RulePlan) []string {
	w := r.LastWrite
	switch {
	case w == nil:
		return nil
	case w.Action == nsg.RuleDeleted:
		return []string{fmt.Sprintf("deleted by %s on %s", writerName(w), w.At.Format(time.DateOnly))}
	}
	return []string{fmt.Sprintf("last written by %s on %s (%s)", writerName(w), w.At.Format(time.DateOnly), w.Action)}
}

// identityOwners names the usual owners of a managed identity, by their type of resource.
var identityOwners = map[string]string{
	"managedclusters":         "the AKS cluster",
	"virtualmachines":         "the virtual machine",
	"virtualmachinescalesets": "the scale set",
	"automationaccounts":      "the automation account",
	"workflows":               "the logic app",
	"sites":                   "the app",
	"policyassignments":       "the policy assignment",
	"userassignedidentities":  "the managed identity",
}

func writerName(w *nsg.LastWrite) string {
	// A resource's id ends in its type and its name.
	resource := strings.Split(w.ByResource, "/")
	switch n := len(resource); {
	case n > 1:
		owner := cmp.Or(identityOwners[strings.ToLower(resource[n-2])], "the managed identity of")
		return owner + " " + resource[n-1]
	case w.By == "":
		return "an unnamed caller"
	case w.ByKind == nsg.CallerManagedIdentity:
		return "the managed identity " + w.By
	case w.ByKind == nsg.CallerApplication:
		return "the application " + w.By
	}
	return w.By
}
