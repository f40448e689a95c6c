package usage

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/flowlog"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// guess is an assumption about a flow that the log cannot confirm, such as "the source is in the tag Storage".
type guess struct {
	field string
	set   string
}

// A world is one possible scenario for a flow: its guesses are true, and all other guesses are false.
type world []guess

// condition is the result of matching one field of a rule against a flow. The zero value means no match.
type condition struct {
	met bool
	// anyOf lists guesses. The field matches if any of them is true.
	anyOf []guess
}

func (c *condition) orIf(field, set string) {
	c.anyOf = append(c.anyOf, guess{field, strings.ToLower(set)})
}

// flow is a tuple with the zones of its two addresses (see [ends]), relative to one NSG's virtual network.
type flow struct {
	*flowlog.Tuple
	own, peer nsg.Zone
	// platform is the tag of the Azure platform service, such as DNS, that the flow goes to, if any. Only a rule
	// that names that tag matches the flow.
	platform string
}

func newFlow(t *flowlog.Tuple, network nsg.Addresses) flow {
	own, peer := ends(t)
	f := flow{Tuple: t, own: zoneOf(own, network), peer: zoneOf(peer, network)}
	// A router, a firewall or a machine behind a floating IP logs addresses that
	// are not its own, and those may be outside the virtual network.
	cameThroughAzure := t.Inbound && (f.peer == nsg.ZonePublic || f.peer == nsg.ZoneHost)
	switch {
	case f.own == nsg.ZonePublic:
		f.own = nsg.ZoneRouted
	case !own.IsValid(), own == peer, cameThroughAzure && len(network.Ranges()) == 0:
		f.own = nsg.ZoneNetwork
	case f.own != nsg.ZoneNetwork:
		f.own = nsg.ZonePrivate
	}
	if peer.IsValid() && peer == own {
		f.peer = f.own
	}
	if !t.Inbound {
		f.platform = traffic.PlatformTag(t.Destination, t.DestinationPort)
	}
	return f
}

// ends returns the address on the interface's side, and its peer's.
func ends(t *flowlog.Tuple) (own, peer netip.Addr) {
	if t.Inbound {
		return t.Destination, t.Source
	}
	return t.Source, t.Destination
}

func zoneOf(address netip.Addr, network nsg.Addresses) nsg.Zone {
	return nsg.ZoneOf(nsg.AddressRange{First: address, Last: address}, network)
}

var protocolNumbers = map[nsg.Protocol]uint8{
	nsg.TCP: flowlog.TCP, nsg.UDP: flowlog.UDP, nsg.ICMP: flowlog.ICMP, nsg.ESP: flowlog.ESP, nsg.AH: flowlog.AH,
}

func hasPorts(protocol uint8) bool { return protocol == flowlog.TCP || protocol == flowlog.UDP }

// worlds returns the smallest sets of guesses under which the rule matches the flow. It returns none if the rule
// cannot match, and one empty set if the rule is sure to match.
func (f flow) worlds(r nsg.Rule) []world {
	if f.Inbound != (r.Direction == nsg.Inbound) {
		return nil
	}
	// Most rules fail on the port, which is far quicker to compare than the addresses.
	port := portIn("destination port", r.DestinationPorts, f.DestinationPort, hasPorts(f.Protocol))
	if !port.met && len(port.anyOf) == 0 {
		return nil
	}
	from := f.own
	to := f.peer
	if f.Inbound {
		from = f.peer
		to = f.own
	}
	worlds := []world{nil}
	for _, c := range [...]condition{
		f.protocolIn(r.Protocol),
		port,
		portIn("source port", r.SourcePorts, f.SourcePort, hasPorts(f.Protocol) && f.Summed == 0),
		addressIn("source", r.Source, f.Source, from),
		f.destinationIn(r, to),
	} {
		if c.met {
			continue
		}
		var wider []world
		for _, w := range worlds {
			for _, g := range c.anyOf {
				wider = append(wider, append(slices.Clip(w), g))
			}
		}
		worlds = wider
	}
	return worlds
}

func (f flow) protocolIn(p nsg.Protocol) condition {
	number, known := protocolNumbers[p]
	c := condition{met: p == nsg.AnyProtocol || known && number == f.Protocol}
	if !c.met && !known {
		c.orIf("protocol", string(p))
	}
	return c
}

func portIn(field string, set nsg.Ports, port uint16, known bool) (c condition) {
	holdsPort := func(r nsg.PortRange) bool { return r.First <= port && port <= r.Last }
	switch {
	case set.Any() || known && slices.ContainsFunc(set.Ranges(), holdsPort):
		c.met = true
	case !known || len(set.Names()) > 0:
		c.orIf(field, set.String())
	}
	return c
}

func (f flow) destinationIn(r nsg.Rule, at nsg.Zone) condition {
	if f.platform == "" && !traffic.IsForPlatform(r) {
		return addressIn("destination", r.Destination, f.Destination, at)
	}
	isTheTag := func(name string) bool { return strings.EqualFold(name, f.platform) }
	return condition{met: slices.ContainsFunc(r.Destination.Names(), isTheTag)}
}

func addressIn(field string, set nsg.Addresses, address netip.Addr, at nsg.Zone) (c condition) {
	if set.Any() || set.Contains(nsg.AddressRange{First: address, Last: address}) {
		return condition{met: true}
	}
	if !address.IsValid() && len(set.Ranges()) > 0 {
		c.orIf(field, set.String())
	}
	inside, outside := at.Tags()
	for _, name := range set.Names() {
		switch {
		case slices.Contains(inside, name):
			return condition{met: true}
		case !slices.Contains(outside, name):
			c.orIf(field, name)
		}
	}
	return c
}
