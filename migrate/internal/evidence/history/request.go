package history

import (
	"cmp"
	"slices"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// writeRequest is one write or deletion, reconstructed from its events.
type writeRequest struct {
	target
	// began is when Azure accepted the request, and ended is the time of its last event.
	began, ended time.Time
	stage        nsg.WriteStage
	accepted     bool
	caller       caller
	wasAbsent    bool
	body         []ruleState
}

// join groups events into requests, in the order in which Azure accepted them. One Terraform run may write a
// resource twice under one correlation id, so the events' stages are also used to tell requests apart.
func join(events []briefEvent) []*writeRequest {
	slices.SortFunc(events, func(a, b briefEvent) int { return cmp.Or(a.at.Compare(b.at), int(a.stage-b.stage)) })
	var requests []*writeRequest
	latest := map[target]*writeRequest{}
	for _, e := range events {
		r := latest[e.target]
		if r == nil || !r.continuesWith(e) {
			r = &writeRequest{target: e.target, began: e.at}
			latest[e.target] = r
			requests = append(requests, r)
		}
		r.add(e)
	}
	slices.SortStableFunc(requests, func(a, b *writeRequest) int { return a.began.Compare(b.began) })
	return requests
}

// continuesWith reports whether the event e belongs to r. The two must have the same [target].
func (r *writeRequest) continuesWith(e briefEvent) bool {
	name := e.caller.Value().name
	switch {
	case name != "" && r.caller.name != "" && name != r.caller.name:
		return false
	case e.stage == r.stage && e.at.Sub(r.ended) < time.Microsecond:
		return true // the same event, read twice; the Azure CLI cuts times to microseconds
	case r.stage == nsg.WriteSucceeded:
		// Azure may log a success more than once, but a further event with a body belongs to another write.
		return e.stage == nsg.WriteSucceeded && e.body == nil && e.correlation.Value() != ""
	}
	return e.stage > r.stage
}

func (r *writeRequest) add(e briefEvent) {
	r.stage = e.stage
	r.ended = e.at
	r.wasAbsent = r.wasAbsent || e.wasAbsent
	if e.stage == nsg.WriteAccepted {
		r.accepted = true
		r.began = e.at
	}
	if r.caller.name == "" {
		r.caller = e.caller.Value()
	}
	if e.body != nil {
		r.body = e.body // the response is logged after the request, and shows what Azure stored
	}
}

// changedNothing reports whether r was refused outright, or deleted something that did not exist.
func (r *writeRequest) changedNothing() bool {
	return !r.accepted && (r.stage == nsg.WriteFailed || r.deletes && r.wasAbsent)
}

// leaves returns the state that a rule is in after r has succeeded. i is the rule's index in r.body.
func (r *writeRequest) leaves(i int) ruleState {
	switch {
	case r.deletes:
		return absent
	case r.body == nil:
		return unknown
	}
	return r.body[i]
}
