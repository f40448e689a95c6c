package azure

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
)

// A service is one of Azure's APIs in one cloud. It has tokens of its own,
// which go to its hosts and nowhere else.
type service struct {
	name, audience string
	// serves reports whether a URL is the service's, and hosts says which are.
	serves func(*url.URL) bool
	hosts  string
}

func (e endpoints) managerService() *service {
	return serviceAt("Azure Resource Manager", e.audience, e.resourceManager)
}

func (e endpoints) analyticsService() *service {
	origin := &url.URL{Scheme: "https", Host: e.analytics}
	return serviceAt("Log Analytics", origin.String(), origin)
}

// serviceAt returns a service that has one scheme, host and port.
func serviceAt(name, audience string, origin *url.URL) *service {
	return &service{name: name, audience: audience, hosts: origin.String(), serves: func(u *url.URL) bool {
		return u.Scheme == "https" && strings.EqualFold(u.Hostname(), origin.Hostname()) && port(u) == port(origin)
	}}
}

func (e endpoints) storageService() *service {
	return &service{
		name:     "Azure Storage",
		audience: "https://storage.azure.com", // in every cloud
		hosts:    "https hosts under " + cmp.Or(strings.Join(e.blobDomains, " or "), "the cloud's storage suffix"),
		serves: func(u *url.URL) bool {
			host := strings.ToLower(u.Hostname())
			isUnder := func(domain string) bool { return strings.HasSuffix(host, "."+domain) }
			// An emulated cloud has all its services on one machine.
			besideManager := e.custom && strings.EqualFold(host, e.resourceManager.Hostname())
			return u.Scheme == "https" && (slices.ContainsFunc(e.blobDomains, isUnder) || besideManager)
		},
	}
}

func port(https *url.URL) string { return cmp.Or(https.Port(), "443") }

// authorize returns the policy that adds a token to a request for s, and
// refuses any other. It stands in for azcore's bearer policy, which sends the
// token to any host and repeats a request after any challenge.
func (c *Client) authorize(s *service) policyFunc {
	return func(req *policy.Request) (*http.Response, error) {
		x, raw := exchangeOf(req), req.Raw()
		if !s.serves(raw.URL) {
			return nil, failure("check ARM_ENVIRONMENT, ARM_METADATA_HOSTNAME and any proxy that rewrites replies",
				"Azure's reply points to %q, but the access token is only for %s",
				raw.URL.Scheme+"://"+raw.URL.Host, s.hosts)
		}
		raw.Header.Set("User-Agent", c.userAgent)
		if x.sasToken != "" {
			return sendWithSAS(req, x)
		}
		subscription := strings.ToLower(cmp.Or(subscriptionOf(raw.URL.Path), x.subscription))
		source := c.tokens.source(s, subscription)
		x.scope, x.account = scope{s, subscription, x.writes}, source.account
		if err := c.halts.check(x.scope); err != nil {
			return nil, err
		}
		token, err := c.token(raw.Context(), source, x.expired)
		if err != nil {
			return nil, err
		}
		c.lastToken.Store(&token)
		raw.Header.Set("Authorization", "Bearer "+token)
		return req.Next()
	}
}

// sendWithSAS adds a SAS token at the last moment, so that no link in a message has it.
func sendWithSAS(req *policy.Request, x *exchange) (*http.Response, error) {
	link := req.Raw().URL
	link.RawQuery = strings.TrimPrefix(link.RawQuery+"&"+x.sasToken, "&")
	resp, err := req.Next()
	if x.reply != nil && !x.succeeded() {
		x.reply.body = nil // it may quote the token, and a header has the error's code too
	}
	return resp, err
}

// subscriptionOf returns the subscription of a resource id or an ARM path, or "".
func subscriptionOf(path string) string {
	rest, ok := strings.CutPrefix(strings.ToLower(path), "/subscriptions/")
	if !ok {
		return ""
	}
	subscription, _, _ := strings.Cut(rest, "/")
	return subscription
}
