package usage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/logfile"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// hourlyStore has logs with a harmless flow in each of their last so many hours of a day.
type hourlyStore struct {
	fakeStore
	hours map[string]int
}

func (s hourlyStore) LogBlobs(_ context.Context, log nsg.FlowLog, _ nsg.Period) (blobs []nsg.LogBlob, err error) {
	count, isReadable := s.hours[log.ID]
	if !isReadable {
		return nil, errors.New("forbidden")
	}
	for hour := 24 - count; hour < 24; hour++ {
		blobs = append(blobs, nsg.LogBlob{URL: fmt.Sprint(log.ID, " ", hour), Hour: newYear.Add(time.Duration(hour) * time.Hour)})
	}
	return blobs, nil
}

func (hourlyStore) OpenLogBlob(_ context.Context, blob nsg.LogBlob) (io.ReadCloser, error) {
	log, _, _ := strings.Cut(blob.URL, " ")
	return io.NopCloser(strings.NewReader(document(record(log, event{blob.Hour.Hour(), "g", "x", fromInternet})))), nil
}

func TestWhatMakesARuleUnknown(t *testing.T) {
	const ssh = "old In allow tcp * * * 22"
	one := []nsg.FlowLog{{ID: "a"}}
	two := nsg.Logging{
		Logs:   []nsg.FlowLog{{ID: "a"}, {ID: "b"}},
		Places: []nsg.LoggedPlace{{Name: "subnet web", Logs: []string{"a"}}, {Name: "subnet db", Logs: []string{"b"}}},
	}
	for _, c := range []struct {
		name, rule          string
		logging             nsg.Logging
		hours               map[string]int
		blindSpot, omission string
	}{
		{name: "half of the hours", rule: ssh, logging: nsg.Logging{Logs: one}, hours: map[string]int{"a": 12}, omission: "12 of the 24 hours"},
		{name: "less", rule: ssh, logging: nsg.Logging{Logs: one}, hours: map[string]int{"a": 11}, blindSpot: "only 11 of the 24 hours"},
		{name: "a subnet's log is young", rule: ssh, logging: two, hours: map[string]int{"a": 24, "b": 1}, blindSpot: "subnet db cover only 1"},
		{name: "or old enough", rule: ssh, logging: two, hours: map[string]int{"a": 24, "b": 12}, omission: "B (12 of 24 hours)"},
		{
			name: "an interface without a machine", rule: ssh, hours: map[string]int{"a": 24},
			logging: nsg.Logging{Logs: one, Interfaces: []nsg.Interface{{MAC: "B", Name: "spare"}}},
		},
		{
			name: "a former log cannot be read", rule: ssh, hours: map[string]int{"a": 24},
			logging:  nsg.Logging{Logs: []nsg.FlowLog{{ID: "a"}, {ID: "old", Former: true}}},
			omission: "the storage account of flow log old was not read (forbidden)",
		},
		{
			name: "a service endpoint", rule: "old Out allow tcp * * storage.WestEurope 443", hours: map[string]int{"a": 24},
			logging: nsg.Logging{Logs: one, ServiceEndpoints: []string{"Storage"}}, blindSpot: "service endpoint for storage",
		},
		{
			name: "another service's endpoint", rule: "old Out allow tcp * * Sql 1433", hours: map[string]int{"a": 24},
			logging: nsg.Logging{Logs: one, ServiceEndpoints: []string{"Storage"}},
		},
	} {
		logs := Logs{
			Store:  hourlyStore{fakeStore{logging: c.logging}, c.hours},
			During: nsg.Period{From: newYear, To: newYear.Add(24 * time.Hour)},
		}
		result := mustReplay(t, logs, cleanup("g", c.rule))[0]
		u := result.Rules["old"]
		if (u.Verdict == nsg.UsageUnknown) != (c.blindSpot != "") || !strings.Contains(u.Reason, c.blindSpot) {
			t.Errorf("%s: got %s, %q", c.name, u.Verdict, u.Reason)
		}
		omissions := strings.Join(result.Coverage.Omissions, "; ")
		if c.blindSpot == "" && ((omissions == "") != (c.omission == "") || !strings.Contains(omissions, c.omission)) {
			t.Errorf("%s: the omissions are %q", c.name, omissions)
		}
	}
}

func TestALogMayNameAnNSGByItsGUID(t *testing.T) {
	const guid = "5b1f0c3e-0000-4000-8000-00000000000c"
	byGUID := strings.Replace(record("A", event{0, "g", "old", fromInternet}), idOf("g").String(), guid, 1)
	byID := record("B", event{0, "g", "x", "203.0.113.7,10.0.0.5,50000,22,6,I,D"})
	for _, c := range []struct {
		guid, want string
		unmatched  int
	}{
		{guid: strings.ToUpper(guid), want: "old used 1/1"},
		{guid: "another", want: "old unseen 0/0", unmatched: 1},
		{guid: "", want: "old unknown 0/0", unmatched: 1},
	} {
		change := cleanup("g", "old In allow tcp * * * 443")
		change.Group.GUID = c.guid
		replayed, err := Replay(t.Context(), []Comparison{change}, inFiles(file(byGUID, byID)))
		if err != nil {
			t.Fatal(err)
		}
		if got := summary(change, replayed.Results[0]); got != c.want || replayed.Unmatched != c.unmatched {
			t.Errorf("with the GUID %q: got %q, and %d records unmatched", c.guid, got, replayed.Unmatched)
		}
	}
}

