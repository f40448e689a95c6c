package report

import (
	"bytes"
	"encoding/csv"
	"errors"
	"html"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	markdownhtml "github.com/yuin/goldmark/renderer/html"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var hostileTexts = []string{
	`<script>document.title="ran"</script>`, `"><img src=/beacon onerror=alert(1)>`, `</details></table><h1>`,
	`[a](/beacon) ![b](/beacon) https://example.com www.example.com me@example.com`, "a|b `c` **d** _e_ ~~f~~ &amp; \\",
	"# heading", "- item", "1. item", "```", "one\n\n# two\r| three |",
	`=1+1`, `+1`, `-1`, `@SUM(A1)`, ` =1`, "\t=1", `a;=1+1`, `",=1`,
	"\x1b[2J\x1b]0;title\a", "\u009b2J", "\u202egnp.exe", "\xff", `$(echo ran); 'a'`,
	"##vso[task.complete]", "a ###VSO[task.complete]", "##[error]a", "::error::a", "\u00a0::stop-commands::a",
	strings.Repeat("::error::wrapped ", 12),
}

// hostile returns a report with other people's text in every place that takes any.
func hostile(t *testing.T) *Report {
	t.Helper()
	var live []nsg.Group
	for _, text := range hostileTexts {
		named, described := rule(text, 100, "22"), rule("orphan"+text, 101, "80")
		described.Description, described.Source = text, nsg.ParseAddresses(text)
		live = append(live, nsg.Group{
			ID: nsg.ID{Subscription: text, ResourceGroup: text, Name: text}, Tags: map[string]string{text: text},
			Subnets: []string{text}, Rules: []nsg.Rule{named, described},
		})
	}
	all := strings.Join(hostileTexts, " ")
	plan, err := migrate.NewPlan(live, &migrate.Declared{}, migrate.Policy{Legacy: []migrate.Glob{{Pattern: "orphan*", Approval: nsg.Approval{Reason: all}}}})
	if err != nil {
		t.Fatal(err)
	}
	r := newReport("clean", plan)
	r.Target, r.Principal, r.Configs, r.Errors = all, all, hostileTexts, []Failure{{Message: all, Hint: all}}
	r.Sources = []migrate.Source{
		{Name: all, Kind: all, Notes: hostileTexts, State: migrate.SourceRead},
		{Name: all, State: migrate.SourceSkipped, Reason: all},
		{Name: all, State: migrate.SourceUnreadable, Reason: all, Hint: all, Workspace: all},
	}
	g := r.Groups[0]
	g.Outcome, g.Error, g.Hint, g.Deleted, g.Backup = migrate.Failed, all, all, hostileTexts, all
	g.Rules[0].Drift = []nsg.Difference{{Field: "description", From: all, To: all}}
	approval := &nsg.Approval{Reason: all, Owner: all, Ticket: all}
	r.Baseline, g.Gone, g.Coverage = all, hostileTexts, &nsg.Coverage{BlindSpots: hostileTexts, HoursByDay: []int{0}}
	r.Findings = []nsg.Finding{{Code: "exposed", Severity: nsg.SeverityNote, Message: all, Waived: approval, New: true}}
	first := &g.Rules[0]
	first.Since, first.Keep, first.Waived = "new", approval, approval
	first.DeclaredBy = []nsg.Origin{{Source: all, Address: all, File: all, Line: 1}}
	first.Usage = &nsg.Usage{Verdict: nsg.UsageUnknown, Reason: all, Peers: []nsg.Tally{{Name: all}}}
	first.LastWrite = &nsg.LastWrite{By: all, ByKind: nsg.CallerUnknown, Action: nsg.RuleChanged}
	g.Rules[1].LastWrite = &nsg.LastWrite{ByResource: all, ByKind: nsg.CallerManagedIdentity, Action: nsg.RuleChanged}
	return r
}

func TestNoFormatCarriesControlCharacters(t *testing.T) {
	for _, ending := range endings {
		for _, style := range []Style{{}, {Width: 80}} {
			text := render(t, hostile(t), FormatOf(ending), style)
			if i := strings.IndexFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }); i >= 0 {
				t.Errorf("%s has %q", ending, text[max(0, i-30):i+4])
			}
		}
	}
}

// loggingCommand is what the agents of Azure Pipelines and GitHub Actions look for.
var loggingCommand = regexp.MustCompile(`(?im)##(vso)?\[|^[\s\pZ]*::\w.*`)

