package azure

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/go-json-experiment/json"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// An identity is the one way of signing in that a client uses.
type identity struct {
	// credential returns one that has cached no token. The subscription is ""
	// unless perSubscription is set.
	credential func(subscription string) (azcore.TokenCredential, error)
	// perSubscription means that each subscription may have an account of its own.
	perSubscription bool
	// name completes "cannot sign in with ...", and hint follows a failure.
	name, hint string
	// secrets are struck from whatever a server says about a failure.
	secrets *secrets
}

// givenIdentity wraps [Options.Token], whose tokens are for one audience.
func givenIdentity(token func(context.Context) (string, error), audience string) identity {
	return identity{
		credential: func(string) (azcore.TokenCredential, error) { return givenToken{token, audience}, nil },
		name:       "the given token function",
		secrets:    new(secrets),
	}
}

type givenToken struct {
	token    func(context.Context) (string, error)
	audience string
}

// GetToken implements [azcore.TokenCredential]. The token has no expiry, so it
// is not kept.
func (g givenToken) GetToken(ctx context.Context, opts policy.TokenRequestOptions) (azcore.AccessToken, error) {
	if !slices.Equal(opts.Scopes, scopes(g.audience)) {
		return azcore.AccessToken{}, errors.New("its tokens are only for Resource Manager")
	}
	token, err := g.token(ctx)
	return azcore.AccessToken{Token: token}, err
}

func scopes(audience string) []string { return []string{audience + "/.default"} }

// tokenSources has a source for each service and account.
type tokenSources struct {
	identity identity
	mu       sync.Mutex
	sources  map[scope]*tokenSource
}

// source returns where the tokens come from for a service and a subscription.
func (t *tokenSources) source(s *service, subscription string) *tokenSource {
	account := scope{service: s}
	if t.identity.perSubscription {
		account.subscription = subscription
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.sources[account] == nil {
		t.sources[account] = &tokenSource{account: account, turn: make(chan struct{}, 1)}
	}
	return t.sources[account]
}

// A tokenSource keeps an access token until shortly before it expires.
type tokenSource struct {
	// account covers the requests that bear this source's tokens.
	account scope
	// turn admits one caller at a time to the fields below. Unlike a mutex,
	// waiting for it can be canceled.
	turn chan struct{}
	last azcore.AccessToken
}

// token returns a token from s. It signs in if s has no good one, or only the
// one that Azure has called expired.
func (c *Client) token(ctx context.Context, s *tokenSource, expired string) (string, error) {
	const margin = 2 * time.Minute
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	// The sign-in that this caller has waited for may have failed.
	if err := c.halts.check(s.account); err != nil {
		return "", err
	}
	if s.last.Token != expired && time.Until(s.last.ExpiresOn) > margin {
		return s.last.Token, nil
	}
	token, err := c.tokens.identity.signIn(ctx, s.account, c.timeout)
	switch {
	case ctx.Err() != nil:
		return "", ctx.Err()
	case err != nil:
		return "", c.halts.begin(s.account, c.tokens.identity.failure(err))
	}
	s.last = token
	return token.Token, nil
}

// signIn gets a new token. It asks a new credential, since a used one would
// answer from its cache with the very token that is to be replaced.
func (id identity) signIn(ctx context.Context, account scope, timeout time.Duration) (azcore.AccessToken, error) {
	credential, err := id.credential(account.subscription)
	if err != nil {
		return azcore.AccessToken{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	token, err := credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: scopes(account.service.audience)})
	switch {
	case err != nil && ctx.Err() != nil:
		return azcore.AccessToken{}, fmt.Errorf("no token within %s", timeout)
	case err == nil && token.Token == "":
		return azcore.AccessToken{}, errors.New("the access token is empty")
	}
	return token, err
}

// claims say whose a token is.
type claims struct {
	Tenant      string `json:"tid"`
	User        string `json:"upn"`
	Guest       string `json:"unique_name"`
	Preferred   string `json:"preferred_username"`
	Application string `json:"appid"`
	Party       string `json:"azp"`
	Object      string `json:"oid"`
}

// claimsOf does not verify a token, since its claims are only shown to the user.
func claimsOf(token string) (c claims) {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return claims{}
	}
	payload, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(parts[1], "="))
	if err != nil || json.Unmarshal(payload, &c) != nil {
		return claims{}
	}
	return c
}

func (c claims) principal() string {
	return oneLine(cmp.Or(c.User, c.Guest, c.Preferred, c.Application, c.Party, c.Object))
}

// failure explains why no token came. It drops err itself, which may hold the
// request with its secret.
func (id identity) failure(err error) *nsg.Error {
	reason := err.Error()
	hint := id.hint
	if e, ok := errors.AsType[*azidentity.AuthenticationFailedError](err); ok && e.RawResponse != nil {
		reason = e.RawResponse.Status
		var body struct {
			Code        string `json:"error"`
			Description string `json:"error_description"`
		}
		if data, err := runtime.Payload(e.RawResponse); err == nil && json.Unmarshal(data, &body) == nil {
			reason = cmp.Or(body.Description, body.Code, reason)
		}
	}
	for _, boilerplate := range []string{"Trace ID:", "To troubleshoot, visit"} {
		reason, _, _ = strings.Cut(reason, boilerplate)
	}
	// azidentity flattens its causes into text. This one goes on to quote the
	// reply, token and all.
	if strings.Contains(reason, "json decode error") {
		reason = "the sign-in service's reply is not understood"
		hint = proxyHint
	}
	if strings.Contains(reason, "tls: ") {
		hint = tlsHint
	}
	return failure(hint, "cannot sign in with %s: %s", id.name, oneLine(id.secrets.strike(reason)))
}

// secrets are the values that sign-in has sent.
type secrets struct {
	mu     sync.Mutex
	values []string
}

func (s *secrets) add(secret string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if secret != "" && !slices.Contains(s.values, secret) {
		s.values = append(s.values, secret)
	}
	return secret
}

// jwt matches the tokens that the SDK signs or receives out of our sight.
var jwt = regexp.MustCompile(`eyJ[\w-]+\.[\w.-]+`)

func (s *secrets) strike(text string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, secret := range s.values {
		text = strings.ReplaceAll(text, secret, "[secret]")
	}
	return jwt.ReplaceAllString(text, "[secret]")
}
