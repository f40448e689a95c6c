package report

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
)

// mdBudget keeps a report within a pull-request comment of 65,536 characters.
const mdBudget = 56_000

// mdJoiner is an invisible word joiner. It keeps GitHub and similar sites from turning the text around it into a
// link, a mention, an issue reference or an emoji.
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

// mdText escapes s so that it renders as plain text anywhere in Markdown, including a table cell.
func mdText(s string) string {
	s = mdEscaper.Replace(strings.TrimSpace(Plain(s)))
	return mdBlockStart.ReplaceAllString(mdBareHost.ReplaceAllString(s, "$1"+mdJoiner+"."), `$2\$1$3`)
}

// mdPage builds a Markdown document.
type mdPage struct {
	bytes.Buffer
	// Once the page is longer than limit, items are left out, and cut is set.
	limit int
	cut   bool
}

// printf takes a constant format, and escapes the strings among its arguments.
func (m *mdPage) printf(format string, args ...any) {
	for i, arg := range args {
		if s, ok := arg.(string); ok {
			args[i] = mdText(s)
		}
	}
	fmt.Fprintf(m, format, args...)
}

// full reports whether the page has no room for another item, which the caller must then leave out.
func (m *mdPage) full() bool {
	isFull := m.Len() > m.limit
	m.cut = m.cut || isFull
	return isFull
}

func writeMarkdown(w io.Writer, result Reportable, _ Style) error {
	d := result.document(page)
	m := &mdPage{limit: mdBudget / 2} // the other half is for the sections
	m.printf("## nsgtidy %s\n\n", d.Command)
	m.paragraph(paragraph{Text: phrase.JoinFilled(", ", d.Date, d.Scope)})
	m.printf("**%s**\n\n", d.Verdict)
	m.paragraph(step(d.Tally))
	m.facts("", d.Legend)
	m.topics("Needs a decision", d.Topics)
	for _, p := range d.Panels {
		m.facts(p.Heading, p.Facts)
	}
	m.topics("Notes and waivers", d.Notes)
	m.limit = mdBudget
	m.facts("This run", d.Facts)
	m.sections(d)
	if m.cut {
		m.WriteString("To fit a comment, the least urgent parts are left out. The other formats have everything.\n\n")
	}
	for _, step := range d.Steps {
		m.paragraph(step)
	}
	_, err := w.Write(append(bytes.TrimRight(m.Bytes(), "\n"), '\n'))
	return err
}

// sections writes the sections. Those that need no attention come last, in one collapsed block.
func (m *mdPage) sections(d *document) {
	folded := false
	for s := range d.Sections {
		m.limit = mdBudget
		if s.Essential {
			m.limit = math.MaxInt
		}
		if m.full() {
			continue
		}
		if s.Quiet && !folded {
			m.WriteString("<details><summary>NSGs that need no attention</summary>\n\n")
			folded = true
		}
		m.section(s)
	}
	if folded {
		m.WriteString("</details>\n\n")
	}
}

// section writes the findings before the tables, so that the tables are cut first when room runs out.
func (m *mdPage) section(s section) {
	m.printf("### %s\n\n", s.Title())
	m.facts("", s.Facts)
	m.topics("", s.Topics)
	for _, t := range s.Tables {
		m.table(t)
	}
	for _, l := range s.Lists {
		m.list(l)
	}
	for _, remark := range s.Remarks {
		m.paragraph(step(remark))
	}
	for _, advice := range s.Advice {
		m.paragraph(advice)
	}
}

func (m *mdPage) facts(heading string, facts []fact) {
	if len(facts) == 0 {
		return
	}
	if heading != "" {
		m.printf("### %s\n\n", heading)
	}
	for _, f := range facts {
		if !m.full() {
			m.printf("- **%s:** %s\n", f.Label, f.Value)
		}
	}
	m.WriteString("\n")
}

func (m *mdPage) table(t table) {
	for _, title := range t.Titles {
		m.printf("| %s ", title)
	}
	m.WriteString("|\n" + strings.Repeat("|---", len(t.Titles)) + "|\n")
	for _, r := range t.Rows {
		if m.full() {
			break
		}
		for _, c := range r.Cells {
			m.printf("| %s ", strings.Join(append(nonEmpty(c.Text), c.Notes...), "; "))
		}
		m.WriteString("|\n")
	}
	m.WriteString("\n")
}

func (m *mdPage) list(l bulletList) {
	m.printf("%s:\n\n", l.Heading)
	for _, it := range l.Items {
		if !m.full() {
			m.printf("- %s\n", phrase.JoinFilled(", ", it.Text, it.Note))
		}
	}
	m.WriteString("\n")
}

func (m *mdPage) topics(heading string, topics []*topic) {
	if len(topics) > 0 && heading != "" {
		m.printf("### %s\n\n", heading)
	}
	for _, t := range topics {
		if m.full() {
			return
		}
		m.WriteString("**" + mdText(t.Label) + "**" + prefixed(" at ", mdText(t.Position)) + "\n\n")
		m.entries(t.Entries)
		if len(t.More) > 0 {
			// Half of the room that is left is kept for the next topics.
			limit := m.limit
			m.limit = (m.Len() + limit) / 2
			m.printf("<details><summary>Show the rest</summary>\n\n%s\n\n", t.MoreText())
			m.entries(t.More)
			m.WriteString("</details>\n\n")
			m.limit = limit
		}
	}
}

func (m *mdPage) entries(entries []*topicEntry) {
	for _, e := range entries {
		if m.full() {
			break
		}
		m.printf("- %s\n", e.Sentence())
		for _, line := range slices.Concat(e.Details, nonEmpty(e.Also())) {
			m.printf("  - %s\n", line)
		}
		for _, p := range e.Advice {
			m.printf("\n  %s\n", p.Text)
			m.code("  ", p.Code)
		}
	}
	m.WriteString("\n")
}

func (m *mdPage) paragraph(p paragraph) {
	if p.Text != "" {
		m.printf("%s\n", p.Text)
		m.code("", p.Code)
		m.WriteString("\n")
	}
}

// code writes a code block, with a fence longer than any run of backticks in the lines.
func (m *mdPage) code(indent string, lines []string) {
	if len(lines) == 0 {
		return
	}
	fence := "```"
	for slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, fence) }) {
		fence += "`"
	}
	m.WriteString("\n")
	for _, line := range slices.Concat([]string{fence}, lines, []string{fence}) {
		m.WriteString(indent + Plain(line) + "\n")
	}
}
