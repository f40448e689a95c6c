package report

import (
	"cmp"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// scan has an alert for each finding, and a warning for each rule whose status needs a decision.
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

// locate puts a finding at its own HCL, else at its rule's block, else at its NSG's block.
// If no HCL was read, the NSG's source stands in, and last the NSG's name.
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
