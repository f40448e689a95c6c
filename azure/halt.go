package azure

import (
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// After a wrong secret, a bad token or throttling, the requests for all other NSGs would fail too.
// So the connection remembers such a failure, a "halt", and returns it without asking Azure again.

const (
	// haltTime outlasts the rest of a run, and yet lets a client that lives for days recover.
	haltTime = time.Minute
	// outageAfter is how many reads in a row must use up their tries before the whole service counts as down.
	outageAfter = 3
)

// requestScope is a set of requests to one service.
type requestScope struct {
	service *service
	// subscription is in lower case. "" stands for all subscriptions.
	subscription string
	onlyWrites   bool
}

// halts are the failures that a connection remembers.
type halts struct {
	mu     sync.Mutex
	active map[requestScope]halt
	// exhausted counts the reads that have used up their tries since the last success.
	exhausted map[*service]int
}

type halt struct {
	err   error
	until time.Time
}

// check returns the failure that halts a request, or nil.
func (h *halts) check(r apiRequest) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, subscription := range []string{"", r.subscription} {
		for _, onlyWrites := range []bool{false, r.writes()} {
			if halt := h.active[requestScope{r.service, subscription, onlyWrites}]; time.Now().Before(halt.until) {
				return halt.err
			}
		}
	}
	return nil
}

// begin halts the requests of a scope, and returns the error that they all get. If
// several requests have failed side by side, that is the error of the first.
func (h *halts) begin(s requestScope, cause *nsg.Error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !time.Now().Before(h.active[s].until) {
		cause.Err = errors.Join(nsg.ErrHalted, cause.Err)
		h.active[s] = halt{cause, time.Now().Add(max(haltTime, cause.RetryAfter))}
	}
	return h.active[s].err
}

func (h *halts) succeeded(s *service) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.exhausted, s)
}

// isOutage counts a read that has used up its tries, and reports whether there have been too many.
func (h *halts) isOutage(s *service) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.exhausted[s]++
	return h.exhausted[s] >= outageAfter
}

// giveUp returns the error of a request's last try, and halts the other requests
// that would fail alike. The reply is nil if Azure did not answer.
func (c *connection) giveUp(r apiRequest, rep *reply, cause nsg.Error) error {
	isBusy := errors.Is(cause.Err, nsg.ErrBusy)
	affected := requestScope{service: r.service}
	affectsOthers := true
	switch {
	case r.service == nil, r.sasToken != "", r.typedHost && !isBusy:
		affectsOthers = false
	case rep != nil && rep.wantsMFA():
		affected = c.accountOf(r)
		affected.onlyWrites = r.writes()
	case hasCode(cause.Err, "InvalidAuthenticationTokenTenant"):
		affected.subscription = r.subscription
		affectsOthers = r.subscription != ""
	case rep != nil && rep.tokenRefused():
		affected = c.accountOf(r)
	case errors.Is(cause.Err, errTLS): // every request would meet the same certificate
	default:
		// A busy resource answers 429 too, with RetryableError. A busy write has had only one try.
		isThrottled := rep != nil && rep.status == http.StatusTooManyRequests && !rep.cause().has("RetryableError")
		affectsOthers = isBusy && !r.writes() && (isThrottled || c.halts.isOutage(r.service))
	}
	switch {
	case !affectsOthers:
		return cannot(r.what, cause)
	case affected.onlyWrites:
		return c.halts.begin(affected, cannot("write to "+r.service.name, cause))
	}
	return c.halts.begin(affected, cannot("use "+r.service.name, cause))
}
