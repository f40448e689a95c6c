//go:build unix

package e2e

import (
	"strings"
	"syscall"
	"testing"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
)

func TestAPipeWithoutAWriterDoesNotOutwaitTheTimeout(t *testing.T) {
	c, dir := upgraded(t, armsim.Options{})
	if err := syscall.Mkfifo(dir+"/pipe", 0o600); err != nil {
		t.Fatal(err)
	}
	commands := []string{"restore pipe --dry-run", "clean --saved-plan pipe --dry-run", "review pipe"}
	for _, flag := range strings.Fields("from terraform config baseline decisions flow-logs activity-log") {
		commands = append(commands, "audit --from nsg.arm.json --"+flag+" pipe")
	}
	for _, command := range commands {
		run := c.nsgtidy(dir, strings.Fields(command+" --timeout 300ms")...)
		wantText(t, run.exits(1).stderr, "--timeout of 300ms ran out")
	}
}
