package migrate_test

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"

	"github.com/nsgtidy/nsgtidy/azure"
	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// slowAzure has operations that take a while, as Azure's do.
var slowAzure = armsim.Options{OperationTime: 3 * time.Second, RetryAfter: time.Second}

// cloud is the real client on a simulator that holds an upgraded cluster's group.
type cloud struct {
	*armsim.Server
	t      testing.TB
	client *azure.Client
	opts   migrate.WriteOptions

	mu   sync.Mutex
	said []string
}

func connect(transport http.RoundTripper) (*azure.Client, error) {
	return azure.NewClient(context.Background(), azure.Options{
		Getenv:    func(string) string { return "" },
		Token:     func(context.Context) (string, error) { return "token", nil },
		Transport: transport,
	})
}

func newCloud(t testing.TB, opts armsim.Options, atomic bool) *cloud {
	c := &cloud{Server: armsim.New(opts), t: t}
	c.opts = migrate.WriteOptions{Atomic: atomic, BackupDir: t.TempDir(), Progress: func(_ nsg.ID, message string) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.said = append(c.said, message)
	}}
	var err error
	c.client, err = connect(c.Server)
	noError(t, err)
	c.put(armGroup(demoID, upgradedSpecs))
	return c
}

// onCloud runs f as a subtest on a fake clock.
func onCloud(t *testing.T, name string, opts armsim.Options, atomic bool, f func(*testing.T, *cloud)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { f(t, newCloud(t, opts, atomic)) })
	})
}

func bothWays(t *testing.T, name string, opts armsim.Options, f func(*testing.T, *cloud)) {
	onCloud(t, name+"/by rule", opts, false, f)
	onCloud(t, name+"/atomic", opts, true, f)
}

func (c *cloud) put(resource string) { noError(c.t, c.Put([]byte(resource))) }

func (c *cloud) putRule(spec string) { c.put(armRule(demoID, spec)) }

func (c *cloud) deleteRule(name string) {
	noError(c.t, c.Delete(demoID.String()+"/securityRules/"+name))
}

func (c *cloud) lock(scope string) {
	c.put(`{"id":"` + scope + `/providers/Microsoft.Authorization/locks/hold","properties":{"level":"CanNotDelete"}}`)
}

// group is what Azure holds, read behind the client's back.
func (c *cloud) group(id nsg.ID) nsg.Group {
	data, _ := c.Get(id.String())
	return parsedGroup(c.t, string(data))
}

// holdings maps each rule's name to its JSON, and "" to the rest of the group,
// less what every write changes.
type holdings map[string]string

func (c *cloud) holdings() holdings {
	stable := func(raw []byte) string {
		var resource map[string]any
		noError(c.t, json.Unmarshal(raw, &resource))
		properties := resource["properties"].(map[string]any)
		delete(resource, "etag")
		for _, name := range []string{"provisioningState", "securityRules", "defaultSecurityRules"} {
			delete(properties, name)
		}
		data, err := json.Marshal(resource, json.Deterministic(true))
		noError(c.t, err)
		return string(data)
	}
	g := c.group(demoID)
	h := holdings{"": stable(g.Raw)}
	for _, r := range g.Rules {
		h[r.Name] = stable(r.Raw)
	}
	return h
}

func (h holdings) less(names ...string) holdings {
	h = maps.Clone(h)
	for _, name := range names {
		delete(h, name)
	}
	return h
}

func (c *cloud) expect(want holdings) {
	c.t.Helper()
	if diff := cmp.Diff(want, c.holdings()); diff != "" {
		c.t.Errorf("Azure holds (-want +got):\n%s", diff)
	}
}

// writes names what each write so far was for: a rule, or the group.
func (c *cloud) writes() (names []string) {
	for _, r := range c.Requests() {
		if r.IsWrite() {
			names = append(names, path.Base(r.Path))
		}
	}
	return names
}

// onWrite calls f before each write from now on, counting from 1.
func (c *cloud) onWrite(f func(n int) armsim.Fault) {
	n := 0
	c.Intercept(func(r armsim.Request) armsim.Fault {
		if !r.IsWrite() {
			return armsim.Fault{}
		}
		n++
		return f(n)
	})
}

