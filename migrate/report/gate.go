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
func countByCode(findings []nsg.Finding) (counts []string) {
	number := map[string]int{}
	gravest := map[string]nsg.Severity{}
	for _, f := range findings {
		number[f.Code]++
		if f.Severity.Compare(gravest[f.Code]) > 0 {
			gravest[f.Code] = f.Severity
		}
	}
	for _, code := range slices.SortedFunc(maps.Keys(number), func(a, b string) int {
		return cmp.Or(gravest[b].Compare(gravest[a]), number[b]-number[a], strings.Compare(a, b))
	}) {
		counts = append(counts, fmt.Sprintf("%d %s", number[code], code))
	}
	return counts
}
