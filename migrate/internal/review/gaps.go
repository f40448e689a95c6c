package review

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var trafficGap = newKind(check.Kind{
	Code: "traffic-gap", Severity: nsg.SeverityWarning,
	Title: "The apply can change traffic for a moment",
	Meaning: "A flow that is allowed before and after the apply can be denied during the apply, or the other way " +
		"round. Terraform destroys a rule before it creates the replacement, and writes unrelated rules in any " +
		"order.",
	Advice: "Create a replacement first, under a new name and at a free priority. If rules only shift along a " +
		"`count`, key them by name and add `moved` blocks. For unrelated rules, use two applies. Between " +
		"the two, a new rule may be `shadowed` by the rule that it will replace.",
})

// checkGaps finds the flows that have one verdict before and after the apply, and can have the other in between.
func checkGaps(n *nsgPlan, found *findings) {
	isAtomic := len(n.writers())+len(n.deleters()) == 0 // inline rules go to Azure in one request
	if isAtomic || !n.liveKnown || n.inlineUnknown || !n.existed() || n.action.Deletes() {
		return
	}
	m := newApplyModel(n)
	readings := readingsOf(exactRules(slices.Concat(n.live, n.final)))
	var gaps []gap
	for _, verdict := range []nsg.Access{nsg.Allow, nsg.Deny} {
		for _, read := range readings {
			more, err := m.gaps(verdict, read)
			if err != nil {
				found.doubt(n.mainAddress(), "for the time of the apply, "+err.Error(), "")
				return
			}
			gaps = append(gaps, more...)
		}
	}
	for _, alike := range lists.Partition(slices.DeleteFunc(gaps, gap.isNameConflict), gap.replacedBlock) {
		if alike[0].replacedBlock() != "" {
			reportReplacements(n, alike, found)
		} else {
			reportUnorderedWrites(n, alike, found)
		}
	}
}

// destroysFirst reports whether the resource replaces a rule of this NSG by destroying the old rule first.
func (r *ruleResource) destroysFirst() bool {
	return r != nil && r.Action == terraform.DeleteThenCreate && r.after != nil
}

// replacedBlock returns the resource block that causes the gap by destroying rules before it recreates them, or "".
func (g gap) replacedBlock() string {
	if g.before != nil && g.after != nil && g.before.owner.destroysFirst() && g.after.owner.destroysFirst() &&
		g.before.owner.block() == g.after.owner.block() {
		return g.before.owner.block()
	}
	return ""
}

// isNameConflict reports whether one resource destroys a rule that another creates, which [checkRuleNames] reports.
func (g gap) isNameConflict() bool {
	return g.replacedBlock() == "" && g.before != nil && g.after != nil && g.before.key == g.after.key &&
		g.before.step.destroys
}

// describeGaps returns a sentence about the gaps, with one example flow for each verdict.
func describeGaps(n *nsgPlan, gaps []gap) string {
	var clauses []string
	for _, alike := range lists.Partition(gaps, func(g gap) nsg.Access { return g.verdict }) {
		clause := "deny traffic that is allowed before and after the apply"
		if alike[0].verdict == nsg.Deny {
			clause = "allow traffic that is denied before and after the apply"
		}
		example := ", such as " + alike[0].example
		if n.ownTransition().isSecret(alike[0].direction) {
			example = " " + nsg.SensitiveText
		}
		clauses = append(clauses, clause+example)
	}
	return "For a moment the NSG can " + strings.Join(clauses, ", and ") + "."
}