// beforeWrite has another writer get in between our read and our nth write.
func (c *cloud) beforeWrite(nth int, interfere func()) {
	c.onWrite(func(n int) armsim.Fault {
		if n == nth {
			interfere()
		}
		return armsim.Fault{}
	})
}

// halfway is the number of a write in the middle of a run.
func (c *cloud) halfway() int {
	if c.opts.Atomic {
		return 1
	}
	return 3
}

func (c *cloud) progress() string { return strings.Join(c.said, "\n") }

func (c *cloud) plan(flags string) *migrate.Plan {
	return dryRun(c.t, flags, nil, c.group(demoID))
}

func (c *cloud) apply(ctx context.Context, p *migrate.Plan) *migrate.GroupPlan {
	migrate.Apply(ctx, c.client, p, c.opts)
	return p.Groups[0]
}

func (c *cloud) clean(ctx context.Context) *migrate.GroupPlan { return c.apply(ctx, c.plan(allEight)) }

func (c *cloud) backups() (all []migrate.Backup) {
	paths, err := filepath.Glob(filepath.Join(c.opts.BackupDir, "*"))
	noError(c.t, err)
	for _, path := range paths {
		b, err := migrate.ReadBackup(path)
		noError(c.t, err)
		all = append(all, b)
	}
	return all
}

func (c *cloud) restorePlan(ctx context.Context, only ...string) *migrate.Plan {
	p, err := migrate.NewRestorePlan(ctx, c.client, c.backups(), only)
	noError(c.t, err)
	return p
}

func (c *cloud) restore(ctx context.Context, only ...string) *migrate.GroupPlan {
	p := c.restorePlan(ctx, only...)
	migrate.Restore(ctx, c.client, p, c.opts)
	return p.Groups[0]
}

// resultLine gives the verdict, and how many rules are written, remaining and in flight.
func resultLine(g *migrate.GroupPlan) string {
	return fmt.Sprintf("%s %d/%d/%d", verdictLine(g), len(g.Deleted)+len(g.Restored), len(g.Remaining), len(g.InFlight))
}

// task is a cleanup or a restore of the eight legacy rules, ready to run.
type task struct {
	*cloud
	run func(context.Context) *migrate.GroupPlan
	// order is that of the writes, and after gives the group once n are made.
	order []string
	after func(n int) holdings
}

// everyTask runs f for a cleanup and a restore, each in both ways of writing.
func everyTask(t *testing.T, name string, opts armsim.Options, f func(*testing.T, task)) {
	bothWays(t, name+"/clean", opts, func(t *testing.T, c *cloud) {
		original, order := c.holdings(), strings.Fields(deletionOrder)
		f(t, task{c, c.clean, order, func(n int) holdings { return original.less(order[:n]...) }})
	})
	bothWays(t, name+"/restore", opts, func(t *testing.T, c *cloud) {
		original, order := c.holdings(), strings.Fields(restoreOrder)
		// The backup comes from another simulator, so that this one's log is empty.
		earlier := newCloud(t, armsim.Options{}, true)
		earlier.opts.BackupDir = c.opts.BackupDir
		earlier.clean(t.Context())
		for _, name := range order {
			c.deleteRule(name)
		}
		run := func(ctx context.Context) *migrate.GroupPlan { return c.restore(ctx) }
		f(t, task{c, run, order, func(n int) holdings { return original.less(order[n:]...) }})
	})
}

// expectWritten checks that the report and Azure both show the first n writes and no more.
func (k task) expectWritten(g *migrate.GroupPlan, outcome migrate.Outcome, n int) {
	k.t.Helper()
	same(k.t, "outcome ("+g.Error+")", g.Outcome, outcome)
	same(k.t, "written", words(g.Deleted)+words(g.Restored), words(k.order[:n]))
	same(k.t, "remaining", words(g.Remaining), words(k.order[n:]))
	k.expect(k.after(n))
}

func (k task) expectDone(g *migrate.GroupPlan) {
	k.t.Helper()
	k.expectWritten(g, migrate.Done, len(k.order))
	same(k.t, "in flight", words(g.InFlight), "")
}
