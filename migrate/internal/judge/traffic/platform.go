package traffic

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// platformService is one of the host's own services. Flows to it are not within
// "*": only a rule that names its tag matches them, and without one they are allowed.
type platformService struct {
	tag string
	// address is invalid where it is not documented. Port 0 stands for any.
	address netip.Addr
	port    uint16
}

var platformServices = []platformService{
	{"AzurePlatformDNS", nsg.HostAddress(), 53},
	{"AzurePlatformIMDS", netip.MustParseAddr("169.254.169.254"), 0},
	{tag: "AzurePlatformLKM"},
}

// platformDefault stands for Azure's letting those flows pass. No NSG lists it.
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

// IsForPlatform reports whether r is for flows to the platform's services. Azure
// takes such a tag only by itself.
func IsForPlatform(r nsg.Rule) bool {
	return namesPlatform(r) && len(r.Destination.Values()) == 1
}

// lane is flows that one set of rules sees: those of a direction, or those to
// one of the platform's services.
type lane struct {
	direction nsg.Direction
	rules     bitset
	// service is zero in a direction's lane.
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
