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

// Terraform runs every step of an apply as soon as it may, ten at a time. It
// orders only the two halves of a replacement, and blocks of which one depends
// on the other. If B depends on A:
//
//   - A is written before B is, and B is destroyed before A is.
//   - Whatever either destroys is gone before the other is written. With
//     create_before_destroy it is the other way round.
//
// Instances of one block wait for each other only by way of another block.

// needs is the graph of dependencies between Terraform blocks.
type needs struct {
	plan *terraform.Plan
	// recorded is what the state has, which is complete for a resource that exists.
	recorded map[string][]string
	// reached caches [needs.reach].
	reached map[string]map[string]bool
}

func dependencies(p *terraform.Plan) needs {
	n := needs{plan: p, recorded: map[string][]string{}, reached: map[string]map[string]bool{}}
	for _, in := range p.Prior {
		block := tfconfig.StripKeys(in.Address)
		n.recorded[block] = append(n.recorded[block], in.DependsOn...)
	}
	return n
}

// direct joins what the state records to what the configuration shows, which is all that a new resource has.
func (n needs) direct(block string) []string {
	on := slices.Clone(n.recorded[block])
	if r := n.plan.Config.Resource(block); r != nil {
		on = append(on, r.DependsOn()...)
	}
	if d := n.plan.Declarations[block]; d != nil {
		on = append(on, d.DependsOn...)
		for _, to := range d.References {
			on = append(on, to...)
		}
	}
	return on
}

// reach returns the blocks and modules that a block depends on, directly or not.
func (n needs) reach(block string) map[string]bool {
	if n.reached[block] == nil {
		n.reached[block] = reachable(block, n.direct)
	}
	return n.reached[block]
}

// reachable returns the nodes of a graph that one or more edges lead to from start.
func reachable[T comparable](start T, edges func(T) []T) map[T]bool {
	seen := map[T]bool{}
	for todo := edges(start); len(todo) > 0; todo = todo[1:] {
		if !seen[todo[0]] {
			seen[todo[0]] = true
			todo = append(todo, edges(todo[0])...)
		}
	}
	return seen
}

// dependsOn reports whether one block surely depends on another.
func (n needs) dependsOn(block, on string) bool {
	// To depend on a module is to depend on all that is in it.
	for i := len(on); i > 0; i = strings.LastIndexByte(on[:i], '.') {
		if n.reach(block)[on[:i]] {
			return block != on
		}
	}
	return false
}

// complete reports whether [needs.reach] is sure to be all that a block depends on.
func (n needs) complete(block string) bool {
	hidesSome := func(block string) bool {
		d := n.plan.Declarations[block]
		return n.plan.Config.Resource(block) == nil && (d == nil || d.Indirect)
	}
	return !hidesSome(block) && !slices.ContainsFunc(slices.Collect(maps.Keys(n.reach(block))), hidesSome)
}

// step is the writes, or the deletions, of all instances of one block.
type step struct {
	block    string
	destroys bool
}

func writeOf(address string) step   { return step{tfconfig.StripKeys(address), false} }
func destroyOf(address string) step { return step{tfconfig.StripKeys(address), true} }

// order holds the steps that concern one NSG.
type order struct {
	needs needs
	steps []step
	// late holds the blocks that create before they destroy.
	late map[string]bool
	// later caches the steps that follow a step.
	later map[step]map[step]bool
}

func newOrder(needs needs, n *resources) order {
	o := order{needs: needs, late: map[string]bool{}, later: map[step]map[step]bool{}}
	if n.action().Writes() {
		o.steps = append(o.steps, writeOf(n.address()))
	}
	for _, r := range n.standalone {
		if r.writes() {
			o.steps = append(o.steps, writeOf(r.Address))
		}
		if r.deletes() {
			o.steps = append(o.steps, destroyOf(r.Address))
		}
		if r.Action == terraform.CreateThenDelete || r.Deposed != "" {
			o.late[r.block()] = true
		}
	}
	o.steps = lists.Unique(o.steps)
	return o
}

