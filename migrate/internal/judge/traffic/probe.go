package traffic

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Probe is a set of flows that a user asks about. It is unrelated to a load balancer's health probes.
type Probe struct {
	// Rule matches the flows. Unlike any real rule, it has an empty name and priority 0.
	Rule nsg.Rule
	// Given holds the tag memberships that follow from the probe's ends. Assumptions explains them to the user.
	Given       []Membership
	Assumptions []string
}

// NewProbe returns a probe for all flows of a direction and a protocol. They default to inbound and TCP.
func NewProbe(direction nsg.Direction, protocol nsg.Protocol) (Probe, error) {
	all := []string{"*"}
	r, err := nsg.NewRule(nsg.RuleText{
		Name: "probe", Priority: 1, Access: string(nsg.Allow),
		Direction: string(cmp.Or(direction, nsg.Inbound)), Protocol: string(cmp.Or(protocol, nsg.TCP)),
		Source: all, SourcePorts: all, Destination: all, DestinationPorts: all,
	})
	if err != nil {
		message := fmt.Sprintf("%q is not a direction", direction)
		return Probe{}, &nsg.Error{Message: message, Hint: "use inbound or outbound"}
	}
	r.Name = ""
	r.Priority = 0
	return Probe{Rule: r}, nil
}

// IsProtected reports whether a side is the machine that the NSG protects.
func (p Probe) IsProtected(side Side) bool {
	_, local := sides(p.Rule.Direction)
	return int(side) == local
}

func (side Side) String() string { return dimNames[side] }

var tagOrID = regexp.MustCompile(`^([A-Za-z][\w.-]*|/subscriptions/.+)$`)

// CheckEnd returns an error unless text is an address, a prefix, a service tag or
// the name or id of an application security group.
func CheckEnd(side Side, text string) error {
	addresses := nsg.ParseAddresses(text)
	if len(addresses.Ranges()) == 1 || len(addresses.Names()) == 1 && tagOrID.MatchString(text) {
		return nil
	}
	return &nsg.Error{
		Message: fmt.Sprintf("the %s %q is not an address, a prefix or a service tag", side, text),
		Hint:    "write it as in 203.0.113.7, 10.0.1.0/24 or Internet",
	}
}

// WithEnd returns p with one side set to text, which must pass [CheckEnd] or be "" for any address. The
// protected end is always assumed to be in the virtual network. Set the ports before calling WithEnd.
func (p Probe) WithEnd(side Side, text string) Probe {
	addresses := nsg.ParseAddresses(text)
	name := strings.Join(addresses.Names(), "")
	zone := nsg.ZoneOfTag(name)
	if ranges := addresses.Ranges(); len(ranges) > 0 {
		zone = nsg.ZoneOf(ranges[0], nsg.Addresses{})
	} else {
		addresses = nsg.ParseAddresses("*")
	}
	service := p.platformService(side, text)
	switch {
	case service != "":
		addresses = nsg.ParseAddresses(service)
		p.assume(side, nsg.ZoneUnknown, "",
			"the platform's "+service+", which only a rule that names that tag can stop")
	case p.IsProtected(side):
		p.assume(side, nsg.ZoneNetwork, name, "in the virtual network")
	case name == nsg.TagInternet:
		addresses = nsg.PublicAddresses()
		p.assume(side, zone, name, "a public address outside the virtual network")
	case zone == nsg.ZoneNetwork || zone == nsg.ZoneHost:
		p.assume(side, zone, name, "")
	case name != "":
		p.assume(side, zone, name,
			"in the service tag or application security group "+path.Base(name)+", whose members are not known")
	case zone == nsg.ZonePublic:
		p.assume(side, zone, name, "in Internet and outside the virtual network, being a public address")
	case zone == nsg.ZonePrivate:
		p.assume(side, zone, name, "outside Internet, being a private address")
	}
	if side == Source {
		p.Rule.Source = addresses
	} else {
		p.Rule.Destination = addresses
	}
	return p
}

// platformService returns the tag of the [platformService] whose tag or address is text, or "" if there is none.
func (p Probe) platformService(side Side, text string) string {
	if side != Destination || p.Rule.Direction != nsg.Outbound {
		return ""
	}
	for _, s := range platformServices {
		isAtAddress := s.address.IsValid() && nsg.ParseAddresses(text).String() == s.address.String()
		port := nsg.PortsOf(nsg.PortRange{First: s.port, Last: s.port})
		isAtPort := s.port == 0 || p.Rule.DestinationPorts.Equal(port)
		if strings.EqualFold(text, s.tag) || isAtAddress && isAtPort {
			return s.tag
		}
	}
	return ""
}

// assume records that a side is in a zone and, unless name is empty, in that named set. If words is not empty,
// it also adds a sentence to p.Assumptions.
func (p *Probe) assume(side Side, zone nsg.Zone, name, words string) {
	// Copies of p share these slices.
	p.Given = slices.Clip(p.Given)
	p.Assumptions = slices.Clip(p.Assumptions)

	inside, outside := zone.Tags()
	switch {
	case name == "":
	case zone == nsg.ZoneOfTag(name):
		inside = nsg.TagsHolding(name)
	default:
		inside = append(slices.Clip(inside), name)
	}
	for _, tag := range nsg.ParseAddresses(slices.Concat(inside, outside)...).Names() {
		p.Given = append(p.Given, Membership{Side: side, Name: tag, In: slices.Contains(inside, tag)})
	}
	if words != "" {
		p.Assumptions = append(p.Assumptions, "The "+side.String()+" is taken to be "+words+".")
	}
}

// MixesFamilies reports whether one end is IPv4 and the other IPv6, which is impossible for a real flow.
func (p Probe) MixesFamilies() bool {
	from := p.Rule.Source.Ranges()
	to := p.Rule.Destination.Ranges()
	return len(from) == 1 && len(to) == 1 && from[0].First.Is4() != to[0].First.Is4()
}

// ApplicationGroups returns the ids of the application security groups that the rules name, each once.
func ApplicationGroups(rules ...nsg.Rule) []string {
	var ids []string
	for _, r := range rules {
		for _, name := range slices.Concat(r.Source.Names(), r.Destination.Names()) {
			if strings.Contains(strings.ToLower(name), "/applicationsecuritygroups/") {
				ids = append(ids, name)
			}
		}
	}
	return nsg.ParseAddresses(ids...).Names()
}

// ResolveEnd returns the id of the application security group whose name is text, if exactly one of
// applicationGroups has that name. Otherwise it returns text unchanged.
func ResolveEnd(text string, applicationGroups []string) string {
	isOther := func(id string) bool { return !strings.EqualFold(path.Base(id), text) }
	named := slices.DeleteFunc(slices.Clone(applicationGroups), isOther)
	// A tag of the default rules, such as Internet, stays a tag even if an application security group has its name.
	if len(named) != 1 || nsg.ZoneOfTag(text) != nsg.ZoneUnknown {
		return text
	}
	return named[0]
}
