package azure

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// A wrong secret, a bad token or throttling is no fault of one NSG, and 499
// more would only meet it again. So the client remembers such a failure, and
// answers with it in Azure's place.

const (
	// haltTime outlasts the rest of a run, whose requests now fail at once, and
	// yet lets a client that lives for days recover.
	haltTime = time.Minute
	// outageAfter is how many reads in a row must use up their tries before the
	// service, and not their resources, is taken to be at fault.
	outageAfter = 3
)

// A scope is a set of requests to one service.
type scope struct {
	service *service
	// subscription is in lower case. With "", the set has every subscription's.
	subscription string
	// writes leaves the reads out.
	writes bool
}

// halts are the failures that a client remembers.
type halts struct {
	mu     sync.Mutex
	active map[scope]halt
	// exhausted counts the reads that have used up their tries since the last success.
	exhausted map[*service]int
}

type halt struct {
	err   *nsg.Error
	until time.Time
}

// check returns the failure that halts the requests of s, or nil.
func (h *halts) check(s scope) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, subscription := range []string{"", s.subscription} {
		for _, writes := range []bool{false, s.writes} {
			if halt := h.active[scope{s.service, subscription, writes}]; time.Now().Before(halt.until) {
				return halt.err
			}
		}
	}
	return nil
}

// begin halts the requests of s. It returns the error that they all get: that
// of the first, if several have failed side by side.
func (h *halts) begin(s scope, cause *nsg.Error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if earlier := h.active[s]; time.Now().Before(earlier.until) {
		return earlier.err
	}
	cause.Err = errors.Join(nsg.ErrHalted, cause.Err)
	h.active[s] = halt{cause, time.Now().Add(max(haltTime, cause.RetryAfter))}
	return cause
}

func (h *halts) succeeded(s *service) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.exhausted, s)
}

// isOutage counts a read that has used up its tries, and reports whether there
// have been too many.
func (h *halts) isOutage(s *service) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.exhausted[s]++
	return h.exhausted[s] >= outageAfter
}

// giveUp returns the error of a request's last try, and halts the requests that
// would fail as it did.
func (c *Client) giveUp(ctx context.Context, x *exchange) error {
	err := x.explain(ctx, x.what)
	if x.scope.service == nil || ctx.Err() != nil || errors.Is(err, nsg.ErrHalted) {
		return err
	}
	if x.typedHost && !errors.Is(err, nsg.ErrBusy) {
		return err
	}
	alike, ok := c.failingAlike(x, err)
	if !ok {
		return err
	}
	what := "use " + alike.service.name
	if alike.writes {
		what = "write to " + alike.service.name
	}
	return c.halts.begin(alike, x.explain(ctx, what))
}

// failingAlike returns the requests that would fail as x did, if there are others.
func (c *Client) failingAlike(x *exchange, err error) (scope, bool) {
	all := scope{service: x.scope.service}
	answered := x.reply != nil
	switch {
	case answered && x.reply.wantsMFA():
		return scope{x.account.service, x.account.subscription, x.writes}, true
	case answered && x.reply.cause().has("InvalidAuthenticationTokenTenant"):
		return scope{service: x.scope.service, subscription: x.scope.subscription}, x.scope.subscription != ""
	case answered && x.reply.tokenRefused():
		return x.account, true
	case !answered && isTLSFailure(x.err):
		return all, true
	case x.writes || !errors.Is(err, nsg.ErrBusy):
		// A busy write has had only one try; its caller decides on more.
		return scope{}, false
	case answered && x.reply.throttled():
		return all, true
	}
	return all, c.halts.isOutage(all.service)
}
