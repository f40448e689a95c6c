package report

import (
	"fmt"
	"iter"

	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// medium is the kind of output that a document is built for. It decides how much detail the document holds.
type medium int

const (
	// terminal is the text format. It scrolls by, so rows are short and each finding appears once.
	terminal medium = iota
	// page is HTML or Markdown: a summary of what needs a decision, and then every NSG in full.
	page
)

// document is the content that the text, Markdown and HTML formats render. None of its text is escaped. Its
// fields are exported for the HTML template.
type document struct {
	Command string
	// Date is when the run was made. Scope is the NSGs or the Terraform plan that it covered.
	Date, Scope string
	// Verdict is the headline, and agrees with the exit code. Tally has the totals as a line, and Counts as tiles.
	Verdict, Tally string
	Counts         []count
	// Facts describe the run, such as its inputs. Legend explains the statuses.
	Facts, Legend []fact
	// Panels are further lists of facts, such as what changed since a baseline.
	Panels []panel
	// Topics are the findings about the whole run. An audit adds each NSG's findings in HTML and Markdown,
	// and in text that sums up many NSGs. In HTML and Markdown, findings that need no decision are in Notes.
	Topics, Notes []*topic
	// Sections builds one section at a time, so that thousands of NSGs are not in memory twice. It may be nil.
	Sections iter.Seq[section]
	// Remarks say what the document leaves out.
	Remarks []string
	Steps   []paragraph
	// StepsInOrder is set if the steps must be taken one after the other.
	StepsInOrder bool
}

// tone selects a text's colour and a topic's sort order. It is a severity, a status, an action or a verdict.
type tone string

// count is a number with a label, as in "2 orphans".
type count struct {
	Tone   tone
	Number int
	Label  string
}

func (c count) String() string { return fmt.Sprint(c.Number, " ", c.Label) }

// fact is a labelled line.
type fact struct{ Label, Value string }

type panel struct {
	Heading string
	Facts   []fact
}

// section is the part of a document about one NSG.
type section struct {
	// Anchor numbers the section for links, from 1.
	Anchor              int
	Name, ResourceGroup string
	Tally               string
	// Quiet is set if nothing in the section needs attention, so HTML and Markdown may collapse it.
	Quiet bool
	// Essential is set if no format may leave the section out to save room.
	Essential bool
	Facts     []fact
	Ports     *portPicture
	Tables    []table
	// Advice says what to do about the rows of the tables.
	Advice []paragraph
	Lists  []bulletList
	// Remarks say what the tables and lists leave out.
	Remarks []string
	Topics  []*topic
}

// table has a title for each column. On a terminal, Heading replaces the titles of the first columns.
type table struct {
	Heading string
	Titles  []string
	Rows    []row
	// HasDays is set if a cell may have a [dayPicture], which needs a legend.
	HasDays bool
}

type row struct {
	Cells []cell
	// Settled is set if the row needs no decision.
	Settled bool
}

type cell struct {
	Text string
	Tone tone
	// Notes go below the text, or on a terminal below the row.
	Notes []string
	Days  *dayPicture
}

type bulletList struct {
	Heading string
	Items   []item
}

type item struct {
	Text string
	Tone tone
	Note string
}

// paragraph is a piece of advice. Its Text may be wrapped. Its Code is for copying, and must not be wrapped.
type paragraph struct {
	Text string
	Code []string
}

// step returns a sentence with the commands that follow it.
func step(text string, commands ...[]string) paragraph {
	p := paragraph{Text: text}
	for _, words := range commands {
		p.Code = append(p.Code, Command(words...))
	}
	return p
}

// hintOf returns a finding's hint as one paragraph, or nil if the finding has no hint.
func hintOf(f nsg.Finding) []paragraph {
	code := f.CodeLines()
	if f.Hint == "" && code == nil {
		return nil
	}
	return []paragraph{{Text: f.Hint, Code: code}}
}

// lazily returns a section for each value. It builds each section only when a format asks for it.
func lazily[T any](values []T, build func(T) section) iter.Seq[section] {
	return func(yield func(section) bool) {
		for i, value := range values {
			s := build(value)
			s.Anchor = i + 1
			if !yield(s) {
				return
			}
		}
	}
}

// Title names the section's NSG, as in "web in shop-rg".
func (s section) Title() string { return phrase.JoinFilled(" in ", s.Name, s.ResourceGroup) }
