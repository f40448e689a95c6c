// Package parallel runs calls side by side.
package parallel

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// For calls do for 0 to n-1, at most limit at a time, and waits for them all.
//
// A panic in a call is raised again in the caller. Left in its own goroutine it
// would end the process with Go's exit code 2, which means "found something".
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

// Try is [For] for calls that can fail. The first error cancels the other calls'
// context, keeps more from starting, and is the one returned.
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

// Each is [For] for computations, with one call at a time for each processor. Once ctx has
// ended it returns the context's cause at once, as [Until] does.
func Each(ctx context.Context, n int, do func(i int)) error {
	return Until(ctx, func() error {
		return Try(ctx, n, runtime.GOMAXPROCS(0), func(_ context.Context, i int) error {
			do(i)
			return nil
		})
	})
}
