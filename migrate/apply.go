package migrate

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/cleanup/stored"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Apply deletes the orphans of every group whose outcome is [Planned], and
// records in plan what Azure holds afterwards. Asking for consent is the
// caller's job. Groups run in parallel and fail apart.
//
// It saves a backup before a group's first write. If others change the group,
// it carries on only while what is left to do is a part of what plan showed.
// Once ctx is done it starts no further write.
func Apply(ctx context.Context, store Store, plan *Plan, opts WriteOptions) {
	if err := plan.evidenceError(); err != nil {
		plan.eachPlanned(func(g *GroupPlan) { g.fail(err) })
		return
	}
	plan.writeEach(func(g *GroupPlan) (err error) {
		if len(g.orphans) == 0 {
			g.fail(errors.New("the plan deletes nothing; one from NewRestorePlan is for Restore"))
			return nil
		}
		if err := plan.declared.checkNoApplyStarted(ctx, g.ID); err != nil {
			g.stop(err)
			return nil
		}
		job := &cleanup{store: store, plan: g, backupDir: cmp.Or(opts.BackupDir, DefaultBackupDir), rules: g.orphans}
		g.Deleted, err = g.write(ctx, store, job, opts)
		return err
	})
}

// cleanup is the job of deleting one group's orphans.
type cleanup struct {
	store     Store
	plan      *GroupPlan
	backupDir string
	// rules are the orphans. From the backup on, they are only those in it.
	rules    []nsg.Rule
	backedUp bool
}

func (c *cleanup) Verb() string { return "deleting" }

func (c *cleanup) Pending(group nsg.Group) []nsg.Rule { return names.Among(c.rules, group.Rules) }

func (c *cleanup) Final(group nsg.Group) []nsg.Rule { return names.Without(group.Rules, c.rules) }

func (c *cleanup) Write(ctx context.Context, group nsg.Group, rule nsg.Rule) error {
	return c.store.DeleteRule(ctx, group, rule.Name)
}

func (c *cleanup) Approve(group nsg.Group) error {
	pending := c.Pending(group)
	if !c.asExpected(group, pending) {
		if refusal := c.judgeChange(group, pending); refusal != nil {
			return refusal
		}
	}
	if c.backedUp || len(pending) == 0 {
		return nil
	}
	path, err := stored.SaveBackup(c.backupDir, group, nsg.Names(pending), c.plan.sensitiveAmong(group.Rules))
	if err != nil {
		return &nsg.Error{
			Message: "cannot save the backup, so nothing was deleted: " + err.Error(),
			Hint:    "name a folder that can be written with --backup-dir", Err: err,
		}
	}
	c.plan.Backup = path
	c.rules = pending
	c.backedUp = true
	return nil
}

// asExpected reports whether group is the dry run's, less the first few of its
// deletions. The dry run has then proved all there is to prove.
func (c *cleanup) asExpected(group nsg.Group, pending []nsg.Rule) bool {
	gone := c.plan.orphans[:len(c.plan.orphans)-len(pending)]
	return slices.EqualFunc(group.Rules, names.Without(c.plan.input.Live.Rules, gone), nsg.Rule.Equal)
}

// judgeChange looks at a group that someone else has written to: first at the
// deletions so far, then at those to come.
func (c *cleanup) judgeChange(group nsg.Group, pending []nsg.Rule) *check.Refused {
	var harm *check.Refused
	if c.backedUp {
		harm = check.Harm(c.plan.facts(), group.Rules, names.Without(c.rules, pending))
	}
	switch {
	case len(pending) == 0:
		return harm
	case harm != nil:
		return check.Changed(harm.Message, harm.Hint, harm.Rules...)
	}
	input := c.plan.input
	input.Live = group
	input.Consented = c.rules
	now := &check.Facts{Group: classify.Run(input), Usage: c.plan.usage}
	return check.DryRun{Live: c.plan.input.Live.Rules, Orphans: c.plan.orphans}.Stale(now, check.Guard(now))
}
