package report

import (
	"cmp"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Review is the result of the review command. The fields with a JSON name make up the JSON report.
type Review struct {
	ToolVersion string `json:"toolVersion"`
	// Plan is the path of the Terraform plan, or "-" for standard input.
	Plan   string                  `json:"plan"`
	Groups []migrate.ReviewedGroup `json:"groups"`

	// Time is when the review was made. It may be zero.
	Time time.Time `json:"-"`
	// FailOn lists the severities and finding codes that fail the review.
	FailOn Gate `json:"-"`
	// Root is the absolute path of the repository, to which SARIF's paths are relative. It may be empty.
	Root string `json:"-"`
}

// Fails reports whether the review found something that [Review.FailOn] names.
func (r *Review) Fails() bool { return len(r.faults()) > 0 }

func (r *Review) faults() (findings []nsg.Finding) {
	for _, g := range r.Groups {
		findings = append(findings, lists.Filter(g.Findings, r.FailOn.failsOnFinding)...)
	}
	return findings
}

func (r *Review) encodeJSON(w io.Writer) error {
	return encodeValue(w, struct {
		Version int    `json:"version"`
		Command string `json:"command"`
		*Review
		Summary reviewSummary `json:"summary"`
	}{Version, "review", r, r.summary()})
}

type reviewSummary struct {
	Groups   int            `json:"groups"`
	Changes  map[string]int `json:"changes"`
	Cosmetic int            `json:"cosmetic"`
	Imports  int            `json:"imports"`
	// Findings leaves out the waived findings.
	Findings map[nsg.Severity]int `json:"findings"`
	Waived   int                  `json:"waived,omitzero"`
	// Unchecked counts the NSGs that were not fully checked.
	Unchecked        int `json:"unchecked,omitzero"`
	ContractsChecked int `json:"contractsChecked,omitzero"`
}

func (r *Review) summary() reviewSummary {
	s := reviewSummary{Groups: len(r.Groups), Changes: map[string]int{}, Findings: map[nsg.Severity]int{}}
	var contracts []string
	for _, g := range r.Groups {
		contracts = append(contracts, g.Contracts...)
		s.Cosmetic += g.Cosmetic
		s.Imports += g.Imports
		for _, c := range g.Changes {
			s.Changes[c.Action]++
		}
		s.Waived += countFindings(s.Findings, g.Findings)
		if g.Unchecked {
			s.Unchecked++
		}
	}
	s.ContractsChecked = len(lists.Unique(contracts))
	return s
}

func (r *Review) document(m medium) *document {
	s := r.summary()
	d := &document{Command: "review", Scope: "the plan " + r.Plan, Tally: s.tally(), Verdict: r.verdict(s)}
	if r.Plan == "-" {
		d.Scope = "the plan on standard input"
	}
	if !r.Time.IsZero() {
		d.Date = minute(r.Time) + " UTC"
	}
	touched := lists.Filter(r.Groups, func(g migrate.ReviewedGroup) bool {
		return g.Action != "none" || len(g.Changes)+len(g.Findings)+g.Cosmetic+g.Imports > 0 || !g.TrafficKnown
	})
	if m == page {
		var results []mention
		for _, g := range r.Groups {
			results = append(results, contractMentions(g.Name, g.ContractResults)...)
		}
		d.Panels = contractPanels(results)
		slices.SortStableFunc(touched, func(a, b migrate.ReviewedGroup) int { return gravity(b).Compare(gravity(a)) })
	}
	d.Sections = lazily(touched, func(g migrate.ReviewedGroup) section { return reviewSection(g, m) })
	return d
}

// gravity returns the highest severity among an NSG's findings, which are sorted by severity.
func gravity(g migrate.ReviewedGroup) nsg.Severity {
	if len(g.Findings) == 0 {
		return nsg.SeverityNote
	}
	return g.Findings[0].Severity
}

func (r *Review) verdict(s reviewSummary) string {
	faults := r.faults()
	switch {
	case len(faults) > 0:
		return "The review found problems." + describeFindings(faults)
	case s.Groups == 0:
		return "The plan has no NSGs or security rules."
	case s.Findings[nsg.SeverityError]+s.Findings[nsg.SeverityWarning] > 0:
		return "The review passed. The plan has problems, but --fail-on names none of them."
	case s.Unchecked > 0:
		return "The review passed for what it could check."
	}
	return "The review passed."
}

// tally returns the totals of a review, as in "Rules: 2 to add, 1 to remove. 1 error."
func (s reviewSummary) tally() string {
	if s.Groups == 0 {
		return ""
	}
	changes := withoutZeros(lists.Map([]string{"add", "change", "rename", "remove"}, func(action string) count {
		return count{Number: s.Changes[action], Label: "to " + action}
	})...)
	findings := append(countsInOrder(s.Findings, Severities), withoutZeros(count{Number: s.Waived, Label: "waived"})...)
	text := fmt.Sprintf("Rules: %s. %s.",
		cmp.Or(listCounts(changes), "no change"), cmp.Or(listCounts(findings), "No problems found"))
	if s.ContractsChecked > 0 {
		text += " " + phrase.Count(s.ContractsChecked, "contract") + " checked."
	}
	if s.Unchecked > 0 {
		text += " Not everything was checked."
	}
	return text
}

// resourceFates describes each action that a Terraform plan can take on the NSG resource itself.
var resourceFates = map[string]string{
	"create":  "is created",
	"update":  "is updated",
	"replace": "is destroyed and created again",
	"destroy": "is destroyed",
	"forget":  "is removed from the state, and stays in Azure",
}

func reviewSection(g migrate.ReviewedGroup, m medium) section {
	s := section{Name: g.Name, ResourceGroup: g.ResourceGroup, Remarks: reviewRemarks(g)}
	s.Topics = topicForEach(findingEntries(topicPlace{}, g.Findings))
	fate := prefixed(g.Address+" ", resourceFates[g.Action])
	s.Facts = withValues([]fact{{"Resource", fate}, {"Flow logs", coverage(g.Coverage)}})
	var changes table
	for _, c := range g.Changes {
		action := cell{Text: c.Action, Tone: tone(c.Action)}
		name := cell{Text: c.Name}
		for _, detail := range changeDetails(c, m) {
			changes.Rows = append(changes.Rows, row{Cells: []cell{action, name, {Text: detail}}})
			action.Text = ""
			name.Text = ""
		}
	}
	if m == page {
		changes.Titles = []string{"Action", "Rule", "Details"}
	}
	if len(changes.Rows) > 0 {
		s.Tables = []table{changes}
	}
	if len(g.Traffic) > 0 {
		s.Lists = []bulletList{{"Traffic", lists.Map(g.Traffic, func(t migrate.ReviewedTraffic) item {
			return item{Text: t.Description, Tone: tone(t.Effect)}
		})}}
	}
	return s
}

// changeDetails describes a rule's change: one line for each field on a terminal, and otherwise a single line.
func changeDetails(c migrate.ReviewedChange, m medium) []string {
	if c.Summary != "" {
		return []string{c.Summary}
	}
	lines := append(nonEmpty(prefixed("was ", c.PreviousName)), lists.Map(c.Fields, fieldChange)...)
	if m == page || len(lines) == 0 {
		return []string{strings.Join(lines, "; ")}
	}
	return lines
}

// reviewRemarks returns notes on what the lists omit: unknown or unchanged traffic, imports and cosmetic changes.
func reviewRemarks(g migrate.ReviewedGroup) []string {
	remarks := nonEmpty(trafficVerdict(g))
	if g.Imports > 0 {
		remarks = append(remarks, phrase.Count(g.Imports, "rule")+" to import.")
	}
	if g.Cosmetic > 0 {
		hidden := phrase.Count(g.Cosmetic, "cosmetic change") + " hidden."
		remarks = append(remarks, phrase.JoinFilled(" ", hidden, g.CosmeticCure))
	}
	return remarks
}

// trafficVerdict says that traffic is unchanged, or why it was not fully compared. It is "" if no remark is needed.
func trafficVerdict(g migrate.ReviewedGroup) string {
	switch {
	case !g.TrafficKnown && (g.Unchecked || g.TrafficNote == ""): // the findings already say why
		return ""
	case !g.TrafficKnown && len(g.Traffic) > 0:
		return "More may change: " + g.TrafficNote + "."
	case !g.TrafficKnown:
		return "Traffic was not compared: " + g.TrafficNote + "."
	case len(g.Traffic) > 0:
		return ""
	case slices.ContainsFunc(g.Findings, func(f nsg.Finding) bool { return f.Severity != nsg.SeverityNote }):
		return "Traffic is unchanged once the apply has succeeded."
	}
	return "Traffic is unchanged."
}

// reviewRow holds the CSV cells that differ between the rows of one NSG.
type reviewRow struct {
	rule, what, details, hint, waiver string
	origin                            nsg.Origin
}

// records yields the header and a row for each NSG, rule change, traffic change and finding.
func (r *Review) records() iter.Seq[[]string] {
	header := "id resource_group group kind rule what details hint waiver terraform_address file line plan tool_version"
	records := [][]string{strings.Fields(header)}
	for _, g := range r.Groups {
		add := func(kind string, e reviewRow) {
			records = append(records, []string{
				g.ID, g.ResourceGroup, g.Name, kind, e.rule, e.what, e.details, e.hint, e.waiver,
				e.origin.Address, e.origin.File, nonZero(e.origin.Line), r.Plan, r.ToolVersion,
			})
		}
		remarks := strings.Join(reviewRemarks(g), " ")
		add("nsg", reviewRow{what: g.Action, details: remarks, origin: nsg.Origin{Address: g.Address}})
		for _, c := range g.Changes {
			origin := nsg.Origin{Address: c.Address, File: c.File, Line: c.Line}
			add("change", reviewRow{rule: c.Name, what: c.Action, details: changeDetails(c, page)[0], origin: origin})
		}
		for _, t := range g.Traffic {
			add("traffic", reviewRow{what: string(t.Effect), details: t.Description})
		}
		for _, f := range g.Findings {
			add("finding", reviewRow{
				rule: barred(f.Rules), what: findingLabel(f), details: f.Message, waiver: waiverText(f.Waived),
				hint: strings.Join(strings.Fields(f.FullHint()), " "), origin: nsg.Origin{File: f.File, Line: f.Line},
			})
		}
	}
	return slices.Values(records)
}

// scan returns an alert for each finding. A finding with no HCL location points to the Terraform plan's file.
func (r *Review) scan() scan {
	s := scan{toolVersion: r.ToolVersion, root: r.Root}
	for _, g := range r.Groups {
		for _, f := range g.Findings {
			f.File = cmp.Or(f.File, r.Plan)
			s.alerts = append(s.alerts, alert{Finding: f, nsgID: g.ID, nsgName: g.Name})
		}
	}
	return s
}
