package report

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

const recordedPlans = "../testdata/plans"

// reviewOf reviews a recorded plan with its HCL, under paths that fit any checkout.
func reviewOf(t *testing.T, name string) *Review {
	t.Helper()
	plans, err := filepath.Abs(recordedPlans)
	if err != nil {
		t.Fatal(err)
	}
	here, _ := os.Getwd()
	t.Chdir(plans)
	defer t.Chdir(here)
	plan := name + "/plan.json"
	groups, err := migrate.Review(t.Context(), plan, migrate.ReviewOptions{Dir: name})
	if err != nil {
		t.Fatal(err)
	}
	return &Review{Plan: plan, ToolVersion: "v1.0.0", Groups: groups}
}

func (r *Review) as(t *testing.T, format Format) string {
	t.Helper()
	var out bytes.Buffer
	if err := Write(&out, r, format, Style{Width: 80}); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestReviewGolden(t *testing.T) {
	for _, file := range []string{
		"phantom.txt", "upgrade.txt", "mixed-wipe.txt", "swap.txt", "rename-gap.txt", "import.txt", "aws-duplicate.txt",
		"phantom.json", "upgrade.md", "already-exists.md", "swap.sarif",
	} {
		name, ending, _ := strings.Cut(file, ".")
		format := map[string]Format{"txt": Text, "json": JSON, "md": Markdown, "sarif": SARIF}[ending]
		got, path := reviewOf(t, name).as(t, format), filepath.Join("testdata", "review", file)
		wantFile(t, path, got)
		for line := range strings.Lines(got) {
			if format == Text && columns(line) > 81 {
				t.Errorf("%s is wider than 80 columns: %s", file, line)
			}
		}
	}
}

// reviewSchema is the published schema, closed so that a field that it does not
// describe fails.
func reviewSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	text, err := os.ReadFile("../../docs/review.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	closed := strings.ReplaceAll(string(text), `"properties": {`, `"additionalProperties": false, "properties": {`)
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(closed))
	compiler := jsonschema.NewCompiler()
	if err == nil {
		err = compiler.AddResource("review.json", document)
	}
	if err != nil {
		t.Fatal(err)
	}
	return compiler.MustCompile("review.json")
}

func TestReviewFitsItsSchemas(t *testing.T) {
	schema := reviewSchema(t)
	plans, err := os.ReadDir(recordedPlans)
	if err != nil || len(plans) == 0 {
		t.Fatalf("no plans: %v", err)
	}
	reviews := []*Review{{Plan: "-"}, reviewWith("x")}
	for _, plan := range plans {
		reviews = append(reviews, reviewOf(t, plan.Name()))
	}
	for _, r := range reviews {
		document, err := jsonschema.UnmarshalJSON(strings.NewReader(r.as(t, JSON)))
		if err == nil {
			err = schema.Validate(document)
		}
		if err != nil {
			t.Errorf("%s as JSON: %v", r.Plan, err)
		}
		log, err := sarif.FromString(r.as(t, SARIF))
		if err == nil {
			err = log.Validate()
		}
		if err != nil {
			t.Fatalf("%s as SARIF: %v", r.Plan, err)
		}
		findings := r.summary().Waived
		for _, n := range r.summary().Findings {
			findings += n
		}
		if got := len(log.Runs[0].Results); got != findings {
			t.Errorf("%s has %d findings, and its SARIF %d", r.Plan, findings, got)
		}
	}
}

func TestSARIFRulesHaveWhatGitHubRequires(t *testing.T) {
	log, err := sarif.FromString(reviewOf(t, "mixed-wipe").as(t, SARIF))
	if err != nil {
		t.Fatal(err)
	}
	run := log.Runs[0]
	for _, result := range run.Results {
		rule := run.Tool.Driver.Rules[result.RuleIndex]
		if *rule.ID != *result.RuleID || *rule.ShortDescription.Text == "" || *rule.FullDescription.Text == "" || *rule.Help.Text == "" {
			t.Errorf("%s has the rule %+v", *result.RuleID, rule)
		}
	}
	if len(run.Results) != 2 {
		t.Errorf("got %d results, want 2", len(run.Results))
	}
}

func TestNoReviewCarriesALoggingCommand(t *testing.T) {
	for _, text := range append(hostileTexts, strings.Join(hostileTexts, "\n  ")) {
		r := reviewWith(text)
		for _, format := range Formats() {
			if command := loggingCommand.FindString(r.as(t, format)); command != "" {
				t.Errorf("%s of %q has %q", format, text, command)
			}
		}
	}
}

// reviewWith has the text in every place where other people's text can be.
func reviewWith(text string) *Review {
	return &Review{Plan: text, Groups: []migrate.ReviewedGroup{{
		ID: text, Name: text, ResourceGroup: text, Address: text, Action: "update", TrafficNote: text,
		Changes: []migrate.ReviewedChange{
			{Name: text, Action: "add", Summary: text},
			{Name: text, Action: "rename", PreviousName: text, Fields: []nsg.Difference{
				{Field: "description", From: text},
				{Field: "source", From: "a,b", Added: []string{text}},
			}},
		},
		Traffic: []migrate.ReviewedTraffic{{Effect: nsg.EffectOpens, Description: text}},
		Findings: []nsg.Finding{
			{Code: "invalid-rule", Severity: nsg.SeverityError, Message: text, Hint: "rename " + text, File: text, Line: 1},
			{Code: "exposed", Severity: nsg.SeverityNote, Message: text, Waived: &nsg.Approval{Reason: text, Owner: text}},
		},
	}}}
}

func TestReviewKeepsTextAsText(t *testing.T) {
	r := reviewWith("\x1b[2J\u202e<img src=x> [a](b) | @all {0}\n# heading")
	for format, banned := range map[Format][]string{
		Text:     {"\x1b", "\u202e", "\n# heading"},
		Markdown: {"\x1b", "\u202e", "\n# heading", "<img", " [a](", ") | @", "@all"},
		SARIF:    {`\u001b`, "\u202e", " [a](", " {0}"},
	} {
		got := r.as(t, format)
		for _, text := range banned {
			if strings.Contains(got, text) {
				t.Errorf("%s holds %q:\n%s", format, text, got)
			}
		}
	}
}

func TestReviewMarkdownFitsAComment(t *testing.T) {
	r := reviewWith("grave")
	long := migrate.ReviewedGroup{Name: "long", Action: "none", TrafficKnown: true}
	for i := range 2000 {
		long.Changes = append(long.Changes, migrate.ReviewedChange{Name: fmt.Sprint("rule", i), Action: "add", Summary: "allow inbound tcp/22 from any source"})
	}
	r.Groups = append([]migrate.ReviewedGroup{long}, r.Groups...)
	got := r.as(t, Markdown)
	if len(got) > 65_536 || !strings.Contains(got, "invalid-rule") || !strings.Contains(got, "To fit a comment") {
		t.Errorf("want the finding and a note of the cut within a comment, got %d bytes", len(got))
	}
}

func TestFileURI(t *testing.T) {
	for path, want := range map[string]string{
		"./infra/main.tf":  "infra/main.tf",
		"my infra/a#b.tf":  "my%20infra/a%23b.tf",
		"/srv/infra/ma.tf": "file:///srv/infra/ma.tf",
	} {
		if got := fileURI(path); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}
