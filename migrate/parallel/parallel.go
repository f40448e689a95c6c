// Package parallel runs calls side by side.
package parallel

import (
	"fmt"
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
