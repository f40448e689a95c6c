package parallel

import (
	"context"
	"time"
)

// Await runs a function that may ignore ctx, such as a long computation or a read from a pipe. Once ctx has
// ended, Await waits up to stopTime for the function, and returns the context's cause. The function may still be
// running then, so after an error the caller must not use any data that the function touches. A panic is raised
// again in the caller, as in [For].
func Await[T any](ctx context.Context, stopTime time.Duration, work func() (T, error)) (T, error) {
	var result, none T
	var err error
	finished := make(chan any, 1)
	go func() {
		defer func() { finished <- recover() }()
		For(1, 1, func(int) { result, err = work() }) // For adds the stack to a panic
	}()
	abandoned := make(chan struct{})
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(stopTime, func() { close(abandoned) }) })
	defer stop()
	select {
	case panicked := <-finished:
		if panicked != nil {
			panic(panicked)
		}
	case <-abandoned:
	}
	if ctx.Err() != nil {
		return none, context.Cause(ctx)
	}
	return result, err
}

// Until is [Await] for work that has no result and needs no time to stop.
func Until(ctx context.Context, work func() error) error {
	_, err := Await(ctx, 0, func() (struct{}, error) { return struct{}{}, work() })
	return err
}

// Sleep waits for a delay. If ctx ends first, it returns the context's error.
func Sleep(ctx context.Context, delay time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(delay):
		return nil
	}
}
