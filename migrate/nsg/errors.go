package nsg

import (
	"errors"
	"time"
)

// The kinds of error that a store, such as the Azure client, returns. Test for them with [errors.Is]. Any other
// error is permanent: the same request would fail again.
var (
	// ErrNotFound means that the NSG, or the rule to delete, does not exist.
	ErrNotFound = errors.New("not found")
	// ErrNoResourceGroup accompanies [ErrNotFound] if the subscription is readable but lacks the resource group.
	ErrNoResourceGroup = errors.New("no such resource group")
	// ErrChanged means that the NSG is no longer as it was read, so the
	// write was not made.
	ErrChanged = errors.New("the NSG has changed")
	// ErrBusy means a temporary failure: throttling, another operation, a server
	// error, a canceled operation or a lost reply. A write may or may not have
	// taken effect, so read again before repeating it.
	ErrBusy = errors.New("the service is busy")
	// ErrUnconfirmed means that Azure accepted a write, but its operation cannot be polled. Read the NSG to learn
	// the outcome.
	ErrUnconfirmed = errors.New("the write is unconfirmed")
	// ErrHalted marks a failure that would affect every other request too: a failed sign-in, a refused token, or
	// throttling that outlasted the retries. Later requests fail at once with the same message, so report that
	// message once.
	ErrHalted = errors.New("the store takes no more requests")
)

// Error is a failure with its cause and the user's next step.
type Error struct {
	Message string
	// Hint tells the user what to do. If it is empty, the hint of Err applies. Command and Snippet are shown after
	// it, as in a [Finding].
	Hint    string
	Command string
	Snippet string
	// RetryAfter is how long the service asked us to wait before retrying after [ErrBusy].
	RetryAfter time.Duration
	// Err is the underlying error or a kind such as [ErrBusy], if any. It is not printed.
	Err error
}

func (e *Error) Error() string { return e.Message }

func (e *Error) Unwrap() error { return e.Err }

// Hint returns the hint of err, formatted like [Finding.FullHint], or "" if err has none.
func Hint(err error) string { return Finding{}.WithHintOf(err).FullHint() }
