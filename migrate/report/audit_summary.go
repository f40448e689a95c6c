package report

import (
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var (
	// Troubling lists the statuses that fail an audit by default, in the order in which reports show them.
	Troubling = []migrate.Status{migrate.Orphan, migrate.Drifted, migrate.Missing, migrate.Unmanaged}
	statuses  = append(slices.Clip(Troubling), migrate.Managed, migrate.Present, migrate.Kept, migrate.External)
)

// StatusMeaning completes the sentence "The rule is ..." for each status.
var StatusMeaning = map[migrate.Status]string{
	migrate.Orphan:    "a leftover in Azure, which nsgtidy clean deletes",
	migrate.Drifted:   "declared in Terraform, but has other values in Azure",
	migrate.Missing:   "declared in Terraform or saved in a backup, but not in Azure",
	migrate.Unmanaged: "in Azure, but not managed by the Terraform code that was read",
	migrate.Managed:   "declared in Terraform, and in Azure",
	migrate.Present:   "in the backup, and already in Azure",
	migrate.Kept:      "outside Terraform on purpose, and never deleted",
	migrate.External:  "owned by another service, such as Kubernetes",
}

// isSettled reports whether a rule has a status that fails no audit, such as managed or kept.
func isSettled(r *migrate.RulePlan) bool { return !slices.Contains(Troubling, r.Status) }

func needsDecision(r *migrate.RulePlan) bool { return r.Waived == nil && !isSettled(r) }

// Summary counts what is in a report.
type Summary struct {
	Groups int `json:"groups"`
	// Attention is the number of NSGs that need attention.
	Attention int                    `json:"groupsNeedingAttention"`
	Rules     map[migrate.Status]int `json:"rules"`
	// FromState counts the managed rules with a value that came from the state, and not from the code.
	FromState int `json:"rulesFromState,omitzero"`
	// Findings counts the findings that are not waived. Waived counts the waived findings and waived rules.
	Findings map[nsg.Severity]int    `json:"findings"`
	Waived   int                     `json:"waived"`
	Outcomes map[migrate.Outcome]int `json:"outcomes"`
	Deleted  int                     `json:"deleted"`
	Restored int                     `json:"restored"`

	// refusals counts the refusals by safety checks. refusingErrors counts those that Findings also has as errors.
	refusals, refusingErrors int
}

// Summary counts NSGs, rules and findings.
func (r *Report) Summary() Summary {
	s := summarize(r.Groups...)
	s.Waived += countFindings(s.Findings, r.Findings)
	for _, g := range r.Groups {
		if r.needsAttention(g) {
			s.Attention++
		}
	}
	return s
}

func summarize(groups ...*migrate.GroupPlan) Summary {
	s := Summary{
		Groups: len(groups), Rules: map[migrate.Status]int{},
		Findings: map[nsg.Severity]int{}, Outcomes: map[migrate.Outcome]int{},
	}
	for _, g := range groups {
		s.Outcomes[g.Outcome]++
		s.Deleted += len(g.Deleted)
		s.Restored += len(g.Restored)
		for i := range g.Rules {
			s.Rules[g.Rules[i].Status]++
			if g.Rules[i].Status == migrate.Managed && len(g.Rules[i].FromState) > 0 {
				s.FromState++
			}
			if g.Rules[i].Waived != nil {
				s.Waived++
			}
		}
		s.Waived += countFindings(s.Findings, g.Findings)
	}
	refused := refusals(groups...)
	s.refusals = len(refused)
	s.refusingErrors = len(lists.Filter(refused, isError))
	return s
}

// countFindings adds the findings that are not waived to counts, and returns the number of waived findings.
func countFindings(counts map[nsg.Severity]int, findings []nsg.Finding) (waived int) {
	for _, f := range findings {
		if f.Waived != nil {
			waived++
		} else {
			counts[f.Severity]++
		}
	}
	return waived
}

// counts returns the non-zero totals in two lists: rules by status, and everything else.
func (s Summary) counts() (rules, others []count) {
	failed := s.Outcomes[migrate.Failed]
	return countsInOrder(s.Rules, statuses), withoutZeros(
		countOf("error", s.Findings[nsg.SeverityError]-s.refusingErrors, "error"),
		countOf("error", s.refusals, "refusal"),
		countOf("warning", s.Findings[nsg.SeverityWarning], "warning"),
		count{"", s.FromState, "with values from the state"},
		count{waivedTone, s.Waived, "waived"}, count{"", s.Deleted, "deleted"}, count{"", s.Restored, "restored"},
		count{"error", failed, phrase.Plural(failed, "NSG") + " failed"})
}

func countOf(t tone, number int, noun string) count {
	return count{t, number, phrase.Plural(number, noun)}
}

// countsInOrder returns a count for each status or severity that occurs, in the given order.
func countsInOrder[T ~string](numbers map[T]int, order []T) []count {
	return withoutZeros(lists.Map(order, func(word T) count {
		if slices.Contains([]T{"orphan", "error", "warning", "note"}, word) { // the others are adjectives
			return countOf(tone(word), numbers[word], string(word))
		}
		return count{tone(word), numbers[word], string(word)}
	})...)
}

func withoutZeros(counts ...count) []count {
	return slices.DeleteFunc(counts, func(c count) bool { return c.Number == 0 })
}

func listCounts(counts []count) string { return spaced(lists.Map(counts, count.String)) }

// tally returns the counts as one line, as in "8 orphans, 6 managed; 1 error".
func (s Summary) tally() string {
	rules, others := s.counts()
	text := listCounts(rules)
	if text == "" && s.Groups > 0 && s.Outcomes[migrate.Failed] == 0 { // an NSG that could not be read may have rules
		text = "no rules"
	}
	return phrase.JoinFilled("; ", text, listCounts(others))
}

// legend explains the labels of the counts, such as "orphan" and "refusal".
func (s Summary) legend() (legend []fact) {
	for _, status := range statuses {
		if s.Rules[status] > 0 {
			legend = append(legend, fact{string(status), StatusMeaning[status]})
		}
	}
	if s.Findings[nsg.SeverityError] > s.refusingErrors {
		legend = append(legend, fact{"error", "a finding of the highest severity"})
	}
	if s.refusals > 0 {
		const meaning = `a safety check blocks changes to the NSG; see "blocked" or "refused" below`
		legend = append(legend, fact{"refusal", meaning})
	}
	if s.Waived > 0 {
		legend = append(legend, fact{string(waivedTone), "accepted with a recorded reason, so it fails no run"})
	}
	return legend
}

// urgency returns a higher number the more urgent an NSG is, and 0 if the NSG needs no attention.
func (r *Report) urgency(g *migrate.GroupPlan) int {
	switch {
	case slices.ContainsFunc(g.Findings, isError):
		return 3
	case slices.ContainsFunc(g.Findings, isProblem), slices.ContainsFunc(g.Findings, r.failsOnFinding):
		return 2
	case g.Outcome == migrate.Failed, wasWritten(g):
		return 1
	}
	for i := range g.Rules {
		if needsDecision(&g.Rules[i]) {
			return 1
		}
	}
	return 0
}

func (r *Report) needsAttention(g *migrate.GroupPlan) bool { return r.urgency(g) > 0 }

// byUrgency returns the NSGs in order: those that failed, those that need attention, and the rest. Of those that
// need attention, the NSGs that are attached to nothing come last, since their rules affect no traffic.
func (r *Report) byUrgency() []*migrate.GroupPlan {
	urgency := make(map[*migrate.GroupPlan]int, len(r.Groups))
	for _, g := range r.Groups {
		urgency[g] = r.urgency(g)
	}
	ordered := slices.Clone(r.Groups)
	sortByRank(ordered, func(g *migrate.GroupPlan) int { return -urgency[g] })
	sortByRank(ordered, func(g *migrate.GroupPlan) int { return firstIf(urgency[g] > 0 && isAttached(g)) })
	sortByRank(ordered, func(g *migrate.GroupPlan) int { return firstIf(g.Outcome == migrate.Failed) })
	return ordered
}

func isAttached(g *migrate.GroupPlan) bool { return len(g.Subnets)+len(g.Interfaces) > 0 }
