package traffic

import (
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Candidate is a rule that decides a flow if its conditions hold, and those of every earlier candidate do not.
type Candidate struct {
	Rule nsg.Rule
	// If holds the conditions, as text. It is empty for the last candidate, which decides all remaining flows.
	If []string
}

// Explain returns the rules that may decide the flows that probe matches, in priority order. There is at least
// one, and more only if the answer depends on unknowns, or differs between the probe's flows.
func Explain(rules []nsg.Rule, probe nsg.Rule, given []Membership) ([]Candidate, error) {
	// No rule has an empty name or priority 0, so the Space cannot merge the probe with a real rule.
	probe.Name = ""
	probe.Priority = 0
	probe.Access = nsg.Allow
	s := NewSpace(rules, []nsg.Rule{probe})
	list := s.List(rules)
	inProbe := s.List([]nsg.Rule{probe}).By(probe)
	asked := s.boxes[s.mustIndex(&probe)].classes

	var candidates []Candidate
	for i := range list.members.all() {
		if s.rules[i].Direction != probe.Direction {
			continue
		}
		w, err := s.Find(Query{Clauses: []Clause{inProbe, list.By(s.rules[i])}, Given: given})
		if err != nil {
			return nil, err
		}
		if w != nil {
			candidates = append(candidates, Candidate{s.rules[i], w.conditions(i, asked)})
		}
	}
	candidates[len(candidates)-1].If = nil
	return candidates, nil
}

// conditions returns, as text, the conditions under which a flow in the given region matches rule i.
func (w *Witness) conditions(i int, asked region) []string {
	q := w.search
	b := &w.search.boxes[i]
	given := q.start(asked)
	var conditions []string
	for d := range dims {
		if isPort(d) && w.hasPorts() {
			asked[d] = intersect(nil, asked[d], q.portLine(d).real())
		}
		if q.spansRegion(&given, i, d, asked[d]) {
			continue
		}
		var values listing
		switch {
		case isPort(d) && !w.hasPorts():
			conditions = append(conditions, "Azure lets its ports match traffic that is neither TCP nor UDP")
			continue
		case isPort(d):
			values = q.portLine(d).list(b.classes[d])
		case d != dimProtocol:
			values = q.addressLine(d).list(intersect(nil, b.classes[d], asked[d]))
		}
		sets := values.after(q.spell(d, b.names[d])).enumerate("or")
		conditions = append(conditions, "the "+dimNames[d]+" is in "+sets)
	}
	return slices.Compact(conditions)
}
