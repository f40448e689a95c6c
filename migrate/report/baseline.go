package report

import (
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// The values of [migrate.RulePlan.Since] that mean news.
const (
	sinceNew     = "new"
	sinceChanged = "changed"
)

// mostChanges is how many changes of one kind are named.
const mostChanges = 8

// IsNews reports whether a rule is new or changed since the baseline.
func IsNews(r migrate.RulePlan) bool { return r.Since == sinceNew || r.Since == sinceChanged }

// changeList holds the places that changed, under their status or finding, so
// that many of one kind hide no other kind.
type changeList struct {
	kinds  []string
	places map[string][]place
}

func (l *changeList) add(kind string, at place) {
	if l.places == nil {
		l.places = map[string][]place{}
	}
	if l.places[kind] == nil {
		l.kinds = append(l.kinds, kind)
	}
	l.places[kind] = append(l.places[kind], at)
}

// String gives the list as in "a, b (orphan); c (drifted)".
func (l *changeList) String() string {
	var parts []string
	for _, kind := range l.kinds {
		if places := listPlaces(l.places[kind], mostChanges); places != "" {
			kind = places + " (" + kind + ")"
		}
		parts = append(parts, kind)
	}
	return strings.Join(parts, "; ")
}

// changes says what is different from the baseline, the most urgent groups first.
func (r *Report) changes() []fact {
	d := r.newDigest()
	var added, changed, findings changeList
	var gone []place
	noteFindings := func(g *migrate.GroupPlan, all []nsg.Finding) {
		for _, f := range all {
			if f.New {
				findings.add(findingLabel(f)+": "+f.Code, d.place(g, subject(f)))
			}
		}
	}
	noteFindings(nil, r.Findings)
	for _, g := range r.byUrgency() {
		noteFindings(g, g.Findings)
		for _, rule := range g.Rules {
			switch rule.Since {
			case sinceNew:
				added.add(string(rule.Status), d.place(g, rule.Name))
			case sinceChanged:
				changed.add(string(rule.Status), d.place(g, rule.Name))
			}
		}
		for _, name := range g.Gone {
			gone = append(gone, d.place(g, name))
		}
	}
	facts := slices.DeleteFunc([]fact{
		{"New", added.String()}, {"Changed", changed.String()},
		{"Gone", listPlaces(gone, mostChanges)}, {"Findings", findings.String()},
	}, func(f fact) bool { return f.Value == "" })
	switch {
	case len(facts) > 0:
		return facts
	case r.isPartial():
		return []fact{{"Changed", "nothing in what could be read"}}
	}
	return []fact{{"Changed", "nothing"}}
}

// isPartial reports whether anything that was asked for could not be read.
func (r *Report) isPartial() bool {
	return len(r.failures()) > 0 || slices.ContainsFunc(r.Groups, isUnread)
}

// newsSentence counts what the baseline lacks, which is all that can fail the audit.
func (r *Report) newsSentence() string {
	var rules, findings int
	for _, g := range r.Groups {
		for _, rule := range g.Rules {
			if IsNews(rule) {
				rules++
			}
		}
	}
	for _, f := range r.AllFindings() {
		if f.New {
			findings++
		}
	}
	switch {
	case rules+findings > 0:
		return "New or changed since the baseline: " + Count(rules, "rule") + " and " + Count(findings, "finding") + "."
	case r.isPartial():
		return "Nothing that could be read is new since the baseline."
	}
	return "Nothing is new since the baseline."
}
