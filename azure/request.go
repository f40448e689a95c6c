package azure

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// A request is one call to Azure.
type request struct {
	// what completes "cannot ...", and permission is the action that a role
	// must allow for it.
	what, permission string
	// subscription picks the account, if the URL names none.
	subscription string
	// sasToken, if set, is sent in place of an access token.
	sasToken string
	// typedHost is set if the user, and not Azure, has named the host. It may then not
	// exist or be another tenant's, which says nothing about other hosts.
	typedHost bool
	// hints replace the usual next step after a refusal, by Azure's error code.
	hints map[string]string
	// writes is set if the request changes something.
	writes bool
	// timeout limits each try. Zero means the client's.
	timeout time.Duration
	// send hands the request to a pipeline, directly or through the SDK.
	send func(context.Context) error
	// header and body, if set, go out in place of what send would write.
	header http.Header
	body   []byte
}

// A reply is Azure's answer, whatever its status.
type reply struct {
	status int
	header http.Header
	body   []byte
	// token is the one that the request bore.
	token string
}

// An exchange is one try of a request. It travels down the pipeline in the
// context, and the policies fill it in.
type exchange struct {
	request
	// expired is a token that Azure has turned away, and must not get again.
	expired string
	// scope says what kind of request this is, and account whose token it bears.
	// They are zero if it needs no token.
	scope, account scope
	// Either Azure has answered, or err says why not.
	reply *reply
	err   error
}

type exchangeKey struct{}

func exchangeOf(req *policy.Request) *exchange {
	return req.Raw().Context().Value(exchangeKey{}).(*exchange)
}

func (x *exchange) succeeded() bool { return x.reply != nil && x.reply.status/100 == 2 }

// try sends r once, or twice if its token has expired. That is safe even for a
// write: Azure checks the token before it does anything.
func (c *Client) try(ctx context.Context, r request) *exchange {
	r.timeout = cmp.Or(r.timeout, c.timeout)
	x := sendOnce(ctx, r, "")
	if x.reply != nil && x.reply.tokenExpired() {
		x = sendOnce(ctx, r, x.reply.token)
	}
	if x.succeeded() {
		c.halts.succeeded(x.scope.service)
	}
	return x
}

func sendOnce(ctx context.Context, r request, expired string) *exchange {
	x := &exchange{request: r, expired: expired, err: ctx.Err()}
	if x.err == nil {
		x.err = r.send(context.WithValue(ctx, exchangeKey{}, x))
	}
	return x
}

// errCaptured stops the SDK from decoding a reply that capture has taken.
var errCaptured = errors.New("the reply was captured")

// capture keeps the SDK's models out of both directions: they lose spellings
// and unknown fields.
func capture(req *policy.Request) (*http.Response, error) {
	x, header := exchangeOf(req), req.Raw().Header
	maps.Copy(header, x.header)
	if x.body != nil {
		if err := req.SetBody(streaming.NopCloser(bytes.NewReader(x.body)), "application/json"); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(req.Raw().Context(), x.timeout)
	defer cancel()
	resp, err := req.WithContext(ctx).Next()
	if err != nil {
		return nil, err
	}
	body, err := runtime.Payload(resp)
	if err != nil {
		return nil, err
	}
	token := strings.TrimPrefix(header.Get("Authorization"), "Bearer ")
	x.reply = &reply{status: resp.StatusCode, header: resp.Header, body: body, token: token}
	return nil, errCaptured
}

// direct returns a send function for an absolute URL.
func direct(pipeline runtime.Pipeline, method, link string) func(context.Context) error {
	return func(ctx context.Context) error {
		req, err := runtime.NewRequest(ctx, method, link)
		if err != nil {
			// The parser's error would quote the link, query and all.
			return &nsg.Error{Message: "Azure's reply holds a link that is not a URL"}
		}
		req.Raw().Header.Set("Accept", "application/json")
		_, err = pipeline.Do(req) //nolint:bodyclose // capture has read the body, and returns no response
		return err
	}
}

// link returns the URL of an ARM path.
func (c *Client) link(path, apiVersion string) string {
	u := *c.cloud.resourceManager
	u.Path += path
	u.RawQuery = "api-version=" + apiVersion
	return u.String()
}

// checkNames refuses a name that would change the shape of a URL. A rule named
// ".." would otherwise turn its deletion into that of the group.
func checkNames(what string, names ...string) error {
	for _, name := range names {
		if strings.Trim(name, ". ") == "" || strings.ContainsAny(name, `/\`) {
			return failure("give each as a plain name or id, with no slash",
				"cannot %s: %q is not the name of a subscription, resource group or resource", what, name)
		}
	}
	return nil
}
