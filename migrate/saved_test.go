package migrate_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

func saveAndRead(t testing.TB, p *migrate.Plan) *migrate.SavedPlan {
	t.Helper()
	path := filepath.Join(t.TempDir(), "plan.json")
	noError(t, p.Save(path))
	s, err := migrate.ReadSavedPlan(path)
	noError(t, err)
	return s
}

func (c *cloud) resume(s *migrate.SavedPlan, declared *migrate.Declared, keep ...string) *migrate.GroupPlan {
	return c.apply(c.t.Context(), s.Resume(c.t.Context(), c.client, declared, globs(keep...)))
}

func TestSavedPlanRoundTrip(t *testing.T) {
	declared := loaded(t, recorded("refreshed"))
	bothWays(t, "", slowAzure, func(t *testing.T, c *cloud) {
		c.putRule("vpn 300 allow 1194")
		want := c.holdings().less("vpn").less(strings.Fields(deletionOrder)[1:]...)
		p := dryRun(t, "cluster prune close=vpn keep=nodeports", declared, c.group(demoID))
		s := saveAndRead(t, p)
		same(t, "report", reportOf(t, s.Resume(t.Context(), c.client, nil, nil).Groups[0]), reportOf(t, p.Groups[0]))
		same(t, "result", resultLine(c.resume(s, nil)), "done 8/0/0")
		c.expect(want)
		time.Sleep(48 * time.Hour)
		same(t, "second run", resultLine(c.resume(s, nil)), "unchanged 0/0/0")
	})
}

func TestSavedPlanGoesStale(t *testing.T) {
	for name, h := range harmful {
		onCloud(t, name, slowAzure, false, func(t *testing.T, c *cloud) {
			s := saveAndRead(t, c.plan(allEight))
			h.change(c)
			g := c.resume(s, nil)
			same(t, "outcome", string(g.Outcome)+words(c.writes()), "refused")
			mentions(t, verdictLine(g)+prose(g), "stale-plan", h.says)
		})
	}
}

func TestARetryJudgesWhatAnEarlierTryDeleted(t *testing.T) {
	onCloud(t, "", armsim.Options{}, false, func(t *testing.T, c *cloud) {
		s := saveAndRead(t, c.plan("cluster keep=nodeports"))
		c.deleteRule("join")
		g := c.resume(s, nil)
		same(t, "the rest", verdictLine(g), "done")
		mentions(t, prose(g), `gone before this run: "join"`)
		same(t, "again", verdictLine(c.resume(s, nil)), "unchanged")
		c.deleteRule("kubernetes-new")
		same(t, "without a successor", verdictLine(c.resume(s, nil)), "refused breaks-declared(kubernetes kubernetes-new)")
	})
}

func TestARetryHeedsWhatIsDeclaredToday(t *testing.T) {
	onCloud(t, "", armsim.Options{}, false, func(t *testing.T, c *cloud) {
		const http = "http 110 allow 80"
		c.put(armGroup(demoID, specs{webSpec, http, webCopy, "http-copy 210 allow 80"}))
		s := saveAndRead(t, dryRun(t, "duplicates", loaded(t, declaring(webSpec, http).folder(t)), c.group(demoID)))
		c.deleteRule("http-copy")
		c.deleteRule("http")
		same(t, "verdict", verdictLine(c.resume(s, loaded(t, declaring(webSpec).folder(t)))), "done")
	})
}

func TestSavedPlanOutlivesHarmlessChanges(t *testing.T) {
	bothWays(t, "", slowAzure, func(t *testing.T, c *cloud) {
		s := saveAndRead(t, c.plan("cluster prune keep=nodeports legacy=old*"))
		c.putRule(k8sSpec)
		c.putRule("old-unseen 400 allow 6443")
		c.startDelete("join")
		g := c.resume(s, nil)
		same(t, "deleted", verdictLine(g)+" "+words(g.Deleted), "done debugd recovery konnectivity verify bootstrapper kubernetes")
	})
}

