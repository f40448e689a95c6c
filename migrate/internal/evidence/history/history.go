// Package history works out from the Activity Log who last wrote each rule.
//
// Start with [New]. Events come in any order, and may repeat. They are joined
// into requests, and the requests are replayed oldest first. A write of one
// rule names that rule. A write of the whole NSG names none, so it counts
// for a rule only if its body differs from what the rule is known to have been
// just before. Where the log cannot tell, the answer says so and names nobody.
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
	// rules has the live rules first, and then the missing rules. index holds their positions by key.
	rules  []nsg.Rule
	live   int
	index  map[string]int
	events []briefEvent
}

// wholeGroup stands in for a rule's position, in a write of the whole NSG.
const wholeGroup = -1

// briefEvent is what matters of an [nsg.WriteEvent].
type briefEvent struct {
	target
	at        time.Time
	stage     nsg.WriteStage
	caller    unique.Handle[caller]
	wasAbsent bool
	// body has the state of the one rule, or of each of the NSG's rules. It
	// is nil if the log does not show them.
	body []ruleState
}

// target is what the events of one request have in common. rule is an index into [Tracker.rules], or wholeGroup.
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

// ruleState is what a rule was at some time, compared with what it is today.
type ruleState uint8

const (
	unknown ruleState = iota
	absent
	asToday
	different
)

// New starts the history of an NSG's live rules, and of the declared rules that it lacks.
func New(live, missing []nsg.Rule) *Tracker {
	t := &Tracker{rules: slices.Concat(live, missing), live: len(live), index: map[string]int{}}
	for i, r := range t.rules {
		t.index[r.Key()] = i
	}
	return t
}

// Add takes in an event of the NSG.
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

// Answer is who last wrote a rule, or else why the log cannot tell.
type Answer struct {
	Write   *nsg.LastWrite
	Unknown string
}

// Answers returns an answer for each rule, by the rule's key. All events
// within the reach must have been added.
func (t *Tracker) Answers(reach Reach) map[string]Answer {
	trails := t.replay(join(t.events), reach.resumes)
	answers := make(map[string]Answer, len(trails))
	for i, trail := range trails {
		answers[t.rules[i].Key()] = trail.answer(i < t.live, reach.Since)
	}
	return answers
}

// replay follows each rule through the requests. At each time in resumes the
// log takes up again after a gap, in which anything may have been written.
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
