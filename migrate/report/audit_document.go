package report

import (
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// mostInFull is the most NSGs that text shows one by one; more are summarized. It also limits some lists of names.
const mostInFull = 5

// layout builds a [document] from a [Report], and holds the lookup tables for that.
type layout struct {
	*Report
	medium  medium
	summary Summary
	// ordered holds the NSGs, the most urgent first.
	ordered []*migrate.GroupPlan
	// places holds each NSG's display name and link anchor. It is empty in a report of one NSG.
	places  map[*migrate.GroupPlan]topicPlace
	sources sourceIndex
}

func (r *Report) newLayout(m medium) *layout {
	l := &layout{Report: r, medium: m, summary: r.Summary(), ordered: r.byUrgency(), sources: r.indexSources()}
	if len(r.Groups) > 1 {
		names := Names(r.Groups)
		l.places = make(map[*migrate.GroupPlan]topicPlace, len(r.Groups))
		for i, g := range l.ordered {
			l.places[g] = topicPlace{NSG: names[g.ID], Anchor: i + 1}
		}
	}
	return l
}

// sourceIndex maps an NSG to the sources that declare it. Keys omit the subscription, which a source may not know.
type sourceIndex map[nsg.ID][]declaringSource

type declaringSource struct {
	id     nsg.ID
	source *migrate.Source
}

func indexKey(id nsg.ID) nsg.ID { return nsg.ID{ResourceGroup: id.ResourceGroup, Name: id.Name}.Key() }

func (r *Report) indexSources() sourceIndex {
	index := sourceIndex{}
	for i := range r.Sources {
		source := &r.Sources[i]
		// Skip the sources that the user did not ask for (OnlyProtects). A run that applies a saved plan keeps them,
		// since it marks even the dry run's own sources that way.
		if source.OnlyProtects && !r.Resumed {
			continue
		}
		for _, id := range source.NSGs {
			index[indexKey(id)] = append(index[indexKey(id)], declaringSource{id, source})
		}
	}
	return index
}

func (index sourceIndex) of(id nsg.ID) (sources []*migrate.Source) {
	for _, d := range index[indexKey(id)] {
		if id.Matches(d.id) {
			sources = append(sources, d.source)
		}
	}
	return slices.Compact(sources)
}

// isBrief reports whether long lists are cut short.
func (l *layout) isBrief() bool { return l.medium == terminal && !l.Full }

func (r *Report) document(m medium) *document {
	l := r.newLayout(m)
	d := &document{
		Command: r.Command, Date: minute(r.Time) + " UTC", Scope: r.Target, Verdict: l.verdict(),
		Tally: enclosed("Totals: ", l.summary.tally(), "."), Counts: slices.Concat(l.summary.counts()),
		Legend: l.summary.legend(), Facts: l.runFacts(), Panels: l.panels(), Steps: l.nextSteps(),
	}
	switch {
	case m == page:
		l.addAgenda(d)
		d.Sections = lazily(l.ordered, l.pageSection)
	case len(r.Groups) > mostInFull && !r.Full:
		l.sumUpEstate(d)
	default:
		d.Topics = l.topics(l.runEntries(), mostEntriesOfOneNSG)
		d.Sections = lazily(r.Groups, func(g *migrate.GroupPlan) section {
			s := l.terminalSection(g, g.Rules)
			s.Topics = l.topics(nsgEntries(topicPlace{}, g, g.Findings), mostEntriesOfOneNSG)
			return s
		})
	}
	return d
}

// topics groups the entries and merges similar ones, except in text with --full, where each is its own topic.
func (l *layout) topics(entries []*topicEntry, most int) []*topic {
	if l.medium == terminal && l.Full {
		return topicForEach(l.forCommand(entries))
	}
	return foldedTopics(l.forCommand(entries), most)
}

// forCommand adapts the refusal entries to the command. An audit only predicts a refusal, so its label is
// "cleanup blocked". In clean and restore a refusal blocks a write, so it is always shown.
func (l *layout) forCommand(entries []*topicEntry) []*topicEntry {
	for _, e := range entries {
		if e.Refuses && l.Command == "audit" {
			e.label = "cleanup blocked: " + e.Code
		} else if e.Refuses {
			e.alwaysShown = true
		}
	}
	return entries
}

// runEntries returns the failures and findings that concern the whole run.
func (l *layout) runEntries() []*topicEntry {
	failures := lists.Map(l.Errors, func(f Failure) *topicEntry { return f.entry(topicPlace{}) })
	return append(failures, findingEntries(topicPlace{}, l.Findings)...)
}

// nsgEntries returns entries for an NSG's failure, if it has one, and for the given findings.
func nsgEntries(at topicPlace, g *migrate.GroupPlan, findings []nsg.Finding) []*topicEntry {
	entries := findingEntries(at, findings)
	for _, e := range entries {
		if !isAboutDeletedRules(e.Finding, g) {
			continue
		}
		e.Advice = nil
		if e.MayOutlastRule {
			const takenOver = "This run has deleted the rule, but another rule may have taken over its traffic."
			e.Details = append(e.Details, takenOver+" Run the audit again.")
			continue
		}
		e.Severity = nsg.SeverityNote
		e.label = "before the cleanup: " + e.Code
		e.tone = tone(e.Severity)
		e.Details = append(e.Details, "This run has deleted the rule.")
	}
	if g.Outcome != migrate.Failed {
		return entries
	}
	// Azure's messages quote the NSG's name. Drop it from the cause, so that equal failures of several NSGs merge.
	failure := Failure{Message: g.Error, Hint: g.Hint, cause: strings.ReplaceAll(g.Error, g.ID.Name, "")}
	return append([]*topicEntry{failure.entry(at)}, entries...)
}

// isAboutDeletedRules reports whether an error or a warning concerns only rules that the run has since deleted.
// It is false for the findings of safety checks and of the writes themselves, which still apply afterwards.
func isAboutDeletedRules(f nsg.Finding, g *migrate.GroupPlan) bool {
	if len(g.Deleted) == 0 || len(f.Rules) == 0 || !isProblem(f) {
		return false
	}
	kind, _ := findingKind(f.Code)
	stillLive := lists.Without(kind.SubjectRules(f), g.Deleted...)
	return !kind.Guard && slices.Contains(kind.Commands, "audit") && len(stillLive) == 0
}

// addAgenda fills the summary at the top of HTML and Markdown. Advice about an NSG stays in that NSG's section.
func (l *layout) addAgenda(d *document) {
	var entries []*topicEntry
	for _, g := range l.ordered {
		entries = append(entries, nsgEntries(l.places[g], g, g.Findings)...)
		entries = append(entries, l.ruleEntries(g, g.Rules)...)
	}
	for _, e := range entries {
		e.Advice = nil
	}
	entries = append(entries, l.runEntries()...)
	most := mostEntries
	if len(l.Groups) == 1 {
		most = mostEntriesOfOneNSG
	}
	isToDecide := func(e *topicEntry) bool { return isProblem(e.Finding) || l.failsOnFinding(e.Finding) }
	d.Topics = l.topics(lists.Filter(entries, isToDecide), most)
	d.Notes = l.topics(slices.DeleteFunc(entries, isToDecide), most)
}

// sumUpEstate summarizes many NSGs, and shows once what they have in common. An NSG gets its own section only if
// it is one of a few that need attention, or if the run would write rules to it.
func (l *layout) sumUpEstate(d *document) {
	entries := l.runEntries()
	var sections []section
	var quiet []string
	for _, g := range l.ordered {
		attention := l.needsAttention(g)
		wouldWrite := g.Outcome != migrate.Unchanged
		switch {
		case isUnread(g):
		case attention && l.summary.Attention <= mostInFull, wouldWrite && l.Command == "restore":
			sections = append(sections, l.terminalSection(g, withStatus(g.Rules, Troubling...)))
		case wouldWrite && l.Command == "clean":
			sections = append(sections, l.terminalSection(g, withStatus(g.Rules, migrate.Orphan)))
			others := withStatus(g.Rules, migrate.Drifted, migrate.Missing, migrate.Unmanaged)
			entries = append(entries, l.ruleEntries(g, others)...)
		default:
			entries = append(entries, l.ruleEntries(g, g.Rules)...)
		}
		entries = append(entries, nsgEntries(l.places[g], g, g.Findings)...)
		if !attention {
			quiet = append(quiet, l.places[g].NSG)
		}
	}
	d.Sections = slices.Values(sections)
	d.Topics = l.topics(entries, mostEntries)
	d.Remarks = []string{
		enclosed("Nothing to decide in "+phrase.Count(len(quiet), "NSG")+": ", phrase.FirstFew(quiet, mostInFull), "."),
		"Add --full to see every NSG, rule and finding.",
	}
}

// ruleEntries returns an entry for each rule that needs a decision or has a waiver, unless the run wrote the rule.
func (l *layout) ruleEntries(g *migrate.GroupPlan, rules []migrate.RulePlan) (entries []*topicEntry) {
	for i := range rules {
		r := &rules[i]
		if isSettled(r) || action(g, r) != "" {
			continue
		}
		finding := l.ruleFinding(g, r)
		e := &topicEntry{Finding: finding, Place: l.places[g], label: string(r.Status), tone: tone(r.Status)}
		if r.Waived != nil {
			e.label = findingLabel(finding)
			e.tone = waivedTone
		}
		e.Place.Subject = r.Name
		e.Advice = hintOf(finding)
		ifWritten := prefixed(strings.ToLower(l.effectTitle())+": ", effect(g, r))
		e.Details = append(nonEmpty(description(r)), ruleDetails(r, true)...)
		e.Details = append(e.Details, nonEmpty(usageText(r.Usage), ifWritten)...)
		entries = append(entries, e)
	}
	return entries
}

// ruleFinding presents a rule that needs a decision as a warning, whose code is the rule's status.
func (l *layout) ruleFinding(g *migrate.GroupPlan, r *migrate.RulePlan) nsg.Finding {
	// Rules with the same cause merge into one entry, so the cause holds everything that a decision depends on.
	cause := append(drift(r), match(&r.Rule), r.Reason, string(r.Effect))
	if len(r.DeclaredBy) > 0 {
		cause = append(cause, "in Terraform")
	}
	if r.Usage != nil {
		cause = append(cause, string(r.Usage.Verdict))
	}
	if r.LastWrite != nil {
		cause = append(cause, r.LastWrite.By)
	}
	advice := l.ruleAdvice(g, r)
	return nsg.Finding{
		Code: string(r.Status), Severity: nsg.SeverityWarning, Rules: []string{r.Name},
		Message: r.Name + " (" + match(&r.Rule) + "): " + r.Reason, Cause: spaced(cause),
		Hint: advice.Text, Command: strings.Join(advice.Code, "\n"), Waived: r.Waived, New: isNews(r),
	}
}
