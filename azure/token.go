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

// An identity is the sign-in method that a client uses.
type identity struct {
	// getToken must not use a cache, which could return the token that Azure has just rejected as expired.
	getToken func(context.Context, requestScope) (azcore.AccessToken, error)
	// perSubscription means that each subscription may use a different Azure CLI account, and so its own token.
	perSubscription bool
	// name and hint are for the error after a failed sign-in. name follows "cannot sign in with".
	name, hint string
	// secrets is the set of secrets that sign-in has sent. Errors show "[secret]" in their place.
	secrets sync.Map
}

// givenIdentity wraps [Options.Token]. Its tokens have no expiry time, so they are never reused.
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

// accountOf returns the scope of the requests that share r's access token.
func (c *connection) accountOf(r apiRequest) requestScope {
	if c.identity.perSubscription {
		return requestScope{service: r.service, subscription: r.subscription}
	}
	return requestScope{service: r.service}
}

// token returns the access token for a request, or an error if a [halt] covers the request. It signs in again if
// the cached token expires within two minutes, or equals the expired argument.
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
		// This request may have waited for another request's sign-in, and that sign-in may have failed.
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

// jwt matches JSON Web Tokens. It redacts the tokens that only the SDK sees, which are not in [identity.secrets].
var jwt = regexp.MustCompile(`eyJ[\w-]+\.[\w.-]+`)

// failure returns the error for a failed sign-in. It does not wrap err, which may hold the request and its secret.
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
	// azidentity has no error types for these causes, so match their text.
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

// keepSecret records a secret so that [identity.failure] redacts it, and returns the secret.
func (id *identity) keepSecret(secret string) string {
	if secret != "" {
		id.secrets.Store(secret, true)
	}
	return secret
}

// claims are the fields of a JWT, which say who has signed in.
type claims struct{ jsonObject }

// claimsOf returns a token's claims, which are empty if the token is not a JWT. It does not verify the token,
// since the claims are only shown to the user.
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
