package report

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

const projectURL = "https://github.com/nsgtidy/nsgtidy"

// sarifEscaper keeps text from making a link, or a placeholder, in a message.
var sarifEscaper = strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, "{", "{{", "}", "}}")

func sarifText(s string) string {
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		lines[i] = sarifEscaper.Replace(Plain(line))
	}
	return strings.Join(lines, "\n")
}

func (r *Review) writeSARIF(w io.Writer) error {
	run := sarif.NewRunWithInformationURI("nsgtidy", projectURL)
	driver := run.Tool.Driver.WithVersion(r.ToolVersion)
	for _, kind := range migrate.FindingKinds() {
		if r.has(kind.Code) {
			driver.AddRule(sarifRule(kind))
		}
	}
	for _, g := range r.Groups {
		for _, f := range g.Findings {
			rule := slices.IndexFunc(driver.Rules, func(d *sarif.ReportingDescriptor) bool { return *d.ID == f.Code })
			run.AddResult(r.sarifResult(g, f).WithRuleIndex(rule))
		}
	}
	if err := sarif.NewReport().AddRun(run).PrettyWrite(jsonEscaper{w}); err != nil {
		return err
	}
	_, err := io.WriteString(w, "\n")
	return err
}

func (r *Review) has(code string) bool {
	return slices.ContainsFunc(r.Groups, func(g migrate.ReviewedGroup) bool {
		return slices.ContainsFunc(g.Findings, func(f nsg.Finding) bool { return f.Code == code })
	})
}

func sarifRule(kind migrate.FindingKind) *sarif.ReportingDescriptor {
	text := func(s string) *sarif.MultiformatMessageString {
		return sarif.NewMultiformatMessageString().WithText(s).WithMarkdown(s)
	}
	return sarif.NewRule(kind.Code).
		WithDescription(kind.Title).
		WithFullDescription(text(kind.Meaning)).
		WithHelp(text(kind.Advice)).
		WithHelpURI(projectURL + "/blob/main/docs/findings.md#" + kind.Code)
}

func (r *Review) sarifResult(g migrate.ReviewedGroup, f nsg.Finding) *sarif.Result {
	text := Plain(g.Name) + ": " + Plain(f.Message)
	if f.FullHint() != "" {
		text += "\n" + f.FullHint()
	}
	// Code scanning refuses a result with no file, so the plan stands in.
	file := cmp.Or(f.File, r.Plan)
	if file == "-" {
		file = "stdin"
	}
	location := sarif.NewPhysicalLocation().
		WithArtifactLocation(sarif.NewSimpleArtifactLocation(fileURI(r.inRepository(file)))).
		WithRegion(sarif.NewRegion().WithStartLine(max(f.Line, 1)))
	// It stays the same when lines move, and tells apart two findings on one line.
	fingerprint := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", g.ID, f.Code, f.Rules))
	result := sarif.NewRuleResult(f.Code).
		WithLevel(string(f.Severity)).
		WithMessage(sarif.NewTextMessage(sarifText(text))).
		WithPartialFingerprints(map[string]string{"nsgtidy/v1": fmt.Sprintf("%x", fingerprint[:16])}).
		AddLocation(sarif.NewLocationWithPhysicalLocation(location))
	if f.Waived != nil {
		reason := sarifText(waiverText(f.Waived))
		result.AddSuppression(sarif.NewSuppression().WithKind("external").WithJustification(reason))
	}
	return result
}

// inRepository returns a path from the repository's root, if the file is in there.
func (r *Review) inRepository(path string) string {
	absolute, err := filepath.Abs(path)
	if err != nil || r.Root == "" {
		return path
	}
	if relative, ok := paths.Below(r.Root, absolute); ok {
		return relative
	}
	return path
}

func fileURI(path string) string {
	u := url.URL{Path: filepath.ToSlash(filepath.Clean(path))}
	if filepath.IsAbs(path) {
		u.Scheme, u.Path = "file", "/"+strings.TrimPrefix(u.Path, "/")
	}
	return u.String()
}
