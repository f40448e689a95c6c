package usage

import (
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// flowDecision lists the rules for which a flow counts, and whether the change cuts the flow.
//
// A log does not show which addresses a service tag contains, so any of several rules may have decided a flow.
// Each of them gets the hit, and the hit is cut if the change denies it in any [world]. The old and new rules
// are evaluated in the same world, so deleting a rule for a tag cuts nothing if a copy of the rule stays.
type flowDecision struct {
	shares []share
	// heirs are the indexes, in [nsgReplay.before], of the rules that may take over the flow from a deleted rule.
	heirs []int
}

// share assigns a flow to one rule's counter as a hit.
type share struct {
	// counter is an index into a set of counters; see [nsgReplay.counterCount].
	counter int
	// unsure is set if another rule may decide the flow instead. cut is set if the change may deny the flow.
	unsure, cut bool
	// since is the earliest time at which a flow counts, in seconds since 1970.
	since int64
}

// ruleMatch is a rule with the worlds in which it matches a flow. See [flow.worlds].
type ruleMatch struct {
	index  int
	rule   *nsg.Rule
	worlds []world
}

// ruleMatches lists rules in evaluation order, up to the first rule that is sure to match. Only a flow to an
// Azure platform service, such as DNS, may match no rule at all, and is then allowed.
type ruleMatches []ruleMatch

func (f flow) matches(rules []nsg.Rule) (list ruleMatches) {
	for i := range rules {
		worlds := f.worlds(rules[i])
		if len(worlds) == 0 {
			continue
		}
		list = append(list, ruleMatch{i, &rules[i], worlds})
		if len(worlds[0]) == 0 {
			break
		}
	}
	return list
}

// decides reports whether the rule c is the first to match in a world.
func (list ruleMatches) decides(c ruleMatch, w world) bool {
	for _, earlier := range list {
		if earlier.index == c.index {
			break
		}
		if slices.ContainsFunc(earlier.worlds, w.includes) {
			return false
		}
	}
	return true
}

func (w world) includes(other world) bool {
	return !slices.ContainsFunc(other, func(g guess) bool { return !slices.Contains(w, g) })
}

// deciders returns the rules that decide the flow in some world. If they include the rule that the log names, it
// returns only that rule.
func (list ruleMatches) deciders(logged int) (deciders ruleMatches) {
	for _, c := range list {
		if !slices.ContainsFunc(c.worlds, func(w world) bool { return list.decides(c, w) }) {
			continue
		}
		if c.index == logged {
			return ruleMatches{c}
		}
		deciders = append(deciders, c)
	}
	return deciders
}

// handsOver reports whether, in some world, the rule "from" decides the flow before the
// change, and the rule "to" decides it afterwards. A further guess can only make an
// earlier rule match, so it is enough to try the smallest worlds in which both rules match.
func handsOver(before ruleMatches, from ruleMatch, after ruleMatches, to ruleMatch) bool {
	for _, a := range from.worlds {
		for _, b := range to.worlds {
			if w := slices.Concat(a, b); before.decides(from, w) && after.decides(to, w) {
				return true
			}
		}
	}
	return false
}

// cuts reports whether, in some world, a rule allows the flow today and the change denies it.
func cuts(before ruleMatches, from ruleMatch, after ruleMatches) bool {
	return from.rule.Access == nsg.Allow && slices.ContainsFunc(after, func(to ruleMatch) bool {
		return to.rule.Access == nsg.Deny && handsOver(before, from, after, to)
	})
}

// otherZones maps a peer's usual zone to the other zone that it may be in. For example, a route can bring a
// public address into the virtual network.
var otherZones = map[nsg.Zone]nsg.Zone{nsg.ZonePublic: nsg.ZoneNetwork, nsg.ZoneHost: nsg.ZoneProbe}

// mayDecide reports whether the logged rule may decide the flow.
func (g *nsgReplay) mayDecide(f flow, logged int) bool {
	deciders := f.matches(g.before).deciders(logged)
	return len(deciders) == 1 && deciders[0].index == logged
}

// decide evaluates a flow before and after the change. logged is the index of the rule that the log names, or noRule.
func (g *nsgReplay) decide(f flow, logged int) *flowDecision {
	if logged != noRule && f.Allowed != (g.before[logged].Access == nsg.Allow) {
		logged = noRule // another rule had this name when the flow was logged
	}
	if g.Restored != nil {
		return g.decideRestored(f, logged)
	}
	var d flowDecision
	moved := f
	moved.peer = otherZones[f.peer]
	if logged != noRule && moved.peer != nsg.ZoneUnknown && !g.mayDecide(f, logged) && g.mayDecide(moved, logged) {
		// The logged rule decides the flow only if the peer is in the other zone, so trust the log. But the rules may
		// have changed since, so a rule with the same verdict in the usual zone gets the hit too.
		g.addShares(&d, moved, logged, false)
		g.addShares(&d, f, noRule, true)
	} else {
		g.addShares(&d, f, logged, false)
	}
	if g.Probe != nil {
		if !traffic.IsForPlatform(*g.Probe) {
			f.platform = "" // unlike a real rule, a probe can match a platform service by its address
		}
		if worlds := f.worlds(*g.Probe); len(worlds) > 0 {
			d.shares = append(d.shares, share{counter: g.probeCounter(), unsure: len(worlds[0]) > 0})
		}
	}
	return &d
}

// addShares adds a [share] for each rule that may decide the flow. If disputed is set, the log names another
// rule, so only the rules that agree with the logged verdict get a share.
func (g *nsgReplay) addShares(d *flowDecision, f flow, logged int, disputed bool) {
	before := f.matches(g.before)
	after := f.matches(g.after)
	later := f.matches(g.later)
	deciders := before.deciders(logged)
	for _, from := range deciders {
		if disputed && f.Allowed != (from.rule.Access == nsg.Allow) {
			continue
		}
		s := share{counter: from.index, unsure: disputed || len(deciders) > 1, cut: cuts(before, from, after)}
		if _, stays := g.indexAfter[from.rule.Key()]; !stays {
			s.cut = s.cut || cuts(before, from, later)
			for _, to := range after {
				heir, existsToday := g.indexBefore[to.rule.Key()]
				if existsToday && handsOver(before, from, after, to) {
					d.heirs = union(d.heirs, heir)
				}
			}
		}
		// Most flows end at a default rule, whose hits are reported only if they are cut.
		if s.cut || from.index < len(g.Before) {
			d.shares = append(d.shares, s)
		}
	}
}

// decideRestored adds a [share] for each restored rule that might have reversed the logged verdict.
func (g *nsgReplay) decideRestored(f flow, logged int) *flowDecision {
	var d flowDecision
	before := f.matches(g.before)
	after := f.matches(g.after)
	for _, to := range after {
		i := slices.IndexFunc(g.Restored, func(r RestoredRule) bool { return r.Equal(*to.rule) })
		takesOver := func(from ruleMatch) bool { return handsOver(before, from, after, to) }
		if i < 0 || f.Allowed == (to.rule.Access == nsg.Allow) {
			continue
		}
		// A flow to an Azure platform service may match no rule at all.
		if len(before) == 0 || slices.ContainsFunc(before.deciders(logged), takesOver) {
			d.shares = append(d.shares, share{
				counter: g.restoredCounter(i), unsure: len(to.worlds[0]) > 0, since: g.Restored[i].Deleted.Unix(),
			})
		}
	}
	return &d
}
