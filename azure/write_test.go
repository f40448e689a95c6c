package azure

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// eachWrite runs f for the three ways of writing, each of which leaves web with
// the rules in want.
func eachWrite(t *testing.T, name string, opts armsim.Options, f func(t *testing.T, r *rig, write func(context.Context) error, want []string)) {
	simulate(t, name+"/delete", opts, func(t *testing.T, r *rig) {
		g := r.web()
		f(t, r, func(ctx context.Context) error { return r.DeleteRule(ctx, g, "b") }, []string{"a"})
	})
	simulate(t, name+"/replace", opts, func(t *testing.T, r *rig) {
		g := r.web()
		f(t, r, func(ctx context.Context) error { return r.ReplaceRules(ctx, g, g.Rules[:1]) }, []string{"a"})
	})
	simulate(t, name+"/create", opts, func(t *testing.T, r *rig) {
		g := r.web()
		rule, err := nsg.ParseRule([]byte(ruleJSON(web, "c", 300)))
		must(t, err)
		f(t, r, func(ctx context.Context) error { return r.CreateRule(ctx, g, rule) }, []string{"a", "b", "c"})
	})
}

func TestWritesWaitForTheOperation(t *testing.T) {
	for name, c := range map[string]struct{ retryAfter, took time.Duration }{
		"no Retry-After": {0, 3 * time.Second},
		"Retry-After 1":  {time.Second, 3 * time.Second},
		"Retry-After 10": {10 * time.Second, 10 * time.Second},
	} {
		opts := armsim.Options{OperationTime: 3 * time.Second, RetryAfter: c.retryAfter}
		eachWrite(t, name, opts, func(t *testing.T, r *rig, write func(context.Context) error, want []string) {
			start := time.Now()
			must(t, write(t.Context()))
			equal(t, "time", time.Since(start), c.took)
			equal(t, "rules", nsg.Names(r.web().Rules), want)
			for _, q := range r.sim.Requests() {
				equal(t, q.Method+" is conditional", q.Header.Get("If-Match")+q.Header.Get("If-None-Match") != "", q.IsWrite())
			}
			if trace := strings.Join(r.trace, "\n"); strings.Contains(trace, "?") || strings.Contains(trace, testToken) {
				t.Errorf("the trace shows a query or the token:\n%s", trace)
			}
		})
	}
}

func TestWritesAreSentOnce(t *testing.T) {
	for name, c := range map[string]struct {
		fault armsim.Fault
		kind  error
		want  string
	}{
		"429":        {armsim.Fault{Status: 429, Code: "RetryableError", RetryAfter: 90 * time.Second}, nsg.ErrBusy, "RetryableError"},
		"408":        {armsim.Fault{Status: 408}, nsg.ErrBusy, "408"},
		"409":        {armsim.Fault{Status: 409, Code: "AnotherOperationInProgress"}, nsg.ErrBusy, "AnotherOperationInProgress"},
		"502":        {armsim.Fault{Status: 502}, nsg.ErrBusy, "502"},
		"lost reply": {armsim.Fault{LoseReply: true}, nsg.ErrBusy, "connection lost"},
		"canceled":   {armsim.Fault{Cancel: true}, nsg.ErrBusy, "ended Canceled"},
		"412":        {armsim.Fault{Status: 412, Code: "PreconditionFailed"}, nsg.ErrChanged, "someone else"},
		"404":        {armsim.Fault{Status: 404, Code: "ResourceNotFound"}, nsg.ErrNotFound, "ResourceNotFound"},
		"401":        {armsim.Fault{Status: 401, Code: "InvalidAuthenticationToken"}, nil, "sign in again"},
		"403":        {armsim.Fault{Status: 403, Code: "AuthorizationFailed"}, nil, "a role with Microsoft.Network/networkSecurityGroups/"},
		"linked":     {armsim.Fault{Status: 403, Code: "LinkedAuthorizationFailed"}, nil, "joinNetworkSecurityRule/action"},
		"lock":       {armsim.Fault{Status: 409, Code: "ScopeLocked", Message: "scope(s) are locked: '/subscriptions/sub'."}, nil, "lock on /subscriptions/sub;"},
		"policy":     {armsim.Fault{Status: 403, Code: "RequestDisallowedByPolicy"}, nil, "exemption"},
		"deny":       {armsim.Fault{Status: 403, Code: "DenyAssignmentAuthorizationFailed"}, nil, "deny assignment"},
		"bastion":    {armsim.Fault{Status: 400, Code: "NetworkSecurityGroupNotCompliantForAzureBastionSubnet"}, nil, "--keep"},
		"intent":     {armsim.Fault{Status: 400, Code: "ConflictWithNetworkIntentPolicy"}, nil, "--keep"},
		"validation": {armsim.Fault{Status: 400, Code: "SecurityRuleInvalidPortRange", Message: "Bad port."}, nil, "SecurityRuleInvalidPortRange: Bad port."},
	} {
		eachWrite(t, name, armsim.Options{}, func(t *testing.T, r *rig, write func(context.Context) error, _ []string) {
			r.failNext(1, c.fault)
			err := write(t.Context())
			wantError(t, err, c.kind, c.want)
			e, _ := errors.AsType[*nsg.Error](err)
			equal(t, "RetryAfter", e.RetryAfter, c.fault.RetryAfter)
			equal(t, "writes", len(r.writes()), 1)
		})
	}
	for name, c := range map[string]struct {
		front roundTripFunc
		kind  error
		want  string
	}{
		"timeout": {func(req *http.Request) (*http.Response, error) {
			<-req.Context().Done()
			return nil, req.Context().Err()
		}, nsg.ErrBusy, "no reply within 1m"},
		"redirect": {func(req *http.Request) (*http.Response, error) {
			return respond(req, 307, "", "Location", "https://other.invalid/")
		}, nil, "redirects are not followed"},
		"challenge": {func(req *http.Request) (*http.Response, error) {
			return respond(req, 401, "", "WWW-Authenticate", `Bearer error="insufficient_claims", claims="e30="`)
		}, nil, "401"},
	} {
		eachWrite(t, name, armsim.Options{}, func(t *testing.T, r *rig, write func(context.Context) error, _ []string) {
			r.front, r.trace = c.front, nil
			wantError(t, write(t.Context()), c.kind, c.want)
			equal(t, "requests", len(r.trace), 1)
		})
	}
}

