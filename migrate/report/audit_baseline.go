package report

import (
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// The values of [migrate.RulePlan.Since] that mean news.
const (
	sinceNew     = "new"
	sinceChanged = "changed"
)

const newSinceBaseline = "new since the baseline"

// mostChanges is how many changes of one kind a brief report names.
const mostChanges = 8

func isNews(r *migrate.RulePlan) bool { return r.Since == sinceNew || r.Since == sinceChanged }

// sinceText says how a rule differs from the baseline.
func sinceText(r *migrate.RulePlan) []string {
	if !isNews(r) {
		return nil
	}
	return []string{r.Since + " since the baseline"}
}

// baselineFacts say what differs from the baseline, the most urgent NSGs first. Each kind of
// change has its own line, so that many of one kind hide no other kind.
func (l *layout) baselineFacts() (facts []fact) {
	var changes grouping[fact, string]
	add := func(g *migrate.GroupPlan, subject string, kind fact) {
		changes.add(kind, place{Subject: subject, NSG: l.places[g].NSG}.String())
	}
	addFindings := func(g *migrate.GroupPlan, findings []nsg.Finding) {
		for _, f := range findings {
			if f.New {
				add(g, subject(f), fact{"Finding", findingLabel(f)})
			}
		}
	}
	addFindings(nil, l.Findings)
	for _, g := range l.ordered {
		for i := range g.Rules {
			switch r := &g.Rules[i]; r.Since {
			case sinceNew:
				add(g, r.Name, fact{"New", string(r.Status)})
			case sinceChanged:
				add(g, r.Name, fact{"Changed", string(r.Status)})
			}
		}
		for _, name := range g.Gone {
			add(g, name, fact{"Gone", "rule"})
		}
		addFindings(g, g.Findings)
	}
	for f, places := range changes.all() {
		if list := l.shortened(nonEmpty(places...), mostChanges); list != "" {
			f.Value = list + " (" + f.Value + ")"
		}
		facts = append(facts, f)
	}
	switch {
	case len(facts) > 0:
		return facts
	case len(l.runFailures()) > 0 || slices.ContainsFunc(l.Groups, isUnread):
		return []fact{{"Changed", "nothing in what could be read"}}
	}
	return []fact{{"Changed", "nothing"}}
}
