package report

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// pageSection returns an NSG's complete section, for HTML and Markdown.
func (l *layout) pageSection(g *migrate.GroupPlan) section {
	s := section{
		Name: g.ID.Name, ResourceGroup: g.ID.ResourceGroup, Tally: summarize(g).tally(),
		Quiet: !l.needsAttention(g), Essential: len(writeFacts(g)) > 0 || len(l.Groups) == 1,
		Facts: l.nsgFacts(g), Advice: l.adviceOn(g, g.Rules),
		Topics: topicForEach(l.forCommand(nsgEntries(topicPlace{}, g, g.Findings))),
	}
	for _, name := range slices.Sorted(maps.Keys(g.Tags)) {
		s.Facts = append(s.Facts, fact{"Tag", name + " = " + g.Tags[name]})
	}
	if len(g.Rules) == 0 {
		return s
	}
	s.Tables = []table{l.pageTable(g)}
	if reach, ok := l.Reach[g.ID]; ok {
		s.Ports = drawPorts(reach)
	}
	return s
}

func (l *layout) pageTable(g *migrate.GroupPlan) table {
	t := table{
		Titles: []string{"Status", "Priority", "Rule", "Match", "Reason", l.effectTitle()},
		Rows:   make([]row, len(g.Rules)), HasDays: g.Coverage != nil,
	}
	if t.HasDays {
		t.Titles = append(t.Titles, "Usage")
	}
	for i := range g.Rules {
		r := &g.Rules[i]
		cells := []cell{
			{Text: string(r.Status), Tone: tone(r.Status), Notes: nonEmpty(action(g, r))},
			{Text: strconv.Itoa(r.Priority)},
			{Text: r.Name, Notes: nonEmpty(description(r))},
			{Text: match(&r.Rule)},
			{Text: r.Reason, Notes: ruleDetails(r, true)},
			{Text: effect(g, r), Notes: nonEmpty(example(r.Change))},
		}
		if t.HasDays {
			usage := cell{Text: usageText(r.Usage), Notes: nonEmpty(topTraffic(r.Usage))}
			usage.Days = drawDays(g.Coverage, r.Usage)
			cells = append(cells, usage)
		}
		t.Rows[i].Cells = cells
	}
	return t
}

// effectTitle returns the title of the column that shows each rule's effect on traffic.
func (r *Report) effectTitle() string {
	if r.Command == "restore" {
		return "If restored"
	}
	return "If deleted"
}

// terminalSection returns an NSG's section for text. It shows the given rules, in one table for each direction.
func (l *layout) terminalSection(g *migrate.GroupPlan, rules []migrate.RulePlan) section {
	s := section{
		Name: g.ID.Name, ResourceGroup: g.ID.ResourceGroup,
		Facts: l.nsgFacts(g), Advice: l.adviceOn(g, rules), Lists: trafficLists(g, rules),
	}
	for i := range rules {
		r := &rules[i]
		if i == 0 || r.Direction != rules[i-1].Direction {
			farEnd, _ := endWords(r.Direction)
			titles := []string{"", "", "", "", farEnd}
			s.Tables = append(s.Tables, table{Heading: string(r.Direction) + " rules", Titles: titles})
		}
		last := &s.Tables[len(s.Tables)-1]
		last.Rows = append(last.Rows, l.terminalRow(r))
	}
	return s
}

func (l *layout) terminalRow(r *migrate.RulePlan) row {
	what := service(&r.Rule, l.isBrief())
	if r.Access == nsg.Deny {
		what = "deny " + what
	}
	// Who declared or wrote a rule matters only where someone must decide about it.
	inFull := l.Full || !isSettled(r)
	notes := append(ruleDetails(r, inFull), nonEmpty(usageText(r.Usage))...)
	if inFull {
		notes = slices.Concat(nonEmpty(description(r)), notes, nonEmpty(topTraffic(r.Usage)))
	}
	return row{Settled: !needsDecision(r), Cells: []cell{
		{Text: string(r.Status), Tone: tone(r.Status)},
		{Text: fmt.Sprintf("%4d", r.Priority)},
		{Text: r.Name},
		{Text: what},
		{Text: ends(&r.Rule, l.isBrief())},
		{Text: r.Reason, Notes: notes},
	}}
}

