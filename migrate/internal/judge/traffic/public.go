package traffic

import "github.com/nsgtidy/nsgtidy/migrate/nsg"

// OpenPorts returns the given destination ports on which some inbound flow from the internet (see
// [Query.Public]) satisfies the query. The result can also hold neighbouring ports that no rule distinguishes
// from the given ports.
func (s *Space) OpenPorts(query Query, protocol nsg.Protocol, among nsg.Ports) (nsg.Ports, error) {
	query.Public = true
	q := s.newSearch(query)
	var open spans
	for _, x := range s.destinationPorts.cover(among.Ranges()) {
		for class := x.lo; class < x.hi; class++ {
			one := span{class, class + 1}
			within := s.all
			within[dimProtocol] = protocolSpans(protocol)
			within[dimDestinationPort] = spans{one}
			if q.run(nsg.Inbound, within) != nil {
				open = open.extend(one)
			}
		}
	}
	return s.destinationPorts.ports(open), q.err()
}
