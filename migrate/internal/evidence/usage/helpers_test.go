package usage

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/logfile"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/nsg/nsgtest"
)

var newYear = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// fataler is a test, a benchmark or a property.
type fataler interface{ Fatal(...any) }

func idOf(name string) nsg.ID { return nsg.ID{Subscription: "s", ResourceGroup: "rg", Name: name} }

// parseRules reads lines of "name direction access protocol source ports
// destination ports", in the order of their priorities.
func parseRules(lines ...string) (rules []nsg.Rule) {
	for i, line := range lines {
		f := strings.Fields(line)
		rules = append(rules, nsgtest.Rule(fmt.Sprintf("%s %d %s %s dir=%s proto=%s from=%s sport=%s to=%s",
			f[0], 100+i, f[2], f[7], f[1], f[3], f[4], f[5], f[6])))
	}
	return rules
}

// cleanup is the change that deletes the rules whose names start with "old".
func cleanup(group string, lines ...string) Comparison {
	c := Comparison{Group: nsg.Group{ID: idOf(group)}, Before: parseRules(lines...)}
	for _, r := range c.Before {
		if !strings.HasPrefix(r.Name, "old") {
			c.After = append(c.After, r)
		}
	}
	return c
}

// event is a logged flow. Its text is a tuple from the source to the state.
type event struct {
	hour              int
	group, rule, text string
}

// record is the version 4 record of some events, each of 100 bytes.
func record(mac string, events ...event) string {
	var flows []string
	for _, e := range events {
		group := idOf(e.group).String()
		if e.group == "" {
			group = "00000000-0000-0000-0000-000000000000"
		}
		at := strconv.FormatInt(newYear.Add(time.Duration(e.hour)*time.Hour).UnixMilli(), 10)
		flows = append(flows, fmt.Sprintf(`{"aclID":%q,"flowGroups":[{"rule":%q,"flowTuples":["%s,%s,NX,1,60,1,40"]}]}`,
			group, "UserRule_"+e.rule, at, e.text))
	}
	return fmt.Sprintf(`{"time":%q,"category":"FlowLogFlowEvent","macAddress":%q,"flowRecords":{"flows":[%s]}}`,
		newYear.Format(time.RFC3339), mac, strings.Join(flows, ","))
}

func document(records ...string) string { return `{"records":[` + strings.Join(records, ",") + `]}` }

func file(records ...string) logfile.File {
	text := document(records...)
	open := func(context.Context) (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(text)), nil }
	return logfile.File{Name: "log", Size: int64(len(text)), Open: open}
}

func mustReplay(t fataler, logs Logs, changes ...Comparison) []Result {
	results, err := Replay(context.Background(), changes, logs)
	if err != nil {
		t.Fatal(err)
	}
	return results.Results
}

func inFiles(files ...logfile.File) Logs { return Logs{Files: files} }
