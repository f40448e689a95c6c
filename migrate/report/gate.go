package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Severities lists all severities, the highest first.
var Severities = []nsg.Severity{nsg.SeverityError, nsg.SeverityWarning, nsg.SeverityNote}

// Gate is the value of --fail-on: the statuses, severities and codes that fail an audit or a review. A severity
// includes the higher ones. The nil Gate is the default: errors, warnings and the [Troubling] statuses.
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

func isError(f nsg.Finding) bool { return isProblem(f) && f.Severity == nsg.SeverityError }

// describeFindings returns sentences such as ` A rule can never match: "ftp" (shadowed).`, each after a space.
// Only the few most severe and most frequent codes get a sentence. The other codes are counted.
func describeFindings(findings []nsg.Finding) (text string) {
	const mostSentences = 3
	findings = slices.Clone(findings)
	sortByRank(findings, func(f nsg.Finding) int { return slices.Index(Severities, f.Severity) })
	sameCode := lists.Partition(findings, func(f nsg.Finding) string { return f.Code })
	slices.SortFunc(sameCode, func(a, b []nsg.Finding) int {
		return cmp.Or(b[0].Severity.Compare(a[0].Severity), len(b)-len(a), cmp.Compare(a[0].Code, b[0].Code))
	})
	var others []count
	for i, same := range sameCode {
		kind, isKnown := findingKind(same[0].Code)
		if i >= mostSentences || !isKnown {
			others = append(others, count{Number: len(same), Label: same[0].Code})
			continue
		}
		rules := rulesOf(same, kind.SubjectRules)
		label := kind.Code
		if len(same) > max(len(rules), 1) {
			label += fmt.Sprintf(", %d times", len(same))
		}
		text += fmt.Sprintf(" %s%s (%s).", kind.Title, prefixed(": ", phrase.FirstFew(rules, mostPlaces)), label)
	}
	return text + enclosed(" Other findings: ", listCounts(others), ".")
}

// findingKinds caches the sorted catalog of findings, which would otherwise be sorted again for each finding.
var findingKinds = sync.OnceValue(migrate.FindingKinds)

func findingKind(code string) (kind migrate.FindingKind, isKnown bool) {
	for _, kind := range findingKinds() {
		if kind.Code == code {
			return kind, true
		}
	}
	return kind, false
}

// rulesOf returns the rule names that pick selects from the findings, quoted and without duplicates.
func rulesOf(findings []nsg.Finding, pick func(nsg.Finding) []string) []string {
	return lists.Map(lists.Unique(slices.Concat(lists.Map(findings, pick)...)), strconv.Quote)
}
