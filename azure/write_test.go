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
		"no Retry-After": {retryAfter: 0, took: 3 * time.Second},
		"Retry-After 1":  {retryAfter: time.Second, took: 3 * time.Second},
		"Retry-After 10": {retryAfter: 10 * time.Second, took: 10 * time.Second},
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
		"429":        {fault: armsim.Fault{Status: 429, Code: "RetryableError", RetryAfter: 90 * time.Second}, kind: nsg.ErrBusy, want: "RetryableError"},
		"408":        {fault: armsim.Fault{Status: 408}, kind: nsg.ErrBusy, want: "408"},
		"409":        {fault: armsim.Fault{Status: 409, Code: "AnotherOperationInProgress"}, kind: nsg.ErrBusy, want: "AnotherOperationInProgress"},
		"502":        {fault: armsim.Fault{Status: 502}, kind: nsg.ErrBusy, want: "502"},
		"lost reply": {fault: armsim.Fault{LoseReply: true}, kind: nsg.ErrBusy, want: "connection lost"},
		"canceled":   {fault: armsim.Fault{Cancel: true}, kind: nsg.ErrBusy, want: "ended Canceled"},
		"412":        {fault: armsim.Fault{Status: 412, Code: "PreconditionFailed"}, kind: nsg.ErrChanged, want: "someone else"},
		"404":        {fault: armsim.Fault{Status: 404, Code: "ResourceNotFound"}, kind: nsg.ErrNotFound, want: "ResourceNotFound"},
		"401":        {fault: armsim.Fault{Status: 401, Code: "InvalidAuthenticationToken"}, want: "sign in again"},
		"403":        {fault: armsim.Fault{Status: 403, Code: "AuthorizationFailed"}, want: "give the signed-in principal a role with Microsoft.Network/networkSecurityGroups/"},
		"linked":     {fault: armsim.Fault{Status: 403, Code: "LinkedAuthorizationFailed"}, want: "joinNetworkSecurityRule/action"},
		"lock":       {fault: armsim.Fault{Status: 409, Code: "ScopeLocked", Message: "scope(s) are locked: '/subscriptions/sub'."}, want: "lock on /subscriptions/sub;"},
		"policy":     {fault: armsim.Fault{Status: 403, Code: "RequestDisallowedByPolicy"}, want: "exemption"},
		"deny":       {fault: armsim.Fault{Status: 403, Code: "DenyAssignmentAuthorizationFailed"}, want: "deny assignment"},
		"bastion":    {fault: armsim.Fault{Status: 400, Code: "NetworkSecurityGroupNotCompliantForAzureBastionSubnet"}, want: "--keep"},
		"intent":     {fault: armsim.Fault{Status: 400, Code: "ConflictWithNetworkIntentPolicy"}, want: "--keep"},
		"validation": {fault: armsim.Fault{Status: 400, Code: "SecurityRuleInvalidPortRange", Message: "Bad port."}, want: "SecurityRuleInvalidPortRange: Bad port."},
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
		"timeout": {front: func(req *http.Request) (*http.Response, error) {
			<-req.Context().Done()
			return nil, req.Context().Err()
		}, kind: nsg.ErrBusy, want: "no reply within 1m"},
		"redirect": {front: func(req *http.Request) (*http.Response, error) {
			return respond(req, 307, "", "Location", "https://other.invalid/")
		}, want: "redirects are not followed"},
		"challenge": {front: func(req *http.Request) (*http.Response, error) {
			return respond(req, 401, "", "WWW-Authenticate", `Bearer error="insufficient_claims", claims="e30="`)
		}, want: "401"},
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
		"location only":   {header: []string{"Location", operation}, status: 204, want: ""},
		"failed":          {header: []string{async, operation}, status: 200, body: `{"status":"Failed","error":{"code":"SecurityRuleConflict"}}`, want: "ended Failed: SecurityRuleConflict"},
		"failed for now":  {header: []string{async, operation}, status: 200, body: `{"status":"Failed","error":{"code":"X","details":[{"code":"RetryableError"}]}}`, kind: nsg.ErrBusy, want: "X (RetryableError)"},
		"poll forbidden":  {header: []string{async, operation}, status: 403, kind: nsg.ErrUnconfirmed, want: "locations/operations/read"},
		"poll signed out": {header: []string{async, operation}, status: 401, kind: nsg.ErrUnconfirmed, want: "401"},
		"a proxy's page":  {header: []string{async, operation}, status: 200, body: "<html>", kind: nsg.ErrUnconfirmed, want: "no status"},
		"completed":       {header: []string{async, operation}, status: 200, body: `{"status":"Completed"}`, want: ""},
		"with two ls":     {header: []string{async, operation}, status: 200, body: `{"status":"Cancelled"}`, kind: nsg.ErrBusy, want: "ended Cancel"},
		"poll not found":  {header: []string{async, operation}, status: 404, kind: nsg.ErrUnconfirmed, want: "404"},
		"poll busy":       {header: []string{async, operation}, status: 503, kind: nsg.ErrUnconfirmed, want: "503"},
		"no status":       {header: []string{async, operation}, status: 200, body: `{}`, kind: nsg.ErrUnconfirmed, want: "no status"},
		"endless":         {header: []string{async, operation, "Retry-After", "1790"}, status: 200, body: `{"status":"InProgress"}`, kind: nsg.ErrUnconfirmed, want: "does not end"},
		"foreign host":    {header: []string{async, "https://other.invalid/1?s=signed"}, status: 200, body: `{"status":"Succeeded"}`, kind: nsg.ErrUnconfirmed, want: "other.invalid"},
		"no host name":    {header: []string{async, "https://:8443/1?s=signed"}, status: 200, body: `{"status":"Succeeded"}`, kind: nsg.ErrUnconfirmed, want: "token is only for"},
		"odd status":      {header: []string{async, operation}, status: 203, body: `{"status":"InProgress"}`, kind: nsg.ErrUnconfirmed, want: "no status"},
		"no operation":    {status: 0, kind: nsg.ErrUnconfirmed, want: "names no operation"},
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

func TestAWriteWithAnOperationEndsAsTheOperationSays(t *testing.T) {
	for state, status := range map[string]string{"Succeeded": "Failed", "Failed": "Succeeded"} {
		eachWrite(t, state, armsim.Options{}, func(t *testing.T, r *rig, write func(context.Context) error, _ []string) {
			r.front = func(req *http.Request) (*http.Response, error) {
				if req.Method == http.MethodGet {
					return respond(req, 200, `{"status":"`+status+`"}`)
				}
				return respond(req, 200, `{"properties":{"provisioningState":"`+state+`"}}`,
					"Azure-AsyncOperation", "https://management.azure.com/operations/1")
			}
			equal(t, "success", write(t.Context()) == nil, status == "Succeeded")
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
