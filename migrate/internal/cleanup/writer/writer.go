// Package writer changes one NSG's rules in a store that other writers share,
// and that may fail in any way at any time. Start with [Run].
package writer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
)

// The bounds on patience. Each count is for one write, and starts again with the next.
const (
	pollInterval = time.Second
	// watchLimit is how long a write that cannot be polled gets to show.
	watchLimit = 2 * time.Minute
	// lastLookLimit is for the read that ends a run that was told to stop.
	lastLookLimit = 5 * time.Second
	maxBackoff    = 30 * time.Second

	// maxReturns is how often a write that did take effect may be undone by others.
	maxReturns = 3
)

// retryKind is a failure that is worth another try. The hint is for giving up.
type retryKind struct {
	limit int
	hint  string
}

var (
	whileBusy       = retryKind{limit: 12, hint: "run again when Azure is less busy"}
	whenOvertaken   = retryKind{limit: 25, hint: "run again when fewer others write to the NSG"}
	whenIneffective = retryKind{limit: 3, hint: "look in the Activity Log for who puts the rule back, and run again"}
)

// Job is a cleanup or a restore, as the writer sees it.
type Job interface {
	// Pending returns the rules that group still needs written, in order.
	Pending(group nsg.Group) []nsg.Rule
	// Approve is asked before every write, and once more when none is pending.
	Approve(group nsg.Group) error
	// Write makes the change for one rule.
	Write(ctx context.Context, group nsg.Group, rule nsg.Rule) error
	// Final returns the rules that group has once all that is pending is done.
	Final(group nsg.Group) []nsg.Rule
	// Verb is "deleting" or "restoring".
	Verb() string
}

// Options says where and how to write.
type Options struct {
	Store Store
	// Atomic makes all the changes in one write.
	Atomic bool
	// Progress, if not nil, is told of each write and each wait.
	Progress func(group nsg.ID, message string)
}

// Result is what Azure was last seen to hold.
type Result struct {
	// Seen is unset if the NSG was never read. The lists then say nothing.
	Seen bool
	// Done are the rules whose change was seen, and Remaining those still to write.
	// InFlight are the remaining ones whose write may yet take effect.
	Done, Remaining, InFlight []nsg.Rule
	// Started is set once a write was sent, and Wrote once one was accepted or seen.
	Started, Wrote bool
	// Err is a [check.Refused] if a guard stopped the run.
	Err error
}

// writer carries out a job on one NSG by one rule: read, decide, write once,
// and believe only the next read. Whatever went wrong with a write, the next
// turn starts from what Azure holds, so no failure needs its own recovery.
type writer struct {
	Options
	id  nsg.ID
	job Job

	// last is the latest read that was not in the middle of an operation.
	last *nsg.Group
	// planned is all that was pending at some write, and sent what the latest
	// write was for, until a read or Azure's refusal has shown how it ended.
	planned, sent []nsg.Rule
	// wrote is set once a write was accepted or seen, even if others undo it.
	wrote bool
}

// tries counts what has gone wrong with one write.
type tries struct {
	rule     string
	failures map[retryKind]int
}

// Run carries out a job on an NSG. Once ctx is done it starts no further write.
func Run(ctx context.Context, id nsg.ID, job Job, opts Options) Result {
	w := &writer{Options: opts, id: id, job: job}
	err := w.converge(ctx)
	if _, refused := errors.AsType[*check.Refused](err); err != nil && !refused {
		if ctx.Err() != nil {
			err = &nsg.Error{
				Message: "stopped: " + context.Cause(ctx).Error(),
				Hint:    "run the same command again to finish", Err: ctx.Err(),
			}
		}
		if w.planned != nil {
			w.lookOnceMore(ctx)
		}
	}
	result := Result{Started: w.planned != nil, Err: err}
	if w.last != nil {
		result.Seen = true
		result.Remaining = job.Pending(*w.last)
		result.InFlight = w.sent
		result.Done = names.Without(w.planned, result.Remaining)
	}
	result.Wrote = w.wrote || len(result.Done) > 0
	return result
}

