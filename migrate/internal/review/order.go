package review

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Terraform runs every step of an apply as soon as it may, ten at a time. It orders only the two halves of a
// replacement, and blocks of which one depends on the other. If B depends on A:
//
//   - A is written before B is, and B is destroyed before A is.
//   - The deletions of either block finish before the other block is written. With
//     create_before_destroy it is the other way round.
//
// The instances of one block do not wait for each other, unless their dependencies on another block order them.

// graph holds the dependencies between Terraform blocks.
type graph struct {
	plan *terraform.Plan
	// reach returns the blocks and modules that a block depends on, directly or not.
	reach func(block string) map[string]bool
}

// newGraph reads dependencies from two places: the state, which records all dependencies of an existing
// resource, and the configuration, which alone has those of a new resource.
func newGraph(p *terraform.Plan) graph {
	recorded := map[string][]string{}
	for _, prior := range p.Prior {
		block := tfconfig.StripKeys(prior.Address)
		recorded[block] = append(recorded[block], prior.DependsOn...)
	}
	return graph{plan: p, reach: reachable(func(block string) []string {
		needed := slices.Clone(recorded[block])
		if r := p.Config.Resource(block); r != nil {
			needed = append(needed, r.DependsOn()...)
		}
		if d := p.Declarations[block]; d != nil {
			needed = append(needed, d.DependsOn...)
		}
		return needed
	})}
}

// reachable returns a memoized function that finds the nodes reachable from start over one or more edges.
func reachable[T comparable](edges func(T) []T) func(start T) map[T]bool {
	answers := map[T]map[T]bool{}
	return func(start T) map[T]bool {
		if answers[start] != nil {
			return answers[start]
		}
		seen := map[T]bool{}
		for queue := edges(start); len(queue) > 0; queue = queue[1:] {
			if !seen[queue[0]] {
				seen[queue[0]] = true
				queue = append(queue, edges(queue[0])...)
			}
		}
		answers[start] = seen
		return seen
	}
}

// dependsOn reports whether one block surely depends on another.
func (g graph) dependsOn(block, other string) bool {
	// To depend on a module is to depend on all that is in it.
	for i := len(other); i > 0; i = strings.LastIndexByte(other[:i], '.') {
		if g.reach(block)[other[:i]] {
			return block != other
		}
	}
	return false
}

// isComplete reports whether the graph is sure to have all of a block's dependencies.
func (g graph) isComplete(block string) bool {
	hidesSome := func(block string) bool {
		d := g.plan.Declarations[block]
		return g.plan.Config.Resource(block) == nil && (d == nil || d.Indirect)
	}
	return !hidesSome(block) && !slices.ContainsFunc(slices.Collect(maps.Keys(g.reach(block))), hidesSome)
}

// step is a part of the apply: either the writes or the deletions of all instances of one resource block.
type step struct {
	block    string
	destroys bool
}

func writeOf(address string) step   { return step{tfconfig.StripKeys(address), false} }
func destroyOf(address string) step { return step{tfconfig.StripKeys(address), true} }

// order takes a step, and returns the steps of the same NSG that are sure to start only after it has ended.
type order func(step) map[step]bool

func newOrder(n *nsgPlan) order {
	var steps []step
	if n.action.Writes() {
		steps = append(steps, writeOf(n.address))
	}
	createsFirst := map[string]bool{}
	for _, r := range n.standalone {
		if r.writes() {
			steps = append(steps, writeOf(r.Address))
		}
		if r.deletes() {
			steps = append(steps, destroyOf(r.Address))
		}
		if r.Action == terraform.CreateThenDelete || r.Deposed != "" {
			createsFirst[r.block()] = true
		}
	}
	steps = lists.Unique(steps)
	return reachable(func(a step) []step {
		return lists.Filter(steps, func(b step) bool {
			aNeedsB := n.in.graph.dependsOn(a.block, b.block)
			bNeedsA := n.in.graph.dependsOn(b.block, a.block)
			switch {
			case a.destroys && b.destroys:
				return aNeedsB
			case a.destroys:
				return (aNeedsB || bNeedsA) && !createsFirst[a.block]
			case b.destroys:
				return (aNeedsB || bNeedsA) && createsFirst[b.block]
			}
			return bNeedsA
		})
	})
}

// before reports whether a is sure to have ended when b starts.
func (o order) before(a, b step) bool { return o(a)[b] }

