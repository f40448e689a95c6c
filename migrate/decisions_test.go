package migrate_test

import (
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nsgtidy/nsgtidy/azure"
	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/internal/config/sheet"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// sheetFile is a decision sheet that a test edits as a user would.
type sheetFile struct {
	t    testing.TB
	path string
}

func newSheet(t testing.TB) sheetFile { return sheetFile{t, filepath.Join(t.TempDir(), "rules.csv")} }

func (s sheetFile) records() [][]string {
	records, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(fileText(s.t, s.path), "\ufeff"))).ReadAll()
	noError(s.t, err)
	return records
}

// column gives "RULE=CELL" for each row.
func (s sheetFile) column(header string) string {
	records := s.records()
	var cells []string
	for _, row := range records[1:] {
		cells = append(cells, row[2]+"="+row[slices.Index(records[0], header)])
	}
	return strings.Join(cells, "; ")
}

// set fills in a column. Each of the cells is "RULE=CELL", where RULE may be *.
func (s sheetFile) set(header string, cells ...string) {
	records := s.records()
	for _, cell := range cells {
		rule, text, _ := strings.Cut(cell, "=")
		for _, row := range records[1:] {
			if row[2] == rule || rule == "*" {
				row[slices.Index(records[0], header)] = text
			}
		}
	}
	var text strings.Builder
	noError(s.t, csv.NewWriter(&text).WriteAll(records))
	noError(s.t, os.WriteFile(s.path, []byte(text.String()), 0o600))
}

func (c *cloud) saveSheet(s sheetFile, request migrate.Request) *migrate.Result {
	request.NSGs = migrate.Selection{All: true, Subscriptions: []string{demoID.Subscription}}
	request.Environment = c.environment()
	result, err := migrate.Audit(c.t.Context(), migrate.AuditRequest{Request: request, SaveDecisions: s.path})
	noError(c.t, err)
	return result
}

func (c *cloud) cleanBy(request migrate.CleanRequest) *migrate.Result {
	request.Environment = c.environment()
	request.WriteOptions = c.opts
	if request.SavePlan == "" {
		request.Confirm = func(*migrate.Result) (bool, error) { return true, nil }
	}
	result, err := migrate.Clean(c.t.Context(), request)
	noError(c.t, err)
	return result
}

func bySheet(s sheetFile, logs ...string) migrate.CleanRequest {
	return migrate.CleanRequest{Request: migrate.Request{Decisions: s.path, Evidence: migrate.Evidence{FlowLogs: logs}}}
}

