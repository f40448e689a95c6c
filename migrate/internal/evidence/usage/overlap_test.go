package usage

import (
	"context"
	"fmt"
	"io"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/logfile"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// client is an allowed flow of 100 bytes to port 443, from 203.0.113.PEER.
type client struct {
	mac        string
	hour, peer int
}

func (c client) inNetworkLog() string {
	return record(c.mac, event{hour: c.hour, group: "g", rule: "old", text: fmt.Sprintf("203.0.113.%d,10.0.0.4,50000,443,6,I,B", c.peer)})
}

func (c client) inNSGLog() string {
	at := newYear.Add(time.Duration(c.hour) * time.Hour)
	return fmt.Sprintf(`{"time":%q,"category":"NetworkSecurityGroupFlowEvent","resourceId":%q,"properties":{"flows":[{"rule":"UserRule_old",`+
		`"flows":[{"mac":%q,"flowTuples":["%d,203.0.113.%d,10.0.0.4,50000,443,T,I,A,E,1,60,1,40"]}]}]}}`,
		at.Format(time.RFC3339), idOf("g"), c.mac, at.Unix(), c.peer)
}

func usageOfOld(t fataler, logs Logs) *nsg.Usage {
	return mustReplay(t, logs, cleanup("g", "old In allow tcp * * * 443"))[0].Rules["old"]
}

func TestAFlowThatTwoLogsRecordCountsOnce(t *testing.T) {
	a := client{mac: "A", peer: 1}
	for _, c := range []struct {
		name               string
		networkLog, nsgLog []client
		hits               int64
		peers, timesOpened int
	}{
		{name: "the same flows", networkLog: []client{a, a}, nsgLog: []client{a, a}, hits: 2, peers: 1, timesOpened: 4},
		{name: "one log is filtered", networkLog: []client{a}, nsgLog: []client{a, {mac: "A", peer: 2}}, hits: 2, peers: 2, timesOpened: 4},
		{name: "one log follows the other", networkLog: []client{{mac: "A", hour: 1, peer: 1}}, nsgLog: []client{a}, hits: 2, peers: 1, timesOpened: 2},
		{name: "another interface", networkLog: []client{{mac: "B", peer: 1}}, nsgLog: []client{a}, hits: 2, peers: 1, timesOpened: 2},
		{
			name: "they overlap in one hour", hits: 3, peers: 1, timesOpened: 4,
			networkLog: []client{{mac: "A", hour: 1, peer: 1}, {mac: "A", hour: 2, peer: 1}}, nsgLog: []client{a, {mac: "A", hour: 1, peer: 1}},
		},
	} {
		files := twoLogs(c.networkLog, c.nsgLog)
		opened := make(chan bool, 10)
		for i, f := range files {
			files[i].Open = func(ctx context.Context) (io.ReadCloser, error) {
				opened <- true
				return f.Open(ctx)
			}
		}
		u := usageOfOld(t, inFiles(files...))
		if u.Hits != c.hits || u.Cut != c.hits || u.Bytes != 100*c.hits || len(u.Peers) != c.peers || u.Ports[0].Hits != c.hits || len(opened) != c.timesOpened {
			t.Errorf("%s: got %+v, with files opened %d times", c.name, u, len(opened))
		}
	}
}

func twoLogs(networkLog, nsgLog []client) []logfile.File {
	var records [2][]string
	for _, c := range networkLog {
		records[0] = append(records[0], c.inNetworkLog())
	}
	for _, c := range nsgLog {
		records[1] = append(records[1], c.inNSGLog())
	}
	return []logfile.File{file(records[0]...), file(records[1]...)}
}

func TestASecondLogNeverTakesAHitOrAPeerAway(t *testing.T) {
	clients := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) client {
		return client{
			mac:  rapid.SampledFrom([]string{"A", "B"}).Draw(t, "mac"),
			hour: rapid.SampledFrom([]int{0, 1, 30}).Draw(t, "hour"), peer: rapid.IntRange(1, 4).Draw(t, "peer"),
		}
	}), 1, 8)
	rapid.Check(t, func(t *rapid.T) {
		first := clients.Draw(t, "first")
		second := clients.Draw(t, "second")
		both := usageOfOld(t, inFiles(twoLogs(first, second)...))
		hitsOfPeer := map[string]int64{}
		for _, peer := range both.Peers {
			hitsOfPeer[peer.Name] = peer.Hits
		}
		for _, alone := range []*nsg.Usage{usageOfOld(t, inFiles(twoLogs(first, nil)...)), usageOfOld(t, inFiles(twoLogs(nil, second)...))} {
			for _, peer := range alone.Peers {
				if both.Cut < alone.Cut || hitsOfPeer[peer.Name] < peer.Hits {
					t.Fatalf("one log gives %+v, and both give %+v", alone, both)
				}
			}
		}

		if both.Hits+both.Repeats != int64(len(first)+len(second)) || both.CutRepeats != both.Repeats ||
			strings.HasPrefix(both.Reason, "at least ") != (both.Repeats > 0) || both.Approximate != (both.Repeats > 0) {
			t.Fatalf("%d and %d flows give %+v", len(first), len(second), both)
		}

		// A log that holds only some of the other's flows changes no count.
		bounds := cmpopts.IgnoreFields(nsg.Usage{}, "Reason", "Repeats", "CutRepeats", "Approximate")
		some := first[:rapid.IntRange(1, len(first)).Draw(t, "some")]
		if diff := cmp.Diff(usageOfOld(t, inFiles(twoLogs(first, nil)...)), usageOfOld(t, inFiles(twoLogs(first, some)...)), bounds); diff != "" {
			t.Fatal(diff)
		}
	})
}

