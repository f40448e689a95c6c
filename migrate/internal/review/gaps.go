package review

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var trafficGap = kind(check.Kind{
	Code: "traffic-gap", Severity: nsg.SeverityWarning,
	Title: "The apply can change traffic for a moment",
	Meaning: "A flow has the same verdict before and after the apply, and can have the other verdict in between. " +
		"Terraform destroys a rule before it creates the replacement, and writes unrelated rules in any order.",
	Advice: "Create a replacement first, under a new name and at a free priority. If rules only shift along a " +
		"`count`, key them by name and add `moved` blocks. For unrelated rules, use two applies. Between " +
		"the two, a new rule may be `shadowed` by the rule that it will replace.",
})

// checkGaps finds the flows that have one verdict before and after the apply, and can have the other in between.
func checkGaps(n *nsgPlan, found *findings) {
	isAtomic := len(n.writers())+len(n.deleters()) == 0 // inline rules go to Azure in one request
	if isAtomic || !n.liveKnown || n.inlineUnknown || !n.existed() || n.action().Deletes() {
		return
	}
	m := newMeanwhile(n)
	readings := readingsOf(exact(slices.Concat(n.live, n.final)))
	var gaps []gap
	for _, verdict := range []nsg.Access{nsg.Allow, nsg.Deny} {
		for _, read := range readings {
			more, err := m.gaps(verdict, read)
			if err != nil {
				found.doubt(n.anchor(), "for the time of the apply, "+err.Error(), "")
				return
			}
			gaps = append(gaps, more...)
		}
	}
	gaps = slices.DeleteFunc(gaps, gap.isNameConflict)
	for _, alike := range lists.Partition(gaps, gap.replacedBlock) {
		if alike[0].replacedBlock() != "" {
			n.reportReplacements(alike, found)
		} else {
			n.reportUnorderedWrites(alike, found)
		}
	}
}

// replacedBlock returns the block whose replacement is the whole cause of the gap, or "".
func (g gap) replacedBlock() string {
	if g.before == nil || g.after == nil || g.before.owner == nil || g.after.owner == nil {
		return ""
	}
	old := g.before.owner
	if old.Action != terraform.DeleteThenCreate || old.after == nil || old.block() != g.after.owner.block() ||
		g.after.owner.Action != terraform.DeleteThenCreate {
		return ""
	}
	return old.block()
}

// isNameConflict reports whether one resource destroys the rule that another creates. That has a finding and a cure.
func (g gap) isNameConflict() bool {
	return g.replacedBlock() == "" && g.before != nil && g.after != nil && g.before.key == g.after.key &&
		g.before.step.destroys
}

// describeGaps returns a sentence with one flow for each verdict.
func (o *outcome) describeGaps(gaps []gap) string {
	var clauses []string
	for _, alike := range lists.Partition(gaps, func(g gap) nsg.Access { return g.verdict }) {
		clause := "deny traffic that is allowed before and after the apply"
		if alike[0].verdict == nsg.Deny {
			clause = "allow traffic that is denied before and after the apply"
		}
		if o.ownTransition().isSecret(alike[0].direction) {
			clause += " " + nsg.SensitiveText
		} else {
			clause += ", such as " + alike[0].example
		}
		clauses = append(clauses, clause)
	}
	return "For a moment the NSG can " + strings.Join(clauses, ", and ") + "."
}

func (n *nsgPlan) reportReplacements(gaps []gap, found *findings) {
	rules := lists.Unique(lists.Map(gaps, func(g gap) *rule { return g.before.rule }))
	sortRules(rules)
	message := fmt.Sprintf("The apply deletes %s first and creates the replacement afterwards. %s",
		quoteRules(rules...), n.describeGaps(gaps))
	replaced := lists.Filter(n.standalone, func(r *resource) bool {
		return r.block() == gaps[0].replacedBlock() && r.Action == terraform.DeleteThenCreate &&
			r.before != nil && r.after != nil
	})
	f := trafficGap.New(message, "", labels(rules)...)
	found.add(replaced[0].Address, n.adviseOnReplacements(f, replaced))
}