func TestARowAllowsTheChangeThatItShowed(t *testing.T) {
	const ftp, ftpTwin = "ftp 300 Allow 21", "twin 310 Allow 21"
	const hole, wide = "hole 140 Deny 22 from=192.0.2.0/24", "wide 300 Allow 21-25"
	for _, k := range []struct {
		name        string
		live, later specs
		deletes     string
		want        string
	}{
		{name: "a port closes", live: specs{ftp}, deletes: "ftp", want: "done"},
		{name: "a port opens", live: specs{"block 100 Deny 21", ftp}, deletes: "block", want: "done"},
		{name: "one of two twins", live: specs{ftp, ftpTwin}, deletes: "twin", want: "done"},
		{name: "two rows without change close a port together", live: specs{ftp, ftpTwin}, deletes: "ftp twin", want: "refused closes-traffic(ftp)"},
		{name: "together they close more", live: specs{"wide 300 Allow 21-22", ftpTwin}, deletes: "wide twin", want: "refused closes-traffic(wide)"},
		{name: "together they close less", live: specs{"wide 300 Allow 21-22", "block 305 Deny 21", ftpTwin}, deletes: "wide block", want: "done"},
		{name: "the cover has gone since", live: specs{ftp, ftpTwin}, later: specs{ftp}, deletes: "ftp", want: "refused closes-traffic(ftp)"},
		{name: "another rule has come since", live: specs{ftp}, later: specs{ftp, "web 100 Allow 443"}, deletes: "ftp", want: "done"},
		{name: "an unrelated rule has come since a partial change", live: specs{hole, wide}, later: specs{hole, wide, "web 100 Allow 443"}, deletes: "wide", want: "done"},
		{name: "a related rule has gone since a partial change", live: specs{hole, wide}, later: specs{wide}, deletes: "wide", want: "refused closes-traffic(wide)"},
		{name: "an unrelated rule was deleted since the audit", live: specs{hole, wide, "web 305 Allow 443"}, later: specs{hole, wide}, deletes: "wide web", want: "done"},
		{name: "the rule has changed", live: specs{ftp}, later: specs{"ftp 301 Allow 21"}, deletes: "ftp", want: "refused stale-decision(ftp)"},
		{name: "the rule is gone", live: specs{ftp, ftpTwin}, later: specs{ftpTwin}, deletes: "ftp", want: "unchanged"},
		{name: "only a just-in-time rule covers it", live: specs{ftp, "SecurityCenter-JITRule-1 310 Allow 21"}, deletes: "ftp", want: "done"},
	} {
		bothWays(t, k.name, armsim.Options{}, func(t *testing.T, c *cloud) {
			c.put(armGroup(demoID, k.live))
			s := newSheet(t)
			c.saveSheet(s, migrate.Request{})
			for rule := range strings.FieldsSeq(k.deletes) {
				s.set("decision", rule+"=delete")
			}
			if k.later != nil {
				c.put(armGroup(demoID, k.later))
			}
			want := c.holdings()
			if k.want == "done" {
				want = want.less(strings.Fields(k.deletes)...)
			}
			same(t, "verdict", verdictLine(c.cleanBy(bySheet(s)).Groups[0]), k.want)
			c.expect(want)
		})
	}
}

func TestAnOrphansRowAlsoShowsItsEffectAlone(t *testing.T) {
	onCloud(t, "", armsim.Options{}, false, func(t *testing.T, c *cloud) {
		c.put(armGroup(demoID, specs{"wide 300 Allow 21-25", "narrow 310 Allow 22"}))
		s := newSheet(t)
		c.saveSheet(s, migrate.Request{Policy: policyOf("legacy=*")})
		mentions(t, s.column("if_deleted"), "If only this rule is deleted, that closes inbound tcp/21")
		s.set("decision", "wide=delete")
		same(t, "deleted", words(c.cleanBy(bySheet(s)).Groups[0].Deleted), "wide")
	})
}

func TestNoProposalDependsOnAnotherBeingFollowed(t *testing.T) {
	onCloud(t, "", armsim.Options{}, false, func(t *testing.T, c *cloud) {
		c.put(armGroup(demoID, specs{"block 400 Deny 7000 from=192.0.2.0/24", "vendor 410 Allow 7000", "wall 4000 Deny *"}))
		s := newSheet(t)
		c.saveSheet(s, migrate.Request{Policy: policyOf("legacy=block legacy=vendor")})
		mentions(t, s.column("proposal"), "block=adopt")
	})
}

func TestASavedPlanFindsItsSheetFromAnotherFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	onCloud(t, "", armsim.Options{}, false, func(t *testing.T, c *cloud) {
		c.put(armGroup(demoID, specs{"ftp 300 Allow 21"}))
		s := sheetFile{t, "rules.csv"}
		c.saveSheet(s, migrate.Request{})
		s.set("decision", "ftp=delete")
		dryRun := bySheet(s)
		dryRun.SavePlan = "plan.json"
		c.cleanBy(dryRun)
		header, _, _ := strings.Cut(fileText(t, s.path), "\n")
		noError(t, os.WriteFile(s.path, []byte(header), 0o600))
		noError(t, os.Mkdir("sub", 0o700))
		t.Chdir("sub")
		result := c.cleanBy(migrate.CleanRequest{SavedPlan: "../plan.json"})
		same(t, "without its row", verdictLine(result.Groups[0]), "refused stale-plan(ftp)")
		mentions(t, prose(result.Groups[0]), `rules.csv no longer marks "ftp" "delete"`)
	})
}

