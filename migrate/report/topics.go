package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// A topic shows at most this many entries, and an entry this many further places.
const (
	mostFindingEntries    = 3
	mostRuleEntries       = 6
	mostEntriesOfOneGroup = 10
	mostPlaces            = 3
)

// A tone is a severity, a status or waivedTone. It gives a colour and a rank.
const waivedTone = "waived"

// tones are in the order of what to read first. Those from "note" on need no decision.
var tones = []string{"error", "warning", "drifted", "missing", "unmanaged", "orphan", "note", waivedTone}

func findingTone(f nsg.Finding) string {
	if f.Waived != nil {
		return waivedTone
	}
	return string(f.Severity)
}

// A topic is one code of finding, or one status, with all its occurrences.
type topic struct {
	// Label is as in "error: exposed" or "unmanaged".
	Label, Tone string
	Entries     []*entry

	// most is how many entries may be shown, or 0 for all. The others are in leftOut.
	most    int
	leftOut []*entry
	// byLikeness finds the entry that an occurrence belongs to. It is nil if none is to join another.
	byLikeness map[string]*entry
}

// An entry describes one occurrence in full, and names those that are like it.
type entry struct {
	Text    string
	Details []string
	Hint    string
	// New is set if a baseline lacks the occurrences.
	New    bool
	Places []place
}

// A place is a rule or another subject, a group, or a subject in a group.
type place struct {
	Subject string
	Group   *migrate.GroupPlan
	// GroupName is empty where the group goes without saying.
	GroupName string
}

func (p place) String() string { return strings.Join(nonEmpty(p.Subject, p.GroupName), " in ") }

// Sentence is the entry's text, after the group that it is about.
func (e *entry) Sentence() string {
	return strings.Join(nonEmpty(e.Places[0].GroupName, e.Text), ": ")
}

// Likewise names the other places of an entry, or is "" if it has none.
func (e *entry) Likewise() string {
	first, others := e.Places[0], e.Places[1:]
	if len(others) == 0 {
		return ""
	}
	if first.GroupName == "" || slices.ContainsFunc(others, func(p place) bool { return p.Subject != first.Subject }) {
		return fmt.Sprintf("%d in all, likewise %s", len(e.Places), listPlaces(others, mostPlaces))
	}
	groups := make([]string, len(others))
	for i, p := range others {
		groups[i] = p.GroupName
	}
	return fmt.Sprintf("%d in all, likewise in %s", len(e.Places), firstFew(groups, mostPlaces))
}

// Others names the places of the entries that were left out, or is "" if none was.
func (t *topic) Others() string {
	var places []place
	for _, e := range t.leftOut {
		places = append(places, e.Places...)
	}
	if len(places) == 0 {
		return ""
	}
	return strings.Join(nonEmpty(fmt.Sprintf("%d not shown", len(places)), listPlaces(places, mostPlaces)), ": ")
}

func listPlaces(places []place, most int) string {
	names := make([]string, len(places))
	for i, p := range places {
		names[i] = p.String()
	}
	return firstFew(nonEmpty(names...), most)
}

// digest gathers occurrences into topics, so that what repeats is said once.
type digest struct {
	report *Report
	// names is nil in a digest of one group.
	names map[nsg.ID]string
	// unfolded gives each occurrence an entry of its own, and leaves none out.
	unfolded bool
	topics   []*topic
}

func (r *Report) newDigest() *digest {
	if len(r.Groups) == 1 {
		return &digest{report: r}
	}
	return &digest{report: r, names: Names(r.Groups)}
}

// place takes a nil group for the run as a whole.
func (d *digest) place(g *migrate.GroupPlan, subject string) place {
	if g == nil {
		return place{Subject: subject}
	}
	return place{subject, g, d.names[g.ID]}
}

func (d *digest) topic(label, tone string, most int) *topic {
	if i := slices.IndexFunc(d.topics, func(t *topic) bool { return t.Label == label }); i >= 0 {
		return d.topics[i]
	}
	t := &topic{Label: label, Tone: tone, most: most, byLikeness: map[string]*entry{}}
	switch {
	case d.unfolded:
		t.most, t.byLikeness = 0, nil
	case d.names == nil && most > 0:
		t.most = mostEntriesOfOneGroup
	}
	d.topics = append(d.topics, t)
	return t
}

// add records an occurrence. It joins an earlier one that has the same likeness.
func (t *topic) add(e entry, at place, likeness ...string) {
	key := fmt.Sprint(e.New, likeness)
	if first := t.byLikeness[key]; first != nil {
		first.Places = append(first.Places, at)
		return
	}
	e.Places, t.Entries = []place{at}, append(t.Entries, &e)
	if t.byLikeness != nil {
		t.byLikeness[key] = &e
	}
}

