package migrate

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"runtime"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/flowlog"
	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/usage"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
)

// LogStore is where Azure keeps flow logs. Its methods are called from several
// goroutines at once. Each gives a whole answer or an error, never a part.
type LogStore interface {
	// Logging finds out how the traffic of a group is logged. The group may have
	// nothing but its ID.
	Logging(ctx context.Context, group nsg.Group) (nsg.Logging, error)
	// LogBlobs lists the blobs that a flow log wrote in the hours of a period.
	LogBlobs(ctx context.Context, log nsg.FlowLog, during nsg.Period) ([]nsg.LogBlob, error)
	// OpenLogBlob reads a blob from its start. A blob may be opened twice.
	OpenLogBlob(ctx context.Context, blob nsg.LogBlob) (io.ReadCloser, error)
	// FlowSums asks the workspace of a flow log for all that the log recorded in
	// a period, whichever group it credits.
	FlowSums(ctx context.Context, log nsg.FlowLog, during nsg.Period) ([]nsg.FlowSum, error)
}

// FlowLogs says which flow logs to replay.
type FlowLogs struct {
	// Paths are files and folder trees, gzipped or not, or "-" for Stdin.
	Paths []string
	Stdin io.Reader
	// Store, if set, adds the logs that Azure has for each group. From is
	// "storage" or "analytics"; if it is empty, Traffic Analytics is asked wherever
	// it is on, and the storage account otherwise.
	Store LogStore
	From  string
	// Days limits the logs to the last so many days. If it is 0, that is 30 with
	// a Store, and all time without.
	Days int
	// Progress, if set, is told of the bytes read, from several goroutines. The
	// total grows if some logs must be read again.
	Progress func(done, total int64)
}

const (
	defaultUsageDays = 30
	maxUsageDays     = 3650
)

func (l FlowLogs) check() error {
	switch {
	case l.Days < 0 || l.Days > maxUsageDays:
		return &nsg.Error{
			Message: fmt.Sprintf("flow logs cannot be read for %d days", l.Days),
			Hint:    fmt.Sprintf("give --days a number from 1 to %d", maxUsageDays),
		}
	case l.From != "" && l.From != usage.FromStorage && l.From != usage.FromAnalytics:
		return &nsg.Error{
			Message: fmt.Sprintf("flow logs are not kept in %q", l.From),
			Hint:    "use storage or analytics",
		}
	}
	return nil
}

// CheckUsage replays flow logs against each group, as it is and as the cleanup
// would leave it. It gives each live rule its Usage and each group its Coverage,
// and refuses a group whose orphans are in use, or cannot be shown not to be.
// A further call adds its refusals to the earlier ones.
//
// If a log cannot be read whole it returns an error, and [Apply] refuses the plan
// until a later call succeeds.
func (p *Plan) CheckUsage(ctx context.Context, logs FlowLogs) error {
	_, err := p.checkUsage(ctx, logs, nil)
	return err
}

// explainUsage is [Plan.CheckUsage], and also returns for each group what the
// logs show of the flows that a question describes, whichever rule decides them.
func (p *Plan) explainUsage(ctx context.Context, logs FlowLogs, q Question) (map[nsg.ID]*nsg.Usage, error) {
	asked, q, err := q.parse()
	if err != nil {
		return nil, err
	}
	// The solver's probe turns a tag into "anywhere", and keeps the tag beside it.
	probe := asked.Rule
	probe.Source = nsg.ParseAddresses(cmp.Or(q.Source, "*"))
	probe.Destination = nsg.ParseAddresses(cmp.Or(q.Destination, "*"))
	return p.checkUsage(ctx, logs, &probe)
}

func (p *Plan) checkUsage(ctx context.Context, logs FlowLogs, probe *nsg.Rule) (map[nsg.ID]*nsg.Usage, error) {
	var groups []*GroupPlan
	var changes []usage.Change
	for _, g := range p.Groups {
		if !g.wasClassified() {
			continue
		}
		live := g.input.Live
		groups = append(groups, g)
		changes = append(changes, usage.Change{
			Group: live, Before: live.Rules, After: names.Without(live.Rules, g.orphans),
			Later: g.facts().LaterRules(), Probe: probe,
		})
	}
	results, err := logs.replay(ctx, changes)
	p.usageErr = err
	if err != nil {
		return nil, err
	}
	parallel.For(len(groups), runtime.GOMAXPROCS(0), func(i int) { groups[i].addUsage(results[i]) })
	p.evidenceAdded()
	probed := map[nsg.ID]*nsg.Usage{}
	for i, g := range groups {
		probed[g.ID] = results[i].Probe
	}
	return probed, nil
}

// wasClassified is false for a group that could not be read, and in a restore.
func (g *GroupPlan) wasClassified() bool { return g.input.Policy != nil }

func (g *GroupPlan) addUsage(result usage.Result) {
	g.Coverage = &result.Coverage
	for i := range g.Rules {
		g.Rules[i].Usage = result.Rules[g.Rules[i].Key()] // nil for a missing rule
	}
	g.usage = map[string]nsg.Usage{}
	for _, r := range g.orphans {
		g.usage[r.Key()] = *result.Rules[r.Key()]
	}
	g.add(check.Usage(g.facts(), result.Rules, result.Coverage)...)
}

func (l FlowLogs) replay(ctx context.Context, changes []usage.Change) ([]usage.Result, error) {
	if err := l.check(); err != nil {
		return nil, err
	}
	files, release, err := flowlog.Find(l.Paths, l.Stdin)
	defer release()
	if err != nil {
		return nil, err
	}
	logs := usage.Logs{Files: files, Store: l.Store, From: l.From, Progress: l.Progress}
	if l.Store != nil || l.Days > 0 {
		const day = 24 * time.Hour
		end := time.Now().UTC().Truncate(time.Hour).Add(time.Hour)
		logs.During = nsg.Period{From: end.Add(-day * time.Duration(cmp.Or(l.Days, defaultUsageDays))), To: end}
	}
	return usage.Replay(ctx, changes, logs)
}
