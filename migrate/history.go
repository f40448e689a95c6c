package migrate

import (
	"context"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/history"
	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/logfile"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// ActivityLog reads Azure's Activity Log, or an export of it. It calls visit for each event about the NSGs, and
// maybe for other events, in any order but never concurrently. The ActivityLog method of package azure's client
// has this type.
type ActivityLog func(ctx context.Context, groups []nsg.ID, visit func(nsg.WriteEvent)) (nsg.LogExtent, error)

// AddHistory records who last wrote each rule, or why the logs cannot tell. It changes no status and no outcome.
// After an error, [Apply] refuses the plan until a later call succeeds.
func (p *Plan) AddHistory(ctx context.Context, logs ...ActivityLog) error {
	var ids []nsg.ID
	histories := map[nsg.ID]*history.Tracker{}
	for _, g := range p.Groups {
		if len(g.Rules) > 0 {
			ids = append(ids, g.ID)
			histories[g.ID.Key()] = history.New(g.liveAndMissing())
		}
	}
	readings := make([]nsg.LogExtent, len(logs))
	for i, read := range logs {
		var err error
		readings[i], err = read(ctx, ids, func(e nsg.WriteEvent) {
			if h := histories[e.Group.Key()]; h != nil {
				h.Add(e)
			}
		})
		for _, g := range p.Groups {
			g.obstacles.historyErr = err
		}
		if err != nil {
			return err
		}
	}

	for _, g := range p.Groups {
		if h := histories[g.ID.Key()]; h != nil {
			g.addHistory(h, history.ReachOf(g.ID, readings))
		}
	}
	p.addEvidence(check.ActivityLogCut(readings))
	return nil
}

func (g *GroupPlan) liveAndMissing() (live, missing []nsg.Rule) {
	for _, r := range g.Rules {
		if r.Status == Missing {
			missing = append(missing, r.Rule)
		} else {
			live = append(live, r.Rule)
		}
	}
	return live, missing
}

func (g *GroupPlan) addHistory(h *history.Tracker, reach history.Reach) {
	g.HistorySince = reach.Since.UTC().Truncate(time.Second)
	answers := h.Answers(reach)
	for i := range g.Rules {
		r := &g.Rules[i]
		answer := answers[r.Key()]
		r.LastWrite = answer.Write
		r.LastWriteUnknown = answer.Unknown
		if r.Status == Orphan {
			g.add(check.RecentlyWritten(r.Name, r.LastWrite)...)
		}
	}
}

// addHistory reads the Activity Log from Azure and from files, if the request asks for it.
func (r *run) addHistory(ctx context.Context, plan *Plan) error {
	var logs []ActivityLog
	// Search each path separately, since the hourly files under one path are treated as one continuous export.
	for _, path := range r.Evidence.ActivityLogs {
		found, err := logfile.Find(ctx, history.Kind, []string{path}, r.Environment.Stdin)
		if err != nil {
			return err
		}
		defer found.Close() //nolint:gocritic // the files are read after the loop
		plan.add(check.FilesLeftOut(history.Kind.Name, found.Skipped, found.Copies)...)
		for _, export := range history.Exports(found.Files) {
			read := func(ctx context.Context, _ []nsg.ID, visit func(nsg.WriteEvent)) (nsg.LogExtent, error) {
				return export.Read(ctx, r.Environment.ReadActivityLog, visit)
			}
			logs = append(logs, read)
		}
	}
	if r.Evidence.History {
		client, err := r.connect(ctx)
		if err != nil {
			return err
		}
		logs = append(logs, client.ActivityLog)
	}
	if len(logs) == 0 {
		return nil
	}
	return plan.AddHistory(ctx, logs...)
}
