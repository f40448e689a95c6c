package traffic

import (
	"net/netip"

	"go4.org/netipx"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// ProbeAddress is where Azure's load balancer sends its health probes from.
var ProbeAddress = netip.MustParseAddr("168.63.129.16")

// publicAddresses leaves the documentation ranges in, since examples use them.
var publicAddresses = func() nsg.Addresses {
	var b netipx.IPSetBuilder
	b.AddPrefix(netip.MustParsePrefix("0.0.0.0/0"))
	b.AddPrefix(netip.MustParsePrefix("2000::/3"))
	for _, p := range []string{
		"0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8",
		"169.254.0.0/16", "172.16.0.0/12", "192.168.0.0/16", "224.0.0.0/3",
	} {
		b.RemovePrefix(netip.MustParsePrefix(p))
	}
	b.Remove(ProbeAddress)
	set, _ := b.IPSet() // fails only for invalid prefixes
	var values []string
	for _, p := range set.Prefixes() {
		values = append(values, p.String())
	}
	return nsg.ParseAddresses(values...)
}()

// PublicAddresses returns the addresses that can be reached over the internet.
func PublicAddresses() nsg.Addresses { return publicAddresses }

// OpenPorts returns the ports among the given ones for which some inbound flow
// from the internet satisfies c, as [Query.Public] understands it. The result
// can hold more ports than among, where no rule tells them apart.
func (s *Space) OpenPorts(c Clause, protocol nsg.Protocol, among nsg.Ports) (nsg.Ports, error) {
	q := s.newSearch(Query{Clauses: []Clause{c}, Public: true})
	var open spans
	for _, x := range s.destinationPorts.cover(among.Ranges()) {
		for class := x.lo; class < x.hi; class++ {
			one := span{class, class + 1}
			within := s.everything()
			within[dimProtocol], within[dimDestinationPort] = protocolSpans(protocol), spans{one}
			if q.run(nsg.Inbound, within) != nil {
				open = open.extend(one)
			}
		}
	}
	return s.destinationPorts.ports(open), q.err()
}
