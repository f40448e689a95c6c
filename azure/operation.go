package azure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/go-json-experiment/json"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// longestOperation limits the wait for a write's operation, which normally takes seconds.
const longestOperation = 30 * time.Minute

// awaitWrite waits for the long-running operation that an accepted write has started. It does nothing for a
// read. If the operation's result cannot be learned, the error wraps [nsg.ErrUnconfirmed].
func (c *connection) awaitWrite(ctx context.Context, write apiRequest, accepted *reply) error {
	hasOperation := accepted.header.Get("Azure-AsyncOperation")+accepted.header.Get("Location") != ""
	if !write.writes() || !hasOperation && accepted.isComplete() {
		return nil
	}
	limited, cancel := context.WithTimeout(ctx, longestOperation)
	defer cancel()
	poll := apiRequest{
		what: "watch the operation", permission: "Microsoft.Network/locations/operations/read", service: write.service,
	}
	options := c.sdkOptions(limited, poll)
	pipeline := runtime.NewPipeline("nsgtidy", "", runtime.PipelineOptions{}, &options)
	// Poll every write as a DELETE. After a PUT, azcore would also read the resource, which our caller does itself.
	asDelete := &http.Request{Method: http.MethodDelete, URL: &url.URL{}}
	// The body is left out, or azcore would mistake its provisioningState for the operation's status.
	started := &reply{status: http.StatusAccepted, header: accepted.header}
	poller, err := runtime.NewPoller[any](started.responseTo(asDelete), pipeline, nil) //nolint:bodyclose // in memory
	if err != nil || !hasOperation {
		return unconfirmed(ctx, write, errors.New("the reply names no operation"))
	}

	_, err = poller.PollUntilDone(limited, &runtime.PollUntilDoneOptions{Frequency: time.Second})
	failed, hasFailed := errors.AsType[*azcore.ResponseError](err)
	switch {
	case err == nil:
		return nil
	case hasFailed && poller.Done():
		body, _ := runtime.Payload(failed.RawResponse) // the body is in memory
		last := &reply{header: failed.RawResponse.Header, body: body, token: accepted.token}
		return cannot(write.what, last.failedOperation(write))
	case ctx.Err() != nil:
		err = interrupted(ctx, poll.what)
	case limited.Err() != nil:
		err = fmt.Errorf("the operation does not end within %s", longestOperation)
	case !errors.As(err, new(*nsg.Error)):
		err = errors.New("the operation has no status")
	}
	return unconfirmed(ctx, write, err)
}

// isComplete reports whether the reply to a write shows that the write has ended.
func (r *reply) isComplete() bool {
	if len(r.body) == 0 {
		return r.status != http.StatusAccepted
	}
	_, properties, _ := splitResource(r.body) // nil unless the body is a resource
	return strings.EqualFold(properties.text("provisioningState"), "Succeeded")
}

// failedOperation returns the error for an operation that failed or was canceled. r is the last poll's reply.
func (r *reply) failedOperation(write apiRequest) nsg.Error {
	var operation jsonObject
	_ = json.Unmarshal(r.body, &operation, lenient) // azcore has read this JSON
	status := cmp.Or(operation.text("status"), "Failed")
	e := nsg.Error{Message: "the operation ended " + status, Hint: r.hintFor(write)}
	cause := r.cause()
	if cause.Code != "" {
		e.Message += ": " + cause.Error()
	}
	switch {
	case !strings.EqualFold(status, "Failed") || cause.isTransient():
		e.Err = nsg.ErrBusy
		e.RetryAfter = r.retryAfter()
		e.Hint = "try again later"
	case cause.has("PreconditionFailed"):
		e.Err = nsg.ErrChanged
	}
	return e
}

// unconfirmed returns the error for a write whose result is unknown. It does not wrap cause: [nsg.ErrNotFound]
// from a poll, for example, does not mean that the rule is gone.
func unconfirmed(ctx context.Context, write apiRequest, cause error) error {
	e := failure("read the NSG to see what it holds",
		"Azure accepted the request to %s, but its end is unknown: %v", write.what, cause)
	e.Err = errors.Join(nsg.ErrUnconfirmed, ctx.Err())
	if errors.Is(cause, errForbidden) {
		e.Hint = nsg.Hint(cause)
	}
	return e
}
