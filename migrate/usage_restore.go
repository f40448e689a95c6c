package migrate

import (
	"context"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/usage"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// lookBack gives each missing rule of a restore's plan the flows since its backup
// that it would have decided otherwise. The paths are those of the backups.
func (p *Plan) lookBack(ctx context.Context, logs FlowLogs, backups []Backup, paths []string) error {
	backupsOf := map[nsg.ID][]int{}
	for i, backup := range backups {
		backupsOf[backup.Group.Key()] = append(backupsOf[backup.Group.Key()], i)
	}
	// latestWith returns the index of the backup that the plan took a rule from.
	latestWith := func(g *GroupPlan, r nsg.Rule) int {
		holding := slices.DeleteFunc(slices.Clone(backupsOf[g.ID.Key()]), func(i int) bool {
			return !slices.ContainsFunc(backups[i].Rules, r.Equal)
		})
		return slices.MaxFunc(holding, func(a, b int) int { return backups[a].Created.Compare(backups[b].Created) })
	}

	groups := slices.DeleteFunc(slices.Clone(p.Groups), func(g *GroupPlan) bool { return len(g.additions) == 0 })
	if len(groups) == 0 {
		return nil
	}
	changes := make([]usage.Change, len(groups))
	for i, g := range groups {
		live := g.input.Live
		changes[i] = usage.Change{Group: live, Before: live.Rules, After: slices.Concat(live.Rules, g.additions)}
		for _, r := range g.additions {
			deleted := backups[latestWith(g, r)].Created
			changes[i].Restored = append(changes[i].Restored, usage.RestoredRule{Rule: r, Deleted: deleted})
			if logs.since.IsZero() || deleted.Before(logs.since) {
				logs.since = deleted
			}
		}
	}
	results, notes, err := logs.replay(ctx, changes)
	if err != nil {
		return err
	}

	p.add(notes...)
	for i, g := range groups {
		g.Coverage = &results[i].Coverage
		for j := range g.Rules {
			r := &g.Rules[j]
			r.Usage = results[i].Rules[r.Key()] // nil for a rule that is present
			if r.Usage != nil && r.Usage.Hits > 0 {
				g.add(check.MissedSinceBackup(r.Rule, r.Usage, paths[latestWith(g, r.Rule)]))
			}
		}
	}
	return nil
}