func TestSavedPlanAndItsSources(t *testing.T) {
	const day = 24 * time.Hour
	unchanged := loaded(t, declaring(newSpecs...).folder(t))
	imported := loaded(t, declaring(newSpecs.with("nodeports 200 allow 30000-32767")...).folder(t))
	applying := loaded(t, tfSource{standalone: newSpecs, locked: true}.folder(t))
	unrelated := loaded(t, tfSource{rulesOnly: true}.folder(t))
	two := loaded(t, declaring(newSpecs...).folder(t), tfSource{standalone: specs{"ssh 300 allow 22"}, rulesOnly: true}.folder(t))
	for _, k := range []struct {
		name      string
		then, now *migrate.Declared
		age       time.Duration
		keep      string
		want      string
	}{
		{name: "a day old", then: unchanged, now: nil, age: day, keep: "", want: "done"},
		{name: "older", then: unchanged, now: nil, age: day + time.Second, keep: "", want: "refused stale-plan()"},
		{name: "older, read again", then: unchanged, now: unchanged, age: 30 * day, keep: "", want: "done"},
		{name: "one of two read again", then: two, now: unchanged, age: day, keep: "", want: "done"},
		{name: "older, and one of two read again", then: two, now: unchanged, age: 2 * day, keep: "", want: "refused stale-plan()"},
		{name: "older, and both read again", then: two, now: two, age: 2 * day, keep: "", want: "done"},
		{name: "an orphan imported", then: unchanged, now: imported, age: 0, keep: "", want: "refused stale-plan(nodeports)"},
		{name: "an orphan imported, and first read now", then: nil, now: imported, age: 0, keep: "", want: "refused stale-plan(nodeports)"},
		{name: "an apply running", then: unchanged, now: applying, age: 0, keep: "", want: "refused apply-running() stale-plan()"},
		{name: "the wrong source", then: unchanged, now: unrelated, age: 0, keep: "", want: "refused stale-plan()"},
		{name: "older, with a source that lacks the group", then: nil, now: unrelated, age: 2 * day, keep: "", want: "refused stale-plan()"},
		{name: "older, and never in Terraform", then: unrelated, now: unrelated, age: 2 * day, keep: "", want: "done"},
		{name: "an orphan kept since", then: unchanged, now: nil, age: 0, keep: "node*", want: "refused stale-plan(nodeports)"},
		{name: "another rule kept since", then: unchanged, now: nil, age: 0, keep: "*-new", want: "done"},
		{name: "a broken glob", then: unchanged, now: nil, age: 0, keep: "node[", want: "failed"},
	} {
		onCloud(t, k.name, slowAzure, true, func(t *testing.T, c *cloud) {
			s := saveAndRead(t, dryRun(t, allEight, k.then, c.group(demoID)))
			time.Sleep(k.age)
			same(t, "verdict", verdictLine(c.resume(s, k.now, strings.Fields(k.keep)...)), k.want)
			same(t, "written", len(c.writes()) > 0, k.want == "done")
		})
	}
}

func TestSavedPlanWhoseSourceHasMoved(t *testing.T) {
	then, now := declaring(newSpecs...).folder(t), loaded(t, declaring(newSpecs...).folder(t))
	declared := loaded(t, then)
	onCloud(t, "", slowAzure, true, func(t *testing.T, c *cloud) {
		policy := migrate.Policy{Duplicates: true, Legacy: []migrate.Glob{{Pattern: "nodeports", Sources: []string{then}}}, AllowClose: []string{"nodeports"}}
		p, err := migrate.NewPlan([]nsg.Group{c.group(demoID)}, declared, policy)
		noError(t, err)
		g := c.resume(saveAndRead(t, p), now)
		same(t, "result", resultLine(g)+" "+g.Deleted[0], "done 7/0/0 nodeports")
	})
}

func TestSavedPlanThatMustNotRun(t *testing.T) {
	onCloud(t, "refused", slowAzure, false, func(t *testing.T, c *cloud) {
		c.deleteRule("join-new")
		s := saveAndRead(t, c.plan(allEight))
		c.putRule("join-new 115 allow 30090")
		same(t, "verdict", verdictLine(c.resume(s, nil))+words(c.writes()), "refused breaks-declared()")
	})
	onCloud(t, "a mistyped keep", slowAzure, false, func(t *testing.T, c *cloud) {
		c.putRule(straySpec)
		s := saveAndRead(t, c.plan("legacy=stray close=stray"))
		same(t, "verdict", verdictLine(c.resume(s, nil, "strey"))+words(c.writes()), "refused unused-keep(stray)")
	})
	onCloud(t, "edited to delete a declared rule", slowAzure, false, func(t *testing.T, c *cloud) {
		path := filepath.Join(t.TempDir(), "plan.json")
		noError(t, c.plan(allEight).Save(path))
		s, err := migrate.ReadSavedPlan(tempFile(t, strings.Replace(fileText(t, path), `"delete": [`, `"delete": ["join-new",`, 1)))
		noError(t, err)
		same(t, "verdict", verdictLine(c.resume(s, nil))+words(c.writes()), "refused stale-plan(join-new)")
	})
	onCloud(t, "its group gone", slowAzure, false, func(t *testing.T, c *cloud) {
		s := saveAndRead(t, c.plan(allEight))
		noError(t, c.Delete(demoID.String()))
		same(t, "verdict", verdictLine(c.resume(s, nil)), "failed")
	})
}
