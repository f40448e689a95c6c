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

// This file decides whether an apply enforces an NSG's inline rules, and so deletes all other rules. The HCL
// shows that where it can be evaluated. A plan compares the mirror with the configuration, so it can prove what
// no state can:
//
//   - If the planned rules differ from the mirror, the configuration put them
//     there: they are enforced, and they are all of the inline rules.
//   - If they equal the mirror and include another owner's rule, nothing is enforced,
//     or that rule would have been dropped.
//   - If they equal the mirror and include no such rule, they may be enforced and up to date,
//     or ignored, or not in the configuration at all. Only HCL tells these apart.

// Verdict describes whether an apply enforces an NSG's inline rules.
type Verdict struct {
	Enforcement declared.Enforcement
	// Proven is set if the verdict rests on the HCL or on what the plan does. Plan JSON
	// alone shows neither dynamic blocks nor ignore_changes.
	Proven bool
	// MayBeEmpty is set if the verdict rests on a dynamic block that may produce no rules.
	MayBeEmpty bool
	// exact is set if the planned rules are the inline ones and no others.
	exact bool
}

// planSigns summarises what a plan does to an NSG's rules. It is the zero value for a state.
type planSigns struct {
	// overwrites is set if an update changes the rules, and creates if a new NSG has rules.
	overwrites, creates bool
	// keepsOthers is set if the rules are unchanged, and include a standalone rule or a controller's rule.
	keepsOthers bool
	// showsNone is set if the planned list of rules is empty, and unknown if that list is not known yet.
	showsNone, unknown bool
	// names is nil unless all planned names are known.
	names []string
}

// judge derives a [Verdict] from the HCL and the plan. d is the NSG's block in the plan's JSON, and may be nil.
func judge(hcl inlineHCL, plan planSigns, d *terraform.Declaration) Verdict {
	declaresInline := d.Sets(tfconfig.RulesArgument) // plan JSON omits dynamic blocks
	switch {
	case plan.overwrites && hcl.ignored && hcl.attribute: // azapi may update a body without sending its rules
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

// signsOf summarises a change, which may be nil. For ownedByOther, see [Enforcements.Of].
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

// Enforcements determines, for each NSG in a plan, whether an apply enforces its inline rules. It is not safe
// for concurrent use.
type Enforcements struct {
	plan *terraform.Plan
	hcl  *configuration
}

// NewEnforcements evaluates [terraform.Plan.Config], if there is one, with the plan's variables.
func NewEnforcements(ctx context.Context, p *terraform.Plan) Enforcements {
	e := Enforcements{plan: p}
	if p.Config != nil {
		e.hcl = newConfiguration(ctx, p.Config, tfconfig.Run{Variables: p.Variables}, nil)
	}
	return e
}

// Of returns the verdict for the change to an NSG's own resource. ownedByOther reports whether a standalone
// resource or a controller, such as AKS, already owns the named rule.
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