// goneBefore reports whether holder's old rule is sure to be deleted or updated before taker's rule is written.
// holder is the resource that has a name or a priority, and taker the resource that needs it.
func (o order) goneBefore(holder, taker *ruleResource) bool {
	switch {
	case holder == taker:
		return holder.Action != terraform.CreateThenDelete && !holder.Action.Forgets()
	case holder.deletes():
		return o.before(destroyOf(holder.Address), writeOf(taker.Address))
	}
	return holder.writes() && o.before(writeOf(holder.Address), writeOf(taker.Address))
}

// isClearedBefore reports whether the NSG's own write is sure to replace the live rules before r is written.
// That always holds for a new NSG, since no rule can be written before the NSG exists.
func (n *nsgPlan) isClearedBefore(r *ruleResource) bool {
	return (n.overwrites || n.inlineUnknown) &&
		(n.action.Creates() || n.order.before(writeOf(n.address), writeOf(r.Address)))
}

var racesNSG = newKind(check.Kind{
	Code: "races-group", Severity: nsg.SeverityError,
	Title: "A rule does not wait for its NSG",
	Meaning: "The rule gives its NSG's name as a literal or a variable, so Terraform does not know that it depends " +
		"on the NSG, and writes both at once. The rule fails if the NSG does not exist yet, or is being destroyed. " +
		"It is a warning if the NSG is only updated, which can undo the rule.",
	Advice: "In the rule, refer to the NSG's resource for its name.",
})

// checkRace finds standalone rules whose writes do not wait for the write to their NSG.
func checkRace(n *nsgPlan, found *findings) {
	if rules := newRules(lists.Filter(n.standalone, (*ruleResource).creates)); len(rules) > 0 && !n.remains() {
		message := fmt.Sprintf("The apply creates %s in an NSG that it destroys (%s).", quote(rules...), n.address)
		const hint = "Keep the NSG, or put the rules in another NSG."
		found.add(n.addressOf(rules[0]), racesNSG.New(message, hint, labels(rules)...))
	}
	for _, block := range byBlock(n.standalone, (*ruleResource).writes) {
		first := block[0]
		rules := newRules(block)
		independent := fmt.Sprintf("%s does not depend on %s, so ", first.block(), n.address)
		switch {
		case !n.action.Writes(), n.in.graph.dependsOn(first.block(), tfconfig.StripKeys(n.address)):
		case !n.in.graph.isComplete(first.block()):
			message := fmt.Sprintf("The plan does not show whether %s waits for its NSG.", first.block())
			found.add(first.Address, notChecked.New(message, passHCL, labels(rules)...))
		case n.action.Creates():
			message := independent + "the apply can write " + quote(rules...) + " before the NSG is there."
			found.add(first.Address, adviseReference(racesNSG.New(message, "", labels(rules)...), first, n.own))
		default:
			message := independent + "the NSG's update, which writes all rules back, can undo " + quote(rules...) + "."
			f := racesNSG.As(nsg.SeverityWarning, message, "", labels(rules)...)
			found.add(first.Address, adviseReference(f, first, n.own))
		}
	}
}

func adviseReference(f nsg.Finding, r *ruleResource, own *groupChange) nsg.Finding {
	if r.Module != own.Module {
		f.Hint = "Pass the name of " + own.Address + " to the rule, through outputs and variables."
		return f
	}
	f.Hint = "Refer to the NSG's resource:"
	if r.Type != tfconfig.RuleType {
		return f.WithSnippet("parent_id = " + localAddress(own.Resource) + ".id")
	}
	return f.WithSnippet("network_security_group_name = " + localAddress(own.Resource) + ".name")
}

var mayRestore = newKind(check.Kind{
	Code: "may-restore", Severity: nsg.SeverityWarning,
	Title: "An update of an NSG can restore a deleted rule",
	Meaning: "The apply deletes a rule and also updates its NSG. For the update, the provider reads the whole NSG " +
		"and writes it back. If the deletion happens in between, the rule comes back.",
	Advice: "Use two applies: one for the rules, and one for the NSG.",
})

// checkRestores finds deletions that an update of the NSG can undo. That update
// reads the NSG and writes all of it back, with no If-Match.
func checkRestores(n *nsgPlan, found *findings) {
	rules := except(oldRules(n.deleters()), namedIn(slices.Concat(n.final, oldRules(movedInline(n)))))
	if n.overwrites { // an update that sends the inline rules can restore only those
		rules = lists.Filter(rules, namedIn(n.inline))
	}
	if len(rules) > 0 && n.action == terraform.Update {
		message := fmt.Sprintf("The apply deletes %s and also updates %s. "+
			"The update writes the whole NSG back, so it can restore what was deleted.", quote(rules...), n.address)
		found.add(n.address, mayRestore.New(message, mayRestore.Advice, labels(rules)...))
	}
}
