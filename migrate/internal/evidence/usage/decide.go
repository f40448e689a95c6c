package usage

import (
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// decision is what a group does with a flow, before and after the change.
//
// A log does not say what a service tag holds, so several rules may decide one
// flow. Each of those gets the hit, and a hit is cut if it is in any one world.
// Before and after are judged in the same world: a rule for a tag loses nothing
// if a twin of it stays.
type decision struct {
	shares []share
	// heirs are the rules, in the list from before, that may take the flow over.
	heirs []int
}

// share is one counter's part in a decision.
type share struct {
	counter     int
	unsure, cut bool
}

// candidate is a rule that matches a flow in some worlds.
type candidate struct {
	index  int
	rule   *nsg.Rule
	worlds []world
}

// candidates are in the order of evaluation, and end with the first that is sure
// to match. Only traffic to the platform can pass them all, and is then allowed.
type candidates []candidate

func (f flow) candidates(rules []nsg.Rule) (list candidates) {
	for i := range rules {
		worlds := f.worlds(rules[i])
		if len(worlds) == 0 {
			continue
		}
		list = append(list, candidate{i, &rules[i], worlds})
		if len(worlds[0]) == 0 {
			break
		}
	}
	return list
}

// decides reports whether c is the first of the list to match in a world in which it matches.
func (list candidates) decides(c candidate, w world) bool {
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

// deciders returns the candidates that decide in some world. If the rule that
// the log names is one of them, that settles it.
func (list candidates) deciders(logged int) (deciders candidates) {
	for _, c := range list {
		if !slices.ContainsFunc(c.worlds, func(w world) bool { return list.decides(c, w) }) {
			continue
		}
		if c.index == logged {
			return candidates{c}
		}
		deciders = append(deciders, c)
	}
	return deciders
}

// handsOver reports whether there is a world in which from decides before, and
// to after. One more guess can only make an earlier rule match, so the least
// worlds of the two are the only ones to try.
func handsOver(before candidates, from candidate, after candidates, to candidate) bool {
	for _, a := range from.worlds {
		for _, b := range to.worlds {
			if w := slices.Concat(a, b); before.decides(from, w) && after.decides(to, w) {
				return true
			}
		}
	}
	return false
}

// weighName takes the index of the rule that the log credits, or -1. It returns
// what that says of the flow, and the index again only if it can settle the decider.
func (g *group) weighName(f flow, logged int) (_ flow, settles int) {
	if logged < 0 {
		return f, -1
	}
	switch r := g.before[logged]; {
	case f.Allowed != (r.Access == nsg.Allow):
		return f, -1 // the name was another rule's then
	case f.peer == nsg.ZonePublic && slices.Contains(peersOf(r).Names(), nsg.TagVirtualNetwork):
		// Either a route brings the peer into the network, or the rule was wider then.
		f.peer = nsg.ZoneRouted
		return f, -1
	}
	return f, logged
}

// peersOf returns the addresses of a rule that are on the far side of the interface.
func peersOf(r nsg.Rule) nsg.Addresses {
	if r.Direction == nsg.Inbound {
		return r.Source
	}
	return r.Destination
}

// cuts reports whether there is a world in which from allows the flow before, and it is denied after.
func cuts(before candidates, from candidate, after candidates) bool {
	return from.rule.Access == nsg.Allow && slices.ContainsFunc(after, func(to candidate) bool {
		return to.rule.Access == nsg.Deny && handsOver(before, from, after, to)
	})
}

// heirs returns where the rules that may take a flow over from a deleted one are today.
func (g *group) heirs(before candidates, from candidate, after candidates) (heirs []int) {
	for _, to := range after {
		if heir, ok := g.indexBefore[to.rule.Key()]; ok && handsOver(before, from, after, to) {
			heirs = append(heirs, heir)
		}
	}
	return heirs
}

// decide takes the index of the rule that is known to have decided, or -1.
func (g *group) decide(f flow, settles int) *decision {
	var d decision
	before, after, later := f.candidates(g.before), f.candidates(g.after), f.candidates(g.later)
	deciders := before.deciders(settles)
	for _, from := range deciders {
		s := share{counter: from.index, unsure: len(deciders) > 1, cut: cuts(before, from, after)}
		if _, stays := g.indexAfter[from.rule.Key()]; !stays {
			s.cut = s.cut || cuts(before, from, later)
			d.heirs = union(d.heirs, g.heirs(before, from, after))
		}
		// Most flows fall to a default rule, where nobody asks for a count.
		if s.cut || from.index < len(g.Before) {
			d.shares = append(d.shares, s)
		}
	}
	if g.Probe != nil {
		if !traffic.IsForPlatform(*g.Probe) {
			f.platform = "" // a question may name the platform by its address, as no rule can
		}
		if worlds := f.worlds(*g.Probe); len(worlds) > 0 {
			d.shares = append(d.shares, share{counter: g.probeCounter(), unsure: len(worlds[0]) > 0})
		}
	}
	return &d
}
