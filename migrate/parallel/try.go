package parallel

import "context"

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
