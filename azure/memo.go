package azure

import (
	"strings"
	"sync"
	"time"
)

// memoTime is how long a memo trusts what it has read: for one run, but not for
// the life of a server.
const memoTime = 5 * time.Minute

// A memo reads each resource once, however many goroutines ask. It keeps no
// failure. The zero value is empty.
type memo[T any] struct {
	entries sync.Map // of *memoEntry[T], by key in lower case
}

type memoEntry[T any] struct {
	// turn is held during the read, so that others wait for its result. A wait for
	// a mutex would stop the clock of testing/synctest.
	turn  chan struct{}
	value T
	read  time.Time
}

func (m *memo[T]) get(key string, read func() (T, error)) (T, error) {
	stored, _ := m.entries.LoadOrStore(strings.ToLower(key), &memoEntry[T]{turn: make(chan struct{}, 1)})
	entry := stored.(*memoEntry[T])
	entry.turn <- struct{}{}
	defer func() { <-entry.turn }()
	if time.Since(entry.read) > memoTime {
		value, err := read()
		if err != nil {
			return *new(T), err
		}
		entry.value = value
		entry.read = time.Now()
	}
	return entry.value, nil
}
