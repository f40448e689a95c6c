package parallel

import (
	"context"
	"time"
)

// Await returns the result of work, or the context's error. Once the context has ended,
// work gets stopTime to return, and is then abandoned: a read from a pipe cannot be interrupted.
func Await[T any](ctx context.Context, stopTime time.Duration, work func() T) (T, error) {
	var result, none T
	finished := make(chan any, 1)
	go func() {
		defer func() { finished <- recover() }()
		For(1, 1, func(int) { result = work() }) // For adds the stack to a panic
	}()
	abandoned := make(chan struct{})
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(stopTime, func() { close(abandoned) }) })
	defer stop()
	select {
	case panicked := <-finished:
		if panicked != nil {
			panic(panicked)
		}
		return result, ctx.Err()
	case <-abandoned:
		return none, ctx.Err()
	}
}
