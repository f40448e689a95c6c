package traffic

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Describe returns a description of the flows that r matches, as in "inbound tcp/22 from any source".
func Describe(r nsg.Rule) string {
	s := NewSpace([]nsg.Rule{r})
	i := s.mustIndex(&r)
	return outline{space: s, rule: i, classes: s.boxes[i].classes, names: s.boxes[i].names}.flows().String()
}

// Flows describes a set of flows in parts, so that a caller can merge descriptions that differ in only one part.
type Flows struct {
	// Some is set if the parts below describe more flows than the set has.
	Some      bool
	Direction nsg.Direction
	// Service is the protocols and destination ports: "tcp/22", "traffic other than udp".
	Service string
	// Listable is set if Service is a plain list of one protocol's ports, and so can be listed with other services.
	Listable bool
	// Ends is the addresses and source ports: "from any source to 10.0.1.0/24".
	Ends string
	// Probes is set if the flows become denied and include load balancer health probes, which Ends does not mention.
	Probes bool
}

func (f Flows) String() string {
	text := strings.ToLower(string(f.Direction)) + " " + f.Service + " " + f.Ends
	if f.Some {
		text = "some " + text
	}
	if f.Probes {
		text += ", including the load balancer's health probes"
	}
	return text
}

func (o outline) flows() Flows {
	f := Flows{Some: o.partial, Direction: o.space.rules[o.rule].Direction}
	f.Service, f.Listable = o.service()
	f.Ends = o.ends(f.Direction)
	return f
}

// ends formats [Flows.Ends]. It always has the remote end, but the local end and source ports only if not "any".
func (o outline) ends(direction nsg.Direction) string {
	remote, _ := sides(direction)
	narrows := func(d int) bool { return !o.space.isAll(d, o.classes[d]) || len(o.outside[d]) > 0 }
	var words []string
	if remote == dimSource || narrows(dimSource) {
		words = append(words, "from", o.addresses(dimSource, remote == dimSource))
	}
	if remote == dimDestination || narrows(dimDestination) {
		words = append(words, "to", o.addresses(dimDestination, remote == dimDestination))
	}
	if narrows(dimSourcePort) {
		ports, _ := o.ports(dimSourcePort)
		words = append(words, "with source port", ports)
	}
	return strings.Join(words, " ")
}

func (o outline) service() (text string, listable bool) {
	s := o.space
	classes := o.classes[dimProtocol]
	allPorts := s.isAll(dimDestinationPort, o.classes[dimDestinationPort])
	ports, plain := o.ports(dimDestinationPort)
	if unnamed := s.axes[dimProtocol].size - 1; classes.has(unnamed) {
		text = "traffic"
		if rest := subtract(nil, s.all[dimProtocol], classes); len(rest) > 0 {
			text += " other than " + enumerate(protocolNames(rest), "and")
		}
		if !allPorts {
			text += " on port " + ports
		}
		return text, false
	}
	names := append(protocolNames(classes), o.names[dimProtocol]...)
	if allPorts {
		return enumerate(names, "and"), false
	}
	return enumerate(names, "and") + "/" + ports, plain && len(names) == 1
}

func protocolNames(classes spans) []string {
	var names []string
	for i, p := range protocols {
		if classes.has(int32(i)) {
			names = append(names, strings.ToLower(string(p)))
		}
	}
	return names
}

// ports formats the ports of dimension d. plain is false if the text has an "except" part, or is cut short.
func (o outline) ports(d int) (text string, plain bool) {
	s := o.space
	line := o.space.portLine(d)
	whole := s.boxes[o.rule].classes[d]
	left := line.list(o.classes[d]).after(s.spell(d, o.names[d]))
	from := line.list(whole)
	removed := line.list(subtract(nil, whole, o.classes[d]))
	// A list of the remaining ports would omit the traffic that has no ports, such as ICMP.
	withPortless := o.classes[d].has(line.class(portsAbsent)) && o.classes[dimProtocol].overlaps(portlessProtocols)
	switch {
	case removed.count > 0 && withPortless,
		left.count > from.count && len(o.names[d]) == 0 && removed.count <= left.count:
		return from.join(",") + " (except " + removed.join(", ") + ")", false
	case left.count == 0:
		return from.join(","), from.whole()
	}
	return left.join(","), left.whole()
}

