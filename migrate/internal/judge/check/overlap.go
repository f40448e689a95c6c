package check

import (
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// undeclaredHint is the hint for a finding that an undeclared rule causes. [inspectLiveRules] gives a better one.
const undeclaredHint = "No Terraform resource owns that rule. Declare the rule, or delete it with nsgtidy clean."

var shadowed = Register(Kind{
	Code: "shadowed", Severity: nsg.SeverityWarning, IsAboutFirstRule: true,
	Commands: []string{"audit", "clean", "review"},
	Title:    "A declared rule can never match",
	Meaning: "Rules with lower priority numbers match all its traffic first. It is not reported if those are only " +
		"the old rules that it replaces. A rule with the other access for `Internet` takes every public address.",
	Advice: "Delete or narrow the rules ahead of the declared rule. Or give the declared rule a lower priority " +
		"number, or remove it.",
})

func findShadows(c *Change) []nsg.Finding {
	return c.onlyNew(func(v *Version) (findings []nsg.Finding) {
		for i := range v.Rules {
			if v.role(i) != RoleDeclared {
				continue
			}
			r := v.Rules[i]
			if ahead := c.shadowOver(r, v); len(ahead) > 0 {
				findings = append(findings, c.reportShadow(r, ahead, "Give it a lower priority number, or remove it."))
				continue
			}
			ahead, err := c.list(v).CoverByInternet(r)
			c.noteLimit(err)
			if len(ahead) > 0 {
				findings = append(findings, c.reportShadow(r, ahead, "Give it a lower priority number. If its "+
					"addresses are in the virtual network or routed to it, the rule does match: then waive this."))
			}
		}
		return findings
	})
}

func (c *Change) reportShadow(r nsg.Rule, ahead []nsg.Rule, hint string) nsg.Finding {
	takes := "takes"
	if len(ahead) > 1 {
		takes = "together take"
	}
	message := c.sentence("the rule %q can never match: %s %s all its traffic first",
		r.Name, phrase.InQuotes(nsg.Names(ahead)...), takes)
	return shadowed.New(message, hint, slices.Insert(nsg.Names(ahead), 0, r.Name)...)
}

// shadowOver returns the rules that together match all of r's traffic before r does. It returns none if they are
// only the old rules that r replaces, which is normal for a new rule before a cleanup.
func (c *Change) shadowOver(r nsg.Rule, v *Version) []nsg.Rule {
	cover := func(list traffic.List) []nsg.Rule {
		rules, err := list.Cover(r)
		c.noteLimit(err)
		return rules
	}
	ahead := cover(c.list(v))
	if len(ahead) == 0 {
		return nil
	}
	var replaced []nsg.Rule
	for i, other := range v.Rules {
		if other.Access == r.Access && (v.role(i) == RoleLeftover || v.role(i) == RoleKept) {
			replaced = append(replaced, other)
		}
	}
	if lasting := cover(c.list(v).Without(replaced...)); len(lasting) > 0 {
		return lasting
	}
	if len(cover(c.solver().List(append(replaced, r)))) > 0 {
		return nil
	}
	return ahead
}

var overridesDeclared = Register(Kind{
	Code: "overrides-declared", Severity: nsg.SeverityError, IsAboutFirstRule: true,
	Commands: []string{"audit", "clean", "review"},
	Title:    "An undeclared rule reverses a declared rule",
	Meaning:  "An orphan or an unmanaged rule allows traffic that Terraform denies, or denies what it allows.",
	Advice:   "Delete the undeclared rule with `clean --orphan`. If it is needed, declare it with `migrate --adopt`.",
})

func findOverrides(c *Change) []nsg.Finding {
	return c.onlyNew(func(v *Version) (findings []nsg.Finding) {
		if len(v.Declared) == 0 || !slices.ContainsFunc(v.Roles, Role.isUndeclared) {
			return nil
		}
		declared := c.solver().List(v.Declared)
		for i, r := range v.Rules {
			if v.role(i).isUndeclared() {
				findings = append(findings, c.overrideBy(r, c.list(v), declared)...)
			}
		}
		return findings
	})
}

// overrideBy reports a flow to which r gives the opposite verdict from a declared rule. The flow must not depend
// on a guess about the addresses in a service tag.
func (c *Change) overrideBy(r nsg.Rule, all, declared traffic.List) []nsg.Finding {
	clauses := []traffic.Clause{all.By(r), declared.VerdictByCustomRule(r.Access.Opposite())}
	for _, query := range []traffic.Query{{Clauses: clauses, Real: true}, {Clauses: clauses, Public: true}} {
		flow, err := c.solver().Find(query)
		c.noteLimit(err)
		if flow == nil {
			continue
		}
		example := ""
		if !c.isSecret(r.Direction) {
			example = ", such as " + flow.Example()
		}
		wanted := flow.Decider(1)
		message := c.sentence("the rule %q is not declared, and makes Azure %s traffic that %q is declared to %s%s",
			r.Name, verb(r.Access), wanted.Name, verb(wanted.Access), example)
		return one(overridesDeclared.New(message, undeclaredHint, r.Name, wanted.Name))
	}
	return nil
}
