package review

import (
	"cmp"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// This file finds flows that are allowed before and after an apply, but can be denied in between. (For the
// opposite case, swap "allow" and "deny" below.) There are too many orders of writes to try. But a deny rule can
// decide the flow at some moment if and only if each allow rule ahead of it can be absent at that moment. That
// depends only on the order of pairs of writes:
//
//   - An allow rule that no write touches is always present.
//   - If a new allow rule is written no later than an old one is removed, as in an update,
//     the flows that match both are always allowed.
//   - A new allow rule that is written no later than a new deny rule is present whenever the deny rule is.
//     So is an old allow rule that is removed no sooner than an old deny rule.
//
// So each step that adds or removes deny rules has one worst-case list of rules, and the solver compares each
// such list with the rules before and after.

// changingRule is a rule that the apply writes or removes.
type changingRule struct {
	*rule
	// assumed has the rule's own values or, if its new values are unknown, its old values.
	assumed nsg.Rule
	isNew   bool
	step    step
}

// applyModel groups an NSG's rules by what the apply does to them.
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
	// before, during and after are the rules that decide the flow. Each is nil if the apply does not change that rule.
	before, during, after *changingRule
	direction             nsg.Direction
}

func newApplyModel(n *nsgPlan) applyModel {
	m := applyModel{order: n.order, ownWrite: writeOf(n.address)}
	for _, p := range n.pairs {
		hasOld := p.from != nil && !p.from.isInexact()
		// An imported rule that is replaced counts as stable here, since checkImports reports it.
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

// staysInForce reports whether a rule has the same effect before, during and after the apply.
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

// noLater reports whether all of step a is sure to be done by the time that any change of step b takes effect.
func (m applyModel) noLater(a, b step) bool {
	return a == m.ownWrite && b == m.ownWrite || m.order.before(a, b)
}

// overlaps reports whether the new rule is sure to be written by the time that the old rule is removed.
func (m applyModel) overlaps(old, fresh *changingRule) bool {
	if fresh.owner != nil && fresh.owner == old.owner {
		return fresh.owner.Action != terraform.DeleteThenCreate
	}
	isOverwritten := old.key == fresh.key && !old.step.destroys
	return isOverwritten || m.noLater(fresh.step, old.step)
}

// moment holds rules that can be live together during the apply. culprits are those among them that can cause a gap.
type moment struct{ rules, culprits []nsg.Rule }

// worstMoments returns the moments at which a flow is most likely to get the opposite of the given verdict.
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

// gaps returns flows that get the given verdict before and after the apply, and may get the opposite in between.
// It finds one flow for each rule that decides such flows before the apply, and one for each rule that does so
// afterwards.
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

// isReadingOf reports whether a and b are the same rule, ignoring the fields that a [reading] may have rewritten.
func isReadingOf(a, b nsg.Rule) bool {
	// The solver takes two rules for one if their names differ only in case.
	return a.Key() == b.Key() && a.Priority == b.Priority && a.Direction == b.Direction && a.Access == b.Access
}
