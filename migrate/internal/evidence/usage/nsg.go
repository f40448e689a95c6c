package usage

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Comparison is an NSG's custom rules, today and as they will be.
type Comparison struct {
	// Group needs only its ID. With more, [Store.Logging] has less to read.
	Group         nsg.Group
	Before, After []nsg.Rule
	// Later, unless it is nil, is After without the rules that come and go, such as another
	// controller's. A flow of a deleted rule is also cut if Later denies it.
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
	Comparison
	number int32
	// logging is zero unless Azure was asked.
	logging nsg.Logging
	// Each of these lists has the custom rules in order, and then the default rules. later may be nil.
	before, after, later    []nsg.Rule
	indexBefore, indexAfter map[string]int
	network                 nsg.Addresses
	edges                   edges
	// space is the solver's workspace. It is nil until a result needs it.
	space *traffic.Space

	// all counts every hit, repeats too. shared has each source's hits in the hours that several sources cover.
	all    ledger
	shared [sourceCount]ledger
	// interfaces has the hours of each of the NSG's interfaces, by MAC address, and lastLogged is
	// the time of their latest flow, in seconds since 1970. Both are set after the readings.
	interfaces map[string]hourSet
	lastLogged int64
}

func newNSGReplay(c Comparison, number int, logging nsg.Logging) *nsgReplay {
	g := &nsgReplay{Comparison: c, number: int32(number), logging: logging, interfaces: map[string]hourSet{}}
	g.Group.GUID = cmp.Or(logging.GUID, c.Group.GUID)
	g.before, g.indexBefore = withDefaults(c.Before)
	g.after, g.indexAfter = withDefaults(c.After)
	if c.Later != nil {
		g.later, _ = withDefaults(c.Later)
	}
	g.network = nsg.ParseAddresses(lists.Map(logging.AddressSpace, func(p netip.Prefix) string {
		return p.Masked().String()
	})...)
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

// counterCount is the size of a set of counters: one for each rule of before,
// then one for the probe, then one for each restored rule.
func (g *nsgReplay) counterCount() int { return g.restoredCounter(len(g.Restored)) }

func (g *nsgReplay) probeCounter() int { return len(g.before) }

func (g *nsgReplay) restoredCounter(i int) int { return g.probeCounter() + 1 + i }

// noRule is the index of a logged rule that the NSG does not have.
const noRule = -1

// ruleNamed returns the index of a rule in before.
func (g *nsgReplay) ruleNamed(name string) int {
	if i, exists := g.indexBefore[strings.ToLower(name)]; exists {
		return i
	}
	return noRule
}

// nsgIndex finds NSGs by what logs call them. Its keys are in lower case: a
// GUID, or "resource group/name", since an export may lack the subscription.
type nsgIndex map[string][]*nsgReplay

func indexKey(id nsg.ID) string { return strings.ToLower(id.ResourceGroup + "/" + id.Name) }

func (index nsgIndex) add(g *nsgReplay) {
	for _, key := range lists.Without([]string{indexKey(g.Group.ID), strings.ToLower(g.Group.GUID)}, "") {
		index[key] = append(index[key], g)
	}
}

func (index nsgIndex) find(logged string) []*nsgReplay {
	id, err := nsg.ParseID(logged)
	if err != nil {
		return index[strings.ToLower(logged)]
	}
	return lists.Filter(index[indexKey(id)], func(g *nsgReplay) bool { return g.Group.ID.Matches(id) })
}
