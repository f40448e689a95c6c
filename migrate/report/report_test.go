package report

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/nsgtidy/nsgtidy/azure"
	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/nsg/nsgtest"
)

var update = flag.Bool("update", false, "rewrite the golden files and the sample reports")

// The paths are absolute, since sample changes the working folder.
var (
	root, _   = filepath.Abs("../..")
	golden, _ = filepath.Abs("testdata")
	sampleDir = filepath.Join(root, "examples", "offline-audit")
)

func newReport(command string, plan *migrate.Plan) *Report {
	return &Report{
		Version: Version, Command: command, Time: time.Date(2026, 1, 15, 9, 30, 0, 0, time.UTC), ToolVersion: "(sample)",
		Findings: plan.Findings, Groups: plan.Groups,
	}
}

// sample returns the audit of the example estate.
func sample(t *testing.T) *Report {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil || runtime.GOOS == "windows" {
		t.Skip("the example's history needs git and a shell")
	}
	dir := t.TempDir()
	if output, err := exec.Command("sh", filepath.Join(sampleDir, "make-repository.sh"), dir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	t.Chdir(dir)
	result, err := migrate.Audit(t.Context(), migrate.AuditRequest{Request: migrate.Request{
		NSGs:        migrate.Selection{From: []string{"nsgs.json"}},
		Sources:     migrate.SourceOptions{Terraform: []string{"infra"}},
		Policy:      migrate.Policy{AllowClose: []string{"ftp"}},
		Environment: migrate.Environment{ReadExport: azure.ReadExportWith},
	}})
	if err != nil {
		t.Fatal(err)
	}
	plan := result.Plan
	r := newReport("audit", plan)
	r.Target, r.Sources, r.Configs = result.Target, result.Sources, result.Configs
	r.Reach = map[nsg.ID]migrate.Reach{}
	for _, g := range plan.Groups {
		r.Reach[g.ID] = g.Reach()
	}
	r.Next = strings.Fields("nsgtidy clean --ids " + plan.Groups[1].ID.String() + " --terraform infra --allow-close ftp")
	return r
}

// stopped returns a cleanup of the example estate that stopped halfway.
func stopped(t *testing.T) *Report {
	r := sample(t)
	r.Command, r.Principal = "clean", "ops@example.com"
	r.Errors = []Failure{{Message: "subscription b was not read: 403", Hint: "grant the Reader role"}}
	g := r.Groups[1]
	g.Outcome, g.Error, g.Hint = migrate.Failed, "stopped: interrupt signal received", "run the same command again to finish"
	g.Deleted, g.Remaining, g.InFlight, g.Backup = []string{"ftp"}, []string{"allow-https"}, []string{"allow-https"}, "nsgtidy-backups/shop-web.json"
	return r
}

// nightly returns the audit of the example estate with a baseline, waivers, flow logs and history.
func nightly(t *testing.T) *Report {
	r := sample(t)
	r.Baseline, r.ContractsChecked = "last-pass.json", 2
	day := func(n int) time.Time { return time.Date(2026, 1, n, 0, 0, 0, 0, time.UTC) }
	r.BaselineTime = day(12)
	db, web := r.Groups[0], r.Groups[1]
	ruleOf(t, web, "https").LastWriteUnknown, web.HistorySince = "no write of it in the log", day(1)
	for _, g := range r.Groups {
		for i := range g.Rules {
			g.Rules[i].Since = "same"
			g.Rules[i].Usage = &nsg.Usage{Verdict: nsg.UsageUnseen, Reason: "no flows in the logs, which cover 8 of 10 days"}
		}
	}
	db.Coverage, db.Rules[0].Usage = &nsg.Coverage{}, &nsg.Usage{Verdict: nsg.UsageUnknown, Reason: "no log has the group"}
	web.Gone = []string{"old-vpn"}
	web.Coverage = &nsg.Coverage{
		Period: nsg.Period{From: day(5), To: day(15)}, Interfaces: 2,
		HoursByDay: []int{24, 24, 24, 0, 0, 12, 24, 24, 24, 24},
		Gaps:       []nsg.Period{{From: day(8), To: day(10).Add(12 * time.Hour)}},
	}
	ssh := ruleOf(t, web, "temp-ssh")
	ssh.Since = "new"
	ssh.LastWrite = &nsg.LastWrite{At: day(13), By: "ana@example.com", ByKind: nsg.CallerPerson, Action: nsg.RuleCreated}
	ruleOf(t, web, "ftp").Usage = &nsg.Usage{
		Verdict: nsg.UsageUsed, Reason: "412 flows in 8 of 10 days", Hits: 412, Bytes: 1_234_567, Cut: 400, LastSeen: day(14).Add(time.Hour),
		Peers: []nsg.Tally{{Name: "203.0.113.7", Hits: 390, Bytes: 1_100_000}}, Ports: []nsg.Tally{{Name: "tcp/21", Hits: 400, Bytes: 1_200_000}},
		Approximate: true, HitsByDay: []int64{100, 80, 1, 0, 0, 11, 0, 60, 90, 70},
	}
	approval := &nsg.Approval{Reason: "until the move", Owner: "web-team", Ticket: "NET-142", Expires: "2026-03-31"}
	ruleOf(t, web, "admin").Waived = approval
	ruleOf(t, web, "office-vpn").Keep = &nsg.Approval{Reason: "the network team's VPN", Owner: "network-team"}
	for i, f := range web.Findings {
		web.Findings[i].New = subject(f) == ssh.Name
	}
	web.Findings = append(web.Findings, nsg.Finding{
		Code: "shadowed", Severity: nsg.SeverityWarning, Message: "http can never match.", Hint: "Move it.",
		Rules: []string{"http"}, Waived: approval,
	})
	return r
}

func ruleOf(t testing.TB, g *migrate.GroupPlan, name string) *migrate.RulePlan {
	t.Helper()
	i := slices.IndexFunc(g.Rules, func(r migrate.RulePlan) bool { return r.Name == name })
	if i < 0 {
		t.Fatalf("%s has no rule %s", g.ID.Name, name)
	}
	return &g.Rules[i]
}

func render(t testing.TB, r Reportable, format Format, style Style) string {
	t.Helper()
	var b bytes.Buffer
	if err := Write(&b, r, format, style); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func wantFile(t *testing.T, path, got string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Errorf("%s is out of date; run this test with -update (-want +got):\n%s", path, diff)
	}
}

var endings = Endings()

func TestTheSampleReportsAreCurrent(t *testing.T) {
	for _, ending := range endings[:len(endings)-1] { // there is no sample of SARIF
		wantFile(t, filepath.Join(sampleDir, "report"+ending), render(t, sample(t), FormatOf(ending), Style{Width: 80}))
	}
}

func TestGoldenCleanup(t *testing.T) {
	for _, ending := range []string{".txt", ".json", ".md", ".csv"} {
		wantFile(t, filepath.Join(golden, "stopped"+ending), render(t, stopped(t), FormatOf(ending), Style{Width: 80}))
	}
}

func TestGoldenNightlyAudit(t *testing.T) {
	for _, ending := range []string{".txt", ".md", ".csv"} {
		wantFile(t, filepath.Join(golden, "nightly"+ending), render(t, nightly(t), FormatOf(ending), Style{Width: 100}))
	}
}

func TestJSONFitsItsSchema(t *testing.T) {
	// The published schema lets later releases add fields. Here none may go undescribed.
	text, err := os.ReadFile(filepath.Join(root, "docs", "report.schema.json"))
	if err != nil {
		t.Fatal(err)
	}
	strict, err := jsonschema.UnmarshalJSON(strings.NewReader(strings.ReplaceAll(string(text), `"required":`, `"additionalProperties": false, "required":`)))
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("report.json", strict); err != nil {
		t.Fatal(err)
	}
	schema := compiler.MustCompile("report.json")
	for name, r := range map[string]*Report{
		"sample": sample(t), "stopped": stopped(t), "hostile": hostile(t), "nightly": nightly(t),
		"empty": newReport("restore", &migrate.Plan{}),
	} {
		document, err := jsonschema.UnmarshalJSON(strings.NewReader(render(t, r, JSON, Style{})))
		if err == nil {
			err = schema.Validate(document)
		}
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// rule returns an inbound Allow for a port. The name may be any text.
func rule(name string, priority int, port string) nsg.Rule {
	r := nsgtest.Rule(fmt.Sprint("name ", priority, " allow ", port))
	r.Name = name
	return r
}

// estate returns an audit of groups of 20 kept rules. Every stray-th has an unmanaged one too.
func estate(t testing.TB, groups, stray int) *Report {
	t.Helper()
	var kept []nsg.Rule
	for i := range 20 {
		kept = append(kept, rule(fmt.Sprint("app-", i), 100+i, fmt.Sprint(20100+2*i)))
	}
	live := make([]nsg.Group, groups)
	for i := range live {
		live[i] = nsg.Group{ID: nsg.ID{Subscription: "s", ResourceGroup: "rg", Name: fmt.Sprintf("group%04d", i)}, Rules: kept}
		if i%stray == stray-1 {
			live[i].Rules = append(slices.Clone(kept), rule("stray", 300, "22"))
		}
	}
	plan, err := migrate.NewPlan(live, &migrate.Declared{}, migrate.Policy{Keep: []migrate.Glob{{Pattern: "app-*"}}})
	if err != nil {
		t.Fatal(err)
	}
	return newReport("audit", plan)
}

func wantAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%.2000s", part, text)
		}
	}
}

