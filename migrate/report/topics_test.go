package report

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// untidy returns a report of groups that each have two orphans, a stray that
// they all share, and a stray of their own.
func untidy(t *testing.T, command string, groups int) *Report {
	t.Helper()
	live := make([]nsg.Group, groups)
	for i := range live {
		live[i].ID = nsg.ID{Subscription: "s", ResourceGroup: "rg", Name: fmt.Sprintf("web%03d", i)}
		live[i].Rules = []nsg.Rule{
			rule("old-http", 100, "80"), rule(fmt.Sprintf("old-%03d", i), 110, "81"),
			rule("temp-ssh", 200, "22"), rule(fmt.Sprintf("own-%03d", i), 210, fmt.Sprint(9300+i)),
		}
	}
	policy := migrate.Policy{Legacy: []migrate.Glob{{Pattern: "old-*"}}, AllowClose: []string{"old-*"}}
	plan, err := migrate.NewPlan(live, &migrate.Declared{}, policy)
	if err != nil {
		t.Fatal(err)
	}
	return newReport(command, plan)
}

func TestSimilarGroupsAreSaidOnce(t *testing.T) {
	r := untidy(t, "audit", 75)
	for _, width := range []int{0, 80} {
		if text := render(t, r, Text, Style{Width: width}); strings.Count(text, "\n") > 120 {
			t.Errorf("%d lines at width %d:\n%s", strings.Count(text, "\n"), width, text)
		}
	}
	text := render(t, r, Text, Style{})
	if !strings.Contains(text, "problems in 75 of 75 NSGs") || strings.Count(text, "opens SSH") != 1 {
		t.Errorf("want the verdict, and SSH once:\n%s", text)
	}
	wantAll(t, text, "Also in web001, web002, web003 and 71 more (75 in all)", "70 more: own-005 in web005")

	r.Full = true
	if text := render(t, r, Text, Style{}); strings.Count(text, "opens SSH") != 75 || !strings.Contains(text, "own-074") {
		t.Errorf("--full leaves something out:\n%.2000s", text)
	}
}

func TestFullLeavesNoFindingOut(t *testing.T) {
	r := untidy(t, "audit", 1)
	for i := range 12 {
		r.Findings = append(r.Findings, nsg.Finding{Code: "a", Severity: nsg.SeverityNote, Message: fmt.Sprint("odd ", i)})
		r.Groups[0].Findings = append(r.Groups[0].Findings, nsg.Finding{
			Code: "b", Severity: nsg.SeverityWarning, Message: fmt.Sprint("alike r", i), Rules: []string{fmt.Sprint("r", i)},
			Cause: "one cause",
		})
	}
	for full, want := range map[bool][2]int{false: {10, 1}, true: {12, 12}} {
		r.Full = full
		text := render(t, r, Text, Style{})
		if got := [2]int{strings.Count(text, "odd "), strings.Count(text, "alike ")}; got != want {
			t.Errorf("with Full %v, got %v, want %v:\n%s", full, got, want, text)
		}
	}
}

func TestADryRunListsEveryRuleThatItWouldDelete(t *testing.T) {
	r := untidy(t, "clean", 75)
	text := render(t, r, Text, Style{})
	for i, g := range r.Groups {
		_, section, _ := strings.Cut(text, "\n"+g.ID.Name+" in rg\n")
		table, _, _ := strings.Cut(section, "Traffic")
		wantAll(t, table, " 100 old-http ", fmt.Sprintf(" 110 old-%03d ", i))
	}
}

func TestEveryRefusalOfACleanupKeepsItsHint(t *testing.T) {
	var rules []nsg.Rule
	for i := range 10 {
		rules = append(rules, rule(fmt.Sprint("old-", i), 100+i, "80"))
		rules[i].Source = nsg.ParseAddresses(fmt.Sprintf("198.51.100.%d", i))
	}
	plan, err := migrate.NewPlan([]nsg.Group{{Rules: rules}}, &migrate.Declared{}, migrate.Policy{Legacy: []migrate.Glob{{Pattern: "*"}}})
	if err != nil {
		t.Fatal(err)
	}
	text := render(t, newReport("clean", plan), Text, Style{})
	for _, r := range rules {
		wantAll(t, text, "--allow-close "+r.Name)
	}
}

func TestManyRefusalsStillFitAComment(t *testing.T) {
	r := untidy(t, "clean", 1)
	for i := range 1000 {
		message := fmt.Sprintf("Deleting old-%d closes inbound tcp/80 from any source outside the virtual network.", i)
		r.Findings = append(r.Findings, nsg.Finding{Code: "closes-traffic", Severity: nsg.SeverityError, Message: message, Refuses: true})
	}
	if text := render(t, r, Markdown, Style{}); len(text) > 65536 || !strings.Contains(text, "are left out") {
		t.Errorf("%d bytes, which end in:\n%s", len(text), text[len(text)-500:])
	}
}

func TestWhatIsNewIsNeverFoldedIntoWhatIsOld(t *testing.T) {
	r := untidy(t, "audit", 75)
	r.Baseline = "old.json"
	ruleOf(t, r.Groups[70], "own-070").Since = "new"
	ruleOf(t, r.Groups[60], "temp-ssh").Since = "changed"
	for _, format := range []Format{Text, Markdown} {
		text := render(t, r, format, Style{})
		wantAll(t, text, "web070: own-070 (", "web060: temp-ssh (", "own-070 in web070 (unmanaged: allow inbound tcp/9370 ")
	}
}

