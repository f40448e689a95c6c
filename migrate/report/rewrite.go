package report

import (
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Rewrite is the report of the migrate and import commands.
type Rewrite struct {
	Version     int    `json:"version"`
	Command     string `json:"command"`
	ToolVersion string `json:"toolVersion"`
	Dir         string `json:"terraform"`
	// Outcome is unchanged, planned, done or refused.
	Outcome  migrate.Outcome     `json:"outcome"`
	Groups   []migrate.GroupEdit `json:"groups"`
	Findings []nsg.Finding       `json:"findings"`
	Files    []string            `json:"files"`
	// Diff applies with patch -p1 in DiffDir.
	Diff    string `json:"diff"`
	DiffDir string `json:"diffDir"`
	// GoAhead is the command that rewrites only Groups, suggested when other NSGs were refused. It may be nil.
	GoAhead []string `json:"-"`
	// Audit is the command that audits the rewritten folder.
	Audit []string `json:"-"`
}

// NewRewrite returns the report of edits that are not yet written. Call [Rewrite.Written] once they are.
func NewRewrite(edits *migrate.Edits, toolVersion string) *Rewrite {
	r := &Rewrite{
		Version: Version, Command: edits.Command, ToolVersion: toolVersion, Dir: edits.Dir, Outcome: migrate.Unchanged,
		Groups: edits.Groups, Findings: edits.Findings, Files: edits.Files(),
	}
	r.Diff, r.DiffDir = edits.Diff()
	if edits.Refused() {
		r.Outcome = migrate.Refused
	} else if len(r.Files) > 0 {
		r.Outcome = migrate.Planned
	}
	return r
}

// Written records that the files have been changed.
func (r *Rewrite) Written() {
	if r.Outcome == migrate.Planned {
		r.Outcome = migrate.Done
	}
}

// WriteJSON writes the whole report, the diff included.
func (r *Rewrite) WriteJSON(w io.Writer) error { return encodeValue(w, r) }

// HasLoggingCommand reports whether a CI agent would obey a line of the diff.
func (r *Rewrite) HasLoggingCommand() bool {
	return slices.ContainsFunc(strings.Split(r.Diff, "\n"), func(line string) bool {
		return bracketCommand.MatchString(line) || colonCommand.MatchString(strings.TrimSpace(line))
	})
}

// WriteDiff writes the diff byte for byte, so that patch can apply it. If forReading is set, it escapes the diff
// instead, so that no file's content can control a terminal or a CI agent.
func (r *Rewrite) WriteDiff(w io.Writer, style Style, forReading bool) error {
	if !forReading {
		_, err := io.WriteString(w, r.Diff)
		return err
	}
	p := newPrinter(w, style)
	inks := map[byte]ink{'+': green, '-': red, '@': cyan}
	for line := range strings.Lines(r.Diff) {
		color := inks[line[0]]
		if strings.HasPrefix(line, "--- ") || strings.HasPrefix(line, "+++ ") {
			color = bold
		}
		p.line(p.paint(color, strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    ")))
	}
	return p.Flush()
}

// WriteSummary writes the text that follows the diff: the NSGs, the findings, the verdict and the next steps.
func (r *Rewrite) WriteSummary(w io.Writer, style Style) error {
	if r.Diff != "" {
		_, _ = io.WriteString(w, "\n") // drawText reports a broken writer
	}
	topics := foldedTopics(findingEntries(topicPlace{}, r.Findings), len(r.Findings)) // show all; there is no --full
	d := &document{Topics: topics, StepsInOrder: r.Outcome != migrate.Refused}
	for _, g := range r.Groups {
		added := phrase.Count(len(g.Resources), "new resource")
		d.Facts = append(d.Facts, fact{Value: g.Address + " (" + position(g.File, g.Line) + "): " + added})
	}
	verb := "rewrite"
	participle := "rewritten"
	if r.Command == "import" {
		verb = "import"
		participle = "imported"
	}
	switch r.Outcome {
	case migrate.Unchanged:
		d.Verdict = "Nothing to " + verb + "."
	case migrate.Refused:
		d.Verdict = "Nothing was written, because not every NSG can be " + participle + "."
		if len(r.Groups) > 0 && r.GoAhead != nil {
			d.Steps = []paragraph{step("To rewrite only the other NSGs, run:", r.GoAhead)}
		}
	case migrate.Planned:
		d.Verdict = phrase.Count(len(r.Files), "file") + " would change. Nothing was written."
		d.Steps = append([]paragraph{r.patchStep()}, r.stepsAfterWrite()...)
	default:
		d.Verdict = "Wrote " + spaced(r.Files) + "."
		d.Steps = r.stepsAfterWrite()
	}
	return drawText(w, d, style)
}

func (r *Rewrite) patchStep() paragraph {
	patch := "`git apply` or `patch -p1`"
	if r.DiffDir != "." {
		patch = "`" + Command("patch", "-p1", "-d", r.DiffDir) + "`"
	}
	text := "Run this again with --write, or apply the diff with " + patch + "."
	if r.HasLoggingCommand() {
		text += " The diff is exact only if you redirect it to a file, since it has text that a CI agent would obey."
	}
	return step(text)
}

func (r *Rewrite) stepsAfterWrite() []paragraph {
	const onlyImports = `The plan must show only imports, and "0 to add, 0 to change, 0 to destroy". Then apply it.`
	if r.Command == "import" {
		return []paragraph{
			step("In " + r.Dir + ", run init and plan with Terraform or OpenTofu 1.7 or later. " + onlyImports),
			step("Delete " + filepath.Join(r.Dir, migrate.ImportFile) + "."),
		}
	}
	steps := []paragraph{step("In every workspace, plan with Terraform or OpenTofu 1.7 or later. " + onlyImports)}
	untilDeleted := ""
	if slices.ContainsFunc(r.Groups, func(g migrate.GroupEdit) bool { return len(g.Resources) > len(g.Adopted) }) {
		steps[0].Text += " An import fails for an NSG or a rule that a workspace does not have yet, " +
			"so apply the old configuration there first."
		const undeclared = "An apply no longer deletes the rules that nobody declared. To find those, run:"
		steps = append(steps, step(undeclared, r.Audit))
		untilDeleted = " Until then, the imports make a plan fail for a new workspace or a new rule."
	}
	imports := lists.Filter(r.Files, func(path string) bool { return filepath.Base(path) == migrate.ImportFile })
	if len(imports) > 0 {
		steps = append(steps, step("Once every workspace has applied, delete "+spaced(imports)+"."+untilDeleted))
	}
	return steps
}
