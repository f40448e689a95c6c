// Package phrase words the counts and the lists in messages.
package phrase

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
)

// Count gives a number with its noun, as in "1 rule" and "2 rules".
func Count[N int | int64](number N, noun string) string {
	return fmt.Sprintf("%d %s", number, Plural(number, noun))
}

// Plural returns a noun in the form that goes with a number.
func Plural[N int | int64](number N, noun string) string {
	if number == 1 {
		return noun
	}
	return noun + "s"
}

// FirstFew joins at most that many names with commas, and counts the others: "a, b and 3 more".
func FirstFew(names []string, most int) string {
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}

// List is [FirstFew] for a sentence. It never ends in "and 1 more", which is as long as the name.
func List(names []string) string {
	const most = 8
	if len(names) == most+1 {
		return strings.Join(names, ", ")
	}
	return FirstFew(names, most)
}

// InQuotes is [List] with each name in quotes, as a rule's name stands within a sentence.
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
