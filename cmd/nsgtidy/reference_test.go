package main

import (
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nsgtidy/nsgtidy/migrate"
)

var update = flag.Bool("update", false, "rewrite the generated pages of the docs")

func TestTheReferenceIsCurrent(t *testing.T) {
	commands := newApp(nil, io.Discard, io.Discard).commands()
	var b strings.Builder
	fmt.Fprintf(&b, "# Command reference\n\nThis page is generated from the program's own help.\n\n```text\n%s```\n", overview(commands))
	for _, c := range commands {
		fmt.Fprintf(&b, "\n## %s\n\n```text\n%s```\n", c.Name, help(c))
		if !strings.Contains(c.Description, "\nExamples:\n  ") {
			t.Errorf("the help of %s has no examples", c.Name)
		}
	}
	for line := range strings.SplitSeq(b.String(), "\n") {
		if len(line) > helpWidth {
			t.Errorf("wider than a terminal: %q", line)
		}
	}
	wantPage(t, "commands.md", b.String())
}

func TestThePageOfFindingsIsCurrent(t *testing.T) {
	var b strings.Builder
	b.WriteString(findingsIntroduction)
	for _, k := range migrate.FindingKinds() {
		if k.Title == "" || !strings.HasSuffix(k.Meaning, ".") || !strings.HasSuffix(k.Advice, ".") {
			t.Errorf("%s needs a title, and its meaning and advice as sentences", k.Code)
		}
		severity := string(k.Severity)
		if k.Guard {
			severity += ", safety check"
		}
		severity += "; in " + strings.Join(k.Commands, ", ")
		fmt.Fprintf(&b, "\n## %s\n\n**%s** (%s). %s\n\n%s\n", k.Code, k.Title, severity, k.Meaning, k.Advice)
	}
	wantPage(t, "findings.md", b.String())
}

const findingsIntroduction = `# Findings

Every report names a finding by its code. Codes are stable, so use them in scripts, in ` + "`--fail-on`" + ` and in
[waivers](audit.md#accept-a-finding). Errors and warnings give exit code 2, and notes do not. A safety check can also
refuse a write, and is then an error that no waiver lifts.

This page is generated from the program's own catalog.
`

// wantPage compares a generated page with the one in the docs.
func wantPage(t *testing.T, name, generated string) {
	t.Helper()
	path := "../../docs/" + name
	if *update {
		if err := os.WriteFile(path, []byte(generated), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	stored, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(stored), generated); diff != "" {
		t.Errorf("%s is out of date; run this test with -update (-stored +generated):\n%s", path, diff)
	}
}
