package traffic

import (
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// outline describes the flows that change when one rule is added or removed. It is the smallest box that a
// sentence can describe, and holds every changed flow. If the box may hold unchanged flows too, it is partial,
// and the sentence starts with "some".
//
// Three cases would clutter every sentence, so an outline mentions them only if nothing else changes: health
// probes, a protected machine outside the virtual network, and port ranges on traffic that has no ports. The
// safety checks still consider all three.
type outline struct {
	space *Space
	rule  int
	// classes and names start as the rule's box, and are then narrowed.
	classes region
	names   [dims][]string
	// inside and outside are named sets that the flows must, or must not, be in.
	inside, outside [dims][]string
	partial         bool
	// portless is set if no TCP or UDP flow changes.
	portless bool
}

// cutLimit bounds the number of spans that [outline.exclude] processes. A sentence with hundreds of exceptions
// is no more useful than one that starts with "some".
const cutLimit = 16_000

func (w *Witness) outline() outline {
	s := w.search.Space
	rule := w.deciders[0]
	o := outline{space: s, rule: rule, classes: s.boxes[rule].classes, names: s.boxes[rule].names}
	o.portless = !w.hasPorts()
	if o.portless {
		o.classes[dimProtocol] = intersect(nil, o.classes[dimProtocol], portlessProtocols)
	}
	own := w.search.query.Clauses[0].list
	other := w.search.query.Clauses[1].list
	inLane := w.search.lane.rules

	// The flows of a neutral rule keep their verdict. causes are the other list's rules with the opposite access,
	// and late are its rules with the same access that follow a cause.
	var neutral, causes, late []int
	for i := range own.all() {
		if i >= rule {
			break
		}
		if inLane.has(i) && o.touches(i) {
			neutral = append(neutral, i)
		}
	}
	for i := range other.all() {
		// The default rule for health probes would only clutter the sentence, so it is skipped unless it decides w.
		if !inLane.has(i) || i < rule && own.has(i) || !o.touches(i) || s.isProbeRule(i) && i != w.deciders[1] {
			continue
		}
		switch {
		case s.rules[i].Access != s.rules[rule].Access:
			causes = append(causes, i)
		case len(causes) == 0:
			neutral = append(neutral, i)
		default:
			late = append(late, i)
		}
		if len(o.misses(i)) == 0 {
			break
		}
	}
	if len(causes) == 1 && (!s.isProbeRule(causes[0]) || len(late) == 1) {
		o.narrowTo(causes[0])
		late = nil
	}
	o.partial = o.partial || len(late) > 0
	o.exclude(neutral)
	return o
}

// exclude removes the rules' flows from the outline. If it cannot, it marks the outline as partial.
func (o *outline) exclude(rules []int) {
	var left []int
	work := 0
	for _, i := range rules {
		if work > cutLimit && !o.space.defaults.has(i) {
			o.partial = true
			continue
		}
		for d := range dims {
			work += len(o.classes[d]) + len(o.space.boxes[i].classes[d])
		}
		if !o.cutAway(i) {
			left = append(left, i)
		}
	}
	o.partial = o.partial || slices.ContainsFunc(left, o.touches)
}

func (s *Space) isProbeRule(i int) bool {
	return s.rules[i].Priority == priorityPlatform && s.rules[i].Direction == nsg.Inbound
}

// touches reports whether rule i may match a flow of the outline.
func (o *outline) touches(i int) bool {
	b := &o.space.boxes[i]
	for d := dims - 1; d >= 0; d-- {
		if len(b.names[d])+len(o.names[d]) == 0 && !o.real(d, b.classes[d]).overlaps(o.classes[d]) {
			return false
		}
	}
	return true
}

// real returns classes without [portsIgnored], which every rule matches. A portless outline keeps that class.
func (o *outline) real(d int, classes spans) spans {
	if !isPort(d) || o.portless {
		return classes
	}
	last := len(classes) - 1
	if last >= 0 && classes[last].lo == o.space.axes[d].size-2 {
		return classes[:last]
	}
	return classes
}

func isPort(d int) bool { return d == dimSourcePort || d == dimDestinationPort }

func isAddress(d int) bool { return d == dimSource || d == dimDestination }

// misses returns the dimensions in which rule i does not match the whole outline.
func (o *outline) misses(i int) []int {
	var missed []int
	b := &o.space.boxes[i]
	for d := range dims {
		if o.space.isAll(d, b.classes[d]) {
			continue
		}
		lacked := func(name string) bool { return !slices.Contains(b.names[d], name) }
		if !b.classes[d].contains(o.classes[d]) || slices.ContainsFunc(o.names[d], lacked) {
			missed = append(missed, d)
		}
	}
	return missed
}

func (s *Space) isAll(d int, classes spans) bool {
	return len(classes) == 1 && classes[0] == span{0, s.axes[d].size}
}

// relevantMisses is [outline.misses] with one exception. If Azure's default rule for the virtual network misses
// in both addresses, only the remote end counts: the protected machine is nearly always in that network.
func (o *outline) relevantMisses(i int) []int {
	missed := o.misses(i)
	if r := o.space.rules[i]; r.Priority == priorityVirtualNetwork && len(missed) == 2 {
		remote, _ := sides(r.Direction)
		return []int{remote}
	}
	return missed
}

// narrowTo narrows the outline to the flows that rule i matches.
func (o *outline) narrowTo(i int) {
	b := &o.space.boxes[i]
	for _, d := range o.relevantMisses(i) {
		switch {
		case o.space.isAll(d, o.classes[d]):
			o.classes[d] = b.classes[d]
			o.names[d] = b.names[d]
		case len(o.names[d])+len(b.names[d]) == 0:
			o.classes[d] = intersect(nil, o.classes[d], b.classes[d])
		case len(b.classes[d]) == 0 && isAddress(d):
			o.inside[d] = b.names[d]
		default:
			o.partial = true
		}
	}
}

// cutAway removes rule i's flows from the outline if the rest is still a box, and reports whether it did.
func (o *outline) cutAway(i int) bool {
	missed := o.relevantMisses(i)
	if len(missed) != 1 {
		return false
	}
	d := missed[0]
	b := &o.space.boxes[i]
	// Removing specific ports must not remove the flows that have no ports.
	cut := o.real(d, b.classes[d])
	if len(o.names[d]) > 0 && len(cut) > 0 || len(b.names[d]) > 0 && !isAddress(d) || isPort(d) && o.portless {
		return false
	}
	o.classes[d] = subtract(make(spans, 0, len(o.classes[d])+len(cut)), o.classes[d], cut)
	for _, name := range b.names[d] {
		if at := slices.Index(o.names[d], name); at >= 0 {
			o.names[d] = slices.Delete(slices.Clone(o.names[d]), at, at+1)
		}
		// The remaining flows may overlap the named set, so exclude it even if it was just removed from o.names.
		if !slices.Contains(o.outside[d], name) {
			o.outside[d] = append(o.outside[d], name)
		}
	}
	return true
}
