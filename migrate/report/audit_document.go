package report

import (
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// mostInFull is the number of NSGs up to which a terminal gives each a section.
const mostInFull = 5

// layout is a report on its way into a document, with the lookups that this needs.
type layout struct {
	*Report
	medium medium
	// ordered has the NSGs, the most urgent first.
	ordered []*migrate.GroupPlan
	// places names the NSGs. It is empty in a report of one NSG.
	places  map[*migrate.GroupPlan]place
	sources sourceIndex
}

func (r *Report) newLayout(m medium) *layout {
	l := &layout{Report: r, medium: m, ordered: r.byUrgency(), sources: indexSources(r.Sources)}
	if len(r.Groups) > 1 {
		names := Names(r.Groups)
		l.places = make(map[*migrate.GroupPlan]place, len(r.Groups))
		for i, g := range l.ordered {
			l.places[g] = place{NSG: names[g.ID], Anchor: i + 1}
		}
	}
	return l
}

// isBrief reports whether long lists are cut short.
func (l *layout) isBrief() bool { return l.medium == terminal && !l.Full }

func (r *Report) document(m medium) *document {
	l := r.newLayout(m)
	summary := r.Summary()
	d := &document{
		Command: r.Command, Date: minute(r.Time) + " UTC", Scope: r.Target,
		Verdict: r.verdict(summary), Tally: summary.tallySentence(), Counts: slices.Concat(summary.counts()),
		Facts: l.runFacts(), Panels: l.panels(), Steps: l.nextSteps(summary),
	}
	switch {
	case m == page:
		d.Legend = summary.legend()
		d.Topics = l.agenda()
		d.Sections = lazily(l.ordered, l.pageSection)
	case len(r.Groups) > mostInFull && !r.Full:
		l.sumUpEstate(d, summary)
	default:
		run := l.newDigest(true)
		l.addRun(run)
		d.Topics = run.finish()
		d.Sections = lazily(r.Groups, l.wholeSection)
	}
	return d
}

func (l *layout) newDigest(ofOneNSG bool) *digest {
	return &digest{
		unfolded: l.medium == terminal && l.Full, ofOneNSG: ofOneNSG,
		allRefusals: l.Command != "audit", fails: l.failsOnFinding,
	}
}

// addRun adds what concerns the whole run.
func (l *layout) addRun(d *digest) {
	for _, f := range l.Errors {
		d.addFailure(place{}, f)
	}
	d.addFindings(place{}, l.Findings)
}

// addGroup adds an NSG's failure and findings.
func addGroup(d *digest, at place, g *migrate.GroupPlan, findings []nsg.Finding) {
	if g.Outcome == migrate.Failed {
		d.addFailure(at, failureOf(g))
	}
	d.addFindings(at, findings)
}

// failureOf returns why an NSG failed. Azure's messages quote the NSG's name, which is no part of the cause.
func failureOf(g *migrate.GroupPlan) Failure {
	return Failure{Message: g.Error, Hint: g.Hint, cause: strings.ReplaceAll(g.Error, g.ID.Name, "")}
}

// agenda sums up the whole report for the top of a page. It gives the facts about each NSG, and leaves the
// advice to the NSG's section.
func (l *layout) agenda() []*topic {
	d := l.newDigest(len(l.Groups) == 1)
	for _, g := range l.ordered {
		addGroup(d, l.places[g], g, g.Findings)
		l.addRules(d, g, g.Rules)
	}
	for _, e := range d.byLikeness {
		e.Hint = nil
	}
	l.addRun(d)
	return d.finish()
}

// sumUpEstate says once what many NSGs share. An NSG gets a section if only a few need
// attention, or else for the rules that the run would write.
func (l *layout) sumUpEstate(doc *document, summary Summary) {
	d := l.newDigest(false)
	l.addRun(d)
	var sections []section
	var quiet []string
	for _, g := range l.ordered {
		attention := l.needsAttention(g)
		wouldWrite := g.Outcome != migrate.Unchanged
		switch {
		case isUnread(g):
		case attention && summary.Attention <= mostInFull, wouldWrite && l.Command == "restore":
			sections = append(sections, l.terminalSection(g, withStatus(g.Rules, Troubling...)))
		case wouldWrite && l.Command == "clean":
			sections = append(sections, l.terminalSection(g, withStatus(g.Rules, migrate.Orphan)))
			l.addRules(d, g, withStatus(g.Rules, migrate.Drifted, migrate.Missing, migrate.Unmanaged))
		default:
			l.addRules(d, g, g.Rules)
		}
		addGroup(d, l.places[g], g, g.Findings)
		if !attention {
			quiet = append(quiet, l.places[g].NSG)
		}
	}
	doc.Sections = slices.Values(sections)
	doc.Topics = d.finish()
	if quiet != nil {
		names := firstFew(quiet, mostInFull)
		doc.Remarks = []string{"Nothing to decide in " + Count(len(quiet), "NSG") + ": " + names + "."}
	}
	doc.Remarks = append(doc.Remarks, "Add --full to see every NSG, rule and finding.")
}

// addRules adds the rules that need a decision or have a waiver, unless the run has dealt with them.
func (l *layout) addRules(d *digest, g *migrate.GroupPlan, rules []migrate.RulePlan) {
	for i := range rules {
		r := &rules[i]
		if isSettled(r) || action(g, r) != "" {
			continue
		}
		kind := topic{Label: string(r.Status), Tone: tone(r.Status), NeedsDecision: true, mostEntries: mostRuleEntries}
		if r.Waived != nil {
			kind = topic{Label: "waived: " + kind.Label, Tone: waivedTone, mostEntries: mostRuleEntries}
		}
		e := entry{Text: ruleSentence(r), Place: l.places[g], isNew: isNews(r)}
		e.Place.Subject = r.Name
		e.Details = slices.Concat(nonEmpty(description(r)), detailsOf(r, true), nonEmpty(usageText(r.Usage)))
		if text := effect(g, r); text != "" {
			e.Details = append(e.Details, strings.ToLower(l.effectTitle())+": "+text)
		}
		if advice := l.ruleAdvice(g, r); advice.Text != "" {
			e.Hint = []paragraph{advice}
		}
		d.add(kind, e, ruleLikeness(r)...)
	}
}

// ruleLikeness holds everything on which two rules must agree for one decision to serve for both.
func ruleLikeness(r *migrate.RulePlan) []string {
	likeness := append(drift(r), match(&r.Rule), r.Reason, string(r.Effect), waiverText(r.Waived))
	if len(r.DeclaredBy) > 0 {
		likeness = append(likeness, "in Terraform")
	}
	if r.Usage != nil {
		likeness = append(likeness, string(r.Usage.Verdict))
	}
	if r.LastWrite != nil {
		likeness = append(likeness, r.LastWrite.By)
	}
	return likeness
}
