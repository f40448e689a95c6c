package traffic

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"pgregory.net/rapid"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/nsg/nsgtest"
)

// The model is a universe small enough to list: one flow for each combination
// of values that the generated rules can tell apart, under each reading of the
// unknowns. It shares no code with the search.

const (
	modelPortIgnored = -1
	modelPortAbsent  = -2
)

type modelEnd struct {
	address netip.Addr
	tags    []string
	port    int
}

type modelFlow struct {
	direction nsg.Direction
	protocol  nsg.Protocol
	from, to  modelEnd
}

func modelEnds(addresses string, tags []string, ports []int) []modelEnd {
	var ends []modelEnd
	for a := range strings.FieldsSeq(addresses) {
		for subset := range 1 << len(tags) {
			var in []string
			for i, tag := range tags {
				if subset&(1<<i) != 0 {
					in = append(in, tag)
				}
			}
			for _, port := range ports {
				ends = append(ends, modelEnd{netip.MustParseAddr(a), in, port})
			}
		}
	}
	return ends
}

func modelFlows(direction nsg.Direction) []modelFlow {
	var flows []modelFlow
	sourceTags := []string{nsg.TagVirtualNetwork, nsg.TagLoadBalancer, nsg.TagInternet}
	destinationTags := []string{nsg.TagVirtualNetwork, nsg.TagInternet}
	for _, protocol := range []nsg.Protocol{nsg.TCP, nsg.UDP, nsg.ICMP, "other"} {
		sourcePorts, ports := []int{7, 8}, []int{1, 2, 3, 4}
		if protocol != nsg.TCP && protocol != nsg.UDP {
			sourcePorts = append(sourcePorts, modelPortIgnored, modelPortAbsent)
			ports = append(ports, modelPortIgnored, modelPortAbsent)
		}
		for _, family := range [][2]string{{"10.0.0.0 10.0.0.1 10.0.0.2 9.9.9.9", "10.1.0.0 9.9.9.9"}, {"fd00::1 2001:db8::1", "fd00::9"}} {
			for _, from := range modelEnds(family[0], sourceTags, sourcePorts) {
				for _, to := range modelEnds(family[1], destinationTags, ports) {
					flows = append(flows, modelFlow{direction, protocol, from, to})
				}
			}
		}
	}
	return flows
}

var universe = map[nsg.Direction][]modelFlow{nsg.Inbound: modelFlows(nsg.Inbound), nsg.Outbound: modelFlows(nsg.Outbound)}

func (e modelEnd) matches(addresses nsg.Addresses, ports nsg.Ports) bool {
	portOK := ports.Any() || e.port == modelPortIgnored || slices.ContainsFunc(ports.Ranges(), func(r nsg.PortRange) bool {
		return int(r.First) <= e.port && e.port <= int(r.Last)
	})
	return portOK && (addresses.Any() ||
		slices.ContainsFunc(addresses.Names(), func(n string) bool { return slices.Contains(e.tags, n) }) ||
		slices.ContainsFunc(addresses.Ranges(), func(r nsg.AddressRange) bool {
			return r.First.Compare(e.address) <= 0 && e.address.Compare(r.Last) <= 0
		}))
}

// decider takes rules in priority order.
func (f *modelFlow) decider(rules []nsg.Rule) *nsg.Rule {
	for _, list := range [][]nsg.Rule{rules, defaultRules} {
		for i := range list {
			r := &list[i]
			if r.Direction == f.direction && (r.Protocol == nsg.AnyProtocol || r.Protocol == f.protocol) &&
				f.to.matches(r.Destination, r.DestinationPorts) && f.from.matches(r.Source, r.SourcePorts) {
				return r
			}
		}
	}
	panic("the default rules match every flow")
}

// drawRules returns up to eight rules of one direction, in priority order.
func drawRules(t *rapid.T, direction nsg.Direction) []nsg.Rule {
	one := func(values string) string { return rapid.SampledFrom(strings.Fields(values)).Draw(t, "value") }
	var list []nsg.Rule
	for i := range rapid.IntRange(1, 8).Draw(t, "count") {
		list = append(list, nsgtest.Rule(fmt.Sprintf("r%d %d %[4]s %[8]s dir=%[3]s proto=%[5]s from=%[6]s to=%[7]s sport=%[9]s", i, 100+i,
			direction, one("allow deny"), one("tcp tcp tcp udp icmp * *"),
			one("* * * 10.0.0.0 10.0.0.1 10.0.0.0/31 10.0.0.0,10.0.0.2 0.0.0.0/0 ::/0 fd00::1 Internet VirtualNetwork Internet,10.0.0.1"),
			one("* * * * 10.1.0.0 0.0.0.0/0 VirtualNetwork Internet"),
			one("* * 1 2 3 1-2 2-3 1-3 1,3"), one("* * * * * 7"))))
	}
	return list
}

func drawDirection(t *rapid.T) nsg.Direction {
	return rapid.SampledFrom([]nsg.Direction{nsg.Inbound, nsg.Inbound, nsg.Outbound}).Draw(t, "direction")
}

func drawSubset(t *rapid.T, list []nsg.Rule) []nsg.Rule {
	return slices.DeleteFunc(slices.Clone(list), func(nsg.Rule) bool { return rapid.Bool().Draw(t, "dropped") })
}
