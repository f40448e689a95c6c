package check

import (
	"path"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var blocksService = Register(Kind{
	Code: "blocks-service", Severity: nsg.SeverityWarning,
	Commands: []string{"audit", "clean", "restore", "review"},
	Title:    "An NSG would deny what a gateway or Bastion needs",
	Meaning: "The NSG is on `AzureBastionSubnet` or, in `review`, on the subnet of an Application Gateway v2, and " +
		"would deny traffic that the service requires. Azure refuses such a change, even a deletion.",
	Advice: "Allow the traffic that the finding names. Waive it for a gateway with network isolation.",
})

// Service is an Azure service in one of the NSG's subnets. Azure refuses rules that deny what it needs.
type Service struct {
	name  string
	needs []need
	isNew bool
}

// IsNew reports whether the change puts the service behind this NSG for the first time.
func (s Service) IsNew() bool { return s.isNew }

// Gateway returns an Application Gateway v2 as a service.
func Gateway(name string, isNew bool) Service {
	needs := []need{{direction: nsg.Inbound, peer: nsg.TagGatewayManager, ports: "65200-65535"}}
	return Service{name, needs, isNew}
}

// ServicesIn returns the services that a subnet's name or id implies: Azure Bastion for AzureBastionSubnet.
func ServicesIn(subnet string, isNew bool) []Service {
	if !strings.EqualFold(path.Base(subnet), "AzureBastionSubnet") {
		return nil
	}
	return []Service{{"Azure Bastion", bastionNeeds, isNew}}
}

func servicesOn(subnets []string) []Service {
	return slices.Concat(lists.Map(subnets, func(id string) []Service { return ServicesIn(id, false) })...)
}

// need describes TCP flows that the NSG must allow for a service. The service's own end is in the virtual network.
type need struct {
	direction nsg.Direction
	// peer is the service tag of the remote end.
	peer string
	// ports are separated by commas.
	ports string
	// anyPeer is set if the user may narrow the remote end to some addresses.
	anyPeer bool
}

var bastionNeeds = []need{
	{direction: nsg.Inbound, peer: nsg.TagInternet, ports: "443", anyPeer: true},
	{direction: nsg.Inbound, peer: nsg.TagGatewayManager, ports: "443"},
	{direction: nsg.Inbound, peer: nsg.TagLoadBalancer, ports: "443"},
	{direction: nsg.Inbound, peer: nsg.TagVirtualNetwork, ports: "5701,8080", anyPeer: true},
	{direction: nsg.Outbound, peer: nsg.TagVirtualNetwork, ports: "22,3389", anyPeer: true},
	{direction: nsg.Outbound, peer: nsg.TagVirtualNetwork, ports: "5701,8080", anyPeer: true},
	{direction: nsg.Outbound, peer: nsg.TagAzureCloud, ports: "443"},
	{direction: nsg.Outbound, peer: nsg.TagInternet, ports: "80"},
}

// findBlockedServices reports required traffic that the change starts to deny. For a new service, or with no
// earlier rules, it reports all required traffic that is denied.
func findBlockedServices(c *Change) (findings []nsg.Finding) {
	for _, service := range c.Services {
		var unmet []string
		for _, n := range service.needs {
			if !n.isMetBy(c.After.Rules) && (service.isNew || c.Before == nil || n.isMetBy(c.Before.Rules)) {
				unmet = append(unmet, n.String())
			}
		}
		if len(unmet) > 0 {
			message := c.sentence("this NSG denies %s, which %s needs", phrase.List(unmet), service.name)
			const hint = "Allow that traffic, ahead of any rule that denies it."
			findings = append(findings, blocksService.New(message+" Azure will refuse that.", hint))
		}
	}
	return findings
}

func (n need) String() string {
	if n.direction == nsg.Outbound {
		return "outbound tcp/" + n.ports + " to " + n.peer
	}
	return "inbound tcp/" + n.ports + " from " + n.peer
}

// isMetBy reports whether the rules allow, or may allow, all of n's flows. The service's own addresses are
// unknown, so an Allow rule's addresses are assumed to include them.
func (n need) isMetBy(rules []nsg.Rule) bool {
	peer := traffic.Source
	own := traffic.Destination
	if n.direction == nsg.Outbound {
		peer = traffic.Destination
		own = traffic.Source
	}
	peerTags := nsg.TagsHolding(n.peer)
	anywhere := nsg.ParseAddresses("*")
	var matching []nsg.Rule
	for _, r := range rules {
		ends := map[traffic.Side]nsg.Addresses{traffic.Source: r.Source, traffic.Destination: r.Destination}
		allows := r.Access == nsg.Allow
		if matchesTags(ends[own], []string{nsg.TagVirtualNetwork}, allows) &&
			matchesTags(ends[peer], peerTags, allows && n.anyPeer) {
			r.Source = anywhere
			r.Destination = anywhere
			matching = append(matching, r)
		}
	}
	probe := nsg.Rule{
		Direction: n.direction, Protocol: nsg.TCP, Source: anywhere, Destination: anywhere,
		SourcePorts: nsg.ParsePorts("49152"), DestinationPorts: nsg.ParsePorts(strings.Split(n.ports, ",")...),
	}
	// The custom rules now match any address, so these facts about tags matter only to the default rules.
	given := []traffic.Membership{{Side: own, Name: nsg.TagVirtualNetwork, In: true}}
	for _, tag := range []string{nsg.TagVirtualNetwork, nsg.TagLoadBalancer, nsg.TagInternet} {
		given = append(given, traffic.Membership{Side: peer, Name: tag, In: slices.Contains(peerTags, tag)})
	}
	deciders, _ := traffic.Explain(matching, probe, given) // past the work limit, nothing is reported
	return !slices.ContainsFunc(deciders, func(c traffic.Candidate) bool { return c.Rule.Access == nsg.Deny })
}

// matchesTags reports whether a rule's source or destination matches the addresses in the tags.
// With anyAddress, every IP address counts as a match.
func matchesTags(end nsg.Addresses, tags []string, anyAddress bool) bool {
	isListed := func(name string) bool {
		return slices.ContainsFunc(tags, func(tag string) bool { return strings.EqualFold(tag, name) })
	}
	isEverything := end.Any() || slices.Contains(end.Values(), "0.0.0.0/0")
	return isEverything || slices.ContainsFunc(end.Names(), isListed) || anyAddress && len(end.Ranges()) > 0
}
