package nsg

import (
	"net/netip"
	"slices"
	"strings"

	"go4.org/netipx"
)

// The service tags whose addresses nsgtidy partly knows. It knows nothing about the addresses of other tags.
const (
	TagVirtualNetwork = "VirtualNetwork"
	TagLoadBalancer   = "AzureLoadBalancer"
	TagInternet       = "Internet"
	TagAzureCloud     = "AzureCloud"
	TagGatewayManager = "GatewayManager"
)

// Zone classifies an address by the default rules' tags that contain it: VirtualNetwork, AzureLoadBalancer, Internet.
type Zone int

// The zones.
const (
	// ZoneUnknown is an address that may be in any tag.
	ZoneUnknown Zone = iota
	// ZoneNetwork is the address space of the NSG's own virtual network.
	ZoneNetwork
	// ZoneHost is [HostAddress].
	ZoneHost
	// ZoneProbe is [HostAddress] when a flow log shows that it may not be in VirtualNetwork or Internet.
	ZoneProbe
	// ZonePublic is a public address outside the virtual network.
	ZonePublic
	// ZonePrivate is a private address, which may be in a peered network or in none.
	ZonePrivate
	// ZoneRouted is a public address that a peering or a route may bring into the virtual network.
	ZoneRouted
)

// tagsByZone lists the tags that contain each zone's addresses (inside) and the tags that do not (outside). An
// unlisted tag may or may not contain them.
var tagsByZone = map[Zone]struct{ inside, outside []string }{
	ZoneNetwork: {inside: []string{TagVirtualNetwork}, outside: []string{TagInternet, TagLoadBalancer}},
	ZoneHost:    {inside: []string{TagLoadBalancer, TagVirtualNetwork, TagInternet}},
	ZoneProbe:   {inside: []string{TagLoadBalancer}},
	ZonePublic:  {inside: []string{TagInternet}, outside: []string{TagVirtualNetwork, TagLoadBalancer}},
	ZonePrivate: {outside: []string{TagInternet, TagLoadBalancer}},
	ZoneRouted:  {outside: []string{TagLoadBalancer}},
}

// Tags returns the tags that surely hold the zone's addresses, and the tags
// that surely do not. Do not change the slices.
func (z Zone) Tags() (inside, outside []string) {
	tags := tagsByZone[z]
	return tags.inside, tags.outside
}

// ZoneOfTag returns the zone of a typical address in a tag.
func ZoneOfTag(tag string) Zone {
	switch canonicalCase(tag, TagVirtualNetwork, TagLoadBalancer, TagInternet, TagGatewayManager) {
	case TagVirtualNetwork:
		return ZoneNetwork
	case TagLoadBalancer:
		return ZoneHost
	case TagInternet, TagGatewayManager:
		return ZonePublic
	}
	if IsAzureCloud(tag) {
		return ZonePublic
	}
	return ZoneUnknown
}

// TagsHolding returns the given tag and the other tags that contain all of its addresses.
func TagsHolding(tag string) []string {
	tags := []string{tag}
	if strings.EqualFold(tag, TagGatewayManager) || IsAzureCloud(tag) {
		tags = append(tags, TagAzureCloud)
	}
	inside, _ := ZoneOfTag(tag).Tags()
	return ParseAddresses(append(tags, inside...)...).Names()
}

// IsAzureCloud reports whether a tag is AzureCloud or AzureCloud.REGION. Such a tag
// holds the public addresses of all of Azure's customers.
func IsAzureCloud(tag string) bool {
	name, _, _ := strings.Cut(tag, ".")
	return strings.EqualFold(name, TagAzureCloud)
}

// ZoneOf returns the zone that holds a whole range. The network is the address
// space of the NSG's virtual network, and is empty if that is not known.
func ZoneOf(r AddressRange, network Addresses) Zone {
	switch {
	case hostAddresses.Contains(r):
		return ZoneHost
	case network.Contains(r):
		return ZoneNetwork
	case publicAddresses.Contains(r):
		return ZonePublic
	case privateAddresses.Contains(r):
		return ZonePrivate
	}
	return ZoneUnknown
}

// ZoneBorders returns the fixed address sets that [ZoneOf] tests: the host, public and private addresses.
func ZoneBorders() []Addresses { return []Addresses{hostAddresses, publicAddresses, privateAddresses} }

// HostAddress returns 168.63.129.16, which sends the load balancer's health probes and serves Azure's DNS.
func HostAddress() netip.Addr { return netip.AddrFrom4([4]byte{168, 63, 129, 16}) }

// PublicAddresses returns the addresses that can be reached over the internet.
// The documentation ranges are among them, because examples use those ranges.
func PublicAddresses() Addresses { return publicAddresses }

// PrivateAddresses returns the ranges of RFC 1918, and IPv6's unique local addresses.
func PrivateAddresses() Addresses { return privateAddresses }

var (
	hostAddresses    = ParseAddresses(HostAddress().String())
	privateAddresses = ParseAddresses("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7")
	publicAddresses  = listPublicAddresses()
)

func listPublicAddresses() Addresses {
	reserved := ParseAddresses("0.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/3")
	var builder netipx.IPSetBuilder
	builder.AddPrefix(netip.MustParsePrefix("0.0.0.0/0"))
	builder.AddPrefix(netip.MustParsePrefix("2000::/3"))
	for _, r := range slices.Concat(reserved.Ranges(), privateAddresses.Ranges(), hostAddresses.Ranges()) {
		builder.RemoveRange(netipx.IPRangeFrom(r.First, r.Last))
	}
	set, _ := builder.IPSet() // fails only for invalid prefixes
	var values []string
	for _, prefix := range set.Prefixes() {
		values = append(values, prefix.String())
	}
	return ParseAddresses(values...)
}
