package report

import (
	"cmp"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

const newSinceBaseline = "new since the baseline"

// mostChanges is how many changes of one kind a brief report names.
const mostChanges = 8

func isNews(r *migrate.RulePlan) bool {
	return r.Since == migrate.SinceNew || r.Since == migrate.SinceChanged
}

// sinceText says how a rule differs from the baseline.
func sinceText(r *migrate.RulePlan) []string {
	switch r.Since {
	case migrate.SinceNew:
		return []string{newSinceBaseline}
	case migrate.SinceChanged:
		return []string{strings.Join(nonEmpty("changed since the baseline", ruleChanges(r)), ": ")}
	}
	return nil
}

// ruleChanges gives a changed rule's old and new values.
func ruleChanges(r *migrate.RulePlan) string {
	if r.News == nil {
		return ""
	}
	var changes []string
	for _, d := range r.News.Fields {
		changes = append(changes, fieldChange(d))
	}
	if r.News.Status != r.Status {
		changes = append(changes, "status: "+string(r.News.Status)+" -> "+string(r.Status))
	}
	if r.News.WaiverEnded {
		changes = append(changes, "its waiver ended")
	}
	return strings.Join(changes, "; ")
}

// baselineLabels are in the order of their facts.
var baselineLabels = []string{"New", "Changed", "Gone", "Not seen", "Traffic", "Finding"}

// baselineFacts say what differs from the baseline, the most urgent NSGs first.
func (l *layout) baselineFacts() []fact {
	// The key of a change is its label and what changed. The values are the places where it did.
	var changes grouping[fact, string]
	isPartial := len(l.runFailures()) > 0
	for _, g := range l.GoneGroups {
		label := "Gone"
		if isPartial { // the NSG may be in what could not be read
			label = "Not seen"
		}
		had := Count(len(g.Rules), "rule")
		if attached := protects(&migrate.GroupPlan{Subnets: g.Subnets, Interfaces: g.Interfaces}); attached != nil {
			had += ", protected " + l.shortened(attached, mostPlaces)
		}
		changes.add(fact{label, had}, "NSG "+g.ID.Name+" in "+g.ID.ResourceGroup)
	}
	addNewFindings(&changes, "", lists.Filter(l.Findings, func(f nsg.Finding) bool { return f.Code != "groups-gone" }))
	for _, g := range l.ordered {
		addGroupNews(&changes, l.places[g].NSG, g)
		addNewFindings(&changes, l.places[g].NSG, g.Findings)
		isPartial = isPartial || isUnread(g)
	}
	var facts []fact
	for _, label := range baselineLabels {
		facts = append(facts, l.changeFacts(&changes, label)...)
	}
	switch {
	case len(facts) > 0:
		return facts
	case isPartial:
		return []fact{{"Changed", "nothing in what could be read"}}
	}
	return []fact{{"Changed", "nothing"}}
}

// changeFacts gives a line to each change with the label. A brief report counts all but the first few.
func (l *layout) changeFacts(changes *grouping[fact, string], label string) (facts []fact) {
	for change, places := range changes.all() {
		if change.Label != label {
			continue
		}
		switch list := l.shortened(nonEmpty(places...), mostChanges); {
		case list == "":
		case label == "Traffic":
			change.Value = list + ": " + change.Value
		default:
			change.Value = list + " (" + change.Value + ")"
		}
		facts = append(facts, change)
	}
	if more := len(facts) - mostChanges; more > 0 && l.isBrief() {
		facts = append(facts[:mostChanges], fact{label, Count(more, "more line") + " (see --full)"})
	}
	return facts
}

func addNewFindings(changes *grouping[fact, string], nsgName string, findings []nsg.Finding) {
	for _, f := range findings {
		if f.New {
			changes.add(fact{"Finding", findingLabel(f)}, place{Subject: subject(f), NSG: nsgName}.String())
		}
	}
}

func addGroupNews(changes *grouping[fact, string], nsgName string, g *migrate.GroupPlan) {
	add := func(label, rule, what string) {
		changes.add(fact{label, what}, place{Subject: rule, NSG: nsgName}.String())
	}
	for i := range g.Rules {
		switch r := &g.Rules[i]; r.Since {
		case migrate.SinceNew:
			add("New", r.Name, string(r.Status)+": "+match(&r.Rule))
		case migrate.SinceChanged:
			add("Changed", r.Name, cmp.Or(ruleChanges(r), string(r.Status)))
		}
	}
	news := cmp.Or(g.News, &migrate.GroupNews{})
	for _, name := range g.Gone {
		what := "rule"
		if was, ok := nsg.Find(news.GoneRules, name); ok {
			what = match(&was)
		}
		add("Gone", name, what)
	}
	for _, c := range news.Traffic {
		add("Traffic", "", "the difference "+c.Description)
	}
	switch {
	case news.TrafficUnknown != "":
		add("Traffic", "", "not compared, as "+news.TrafficUnknown)
	case g.News != nil && len(news.Traffic) == 0:
		add("Traffic", "", "the difference changes no traffic")
	}
}