func (o outline) addresses(d int, isRemote bool) string {
	s := o.space
	line := o.space.addressLine(d)
	left := line.list(o.classes[d])
	removed := line.list(subtract(make(spans, 0, len(o.classes[d])+1), s.all[d], o.classes[d]))
	outside := o.outside[d]
	if left.count == 0 && slices.Equal(o.names[d], []string{strings.ToLower(nsg.TagInternet)}) {
		outside = slices.DeleteFunc(slices.Clone(outside), isVirtualNetwork) // implied by Internet
	}
	cutFromAny := isRemote && s.isAll(d, s.boxes[o.rule].classes[d]) && len(o.names[d]) == 0
	if removed.count == 0 || cutFromAny && removed.count < left.count {
		return o.anyBut(d, outside, removed)
	}
	text := left.after(o.prose(d, o.names[d])).enumerate("and")
	if len(o.inside[d]) > 0 {
		text += " (if in " + enumerate(o.prose(d, o.inside[d]), "or") + ")"
	}
	if len(outside) > 0 {
		text += " (unless in " + enumerate(o.prose(d, outside), "or") + ")"
	}
	return text
}

// anyBut describes all addresses except some named sets and addresses, as in "any source outside the virtual
// network (except 10.0.0.4)". With "and 10.0.0.4", the address would read as included.
func (o outline) anyBut(d int, names []string, addresses listing) string {
	text := "any " + dimNames[d]
	others := slices.DeleteFunc(slices.Clone(names), isVirtualNetwork)
	if len(others) < len(names) {
		text += " outside the virtual network"
	}
	if except := addresses.after(o.space.spell(d, others)); except.count > 0 {
		text += " (except " + except.enumerate("and") + ")"
	}
	return text
}

func isVirtualNetwork(name string) bool { return strings.EqualFold(name, nsg.TagVirtualNetwork) }

// spell returns names as the rules wrote them, with an application security
// group's id cut down to its name.
func (s *Space) spell(d int, names []string) []string {
	spelled := make([]string, len(names))
	for i, name := range names {
		spelled[i] = s.axes[d].byName[name].spelling
		if strings.Contains(name, "/applicationsecuritygroups/") {
			spelled[i] = "ASG " + spelled[i][strings.LastIndex(spelled[i], "/")+1:]
		}
	}
	return spelled
}

// prose is like [Space.spell], but writes the VirtualNetwork tag as "the virtual network".
func (o outline) prose(d int, names []string) []string {
	spelled := o.space.spell(d, names)
	if i := slices.Index(spelled, nsg.TagVirtualNetwork); i >= 0 {
		spelled[i] = "the virtual network"
	}
	return spelled
}

// mostListed is how many items a long list shows before it counts the rest, as in "3 more".
const mostListed = 4

// listing is a list of count items for a sentence. For a long list, start holds only the first items.
type listing struct {
	start []string
	count int
}

func listSpans(s spans, spell func(span) string) listing {
	l := listing{count: len(s)}
	for _, x := range s[:min(len(s), mostListed+1)] {
		l.start = append(l.start, spell(x))
	}
	return l
}

// after returns l with items prepended.
func (l listing) after(items []string) listing {
	return listing{slices.Concat(items, l.start), len(items) + l.count}
}

// whole reports whether the list is short enough to show every item.
func (l listing) whole() bool { return l.count <= mostListed+1 }

func (l listing) items() []string {
	if l.whole() {
		return l.start
	}
	return append(l.start[:mostListed:mostListed], fmt.Sprintf("%d more", l.count-mostListed))
}

func (l listing) join(separator string) string { return strings.Join(l.items(), separator) }

func (l listing) enumerate(conjunction string) string {
	items := l.items()
	if last := len(items) - 1; last > 0 {
		return strings.Join(items[:last], ", ") + " " + conjunction + " " + items[last]
	}
	return strings.Join(items, "")
}

func enumerate(items []string, conjunction string) string {
	return listing{items, len(items)}.enumerate(conjunction)
}
