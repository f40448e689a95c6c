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

// Comparison holds an NSG's custom rules before and after a change.
type Comparison struct {
	// Group needs only its ID. If the other fields are set, [Store.Logging] has less to read from Azure.
	Group         nsg.Group
	Before, After []nsg.Rule
	// Later, if not nil, is After without the rules that may disappear, such as a controller's. A deleted rule's
	// flow also counts as cut if these rules deny it.
	Later []nsg.Rule
	// Probe, if set, is a rule outside the NSG that describes traffic of interest. The flows that it matches are
	// counted too.
	Probe *nsg.Rule
	// Restored, if set, lists the rules that a restore adds to Before. Only their hits are counted then: the logged
	// flows whose verdict they would have reversed.
	Restored []RestoredRule
}

// RestoredRule is a rule from a backup, with the time of its deletion.
type RestoredRule struct {
	nsg.Rule
	Deleted time.Time
}

// nsgReplay is one NSG with its change, prepared for the replay.
type nsgReplay struct {
	Comparison
	number int32
	// logging is zero if the replay has no [Store].
	logging nsg.Logging
	// Each of these lists has the custom rules in order, and then the default rules. later may be nil.
	before, after, later    []nsg.Rule
	indexBefore, indexAfter map[string]int
	network                 nsg.Addresses
	edges                   edges
	// space is the solver's state. It is nil until a result needs it.
	space *traffic.Space

	// all counts every hit, including duplicates. shared counts each [logSource]'s hits in the hours that several
	// log sources cover.
	all    ledger
	shared [sourceCount]ledger
	// interfaces maps the MAC address of each of the NSG's interfaces to its logged hours. lastLogged is the time of
	// their latest flow, in seconds since 1970. Both are set after the second pass.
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

// withDefaults returns the sorted custom rules followed by the default rules, and a map from rule key to index.
// If a custom and a default rule share a name, the map has the custom rule.
func withDefaults(custom []nsg.Rule) ([]nsg.Rule, map[string]int) {
	rules := slices.Concat(custom, traffic.Defaults())
	slices.SortStableFunc(rules[:len(custom)], nsg.Compare)
	index := make(map[string]int, len(rules))
	for i, r := range slices.Backward(rules) {
		index[r.Key()] = i
	}
	return rules, index
}

// counterCount returns the size of a set of counters: one for each rule in g.before, then one for the probe,
// then one for each restored rule.
func (g *nsgReplay) counterCount() int { return g.restoredCounter(len(g.Restored)) }

func (g *nsgReplay) probeCounter() int { return len(g.before) }

func (g *nsgReplay) restoredCounter(i int) int { return g.probeCounter() + 1 + i }

// noRule is the index of a logged rule that the NSG does not have.
const noRule = -1

// ruleNamed returns the index of the named rule in g.before, or noRule.
func (g *nsgReplay) ruleNamed(name string) int {
	if i, exists := g.indexBefore[strings.ToLower(name)]; exists {
		return i
	}
	return noRule
}

// nsgIndex finds NSGs by the id or GUID in a log. Its keys are in lower case: a GUID, or "resource group/name",
// since an export may lack the subscription.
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
