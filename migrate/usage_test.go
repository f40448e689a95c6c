package migrate_test

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

const (
	toNodePort = "203.0.113.7 31443"
	toAPI      = "203.0.113.7 6443"
	probe      = "168.63.129.16 31443"
)

// flowLog logs inbound TCP flows of a group, each written "SOURCE PORT".
func flowLog(id nsg.ID, flows ...string) string {
	var tuples []string
	for _, flow := range flows {
		source, port, _ := strings.Cut(flow, " ")
		tuples = append(tuples, fmt.Sprintf(`"1767225600000,%s,10.0.0.4,50000,%s,6,I,E,NX,1,60,1,40"`, source, port))
	}
	return fmt.Sprintf(`{"records": [{"time": "2026-01-01T00:01:00Z", "category": "FlowLogFlowEvent", "macAddress": "A",
		"flowRecords": {"flows": [{"aclID": %q, "flowGroups": [{"rule": "UserRule_x", "flowTuples": [%s]}]}]}}]}`,
		id, strings.Join(tuples, ","))
}

func logged(t testing.TB, id nsg.ID, flows ...string) migrate.FlowLogs {
	return migrate.FlowLogs{Paths: []string{tempFile(t, flowLog(id, flows...))}}
}

// partlyLogged is an Azure in which one subnet of the demo group has no flow log.
type partlyLogged struct {
	migrate.LogStore
	blob string
}

func (partlyLogged) Logging(context.Context, nsg.Group) (nsg.Logging, error) {
	return nsg.Logging{Logs: []nsg.FlowLog{{ID: "log"}}, BlindSpots: []string{"subnet db is not logged"}}, nil
}

func (partlyLogged) LogBlobs(context.Context, nsg.FlowLog, nsg.Period) ([]nsg.LogBlob, error) {
	return []nsg.LogBlob{{Hour: time.Now()}}, nil
}

func (s partlyLogged) OpenLogBlob(context.Context, nsg.LogBlob) (io.ReadCloser, error) {
	now := fmt.Sprint(time.Now().UnixMilli())
	return io.NopCloser(strings.NewReader(strings.ReplaceAll(s.blob, "1767225600000", now))), nil
}

func planWithUsage(t testing.TB, live specs, policy migrate.Policy, logs migrate.FlowLogs) *migrate.Plan {
	t.Helper()
	p, err := migrate.NewPlan([]nsg.Group{parsedGroup(t, armGroup(demoID, live))}, &migrate.Declared{}, policy)
	noError(t, err)
	noError(t, p.CheckUsage(t.Context(), logs))
	return p
}

