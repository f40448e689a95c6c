package azure

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

func TestGroup(t *testing.T) {
	simulate(t, "one request, the bytes as sent", armsim.Options{}, func(t *testing.T, r *rig) {
		g := r.web()
		sent, _ := r.sim.Get(web.String())
		equal(t, "Raw", string(g.Raw), string(sent))
		requests := r.sim.Requests()
		equal(t, "requests", len(requests), 1)
		equal(t, "api-version", requests[0].Query.Get("api-version"), "2025-05-01")
		equal(t, "User-Agent", requests[0].Header.Get("User-Agent"), "nsgtidy/1.2.3")
		contains(t, r.trace[0], "GET https://management.azure.com"+web.String()+": 200 in 0s, request id ")
	})
	simulate(t, "missing", armsim.Options{}, func(t *testing.T, r *rig) {
		_, err := r.Group(t.Context(), nsg.ID{Subscription: "sub", ResourceGroup: "rg", Name: "wbe"})
		wantError(t, err, nsg.ErrNotFound, "read NSG wbe", "ResourceNotFound", "check the name")
	})
	for body, want := range map[string]string{
		"<html>Sign in</html>": "not understood",
		groupJSON(nsg.ID{Subscription: "sub", ResourceGroup: "rg", Name: "other"}): "it is about",
	} {
		simulate(t, want, armsim.Options{}, func(t *testing.T, r *rig) {
			r.front = func(req *http.Request) (*http.Response, error) { return respond(req, 200, body) }
			_, err := r.Group(t.Context(), web)
			wantError(t, err, nil, want)
		})
	}
}

func TestReadsRetry(t *testing.T) {
	for name, c := range map[string]struct {
		fault armsim.Fault
		took  time.Duration
		why   string
	}{
		"throttled":  {fault: armsim.Fault{Status: 429, Code: "TooManyRequests", RetryAfter: 90 * time.Second}, took: 3 * time.Minute, why: "again in 1m30s"},
		"operation":  {fault: armsim.Fault{Status: 409, Code: "AnotherOperationInProgress"}, took: 1500 * time.Millisecond, why: "AnotherOperationInProgress"},
		"server":     {fault: armsim.Fault{Status: 503}, took: 1500 * time.Millisecond, why: "503"},
		"lost reply": {fault: armsim.Fault{LoseReply: true}, took: 1500 * time.Millisecond, why: "connection lost"},
	} {
		simulate(t, name, armsim.Options{}, func(t *testing.T, r *rig) {
			r.failNext(2, c.fault)
			start := time.Now()
			r.web()
			equal(t, "time", time.Since(start), c.took)
			equal(t, "waits", len(r.waited), 2)
			contains(t, r.waited[0], c.why)
		})
	}
}

func TestReadsGiveUp(t *testing.T) {
	for name, c := range map[string]struct {
		fault armsim.Fault
		tries int
		kind  error
		want  string
	}{
		"always busy":     {fault: armsim.Fault{Status: 500}, tries: readTries, kind: nsg.ErrBusy, want: "500"},
		"a day's pause":   {fault: armsim.Fault{Status: 429, RetryAfter: 24 * time.Hour}, tries: 1, kind: nsg.ErrBusy, want: "24h"},
		"forbidden":       {fault: armsim.Fault{Status: 403, Code: "AuthorizationFailed"}, tries: 1, want: "networkSecurityGroups/read"},
		"wrong tenant":    {fault: armsim.Fault{Status: 401, Code: "InvalidAuthenticationTokenTenant"}, tries: 1, want: "ARM_TENANT_ID"},
		"no registration": {fault: armsim.Fault{Status: 409, Code: "MissingSubscriptionRegistration"}, tries: 1, want: "check the subscription"},
		"escape codes":    {fault: armsim.Fault{Status: 400, Code: "Bad", Message: "a\x1b[2J\r\nb"}, tries: 1, want: "Bad: a [2J b"},
	} {
		simulate(t, name, armsim.Options{}, func(t *testing.T, r *rig) {
			r.failNext(100, c.fault)
			_, err := r.Group(t.Context(), web)
			wantError(t, err, c.kind, c.want)
			equal(t, "requests", len(r.sim.Requests()), c.tries)
		})
	}
	simulate(t, "deadline while waiting", armsim.Options{}, func(t *testing.T, r *rig) {
		r.failNext(1, armsim.Fault{Status: 429, RetryAfter: time.Minute})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := r.Group(ctx, web)
		wantError(t, err, context.DeadlineExceeded)
	})
}

