package usage

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"sort"

	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/flowlog"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// flowClass identifies a set of flows that an NSG's rules cannot tell apart. Millions of flows from scanners
// fall into a few classes, and each class is evaluated once.
type flowClass struct {
	nsg int32
	// logged is the index of the rule that the log names in this NSG, or noRule.
	logged int32
	// Each of these four is the rank of the flow's address or port: the number of [edges] at or below it.
	own, peer, sourcePort, destinationPort int32
	protocol                               uint8
	inbound, allowed, summed, toItself     bool
}

// edges holds sorted lists of the addresses and ports at which a range of a rule or a zone starts or ends.
type edges struct {
	own, peer                   addressEdges
	sourcePort, destinationPort []uint32
}

func newEdges(rules []nsg.Rule, network nsg.Addresses) edges {
	var sourcePorts []nsg.Ports
	peer, destinationPorts := traffic.PlatformEnds()
	own := append(nsg.ZoneBorders(), network)
	peer = append(peer, own...)
	for _, r := range rules {
		if r.Direction == nsg.Inbound {
			own = append(own, r.Destination)
			peer = append(peer, r.Source)
		} else {
			own = append(own, r.Source)
			peer = append(peer, r.Destination)
		}
		sourcePorts = append(sourcePorts, r.SourcePorts)
		destinationPorts = append(destinationPorts, r.DestinationPorts)
	}
	return edges{newAddressEdges(own), newAddressEdges(peer), portEdges(sourcePorts), portEdges(destinationPorts)}
}

// addressEdges stores IPv4 addresses as integers, which are much faster to search than netip.Addr values.
type addressEdges struct {
	v4 []uint32
	v6 []netip.Addr
}

func newAddressEdges(sets []nsg.Addresses) (e addressEdges) {
	for _, set := range sets {
		for _, r := range set.Ranges() {
			for _, edge := range []netip.Addr{r.First, r.Last.Next()} {
				if edge.Is4() {
					e.v4 = append(e.v4, asNumber(edge))
				} else if edge.Is6() {
					e.v6 = append(e.v6, edge)
				}
			}
		}
	}
	slices.Sort(e.v4)
	slices.SortFunc(e.v6, netip.Addr.Compare)
	return addressEdges{slices.Compact(e.v4), slices.Compact(e.v6)}
}

func asNumber(a netip.Addr) uint32 {
	octets := a.As4()
	return binary.BigEndian.Uint32(octets[:])
}

// rank returns the same number for addresses that no edge separates, and -1 for an unknown address.
func (e *addressEdges) rank(a netip.Addr) int32 {
	switch {
	case a.Is4():
		return rank(e.v4, asNumber(a))
	case a.Is6():
		return int32(len(e.v4) + 1 + sort.Search(len(e.v6), func(i int) bool { return a.Less(e.v6[i]) }))
	}
	return -1
}

func portEdges(sets []nsg.Ports) (edges []uint32) {
	for _, set := range sets {
		for _, r := range set.Ranges() {
			edges = append(edges, uint32(r.First), uint32(r.Last)+1)
		}
	}
	slices.Sort(edges)
	return slices.Compact(edges)
}

// rank counts the edges at or below a value.
func rank(edges []uint32, value uint32) int32 {
	return int32(sort.Search(len(edges), func(i int) bool { return value < edges[i] }))
}

func (g *nsgReplay) classOf(t *flowlog.Tuple, logged int) flowClass {
	own, peer := ends(t)
	return flowClass{
		nsg: g.number, logged: int32(logged),
		own: g.edges.own.rank(own), peer: g.edges.peer.rank(peer),
		sourcePort:      rank(g.edges.sourcePort, uint32(t.SourcePort)),
		destinationPort: rank(g.edges.destinationPort, uint32(t.DestinationPort)),
		protocol:        t.Protocol, inbound: t.Inbound, allowed: t.Allowed,
		summed: t.Summed > 0, toItself: own == peer,
	}
}

// decisionCache caches the decision for each [flowClass], up to maxDecisions entries.
type decisionCache struct {
	known map[flowClass]*flowDecision
	// The flows of a batch are similar, so a flow often has the same class as the previous flow.
	lastClass flowClass
	last      *flowDecision
}

const maxDecisions = 1 << 15

func (ds *decisionCache) of(g *nsgReplay, t *flowlog.Tuple, logged int) *flowDecision {
	c := g.classOf(t, logged)
	if c == ds.lastClass && ds.last != nil {
		return ds.last
	}
	d := ds.known[c]
	if d == nil {
		if ds.known == nil || len(ds.known) == maxDecisions {
			ds.known = map[flowClass]*flowDecision{}
		}
		d = g.decide(newFlow(t, g.network), logged)
		ds.known[c] = d
	}
	ds.lastClass = c
	ds.last = d
	return d
}
