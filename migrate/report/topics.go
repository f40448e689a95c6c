package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

const (
	// A topic normally shows up to mostEntries entries, or mostEntriesOfOneNSG if all are about the same NSG.
	mostEntries         = 6
	mostEntriesOfOneNSG = 10
	// mostPlaces is how many names a sentence lists before it ends in "and 2 more".
	mostPlaces = 3
)

const waivedTone tone = "waived"

// topicOrder ranks topics by their tone, the most urgent first.
var topicOrder = []tone{"error", "warning", "drifted", "missing", "unmanaged", "orphan", "note", waivedTone}

// topic groups the occurrences of one finding code or rule status. A [document] holds its findings as topics.
type topic struct {
	// Label is a heading such as "error: exposed" or "unmanaged".
	Label string
	Tone  tone
	// Position is the HCL file and line. It is set only if the topic has a single entry.
	Position string
	// Entries are always shown. More holds the remaining entries: HTML and Markdown collapse them, and text shows
	// them only with --full.
	Entries, More []*topicEntry
}

// topicEntry is one occurrence of a topic: a finding, a failure, or a rule that needs a decision.
type topicEntry struct {
	nsg.Finding
	Details []string
	Advice  []paragraph
	// Place is the entry's NSG and subject. Others are the places of the similar entries merged into this one.
	Place  topicPlace
	Others []topicPlace

	label string
	tone  tone
	// alwaysShown keeps the entry out of [topic.More].
	alwaysShown bool
}

// topicPlace is an NSG, a subject such as a rule, or a subject in an NSG.
type topicPlace struct {
	Subject string
	// NSG is the NSG's name, or empty if the context makes it clear. Anchor links to the NSG's section.
	NSG    string
	Anchor int
}

func (p topicPlace) String() string { return phrase.JoinFilled(" in ", p.Subject, p.NSG) }

// findingEntries returns an entry for each finding. Pass the zero place if the entries need not name an NSG.
func findingEntries(at topicPlace, findings []nsg.Finding) []*topicEntry {
	return lists.Map(findings, func(f nsg.Finding) *topicEntry {
		e := &topicEntry{Finding: f, Place: at, label: findingLabel(f), tone: tone(f.Severity)}
		e.Place.Subject = subject(f)
		if f.New {
			e.Details = []string{newSinceBaseline}
		}
		if f.Waived != nil {
			e.tone = waivedTone
			e.Details = append(e.Details, waiverText(f.Waived))
		} else {
			e.Advice = hintOf(f)
		}
		return e
	})
}

func (f Failure) entry(at topicPlace) *topicEntry {
	finding := nsg.Finding{Severity: nsg.SeverityError, Message: f.Message, Hint: f.Hint, Cause: f.cause}
	finding = finding.WithHintOf(f.err)
	return &topicEntry{
		Finding: finding, Advice: hintOf(finding), Place: at,
		label: "failed", tone: "error", alwaysShown: true,
	}
}

// Sentence returns the entry's message, after the name of its NSG.
func (e *topicEntry) Sentence() string { return phrase.JoinFilled(": ", e.Place.NSG, e.Message) }

// Also returns a line such as "Also in web, db" for the entries merged into e, or "" if there are none.
func (e *topicEntry) Also() string {
	if len(e.Others) == 0 {
		return ""
	}
	total := ""
	if len(e.Others) > mostPlaces || listPlaces(e.Others) == "" {
		total = fmt.Sprintf("(%d in all)", len(e.Others)+1)
	}
	hasOtherSubject := func(p topicPlace) bool { return p.Subject != e.Place.Subject }
	if e.Place.NSG == "" || slices.ContainsFunc(e.Others, hasOtherSubject) {
		return phrase.JoinFilled(" ", "The same for", listPlaces(e.Others), total)
	}
	nsgs := lists.Map(e.Others, func(p topicPlace) string { return p.NSG })
	return phrase.JoinFilled(" ", "Also in", phrase.FirstFew(nsgs, mostPlaces), total)
}

// MoreText counts the occurrences in More, and names the first few.
func (t *topic) MoreText() string {
	var places []topicPlace
	for _, e := range t.More {
		places = append(append(places, e.Place), e.Others...)
	}
	return phrase.JoinFilled(": ", fmt.Sprintf("%d more", len(places)), listPlaces(places))
}

func listPlaces(places []topicPlace) string {
	return phrase.FirstFew(nonEmpty(lists.Map(places, topicPlace.String)...), mostPlaces)
}

// foldAlike merges entries with the same label and cause. It keeps the first, and records the rest in its Others.
func foldAlike(entries []*topicEntry) (distinct []*topicEntry) {
	likeness := func(e *topicEntry) string {
		key := fmt.Sprint(e.label, e.New, e.MayOutlastRule, cmp.Or(e.Cause, e.Message), waiverText(e.Waived))
		if e.Refuses {
			key += fmt.Sprint(e.Rules) // the hint may name a rule, and must not be lost
		}
		return key
	}
	for _, alike := range lists.Partition(entries, likeness) {
		alike[0].Others = lists.Map(alike[1:], func(e *topicEntry) topicPlace { return e.Place })
		alike[0].limitAdvice(alike[1:])
		distinct = append(distinct, alike[0])
	}
	return distinct
}

// limitAdvice says so if the entry's hint does not fit the NSGs of the entries that were merged into it.
func (e *topicEntry) limitAdvice(merged []*topicEntry) {
	hasOwnHint := func(other *topicEntry) bool {
		return other.Place.NSG != e.Place.NSG && other.FullHint() != e.FullHint()
	}
	if e.Advice != nil && slices.ContainsFunc(merged, hasOwnHint) {
		e.Advice = append(e.Advice, step("That is for "+e.Place.NSG+" alone, and --full shows it for the others. "+
			"A flag with only a rule's name applies to every NSG."))
	}
}

// topicForEach returns one topic for each entry, the most urgent first.
func topicForEach(entries []*topicEntry) []*topic {
	return byGravity(lists.Map(entries, func(e *topicEntry) *topic { return newTopic([]*topicEntry{e}, 1) }))
}

// foldedTopics merges similar entries and groups them by label. Entries beyond the limit go to [topic.More].
func foldedTopics(entries []*topicEntry, most int) []*topic {
	sameLabel := lists.Partition(foldAlike(entries), func(e *topicEntry) string { return e.label })
	return byGravity(lists.Map(sameLabel, func(entries []*topicEntry) *topic { return newTopic(entries, most) }))
}

func byGravity(topics []*topic) []*topic {
	sortByRank(topics, func(t *topic) int { return slices.Index(topicOrder, t.Tone) })
	return topics
}

// newTopic returns the topic for entries that share a label. Entries that are new since the baseline go first.
func newTopic(entries []*topicEntry, most int) *topic {
	sortByRank(entries, func(e *topicEntry) int { return firstIf(e.New) })
	t := &topic{Label: entries[0].label, Tone: entries[0].tone, Entries: entries}
	for _, e := range entries {
		at := position(e.File, e.Line)
		if len(entries) == 1 {
			t.Position = at
		} else if at != "" {
			e.Details = append([]string{"at " + at}, e.Details...)
		}
	}
	if len(entries) > most && !entries[0].alwaysShown {
		t.Entries = entries[:most]
		t.More = entries[most:]
	}
	// If consecutive entries have the same advice, show it only after the last of them.
	for i, next := range t.Entries[1:] {
		if fmt.Sprint(t.Entries[i].Advice) == fmt.Sprint(next.Advice) {
			t.Entries[i].Advice = nil
		}
	}
	return t
}
