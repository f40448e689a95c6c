package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// spaced joins values with ", ". Without the space, a spreadsheet would read 80,443 as a number.
func spaced(values []string) string { return strings.Join(values, ", ") }

func nonEmpty(texts ...string) []string { return lists.Without(texts, "") }

// timestamp formats t as RFC 3339 in UTC. It returns "" for the zero time.
func timestamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

func minute(t time.Time) string { return t.UTC().Format("2006-01-02 15:04") }

// findingLabel returns a text such as "error: exposed".
func findingLabel(f nsg.Finding) string {
	switch {
	case f.Refuses:
		return "refused: " + f.Code
	case f.Waived != nil:
		return "waived: " + f.Code
	}
	return string(f.Severity) + ": " + f.Code
}

// subject returns the name of a finding's first rule, or else of its contract, glob or source. It may be "".
func subject(f nsg.Finding) string {
	if len(f.Rules) == 0 {
		return f.Subject
	}
	return f.Rules[0]
}

// position returns "file:line", or "" if the file is unknown.
func position(file string, line int) string {
	return enclosed("", file, fmt.Sprint(":", line))
}

// waiverText says why a finding or a status is accepted. It is "" for nil.
func waiverText(a *nsg.Approval) string {
	if a == nil {
		return ""
	}
	return "waived: " + a.Reason + enclosed(" (", approvalTerms(a), ")")
}

// approvalTerms lists the owner, ticket and expiry of a waiver or a keep entry, where they are set.
func approvalTerms(a *nsg.Approval) string {
	if a == nil {
		return ""
	}
	return spaced(nonEmpty(prefixed("owner ", a.Owner), prefixed("ticket ", a.Ticket), prefixed("until ", a.Expires)))
}

// enclosed returns before+text+after, or "" if the text is empty.
func enclosed(before, text, after string) string {
	if text == "" {
		return ""
	}
	return before + text + after
}

func prefixed(before, text string) string { return enclosed(before, text, "") }

// mention is a sentence about one named thing, such as a source, an NSG or a rule. Its text is before+name+after.
type mention struct{ label, before, name, after string }

// mergeMentions returns a single fact for each set of mentions that differ only in their names.
func mergeMentions(mentions []mention, listNames func([]string) string) (facts []fact) {
	withoutName := func(m mention) mention { return mention{m.label, m.before, "", m.after} }
	for _, same := range lists.Partition(mentions, withoutName) {
		names := nonEmpty(lists.Map(same, func(m mention) string { return m.name })...)
		facts = append(facts, fact{same[0].label, same[0].before + listNames(names) + same[0].after})
	}
	return facts
}

// sortByLabel puts facts in the order of the labels.
func sortByLabel(facts []fact, labels ...string) []fact {
	sortByRank(facts, func(f fact) int { return slices.Index(labels, f.Label) })
	return facts
}

// sortByRank puts the lowest rank first, and keeps the order of equal ranks.
func sortByRank[T any](values []T, rank func(T) int) {
	slices.SortStableFunc(values, func(a, b T) int { return rank(a) - rank(b) })
}

// firstIf returns a rank for [sortByRank] that puts a value first if the condition holds.
func firstIf(condition bool) int {
	if condition {
		return 0
	}
	return 1
}
