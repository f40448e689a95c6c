package report

import (
	"cmp"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Severities are all severities, the gravest first.
var Severities = []nsg.Severity{nsg.SeverityError, nsg.SeverityWarning, nsg.SeverityNote}

// Gate is the value of --fail-on: the statuses, severities and codes that fail an audit or a review.
// A severity includes the graver ones. The nil Gate is the default: errors, warnings and the [Troubling] statuses.
type Gate []string

func (g Gate) failsOnFinding(f nsg.Finding) bool {
	if g == nil || f.Waived != nil {
		return isProblem(f)
	}
	isChosen := func(least nsg.Severity) bool {
		return f.Severity.Compare(least) >= 0 && slices.Contains(g, string(least))
	}
	return slices.Contains(g, f.Code) || slices.ContainsFunc(Severities, isChosen)
}

func (g Gate) failsOnRule(r *migrate.RulePlan) bool {
	return needsDecision(r) && (g == nil || slices.Contains(g, string(r.Status)))
}

// isProblem reports whether a finding is an error or a warning that nobody has waived.
func isProblem(f nsg.Finding) bool { return f.Waived == nil && f.Severity != nsg.SeverityNote }

// countByCode counts findings as in "2 exposed", the gravest first and then the commonest.
func countByCode(findings []nsg.Finding) []count {
	findings = slices.Clone(findings)
	sortByRank(findings, func(f nsg.Finding) int { return slices.Index(Severities, f.Severity) })
	sameCode := lists.Partition(findings, func(f nsg.Finding) string { return f.Code })
	slices.SortFunc(sameCode, func(a, b []nsg.Finding) int {
		return cmp.Or(b[0].Severity.Compare(a[0].Severity), len(b)-len(a), cmp.Compare(a[0].Code, b[0].Code))
	})
	return lists.Map(sameCode, func(same []nsg.Finding) count { return count{Number: len(same), Label: same[0].Code} })
}
