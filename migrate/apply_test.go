package migrate_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// harmful are changes by others after which the cluster's plan must not go on.
var harmful = map[string]struct {
	change func(*cloud)
	says   string
}{
	"replacement deleted":      {change: func(c *cloud) { c.deleteRule("kubernetes-new") }, says: "is not in Azure"},
	"replacement narrowed":     {change: func(c *cloud) { c.putRule("kubernetes-new 110 allow 6443 from=10.0.0.1") }, says: "has drifted"},
	"Deny added":               {change: func(c *cloud) { c.putRule("block 108 deny 6443") }, says: `Azure evaluates "block" before`},
	"orphan edited":            {change: func(c *cloud) { c.putRule("kubernetes 100 allow 6444") }, says: `"kubernetes" was edited`},
	"orphan moved":             {change: func(c *cloud) { c.putRule("kubernetes 300 allow 6443") }, says: `"kubernetes" was edited`},
	"only just in time cover":  {change: func(c *cloud) { c.deleteRule("kubernetes-new"); c.putRule(jitRule + " 110 allow 6443") }, says: "Once external rules are gone"},
	"an optional rule deleted": {change: func(c *cloud) { c.deleteRule("debugd-new") }, says: "traffic that the dry run did not show"},
}

func TestStalePlan(t *testing.T) {
	for name, h := range harmful {
		check := func(t *testing.T, c *cloud, g *migrate.GroupPlan, want holdings) {
			same(t, "outcome", g.Outcome, migrate.Refused)
			mentions(t, verdictLine(g)+prose(g), "stale-plan", h.says)
			c.expect(want)
		}
		bothWays(t, name+"/after the dry run", slowAzure, func(t *testing.T, c *cloud) {
			p := c.plan(allEight)
			h.change(c)
			want := c.holdings()
			check(t, c, c.apply(t.Context(), p), want)
			same(t, "writes and backups", len(c.writes())+len(c.backups()), 0)
		})
		bothWays(t, name+"/before the first write", slowAzure, func(t *testing.T, c *cloud) {
			var want holdings
			c.beforeWrite(1, func() { h.change(c); want = c.holdings() })
			g := c.clean(t.Context())
			check(t, c, g, want)
		})
		onCloud(t, name+"/between two deletes", slowAzure, false, func(t *testing.T, c *cloud) {
			var want holdings
			c.beforeWrite(2, func() { h.change(c); want = c.holdings() })
			g := c.clean(t.Context())
			mentions(t, resultLine(g)+prose(g), "failed stale-plan", " 1/7/0", h.says)
			c.expect(want)
		})
	}
}

func TestAPlanThatACallerBuildsFromSomeNSGsIsApplied(t *testing.T) {
	onCloud(t, "one NSG", slowAzure, false, func(t *testing.T, c *cloud) {
		part := &migrate.Plan{Groups: c.plan(allEight).Groups[:1]}
		same(t, "outcome", c.apply(t.Context(), part).Outcome, migrate.Done)
	})
}

func TestAllowanceCoversOnlyWhatWasShown(t *testing.T) {
	for flags, live := range map[string]specs{
		"close=old": {"old 100 allow 80-81", "cover 200 allow 81"},
		"open=old":  {"old 100 deny 80-81", "cover 200 deny 81"},
	} {
		bothWays(t, flags, slowAzure, func(t *testing.T, c *cloud) {
			c.put(armGroup(demoID, live))
			p := c.plan("legacy=old " + flags)
			c.deleteRule("cover")
			same(t, "more changes", resultLine(c.apply(t.Context(), p)), "refused stale-plan(old) 0/1/0")

			p = c.plan("legacy=old " + flags)
			c.putRule(live[1])
			same(t, "less changes", resultLine(c.apply(t.Context(), p)), "done 1/0/0")
		})
	}
}

func TestUnseenOrphanStays(t *testing.T) {
	bothWays(t, "", slowAzure, func(t *testing.T, c *cloud) {
		want := c.holdings().less(strings.Fields(deletionOrder)[1:]...)
		c.deleteRule("nodeports")
		p := c.plan(allEight)
		c.putRule("nodeports 200 allow 30000-32767")
		same(t, "result", resultLine(c.apply(t.Context(), p)), "done 7/0/0")
		c.expect(want)
	})
}