func TestALargeEstateShowsWhatNeedsAttention(t *testing.T) {
	r := estate(t, 5000, 2500)
	text := render(t, r, Text, Style{})
	wantAll(t, text, "group2499", "group4999",
		"2 unmanaged, 100000 kept; 2 errors.\nThe audit found problems in 2 of 5000 NSGs: 2 unmanaged. ",
		`A sensitive port is open to the internet: "stray" (exposed, 2 times).`)
	if lines := strings.Count(text, "\n"); lines > 40 || strings.Contains(text, "app-") {
		t.Errorf("%d lines:\n%.2000s", lines, text)
	}
	markdown := render(t, r, Markdown, Style{})
	wantAll(t, markdown, "### group2499", "### group4999", "<details><summary>", "To fit a comment")
	if len(markdown) > 65536 {
		t.Errorf("%d bytes of Markdown do not fit a comment", len(markdown))
	}
}

func TestManyOrphansMentionAtomic(t *testing.T) {
	r := sample(t)
	r.Command = "clean"
	for n, want := range map[int]bool{manyOrphans - 1: false, manyOrphans: true} {
		r.Groups[1].Remaining = make([]string, n)
		var text strings.Builder
		if err := r.WriteDryRun(&text, Style{}); err != nil {
			t.Fatal(err)
		}
		if got := strings.Contains(text.String(), "--atomic"); got != want {
			t.Errorf("with %d orphans, --atomic is mentioned: %v", n, got)
		}
	}
}

