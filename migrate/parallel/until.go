package parallel

import "context"

// Until runs a computation that cannot be interrupted, and stops waiting for it when ctx ends. It then
// returns the cause, while the computation runs on to its end. So after an error the caller must
// not use what the computation touches. A panic is raised again in the caller, as in [For].
func Until(ctx context.Context, compute func() error) error {
	var err error
	done := make(chan any, 1)
	go func() {
		defer func() { done <- recover() }()
		For(1, 1, func(int) { err = compute() }) // For adds the stack to a panic
	}()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case panicked := <-done:
		if panicked != nil {
			panic(panicked)
		}
		return err
	}
}
