package traffic

import (
	"errors"
	"math/bits"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// ErrUndecided is returned when a query reaches the work limit.
var ErrUndecided = errors.New("the rules are too complex to compare within the work limit")

// List is a subset of a Space's rules, in priority order and followed by the default rules. So exactly one rule
// of a List decides each flow.
type List struct {
	space   *Space
	members bitset
}

// List makes a list of rules, all of which must be in s.
func (s *Space) List(rules []nsg.Rule) List {
	l := List{s, slices.Clone(s.defaults)}
	for i := range rules {
		l.members.add(s.mustIndex(&rules[i]))
	}
	return l
}

// Without returns a copy of l without the given rules.
func (l List) Without(rules ...nsg.Rule) List {
	l.members = slices.Clone(l.members)
	for _, r := range rules {
		if i := l.space.mustIndex(&r); l.members.has(i) {
			l.members.flip(i)
		}
	}
	return l
}

// Has reports whether r, which must be in the space, is in l.
func (l List) Has(r nsg.Rule) bool { return l.members.has(l.space.mustIndex(&r)) }

// Clause is a condition on a flow: the rule that decides the flow in a [List] must be one of the wanted rules.
type Clause struct {
	list, wanted bitset
}

// By returns a clause that requires one of the given rules to decide the flow.
func (l List) By(rules ...nsg.Rule) Clause {
	c := Clause{l.members, l.space.newBitset()}
	for _, r := range rules {
		c.wanted.add(l.space.mustIndex(&r))
	}
	c.wanted.and(l.members)
	return c
}

// Verdict returns a clause that requires the list to allow, or to deny, the flow.
func (l List) Verdict(verdict nsg.Access) Clause {
	c := Clause{l.members, slices.Clone(l.members)}
	c.wanted.and(l.space.withAccess(verdict))
	return c
}

// VerdictByCustomRule is like [List.Verdict], but the deciding rule must not be a default rule.
func (l List) VerdictByCustomRule(verdict nsg.Access) Clause {
	c := l.Verdict(verdict)
	for w := range c.wanted {
		c.wanted[w] &^= l.space.defaults[w]
	}
	return c
}

// Query asks for a flow that satisfies all its clauses. The search is quickest
// with the narrowest clause first.
type Query struct {
	Clauses []Clause
	// Real excludes flows that exist only if two different sets overlap, such as an address range and a service tag.
	// Use it to report a fault in a rule, and never to prove a change safe.
	Real bool
	// Public limits the search to flows between the virtual network and a public address. That address is assumed to
	// be in the Internet tag and in no other named set. Public implies Real.
	Public bool
	// Given lists the named sets that an end of the flow is known to be in, or outside of.
	Given []Membership
}

// Side is one end of a flow.
type Side int

// The sides.
const (
	Source      Side = dimSource
	Destination Side = dimDestination
)

// Membership says whether one end of a flow is in a named set.
type Membership struct {
	Side Side
	Name string
	In   bool
}

// Find returns a flow that satisfies q under some interpretation of the unknowns (see the package comment), or
// nil if there is none under any. Its only error is [ErrUndecided].
func (s *Space) Find(q Query) (*Witness, error) {
	if slices.ContainsFunc(q.Clauses, func(c Clause) bool { return len(c.wanted.trimmed()) == 0 }) {
		return nil, nil
	}
	search := s.newSearch(q)
	return search.anywhere(), search.err()
}

// Cover returns rules of l that shadow r: they precede r, and together match every flow that r matches. It
// returns nil if r may decide some flow, or matches no flow at all.
func (l List) Cover(r nsg.Rule) ([]nsg.Rule, error) {
	if l.space.decidesItsCorner(l, l.space.mustIndex(&r)) {
		return nil, nil
	}
	return l.coverGiven(r, nil)
}

// CoverByInternet is [List.Cover] for a rule about public addresses, behind a rule with the other access for the
// Internet tag. It takes those addresses to be in the tag. It returns nil for any other rule.
func (l List) CoverByInternet(r nsg.Rule) ([]nsg.Rule, error) {
	side, addresses := remoteEnd(&r)
	mayBePrivate := func(span nsg.AddressRange) bool { return nsg.ZoneOf(span, nsg.Addresses{}) != nsg.ZonePublic }
	isReversal := func(other nsg.Rule) bool {
		_, end := remoteEnd(&other)
		return other.Access != r.Access && other.Priority < r.Priority && slices.Contains(end.Names(), nsg.TagInternet)
	}
	isOnlyRanges := len(addresses.Ranges()) > 0 && len(addresses.Names()) == 0
	if !isOnlyRanges || slices.ContainsFunc(addresses.Ranges(), mayBePrivate) ||
		!slices.ContainsFunc(l.space.rules, isReversal) {
		return nil, nil
	}
	var public Probe
	public.assume(side, nsg.ZonePublic, "", "")
	cover, err := l.coverGiven(r, public.Given)
	if !slices.ContainsFunc(cover, isReversal) {
		return nil, err
	}
	return cover, nil
}

// remoteEnd returns the end of a rule that is away from the machines which the NSG protects.
func remoteEnd(r *nsg.Rule) (Side, nsg.Addresses) {
	if r.Direction == nsg.Inbound {
		return Source, r.Source
	}
	return Destination, r.Destination
}

func (l List) coverGiven(r nsg.Rule, given []Membership) ([]nsg.Rule, error) {
	search := l.space.newSearch(Query{Clauses: []Clause{l.By(r)}, Given: given})
	if search.anywhere() != nil || search.err() != nil {
		return nil, search.err()
	}
	var cover []nsg.Rule
	for i := range search.used.all() {
		cover = append(cover, l.space.rules[i])
	}
	return cover, nil
}

// decidesItsCorner reports whether rule i decides the lowest point of its box, ignoring named sets. That is true
// of nearly every rule, and proves without a search that the rule is not shadowed.
func (s *Space) decidesItsCorner(l List, i int) bool {
	var corner point
	for d, classes := range s.boxes[i].classes {
		if len(classes) == 0 || !s.worlds[0][d].has(classes[0].lo) {
			return false
		}
		corner[d] = classes[0].lo
	}
	lane := s.withDirection(s.rules[i].Direction)
	for w := range l.members {
		matching := l.members[w] & lane[w]
		for d := range dims {
			matching &= s.matching(d, corner[d])[w]
		}
		if matching != 0 {
			return w*64+bits.TrailingZeros64(matching) == i
		}
	}
	return false
}
