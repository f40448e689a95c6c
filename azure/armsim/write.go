package armsim

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
)

func (c *call) putNSG() *reply {
	next, _, _, err := parseContent(c.Body)
	if err != nil {
		return malformed(err)
	}
	g := c.nsgs[c.key]
	status := http.StatusOK
	if g == nil {
		g = c.newNSG(c.address)
		status = http.StatusCreated
	}
	if status == http.StatusOK || !c.opts.IgnoreIfMatchOnDeleted {
		if refusal := c.checkConditions(g.etag); refusal != nil {
			return refusal
		}
	}
	if text(next.outer["location"]) == "" {
		return gatewayFailure(http.StatusBadRequest, "LocationRequired",
			"The location property is required for this definition.")
	}
	next = c.carryOver(g.content, next)
	// Every rule is validated, even a rule that Azure already holds.
	if refusal := cmp.Or(c.checkBusy(g), validate(g, next.rules, next.rules...)); refusal != nil {
		return refusal
	}

	if status == http.StatusOK && g.state == succeeded && next.equal(g.content) {
		op := c.register(&operation{status: succeeded})
		return answer(status, g.appendJSON(nil)).with(asyncOperation, c.pollURL(g, op, "operations"))
	}
	op := &operation{state: updating, creates: status == http.StatusCreated}
	view := c.begin(g, op, func(content) content { return next })
	return c.accepted(view, status, view.appendJSON(nil))
}

// carryOver copies from old into next, the body of an NSG's PUT, what a PUT cannot change: links to other
// resources, and the case of rule names. With [Options.KeepOmitted], it also copies omitted fields.
func (c *call) carryOver(old, next content) content {
	keep := func(from, to rawObject, name string) {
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
			next.rules[i] = r.renamed(was.name) // a rule's name keeps its original case
		}
	}
	if c.opts.KeepOmitted {
		keep(old.outer, next.outer, "tags")
		keep(old.properties, next.properties, "flushConnection")
		if next.rules == nil {
			next.rules = old.rules
		}
	}
	return next
}

func (c *call) deleteNSG() *reply {
	g := c.nsgs[c.key]
	if g == nil {
		return answer(http.StatusNoContent, nil)
	}
	if refusal := cmp.Or(c.checkConditions(g.etag), c.checkBusy(g)); refusal != nil {
		return refusal
	}
	view := c.begin(g, &operation{state: deleting}, func(now content) content { return now })
	return c.accepted(view, http.StatusAccepted, nil)
}

func (c *call) putRule() *reply {
	g := c.nsgOf(c.address)
	if g == nil {
		return c.notFound()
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
	invalid := validate(g, g.withRule(r).rules, r)
	if refusal := cmp.Or(c.checkRuleConditions(g, was != nil), c.checkBusy(g), invalid); refusal != nil {
		return refusal
	}
	view := c.begin(g, &operation{rule: r, state: updating}, func(now content) content { return now.withRule(r) })
	return c.accepted(view, status, view.appendRule(nil, r))
}

func (c *call) deleteRule() *reply {
	g := c.nsgOf(c.address)
	if g == nil || g.rule(c.name()) == nil && c.opts.MissingRuleStatus == http.StatusNotFound {
		return c.notFound()
	}
	r := g.rule(c.name())
	if r == nil {
		return answer(c.opts.MissingRuleStatus, nil)
	}
	if refusal := cmp.Or(c.checkRuleConditions(g, true), c.checkBusy(g)); refusal != nil {
		return refusal
	}
	c.fault.NoEffect = c.fault.NoEffect || c.opts.DeleteHasNoEffect
	view := c.begin(g, &operation{rule: r, state: deleting}, func(now content) content {
		if c.opts.HideDeleting {
			return now.withoutRule(r)
		}
		return now
	})
	return c.accepted(view, http.StatusAccepted, nil)
}

// checkLocks refuses a write that a management lock covers. CanNotDelete looks
// only at the method, so an NSG PUT that drops rules gets past it.
func (c *call) checkLocks() *reply {
	if !c.IsWrite() {
		return nil
	}
	var scopes []string
	for _, lock := range where(c.documents, func(doc *armDocument) bool { return doc.is(lockPath) }) {
		blocks := strings.EqualFold(lock.Properties.Level, "ReadOnly") ||
			strings.EqualFold(lock.Properties.Level, "CanNotDelete") && c.Method == http.MethodDelete
		if blocks && within(c.key, lock.lockScope()) {
			scopes = append(scopes, lock.prefix(len(lock.parts)-4).id) // drop /providers/P/locks/NAME
		}
	}
	if scopes == nil {
		return nil
	}
	return gatewayFailure(http.StatusConflict, "ScopeLocked",
		"The scope '%s' cannot perform %s operation because following scope(s) are locked: '%s'. "+
			"Please remove the lock and try again.",
		c.Path, c.action(), strings.Join(scopes, ","))
}

func (c *call) checkBusy(g *nsg) *reply {
	if c.opts.BusyStatus == 0 || g.state != updating && g.state != deleting {
		return nil
	}
	message := fmt.Sprintf("Another operation on %s is in progress.", g.id)
	if c.opts.BusyStatus == http.StatusTooManyRequests {
		details := []armError{{Code: "RetryableErrorDueToAnotherOperation", Message: message}}
		refusal := armError{"RetryableError", "A retryable error occurred.", details}
		return refusal.reply(c.opts.BusyStatus).retryAfter(c.opts.RetryAfter)
	}
	return failure(c.opts.BusyStatus, "AnotherOperationInProgress", "%s", message)
}

// checkRuleConditions compares If-Match with the NSG's etag even if the rule
// does not exist yet, since every rule has that etag.
func (c *call) checkRuleConditions(g *nsg, exists bool) *reply {
	switch {
	case c.opts.IgnoreIfMatchOnRules:
		return nil
	case exists:
		return c.checkConditions(g.etag)
	case c.Header.Get("If-Match") == "*":
		return c.checkIfMatch("")
	}
	return c.checkIfMatch(g.etag)
}

// checkConditions checks a write's If-None-Match and If-Match headers against the resource's etag, which is ""
// if the resource does not exist.
func (c *call) checkConditions(etag string) *reply {
	if etag != "" && c.Header.Get("If-None-Match") == "*" {
		return failure(http.StatusPreconditionFailed, "PreconditionFailed",
			"Precondition failed: %s already exists.", c.Path)
	}
	return c.checkIfMatch(etag)
}

func (c *call) checkIfMatch(etag string) *reply {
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
