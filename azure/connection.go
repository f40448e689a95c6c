package azure

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
)

const (
	readTries    = 6
	firstBackoff = 500 * time.Millisecond
	// longestWait is the longest Retry-After that a read honours. Azure's throttling windows last five minutes.
	longestWait = 15 * time.Minute
)

// A connection sends every request to Azure. It adds the access token and retries reads.
//
// It replaces two of azcore's policies. The bearer policy sends the token to any host that a reply names, and
// repeats a write after a challenge. The retry policy waits without telling the user why.
type connection struct {
	wire                  *wire
	cloud                 *azureCloud
	identity              *identity
	tokens                memo[azcore.AccessToken]
	halts                 halts
	timeout, queryTimeout time.Duration
	userAgent             string
	waiting               func(reason string)
	// lastToken holds the access token of the latest request, as a string.
	lastToken atomic.Value
}

// send sends a request. It retries a read after a temporary failure, up to readTries tries in all. It sends a
// write once, and waits for the write's operation to end. Any status other than 2xx is an error.
func (c *connection) send(ctx context.Context, r apiRequest) (*reply, error) {
	if err := c.prepare(&r); err != nil {
		return nil, err
	}
	for try := 1; ; try++ {
		rep, err := c.roundTrip(ctx, r, "")
		if err == nil && rep.tokenExpired() {
			// This is safe even for a write: Azure checks the token before it does anything.
			rep, err = c.roundTrip(ctx, r, rep.token)
		}
		var cause nsg.Error
		switch {
		case err == nil && rep.status/100 == 2:
			c.halts.succeeded(r.service)
			return rep, c.awaitWrite(ctx, r, rep)
		case err == nil:
			cause = rep.refusal(r)
		case ctx.Err() != nil:
			return nil, interrupted(ctx, r.what)
		case errors.Is(err, nsg.ErrHalted):
			return nil, err
		default:
			cause = noReply(r, err)
		}
		if r.writes() || !errors.Is(cause.Err, nsg.ErrBusy) || try == readTries || cause.RetryAfter > longestWait {
			return nil, c.giveUp(r, rep, cause)
		}
		delay := cmp.Or(cause.RetryAfter, firstBackoff<<(try-1))
		c.waiting(fmt.Sprintf("%v; trying again in %s", cannot(r.what, cause), delay))
		if parallel.Sleep(ctx, delay) != nil {
			return nil, interrupted(ctx, r.what)
		}
	}
}

// prepare fills in the request's defaults. It rejects a request with an unsafe name or the wrong host.
func (c *connection) prepare(r *apiRequest) error {
	if err := checkNames(r.what, r.names...); err != nil {
		return err
	}
	link, err := url.Parse(r.url)
	if err != nil || link.Host == "" {
		// The parser's error would quote the link with its signed query.
		return failure("", "Azure's reply holds a link that is not a URL")
	}
	r.timeout = cmp.Or(r.timeout, c.timeout)
	r.subscription = cmp.Or(subscriptionOf(link.Path), strings.ToLower(r.subscription))
	if r.service == nil {
		return nil
	}
	return r.service.checkHost(link)
}

// roundTrip sends a request once, with its token, and reads the whole reply. The expired argument is "" or a
// token that Azure has rejected as expired, which is then not taken from the cache.
func (c *connection) roundTrip(ctx context.Context, r apiRequest, expired string) (*reply, error) {
	req, err := http.NewRequest(r.method, r.url, bytes.NewReader(r.body))
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return nil, err
	}
	req.Header.Set("Accept", "application/json")
	req.Header.Set("User-Agent", c.userAgent)
	if len(r.body) > 0 {
		req.Header.Set("Content-Type", "application/json")
	}
	maps.Copy(req.Header, r.header)
	var token string
	switch {
	case r.sasToken != "":
		// The SAS token is added only here, so that it never appears in a URL in a message.
		req.URL.RawQuery = strings.TrimPrefix(req.URL.RawQuery+"&"+r.sasToken, "&")
	case r.service != nil:
		if token, err = c.token(ctx, r, expired); err != nil {
			return nil, err
		}
		req.Header.Set("Authorization", "Bearer "+token)
	}

	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	resp, err := c.wire.Do(req.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return nil, err
	}
	if r.sasToken != "" && resp.StatusCode/100 != 2 {
		body = nil // the body may quote the SAS token, and the error code is also in a header
	}
	return &reply{status: resp.StatusCode, header: resp.Header, body: body, token: token}, nil
}
