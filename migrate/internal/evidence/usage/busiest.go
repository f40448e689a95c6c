package usage

import (
	"cmp"
	"encoding/binary"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// tallyKey is a key by which hits are counted: a [peer] or a [port].
type tallyKey interface {
	comparable
	String() string
	// fold returns a simple hash of the key.
	fold() uint64
}

// weight says how busy a key is. Bytes count too, so that one nightly transfer
// stands out among thousands of scanners.
func weight(hits, bytes int64) int64 {
	const bytesPerHit = 10_000
	return hits + bytes/bytesPerHit
}

// busiest finds the keys with the highest [weight] in bounded memory, by the Misra-Gries algorithm. Up to
// maxKeys keys, it is exact. Beyond that, the counts are lower bounds, and no key with more than 2/maxKeys of
// the total weight is lost.
type busiest[K tallyKey] struct {
	entries []keyCount[K]
	// slots is a hash table with linear probing, since Go's map is slow when scanners bring a new key with
	// each hit. A slot holds 0, or an entry's index plus 1. The length is a power of two, and half stay empty.
	slots []uint16
	// approximate is set once a key was dropped.
	approximate bool
}

const maxKeys = 512

type keyCount[K tallyKey] struct {
	key         K
	hits, bytes int64
	// credit is the key's weight minus what makeRoom has subtracted. A key with no credit left is dropped.
	credit int64
}

func (b *busiest[K]) add(k K, hits, bytes int64) { b.credit(k, hits, bytes, weight(hits, bytes)) }

// merge adds the counts of other to b. It adds only each key's remaining credit, which keeps the error bound.
func (b *busiest[K]) merge(other *busiest[K]) {
	for _, e := range other.entries {
		b.credit(e.key, e.hits, e.bytes, e.credit)
	}
	b.approximate = b.approximate || other.approximate
}

// countOnce is [counter.countOnce] for each key.
func (b *busiest[K]) countOnce(parts []*busiest[K]) {
	for i, e := range b.entries {
		b.entries[i].hits = keepLargest(e.hits, parts, func(part *busiest[K]) int64 { return part.find(e.key).hits })
		b.entries[i].bytes = keepLargest(e.bytes, parts, func(part *busiest[K]) int64 { return part.find(e.key).bytes })
	}
}

func (b *busiest[K]) find(k K) keyCount[K] {
	if b.slots == nil || *b.slotOf(k) == 0 {
		return keyCount[K]{}
	}
	return b.entries[*b.slotOf(k)-1]
}

func (b *busiest[K]) credit(k K, hits, bytes, credit int64) {
	if b.slots == nil {
		b.reindex(2)
	}
	slot := b.slotOf(k)
	if *slot == 0 {
		if 2*len(b.entries) == len(b.slots) {
			b.makeRoom()
			slot = b.slotOf(k)
		}
		b.entries = append(b.entries, keyCount[K]{key: k})
		*slot = uint16(len(b.entries))
	}
	e := &b.entries[*slot-1]
	e.hits += hits
	e.bytes += bytes
	e.credit += credit
}

// slotOf returns the slot that has the key, or the empty slot where the key belongs.
func (b *busiest[K]) slotOf(k K) *uint16 {
	const goldenRatio = 0x9e3779b97f4a7c15 // spreads neighbouring numbers over the top bits
	for i := k.fold() * goldenRatio >> 48; ; i++ {
		slot := &b.slots[i&uint64(len(b.slots)-1)]
		if *slot == 0 || b.entries[*slot-1].key == k {
			return slot
		}
	}
}

// makeRoom doubles the table. If the table already has [maxKeys] keys, it instead subtracts the median credit
// from every key, which drops at least half of them.
func (b *busiest[K]) makeRoom() {
	if len(b.entries) < maxKeys {
		b.reindex(2 * len(b.slots))
		return
	}
	var credits [maxKeys]int64
	for i := range b.entries {
		credits[i] = b.entries[i].credit
	}
	slices.Sort(credits[:])
	median := credits[maxKeys/2]
	all := b.entries
	b.entries = b.entries[:0]
	b.approximate = true
	for _, e := range all {
		e.credit -= median
		if e.credit > 0 {
			b.entries = append(b.entries, e)
		}
	}
	b.reindex(len(b.slots))
}

// reindex fills a table of the given size with the entries.
func (b *busiest[K]) reindex(size int) {
	b.slots = slices.Grow(b.slots[:0], size)[:size]
	clear(b.slots)
	for i, e := range b.entries {
		*b.slotOf(e.key) = uint16(i + 1)
	}
}

// top returns the ten busiest keys, in order. It sorts the entries in place, to avoid a copy for each of
// thousands of rules, so nothing may be added afterwards.
func (b *busiest[K]) top() (tallies []nsg.Tally) {
	const shown = 10
	slices.SortFunc(b.entries, func(x, y keyCount[K]) int {
		return cmp.Or(
			cmp.Compare(weight(y.hits, y.bytes), weight(x.hits, x.bytes)),
			cmp.Compare(y.bytes, x.bytes),
			cmp.Compare(x.key.fold(), y.key.fold()))
	})
	for _, e := range b.entries[:min(shown, len(b.entries))] {
		tallies = append(tallies, nsg.Tally{Name: e.key.String(), Hits: e.hits, Bytes: e.bytes})
	}
	return tallies
}

// peer is an address. IPv4 is mapped into IPv6, and an unknown address is zero.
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

// port has a protocol's number in its upper 16 bits, and a port in the lower.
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
