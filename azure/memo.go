package azure

import (
	"context"
	"strings"
	"sync"
	"time"
)

// A memo reads each value once, however many goroutines ask. It keeps no failure. The zero value is empty.
type memo[T any] struct {
	entries sync.Map // of *memoEntry[T], by key in lower case
}

type memoEntry[T any] struct {
	// turn is held during the read. It is no mutex, so that a caller can stop waiting for it.
	turn   chan struct{}
	value  T
	readAt time.Time
}

// get trusts a value for the length of one run, but not for the life of a server.
func (m *memo[T]) get(ctx context.Context, key string, read func() (T, error)) (T, error) {
	return m.getFresh(ctx, key, func(e *memoEntry[T]) bool { return time.Since(e.readAt) < 5*time.Minute }, read)
}

// getFresh calls read unless isFresh accepts the entry, which is zero at first.
func (m *memo[T]) getFresh(
	ctx context.Context, key string, isFresh func(*memoEntry[T]) bool, read func() (T, error),
) (value T, err error) {
	stored, _ := m.entries.LoadOrStore(strings.ToLower(key), &memoEntry[T]{turn: make(chan struct{}, 1)})
	entry := stored.(*memoEntry[T])
	select {
	case entry.turn <- struct{}{}:
		defer func() { <-entry.turn }()
	case <-ctx.Done():
		return value, interrupted(ctx, "read from Azure")
	}
	if isFresh(entry) {
		return entry.value, nil
	}
	if value, err = read(); err == nil {
		entry.value = value
		entry.readAt = time.Now()
	}
	return value, err
}