// splitStore has sums for a log with a workspace, and a blob for any other log.
type splitStore struct{ fakeStore }

func (s splitStore) LogBlobs(ctx context.Context, log nsg.FlowLog, during nsg.Period) ([]nsg.LogBlob, error) {
	if log.Workspace != "" {
		return nil, nil
	}
	return s.fakeStore.LogBlobs(ctx, log, during)
}

func TestAWorkspaceCountsOnceBesideAnotherLog(t *testing.T) {
	clients := []client{{mac: "A", peer: 1}, {mac: "A", hour: 1, peer: 1}, {mac: "A", hour: 2, peer: 1}}
	store := splitStore{fakeStore{
		blob: document(clients[0].inNSGLog(), clients[1].inNSGLog()),
		sums: []nsg.FlowSum{{
			Flow: nsg.Flow{
				Direction: nsg.Inbound, Protocol: nsg.TCP, DestinationPort: 443,
				Source: netip.MustParseAddr("203.0.113.1"), Destination: netip.MustParseAddr("10.0.0.4"),
			},
			Interface: "A", Group: idOf("g"), Access: nsg.Allow, Hits: 3, Bytes: 300, Hours: 0b111, Last: newYear.Add(2 * time.Hour),
		}},
	}}
	workspace := nsg.FlowLog{ID: "new", Workspace: "w"}
	for _, c := range []struct {
		name  string
		logs  []nsg.FlowLog
		files []logfile.File
	}{
		{name: "alone", logs: []nsg.FlowLog{workspace}},
		{name: "an NSG flow log in storage", logs: []nsg.FlowLog{workspace, {ID: "old", Target: strings.ToUpper(idOf("g").String())}}},
		{name: "the same log as a file", logs: []nsg.FlowLog{workspace}, files: twoLogs(clients, nil)},
	} {
		store.logging.Logs = c.logs
		u := usageOfOld(t, Logs{Store: store, Files: c.files, During: nsg.Period{From: newYear, To: newYear.Add(3 * time.Hour)}})
		if u.Hits != 3 || u.Bytes != 300 || u.Peers[0].Hits != 3 {
			t.Errorf("%s: got %+v", c.name, u)
		}
	}
}
