package armsim

import (
	"cmp"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"
)

const asyncOperation = "Azure-AsyncOperation"

// operation is a long-running write. A PUT changes the NSG when it is
// accepted; a DELETE removes its resource when it ends.
type operation struct {
	id     string
	status string
	ends   time.Time

	nsg     *nsg          // nil if the write does not touch the stored NSG
	rule    *securityRule // nil for a write of the whole NSG
	state   string        // the resource's provisioning state during the operation: updating or deleting
	creates bool          // set if the write creates the NSG
	outcome string        // the status with which the operation will end

	before, after content // the NSG before and after the write was accepted, for undoing the write
}

func (s *store) register(op *operation) *operation {
	op.id = s.newGUID()
	s.operations[op.id] = op
	return op
}

// begin starts op, and applies edit to g's content. It returns the NSG to show in the reply: g itself, or an
// edited copy under [Fault.NoEffect].
func (c *call) begin(g *nsg, op *operation, edit func(content) content) *nsg {
	c.begun = c.register(op)
	op.status = inProgress
	op.outcome = succeeded
	op.ends = time.Now().Add(c.opts.OperationTime)
	if c.fault.Cancel {
		op.outcome = canceled
	}
	if c.fault.NoEffect {
		view := *g
		view.running = nil
		g = &view
	} else {
		op.nsg = g
		if op.creates {
			c.add(g)
		}
	}
	// Cancel the newest operation first, so that the changes are undone in reverse order.
	for c.opts.Supersede && len(g.running) > 0 {
		c.end(g.running[len(g.running)-1], canceled, true)
	}
	op.before = g.content
	op.after = edit(g.content)
	g.content = op.after
	g.state = updating
	g.running = append(g.running, op)
	if op.rule == nil {
		g.state = op.state
	}
	c.touch(g)
	c.running = append(c.running, op)
	return g
}

// settle ends the operations that are due.
func (s *store) settle() {
	for len(s.running) > 0 && !time.Now().Before(s.running[0].ends) {
		if op := s.running[0]; op.status == inProgress {
			s.end(op, op.outcome, false)
		}
		s.running = s.running[1:]
	}
}

// end gives op its final status, and completes or undoes its change. If superseded is set, the NSG is never
// deleted, since the write that canceled op needs it.
func (s *store) end(op *operation, status string, superseded bool) {
	op.status = status
	g := op.nsg
	if g == nil {
		return
	}
	switch effective := status == succeeded || s.opts.CanceledTakesEffect; {
	case !effective && !op.creates:
		g.content = op.undo(g.content)
	case effective && op.state == deleting && op.rule != nil:
		g.content = g.withoutRule(op.rule)
	case (!effective || op.state == deleting) && !superseded && s.nsgs[g.key] == g:
		delete(s.nsgs, g.key)
	}
	g.running = slices.DeleteFunc(g.running, func(other *operation) bool { return other == op })
	if len(g.running) == 0 {
		g.state = succeeded
	}
	s.touch(g)
}

// undo reverts op's change in now, the NSG's current content. It keeps what others have written since.
func (op *operation) undo(now content) content {
	if slices.Equal(now.rules, op.after.rules) {
		now.rules = op.before.rules
	} else {
		for _, r := range op.after.rules {
			if was := op.before.rule(r.name); was == nil {
				now = now.withoutRule(r)
			} else if now.rule(r.name) == r {
				now = now.withRule(was)
			}
		}
		for _, was := range op.before.rules {
			if op.after.rule(was.name) == nil && now.rule(was.name) == nil {
				now = now.withRule(was)
			}
		}
	}
	if op.rule == nil {
		now.outer = op.before.outer
		now.properties = op.before.properties
	}
	return now
}

// pollURL returns the URL for polling op. Azure signs these URLs, so the simulator adds a parameter "s" that the
// client must send back.
func (c *call) pollURL(g *nsg, op *operation, collection string) string {
	region := cmp.Or(strings.ToLower(strings.ReplaceAll(text(g.outer["location"]), " ", "")), "global")
	locations := c.prefix(subscriptionParts).id + "/providers/Microsoft.Network/locations"
	link := url.URL{
		Path:     path.Join(locations, region, collection, op.id),
		RawQuery: url.Values{"api-version": {c.Query.Get("api-version")}, "s": {op.id}}.Encode(),
	}
	return c.origin + link.String()
}

// accepted answers a write whose operation has begun.
func (c *call) accepted(g *nsg, status int, body []byte) *reply {
	r := answer(status, body).with(asyncOperation, c.pollURL(g, c.begun, "operations")).retryAfter(c.opts.RetryAfter)
	if status == http.StatusAccepted {
		r.with("Location", c.pollURL(g, c.begun, "operationResults"))
	}
	return r
}

func (c *call) poll() *reply {
	op := c.operations[strings.ToLower(c.name())]
	switch {
	case c.opts.DenyPolling:
		return gatewayFailure(http.StatusForbidden, "AuthorizationFailed",
			"The client does not have authorization to perform action "+
				"'Microsoft.Network/locations/%s/read' over scope '%s'.", c.parts[6], c.Path)
	case op == nil || c.Query.Get("s") != op.id:
		return c.notFound()
	case c.Header.Get("If-Match") != "" && !c.opts.IgnoreIfMatchOnGet:
		return c.checkIfMatch("")
	}

	result := struct {
		Status string    `json:"status"`
		Error  *armError `json:"error,omitzero"`
	}{Status: op.status}
	if op.status == canceled {
		result.Error = &armError{canceled, "Operation was canceled.", []armError{{
			Code:    "CanceledAndSupersededDueToAnotherOperation",
			Message: "Operation " + op.id + " was canceled and superseded by another operation.",
		}}}
	}
	pause := c.opts.RetryAfter
	if op.status != inProgress {
		pause = 0
	}
	switch {
	case strings.EqualFold(c.parts[6], "operations"):
		return answer(http.StatusOK, encode(result)).retryAfter(pause)
	case op.status == inProgress:
		return answer(http.StatusAccepted, nil).retryAfter(pause)
	case op.status == canceled:
		return result.Error.reply(http.StatusConflict)
	}
	return answer(http.StatusNoContent, nil)
}
