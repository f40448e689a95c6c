package migrate_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate"
)

func TestWritesUnderEverySetting(t *testing.T) {
	const s = time.Second
	for name, opts := range map[string]armsim.Options{
		"instant":                {},
		"no Retry-After":         {OperationTime: 3 * s},
		"Retry-After 10":         {OperationTime: 3 * s, RetryAfter: 10 * s},
		"PageSize":               {PageSize: 1},
		"IgnoreIfMatchOnRules":   {OperationTime: s, IgnoreIfMatchOnRules: true},
		"IgnoreIfMatchOnGet":     {OperationTime: s, IgnoreIfMatchOnGet: true},
		"IgnoreIfMatchOnDeleted": {OperationTime: s, IgnoreIfMatchOnDeleted: true},
		"HideDeleting":           {OperationTime: s, HideDeleting: true},
		"BusyStatus 409":         {OperationTime: s, BusyStatus: 409},
		"BusyStatus 429":         {OperationTime: s, BusyStatus: 429},
		"Supersede":              {OperationTime: s, Supersede: true},
		"DenyPolling":            {OperationTime: 3 * s, DenyPolling: true, HideDeleting: true, Supersede: true},
		"KeepOmitted":            {KeepOmitted: true},
	} {
		everyTask(t, name, opts, func(t *testing.T, k task) {
			start, want := time.Now(), k.order
			if k.opts.Atomic {
				want = []string{demoID.Name}
			}
			k.expectDone(k.run(t.Context()))
			same(t, "time on the fake clock", time.Since(start), time.Duration(len(want))*max(opts.OperationTime, opts.RetryAfter))
			same(t, "second run", resultLine(k.run(t.Context())), "unchanged 0/0/0")
			same(t, "writes", words(k.writes()), words(want))
		})
	}
}

func TestPassingFaults(t *testing.T) {
	effective := slowAzure
	effective.CanceledTakesEffect = true
	hidden := slowAzure
	hidden.HideDeleting = true
	for _, c := range []struct {
		name    string
		opts    armsim.Options
		fault   armsim.Fault
		says    string
		repeats int
	}{
		{name: "429", opts: slowAzure, fault: armsim.Fault{Status: 429, Code: "TooManyRequests", RetryAfter: 90 * time.Second}, says: "waiting 1m30s", repeats: 1},
		{name: "409", opts: slowAzure, fault: armsim.Fault{Status: 409, Code: "AnotherOperationInProgress"}, says: "AnotherOperationInProgress", repeats: 1},
		{name: "503", opts: slowAzure, fault: armsim.Fault{Status: 503, Code: "ServiceUnavailable"}, says: "503", repeats: 1},
		{name: "412", opts: slowAzure, fault: armsim.Fault{Status: 412, Code: "PreconditionFailed"}, says: "someone else", repeats: 1},
		{name: "canceled", opts: slowAzure, fault: armsim.Fault{Cancel: true}, says: "Canceled", repeats: 1},
		{name: "canceled but effective", opts: effective, fault: armsim.Fault{Cancel: true}, says: "Canceled", repeats: 0},
		{name: "lost reply", opts: slowAzure, fault: armsim.Fault{LoseReply: true}, says: "still Updating", repeats: 0},
		{name: "lost reply, hidden, then canceled", opts: hidden, fault: armsim.Fault{LoseReply: true, Cancel: true}, says: "still Updating", repeats: 1},
		{name: "no effect", opts: slowAzure, fault: armsim.Fault{NoEffect: true}, says: "does not show it", repeats: 1},
		{name: "no effect, unwatched", opts: armsim.Options{DenyPolling: true}, fault: armsim.Fault{NoEffect: true}, says: "watching the NSG itself", repeats: 1},
	} {
		everyTask(t, c.name, c.opts, func(t *testing.T, k task) {
			k.onWrite(func(n int) armsim.Fault {
				if n == k.halfway() {
					return c.fault
				}
				return armsim.Fault{}
			})
			start := time.Now()
			k.expectDone(k.run(t.Context()))
			mentions(t, k.progress(), c.says)
			same(t, "waited as asked", time.Since(start) >= c.fault.RetryAfter, true)
			same(t, "repeated writes", len(k.writes())-len(slices.Compact(k.writes())), c.repeats)
		})
	}
}