func TestUsageGuards(t *testing.T) {
	seen := func(flows ...string) migrate.FlowLogs { return logged(t, demoID, flows...) }
	elsewhere := logged(t, idOf("other"), toNodePort)
	for _, k := range []struct {
		name, extraRule, flags, allowInUse string
		logs                               migrate.FlowLogs
		want                               string
	}{
		{name: "a node port in use", logs: seen(toNodePort), want: "refused in-use(nodeports)"},
		{name: "--allow-close does not lift it", flags: "close=*", logs: seen(toNodePort), want: "refused in-use(nodeports)"},
		{name: "kept", flags: "keep=nodeports", logs: seen(toNodePort), want: "planned"},
		{name: "allowed", allowInUse: "Node*", logs: seen(toNodePort), want: "planned"},
		{name: "allowed in this NSG", allowInUse: "demo-*/nodeports", logs: seen(toNodePort), want: "planned"},
		{name: "allowed in another NSG", allowInUse: "other/nodeports", logs: seen(toNodePort), want: "refused in-use(nodeports)"},
		{name: "allowed in another resource group", allowInUse: "other/*/*", logs: seen(toNodePort), want: "refused in-use(nodeports)"},
		{name: "another rule allowed", allowInUse: "join", logs: seen(toNodePort), want: "refused in-use(nodeports)"},
		{name: "flows that stay allowed", logs: seen(toAPI, probe, "203.0.113.7 30081"), want: "planned"},
		{
			name: "a just-in-time rule is no cover", extraRule: jitRule + " 300 allow 31443",
			logs: seen(toNodePort), want: "refused in-use(nodeports)",
		},
		{
			name: "a kept rule is", extraRule: "cover 300 allow 31443", flags: "keep=cover",
			logs: seen(toNodePort), want: "planned",
		},
		{
			name: "a just-in-time rule's own flows", extraRule: jitRule + " 150 allow 31443",
			logs: seen(toNodePort), want: "planned",
		},
		{name: "no log has the group", logs: elsewhere, want: "refused usage-unknown(konnectivity) usage-unknown(nodeports)"},
		{name: "no log, and nothing closes", flags: "keep=konnectivity keep=nodeports", logs: elsewhere, want: "planned"},
		{name: "no log, and allowed", allowInUse: "*", logs: elsewhere, want: "planned"},
		{
			name: "ICMP", extraRule: "ping 300 allow * proto=Icmp", flags: "legacy=ping close=ping",
			logs: seen(toAPI), want: "refused usage-unknown(ping)",
		},
		{
			name: "no log of a deny rule", extraRule: "block 300 deny 23", flags: "legacy=block open=block",
			allowInUse: "[kn]*", logs: elsewhere, want: "planned",
		},
		{
			name: "unseen lifts no other guard", extraRule: "vpn 300 allow 1194", flags: "legacy=vpn", allowInUse: "*",
			logs: seen(toAPI), want: "refused closes-traffic(vpn)",
		},
		{
			name: "probes do not vouch for a blind spot", flags: "keep=konnectivity",
			logs: migrate.FlowLogs{Store: partlyLogged{blob: flowLog(demoID, probe)}}, want: "refused usage-unknown(nodeports)",
		},
	} {
		live, policy := upgradedSpecs, policyOf(allEight+" "+k.flags)
		if k.extraRule != "" {
			live = live.with(k.extraRule)
		}
		policy.AllowInUse = strings.Fields(k.allowInUse)
		same(t, k.name, verdictLine(planWithUsage(t, live, policy, k.logs).Groups[0]), k.want)
	}
}

func TestARefusalSaysThatAPrivatePeerIsInDoubt(t *testing.T) {
	for source, want := range map[string]bool{"10.0.0.5": true, "203.0.113.7": false} {
		g := planWithUsage(t, upgradedSpecs, policyOf(allEight), logged(t, demoID, source+" 31443")).Groups[0]
		same(t, source, verdictLine(g), "refused in-use(nodeports)")
		same(t, source+" is in doubt", strings.Contains(prose(g), "may be outside the virtual"), want)
	}
}

func TestUsageNotes(t *testing.T) {
	rules := specs{
		"idle 100 allow 22", "idle-deny 110 deny 23", "range 120 allow 8000-8099", "short-range 130 allow 9000-9098",
		"one-client 140 allow 443", "narrow 150 allow 444 from=203.0.113.0/24", "public 160 allow 80",
		"busy-range 170 allow 7000-7999",
	}
	flows := []string{"203.0.113.7 8001", "203.0.113.7 9001"}
	for i := range 100 {
		flows = append(flows, "203.0.113.7 443", "203.0.113.7 444", fmt.Sprintf("203.0.113.%d 80", i%6))
		flows = append(flows, fmt.Sprintf("203.0.113.%d %d", i, 7000+i%11))
	}
	live := parsedGroup(t, armGroup(demoID, rules.with("stray 300 allow 1194")))
	p := dryRun(t, "", loaded(t, declaring(rules...).folder(t)), live)
	noError(t, p.CheckUsage(t.Context(), logged(t, demoID, flows...)))
	same(t, "notes", findingLine(p.Groups[0], "unseen-rule", "wider-than-use"),
		"note:wider-than-use(range) note:wider-than-use(one-client) note:unseen-rule(idle)")
	mentions(t, prose(p.Groups[0]), "only tcp/8001", "the only address seen there was 203.0.113.7")
	var snippets []string
	for _, finding := range p.Groups[0].Findings {
		if finding.Code == "wider-than-use" {
			snippets = append(snippets, finding.Snippet)
		}
	}
	same(t, "narrower values", strings.Join(snippets, "; "),
		`destination_port_range = "8001"; source_address_prefix = "203.0.113.7"`)
}

