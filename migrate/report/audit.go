package report

import (
	"io"
	"slices"
	"strings"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Report is the result of audit, clean or restore. The fields with a JSON name make up the JSON report.
type Report struct {
	Version int `json:"version"`
	// Command is "audit", "clean" or "restore".
	Command     string    `json:"command"`
	Time        time.Time `json:"time"`
	ToolVersion string    `json:"toolVersion"`
	Target      string    `json:"target"`
	// Principal is the identity that signed in to Azure. It is empty in an offline run.
	Principal string           `json:"principal"`
	Sources   []migrate.Source `json:"sources"`
	// Configs are the configuration files that were read.
	Configs []string `json:"configs"`
	// SavedPlan is the file that the run saved its cleanup plan to, or loaded the plan from.
	SavedPlan string `json:"savedPlan,omitempty"`
	// Baseline is the earlier report that this one was compared with.
	Baseline         string    `json:"baseline,omitempty"`
	BaselineTime     time.Time `json:"baselineTime,omitzero"`
	ContractsChecked int       `json:"contractsChecked"`
	// GoneGroups are the baseline's NSGs that this run did not find.
	GoneGroups []migrate.GoneGroup `json:"goneGroups,omitempty"`
	// UncomparedRules counts the baseline's rules whose sensitive values could not be compared.
	UncomparedRules int `json:"uncomparedRules,omitzero"`
	// Findings and Errors concern the whole run, and not one NSG.
	Findings []nsg.Finding        `json:"findings"`
	Errors   []Failure            `json:"errors"`
	Groups   []*migrate.GroupPlan `json:"groups"`

	// FailOn lists the statuses, severities and finding codes that fail an audit.
	FailOn Gate `json:"-"`
	// Resumed is set if the cleanup plan was loaded from SavedPlan.
	Resumed bool `json:"-"`
	// Atomic is set if the run changes, or would change, each NSG in a single write.
	Atomic bool `json:"-"`
	// Next is the command that applies the cleanup or restore plan. It is shown if this run does not apply it.
	Next []string `json:"-"`
	// Wider is an audit command that also covers the workspaces and NSGs that this audit noticed but skipped.
	Wider []string `json:"-"`
	// SaveSheet is the command that creates a decision sheet for these NSGs, or nil if the run already has one.
	SaveSheet []string `json:"-"`
	// Decisions is the path of the decision sheet (a CSV file) that the run read or wrote. It may be empty.
	Decisions string `json:"-"`
	// SavedDecisions is the path of the decision sheet that the run wrote.
	SavedDecisions string `json:"-"`
	// Full makes the text format show every rule and finding in full.
	Full bool `json:"-"`
	// Reach holds each NSG's open ports, for the chart in HTML. An NSG without an entry gets no chart.
	Reach map[nsg.ID]migrate.Reach `json:"-"`
	// Root is the absolute path of the repository, to which SARIF's paths are relative. It may be empty.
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
		SavedDecisions: result.SavedDecisions,
		Baseline:       result.Baseline, BaselineTime: result.BaselineTime, GoneGroups: result.GoneGroups,
		UncomparedRules: result.UncomparedRules,
		Findings:        result.Findings, Groups: result.Groups, ContractsChecked: result.ContractsChecked,
	}
	for _, err := range result.Errors {
		r.Errors = append(r.Errors, Failure{Message: err.Error(), Hint: nsg.Hint(err), err: err})
	}
	return r
}

// Update replaces the NSGs of a dry run with those of the run's final result.
func (r *Report) Update(result *migrate.Result) { r.Groups = result.Masked().Groups }

// Failure describes something that could not be read, such as a subscription.
type Failure struct {
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty"`

	// cause is the same for failures that differ only in their subject, so that they merge. It may be empty.
	cause string
	// err has the hint's command and snippet apart from its sentences. It may be nil.
	err error
}

// manyOrphans is the number of orphans in one NSG from which --atomic is noticeably faster.
const manyOrphans = 10

// WriteDryRun writes the first part of the text report: the plan that the user is asked to approve.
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
	var sections []section
	for _, g := range r.Groups {
		s := section{Name: g.ID.Name, ResourceGroup: g.ID.ResourceGroup, Tally: string(g.Outcome), Facts: writeFacts(g)}
		if !isUnread(g) { // the dry run has already shown that this NSG could not be read
			s.Topics = topicForEach(nsgEntries(topicPlace{}, g, g.Findings[r.findingsShown[g.ID]:]))
		}
		if len(s.Facts)+len(s.Topics) > 0 {
			sections = append(sections, s)
		}
	}
	if sections != nil || len(r.Groups) == 0 {
		_, _ = io.WriteString(w, "\n") // drawText reports a broken writer
	}
	l := r.newLayout(terminal)
	return drawText(w, &document{Sections: slices.Values(sections), Verdict: l.verdict(), Steps: l.nextSteps()}, style)
}

// Failures returns one error for each distinct cause of a failed read or write.
func (r *Report) Failures() []error {
	entries := lists.Map(r.Errors, func(f Failure) *topicEntry { return f.entry(topicPlace{}) })
	for _, s := range r.unreadSources() {
		if r.Command != "clean" { // clean reports a refusal instead, if the source could matter
			entries = append(entries, sourceFailure(s).entry(topicPlace{Subject: s.Name}))
		}
	}
	if failed := r.withOutcome(migrate.Failed); len(failed) > 0 {
		names := Names(r.Groups)
		for _, g := range failed {
			entries = append(entries, nsgEntries(topicPlace{NSG: names[g.ID]}, g, nil)...)
		}
	}
	return lists.Map(foldAlike(entries), func(e *topicEntry) error {
		message := phrase.JoinFilled("\n", e.Sentence(), e.Also())
		return &nsg.Error{Message: message, Hint: e.Hint, Command: e.Command, Snippet: e.Snippet}
	})
}

// unreadSources returns the Terraform sources that the user asked for and that could not be read.
func (r *Report) unreadSources() []migrate.Source {
	return lists.Filter(r.Sources, func(s migrate.Source) bool {
		return s.State == migrate.SourceUnreadable && !s.OnlyProtects
	})
}

func sourceFailure(s migrate.Source) Failure {
	return Failure{Message: s.Name + " could not be read: " + s.Reason, Hint: s.Hint, cause: s.Cause(), err: s.Unread}
}

// runFailures returns the failures that belong to no single NSG: unreadable sources, and [Report.Errors].
func (r *Report) runFailures() []Failure {
	return slices.Concat(lists.Map(r.unreadSources(), sourceFailure), r.Errors)
}

func (r *Report) withOutcome(outcomes ...migrate.Outcome) []*migrate.GroupPlan {
	return lists.Filter(r.Groups, func(g *migrate.GroupPlan) bool { return slices.Contains(outcomes, g.Outcome) })
}

// isUnread reports whether an NSG failed before its rules could be read.
func isUnread(g *migrate.GroupPlan) bool { return g.Outcome == migrate.Failed && g.Rules == nil }

func withStatus(rules []migrate.RulePlan, wanted ...migrate.Status) (found []migrate.RulePlan) {
	for i := range rules {
		if slices.Contains(wanted, rules[i].Status) {
			found = append(found, rules[i])
		}
	}
	return found
}

// Names returns the shortest unique name of each NSG, adding the resource group and the subscription as needed.
// Two environments often use the same names for their NSGs, and even for their resource groups.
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
