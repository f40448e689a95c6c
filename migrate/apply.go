package migrate

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/nsgtidy/nsgtidy/migrate/internal/cleanup/stored"
	"github.com/nsgtidy/nsgtidy/migrate/internal/cleanup/writer"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
)

// Apply deletes the orphans of every NSG whose outcome is [Planned], and records the results in the plan. The
// caller must ask for consent first. The NSGs are written in parallel, and one NSG's failure does not stop
// another.
//
// It saves a backup before an NSG's first write. If someone else changes the NSG, Apply continues only while the
// remaining deletions and their effects are among those that the plan showed. Once ctx is done it starts no
// further write.
func Apply(ctx context.Context, store Store, plan *Plan, opts WriteOptions) {
	backupDir := cmp.Or(opts.BackupDir, DefaultBackupDir)
	plan.writeEach(func(g *GroupPlan) error {
		// The logs might have stopped a deletion.
		if unread := cmp.Or(g.obstacles.usageErr, g.obstacles.historyErr); unread != nil {
			g.fail(failureFrom(unread, "nothing is deleted, since the logs for this plan could not be read: ", ""))
		} else if len(g.orphans) == 0 {
			g.fail(errors.New("the plan deletes nothing; one from NewRestorePlan is for Restore"))
		} else if err := g.declared.checkNoApplyStarted(ctx, g.ID); err != nil {
			g.stop(err)
		} else {
			job := &cleanup{store: store, plan: g, backupDir: backupDir, rules: g.orphans}
			g.Deleted, err = g.write(ctx, store, job, opts)
			return err
		}
		return nil
	})
}

// checkNoApplyStarted fails if a Terraform state that has the NSG has been locked or changed since it was read.
// It runs just before the NSG's first write, since the user may have taken minutes to confirm.
func (d *Declared) checkNoApplyStarted(ctx context.Context, id nsg.ID) error {
	for _, result := range d.inventory.Results {
		if result.ApplyStarted == nil || !slices.ContainsFunc(result.NSGs, id.Matches) {
			continue
		}
		started, err := result.ApplyStarted(ctx)
		if err != nil {
			return failureFrom(err, "nothing was deleted, since the state's lock could not be checked: ", "")
		}
		if started {
			return check.ApplyStarted(result.Name)
		}
	}
	return nil
}

// cleanup is the [writer.Job] that deletes one NSG's orphans.
type cleanup struct {
	store     Store
	plan      *GroupPlan
	backupDir string
	// rules are the orphans. Once the backup is saved, they are only the orphans in the backup.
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
		return failureFrom(err, "cannot save the backup, so nothing was deleted: ",
			"name a folder that can be written with --backup-dir")
	}
	c.plan.Backup = path
	c.rules = pending
	c.backedUp = true
	return nil
}

// asExpected reports whether the NSG's rules are as in the dry run, except for the deletions so far. If so, the
// dry run's safety checks still hold.
func (c *cleanup) asExpected(group nsg.Group, pending []nsg.Rule) bool {
	gone := c.plan.orphans[:len(c.plan.orphans)-len(pending)]
	return slices.EqualFunc(group.Rules, names.Without(c.plan.input.Live.Rules, gone), nsg.Rule.Equal)
}

// judgeChange repeats the safety checks after someone else has changed the NSG: first for the deletions so far,
// and then for the pending ones. It returns nil if they pass.
func (c *cleanup) judgeChange(group nsg.Group, pending []nsg.Rule) *check.Refused {
	var harm *check.Refused
	if c.backedUp {
		harm = check.Harm(c.plan.facts(), group.Rules, names.Without(c.rules, pending))
	}
	if len(pending) == 0 {
		return harm
	}
	if harm != nil {
		return check.Changed(harm.Message, harm.Hint, harm.Rules...)
	}
	input := c.plan.input.LimitedTo(c.rules)
	input.Live = group
	now := &check.Facts{Group: classify.Run(input), Usage: c.plan.usage}
	return check.DryRun{Live: c.plan.input.Live.Rules, Orphans: c.plan.orphans}.Stale(now, check.Guard(now))
}

