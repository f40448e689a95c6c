// Package parallel runs calls side by side.
package parallel

import (
	"fmt"
	"runtime/debug"

	"golang.org/x/sync/errgroup"
)

// For calls do for 0 to n-1, at most limit at a time, and waits for them all.
//
// A panic in a call is raised again in the caller. Left in its own goroutine it
// would end the process with Go's exit code 2, which means "found something".
func For(n, limit int, do func(i int)) {
	var calls errgroup.Group
	calls.SetLimit(limit)
	for i := range n {
		calls.Go(func() (panicked error) {
			defer func() {
				if cause := recover(); cause != nil {
					panicked = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
				}
			}()
			do(i)
			return nil
		})
	}
	if panicked := calls.Wait(); panicked != nil {
		panic(panicked)
	}
}
