package report

import (
	"cmp"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

const newSinceBaseline = "new since the baseline"

// mostChanges limits the changes of one kind that a brief report lists. See [layout.isBrief].
const mostChanges = 8

func isNews(r *migrate.RulePlan) bool {
	return r.Since == migrate.SinceNew || r.Since == migrate.SinceChanged
}

// sinceText describes how a rule differs from the baseline. It returns "" unless the rule is new or changed.
func sinceText(r *migrate.RulePlan) string {
	switch r.Since {
	case migrate.SinceNew:
		return newSinceBaseline
	case migrate.SinceChanged:
		return phrase.JoinFilled(": ", "changed since the baseline", ruleChanges(r))
	}
	return ""
}

// ruleChanges lists the old and new values of a rule that changed since the baseline.
func ruleChanges(r *migrate.RulePlan) string {
	if r.News == nil {
		return ""
	}
	changes := lists.Map(r.News.Fields, fieldChange)
	if r.News.Status != r.Status {
		changes = append(changes, "status: "+string(r.News.Status)+" -> "+string(r.Status))
	}
	if r.News.WaiverEnded {
		changes = append(changes, "its waiver ended")
	}
	return phrase.JoinFilled("; ", changes...)
}

// baselineFacts lists the differences from the baseline by kind. In each kind, the most urgent NSGs come first.
func (l *layout) baselineFacts() (facts []fact) {
	goneLabel := "Gone"
	if len(l.runFailures()) > 0 { // the NSG may still exist, in a part that could not be read
		goneLabel = "Not seen"
	}
	var changes []mention
	for _, g := range l.GoneGroups {
		attached := l.shortened(mostPlaces)(attachments(g.Subnets, g.Interfaces))
		had := phrase.Count(len(g.Rules), "rule") + prefixed(", protected ", attached)
		changes = append(changes, change(goneLabel, "NSG "+g.ID.Name, g.ID.ResourceGroup, had))
	}
	findings := lists.Filter(l.Findings, func(f nsg.Finding) bool { return f.Code != "groups-gone" })
	changes = append(changes, newFindings("", findings)...)
	for _, g := range l.ordered {
		changes = append(changes, nsgChanges(l.places[g].NSG, g)...)
	}
	all := mergeMentions(changes, l.shortened(mostChanges))
	all = sortByLabel(all, "New", "Changed", goneLabel, "Gone", "Traffic", "Finding")
	for _, same := range lists.Partition(all, func(f fact) string { return f.Label }) {
		if more := len(same) - mostChanges; more > 0 && l.isBrief() {
			same = append(same[:mostChanges], fact{same[0].Label, phrase.Count(more, "more line") + " (see --full)"})
		}
		facts = append(facts, same...)
	}
	switch {
	case facts != nil:
	case l.unreadParts() != "":
		facts = []fact{{"Changed", "nothing in what could be read"}}
	case l.UncomparedRules > 0:
		facts = []fact{{"Changed", "nothing in what could be compared"}}
	default:
		facts = []fact{{"Changed", "nothing"}}
	}
	if l.UncomparedRules > 0 {
		rules := phrase.Count(l.UncomparedRules, "rule")
		facts = append(facts, fact{"Not compared", "the sensitive values of " + rules})
	}
	return facts
}

// change returns a mention such as "temp-ssh in shop-web (error: exposed)". The subject and container may be empty.
func change(label, subject, container, what string) mention {
	name := phrase.JoinFilled(" in ", subject, container)
	if name != "" {
		what = " (" + what + ")"
	}
	return mention{label: label, name: name, after: what}
}

func newFindings(nsgName string, findings []nsg.Finding) (changes []mention) {
	for _, f := range findings {
		if f.New {
			changes = append(changes, change("Finding", subject(f), nsgName, findingLabel(f)))
		}
	}
	return changes
}

func nsgChanges(nsgName string, g *migrate.GroupPlan) []mention {
	changes := newFindings(nsgName, g.Findings)
	add := func(label, rule, what string) { changes = append(changes, change(label, rule, nsgName, what)) }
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
	return changes
}
