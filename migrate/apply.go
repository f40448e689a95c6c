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

// Apply deletes the orphans of every NSG whose outcome is [Planned], and records in plan what
// Azure holds afterwards. Asking for consent is the caller's job. The NSGs are written in
// parallel, and one NSG's failure does not stop another.
//
// It saves a backup before an NSG's first write. If others change the NSG, it carries on
// only while what is left to do is a part of what plan showed. Once ctx is done it starts
// no further write.
func Apply(ctx context.Context, store Store, plan *Plan, opts WriteOptions) {
	backupDir := cmp.Or(opts.BackupDir, DefaultBackupDir)
	plan.writeEach(func(g *GroupPlan) error {
		if unread := cmp.Or(plan.usageErr, plan.historyErr); unread != nil { // the logs might have stopped a deletion
			g.fail(failureFrom(unread, "nothing is deleted, since the logs for this plan could not be read: ", ""))
		} else if len(g.orphans) == 0 {
			g.fail(errors.New("the plan deletes nothing; one from NewRestorePlan is for Restore"))
		} else if err := plan.declared.checkNoApplyStarted(ctx, g.ID); err != nil {
			g.stop(err)
		} else {
			job := &cleanup{store: store, plan: g, backupDir: backupDir, rules: g.orphans}
			g.Deleted, err = g.write(ctx, store, job, opts)
			return err
		}
		return nil
	})
}

// checkNoApplyStarted looks again at the locks of the states that have an NSG, just
// before its first write. The user may have taken minutes to agree.
func (d *Declared) checkNoApplyStarted(ctx context.Context, id nsg.ID) error {
	for _, result := range cmp.Or(d, &Declared{}).inventory.Results { // d is nil if a caller has built the Plan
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

// cleanup is the job of deleting one NSG's orphans.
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

// asExpected reports whether the NSG is as in the dry run, but for the deletions so far.
// The dry run's proofs then still hold.
func (c *cleanup) asExpected(group nsg.Group, pending []nsg.Rule) bool {
	gone := c.plan.orphans[:len(c.plan.orphans)-len(pending)]
	return slices.EqualFunc(group.Rules, names.Without(c.plan.input.Live.Rules, gone), nsg.Rule.Equal)
}

// judgeChange judges an NSG that someone else has written to: first the deletions so far, and
// then the pending deletions.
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

// Store is where NSGs live. It must be safe for concurrent use.
//
// A write is given the NSG as it was last read, waits for its operation, and
// is sent only once: whether to repeat it is decided after a fresh read. Errors
// are of the kinds in package nsg.
type Store interface {
	// Group reads an NSG, with its Raw.
	Group(ctx context.Context, id nsg.ID) (nsg.Group, error)
	// DeleteRule deletes one rule, if the NSG still has its etag.
	DeleteRule(ctx context.Context, group nsg.Group, name string) error
	// CreateRule adds one rule from its Raw, if none has its name.
	CreateRule(ctx context.Context, group nsg.Group, rule nsg.Rule) error
	// ReplaceRules makes rules the NSG's whole set in one write, if the NSG
	// still has its etag, and leaves all else in it as it was read.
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
	// Progress is told of each write and each wait, from several goroutines.
	Progress func(group nsg.ID, message string)
}

// DefaultBackupDir is relative to the working folder.
const DefaultBackupDir = "nsgtidy-backups"

// parallelGroups stays well below ARM's budget of ten writes a second.
const parallelGroups = 8

// planEach reads each NSG once no operation is running on it, and has it planned.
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

// checkLocks refuses each planned NSG that has a management lock, or whose
// locks cannot be read. A lock against deletion does not stop an atomic write,
// so that write must stop itself. Apply and Restore check again; this call lets
// a dry run show it.
func (p *Plan) checkLocks(ctx context.Context, store Store) {
	p.eachPlanned(func(g *GroupPlan) {
		if err := writer.CheckLocks(ctx, store, g.input.Live.ID); err != nil {
			g.stop(err)
		}
	})
}

// writeEach calls write for each planned NSG. Once two NSGs have given up on a
// busy Azure, further NSGs would fail too, and are not started.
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

// write carries out a job on the NSG and records how it ended. It returns the
// names of the rules whose change was seen, and the error that stopped the job.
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
