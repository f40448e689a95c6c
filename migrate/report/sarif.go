package report

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

const projectURL = "https://github.com/nsgtidy/nsgtidy"

// scan holds the content of a SARIF report, which code scanning services read.
type scan struct {
	toolVersion string
	// root is the absolute path of the repository, to which paths are made relative. It may be empty.
	root   string
	alerts []alert
	// failures mark the run as incomplete, so that the service does not close alerts that are missing from it.
	failures []Failure
}

// alert is a finding with its NSG. Its File is never empty, since code scanning refuses a result without one.
type alert struct {
	nsg.Finding
	nsgID, nsgName string
}

func writeSARIF(w io.Writer, result Reportable, _ Style) error {
	s := result.scan()
	run := sarif.NewRunWithInformationURI("nsgtidy", projectURL)
	driver := run.Tool.Driver.WithVersion(s.toolVersion)
	ruleIndex := map[string]int{}
	for _, a := range s.alerts {
		if _, known := ruleIndex[a.Code]; !known {
			ruleIndex[a.Code] = len(driver.Rules)
			driver.AddRule(sarifRule(a.Code))
		}
		run.AddResult(s.sarifResult(a).WithRuleIndex(ruleIndex[a.Code]))
	}
	if len(s.failures) > 0 {
		invocation := sarif.NewInvocation().WithExecutionSuccessful(false)
		for _, f := range s.failures {
			message := sarif.NewTextMessage(sarifText(f.Message, f.Hint))
			invocation.AddToolExecutionNotification(sarif.NewNotification().WithLevel("error").WithMessage(message))
		}
		run.AddInvocation(invocation)
	}
	if err := sarif.NewReport().AddRun(run).PrettyWrite(jsonEscaper{w}); err != nil {
		return err
	}
	_, err := io.WriteString(w, "\n")
	return err
}

// sarifEscaper escapes the characters that would form a link or a placeholder in a SARIF message.
var sarifEscaper = strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, "{", "{{", "}", "}}")

func sarifText(message, hint string) string {
	lines := []string{Plain(message)}
	for line := range strings.Lines(hint) {
		lines = append(lines, Plain(strings.TrimRight(line, "\r\n")))
	}
	return sarifEscaper.Replace(strings.Join(lines, "\n"))
}

// sarifRule describes a finding's code, or a rule's status.
func sarifRule(code string) *sarif.ReportingDescriptor {
	text := func(s string) *sarif.MultiformatMessageString {
		return sarif.NewMultiformatMessageString().WithText(s).WithMarkdown(s)
	}
	rule := sarif.NewRule(code)
	if kind, isKnown := findingKind(code); isKnown {
		return rule.WithDescription(kind.Title).WithFullDescription(text(kind.Meaning)).
			WithHelp(text(kind.Advice)).WithHelpURI(projectURL + "/blob/main/docs/findings.md#" + code)
	}
	meaning := text("The rule is " + StatusMeaning[migrate.Status(code)] + ".")
	return rule.WithDescription("A rule has the status " + code).WithFullDescription(meaning).
		WithHelp(meaning).WithHelpURI(projectURL + "/blob/main/docs/audit.md#statuses")
}

func (s scan) sarifResult(a alert) *sarif.Result {
	location := sarif.NewPhysicalLocation().
		WithArtifactLocation(sarif.NewSimpleArtifactLocation(fileURI(s.inRepository(a.File)))).
		WithRegion(sarif.NewRegion().WithStartLine(max(a.Line, 1)))
	// The fingerprint stays the same when lines move, and tells apart two findings on one line.
	identity := fmt.Sprintf("%q %q %q%s", a.nsgID, a.Code, a.Rules, a.Subject)
	fingerprint := sha256.Sum256([]byte(identity))
	message := phrase.JoinFilled(": ", a.nsgName, a.Message)
	result := sarif.NewRuleResult(a.Code).
		WithLevel(string(a.Severity)).
		WithMessage(sarif.NewTextMessage(sarifText(message, a.FullHint()))).
		WithPartialFingerprints(map[string]string{"nsgtidy/v1": fmt.Sprintf("%x", fingerprint[:16])}).
		AddLocation(sarif.NewLocationWithPhysicalLocation(location))
	if a.Waived != nil {
		reason := sarifText(waiverText(a.Waived), "")
		result.AddSuppression(sarif.NewSuppression().WithKind("external").WithJustification(reason))
	}
	return result
}

// inRepository returns a path relative to the repository's root. A path outside the repository is unchanged.
func (s scan) inRepository(path string) string {
	if path == "-" {
		return "stdin"
	}
	absolute, err := filepath.Abs(path)
	if err != nil || s.root == "" {
		return path
	}
	if relative, ok := paths.Below(s.root, absolute); ok {
		return relative
	}
	return path
}

func fileURI(path string) string {
	u := url.URL{Path: filepath.ToSlash(filepath.Clean(path))}
	if filepath.IsAbs(path) {
		u.Scheme = "file"
		u.Path = "/" + strings.TrimPrefix(u.Path, "/")
	}
	return u.String()
}
