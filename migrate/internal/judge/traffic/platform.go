package traffic

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// platformService is a service of the Azure host, such as DNS. "*" does not match flows to the service: only a
// rule that names its tag does. Without such a rule, the flows are allowed.
type platformService struct {
	tag string
	// address is the zero Addr if Azure documents no address for the service. Port 0 means any port.
	address netip.Addr
	port    uint16
}

var platformServices = []platformService{
	{"AzurePlatformDNS", nsg.HostAddress(), 53},
	{"AzurePlatformIMDS", netip.MustParseAddr("169.254.169.254"), 0},
	{tag: "AzurePlatformLKM"},
}

// platformDefault is a made-up rule that models how Azure allows flows to its platform services. No NSG lists it.
var platformDefault = func() nsg.Rule {
	r := defaultRule("AzurePlatformDefault", nsg.Outbound, priorityDenyAll+1, "*", "*", nsg.Allow)
	var tags []string
	for _, service := range platformServices {
		tags = append(tags, service.tag)
	}
	r.Destination = nsg.ParseAddresses(tags...)
	return r
}()

func isPlatformTag(name string) bool {
	return slices.ContainsFunc(platformServices, func(s platformService) bool { return strings.EqualFold(s.tag, name) })
}

func namesPlatform(r nsg.Rule) bool {
	return r.Direction == nsg.Outbound && slices.ContainsFunc(r.Destination.Names(), isPlatformTag)
}

// IsForPlatform reports whether r is an outbound rule whose only destination is a platform tag, such as
// AzurePlatformDNS. Azure does not accept such a tag together with other destinations.
func IsForPlatform(r nsg.Rule) bool {
	return namesPlatform(r) && len(r.Destination.Values()) == 1
}

// lane is a kind of flow, with the rules that apply to it: inbound, outbound, or outbound to one [platformService].
type lane struct {
	direction nsg.Direction
	rules     bitset
	// service is the zero value in the plain inbound and outbound lanes.
	service platformService
}

// separatePlatform moves the rules for each of the platform's services to a lane
// of their own.
func (s *Space) separatePlatform() {
	for _, service := range platformServices {
		named := s.axes[dimDestination].byName[strings.ToLower(service.tag)].rules
		if named == nil {
			continue
		}
		l := lane{nsg.Outbound, s.newBitset(), service}
		for i := range named.all() {
			if s.rules[i].Direction == nsg.Outbound {
				l.rules.add(i)
			}
		}
		s.platformLanes = append(s.platformLanes, l)
	}
	for i := range s.outbound.all() {
		if r := s.rules[i]; IsForPlatform(r) || r.Priority == platformDefault.Priority {
			s.outbound.flip(i)
		}
	}
}
