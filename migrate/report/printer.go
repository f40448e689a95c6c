package report

import (
	"bufio"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"
)

// Style says what the place where text goes can do.
type Style struct {
	Color bool
	// Width is where to wrap. Zero, for files and pipes, wraps nothing, so that
	// a message can be found with grep.
	Width int
}

// ink is a terminal's code for a colour.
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

// toneInk has the colour of each tone, as page/style.css does.
var toneInk = map[tone]ink{
	"error": red, "orphan": red, "remove": red, "closes": red, "deny": red,
	"warning": yellow, "drifted": yellow, "missing": yellow, "unmanaged": yellow,
	"change": yellow, "opens": yellow, "depends": yellow,
	"managed": green, "present": green, "add": green, "allow": green, "none": green,
	"note": cyan, "kept": cyan, "external": cyan, "rename": cyan, waivedTone: cyan,
}

// printer writes lines of text. Everything but a constant goes through [Plain], as it does in paint and wrap.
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

// wrap writes text after a lead that is escaped already and takes up indent
// columns. Further lines hang at that indent.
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

// unbreakable is a word, or a flag with its value, which may have spaces within quotes.
var unbreakable = regexp.MustCompile(`--\S+ (?:'[^']*'|"'"|\S)+|\S+`)

// Fold breaks text into lines of at most width columns, or not at all if width is not
// positive. It keeps a flag beside its value, and never breaks a word.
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
