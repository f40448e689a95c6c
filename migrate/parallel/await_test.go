package parallel

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestUntilReturnsTheResult(t *testing.T) {
	want := errors.New("failed")
	if err := Until(t.Context(), func() error { return want }); !errors.Is(err, want) {
		t.Errorf("got %v", err)
	}
}

func TestUntilDoesNotWaitPastItsContext(t *testing.T) {
	cause := errors.New("interrupted")
	ctx, stop := context.WithCancelCause(t.Context())
	release := make(chan struct{})
	defer close(release)
	err := Until(ctx, func() error {
		stop(cause)
		<-release
		return nil
	})
	if !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
}

func TestUntilRaisesAPanicInTheCaller(t *testing.T) {
	defer func() {
		if got := fmt.Sprint(recover()); !strings.Contains(got, "broken") {
			t.Errorf("recovered %s", got)
		}
	}()
	_ = Until(t.Context(), func() error { panic("broken") })
}