func TestUntrustedCertificateIsNotRetried(t *testing.T) {
	server := httptest.NewUnstartedServer(armsim.New(armsim.Options{}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	_, err := NewClient(t.Context(), Options{
		Getenv:    vars{"ARM_METADATA_HOSTNAME": server.Listener.Addr().String()}.get,
		Transport: &http.Transport{},
		Waiting:   func(reason string) { t.Errorf("retried: %s", reason) },
	})
	wantError(t, err, nil, "certificate", "SSL_CERT_FILE")
}

func TestGroups(t *testing.T) {
	simulate(t, "pages", armsim.Options{PageSize: 2}, func(t *testing.T, r *rig) {
		for _, name := range []string{"x", "y", "z"} {
			r.put(groupJSON(nsg.ID{Subscription: "sub", ResourceGroup: "grüße (1)", Name: name}, "a"))
		}
		all, err := r.Groups(t.Context(), "sub", "")
		must(t, err)
		equal(t, "subscription", groupNames(all), []string{"web", "x", "y", "z"})
		equal(t, "requests", len(r.sim.Requests()), 2)
		some, err := r.Groups(t.Context(), "sub", "grüße (1)")
		must(t, err)
		equal(t, "resource group", groupNames(some), []string{"x", "y", "z"})
		_, err = r.Groups(t.Context(), "sub", "typo")
		wantError(t, err, nsg.ErrNotFound, "ResourceGroupNotFound")
	})
	for link, want := range map[string]string{
		"https://other.invalid/next?sig=signed":               "only for https://management.azure.com",
		"https://management.azure.com:8443/next":              "only for",
		"http://management.azure.com/next":                    "only for",
		"https://management.azure.com@other.invalid/next":     "only for",
		"/next?sig=signed":                                    "not a URL",
		"https://management.azure.com/same?api-version=again": "never end",
	} {
		simulate(t, "nextLink "+link, armsim.Options{}, func(t *testing.T, r *rig) {
			r.front = func(req *http.Request) (*http.Response, error) {
				return respond(req, 200, fmt.Sprintf(`{"value":[%s],"nextLink":%q}`, groupJSON(web), link))
			}
			groups, err := r.Groups(t.Context(), "sub", "")
			wantError(t, err, nil, want)
			if groups != nil || strings.Contains(err.Error(), "signed") {
				t.Errorf("got %d groups and %q", len(groups), err)
			}
		})
	}
}

func TestLocks(t *testing.T) {
	simulate(t, "by scope", armsim.Options{PageSize: 2}, func(t *testing.T, r *rig) {
		var all []string
		want := map[string]string{}
		for scope, counts := range map[string]bool{
			"/subscriptions/sub":                   true,
			"/subscriptions/SUB/resourcegroups/RG": true,
			web.String():                           true,
			web.String() + "/securityRules/a":      true,
			web.String() + "2":                     false,
			"/subscriptions/sub/resourceGroups/r":  false,
			"/subscriptions/sub/resourceGroups/rg/providers/Microsoft.Compute/disks/web": false,
		} {
			id := scope + "/providers/Microsoft.Authorization/locks/keep"
			lock := fmt.Sprintf(`{"id":%q,"properties":{"level":"CanNotDelete"}}`, id)
			r.put(lock)
			all = append(all, lock)
			if counts {
				want[id] = "CanNotDelete"
			}
		}
		unfiltered := func(req *http.Request) (*http.Response, error) {
			return respond(req, 200, `{"value":[`+strings.Join(all, ",")+`]}`)
		}
		for _, r.front = range []roundTripFunc{nil, unfiltered} {
			locks, err := r.Locks(t.Context(), web)
			must(t, err)
			got := map[string]string{}
			for _, lock := range locks {
				got[lock.ID] += lock.Level
			}
			equal(t, "locks", got, want)
		}
	})
	for _, body := range []string{`{}`, `{"value":[{"name":"no id"}]}`} {
		simulate(t, body+" is not an empty list", armsim.Options{}, func(t *testing.T, r *rig) {
			r.front = func(req *http.Request) (*http.Response, error) { return respond(req, 200, body) }
			_, err := r.Locks(t.Context(), web)
			wantError(t, err, nil, "not understood")
		})
	}
}

func TestMissingResourceGroupIsToldFromAnUnreadableSubscription(t *testing.T) {
	simulate(t, "list", armsim.Options{}, func(t *testing.T, r *rig) {
		_, err := r.Groups(t.Context(), "sub", "absent")
		wantError(t, err, nsg.ErrNotFound)
		equal(t, "no resource group", errors.Is(err, nsg.ErrNoResourceGroup), true)

		for _, fault := range []armsim.Fault{{Status: 404, Code: "SubscriptionNotFound"}, {Status: 403, Code: "AuthorizationFailed"}} {
			r.failNext(1, fault)
			_, err := r.Groups(t.Context(), "sub", "absent")
			equal(t, "a failure of its own: "+fault.Code, err != nil && !errors.Is(err, nsg.ErrNoResourceGroup), true)
		}
	})
}

func TestAKSGroups(t *testing.T) {
	const (
		cluster = "/subscriptions/sub/resourcegroups/rg/providers/Microsoft.ContainerService/managedClusters/k8s"
		subnets = "/subscriptions/hub/resourceGroups/net/providers/Microsoft.Network/virtualNetworks/v/subnets/"
	)
	simulate(t, "nodes and subnets", armsim.Options{}, func(t *testing.T, r *rig) {
		nodes := nsg.ID{Subscription: "sub", ResourceGroup: "MC_rg", Name: "nodes"}
		r.put(groupJSON(nodes))
		r.put(fmt.Sprintf(`{"id":%q,"properties":{"nodeResourceGroup":"MC_rg","agentPoolProfiles":[{},`+
			`{"vnetSubnetID":"%[2]sa"},{"vnetSubnetID":"%[2]sA"},{"vnetSubnetID":"%[2]sb"},{"vnetSubnetID":"%[2]sbare","podSubnetID":"%[2]spods"}]}}`, cluster, subnets))
		r.put(fmt.Sprintf(`{"id":"%sa","properties":{"networkSecurityGroup":{"id":%q}}}`, subnets, web))
		r.put(fmt.Sprintf(`{"id":"%sb","properties":{"networkSecurityGroup":{"id":%q}}}`, subnets, nodes.Key()))
		r.put(fmt.Sprintf(`{"id":"%sbare","properties":{}}`, subnets))
		pods := nsg.ID{Subscription: "hub", ResourceGroup: "net", Name: "pods"}
		r.put(groupJSON(pods))
		r.put(fmt.Sprintf(`{"id":"%spods","properties":{"networkSecurityGroup":{"id":%q}}}`, subnets, pods))
		groups, err := r.AKSGroups(t.Context(), cluster)
		must(t, err)
		equal(t, "groups", groupNames(groups), []string{"nodes", "pods", "web"})
		equal(t, "requests", len(r.sim.Requests()), 8)

		for _, id := range []string{"", "k8s", web.String(), cluster + "/agentPools/p", strings.TrimSuffix(cluster, "/k8s")} {
			_, err := r.AKSGroups(t.Context(), id)
			wantError(t, err, nil, "not the id of an AKS cluster")
		}
	})
}
