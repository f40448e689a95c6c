package usage

import (
	"encoding/binary"
	"net/netip"
	"strconv"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/flowlog"
)

const (
	secondsPerHour = 60 * 60
	secondsPerDay  = 24 * secondsPerHour
)

// counter adds up the hits of one rule.
type counter struct {
	hits, bytes, cut int64
	// unsure counts the hits that another rule may have decided.
	unsure int64
	// inherited counts the hits of other rules that this one may take over.
	inherited int64
	last      int64
	// byDay is by days since 1970. Hits come in runs of one day, so the latest
	// day's count is at hand.
	byDay map[int64]*int64
	day   int64
	ofDay *int64
	// Once a hit is cut, peers and ports hold only hits that are.
	peers busiest[peer]
	ports busiest[port]
}

func hitsOf(t *flowlog.Tuple) int64 { return max(1, t.Summed) }

func (c *counter) add(t *flowlog.Tuple, s share) {
	hits := hitsOf(t)
	if day := t.Time / secondsPerDay; day != c.day {
		c.turnTo(day)
	}
	c.hits += hits
	c.bytes += t.Bytes
	c.last = max(c.last, t.Time)
	*c.ofDay += hits
	if s.unsure {
		c.unsure += hits
	}
	if s.cut {
		if c.cut == 0 {
			c.peers = busiest[peer]{}
			c.ports = busiest[port]{}
		}
		c.cut += hits
	}
	if s.cut || c.cut == 0 {
		_, address := ends(t)
		c.peers.add(peerOf(address), hits, t.Bytes)
		c.ports.add(port(t.Protocol)<<16|port(t.DestinationPort), hits, t.Bytes)
	}
}

// merge adds what another worker has counted for the same rule.
func (c *counter) merge(other *counter) {
	switch {
	case c.cut == 0 && other.cut > 0:
		c.peers = other.peers
		c.ports = other.ports
	case c.cut == 0 || other.cut > 0:
		c.peers.merge(&other.peers)
		c.ports.merge(&other.ports)
	}
	c.hits += other.hits
	c.bytes += other.bytes
	c.cut += other.cut
	c.unsure += other.unsure
	c.inherited += other.inherited
	c.last = max(c.last, other.last)
	for day, hits := range other.byDay {
		c.turnTo(day)
		*c.ofDay += *hits
	}
}

func (c *counter) turnTo(day int64) {
	if c.byDay == nil {
		c.byDay = map[int64]*int64{}
	}
	if c.byDay[day] == nil {
		c.byDay[day] = new(int64)
	}
	c.day = day
	c.ofDay = c.byDay[day]
}

// peer is an address. IPv4 is mapped into IPv6, and an unknown one is zero.
type peer struct{ high, low uint64 }

func peerOf(a netip.Addr) peer {
	if a.Is4() {
		return peer{low: 0xffff<<32 | uint64(asNumber(a))}
	}
	b := a.As16()
	return peer{binary.BigEndian.Uint64(b[:8]), binary.BigEndian.Uint64(b[8:])}
}

func (p peer) fold() uint64 { return p.high*31 + p.low }

func (p peer) String() string {
	if p == (peer{}) {
		return "an unknown address"
	}
	a, _ := netip.AddrFromSlice(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, p.high), p.low))
	return a.Unmap().String()
}

// port is a protocol's number, above 16 bits of a port.
type port uint32

func (p port) fold() uint64 { return uint64(p) }

func (p port) String() string {
	number := uint8(p >> 16)
	name := "protocol " + strconv.Itoa(int(number))
	for protocol, n := range protocolNumbers {
		if n == number {
			name = strings.ToLower(string(protocol))
		}
	}
	if !hasPorts(number) {
		return name
	}
	return name + "/" + strconv.Itoa(int(uint16(p)))
}
