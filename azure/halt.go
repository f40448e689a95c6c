package azure

import (
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// After a wrong secret, a bad token or throttling, the requests for all other NSGs would fail too. So the
// connection remembers the failure, called a "halt", and returns it for those requests without sending them.

const (
	// haltTime is how long a halt lasts: enough for a run to end, yet a long-lived client can still recover.
	haltTime = time.Minute
	// outageAfter is how many reads in a row must run out of retries before the whole service counts as down.
	outageAfter = 3
)

// requestScope is a set of requests to one service.
type requestScope struct {
	service *service
	// subscription is in lower case. "" means all subscriptions.
	subscription string
	onlyWrites   bool
}

// halts are the failures that a connection remembers.
type halts struct {
	mu     sync.Mutex
	active map[requestScope]halt
	// exhausted counts, for each service, the reads that ran out of retries since its last success.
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

// begin halts the requests in a scope, and returns the error that they all get. If the scope is already halted,
// as after concurrent failures, it keeps the first error.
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

// isOutage records a read that ran out of retries, and reports whether the service counts as down.
func (h *halts) isOutage(s *service) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.exhausted[s]++
	return h.exhausted[s] >= outageAfter
}

// giveUp returns the error of a request's last try, and halts the other requests that would fail in the same
// way. The reply is nil if Azure did not answer.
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
		// A 429 with RetryableError means that one resource is busy, not that Azure is throttling. A write is tried
		// only once, so a busy write halts nothing.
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
