package report

import (
	"encoding/csv"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/nsg/nsgtest"
)

func wantNone(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in:\n%.3000s", part, text)
		}
	}
}

// csvCell returns a cell in the row of a rule.
func csvCell(t *testing.T, r Reportable, rule, column string) string {
	t.Helper()
	rows, err := csv.NewReader(strings.NewReader(render(t, r, CSV, Style{}))).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	ruleColumn := slices.Index(rows[0], "rule")
	row := rows[slices.IndexFunc(rows, func(row []string) bool { return row[ruleColumn] == rule })]
	return row[slices.Index(rows[0], column)]
}

func TestTheVerdictAgreesWithTheExitCode(t *testing.T) {
	notesOnly := func(gate ...string) *Report {
		r := estate(t, 7, 100)
		r.FailOn = gate
		for _, g := range r.Groups {
			g.Findings = nil
		}
		r.Groups[2].Findings = []nsg.Finding{{Code: "exposed", Severity: nsg.SeverityNote, Message: "SSH is open."}}
		return r
	}
	lenient := untidy(t, "audit", 7)
	lenient.FailOn = Gate{"drifted"}
	for _, c := range []struct {
		name    string
		report  *Report
		fails   bool
		verdict string
	}{
		{name: "a note", report: notesOnly(), verdict: "The audit of 7 NSGs passed."},
		{
			name: "a note that --fail-on names", report: notesOnly("warning", "exposed"), fails: true,
			verdict: "The audit found problems in 1 of 7 NSGs. A sensitive port is open to the internet (exposed).",
		},
		{name: "errors that --fail-on leaves out", report: lenient, verdict: "but --fail-on names none of them."},
	} {
		t.Run(c.name, func(t *testing.T) {
			if c.report.Fails() != c.fails {
				t.Errorf("Fails is %v", !c.fails)
			}
			for _, format := range []Format{Text, Markdown, HTML} {
				wantAll(t, render(t, c.report, format, Style{}), c.verdict)
			}
		})
	}
	wantAll(t, render(t, notesOnly("exposed"), Text, Style{}), "Nothing to decide in 6 NSGs")
	wantAll(t, render(t, notesOnly("exposed"), Markdown, Style{}), "Needs a decision\n\n**note: exposed**")
}

func TestFiftyRootsThatFailAlikeAreOneMessage(t *testing.T) {
	r := estate(t, 1, 100)
	for i := range 50 {
		name := fmt.Sprintf("envs/%02d", i)
		reason := "no program can read the state of " + name
		r.Sources = append(r.Sources, migrate.Source{Name: name, State: migrate.SourceUnreadable, Reason: reason})
		r.Findings = append(r.Findings, nsg.Finding{
			Code: "source-unread", Severity: nsg.SeverityError, Message: reason, Subject: name, Cause: "no program",
		})
	}
	text := render(t, r, Text, Style{})
	if strings.Count(text, "no program") != 1 || strings.Count(text, "Unreadable") != 1 {
		t.Errorf("got:\n%s", text)
	}
	wantAll(t, text, "(50 in all)", "50 sources could not be read")
	if errs := r.Failures(); len(errs) != 1 || !strings.Contains(errs[0].Error(), "(50 in all)") {
		t.Errorf("stderr would get %v", errs)
	}
}

func TestTheQuestionRepeatsWhatCloses(t *testing.T) {
	r := sample(t)
	r.Command = "clean"
	ask := func() string {
		var question strings.Builder
		if err := r.WriteQuestion(&question, Style{}); err != nil {
			t.Fatal(err)
		}
		return question.String()
	}
	wantAll(t, ask(), "This closes inbound tcp/20-21 from any source", ` in shop-web? Only "yes" goes ahead: `)
	r.Groups[1].Traffic = nil
	wantAll(t, ask(), "This changes no traffic.\nDelete ")
	ruleOf(t, r.Groups[1], "ftp").Usage = &nsg.Usage{Verdict: nsg.UsageUsed, Hits: 4, Cut: 4}
	wantAll(t, ask(), `The flow logs show traffic that this will block, through "ftp".`)
	wantNone(t, ask(), "changes no traffic")
}

func TestARefusedRunDoesNotOfferTheSameCommand(t *testing.T) {
	r := untidy(t, "clean", 2)
	r.Next = []string{"nsgtidy", "clean"}
	wantAll(t, render(t, r, Text, Style{}), "To go ahead:")
	r.Groups[0].Outcome = migrate.Refused
	wantNone(t, render(t, r, Text, Style{}), "To go ahead:")
}

