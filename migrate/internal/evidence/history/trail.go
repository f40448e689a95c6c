package history

import (
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// trail tracks one rule's state and last writer through the Activity Log's write requests. In the zero value
// both are unknown.
type trail struct {
	// now is the rule's current state, or unknown if the log may have missed a change.
	now ruleState
	// writer is the latest request known to have written the rule. action is what
	// that request did, and left is the state in which it left the rule.
	writer *writeRequest
	action nsg.WriteAction
	left   ruleState
	// overtaken is set if a later request showed the rule in a different state from the one that writer left.
	overtaken bool
}

// follow applies a request that covers the rule. next is the rule's state if the request succeeds.
func (t *trail) follow(r *writeRequest, next ruleState) {
	before := t.now
	if r.wasAbsent && !r.deletes {
		before = absent
	}
	switch {
	case r.stage != nsg.WriteSucceeded:
		// An unsuccessful write is never reported as the last write, but it may have taken effect. Forget the state, so
		// that its change is not attributed to the next writer of the NSG.
		if next != before {
			t.now = unknown
		}
	case before == absent && next == absent:
		t.now = absent
	case r.rule != wholeGroup, r.deletes:
		t.credit(r, before, next)
	case before == unknown, next == unknown:
		t.observe(next)
	case next != before:
		t.credit(r, before, next)
	}
}

func (t *trail) credit(r *writeRequest, before, next ruleState) {
	*t = trail{now: next, writer: r, left: next}
	switch {
	case next == absent:
		t.action = nsg.RuleDeleted
	case before == absent:
		t.action = nsg.RuleCreated
	default:
		t.action = nsg.RuleChanged
	}
}

// observe records the rule's state after a write of the whole NSG that may or may not have changed the rule.
func (t *trail) observe(seen ruleState) {
	t.now = seen
	switch {
	case seen == unknown:
	case t.left == unknown:
		// The log lacks the body of t.writer, so only a missing rule proves a later change.
		t.overtaken = t.overtaken || seen == absent
	case seen != t.left:
		t.overtaken = true
	}
}

// answer returns the last write, but only if today's rule is still as that write left it.
func (t *trail) answer(live bool, since time.Time) Answer {
	theLog := "the log since " + since.UTC().Format(time.DateOnly)
	switch {
	case since.IsZero():
		return Answer{Unknown: "the log has no event of this resource group"}
	case t.writer == nil:
		return Answer{Unknown: "not shown in " + theLog}
	case t.overtaken, t.left == different, live == (t.left == absent):
		return Answer{Unknown: "its latest change is not in " + theLog}
	}
	by := t.writer.caller
	return Answer{Write: &nsg.LastWrite{
		At: t.writer.ended.UTC(), By: by.name, ByKind: by.kind, ByResource: by.resource, Action: t.action,
	}}
}
