//go:build unix

package e2e

import (
	"syscall"
	"testing"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
)

func TestAPipeWithoutAWriterDoesNotOutwaitTheTimeout(t *testing.T) {
	c, dir := upgraded(t, armsim.Options{})
	if err := syscall.Mkfifo(dir+"/pipe", 0o600); err != nil {
		t.Fatal(err)
	}
	for _, flag := range []string{"--from", "--flow-logs", "--activity-log"} {
		run := c.nsgtidy(dir, "audit", "--from", "nsg.arm.json", flag, "pipe", "--timeout", "300ms")
		wantText(t, run.exits(1).stderr, "--timeout of 300ms ran out")
	}
}
