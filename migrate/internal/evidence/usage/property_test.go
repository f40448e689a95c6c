package usage

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/logfile"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// The model works on the rules' text, tries every combination of what the log
// leaves open, and takes the first rule that matches. It shares no code with the replay.

type modelFlow struct {
	nic, group, rule string
	inbound, allowed bool
	// moved takes a public peer into the network, and a probe out of its other tags.
	moved                bool
	protocol, own, peer  string
	sourcePort, destPort int
}

func (f modelFlow) event() event {
	source, destination, direction, state := f.own, f.peer, "O", "D"
	if f.inbound {
		source, destination, direction = f.peer, f.own, "I"
	}
	if f.allowed {
		state = "B"
	}
	number := map[string]string{"tcp": "6", "udp": "17"}[f.protocol]
	return event{0, f.group, f.rule,
		fmt.Sprintf("%s,%s,%d,%d,%s,%s,%s", source, destination, f.sourcePort, f.destPort, number, direction, state)}
}

var modelDefaults = []string{
	"AllowVnetInBound In allow * VirtualNetwork * VirtualNetwork *",
	"AllowAzureLoadBalancerInBound In allow * AzureLoadBalancer * * *",
	"DenyAllInBound In deny * * * * *",
	"AllowVnetOutBound Out allow * VirtualNetwork * VirtualNetwork *",
	"AllowInternetOutBound Out allow * * * Internet *",
	"DenyAllOutBound Out deny * * * * *",
}

// modelWorlds counts the combinations of seven facts: whether each end is in the
// virtual network, and in each of two tags, and whether a moved probe is in the internet.
const modelWorlds = 1 << 7

func (f modelFlow) inNetwork(isPeer bool, world int) bool {
	isProbe := f.peer == "168.63.129.16"
	peerIsPrivate := netip.MustParseAddr(f.peer).IsPrivate()
	switch {
	case f.peer == f.own:
		return true
	case !isPeer:
		return f.inbound && !peerIsPrivate || world>>6&1 != 0
	case peerIsPrivate || isProbe && f.moved:
		return world&1 != 0
	}
	return isProbe || f.moved
}

func (f modelFlow) inAddresses(list string, isPeer bool, world int) bool {
	address, bit := f.own, 1
	if isPeer {
		address, bit = f.peer, 3
	}
	probe, private := address == "168.63.129.16", netip.MustParseAddr(address).IsPrivate()
	return slices.ContainsFunc(strings.Split(list, ","), func(v string) bool {
		switch v {
		case "*":
			return true
		case "VirtualNetwork":
			return f.inNetwork(isPeer, world)
		case "AzureLoadBalancer":
			return probe
		case "Internet":
			return !private && (!f.moved || probe && world>>5&1 != 0)
		case "Storage":
			return world>>bit&1 != 0
		case "Sql":
			return world>>(bit+1)&1 != 0
		}
		return netip.MustParsePrefix(v).Contains(netip.MustParseAddr(address))
	})
}

func inPorts(list string, port int) bool {
	return slices.ContainsFunc(strings.Split(list, ","), func(v string) bool {
		from, to, isRange := strings.Cut(v, "-")
		first, _ := strconv.Atoi(from)
		last, _ := strconv.Atoi(to)
		return v == "*" || port == first || isRange && first <= port && port <= last
	})
}

func (f modelFlow) firstMatch(rules [][]string, world int) (name, access string) {
	for _, r := range rules {
		if f.inbound == (r[1] == "In") && (r[3] == "*" || r[3] == f.protocol) &&
			inPorts(r[5], f.sourcePort) && inPorts(r[7], f.destPort) &&
			f.inAddresses(r[4], f.inbound, world) && f.inAddresses(r[6], !f.inbound, world) {
			return r[0], r[2]
		}
	}
	panic("the default rules match everything")
}

type modelCount struct{ hits, cut int64 }