// direct reports whether b waits for a itself.
func (o order) direct(a, b step) bool {
	related := o.needs.dependsOn(a.block, b.block) || o.needs.dependsOn(b.block, a.block)
	switch {
	case a.destroys && b.destroys:
		return o.needs.dependsOn(a.block, b.block)
	case a.destroys:
		return related && !o.late[a.block]
	case b.destroys:
		return related && o.late[b.block]
	}
	return o.needs.dependsOn(b.block, a.block)
}

// before reports whether a is sure to have ended when b starts.
func (o order) before(a, b step) bool {
	if o.later[a] == nil {
		o.later[a] = reachable(a, func(from step) []step {
			return lists.Filter(o.steps, func(next step) bool { return o.direct(from, next) })
		})
	}
	return o.later[a][b]
}

// goneBefore reports whether holder's old rule is sure to have been deleted, or
// updated, when taker's is written.
func (o order) goneBefore(holder, taker *resource) bool {
	switch {
	case holder == taker:
		return holder.Action != terraform.CreateThenDelete && !holder.Action.Forgets()
	case holder.deletes():
		return o.before(destroyOf(holder.Address), writeOf(taker.Address))
	}
	return holder.writes() && o.before(writeOf(holder.Address), writeOf(taker.Address))
}

// isClearedBefore reports whether the NSG's own write is sure to have replaced
// the live rules when a standalone rule is written. A rule cannot be written to
// a new NSG any earlier.
func (n *nsgPlan) isClearedBefore(r *resource) bool {
	if !n.overwrites && !n.inlineUnknown {
		return false
	}
	return n.action().Creates() || n.order.before(writeOf(n.address()), writeOf(r.Address))
}

var racesNSG = kind(check.Kind{
	Code: "races-group", Severity: nsg.SeverityError,
	Title: "A rule does not wait for its NSG",
	Meaning: "The rule names its NSG by a literal or a variable, so Terraform writes both at once. The rule " +
		"fails if the NSG is not there yet, or is destroyed. An update of the NSG can undo it, which is a " +
		"warning.",
	Advice: "Take the name from the NSG's resource.",
})

// checkRace finds the rules that nothing makes wait for the write to their NSG.
func checkRace(n *nsgPlan, found *findings) {
	created := lists.Filter(n.standalone, (*resource).creates)
	if len(created) > 0 && !n.remains() {
		rules := newRules(created)
		message := fmt.Sprintf("The apply creates %s in an NSG that it destroys (%s).",
			quoteRules(rules...), n.address())
		const hint = "Keep the NSG, or put the rules in another NSG."
		found.add(created[0].Address, racesNSG.New(message, hint, labels(rules)...))
	}
	if !n.action().Writes() {
		return
	}
	for _, block := range lists.Partition(n.writers(), (*resource).block) {
		first := block[0]
		rules := newRules(block)
		independent := fmt.Sprintf("%s does not depend on %s, so ", first.block(), n.address())
		switch {
		case n.in.needs.dependsOn(first.block(), tfconfig.StripKeys(n.address())):
		case !n.in.needs.complete(first.block()):
			message := fmt.Sprintf("The plan does not show whether %s waits for its NSG.", first.block())
			found.add(first.Address, notChecked.New(message, passHCL, labels(rules)...))
		case n.action().Creates():
			message := independent + "the apply can write " + quoteRules(rules...) + " before the NSG is there."
			found.add(first.Address, adviseReference(racesNSG.New(message, "", labels(rules)...), first, n.own))
		default:
			message := independent + "the NSG's update, which writes all rules back, can undo " +
				quoteRules(rules...) + "."
			f := racesNSG.As(nsg.SeverityWarning, message, "", labels(rules)...)
			found.add(first.Address, adviseReference(f, first, n.own))
		}
	}
}

func adviseReference(f nsg.Finding, r *resource, own *groupChange) nsg.Finding {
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
