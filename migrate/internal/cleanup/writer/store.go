package writer

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
)

// Store holds the methods of migrate.Store that the writer needs for any [Job].
type Store interface {
	Group(ctx context.Context, id nsg.ID) (nsg.Group, error)
	ReplaceRules(ctx context.Context, group nsg.Group, rules []nsg.Rule) error
	Locks(ctx context.Context, id nsg.ID) ([]nsg.Lock, error)
}

// CheckLocks returns a [check.Refused] unless an NSG is known to have no lock.
func CheckLocks(ctx context.Context, store Store, id nsg.ID) error {
	locks, err := store.Locks(ctx, id)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return check.Locks(locks, err)
}

// settleLimit is how long an NSG may stay Updating.
const settleLimit = 15 * time.Minute

// Settled waits until no operation is running on an NSG, and returns the NSG. During an operation, a read may
// show a rule that is about to be deleted, or omit a rule that will come back.
func Settled(ctx context.Context, store Store, id nsg.ID) (nsg.Group, error) {
	return settle(ctx, store, id, nil)
}

// settle is [Settled] with an optional callback, which it calls once if it has to wait.
func settle(ctx context.Context, store Store, id nsg.ID, waiting func(state string)) (nsg.Group, error) {
	for start := time.Now(); ; waiting = nil {
		group, err := store.Group(ctx, id)
		switch {
		case err != nil || !isBusy(group):
			return group, err
		case time.Since(start) > settleLimit:
			return nsg.Group{}, &nsg.Error{
				Message: fmt.Sprintf("the NSG has been %s for %s", group.State, settleLimit),
				Hint:    "look in the Activity Log for the operation, and run again when it has ended",
			}
		case waiting != nil:
			waiting(group.State)
		}
		if err := parallel.Sleep(ctx, pollInterval); err != nil {
			return nsg.Group{}, err
		}
	}
}

func isBusy(group nsg.Group) bool {
	return strings.EqualFold(group.State, "Updating") || strings.EqualFold(group.State, "Deleting")
}
