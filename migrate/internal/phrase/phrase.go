// Package phrase formats counts and lists for messages.
package phrase

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/bytesize"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Count formats a number with its noun, as in "1 rule" and "2 rules".
func Count[N int | int64](number N, noun string) string {
	return fmt.Sprintf("%d %s", number, Plural(number, noun))
}

// Plural returns noun with an "s" appended, unless number is 1.
func Plural[N int | int64](number N, noun string) string {
	if number == 1 {
		return noun
	}
	return noun + "s"
}

// AtLeastIf returns "at least ", to put before a number that is only a lower bound, or else "".
func AtLeastIf(isLowerBound bool) string {
	if isLowerBound {
		return "at least "
	}
	return ""
}

// Tally describes the logged traffic of an address or a port, as in "203.0.113.7 (2 flows, 1.2 kB)".
func Tally(t nsg.Tally, isLowerBound bool) string {
	flows := AtLeastIf(isLowerBound) + Count(t.Hits, "flow")
	return fmt.Sprintf("%s (%s, %s)", t.Name, flows, bytesize.Format(t.Bytes))
}

// FirstFew joins the first names with commas, up to the given limit, and counts the rest: "a, b and 3 more".
func FirstFew(names []string, most int) string {
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}

// List is [FirstFew] with a limit that suits a sentence. In place of "and 1 more", it shows the last name.
func List(names []string) string {
	const most = 8
	if len(names) == most+1 {
		return strings.Join(names, ", ")
	}
	return FirstFew(names, most)
}

// InQuotes is like [List], but quotes each name, as messages do with a rule's name within a sentence.
func InQuotes(names ...string) string { return List(lists.Map(names, strconv.Quote)) }

// And joins names as in "a, b and c". A long list ends in a count, as in [List].
func And(names []string) string {
	const most = 11
	last := len(names) - 1
	if last < 1 || last > most {
		return FirstFew(names, most)
	}
	return strings.Join(names[:last], ", ") + " and " + names[last]
}

// JoinFilled joins the texts that are not empty.
func JoinFilled(separator string, texts ...string) string {
	return strings.Join(lists.Without(texts, ""), separator)
}