func TestLastingFaults(t *testing.T) {
	final := func(status int, code string) armsim.Fault { return armsim.Fault{Status: status, Code: code} }
	for _, c := range []struct {
		fault armsim.Fault
		tries int
		says  string
	}{
		{fault: final(403, "AuthorizationFailed"), tries: 1, says: "a role with Microsoft.Network/networkSecurityGroups/"},
		{fault: final(409, "ScopeLocked"), tries: 1, says: "management lock"},
		{fault: final(403, "RequestDisallowedByPolicy"), tries: 1, says: "Azure Policy"},
		{fault: final(400, "NetworkSecurityGroupNotCompliantForAzureBastionSubnet"), tries: 1, says: "Bastion"},
		{fault: final(500, "InternalServerError"), tries: 12, says: "less busy"},
		{fault: final(412, "PreconditionFailed"), tries: 25, says: "fewer others"},
		{fault: armsim.Fault{NoEffect: true}, tries: 3, says: "does not show it"},
	} {
		everyTask(t, c.says, slowAzure, func(t *testing.T, k task) {
			k.onWrite(func(n int) armsim.Fault {
				if n >= k.halfway() {
					return c.fault
				}
				return armsim.Fault{}
			})
			g := k.run(t.Context())
			k.expectWritten(g, migrate.Failed, k.halfway()-1)
			mentions(t, prose(g), c.says)
			same(t, "writes", len(k.writes()), k.halfway()-1+c.tries)
			same(t, "rules touched", len(slices.Compact(k.writes())), k.halfway())
			same(t, "in flight", len(g.InFlight) > 0, c.fault.Status == 500)
		})
	}
	onCloud(t, "DeleteHasNoEffect", armsim.Options{DeleteHasNoEffect: true}, false, func(t *testing.T, c *cloud) {
		same(t, "result", resultLine(c.clean(t.Context())), "failed 0/8/0")
		same(t, "writes", words(c.writes()), "nodeports nodeports nodeports")
	})
}

func TestReadsFailAfterAWrite(t *testing.T) {
	everyTask(t, "", slowAzure, func(t *testing.T, k task) {
		k.Intercept(func(r armsim.Request) armsim.Fault {
			if !r.IsWrite() && len(k.writes()) > 0 {
				return armsim.Fault{Status: http.StatusForbidden, Code: "AuthorizationFailed"}
			}
			return armsim.Fault{}
		})
		want := "failed 0/8/1"
		if k.opts.Atomic {
			want = "failed 0/8/8"
		}
		same(t, "what was not seen is not claimed", resultLine(k.run(t.Context())), want)
	})
}

func TestWaitsForAGroupThatIsUpdating(t *testing.T) {
	everyTask(t, "for a while", armsim.Options{OperationTime: time.Minute, BusyStatus: 409}, func(t *testing.T, k task) {
		k.putRule(straySpec + " dir=Outbound")
		k.startDelete("stray")
		k.expectDone(k.run(t.Context()))
		same(t, "writes refused as busy", slices.ContainsFunc(k.Requests(), func(r armsim.Request) bool { return r.Status == 409 }), false)
	})
	everyTask(t, "for ever", armsim.Options{OperationTime: time.Hour}, func(t *testing.T, k task) {
		k.startDelete("join-new")
		g := k.run(t.Context())
		same(t, "outcome", g.Outcome, migrate.Failed)
		mentions(t, g.Error, "Updating for 15m")
		same(t, "writes", words(k.writes()), "join-new")
	})
}

// startDelete begins another writer's operation, and does not wait for it.
func (c *cloud) startDelete(name string) {
	r, err := http.NewRequest(http.MethodDelete, "https://arm.test"+demoID.String()+"/securityRules/"+name+"?api-version=2025-05-01", nil)
	noError(c.t, err)
	r.Header.Set("Authorization", "Bearer other")
	reply, err := c.RoundTrip(r)
	noError(c.t, err)
	noError(c.t, reply.Body.Close())
	same(c.t, "status", reply.StatusCode, http.StatusAccepted)
}

func TestUnrelatedRuleSurvives(t *testing.T) {
	for _, ignore := range []bool{false, true} {
		everyTask(t, fmt.Sprint("ignore If-Match ", ignore), armsim.Options{IgnoreIfMatchOnRules: ignore}, func(t *testing.T, k task) {
			k.beforeWrite(k.halfway(), func() { k.putRule(k8sSpec) })
			g := k.run(t.Context())
			k.deleteRule(specName(k8sSpec)) // fails if it is gone
			k.expectDone(g)
		})
	}
}