func TestASavedPlanHeedsADeleteThatWasTakenBack(t *testing.T) {
	const refused = "refused stale-plan(ftp)"
	for later, want := range map[string]string{"delete": "done", "keep": refused, "adopt": refused, "": refused, "no file": "done"} {
		onCloud(t, later, armsim.Options{}, false, func(t *testing.T, c *cloud) {
			c.put(armGroup(demoID, specs{"ftp 300 Allow 21"}))
			s := newSheet(t)
			c.saveSheet(s, migrate.Request{})
			s.set("decision", "ftp=delete")
			dryRun := bySheet(s)
			dryRun.SavePlan = s.path + ".json"
			c.cleanBy(dryRun)
			s.set("decision", "ftp="+later)
			if later == "no file" {
				noError(t, os.Remove(s.path))
			}
			result := c.cleanBy(migrate.CleanRequest{SavedPlan: dryRun.SavePlan})
			same(t, "verdict", verdictLine(result.Groups[0]), want)
			same(t, "has a note", strings.Contains(fmt.Sprint(result.Findings), "is not here"), later == "no file")
		})
	}
}

func TestAScopeWithoutTheSheetsNSGsIsAnError(t *testing.T) {
	onCloud(t, "", armsim.Options{}, false, func(t *testing.T, c *cloud) {
		c.put(armGroup(demoID, specs{"ftp 300 Allow 21"}))
		undecided := nsg.ID{Subscription: demoID.Subscription, ResourceGroup: "lab-rg", Name: "lab"}
		c.put(armGroup(undecided, specs{"ssh 300 Allow 22"}))
		s := newSheet(t)
		c.saveSheet(s, migrate.Request{})
		s.set("decision", "ftp=delete")
		request := bySheet(s)
		request.Environment = c.environment()
		request.NSGs.ResourceGroup = demoID.ResourceGroup + "g"
		_, err := migrate.Clean(t.Context(), request)
		mentions(t, fmt.Sprint(err), "the decision sheet has no NSG in the given")
		request.NSGs.ResourceGroup = undecided.ResourceGroup
		same(t, "NSGs with nothing decided", len(c.cleanBy(request).Groups), 0)
		request.NSGs.ResourceGroup = demoID.ResourceGroup
		same(t, "verdict", verdictLine(c.cleanBy(request).Groups[0]), "done")
	})
}

func TestARowAllowsTheCutThatItShowed(t *testing.T) {
	const partner, stranger, elsewhere = "203.0.113.7 21", "198.51.100.9 21", "203.0.113.7 443"
	const day = 24 * time.Hour
	for _, k := range []struct {
		name       string
		shown, now []string
		age        time.Duration
		want       string
	}{
		{name: "the same flows", shown: []string{partner}, now: []string{partner}, age: 30 * day, want: "done"},
		{name: "a few more", shown: []string{partner, partner}, now: []string{partner, partner, partner}, want: "done"},
		{name: "many more", shown: []string{partner}, now: []string{partner, partner, partner}, want: "refused in-use(ftp)"},
		{name: "another peer", shown: []string{partner}, now: []string{stranger}, want: "refused in-use(ftp)"},
		{name: "unseen then", shown: []string{elsewhere}, now: []string{partner}, want: "refused in-use(ftp)"},
		{name: "no logs then", now: []string{partner}, want: "refused in-use(ftp)"},
		{name: "too long ago", shown: []string{partner}, now: []string{partner}, age: 31 * day, want: "refused in-use(ftp)"},
	} {
		onCloud(t, k.name, armsim.Options{}, false, func(t *testing.T, c *cloud) {
			c.put(armGroup(demoID, specs{"ftp 300 Allow 21"}))
			s := newSheet(t)
			var evidence migrate.Evidence
			if k.shown != nil {
				evidence.FlowLogs = logged(t, demoID, k.shown...).Paths
			}
			c.saveSheet(s, migrate.Request{Evidence: evidence})
			s.set("decision", "ftp=delete")
			time.Sleep(k.age)
			same(t, "verdict", verdictLine(c.cleanBy(bySheet(s, logged(t, demoID, k.now...).Paths...)).Groups[0]), k.want)
		})
	}
}

