package parallel

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestUntilReturnsTheResult(t *testing.T) {
	if got, err := Until(t.Context(), func() (int, error) { return 7, nil }); got != 7 || err != nil {
		t.Errorf("got %d, %v", got, err)
	}
}

func TestUntilDoesNotWaitPastItsContext(t *testing.T) {
	cause := errors.New("interrupted")
	ctx, stop := context.WithCancelCause(t.Context())
	release := make(chan struct{})
	defer close(release)
	got, err := Until(ctx, func() (int, error) {
		stop(cause)
		<-release
		return 7, nil
	})
	if got != 0 || !errors.Is(err, cause) {
		t.Errorf("got %d, %v", got, err)
	}
}

func TestUntilRaisesAPanicInTheCaller(t *testing.T) {
	defer func() {
		if got := fmt.Sprint(recover()); !strings.Contains(got, "broken") {
			t.Errorf("recovered %s", got)
		}
	}()
	_, _ = Until(t.Context(), func() (int, error) { panic("broken") })
}
