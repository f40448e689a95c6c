package review

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// pair is one rule before and after the apply. One side may be nil.
type pair struct{ from, to *rule }

func (p pair) latest() *rule { return cmp.Or(p.to, p.from) }

// pairUp matches each rule before the apply with its rule afterwards: first by name, as Azure does, then by
// Terraform resource, and then by equal match and access.
func pairUp(n *nsgPlan) []pair {
	matchers := []func(from, to *rule) bool{
		func(from, to *rule) bool { return !n.isStandIn && from.key == to.key },
		func(from, to *rule) bool { return to.owner != nil && to.owner == from.owner },
		func(from, to *rule) bool { return !n.isStandIn && from.isDuplicateOf(to) },
	}
	pairs := lists.Map(n.final, func(to *rule) pair { return pair{to: to} })
	unpaired := slices.Clone(n.live)
	for _, matches := range matchers {
		for i, p := range pairs {
			if p.from != nil {
				continue
			}
			if j := slices.IndexFunc(unpaired, func(from *rule) bool { return matches(from, p.to) }); j >= 0 {
				pairs[i].from = unpaired[j]
				unpaired = slices.Delete(unpaired, j, j+1)
			}
		}
	}
	pairs = append(pairs, lists.Map(unpaired, func(from *rule) pair { return pair{from: from} })...)
	slices.SortStableFunc(pairs, func(a, b pair) int { return nsg.Compare(a.latest().Rule, b.latest().Rule) })
	return pairs
}

// describeChanges returns a change for each rule that is added, removed, renamed or changed in its meaning.
func describeChanges(n *nsgPlan) []RuleDiff {
	var changes []RuleDiff
	for _, p := range n.pairs {
		c := RuleDiff{Name: p.latest().Name, Address: n.addressOf(p.latest())}
		switch {
		case p.from == p.to:
			continue
		case p.from == nil, p.to != nil && p.to.owner != nil && meetsLiveRule(n, p.to.owner):
			c.describeWhole(p.to, Added)
		case p.to == nil:
			c.describeWhole(p.from, Removed)
			if n.overwrites && (p.from.owner == nil || !p.from.owner.deletes()) {
				c.Address = n.address
			}
		default:
			c.Action = Changed
			c.Fields = diff(p.from, p.to)
			if p.from.key != p.to.key {
				c.Action = Renamed
				c.PreviousName = p.from.Name
			}
		}
		if c.Action != Changed || len(c.Fields) > 0 {
			c.File, c.Line = n.in.Position(n.in.Plan, c.Address)
			changes = append(changes, c)
		}
	}
	return changes
}

// describeWhole fills in c for a rule that is added or removed, and lists all the rule's fields.
func (c *RuleDiff) describeWhole(r *rule, action string) {
	c.Action = action
	c.Summary = r.summary()
	for _, field := range nsg.ValueFields.Each() {
		switch value := r.Show(field); {
		case value == "":
		case action == Added:
			c.Fields = append(c.Fields, nsg.Difference{Field: field.String(), To: value})
		default:
			c.Fields = append(c.Fields, nsg.Difference{Field: field.String(), From: value})
		}
	}
}

// countCosmetic counts the rules that Terraform shows as changed although they mean the same.
func countCosmetic(n *nsgPlan) (cosmetic int, cure string) {
	for _, r := range n.standalone {
		if r.Action == terraform.Update && r.keeps() && isRespelled(r.before, r.after) {
			cosmetic++
		}
	}
	mirror := byName(n.mirror)
	for _, r := range n.inline {
		if old := mirror[r.key]; n.action == terraform.Update && old != nil && isRespelled(old, r) {
			cosmetic++
			if old.values.Spelling.Nulls != r.values.Spelling.Nulls {
				cure = `In inline rules, write "" and [] in place of null for the fields that are unused.`
			}
		}
	}
	return cosmetic, cure
}

// isRespelled reports whether two rules mean the same but are written differently, as with null and [].
func isRespelled(from, to *rule) bool {
	isWrittenAlike := from.values.Name == to.values.Name && reflect.DeepEqual(from.values.Spelling, to.values.Spelling)
	return from.key == to.key && !isWrittenAlike && len(diff(from, to)) == 0
}

// rulesBeforeRefresh reads [input.beforeRefresh] from the plan's drift.
func rulesBeforeRefresh(p *terraform.Plan) map[string][]*rule {
	recorded := map[string][]*rule{}
	for _, c := range p.Drift.Groups {
		if c.Before != nil && c.After != nil && c.Before.Rules != nil {
			recorded[c.Address] = inlineRules(c.Before)
		}
	}
	for _, c := range p.Drift.Rules {
		if c.Before != nil {
			recorded[c.Address] = []*rule{newRule(c.Before, nil)}
		}
	}
	return recorded
}

// mayHaveBeenInline reports whether the NSG's block may have declared the live rule r before this change, which
// a Terraform plan never shows. It is false if the NSG had standalone rules, or if r first appeared in the
// refresh.
func (n *nsgPlan) mayHaveBeenInline(r *rule) bool {
	recorded, drifted := n.in.beforeRefresh[n.address]
	isRecorded := slices.ContainsFunc(recorded, func(other *rule) bool { return other.key == r.key })
	return !n.hadStandalone() && (!drifted || isRecorded)
}

var revertsDrift = newKind(check.Kind{
	Code: "reverts-drift", Severity: nsg.SeverityNote,
	Title: "The apply undoes a change made elsewhere",
	Meaning: "The plan's refresh shows that a rule was added, changed or deleted outside this configuration, " +
		"and the apply takes that back.",
	Advice: "Find out who needs the change. If it is meant, make it in the configuration.",
})

// noteRevertedDrift reports the changes that undo what somebody did outside this configuration. In the Terraform
// plan they look like any other change, though the pull request did not cause them.
func noteRevertedDrift(n *nsgPlan, found *findings) {
	var arrived, edited, deleted []*rule
	for _, p := range n.pairs {
		recorded, drifted := n.in.beforeRefresh[n.addressOf(p.latest())]
		was := byName(recorded)[p.latest().key]
		switch {
		case !drifted || p.from == p.to:
		case p.to == nil && was == nil && n.remains() && n.controller(p.from) == "":
			arrived = append(arrived, p.from)
		case p.to == nil || was == nil:
		case p.from == nil && n.existed():
			deleted = append(deleted, p.to)
		case p.from != nil && len(diff(was, p.from)) > 0 && len(diff(p.from, p.to)) > 0:
			edited = append(edited, p.to)
		}
	}
	note := func(rules []*rule, does, cause, hint string) {
		if len(rules) > 0 {
			message := "The apply " + does + " " + quote(rules...) + ", which " + cause + " outside this configuration."
			found.add(n.addressOf(rules[0]), revertsDrift.New(message, hint, labels(rules)...))
		}
	}
	note(arrived, "deletes", "came from", "If such a rule is needed, declare it here first. "+
		"If another configuration owns it, `nsgtidy migrate` lets both configurations keep rules.")
	note(edited, "overwrites", "somebody changed", "If that change is needed, make it here too.")
	note(deleted, "brings back", "somebody deleted", "If that deletion is intended, make it here too.")
}
