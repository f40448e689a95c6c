package azure

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// A request is one call to Azure.
type request struct {
	// what completes "cannot ...", and permission is the action that a role
	// must allow for it.
	what, permission string
	// service is where the request may go, and whose token it bears. It is nil
	// for a request that needs no token.
	service *service
	// method is GET if it is empty.
	method, url string
	header      http.Header
	body        []byte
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
}

// A reply is Azure's answer, whatever its status.
type reply struct {
	status int
	header http.Header
	body   []byte
	// token is the one that the request bore.
	token string
}

// An exchange is one try of a request.
type exchange struct {
	request
	// scope says what kind of request this is, and account whose token it bears.
	// They are zero if it needs no token.
	scope, account scope
	// Either Azure has answered, or err says why not.
	reply *reply
	err   error
}

func (x *exchange) succeeded() bool { return x.reply != nil && x.reply.status/100 == 2 }

// try sends r once, or twice if its token has expired. That is safe even for a
// write: Azure checks the token before it does anything.
func (c *Client) try(ctx context.Context, r request) *exchange {
	r.timeout = cmp.Or(r.timeout, c.timeout)
	x := &exchange{request: r}
	x.reply, x.err = c.roundTrip(ctx, x, "")
	if x.reply != nil && x.reply.tokenExpired() {
		x.reply, x.err = c.roundTrip(ctx, x, x.reply.token)
	}
	if x.succeeded() {
		c.halts.succeeded(x.scope.service)
	}
	return x
}

// roundTrip signs a request with any token but the expired one, sends it, and reads the whole reply.
func (c *Client) roundTrip(ctx context.Context, x *exchange, expired string) (*reply, error) {
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	req, err := http.NewRequestWithContext(ctx, x.method, x.url, bytes.NewReader(x.body))
	if err != nil || req.URL.Host == "" {
		// The parser's error would quote the link, query and all.
		return nil, &nsg.Error{Message: "Azure's reply holds a link that is not a URL"}
	}
	req.Header.Set("Accept", "application/json")
	if len(x.body) > 0 {
		req.Header.Set("Content-Type", "application/json")
	}
	maps.Copy(req.Header, x.header)
	req.Header.Set("User-Agent", c.userAgent)
	token, err := c.authorize(req, x, expired)
	if err != nil {
		return nil, err
	}

	ctx, cancel := context.WithTimeout(ctx, x.timeout)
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
	if x.sasToken != "" && resp.StatusCode/100 != 2 {
		body = nil // it may quote the SAS token, and a header has the error's code too
	}
	return &reply{status: resp.StatusCode, header: resp.Header, body: body, token: token}, nil
}

// managerRequest returns a GET of an ARM path. The permission is the action that a role must allow.
func (c *Client) managerRequest(what, permission, path, apiVersion string) request {
	link := *c.cloud.resourceManager
	link.Path += path
	link.RawQuery = "api-version=" + apiVersion
	return request{what: what, permission: permission, service: c.manager, url: link.String()}
}

// decode sends r and decodes the reply into out.
func (c *Client) decode(ctx context.Context, r request, out any) error {
	rep, err := c.send(ctx, r)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(rep.body, out, lenient); err != nil {
		return unreadable(r.what, err)
	}
	return nil
}

// checkNames refuses a name that would change the shape of a URL. A rule named
// ".." would otherwise turn its deletion into that of the NSG.
func checkNames(what string, names ...string) error {
	for _, name := range names {
		if strings.Trim(name, ". ") == "" || strings.ContainsAny(name, `/\`) {
			return failure("give each as a plain name or id, with no slash",
				"cannot %s: %q is not the name of a subscription, resource group or resource", what, name)
		}
	}
	return nil
}
