package migrate

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/nsgtidy/nsgtidy/migrate/internal/cleanup/writer"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
)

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

func (p *Plan) eachPlanned(do func(*GroupPlan)) {
	parallel.For(len(p.Groups), parallelGroups, func(i int) {
		// A guard's word stands even if the caller has reset the outcome.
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
// busy Azure the trouble is not theirs, and no further one is started.
func (p *Plan) writeEach(write func(*GroupPlan) error) {
	var gaveUp atomic.Int32
	p.eachPlanned(func(g *GroupPlan) {
		if gaveUp.Load() >= 2 {
			g.fail(&nsg.Error{
				Message: "not started, since Azure kept refusing the writes to other NSGs",
				Hint:    "run again when Azure is less busy", Err: nsg.ErrBusy,
			})
		} else if errors.Is(write(g), nsg.ErrBusy) {
			gaveUp.Add(1)
		}
	})
}

// write carries out a job on the NSG and records how it ended. It returns the
// names of the rules whose change was seen, and what stopped it.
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
	switch refusal, refused := errors.AsType[*check.Refused](result.Err); {
	case refused && result.Wrote:
		g.stop(refusal)
		g.fail(&nsg.Error{Message: "stopped after writing (" + refusal.Code + ")", Hint: refusal.Hint})
	case result.Err != nil:
		g.stop(result.Err)
	case !result.Started:
		// Someone else has done it all.
		g.Outcome = Unchanged
	default:
		g.Outcome = Done
	}
	return nsg.Names(result.Done), result.Err
}
