package azure

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/go-json-experiment/json"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// An identity is the one way of signing in that a client uses.
type identity struct {
	// getToken must not answer from a cache, which may hold the very token that Azure has called expired.
	getToken func(context.Context, requestScope) (azcore.AccessToken, error)
	// perSubscription means that each subscription may have an account of its own.
	perSubscription bool
	// name completes "cannot sign in with ...", and hint follows a failure.
	name, hint string
	// secrets is the set of secrets that sign-in has sent. Errors show "[secret]" in their place.
	secrets sync.Map
}

// givenIdentity wraps [Options.Token]. Its tokens have no expiry, so they are not kept.
func givenIdentity(token func(context.Context) (string, error), manager *service) *identity {
	getToken := func(ctx context.Context, account requestScope) (azcore.AccessToken, error) {
		if account.service != manager {
			return azcore.AccessToken{}, errors.New("its tokens are only for Resource Manager")
		}
		text, err := token(ctx)
		return azcore.AccessToken{Token: text}, err
	}
	return &identity{name: "the given token function", getToken: getToken}
}

// accountOf returns the requests that get the same token as r.
func (c *connection) accountOf(r apiRequest) requestScope {
	if c.identity.perSubscription {
		return requestScope{service: r.service, subscription: r.subscription}
	}
	return requestScope{service: r.service}
}

// token returns the access token for a request, unless the request is halted. It signs in
// if the last token expires within minutes, or is the one that Azure has called expired.
func (c *connection) token(ctx context.Context, r apiRequest, expired string) (string, error) {
	if err := c.halts.check(r); err != nil {
		return "", err
	}
	account := c.accountOf(r)
	isFresh := func(last *memoEntry[azcore.AccessToken]) bool {
		return last.value.Token != expired && time.Until(last.value.ExpiresOn) > 2*time.Minute
	}
	key := r.service.name + " " + account.subscription
	token, err := c.tokens.getFresh(ctx, key, isFresh, func() (azcore.AccessToken, error) {
		// Another request's sign-in, for which this request has waited, may have failed.
		if err := c.halts.check(r); err != nil {
			return azcore.AccessToken{}, err
		}
		return c.signIn(ctx, account)
	})
	if err == nil {
		c.lastToken.Store(token.Token)
	}
	return token.Token, err
}

// signIn gets a new token. If that fails, it halts the account's requests.
func (c *connection) signIn(ctx context.Context, account requestScope) (azcore.AccessToken, error) {
	limited, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	token, err := c.identity.getToken(limited, account)
	switch {
	case ctx.Err() != nil, err == nil && token.Token != "":
		return token, ctx.Err()
	case err == nil:
		err = errors.New("the access token is empty")
	case limited.Err() != nil:
		err = fmt.Errorf("no token within %s", c.timeout)
	}
	return token, c.halts.begin(account, c.identity.failure(err))
}

// jwt matches the tokens that only the SDK sees, and that [identity.secrets] therefore lacks.
var jwt = regexp.MustCompile(`eyJ[\w-]+\.[\w.-]+`)

// failure explains why no token came. It drops err itself, which may hold the request with its secret.
func (id *identity) failure(err error) *nsg.Error {
	reason := err.Error()
	refused, isRefused := errors.AsType[*azidentity.AuthenticationFailedError](err)
	if isRefused && refused.RawResponse != nil {
		var body jsonObject
		data, _ := runtime.Payload(refused.RawResponse)
		_ = json.Unmarshal(data, &body) // without a JSON body, the status is the reason
		reason = cmp.Or(body.text("error_description"), body.text("error"), refused.RawResponse.Status)
	}
	reason, _, _ = strings.Cut(reason, "Trace ID:")
	reason, _, _ = strings.Cut(reason, "To troubleshoot, visit")
	// azidentity gives its causes only as text.
	hint := id.hint
	switch {
	case strings.Contains(reason, "json decode error"): // the text goes on to quote the reply, with its token
		reason = "the sign-in service's reply is not understood"
		hint = proxyHint
	case strings.Contains(reason, "tls: "):
		hint = tlsHint
	}
	for secret := range id.secrets.Range {
		reason = strings.ReplaceAll(reason, secret.(string), "[secret]")
	}
	return failure(hint, "cannot sign in with %s: %s", id.name, oneLine(jwt.ReplaceAllString(reason, "[secret]")))
}

// keepSecret keeps a secret out of every later error, and returns the secret.
func (id *identity) keepSecret(secret string) string {
	if secret != "" {
		id.secrets.Store(secret, true)
	}
	return secret
}

// claims are the fields of a JWT, which say who has signed in.
type claims struct{ jsonObject }

// claimsOf does not verify a token, since its claims are only shown to the user. A token that is no JWT has none.
func claimsOf(token string) (c claims) {
	if parts := strings.Split(token, "."); len(parts) == 3 {
		payload, _ := base64.RawURLEncoding.DecodeString(strings.TrimRight(parts[1], "="))
		_ = json.Unmarshal(payload, &c.jsonObject)
	}
	return c
}

// principal returns a user's sign-in name, or else an application's client id, or else an object id.
func (c claims) principal() string {
	user := cmp.Or(c.text("upn"), c.text("unique_name"), c.text("preferred_username"))
	return oneLine(cmp.Or(user, c.text("appid"), c.text("azp"), c.text("oid")))
}
