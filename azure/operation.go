package azure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// The SDK's poller is not used: it reports "the write failed" and "the write
// cannot be watched" alike, and a caller must tell them apart.

const (
	pollInterval = time.Second
	// longestOperation is far beyond the seconds that a write takes.
	longestOperation = 30 * time.Minute
)

// await waits for the operation that an accepted write has started.
func (c *Client) await(ctx context.Context, write request, accepted *reply) error {
	statusLink := accepted.header.Get("Azure-AsyncOperation")
	link := cmp.Or(statusLink, accepted.header.Get("Location"))
	if link == "" {
		if !accepted.settled() {
			return unconfirmed(ctx, write, errors.New("the reply names no operation"))
		}
		return nil
	}
	poll := request{
		what:       "watch the operation",
		permission: "Microsoft.Network/locations/operations/read",
		service:    c.manager,
		url:        link,
	}
	deadline := time.Now().Add(longestOperation)
	for delay := accepted.retryAfter(); ; {
		if time.Until(deadline) < delay {
			return unconfirmed(ctx, write, fmt.Errorf("the operation does not end within %s", longestOperation))
		}
		if !sleep(ctx, delay) {
			return unconfirmed(ctx, write, interrupted(ctx, poll.what))
		}
		rep, err := c.send(ctx, poll)
		if err != nil {
			return unconfirmed(ctx, write, err)
		}
		if statusLink != "" {
			if done, err := outcome(ctx, write, rep); done {
				return err
			}
		} else if rep.status != http.StatusAccepted {
			return nil
		}
		delay = cmp.Or(rep.retryAfter(), pollInterval)
	}
}

// settled reports whether the reply to a write shows it complete.
func (r *reply) settled() bool {
	if len(r.body) == 0 {
		return r.status != http.StatusAccepted
	}
	var resource struct {
		Properties struct {
			State string `json:"provisioningState"`
		} `json:"properties"`
	}
	err := json.Unmarshal(r.body, &resource, lenient)
	return err == nil && strings.EqualFold(resource.Properties.State, "Succeeded")
}

// outcome reads the status of an operation.
func outcome(ctx context.Context, write request, rep *reply) (done bool, err error) {
	var operation struct {
		Status string   `json:"status"`
		Error  apiError `json:"error"`
	}
	if json.Unmarshal(rep.body, &operation, lenient) != nil || operation.Status == "" {
		return true, unconfirmed(ctx, write, errors.New("the operation has no status"))
	}
	// Some services write Cancelled and Completed, which azcore accepts too.
	status := strings.ToLower(operation.Status)
	cause := operation.Error
	canceled := status == "canceled" || status == "cancelled" //nolint:misspell // as above
	if status != "failed" && !canceled {
		return status == "succeeded" || status == "completed", nil
	}
	e := &nsg.Error{Message: fmt.Sprintf("cannot %s: the operation ended %s", write.what, operation.Status)}
	if cause.Code != "" {
		e.Message += ": " + cause.describe()
	}
	switch {
	case canceled || cause.passing():
		e.Err = nsg.ErrBusy
		e.RetryAfter = rep.retryAfter()
		e.Hint = "try again later"
	case cause.has("PreconditionFailed"):
		e.Err = nsg.ErrChanged
	default:
		e.Hint = refusalHint(write, rep, cause)
	}
	return true, e
}

// unconfirmed reports a write whose end is unknown. It hides the kind of the
// cause: a poll that is not found says nothing about the rule.
func unconfirmed(ctx context.Context, write request, cause error) error {
	e := &nsg.Error{
		Message: fmt.Sprintf("Azure accepted the request to %s, but its end is unknown: %v", write.what, cause),
		Hint:    "read the NSG to see what it holds",
		Err:     errors.Join(nsg.ErrUnconfirmed, ctx.Err()),
	}
	if errors.Is(cause, errForbidden) {
		e.Hint = nsg.Hint(cause)
	}
	return e
}