func TestARestoredRuleCountsWhatItWouldHaveDecidedOtherwise(t *testing.T) {
	const denied, allowed = "203.0.113.7,10.0.0.4,50000,443,6,I,D", fromInternet
	for _, c := range []struct {
		name  string
		rules []string // those named old were deleted at hour 1
		event event
		want  int64
	}{
		{name: "denied since", rules: []string{"old In allow tcp * * * 443"}, event: event{1, "g", "DenyAllInBound", denied}, want: 1},
		{name: "denied before", rules: []string{"old In allow tcp * * * 443"}, event: event{0, "g", "DenyAllInBound", denied}},
		{name: "still allowed", rules: []string{"old In allow tcp * * * 443"}, event: event{1, "g", "old", allowed}},
		{name: "denied by another NSG", rules: []string{"old In allow tcp * * * 443"}, event: event{1, "nic", "DenyAllInBound", denied}},
		{name: "perhaps in its tag", rules: []string{"old In allow tcp Sql * * 443"}, event: event{1, "g", "DenyAllInBound", denied}, want: 1},
		{
			name:  "an earlier rule denies it anyway",
			rules: []string{"block In deny tcp Sql * * 443", "old In allow tcp * * * 443"}, event: event{1, "g", "block", denied},
		},
		{
			name:  "a deny rule is gone",
			rules: []string{"old In deny tcp * * * 443", "web In allow tcp * * * *"}, event: event{1, "g", "web", allowed}, want: 1,
		},
	} {
		deletion := cleanup("g", c.rules...)
		rule, _ := nsg.Find(deletion.Before, "old")
		restore := Comparison{
			Group: deletion.Group, Before: deletion.After, After: deletion.Before,
			Restored: []RestoredRule{{Rule: rule, Deleted: newYear.Add(time.Hour)}},
		}
		if got := mustReplay(t, inFiles(file(record("A", c.event))), restore)[0].Rules["old"].Hits; got != c.want {
			t.Errorf("%s: got %d hits", c.name, got)
		}
	}
}

func TestALookBackVouchesOnlyForWhatTheLogsCouldShow(t *testing.T) {
	const web = "old In allow tcp * * * 443"
	for _, c := range []struct {
		name   string
		rules  []string
		backup time.Duration // after the one logged flow
		during nsg.Period
		want   string
	}{
		{name: "a flow as old as the backup", rules: []string{web}, want: "unseen: would have changed no logged flow since the backup"},
		{name: "the logs end within the backup's hour", rules: []string{web}, backup: time.Minute, want: "unknown: the logs end before"},
		{
			name: "the period starts after the backup", rules: []string{web}, backup: -48 * time.Hour,
			during: nsg.Period{From: newYear, To: newYear.Add(time.Hour)}, want: "unseen: would have changed no logged flow since 2026-01-01 00:00",
		},
		{
			name:   "the rule decided only what is never logged",
			rules:  []string{"tcp In allow tcp * * * *", "udp In allow udp * * * *", "old In allow * * * * *"},
			backup: -time.Minute, want: "unknown: other rules decide its TCP and UDP",
		},
		{name: "the rule decided all protocols", rules: []string{"old In allow * * * * *"}, backup: -time.Minute, want: "unseen"},
	} {
		deletion := cleanup("g", c.rules...)
		rule, _ := nsg.Find(deletion.Before, "old")
		restore := Comparison{
			Group: deletion.Group, Before: deletion.After, After: deletion.Before,
			Restored: []RestoredRule{{Rule: rule, Deleted: newYear.Add(c.backup)}},
		}
		logs := Logs{Files: []logfile.File{file(record("A", event{0, "g", "other", fromInternet}))}, During: c.during}
		u := mustReplay(t, logs, restore)[0].Rules["old"]
		if got := string(u.Verdict) + ": " + u.Reason; !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %s", c.name, got)
		}
	}
}

func TestARestoreWithoutLogsSaysSinceWhen(t *testing.T) {
	rules := parseRules("ssh Inbound Allow Tcp * * * 22", "ping Inbound Allow Icmp * * * *")
	change := Comparison{Group: nsg.Group{ID: idOf("g")}, After: rules}
	for _, rule := range rules {
		change.Restored = append(change.Restored, RestoredRule{Rule: rule, Deleted: newYear})
	}
	got := mustReplay(t, inFiles(file()), change)[0].Rules
	for name, want := range map[string]string{
		"ssh":  "no flow logs were found for this NSG since the backup",
		"ping": "flow logs do not record ICMP",
	} {
		if got[name].Verdict != nsg.UsageUnknown || got[name].Reason != want {
			t.Errorf("%s: got %s, %q; want unknown, %q", name, got[name].Verdict, got[name].Reason, want)
		}
	}
}
