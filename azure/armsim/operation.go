package armsim

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

const asyncOperation = "Azure-AsyncOperation"

// operation is a long-running write. A PUT changes the group when it is
// accepted; a DELETE removes its resource when it ends.
type operation struct {
	id     string
	status string
	ends   time.Time

	group   *group // nil if the write does not touch the stored group
	rule    *rule  // nil for a write of the whole group
	state   string // of what it writes, while it runs: updating or deleting
	creates bool   // the group
	outcome string // the status that it is to end with

	before, after content // around its acceptance, in case it has to be undone
}

func (s *Server) register(op *operation) *operation {
	op.id = s.guid()
	s.operations[op.id] = op
	return op
}

// begin starts op, which changes g by edit. It returns the group as the reply
// shows it, which is a copy if the write is to have no effect.
func (s *Server) begin(c *call, g *group, op *operation, edit func(content) content) *group {
	c.begun = s.register(op)
	op.status = inProgress
	op.outcome = succeeded
	op.ends = time.Now().Add(s.opts.OperationTime)
	if c.fault.Cancel {
		op.outcome = canceled
	}
	if c.fault.NoEffect {
		view := *g
		view.running = nil
		g = &view
	} else {
		op.group = g
		if op.creates {
			s.add(g)
		}
	}
	// Newest first, so that each is undone onto what it found.
	for s.opts.Supersede && len(g.running) > 0 {
		s.end(g.running[len(g.running)-1], canceled, true)
	}
	op.before = g.content
	op.after = edit(g.content)
	g.content = op.after
	g.state = updating
	g.running = append(g.running, op)
	if op.rule == nil {
		g.state = op.state
	}
	s.touch(g)
	s.running = append(s.running, op)
	return g
}

// settle ends the operations whose time has come.
func (s *Server) settle() {
	for len(s.running) > 0 && !time.Now().Before(s.running[0].ends) {
		if op := s.running[0]; op.status == inProgress {
			s.end(op, op.outcome, false)
		}
		s.running = s.running[1:]
	}
}

// end gives op its final status. If superseded, a later write needs the group.
func (s *Server) end(op *operation, status string, superseded bool) {
	op.status = status
	g := op.group
	if g == nil {
		return
	}
	switch effective := status == succeeded || s.opts.CanceledTakesEffect; {
	case !effective && !op.creates:
		g.content = op.undo(g.content)
	case effective && op.state == deleting && op.rule != nil:
		g.content = g.withoutRule(op.rule)
	case (!effective || op.state == deleting) && !superseded:
		s.remove(g)
	}
	g.running = slices.DeleteFunc(g.running, func(other *operation) bool { return other == op })
	if len(g.running) == 0 {
		g.state = succeeded
	}
	s.touch(g)
}

// undo takes op's change out of now, and leaves what others have written since.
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

// url returns where op is polled. Azure signs these URLs, so the simulator adds
// a parameter that a client has to pass back.
func (op *operation) url(c *call, g *group, collection string) string {
	region := strings.ToLower(strings.ReplaceAll(text(g.outer["location"]), " ", ""))
	location := c.prefix(2) + "/providers/Microsoft.Network/locations/" + cmp.Or(region, "global")
	u := url.URL{
		Path:     location + "/" + collection + "/" + op.id,
		RawQuery: url.Values{"api-version": {c.Query.Get("api-version")}, "s": {op.id}}.Encode(),
	}
	return c.origin + u.String()
}

// accepted answers the write that began op.
func (s *Server) accepted(c *call, g *group, op *operation, status int, body []byte) *reply {
	r := answer(status, body).with(asyncOperation, op.url(c, g, "operations")).retryAfter(s.opts.RetryAfter)
	if status == http.StatusAccepted {
		r.with("Location", op.url(c, g, "operationResults"))
	}
	return r
}

func (s *Server) poll(c *call) *reply {
	op := s.operations[strings.ToLower(c.name())]
	switch {
	case s.opts.DenyPolling:
		return gatewayFailure(http.StatusForbidden, "AuthorizationFailed",
			"The client does not have authorization to perform action "+
				"'Microsoft.Network/locations/%s/read' over scope '%s'.", c.parts[6], c.Path)
	case op == nil || c.Query.Get("s") != op.id:
		return s.notFound(c.address)
	case c.Header.Get("If-Match") != "" && !s.opts.IgnoreIfMatchOnGet:
		return checkIfMatch(c, "")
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
	var r *reply
	switch {
	case c.kind == kindOperation:
		r = answer(http.StatusOK, encode(result))
	case op.status == inProgress:
		r = answer(http.StatusAccepted, nil)
	case op.status == canceled:
		r = result.Error.reply(http.StatusConflict)
	default:
		r = answer(http.StatusNoContent, nil)
	}
	if op.status == inProgress {
		r.retryAfter(s.opts.RetryAfter)
	}
	return r
}