func TestPagesOpenWithDecisionsAndThenChanges(t *testing.T) {
	for _, format := range []Format{Markdown, HTML} {
		rest := render(t, nightly(t), format, Style{})
		for _, part := range []string{
			"Needs a decision", "error: exposed", "unmanaged", "orphan", "Since the baseline", "old-vpn",
			"Notes and waivers", "NET-142", "2 checked",
		} {
			var found bool
			if _, rest, found = strings.Cut(rest, part); !found {
				t.Fatalf("%s lacks %q, or has it too early", format, part)
			}
		}
	}
}

func TestWaiversAreNotCounted(t *testing.T) {
	r := estate(t, 1, 1)
	g, approval := r.Groups[0], &nsg.Approval{Reason: "the jump host"}
	ruleOf(t, g, "stray").Waived = approval
	if !r.needsAttention(g) {
		t.Error("a waiver of the status also hid the finding")
	}
	for i := range g.Findings {
		g.Findings[i].Waived = approval
	}
	if s := r.Summary(); s.Attention != 0 || len(s.Findings) != 0 || s.Waived != 1+len(g.Findings) {
		t.Errorf("got %+v", s)
	}
	for _, ending := range endings {
		wantAll(t, render(t, r, FormatOf(ending), Style{}), "the jump host", "exposed")
	}
}

func TestALongNameLeavesTheColumnsAligned(t *testing.T) {
	wantAll(t, render(t, sample(t), Text, Style{}), " 110 https       tcp/443 ", "7cd85bc93 tcp/8080 ")
	for _, width := range []int{60, 80} {
		_, table, _ := strings.Cut(render(t, sample(t), Text, Style{Width: width}), "shop-web in")
		table, _, _ = strings.Cut(table, "Traffic")
		var starts []int
		for line := range strings.Lines(table) {
			if at := strings.Index(line, " tcp/"); at >= 0 {
				starts = append(starts, at)
			}
		}
		if len(starts) != 9 || len(slices.Compact(starts)) != 1 {
			t.Errorf("at width %d:\n%s", width, table)
		}
	}
}

func TestTheEndsOfARule(t *testing.T) {
	anywhere := nsg.ParseAddresses("*")
	const asg = "/subscriptions/s/resourceGroups/rg/providers/Microsoft.Network/applicationSecurityGroups/web"
	for want, r := range map[string]nsg.Rule{
		"any to Sql":        {Direction: nsg.Inbound, Source: anywhere, Destination: nsg.ParseAddresses("Sql")},
		"Sql":               {Direction: nsg.Outbound, Source: anywhere, Destination: nsg.ParseAddresses("Sql")},
		"any from 10.0.0.4": {Direction: nsg.Outbound, Source: nsg.ParseAddresses("10.0.0.4"), Destination: anywhere},
		"10.0.0.0/24 +1":    {Direction: nsg.Inbound, Source: nsg.ParseAddresses("10.0.0.0/24", "10.9.0.0/24"), Destination: anywhere},
		"web":               {Direction: nsg.Inbound, Source: nsg.ParseAddresses(asg), Destination: anywhere},
	} {
		r.SourcePorts = nsg.ParsePorts("*")
		if got := ends(&r, true); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTheMatchOfAnOutboundRuleNamesItsDestination(t *testing.T) {
	r := rule("mail", 100, "25")
	r.Direction = nsg.Outbound
	if got := match(&r); got != "allow outbound tcp/25 to any destination" {
		t.Errorf("got %q", got)
	}
}

func TestTheReleasedColumnsOfTheCSVKeepTheirPlaces(t *testing.T) {
	const released = "subscription,resource_group,group,rule,status,reason,effect,traffic,drift,findings,action," +
		"priority,direction,access,protocol,source,source_ports,destination,destination_ports,description," +
		"superseded_by,outcome,error,backup,protects,target,sources,principal,time,tool_version,"
	text := render(t, nightly(t), CSV, Style{})
	rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	if err != nil || !strings.HasPrefix(text, released) {
		t.Fatalf("%v:\n%s", err, text)
	}
	for _, c := range []struct{ rule, column, want string }{
		{rule: "admin", column: "ticket", want: "NET-142"}, {rule: "http", column: "expires", want: "2026-03-31"}, {rule: "office-vpn", column: "owner", want: "network-team"},
		{rule: "https", column: "ticket", want: ""}, {rule: "temp-ssh", column: "since", want: "new"}, {rule: "temp-ssh", column: "last_write_by", want: "ana@example.com"},
		{rule: "ftp", column: "hits", want: "412"}, {rule: "ftp", column: "last_seen", want: "2026-01-14T01:00:00Z"}, {rule: "postgres", column: "usage", want: "unknown"},
	} {
		row := rows[slices.IndexFunc(rows, func(row []string) bool { return row[3] == c.rule })]
		if got := row[slices.Index(rows[0], c.column)]; got != c.want {
			t.Errorf("%s of %s is %q, want %q", c.column, c.rule, got, c.want)
		}
	}
}

func TestThePictureOfHitsTellsAGapFromAQuietDay(t *testing.T) {
	web := nightly(t).Groups[1]
	got := drawDays(web.Coverage, ruleOf(t, web, "ftp").Usage)
	if got.Unlogged != "M3 24v-24h1v24zM4 24v-24h1v24z" || got.Partial != "M5 24v-24h1v24z" {
		t.Errorf("the gaps are %q and %q", got.Unlogged, got.Partial)
	}
	// The busiest day fills the height, a single hit shows, and day 6 is logged and quiet.
	wantAll(t, got.Hits, "M0 24v-24h", "M2 24v-2h")
	if strings.Contains(got.Hits, "M6 ") {
		t.Errorf("a day without hits has a bar: %s", got.Hits)
	}
}
