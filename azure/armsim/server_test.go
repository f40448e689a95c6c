package armsim_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/fake"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v12"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
)

func clientOptions(endpoint string, client *http.Client) azcore.ClientOptions {
	return azcore.ClientOptions{Transport: client, Cloud: cloud.Configuration{
		ActiveDirectoryAuthorityHost: endpoint,
		Services:                     map[cloud.ServiceName]cloud.ServiceConfiguration{cloud.ResourceManager: {Endpoint: endpoint, Audience: endpoint}},
	}}
}

// deleteWithSDK deletes the rule a and waits for the operation.
func deleteWithSDK(ctx context.Context, credential azcore.TokenCredential, opts azcore.ClientOptions) error {
	client, err := armnetwork.NewSecurityRulesClient("s1", credential, &arm.ClientOptions{ClientOptions: opts})
	if err != nil {
		return err
	}
	poller, err := client.BeginDelete(ctx, "rg", "nsg", "a", nil)
	if err != nil {
		return err
	}
	_, err = poller.PollUntilDone(ctx, nil)
	return err
}

// writeStatuses returns the status of each write in the log.
func (s sim) writeStatuses() (statuses []int) {
	for _, r := range s.Requests() {
		if r.IsWrite() {
			statuses = append(statuses, r.Status)
		}
	}
	return statuses
}

// failFirstWrite injects a fault into one write.
func (s sim) failFirstWrite(fault armsim.Fault) {
	s.Intercept(func(r armsim.Request) armsim.Fault {
		if !r.IsWrite() {
			s.t.Errorf("intercepted %s %s before the first write", r.Method, r.Path)
		}
		s.Intercept(nil)
		return fault
	})
}

func TestSDKInProcess(t *testing.T) {
	for _, tc := range []struct {
		fault               armsim.Fault
		code, writes, rules string
		atLeast             time.Duration
	}{
		{fault: armsim.Fault{}, writes: "[202]", rules: "b", atLeast: 3 * time.Second},
		{fault: armsim.Fault{Status: 429, RetryAfter: 20 * time.Second}, writes: "[429 202]", rules: "b", atLeast: 23 * time.Second},
		{fault: armsim.Fault{Status: 403, Code: "AuthorizationFailed"}, code: "AuthorizationFailed", writes: "[403]", rules: "a b", atLeast: 0},
		{fault: armsim.Fault{LoseReply: true}, writes: "[202 202]", rules: "b", atLeast: 3 * time.Second},
		{fault: armsim.Fault{Cancel: true}, code: "Canceled", writes: "[202]", rules: "a b", atLeast: 3 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := newSim(t, armsim.Options{OperationTime: 3 * time.Second, RetryAfter: time.Second})
			s.failFirstWrite(tc.fault)
			what, start := fmt.Sprintf("%+v", tc.fault), time.Now()
			err := deleteWithSDK(t.Context(), &fake.TokenCredential{}, clientOptions(origin, &http.Client{Transport: s}))
			refusal := new(azcore.ResponseError)
			if err != nil && !errors.As(err, &refusal) {
				t.Fatal(err)
			}
			s.want(what, refusal.ErrorCode, tc.code)
			s.want(what, s.writeStatuses(), tc.writes)
			s.want(what, s.rules(), tc.rules)
			if took := time.Since(start); took < tc.atLeast {
				t.Errorf("%s: took %v of fake time, want at least %v", what, took, tc.atLeast)
			}
		})
	}
}

func TestSDKOverHTTPS(t *testing.T) {
	s := newSim(t, armsim.Options{})
	server := httptest.NewTLSServer(s)
	defer server.Close()
	opts := clientOptions(server.URL, server.Client())
	opts.Retry = policy.RetryOptions{RetryDelay: time.Millisecond}
	credential, err := azidentity.NewClientSecretCredential("tenant", "client", "secret",
		&azidentity.ClientSecretCredentialOptions{ClientOptions: opts, DisableInstanceDiscovery: true})
	if err != nil {
		t.Fatal(err)
	}
	s.failFirstWrite(armsim.Fault{LoseReply: true})
	if err := deleteWithSDK(t.Context(), credential, opts); err != nil {
		t.Fatal(err)
	}
	s.want("writes", s.writeStatuses(), "[202 204]")
	s.want("rules", s.rules(), "b")
}

func TestGateway(t *testing.T) {
	s := newSim(t, armsim.Options{})
	s.want("no token", s.do("DELETE", ruleID("a"), "", "Authorization", "Bearer "), "401 AuthenticationFailed")
	s.want("no api-version", s.get(origin+groupID), "400 MissingApiVersionParameter")
	s.want("root", s.get("/"), "400 NotSimulated")
	s.want("registration", s.do("POST", subscription+"/providers/Microsoft.Network/register", ""), "400 NotSimulated")
	s.want("graph", s.do("POST", graph, `{"query":"resources"}`), "200")
	s.want("writes", s.writeStatuses(), "[401 400]")
	s.want("rules", s.rules(), "a b")
	if a, b := s.get(groupID).header.Get("x-ms-request-id"), s.get("/").header.Get("x-ms-request-id"); a == "" || b == "" || a == b {
		t.Errorf("want distinct request ids, got %q and %q", a, b)
	}
}

func TestOneOfRacingWritersWins(t *testing.T) {
	s := newSim(t, armsim.Options{})
	etag := s.get(groupID).Etag
	var wg sync.WaitGroup
	for i := range 20 {
		name := fmt.Sprint("r", i)
		wg.Go(func() { s.do("PUT", ruleID(name), ruleJSON(name, 200+i, ""), "If-Match", etag) })
	}
	wg.Wait()
	s.want("rules", len(s.get(groupID).Properties.SecurityRules), "3")
}
