package migrate_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var firstReport = filepath.Join("testdata", "formats", "report-v1.json")

func baselineOf(t testing.TB, plan *migrate.Plan) *migrate.Baseline {
	t.Helper()
	text, err := json.Marshal(map[string]any{"version": 1, "command": "audit", "findings": plan.Findings, "groups": plan.Groups})
	noError(t, err)
	b, err := migrate.ReadBaseline(tempFile(t, string(text)))
	noError(t, err)
	return b
}

func auditOf(t testing.TB, live specs, flags string, sources ...string) *migrate.Plan {
	t.Helper()
	return dryRun(t, flags, loaded(t, sources...), parsedGroup(t, armGroup(demoID, live)))
}

// newsLine compares, and gives the first group's news: its rules, what is gone, and its errors and warnings.
func newsLine(plan *migrate.Plan, b *migrate.Baseline) string {
	plan.CompareWith(b)
	var parts []string
	g := plan.Groups[0]
	for _, r := range g.Rules {
		if r.Since != "same" {
			parts = append(parts, r.Name+":"+r.Since)
		}
	}
	for _, name := range g.Gone {
		parts = append(parts, name+":gone")
	}
	for _, f := range g.Findings {
		if f.New && f.Severity != nsg.SeverityNote {
			parts = append(parts, f.Code+"("+words(f.Rules)+")")
		}
	}
	return words(parts)
}

func TestNewsSinceABaseline(t *testing.T) {
	earlier := specs{"web 100 allow 443", "no-rdp 110 deny 3389", "block 120 deny 22 from=8.0.0.0/8", "admin 200 allow 22,3389 from=0.0.0.0/0"}
	source := declaring("web 100 allow 443").folder(t)
	b := baselineOf(t, auditOf(t, earlier, "", source))
	admin := func(rest string) specs { return earlier.with("admin 200 allow " + rest) }
	for name, tc := range map[string]struct {
		live        specs
		flags, want string
	}{
		"nothing":            {live: earlier, flags: "", want: ""},
		"another spelling":   {live: earlier.less("no-rdp").with("NO-RDP 110 deny 3389-3389"), flags: "", want: ""},
		"a portal rule":      {live: earlier.with("portal 300 allow 8080"), flags: "", want: "portal:new"},
		"a new exposure":     {live: earlier.with("sql 300 allow 1433"), flags: "", want: "sql:new exposed(sql)"},
		"drift":              {live: earlier.with("web 100 allow 444"), flags: "", want: "web:changed"},
		"a missing rule":     {live: earlier.less("web"), flags: "", want: "web:changed"},
		"another status":     {live: earlier, flags: "keep=block", want: "block:changed"},
		"a fix":              {live: earlier.less("admin"), flags: "", want: "admin:gone"},
		"a further port":     {live: admin("22,3389,1433 from=0.0.0.0/0"), flags: "", want: "admin:changed exposed(admin)"},
		"a harmless port":    {live: admin("22,3389,8080 from=0.0.0.0/0"), flags: "", want: "admin:changed"},
		"a wider source":     {live: admin("22,3389"), flags: "", want: "admin:changed exposed(admin)"},
		"a narrower source":  {live: admin("22,3389 from=0.0.0.0/2"), flags: "", want: "admin:changed"},
		"a port unblocked":   {live: earlier.less("no-rdp"), flags: "", want: "no-rdp:gone exposed(admin)"},
		"a source unblocked": {live: earlier.less("block"), flags: "", want: "block:gone exposed(admin)"},
	} {
		same(t, name, newsLine(auditOf(t, tc.live, tc.flags, source), b), tc.want)
	}

	elsewhere := dryRun(t, "", nil, parsedGroup(t, armGroup(idOf("other"), specs{"admin 200 allow 22"})))
	same(t, "a new group", newsLine(elsewhere, b), "admin:new exposed(admin)")
	mentions(t, fmt.Sprint(elsewhere.Findings), "groups-gone", "demo-rg/demo-1a2b3c4d")
	unread := &migrate.Plan{Groups: []*migrate.GroupPlan{{ID: demoID, Outcome: migrate.Failed}}}
	same(t, "an unread group", newsLine(unread, b), "")
	same(t, "an unread group is not gone", len(unread.Findings), 0)
	same(t, "unread in the baseline", newsLine(auditOf(t, specs{"web 100 allow 443"}, ""), baselineOf(t, unread)), "web:new")

	cleanup := auditOf(t, earlier, "", source)
	cleanup.Groups[0].Deleted = []string{"admin"}
	same(t, "a rule that is back", newsLine(auditOf(t, earlier, "", source), baselineOf(t, cleanup)), "admin:new exposed(admin)")

	waived := auditOf(t, earlier, "", source)
	waived.Groups[0].Rules[1].Waived = &nsg.Approval{Reason: "meant"}
	same(t, "a waiver that holds", newsLine(waived, baselineOf(t, waived)), "")
	same(t, "a waiver that ended", newsLine(auditOf(t, earlier, "", source), baselineOf(t, waived)), "no-rdp:changed")
}