func TestNamesTellGroupsApart(t *testing.T) {
	want := map[nsg.ID]string{
		{Subscription: "a", ResourceGroup: "dev", Name: "db"}:   "db",
		{Subscription: "a", ResourceGroup: "dev", Name: "web"}:  "web in dev",
		{Subscription: "a", ResourceGroup: "prod", Name: "Web"}: "Web in prod, subscription a",
		{Subscription: "b", ResourceGroup: "prod", Name: "web"}: "web in prod, subscription b",
	}
	var groups []*migrate.GroupPlan
	for id := range want {
		groups = append(groups, &migrate.GroupPlan{ID: id})
	}
	if diff := cmp.Diff(want, Names(groups)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAFinishedCleanupSaysSoOnTop(t *testing.T) {
	r := sample(t)
	r.Command, r.Groups[1].Outcome, r.Groups[1].Deleted = "clean", migrate.Done, []string{"ftp", "allow-https"}
	wantAll(t, render(t, r, Markdown, Style{}), "**Deleted 2 rules.**")
	wantAll(t, render(t, r, HTML, Style{}), ">Deleted 2 rules.<", "<b>2</b> deleted")
}

func TestAnUnreadGroupIsNotCalledEmpty(t *testing.T) {
	if got := summarize(&migrate.GroupPlan{Outcome: migrate.Failed}).tally(); got != "1 NSG failed" {
		t.Errorf("got %q", got)
	}
}
