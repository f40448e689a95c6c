package traffic

import (
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// The work limits of one query and of one Space. Work is counted in machine words and spans touched, not in
// time, so that the same input always gets the same answer. docs/safety.md states these limits.
const (
	questionLimit = 500_000_000
	spaceLimit    = 2_000_000_000
	// stepCost is the fixed work charged for the calls and branches of one search step.
	stepCost = 64
)

// point is one class in each dimension. Rules treat all its flows alike, unless named sets tell them apart.
type point [dims]int32

// state is a set of flows, with assumptions about the named sets that they are in.
type state struct {
	region region
	// assumed lists the named sets that the flows are assumed to be in, in addition to [Query.Given]. The flows are
	// assumed to be outside every other named set.
	assumed [dims][]string
	// granted holds, for each dimension, the rules that match through an assumed or given named set.
	granted [dims]bitset
	// narrowed is set for each dimension in which a rule's literal values have narrowed the region.
	narrowed [dims]bool
}

// search holds the working data of one query.
type search struct {
	*Space
	query Query
	limit int64
	// The rest changes as the search runs.
	lane      lane
	direction nsg.Direction
	usual     point  // where to look first, so that examples look natural
	used      bitset // the rules that covered part of the searched flows, for List.Cover
	scratch   [2]bitset
	arena     spans // a stack of the spans that subtraction makes
}

func (s *Space) newSearch(q Query) *search {
	q.Real = q.Real || q.Public
	return &search{
		Space: s, query: q, limit: min(s.work+questionLimit, spaceLimit),
		used: s.newBitset(), scratch: [2]bitset{s.newBitset(), s.newBitset()},
	}
}

func (q *search) exhausted() bool { return q.work > q.limit }

func (q *search) err() error {
	if q.exhausted() {
		return ErrUndecided
	}
	return nil
}

func (q *search) anywhere() *Witness {
	all := q.all
	if w := q.run(nsg.Inbound, all); w != nil {
		return w
	}
	if w := q.run(nsg.Outbound, all); w != nil || q.query.Public {
		return w
	}
	for _, l := range q.platformLanes {
		if w := q.runLane(l, all); w != nil {
			return w
		}
	}
	return nil
}

func (q *search) run(direction nsg.Direction, within region) *Witness {
	return q.runLane(lane{direction: direction, rules: q.withDirection(direction)}, within)
}

// runLane searches one [lane], in each of the four worlds of [Space.findWorlds].
func (q *search) runLane(l lane, within region) *Witness {
	for _, c := range q.query.Clauses {
		if c.wanted.firstIn(l.rules) < 0 {
			return nil
		}
	}
	q.lane = l
	q.direction = l.direction
	start := q.start(within)
	for i, world := range q.worlds {
		if !q.mayDecideIn(world) {
			continue
		}
		st := start
		empty := false
		for d := range dims {
			st.region[d] = world[d]
			if !start.region[d].contains(world[d]) {
				st.region[d] = intersect(nil, start.region[d], world[d])
			}
			empty = empty || len(st.region[d]) == 0
		}
		if empty {
			continue
		}
		q.usual = q.usualPoint(i % 2)
		if w := q.solve(0, &st, q.none); w != nil && !q.exhausted() {
			return w
		}
	}
	return nil
}

// mayDecideIn reports whether a rule that satisfies the first clause can match a flow of world. The four
// worlds are IPv4 and IPv6, each with and without ports. Most rules match in only one, so the others are skipped.
func (q *search) mayDecideIn(world region) bool {
	for i := range q.query.Clauses[0].wanted.all() {
		if q.mayMatch(&world, i) {
			return true
		}
	}
	return false
}

// start returns the initial state for a region, with the memberships that the query and the lane imply.
func (q *search) start(within region) state {
	st := state{region: within}
	for d := range dims {
		st.granted[d] = q.none
	}
	for _, m := range q.query.Given {
		if m.In {
			st.granted[m.Side] = q.grant(st.granted[m.Side], int(m.Side), strings.ToLower(m.Name))
		}
	}
	if tag := strings.ToLower(q.lane.service.tag); tag != "" {
		st.assumed[dimDestination] = []string{tag}
		st.granted[dimDestination] = q.grant(st.granted[dimDestination], dimDestination, tag)
	}
	if q.query.Public {
		remote, local := sides(q.direction)
		st.region[remote] = intersect(nil, within[remote], q.addressLine(remote).cover(nsg.PublicAddresses().Ranges()))
		st.narrowed[remote] = true
		st.granted[remote] = q.grant(st.granted[remote], remote, strings.ToLower(nsg.TagInternet))
		st.granted[local] = q.grant(st.granted[local], local, strings.ToLower(nsg.TagVirtualNetwork))
	}
	return st
}

// sides returns the address dimensions of the remote end and of the local end, which is the one that the NSG protects.
func sides(direction nsg.Direction) (remote, local int) {
	if direction == nsg.Inbound {
		return dimSource, dimDestination
	}
	return dimDestination, dimSource
}

// grant returns a copy of granted, with the rules added that match the named set in dimension d.
func (q *search) grant(granted bitset, d int, name string) bitset {
	granted = slices.Clone(granted)
	if rules := q.axes[d].byName[name].rules; rules != nil {
		granted.addBefore(rules, len(q.rules))
	}
	return granted
}

func (q *search) givenOutside(d int, name string) bool {
	return slices.ContainsFunc(q.query.Given, func(m Membership) bool {
		return !m.In && int(m.Side) == d && strings.EqualFold(m.Name, name)
	})
}

// solve searches st for a flow that matches no rule in blockers and satisfies Clauses[next:]. The deciding rule
// of each earlier clause is already chosen and matches all of st. blockers holds the rules evaluated before
// those deciding rules.
func (q *search) solve(next int, st *state, blockers bitset) *Witness {
	p, found := q.uncovered(st, st.region, blockers.trimmed())
	if !found {
		return nil
	}
	if w := q.check(st, p); w != nil || next == len(q.query.Clauses) {
		return w
	}
	clause := q.query.Clauses[next]
	list := slices.Clone(clause.list)
	list.and(q.lane.rules)
	last := q.firstContaining(st, p, list)

	ahead := slices.Clone(blockers)
	failures := 0
	for i := range clause.wanted.all() {
		if !list.has(i) || blockers.has(i) || !q.mayMatch(&st.region, i) {
			continue
		}
		if i > last || q.exhausted() {
			q.used.add(last)
			break
		}
		ahead.addBefore(list, i)
		solveRest := func(inner state) *Witness { return q.solve(next+1, &inner, ahead) }
		if w := q.enter(0, i, *st, solveRest); w != nil {
			return w
		}
		// Once the earlier rules cover st, no later rule decides any flow in st. Testing that only after 4, 8, 16...
		// failures keeps the cost small.
		failures++
		if failures >= 4 && failures&(failures-1) == 0 {
			p, found = q.uncovered(st, st.region, ahead.trimmed())
			if !found {
				break
			}
			if w := q.check(st, p); w != nil {
				return w
			}
		}
	}
	return nil
}

// enter narrows st to the flows that match rule i in dimension d and later ones, and calls visit for each way to
// do so. A flow matches by the rule's literal values, or by being in one of the rule's named sets.
func (q *search) enter(d, i int, st state, visit func(state) *Witness) *Witness {
	for d < dims && q.spansRegion(&st, i, d, st.region[d]) {
		d++
	}
	if d == dims {
		return visit(st)
	}
	q.work += stepCost
	b := &q.boxes[i]
	isAssumed := len(st.assumed[d]) > 0
	if own := intersect(nil, st.region[d], b.classes[d]); len(own) > 0 && (!q.query.Real || !isAssumed) {
		inner := st
		inner.region[d] = own
		inner.narrowed[d] = true
		if w := q.enter(d+1, i, inner, visit); w != nil {
			return w
		}
	}
	if q.query.Real && (isAssumed || st.narrowed[d]) {
		return nil
	}
	for _, name := range b.names[d] {
		if q.exhausted() || q.givenOutside(d, name) {
			continue
		}
		inner := st
		inner.assumed[d] = append(slices.Clip(st.assumed[d]), name)
		inner.granted[d] = q.grant(st.granted[d], d, name)
		if w := q.enter(d+1, i, inner, visit); w != nil {
			return w
		}
	}
	return nil
}

// uncovered returns a point of r that none of the blockers matches.
func (q *search) uncovered(st *state, r region, blockers bitset) (point, bool) {
	q.work += stepCost + int64(4*dims*len(blockers))
	if q.exhausted() {
		return point{}, false
	}
	p := q.usual
	for d := range dims {
		if !r[d].has(p[d]) {
			p[d] = r[d][0].lo
		}
	}
	over := q.scratch[0][:len(blockers)]
	copy(over, blockers)
	if !q.keepMatching(over, st, p) {
		return p, true
	}
	i := q.widest(over, st, r)
	q.used.add(i)

	mark := len(q.arena)
	defer func() { q.arena = q.arena[:mark] }()
	for d := range dims {
		if q.spansRegion(st, i, d, r[d]) {
			continue
		}
		outside := r
		cut := q.boxes[i].classes[d]
		outside[d] = q.push(subtract(q.arena, r[d], cut))
		if p, found := q.uncovered(st, outside, blockers); found {
			return p, true
		}
		r[d] = q.push(intersect(q.arena, r[d], cut))
	}
	return point{}, false
}

// push replaces q.arena with grown, which extends it, and returns the appended spans.
func (q *search) push(grown spans) spans {
	added := grown[len(q.arena):]
	q.arena = grown
	return added
}

// widest picks one of the rules in the bitset over, and overwrites that bitset. It prefers a rule that reaches
// both ends of r in many dimensions, since subtracting that rule is likely to leave the fewest pieces of r.
func (q *search) widest(over bitset, st *state, r region) int {
	both := q.scratch[1][:len(over)]
	for _, d := range [dims]int{dimDestinationPort, dimSource, dimDestination, dimSourcePort, dimProtocol} {
		copy(both, over)
		first := r[d][0].lo
		last := r[d][len(r[d])-1].hi - 1
		if both.andEither(q.matching(d, first), st.granted[d]) && both.andEither(q.matching(d, last), st.granted[d]) {
			over, both = both, over
		}
	}
	best := -1
	for i := range over.all() {
		q.work++
		if best < 0 || q.boxes[i].volume > q.boxes[best].volume {
			best = i
		}
	}
	return best
}

// keepMatching drops the rules that do not match p, and reports whether any is left.
func (q *search) keepMatching(rules bitset, st *state, p point) bool {
	for d := dims - 1; d >= 0; d-- {
		if !rules.andEither(q.matching(d, p[d]), st.granted[d]) {
			return false
		}
	}
	return true
}

// firstContaining returns the first rule of list that matches all of st. There always is such
// a rule, since the last default rule matches everything. p is any point of st.
func (q *search) firstContaining(st *state, p point, list bitset) int {
	over := q.scratch[0]
	copy(over, list)
	q.keepMatching(over, st, p)
next:
	for i := range over.all() {
		for d := dims - 1; d >= 0; d-- {
			if !q.spansRegion(st, i, d, st.region[d]) {
				continue next
			}
		}
		return i
	}
	panic("traffic: a list lacks the default rules")
}

// spansRegion reports whether rule i matches all the classes in dimension d.
func (q *search) spansRegion(st *state, i, d int, classes spans) bool {
	q.work += int64(len(classes) + len(q.boxes[i].classes[d]))
	return st.granted[d].has(i) || q.boxes[i].classes[d].contains(classes)
}

// mayMatch reports whether rule i can match a flow of r.
func (q *search) mayMatch(r *region, i int) bool {
	b := &q.boxes[i]
	for d := dims - 1; d >= 0; d-- {
		q.work += int64(len(r[d]) + len(b.classes[d]))
		if len(b.names[d]) == 0 && !b.classes[d].overlaps(r[d]) {
			return false
		}
	}
	return true
}

// check returns a witness if the flows at p satisfy every clause.
func (q *search) check(st *state, p point) *Witness {
	over := q.scratch[0]
	copy(over, q.lane.rules)
	q.keepMatching(over, st, p)
	q.work += stepCost + int64(dims*len(over))
	for _, c := range q.query.Clauses {
		if !c.wanted.has(over.firstIn(c.list)) {
			return nil
		}
	}
	w := &Witness{search: q, direction: q.direction, state: *st, point: p}
	for _, c := range q.query.Clauses {
		w.deciders = append(w.deciders, over.firstIn(c.list))
	}
	return w
}
