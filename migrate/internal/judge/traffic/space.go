package traffic

import (
	"math"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// The dimensions of a flow. Its direction is handled separately, by a [lane].
const (
	dimProtocol = iota
	dimSource
	dimSourcePort
	dimDestination
	dimDestinationPort
	dims
)

// region is a box of flows: a set of classes in each dimension.
type region [dims]spans

// Space is a set of rules, indexed for queries about lists of those rules. All its queries share one work limit.
// It is not safe for concurrent use.
type Space struct {
	// rules are in evaluation order, the default rules included. A rule's index
	// here is its identity in every bitset.
	rules []nsg.Rule
	boxes []box
	axes  [dims]axis
	// ranks holds the [rank] of each rule, for binary search.
	ranks []int
	// all holds every class of each dimension. Its spans are shared, so replace them and do not edit them. worlds
	// are the regions that real flows can be in: see [Space.findWorlds].
	all    region
	worlds [4]region

	sources, destinations         addressLine
	sourcePorts, destinationPorts portLine

	none, defaults    bitset
	allowing, denying bitset
	inbound, outbound bitset
	platformLanes     []lane

	work int64
}

// box holds the flows that a rule matches. In each dimension, a flow must be in one of the box's classes or in
// one of its named sets.
type box struct {
	classes region
	names   [dims][]string // in lower case
	// volume ranks boxes by size.
	volume float64
}

// axis indexes the rules of one dimension by the classes and named sets that they match.
type axis struct {
	size    int32
	byClass []uint64 // one bitset of rules for each class, concatenated
	// byName is keyed by the name in lower case.
	byName map[string]namedSet
	named  bitset // the rules that have a named set in this dimension
}

// namedSet is a service tag or another set whose members are unknown.
type namedSet struct {
	// spelling is the name as a rule wrote it.
	spelling string
	rules    bitset
}

// NewSpace indexes the rules of all the lists. A rule that is in several lists is stored once. Of two rules with
// the same priority, the one passed first is evaluated first.
func NewSpace(ruleLists ...[]nsg.Rule) *Space {
	s := &Space{}
	hasPlatformRule := slices.ContainsFunc(ruleLists, func(list []nsg.Rule) bool {
		return slices.ContainsFunc(list, namesPlatform)
	})
	ruleLists = append(slices.Clip(ruleLists), defaultRules)
	if hasPlatformRule {
		ruleLists = append(ruleLists, []nsg.Rule{platformDefault})
	}
	s.addRules(ruleLists)

	s.none = s.newBitset()
	s.defaults = s.newBitset()
	s.allowing = s.newBitset()
	s.denying = s.newBitset()
	s.inbound = s.newBitset()
	s.outbound = s.newBitset()
	for i := range s.rules {
		r := &s.rules[i]
		s.withAccess(r.Access).add(i)
		s.withDirection(r.Direction).add(i)
		if IsDefault(*r) {
			s.defaults.add(i)
		}
	}
	s.cut()
	for d := range dims {
		s.indexAxis(d)
	}
	if hasPlatformRule {
		s.separatePlatform()
	}
	return s
}

var (
	rulePool lists.Pool[nsg.Rule]
	boxPool  lists.Pool[box]
)

// Release lets a later space reuse the memory. The space, its lists and its witnesses are then unusable.
func (s *Space) Release() {
	rulePool.Put(s.rules)
	boxPool.Put(s.boxes)
	*s = Space{}
}

// Renew resets the count of work, so that later questions get the whole work limit.
func (s *Space) Renew() { s.work = 0 }

func (s *Space) newBitset() bitset { return make(bitset, (len(s.rules)+63)/64) }

func (s *Space) withAccess(access nsg.Access) bitset {
	if access == nsg.Allow {
		return s.allowing
	}
	return s.denying
}

func (s *Space) withDirection(direction nsg.Direction) bitset {
	if direction == nsg.Inbound {
		return s.inbound
	}
	return s.outbound
}

// rank returns a sort key that orders rules as [nsg.Compare] does.
func rank(r *nsg.Rule) int {
	if r.Direction == nsg.Inbound {
		return r.Priority - math.MaxInt
	}
	return r.Priority
}

// addRules fills s.rules in evaluation order, without duplicates. It sorts pointers, since a rule is large.
func (s *Space) addRules(ruleLists [][]nsg.Rule) {
	room := len(ruleLists[0]) + len(defaultRules) + 1 // the other lists mostly repeat the first
	ordered := make([]*nsg.Rule, 0, room)
	s.ranks = make([]int, 0, room)
	for _, list := range ruleLists {
		for i := range list {
			r := &list[i]
			first, end := s.withRank(rank(r))
			if !slices.ContainsFunc(ordered[first:end], func(known *nsg.Rule) bool { return isSameRule(known, r) }) {
				ordered = slices.Insert(ordered, end, r)
				s.ranks = slices.Insert(s.ranks, end, rank(r))
			}
		}
	}
	s.rules = rulePool.Get(len(ordered))
	for i, r := range ordered {
		s.rules[i] = *r
	}
}

// withRank returns the half-open range of indexes of the rules with the given rank.
func (s *Space) withRank(rank int) (first, end int) {
	first, _ = slices.BinarySearch(s.ranks, rank)
	end = first
	for end < len(s.ranks) && s.ranks[end] == rank {
		end++
	}
	return first, end
}

func isSameRule(a, b *nsg.Rule) bool {
	return (a.Name == b.Name || strings.EqualFold(a.Name, b.Name)) && a.Equivalent(*b)
}

// mustIndex returns a rule's position in s.rules.
func (s *Space) mustIndex(r *nsg.Rule) int {
	first, end := s.withRank(rank(r))
	for i := first; i < end; i++ {
		if isSameRule(&s.rules[i], r) {
			return i
		}
	}
	panic("traffic: rule " + r.Name + " is not in this space")
}

// cut finds the classes of each dimension and turns the rules into boxes.
func (s *Space) cut() {
	s.sources = cutAddresses(s.rules, func(r *nsg.Rule) nsg.Addresses { return r.Source })
	s.destinations = cutAddresses(s.rules, func(r *nsg.Rule) nsg.Addresses { return r.Destination })
	s.sourcePorts = cutPorts(s.rules, func(r *nsg.Rule) nsg.Ports { return r.SourcePorts })
	s.destinationPorts = cutPorts(s.rules, func(r *nsg.Rule) nsg.Ports { return r.DestinationPorts })
	sizes := [dims]int{len(protocols), len(s.sources), len(s.sourcePorts), len(s.destinations), len(s.destinationPorts)}
	for d, size := range sizes {
		s.axes[d] = axis{size: int32(size), named: s.newBitset()}
		s.all[d] = spans{{0, int32(size)}}
	}
	s.findWorlds()
	s.boxes = boxPool.Get(len(s.rules))
	for i := range s.rules {
		r := &s.rules[i]
		b := &s.boxes[i]
		b.classes = s.all
		if r.Protocol != nsg.AnyProtocol {
			b.classes[dimProtocol] = protocolSpans(r.Protocol)
			if len(b.classes[dimProtocol]) == 0 {
				s.name(i, dimProtocol, []string{string(r.Protocol)})
			}
		}
		s.setAddresses(i, dimSource, r.Source)
		s.setAddresses(i, dimDestination, r.Destination)
		s.setPorts(i, dimSourcePort, r.SourcePorts)
		s.setPorts(i, dimDestinationPort, r.DestinationPorts)
		b.volume = 1
		for d := range dims {
			b.volume *= float64(b.classes[d].size() + 1)
		}
	}
}

// findWorlds sets s.worlds to the four boxes of flows that can occur: IPv4 with ports, IPv6 with ports, IPv4
// without, IPv6 without. Both addresses of a flow are of the same family, and TCP and UDP always have ports.
func (s *Space) findWorlds() {
	sources := s.sources.families()
	destinations := s.destinations.families()
	for family := range 2 {
		world := s.all
		world[dimSource] = sources[family]
		world[dimDestination] = destinations[family]
		world[dimProtocol] = portlessProtocols
		s.worlds[2+family] = world
		world[dimProtocol] = portProtocols
		world[dimSourcePort] = s.sourcePorts.real()
		world[dimDestinationPort] = s.destinationPorts.real()
		s.worlds[family] = world
	}
}

// protocolSpans returns the class of a protocol, or nil if the protocol has no class of its own.
func protocolSpans(p nsg.Protocol) spans {
	if i := slices.Index(protocols[:len(protocols)-1], p); i >= 0 {
		return eachProtocol[i : i+1 : i+1]
	}
	return nil
}

var eachProtocol = spans{{0, 1}, {1, 2}, {2, 3}, {3, 4}, {4, 5}}

// unspecified is the named set for a field in which a rule has no value at all. Azure refuses such a rule, so
// what the rule would match is unknown.
var unspecified = []string{"an unspecified set"}

func (s *Space) addressLine(d int) addressLine {
	if d == dimSource {
		return s.sources
	}
	return s.destinations
}

func (s *Space) portLine(d int) portLine {
	if d == dimSourcePort {
		return s.sourcePorts
	}
	return s.destinationPorts
}

func (s *Space) setAddresses(i, d int, a nsg.Addresses) {
	if a.Any() {
		return
	}
	s.boxes[i].classes[d] = s.addressLine(d).cover(a.Ranges())
	s.name(i, d, a.Names())
	if len(a.Values()) == 0 {
		s.name(i, d, unspecified)
	}
}

func (s *Space) setPorts(i, d int, p nsg.Ports) {
	if p.Any() {
		return
	}
	line := s.portLine(d)
	ignored := line.class(portsIgnored)
	s.boxes[i].classes[d] = line.cover(p.Ranges()).extend(span{ignored, ignored + 1})
	s.name(i, d, p.Names())
	if len(p.Ranges())+len(p.Names()) == 0 {
		s.name(i, d, unspecified)
	}
}

// name records that rule i matches the named sets in dimension d.
func (s *Space) name(i, d int, names []string) {
	ax := &s.axes[d]
	for _, name := range names {
		key := strings.ToLower(name)
		if ax.byName == nil {
			ax.byName = map[string]namedSet{}
		}
		set, isKnown := ax.byName[key]
		if !isKnown {
			set = namedSet{spelling: name, rules: s.newBitset()}
			ax.byName[key] = set
		}
		set.rules.add(i)
		ax.named.add(i)
		s.boxes[i].names[d] = append(s.boxes[i].names[d], key)
	}
}

// indexAxis fills byClass. It flips a rule's bit where each of its spans starts and ends, then takes a running XOR.
func (s *Space) indexAxis(d int) {
	ax := &s.axes[d]
	words := len(s.none)
	ax.byClass = make([]uint64, (int(ax.size)+1)*words)
	for i := range s.boxes {
		for _, x := range s.boxes[i].classes[d] {
			s.matching(d, x.lo).flip(i)
			s.matching(d, x.hi).flip(i)
		}
	}
	for w := words; w < len(ax.byClass); w++ {
		ax.byClass[w] ^= ax.byClass[w-words]
	}
}

// matching returns the rules that match a class of dimension d.
func (s *Space) matching(d int, class int32) bitset {
	words := len(s.none)
	return s.axes[d].byClass[int(class)*words:][:words]
}
