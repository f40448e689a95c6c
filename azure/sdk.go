package azure

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v12"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// The SDK's clients build requests and decode replies. They have no credential,
// and their transport is [Client.send], which adds the token, the retries and
// the errors. Only NSGs and rules are not decoded by the SDK: its models drop
// unknown fields, which a backup and a write must keep.

// sdkTransport sends the requests of an SDK client, each described by the same [request].
type sdkTransport struct {
	ctx     context.Context
	client  *Client
	request request
}

// Do implements [policy.Transporter].
func (t sdkTransport) Do(req *http.Request) (*http.Response, error) {
	r := t.request
	r.method = req.Method
	r.url = req.URL.String()
	if req.Body != nil {
		var err error
		if r.body, err = io.ReadAll(req.Body); err != nil {
			return nil, err
		}
	}
	rep, err := t.client.send(t.ctx, r)
	if err != nil {
		return nil, err
	}
	body := io.NopCloser(bytes.NewReader(rep.body))
	return &http.Response{StatusCode: rep.status, Header: rep.header, Body: body, Request: req}, nil
}

func (c *Client) sdkOptions(ctx context.Context, r request) policy.ClientOptions {
	return policy.ClientOptions{
		Cloud:     c.cloud.configuration(),
		Transport: sdkTransport{ctx, c, r},
		// azcore would resend writes, and gives up on a long Retry-After.
		Retry: policy.RetryOptions{MaxRetries: -1},
	}
}

// networkClients returns armnetwork's clients for one kind of request. The
// SDK's own API version, which "" stands for, is newer than some clouds have.
func (c *Client) networkClients(
	ctx context.Context, subscription, apiVersion string, r request,
) (*armnetwork.ClientFactory, error) {
	r.service = c.manager
	// With provider registration on, the SDK may write in the middle of a read.
	options := arm.ClientOptions{ClientOptions: c.sdkOptions(ctx, r), DisableRPRegistration: true}
	options.APIVersion = apiVersion
	return armnetwork.NewClientFactory(subscription, nil, &options)
}

// sdkError words the error of an SDK client. One that is not from [Client.send]
// means that the SDK could not decode the reply.
func sdkError(ctx context.Context, what string, err error) error {
	switch {
	case err == nil || errors.As(err, new(*nsg.Error)):
		return err
	case ctx.Err() != nil:
		return interrupted(ctx, what)
	}
	return unreadable(what, err)
}

// sdkList returns the items of all the pages of an SDK client's list.
func sdkList[Page, Item any](
	ctx context.Context, what string, pager *runtime.Pager[Page], contents func(Page) (items []*Item, nextLink *string),
) (all []Item, err error) {
	err = eachPage(what, "", func(string) (string, error) {
		page, err := pager.NextPage(ctx)
		items, nextLink := contents(page)
		for _, item := range items {
			all = append(all, value(item))
		}
		return value(nextLink), sdkError(ctx, what, err)
	})
	return all, err
}

// value returns what p points to, or the zero value. The SDK's models are all pointers.
func value[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}
