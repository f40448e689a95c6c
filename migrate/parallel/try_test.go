package parallel

import (
	"context"
	"errors"
	"testing"
)

func TestTryStopsAtTheFirstError(t *testing.T) {
	failure, calls := errors.New("the third fails"), 0
	err := Try(t.Context(), 10, 1, func(_ context.Context, i int) error {
		if calls++; i == 2 {
			return failure
		}
		return nil
	})
	if !errors.Is(err, failure) || calls != 3 {
		t.Errorf("got %v after %d calls", err, calls)
	}
}
