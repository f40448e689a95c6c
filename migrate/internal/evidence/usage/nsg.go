package usage

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Change is an NSG's custom rules, today and as they will be.
type Change struct {
	// Group needs only its ID. With more, [Store.Logging] has less to read.
	Group         nsg.Group
	Before, After []nsg.Rule
	// Later, unless it is nil, is what After will become once its passing rules
	// are gone. A flow of a deleted rule is also cut if it is denied then.
	Later []nsg.Rule
	// Probe, if set, is a rule that is not in the NSG. The flows that it
	// matches are counted too.
	Probe *nsg.Rule
	// Restored, if set, are the rules that After has and Before lacks. Only their
	// hits are counted then: the flows that they would have decided otherwise.
	Restored []RestoredRule
}

// RestoredRule is a rule of a backup.
type RestoredRule struct {
	nsg.Rule
	Deleted time.Time
}

// nsgReplay is one NSG with its change, prepared for the replay.
type nsgReplay struct {
	Change
	number int32
	// logging is nil unless Azure was asked.
	logging *nsg.Logging
	// These are the custom rules in order, and then the default rules. later may be nil.
	before, after, later    []nsg.Rule
	indexBefore, indexAfter map[string]int
	network                 nsg.Addresses
	edges                   edges
	// lastLogged is the time of the latest flow on the NSG's interfaces, in seconds since 1970.
	lastLogged int64
	// space is made when the results first need the solver.
	space *traffic.Space

	// counters has one for each rule of before, one for the probe, and one for each
	// restored rule. It is filled by [nsgReplay.sumUp].
	counters []counter
	// partial holds the sets of counters that no worker is adding to. Workers that
	// meet in one NSG each get a set, and do not wait for each other.
	partial [][]counter
	mu      sync.Mutex
}

func newNSGReplay(c Change, number int, logging *nsg.Logging) *nsgReplay {
	g := &nsgReplay{Change: c, number: int32(number), logging: logging}
	g.before, g.indexBefore = withDefaults(c.Before)
	g.after, g.indexAfter = withDefaults(c.After)
	if c.Later != nil {
		g.later, _ = withDefaults(c.Later)
	}
	if logging != nil {
		var prefixes []string
		for _, p := range logging.AddressSpace {
			prefixes = append(prefixes, p.Masked().String())
		}
		g.network = nsg.ParseAddresses(prefixes...)
	}
	all := slices.Concat(c.Before, c.After, c.Later)
	if c.Probe != nil {
		all = append(all, *c.Probe)
	}
	g.edges = newEdges(all, g.network)
	return g
}

// withDefaults returns the rules in order with the default rules behind them, and
// the index of each name. A custom rule hides a default rule of the same name.
func withDefaults(custom []nsg.Rule) ([]nsg.Rule, map[string]int) {
	rules := slices.Concat(custom, traffic.Defaults())
	slices.SortStableFunc(rules[:len(custom)], nsg.Compare)
	index := make(map[string]int, len(rules))
	for i, r := range slices.Backward(rules) {
		index[r.Key()] = i
	}
	return rules, index
}

func (g *nsgReplay) probeCounter() int { return len(g.before) }

func (g *nsgReplay) restoredCounter(i int) int { return g.probeCounter() + 1 + i }

func (g *nsgReplay) borrow() []counter {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.partial) == 0 {
		return make([]counter, g.restoredCounter(len(g.Restored)))
	}
	counters := g.partial[0]
	g.partial = slices.Delete(g.partial, 0, 1)
	return counters
}

func (g *nsgReplay) giveBack(counters []counter) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.partial = append(g.partial, counters)
}

// sumUp merges the workers' counters, once all workers have ended.
func (g *nsgReplay) sumUp() {
	g.counters = g.borrow()
	for _, other := range g.partial {
		for i := range other {
			g.counters[i].merge(&other[i])
		}
	}
	g.partial = nil
}

// ruleNamed returns the index of a rule in before, or -1.
func (g *nsgReplay) ruleNamed(name string) int32 {
	if i, ok := g.indexBefore[strings.ToLower(name)]; ok {
		return int32(i)
	}
	return -1
}

// guid returns the NSG's resourceGuid, or "" if that is not known.
func (g *nsgReplay) guid() string {
	if g.logging != nil && g.logging.GUID != "" {
		return g.logging.GUID
	}
	return g.Group.GUID
}

// groupIndex finds NSGs by what logs call them. Its keys are in lower case: a
// GUID, or "resource group/name", since an export may lack the subscription.
type groupIndex map[string][]*nsgReplay

func indexKey(id nsg.ID) string { return strings.ToLower(id.ResourceGroup + "/" + id.Name) }

func (index groupIndex) add(g *nsgReplay) {
	for _, key := range []string{indexKey(g.Group.ID), strings.ToLower(g.guid())} {
		if key != "" {
			index[key] = append(index[key], g)
		}
	}
}

func (index groupIndex) find(logged string) []*nsgReplay {
	id, err := nsg.ParseID(logged)
	if err != nil {
		return index[strings.ToLower(logged)]
	}
	isElsewhere := func(g *nsgReplay) bool { return !g.Group.ID.Matches(id) }
	return slices.DeleteFunc(slices.Clone(index[indexKey(id)]), isElsewhere)
}
