package azure

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
)

var (
	secretApp    = armApp.with("ARM_CLIENT_SECRET", "hush")
	expiredToken = armsim.Fault{Status: 401, Code: "ExpiredAuthenticationToken"}
)

// readMany reads 500 groups of 10 subscriptions as the command line does, and
// counts the errors by their message.
func readMany(t *testing.T, c *Client) map[string]int {
	errs := make([]error, 500)
	parallel.For(len(errs), parallelReads, func(i int) {
		_, errs[i] = c.Group(t.Context(), nsg.ID{Subscription: fmt.Sprint(i % 10), ResourceGroup: "rg", Name: fmt.Sprint(i)})
	})
	said := map[string]int{}
	for _, err := range errs {
		if errors.Is(err, nsg.ErrHalted) {
			said[err.Error()]++
		}
	}
	return said
}

func TestAFailureOfEveryRequestIsMetOnce(t *testing.T) {
	for name, c := range map[string]struct {
		fault  armsim.Fault
		tries  int
		halted int
	}{
		"bad token":  {fault: armsim.Fault{Status: 401, Code: "InvalidAuthenticationToken"}, tries: 1, halted: 500},
		"expired":    {fault: expiredToken, tries: 2, halted: 500},
		"throttling": {fault: armsim.Fault{Status: 429, Code: "TooManyRequests", RetryAfter: time.Second}, tries: readTries, halted: 500},
		"an outage":  {fault: armsim.Fault{Status: 503}, tries: readTries + 1, halted: 500 - (outageAfter - 1)},
		"no network": {fault: armsim.Fault{LoseReply: true}, tries: readTries + 1, halted: 500 - (outageAfter - 1)},
	} {
		simulate(t, name, armsim.Options{}, func(t *testing.T, r *rig) {
			r.sim.Intercept(func(armsim.Request) armsim.Fault { return c.fault })
			said := readMany(t, r.Client)
			equal(t, "different messages", len(said), 1)
			for message, n := range said {
				contains(t, message, "cannot use Azure Resource Manager")
				equal(t, "halted reads", n, c.halted)
			}
			if n := len(r.sim.Requests()); n > c.tries*parallelReads {
				t.Errorf("%d requests, more than those that had begun", n)
			}

			r.sim.Intercept(nil)
			time.Sleep(haltTime)
			r.web()
		})
	}
}

func TestAWrongSecretIsSentOnce(t *testing.T) {
	d := newDirectory(t)
	d.refuse = true
	c, err := NewClient(t.Context(), Options{Getenv: secretApp.get, Transport: d})
	must(t, err)
	said := readMany(t, c)
	equal(t, "errors", said, map[string]int{
		"cannot sign in with the client secret in ARM_CLIENT_SECRET: AADSTS7000215: [secret] is wrong.": 500,
	})
	equal(t, "token requests", strings.Count(strings.Join(d.urls, " "), "/token"), 1)
}

func TestAFailureOfOneGroupOrSubscriptionHaltsNoOther(t *testing.T) {
	other := nsg.ID{Subscription: "other", ResourceGroup: "rg", Name: "db"}
	for _, fault := range []armsim.Fault{
		{Status: 403, Code: "AuthorizationFailed"},
		{Status: 404, Code: "SubscriptionNotFound"},
		{Status: 401, Code: "InvalidAuthenticationTokenTenant"},
		{Status: 429, Code: "RetryableError"},
		{Status: 500},
	} {
		simulate(t, fmt.Sprint(fault.Status), armsim.Options{}, func(t *testing.T, r *rig) {
			for range 2 * outageAfter {
				r.failNext(readTries, fault)
				_, err := r.Group(t.Context(), other)
				equal(t, "halted", errors.Is(err, nsg.ErrHalted), fault.Status == 401)
				r.sim.Intercept(nil)
				r.web()
			}
		})
	}
	simulate(t, "a throttled write", armsim.Options{}, func(t *testing.T, r *rig) {
		g := r.web()
		r.failNext(1, armsim.Fault{Status: 429, Code: "TooManyRequests"})
		wantError(t, r.DeleteRule(t.Context(), g, "a"), nsg.ErrBusy)
		must(t, r.DeleteRule(t.Context(), g, "a"))
	})
	t.Run("a canceled sign-in", func(t *testing.T) {
		d := newDirectory(t)
		c, err := NewClient(t.Context(), Options{Getenv: secretApp.get, Transport: d})
		must(t, err)
		ctx, cancel := context.WithCancel(t.Context())
		d.front = func(*http.Request) (int, string) { cancel(); return 0, "" }
		_, err = c.Group(ctx, web)
		wantError(t, err, context.Canceled)
		_, err = c.Group(t.Context(), web)
		must(t, err)
	})
}

