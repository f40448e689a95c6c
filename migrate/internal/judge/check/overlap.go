package check

import (
	"fmt"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// undeclaredHint is for a finding that an undeclared rule causes. An audit knows more, and replaces it.
const undeclaredHint = "No Terraform resource owns that rule. Declare the rule, or delete it with nsgtidy clean."

var shadowed = Register(Kind{
	Code: "shadowed", Severity: nsg.SeverityWarning, IsAboutFirstRule: true,
	Commands: []string{"audit", "clean", "review"},
	Title:    "A declared rule can never match",
	Meaning: "Rules with lower priority numbers take all its traffic first. A rule that only waits behind the " +
		"orphans, duplicates or kept rules that it replaces is not reported.",
	Advice: "Delete or narrow the rules ahead of it. Or give it a lower priority number, or remove it.",
})

func findShadows(c *Change) []nsg.Finding {
	return c.onlyNew(func(v *Version) []nsg.Finding {
		if v.Roles == nil {
			return nil
		}
		var findings []nsg.Finding
		all := c.solver().List(v.Rules)
		for i := range v.Rules {
			if v.role(i) != RoleDeclared {
				continue
			}
			if ahead := c.shadowOver(v.Rules[i], v, all); len(ahead) > 0 {
				findings = append(findings, c.shadow(v.Rules[i].Name, nsg.Names(ahead)))
			}
		}
		return findings
	})
}

func (c *Change) shadow(rule string, ahead []string) nsg.Finding {
	takes := "takes"
	if len(ahead) > 1 {
		takes = "together take"
	}
	clause := fmt.Sprintf("the rule %q can never match: %s %s all its traffic first",
		rule, names.InQuotes(ahead...), takes)
	return shadowed.New(c.sentence(clause), "Give it a lower priority number, or remove it.",
		append([]string{rule}, ahead...)...)
}

// shadowOver returns the rules that take all of r's traffic first. It returns none
// if r only waits behind its own predecessors, as every new rule does before a cleanup.
func (c *Change) shadowOver(r nsg.Rule, v *Version, all traffic.List) []nsg.Rule {
	ahead := c.cover(all, r)
	if len(ahead) == 0 {
		return nil
	}
	var predecessors []nsg.Rule
	for i, other := range v.Rules {
		if other.Access == r.Access && (v.role(i) == RoleLeftover || v.role(i) == RoleKept) {
			predecessors = append(predecessors, other)
		}
	}
	if lasting := c.cover(all.Without(predecessors...), r); len(lasting) > 0 {
		return lasting
	}
	if len(c.cover(c.solver().List(append(predecessors, r)), r)) > 0 {
		return nil
	}
	return ahead
}

func (c *Change) cover(list traffic.List, r nsg.Rule) []nsg.Rule {
	cover, err := c.solver().Cover(list, r)
	c.noteLimit(err)
	return cover
}

var overridesDeclared = Register(Kind{
	Code: "overrides-declared", Severity: nsg.SeverityError, IsAboutFirstRule: true,
	Commands: []string{"audit", "clean", "review"},
	Title:    "An undeclared rule reverses a declared rule",
	Meaning:  "An orphan or an unmanaged rule allows traffic that Terraform denies, or denies what it allows.",
	Advice:   "Delete it with `clean --orphan`. If it is needed, declare it, for example with `migrate --adopt`.",
})

func findOverrides(c *Change) []nsg.Finding {
	return c.onlyNew(func(v *Version) []nsg.Finding {
		if len(v.Declared) == 0 {
			return nil
		}
		var findings []nsg.Finding
		all := c.solver().List(v.Rules)
		declared := c.solver().List(v.Declared)
		for i := range v.Rules {
			if !v.role(i).isUndeclared() {
				continue
			}
			r := v.Rules[i]
			clauses := []traffic.Clause{all.By(r), declared.Says(r.Access.Opposite())}
			witness := c.find(traffic.Query{Clauses: clauses, Real: true})
			if witness == nil {
				witness = c.find(traffic.Query{Clauses: clauses, Public: true})
			}
			if witness != nil {
				findings = append(findings, c.override(r, witness.Decider(1), witness))
			}
		}
		return findings
	})
}

func (c *Change) override(r, declared nsg.Rule, witness *traffic.Witness) nsg.Finding {
	clause := fmt.Sprintf("the rule %q is not declared, and makes Azure %s traffic that %q is declared to %s",
		r.Name, verb(r.Access), declared.Name, verb(declared.Access))
	if !c.isSecret(r.Direction) {
		clause += ", such as " + witness.Example()
	}
	return overridesDeclared.New(c.sentence(clause), undeclaredHint, r.Name, declared.Name)
}
