package report

import (
	"bufio"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

const (
	factIndent = 11
	// A cell wider than widestCell does not widen its column.
	widestCell = 32
	// With less room than narrowestLastCell, a row's last cell goes on the next line.
	narrowestLastCell = 18
	noteIndent        = 4
)

func writeText(w io.Writer, result Reportable, style Style) error {
	return drawText(w, result.document(terminal), style)
}

// drawText writes a document as text. The verdict and next steps come last, since the top may scroll away.
func drawText(w io.Writer, d *document, style Style) error {
	p := newPrinter(w, style)
	p.facts(d.Facts)
	for _, panel := range d.Panels {
		p.heading(panel.Heading)
		p.facts(panel.Facts)
	}
	if d.Sections != nil {
		for s := range d.Sections {
			p.section(s)
		}
	}
	p.topics(d.Topics)
	p.remarks(faint, d.Remarks)
	p.gap()
	p.say(0, normal, d.Tally)
	p.say(0, bold, d.Verdict)
	for i, step := range d.Steps {
		number := ""
		if d.StepsInOrder {
			number = fmt.Sprintf("%d. ", i+1)
		}
		p.advise(number, len(number), []paragraph{step})
	}
	return p.Flush()
}

func (p *printer) facts(facts []fact) {
	indent := factIndent
	for _, f := range facts {
		indent = max(indent, columns(f.Label)+1)
	}
	for _, f := range facts {
		if f.Label == "" {
			p.say(0, normal, f.Value)
		} else {
			p.wrap(p.paint(faint, f.Label)+pad(indent-columns(f.Label)), indent, normal, f.Value)
		}
	}
}

func (p *printer) heading(text string) {
	p.gap()
	if text != "" {
		p.line(p.paint(faint, text))
	}
}

func (p *printer) remarks(color ink, remarks []string) {
	p.gap()
	for _, remark := range remarks {
		p.say(0, color, remark)
	}
}

func (p *printer) section(s section) {
	p.gap()
	p.say(0, bold, phrase.JoinFilled(": ", s.Title(), s.Tally))
	p.facts(s.Facts)
	widths := columnWidths(s.Tables)
	for _, t := range s.Tables {
		if t.Heading != "" || len(s.Facts) > 0 {
			p.heading(tableHeading(t, widths))
		}
		for _, r := range t.Rows {
			p.row(r, widths)
		}
	}
	for _, advice := range s.Advice {
		p.hint([]paragraph{advice})
	}
	for _, l := range s.Lists {
		p.heading(l.Heading)
		for _, it := range l.Items {
			p.wrap("- ", len("- "), toneInk[it.Tone], it.Text)
			p.say(len("- "), faint, it.Note)
		}
	}
	p.remarks(normal, s.Remarks)
	p.topics(s.Topics)
}

// columnWidths measures all of a section's tables together, so that they line up.
func columnWidths(tables []table) (widths []int) {
	for _, t := range tables {
		for _, r := range t.Rows {
			for i, c := range r.Cells {
				if i == len(widths) {
					widths = append(widths, 0)
				}
				if width := columns(Plain(c.Text)); width <= widestCell {
					widths[i] = max(widths[i], width)
				}
			}
		}
		for i, title := range t.Titles {
			widths[i] = max(widths[i], columns(title))
		}
	}
	return widths
}

// tableHeading puts each title of a table over its column, after the heading.
func tableHeading(t table, widths []int) string {
	line := t.Heading
	start := 0
	for i, title := range t.Titles {
		if title != "" {
			line += pad(max(1, start-columns(line))) + title
		}
		start += widths[i] + 1
	}
	return line
}

// row writes a table row, and wraps only its last cell. On a terminal, the row continues on the next line after
// a cell that is too wide for its column. In a file or a pipe it stays on one line, for grep.
func (p *printer) row(r row, widths []int) {
	last := len(r.Cells) - 1
	line := ""
	start := 0
	for i, c := range r.Cells[:last] {
		room := widths[i] - columns(Plain(c.Text))
		line += p.paint(toneInk[c.Tone], c.Text) + pad(room) + " "
		start += widths[i] + 1
		if room < 0 && p.Width > 0 {
			p.line(line)
			line = pad(start)
		}
	}
	text := r.Cells[last].Text
	indent := widths[0] + noteIndent
	if p.Width > 0 && p.Width-start < min(narrowestLastCell, columns(text)) {
		p.line(line)
		line = pad(indent)
		start = indent
	}
	color := normal
	if r.Settled {
		color = faint
	}
	p.wrap(line, start, color, text)
	for _, c := range r.Cells {
		for _, note := range c.Notes {
			p.say(indent, faint, note)
		}
	}
}

func (p *printer) topics(topics []*topic) {
	for _, t := range topics {
		p.gap()
		p.line(p.paint(toneInk[t.Tone], t.Label), prefixed(" at ", Plain(t.Position)))
		bullet := "  "
		if len(t.Entries) > 1 {
			bullet = "- "
		}
		for _, e := range t.Entries {
			p.wrap(bullet, len(bullet), normal, e.Sentence())
			for _, line := range append(slices.Clip(e.Details), e.Also()) {
				p.say(noteIndent, faint, line)
			}
			p.hint(e.Advice)
		}
		if len(t.More) > 0 {
			p.wrap(bullet, len(bullet), normal, t.MoreText()+" (see --full)")
		}
	}
}

func (p *printer) hint(paragraphs []paragraph) {
	p.advise("  "+p.paint(bold, "->")+" ", len("  -> "), paragraphs)
}

// advise is like [printer.wrap] for paragraphs. It never wraps their code, so that the code can be copied.
func (p *printer) advise(lead string, indent int, paragraphs []paragraph) {
	for _, part := range paragraphs {
		p.wrap(lead, indent, normal, part.Text)
		lead = pad(indent)
		for _, line := range part.Code {
			p.line(lead, "  ", p.paint(bold, line))
		}
	}
}

// WriteError writes an error and its hint. Joined errors are written one by one.
func WriteError(w io.Writer, style Style, err error) {
	errs := []error{err}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		errs = joined.Unwrap()
	}
	p := newPrinter(w, style)
	for _, err := range errs {
		lines := lists.Map(strings.Split(err.Error(), "\n"), func(line string) paragraph { return step(line) })
		p.advise(p.paint(red, "error:")+" ", len("error: "), lines)
		p.advise(p.paint(cyan, "hint:")+" ", len("hint: "), hintOf(nsg.Finding{}.WithHintOf(err)))
	}
	_ = p.Flush() // there is nowhere left to report this
}

