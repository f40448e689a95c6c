package report

import (
	"cmp"
	"encoding/csv"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// csvRow is what one row is about. In the row of a group without rules, the rule is zero.
type csvRow struct {
	migrate.RulePlan
	group  *migrate.GroupPlan
	report *Report
	// findings are those about the rule, its whole group or the whole run.
	findings []nsg.Finding
}

// csvSections are the columns, in order. Sheets refer to them by position, so new ones go at the end.
var csvSections = []struct {
	names string
	cells func(csvRow) []string
}{
	{"subscription resource_group group", csvRow.id},
	{"rule status reason effect traffic drift findings action", csvRow.verdict},
	{"priority direction access protocol source source_ports destination destination_ports description", csvRow.values},
	{"superseded_by outcome error backup protects", csvRow.outcome},
	{"target sources principal time tool_version", csvRow.run},
	{"terraform_address file line exposure", csvRow.declaration},
	{"approval_reason owner ticket expires since", csvRow.approval},
	{"usage usage_reason hits bytes last_seen cut", csvRow.usage},
	{"coverage", csvRow.coverage},
	{"last_write_at last_write_by last_write_by_kind last_write_by_resource last_write_action", csvRow.lastWrite},
	{"last_write_unknown", func(r csvRow) []string { return []string{r.LastWriteUnknown} }},
}

func (r csvRow) id() []string {
	return []string{r.group.ID.Subscription, r.group.ID.ResourceGroup, r.group.ID.Name}
}

func (r csvRow) verdict() []string {
	var findings []string
	for _, f := range r.findings {
		findings = append(findings, findingLabel(f)+": "+f.Code)
	}
	return []string{
		r.Name, string(r.Status), r.Reason, string(r.Effect), change(r.group, r.RulePlan),
		barred(drift(r.RulePlan)), barred(findings), action(r.group, r.RulePlan),
	}
}

func (r csvRow) values() []string {
	return []string{
		nonZero(r.Priority), string(r.Direction), string(r.Access), string(r.Protocol),
		spaced(r.Source.Values()), spaced(r.SourcePorts.Values()),
		spaced(r.Destination.Values()), spaced(r.DestinationPorts.Values()), r.Description,
	}
}

func (r csvRow) outcome() []string {
	g := r.group
	return []string{r.SupersededBy, string(g.Outcome), g.Error, g.Backup, barred(protects(g))}
}

func (r csvRow) run() []string {
	var files []string
	for _, s := range r.report.Sources {
		if s.State == migrate.SourceRead {
			files = append(files, s.Name)
		}
	}
	files = append(files, r.report.Configs...)
	return []string{r.report.Target, barred(files), r.report.Principal, timestamp(r.report.Time), r.report.ToolVersion}
}

func (r csvRow) declaration() []string {
	var addresses, files, lines []string
	for _, origin := range r.DeclaredBy {
		addresses = append(addresses, origin.Address)
		files, lines = append(files, origin.File), append(lines, nonZero(origin.Line))
	}
	return []string{barred(addresses), barred(files), barred(lines), spaced(r.Exposes)}
}

// approval gives the rule's keep, and each waiver of its status or of a finding about it.
func (r csvRow) approval() []string {
	approvals := []*nsg.Approval{r.Keep, r.Waived}
	for _, f := range r.findings {
		if len(f.Rules) == 0 || f.Rules[0] == r.Name {
			approvals = append(approvals, f.Waived)
		}
	}
	var seen []nsg.Approval
	var reasons, owners, tickets, expiries []string
	for _, a := range approvals {
		if a != nil && !slices.Contains(seen, *a) {
			seen = append(seen, *a)
			reasons, owners = append(reasons, a.Reason), append(owners, a.Owner)
			tickets, expiries = append(tickets, a.Ticket), append(expiries, a.Expires)
		}
	}
	return []string{barred(reasons), barred(owners), barred(tickets), barred(expiries), r.Since}
}

func (r csvRow) usage() []string {
	u := r.Usage
	if u == nil {
		return nil
	}
	number := func(n int64) string { return strconv.FormatInt(n, 10) }
	return []string{string(u.Verdict), u.Reason, number(u.Hits), number(u.Bytes), timestamp(u.LastSeen), number(u.Cut)}
}

func (r csvRow) coverage() []string {
	if r.group.Coverage == nil {
		return nil
	}
	return []string{coverage(r.group.Coverage)}
}

func (r csvRow) lastWrite() []string {
	w := r.LastWrite
	if w == nil {
		return nil
	}
	return []string{timestamp(w.At), w.By, string(w.ByKind), w.ByResource, string(w.Action)}
}

// barred puts several values in one cell. Cells that belong together keep them in step.
func barred(values []string) string {
	if cmp.Or(values...) == "" {
		return ""
	}
	return strings.Join(values, " | ")
}

func nonZero(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
}

// csvText keeps a spreadsheet from running a cell as a formula.
func csvText(s string) string {
	s = Plain(s)
	if first, _ := utf8.DecodeRuneInString(strings.TrimSpace(s)); strings.ContainsRune("=+-@＝＋－＠", first) {
		return "'" + s
	}
	// Where the separator is a semicolon, a spreadsheet starts a cell after each.
	return afterSemicolon.ReplaceAllString(s, ";$1'$2")
}

var afterSemicolon = regexp.MustCompile(`;([\s"]*)([=+\-@])`)

// writeCSV writes one row for each rule. A group without rules, and whatever
// could not be read, get a row too, so that neither goes unseen.
func (r *Report) writeCSV(w io.Writer) error {
	out := csv.NewWriter(w)
	var header []string
	ends := make([]int, len(csvSections))
	for i, section := range csvSections {
		header = append(header, strings.Fields(section.names)...)
		ends[i] = len(header)
	}
	_ = out.Write(header) // out.Error has it
	write := func(g *migrate.GroupPlan, rule migrate.RulePlan) {
		row := csvRow{rule, g, r, findingsAbout(rule.Name, g.Findings, r.Findings)}
		cells, start := make([]string, len(header)), 0
		for i, section := range csvSections {
			for j, cell := range section.cells(row) {
				cells[start+j] = csvText(cell)
			}
			start = ends[i]
		}
		_ = out.Write(cells)
	}
	for _, g := range r.Groups {
		for _, rule := range g.Rules {
			write(g, rule)
		}
		if len(g.Rules) == 0 {
			write(g, migrate.RulePlan{})
		}
	}
	for _, e := range r.failures() {
		write(&migrate.GroupPlan{Outcome: migrate.Failed, Error: e.Message}, migrate.RulePlan{})
	}
	out.Flush()
	return out.Error()
}

// findingsAbout returns the findings that name the rule, or none at all.
func findingsAbout(rule string, lists ...[]nsg.Finding) []nsg.Finding {
	return slices.DeleteFunc(slices.Concat(lists...), func(f nsg.Finding) bool {
		return len(f.Rules) > 0 && !slices.Contains(f.Rules, rule)
	})
}
