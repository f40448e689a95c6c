package review

import (
	"cmp"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Can a flow that is allowed before and after an apply be denied in between? (For a
// flow that is denied before and after, swap the words.) There are too many orders to
// try. But a deny rule decides the flow at some moment if and only if each allow rule
// ahead of it can be absent at that moment, and only pairs of writes can prevent that:
//
//   - An allow rule that no write touches is always there.
//   - If a new allow rule is written no later than an old one goes, as in an update,
//     the flows that match both are always allowed.
//   - A new allow rule that is written no later than the deny rule is there with it.
//     So is an old allow rule that goes no sooner than the deny rule goes.
//
// So the worst moment is one list of rules for each step that adds or removes deny
// rules, and the solver can compare each list with the rules before and after.

// changingRule is a rule that the apply writes or removes.
type changingRule struct {
	*rule
	// assumed has the rule's own values or, if its new values are unknown, its old values.
	assumed nsg.Rule
	isNew   bool
	step    step
}

// applyModel holds an NSG's rules by what the apply does to them.
type applyModel struct {
	order order
	// ownWrite is the write of the NSG's own resource, which changes all inline rules in one request.
	ownWrite step
	stable   []nsg.Rule
	// changing holds both the old rules, which the apply removes, and the fresh rules, which it writes.
	changing, old, fresh []*changingRule
}

// gap is a flow that has one verdict before and after the apply, and can have the other in between.
type gap struct {
	verdict nsg.Access
	example string
	// before, during and after are the rules that decide it. Each is nil if the apply leaves that rule alone.
	before, during, after *changingRule
	direction             nsg.Direction
}

func newApplyModel(n *nsgPlan) applyModel {
	m := applyModel{order: n.order, ownWrite: writeOf(n.address)}
	for _, p := range n.pairs {
		hasOld := p.from != nil && !p.from.isInexact()
		// checkImports reports an import that is replaced, so that is no gap here.
		if hasOld && p.to != nil && (staysInForce(p.from, p.to) || p.from.owner != nil && p.from.owner.Importing) {
			m.stable = append(m.stable, p.from.Rule)
			continue
		}
		if hasOld {
			removed := &changingRule{rule: p.from, assumed: p.from.Rule, step: removalOf(n, p.from)}
			m.changing = append(m.changing, removed)
		}
		if p.to != nil && (hasOld || !p.to.isInexact()) {
			written := &changingRule{rule: p.to, assumed: p.to.Rule, isNew: true, step: writeOf(n.addressOf(p.to))}
			if p.to.isInexact() {
				written.assumed = p.from.With(nsg.FieldName, p.to.Rule)
			}
			m.changing = append(m.changing, written)
		}
	}
	m.old = lists.Filter(m.changing, func(r *changingRule) bool { return !r.isNew })
	m.fresh = lists.Filter(m.changing, func(r *changingRule) bool { return r.isNew })
	return m
}

// staysInForce reports whether a rule does the same before, during and after the apply.
func staysInForce(from, to *rule) bool {
	isDestroyed := from.owner != nil && from.owner.deletes()
	return from == to || !isDestroyed && from.key == to.key && from.Priority == to.Priority && from.isDuplicateOf(to)
}

// removalOf returns the step that deletes or overwrites a live rule.
func removalOf(n *nsgPlan, r *rule) step {
	successor := n.finalByName[r.key]
	switch {
	case r.owner != nil && r.owner.deletes():
		return destroyOf(r.owner.Address)
	case successor != nil:
		return writeOf(n.addressOf(successor))
	}
	return writeOf(n.address)
}

// noLater reports whether every rule of step a is sure to be done by the time that any rule of step b is.
func (m applyModel) noLater(a, b step) bool {
	return a == m.ownWrite && b == m.ownWrite || m.order.before(a, b)
}

// overlaps reports whether a new rule is sure to be written by the time that an old rule goes.
func (m applyModel) overlaps(old, fresh *changingRule) bool {
	if fresh.owner != nil && fresh.owner == old.owner {
		return fresh.owner.Action != terraform.DeleteThenCreate
	}
	isOverwritten := old.key == fresh.key && !old.step.destroys
	return isOverwritten || m.noLater(fresh.step, old.step)
}

// moment is a list of rules that can be live together, with the rules in it that give the wrong verdict.
type moment struct{ rules, culprits []nsg.Rule }

// worstMoments returns the moments at which a flow is most likely to get the opposite of a verdict.
func (m applyModel) worstMoments(verdict nsg.Access, read reading) []moment {
	helps := func(r *changingRule) bool { return r.assumed.Access == verdict }
	helpers := lists.Filter(m.changing, helps)
	culprits := slices.DeleteFunc(slices.Clone(m.changing), helps)
	always := read.rules(m.stable...)
	for _, old := range lists.Filter(m.old, helps) {
		for _, fresh := range m.fresh {
			if helps(fresh) && m.overlaps(old, fresh) {
				always = append(always, intersect(read.rules(old.assumed), read.rules(fresh.assumed))...)
			}
		}
	}
	moments := []moment{{rules: always}}
	type event struct {
		step  step
		isNew bool
	}
	for _, together := range lists.Partition(culprits, func(r *changingRule) event { return event{r.step, r.isNew} }) {
		first := together[0]
		present := lists.Filter(helpers, func(r *changingRule) bool {
			return r.isNew && first.isNew && m.noLater(r.step, first.step) ||
				!r.isNew && !first.isNew && m.noLater(first.step, r.step)
		})
		wrong := read.changing(together)
		moments = append(moments, moment{slices.Concat(always, read.changing(present), wrong), wrong})
	}
	return moments
}

// gaps returns flows that have a verdict before and after, and may lack it in between. It finds
// one flow for each rule that decides such flows before the apply, and one for each such rule afterwards.
func (m applyModel) gaps(verdict nsg.Access, read reading) ([]gap, error) {
	ends := [2][]nsg.Rule{
		slices.Concat(read.rules(m.stable...), read.changing(m.old)),
		slices.Concat(read.rules(m.stable...), read.changing(m.fresh)),
	}
	moments := m.worstMoments(verdict, read)
	// Every rule of the other moments is in one of these lists.
	space := traffic.NewSpace(ends[0], ends[1], moments[0].rules, read.defaults())
	sides := [2]traffic.List{space.List(ends[0]), space.List(ends[1])}
	var gaps []gap
	for _, moment := range moments {
		list := space.List(moment.rules)
		during := list.Verdict(verdict.Opposite())
		if moment.culprits != nil {
			during = list.By(moment.culprits...)
		}
		for side, rules := range ends {
			suspects := lists.Filter(slices.Concat(rules, read.defaults(), traffic.Defaults()),
				func(r nsg.Rule) bool { return r.Access == verdict })
			for {
				clauses := []traffic.Clause{during, sides[0].Verdict(verdict), sides[1].Verdict(verdict)}
				clauses[1+side] = sides[side].By(suspects...)
				witness, err := space.Find(traffic.Query{Clauses: clauses, Given: outsideDefaultTags()})
				if err != nil {
					return gaps, err
				}
				if witness == nil {
					break
				}
				gaps = append(gaps, gap{
					verdict: verdict, example: read.describe(witness.Flow()), direction: witness.Flow().Direction,
					during: findChanging(m.changing, witness.Decider(0)),
					before: findChanging(m.old, witness.Decider(1)), after: findChanging(m.fresh, witness.Decider(2)),
				})
				decider := witness.Decider(1 + side)
				suspects = slices.DeleteFunc(suspects, func(r nsg.Rule) bool { return isReadingOf(r, decider) })
			}
		}
	}
	return gaps, nil
}

func findChanging(rules []*changingRule, decider nsg.Rule) *changingRule {
	return cmp.Or(lists.Filter(rules, func(r *changingRule) bool { return isReadingOf(r.assumed, decider) })...)
}

// isReadingOf reports whether a and b are one rule. A [reading] may have rewritten its addresses and ports.
func isReadingOf(a, b nsg.Rule) bool {
	return a.Name == b.Name && a.Priority == b.Priority && a.Direction == b.Direction && a.Access == b.Access
}