func TestExplainUsageCountsTheFlowAndNotTheRule(t *testing.T) {
	logs := logged(t, demoID, toNodePort, toNodePort, probe, "198.51.100.1 31443", "203.0.113.7 31000")
	for source, want := range map[string]int64{"203.0.113.7": 2, "Internet": 4, "AzureLoadBalancer": 1, "192.0.2.0/24": 0} {
		p := dryRun(t, allEight, nil, parsedGroup(t, armGroup(demoID, upgradedSpecs)))
		usage, err := p.ExplainUsage(t.Context(), logs, migrate.Question{Source: source, Port: 31443})
		noError(t, err)
		same(t, "hits from "+source, usage[demoID].Hits, want)
	}
}

func TestSavedPlanKeepsWhatTheLogsSaid(t *testing.T) {
	save := func(c *cloud, allowInUse ...string) (path string) {
		policy := migrate.Policy{Constellation: true, Legacy: globs("nodeports"), AllowInUse: allowInUse}
		p, err := migrate.NewPlan([]nsg.Group{c.group(demoID)}, &migrate.Declared{}, policy)
		noError(c.t, err)
		noError(c.t, p.CheckUsage(c.t.Context(), logged(c.t, demoID, toNodePort)))
		path = filepath.Join(c.t.TempDir(), "plan.json")
		noError(c.t, p.Save(path))
		return path
	}
	resume := func(c *cloud, path string) *migrate.GroupPlan {
		s, err := migrate.ReadSavedPlan(path)
		noError(c.t, err)
		return c.resume(s, nil)
	}
	onCloud(t, "refused", slowAzure, false, func(t *testing.T, c *cloud) {
		mentions(t, verdictLine(resume(c, save(c))), "refused in-use(nodeports)")
		same(t, "writes", words(c.writes()), "")
	})
	onCloud(t, "the guard runs again", slowAzure, false, func(t *testing.T, c *cloud) {
		text := fileText(t, save(c, "node*"))
		if strings.Contains(text, "203.0.113.7") {
			t.Error("the plan holds a peer's address")
		}
		g := resume(c, tempFile(t, strings.Replace(text, `"node*"`, `"other"`, 1)))
		mentions(t, verdictLine(g), "refused in-use(nodeports)")
		same(t, "writes", words(c.writes()), "")
	})
	bothWays(t, "allowed, and planned again during the write", slowAzure, func(t *testing.T, c *cloud) {
		path := save(c, "node*")
		c.beforeWrite(1, func() { c.putRule("unrelated 400 allow 1194") })
		same(t, "result", resultLine(resume(c, path)), "done 8/0/0")
	})
}

// The logs were replayed against a group in which another rule carried the flow.
func TestUsageDoesNotOutliveTheRulesThatItWasJudgedBy(t *testing.T) {
	bothWays(t, "", slowAzure, func(t *testing.T, c *cloud) {
		c.putRule("cover 300 allow 8132 from=203.0.113.7")
		p := c.plan(allEight)
		noError(t, p.CheckUsage(t.Context(), logged(t, demoID, "203.0.113.7 8132")))
		same(t, "dry run", verdictLine(p.Groups[0]), "planned")
		c.beforeWrite(1, func() { c.deleteRule("cover") })
		mentions(t, verdictLine(c.apply(t.Context(), p)), "stale-plan(konnectivity)")
		if _, ok := nsg.Find(c.group(demoID).Rules, "konnectivity"); !ok {
			t.Error("konnectivity was deleted, though it now carries a logged flow")
		}
	})
}
