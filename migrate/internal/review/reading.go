package review

import (
	"cmp"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"

	"go4.org/netipx"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// reading is one plausible interpretation of an NSG's rules, with concrete addresses in place of service tags
// and application security groups. [checkGaps] uses readings because it must intersect rules, and because it
// would raise false alarms if any two service tags could overlap.
type reading struct {
	// members holds the addresses of each tag and application security group, by name in lower case.
	members map[string][]string
	// names maps each placeholder address back to the name of its tag or application security group.
	names map[netip.Addr]string
}

// readingsOf returns two readings: private addresses are outside the virtual network in one, and inside in the other.
func readingsOf(rules []nsg.Rule) []reading {
	var names []string
	for _, r := range slices.Concat(rules, traffic.Defaults()) {
		names = append(append(names, r.Source.Names()...), r.Destination.Names()...)
	}
	names = nsg.ParseAddresses(names...).Names()
	outside := newReading(names)
	inside := newReading(names)
	inside.add(nsg.TagVirtualNetwork, nsg.PrivateAddresses().Values()...)
	for _, id := range traffic.ApplicationGroups(rules...) {
		inside.add(nsg.TagVirtualNetwork, inside.members[strings.ToLower(id)]...)
	}
	return []reading{outside, inside}
}

// newReading assigns each name one reserved IPv4 and one reserved IPv6 address, as placeholders for its members.
func newReading(names []string) reading {
	read := reading{members: map[string][]string{}, names: map[netip.Addr]string{}}
	read.add(nsg.TagInternet, nsg.PublicAddresses().Values()...)
	for _, standIn := range []netip.Addr{netip.MustParseAddr("240.0.0.0"), netip.MustParseAddr("100::")} {
		for _, name := range names {
			standIn = standIn.Next()
			read.names[standIn] = path.Base(name)
			for _, holder := range nsg.TagsHolding(name) {
				read.add(holder, standIn.String())
			}
		}
	}
	return read
}

func (read reading) add(name string, addresses ...string) {
	key := strings.ToLower(name)
	read.members[key] = append(read.members[key], addresses...)
}

// rules replaces each tag and application security group by its addresses. It also interprets ports as people
// mean them: a rule for any protocol and specific ports becomes a TCP rule and a UDP rule.
func (read reading) rules(rules ...nsg.Rule) []nsg.Rule {
	var out []nsg.Rule
	for _, r := range rules {
		r.Source = read.addresses(r.Source, r.Direction == nsg.Outbound)
		if !traffic.IsForPlatform(r) {
			r.Destination = read.addresses(r.Destination, r.Direction == nsg.Inbound)
		}
		switch {
		case r.Protocol == nsg.TCP, r.Protocol == nsg.UDP, r.SourcePorts.Any() && r.DestinationPorts.Any():
		case r.Protocol == nsg.AnyProtocol:
			r.Protocol = nsg.TCP
			out = append(out, r)
			r.Protocol = nsg.UDP
		default:
			r.SourcePorts = nsg.ParsePorts("*")
			r.DestinationPorts = r.SourcePorts
		}
		out = append(out, r)
	}
	return out
}

// addresses expands the names in a rule's source or destination. The protected end is the side that the NSG is
// attached to, which is always in the virtual network.
func (read reading) addresses(a nsg.Addresses, isProtectedEnd bool) nsg.Addresses {
	if len(a.Names()) == 0 {
		return a
	}
	if isProtectedEnd && slices.Contains(a.Names(), nsg.TagVirtualNetwork) {
		return nsg.ParseAddresses("*")
	}
	values := lists.Without(a.Values(), a.Names()...)
	for _, name := range a.Names() {
		values = append(values, read.members[strings.ToLower(name)]...)
	}
	return nsg.ParseAddresses(values...)
}

func (read reading) changing(rules []*changingRule) []nsg.Rule {
	return read.rules(lists.Map(rules, func(r *changingRule) nsg.Rule { return r.assumed })...)
}

// defaults returns Azure's default rules with addresses in place of their tags. They replace the solver's own
// default rules for those tags, which a query disables with [outsideDefaultTags].
func (read reading) defaults() []nsg.Rule { return read.rules(traffic.Defaults()...) }

func outsideDefaultTags() []traffic.Membership {
	var given []traffic.Membership
	for _, tag := range []string{nsg.TagVirtualNetwork, nsg.TagLoadBalancer, nsg.TagInternet} {
		given = append(given,
			traffic.Membership{Side: traffic.Source, Name: tag},
			traffic.Membership{Side: traffic.Destination, Name: tag})
	}
	return given
}

// describe formats a flow, as in "inbound tcp/80 from VirtualNetwork to 10.0.0.4".
func (read reading) describe(flow nsg.Flow) string {
	end := func(address netip.Addr) string { return cmp.Or(read.names[address], address.String()) }
	service := strings.ToLower(string(flow.Direction) + " " + string(flow.Protocol))
	if flow.Protocol == nsg.TCP || flow.Protocol == nsg.UDP {
		service += fmt.Sprintf("/%d", flow.DestinationPort)
	}
	return service + " from " + end(flow.Source) + " to " + end(flow.Destination)
}

// intersect returns rules for the flows that match both a rule in a and a rule in b. Each result gets the later
// of the two priorities: a rule prevents a [gap] only if it precedes the rule with the opposite verdict.
func intersect(a, b []nsg.Rule) []nsg.Rule {
	var both []nsg.Rule
	for _, r := range a {
		for _, other := range b {
			shared := r
			shared.Priority = max(r.Priority, other.Priority)
			if r.Protocol == nsg.AnyProtocol {
				shared.Protocol = other.Protocol
			}
			hasProtocol := other.Protocol == nsg.AnyProtocol || other.Protocol == shared.Protocol
			if r.Direction != other.Direction || !hasProtocol {
				continue
			}
			shared.DestinationPorts = intersectPorts(r.DestinationPorts, other.DestinationPorts)
			shared.SourcePorts = intersectPorts(r.SourcePorts, other.SourcePorts)
			if len(shared.DestinationPorts.Ranges()) == 0 || len(shared.SourcePorts.Ranges()) == 0 {
				continue
			}
			shared.Source = intersectAddresses(r.Source, other.Source)
			shared.Destination = intersectAddresses(r.Destination, other.Destination)
			if len(shared.Source.Values()) > 0 && len(shared.Destination.Values()) > 0 {
				both = append(both, shared)
			}
		}
	}
	return both
}

func intersectPorts(a, b nsg.Ports) nsg.Ports {
	var shared []nsg.PortRange
	for _, x := range a.Ranges() {
		for _, y := range b.Ranges() {
			if x.First <= y.Last && y.First <= x.Last {
				shared = append(shared, nsg.PortRange{First: max(x.First, y.First), Last: min(x.Last, y.Last)})
			}
		}
	}
	return nsg.PortsOf(shared...)
}

func intersectAddresses(a, b nsg.Addresses) nsg.Addresses {
	switch {
	case a.Any():
		return b
	case b.Any():
		return a
	}
	values := lists.Filter(a.Names(), func(name string) bool { // only the platform's tags are left
		return slices.ContainsFunc(b.Names(), func(other string) bool { return strings.EqualFold(name, other) })
	})
	for _, x := range a.Ranges() {
		for _, y := range b.Ranges() {
			first := slices.MaxFunc([]netip.Addr{x.First, y.First}, netip.Addr.Compare)
			last := slices.MinFunc([]netip.Addr{x.Last, y.Last}, netip.Addr.Compare)
			// Disjoint ranges yield an invalid range, which has no prefixes.
			values = append(values, lists.Map(netipx.IPRangeFrom(first, last).Prefixes(), netip.Prefix.String)...)
		}
	}
	return nsg.ParseAddresses(values...)
}
