package migrate

import (
	"context"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/history"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// ActivityLog reads Azure's Activity Log, or an export of it. It calls visit,
// one call at a time and in any order, for the events about the groups, and may
// for others. The ActivityLog method of the client in package azure is one.
type ActivityLog func(ctx context.Context, groups []nsg.ID, visit func(nsg.WriteEvent)) (nsg.LogExtent, error)

// AddHistory says of each rule who last wrote it, or why the logs cannot tell.
// It changes no status and no outcome. After an error, [Apply] refuses the plan
// until a later call succeeds.
func (p *Plan) AddHistory(ctx context.Context, logs ...ActivityLog) error {
	var ids []nsg.ID
	histories := map[nsg.ID]*history.Group{}
	for _, g := range p.Groups {
		if len(g.Rules) > 0 {
			ids = append(ids, g.ID)
			histories[g.ID.Key()] = history.New(g.liveAndMissing())
		}
	}
	readings := make([]nsg.LogExtent, len(logs))
	for i, read := range logs {
		readings[i], p.historyErr = read(ctx, ids, func(e nsg.WriteEvent) {
			if h := histories[e.Group.Key()]; h != nil {
				h.Add(e)
			}
		})
		if p.historyErr != nil {
			return p.historyErr
		}
	}

	for _, g := range p.Groups {
		if h := histories[g.ID.Key()]; h != nil {
			g.addHistory(h, history.ReachOf(g.ID, readings))
		}
	}
	p.add(check.ActivityLogCut(readings)...)
	p.evidenceAdded()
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

func (g *GroupPlan) addHistory(h *history.Group, reach history.Reach) {
	g.HistorySince = reach.Since.UTC().Truncate(time.Second)
	answers := h.Answers(reach)
	for i := range g.Rules {
		r := &g.Rules[i]
		answer := answers[r.Key()]
		r.LastWrite, r.LastWriteUnknown = answer.Write, answer.Unknown
		if r.Status == Orphan {
			g.add(check.RecentlyWritten(r.Name, r.LastWrite, time.Now())...)
		}
	}
}
