package check

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agext/levenshtein"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var waiverExpired = Register(Kind{
	Code: "waiver-expired", Severity: nsg.SeverityWarning,
	Commands: []string{"audit", "clean", "review"},
	Title:    "A waiver has expired",
	Meaning:  "The waiver's `expires` date has passed, so the finding that it accepted fails runs again.",
	Advice:   "Fix the finding, or give the waiver a later `expires`. `nsgtidy help waiver` shows the syntax.",
})

// NewPolicy is like [policy.New], but also rejects a waiver with an unknown code, which would match no finding.
func NewPolicy(spec policy.Spec) (*policy.Policy, error) {
	codes := append([]string{
		string(classify.Drifted), string(classify.Missing), string(classify.Orphan), string(classify.Unmanaged),
	}, slices.Sorted(maps.Keys(catalog))...)
	for _, w := range spec.Waivers {
		code := strings.ToLower(w.Code)
		if code == "" || slices.Contains(codes, code) {
			continue
		}
		nearest := slices.MinFunc(codes, func(a, b string) int {
			return levenshtein.Distance(code, a, nil) - levenshtein.Distance(code, b, nil)
		})
		message := phrase.JoinFilled(": ", w.File, fmt.Sprintf("a waiver has the unknown code %q", w.Code))
		return nil, &nsg.Error{Message: message, Hint: "did you mean " + nearest + "?"}
	}
	return policy.New(spec)
}

// Waive marks the findings that a waiver accepts, and adds a warning for each finding whose waiver has expired.
// A waived refusal still stops the write. group is zero for findings about a whole run, and p may be nil.
func Waive(p *policy.Policy, group nsg.ID, findings []nsg.Finding) (judged []nsg.Finding) {
	if p == nil || len(p.Waivers) == 0 {
		return findings
	}
	for _, f := range findings {
		rules := f.Rules
		if len(rules) == 0 {
			rules = []string{""}
		} else if kind := catalog[f.Code]; kind != nil {
			rules = kind.SubjectRules(f)
		}
		var warnings []nsg.Finding
		for _, rule := range rules { // each rule needs a waiver
			f.Waived, warnings = Waived(p, group, f.Code, rule)
			if f.Waived == nil {
				break
			}
		}
		judged = append(judged, f)
		for _, warning := range warnings {
			judged = append(judged, warning.At(nsg.Origin{File: f.File, Line: f.Line}))
		}
	}
	return judged
}

// Waived returns the approval from the waiver for a code or a status, or a warning if it expired. rule may be empty.
func Waived(p *policy.Policy, group nsg.ID, code, rule string) (*nsg.Approval, []nsg.Finding) {
	w := p.Waiver(group, code, rule)
	switch {
	case w == nil:
		return nil, nil
	case !p.Expired(w.Expires):
		return &w.Approval, nil
	}
	what := phrase.JoinFilled(" for ", code, rule)
	message := fmt.Sprintf("The waiver of %s expired on %s: %s", what, w.Expires, w.Reason)
	return nil, one(waiverExpired.advised(message, lists.Without([]string{rule}, "")...).About(code))
}