func TestARowCountsTheFlowsOfTwoLogsInFull(t *testing.T) {
	const first, second = "203.0.113.7 21", "203.0.113.8 21"
	inTwoLogs := func(t *testing.T, each int) []string {
		const tuple = `"1767225600,203.0.113.8,10.0.0.4,50000,21,T,I,A",`
		nsgLog := `{"records": [{"time": "2026-01-01T00:01:00Z", "category": "NetworkSecurityGroupFlowEvent", "resourceId": "` + demoID.String() +
			`", "properties": {"flows": [{"rule": "UserRule_ftp", "flows": [{"mac": "A", "flowTuples": [` +
			strings.TrimSuffix(strings.Repeat(tuple, each), ",") + `]}]}]}}]}`
		return append(logged(t, demoID, slices.Repeat([]string{first}, each)...).Paths, tempFile(t, nsgLog))
	}
	onCloud(t, "", armsim.Options{}, false, func(t *testing.T, c *cloud) {
		c.put(armGroup(demoID, specs{"ftp 300 Allow 21"}))
		s := newSheet(t)
		c.saveSheet(s, bySheet(sheetFile{}, logged(t, demoID, first, second).Paths...).Request)
		s.set("decision", "ftp=delete")
		g := c.cleanBy(bySheet(s, inTwoLogs(t, 4)...)).Groups[0]
		same(t, "2 flows were shown, and each log has 4 of its own", verdictLine(g), "refused in-use(ftp)")
		mentions(t, reportOf(t, g), "at least 4 logged flows")

		c.saveSheet(s, bySheet(s, inTwoLogs(t, 4)...).Request)
		mentions(t, s.column("usage"), "at least 4 flows", "may block up to 8 flows")
		s.set("decision", "ftp=delete")
		same(t, "both logs were shown, and have grown a little", verdictLine(c.cleanBy(bySheet(s, inTwoLogs(t, 5)...)).Groups[0]), "done")
	})
}

func TestARowDoesNotAllowABlindSpotThatItDidNotShow(t *testing.T) {
	onCloud(t, "", armsim.Options{}, false, func(t *testing.T, c *cloud) {
		const partner = "203.0.113.7 21"
		time.Sleep(time.Until(time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC))) // no flow log is as old as the fake clock
		live := specs{"ftp 300 Allow 21"}
		c.put(armGroup(demoID, live))
		s := newSheet(t)
		c.saveSheet(s, bySheet(sheetFile{}, logged(t, demoID, partner).Paths...).Request)
		s.set("decision", "ftp=delete")
		file, err := sheet.Read(s.path)
		noError(t, err)
		policy := migrate.Policy{Decisions: file.Decisions}

		g := planWithUsage(t, live, policy, migrate.FlowLogs{Store: partlyLogged{blob: flowLog(demoID, partner)}}).Groups[0]
		same(t, "with a subnet that is not logged", verdictLine(g), "refused in-use(ftp)")
		mentions(t, reportOf(t, g), "did not show: subnet db is not logged")
		g = planWithUsage(t, live, policy, logged(t, demoID, partner)).Groups[0]
		same(t, "with the same logs", verdictLine(g), "planned")
	})
}

