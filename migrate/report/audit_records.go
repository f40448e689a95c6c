package report

import (
	"iter"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// csvRow is what one row of the CSV is about. In the row of an NSG without rules, the rule is zero.
type csvRow struct {
	*migrate.RulePlan
	group  *migrate.GroupPlan
	report *Report
	// inputs and attachments are the NSG's cells for "sources" and "protects".
	inputs, attachments string
	// findings are about the rule, its whole NSG or the whole run.
	findings []nsg.Finding
}

// csvColumns are in order. Sheets refer to columns by position, so new ones go at the end.
var csvColumns = []struct {
	names string
	// cells may return nil for empty cells.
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
	{"coverage", func(r csvRow) []string { return []string{coverage(r.group.Coverage)} }},
	{"last_write_at last_write_by last_write_by_kind last_write_by_resource last_write_action", csvRow.lastWrite},
	{"last_write_unknown", func(r csvRow) []string { return []string{r.LastWriteUnknown} }},
}

// mostInCell bounds a list that every row of an NSG repeats.
const mostInCell = 50

// records has a row for each rule. An NSG without rules, and whatever
// could not be read, get a row too, so that neither goes unseen.
func (r *Report) records() iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		header, ends := csvHeader()
		if !yield(header) {
			return
		}
		groups := slices.Clip(r.Groups)
		for _, f := range r.runFailures() {
			groups = append(groups, &migrate.GroupPlan{Outcome: migrate.Failed, Error: f.Message})
		}
		inputsOf := r.inputsByGroup()
		runFindings := oneOfEachKind(r.Findings)
		for _, g := range groups {
			row := csvRow{group: g, report: r, inputs: inputsOf(g.ID), attachments: barredFew(protects(g))}
			findings := slices.Concat(g.Findings, runFindings)
			rules := g.Rules
			if len(rules) == 0 {
				rules = []migrate.RulePlan{{}}
			}
			for i := range rules {
				row.RulePlan = &rules[i]
				row.findings = lists.Filter(findings, row.isAbout)
				if !yield(row.record(ends)) {
					return
				}
			}
		}
	}
}

// csvHeader returns the names of the columns, and where each entry of csvColumns ends.
func csvHeader() (header []string, ends []int) {
	for _, columns := range csvColumns {
		header = append(header, strings.Fields(columns.names)...)
		ends = append(ends, len(header))
	}
	for _, detail := range ruleDetails {
		header = append(header, nonEmpty(detail.column)...)
	}
	return header, ends
}

func (r csvRow) record(ends []int) []string {
	record := make([]string, ends[len(ends)-1])
	start := 0
	for i, columns := range csvColumns {
		copy(record[start:ends[i]], columns.cells(r))
		start = ends[i]
	}
	for _, detail := range ruleDetails {
		if detail.column != "" {
			record = append(record, barred(detail.lines(r.RulePlan)))
		}
	}
	return record
}

// inputsByGroup returns a function that names an NSG's own sources, and the configuration files in and above them.
func (r *Report) inputsByGroup() func(nsg.ID) string {
	sources := indexSources(r.Sources)
	configIn := map[string]string{}
	for _, config := range r.Configs {
		configIn[filepath.Dir(config)] = config
	}
	return func(id nsg.ID) string {
		var names []string
		configs := r.Configs
		if len(configs) > mostInFull { // every root may have its own
			configs = nonEmpty(configIn["."])
		}
		for _, source := range sources.of(id) {
			names = append(names, source.Name)
			for dir := filepath.Clean(source.Path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
				if config := configIn[dir]; config != "" && !slices.Contains(configs, config) {
					configs = append(configs, config)
				}
			}
		}
		return barredFew(append(names, configs...))
	}
}

func barredFew(values []string) string {
	if len(values) > mostInCell {
		values = append(values[:mostInCell:mostInCell], strconv.Itoa(len(values)-mostInCell)+" more")
	}
	return barred(values)
}

// oneOfEachKind drops the findings that a row would show just as an earlier one.
func oneOfEachKind(findings []nsg.Finding) []nsg.Finding {
	seen := map[string]bool{}
	return lists.Filter(findings, func(f nsg.Finding) bool {
		kind := findingLabel(f) + strings.Join(f.Rules, ",")
		isFirst := !seen[kind]
		seen[kind] = true
		return isFirst
	})
}

func (r csvRow) isAbout(f nsg.Finding) bool {
	return len(f.Rules) == 0 || slices.Contains(f.Rules, r.Name)
}

func (r csvRow) id() []string {
	return []string{r.group.ID.Subscription, r.group.ID.ResourceGroup, r.group.ID.Name}
}

func (r csvRow) verdict() []string {
	var findings []string
	for _, f := range r.findings {
		findings = append(findings, findingLabel(f))
	}
	return []string{
		r.Name, string(r.Status), r.Reason, string(r.Effect), trafficChange(r.group, r.RulePlan),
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

// outcome gives the NSG's outcome only to the rules that the run sets out to write, unless the NSG failed.
func (r csvRow) outcome() []string {
	g := r.group
	outcome := g.Outcome
	isWritten := r.Status == migrate.Orphan || r.Status == migrate.Missing && r.report.Command == "restore"
	if !isWritten && outcome != migrate.Failed {
		outcome = migrate.Unchanged
	}
	return []string{r.SupersededBy, string(outcome), g.Error, g.Backup, r.attachments}
}

func (r csvRow) run() []string {
	return []string{r.report.Target, r.inputs, r.report.Principal, timestamp(r.report.Time), r.report.ToolVersion}
}

func (r csvRow) declaration() []string {
	var addresses, files, lines []string
	for _, origin := range r.DeclaredBy {
		addresses = append(addresses, origin.Address)
		files = append(files, origin.File)
		lines = append(lines, nonZero(origin.Line))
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
			reasons = append(reasons, a.Reason)
			owners = append(owners, a.Owner)
			tickets = append(tickets, a.Ticket)
			expiries = append(expiries, a.Expires)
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
	if u.Verdict == nsg.UsageUnknown {
		number = nonZero // 0 would read as "not used"
	}
	return []string{string(u.Verdict), u.Reason, number(u.Hits), number(u.Bytes), timestamp(u.LastSeen), number(u.Cut)}
}

func (r csvRow) lastWrite() []string {
	w := r.LastWrite
	if w == nil {
		return nil
	}
	return []string{timestamp(w.At), w.By, string(w.ByKind), w.ByResource, string(w.Action)}
}
