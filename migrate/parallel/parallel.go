// Package parallel runs functions concurrently.
package parallel

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// For calls do(i) for each i from 0 to n-1, at most limit at a time, and waits for all the calls.
//
// A panic in a call is raised again in the caller. Otherwise it would end the process with Go's exit code 2,
// which nsgtidy uses to mean "found something".
func For(n, limit int, do func(i int)) {
	var calls errgroup.Group
	var started atomic.Int64
	for range min(n, limit) {
		calls.Go(func() (panicked error) {
			defer func() {
				if cause := recover(); cause != nil {
					panicked = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
				}
			}()
			for i := started.Add(1); i <= int64(n); i = started.Add(1) {
				do(int(i - 1))
			}
			return nil
		})
	}
	if panicked := calls.Wait(); panicked != nil {
		panic(panicked)
	}
}

// Try is like [For], for calls that can fail. It returns the first error, which also cancels the running calls'
// context and prevents further calls.
func Try(ctx context.Context, n, limit int, do func(ctx context.Context, i int) error) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	For(n, limit, func(i int) {
		if ctx.Err() != nil {
			return
		}
		if err := do(ctx, i); err != nil {
			stop(err)
		}
	})
	return context.Cause(ctx)
}

// Each is like [For], for CPU-bound work: it runs one call per processor at a time. Once ctx has ended, it
// returns the context's cause without waiting for the calls, as [Until] does.
func Each(ctx context.Context, n int, do func(i int)) error {
	return Until(ctx, func() error {
		return Try(ctx, n, runtime.GOMAXPROCS(0), func(_ context.Context, i int) error {
			do(i)
			return nil
		})
	})
}
