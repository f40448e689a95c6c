package conformance

import (
	"context"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
)

var ownGroup = regexp.MustCompile(`^` + simulatedScope + `/providers/Microsoft.Network/networkSecurityGroups/nsgtidy-\w{10}-\d+`)

// leftovers returns the groups that the suite wrote to and that still exist.
// A write to anything else fails the test.
func leftovers(t *testing.T, sim *armsim.Server) (left []string) {
	t.Helper()
	for _, r := range sim.Requests() {
		group := ownGroup.FindString(r.Path)
		if r.IsWrite() && group == "" {
			t.Errorf("the suite sent %s %s", r.Method, r.Path)
		}
		if _, exists := sim.Get(group); exists && !slices.Contains(left, group) {
			left = append(left, group)
		}
	}
	return left
}

func writes(sim *armsim.Server) int {
	return len(slices.DeleteFunc(sim.Requests(), func(r armsim.Request) bool { return !r.IsWrite() }))
}

func TestTableShowsEachDifference(t *testing.T) {
	expected := simulatedAnswers(t, likelyAzure)
	for name, tc := range map[string]struct {
		change func(*armsim.Options)
		differ []string
	}{
		"none": {change: func(*armsim.Options) {}},
		"If-Match on rules": {
			change: func(o *armsim.Options) { o.IgnoreIfMatchOnRules = true },
			differ: []string{"rule DELETE, stale If-Match", "rule PUT, stale If-Match", "rule PUT, If-None-Match, name taken"},
		},
		"If-Match elsewhere": {
			change: func(o *armsim.Options) { o.IgnoreIfMatchOnGet, o.IgnoreIfMatchOnDeleted = true, true },
			differ: []string{"NSG PUT, If-Match, NSG deleted", "NSG GET, stale If-Match", "poll with the write's If-Match"},
		},
		"deletions": {
			change: func(o *armsim.Options) {
				o.MissingRuleStatus, o.RetryAfter, o.HideDeleting, o.BusyStatus = http.StatusNotFound, 0, true, http.StatusConflict
			},
			differ: []string{"DELETE of a missing rule", "Retry-After", "GET of a rule during", "rule PUT during"},
		},
		"omissions": {
			change: func(o *armsim.Options) { o.KeepOmitted = true },
			differ: []string{"NSG PUT without securityRules", "NSG PUT without tags", "NSG PUT without flushConnection"},
		},
	} {
		opts := likelyAzure
		tc.change(&opts)
		text := table(simulatedAnswers(t, opts), expected)
		lines := strings.Split(text, "\n")
		if want := fmt.Sprintf("differ on %d of %d questions, and 0 got", len(tc.differ), len(questions)); !strings.Contains(lines[0], want) {
			t.Fatalf("%s: want %q in:\n%s", name, want, text)
		}
		for i, question := range tc.differ {
			if row := lines[3+i]; !strings.HasPrefix(row, question) || strings.HasSuffix(row, "the same") {
				t.Errorf("%s: want a difference on %q, got %q", name, question, row)
			}
		}
		if id := regexp.MustCompile(`[0-9a-f]{8}-|trial-rg|nsgtidy-|/subscriptions`).FindString(text); id != "" {
			t.Errorf("%s: %q is in:\n%s", name, id, text)
		}
	}
}

func TestRefusesAResourceGroupThatIsNotEmpty(t *testing.T) {
	for _, tc := range []struct{ resourceGroup, holds, want string }{
		{resourceGroup: "trial-rg", holds: "Microsoft.Network/networkSecurityGroups/web", want: "is not empty"},
		{resourceGroup: "trial-rg", holds: "Microsoft.ContainerService/managedClusters/shop", want: "is not empty"},
		{resourceGroup: "other-rg", holds: "Microsoft.Network/networkSecurityGroups/web", want: "ResourceGroupNotFound"},
	} {
		sim := newSimulator(t, likelyAzure)
		if err := sim.Put([]byte(`{"id":"` + simulatedScope + "/providers/" + tc.holds + `"}`)); err != nil {
			t.Fatal(err)
		}
		if _, err := simulate(t.Context(), sim, tc.resourceGroup); !strings.Contains(fmt.Sprint(err), tc.want) || writes(sim) > 0 {
			t.Errorf("%+v: got %v after %d writes", tc, err, writes(sim))
		}
	}
}

