package usage

import (
	"slices"
	"sync"

	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/flowlog"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
)

// A ledger counts the hits of one NSG. A worker borrows a set of counters for each record, so that workers that
// count for the same NSG do not block each other.
type ledger struct {
	mu sync.Mutex
	// idle holds the sets that no worker is adding to. [nsgReplay.counterCount] describes a set.
	idle [][]counter
}

func (l *ledger) borrow(g *nsgReplay) []counter {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.idle) == 0 {
		return make([]counter, g.counterCount())
	}
	counters := l.idle[0]
	l.idle = slices.Delete(l.idle, 0, 1)
	return counters
}

func (l *ledger) add(g *nsgReplay, hits []hit) {
	counters := l.borrow(g)
	for _, h := range hits {
		for _, s := range h.shares {
			if h.tuple.Time >= s.since {
				counters[s.counter].add(h.tuple, s)
			}
		}
		for _, heir := range h.heirs {
			counters[heir].figuresOn(h.tuple.Time / secondsPerDay)[inheritedHits] += hitsOf(h.tuple)
		}
	}
	clear(hits) // the hits would keep a large record in memory
	l.mu.Lock()
	defer l.mu.Unlock()
	l.idle = append(l.idle, counters)
}

// sum merges the sets of counters, once all workers have ended.
func (l *ledger) sum(g *nsgReplay) []counter {
	counters := l.borrow(g)
	for _, other := range l.idle {
		for i := range other {
			counters[i].merge(&other[i])
		}
	}
	return counters
}

// counters returns the NSG's final counters, in which a flow that several log sources recorded counts once.
//
// Flows have no id, and any [logSource] may lack flows: it may be filtered, or have started mid-hour. So no log
// source is dropped. Instead, where log sources overlap, each daily count is the highest among them. A rule with
// a hit in any log thus keeps a hit, and keeps each of its peers and ports.
func (g *nsgReplay) counters() []counter {
	counters := g.all.sum(g)
	var bySource [][]counter
	for s := range g.shared {
		if len(g.shared[s].idle) > 0 {
			bySource = append(bySource, g.shared[s].sum(g))
		}
	}
	for i := range counters {
		counters[i].countOnce(lists.Map(bySource, func(set []counter) *counter { return &set[i] }))
	}
	return counters
}

// figures holds one rule's counts, indexed by the constants below.
type figures [5]int64

const (
	allHits = iota
	allBytes
	cutHits
	unsureHits    // hits that another rule may have decided
	inheritedHits // hits of deleted rules that this rule may take over
)

func (f *figures) add(more *figures) {
	for i := range f {
		f[i] += more[i]
	}
}

// counter adds up the hits of one rule.
type counter struct {
	// byDay is keyed by days since 1970. Consecutive hits mostly share a day, so day and ofDay cache the last lookup.
	byDay       map[int64]*figures
	day         int64
	ofDay       *figures
	last        int64
	hasCutFlows bool
	// repeats holds the duplicates that [counter.countOnce] has subtracted.
	repeats figures
	// If hasCutFlows is set, peers and ports count only the hits that are cut.
	peers busiest[peer]
	ports busiest[port]
}

func hitsOf(t *flowlog.Tuple) int64 { return max(1, t.Summed) }

func (c *counter) figuresOn(day int64) *figures {
	if day != c.day {
		if c.byDay == nil {
			c.byDay = map[int64]*figures{}
		}
		if c.byDay[day] == nil {
			c.byDay[day] = new(figures)
		}
		c.day = day
		c.ofDay = c.byDay[day]
	}
	return c.ofDay
}

func (c *counter) add(t *flowlog.Tuple, s share) {
	hits := hitsOf(t)
	today := c.figuresOn(t.Time / secondsPerDay)
	today[allHits] += hits
	today[allBytes] += t.Bytes
	c.last = max(c.last, t.Time)
	if s.unsure {
		today[unsureHits] += hits
	}
	if s.cut {
		today[cutHits] += hits
	}
	if c.tallies(s.cut) {
		_, address := ends(t)
		c.peers.add(peerOf(address), hits, t.Bytes)
		c.ports.add(port(t.Protocol)<<16|port(t.DestinationPort), hits, t.Bytes)
	}
}

// tallies reports whether a hit belongs in c.peers and c.ports. The first cut hit resets both, and from then on
// they count only cut hits.
func (c *counter) tallies(isCut bool) bool {
	if isCut && !c.hasCutFlows {
		c.hasCutFlows = true
		c.peers = busiest[peer]{}
		c.ports = busiest[port]{}
	}
	return isCut == c.hasCutFlows
}

// merge adds what another worker has counted for the same rule.
func (c *counter) merge(other *counter) {
	if c.tallies(other.hasCutFlows) {
		c.peers.merge(&other.peers)
		c.ports.merge(&other.ports)
	}
	c.last = max(c.last, other.last)
	for day, counted := range other.byDay {
		c.figuresOn(day).add(counted)
	}
}

// countOnce subtracts duplicates from c. Each part counts one [logSource]'s hits in the hours that several cover.
func (c *counter) countOnce(parts []*counter) {
	for day, counted := range c.byDay {
		for i, sum := range *counted {
			counted[i] = keepLargest(sum, parts, func(part *counter) int64 { return part.figuresOn(day)[i] })
			c.repeats[i] += max(0, sum-counted[i])
		}
	}
	parts = lists.Filter(parts, func(part *counter) bool { return part.hasCutFlows == c.hasCutFlows })
	c.peers.countOnce(lists.Map(parts, func(part *counter) *busiest[peer] { return &part.peers }))
	c.ports.countOnce(lists.Map(parts, func(part *counter) *busiest[port] { return &part.ports }))
}

// keepLargest returns total, minus the sum of the parts, plus the largest part.
func keepLargest[Part any](total int64, parts []Part, sizeOf func(Part) int64) int64 {
	var largest int64
	for _, part := range parts {
		total -= sizeOf(part)
		largest = max(largest, sizeOf(part))
	}
	return max(0, total) + largest // an approximate total may be less than its parts
}

func (c *counter) total() (total figures) {
	for _, counted := range c.byDay {
		total.add(counted)
	}
	return total
}
