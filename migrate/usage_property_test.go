package migrate_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// logCell is one hour of one interface, counted back from now.
type logCell struct {
	mac      string
	hoursAgo int
}

// cellStore is a day of logs for two machines. An old log has the hours before
// switchedAt, and a new log the rest. Only the cell named client has a flow
// that the orphan nodeports alone allows.
type cellStore struct {
	now        time.Time
	client     logCell
	switchedAt int
	analytics  bool
	// These say what has been taken away. A deleted log is not even listed, and a forbidden one cannot be read.
	deleted, forbidden map[string]bool
	lostCells          map[logCell]bool
	lostInWorkspace    map[int]bool
	lostInStorage      map[int]bool
}

func (s cellStore) logOf(c logCell) string {
	if c.hoursAgo > s.switchedAt {
		return "old"
	}
	return "new"
}

func (s cellStore) cells(log string, lost map[int]bool) (cells []logCell) {
	for hoursAgo := range 24 {
		for _, mac := range []string{"A", "B"} {
			if c := (logCell{mac, hoursAgo}); s.logOf(c) == log && !lost[hoursAgo] && !s.lostCells[c] {
				cells = append(cells, c)
			}
		}
	}
	return cells
}

func (s cellStore) flowOf(c logCell) (at time.Time, port uint16) {
	at = s.now.Add(-time.Duration(c.hoursAgo) * time.Hour)
	if c == s.client {
		return at, 31443
	}
	return at, 6443
}

func (s cellStore) Logging(context.Context, nsg.Group) (nsg.Logging, error) {
	logging := nsg.Logging{Interfaces: []nsg.Interface{{MAC: "A", Name: "a", InMachine: true}, {MAC: "B", Name: "b", InMachine: true}}}
	for _, log := range []nsg.FlowLog{{ID: "old", Former: true}, {ID: "new"}} {
		if s.analytics {
			log.Workspace = "w"
		}
		if !s.deleted[log.ID] {
			logging.Logs = append(logging.Logs, log)
		}
	}
	return logging, nil
}

func (s cellStore) LogBlobs(_ context.Context, log nsg.FlowLog, _ nsg.Period) (blobs []nsg.LogBlob, err error) {
	if s.forbidden[log.ID] {
		return nil, errors.New("forbidden")
	}
	for _, c := range s.cells(log.ID, s.lostInStorage) {
		at, _ := s.flowOf(c)
		blobs = append(blobs, nsg.LogBlob{URL: fmt.Sprint(c.mac, " ", c.hoursAgo), Hour: at})
	}
	return blobs, nil
}

func (s cellStore) OpenLogBlob(_ context.Context, blob nsg.LogBlob) (io.ReadCloser, error) {
	var c logCell
	_, err := fmt.Sscan(blob.URL, &c.mac, &c.hoursAgo)
	at, port := s.flowOf(c)
	text := strings.NewReplacer("1767225600000", fmt.Sprint(at.UnixMilli()), `"A"`, `"`+c.mac+`"`).
		Replace(flowLog(demoID, fmt.Sprint("203.0.113.7 ", port)))
	return io.NopCloser(strings.NewReader(text)), err
}

func (s cellStore) FlowSums(_ context.Context, log nsg.FlowLog, _ nsg.Period) (sums []nsg.FlowSum, err error) {
	for _, c := range s.cells(log.ID, s.lostInWorkspace) {
		at, port := s.flowOf(c)
		sums = append(sums, nsg.FlowSum{
			Flow: nsg.Flow{
				Direction: nsg.Inbound, Protocol: nsg.TCP, DestinationPort: port,
				Source: netip.MustParseAddr("203.0.113.7"), Destination: netip.MustParseAddr("10.0.0.4"),
			},
			Interface: c.mac, Group: demoID, Access: nsg.Allow, Hits: 1, Last: at, Hours: 1 << at.Hour(),
		})
	}
	return sums, nil
}

// hasClient reports whether the client's flow can still be read somewhere.
func (s cellStore) hasClient() bool {
	log := s.logOf(s.client)
	inWorkspace := s.analytics && slices.Contains(s.cells(log, s.lostInWorkspace), s.client)
	inStorage := !s.forbidden[log] && slices.Contains(s.cells(log, s.lostInStorage), s.client)
	return !s.deleted[log] && (inWorkspace || inStorage)
}

func someOf[T comparable](t *rapid.T, name string, element *rapid.Generator[T], most int) map[T]bool {
	return rapid.MapOfN(element, rapid.Just(true), 0, most).Draw(t, name)
}

func TestTakingLogsAwayNeverHidesAClientInSilence(t *testing.T) {
	live := parsedGroup(t, armGroup(demoID, upgradedSpecs))
	rapid.Check(t, func(t *rapid.T) {
		hour := rapid.IntRange(0, 23)
		cell := rapid.Custom(func(t *rapid.T) logCell {
			return logCell{rapid.SampledFrom([]string{"A", "B"}).Draw(t, "mac"), hour.Draw(t, "hour")}
		})
		log := rapid.SampledFrom([]string{"old", "new"})
		s := cellStore{
			now: time.Now().UTC().Truncate(time.Hour), client: cell.Draw(t, "client"),
			switchedAt: hour.Draw(t, "switched"), analytics: rapid.Bool().Draw(t, "analytics"),
			deleted: someOf(t, "deleted", log, 1), forbidden: someOf(t, "forbidden", log, 1),
			lostCells:       someOf(t, "cells", cell, 30),
			lostInWorkspace: someOf(t, "workspace", hour, 20), lostInStorage: someOf(t, "storage", hour, 20),
		}
		// Most draws would miss the one cell that matters.
		switch rapid.IntRange(0, 3).Draw(t, "aim") {
		case 0:
			s.lostCells[s.client] = true
		case 1:
			s.lostInWorkspace[s.client.hoursAgo] = true
		case 2:
			s.lostInStorage[s.client.hoursAgo] = true
		}

		p, err := migrate.NewPlan([]nsg.Group{live}, &migrate.Declared{}, migrate.Policy{
			Constellation: true, Legacy: []migrate.Glob{{Pattern: "nodeports"}}, AllowClose: []string{"nodeports"},
		})
		if err != nil {
			t.Fatal(err)
		}
		err = p.CheckUsage(context.Background(), migrate.FlowLogs{Store: s, Days: 1})
		if err != nil && s.forbidden["new"] && !s.analytics {
			return // the only source of the log in force
		}
		if err != nil {
			t.Fatal(err)
		}
		if !s.now.Equal(time.Now().Truncate(time.Hour)) {
			t.Skip("the hour has turned")
		}
		g := p.Groups[0]
		has := func(code string) bool {
			return slices.ContainsFunc(g.Findings, func(f nsg.Finding) bool {
				return f.Code == code && slices.Contains(f.Rules, "nodeports")
			})
		}
		usage := g.Rules[slices.IndexFunc(g.Rules, func(r migrate.RulePlan) bool { return r.Name == "nodeports" })].Usage
		switch {
		case s.hasClient() && (!has("in-use") || usage.Cut != 1):
			t.Fatalf("the client is in the logs, and counts %d times: %v", usage.Cut, g.Findings)
		case !s.hasClient() && !has("usage-unknown") && !has("logs-incomplete"):
			t.Fatalf("the client's hour is gone, and nothing says so: %v", g.Findings)
		}
	})
}