func TestTidiesUpAfterAFailure(t *testing.T) {
	// A fault is given each write, with its number.
	type fault func(n int32, r armsim.Request, interrupt func()) armsim.Fault
	isGroupDeletion := func(r armsim.Request) bool {
		return r.Method == http.MethodDelete && ownGroup.FindString(r.Path) == r.Path
	}
	for name, tc := range map[string]struct {
		fault fault
		want  string
		left  int
	}{
		"a lost reply to a creation": {fault: func(n int32, _ armsim.Request, _ func()) armsim.Fault {
			return armsim.Fault{LoseReply: n == 1}
		}, want: "connection lost", left: 0},
		"deletions have no effect": {fault: func(_ int32, r armsim.Request, _ func()) armsim.Fault {
			return armsim.Fault{NoEffect: r.Method == http.MethodDelete && !isGroupDeletion(r)}
		}, want: "the cleanup ended as failed", left: 0},
		"Ctrl-C": {fault: func(n int32, _ armsim.Request, interrupt func()) armsim.Fault {
			if n == 15 {
				interrupt()
			}
			return armsim.Fault{}
		}, want: "canceled", left: 0},
		"one group cannot be removed": {fault: func(_ int32, r armsim.Request, _ func()) armsim.Fault {
			if isGroupDeletion(r) && strings.HasSuffix(r.Path, "-3") {
				return armsim.Fault{Status: http.StatusConflict, Code: "ScopeLocked"}
			}
			return armsim.Fault{}
		}, want: "az network nsg delete -g trial-rg -n nsgtidy-", left: 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			// A group that is being written refuses its deletion at first.
			opts := likelyAzure
			opts.BusyStatus = http.StatusConflict
			sim := newSimulator(t, opts)
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			var count atomic.Int32
			sim.Intercept(func(r armsim.Request) armsim.Fault {
				if !r.IsWrite() {
					return armsim.Fault{}
				}
				return tc.fault(count.Add(1), r, interrupt)
			})
			_, err := simulate(ctx, sim, "trial-rg")
			if left := leftovers(t, sim); !strings.Contains(fmt.Sprint(err), tc.want) || len(left) != tc.left {
				t.Errorf("%s: got %v, and left %v", name, err, left)
			}
		})
	}
}

// This runs TestLive as its users do, with a simulator on loopback for its
// cloud. The process inherits no variable, so it can find no other.
func TestLiveOnLoopback(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only on Linux does SSL_CERT_FILE replace the system's roots")
	}
	sim, home := newSimulator(t, armsim.Options{}), t.TempDir()
	server := httptest.NewTLSServer(sim)
	defer server.Close()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("the suite tried to reach %s, which is not the simulator", r.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	defer proxy.Close()
	roots := filepath.Join(home, "ca.pem")
	if err := os.WriteFile(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestLive$", "-test.timeout=30m")
	cmd.Env = []string{
		liveVariable + "=trial-rg", "HOME=" + home, "PATH=" + home, "TMPDIR=" + home,
		"SSL_CERT_FILE=" + roots, "SSL_CERT_DIR=" + home, "HTTP_PROXY=" + proxy.URL, "HTTPS_PROXY=" + proxy.URL,
		"ARM_METADATA_HOSTNAME=" + server.Listener.Addr().String(), "ARM_SUBSCRIPTION_ID=" + simulatedSubscription,
		"ARM_TENANT_ID=00000000-0000-0000-0000-000000000002", "ARM_CLIENT_ID=00000000-0000-0000-0000-000000000003",
		"ARM_CLIENT_SECRET=simulated", "ARM_USE_CLI=false", "ARM_USE_MSI=false", "ARM_USE_OIDC=false",
	}
	out, err := cmd.CombinedOutput()
	t.Logf("\n%s", out)
	row := regexp.MustCompile(`(?m)^rule DELETE, stale If-Match +412 PreconditionFailed; rules: a b +the same$`)
	if left := leftovers(t, sim); err != nil || !row.Match(out) || len(left) > 0 {
		t.Errorf("got %v, and left %v", err, left)
	}
}