func (d *digest) addFindings(g *migrate.GroupPlan, findings []nsg.Finding) {
	for _, f := range findings {
		e := entry{Text: f.Message, Hint: f.FullHint(), New: f.New}
		e.Details = nonEmpty(position(f.File, f.Line), waiverText(f.Waived))
		if f.New {
			e.Details = append(e.Details, sinceText[sinceNew])
		}
		if f.Waived != nil {
			e.Hint = ""
		}
		// Two findings are alike if they say the same of their subjects.
		most, likeness := mostFindingEntries, strings.ReplaceAll(f.Message, subject(f), "")
		if f.Refuses {
			likeness = f.Message + f.FullHint() // the way forward names the rule
		}
		if f.Refuses && d.report.Command != "audit" {
			most = 0 // each stands between the user and the write
		}
		t := d.topic(findingLabel(f)+": "+f.Code, findingTone(f), most)
		t.add(e, d.place(g, subject(f)), likeness, waiverText(f.Waived))
	}
}

// subject names what a finding is about: its first rule, or else a contract, a glob or a source. It may be "".
func subject(f nsg.Finding) string {
	if len(f.Rules) == 0 {
		return f.Subject
	}
	return f.Rules[0]
}

// addRules adds those of a group's rules that wait for a decision or have a waiver.
func (d *digest) addRules(g *migrate.GroupPlan, rules []migrate.RulePlan) {
	for _, r := range rules {
		if isSettled(r) || action(g, r) != "" {
			continue
		}
		e := entry{
			Text: fmt.Sprintf("%s (%s): %s", r.Name, match(r.Rule), r.Reason),
			Hint: d.report.nextStep(g, r),
			New:  IsNews(r),
		}
		e.Details = append(remarks(r), nonEmpty(d.report.consequence(g, r), usageText(r.Usage))...)
		label, tone := string(r.Status), string(r.Status)
		if r.Waived != nil {
			label, tone = "waived: "+label, waivedTone
		}
		d.topic(label, tone, mostRuleEntries).add(e, d.place(g, r.Name), ruleLikeness(r)...)
	}
}

// ruleLikeness holds all on which two rules must agree for one decision to serve for both.
func ruleLikeness(r migrate.RulePlan) []string {
	likeness := append(drift(r), match(r.Rule), r.Reason, string(r.Effect), waiverText(r.Waived))
	if len(r.DeclaredBy) > 0 {
		likeness = append(likeness, "claimed")
	}
	if r.Usage != nil {
		likeness = append(likeness, string(r.Usage.Verdict))
	}
	if r.LastWrite != nil {
		likeness = append(likeness, r.LastWrite.By)
	}
	return likeness
}

// consequence says what deleting or restoring a rule does, or is "".
func (r *Report) consequence(g *migrate.GroupPlan, rule migrate.RulePlan) string {
	if text := effect(g, rule); text != "" {
		return strings.ToLower(r.effectHeading()) + ": " + text
	}
	return ""
}

func (d *digest) addFailure(g *migrate.GroupPlan, f Failure) {
	likeness := f.Message
	if g != nil {
		likeness = strings.ReplaceAll(f.Message, g.ID.Name, "")
	}
	d.topic("failed", "error", 0).add(entry{Text: f.Message, Hint: f.Hint}, d.place(g, ""), likeness)
}

// addRun adds what concerns no one group.
func (d *digest) addRun() {
	for _, f := range d.report.Errors {
		d.addFailure(nil, f)
	}
	d.addFindings(nil, d.report.Findings)
}

// finish returns the topics, worst first. In each, what is new goes first.
func (d *digest) finish() []*topic {
	for _, t := range d.topics {
		slices.SortStableFunc(t.Entries, func(a, b *entry) int { return cmp.Compare(age(a), age(b)) })
		if t.most > 0 && len(t.Entries) > t.most {
			t.Entries, t.leftOut = t.Entries[:t.most], t.Entries[t.most:]
		}
		// A hint that holds for several entries follows the last of them.
		for i, next := range t.Entries[1:] {
			if t.Entries[i].Hint == next.Hint {
				t.Entries[i].Hint = ""
			}
		}
	}
	slices.SortStableFunc(d.topics, func(a, b *topic) int { return a.rank() - b.rank() })
	return d.topics
}

func age(e *entry) int {
	if e.New {
		return 0
	}
	return 1
}

func (t *topic) rank() int { return slices.Index(tones, t.Tone) }

// agenda returns all topics of a report: those that need a decision, and the notes and waivers.
func (r *Report) agenda() (decisions, others []*topic) {
	d := r.newDigest()
	groups := r.byUrgency()
	for _, g := range groups {
		if g.Outcome == migrate.Failed {
			d.addFailure(g, Failure{g.Error, g.Hint})
		}
	}
	d.addRun()
	for _, g := range groups {
		d.addFindings(g, g.Findings)
		d.addRules(g, g.Rules)
	}
	for _, t := range d.finish() {
		if t.rank() < slices.Index(tones, "note") {
			decisions = append(decisions, t)
		} else {
			others = append(others, t)
		}
	}
	return decisions, others
}