func reportReplacements(n *nsgPlan, gaps []gap, found *findings) {
	rules := sorted(lists.Unique(lists.Map(gaps, func(g gap) *rule { return g.before.rule })))
	message := fmt.Sprintf("The apply deletes %s first and creates the replacement afterwards. %s",
		quote(rules...), describeGaps(n, gaps))
	instances := lists.Filter(n.standalone, func(r *ruleResource) bool { return r.block() == gaps[0].replacedBlock() })
	replaced := lists.Filter(instances, func(r *ruleResource) bool { return r.destroysFirst() && r.before != nil })
	f := trafficGap.New(message, "", labels(rules)...)

	// create_before_destroy cannot help if a replacement takes the name of another live rule.
	i := slices.IndexFunc(replaced, func(r *ruleResource) bool {
		holder := n.liveByName[r.after.key]
		return holder != nil && holder != r.before
	})
	switch {
	case i < 0:
		f.Hint = adviseCreatingFirst(n, replaced)
	case slices.Contains(instances, n.liveByName[replaced[i].after.key].owner):
		f.Hint = "These rules only shift between the instances of " + replaced[i].block() +
			". Give it a for_each keyed by name, and add beside it:"
		staying := lists.Filter(oldRules(instances), namedIn(newRules(instances)))
		f = f.WithSnippet(lists.Map(staying, func(old *rule) string {
			from := old.owner.Resource
			return movedBlock(localAddress(from), localBlock(from)+"["+quoteHCL(old.Name)+"]")
		})...)
	default:
		f.Hint = "Settle the conflict over the name " + quote(replaced[i].after) + " first."
	}
	found.add(replaced[0].Address, f)
}

// adviseCreatingFirst returns a hint on how to replace instances of one resource block without a [gap].
func adviseCreatingFirst(n *nsgPlan, replaced []*ruleResource) string {
	steps := []string{"Set `create_before_destroy = true` in the lifecycle block of " + replaced[0].block() + "."}
	for _, r := range replaced {
		var needs []string
		if r.before.key == r.after.key {
			needs = append(needs, "a new name")
		}
		if slices.ContainsFunc(n.live, func(other *rule) bool { return other.slot() == r.after.slot() }) {
			needs = append(needs, freePriority(n, r.after))
		}
		if len(needs) > 0 {
			steps = append(steps, "Give the replacement of "+quote(r.before)+" "+phrase.And(needs)+".")
		}
	}
	return strings.Join(steps, " ")
}

// reportUnorderedWrites advises two applies. If an allowed flow can be denied for a moment, the first apply must
// add the allow rules and remove the deny rules. The second apply does the rest.
func reportUnorderedWrites(n *nsgPlan, gaps []gap, found *findings) {
	var early, late []*rule
	for _, g := range gaps {
		for _, r := range lists.Without([]*changingRule{g.before, g.during, g.after}, nil) {
			if r.isNew == (r.assumed.Access == g.verdict) {
				early = append(early, r.rule)
			} else {
				late = append(late, r.rule)
			}
		}
	}
	all := slices.Concat(sorted(late), sorted(early))
	message := fmt.Sprintf("Nothing makes the change to %s wait for the change to %s. %s",
		quote(late...), quote(early...), describeGaps(n, gaps))
	hint := fmt.Sprintf("Use two applies. In the first, %s. In the second, %s.", edits(n, early), edits(n, late))
	waiting := lists.Filter(early, func(r *rule) bool {
		return slices.ContainsFunc(n.live, func(old *rule) bool { return old.slot() == r.slot() && old.key != r.key })
	})
	switch {
	case slices.ContainsFunc(early, namedIn(late)):
		hint = "No order of these changes avoids that. Add a rule for that traffic at a free priority ahead of them " +
			"in one apply, make the changes in the next, and then remove that rule."
	case len(waiting) > 0:
		hint += " For that, give " + quote(waiting...) + " a priority that is free today."
	}
	found.add(cmp.Or(n.addressOf(all[0]), n.mainAddress()), trafficGap.New(message, hint, lists.Unique(labels(all))...))
}

// edits describes what the apply does to the rules, as in `add "a", and remove "b"`.
func edits(n *nsgPlan, rules []*rule) string {
	verb := func(r *rule) string {
		switch {
		case n.liveByName[r.key] == nil:
			return "add"
		case n.finalByName[r.key] == nil:
			return "remove"
		}
		return "change"
	}
	return strings.Join(lists.Map(lists.Partition(rules, verb), func(alike []*rule) string {
		return verb(alike[0]) + " " + quote(alike...)
	}), ", and ")
}