func model(group string, before, after []string, flows []modelFlow) map[string]modelCount {
	split := func(lines []string) (rules [][]string) {
		for _, line := range slices.Concat(lines, modelDefaults) {
			rules = append(rules, strings.Fields(line))
		}
		return rules
	}
	today, later, counts := split(before), split(after), map[string]modelCount{}
	for _, f := range flows {
		onInterface := slices.ContainsFunc(flows, func(o modelFlow) bool { return o.nic == f.nic && o.group == group })
		if f.group != group && (!f.allowed || !onInterface) {
			continue
		}
		// A name counts if its rule could have given that verdict.
		agrees := func(name string) bool {
			return slices.ContainsFunc(today, func(r []string) bool { return r[0] == name && f.allowed == (r[2] == "allow") })
		}
		// outcomes has each rule that may decide, and whether its flow may be cut.
		outcomes := func(f modelFlow) map[string]bool {
			cuts := map[string]bool{}
			for world := range modelWorlds {
				name, was := f.firstMatch(today, world)
				_, will := f.firstMatch(later, world)
				cuts[name] = cuts[name] || was == "allow" && will == "deny"
			}
			return cuts
		}
		cuts := outcomes(f)
		if f.group == group && agrees(f.rule) {
			f.moved = true
			movedCut, possibleIfMoved := outcomes(f)[f.rule]
			if cut, possible := cuts[f.rule]; possible {
				cuts = map[string]bool{f.rule: cut}
			} else if possibleIfMoved {
				maps.DeleteFunc(cuts, func(name string, _ bool) bool { return !agrees(name) })
				cuts[f.rule] = movedCut
			}
		}
		for name, cut := range cuts {
			c := counts[name]
			if c.hits++; cut {
				c.cut++
			}
			counts[name] = c
		}
	}
	return counts
}

func TestReplayAgreesWithFirstMatch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pick := func(words string) string { return rapid.SampledFrom(strings.Fields(words)).Draw(t, "") }
		port := func() int { return rapid.SampledFrom([]int{0, 79, 80, 81, 90, 91, 65535}).Draw(t, "") }
		rules := func(prefix string, most int) (lines []string) {
			const addresses = "* * * VirtualNetwork Internet AzureLoadBalancer Storage Sql Storage,Sql 10.0.0.4/32 " +
				"10.0.0.0/24,Sql 203.0.113.0/25 0.0.0.0/0 2001:db8::/32"
			for i := range rapid.IntRange(0, most).Draw(t, "") {
				lines = append(lines, strings.Join([]string{
					prefix + strconv.Itoa(i), pick("In In Out"), pick("allow allow deny"), pick("* tcp udp"),
					pick(addresses), pick("* * * 80-90"), pick(addresses), pick("* * 80 80-90 0-79,91-65535"),
				}, " "))
			}
			return lines
		}
		before := rules("r", 6)
		after := slices.DeleteFunc(slices.Clone(before), func(string) bool { return rapid.Bool().Draw(t, "") })
		after = slices.Insert(after, rapid.IntRange(0, len(after)).Draw(t, ""), rules("new", 1)...)

		var flows []modelFlow
		var files []logfile.File
		for range rapid.IntRange(1, 4).Draw(t, "") {
			var records []string
			for range rapid.IntRange(1, 4).Draw(t, "") {
				nic, events := pick("A B"), []event{}
				for range rapid.IntRange(1, 6).Draw(t, "") {
					f := modelFlow{
						nic: nic, group: pick("one one two other"), rule: pick("r0 r1 r2 gone AllowVnetInBound"),
						inbound: pick("in in out") == "in", allowed: pick("A A D") == "A",
						protocol: pick("tcp udp"), own: pick("10.0.0.4 10.0.0.5"), sourcePort: port(), destPort: port(),
						peer: pick("10.0.0.4 10.0.0.255 10.0.1.0 203.0.113.127 203.0.113.128 168.63.129.16 2001:db8::1"),
					}
					flows, events = append(flows, f), append(events, f.event())
				}
				records = append(records, record(nic, events...))
			}
			files = append(files, file(records...))
		}

		groups := []string{"one", "two"}
		var changes []Comparison
		for _, name := range groups {
			changes = append(changes,
				Comparison{Group: nsg.Group{ID: idOf(name)}, Before: parseRules(before...), After: parseRules(after...)})
		}
		for i, result := range mustReplay(t, inFiles(files...), changes...) {
			want := model(groups[i], before, after, flows)
			for name, u := range result.Rules {
				if got := (modelCount{u.Hits, u.Cut}); got != want[name] {
					t.Fatalf("%s in %s: got %+v, want %+v", name, groups[i], got, want[name])
				}
			}
			for _, c := range result.Cuts {
				if c.Usage.Cut != want[c.Rule.Name].cut {
					t.Fatalf("%s: %d are cut, want %+v", c.Rule.Name, c.Usage.Cut, want[c.Rule.Name])
				}
				delete(want, c.Rule.Name)
			}
			for name, c := range want {
				if c.cut > 0 {
					t.Fatalf("the cut of %s is not reported", name)
				}
			}
		}
	})
}