func (w *writer) converge(ctx context.Context) error {
	var t tries
	started := map[string]int{}
	var outcome error // of the latest write
	for {
		if err := w.read(ctx, errors.Is(outcome, nsg.ErrUnconfirmed)); err != nil {
			return err
		}
		if err := w.job.Approve(*w.last); err != nil {
			return err
		}
		pending := w.job.Pending(*w.last)
		if len(pending) == 0 {
			return nil
		}
		next := pending[0]
		if next.Key() != t.rule {
			t = tries{rule: next.Key(), failures: map[retryKind]int{}}
			started[t.rule]++
			if started[t.rule] > maxReturns {
				return &nsg.Error{
					Message: fmt.Sprintf("another writer keeps undoing the change to %s", next.Name),
					Hint:    "stop any Terraform apply or controller that writes the whole NSG, and run again",
				}
			}
		} else if outcome == nil || errors.Is(outcome, nsg.ErrUnconfirmed) {
			// Nothing was wrong but the result. Wait, then decide on a fresh read.
			outcome = errIneffective
			if err := w.waitToRepeat(ctx, &t, next, outcome); err != nil {
				return err
			}
			continue
		}
		outcome = w.write(ctx, pending)
		if outcome != nil && !errors.Is(outcome, nsg.ErrUnconfirmed) {
			if err := w.waitToRepeat(ctx, &t, pending[0], outcome); err != nil {
				return err
			}
		}
	}
}

var errIneffective = errors.New("the write was accepted, but the NSG does not show it")

// write sends the next write, unless the run has been told to stop.
func (w *writer) write(ctx context.Context, pending []nsg.Rule) error {
	if w.Atomic {
		if err := CheckLocks(ctx, w.Store, w.id); err != nil {
			return err
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	w.planned = append(w.planned, names.Without(pending, w.planned)...)
	var err error
	if w.Atomic {
		w.sent = pending
		w.say("%s %s in one write", w.job.Verb(), phrase.List(nsg.Names(pending)))
		err = w.Store.ReplaceRules(ctx, *w.last, w.job.Final(*w.last))
	} else {
		w.sent = pending[:1]
		w.say("%s %s (%d of %d)", w.job.Verb(), pending[0].Name, len(w.planned)-len(pending)+1, len(w.planned))
		err = w.job.Write(ctx, *w.last, pending[0])
	}
	switch {
	case err == nil || errors.Is(err, nsg.ErrUnconfirmed):
		w.wrote = true
	case ctx.Err() == nil && !errors.Is(err, nsg.ErrBusy):
		w.sent = nil
	}
	return err
}

// waitToRepeat returns nil if a write that ended with cause is worth another turn.
func (w *writer) waitToRepeat(ctx context.Context, t *tries, rule nsg.Rule, cause error) error {
	var kind retryKind
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(cause, nsg.ErrBusy):
		kind = whileBusy
	case errors.Is(cause, nsg.ErrChanged):
		kind = whenOvertaken
	case errors.Is(cause, errIneffective), errors.Is(cause, nsg.ErrNotFound):
		kind = whenIneffective
	default:
		return cause
	}
	t.failures[kind]++
	if t.failures[kind] >= kind.limit {
		return &nsg.Error{
			Message: fmt.Sprintf("gave up %s %s after %d tries: %v", w.job.Verb(), rule.Name, kind.limit, cause),
			Hint:    kind.hint, Err: cause,
		}
	}
	if errors.Is(cause, nsg.ErrChanged) || errors.Is(cause, nsg.ErrNotFound) {
		w.say("someone else has changed the NSG; reading it again")
		return nil
	}
	pause := min(pollInterval<<(t.failures[kind]-1), maxBackoff)
	if e, ok := errors.AsType[*nsg.Error](cause); ok && e.RetryAfter > 0 {
		pause = e.RetryAfter
	}
	w.say("waiting %s: %v", pause, cause)
	return parallel.Sleep(ctx, pause)
}

// read waits until no operation is running on the NSG. With watch it also
// gives the latest write, whose operation cannot be polled, time to show.
func (w *writer) read(ctx context.Context, watch bool) error {
	waiting := func(state string) { w.say("waiting: the NSG is still %s", state) }
	if watch && ctx.Err() == nil {
		w.say("the operation cannot be polled; watching the NSG itself")
		waiting = nil
	}
	for start := time.Now(); ; {
		group, err := settle(ctx, w.Store, w.id, waiting)
		if err != nil {
			return err
		}
		w.observe(group)
		if !watch || w.sent == nil || time.Since(start) > watchLimit {
			w.sent = nil
			return nil
		}
		if err := parallel.Sleep(ctx, pollInterval); err != nil {
			return err
		}
	}
}

// observe takes in a read of an NSG at rest.
func (w *writer) observe(group nsg.Group) {
	w.last = &group
	if len(w.sent) == 0 {
		return
	}
	if _, pending := nsg.Find(w.job.Pending(group), w.sent[0].Name); !pending {
		w.sent = nil
		w.wrote = true
	}
}

// lookOnceMore lets the report of a failed run say what Azure holds now.
func (w *writer) lookOnceMore(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastLookLimit)
	defer cancel()
	if group, err := w.Store.Group(ctx, w.id); err == nil && !isBusy(group) {
		w.observe(group)
	}
}

func (w *writer) say(format string, args ...any) {
	if w.Progress != nil {
		w.Progress(w.id, fmt.Sprintf(format, args...))
	}
}