func TestOperationOutcomes(t *testing.T) {
	const (
		async     = "Azure-AsyncOperation"
		operation = "https://management.azure.com/operations/1?s=signed"
	)
	for name, c := range map[string]struct {
		header []string
		status int
		body   string
		kind   error
		want   string // "" for success
	}{
		"location only":   {[]string{"Location", operation}, 204, "", nil, ""},
		"failed":          {[]string{async, operation}, 200, `{"status":"Failed","error":{"code":"SecurityRuleConflict"}}`, nil, "ended Failed: SecurityRuleConflict"},
		"failed for now":  {[]string{async, operation}, 200, `{"status":"Failed","error":{"code":"X","details":[{"code":"RetryableError"}]}}`, nsg.ErrBusy, "X (RetryableError)"},
		"poll forbidden":  {[]string{async, operation}, 403, "", nsg.ErrUnconfirmed, "locations/operations/read"},
		"poll signed out": {[]string{async, operation}, 401, "", nsg.ErrUnconfirmed, "401"},
		"a proxy's page":  {[]string{async, operation}, 200, "<html>", nsg.ErrUnconfirmed, "no status"},
		"completed":       {[]string{async, operation}, 200, `{"status":"Completed"}`, nil, ""},
		"with two ls":     {[]string{async, operation}, 200, `{"status":"Cancelled"}`, nsg.ErrBusy, "ended Cancel"},
		"poll not found":  {[]string{async, operation}, 404, "", nsg.ErrUnconfirmed, "404"},
		"poll busy":       {[]string{async, operation}, 503, "", nsg.ErrUnconfirmed, "503"},
		"no status":       {[]string{async, operation}, 200, `{}`, nsg.ErrUnconfirmed, "no status"},
		"endless":         {[]string{async, operation, "Retry-After", "1790"}, 200, `{"status":"InProgress"}`, nsg.ErrUnconfirmed, "does not end"},
		"foreign host":    {[]string{async, "https://other.invalid/1?s=signed"}, 200, `{"status":"Succeeded"}`, nsg.ErrUnconfirmed, "other.invalid"},
		"no operation":    {nil, 0, "", nsg.ErrUnconfirmed, "names no operation"},
	} {
		eachWrite(t, name, armsim.Options{}, func(t *testing.T, r *rig, write func(context.Context) error, _ []string) {
			r.front = func(req *http.Request) (*http.Response, error) {
				if req.Method != http.MethodGet {
					return respond(req, 202, "", c.header...)
				}
				equal(t, "polling URL", req.URL.String(), operation)
				return respond(req, c.status, c.body)
			}
			err := write(t.Context())
			if c.want == "" {
				must(t, err)
				return
			}
			wantError(t, err, c.kind, c.want)
			if strings.Contains(err.Error()+strings.Join(r.waited, ""), "signed") {
				t.Errorf("the signature shows in %q or %q", err, r.waited)
			}
		})
	}
}