// adviseOnReplacements says how to replace some instances of one block without a gap. To create
// first works only if each new rule can stand beside all the old rules.
func (n *nsgPlan) adviseOnReplacements(f nsg.Finding, replaced []*resource) nsg.Finding {
	for _, r := range replaced {
		holder := n.liveName[r.after.key]
		switch {
		case holder == nil || holder == r.before:
		case holder.owner != nil && holder.owner.block() == r.block():
			f.Hint = "These rules only shift between the instances of " + r.block() +
				". Give it a for_each keyed by name, and add beside it:"
			return f.WithSnippet(movesToNames(r, n.standalone)...)
		default:
			f.Hint = "Settle the conflict over the name " + quoteRules(r.after) + " first."
			return f
		}
	}
	var demands []string
	for _, r := range replaced {
		var needs []string
		if r.before.key == r.after.key {
			needs = append(needs, "a new name")
		}
		if slices.ContainsFunc(n.live, func(other *rule) bool { return other.slot() == r.after.slot() }) {
			needs = append(needs, n.freePriority(r.after))
		}
		whose := ""
		if len(replaced) > 1 {
			whose = "of " + quoteRules(r.before) + " "
		}
		if len(needs) > 0 {
			demands = append(demands, "give the replacement "+whose+JoinWords(needs))
		}
	}
	f.Hint = "Set `create_before_destroy = true` in the lifecycle block of " + replaced[0].block()
	if len(demands) > 0 {
		f.Hint += ", and " + strings.Join(demands, "; ")
	}
	f.Hint += "."
	return f
}

// movesToNames returns a moved block for each rule that stays in r's block, to an instance keyed by its name.
func movesToNames(r *resource, standalone []*resource) []string {
	instances := lists.Filter(standalone, func(other *resource) bool { return other.block() == r.block() })
	return lists.Map(namedLike(oldRules(instances), newRules(instances)), func(old *rule) string {
		return movedBlock(localAddress(old.owner.Resource), localBlock(r.Resource)+"["+quoteHCL(old.Name)+"]")
	})
}

// reportUnorderedWrites sorts the writes into those that keep a verdict, which must come first, and those that take
// it away.
func (n *nsgPlan) reportUnorderedWrites(gaps []gap, found *findings) {
	var early, late []*rule
	for _, g := range gaps {
		for _, r := range lists.Without([]*passingRule{g.before, g.during, g.after}, nil) {
			if r.isNew == (r.values.Access == g.verdict) {
				early = append(early, r.rule)
			} else {
				late = append(late, r.rule)
			}
		}
	}
	sortRules(early)
	sortRules(late)
	all := slices.Concat(late, early)
	message := fmt.Sprintf("Nothing makes the change to %s wait for the change to %s. %s",
		quoteRules(late...), quoteRules(early...), n.describeGaps(gaps))
	hint := fmt.Sprintf("Use two applies. In the first, %s. In the second, %s.", n.toDo(early), n.toDo(late))
	isWaiting := func(r *rule) bool {
		return slices.ContainsFunc(n.live, func(old *rule) bool { return old.slot() == r.slot() && old.key != r.key })
	}
	if waiting := lists.Filter(early, isWaiting); len(waiting) > 0 {
		hint += " For that, give " + quoteRules(waiting...) + " a priority that is free today."
	}
	if len(namedLike(early, late)) > 0 {
		hint = "No order of these changes avoids that. Add a rule for that traffic at a free priority ahead of them " +
			"in one apply, make the changes in the next, and then remove that rule."
	}
	address := cmp.Or(n.addressOf(all[0]), n.anchor())
	found.add(address, trafficGap.New(message, hint, lists.Unique(labels(all))...))
}

// toDo says what the apply does to some rules, as in `add "a" and remove "b"`.
func (o *outcome) toDo(rules []*rule) string {
	verb := func(r *rule) string {
		switch {
		case o.liveName[r.key] == nil:
			return "add"
		case o.finalName[r.key] == nil:
			return "remove"
		}
		return "change"
	}
	return strings.Join(lists.Map(lists.Partition(rules, verb), func(alike []*rule) string {
		return verb(alike[0]) + " " + quoteRules(alike...)
	}), ", and ")
}
