package azure

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"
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

// authorize adds a token to a request, and returns that token. It refuses a
// request for a host that is not its service's. azcore's bearer policy is not
// used, since it sends the token to any host and repeats a request after any challenge.
func (c *Client) authorize(req *http.Request, x *exchange, expired string) (string, error) {
	switch {
	case x.service == nil:
		return "", nil
	case !x.service.serves(req.URL):
		return "", failure("check ARM_ENVIRONMENT, ARM_METADATA_HOSTNAME and any proxy that rewrites replies",
			"Azure's reply points to %q, but the access token is only for %s",
			req.URL.Scheme+"://"+req.URL.Host, x.service.hosts)
	case x.sasToken != "":
		// It is added only here, so that no link in a message has it.
		req.URL.RawQuery = strings.TrimPrefix(req.URL.RawQuery+"&"+x.sasToken, "&")
		return "", nil
	}
	subscription := strings.ToLower(cmp.Or(subscriptionOf(req.URL.Path), x.subscription))
	source := c.tokens.source(x.service, subscription)
	x.scope = scope{x.service, subscription, x.writes}
	x.account = source.account
	if err := c.halts.check(x.scope); err != nil {
		return "", err
	}
	token, err := c.token(req.Context(), source, expired)
	if err != nil {
		return "", err
	}
	c.lastToken.Store(&token)
	req.Header.Set("Authorization", "Bearer "+token)
	return token, nil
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
