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
	// In a mere process group, a child that asks for a password on the terminal would
	// be suspended for ever. In a session of its own it fails.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error {
		processGroup := -cmd.Process.Pid
		_ = syscall.Kill(processGroup, syscall.SIGTERM) // it fails only if all have ended
		time.Sleep(gracePeriod)
		_ = syscall.Kill(processGroup, syscall.SIGKILL)
		return nil
	}
}