func TestFullCutsNoValue(t *testing.T) {
	r := estate(t, 1, 1)
	stray := ruleOf(t, r.Groups[0], "stray")
	stray.Description = "for the vendor"
	stray.Source = nsg.ParseAddresses("192.0.2.1", "192.0.2.9")
	stray.DestinationPorts = nsg.ParsePorts("22", "80", "443", "8443")
	wantAll(t, render(t, r, Text, Style{}), "tcp/22,80 +2", "192.0.2.1 +1", `description: "for the vendor"`)
	r.Full = true
	wantAll(t, render(t, r, Text, Style{}), "tcp/22,80,443,8443", "192.0.2.1, 192.0.2.9")
}

func TestAnExampleFlowIsShownOnlyForAnInexactChange(t *testing.T) {
	r := sample(t)
	wantNone(t, render(t, r, Text, Style{})+render(t, r, HTML, Style{}), "such as tcp")
	ruleOf(t, r.Groups[1], "ftp").Change.Partial = true
	wantAll(t, render(t, r, Text, Style{}), "such as tcp")
}

func TestAnAttachedNSGComesFirst(t *testing.T) {
	r := untidy(t, "audit", 9)
	r.Groups[6].Subnets = []string{"/virtualNetworks/v/subnets/s"}
	_, decisions, _ := strings.Cut(render(t, r, Markdown, Style{}), "**error: exposed**\n\n")
	if !strings.HasPrefix(decisions, "- web006: ") {
		t.Errorf("got %.200s", decisions)
	}
}

func TestNeedsADecisionExpandsInFull(t *testing.T) {
	top, _, _ := strings.Cut(render(t, untidy(t, "audit", 75), HTML, Style{}), "<main")
	wantAll(t, top, "own-074 (allow", "temp-ssh in web074")
	wantNone(t, top, "--orphan NAME", "--keep")
}

func TestThePictureOfPortsTellsAnyoneFromSomeAddresses(t *testing.T) {
	r := sample(t)
	wantAll(t, render(t, r, HTML, Style{}),
		"tcp/22<b>anyone</b>", "tcp/1194<b>some addresses</b>", "tcp/20-21<b>anyone, then closed</b>")
	reach := r.Reach[r.Groups[1].ID]
	reach.After = nil
	r.Reach[r.Groups[1].ID] = reach
	wantNone(t, render(t, r, HTML, Style{}), "<br>after", "every orphan deleted")
}

func TestTheCSVSaysOnlyWhatIsKnown(t *testing.T) {
	r := nightly(t)
	for _, c := range []struct{ rule, column, want string }{
		{rule: "postgres", column: "hits", want: ""},
		{rule: "postgres", column: "bytes", want: ""},
		{rule: "https", column: "hits", want: "0"},
		{rule: "https", column: "outcome", want: "unchanged"},
		{rule: "ftp", column: "outcome", want: "planned"},
		{rule: "ftp", column: "sources", want: "infra | .nsgtidy.yaml"},
	} {
		if got := csvCell(t, r, c.rule, c.column); got != c.want {
			t.Errorf("%s of %s is %q, want %q", c.column, c.rule, got, c.want)
		}
	}
}

// manyRoots returns an audit in which each NSG has a root, a configuration file and a finding about that root.
func manyRoots(t testing.TB, roots int) *Report {
	r := inOwnRoots(estate(t, roots, 10))
	for _, source := range r.Sources {
		r.Configs = append(r.Configs, source.Path+"/.nsgtidy.yaml")
		r.Findings = append(r.Findings, nsg.Finding{Code: "source-unread", Severity: nsg.SeverityNote, Subject: source.Name})
	}
	return r
}

func TestTheCSVGrowsWithTheRoots(t *testing.T) {
	small := render(t, manyRoots(t, 20), CSV, Style{})
	large := render(t, manyRoots(t, 200), CSV, Style{})
	if len(large) > 11*len(small) {
		t.Errorf("ten times the roots give %d bytes in place of %d", len(large), len(small))
	}
	wantAll(t, large, ",envs/199 | envs/199/.nsgtidy.yaml,")
}

