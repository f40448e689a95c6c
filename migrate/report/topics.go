package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// A topic shows at most this many entries, and an entry names this many further places.
const (
	mostFindingEntries  = 3
	mostRuleEntries     = 6
	mostEntriesOfOneNSG = 10
	mostPlaces          = 3
)

const waivedTone tone = "waived"

// topicOrder ranks topics by their tone, the first to read first.
var topicOrder = []tone{"error", "warning", "drifted", "missing", "unmanaged", "orphan", "note", waivedTone}

// topic is one code of finding, or one status, with its occurrences. It is the one shape in which
// every format draws a finding.
type topic struct {
	// Label is as in "error: exposed" or "unmanaged".
	Label string
	Tone  tone
	// Position locates the HCL of a topic that has one entry.
	Position string
	// NeedsDecision is false for a waiver, and for a note that fails no run.
	NeedsDecision bool
	// Entries are shown at once, and More on request.
	Entries, More []*entry

	mostEntries int
}

// entry describes one occurrence in full, and names the places of those that are like it.
type entry struct {
	Text    string
	Details []string
	Hint    []paragraph
	// Place is where the described occurrence is, and Others where the like ones are.
	Place  place
	Others []place

	position string
	isNew    bool
	failure  Failure
}

// place is an NSG, a subject such as a rule, or a subject in an NSG.
type place struct {
	Subject string
	// NSG is empty where it goes without saying. Anchor is that of its section.
	NSG    string
	Anchor int
}

func (p place) String() string { return strings.Join(nonEmpty(p.Subject, p.NSG), " in ") }

// Sentence returns the entry's text, after the name of its NSG.
func (e *entry) Sentence() string { return strings.Join(nonEmpty(e.Place.NSG, e.Text), ": ") }

// Also names the first few other places of an entry. It is "" if there are none.
func (e *entry) Also() string {
	if len(e.Others) == 0 {
		return ""
	}
	total := fmt.Sprintf("(%d in all)", len(e.Others)+1)
	hasOtherSubject := func(p place) bool { return p.Subject != e.Place.Subject }
	if e.Place.NSG == "" || slices.ContainsFunc(e.Others, hasOtherSubject) {
		return strings.Join(nonEmpty("The same for", listPlaces(e.Others, mostPlaces), total), " ")
	}
	names := make([]string, len(e.Others))
	for i, p := range e.Others {
		names[i] = p.NSG
	}
	return "Also in " + firstFew(names, mostPlaces) + " " + total
}

// MoreText counts the occurrences in More, and names the first few. It is "" if there are none.
func (t *topic) MoreText() string {
	var places []place
	for _, e := range t.More {
		places = append(append(places, e.Place), e.Others...)
	}
	if len(places) == 0 {
		return ""
	}
	return strings.Join(nonEmpty(fmt.Sprintf("%d more", len(places)), listPlaces(places, mostPlaces)), ": ")
}

func listPlaces(places []place, most int) string {
	names := make([]string, len(places))
	for i, p := range places {
		names[i] = p.String()
	}
	return firstFew(nonEmpty(names...), most)
}

// digest gathers occurrences into topics, so that what repeats is said once.
type digest struct {
	// unfolded gives each occurrence a topic of its own.
	unfolded bool
	// ofOneNSG makes room for more entries, as few can be expected.
	ofOneNSG bool
	// uncut shows every entry at once, for a command that has no --full.
	uncut bool
	// allRefusals shows every refusal at once, since each stands between the user and a write.
	allRefusals bool
	// fails reports whether a finding fails the run. It may be nil.
	fails func(nsg.Finding) bool

	topics  []*topic
	byLabel map[string]*topic
	// byLikeness has the entry for each label and likeness.
	byLikeness map[string]*entry
}

// add records an occurrence under a topic like the given one. It joins an earlier entry with the same likeness.
func (d *digest) add(kind topic, e entry, likeness ...string) {
	if d.byLabel == nil {
		d.byLabel = map[string]*topic{}
		d.byLikeness = map[string]*entry{}
	}
	t := d.byLabel[kind.Label]
	if t == nil || d.unfolded {
		t = &kind
		d.byLabel[kind.Label] = t
		d.topics = append(d.topics, t)
	}
	t.NeedsDecision = t.NeedsDecision || kind.NeedsDecision
	key := fmt.Sprint(kind.Label, e.isNew, likeness)
	if first := d.byLikeness[key]; first != nil && !d.unfolded {
		first.Others = append(first.Others, e.Place)
		return
	}
	d.byLikeness[key] = &e
	t.Entries = append(t.Entries, &e)
}