func TestNoFormatCarriesALoggingCommand(t *testing.T) {
	outputs := map[string]string{}
	for _, style := range []Style{{}, {Width: 80}} {
		for _, ending := range endings {
			outputs[ending] += render(t, hostile(t), FormatOf(ending), style)
		}
		var stderr strings.Builder
		all := strings.Join(hostileTexts, "\n")
		WriteError(&stderr, style, &nsg.Error{Message: all, Hint: all})
		outputs["an error"] += stderr.String()
	}
	for name, text := range outputs {
		if command := loggingCommand.FindString(text); command != "" {
			t.Errorf("%s has %q", name, command)
		}
	}
}

func TestOnlyTheCommandOfAHintIsShownAsCode(t *testing.T) {
	cause := &nsg.Error{Message: "no blob", Hint: "check the key \"a\n  b\":", Command: "az storage blob list -o table"}
	var stderr strings.Builder
	WriteError(&stderr, Style{}, &nsg.Error{Message: "infra was not read", Err: cause})
	const want = "error: infra was not read\n" + `hint: check the key "a\n  b":` + "\n        az storage blob list -o table\n"
	if got := stderr.String(); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEscapingSparesAddressesAndKeepsJSONTrue(t *testing.T) {
	for _, text := range []string{"::/0", "::1, 2001:db8::a", "a::b", "## [x]", "rule #[1]"} {
		if got := Plain(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
	var document bytes.Buffer
	var got []string
	want := slices.DeleteFunc(slices.Clone(hostileTexts), func(s string) bool { return !utf8.ValidString(s) })
	if err := errors.Join(encodeValue(&document, want), json.Unmarshal(document.Bytes(), &got)); err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func tagsOf(page string) []string {
	var tags []string
	for _, m := range regexp.MustCompile(`<(\w+)`).FindAllStringSubmatch(page, -1) {
		tags = append(tags, m[1])
	}
	slices.Sort(tags)
	return slices.Compact(tags)
}

func TestHostileTextInHTML(t *testing.T) {
	page := render(t, hostile(t), HTML, Style{})
	if strings.Count(page, "<script") != 1 || strings.Count(page, "<h1") != 1 || slices.Contains(tagsOf(page), "img") {
		t.Errorf("the text made elements: %v", tagsOf(page))
	}
	for _, text := range hostileTexts {
		wantAll(t, html.UnescapeString(page), Plain(text))
	}
}

func TestHostileTextInMarkdown(t *testing.T) {
	toHTML := func(markdown string) string {
		var b bytes.Buffer
		converter := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(markdownhtml.WithUnsafe()))
		if err := converter.Convert([]byte(markdown), &b); err != nil {
			t.Fatal(err)
		}
		return b.String()
	}
	for _, text := range hostileTexts {
		page := toHTML(mdText(text))
		shown := strings.NewReplacer("<p>", "", "</p>\n", "", "\u2060", "").Replace(page)
		if !slices.Equal(tagsOf(page), []string{"p"}) || html.UnescapeString(shown) != strings.TrimSpace(Plain(text)) {
			t.Errorf("%q is shown as %s", text, page)
		}
	}
	ours := strings.Fields("code details h2 h3 li p pre strong summary table tbody td th thead tr ul")
	if got := tagsOf(toHTML(render(t, hostile(t), Markdown, Style{}))); !slices.Equal(got, ours) {
		t.Errorf("the report has the elements %v, want %v", got, ours)
	}
}

func TestHostileTextInCSV(t *testing.T) {
	text := render(t, hostile(t), CSV, Style{})
	rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	if want := 1 + 2*len(hostileTexts) + 2; err != nil || len(rows) != want {
		t.Fatalf("%d rows, %v; want %d", len(rows), err, want)
	}
	formula := regexp.MustCompile(`(^|;)[\s"]*[=+\-@]`)
	for _, cell := range slices.Concat(rows...) {
		if formula.MatchString(cell) {
			t.Errorf("a spreadsheet would run %q", cell)
		}
	}
}

func TestFoldingLeavesAQuotedValueWhole(t *testing.T) {
	flag := Command("--keep", "ana's  old rule")
	if got, want := Fold("add "+flag+" or not", 10), []string{"add", flag, "or not"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestHostileTextInACommand(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("there is no sh")
	}
	for _, text := range hostileTexts {
		out, err := exec.Command("sh", "-c", Command("printf", "%s", text)).Output()
		if err != nil || string(out) != text {
			t.Errorf("the shell took %q for %q, %v", text, out, err)
		}
	}
}
