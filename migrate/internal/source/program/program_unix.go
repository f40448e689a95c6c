//go:build unix

package program

import (
	"os/exec"
	"syscall"
	"time"
)

// gracePeriod lets a program release a lock before it is killed.
const gracePeriod = 200 * time.Millisecond

func cancelWithChildren(cmd *exec.Cmd) {
	// Start a new session, so that a child that prompts for a password on the terminal fails. With only a new
	// process group, that child would be suspended for ever.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error {
		processGroup := -cmd.Process.Pid
		_ = syscall.Kill(processGroup, syscall.SIGTERM) // it fails only if all have ended
		time.Sleep(gracePeriod)
		_ = syscall.Kill(processGroup, syscall.SIGKILL)
		return nil
	}
}
