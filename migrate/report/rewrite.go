package report

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Rewrite is the report of migrate.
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
	// GoAhead is the command that rewrites only Groups, for after a refusal.
	GoAhead []string `json:"-"`
}

// NewRewrite reports the edits of the configuration in dir, as not yet written.
func NewRewrite(dir, toolVersion string, edits *migrate.Edits) *Rewrite {
	r := &Rewrite{
		Version: Version, Command: "migrate", ToolVersion: toolVersion, Dir: dir, Outcome: migrate.Unchanged,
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
func (r *Rewrite) WriteJSON(w io.Writer) error { return writeJSON(w, r) }

// HasLoggingCommand reports whether a CI agent would obey a line of the diff.
func (r *Rewrite) HasLoggingCommand() bool {
	return slices.ContainsFunc(strings.Split(r.Diff, "\n"), func(line string) bool {
		return bracketCommand.MatchString(line) || colonCommand.MatchString(strings.TrimSpace(line))
	})
}

// WriteDiff writes the diff byte for byte, so that it applies, unless it is for reading. Then what a file holds must
// not act on a terminal or a CI agent.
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

// WriteSummary writes what goes with the diff, and ends with the next steps.
func (r *Rewrite) WriteSummary(w io.Writer, style Style) error {
	p := newPrinter(w, style)
	if r.Diff != "" {
		p.line()
	}
	for _, g := range r.Groups {
		resources := Count(len(g.Resources), "new resource")
		p.say(0, normal, fmt.Sprintf("%s (%s:%d): %s", g.Address, g.File, g.Line, resources))
	}
	for _, f := range r.Findings {
		p.finding(f)
	}
	if len(r.Groups)+len(r.Findings) > 0 {
		p.line()
	}
	switch r.Outcome {
	case migrate.Unchanged:
		p.say(0, bold, "Nothing to rewrite.")
	case migrate.Refused:
		p.rewriteRefused(r)
	case migrate.Planned:
		p.say(0, bold, Count(len(r.Files), "file")+" would change. Nothing was written.")
		p.rewriteSteps(r)
	default:
		p.say(0, bold, "Wrote "+strings.Join(r.Files, ", ")+".")
		p.rewriteSteps(r)
	}
	return p.Flush()
}

func (p printer) rewriteRefused(r *Rewrite) {
	p.say(0, bold, "Nothing was written, as not every group can be rewritten.")
	if len(r.Groups) == 0 {
		return
	}
	p.say(0, normal, "To go ahead with the others, name only those:")
	p.command(r.GoAhead...)
}

func (p printer) rewriteSteps(r *Rewrite) {
	p.line()
	p.line(p.paint(bold, "Next steps"))
	for i, step := range r.nextSteps() {
		p.wrap(fmt.Sprintf("%d. ", i+1), 3, normal, step)
	}
}

func (r *Rewrite) nextSteps() (steps []string) {
	if r.Outcome == migrate.Planned {
		patch := "`git apply` or `patch -p1`"
		if r.DiffDir != "." {
			patch = "`" + Command("patch", "-p1", "-d", r.DiffDir) + "`"
		}
		steps = append(steps, "Run this again with --write, or apply the diff with "+patch+".")
		if r.HasLoggingCommand() {
			steps[0] += " The diff is exact only if you redirect it to a file, as it holds a logging command of CI."
		}
	}
	steps = append(steps,
		"In every workspace, plan with Terraform or OpenTofu 1.7 or later. "+
			`It must say "0 to add, 0 to change, 0 to destroy" beside the imports; then apply. `+
			"An import fails for a group or rule that a workspace does not have yet, "+
			"so apply the old configuration there first.",
		"Run `"+Command("nsgtidy", "audit", "--terraform", r.Dir)+"`: "+
			"an apply no longer deletes the rules that nobody declared.")

	var imports []string
	for _, path := range r.Files {
		if filepath.Base(path) == migrate.ImportFile {
			imports = append(imports, path)
		}
	}
	if len(imports) > 0 {
		steps = append(steps, "Once every workspace has applied, delete "+strings.Join(imports, ", ")+". "+
			"Until then, a plan fails for a new workspace or a new rule in these loops.")
	}
	return steps
}
