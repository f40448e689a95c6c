package review

import (
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// judgeChanges runs the shared checks on the group's own rules, and on those of each place that gets another group.
func (g *group) judgeChanges() {
	demands := g.in.Policy.DemandsOn(g.id)
	for _, t := range g.transitions {
		if t.where != "" {
			g.judge(t, &check.Change{
				Before: &check.Version{Rules: possible(t.before)}, After: &check.Version{Rules: possible(t.after)},
				Contracts: demands,
			})
		}
	}
	if !g.remains() || g.unplaced {
		return
	}
	own := &check.Change{After: g.version(g.final, (*resource).declared)}
	if g.existed() {
		own.Before = g.version(g.live, func(r *resource) bool { return !r.Importing })
	}
	if g.comparable() {
		own.Contracts = demands
		g.contracts = each(demands, func(d *policy.Demand) string { return d.Name })
	} else if len(demands) > 0 {
		message := "The group's contracts were not checked: the plan does not show all of its rules."
		g.report(g.anchor(), check.NotChecked.New(message, g.auditAfter()))
	}
	if _, known := g.filtering(func(g *group) []*rule { return g.final }); known {
		own.Services = g.services
	}
	if !g.inlineUnknown {
		g.judge(transition{before: g.live, after: g.final, address: g.anchor()}, own)
	}
}

func (g *group) judge(t transition, change *check.Change) {
	change.Cause = check.Apply
	change.When = "After the apply"
	change.Where = t.where
	change.IsSecret = t.secret
	findings, _ := check.Judge(change) // the comparison of traffic tells of a work limit
	for _, f := range findings {
		address := t.address
		for _, r := range t.after {
			if t.where == "" && len(f.Rules) > 0 && r.label() == f.Rules[0] {
				address = g.addressOf(r)
			}
		}
		g.report(address, f)
	}
}

func (g *group) version(rules []*rule, owns func(*resource) bool) *check.Version {
	rules = filter(rules, (*rule).placeable)
	v := &check.Version{Rules: possible(rules), Roles: make([]check.Role, len(rules))}
	for i, r := range rules {
		contested := len(filter(rules, func(o *rule) bool { return o.slot() == r.slot() })) > 1
		if !r.refused && !contested && (r.owner != nil && owns(r.owner) || r.owner == nil && g.enforcesInline()) {
			v.Roles[i] = check.RoleDeclared
		} else if r.owner == nil && g.controller(r) == "" {
			v.Roles[i] = check.RoleKept
		}
	}
	return v
}

// noteUnappliedPolicy tells of the files that were not read, and the contracts that are for none of the plan's groups.
func (g *group) noteUnappliedPolicy(groups []*group) {
	for _, err := range g.in.UnreadPolicies {
		message := "A file that may hold contracts or external rules was not read: " + err.Error()
		g.report("", check.NotChecked.New(message, nsg.Hint(err)))
	}
	placed := filter(groups, func(g *group) bool { return !g.unplaced })
	if len(placed) == 0 {
		return
	}
	secret := slices.ContainsFunc(placed, func(g *group) bool { return g.secretName || g.secretResourceGroup })
	for _, f := range check.UnusedContracts(g.in.Policy, each(placed, func(g *group) nsg.ID { return g.id })) {
		if secret {
			f.Hint = "" // it may name a group
		}
		g.report("", f)
	}
}

// conclude applies the waivers, and puts the gravest findings first.
func (g *group) conclude() {
	g.findings = check.Waive(g.in.Policy, g.id, g.findings)
	slices.SortStableFunc(g.findings, func(a, b nsg.Finding) int { return b.Severity.Compare(a.Severity) })
}