// Style says whether text gets colours, and where it wraps.
type Style struct {
	Color bool
	// Width is where to wrap. Zero, for files and pipes, wraps nothing, so that
	// a message can be found with grep.
	Width int
}

// ink is the ANSI code of a colour or a text attribute.
type ink string

const (
	normal ink = ""
	bold   ink = "1"
	faint  ink = "2"
	red    ink = "31"
	green  ink = "32"
	yellow ink = "33"
	cyan   ink = "36"
)

// toneInk maps each tone to its colour, matching page/style.css.
var toneInk = map[tone]ink{
	"error": red, "orphan": red, "remove": red, "closes": red, "deny": red,
	"warning": yellow, "drifted": yellow, "missing": yellow, "unmanaged": yellow,
	"change": yellow, "opens": yellow, "depends": yellow,
	"managed": green, "present": green, "add": green, "allow": green, "none": green,
	"note": cyan, "kept": cyan, "external": cyan, "rename": cyan, waivedTone: cyan,
}

// printer writes lines of text. Any text that is not a constant must go through [Plain]. paint and wrap do that.
type printer struct {
	*bufio.Writer
	Style
	started bool
	// wantsGap is set if a blank line must come before the next line.
	wantsGap bool
}

// newPrinter returns a printer that must be flushed. Flush reports any error.
func newPrinter(w io.Writer, style Style) *printer {
	return &printer{Writer: bufio.NewWriter(w), Style: style}
}

func (p *printer) paint(color ink, text string) string {
	text = Plain(text)
	if !p.Color || color == normal || text == "" {
		return text
	}
	return "\x1b[" + string(color) + "m" + text + "\x1b[0m"
}

// gap asks for one blank line between the line before and the next one, if both exist.
func (p *printer) gap() { p.wantsGap = p.started }

// line writes parts that are escaped already, and ends the line.
func (p *printer) line(parts ...string) {
	if p.wantsGap {
		_ = p.WriteByte('\n')
	}
	p.started = true
	p.wantsGap = false
	_, _ = p.WriteString(strings.TrimRight(strings.Join(parts, ""), " ") + "\n")
}

// wrap writes a lead, such as a bullet, and then the text. The lead is escaped already, and is indent
// columns wide. Further lines of the text are indented as far.
func (p *printer) wrap(lead string, indent int, color ink, text string) {
	for _, line := range Fold(Plain(text), p.Width-indent) {
		p.line(lead, p.paint(color, line))
		lead = pad(indent)
	}
}

// say writes a paragraph, unless it is empty.
func (p *printer) say(indent int, color ink, text string) {
	if text != "" {
		p.wrap(pad(indent), indent, color, text)
	}
}

// unbreakable matches text that must stay on one line: a word, or a flag and its value, which may be quoted.
var unbreakable = regexp.MustCompile(`--\S+ (?:'[^']*'|"'"|\S)+|\S+`)

// Fold breaks text into lines of at most width columns, or not at all if width is not positive. It keeps a flag
// on the same line as its value, and never breaks a word.
func Fold(text string, width int) []string {
	if width <= 0 || columns(text) <= width {
		return []string{text}
	}
	var lines []string
	line := ""
	for _, word := range unbreakable.FindAllString(text, -1) {
		if line != "" && columns(line)+1+columns(word) > width {
			lines = append(lines, line)
			line = ""
		}
		line = strings.TrimPrefix(line+" "+word, " ")
	}
	return append(lines, line)
}

func columns(s string) int { return utf8.RuneCountInString(s) }

func pad(n int) string { return strings.Repeat(" ", max(n, 0)) }