func TestAWriteWithoutAnOperationEndsAsItsReplySays(t *testing.T) {
	for state, kind := range map[string]error{"Succeeded": nil, "Updating": nsg.ErrUnconfirmed} {
		eachWrite(t, state, armsim.Options{}, func(t *testing.T, r *rig, write func(context.Context) error, _ []string) {
			r.front = func(req *http.Request) (*http.Response, error) {
				return respond(req, 200, `{"properties":{"provisioningState":"`+state+`"}}`)
			}
			if err := write(t.Context()); !errors.Is(err, kind) {
				t.Errorf("got %v, want %v", err, kind)
			}
		})
	}
}

func TestCanceledWrites(t *testing.T) {
	opts := armsim.Options{OperationTime: time.Minute}
	eachWrite(t, "before", opts, func(t *testing.T, r *rig, write func(context.Context) error, _ []string) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		wantError(t, write(ctx), context.Canceled)
		equal(t, "writes", len(r.writes()), 0)
	})
	eachWrite(t, "in flight", opts, func(t *testing.T, _ *rig, write func(context.Context) error, _ []string) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(2500*time.Millisecond, cancel)
		wantError(t, write(ctx), errors.Join(context.Canceled, nsg.ErrUnconfirmed), "accepted")
	})
}

func TestWritesAreConditional(t *testing.T) {
	simulate(t, "another writer", armsim.Options{}, func(t *testing.T, r *rig) {
		g := r.web()
		r.put(ruleJSON(web, "theirs", 500))
		wantError(t, r.DeleteRule(t.Context(), g, "a"), nsg.ErrChanged)
		wantError(t, r.ReplaceRules(t.Context(), g, nil), nsg.ErrChanged)
		wantError(t, r.CreateRule(t.Context(), g, g.Rules[0]), nsg.ErrChanged)
		equal(t, "rules", nsg.Names(r.web().Rules), []string{"a", "b", "theirs"})
	})
	simulate(t, "refused unsent", armsim.Options{}, func(t *testing.T, r *rig) {
		g := r.web()
		noEtag, noRaw := g, g
		noEtag.Etag, noRaw.Raw = "", nil
		flat := nsg.Rule{Name: "c", Raw: []byte(`{"name":"c","priority":300}`)}
		for _, err := range []error{
			r.DeleteRule(t.Context(), noEtag, "a"),
			r.ReplaceRules(t.Context(), noEtag, nil),
			r.ReplaceRules(t.Context(), noRaw, nil),
			r.ReplaceRules(t.Context(), g, []nsg.Rule{{Name: "c"}}),
			r.CreateRule(t.Context(), g, flat),
		} {
			wantError(t, err, nil, "not from an export")
		}
		for _, name := range []string{"", ".", "..", "a/.."} {
			wantError(t, r.DeleteRule(t.Context(), g, name), nil, "is not the name")
		}
		equal(t, "writes", len(r.writes()), 0)
	})
}

func TestWritesKeepWhatAzureSent(t *testing.T) {
	simulate(t, "group", armsim.Options{}, func(t *testing.T, r *rig) {
		g := r.web()
		must(t, r.ReplaceRules(t.Context(), g, g.Rules[1:]))
		must(t, r.ReplaceRules(t.Context(), r.web(), nil))
		contains(t, string(r.writes()[0].Body), `"securityRules":[`+string(g.Rules[1].Raw)+`]`)
		contains(t, string(r.writes()[1].Body), `"securityRules":[]`, `"tags":{"team":"a"}`, `"flushConnection":true`, `"future":{"x":1.50}`)
	})
	simulate(t, "rule", armsim.Options{}, func(t *testing.T, r *rig) {
		g := r.web()
		must(t, r.DeleteRule(t.Context(), g, "a"))
		must(t, r.CreateRule(t.Context(), g, g.Rules[0]))
		body := string(r.writes()[1].Body)
		contains(t, body, `"protocol":"TCP"`, `"destinationPortRanges":["100"]`, `"novel":12345678901234567890`)
		for _, key := range []string{`"id"`, `"etag"`, `"type"`, `"provisioningState"`} {
			if strings.Contains(body, key) {
				t.Errorf("%s was sent back", key)
			}
		}
	})
}