func TestWiderExposureOfAnyDestination(t *testing.T) {
	const asg = "/subscriptions/s/resourceGroups/rg/providers/Microsoft.Network/applicationSecurityGroups/jump"
	for _, to := range []string{"10.0.0.4", "20.1.2.3", "VirtualNetwork", asg} {
		b := baselineOf(t, auditOf(t, specs{"admin 200 allow 22 from=0.0.0.0/1 to=" + to}, ""))
		for _, wider := range []string{"22 from=Internet", "22,3389 from=0.0.0.0/1"} {
			same(t, wider+" to "+to, newsLine(auditOf(t, specs{"admin 200 allow " + wider + " to=" + to}, ""), b), "admin:changed exposed(admin)")
		}
	}
}

func TestWhichFindingsAreNew(t *testing.T) {
	// A finding is written "CODE SEVERITY MESSAGE [RULE...] [@SUBJECT] [waived]".
	planWith := func(list string) *migrate.Plan {
		p := &migrate.Plan{Groups: []*migrate.GroupPlan{}}
		for spec := range strings.SplitSeq(list, "; ") {
			fields := strings.Fields(spec)
			f := nsg.Finding{Code: fields[0], Severity: nsg.Severity(fields[1]), Message: fields[2]}
			for _, word := range fields[3:] {
				switch {
				case word == "waived":
					f.Waived = &nsg.Approval{Reason: "meant"}
				case word[0] == '@':
					f.Subject = word
				default:
					f.Rules = append(f.Rules, word)
				}
			}
			p.Findings = append(p.Findings, f)
		}
		return p
	}
	for name, tc := range map[string]struct{ earlier, now, want string }{
		"other words":          {earlier: "x error old a", now: "x error new A", want: "[false]"},
		"another code":         {earlier: "x error m a", now: "y error m a", want: "[true]"},
		"another rule":         {earlier: "x error m a b", now: "x error m b", want: "[true]"},
		"a further rule":       {earlier: "x error m a b", now: "x error m a b c", want: "[true]"},
		"fewer rules":          {earlier: "x error m a b c", now: "x error m a c", want: "[false]"},
		"graver":               {earlier: "x note m a", now: "x warning m a", want: "[true]"},
		"milder":               {earlier: "x error m a", now: "x note m a", want: "[false]"},
		"still waived":         {earlier: "x error m a waived", now: "x error m a waived", want: "[false]"},
		"no longer waived":     {earlier: "x error m a waived", now: "x error m a", want: "[true]"},
		"another subject":      {earlier: "x error m a @db", now: "x error m a @api", want: "[true]"},
		"no subject back then": {earlier: "x error m", now: "x error n @api", want: "[false]"},
		"one more of its kind": {earlier: "x note m1; x note m3", now: "x note m1; x note m2; x note m3", want: "[false true false]"},
	} {
		now := planWith(tc.now)
		now.CompareWith(baselineOf(t, planWith(tc.earlier)))
		var got []bool
		for _, f := range now.Findings {
			got = append(got, f.New)
		}
		same(t, name, fmt.Sprint(got), tc.want)
	}
}

func TestBaselineCarriesLastWrite(t *testing.T) {
	live := specs{"same 100 allow 1", "kept 101 allow 2", "edited 102 allow 3", "rewritten 103 allow 4", "lost 104 allow 5"}
	source := declaring("lost 104 allow 5").folder(t)
	written := func(by string, year int) *nsg.LastWrite {
		return &nsg.LastWrite{At: time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC), By: by, ByKind: nsg.CallerPerson, Action: nsg.RuleCreated}
	}
	earlier := auditOf(t, live, "", source)
	for i := range live {
		earlier.Groups[0].Rules[i].LastWrite = written("first", 2020)
	}
	now := auditOf(t, live.with("edited 102 allow 33").less("lost"), "keep=kept", source)
	rules := now.Groups[0].Rules
	rules[0].LastWriteUnknown, rules[3].LastWrite = "too long ago", written("second", 2021)
	now.CompareWith(baselineOf(t, earlier))
	same(t, "writers", writerLine(now.Groups[0]), "same:created:person:first kept:created:person:first rewritten:created:person:second")
	same(t, "why it is unknown", rules[0].LastWriteUnknown, "")
}