func TestSavingOverASheetDoesNotRaiseTheCutThatWasApproved(t *testing.T) {
	onCloud(t, "", armsim.Options{}, false, func(t *testing.T, c *cloud) {
		c.put(armGroup(demoID, specs{"ftp 300 Allow 21"}))
		s := newSheet(t)
		withHits := func(hits int) migrate.CleanRequest {
			return bySheet(s, logged(t, demoID, slices.Repeat([]string{"203.0.113.7 21"}, hits)...).Paths...)
		}
		c.saveSheet(s, migrate.Request{Evidence: withHits(2).Evidence})
		mentions(t, s.column("usage"), "may block 2 flows")
		s.set("decision", "ftp=delete")

		c.saveSheet(s, withHits(4).Request)
		same(t, "at twice the hits", s.column("decision"), "ftp=delete")
		same(t, "verdict", verdictLine(c.cleanBy(withHits(8)).Groups[0]), "refused in-use(ftp)")
		c.saveSheet(s, withHits(8).Request)
		same(t, "at four times the hits", s.column("decision"), "ftp=")

		s.set("decision", "ftp=delete")
		same(t, "once decided again", verdictLine(c.cleanBy(withHits(8)).Groups[0]), "done")
	})
}

func TestASheetChoosesItsNSGsAndDeletesOnlyWhatItMarks(t *testing.T) {
	onCloud(t, "saved plan", armsim.Options{}, false, func(t *testing.T, c *cloud) {
		c.put(armGroup(idOf("gone"), specs{"old 300 Allow 21"}))
		c.put(armGroup(idOf("undecided"), specs{"other 300 Allow 21"}))
		s := newSheet(t)
		c.saveSheet(s, migrate.Request{Policy: migrate.Policy{Constellation: true}})
		s.set("decision", "verify= Delete ", "old=delete", "join=keep", "recovery=adopt")
		s.set("approver", "verify=network team")
		s.set("ticket", "verify=CHG-7")
		s.set("your_reason", "verify=replaced")
		noError(t, c.Delete(idOf("gone").String()))
		want := c.holdings().less("verify")

		request := bySheet(s)
		request.Policy.Constellation = true
		request.SavePlan = filepath.Join(t.TempDir(), "plan.json")
		dry := c.cleanBy(request)
		same(t, "NSGs", len(dry.Groups), 1)
		mentions(t, dry.Target, "no longer in Azure: gone")
		noError(t, os.Remove(s.path))

		g := c.cleanBy(migrate.CleanRequest{SavedPlan: request.SavePlan}).Groups[0]
		same(t, "verdict", verdictLine(g), "done")
		mentions(t, statusLine(g), "kubernetes:unmanaged", "verify:orphan", "recovery:unmanaged", "join:kept")
		mentions(t, reportOf(t, g), "approved by network team, ticket CHG-7: replaced", `"approver":"network team"`)
		c.expect(want)
	})
}

func TestSavingOverASheet(t *testing.T) {
	onCloud(t, "", armsim.Options{}, false, func(t *testing.T, c *cloud) {
		live := specs{
			"ssh 100 Allow 22", "same 300 Allow 81", "edited 301 Allow 82", "gone 302 Allow 83", "kept 303 Allow 84",
			"first 304 Allow 85", "second 305 Allow 85", "wanted 306 Allow 86", "never 307 Deny 22",
		}
		c.put(armGroup(demoID, live))
		s := newSheet(t)
		c.saveSheet(s, migrate.Request{})
		same(t, "proposals, most urgent first", s.column("proposal"), "ssh=; second=delete; never=delete; same=; edited=; gone=; kept=; first=; wanted=")
		mentions(t, s.column("why"), "never=can never match", "first=no proposal: needed once the other rules")

		s.set("decision", "*=delete", "ssh=", "never=", "second=", "wanted=keep")
		s.set("ticket", "*=CHG-7")
		c.put(armGroup(demoID, live.less("gone", "second").with("edited 301 Allow 8282", "wanted 306 Allow 8686")))
		result := c.saveSheet(s, migrate.Request{Decisions: s.path, Policy: migrate.Policy{Keep: globs("kept")}})
		same(t, "findings", findingLine(result.Groups[0], "stale-decision"), "error:stale-decision(edited) warning:stale-decision(wanted)")
		same(t, "decisions", s.column("decision"), "ssh=; never=; same=delete; edited=; first=; wanted=; kept=delete")
		same(t, "tickets", s.column("ticket"), "ssh=CHG-7; never=CHG-7; same=CHG-7; edited=; first=CHG-7; wanted=; kept=CHG-7")
		mentions(t, s.column("why"), "edited=the rule has changed", "first=decide again")

		noError(t, c.Delete(demoID.String()))
		c.put(armGroup(idOf("other"), specs{"new 300 Allow 21"}))
		c.saveSheet(s, migrate.Request{})
		mentions(t, s.column("decision"), "new=; ssh=; never=; same=delete")
	})
}