func TestOthersDeleteOrphans(t *testing.T) {
	for _, status := range []int{200, 204, 404} {
		bothWays(t, fmt.Sprint("just ahead ", status), armsim.Options{MissingRuleStatus: status}, func(t *testing.T, c *cloud) {
			c.beforeWrite(1, func() { c.deleteRule("nodeports") })
			same(t, "result", resultLine(c.clean(t.Context())), "done 8/0/0")
		})
	}
	bothWays(t, "one before the run", slowAzure, func(t *testing.T, c *cloud) {
		p := c.plan(allEight)
		c.deleteRule("join")
		g := c.apply(t.Context(), p)
		same(t, "result", resultLine(g), "done 7/0/0")
		same(t, "backup", words(nsg.Names(c.backups()[0].Rules)), words(g.Deleted))
	})
	bothWays(t, "one before a refusal", slowAzure, func(t *testing.T, c *cloud) {
		p := c.plan(allEight)
		c.deleteRule("join")
		c.deleteRule("verify-new")
		same(t, "result", resultLine(c.apply(t.Context(), p)), "refused stale-plan(verify verify-new) 0/7/0")
	})
	bothWays(t, "all before the run", slowAzure, func(t *testing.T, c *cloud) {
		p := c.plan(allEight)
		c.put(armGroup(demoID, newSpecs))
		same(t, "result", resultLine(c.apply(t.Context(), p))+words(c.writes()), "unchanged 0/0/0")
	})
}

// afterDelete calls f at the first request that follows a rule's disappearance, each time.
func (c *cloud) afterDelete(name string, f func()) {
	c.Intercept(func(armsim.Request) armsim.Fault {
		if _, live := c.Get(demoID.String() + "/securityRules/" + name); !live {
			f()
		}
		return armsim.Fault{}
	})
}

func TestOthersPutAnOrphanBack(t *testing.T) {
	onCloud(t, "once", slowAzure, false, func(t *testing.T, c *cloud) {
		c.beforeWrite(3, func() { c.putRule("nodeports 200 allow 30000-32767") })
		same(t, "result", resultLine(c.clean(t.Context())), "done 8/0/0")
		same(t, "order", words(c.writes()[:5]), "nodeports debugd join nodeports join")
	})
	onCloud(t, "every time", slowAzure, false, func(t *testing.T, c *cloud) {
		c.onWrite(func(n int) armsim.Fault {
			if n%2 == 0 {
				c.putRule("nodeports 200 allow 30000-32767")
			}
			return armsim.Fault{}
		})
		g := c.clean(t.Context())
		same(t, "result", resultLine(g), "failed 0/8/0")
		mentions(t, g.Error, "keeps undoing")
	})
	onCloud(t, "with other values", armsim.Options{}, false, func(t *testing.T, c *cloud) {
		c.afterDelete("nodeports", func() { c.putRule("nodeports 200 allow 31000") })
		same(t, "a run that has written is not refused", resultLine(c.clean(t.Context())), "failed stale-plan(nodeports) 0/8/0")
	})
}

// If Azure ignores If-Match on one rule, the harmful delete cannot be stopped.
// It must still be noticed.
func TestRaceIsReported(t *testing.T) {
	for _, c := range []struct {
		write      int
		lost, want string
	}{
		{write: 3, lost: "join-new", want: "failed stale-plan(join join-new) 3/5/0"},
		{write: 8, lost: "kubernetes-new", want: "failed breaks-declared(kubernetes kubernetes-new) 8/0/0"},
	} {
		onCloud(t, c.lost, armsim.Options{IgnoreIfMatchOnRules: true}, false, func(t *testing.T, azure *cloud) {
			azure.beforeWrite(c.write, func() { azure.deleteRule(c.lost) })
			g := azure.clean(t.Context())
			same(t, "result", resultLine(g), c.want)
			mentions(t, g.Hint, "Restore the backup")
		})
	}
}

func TestGroupDeletedDuringTheRun(t *testing.T) {
	bothWays(t, "", slowAzure, func(t *testing.T, c *cloud) {
		c.beforeWrite(1, func() { noError(t, c.Delete(demoID.String())) })
		g := c.clean(t.Context())
		_, exists := c.Get(demoID.String())
		same(t, "result", fmt.Sprint(g.Outcome, g.Deleted, exists), "failed[] false")
		mentions(t, g.Error, "404")
	})
}

func TestBackupComesFirst(t *testing.T) {
	bothWays(t, "saved", slowAzure, func(t *testing.T, c *cloud) {
		c.opts.BackupDir = filepath.Join(c.opts.BackupDir, "new", "folder")
		seen := 0
		c.beforeWrite(1, func() { seen = len(c.backups()) })
		info, err := os.Stat(c.clean(t.Context()).Backup)
		noError(t, err)
		same(t, "backups at the first write", seen, 1)
		if runtime.GOOS != "windows" {
			same(t, "mode", info.Mode(), 0o600)
		}
	})
	bothWays(t, "not saved", slowAzure, func(t *testing.T, c *cloud) {
		c.opts.BackupDir = tempFile(t, "")
		g := c.clean(t.Context())
		same(t, "result", resultLine(g)+g.Backup+words(c.writes()), "failed 0/8/0")
		mentions(t, g.Hint, "--backup-dir")
	})
}

