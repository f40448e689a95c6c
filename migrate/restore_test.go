package migrate_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

func TestRestoreNeverOverwrites(t *testing.T) {
	for taken, want := range map[string]string{
		"JOIN 300 allow 1":  "name-conflict(join)",
		"other 105 allow 1": "priority-conflict(join other)",
	} {
		bothWays(t, want, slowAzure, func(t *testing.T, c *cloud) {
			c.clean(t.Context())
			c.putRule(taken)
			before := len(c.writes())
			same(t, "verdict", verdictLine(c.restore(t.Context())), "refused "+want)
			same(t, "writes", len(c.writes()), before)
			same(t, "the others", words(c.restore(t.Context(), "K*").Restored), "kubernetes konnectivity")
		})
	}
	bothWays(t, "taken just before the write", slowAzure, func(t *testing.T, c *cloud) {
		c.clean(t.Context())
		var want holdings
		c.beforeWrite(1, func() { c.putRule("kubernetes 300 allow 1"); want = c.holdings() })
		same(t, "result", resultLine(c.restore(t.Context())), "refused name-conflict(kubernetes) 0/8/0")
		c.expect(want)
	})
}

func TestRestorePlan(t *testing.T) {
	onCloud(t, "", slowAzure, false, func(t *testing.T, c *cloud) {
		c.clean(t.Context())
		c.putRule("konnectivity 103 allow 8132")
		c.putRule("outbound 200 allow 1 dir=Outbound")
		g := c.restorePlan(t.Context(), "konnectivity", "nodeports").Groups[0]
		same(t, "plan", verdictLine(g)+" "+statusLine(g), "planned konnectivity:present nodeports:missing managed=0")
		same(t, "traffic", g.Traffic[0].Effect, nsg.EffectOpens)

		_, err := migrate.NewRestorePlan(t.Context(), c.client, c.backups(), []string{"join", "join-new"})
		mentions(t, fmt.Sprint(err, nsg.Hint(err)), `"join-new" matches no deleted rule`, "nodeports")

		noError(t, c.Delete(demoID.String()))
		same(t, "without the group", c.restore(t.Context()).Outcome, migrate.Failed)
	})
}

func TestRestoreTakesTheLatestBackup(t *testing.T) {
	onCloud(t, "", slowAzure, false, func(t *testing.T, c *cloud) {
		c.clean(t.Context())
		c.putRule("konnectivity 1000 allow 8132")
		c.clean(t.Context())
		same(t, "result", resultLine(c.restore(t.Context())), "done 8/0/0")
		mentions(t, c.holdings()["konnectivity"], `"priority":1000`)
	})
}

func TestRestoreUndoesADeleteInFlight(t *testing.T) {
	bothWays(t, "", slowAzure, func(t *testing.T, c *cloud) {
		original := c.holdings()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second/2)
		defer cancel()
		inFlight := c.clean(ctx).InFlight
		same(t, "restored", len(c.restore(t.Context()).Restored), len(inFlight))
		time.Sleep(time.Minute)
		c.expect(original)
	})
}

func TestRestoreReportsARuleThatCameAndWent(t *testing.T) {
	onCloud(t, "", armsim.Options{}, false, func(t *testing.T, c *cloud) {
		c.clean(t.Context())
		p := c.restorePlan(t.Context())
		c.putRule("nodeports 200 allow 30000-32767")
		c.beforeWrite(2, func() { c.deleteRule("nodeports") })
		migrate.Restore(t.Context(), c.client, p, c.opts)
		same(t, "restored", words(p.Groups[0].Restored), restoreOrder)
	})
}

func TestRestoreKeepsADescription(t *testing.T) {
	bothWays(t, "", armsim.Options{}, func(t *testing.T, c *cloud) {
		c.put(strings.Replace(armRule(demoID, "join 105 allow 30090"), `"novel"`, `"description":"caf\u00e9 <&> \"\n","novel"`, 1))
		original := c.holdings()
		c.clean(t.Context())
		same(t, "result", resultLine(c.restore(t.Context())), "done 8/0/0")
		c.expect(original)
	})
}

func TestRestoreTakesNoCleanup(t *testing.T) {
	onCloud(t, "fails aloud", slowAzure, false, func(t *testing.T, c *cloud) {
		plan := c.plan(allEight)
		migrate.Restore(t.Context(), nil, plan, migrate.WriteOptions{})
		same(t, "result", string(plan.Groups[0].Outcome)+": "+plan.Groups[0].Error, "failed: the plan restores nothing; one from NewPlan is for Apply")
	})
}