// addFindings records findings in the NSG at a place, or of the whole run if the place is zero.
func (d *digest) addFindings(at place, findings []nsg.Finding) {
	for _, f := range findings {
		kind := topic{Label: findingLabel(f), Tone: tone(f.Severity), mostEntries: mostFindingEntries}
		kind.NeedsDecision = isProblem(f) || d.fails != nil && d.fails(f)
		at.Subject = subject(f)
		e := entry{Text: f.Message, Place: at, position: position(f.File, f.Line), isNew: f.New}
		if f.New {
			e.Details = []string{newSinceBaseline}
		}
		if f.Waived != nil {
			kind.Tone = waivedTone
			e.Details = append(e.Details, waiverText(f.Waived))
		} else {
			e.Hint = hintParagraphs(f.Hint, f.Command, f.Snippet)
		}
		likeness := cmp.Or(f.Cause, f.Message)
		if f.Refuses {
			likeness += f.FullHint() // the way forward may name a rule
		}
		if d.uncut || f.Refuses && d.allRefusals {
			kind.mostEntries = 0
		}
		d.add(kind, e, likeness, waiverText(f.Waived))
	}
}

// addFailure records an error that kept something from being read or written.
func (d *digest) addFailure(at place, f Failure) {
	kind := topic{Label: "failed", Tone: "error", NeedsDecision: true}
	e := entry{Text: f.Message, Hint: hintParagraphs(f.Hint, "", ""), Place: at, failure: f}
	d.add(kind, e, cmp.Or(f.cause, f.Message))
}

// finish returns the topics, the gravest first. In each, what is new since a baseline goes first.
func (d *digest) finish() []*topic {
	for _, t := range d.topics {
		slices.SortStableFunc(t.Entries, func(a, b *entry) int { return trueFirst(a.isNew, b.isNew) })
		t.placePositions()
		most := t.mostEntries
		if most > 0 && d.ofOneNSG {
			most = mostEntriesOfOneNSG
		}
		if most > 0 && len(t.Entries) > most {
			t.More = t.Entries[most:]
			t.Entries = t.Entries[:most]
		}
		// A hint that holds for several entries follows the last of them.
		for i, next := range t.Entries[1:] {
			if fmt.Sprint(t.Entries[i].Hint) == fmt.Sprint(next.Hint) {
				t.Entries[i].Hint = nil
			}
		}
	}
	slices.SortStableFunc(d.topics, func(a, b *topic) int {
		return slices.Index(topicOrder, a.Tone) - slices.Index(topicOrder, b.Tone)
	})
	return d.topics
}

// placePositions puts the position of a lone entry into the heading, and those of several among their details.
func (t *topic) placePositions() {
	if len(t.Entries) == 1 {
		t.Position = t.Entries[0].position
		return
	}
	for _, e := range t.Entries {
		if e.position != "" {
			e.Details = append([]string{"at " + e.position}, e.Details...)
		}
	}
}

// eachFinding returns a topic for each finding.
func eachFinding(findings []nsg.Finding) []*topic {
	d := digest{unfolded: true}
	d.addFindings(place{}, findings)
	return d.finish()
}

// topicGroup is a heading of a page, with its topics.
type topicGroup struct {
	Heading string
	Topics  []*topic
}

// Agenda splits a document's topics into those that need a decision, and the others.
func (d *document) Agenda() [2]topicGroup {
	agenda := [2]topicGroup{{Heading: "Needs a decision"}, {Heading: "Notes and waivers"}}
	for _, t := range d.Topics {
		if t.NeedsDecision {
			agenda[0].Topics = append(agenda[0].Topics, t)
		} else {
			agenda[1].Topics = append(agenda[1].Topics, t)
		}
	}
	return agenda
}

// trueFirst compares for a sort in which true comes before false.
func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
