package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
)

func TestAFailureOfEveryRequestIsSaidOnce(t *testing.T) {
	for _, fault := range []armsim.Fault{
		{Status: 401, Code: "InvalidAuthenticationToken"},
		{Status: 429, Code: "TooManyRequests", RetryAfter: time.Hour},
	} {
		t.Run(fault.Code, func(t *testing.T) {
			t.Parallel()
			c := newCloud(t, armsim.Options{})
			c.Intercept(func(armsim.Request) armsim.Fault { return fault })
			byID, bySubscription := []string{"audit"}, []string{"audit", "--all"}
			for i := range 500 {
				subscription := fmt.Sprintf("%08d%s", i, subscriptionID[8:])
				byID = append(byID, "--ids", strings.Replace(demoGroupID, subscriptionID, subscription, 1))
				bySubscription = append(bySubscription, "--subscription", subscription)
			}
			for _, args := range [][]string{byID, bySubscription, append(bySubscription, "--graph")} {
				before := len(c.armRequests())
				r := c.nsgtidy("", args...).exits(1)
				wantEqual(t, strings.Count(r.stdout+r.stderr, fault.Code), 1)
				if n := len(c.armRequests()) - before; n > 8 {
					t.Errorf("%d requests, more than run side by side", n)
				}
			}
		})
	}
}

func TestATokenExpiresInTheMiddleOfACleanup(t *testing.T) {
	c, dir := upgraded(t, armsim.Options{})
	var writes atomic.Int32
	c.Intercept(func(r armsim.Request) armsim.Fault {
		if r.IsWrite() && writes.Add(1) == 3 {
			return armsim.Fault{Status: 401, Code: "ExpiredAuthenticationToken"}
		}
		return armsim.Fault{}
	})
	c.cleanCluster(dir, "--yes").exits(0)
	wantEqual(t, c.rules(demoGroupID), newRules)
}

func TestACleanupWithoutMFA(t *testing.T) {
	c, dir := upgraded(t, armsim.Options{})
	c.Intercept(func(r armsim.Request) armsim.Fault {
		if r.IsWrite() {
			return armsim.Fault{Status: 401, Code: "RequestDisallowedByAzure"}
		}
		return armsim.Fault{}
	})
	wantText(t, c.cleanCluster(dir, "--yes", "-o", "json").exits(1).group(t).Hint, "MFA", "az login --tenant "+tenantID)
	wantEqual(t, len(c.writes()), 1)
}

func TestTheGroupsSubscriptionPicksTheAccountOfTheCLI(t *testing.T) {
	c, dir := upgraded(t, armsim.Options{})
	const other = "00000000-0000-0000-0000-000000000009"
	otherGroupID := c.copyGroup("upgraded", other, "demo-rg", "other")
	bin := t.TempDir()
	writeScript(t, filepath.Join(bin, "az"), `for last; do :; done; echo "{\"accessToken\":\"for-$last\",\"expires_on\":4000000000}"`)
	c.Intercept(func(r armsim.Request) armsim.Fault {
		if r.Header.Get("Authorization") != "Bearer for-"+strings.Split(r.Path, "/")[2] {
			return armsim.Fault{Status: 401, Code: "InvalidAuthenticationTokenTenant"}
		}
		return armsim.Fault{}
	})
	run := func(code int, args ...string) result {
		return c.nsgtidy(dir, append(args, "-o", "json")...).withEnv("PATH="+bin, "ARM_SUBSCRIPTION_ID=usual",
			"ARM_USE_CLI", "ARM_TENANT_ID", "ARM_CLIENT_ID", "ARM_CLIENT_SECRET").exits(code)
	}
	wantEqual(t, len(run(0, "audit", "--fail-on", "none", "--ids", demoGroupID, "--ids", otherGroupID).report(t).Groups), 2)
	run(0, "audit", "--fail-on", "none", "--all", "--subscription", other)
	run(0, "clean", "--terraform", "terraform.tfstate", "--duplicates", "--dry-run", "--save-plan", "plan.json")
	backup := run(0, "clean", "--saved-plan", "plan.json", "--yes").group(t).Backup
	wantEqual(t, len(run(0, "restore", backup, "--yes").group(t).Restored), 6)
}
