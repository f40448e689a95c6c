// Package program starts other programs so that none outlives a canceled run.
package program

import (
	"context"
	"os/exec"
	"time"
)

// Command is like [exec.CommandContext], but canceling ctx also kills the program's own children, such as a hook
// or the OpenTofu that Terragrunt runs.
func Command(ctx context.Context, path string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.WaitDelay = time.Second // a wrapper script's children may hold the pipes open
	cancelWithChildren(cmd)
	return cmd
}
