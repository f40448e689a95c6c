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

// The SDK's clients build requests, follow pages and decode replies. They have no credential. Their transport is
// [connection.send], which adds the token, retries reads and builds the errors.
//
// NSGs and rules are not decoded by the SDK: its models drop unknown fields, which a backup and a write must
// keep. Locks, resource groups, AKS clusters and storage accounts are read with plain GETs too, since each would
// need another SDK module for only a few fields.

type transportFunc func(*http.Request) (*http.Response, error)

// Do implements [policy.Transporter].
func (f transportFunc) Do(req *http.Request) (*http.Response, error) { return f(req) }

// sdkOptions returns options that make an SDK client send its requests through [connection.send]. Each request
// is r with the SDK's method, URL and body.
func (c *connection) sdkOptions(ctx context.Context, r apiRequest) policy.ClientOptions {
	send := func(req *http.Request) (_ *http.Response, err error) {
		r.method = req.Method
		r.url = req.URL.String()
		if req.Body != nil {
			if r.body, err = io.ReadAll(req.Body); err != nil {
				return nil, err
			}
		}
		rep, err := c.send(ctx, r)
		if err != nil {
			return nil, err
		}
		return rep.responseTo(req), nil
	}
	noRetries := policy.RetryOptions{MaxRetries: -1}
	return policy.ClientOptions{Cloud: c.cloud.Configuration, Transport: transportFunc(send), Retry: noRetries}
}

func (r *reply) responseTo(req *http.Request) *http.Response {
	body := io.NopCloser(bytes.NewReader(r.body))
	return &http.Response{StatusCode: r.status, Header: r.header, Body: body, Request: req}
}

// network returns armnetwork's clients for r's subscription. They use apiVersion, or the SDK's default version
// if it is "". The default is newer than some clouds support.
func (c *connection) network(ctx context.Context, r apiRequest, apiVersion string) *armnetwork.ClientFactory {
	r.service = c.cloud.manager
	// With provider registration on, the SDK may write in the middle of a read.
	options := arm.ClientOptions{ClientOptions: c.sdkOptions(ctx, r), DisableRPRegistration: true}
	options.APIVersion = apiVersion
	// This fails only for a cloud without Resource Manager, which findCloud has already rejected.
	clients, _ := armnetwork.NewClientFactory(r.subscription, nil, &options)
	return clients
}

// sdkError converts an SDK client's error to an [nsg.Error]. An error that is not from [connection.send] means
// that ctx has ended, or that the SDK could not decode the reply.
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
	ctx context.Context, what string, pager *runtime.Pager[Page], contents func(Page) (items []Item, nextLink *string),
) (all []Item, err error) {
	err = eachPage(what, "", func(string) (string, error) {
		page, err := pager.NextPage(ctx)
		items, nextLink := contents(page)
		all = append(all, items...)
		return value(nextLink), err
	})
	return all, sdkError(ctx, what, err)
}

// value returns what p points to, or the zero value. All fields of the SDK's models are pointers.
func value[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}