func TestGlobsForOneNSG(t *testing.T) {
	live := specs{"ftp 300 Allow 21"}
	for _, k := range []struct{ flags, want string }{
		{flags: "legacy=web/ftp close=web/ftp", want: "db: unchanged; web: planned"},
		{flags: "legacy=DEMO-RG/w*/f* close=*/*/*", want: "db: unchanged; web: planned"},
		{flags: "legacy=other-rg/web/ftp close=*", want: "db: unchanged; web: unchanged"},
		{flags: "legacy=ftp close=db/ftp", want: "db: planned; web: refused closes-traffic(ftp)"},
		{flags: "legacy=ftp close=* keep=db/ftp", want: "db: unchanged; web: planned"},
		{flags: "legacy=ftp close=* external=demo-rg/web/ftp", want: "db: planned; web: unchanged"},
		{flags: "legacy=ftp close=* keep=database/ftp", want: "db: refused unused-keep(ftp); web: refused unused-keep(ftp)"},
	} {
		p := dryRun(t, k.flags, nil, parsedGroup(t, armGroup(idOf("web"), live)), parsedGroup(t, armGroup(idOf("db"), live)))
		same(t, k.flags, fmt.Sprintf("db: %s; web: %s", verdictLine(p.Groups[0]), verdictLine(p.Groups[1])), k.want)
	}
	for _, glob := range []string{"/ftp", "web/", "a//b", "sub/rg/web/ftp"} {
		mentions(t, fmt.Sprint(migrate.CheckPolicy(migrate.Policy{Keep: globs(glob)})), "none of RULE, NSG/RULE")
	}
}

// It audits NSGs of 20 undeclared rules by a sheet whose rows all say "delete", and saves over that sheet.
func BenchmarkDecisionSheet(b *testing.B) {
	var rules specs
	for i := range 20 {
		rules = append(rules, fmt.Sprintf("rule-%d %d Allow %d from=203.0.113.%d", i, 100+i, 8000+i, i))
	}
	for _, rows := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			var export []string
			for i := range rows / len(rules) {
				export = append(export, armGroup(idOf(fmt.Sprint("nsg-", i)), rules))
			}
			s := newSheet(b)
			request := migrate.AuditRequest{SaveDecisions: s.path, Request: migrate.Request{
				NSGs:        migrate.Selection{From: []string{tempFile(b, "["+strings.Join(export, ",")+"]")}},
				Environment: migrate.Environment{ReadExport: azure.ReadExportWith},
			}}
			_, err := migrate.Audit(b.Context(), request)
			noError(b, err)
			s.set("decision", "*=delete")
			request.Decisions = s.path
			b.ReportAllocs()
			for b.Loop() {
				result, err := migrate.Audit(b.Context(), request)
				noError(b, err)
				same(b, "planned NSGs", result.Count(migrate.Planned), len(export))
			}
		})
	}
}

// The sample's hashes hold later releases to the same fingerprints.
func TestDecisionSheetVersion1(t *testing.T) {
	for name, path := range asPeopleSaveIt(t, "testdata/formats/decisions-v1.csv") {
		onCloud(t, name, armsim.Options{}, false, func(t *testing.T, c *cloud) {
			c.putSample()
			want := c.holdings().less("vpn", "old-web")
			same(t, "result", resultLine(c.cleanBy(bySheet(sheetFile{t, path})).Groups[0]), "done 2/0/0")
			c.expect(want)
		})
	}
}
