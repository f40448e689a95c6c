package report

import (
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Count gives a number with its noun, as in "1 rule" and "2 rules".
func Count(n int, noun string) string { return fmt.Sprintf("%d %s", n, plural(n, noun)) }

func plural(n int, noun string) string {
	if n == 1 {
		return noun
	}
	return noun + "s"
}

// spaced leaves a space after each comma, or a spreadsheet reads 80,443 as a number.
func spaced(values []string) string { return strings.Join(values, ", ") }

// firstFew lists at most that many of the names, and counts the others.
func firstFew(names []string, most int) string {
	if len(names) <= most {
		return spaced(names)
	}
	return fmt.Sprintf("%s and %d more", spaced(names[:most]), len(names)-most)
}

// nonEmpty returns the texts that say something.
func nonEmpty(texts ...string) []string {
	return lists.Filter(texts, func(text string) bool { return text != "" })
}

// timestamp is "" for the zero time.
func timestamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

func minute(t time.Time) string { return t.UTC().Format("2006-01-02 15:04") }

// findingLabel is as in "error: exposed".
func findingLabel(f nsg.Finding) string {
	switch {
	case f.Refuses:
		return "refused: " + f.Code
	case f.Waived != nil:
		return "waived: " + f.Code
	}
	return string(f.Severity) + ": " + f.Code
}

// subject names what a finding is about: its first rule, or else a contract, a glob or a source. It may be "".
func subject(f nsg.Finding) string {
	if len(f.Rules) == 0 {
		return f.Subject
	}
	return f.Rules[0]
}

// position gives a place in the HCL, or "" if that is not known.
func position(file string, line int) string {
	if file == "" {
		return ""
	}
	return fmt.Sprintf("%s:%d", file, line)
}

// waiverText says why something is accepted, or "" if it is not.
func waiverText(a *nsg.Approval) string {
	if a == nil {
		return ""
	}
	if terms := approvalTerms(a); terms != "" {
		return "waived: " + a.Reason + " (" + terms + ")"
	}
	return "waived: " + a.Reason
}

// approvalTerms says who gave an approval and for how long, as far as that is known.
func approvalTerms(a *nsg.Approval) string {
	if a == nil {
		return ""
	}
	var terms []string
	for _, term := range []fact{{"owner", a.Owner}, {"ticket", a.Ticket}, {"until", a.Expires}} {
		if term.Value != "" {
			terms = append(terms, term.Label+" "+term.Value)
		}
	}
	return spaced(terms)
}

// grouping collects values under keys, and remembers the order in which the keys came.
type grouping[K comparable, V any] struct {
	keys   []K
	values map[K][]V
}

func (g *grouping[K, V]) add(key K, value V) {
	if g.values == nil {
		g.values = map[K][]V{}
	}
	if g.values[key] == nil {
		g.keys = append(g.keys, key)
	}
	g.values[key] = append(g.values[key], value)
}

func (g *grouping[K, V]) all() iter.Seq2[K, []V] {
	return func(yield func(K, []V) bool) {
		for _, key := range g.keys {
			if !yield(key, g.values[key]) {
				return
			}
		}
	}
}
