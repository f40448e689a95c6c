package report

import (
	"bytes"
	"io"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// reviewPage is a page that leaves out whatever would make it too long for a comment.
type reviewPage struct {
	mdPage
	cut bool
}

// add keeps what write adds if that fits, and all before it has.
func (m *reviewPage) add(write func()) {
	if m.cut {
		return
	}
	mark := m.Len()
	write()
	if m.cut = m.Len() > mdBudget; m.cut {
		m.Truncate(mark)
	}
}

func (r *Review) writeMarkdown(w io.Writer) error {
	var m reviewPage
	m.printf("## nsgtidy review\n\n**%s**\n\n", r.headline())
	// Findings go first, so that a cut takes them last.
	groups := r.touched()
	slices.SortStableFunc(groups, func(a, b migrate.ReviewedGroup) int { return gravity(b).Compare(gravity(a)) })
	for _, g := range groups {
		m.group(g)
	}
	if m.cut {
		m.WriteString("\nThe rest is left out to fit a comment. The text and JSON reports have all.\n")
	}
	_, err := w.Write(append(bytes.TrimRight(m.Bytes(), "\n"), '\n'))
	return err
}

// gravity is the severity of a group's first finding, which is its gravest. Notes move no group up.
func gravity(g migrate.ReviewedGroup) nsg.Severity {
	if len(g.Findings) == 0 {
		return nsg.SeverityNote
	}
	return g.Findings[0].Severity
}

func (m *reviewPage) group(g migrate.ReviewedGroup) {
	paragraph := func(text string) {
		if text != "" {
			m.add(func() { m.printf("%s\n\n", text) })
		}
	}
	m.add(func() { m.printf("### %s\n\n", strings.TrimSuffix(g.Name+" in "+g.ResourceGroup, " in ")) })
	if fate := groupFate(g); fate != "" {
		paragraph(fate + ".")
	}
	for _, f := range g.Findings {
		m.add(func() { m.finding(f) })
	}
	for i, c := range g.Changes {
		m.add(func() {
			if i == 0 {
				m.header("Action", "Rule", "Details")
			}
			m.row(c.Action, c.Name, strings.Join(changeDetails(c), "; "))
			if i == len(g.Changes)-1 {
				m.WriteString("\n")
			}
		})
	}
	for _, line := range asides(g) {
		paragraph(line)
	}
	for i, t := range g.Traffic {
		m.add(func() {
			if i == 0 {
				m.WriteString("Traffic:\n\n")
			}
			m.printf("- %s\n", t.Description)
			if i == len(g.Traffic)-1 {
				m.WriteString("\n")
			}
		})
	}
	paragraph(trafficVerdict(g))
}

// finding sets the indented lines of a hint as code, so that they can be copied.
func (m *reviewPage) finding(f nsg.Finding) {
	m.printf("**%s: %s**", findingLabel(f), f.Code)
	if f.File != "" {
		m.printf(" at %s:%d", f.File, f.Line)
	}
	m.printf("\n\n%s\n\n", f.Message)
	if f.Waived != nil {
		m.printf("%s\n\n", waiverText(f.Waived))
		return
	}
	var code strings.Builder
	endCode := func() {
		if code.Len() > 0 {
			m.WriteString(mdCode(code.String()) + "\n")
			code.Reset()
		}
	}
	for line := range strings.Lines(f.FullHint()) {
		if rest, indented := strings.CutPrefix(line, "  "); indented {
			code.WriteString(rest)
		} else {
			endCode()
			m.printf("%s\n\n", strings.TrimSpace(line))
		}
	}
	endCode()
}