// The first release wrote this report. It knew fewer ports, and did not list them.
func TestBaselineOfTheFirstRelease(t *testing.T) {
	b, err := migrate.ReadBaseline(firstReport)
	noError(t, err)
	same(t, "year", b.Time().Year(), 2026)
	live := specs{"no-rdp 100 deny 3389", "everything 200 allow * proto=*"}
	now := auditOf(t, live, "keep=office-*")
	same(t, "nothing changed", newsLine(now, b), "")
	same(t, "findings about no group, all known", len(now.Findings) > 0 && !slices.ContainsFunc(now.Findings, func(f nsg.Finding) bool { return f.New }), true)
	same(t, "a portal rule", newsLine(auditOf(t, live.with("portal 150 allow 8080"), ""), b), "portal:new")
	same(t, "a port unblocked", newsLine(auditOf(t, live.less("no-rdp"), ""), b), "no-rdp:gone exposed(everything)")
}

func TestUnusableBaselines(t *testing.T) {
	report := fileText(t, firstReport)
	edited := func(old, now string) string { return tempFile(t, strings.Replace(report, old, now, 1)) }
	for path, want := range map[string]string{
		filepath.Join(t.TempDir(), "none.json"):        "cannot read the baseline",
		tempFile(t, ""):                                "it is empty",
		tempFile(t, "group,rule\n"):                    "it is not JSON",
		tempFile(t, report[:len(report)/2]):            "cut off",
		tempFile(t, "[]"):                              "not a report",
		tempFile(t, `{"version":1,"command":"audit"}`): "no list of NSGs",
		stateOf(recorded("inline")):                    "not a report",
		"testdata/formats/plan-v1.json":                "not a report",
		edited(`"audit"`, `"review"`):                  "not a report",
		edited(`"version": 1`, `"version": 2`):         "has version 2, and this nsgtidy reads up to 1",
		edited(`"priority": 100`, `"priority": "x"`):   "/groups/0/rules/0/priority has a bad value",
		edited(`/subscriptions/`, ``):                  "/groups/0/id has a bad value",
		edited(`"Deny"`, `"Perhaps"`):                  "no direction or no access",
	} {
		_, err := migrate.ReadBaseline(path)
		mentions(t, fmt.Sprint(err, nsg.Hint(err)), path, want, "--report baseline.json")
	}
}

func FuzzBaseline(f *testing.F) {
	f.Add(fileText(f, firstReport))
	f.Add(`{"version":1,"command":"clean","groups":[null,{"rules":[{"status":"missing"}],"findings":[{"code":"exposed"}]}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		b, err := migrate.ReadBaseline(tempFile(t, text))
		if err != nil {
			mentions(t, nsg.Hint(err), "--report")
			return
		}
		plan := auditOf(t, specs{"everything 200 allow * proto=*"}, "")
		plan.CompareWith(b)
		same(t, "since is set", plan.Groups[0].Rules[0].Since != "", true)
	})
}

// BenchmarkBaseline compares groups of 20 rules, each with an exposure and a new rule.
func BenchmarkBaseline(b *testing.B) {
	live := specs{"ssh 100 allow 22"}
	for i := range 19 {
		live = append(live, fmt.Sprintf("r%d %d allow %[2]d from=10.0.0.0/8", i, 1000+i))
	}
	for _, size := range []int{500, 5000} {
		b.Run(fmt.Sprint(size, "-groups"), func(b *testing.B) {
			estate := func(rules specs) *migrate.Plan {
				groups := slices.Repeat([]nsg.Group{parsedGroup(b, armGroup(demoID, rules))}, size)
				for i := range groups {
					groups[i].ID.Name = fmt.Sprint("g", i)
				}
				return dryRun(b, "", nil, groups...)
			}
			baseline, now := baselineOf(b, estate(live[:19])), estate(live)
			for b.Loop() {
				same(b, "news", newsLine(now, baseline), "r18:new")
			}
		})
	}
}

func TestAContractThatIsBrokenMoreWidely(t *testing.T) {
	policy := migrate.Policy{Contracts: []migrate.Contract{contract("deny 8080 Internet")}}
	earlier := specs{"block 100 deny 8080 from=8.0.0.0/8", "open 200 allow 8080"}
	b := baselineOf(t, planUnder(t, policy, nil, earlier))
	same(t, "another change", newsLine(planUnder(t, policy, nil, earlier.with("x 300 allow 1")), b), "x:new")
	same(t, "a lost deny", newsLine(planUnder(t, policy, nil, earlier.less("block")), b), "block:gone broken-contract(open)")
}
