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

// Limits on waiting and retrying. Each count is for one write, and starts again with the next.
const (
	pollInterval = time.Second
	// watchLimit is how long to wait for the NSG to show a write whose operation cannot be polled.
	watchLimit = 2 * time.Minute
	// lastLookLimit is the timeout of the final read after a failed or cancelled run.
	lastLookLimit = 5 * time.Second
	maxBackoff    = 30 * time.Second

	// maxReturns is how many times the writer starts on the same rule, when others keep undoing its change.
	maxReturns = 3
)

// retryKind is a kind of failure that is retried. After limit failures, the writer gives up and shows hint.
type retryKind struct {
	limit int
	hint  string
}

var (
	whileBusy       = retryKind{limit: 12, hint: "run again when Azure is less busy"}
	whenOvertaken   = retryKind{limit: 25, hint: "run again when fewer others write to the NSG"}
	whenIneffective = retryKind{limit: 3, hint: "look in the Activity Log for who puts the rule back, and run again"}
)

// Job is a cleanup or a restore: the changes that the writer makes to one NSG.
type Job interface {
	// Pending returns the rules that must still be deleted or restored in the NSG, in order.
	Pending(group nsg.Group) []nsg.Rule
	// Approve is called before every write, and once more when none is pending. An error stops the run.
	Approve(group nsg.Group) error
	// Write makes the change for one rule.
	Write(ctx context.Context, group nsg.Group, rule nsg.Rule) error
	// Final returns the rules that the NSG will have after all pending changes.
	Final(group nsg.Group) []nsg.Rule
	// Verb is "deleting" or "restoring".
	Verb() string
}

// Options says where and how to write.
type Options struct {
	Store Store
	// Atomic makes all the changes in one write.
	Atomic bool
	// Progress, if not nil, is called for each write and each wait.
	Progress func(group nsg.ID, message string)
}

// Result is the outcome of a job, according to the last read of the NSG.
type Result struct {
	// Seen is false if the NSG was never read. The lists below are then empty and meaningless.
	Seen bool
	// Done holds the rules whose change a read confirmed, and Remaining the rules still to write. InFlight holds the
	// remaining rules whose write was sent and may yet take effect.
	Done, Remaining, InFlight []nsg.Rule
	// Started is set if a write was sent. Wrote is set if Azure accepted a write, or a read showed its effect.
	Started, Wrote bool
	// Err is a [check.Refused] if a safety check stopped the run.
	Err error
}

// writer carries out a job on one NSG in a loop: read, decide, write once, and trust only the next read.
// Whatever went wrong with a write, the next iteration starts from the NSG as it is in Azure, so no failure
// needs its own recovery.
type writer struct {
	Options
	id  nsg.ID
	job Job

	// last is the NSG from the latest read during which no operation was running.
	last *nsg.Group
	// planned holds every rule that was pending at the time of any write. sent holds the rules of the latest write,
	// until a read or Azure's refusal shows how that write ended.
	planned, sent []nsg.Rule
	// wrote is set once Azure accepts a write or a read shows its effect, even if others undo it later.
	wrote bool
}

// tries counts the failures, by kind, of the write for one rule.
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
			// Azure accepted the write, but the rule is still pending. Wait, then read again and decide.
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

// write sends the next write, unless ctx is done.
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

// waitToRepeat returns nil, after any backoff, if a write that failed with cause should be retried.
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

// read updates w.last once no operation is running on the NSG. If watch is set, the latest write's operation
// cannot be polled, so read also waits up to [watchLimit] for the NSG to show that write.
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

// observe records a read of an idle NSG, and notes whether the latest write has taken effect.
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

// lookOnceMore reads the NSG once more, even if ctx is done, so that the report of a failed run is up to date.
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
