package claims

import (
	"context"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Does an apply enforce an NSG's inline rules? The HCL says so where it can be
// evaluated. A plan is Terraform's own comparison of the mirror with the
// configuration, so it can prove what no state can:
//
//   - If the planned rules differ from the mirror, the configuration put them
//     there: they are enforced, and they are all of the inline rules.
//   - If they are the same and include another owner's rule, nothing is enforced,
//     or that rule would have been dropped.
//   - If they are the same and include none, they may be enforced and in step,
//     or ignored, or not in the configuration at all. Only HCL tells these apart.

// Verdict says what an apply does about the rules in an NSG's own block.
type Verdict struct {
	Enforcement declared.Enforcement
	// Proven is set if the verdict rests on the HCL or on what the plan does. Plan JSON
	// alone shows neither dynamic blocks nor ignore_changes.
	Proven bool
	// MayBeEmpty is set if the verdict rests on a dynamic block that may give no rules.
	MayBeEmpty bool
	// exact is set if the planned rules are the inline ones and no others.
	exact bool
}

// planSigns is what a plan does to an NSG's rules. A state gives the zero value.
type planSigns struct {
	// overwrites is set if an update changes the rules, and creates if a new NSG has rules.
	overwrites, creates bool
	// keepsOthers is set if the rules stay, and include a standalone rule or another controller's.
	keepsOthers bool
	// showsNone is set if the plan has no rules for the NSG, and unknown if the plan cannot say.
	showsNone, unknown bool
	// names is nil unless all planned names are known.
	names []string
}

// judge weighs the HCL and the plan. d is what plan JSON shows of the NSG's block, and may be nil.
func judge(hcl inlineHCL, plan planSigns, d *terraform.Declaration) Verdict {
	declaresInline := d.Sets(tfconfig.RulesArgument) // a dynamic block does not show there
	switch {
	case plan.overwrites && hcl.ignored && hcl.attribute: // an azapi body may change, and its rules not be sent
		return Verdict{Enforcement: declared.Ignored, Proven: true}
	case plan.overwrites:
		return Verdict{Enforcement: declared.Enforced, Proven: true, exact: true}
	case hcl.presence == absent:
		return Verdict{Enforcement: declared.NoInlineRules, Proven: true}
	case hcl.ignored:
		return Verdict{Enforcement: declared.Ignored, Proven: true}
	case hcl.presence == present, plan.creates:
		return Verdict{Enforcement: declared.Enforced, Proven: hcl.seen, exact: hcl.seen || plan.creates}
	case declaresInline && !hcl.seen && sameNames(d.InlineNames, plan.names):
		return Verdict{Enforcement: declared.Enforced, exact: true}
	case plan.keepsOthers && declaresInline && !hcl.seen:
		return Verdict{Enforcement: declared.Ignored, Proven: true}
	case plan.keepsOthers:
		return Verdict{Enforcement: declared.NoInlineRules, Proven: true}
	case hcl.seen && hcl.attribute:
		return Verdict{Enforcement: declared.Enforced, Proven: true}
	case hcl.seen && plan.showsNone:
		return Verdict{Enforcement: declared.NoInlineRules, Proven: true}
	case hcl.seen && !plan.unknown:
		return Verdict{Enforcement: declared.Enforced, Proven: true, MayBeEmpty: true}
	case declaresInline:
		return Verdict{Enforcement: declared.Enforced}
	}
	return Verdict{}
}

// signsOf takes a change that may be nil, and a test for the names of other owners' rules.
func signsOf(c *terraform.Change[terraform.GroupValues], ownedByOther func(name string) bool) planSigns {
	if c == nil || c.After == nil {
		return planSigns{}
	}
	planned := c.After.Rules
	s := planSigns{showsNone: planned != nil && len(planned) == 0, unknown: c.After.RulesUnknown}
	if c.After.NamesKnown() {
		s.names = lists.Map(planned, func(r terraform.RuleValues) string { return r.Name })
	}
	differs := func() bool { return planned != nil && c.Before != nil && !sameRules(c.Before.Rules, planned) }
	switch {
	case c.Action.Creates():
		s.creates = len(planned) > 0
	case c.Action == terraform.Update && (s.unknown || differs()):
		s.overwrites = true
	default:
		s.keepsOthers = slices.ContainsFunc(planned, func(r terraform.RuleValues) bool { return ownedByOther(r.Name) })
	}
	return s
}

// sameRules compares two lists in any order. An unknown value counts as a difference.
func sameRules(before, after []terraform.RuleValues) bool {
	byName := map[string]nsg.Rule{}
	for _, v := range before {
		byName[v.Key()] = v.Rule
	}
	return len(before) == len(after) && !slices.ContainsFunc(after, func(v terraform.RuleValues) bool {
		return v.Err != nil || !v.IsWhole() || !v.Equal(byName[v.Key()])
	})
}

// sameNames compares two lists in any order. A nil list is unknown, and equals nothing.
func sameNames(a, b []string) bool {
	return a != nil && b != nil && slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

// Enforcements answers for each of a plan's NSGs whether an apply enforces inline
// rules. It is not safe for concurrent use.
type Enforcements struct {
	plan *terraform.Plan
	hcl  *configuration
}

// NewEnforcements evaluates [Plan.Config], if there is one, with the plan's variables.
func NewEnforcements(ctx context.Context, p *terraform.Plan) Enforcements {
	e := Enforcements{plan: p}
	if p.Config != nil {
		e.hcl = newConfiguration(ctx, p.Config, tfconfig.Run{Variables: p.Variables}, nil)
	}
	return e
}

// Of judges the change of an NSG's own resource. ownedByOther reports whether a
// standalone resource or another controller already owns the rule of a name.
func (e Enforcements) Of(c *terraform.Change[terraform.GroupValues], ownedByOther func(name string) bool) Verdict {
	if c.After == nil {
		return Verdict{Enforcement: declared.NoInlineRules}
	}
	hcl := e.hcl.inline(c.Address, c.After.Group)
	if c.Type != tfconfig.GroupType {
		hcl.addBody(c.After)
	}
	return judge(hcl, signsOf(c, ownedByOther), e.plan.Declaration(c.Address))
}
