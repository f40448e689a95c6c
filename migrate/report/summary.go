package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Troubling are the statuses that fail an audit, and statuses all of them, in
// the order in which a reader wants them.
var (
	Troubling = []migrate.Status{migrate.Orphan, migrate.Drifted, migrate.Missing, migrate.Unmanaged}
	statuses  = append(slices.Clip(Troubling), migrate.Managed, migrate.Present, migrate.Kept, migrate.External)
)

// troubling reports whether a rule waits for a decision, which a waiver is.
func troubling(r migrate.RulePlan) bool {
	return r.Waived == nil && slices.Contains(Troubling, r.Status)
}

// Summary counts what is in a report.
type Summary struct {
	Groups int `json:"groups"`
	// Attention is the number of groups that need it.
	Attention int                    `json:"groupsNeedingAttention"`
	Rules     map[migrate.Status]int `json:"rules"`
	// Findings leaves out the waived ones. Waived counts those, and the rules whose status is waived.
	Findings map[nsg.Severity]int    `json:"findings"`
	Waived   int                     `json:"waived"`
	Outcomes map[migrate.Outcome]int `json:"outcomes"`
	Deleted  int                     `json:"deleted"`
	Restored int                     `json:"restored"`
}

// Summary counts groups, rules and findings.
func (r *Report) Summary() Summary {
	s := summarize(r.Groups...)
	s.addFindings(r.Findings)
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
		if needsAttention(g) {
			s.Attention++
		}
		for i := range g.Rules {
			s.Rules[g.Rules[i].Status]++
			if g.Rules[i].Waived != nil {
				s.Waived++
			}
		}
		s.addFindings(g.Findings)
	}
	return s
}

func (s *Summary) addFindings(findings []nsg.Finding) {
	for _, f := range findings {
		if f.Waived != nil {
			s.Waived++
		} else {
			s.Findings[f.Severity]++
		}
	}
}

// AllFindings returns those of the run and of every group.
func (r *Report) AllFindings() []nsg.Finding {
	findings := slices.Clone(r.Findings)
	for _, g := range r.Groups {
		findings = append(findings, g.Findings...)
	}
	return findings
}

func needsAttention(g *migrate.GroupPlan) bool { return urgency(g) > 0 }

// urgency ranks a group for the top of a report.
func urgency(g *migrate.GroupPlan) int {
	has := func(severity nsg.Severity) bool {
		return slices.ContainsFunc(g.Findings, func(f nsg.Finding) bool {
			return f.Severity == severity && f.Waived == nil
		})
	}
	switch {
	case g.Outcome == migrate.Failed:
		return 4
	case has(nsg.SeverityError):
		return 3
	case has(nsg.SeverityWarning) || len(g.Deleted)+len(g.Restored) > 0:
		return 2
	case slices.ContainsFunc(g.Rules, troubling):
		return 1
	}
	return 0
}

// byUrgency returns the groups with those that need attention first.
func (r *Report) byUrgency() []*migrate.GroupPlan {
	rank := make(map[*migrate.GroupPlan]int, len(r.Groups))
	for _, g := range r.Groups {
		rank[g] = urgency(g)
	}
	mostUrgent := func(a, b *migrate.GroupPlan) int { return rank[b] - rank[a] }
	return slices.SortedStableFunc(slices.Values(r.Groups), mostUrgent)
}

// countProblems gives the errors and the warnings, as in "1 error" and "2 warnings".
func countProblems(findings map[nsg.Severity]int) (counts []string) {
	for _, severity := range []nsg.Severity{nsg.SeverityError, nsg.SeverityWarning} {
		if n := findings[severity]; n > 0 {
			counts = append(counts, Count(n, string(severity)))
		}
	}
	return counts
}

// tally gives the counts of a summary, as in "8 orphans, 6 managed; 1 error".
func (s Summary) tally() string {
	var rules []string
	for _, status := range statuses {
		if n := s.Rules[status]; n > 0 && status == migrate.Orphan {
			rules = append(rules, Count(n, "orphan"))
		} else if n > 0 {
			rules = append(rules, fmt.Sprintf("%d %s", n, status))
		}
	}
	rest := countProblems(s.Findings)
	if s.Waived > 0 {
		rest = append(rest, fmt.Sprintf("%d waived", s.Waived))
	}
	if s.Deleted > 0 {
		rest = append(rest, fmt.Sprintf("%d deleted", s.Deleted))
	}
	if s.Restored > 0 {
		rest = append(rest, fmt.Sprintf("%d restored", s.Restored))
	}
	if n := s.Outcomes[migrate.Failed]; n > 0 {
		rest = append(rest, Count(n, "group")+" failed")
	}
	// A group that could not be read may well have rules.
	if len(rules) == 0 && s.Outcomes[migrate.Failed] == 0 {
		rules = []string{"no rules"}
	}
	return strings.Join(nonEmpty(spaced(rules), spaced(rest)), "; ")
}

// problem counts the errors or warnings of one code.
type problem struct {
	Code     string
	Severity nsg.Severity
	Count    int
}

// problems returns the kinds of errors and then of warnings, the commonest first.
func (r *Report) problems() []problem {
	counts := map[problem]int{}
	for _, f := range r.AllFindings() {
		if f.Severity != nsg.SeverityNote && f.Waived == nil {
			counts[problem{Code: f.Code, Severity: f.Severity}]++
		}
	}
	problems := slices.SortedFunc(maps.Keys(counts), func(a, b problem) int {
		return cmp.Or(b.Severity.Compare(a.Severity), counts[b]-counts[a], strings.Compare(a.Code, b.Code))
	})
	for i, p := range problems {
		problems[i].Count = counts[p]
	}
	return problems
}

// headline sums up the report in a sentence, and gives any counts that do not fit in it.
func (r *Report) headline() (sentence, counts string) {
	s := r.Summary()
	switch {
	case s.Groups == 0:
		sentence = "No groups were found."
	case s.Groups == 1:
		sentence = s.tally() + "."
	case s.Outcomes[migrate.Done] > 0:
		verb := map[string]string{"clean": "Cleaned", "restore": "Restored"}[r.Command]
		sentence = fmt.Sprintf("%s %d of %d groups.", verb, s.Outcomes[migrate.Done], s.Groups)
	case s.Attention == 1:
		sentence = fmt.Sprintf("1 of %d groups needs attention.", s.Groups)
	default:
		sentence = fmt.Sprintf("%d of %d groups need attention.", s.Attention, s.Groups)
	}
	if s.Groups > 1 {
		counts = s.tally() + "."
	}
	if n := len(r.UnreadSources()); n > 0 {
		sentence += " " + Count(n, "source") + " could not be read."
	}
	if len(r.Errors) > 0 {
		sentence += " " + Count(len(r.Errors), "subscription") + " could not be read."
	}
	return sentence, counts
}
