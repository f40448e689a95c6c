package report

import (
	"cmp"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Report is the result of audit, clean or restore. Its tagged fields are the JSON report.
type Report struct {
	Version int `json:"version"`
	// Command is "audit", "clean" or "restore".
	Command     string    `json:"command"`
	Time        time.Time `json:"time"`
	ToolVersion string    `json:"toolVersion"`
	Target      string    `json:"target"`
	// Principal is who signed in. It is empty offline.
	Principal string           `json:"principal"`
	Sources   []migrate.Source `json:"sources"`
	// Configs are the configuration files that were read.
	Configs []string `json:"configs"`
	// SavedPlan is the file that the run saved its plan to, or took it from.
	SavedPlan string `json:"savedPlan,omitempty"`
	// Baseline is the earlier report that this one was compared with.
	Baseline         string    `json:"baseline,omitempty"`
	BaselineTime     time.Time `json:"baselineTime,omitzero"`
	ContractsChecked int       `json:"contractsChecked"`
	// GoneGroups are the baseline's NSGs that this run did not find.
	GoneGroups []migrate.GoneGroup `json:"goneGroups,omitempty"`
	// Findings and Errors concern the whole run, and not one NSG.
	Findings []nsg.Finding        `json:"findings"`
	Errors   []Failure            `json:"errors"`
	Groups   []*migrate.GroupPlan `json:"groups"`

	// FailOn says what fails an audit.
	FailOn Gate `json:"-"`
	// Resumed is set if the plan was taken from SavedPlan.
	Resumed bool `json:"-"`
	// Atomic is set if the writes are, or would be, one for each NSG.
	Atomic bool `json:"-"`
	// Next is the command that carries out the plan, if the run stops short of that.
	Next []string `json:"-"`
	// Wider is the audit that also covers the workspaces and NSGs that this one saw and left out.
	Wider []string `json:"-"`
	// Full makes text show every rule and finding in full.
	Full bool `json:"-"`
	// Reach is for the picture of ports in HTML. An NSG that it lacks gets no picture.
	Reach map[nsg.ID]migrate.Reach `json:"-"`
	// Root is the absolute path of the repository, where SARIF's paths start. It may be empty.
	Root string `json:"-"`

	// findingsShown counts, for each NSG, the findings that [Report.WriteDryRun] has written.
	findingsShown map[nsg.ID]int
}

// New returns the report of a result.
func New(result *migrate.Result, toolVersion string) *Report {
	result = result.Masked()
	r := &Report{
		Version: Version, Command: result.Command, Time: result.Time, ToolVersion: toolVersion,
		Target: result.Target, Principal: result.Principal, Sources: result.Sources, Configs: result.Configs,
		SavedPlan: result.SavedPlan, Resumed: result.Resumed, Atomic: result.Atomic,
		Baseline: result.Baseline, BaselineTime: result.BaselineTime, GoneGroups: result.GoneGroups,
		Findings: result.Findings, Groups: result.Groups, ContractsChecked: result.ContractsChecked,
	}
	for _, err := range result.Errors {
		r.Errors = append(r.Errors, Failure{Message: err.Error(), Hint: nsg.Hint(err)})
	}
	return r
}

// Update replaces the NSGs of a dry run with those of the run's final result.
func (r *Report) Update(result *migrate.Result) { r.Groups = result.Masked().Groups }

// Failure is something that could not be read, such as a subscription.
type Failure struct {
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty"`

	// cause is equal for failures that differ only in what failed. It may be empty.
	cause string
}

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
		Verdict: r.verdict(summary), Tally: summary.tally() + ".", Counts: slices.Concat(summary.counts()),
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
		doc.Remarks = []string{"Nothing to decide in " + Count(len(quiet), "NSG") + ": " + firstFew(quiet, mostInFull) + "."}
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

// manyOrphans is the number from which one write is noticeably faster.
const manyOrphans = 10

// WriteDryRun writes the part of the text report that a user consents to.
func (r *Report) WriteDryRun(w io.Writer, style Style) error {
	r.findingsShown = make(map[nsg.ID]int, len(r.Groups))
	hasMany := false
	for _, g := range r.Groups {
		r.findingsShown[g.ID] = len(g.Findings)
		hasMany = hasMany || g.Outcome == migrate.Planned && len(g.Remaining) >= manyOrphans
	}
	d := r.document(terminal)
	d.Verdict = ""
	d.Steps = nil
	if hasMany && !r.Atomic && r.Command == "clean" {
		d.Steps = []paragraph{step("Azure takes some seconds for each rule. --atomic deletes them all in one write.")}
	}
	return drawText(w, d, style)
}

// WriteResult writes the part of the text report that follows the dry run: what
// was written, and what to do next.
func (r *Report) WriteResult(w io.Writer, style Style) error {
	l := r.newLayout(terminal)
	var sections []section
	for _, g := range r.Groups {
		d := &digest{unfolded: true}
		if !isUnread(g) { // the dry run has said that
			addGroup(d, place{}, g, g.Findings[r.findingsShown[g.ID]:])
		}
		s := section{Name: g.ID.Name, ResourceGroup: g.ID.ResourceGroup, Tally: string(g.Outcome)}
		s.Facts = written(g)
		s.Topics = d.finish()
		if len(s.Facts)+len(s.Topics) > 0 {
			sections = append(sections, s)
		}
	}
	if sections != nil {
		_, _ = io.WriteString(w, "\n") // drawText reports a broken writer
	}
	summary := r.Summary()
	d := &document{Sections: slices.Values(sections), Verdict: r.verdict(summary), Steps: l.nextSteps(summary)}
	return drawText(w, d, style)
}

// Failures returns an error for each cause that kept something from being read or written.
func (r *Report) Failures() (errs []error) {
	l := r.newLayout(terminal)
	d := &digest{}
	for _, f := range r.Errors {
		d.addFailure(place{}, f)
	}
	for _, s := range r.unreadSources() {
		if r.Command != "clean" { // there a guard refuses, if the source could matter
			d.addFailure(place{Subject: s.Name}, sourceFailure(s))
		}
	}
	for _, g := range r.Groups {
		addGroup(d, place{NSG: cmp.Or(l.places[g].NSG, g.ID.Name)}, g, nil)
	}
	for _, t := range d.topics {
		for _, e := range t.Entries {
			message := strings.Join(nonEmpty(e.Sentence(), e.Also()), "\n")
			errs = append(errs, &nsg.Error{Message: message, Hint: e.failure.Hint})
		}
	}
	return errs
}

func isUnread(g *migrate.GroupPlan) bool { return g.Outcome == migrate.Failed && g.Rules == nil }

func withStatus(rules []migrate.RulePlan, wanted ...migrate.Status) (found []migrate.RulePlan) {
	for i := range rules {
		if slices.Contains(wanted, rules[i].Status) {
			found = append(found, rules[i])
		}
	}
	return found
}

// Names gives each NSG a name that tells it from the others. Two environments
// often use the same names for their NSGs, and even for their resource groups.
func Names(groups []*migrate.GroupPlan) map[nsg.ID]string {
	withResourceGroup := func(id nsg.ID) string { return id.Name + " in " + id.ResourceGroup }
	uses := map[string]int{}
	for _, g := range groups {
		uses[strings.ToLower(g.ID.Name)]++
		uses[strings.ToLower(withResourceGroup(g.ID))]++
	}
	names := make(map[nsg.ID]string, len(groups))
	for _, g := range groups {
		name := g.ID.Name
		if uses[strings.ToLower(name)] > 1 {
			name = withResourceGroup(g.ID)
		}
		if uses[strings.ToLower(name)] > 1 {
			name += ", subscription " + g.ID.Subscription
		}
		names[g.ID] = name
	}
	return names
}
