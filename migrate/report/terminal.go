package report

import (
	"bufio"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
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

// printer writes text. Everything but a constant goes through paint, wrap or
// command, and so through Plain.
type printer struct {
	*bufio.Writer
	Style
}

// newPrinter returns a printer that must be flushed. Flush reports any error.
func newPrinter(w io.Writer, style Style) printer { return printer{bufio.NewWriter(w), style} }

func (p printer) paint(color ink, text string) string {
	if text = Plain(text); !p.Color || color == normal || text == "" {
		return text
	}
	return "\x1b[" + string(color) + "m" + text + "\x1b[0m"
}

// line writes parts that are safe already, and ends the line.
func (p printer) line(parts ...string) {
	_, _ = p.WriteString(strings.TrimRight(strings.Join(parts, ""), " ") + "\n")
}

// wrap writes text after a lead that is safe already and takes up indent
// columns. Further lines hang at that indent.
func (p printer) wrap(lead string, indent int, color ink, text string) {
	for _, row := range Fold(Plain(text), p.Width-indent) {
		p.line(lead, p.paint(color, row))
		lead = pad(indent)
	}
}

// say writes a paragraph.
func (p printer) say(indent int, color ink, text string) { p.wrap(pad(indent), indent, color, text) }

// command writes a command on one line, to be copied.
func (p printer) command(words ...string) { p.line("  ", p.paint(bold, Command(words...))) }

// unbreakable is a word, or a flag with its value, which may have spaces within quotes.
var unbreakable = regexp.MustCompile(`--\S+ (?:'[^']*'|"'"|\S)+|\S+`)

// Fold breaks text into rows of at most width columns, or none if width is not
// positive. It keeps a flag beside its value, and never breaks a word.
func Fold(text string, width int) []string {
	if width <= 0 || columns(text) <= width {
		return []string{text}
	}
	var rows []string
	row := ""
	for _, word := range unbreakable.FindAllString(text, -1) {
		if row != "" && columns(row)+1+columns(word) > width {
			rows, row = append(rows, row), ""
		}
		row = strings.TrimPrefix(row+" "+word, " ")
	}
	return append(rows, row)
}

func columns(s string) int { return utf8.RuneCountInString(s) }

func pad(n int) string { return strings.Repeat(" ", max(n, 0)) }

// toneInk has the colour of each severity and status, as the page's style sheet does.
var toneInk = map[string]ink{
	"error": red, "orphan": red,
	"warning": yellow, "drifted": yellow, "missing": yellow, "unmanaged": yellow,
	"managed": green, "present": green,
	"note": cyan, "kept": cyan, "external": cyan, waivedTone: cyan,
}

// finding writes a finding as a paragraph of its own.
func (p printer) finding(f nsg.Finding) {
	where := ""
	if f.File != "" {
		where = " at " + position(f.File, f.Line)
	}
	p.line()
	p.line(p.paint(toneInk[findingTone(f)], findingLabel(f)+": "+f.Code), p.paint(normal, where))
	p.say(2, normal, f.Message)
	if f.Waived != nil {
		p.say(2, faint, waiverText(f.Waived))
	} else {
		p.hint(f.FullHint())
	}
}

// closingCommand is a command that a line of a hint ends in, after the words that announce it.
var closingCommand = regexp.MustCompile(`(?m): ((?:nsgtidy|az) .*[^.\n])$`)

// hint writes a next step. An indented line in it is code, and is not wrapped. Nor
// is a closing command, which could not be pasted then: it gets a line of its own.
func (p printer) hint(text string) {
	if p.Width > 0 {
		text = closingCommand.ReplaceAllString(text, ":\n  $1")
	}
	lead := "  " + p.paint(bold, "->") + " "
	for row := range strings.Lines(text) {
		if row = strings.TrimRight(row, "\r\n"); strings.HasPrefix(row, " ") {
			p.line(lead, p.paint(normal, row))
		} else {
			p.wrap(lead, 5, normal, row)
		}
		lead = pad(5)
	}
}

// WriteError writes an error with its next step. It takes joined errors apart.
func WriteError(w io.Writer, style Style, err error) {
	errs := []error{err}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		errs = joined.Unwrap()
	}
	p := newPrinter(w, style)
	for _, err := range errs {
		for _, part := range []struct {
			label, text string
			color       ink
		}{{"error:", err.Error(), red}, {"hint:", nsg.Hint(err), cyan}} {
			lead := p.paint(part.color, part.label) + " "
			for row := range strings.Lines(part.text) {
				p.wrap(lead, len(part.label)+1, normal, strings.TrimRight(row, "\r\n"))
				lead = pad(len(part.label) + 1)
			}
		}
	}
	_ = p.Flush() // there is nowhere left to report this
}
