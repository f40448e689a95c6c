package history

import (
	"cmp"
	"slices"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// writeRequest is one write or deletion, as its events show it.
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

// join sorts events into requests, in the order in which Azure took them up.
// One Terraform run may write a resource twice under one correlation, so the
// stages also tell requests apart.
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

// continuesWith reports whether e, which has r's target, is an event of r.
func (r *writeRequest) continuesWith(e briefEvent) bool {
	name := e.caller.Value().name
	switch {
	case name != "" && r.caller.name != "" && name != r.caller.name:
		return false
	case e.stage == r.stage && e.at.Sub(r.ended) < time.Microsecond:
		return true // two readings overlap; the Azure CLI drops a time's seventh decimal
	case r.stage == nsg.WriteSucceeded:
		// Azure may log the end more than once, but an event with a body belongs to another write.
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
		r.body = e.body // Azure's answer comes after the request, and shows what was really stored
	}
}

// changedNothing reports whether r was refused outright, or deleted what was not there.
func (r *writeRequest) changedNothing() bool {
	return !r.accepted && (r.stage == nsg.WriteFailed || r.deletes && r.wasAbsent)
}

// leaves returns the state that a rule is in after r has succeeded. The index is into r.body.
func (r *writeRequest) leaves(i int) ruleState {
	switch {
	case r.deletes:
		return absent
	case r.body == nil:
		return unknown
	}
	return r.body[i]
}
