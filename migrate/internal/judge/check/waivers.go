package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var waiverExpired = Register(Kind{
	Code: "waiver-expired", Severity: nsg.SeverityWarning,
	Commands: []string{"audit", "clean", "review"},
	Title:    "A waiver has expired",
	Meaning:  "Its last day has passed, so what it accepted counts again.",
	Advice:   "Fix the finding, or review it and give the waiver a later `expires`.",
})

var keepExpired = Register(Kind{
	Code: "keep-expired", Severity: nsg.SeverityWarning,
	Title:   "A keep has expired",
	Meaning: "Its last day has passed. It still protects its rules.",
	Advice:  "Review the rule. Then give the entry a later `expires`, or remove it.",
})

// NewPolicy is [policy.New] that also refuses a waiver of an unknown code, which
// would accept nothing.
func NewPolicy(spec policy.Spec) (*policy.Policy, error) {
	codes := []string{
		string(classify.Drifted), string(classify.Missing), string(classify.Orphan), string(classify.Unmanaged),
	}
	for _, kind := range Catalog() {
		codes = append(codes, kind.Code)
	}
	for _, w := range spec.Waivers {
		code := strings.ToLower(w.Code)
		if code == "" || slices.Contains(codes, code) {
			continue
		}
		nearest := slices.MinFunc(codes, func(a, b string) int {
			return levenshtein.Distance(code, a, nil) - levenshtein.Distance(code, b, nil)
		})
		message := fmt.Sprintf("%s: a waiver has the unknown code %q", w.File, w.Code)
		return nil, &nsg.Error{Message: strings.TrimPrefix(message, ": "), Hint: "did you mean " + nearest + "?"}
	}
	return policy.New(spec)
}

// Waive marks the findings that a waiver accepts, and adds a warning for each
// whose waiver has expired. A refusal still refuses. The NSG is zero for
// findings about a whole run, and p may be nil.
func Waive(p *policy.Policy, group nsg.ID, findings []nsg.Finding) []nsg.Finding {
	if p == nil || len(p.Waivers) == 0 {
		return findings
	}
	var judged []nsg.Finding
	for _, f := range findings {
		var warnings []nsg.Finding
		f.Waived, warnings = waiverOf(p, group, f)
		judged = append(judged, f)
		for _, warning := range warnings {
			warning.File = f.File
			warning.Line = f.Line
			judged = append(judged, warning)
		}
	}
	return judged
}

// waiverOf is [Waived] for a finding. The waiver for one rule does not accept the same harm to other rules.
func waiverOf(p *policy.Policy, group nsg.ID, f nsg.Finding) (approval *nsg.Approval, warnings []nsg.Finding) {
	rules := f.Rules
	kind := catalog[f.Code]
	switch {
	case len(rules) == 0:
		rules = []string{""}
	case kind != nil && kind.IsAboutFirstRule:
		rules = rules[:1]
	}
	for _, rule := range rules {
		approval, warnings = Waived(p, group, f.Code, rule)
		if approval == nil {
			break
		}
	}
	return approval, warnings
}

// Waived returns the approval of a code or a status, or a warning that it has expired.
func Waived(p *policy.Policy, group nsg.ID, code, rule string) (*nsg.Approval, []nsg.Finding) {
	w := p.Waiver(group, code, rule)
	switch {
	case w == nil:
		return nil, nil
	case !p.Expired(w.Expires):
		return &w.Approval, nil
	}
	what := strings.TrimSuffix(code+" for "+rule, " for ")
	warning := waiverExpired.New(fmt.Sprintf("The waiver of %s expired on %s: %s", what, w.Expires, w.Reason),
		"Fix the finding, or give the waiver a later expires.")
	warning.Subject = code
	if rule != "" {
		warning.Rules = []string{rule}
	}
	return nil, one(warning)
}

func findExpiredKeep(f *Facts, r *classify.Rule) *nsg.Finding {
	if r.Keep == nil || !f.Policy.Expired(r.Keep.Expires) {
		return nil
	}
	return new(keepExpired.New(
		fmt.Sprintf("The rule %q is kept by %s, which expired on %s.",
			r.Name, f.Policy.Keeps.Label(r.Keep), r.Keep.Expires),
		"Review the rule. Then give the entry a later expires, or remove it.", r.Name))
}
