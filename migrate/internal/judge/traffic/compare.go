package traffic

import (
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// ChangedFlows is a set of flows whose verdict changes. Flows holds the parts of its description.
type ChangedFlows struct {
	nsg.TrafficChange
	Flows Flows
}

// Change describes the flows that r decides in the list before, and that get the opposite verdict in the list
// after. It returns nil if there are none.
func (s *Space) Change(r nsg.Rule, before, after List) (*ChangedFlows, error) {
	w, err := s.Find(Query{Clauses: []Clause{before.By(r), after.Verdict(r.Access.Opposite())}})
	if w == nil {
		return nil, err
	}
	return w.change(w.Decider(0), w.Decider(1)), nil
}

// overtaking describes the flows that the added rule r decides in place of a remaining rule with the opposite access.
func (s *Space) overtaking(r nsg.Rule, before, after List) (*ChangedFlows, error) {
	overtaken := before.Verdict(r.Access.Opposite())
	overtaken.wanted.and(after.members)
	w, err := s.Find(Query{Clauses: []Clause{after.By(r), overtaken}})
	if w == nil {
		return nil, err
	}
	return w.change(w.Decider(1), w.Decider(0)), nil
}

// Changes describes every flow whose verdict differs between two rule lists:
// one change for each removed or added rule that makes a difference.
func Changes(before, after []nsg.Rule) ([]ChangedFlows, error) {
	s := NewSpace(before, after)
	from := s.List(before)
	to := s.List(after)
	var changes []ChangedFlows
	// A flow's verdict changes either because its deciding rule was removed, or because an added rule comes first.
	for _, side := range []struct {
		rules []nsg.Rule
		other List
		ask   func(r nsg.Rule, before, after List) (*ChangedFlows, error)
	}{{before, to, s.Change}, {after, from, s.overtaking}} {
		for _, r := range side.rules {
			if side.other.Has(r) {
				continue
			}
			change, err := side.ask(r, from, to)
			if err != nil {
				return nil, err
			}
			if change != nil {
				changes = append(changes, *change)
			}
		}
	}
	return changes, nil
}

// Effect is like [Space.Change], but returns only the [nsg.TrafficChange].
func (s *Space) Effect(r nsg.Rule, before, after List) (*nsg.TrafficChange, error) {
	change, err := s.Change(r, before, after)
	if change == nil {
		return nil, err
	}
	return &change.TrafficChange, nil
}

// Compare is like [Changes], but returns only the [nsg.TrafficChange] of each change.
func Compare(before, after []nsg.Rule) ([]nsg.TrafficChange, error) {
	changes, err := Changes(before, after)
	var public []nsg.TrafficChange
	for _, change := range changes {
		public = append(public, change.TrafficChange)
	}
	return public, err
}

// change describes the changed flows of which w is an example. In w's query, the first clause must name one
// rule, and the second must require the opposite verdict.
func (w *Witness) change(before, after nsg.Rule) *ChangedFlows {
	effect := nsg.EffectCloses
	if after.Access == nsg.Allow {
		effect = nsg.EffectOpens
	}
	o := w.outline()
	flows := o.flows()
	namesProbes := slices.Contains(o.names[dimSource], strings.ToLower(nsg.TagLoadBalancer))
	flows.Probes = effect == nsg.EffectCloses && !namesProbes && w.holdsForProbes()
	return &ChangedFlows{Flows: flows, TrafficChange: nsg.TrafficChange{
		Effect: effect, Description: string(effect) + " " + flows.String(), Partial: flows.Some,
		Example: w.Flow(), Before: before.Name, After: after.Name, DependsOn: w.DependsOn(),
	}}
}

// holdsForProbes reports whether a health probe of the load balancer satisfies w's query too.
func (w *Witness) holdsForProbes() bool {
	if w.direction != nsg.Inbound {
		return false
	}
	s := w.search.Space
	query := w.search.query
	query.Given = []Membership{{Side: Destination, Name: nsg.TagVirtualNetwork, In: true}}
	hostTags, _ := nsg.ZoneHost.Tags()
	for name := range s.axes[dimSource].byName {
		in := slices.ContainsFunc(hostTags, func(tag string) bool { return strings.EqualFold(tag, name) })
		query.Given = append(query.Given, Membership{Side: Source, Name: name, In: in})
	}
	probes := s.all
	source := s.sources.class(nsg.HostAddress())
	probes[dimProtocol] = protocolSpans(nsg.TCP)
	probes[dimSource] = spans{{source, source + 1}}
	return s.newSearch(query).run(nsg.Inbound, probes) != nil
}