// trafficLists returns lists of how the run would change traffic, and how deleting each unmanaged rule would.
func trafficLists(g *migrate.GroupPlan, rules []migrate.RulePlan) (lists []bulletList) {
	orphans := withStatus(rules, migrate.Orphan)
	if len(orphans) > 0 {
		lists = append(lists, bulletList{"Traffic, with the orphans deleted", effects(g, orphans)})
	} else if len(g.Traffic) > 0 {
		restored := bulletList{Heading: "Traffic, with the rules restored"}
		for _, c := range g.Traffic {
			restored.Items = append(restored.Items, item{Text: c.After + ": " + c.Description})
		}
		lists = append(lists, restored)
	}
	if unmanaged := withStatus(rules, migrate.Unmanaged); len(unmanaged) > 0 {
		const title = "Effect of deleting each unmanaged rule (the cleanup does not delete these)"
		lists = append(lists, bulletList{title, effects(g, unmanaged)})
	}
	return lists
}

// effects returns an item for each rule whose deletion may change traffic, and one item for all the other rules.
func effects(g *migrate.GroupPlan, rules []migrate.RulePlan) (items []item) {
	var harmless []string
	for i := range rules {
		r := &rules[i]
		switch {
		case r.Effect == nsg.EffectNone:
			harmless = append(harmless, r.Name)
		case r.Status == migrate.Orphan:
			items = append(items, item{Text: r.Name + ": " + effect(g, r), Tone: "change", Note: example(r.Change)})
		default:
			items = append(items, item{Text: r.Name + ": " + effect(g, r)})
		}
	}
	if len(harmless) > 0 {
		items = append(items, item{Text: spaced(harmless) + ": no change", Tone: tone(nsg.EffectNone)})
	}
	return items
}

// adviceOn returns the advice for the rules, each paragraph prefixed with its status and without repeats.
func (l *layout) adviceOn(g *migrate.GroupPlan, rules []migrate.RulePlan) (all []paragraph) {
	for i := range rules {
		advice := l.ruleAdvice(g, &rules[i])
		if advice.Text == "" {
			continue
		}
		advice.Text = string(rules[i].Status) + ": " + advice.Text
		if !slices.ContainsFunc(all, func(p paragraph) bool { return p.Text == advice.Text }) {
			all = append(all, advice)
		}
	}
	return all
}

// ruleAdvice says what to do about a rule. The text does not name the rule, so that rules of one status can
// share it. It is empty for an orphan, which the report's next steps cover.
func (l *layout) ruleAdvice(g *migrate.GroupPlan, r *migrate.RulePlan) paragraph {
	switch {
	case l.Command == "restore" || !needsDecision(r) || r.Status == migrate.Orphan:
		return paragraph{}
	case r.Status == migrate.Drifted:
		return step("Apply Terraform to put the declared values back, or change the code to the live values.")
	case r.Status == migrate.Missing:
		return step("Apply Terraform to create the rule, or remove the rule from the code.")
	case len(r.DeclaredBy) > 0 && r.DeclaredBy[0].File == "":
		return step("A Terraform state or plan names this rule, so no flag deletes it. " +
			"If that source is out of date, leave it out.")
	case len(r.DeclaredBy) > 0:
		return step("Terraform code names this rule, so no flag deletes it. " +
			"Apply that code, or pass its folder with --terraform.")
	}
	glob := g.Scope().Placeholder() + "NAME"
	choices := "Keep a rule with --keep " + glob + ", or let clean delete it with --orphan " + glob + "."
	adopt := " To declare it in Terraform, run:"
	adoptFlags := []string{"--adopt", glob}
	switch {
	case l.Resumed: // a saved plan cannot be changed, so this advice would not apply
		return paragraph{}
	case r.Decision != nil && r.Decision.Choice == "adopt":
		choices = "A rule is marked adopt in " + r.Decision.File + "."
		adopt = " To write its Terraform code, run:"
		adoptFlags = []string{"--decisions", nsg.PathWord(r.Decision.File)}
	case l.Decisions != "":
		return step("In " + l.Decisions + ", write delete, keep or adopt for each rule. " +
			"If a rule has no row, save the sheet again with audit --save-decisions.")
	case len(l.Sources) == 0 && !hasDeclaredRules(g):
		return step("Pass --terraform to learn which rules are declared. " + choices)
	}
	sources := l.sources.of(g.ID)
	for _, source := range sources {
		declaresNSG := len(g.DeclaredBy) > 0 && g.DeclaredBy[0].Source == source.Name
		if declaresNSG && source.Rewritable {
			return step(choices+adopt, source.MigrateCommand(adoptFlags...))
		}
	}
	if len(g.DeclaredBy) == 0 {
		command := []string{"nsgtidy", "import", "--into", "DIR", "-g", "RESOURCE_GROUP", "--nsg-name", "NSG"}
		for _, source := range sources { // import leaves out the rules that they declare
			command = append(command, "--terraform", nsg.PathWord(source.Path))
		}
		return step(choices+" To declare an NSG that no root module has, with its rules, run:", command)
	}
	return step(choices)
}
