package migrate_test

import (
	"testing"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate"
)

// Where Azure ignores If-Match on one rule, another writer can get in just before the last delete.
func TestFinalReadChecksTraffic(t *testing.T) {
	for _, test := range []struct {
		name   string
		live   specs
		change func(*cloud)
		want   string
	}{
		{
			name: "the undeclared cover goes", live: specs{"old 100 allow 80", "cover 200 allow 80"},
			change: func(c *cloud) { c.deleteRule("cover") }, want: "failed stale-plan(old) 1/0/0",
		},
		{
			name: "an Allow gets ahead of the covering Deny", live: specs{"old 100 deny 80", "cover 200 deny 80"},
			change: func(c *cloud) { c.putRule("open 150 allow 80") }, want: "failed stale-plan(old) 1/0/0",
		},
		{
			name: "an unrelated rule arrives", live: specs{"old 100 allow 80", "cover 200 allow 80"},
			change: func(c *cloud) { c.putRule("other 150 deny 81") }, want: "done 1/0/0",
		},
	} {
		onCloud(t, test.name, armsim.Options{IgnoreIfMatchOnRules: true}, false, func(t *testing.T, c *cloud) {
			c.put(armGroup(demoID, test.live))
			plan := c.plan("legacy=old")
			c.beforeWrite(1, func() { test.change(c) })
			g := c.apply(t.Context(), plan)
			same(t, "result", resultLine(g), test.want)
			if g.Outcome == migrate.Failed {
				mentions(t, prose(g), "has changed traffic that the dry run did not show", "Restore the backup")
			}
		})
	}
}
