package review

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Azure refuses a group that does not let the traffic of certain services through their subnets.

// need is TCP flows that a service must have allowed. The protected end is in the virtual network.
type need struct {
	direction nsg.Direction
	// peer is the service tag of the far end.
	peer  string
	ports []string
	// anyPeer is set if the user may narrow the far end to some addresses.
	anyPeer bool
}

var (
	gatewayNeeds = []need{{direction: nsg.Inbound, peer: nsg.TagGatewayManager, ports: []string{"65200-65535"}}}
	bastionNeeds = []need{
		{direction: nsg.Inbound, peer: nsg.TagInternet, ports: []string{"443"}, anyPeer: true},
		{direction: nsg.Inbound, peer: nsg.TagGatewayManager, ports: []string{"443"}},
		{direction: nsg.Inbound, peer: nsg.TagLoadBalancer, ports: []string{"443"}},
		{direction: nsg.Inbound, peer: nsg.TagVirtualNetwork, ports: []string{"5701", "8080"}, anyPeer: true},
		{direction: nsg.Outbound, peer: nsg.TagVirtualNetwork, ports: []string{"22", "3389"}, anyPeer: true},
		{direction: nsg.Outbound, peer: nsg.TagVirtualNetwork, ports: []string{"5701", "8080"}, anyPeer: true},
		{direction: nsg.Outbound, peer: nsg.TagAzureCloud, ports: []string{"443"}},
		{direction: nsg.Outbound, peer: nsg.TagInternet, ports: []string{"80"}},
	}
)

// service is something on one of the group's subnets after the apply.
type service struct {
	name  string
	needs []need
	// fresh is set if the plan brings it and the group together.
	fresh bool
}

// addServices takes note of what stands on a place that the group is on. The gateway may be nil.
func (g *group) addServices(s site, gateway *networkChange, fresh bool) {
	if strings.EqualFold(s.name(), "AzureBastionSubnet") {
		g.services = append(g.services, service{"Azure Bastion", bastionNeeds, fresh})
	}
	if gateway != nil {
		g.services = append(g.services, service{gateway.Address, gatewayNeeds, fresh || gateway.Action.Creates()})
	}
}

// checkServices finds the needs that the plan stops meeting, or brings unmet.
func (g *group) checkServices() {
	final, known := g.filtering(func(g *group) []*rule { return g.final })
	if !known { // the group has a note for that
		return
	}
	for _, s := range g.services {
		unmet := filter(s.needs, func(n need) bool { return !n.metBy(final) && (s.fresh || n.metBy(g.live)) })
		if len(unmet) == 0 {
			continue
		}
		message := fmt.Sprintf("After the apply this group denies %s, which %s needs. Azure will refuse that.",
			list(each(unmet, need.String)), s.name)
		g.report(g.anchor(), check.BlocksService.New(message, "Allow that traffic, ahead of any rule that denies it."))
	}
}

func (n need) String() string {
	preposition := "from"
	if n.direction == nsg.Outbound {
		preposition = "to"
	}
	direction := strings.ToLower(string(n.direction))
	return fmt.Sprintf("%s tcp/%s %s %s", direction, strings.Join(n.ports, ","), preposition, n.peer)
}

// metBy reports whether the rules allow all of a need, or may. The plan does not show the service's own addresses,
// so a rule's addresses get the benefit of the doubt.
func (n need) metBy(rules []*rule) bool {
	peer, own := traffic.Source, traffic.Destination
	if n.direction == nsg.Outbound {
		peer, own = own, peer
	}
	var read []nsg.Rule
	for _, r := range exact(rules) {
		ends := map[traffic.Side]*nsg.Addresses{traffic.Source: &r.Source, traffic.Destination: &r.Destination}
		ownTags, peerTags := []string{nsg.TagVirtualNetwork}, nsg.TagsHolding(n.peer)
		if takesIn(*ends[own], ownTags, r.Access == nsg.Allow) &&
			takesIn(*ends[peer], peerTags, r.Access == nsg.Allow && n.anyPeer) {
			r.Source, r.Destination = anyAddress, anyAddress
			read = append(read, r)
		}
	}
	probe := nsg.Rule{
		Direction: n.direction, Protocol: nsg.TCP, Source: anyAddress, Destination: anyAddress,
		SourcePorts: nsg.ParsePorts("49152"), DestinationPorts: nsg.ParsePorts(n.ports...),
	}
	// Only the default rules still have tags.
	given := []traffic.Membership{{Side: own, Name: nsg.TagVirtualNetwork, In: true}}
	for _, tag := range []string{nsg.TagVirtualNetwork, nsg.TagLoadBalancer, nsg.TagInternet} {
		in := slices.Contains(nsg.TagsHolding(n.peer), tag)
		given = append(given, traffic.Membership{Side: peer, Name: tag, In: in})
	}
	deciders, _ := traffic.Explain(read, probe, given) // past the work limit, nothing is claimed
	return !slices.ContainsFunc(deciders, func(c traffic.Candidate) bool { return c.Rule.Access == nsg.Deny })
}

var anyAddress = nsg.ParseAddresses("*")

// takesIn reports whether one end of a rule matches what is in the tags. Addresses do so only on trust.
func takesIn(end nsg.Addresses, tags []string, trust bool) bool {
	listed := func(name string) bool {
		return slices.ContainsFunc(tags, func(tag string) bool { return strings.EqualFold(tag, name) })
	}
	everything := end.Any() || slices.Contains(end.Values(), "0.0.0.0/0")
	return everything || slices.ContainsFunc(end.Names(), listed) || trust && len(end.Ranges()) > 0
}
