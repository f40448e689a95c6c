package review

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
)

// checkGaps finds the flows that have one verdict before and after the apply,
// and the other while a rule is being replaced.
func (g *group) checkGaps() {
	replaced := filter(g.standalone, func(r *resource) bool {
		// An import that is replaced has a finding and a cure of its own.
		return r.Action == terraform.DeleteThenCreate && r.before != nil && r.after != nil && !r.Importing &&
			r.before.exact && g.liveName[r.before.key] == r.before
	})
	if len(replaced) == 0 || !g.liveKnown || g.action().Deletes() {
		return
	}
	t := g.ownTransition()
	s, from, to := t.lists()
	for _, block := range partition(replaced, (*resource).block) {
		var rules []*rule
		var effects []traffic.Change
		for _, old := range oldRules(block) {
			// At worst, every other rule with the same verdict that is deleted is gone too.
			meanwhile := from.Without(exact(filter(g.live, func(o *rule) bool {
				return o.owner != nil && o.owner.deletes() && o.Access == old.Access && !g.order.late[o.owner.block()]
			}))...)
			w, _ := s.Find(traffic.Query{Real: true, Clauses: []traffic.Clause{
				from.By(old.Rule), meanwhile.Gives(old.Access.Opposite()), to.Gives(old.Access),
			}})
			if w == nil {
				continue
			}
			if c, _ := s.Change(old.Rule, from, meanwhile); c != nil {
				rules, effects = append(rules, old), append(effects, t.shown(*c))
			}
		}
		if len(rules) > 0 {
			message := fmt.Sprintf(
				"The apply deletes %s first and creates the replacement afterwards. For that moment it %s.",
				list(labels(rules)), sentence(effects))
			g.report(block[0].Address, check.TrafficGap.New(message, g.gapHint(block), labels(rules)...))
		}
	}
}

// gapHint says how to replace some instances of one block without a gap. To create first works only if each new
// rule can stand beside all the old ones.
func (g *group) gapHint(replaced []*resource) string {
	for _, r := range replaced {
		switch holder := g.liveName[r.after.key]; {
		case holder == nil || holder == r.before:
		case holder.owner != nil && holder.owner.block() == r.block():
			return g.keyByNameHint(r)
		default:
			return "Settle the conflict over the name " + r.after.label() + " first."
		}
	}
	var demands []string
	for _, r := range replaced {
		var needs []string
		if r.before.key == r.after.key {
			needs = append(needs, "a new name")
		}
		if slices.ContainsFunc(g.live, func(o *rule) bool { return o.slot() == r.after.slot() }) {
			needs = append(needs, g.freePriority(r.after))
		}
		whose := ""
		if len(replaced) > 1 {
			whose = "of " + r.before.label() + " "
		}
		if len(needs) > 0 {
			demands = append(demands, "give the replacement "+whose+list(needs))
		}
	}
	hint := "Set `create_before_destroy = true` in the lifecycle block of " + replaced[0].block()
	if len(demands) > 0 {
		hint += ", and " + strings.Join(demands, "; ")
	}
	return hint + "."
}

// keyByNameHint is for a block whose rules only shift from one instance to another, as they do along a count.
func (g *group) keyByNameHint(r *resource) string {
	instances := filter(g.standalone, func(o *resource) bool { return o.block() == r.block() })
	moves := each(namedLike(oldRules(instances), newRules(instances)), func(old *rule) string {
		return movedBlock(localAddress(old.owner.Resource), localBlock(r.Resource)+"["+quoted(old.label())+"]")
	})
	return "These rules only shift between the instances of " + r.block() +
		". Give it a for_each keyed by name, and add beside it:\n" + strings.Join(moves, "\n")
}
