package usage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/flowlog"
	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/logfile"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

const (
	fromInternet = "203.0.113.7,10.0.0.4,50000,443,6,I,B"
	fromPrivate  = "10.9.0.1,10.0.0.4,50000,443,6,I,B"
	fromProbe    = "168.63.129.16,10.0.0.4,50000,443,6,I,B"
)

// summary gives each rule as "name verdict hits/cut".
func summary(c Comparison, r Result) string {
	var parts []string
	for _, rule := range c.Before {
		u := r.Rules[rule.Key()]
		parts = append(parts, fmt.Sprintf("%s %s %d/%d", rule.Name, u.Verdict, u.Hits, u.Cut))
	}
	return strings.Join(parts, ", ")
}

func TestVerdicts(t *testing.T) {
	const old, twin = "old In allow tcp * * * 443", "twin In allow tcp * * * 443"
	const oldTag = "old In allow tcp Storage * * 443"
	for name, c := range map[string]struct {
		rules []string
		event event
		want  string
	}{
		"a flow is cut":         {rules: []string{old}, event: event{0, "g", "old", fromInternet}, want: "old used 1/1"},
		"the name has moved on": {rules: []string{old}, event: event{0, "g", "renamed", fromInternet}, want: "old used 1/1"},
		"the name was reused":   {rules: []string{"old In allow tcp * * * 22"}, event: event{0, "g", "old", fromInternet}, want: "old unseen 0/0"},
		"a twin takes over":     {rules: []string{old, twin}, event: event{0, "g", "old", fromInternet}, want: "old used 1/0, twin used 0/0"},
		"a probe passes anyway": {rules: []string{old}, event: event{0, "g", "old", fromProbe}, want: "old used 1/0"},
		"a private peer might be outside the network": {
			rules: []string{old}, event: event{0, "g", "old", fromPrivate}, want: "old used 1/1",
		},
		"the name puts the peer in the network": {
			rules: []string{"old In allow tcp VirtualNetwork * VirtualNetwork 443"}, event: event{0, "g", "old", fromPrivate}, want: "old used 1/0",
		},
		"a router's flow may be for an address outside the network": {
			rules: []string{old, "lan In allow * 10.9.0.0/24 * VirtualNetwork *"}, event: event{0, "g", "old", fromPrivate},
			want: "old used 1/1, lan used 0/0",
		},
		"a flow from the internet is for the network": {
			rules: []string{old, "web In allow * * * VirtualNetwork *"}, event: event{0, "g", "old", fromInternet}, want: "old used 1/0, web used 0/0",
		},
		"a probe is in Internet": {
			rules: []string{"old In allow tcp Internet * * 443", "wall In deny * * * * *"}, event: event{0, "g", "gone", fromProbe},
			want: "old used 1/1, wall used 0/0",
		},
		"unless the log says otherwise": {
			rules: []string{"block In deny tcp Internet * * 443", old, "wall In deny * * * * *"}, event: event{0, "g", "old", fromProbe},
			want: "block unseen 0/0, old used 1/1, wall used 0/0",
		},
		"a newer rule for the probes takes them": {
			rules: []string{"probes In allow tcp AzureLoadBalancer * * 443", old}, event: event{0, "g", "old", fromProbe},
			want: "probes used 1/0, old unseen 0/0",
		},
		"other rules decide all that is logged": {
			rules: []string{"tcp In allow tcp * * * *", "udp In allow udp * * * *", "old In allow * * * * *"},
			event: event{0, "g", "tcp", fromInternet}, want: "tcp used 1/0, udp unseen 0/0, old unknown 0/0",
		},
		"other rules decide only TCP": {
			rules: []string{"tcp In allow tcp * * * *", "old In allow * * * * *"}, event: event{0, "g", "tcp", fromInternet},
			want: "tcp used 1/0, old unseen 0/0",
		},
		"other rules would take over all that is logged": {
			rules: []string{"old In allow * 10.9.0.1 * * *", "tcp In allow tcp * * * *", "udp In allow udp * * * *"},
			event: event{0, "g", "tcp", fromInternet}, want: "old unknown 0/0, tcp used 1/0, udp unseen 0/0",
		},
		"the name puts the peer outside a tag": {
			rules: []string{oldTag, twin}, event: event{0, "g", "twin", fromInternet}, want: "old unseen 0/0, twin used 1/0",
		},
		"a tag's twin takes over": {
			rules: []string{oldTag, "twin In allow tcp storage * * 443"}, event: event{0, "g", "gone", fromInternet},
			want: "old used 1/0, twin used 0/0",
		},
		"a forwarded flow may be for the internet": {
			rules: []string{"old In allow tcp * * Internet 443"}, event: event{0, "g", "old", "10.0.0.9,20.1.2.3,50000,443,6,I,B"}, want: "old used 1/1",
		},
		"a public network's own flow is settled by its name": {
			rules: []string{"old In allow tcp VirtualNetwork * VirtualNetwork 443"},
			event: event{0, "g", "old", "10.0.0.9,20.1.2.3,50000,443,6,I,B"}, want: "old used 1/0",
		},
		"a route may bring a public peer in": {
			rules: []string{"old In allow tcp VirtualNetwork * * 443", "block In deny * * * * *"}, event: event{0, "g", "old", fromInternet},
			want: "old used 1/1, block used 0/0",
		},
		"or the rule was wider then": {
			rules: []string{"narrowed In allow tcp VirtualNetwork * * 443", old}, event: event{0, "g", "narrowed", fromInternet},
			want: "narrowed used 1/0, old used 1/1",
		},
		"a deny rule has allowed nothing": {
			rules: []string{"block In deny tcp Storage * * 443", old}, event: event{0, "g", "block", fromInternet},
			want: "block used 1/0, old used 1/1",
		},
		"another group's log": {rules: []string{old}, event: event{0, "other", "old", fromInternet}, want: "old unknown 0/0"},
		"ICMP is never logged": {
			rules: []string{"old In allow icmp * * * *"}, event: event{0, "g", "x", fromInternet}, want: "old unknown 0/0",
		},
		"the platform's DNS is not within *": {
			rules: []string{"old Out allow * * * * *", "dns Out deny * * * AzurePlatformDNS *"},
			event: event{0, "g", "x", "10.0.0.4,168.63.129.16,50000,53,17,O,D"}, want: "old unseen 0/0, dns used 1/0",
		},
	} {
		change := cleanup("g", c.rules...)
		if got := summary(change, mustReplay(t, inFiles(file(record("A", c.event))), change)[0]); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAProbeFindsThePlatformByTagOrAddress(t *testing.T) {
	logs := inFiles(file(record("A",
		event{0, "g", "x", "10.0.0.4,168.63.129.16,50000,53,17,O,B"},
		event{0, "g", "x", "10.0.0.4,168.63.129.16,50000,54,17,O,B"})))
	for destination, want := range map[string]int64{"AzurePlatformDNS": 1, "168.63.129.16": 2, "AzurePlatformLKM": 0} {
		change := cleanup("g")
		change.Probe = &parseRules("probe Out allow udp * * " + destination + " *")[0]
		if got := mustReplay(t, logs, change)[0].Probe.Hits; got != want {
			t.Errorf("%s: got %d hits, want %d", destination, got, want)
		}
	}
}

func TestNeighboursAcrossAnEdgeAreDecidedApart(t *testing.T) {
	var events []event
	for n := range 20 {
		for _, format := range []string{
			"203.0.113.%d,10.0.0.10,10,10", "203.0.113.10,10.0.0.%d,10,10",
			"203.0.113.10,10.0.0.10,%d,10", "203.0.113.10,10.0.0.10,10,%d", "2001:db8::%x,10.0.0.10,10,10",
		} {
			events = append(events, event{0, "g", "x", fmt.Sprintf(format, n) + ",6,I,B"})
		}
	}
	change := cleanup("g", "old In allow tcp 203.0.113.8/30,2001:db8::8/126 8-11 10.0.0.8/30 8-11")
	if got := summary(change, mustReplay(t, inFiles(file(record("A", events...))), change)[0]); got != "old used 20/20" {
		t.Errorf("got %q, want 4 values of each of 5 fields", got)
	}
}

func TestAFileIsReadAgainOnlyForASecondGroup(t *testing.T) {
	var opened [3]int
	files := []logfile.File{
		file(record("A", event{0, "nic", "x", fromInternet})),
		file(record("A", event{1, "g", "x", "203.0.113.7,10.0.0.4,50000,22,6,I,D"})),
		file(record("B", event{0, "g", "old", fromInternet}, event{0, "", "PlatformRule", fromInternet})),
	}
	for i, f := range files {
		files[i].Open = func(ctx context.Context) (io.ReadCloser, error) {
			opened[i]++
			return f.Open(ctx)
		}
	}
	change := cleanup("g", "old In allow tcp * * * 443")
	if got := summary(change, mustReplay(t, inFiles(files...), change)[0]); got != "old used 2/2" || opened != [3]int{2, 1, 1} {
		t.Errorf("got %q, with the files opened %v times", got, opened)
	}
}

func TestCoverageAndHitsByDay(t *testing.T) {
	hour := func(n int) time.Time { return newYear.Add(time.Duration(n) * time.Hour) }
	logs := inFiles(file(
		record("A", event{5, "g", "old", fromInternet}), // before the period
		record("A", event{12, "g", "old", fromInternet}, event{13, "g", "old", fromProbe}),
		record("B", event{13, "g", "old", fromInternet}, event{70, "g", "old", fromInternet}),
		record("C", event{40, "other", "old", fromInternet}),
	))
	logs.During = nsg.Period{From: hour(12), To: hour(84)}
	got := mustReplay(t, logs, cleanup("g", "old In allow tcp * * * 443", "any In allow * * * * 22"))[0]
	want := Result{
		Coverage: nsg.Coverage{
			Period: logs.During, HoursByDay: []int{2, 0, 1, 0}, Interfaces: 2,
			Omissions: []string{
				"there are no logs for 69 of the 72 hours",
				"some network interfaces have fewer hours than the others: A (2 of 72 hours), B (2 of 72 hours)",
			},
			Gaps: []nsg.Period{{From: hour(14), To: hour(70)}, {From: hour(71), To: hour(84)}},
		},
		Rules: map[string]*nsg.Usage{
			"old": {
				Verdict: nsg.UsageUsed, Reason: "4 flows. The logs cover 3 of 72 hours",
				Hits: 4, Bytes: 400, Cut: 3,
				LastSeen: hour(70), HitsByDay: []int64{3, 0, 1, 0},
				Peers: []nsg.Tally{{Name: "203.0.113.7", Hits: 3, Bytes: 300}},
				Ports: []nsg.Tally{{Name: "tcp/443", Hits: 3, Bytes: 300}},
			},
			"any": {
				Verdict: nsg.UsageUnseen,
				Reason:  "no TCP or UDP flows in the logs, which cover 3 of 72 hours",
			},
		},
	}
	got.Cuts = nil
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestBusiestKeepsAClientAmongScanners(t *testing.T) {
	const scanners, every = 100_000, 100
	var b busiest[port]
	for i := range port(scanners) {
		b.add(1000+i, 1, 0)
		// The client comes late, when the table is long full.
		if i >= scanners/2 && i%every == 0 {
			b.add(flowlog.TCP<<16|443, 1, 0)
		}
	}
	const hits = scanners / 2 / every
	top := b.top()[0]
	if top.Name != "tcp/443" || top.Hits > hits || top.Hits < hits-2*(scanners+hits)/maxKeys ||
		!b.approximate || len(b.entries) > maxKeys {
		t.Errorf("got %+v of %d keys, want about %d hits", top, len(b.entries), hits)
	}
}

func TestBusiestKeepsOneLargeTransferAmongScanners(t *testing.T) {
	var b busiest[port]
	b.add(flowlog.TCP<<16|21, 1, 8_600_000)
	for i := range port(100_000) {
		b.add(flowlog.UDP<<16+i, 2, 120)
	}
	if top, want := b.top()[0], (nsg.Tally{Name: "tcp/21", Hits: 1, Bytes: 8_600_000}); top != want {
		t.Errorf("got %+v, want %+v", top, want)
	}
}

// fakeStore has one flow log for all groups, with a blob and some sums.
type fakeStore struct {
	logging nsg.Logging
	blob    string
	sums    []nsg.FlowSum
	err     error
}

func (s fakeStore) Logging(context.Context, nsg.Group) (nsg.Logging, error) { return s.logging, nil }

func (s fakeStore) LogBlobs(_ context.Context, log nsg.FlowLog, _ nsg.Period) ([]nsg.LogBlob, error) {
	if log.ID == "/silent" {
		return nil, nil
	}
	if log.ID == "/stopped" {
		return []nsg.LogBlob{{URL: "https://blob", Hour: newYear.Add(-24 * time.Hour)}}, nil
	}
	return []nsg.LogBlob{{URL: "https://blob", Hour: newYear}}, nil
}

func (s fakeStore) OpenLogBlob(context.Context, nsg.LogBlob) (io.ReadCloser, error) {
	return io.NopCloser(strings.NewReader(s.blob)), s.err
}

func (s fakeStore) FlowSums(context.Context, nsg.FlowLog, nsg.Period) ([]nsg.FlowSum, error) {
	return s.sums, s.err
}

func TestLogsFromAzure(t *testing.T) {
	storage, analytics := nsg.FlowLog{ID: "/log"}, nsg.FlowLog{ID: "/log", Workspace: "w"}
	sum := func(group, source string, port uint16) nsg.FlowSum {
		from, _ := netip.ParseAddr(source)
		return nsg.FlowSum{
			Flow: nsg.Flow{
				Direction: nsg.Inbound, Protocol: nsg.TCP,
				Source: from, Destination: netip.MustParseAddr("10.0.0.4"), DestinationPort: port,
			},
			Interface: "A", Group: idOf(group), Access: nsg.Allow, Hits: 7, Hours: 1, Last: newYear.Add(time.Minute),
		}
	}
	store := fakeStore{
		blob: document(record("A", event{0, "g", "old", fromPrivate})),
		// The second lacks its source, and like the first, its source port.
		sums: []nsg.FlowSum{sum("nic", "203.0.113.7", 443), sum("g", "", 22)},
	}
	during := nsg.Period{From: newYear.Add(-time.Hour), To: newYear.Add(time.Hour)}
	change := cleanup("g", "old In allow tcp * * * 443", "old-ssh In allow tcp 198.51.100.0/24 1024-65535 * 22")
	for name, c := range map[string]struct {
		logging    nsg.Logging
		from, want string
	}{
		"storage":   {logging: nsg.Logging{Logs: []nsg.FlowLog{storage}}, want: "old used 1/1, old-ssh unseen 0/0"},
		"analytics": {logging: nsg.Logging{Logs: []nsg.FlowLog{analytics}}, want: "old used 7/7, old-ssh used 7/7"},
		"storage by choice": {
			logging: nsg.Logging{Logs: []nsg.FlowLog{analytics}}, from: FromStorage, want: "old used 1/1, old-ssh unseen 0/0",
		},
		"the peer is in the address space": {
			logging: nsg.Logging{Logs: []nsg.FlowLog{storage}, AddressSpace: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}},
			want:    "old used 1/0, old-ssh unseen 0/0",
		},
		"a blind spot": {
			logging: nsg.Logging{Logs: []nsg.FlowLog{storage}, BlindSpots: []string{"x"}}, want: "old used 1/1, old-ssh unknown 0/0",
		},
		"a silent log": {
			logging: nsg.Logging{Logs: []nsg.FlowLog{storage, {ID: "/silent"}}}, want: "old used 1/1, old-ssh unknown 0/0",
		},
		"a log that has stopped": {
			logging: nsg.Logging{Logs: []nsg.FlowLog{storage, {ID: "/stopped"}}}, want: "old used 1/1, old-ssh unknown 0/0",
		},
		"no log": {logging: nsg.Logging{}, want: "old unknown 0/0, old-ssh unknown 0/0"},
	} {
		store.logging = c.logging
		// The second group shares the log, which must not count twice.
		results := mustReplay(t, Logs{Store: store, From: c.from, During: during}, change, cleanup("second"))
		if got := summary(change, results[0]); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}

	store.err = errors.New("forbidden")
	for _, log := range []nsg.FlowLog{storage, analytics} {
		store.logging.Logs = []nsg.FlowLog{log}
		if _, err := Replay(t.Context(), []Comparison{change}, Logs{Store: store}); !errors.Is(err, store.err) {
			t.Errorf("%+v cannot be read, and got %v", log, err)
		}
	}
	store.logging.Logs = []nsg.FlowLog{storage}
	_, err := Replay(t.Context(), []Comparison{change}, Logs{Store: store, From: FromAnalytics})
	if !strings.Contains(nsg.Hint(err), "--usage-from") {
		t.Errorf("Traffic Analytics is off, and got %v", err)
	}
}

// The logs show the subnet's group on A only, and credit B's flow to B's own group.
func TestAFlowCountsForAGroupThatOnlyAzureKnowsOnItsInterface(t *testing.T) {
	store := fakeStore{blob: document(
		record("A", event{0, "subnet", "x", "203.0.113.7,10.0.0.5,50000,22,6,I,D"}),
		record("B", event{0, "nic", "web", fromInternet}))}
	change := cleanup("subnet", "old In allow tcp * * * 443")
	for interfaces, want := range map[string]string{"A": "old unseen 0/0", "A B B": "old used 1/1"} {
		store.logging = nsg.Logging{Logs: []nsg.FlowLog{{ID: "/log"}}}
		for mac := range strings.FieldsSeq(interfaces) {
			store.logging.Interfaces = append(store.logging.Interfaces, nsg.Interface{MAC: mac})
		}
		if got := summary(change, mustReplay(t, Logs{Store: store}, change)[0]); got != want {
			t.Errorf("on %s: got %q, want %q", interfaces, got, want)
		}
	}
}

// Where a rule is as it was, the replay must agree with Azure's own attribution.
func TestReplayAgreesWithRecordingsOfAzure(t *testing.T) {
	dir := os.Getenv("NSGTIDY_PUBLIC_DATA")
	if dir == "" {
		t.Skip("NSGTIDY_PUBLIC_DATA is not set")
	}
	for name, rule := range map[string]string{
		"flow-v1-nsg.json":  "HTTP In allow tcp * * * 80",
		"flow-v2-nsg.json":  "SSH In allow tcp * * * 22",
		"flow-v4-nic.json":  "AllowInternetOutBound Out allow * * * Internet *",
		"flow-v4-vnet.json": "MicrosoftDefenderForCloud-JITRule_2017955537_88ABE006EA9C4130BF9065D4405169C7 In deny * * * * 3389",
	} {
		found, err := logfile.Find(t.Context(), flowlog.Kind, []string{filepath.Join(dir, "evidence", name)}, nil)
		if err != nil {
			t.Fatal(err)
		}
		files := found.Files
		change := Comparison{Before: parseRules(rule)}
		credited := make(chan flowlog.Batch, 1000)
		collect := func(_ int, r flowlog.Record) {
			for _, b := range r.Batches {
				if b.Rule == change.Before[0].Name {
					credited <- flowlog.Batch{Group: b.Group, Tuples: slices.Clone(b.Tuples)}
				}
			}
		}
		if err := flowlog.Read(t.Context(), files, func() flowlog.Handler { return collect }, func(int) {}); err != nil {
			t.Fatal(err)
		}
		close(credited)
		want := 0
		for b := range credited {
			change.Group.ID, _ = nsg.ParseID(b.Group)
			want += len(b.Tuples)
		}
		if got := mustReplay(t, inFiles(files...), change)[0].Rules[change.Before[0].Key()].Hits; want == 0 || got != int64(want) {
			t.Errorf("%s: got %d hits, and Azure credits %d", name, got, want)
		}
	}
}
