package parallel

import "context"

// Until runs a computation that cannot be interrupted, and stops waiting for it when ctx ends. It then
// returns the cause, while the computation runs on to its end. So that must touch nothing that the caller
// uses afterwards. A panic is raised again in the caller, as in [For].
func Until[T any](ctx context.Context, compute func() (T, error)) (T, error) {
	var result, zero T
	var err error
	done := make(chan any, 1)
	go func() {
		defer func() { done <- recover() }()
		For(1, 1, func(int) { result, err = compute() }) // For adds the stack to a panic
	}()
	select {
	case <-ctx.Done():
		return zero, context.Cause(ctx)
	case panicked := <-done:
		if panicked != nil {
			panic(panicked)
		}
		return result, err
	}
}