func TestLocks(t *testing.T) {
	subscription := "/subscriptions/" + demoID.Subscription
	for scope, covers := range map[string]bool{
		demoID.String(): true, subscription + "/resourceGroups/DEMO-RG": true, subscription: true,
		demoID.String() + "2": false, subscription + "/resourceGroups/demo": false,
	} {
		everyTask(t, scope[strings.LastIndex(scope, "/")+1:], slowAzure, func(t *testing.T, k task) {
			k.lock(scope)
			switch g := k.run(t.Context()); {
			case covers && k.opts.Atomic:
				same(t, "result", resultLine(g)+words(k.writes()), "refused locked() 0/8/0")
			case covers && k.order[0] == "nodeports":
				k.expectWritten(g, migrate.Failed, 0)
				mentions(t, g.Hint, "remove the management lock")
			default:
				k.expectDone(g)
			}
		})
	}
	onCloud(t, "unreadable", slowAzure, true, func(t *testing.T, c *cloud) {
		c.Intercept(func(armsim.Request) armsim.Fault { return armsim.Fault{Status: 403, Code: "AuthorizationFailed"} })
		p := c.plan(allEight)
		p.CheckLocks(t.Context(), c.client)
		same(t, "verdict", verdictLine(p.Groups[0]), "refused locked()")
		mentions(t, prose(p.Groups[0]), "Microsoft.Authorization/locks/read")
	})
	onCloud(t, "set before a second try", slowAzure, true, func(t *testing.T, c *cloud) {
		c.beforeWrite(1, func() { c.lock(subscription); c.putRule(k8sSpec) })
		same(t, "result", resultLine(c.clean(t.Context())), "refused locked() 0/8/0")
	})
}

func TestCancellation(t *testing.T) {
	everyTask(t, "during an operation", slowAzure, func(t *testing.T, k task) {
		ctx, cancel := context.WithCancelCause(t.Context())
		defer cancel(nil)
		k.beforeWrite(k.halfway(), func() { time.AfterFunc(time.Second/2, func() { cancel(errors.New("interrupt")) }) })
		g := k.run(ctx)
		done, sent := k.halfway()-1, k.halfway()
		same(t, "writes", len(k.writes()), sent)
		if k.opts.Atomic {
			sent = len(k.order)
		}
		same(t, "result", resultLine(g), fmt.Sprintf("failed %d/%d/%d", done, 8-done, sent-done))
		same(t, "error", g.Error, "stopped: interrupt")
		time.Sleep(time.Minute)
		k.expect(k.after(sent))
	})
	onCloud(t, "while the operation has ended unseen", armsim.Options{RetryAfter: time.Minute}, false, func(t *testing.T, c *cloud) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		same(t, "result", resultLine(c.clean(ctx)), "failed 1/7/0")
	})
	bothWays(t, "before the start", slowAzure, func(t *testing.T, c *cloud) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		same(t, "result", resultLine(c.clean(ctx))+words(c.writes()), "failed 0/8/0")
	})
}

// dying passes on a number of requests. It then ends the run, and lets nothing
// more through, as if the process had been killed.
type dying struct {
	http.RoundTripper
	left int
	kill context.CancelFunc
}

func (d *dying) RoundTrip(r *http.Request) (*http.Response, error) {
	if d.left--; d.left >= 0 {
		reply, err := d.RoundTripper.RoundTrip(r)
		if d.left > 0 || err != nil {
			return reply, err
		}
		_ = reply.Body.Close()
	}
	d.kill()
	return nil, context.Canceled
}

func TestAbandonedAtEachRequest(t *testing.T) {
	for _, hide := range []bool{false, true} {
		for n, more := 1, true; more; n++ {
			more = false
			opts := armsim.Options{OperationTime: time.Second, HideDeleting: hide, Supersede: true}
			everyTask(t, fmt.Sprint("hide ", hide, " request ", n), opts, func(t *testing.T, k task) {
				original, healthy := k.after(0), k.client
				ctx, kill := context.WithCancel(t.Context())
				defer kill()
				var err error
				k.client, err = connect(&dying{k.Server, n, kill})
				noError(t, err)
				k.run(ctx)
				more = more || ctx.Err() != nil

				k.client = healthy
				if g := k.run(t.Context()); g.Outcome != migrate.Done && g.Outcome != migrate.Unchanged {
					t.Errorf("the second run is %s: %s", g.Outcome, prose(g))
				}
				k.expect(k.after(8))
				if k.order[0] == "nodeports" {
					k.restore(t.Context())
					k.expect(original)
				}
			})
		}
	}
}
