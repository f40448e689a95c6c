package review

import (
	"fmt"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// transition is the rules that some traffic meets before and after the apply: a group's own, or those of a place
// whose group changes.
type transition struct {
	// Rules that are not exact take no part in a comparison.
	before, after []*rule
	// address is that of the resource to blame.
	address string
	// where is empty for a group's own rules, and otherwise as in " on the subnet a".
	where string
}

// ownTransition takes a rule whose new values are unknown to stay as it is.
func (g *group) ownTransition() transition {
	t := transition{before: g.live, address: g.anchor()}
	for _, p := range g.pairs {
		if p.to == nil {
			continue
		}
		if t.after = append(t.after, p.to); !p.to.exact && p.from != nil {
			t.after = append(t.after, p.from)
		}
	}
	return t
}

func (t transition) lists() (s *traffic.Space, from, to traffic.List) {
	before, after := exact(t.before), exact(t.after)
	s = traffic.NewSpace(before, after)
	return s, s.List(before), s.List(after)
}

func exact(rules []*rule) []nsg.Rule {
	return each(filter(rules, func(r *rule) bool { return r.exact }), func(r *rule) nsg.Rule { return r.Rule })
}

// possible is [exact] with the rules too of which only addresses or ports are unknown. Each such value stands as a
// name, which may match anything.
func possible(rules []*rule) []nsg.Rule {
	return each(filter(rules, (*rule).placeable), func(r *rule) nsg.Rule {
		if r.exact {
			return r.Rule
		}
		values := func(f field, known []string) []string {
			if r.unknown(f) {
				return append(slices.Clone(known), "the unknown "+f.name+" of "+r.label())
			}
			return known
		}
		p := r.Rule
		p.Source = nsg.ParseAddresses(values(sourceField, r.Source.Values())...)
		p.SourcePorts = nsg.ParsePorts(values(sourcePortsField, r.SourcePorts.Values())...)
		p.Destination = nsg.ParseAddresses(values(destinationField, r.Destination.Values())...)
		p.DestinationPorts = nsg.ParsePorts(values(destinationPortsField, r.DestinationPorts.Values())...)
		return p
	})
}

// comparable reports whether the plan shows all of the group's rules, before and after, as [possible] needs them.
func (g *group) comparable() bool {
	unplaceable := func(r *rule) bool { return !r.placeable() }
	return g.liveKnown && g.remains() && !g.inlineUnknown && !g.mayGain && len(g.patches) == 0 &&
		!slices.ContainsFunc(g.live, unplaceable) && !slices.ContainsFunc(g.final, unplaceable)
}

func (t transition) changes() ([]traffic.Change, error) {
	changes, err := traffic.Changes(exact(t.before), exact(t.after))
	return each(changes, t.shown), err
}

// secret reports whether any rule of a direction has a sensitive match. Each of them may shape what is said of a flow.
func (t transition) secret(direction nsg.Direction) bool {
	hides := func(r *rule) bool {
		return r.hidden(directionField) || r.Direction == direction && r.hidden(matchFields...)
	}
	return slices.ContainsFunc(t.before, hides) || slices.ContainsFunc(t.after, hides)
}

// shown keeps the details of a change back if they may be secret.
func (t transition) shown(c traffic.Change) traffic.Change {
	if !t.secret(c.Example.Direction) {
		return c
	}
	return traffic.Change{TrafficChange: nsg.TrafficChange{
		Effect: c.Effect, Before: c.Before, After: c.After,
		Description: fmt.Sprintf("%s traffic that %s decides today and %s afterwards %s",
			c.Effect, c.Before, c.After, sensitiveText),
	}}
}

// lost describes what becomes of the flows that some of the old rules decide.
func (t transition) lost(rules []*rule) []traffic.Change {
	s, from, to := t.lists()
	var effects []traffic.Change
	for _, r := range exact(rules) {
		if c, _ := s.Change(r, from, to); c != nil { // the group's traffic note tells of a work limit
			effects = append(effects, t.shown(*c))
		}
	}
	return effects
}

// describeTraffic compares the group's own rules, or says why it cannot.
func (g *group) describeTraffic() {
	unchanged := len(g.changes) == 0 && !slices.ContainsFunc(g.standalone, (*resource).creates) && !g.overwrites
	switch {
	case !g.remains():
	case len(g.patches) > 0:
		g.doubt(g.patches[0], "the plan does not show the result of a patch", g.auditAfter())
	case g.inlineUnknown:
		g.doubt(g.address(), "the inline rules are not known until the apply", g.auditAfter())
	case g.action().Creates() && len(g.final) == 0 && !g.hclSeen() && g.rulesUnknown():
		g.doubtEmptyGroup()
	case unchanged || g.liveKnown && len(g.changes) == 0:
	case g.unplaced:
		g.doubt(g.anchor(), "the plan does not tell which group these rules are for", "")
	case !g.liveKnown && g.overwrites:
		g.doubt(g.address(), "the update deletes every live rule that its body lacks, and the plan does not show those",
			mergeHint)
	case !g.liveKnown:
		g.doubt(g.anchor(), "the plan does not show the group's live rules", "")
	default:
		g.compare()
	}
	if g.mayGain && g.remains() {
		g.doubt(g.anchor(), "rules whose group is not known until the apply may be for this one", "")
	}
}

// doubtEmptyGroup is for a new group that most likely has no rules. That is worth a finding only if it will filter.
func (g *group) doubtEmptyGroup() {
	const reason = "the new group has no rules, or none that are known before the apply"
	if g.attached {
		g.doubt(g.address(), reason, passHCL)
	} else {
		g.doubts = append(g.doubts, reason)
	}
}

func (g *group) compare() {
	t := g.ownTransition()
	changes, err := t.changes()
	if err != nil {
		g.doubt(g.anchor(), err.Error(), "")
		return
	}
	g.transitions = append(g.transitions, t)
	if open := filter(slices.Concat(g.live, g.final), func(r *rule) bool { return !r.exact }); len(open) > 0 {
		kind := "unknown"
		if slices.ContainsFunc(open, func(r *rule) bool { return !r.unknown(allFields...) }) {
			kind = "unknown or invalid"
		}
		g.doubt(g.addressOf(open[0]), "it depends on "+kind+" values in "+list(slices.Compact(labels(open))), "")
		for i := range changes {
			changes[i].DependsOn = append(changes[i].DependsOn, "no rule with unknown values decides it")
		}
	}
	g.addTraffic(changes, "")
}

func (g *group) addTraffic(changes []traffic.Change, where string) {
	for _, c := range changes {
		t := Traffic{
			Effect: c.Effect, Description: c.Description + where,
			Before: c.Before, After: c.After, DependsOn: c.DependsOn,
		}
		if c.Example != (nsg.Flow{}) {
			t.Example = &c.Example
		}
		g.traffic = append(g.traffic, t)
	}
}
