package report

import (
	"cmp"
	"iter"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// csvRow holds the data for one row of the CSV. In the row of an NSG without rules, RulePlan is empty.
type csvRow struct {
	*migrate.RulePlan
	group  *migrate.GroupPlan
	report *Report
	// sources and protects are the same in all the rows of an NSG.
	sources, protects string
	// findings are about the rule, its whole NSG or the whole run.
	findings []nsg.Finding
}

// cells returns each column's name and value. Spreadsheets refer to columns by position, so add new columns last.
func (r csvRow) cells() []fact {
	g := r.group
	usage := cmp.Or(r.Usage, &nsg.Usage{})
	figure := func(n int64) string { return strconv.FormatInt(n, 10) }
	if r.Usage == nil || usage.Verdict == nsg.UsageUnknown {
		figure = nonZero // 0 would read as "not used"
	}
	write := cmp.Or(r.LastWrite, &nsg.LastWrite{})
	approvals := r.approvals()
	return []fact{
		{"subscription", g.ID.Subscription},
		{"resource_group", g.ID.ResourceGroup},
		{"group", g.ID.Name},
		{"rule", r.Name},
		{"status", string(r.Status)},
		{"reason", r.reason()},
		{"effect", string(r.Effect)},
		{"traffic", trafficChange(g, r.RulePlan)},
		{"drift", barred(drift(r.RulePlan))},
		{"findings", barred(lists.Map(r.findings, findingLabel))},
		{"action", action(g, r.RulePlan)},
		{"priority", nonZero(r.Priority)},
		{"direction", string(r.Direction)},
		{"access", string(r.Access)},
		{"protocol", string(r.Protocol)},
		{"source", spaced(r.Source.Values())},
		{"source_ports", spaced(r.SourcePorts.Values())},
		{"destination", spaced(r.Destination.Values())},
		{"destination_ports", spaced(r.DestinationPorts.Values())},
		{"description", r.Description},
		{"superseded_by", r.SupersededBy},
		{"outcome", string(r.outcome())},
		{"error", g.Error},
		{"backup", g.Backup},
		{"protects", r.protects},
		{"target", r.report.Target},
		{"sources", r.sources},
		{"principal", r.report.Principal},
		{"time", timestamp(r.report.Time)},
		{"tool_version", r.report.ToolVersion},
		{"terraform_address", barred(lists.Map(r.DeclaredBy, func(o nsg.Origin) string { return o.Address }))},
		{"file", barred(lists.Map(r.DeclaredBy, func(o nsg.Origin) string { return o.File }))},
		{"line", barred(lists.Map(r.DeclaredBy, func(o nsg.Origin) string { return nonZero(o.Line) }))},
		{"exposure", spaced(r.Exposes)},
		{"approval_reason", barred(lists.Map(approvals, func(a nsg.Approval) string { return a.Reason }))},
		{"owner", barred(lists.Map(approvals, func(a nsg.Approval) string { return a.Owner }))},
		{"ticket", barred(lists.Map(approvals, func(a nsg.Approval) string { return a.Ticket }))},
		{"expires", barred(lists.Map(approvals, func(a nsg.Approval) string { return a.Expires }))},
		{"since", r.Since},
		{"usage", string(usage.Verdict)},
		{"usage_reason", usage.Reason},
		{"hits", figure(usage.Hits)},
		{"bytes", figure(usage.Bytes)},
		{"last_seen", timestamp(usage.LastSeen)},
		{"cut", figure(usage.Cut)},
		{"coverage", coverage(g.Coverage)},
		{"last_write_at", timestamp(write.At)},
		{"last_write_by", write.By},
		{"last_write_by_kind", string(write.ByKind)},
		{"last_write_by_resource", write.ByResource},
		{"last_write_action", string(write.Action)},
		{"last_write_unknown", r.LastWriteUnknown},
		{"left_behind", leftBehind(r.RulePlan)},
	}
}

// reason returns the reason for the rule's status. For an orphan in a refused NSG, it also explains the refusal.
func (r csvRow) reason() string {
	if r.outcome() != migrate.Refused || r.Status != migrate.Orphan {
		return r.Reason
	}
	rules := prefixed(" because of ", refusedRules(r.group))
	return r.Reason + "; a safety check blocks the cleanup of this NSG" + rules
}

// outcome returns the NSG's outcome if the run plans to write the rule or the NSG failed, and otherwise Unchanged.
func (r csvRow) outcome() migrate.Outcome {
	isWritten := r.Status == migrate.Orphan || r.Status == migrate.Missing && r.report.Command == "restore"
	if isWritten || r.group.Outcome == migrate.Failed {
		return r.group.Outcome
	}
	return migrate.Unchanged
}

// approvals returns the rule's keep entry, and each waiver of its status or of a finding about the rule.
func (r csvRow) approvals() (approvals []nsg.Approval) {
	candidates := []*nsg.Approval{r.Keep, r.Waived}
	for _, f := range r.findings {
		if len(f.Rules) == 0 || f.Rules[0] == r.Name {
			candidates = append(candidates, f.Waived)
		}
	}
	for _, a := range candidates {
		if a != nil && !slices.Contains(approvals, *a) {
			approvals = append(approvals, *a)
		}
	}
	return approvals
}

func (r csvRow) isAbout(f nsg.Finding) bool {
	return len(f.Rules) == 0 || slices.Contains(f.Rules, r.Name)
}

// ofWholeNSG clears the rules of a finding that no row would show, such as one about a default rule.
func ofWholeNSG(f nsg.Finding, g *migrate.GroupPlan) nsg.Finding {
	if !slices.ContainsFunc(g.Rules, func(r migrate.RulePlan) bool { return slices.Contains(f.Rules, r.Name) }) {
		f.Rules = nil
	}
	return f
}

// records yields the header and a row for each rule. An NSG without rules and each failed read also get a row,
// so that the reader does not miss them.
func (r *Report) records() iter.Seq[[]string] {
	groups := slices.Clip(r.Groups)
	for _, f := range r.runFailures() {
		groups = append(groups, &migrate.GroupPlan{Outcome: migrate.Failed, Error: f.Message})
	}
	inputsOf := r.inputsByNSG()
	// A row shows only a finding's label, so keep just one of the run's findings with the same label and rules.
	look := func(f nsg.Finding) string { return findingLabel(f) + strings.Join(f.Rules, ",") }
	runFindings := lists.UniqueBy(r.Findings, look)
	return func(yield func([]string) bool) {
		cells := csvRow{RulePlan: &migrate.RulePlan{}, group: &migrate.GroupPlan{}, report: r}.cells()
		if !yield(lists.Map(cells, func(c fact) string { return c.Label })) {
			return
		}
		for _, g := range groups {
			protects := barredFew(attachments(g.Subnets, g.Interfaces))
			row := csvRow{group: g, report: r, sources: inputsOf(g.ID), protects: protects}
			findings := lists.Map(g.Findings, func(f nsg.Finding) nsg.Finding { return ofWholeNSG(f, g) })
			findings = append(findings, runFindings...)
			rules := g.Rules
			if len(rules) == 0 {
				rules = []migrate.RulePlan{{}}
			}
			for i := range rules {
				row.RulePlan = &rules[i]
				row.findings = lists.Filter(findings, row.isAbout)
				if !yield(lists.Map(row.cells(), func(c fact) string { return c.Value })) {
					return
				}
			}
		}
	}
}

// inputsByNSG returns a function that lists the sources that declare an NSG, and the configuration files. If
// there are many such files, it lists only those in the working folder, and in or above the sources' folders.
func (r *Report) inputsByNSG() func(nsg.ID) string {
	sources := r.indexSources()
	configIn := map[string]string{}
	for _, config := range r.Configs {
		configIn[filepath.Dir(config)] = config
	}
	return func(id nsg.ID) string {
		var names []string
		configs := r.Configs
		if len(configs) > mostInFull { // too many to list, as when each root module has its own file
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

// barredFew is like [barred], but truncates a long list, since every row of an NSG repeats it.
func barredFew(values []string) string {
	const mostInCell = 50
	if len(values) > mostInCell {
		values = append(values[:mostInCell:mostInCell], strconv.Itoa(len(values)-mostInCell)+" more")
	}
	return barred(values)
}

// scan returns an alert for each finding, and a warning for each rule whose status needs a decision.
func (r *Report) scan() scan {
	l := r.newLayout(page)
	s := scan{toolVersion: r.ToolVersion, root: r.Root, failures: r.runFailures()}
	for _, f := range r.Findings {
		s.alerts = append(s.alerts, l.locate(&migrate.GroupPlan{}, f))
	}
	for _, g := range r.Groups {
		if g.Outcome == migrate.Failed {
			s.failures = append(s.failures, Failure{Message: g.ID.Name + ": " + g.Error, Hint: g.Hint})
		}
		for _, f := range g.Findings {
			s.alerts = append(s.alerts, l.locate(g, f))
		}
		for _, rule := range withStatus(g.Rules, Troubling...) {
			if action(g, &rule) == "" {
				f := l.ruleFinding(g, &rule)
				f.Message += prefixed("; ", leftBehind(&rule))
				s.alerts = append(s.alerts, l.locate(g, f))
			}
		}
	}
	return s
}

// locate returns the alert for a finding, at the first location that is known: the finding's own line, its
// rule's block, its NSG's block, the path of the NSG's source, or else the NSG's name.
func (l *layout) locate(g *migrate.GroupPlan, f nsg.Finding) alert {
	candidates := []nsg.Origin{{File: f.File, Line: f.Line}}
	if i := slices.IndexFunc(g.Rules, func(r migrate.RulePlan) bool { return r.Name == subject(f) }); i >= 0 {
		candidates = append(candidates, g.Rules[i].DeclaredBy...)
	}
	candidates = append(candidates, g.DeclaredBy...)
	for _, source := range l.sources.of(g.ID) {
		candidates = append(candidates, nsg.Origin{File: source.Path})
	}
	candidates = append(candidates, nsg.Origin{File: cmp.Or(g.ID.Name, f.Subject, "nsgtidy")})
	found := candidates[slices.IndexFunc(candidates, func(o nsg.Origin) bool { return o.File != "" })]
	f.File = found.File
	f.Line = found.Line
	return alert{Finding: f, nsgID: g.ID.Key().String(), nsgName: g.ID.Name}
}
