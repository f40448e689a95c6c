package migrate

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/flowlog"
	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/logfile"
	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/usage"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
)

// LogStore reads flow logs from Azure. The client in package azure implements it.
type LogStore = usage.Store

// FlowLogs says which flow logs to replay.
type FlowLogs struct {
	// Paths are files and folder trees, gzipped or not, or "-" for Stdin.
	Paths []string
	Stdin io.Reader
	// Store, if set, adds the logs that Azure has for each NSG. From is "storage" or "analytics". If From is empty,
	// Traffic Analytics is queried wherever it is enabled, and the storage account supplies the hours that the Log
	// Analytics workspace lacks.
	Store LogStore
	From  string
	// Days limits the logs to that many recent days. Zero means 30 days with a Store, and no limit without.
	Days int
	// Progress, if set, is called with the number of bytes read, from several goroutines. The total grows if some
	// logs must be read again.
	Progress func(done, total int64)

	// since, if set, excludes the logs before that hour.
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
		return failure(fmt.Sprintf("flow logs cannot be read for %d days", l.Days),
			fmt.Sprintf("give --days a number from 1 to %d", maxUsageDays))
	case l.From != "" && l.From != usage.FromStorage && l.From != usage.FromAnalytics:
		return failure(fmt.Sprintf("flow logs are not kept in %q", l.From), "use storage or analytics")
	}
	return nil
}

// CheckUsage replays flow logs against each NSG, as it is and as the cleanup would leave it. It sets each live
// rule's Usage and each NSG's Coverage. It refuses an NSG if its orphans are in use, or if the logs cannot rule
// that out. A further call adds its refusals to the earlier ones.
//
// If a log cannot be read in full it returns an error, and [Apply] refuses the plan until a later call succeeds.
func (p *Plan) CheckUsage(ctx context.Context, logs FlowLogs) error {
	return p.checkUsage(ctx, logs, nil)
}

// checkUsage also counts the logged flows that probe matches, unless probe is nil.
func (p *Plan) checkUsage(ctx context.Context, logs FlowLogs, probe *nsg.Rule) error {
	groups := lists.Filter(p.Groups, (*GroupPlan).wasClassified)
	results, notes, err := logs.replay(ctx, lists.Map(groups, func(g *GroupPlan) usage.Comparison {
		live := g.input.Live
		return usage.Comparison{
			Group: live, Before: live.Rules, After: names.Without(live.Rules, g.orphans),
			Later: check.StrictestRules(g.facts()), Probe: probe,
		}
	}))
	if err == nil {
		err = parallel.Each(ctx, len(groups), func(i int) { groups[i].addUsage(results[i]) })
	}
	for _, g := range p.Groups {
		g.obstacles.usageErr = err
	}
	if err == nil {
		p.addEvidence(notes)
	}
	return err
}

// wasClassified is false for an NSG that could not be read, and in a restore.
func (g *GroupPlan) wasClassified() bool { return g.input.Policy != nil }

// setUsage gives each replayed rule its Usage, and nil to any other rule.
func (g *GroupPlan) setUsage(result usage.Result) {
	g.Coverage = &result.Coverage
	g.probeUsage = result.Probe
	for i := range g.Rules {
		g.Rules[i].Usage = result.Rules[g.Rules[i].Key()]
	}
}

func (g *GroupPlan) addUsage(result usage.Result) {
	g.setUsage(result)
	g.usage = map[string]nsg.Usage{}
	for _, r := range g.orphans {
		g.usage[r.Key()] = *result.Rules[r.Key()]
	}
	g.add(check.Usage(g.facts(), result.Rules, result.Coverage)...)
}

// replay returns a result for each change, and notes on what was not counted.
func (l FlowLogs) replay(ctx context.Context, changes []usage.Comparison) ([]usage.Result, []nsg.Finding, error) {
	if err := l.check(); err != nil {
		return nil, nil, err
	}
	found, err := logfile.Find(ctx, flowlog.Kind, l.Paths, l.Stdin)
	if err != nil {
		return nil, nil, err
	}
	defer found.Close()
	logs := usage.Logs{Files: found.Files, Store: l.Store, From: l.From, During: l.period(), Progress: l.Progress}
	// One huge record or NSG can keep Replay busy for many seconds, so a canceled run waits only replayStopTime.
	replayed, err := parallel.Await(ctx, replayStopTime, func() (*usage.Replayed, error) {
		return usage.Replay(ctx, changes, logs)
	})
	if err != nil {
		return nil, nil, err
	}
	if len(changes) == 0 { // in a run without NSGs, every record is for another NSG
		replayed.Unmatched = 0
	}
	notes := append(check.FilesLeftOut(flowlog.Kind.Name, found.Skipped, found.Copies),
		check.RecordsLeftOut(replayed.Unmatched, replayed.UnmatchedNSGs)...)
	return replayed.Results, notes, nil
}

// period returns the time range to read: whole hours, up to the end of the current hour. Zero means no limit.
func (l FlowLogs) period() nsg.Period {
	days := cmp.Or(l.Days, defaultUsageDays)
	if !l.since.IsZero() {
		days = cmp.Or(l.Days, maxUsageDays)
	} else if l.Days == 0 && l.Store == nil {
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