func TestATokenThatAzureCallsExpiredIsRenewedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDirectory(t)
		c, err := d.read(t, secretApp, "")
		must(t, err)
		refusals := 1
		d.sim.Intercept(func(armsim.Request) armsim.Fault {
			if refusals--; refusals < 0 {
				return armsim.Fault{}
			}
			return expiredToken
		})
		_, err = c.Group(t.Context(), web)
		must(t, err)
		equal(t, "sign-ins, though the first token is still in azidentity's cache", len(d.tokenRequests(t)), 2)

		refusals = 100
		_, err = c.Group(t.Context(), web)
		wantError(t, err, nil, "ExpiredAuthenticationToken", "sign in again")
		equal(t, "sign-ins", len(d.tokenRequests(t)), 3)
	})
	eachWrite(t, "write", armsim.Options{}, func(t *testing.T, r *rig, write func(context.Context) error, want []string) {
		r.failNext(1, expiredToken)
		must(t, write(t.Context()))
		equal(t, "rules", nsg.Names(r.web().Rules), want)
		writes := r.writes()
		equal(t, "writes", len(writes), 2)
		equal(t, "body", writes[1].Body, writes[0].Body)
		equal(t, "If-Match", writes[1].Header.Get("If-Match"), writes[0].Header.Get("If-Match"))
	})
}

func TestAWriteWithoutMFA(t *testing.T) {
	const refused = `{"error":{"code":"RequestDisallowedByAzure","message":"Authenticate through MFA."}}`
	for name, c := range map[string]struct {
		status          int
		body, challenge string
		want            string
	}{
		"challenge":     {status: 401, body: refused, challenge: `Bearer error="insufficient_claims", claims="e30="`, want: "`az login --claims-challenge e30=`"},
		"no challenge":  {status: 401, body: `{"error":{"code":"RequestDisallowedByAzure"}}`, want: "(MFA): run `az logout`, then `az login` and"},
		"odd challenge": {status: 401, body: refused, challenge: `Bearer claims="$(x)"`, want: "then `az login` and"},
		"as a policy":   {status: 403, body: strings.Replace(refused, "ByAzure", "ByPolicy", 1), want: "(MFA)"},
	} {
		simulate(t, name, armsim.Options{}, func(t *testing.T, r *rig) {
			writes := 0
			r.front = func(req *http.Request) (*http.Response, error) {
				if req.Method == http.MethodGet {
					return r.sim.RoundTrip(req)
				}
				writes++
				return respond(req, c.status, c.body, "WWW-Authenticate", c.challenge)
			}
			for range 3 {
				wantError(t, r.DeleteRule(t.Context(), r.web(), "a"), nil, "cannot write to Azure", c.want)
			}
			equal(t, "writes", writes, 1)
		})
	}
	simulate(t, "another of Azure's policies", armsim.Options{}, func(t *testing.T, r *rig) {
		g := r.web()
		r.failNext(1, armsim.Fault{Status: 403, Code: "RequestDisallowedByAzure", Message: "Not in this region."})
		equal(t, "about MFA", strings.Contains(nsg.Hint(r.DeleteRule(t.Context(), g, "a")), "MFA"), false)
	})
}

func TestEachSubscriptionGetsItsOwnAccountOfTheCLI(t *testing.T) {
	calls := fakeCLI(t, `for last; do :; done; echo "{\"accessToken\":\"for-$last\",\"expires_on\":4000000000}"`)
	far := nsg.ID{Subscription: "FAR", ResourceGroup: "rg", Name: "db"}
	d := newDirectory(t)
	must(t, d.sim.Put([]byte(groupJSON(far, "a"))))
	c, err := d.read(t, vars{"ARM_SUBSCRIPTION_ID": "usual"}, "")
	must(t, err)
	equal(t, "token", d.lastToken(), "for-sub")

	g, err := c.Group(t.Context(), far)
	must(t, err)
	must(t, c.DeleteRule(t.Context(), g, "a"))
	_, _, err = c.GraphGroups(t.Context(), nsg.Scope{Subscriptions: []string{"far"}})
	must(t, err)
	for _, q := range d.sim.Requests()[1:] {
		equal(t, q.Method+" "+q.Path, q.Header.Get("Authorization"), "Bearer for-far")
	}

	_, _, err = c.GraphGroups(t.Context(), nsg.Scope{})
	must(t, err)
	equal(t, "token where no subscription is named", d.lastToken(), "for-usual")
	equal(t, "calls of az", strings.Count(calls(), "\n"), 3)
}

func TestAnUntrustedCertificateIsMetOnce(t *testing.T) {
	simulate(t, "", armsim.Options{}, func(t *testing.T, r *rig) {
		r.front = func(*http.Request) (*http.Response, error) {
			return nil, &tls.CertificateVerificationError{Err: errors.New("unknown authority")}
		}
		for range 2 {
			_, err := r.Group(t.Context(), web)
			wantError(t, err, nil, "cannot use Azure Resource Manager", "SSL_CERT_FILE")
		}
		equal(t, "requests", len(r.trace), 1)
	})
}
