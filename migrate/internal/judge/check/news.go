package check

import (
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// findingTopic is a finding's code and the rule that it is chiefly about, if any.
type findingTopic struct{ code, rule string }

func topicOf(f nsg.Finding) findingTopic {
	if len(f.Rules) == 0 {
		return findingTopic{code: f.Code}
	}
	return findingTopic{code: f.Code, rule: strings.ToLower(f.Rules[0])}
}

// MarkNew marks the findings that no earlier one accounts for. Each earlier one
// accounts for one at most. Wording only decides which, among several of a topic.
func MarkNew(findings, earlier []nsg.Finding) {
	unmatched := map[findingTopic][]nsg.Finding{}
	for _, was := range earlier {
		unmatched[topicOf(was)] = append(unmatched[topicOf(was)], was)
	}
	match := func(f nsg.Finding, fits func(was nsg.Finding) bool) (found bool) {
		topic := topicOf(f)
		candidates := unmatched[topic]
		i := slices.IndexFunc(candidates, func(was nsg.Finding) bool { return fits(was) && accountsFor(was, f) })
		if i >= 0 {
			// Taking from the front keeps this linear while the order stays the same.
			candidates[i] = candidates[0]
			unmatched[topic] = candidates[1:]
		}
		return i >= 0
	}
	for i, f := range findings {
		findings[i].New = !match(f, func(was nsg.Finding) bool { return was.Message == f.Message })
	}
	for i, f := range findings {
		findings[i].New = f.New && !match(f, func(nsg.Finding) bool { return true })
	}
}

// accountsFor reports whether someone who accepted was has no news in f, which has the same topic.
func accountsFor(was, f nsg.Finding) bool {
	isFurther := func(name string) bool {
		return !slices.ContainsFunc(was.Rules, func(other string) bool { return strings.EqualFold(name, other) })
	}
	switch {
	case was.Subject != "" && was.Subject != f.Subject: // the first release gave none
		return false
	case f.Severity.Compare(was.Severity) > 0:
		return false
	case was.Waived != nil && f.Waived == nil:
		return false
	}
	return !slices.ContainsFunc(f.Rules, isFurther)
}

// MarkWider marks as new the findings that read as before, but now hold for flows
// that the earlier rules handled well. A question that cannot be decided is news too.
func MarkWider(findings []nsg.Finding, now classify.Input, earlier []nsg.Rule) {
	if slices.EqualFunc(now.Live.Rules, earlier, nsg.Rule.Equal) {
		return
	}
	wider, err := Judge(&Change{
		Before: &Version{Rules: earlier}, After: &Version{Rules: now.Live.Rules},
		Contracts: now.Policy.DemandsOn(now.Live.ID),
	})
	for i := range findings {
		f := &findings[i]
		isSame := func(other nsg.Finding) bool { return topicOf(other) == topicOf(*f) && other.Subject == f.Subject }
		if slices.ContainsFunc(wider, isSame) || err != nil && f.Code == Exposed.Code {
			f.New = true
		}
	}
}
