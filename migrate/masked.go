package migrate

import (
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/sensitive"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Masked returns the result without the values that Terraform marks sensitive, unless the
// policy has ShowSensitive. Every command and every report calls Masked.
func (r *Result) Masked() *Result {
	if r.Plan == nil || !slices.ContainsFunc(r.Groups, func(g *GroupPlan) bool { return g.mask() != nil }) {
		return r
	}
	masked := *r
	masked.Plan = new(*r.Plan)
	masked.Groups = slices.Clone(r.Groups)
	masked.Explanations = slices.Clone(r.Explanations)
	for i, g := range r.Groups {
		mask := g.mask()
		if mask == nil {
			continue
		}
		masked.Groups[i] = g.Masked()
		masked.Findings = sensitive.Apply(mask, masked.Findings)
		for j, explanation := range masked.Explanations {
			if explanation.ID == g.ID {
				masked.Explanations[j] = explanation.masked(mask)
			}
		}
	}
	return &masked
}

// takeStops copies into p what a caller has done to stop NSGs in its masked copy: skipping them, dropping them, or
// adding evidence.
func (p *Plan) takeStops(masked *Plan) {
	copies := map[nsg.ID]*GroupPlan{}
	for _, g := range masked.Groups {
		copies[g.ID] = g
	}
	for _, g := range p.withOutcome(Planned) {
		shown := copies[g.ID]
		if shown == nil {
			g.Outcome = Declined
			continue
		}
		g.Outcome = shown.Outcome
		g.obstacles = shown.obstacles
		if shown.refused() {
			g.Findings = shown.Findings
		}
	}
}

// Masked is [Result.Masked] for one NSG. It returns g itself if there is nothing to hide.
func (g *GroupPlan) Masked() *GroupPlan {
	mask := g.mask()
	if mask == nil {
		return g
	}
	masked := sensitive.Apply(mask, g)
	masked.isMasked = true
	for i, rule := range g.Rules {
		// Hide the service's name too: "SSH" would reveal the port.
		if len(rule.Exposes) > 0 && mask.HidesPorts() {
			masked.Rules[i].Exposes = []string{nsg.SensitiveText}
		}
	}
	return masked
}

// maskedTags hides every value, since Terraform often marks the whole map when one tag is sensitive.
func maskedTags(tags map[string]string) map[string]string {
	masked := make(map[string]string, len(tags))
	for name := range tags {
		masked[name] = nsg.SensitiveText
	}
	return masked
}

// mask is like [GroupPlan.marks], but returns nil if g has been masked already.
func (g *GroupPlan) mask() *sensitive.Mask {
	if g.isMasked {
		return nil
	}
	return g.marks()
}

// marks returns the mask for the NSG's sensitive values, or nil if there are none or ShowSensitive is set.
func (g *GroupPlan) marks() *sensitive.Mask {
	if g.input.Policy != nil && g.input.Policy.ShowSensitive {
		return nil
	}
	return g.defaultMask()
}

// defaultMask returns the mask for the NSG's sensitive values even with --show-sensitive, or nil if it has none.
func (g *GroupPlan) defaultMask() *sensitive.Mask {
	live := g.input.Live.Rules
	return sensitive.For(live, append(sensitive.MarkedRules(live, &g.input.Owner), g.backupMarks...))
}

// sensitiveAmong returns the rules that have masked values, with those fields marked.
func (g *GroupPlan) sensitiveAmong(rules []nsg.Rule) (marked []nsg.PartialRule) {
	mask := g.defaultMask()
	for _, rule := range rules {
		if fields := mask.Fields(rule.Name); fields != 0 {
			marked = append(marked, nsg.PartialRule{Rule: rule, Known: nsg.AllFields, Sensitive: fields})
		}
	}
	return marked
}

func (e Explanation) masked(mask *sensitive.Mask) Explanation {
	masked := sensitive.Apply(mask, e)
	hidePriorities := func(shown, unmasked []Decider) {
		for i, decider := range unmasked {
			if mask.Fields(decider.Name).Has(nsg.FieldPriority) {
				shown[i].Priority = 0
			}
		}
	}
	hidePriorities(masked.Today.Rules, e.Today.Rules)
	hidePriorities(masked.AfterClean.Rules, e.AfterClean.Rules)
	return masked
}

// unmasked replaces the baseline's masked values with the current values, so that masking alone does not count
// as a change.
func (earlier reportedGroup) unmasked(g *GroupPlan) reportedGroup {
	mask := g.defaultMask()
	if mask == nil {
		return earlier
	}
	earlier.Rules = slices.Clone(earlier.Rules)
	for i := range earlier.Rules {
		was := &earlier.Rules[i]
		was.Name = mask.RealName(was.Name)
		if now := slices.IndexFunc(g.Rules, func(r RulePlan) bool { return r.Key() == was.Key() }); now >= 0 {
			was.Rule = was.With(sensitive.HiddenIn(was.Rule), g.Rules[now].Rule)
		}
	}
	earlier.Findings = slices.Clone(earlier.Findings)
	for i, finding := range earlier.Findings {
		earlier.Findings[i].Rules = lists.Map(finding.Rules, mask.RealName)
	}
	return earlier
}
