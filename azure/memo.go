package azure

import (
	"context"
	"strings"
	"sync"
	"time"
)

// A memo caches values by key. Concurrent callers share one read. Errors are not cached. The zero value is empty.
type memo[T any] struct {
	entries sync.Map // of *memoEntry[T], by key in lower case
}

type memoEntry[T any] struct {
	// turn is a lock, held during the read. It is a channel, not a mutex, so that a caller can stop waiting.
	turn   chan struct{}
	value  T
	readAt time.Time
}

// get returns the cached value, or calls read. Values expire after five minutes, in case the client outlives a run.
func (m *memo[T]) get(ctx context.Context, key string, read func() (T, error)) (T, error) {
	return m.getFresh(ctx, key, func(e *memoEntry[T]) bool { return time.Since(e.readAt) < 5*time.Minute }, read)
}

// getFresh returns the cached value if isFresh accepts the entry, and otherwise calls read. A new entry is zero.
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
