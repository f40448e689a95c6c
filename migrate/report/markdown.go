package report

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate"
)

// mdBudget keeps a report within a pull-request comment of 65,536 characters.
const mdBudget = 60_000

// A word joiner shows as nothing, and keeps a forge from making a link, a
// mention, an issue reference or an emoji out of the text around it.
const mdJoiner = "&#8288;"

var mdEscaper = strings.NewReplacer(
	`\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "~", `\~`, "[", `\[`, "]", `\]`, "|", `\|`, "$", `\$`,
	"&", "&amp;", "<", "&lt;", ">", "&gt;",
	"@", "@"+mdJoiner, "#", `\#`+mdJoiner, "://", ":"+mdJoiner+"//",
)

var (
	mdBareHost   = regexp.MustCompile(`(?i)\b(www)\.`)
	mdBlockStart = regexp.MustCompile(`^(?:([-+=])|(\d+)([.)](?: |$)))`)
)

// mdText makes s plain text anywhere in Markdown, in a table's cell too.
func mdText(s string) string {
	s = mdEscaper.Replace(strings.TrimSpace(Plain(s)))
	return mdBlockStart.ReplaceAllString(mdBareHost.ReplaceAllString(s, "$1"+mdJoiner+"."), `$2\$1$3`)
}

// mdCode makes a code block of text, behind a fence that nothing in it can close.
func mdCode(text string) string {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	var b strings.Builder
	for row := range strings.Lines(text) {
		b.WriteString(Plain(strings.TrimRight(row, "\r\n")) + "\n")
	}
	return fence + "\n" + b.String() + fence + "\n"
}

// mdPage is a Markdown document in the making.
type mdPage struct{ bytes.Buffer }

// printf takes a constant format, and escapes the strings among its arguments.
func (m *mdPage) printf(format string, args ...any) {
	for i, arg := range args {
		if s, ok := arg.(string); ok {
			args[i] = mdText(s)
		}
	}
	fmt.Fprintf(m, format, args...)
}

func (m *mdPage) row(cells ...string) {
	for _, cell := range cells {
		m.printf("| %s ", cell)
	}
	m.WriteString("|\n")
}

func (m *mdPage) header(cells ...string) {
	m.row(cells...)
	m.WriteString(strings.Repeat("|---", len(cells)) + "|\n")
}

func (m *mdPage) facts(facts []fact) {
	for _, f := range facts {
		m.printf("- **%s:** %s\n", f.Label, f.Value)
	}
	m.WriteString("\n")
}

// topics writes a heading and a list for each topic, or nothing if there is none.
func (m *mdPage) topics(heading string, topics []*topic) {
	if len(topics) > 0 && heading != "" {
		m.printf("### %s\n\n", heading)
	}
	for _, t := range topics {
		m.printf("**%s**\n\n", t.Label)
		for i, e := range t.Entries {
			if m.Len() > mdBudget/2 {
				m.printf("- %d more are left out to fit a comment\n", len(t.Entries)-i)
				break
			}
			m.printf("- %s\n", e.Sentence())
			for _, line := range slices.Concat(e.Details, nonEmpty(e.Likewise(), e.Hint)) {
				m.printf("  - %s\n", line)
			}
		}
		if others := t.Others(); others != "" {
			m.printf("- %s\n", others)
		}
		m.WriteString("\n")
	}
}

func (r *Report) writeMarkdown(w io.Writer) error {
	var m mdPage
	sentence, counts := r.headline()
	m.printf("## nsgtidy %s\n\n**%s** %s\n\n", r.Command, sentence, counts)
	decisions, others := r.agenda()
	m.topics("Needs a decision", decisions)
	if r.Baseline != "" {
		m.WriteString("### Since the baseline\n\n")
		m.facts(r.changes())
	}
	m.topics("Notes and waivers", others)
	m.WriteString("### This run\n\n")
	m.facts(r.facts(false))
	m.groups(r)
	for _, step := range r.closing() {
		m.printf("%s\n\n", step.Text)
		for _, command := range step.Commands {
			m.WriteString(mdCode(Plain(Command(command...))) + "\n")
		}
	}
	_, err := w.Write(append(bytes.TrimRight(m.Bytes(), "\n"), '\n'))
	return err
}

// groups writes as many groups as fit, and folds away those that need no attention.
func (m *mdPage) groups(r *Report) {
	var quiet mdPage
	leftOut, quietGroups := 0, 0
	for _, g := range r.byUrgency() {
		// The record of a write is never cut, nor is a report of one group.
		mayCut := len(written(g)) == 0 && len(r.Groups) > 1
		if mayCut && leftOut > 0 {
			leftOut++
			continue
		}
		var section mdPage
		section.group(r, g)
		switch {
		case mayCut && m.Len()+quiet.Len()+section.Len() > mdBudget:
			leftOut++
		case needsAttention(g):
			m.Write(section.Bytes())
		default:
			quiet.Write(section.Bytes())
			quietGroups++
		}
	}
	if quietGroups > 0 {
		m.printf("<details><summary>%s with nothing to attend to</summary>\n\n", Count(quietGroups, "group"))
		m.Write(quiet.Bytes())
		m.WriteString("</details>\n\n")
	}
	if leftOut > 0 {
		m.printf("To fit a comment, this leaves out %s, the least urgent. The HTML, CSV and JSON reports have all.\n\n",
			Count(leftOut, "group"))
	}
}

func (m *mdPage) group(report *Report, g *migrate.GroupPlan) {
	m.printf("### %s in %s\n\n", g.ID.Name, g.ID.ResourceGroup)
	m.facts(report.groupFacts(g))
	if g.Error != "" {
		m.printf("> **failed.** %s %s\n\n", g.Error, g.Hint)
	}
	for _, f := range g.Findings {
		m.printf("> **%s: %s.** %s %s\n\n", findingLabel(f), f.Code, f.Message, cmp.Or(waiverText(f.Waived), f.FullHint()))
	}
	if len(g.Rules) == 0 {
		return
	}
	header := []string{"Status", "Rule", "Priority", "Match", "Reason", report.effectHeading()}
	if g.Coverage != nil {
		header = append(header, "Usage")
	}
	m.header(header...)
	for _, r := range g.Rules {
		status := spaced(nonEmpty(string(r.Status), action(g, r)))
		reason := strings.Join(append([]string{r.Reason}, remarks(r)...), "; ")
		cells := []string{status, r.Name, strconv.Itoa(r.Priority), match(r.Rule), reason, effect(g, r)}
		if g.Coverage != nil {
			cells = append(cells, strings.Join(nonEmpty(usageText(r.Usage), busiest(r.Usage)), "; "))
		}
		m.row(cells...)
	}
	m.WriteString("\n")
}
