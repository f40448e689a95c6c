package terraform

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
)

func TestStreamsAreBounded(t *testing.T) {
	_, err := io.ReadAll(&boundedReader{ctx: t.Context(), r: strings.NewReader("four"), left: 3})
	if err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("past the limit: %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Decode(ctx, strings.NewReader("{}"), "a state", nil); !errors.Is(err, context.Canceled) {
		t.Errorf("canceled: %v", err)
	}
}
