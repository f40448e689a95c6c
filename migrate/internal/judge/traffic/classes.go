package traffic

import (
	"cmp"
	"encoding/binary"
	"net/netip"
	"slices"

	"go4.org/netipx"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// protocols are the classes of the protocol dimension. The first two have ports.
var protocols = []nsg.Protocol{nsg.TCP, nsg.UDP, nsg.ICMP, nsg.ESP, nsg.AH, "other"}

var portProtocols, portlessProtocols = spans{{0, 2}}, spans{{2, int32(len(protocols))}}

// Two extra classes follow the real ports. They model the two ways in which Azure may match a flow without
// ports, such as ICMP, against a rule for specific ports.
const (
	portsIgnored = 1<<16 + iota // every rule matches
	portsAbsent                 // only "*" matches
)

// portLine holds the first port of each class, in order.
type portLine []int32

func cutPorts(rules []nsg.Rule, of func(*nsg.Rule) nsg.Ports) portLine {
	line := append(make(portLine, 0, 3+2*len(rules)), 0, portsIgnored, portsAbsent)
	for i := range rules {
		for _, r := range of(&rules[i]).Ranges() {
			line = append(line, int32(r.First), int32(r.Last)+1)
		}
	}
	slices.Sort(line)
	return slices.Compact(line)
}

func (l portLine) class(port int32) int32 {
	i, exact := slices.BinarySearch(l, port)
	if !exact {
		i--
	}
	return int32(i)
}

// real returns the classes of the ports that TCP and UDP have.
func (l portLine) real() spans { return spans{{0, int32(len(l) - 2)}} }

// cover returns the classes that overlap any of the ranges.
func (l portLine) cover(ranges []nsg.PortRange) spans {
	s := make(spans, 0, len(ranges)+1)
	for _, r := range ranges {
		s = s.extend(span{l.class(int32(r.First)), l.class(int32(r.Last)) + 1})
	}
	return s
}

func (l portLine) ports(s spans) nsg.Ports {
	var ranges []nsg.PortRange
	for _, x := range intersect(nil, s, l.real()) {
		ranges = append(ranges, nsg.PortRange{First: uint16(l[x.lo]), Last: uint16(l[x.hi] - 1)})
	}
	return nsg.PortsOf(ranges...)
}

// list formats the port ranges of the classes in s, without [portsIgnored] and [portsAbsent].
func (l portLine) list(s spans) listing {
	ports := intersect(make(spans, 0, len(s)), s, l.real())
	return listSpans(ports, func(x span) string { return l.ports(spans{x}).String() })
}

// example returns a port of the class. It prefers the usual port, and avoids port 0.
func (l portLine) example(class int32, usual uint16) uint16 {
	for _, p := range []int32{int32(usual), 1} {
		if l.class(p) == class {
			return uint16(p)
		}
	}
	return uint16(l[class])
}

// addressLine holds the first address of each class, in order: IPv4, then IPv6.
type addressLine []addressKey

// addressKey is an address as three numbers, which sort much faster than a [netip.Addr].
type addressKey struct{ bits, high, low uint64 }

func keyOf(a netip.Addr) addressKey {
	bytes := a.As16()
	return addressKey{uint64(a.BitLen()), binary.BigEndian.Uint64(bytes[:8]), binary.BigEndian.Uint64(bytes[8:])}
}

func (k addressKey) address() netip.Addr {
	var bytes [16]byte
	binary.BigEndian.PutUint64(bytes[:8], k.high)
	binary.BigEndian.PutUint64(bytes[8:], k.low)
	if k.bits == 32 {
		return netip.AddrFrom16(bytes).Unmap()
	}
	return netip.AddrFrom16(bytes)
}

func (k addressKey) compare(other addressKey) int {
	switch {
	case k.bits != other.bits:
		return cmp.Compare(k.bits, other.bits)
	case k.high != other.high:
		return cmp.Compare(k.high, other.high)
	}
	return cmp.Compare(k.low, other.low)
}

var (
	lastIPv4 = netipx.PrefixLastIP(netip.MustParsePrefix("0.0.0.0/0"))
	lastIPv6 = netipx.PrefixLastIP(netip.MustParsePrefix("::/0"))
)

// publicLine has a class boundary at each end of each public address range. Every addressLine includes these.
var publicLine = addressLine{keyOf(netip.IPv4Unspecified()), keyOf(netip.IPv6Unspecified())}.
	cutAt(nsg.PublicAddresses().Ranges()).sorted()

func cutAddresses(rules []nsg.Rule, of func(*nsg.Rule) nsg.Addresses) addressLine {
	ranges := 0
	for i := range rules {
		ranges += len(of(&rules[i]).Ranges())
	}
	if ranges == 0 {
		return publicLine
	}
	line := append(make(addressLine, 0, len(publicLine)+2*ranges), publicLine...)
	for i := range rules {
		line = line.cutAt(of(&rules[i]).Ranges())
	}
	return line.sorted()
}

func (l addressLine) cutAt(ranges []nsg.AddressRange) addressLine {
	for _, r := range ranges {
		l = append(l, keyOf(r.First))
		if next := r.Last.Next(); next.IsValid() {
			l = append(l, keyOf(next))
		}
	}
	return l
}

func (l addressLine) sorted() addressLine {
	slices.SortFunc(l, addressKey.compare)
	return slices.Compact(l)
}

func (l addressLine) class(a netip.Addr) int32 {
	i, exact := slices.BinarySearchFunc(l, keyOf(a), addressKey.compare)
	if !exact {
		i--
	}
	return int32(i)
}

func (l addressLine) first(class int32) netip.Addr { return l[class].address() }

// families returns the classes of IPv4 and of IPv6.
func (l addressLine) families() [2]spans {
	v6 := l.class(netip.IPv6Unspecified())
	return [2]spans{{{0, v6}}, {{v6, int32(len(l))}}}
}

func (l addressLine) cover(ranges []nsg.AddressRange) spans {
	s := make(spans, 0, len(ranges))
	for _, r := range ranges {
		s = s.extend(span{l.class(r.First), l.class(r.Last) + 1})
	}
	return s
}

func (l addressLine) last(class int32) netip.Addr {
	switch {
	case int(class) == len(l)-1:
		return lastIPv6
	case l.first(class+1) == netip.IPv6Unspecified():
		return lastIPv4
	}
	return l.first(class + 1).Prev()
}

// list formats the classes in s as addresses, prefixes and, where no single prefix fits, ranges.
func (l addressLine) list(s spans) listing {
	families := l.families()
	byFamily := intersect(intersect(make(spans, 0, len(s)+1), s, families[0]), s, families[1])
	return listSpans(byFamily, func(x span) string {
		r := netipx.IPRangeFrom(l.first(x.lo), l.last(x.hi-1))
		switch p, ok := r.Prefix(); {
		case !ok:
			return r.String()
		case p.IsSingleIP():
			return p.Addr().String()
		default:
			return p.String()
		}
	})
}

// example returns an address of the class. It prefers one of usual, and avoids the class's first address, which
// tends to be a network address.
func (l addressLine) example(class int32, usual ...netip.Addr) netip.Addr {
	for _, a := range append(usual, l.first(class).Next()) {
		if a.IsValid() && l.class(a) == class {
			return a
		}
	}
	return l.first(class)
}
