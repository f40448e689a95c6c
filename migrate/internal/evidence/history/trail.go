package history

import (
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// trail is what the requests so far show of one rule. The zero value knows nothing.
type trail struct {
	// now is the rule's state, unless something may have changed it unseen.
	now ruleState
	// writer is the latest request known to have written the rule. action is what
	// that request did, and left is the state in which it left the rule.
	writer *writeRequest
	action nsg.WriteAction
	left   ruleState
	// overtaken is set if the rule has since been seen in another state.
	overtaken bool
}

// follow takes in a request that covers the rule, and is meant to leave the rule in the state next.
func (t *trail) follow(r *writeRequest, next ruleState) {
	before := t.now
	if r.wasAbsent && !r.deletes {
		before = absent
	}
	switch {
	case r.stage != nsg.WriteSucceeded:
		// A write that did not succeed names no writer, yet it may have taken
		// effect. The next writer of the NSG must not get the credit for that effect.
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

// observe takes in a write of the whole NSG, of which the log does not show whether it changed the rule.
func (t *trail) observe(seen ruleState) {
	t.now = seen
	switch {
	case seen == unknown:
	case t.left == unknown:
		// The write's own body is not in the log, but the rule was there after it.
		t.overtaken = t.overtaken || seen == absent
	case seen != t.left:
		t.overtaken = true
	}
}

// answer names the writer only if the rule is as that write left it.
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
