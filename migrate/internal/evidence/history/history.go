// Package history works out from the Activity Log who last wrote each rule.
//
// Start with [New]. Events come in any order, and may repeat. They are grouped into requests, and the requests
// are replayed oldest first. A write of one rule names that rule. A write of the whole NSG names no rule, so it
// counts for a rule only if its body differs from the rule's known state just before. If the log does not
// identify the writer, the [Answer] gives the reason instead.
package history

import (
	"slices"
	"strings"
	"time"
	"unique"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Tracker gathers the events of one NSG. To save memory, it reduces an event's body to one byte for each rule.
type Tracker struct {
	// rules holds the live rules (the first t.live), then the missing rules. index maps a rule's key to its position.
	rules  []nsg.Rule
	live   int
	index  map[string]int
	events []briefEvent
}

// wholeGroup is the rule index of a write of the whole NSG.
const wholeGroup = -1

// briefEvent is a compact form of an [nsg.WriteEvent].
type briefEvent struct {
	target
	at        time.Time
	stage     nsg.WriteStage
	caller    unique.Handle[caller]
	wasAbsent bool
	// body holds one state for a write of one rule, or a state for each of [Tracker.rules] for a write of the whole
	// NSG. It is nil if the log does not show the rules.
	body []ruleState
}

// target holds the fields that all events of one request share. rule is an index into [Tracker.rules], or wholeGroup.
type target struct {
	rule        int
	deletes     bool
	correlation unique.Handle[string]
}

type caller struct {
	name     string
	kind     nsg.CallerKind
	resource string
}

// ruleState describes a past version of a rule, compared with today's live rule.
type ruleState uint8

const (
	unknown ruleState = iota
	absent
	asToday
	different
)

// New returns a tracker for an NSG's live rules, and for the declared rules that are missing from it.
func New(live, missing []nsg.Rule) *Tracker {
	t := &Tracker{rules: slices.Concat(live, missing), live: len(live), index: map[string]int{}}
	for i, r := range t.rules {
		t.index[r.Key()] = i
	}
	return t
}

// Add records an event of the NSG. It ignores events of rules that are not tracked.
func (t *Tracker) Add(e nsg.WriteEvent) {
	rule := wholeGroup
	if e.Rule != "" {
		i, asked := t.index[strings.ToLower(e.Rule)]
		if !asked {
			return
		}
		rule = i
	}
	t.events = append(t.events, briefEvent{
		target:    target{rule: rule, deletes: e.Deletes, correlation: unique.Make(e.Correlation)},
		at:        e.At,
		stage:     e.Stage,
		caller:    unique.Make(caller{name: e.By, kind: e.ByKind, resource: e.ByResource}),
		wasAbsent: e.WasAbsent,
		body:      t.compare(e.Body, rule),
	})
}

// compare reduces the body of a write to the state of the written rule, or of every rule.
func (t *Tracker) compare(body []nsg.Rule, rule int) []ruleState {
	if body == nil {
		return nil
	}
	states := slices.Repeat([]ruleState{absent}, len(t.rules))
	for _, r := range body {
		i, asked := t.index[r.Key()]
		switch {
		case !asked:
		case i < t.live && r.Equal(t.rules[i]):
			states[i] = asToday
		default:
			states[i] = different
		}
	}
	if rule != wholeGroup {
		return []ruleState{states[rule]}
	}
	return states
}

// Answer holds a rule's last write or, in Unknown, the reason why the log does not show it.
type Answer struct {
	Write   *nsg.LastWrite
	Unknown string
}

// Answers returns an answer for each rule, by the rule's key. All events within the [Reach] must have been added.
func (t *Tracker) Answers(reach Reach) map[string]Answer {
	trails := t.replay(join(t.events), reach.resumes)
	answers := make(map[string]Answer, len(trails))
	for i, trail := range trails {
		answers[t.rules[i].Key()] = trail.answer(i < t.live, reach.Since)
	}
	return answers
}

// replay tracks each rule through the requests. resumes lists the times at which a gap in the log ends. Anything
// may have been written during a gap, so each rule's state is unknown after it.
func (t *Tracker) replay(requests []*writeRequest, resumes []time.Time) []trail {
	trails := make([]trail, len(t.rules))
	for _, r := range requests {
		for ; len(resumes) > 0 && !r.began.Before(resumes[0]); resumes = resumes[1:] {
			for i := range trails {
				trails[i].now = unknown
			}
		}
		switch {
		case r.changedNothing():
		case r.rule != wholeGroup:
			trails[r.rule].follow(r, r.leaves(0))
		default:
			for i := range trails {
				trails[i].follow(r, r.leaves(i))
			}
		}
	}
	return trails
}