// Store reads and writes NSGs. It must be safe for concurrent use.
//
// Each write method takes the NSG as it was last read, and waits for Azure's operation to finish. It must not
// retry: the caller decides that after a fresh read. Errors are of the kinds in package nsg, such as
// [nsg.ErrBusy].
type Store interface {
	// Group reads an NSG, including its JSON in [nsg.Group.Raw].
	Group(ctx context.Context, id nsg.ID) (nsg.Group, error)
	// DeleteRule deletes one rule, if the NSG's etag is unchanged.
	DeleteRule(ctx context.Context, group nsg.Group, name string) error
	// CreateRule adds one rule from its Raw JSON, unless a rule of that name exists.
	CreateRule(ctx context.Context, group nsg.Group, rule nsg.Rule) error
	// ReplaceRules replaces all of the NSG's rules in one write, if its etag is unchanged. The NSG's other
	// properties stay as they were read.
	ReplaceRules(ctx context.Context, group nsg.Group, rules []nsg.Rule) error
	// Locks lists the management locks that cover an NSG.
	Locks(ctx context.Context, id nsg.ID) ([]nsg.Lock, error)
}

// WriteOptions says how [Apply] and [Restore] write.
type WriteOptions struct {
	// Atomic makes all of an NSG's changes in one write. That needs the right
	// to write the whole NSG, and is refused under a management lock.
	Atomic bool
	// BackupDir is where Apply saves backups: [DefaultBackupDir] if empty.
	BackupDir string
	// Progress is called for each write and each wait, from several goroutines.
	Progress func(group nsg.ID, message string)
}

// DefaultBackupDir is the default folder for backups. It is relative to the working folder.
const DefaultBackupDir = "nsgtidy-backups"

// parallelGroups is how many NSGs are handled at once. It keeps well below ARM's limit of ten writes a second.
const parallelGroups = 8

// planEach reads each NSG, waiting for any running operation to finish, and calls the plan function for it.
func planEach(ctx context.Context, store Store, ids []nsg.ID, plan func(i int, live nsg.Group) *GroupPlan) *Plan {
	p := &Plan{Groups: make([]*GroupPlan, len(ids)), declared: &Declared{}}
	parallel.For(len(ids), parallelGroups, func(i int) {
		if live, err := writer.Settled(ctx, store, ids[i]); err != nil {
			p.Groups[i] = failedGroup(ids[i], err)
		} else {
			p.Groups[i] = plan(i, live)
		}
	})
	p.sort()
	return p
}

func (p *Plan) eachPlanned(do func(*GroupPlan)) {
	parallel.For(len(p.Groups), parallelGroups, func(i int) {
		// A refusal stands even if the caller has reset the outcome.
		if g := p.Groups[i]; g.Outcome == Planned && !g.refused() {
			do(g)
		}
	})
}

// checkLocks refuses each planned NSG that has a management lock, or whose locks cannot be read. Azure lets an
// atomic write remove rules despite a delete lock, so nsgtidy must check for itself. Apply and Restore check
// again; this call lets a dry run show the refusal.
func (p *Plan) checkLocks(ctx context.Context, store Store) {
	p.eachPlanned(func(g *GroupPlan) {
		if err := writer.CheckLocks(ctx, store, g.input.Live.ID); err != nil {
			g.stop(err)
		}
	})
}

// writeEach calls write for each planned NSG. Once two NSGs have failed with [nsg.ErrBusy], it starts no more,
// since they would fail too.
func (p *Plan) writeEach(write func(*GroupPlan) error) {
	var gaveUp atomic.Int32
	p.eachPlanned(func(g *GroupPlan) {
		if gaveUp.Load() >= 2 {
			g.fail(failure("not started, since Azure kept refusing the writes to other NSGs",
				"run again when Azure is less busy"))
		} else if errors.Is(write(g), nsg.ErrBusy) {
			gaveUp.Add(1)
		}
	})
}

// write runs a job on the NSG and records the outcome in g. It returns the names of the rules whose change a
// later read confirmed, and the error that stopped the job.
func (g *GroupPlan) write(ctx context.Context, store Store, job writer.Job, opts WriteOptions) ([]string, error) {
	how := writer.Options{Store: store, Atomic: opts.Atomic, Progress: opts.Progress}
	result := writer.Run(ctx, g.input.Live.ID, job, how)
	g.Error = ""
	g.Hint = ""
	g.WriteSent = result.Started
	if result.Seen {
		g.Remaining = nsg.Names(result.Remaining)
		g.InFlight = nsg.Names(result.InFlight)
	}
	refusal, isRefused := errors.AsType[*check.Refused](result.Err)
	switch {
	case isRefused && result.Wrote:
		g.stop(refusal)
		g.fail(failure("stopped after writing ("+refusal.Code+")", refusal.Hint))
	case result.Err != nil:
		g.stop(result.Err)
	case !result.Started:
		g.Outcome = Unchanged // someone else has made all the changes
	default:
		g.Outcome = Done
	}
	return nsg.Names(result.Done), result.Err
}