func BenchmarkFormats(b *testing.B) {
	for _, roots := range []int{500, 5000} {
		r := manyRoots(b, roots)
		for _, format := range Formats() {
			b.Run(fmt.Sprintf("%s/roots=%d", format, roots), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if err := Write(io.Discard, r, format, Style{}); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

func TestSARIFOfAnAudit(t *testing.T) {
	log, err := sarif.FromString(render(t, stopped(t), SARIF, Style{}))
	if err == nil {
		err = log.Validate()
	}
	if err != nil {
		t.Fatal(err)
	}
	run := log.Runs[0]
	if len(run.Invocations) != 1 || *run.Invocations[0].ExecutionSuccessful {
		t.Error("a run with failures passes for a complete one")
	}
	var places []string
	for _, result := range run.Results {
		at := result.Locations[0].PhysicalLocation
		places = append(places, fmt.Sprintf("%s %s:%d", *result.RuleID, *at.ArtifactLocation.URI, *at.Region.StartLine))
	}
	wantAll(t, strings.Join(places, "\n"), "drifted infra/main.tf:28", "unmanaged infra/main.tf:", "exposed infra/main.tf:")
}

func TestTwoContractsThatADefaultRuleBreaks(t *testing.T) {
	r := sample(t)
	g := r.Groups[0]
	for _, contract := range []string{"no-ssh", "no-rdp"} {
		g.Findings = append(g.Findings, nsg.Finding{
			Code: "broken-contract", Severity: nsg.SeverityError, Subject: contract, Rules: []string{"AllowVnetInBound"},
		})
	}
	wantAll(t, csvCell(t, r, g.Rules[0].Name, "findings"), "broken-contract")
	fingerprints := regexp.MustCompile(`"nsgtidy/v1": ?"\w+"`).FindAllString(render(t, r, SARIF, Style{}), -1)
	if len(fingerprints) < 2 || len(lists.Unique(fingerprints)) != len(fingerprints) {
		t.Errorf("alerts share a fingerprint: %v", fingerprints)
	}
}

func TestEveryFormatWorksForAReview(t *testing.T) {
	r := reviewOf(t, "mixed-wipe")
	for _, format := range Formats() {
		wantAll(t, render(t, r, format, Style{}), "wipes-rules", "demo-1a2b3c4d", "mixed-wipe/main.tf")
	}
	if got := csvCell(t, r, "kubernetes", "what"); got != "remove" {
		t.Errorf("the row of the rule says %q", got)
	}
}

func TestEveryContractIsNamedWithItsVerdict(t *testing.T) {
	r := sample(t)
	r.Groups[0].ContractResults = []nsg.ContractResult{{Name: "no-ssh", Verdict: nsg.ContractHolds}}
	r.Groups[1].ContractResults = []nsg.ContractResult{
		{Name: "shop-is-up", Verdict: nsg.ContractHolds}, {Name: "no-ssh", Verdict: nsg.ContractBroken},
	}
	wantAll(t, render(t, r, Markdown, Style{}), "**broken:** no-ssh, in shop-web\n- **holds:** shop-is-up, in shop-web\n")
	wantAll(t, render(t, r, HTML, Style{}), "<dt>broken</dt><dd>no-ssh", "<dt>holds</dt><dd>shop-is-up")
	review := reviewWith("web")
	review.Groups[0].ContractResults = []nsg.ContractResult{{Name: "no-ssh", Verdict: nsg.ContractHolds, Unattached: true}}
	wantAll(t, render(t, review, Markdown, Style{}), "**holds:** no-ssh, in web (attached to nothing)")
}

func TestADeletedRuleNeedsNoDecision(t *testing.T) {
	r := stopped(t) // it has deleted ftp, and left temp-ssh
	_, page, _ := strings.Cut(render(t, r, Markdown, Style{}), "## Needs a decision")
	toDecide, rest, _ := strings.Cut(page, "### Notes")
	wantAll(t, toDecide, `"temp-ssh" opens SSH`)
	wantNone(t, toDecide, `"ftp" opens FTP`)
	wantAll(t, rest, "before the cleanup: exposed", `"ftp" opens FTP`, "This run has deleted the rule.")
	wantNone(t, rest, "--keep ftp")
}

func TestARefusedSavedPlanAsksForANewOne(t *testing.T) {
	r := untidy(t, "clean", 2)
	r.Groups[0].Outcome = migrate.Refused
	wantNone(t, render(t, r, Text, Style{}), "save a new plan")
	r.Resumed = true
	wantAll(t, render(t, r, Text, Style{}), "to a new dry run, and save a new plan.")
}

func TestARefusalThatIsNoErrorHidesNoError(t *testing.T) {
	for name, refusal := range map[string]nsg.Finding{
		"waived": {Code: "closes-traffic", Severity: nsg.SeverityError, Refuses: true, Waived: &nsg.Approval{Reason: "x"}},
		"a note": {Code: "source-unreadable", Severity: nsg.SeverityNote, Refuses: true},
	} {
		t.Run(name, func(t *testing.T) {
			g := &migrate.GroupPlan{Outcome: migrate.Refused, Findings: []nsg.Finding{refusal}}
			r := newReport("audit", &migrate.Plan{Groups: []*migrate.GroupPlan{g}})
			wantAll(t, render(t, r, Text, Style{}), "Totals: no rules; 1 refusal")
			g.Findings = append(g.Findings, nsg.Finding{Code: "exposed", Severity: nsg.SeverityError})
			wantAll(t, render(t, r, Text, Style{}), "Totals: no rules; 1 error, 1 refusal")
			wantAll(t, render(t, r, Markdown, Style{}), "**error:** a finding of the highest severity")
		})
	}
}

func TestAnUnreadNSGMayHaveRules(t *testing.T) {
	empty := &migrate.GroupPlan{ID: nsg.ID{Name: "empty"}, Outcome: migrate.Unchanged}
	unread := &migrate.GroupPlan{ID: nsg.ID{Name: "unread"}, Outcome: migrate.Failed, Error: "403"}
	r := newReport("audit", &migrate.Plan{Groups: []*migrate.GroupPlan{empty, unread}})
	wantAll(t, render(t, r, Text, Style{}), "Totals: 1 NSG failed.")
}

func TestAFullReportSaysWhenThereAreNoLogs(t *testing.T) {
	const gap = "2026-01-08 00:00 to 2026-01-10 12:00"
	r := nightly(t)
	wantNone(t, render(t, r, Text, Style{}), gap)
	r.Full = true
	for _, format := range []Format{Text, Markdown, HTML} {
		wantAll(t, render(t, r, format, Style{}), gap)
	}
}

func TestADeletionResolvesNothingThatAnotherRuleTakesOver(t *testing.T) {
	for _, c := range []struct {
		name, other string
		isResolved  bool
	}{
		{name: "the same port", other: "other 200 allow 22"},
		{name: "a wider range", other: "other 200 allow 20-30"},
		{name: "another port", other: "other 200 allow 443", isResolved: true},
		{name: "a deny rule", other: "other 200 deny 22", isResolved: true},
		{name: "the office alone", other: "other 200 allow 22 from=198.51.100.0/24", isResolved: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			live := nsg.Group{ID: nsg.ID{Name: "web"}, Rules: nsgtest.Rules("old 100 allow 22", c.other)}
			policy := migrate.Policy{Legacy: []migrate.Glob{{Pattern: "old"}}, AllowClose: []string{"old"}}
			plan, err := migrate.NewPlan([]nsg.Group{live}, &migrate.Declared{}, policy)
			if err != nil {
				t.Fatal(err)
			}
			r := newReport("clean", plan)
			dryRun := render(t, r, Text, Style{})
			r.Groups[0].Deleted = []string{"old"}
			done := render(t, r, Markdown, Style{})
			if c.isResolved {
				wantAll(t, dryRun+done, "deletes it and resolves this", "before the cleanup: exposed")
				return
			}
			wantAll(t, dryRun, "Another rule may then take over its traffic")
			wantAll(t, done, "error: exposed", "another rule may have taken over its traffic")
			wantNone(t, dryRun+done, "resolves this", "before the cleanup")
		})
	}
}

func TestACureInOneNSGIsNotClaimedForAnother(t *testing.T) {
	live := []nsg.Group{{ID: nsg.ID{Name: "still-open"}, Rules: nsgtest.Rules("old 100 allow 22", "other 200 allow 22")}}
	for _, name := range strings.Fields("a b c d e f") { // enough NSGs for like findings to be folded
		live = append(live, nsg.Group{ID: nsg.ID{Name: name}, Rules: nsgtest.Rules("old 100 allow 22")})
	}
	policy := migrate.Policy{Legacy: []migrate.Glob{{Pattern: "old"}}, AllowClose: []string{"old"}}
	plan, err := migrate.NewPlan(live, &migrate.Declared{}, policy)
	if err != nil {
		t.Fatal(err)
	}
	text := render(t, newReport("audit", plan), Text, Style{})
	wantAll(t, text, "deletes it and resolves this", "Another rule may then take over its traffic")
}
