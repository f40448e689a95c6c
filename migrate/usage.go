package migrate

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/flowlog"
	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/logfile"
	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/usage"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
)

// LogStore is where Azure keeps flow logs. The client in package azure is one.
type LogStore = usage.Store

// FlowLogs says which flow logs to replay.
type FlowLogs struct {
	// Paths are files and folder trees, gzipped or not, or "-" for Stdin.
	Paths []string
	Stdin io.Reader
	// Store, if set, adds the logs that Azure has for each NSG. From is
	// "storage" or "analytics"; if it is empty, Traffic Analytics is asked wherever
	// it is on, and the storage account for the hours that the workspace lacks.
	Store LogStore
	From  string
	// Days limits the logs to the last so many days. If it is 0, that is 30 with
	// a Store, and all time without.
	Days int
	// Progress, if set, is told of the bytes read, from several goroutines. The
	// total grows if some logs must be read again.
	Progress func(done, total int64)

	// since, if set, is the start of the period where Days gives no later one.
	since time.Time
}

const (
	defaultUsageDays = 30
	maxUsageDays     = 3650
	// replayStopTime is how long a canceled replay gets to close its files.
	replayStopTime = 300 * time.Millisecond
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

// CheckUsage replays flow logs against each NSG, as it is and as the cleanup
// would leave it. It gives each live rule its Usage and each NSG its Coverage,
// and refuses an NSG whose orphans are in use, or cannot be shown not to be.
// A further call adds its refusals to the earlier ones.
//
// If a log cannot be read whole it returns an error, and [Apply] refuses the plan
// until a later call succeeds.
func (p *Plan) CheckUsage(ctx context.Context, logs FlowLogs) error {
	_, err := p.checkUsage(ctx, logs, nil)
	return err
}

// explainUsage is [Plan.CheckUsage], and also returns for each NSG what the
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
			Later: check.StrictestRules(g.facts()), Probe: probe,
		})
	}
	results, notes, err := logs.replay(ctx, changes)
	if err == nil {
		err = parallel.Try(ctx, len(groups), runtime.GOMAXPROCS(0), func(_ context.Context, i int) error {
			groups[i].addUsage(results[i])
			return nil
		})
	}
	p.usageErr = err
	if err != nil {
		return nil, err
	}
	p.add(notes...)
	p.evidenceAdded()
	probed := map[nsg.ID]*nsg.Usage{}
	for i, g := range groups {
		probed[g.ID] = results[i].Probe
	}
	return probed, nil
}

// wasClassified is false for an NSG that could not be read, and in a restore.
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

// replay returns a result for each change, and notes on what was not counted.
func (l FlowLogs) replay(ctx context.Context, changes []usage.Change) ([]usage.Result, []nsg.Finding, error) {
	if err := l.check(); err != nil {
		return nil, nil, err
	}
	found, err := logfile.Find(ctx, flowlog.Kind, l.Paths, l.Stdin)
	if err != nil {
		return nil, nil, err
	}
	defer found.Close()
	logs := usage.Logs{Files: found.Files, Store: l.Store, From: l.From, During: l.period(), Progress: l.Progress}
	// One huge record, or the solver on one huge NSG, can take many seconds.
	replayed, err := parallel.Await(ctx, replayStopTime, func() (*usage.Replayed, error) {
		return usage.Replay(ctx, changes, logs)
	})
	if err != nil {
		return nil, nil, err
	}
	notes := append(check.FilesLeftOut(flowlog.Kind.Name, found.Skipped, found.Copies),
		check.RecordsLeftOut(replayed.Unmatched, replayed.UnmatchedNSGs)...)
	return replayed.Results, notes, nil
}

// period is in whole hours, and ends with the current one. It is zero for all time.
func (l FlowLogs) period() nsg.Period {
	days := l.Days
	switch {
	case days > 0:
	case !l.since.IsZero():
		days = maxUsageDays
	case l.Store != nil:
		days = defaultUsageDays
	default:
		return nsg.Period{}
	}
	thisHour := time.Now().UTC().Truncate(time.Hour)
	end := thisHour.Add(time.Hour)
	start := end.AddDate(0, 0, -days)
	if since := l.since.UTC().Truncate(time.Hour); since.After(start) {
		start = slices.MinFunc([]time.Time{since, thisHour}, time.Time.Compare) // a backup's clock may be ahead
	}
	return nsg.Period{From: start, To: end}
}
