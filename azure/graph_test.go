package azure

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

func TestGraphGroups(t *testing.T) {
	simulate(t, "batches, pages and quota", armsim.Options{PageSize: 20}, func(t *testing.T, r *rig) {
		var scope nsg.Scope
		for i := range 1001 {
			id := nsg.ID{Subscription: fmt.Sprint("s", i), ResourceGroup: "rg", Name: "g"}
			r.put(groupJSON(id, "a"))
			scope.Subscriptions = append(scope.Subscriptions, id.Subscription, strings.ToUpper(id.Subscription))
		}
		groups, _, err := r.GraphGroups(t.Context(), scope)
		must(t, err)
		equal(t, "groups", len(groups), 1001)
		equal(t, "requests", len(r.sim.Requests()), 51)
		for _, q := range r.sim.Requests() {
			equal(t, "status", q.Status, 200)
		}
		equal(t, "waits", len(r.waited), 3)
		contains(t, r.waited[0], "quota", "5s")
	})
	for name, scope := range map[string]nsg.Scope{
		"everything":         {},
		"management groups":  {ManagementGroups: strings.Fields("a b c d e f g h i j k")},
		"overlapping scopes": {Subscriptions: []string{"sub"}, ManagementGroups: []string{"root"}},
	} {
		simulate(t, name, armsim.Options{}, func(t *testing.T, r *rig) {
			r.put(groupJSON(nsg.ID{Subscription: "far", ResourceGroup: "rg", Name: "db"}))
			groups, _, err := r.GraphGroups(t.Context(), scope)
			must(t, err)
			equal(t, "groups", groupNames(groups), []string{"db", "web"})
		})
	}
	simulate(t, "pages shrink until they fit", armsim.Options{}, func(t *testing.T, r *rig) {
		padding := `"padding":"` + strings.Repeat("x", 30<<10) + `","future"`
		for i := range 599 {
			id := nsg.ID{Subscription: "sub", ResourceGroup: "rg", Name: fmt.Sprint("g", i)}
			r.put(strings.Replace(groupJSON(id), `"future"`, padding, 1))
		}
		groups, _, err := r.GraphGroups(t.Context(), nsg.Scope{})
		must(t, err)
		equal(t, "groups", len(groups), 600)
		equal(t, "requests: two refused, then three pages", len(r.sim.Requests()), 5)
	})
	simulate(t, "not even one group fits", armsim.Options{}, func(t *testing.T, r *rig) {
		r.failNext(100, armsim.Fault{Status: 400, Code: "ResponsePayloadTooLarge"})
		_, _, err := r.GraphGroups(t.Context(), nsg.Scope{})
		wantError(t, err, nil, "leave out --graph")
	})
	simulate(t, "a resource group stays text", armsim.Options{}, func(t *testing.T, r *rig) {
		const odd = `o'brien' | take 0`
		r.put(groupJSON(nsg.ID{Subscription: "far", ResourceGroup: odd, Name: "db"}))
		groups, unread, err := r.GraphGroups(t.Context(), nsg.Scope{Subscriptions: []string{"sub", "far"}, ResourceGroup: odd})
		must(t, err)
		equal(t, "unread: lacking that resource group is no failure", len(unread), 0)
		equal(t, "groups", groupNames(groups), []string{"db"})
		equal(t, "requests", len(r.sim.Requests()), 2)
		equal(t, "literal", kustoString("a\\'\n"), `'a\\\'\u000a'`)
	})
	for _, graphRefuses := range []bool{false, true} {
		simulate(t, fmt.Sprint("unreadable subscriptions, Graph refuses: ", graphRefuses), armsim.Options{}, func(t *testing.T, r *rig) {
			r.sim.Intercept(func(q armsim.Request) armsim.Fault {
				if strings.Contains(q.Path, "/closed") || graphRefuses && q.Method == http.MethodPost {
					return armsim.Fault{Status: 403, Code: "AuthorizationFailed"}
				}
				return armsim.Fault{}
			})
			groups, unread, err := r.GraphGroups(t.Context(), nsg.Scope{Subscriptions: []string{"closed1", "sub", "empty", "closed2"}})
			equal(t, "groups", groupNames(groups), []string{"web"})
			must(t, err)
			equal(t, "unread", len(unread), 2)
			for i, err := range unread {
				wantError(t, err, nil, fmt.Sprint("subscription closed", i+1), readGroups)
			}
		})
	}
}

func TestGraphRefusesPartialResults(t *testing.T) {
	for want, c := range map[string]struct {
		body   string
		header []string
	}{
		"cut its result short": {body: `{"data":[],"resultTruncated":"true"}`},
		"would be missed":      {body: `{"data":[],"totalRecords":1,"resultTruncated":"false"}`},
		"more subscriptions":   {body: `{"data":[],"resultTruncated":"false"}`, header: []string{"x-ms-tenant-subscription-limit-hit", "true"}},
		"never end":            {body: `{"data":[],"$skipToken":"same"}`},
		"no rows":              {body: `{}`},
	} {
		simulate(t, want, armsim.Options{}, func(t *testing.T, r *rig) {
			r.front = func(req *http.Request) (*http.Response, error) { return respond(req, 200, c.body, c.header...) }
			_, _, err := r.GraphGroups(t.Context(), nsg.Scope{})
			wantError(t, err, nil, want)
		})
	}
}