func TestEditsToTheReportChangeNoWrite(t *testing.T) {
	bothWays(t, "planned", slowAzure, func(t *testing.T, c *cloud) {
		want := c.holdings().less(strings.Fields(deletionOrder)...)
		p := c.plan(allEight)
		g := p.Groups[0]
		g.ID, g.Backup, g.Remaining, g.Rules[8].Status = idOf("other"), "elsewhere.json", []string{"join-new"}, migrate.Orphan
		c.apply(t.Context(), p)
		c.expect(want)
		same(t, "backups", len(c.backups()), 1)
	})
	bothWays(t, "refused or declined", slowAzure, func(t *testing.T, c *cloud) {
		declined := c.plan(allEight)
		declined.Groups[0].Outcome = migrate.Declined
		c.apply(t.Context(), declined)
		c.deleteRule("join-new")
		refused := c.plan(allEight)
		refused.Groups[0].Outcome, refused.Groups[0].Findings = migrate.Planned, nil
		c.apply(t.Context(), refused)
		same(t, "requests", len(c.Requests()), 0)
	})
}

func TestGroupsFailApart(t *testing.T) {
	bothWays(t, "", slowAzure, func(t *testing.T, c *cloud) {
		var groups []nsg.Group
		for name, live := range map[string]specs{"a": upgradedSpecs, "b": upgradedSpecs, "c": upgradedSpecs.less("join-new"), "d": newSpecs, "e": upgradedSpecs} {
			c.put(armGroup(idOf(name), live))
			groups = append(groups, c.group(idOf(name)))
		}
		c.Intercept(func(r armsim.Request) armsim.Fault {
			if r.IsWrite() && strings.HasPrefix(r.Path, idOf("b").String()) {
				return armsim.Fault{Status: 403, Code: "AuthorizationFailed"}
			}
			return armsim.Fault{}
		})
		p, start := dryRun(t, allEight, nil, groups...), time.Now()
		c.apply(t.Context(), p)
		var got []string
		for _, g := range p.Groups {
			got = append(got, fmt.Sprintf("%s:%s:%d", g.ID.Name, g.Outcome, len(c.group(g.ID).Rules)))
		}
		same(t, "groups", words(got), "a:done:6 b:failed:14 c:refused:13 d:unchanged:6 e:done:6")
		same(t, "in parallel", time.Since(start) <= 8*slowAzure.OperationTime, true)

		undo := c.restorePlan(t.Context())
		migrate.Restore(t.Context(), c.client, undo, c.opts)
		same(t, "restored, and unchanged", [2]int{undo.Count(migrate.Done), undo.Count(migrate.Unchanged)}, [2]int{2, 1})
	})
}

// BenchmarkClean runs on the real clock. The operations alone take 24 s by
// rule, and 3 s in one write.
func BenchmarkClean(b *testing.B) {
	for _, atomic := range []bool{false, true} {
		b.Run(fmt.Sprint("atomic=", atomic), func(b *testing.B) {
			var writes int
			for b.Loop() {
				c := newCloud(b, slowAzure, atomic)
				same(b, "result", resultLine(c.clean(b.Context())), "done 8/0/0")
				writes += len(c.writes())
			}
			b.ReportMetric(b.Elapsed().Seconds()/float64(b.N), "s/op")
			b.ReportMetric(100*(b.Elapsed().Seconds()/(float64(writes)*slowAzure.OperationTime.Seconds())-1), "%overhead")
		})
	}
}

func TestPanicInOneGroupReachesTheCaller(t *testing.T) {
	c := newCloud(t, armsim.Options{}, false)
	c.opts.Progress = func(nsg.ID, string) { panic("broken") }
	defer func() { mentions(t, fmt.Sprint(recover()), "panic: broken") }()
	c.clean(t.Context())
}

func TestLastingThrottlingStartsNoFurtherGroup(t *testing.T) {
	for name, throttled := range map[string]string{"every group": "/g", "one group": "/g00/"} {
		onCloud(t, name, armsim.Options{}, false, func(t *testing.T, c *cloud) {
			var groups []nsg.Group
			for i := range 30 {
				id := idOf(fmt.Sprintf("g%02d", i))
				c.put(armGroup(id, specs{straySpec}))
				groups = append(groups, c.group(id))
			}
			c.Intercept(func(r armsim.Request) armsim.Fault {
				if r.IsWrite() && strings.Contains(r.Path, throttled) {
					return armsim.Fault{Status: 429, Code: "TooManyRequests", RetryAfter: time.Second}
				}
				return armsim.Fault{}
			})
			p := dryRun(t, "legacy=stray close=*", nil, groups...)
			migrate.Apply(t.Context(), c.client, p, c.opts)
			started := slices.DeleteFunc(slices.Clone(p.Groups), func(g *migrate.GroupPlan) bool { return g.Backup == "" })
			if name == "one group" {
				same(t, "groups done", p.Count(migrate.Done), 29)
			} else if p.Count(migrate.Failed) != 30 || len(started) > 9 {
				t.Errorf("%d groups failed and %d were started, want 30 and at most 9", p.Count(migrate.Failed), len(started))
			}
		})
	}
}
