package armsim

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
)

func (s *Server) putGroup(c *call) *reply {
	next, _, _, err := parseContent(c.Body)
	if err != nil {
		return malformed(err)
	}
	g := s.groups[c.key]
	status := http.StatusOK
	if g == nil {
		g = s.newGroup(c.address)
		status = http.StatusCreated
	}
	if status == http.StatusOK || !s.opts.IgnoreIfMatchOnDeleted {
		if refusal := checkConditions(c, g.etag); refusal != nil {
			return refusal
		}
	}
	if text(next.outer["location"]) == "" {
		return gatewayFailure(http.StatusBadRequest, "LocationRequired",
			"The location property is required for this definition.")
	}
	next = s.carryOver(g.content, next)
	if refusal := cmp.Or(s.checkBusy(g), validateGroup(g, next)); refusal != nil {
		return refusal
	}

	if status == http.StatusOK && g.state == succeeded && next.equal(g.content) {
		op := s.register(&operation{status: succeeded})
		return answer(status, g.appendJSON(nil)).with(asyncOperation, op.url(c, g, "operations"))
	}
	op := &operation{state: updating, creates: status == http.StatusCreated}
	view := s.begin(c, g, op, func(content) content { return next })
	return s.accepted(c, view, op, status, view.appendJSON(nil))
}

// carryOver completes the body of a group PUT with what a PUT cannot change, or
// does not when it leaves it out.
func (s *Server) carryOver(old, next content) content {
	keep := func(from, to object, name string) {
		if to[name] == nil && from[name] != nil {
			to[name] = from[name]
		}
	}
	for _, link := range []string{"subnets", "networkInterfaces", "flowLogs"} {
		delete(next.properties, link)
		keep(old.properties, next.properties, link)
	}
	for i, r := range next.rules {
		if was := old.rule(r.name); was != nil {
			next.rules[i] = r.renamed(was.name) // a change of case alone is not applied
		}
	}
	if s.opts.KeepOmitted {
		keep(old.outer, next.outer, "tags")
		keep(old.properties, next.properties, "flushConnection")
		if next.rules == nil {
			next.rules = old.rules
		}
	}
	return next
}

func (s *Server) deleteGroup(c *call) *reply {
	g := s.groups[c.key]
	if g == nil {
		return answer(http.StatusNoContent, nil)
	}
	if refusal := cmp.Or(checkConditions(c, g.etag), s.checkBusy(g)); refusal != nil {
		return refusal
	}
	op := &operation{state: deleting}
	view := s.begin(c, g, op, func(now content) content { return now })
	return s.accepted(c, view, op, http.StatusAccepted, nil)
}

func (s *Server) putRule(c *call) *reply {
	g := s.groups[c.group().key]
	if g == nil {
		return s.notFound(c.address)
	}
	r, err := parseRule(c.name(), c.Body)
	if err != nil {
		return malformed(err)
	}
	status := http.StatusCreated
	was := g.rule(r.name)
	if was != nil {
		status = http.StatusOK
		r = r.renamed(was.name)
	}
	invalid := cmp.Or(validateRule(g, r), validateRules(g.withRule(r).rules, r))
	if refusal := cmp.Or(s.checkRuleConditions(c, g, was != nil), s.checkBusy(g), invalid); refusal != nil {
		return refusal
	}
	op := &operation{rule: r, state: updating}
	view := s.begin(c, g, op, func(now content) content { return now.withRule(r) })
	return s.accepted(c, view, op, status, view.appendRule(nil, r))
}

func (s *Server) deleteRule(c *call) *reply {
	g := s.groups[c.group().key]
	if g == nil {
		return s.notFound(c.address)
	}
	r := g.rule(c.name())
	if r == nil {
		if s.opts.MissingRuleStatus == http.StatusNotFound {
			return s.notFound(c.address)
		}
		return answer(s.opts.MissingRuleStatus, nil)
	}
	if refusal := cmp.Or(s.checkRuleConditions(c, g, true), s.checkBusy(g)); refusal != nil {
		return refusal
	}
	c.fault.NoEffect = c.fault.NoEffect || s.opts.DeleteHasNoEffect
	op := &operation{rule: r, state: deleting}
	view := s.begin(c, g, op, func(now content) content {
		if s.opts.HideDeleting {
			return now.withoutRule(r)
		}
		return now
	})
	return s.accepted(c, view, op, http.StatusAccepted, nil)
}

// checkLocks refuses a write that a management lock covers. CanNotDelete looks
// only at the method, so a group PUT that drops rules gets past it.
func (s *Server) checkLocks(c *call) *reply {
	var scopes []string
	for _, lock := range s.documentsWhere(func(doc *document) bool { return doc.kind == kindLock }) {
		blocks := strings.EqualFold(lock.lockLevel, "ReadOnly") ||
			strings.EqualFold(lock.lockLevel, "CanNotDelete") && c.Method == http.MethodDelete
		if blocks && within(c.key, lock.lockScope()) {
			scopes = append(scopes, lock.prefix(len(lock.parts)-4))
		}
	}
	if scopes == nil {
		return nil
	}
	action := "write"
	if c.Method == http.MethodDelete {
		action = "delete"
	}
	return gatewayFailure(http.StatusConflict, "ScopeLocked",
		"The scope '%s' cannot perform %s operation because following scope(s) are locked: '%s'. "+
			"Please remove the lock and try again.",
		c.Path, action, strings.Join(scopes, ","))
}

func (s *Server) checkBusy(g *group) *reply {
	if s.opts.BusyStatus == 0 || g.state != updating && g.state != deleting {
		return nil
	}
	message := fmt.Sprintf("Another operation on %s is in progress.", g.id)
	if s.opts.BusyStatus == http.StatusTooManyRequests {
		details := []armError{{Code: "RetryableErrorDueToAnotherOperation", Message: message}}
		refusal := armError{"RetryableError", "A retryable error occurred.", details}
		return refusal.reply(s.opts.BusyStatus).retryAfter(s.opts.RetryAfter)
	}
	return failure(s.opts.BusyStatus, "AnotherOperationInProgress", "%s", message)
}

// checkRuleConditions holds If-Match against the group's etag even if the rule
// is yet to come, since every rule bears that etag.
func (s *Server) checkRuleConditions(c *call, g *group, exists bool) *reply {
	switch {
	case s.opts.IgnoreIfMatchOnRules:
		return nil
	case exists:
		return checkConditions(c, g.etag)
	case c.Header.Get("If-Match") == "*":
		return checkIfMatch(c, "")
	}
	return checkIfMatch(c, g.etag)
}

// checkConditions checks a write against the etag of its resource, which is
// empty if that does not exist.
func checkConditions(c *call, etag string) *reply {
	if etag != "" && c.Header.Get("If-None-Match") == "*" {
		return failure(http.StatusPreconditionFailed, "PreconditionFailed",
			"Precondition failed: %s already exists.", c.Path)
	}
	return checkIfMatch(c, etag)
}

func checkIfMatch(c *call, etag string) *reply {
	want := c.Header.Get("If-Match")
	if want == "" || etag != "" && want == "*" {
		return nil
	}
	if !strings.HasPrefix(want, `W/"`) {
		want = `W/"` + strings.Trim(want, `"`) + `"`
	}
	if want == etag {
		return nil
	}
	return armError{"PreconditionFailed", "Precondition failed.", []armError{{
		Code: "PreconditionFailedEtagMismatch",
		Message: fmt.Sprintf(
			"Etag provided in if-match header %s does not match etag %s of resource %s in NRP data store.",
			want, etag, c.Path),
	}}}.reply(http.StatusPreconditionFailed)
}
