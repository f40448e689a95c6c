package azure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

const (
	readTries    = 6
	firstBackoff = 500 * time.Millisecond
	// longestWait is the longest Retry-After that a read sits out. Azure's
	// throttling windows last five minutes.
	longestWait = 15 * time.Minute
)

// send is the way of every request to Azure. It repeats a read until that fails
// for good, succeeds or has had its tries. It sends a write once, and waits for
// the write's operation.
func (c *Client) send(ctx context.Context, r request) (*reply, error) {
	for try := 1; ; try++ {
		x := c.try(ctx, r)
		switch {
		case x.succeeded() && r.writes:
			return x.reply, c.await(ctx, r, x.reply)
		case x.succeeded():
			return x.reply, nil
		}
		busy := x.explain(ctx, r.what)
		mayPass := errors.Is(busy, nsg.ErrBusy) && !errors.Is(busy, nsg.ErrHalted)
		if r.writes || !mayPass || try == readTries || busy.RetryAfter > longestWait {
			return nil, c.giveUp(ctx, x)
		}
		delay := cmp.Or(busy.RetryAfter, firstBackoff<<(try-1))
		c.waiting(fmt.Sprintf("%s; trying again in %s", busy.Message, delay))
		if !sleep(ctx, delay) {
			return nil, interrupted(ctx, r.what)
		}
	}
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// retryAfter returns how long Azure asks us to wait, or 0.
func (r *reply) retryAfter() time.Duration {
	value := r.header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(value); err == nil {
		return max(0, time.Until(at).Round(time.Second))
	}
	return r.quotaWait()
}

// quotaWait returns how long Resource Graph's quota stays used up, or 0.
func (r *reply) quotaWait() time.Duration {
	if r.header.Get("x-ms-user-quota-remaining") != "0" {
		return 0
	}
	t, err := time.Parse(time.TimeOnly, r.header.Get("x-ms-user-quota-resets-after"))
	if err != nil {
		return 0
	}
	return t.Sub(t.Truncate(24 * time.Hour))
}
