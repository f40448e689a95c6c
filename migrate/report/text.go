package report

import (
	"fmt"
	"io"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate"
)

const (
	// mostInFull is the number of groups up to which each gets a section.
	mostInFull = 5
	// manyOrphans is the number from which one write is noticeably faster.
	manyOrphans = 10
	factIndent  = 11
)

// WriteDryRun writes the part of the text report that a user consents to.
func (r *Report) WriteDryRun(w io.Writer, style Style) error {
	r.shown = make(map[*migrate.GroupPlan]int, len(r.Groups))
	for _, g := range r.Groups {
		r.shown[g] = len(g.Findings)
	}
	p, isEstate := newPrinter(w, style), len(r.Groups) > mostInFull
	if isEstate {
		p.summary(r)
		p.problems(r.problems())
		p.line()
	}
	p.facts(r.facts(!r.Full))
	if r.Baseline != "" {
		p.heading("Since the baseline")
		p.facts(r.changes())
	}
	if isEstate && !r.Full {
		p.estate(r)
	} else {
		p.eachGroup(r)
	}
	p.line()
	if !isEstate {
		p.summary(r)
	}
	if !r.Atomic && r.Command == "clean" && slices.ContainsFunc(r.Groups, hasManyOrphans) {
		p.say(0, normal, "Each rule is one Azure operation of some seconds; --atomic deletes them all in one.")
	}
	return p.Flush()
}

func hasManyOrphans(g *migrate.GroupPlan) bool {
	return g.Outcome == migrate.Planned && len(g.Remaining) >= manyOrphans
}

func isUnread(g *migrate.GroupPlan) bool { return g.Outcome == migrate.Failed && g.Rules == nil }

func (p printer) summary(r *Report) {
	sentence, counts := r.headline()
	p.say(0, bold, sentence)
	if counts != "" {
		p.say(0, normal, counts)
	}
}

func (p printer) problems(problems []problem) {
	var kinds []string
	for _, kind := range problems {
		kinds = append(kinds, fmt.Sprintf("%d %s", kind.Count, kind.Code))
	}
	if kinds != nil {
		p.say(0, normal, "Findings: "+spaced(kinds)+".")
	}
}

func (p printer) facts(facts []fact) {
	for _, f := range facts {
		p.wrap(p.paint(faint, f.Label)+pad(factIndent-columns(f.Label)), factIndent, normal, f.Value)
	}
}

func (p printer) heading(text string) {
	p.line()
	p.line(p.paint(faint, text))
}

// eachGroup gives every group a section with all its rules and findings.
func (p printer) eachGroup(r *Report) {
	for _, g := range r.Groups {
		p.group(r, g, g.Rules)
		d := &digest{report: r, unfolded: r.Full}
		if isUnread(g) {
			d.addFailure(g, Failure{g.Error, g.Hint})
		}
		d.addFindings(g, g.Findings)
		p.topics(d.finish())
	}
	run := &digest{report: r, unfolded: r.Full}
	run.addRun()
	p.topics(run.finish())
}

// estate says once what many groups share. A group gets a section if only a few
// need attention, or else for the rules that the run would write.
func (p printer) estate(r *Report) {
	d, few := r.newDigest(), r.Summary().Attention <= mostInFull
	d.addRun()
	var quiet []string
	for _, g := range r.byUrgency() {
		switch {
		case isUnread(g):
			d.addFailure(g, Failure{g.Error, g.Hint})
		case few && needsAttention(g), r.Command == "restore" && g.Outcome != migrate.Unchanged:
			p.group(r, g, slices.DeleteFunc(slices.Clone(g.Rules), isSettled))
		case r.Command == "clean" && g.Outcome != migrate.Unchanged:
			p.group(r, g, withStatus(g.Rules, migrate.Orphan))
			d.addRules(g, slices.DeleteFunc(slices.Clone(g.Rules), isOrphan))
		default:
			d.addRules(g, g.Rules)
		}
		d.addFindings(g, g.Findings)
		if !needsAttention(g) {
			quiet = append(quiet, d.names[g.ID])
		}
	}
	p.topics(d.finish())
	p.line()
	if quiet != nil {
		p.say(0, green, "Nothing to decide in "+Count(len(quiet), "group")+": "+firstFew(quiet, mostInFull)+".")
	}
	p.say(0, faint, "Add --full to see every group, rule and finding.")
}

func isOrphan(r migrate.RulePlan) bool { return r.Status == migrate.Orphan }

// isSettled reports whether a rule's status needs neither a decision nor a waiver.
func isSettled(r migrate.RulePlan) bool { return !slices.Contains(Troubling, r.Status) }

func (p printer) topics(topics []*topic) {
	for _, t := range topics {
		p.line()
		p.line(p.paint(toneInk[t.Tone], t.Label))
		lead := "  "
		if len(t.Entries) > 1 {
			lead = "- "
		}
		for _, e := range t.Entries {
			p.wrap(lead, len(lead), normal, e.Sentence())
			for _, line := range slices.Concat(e.Details, nonEmpty(e.Likewise())) {
				p.say(4, faint, line)
			}
			p.hint(e.Hint)
		}
		if others := t.Others(); others != "" {
			p.wrap(lead, len(lead), normal, others+" (see --full)")
		}
	}
}
