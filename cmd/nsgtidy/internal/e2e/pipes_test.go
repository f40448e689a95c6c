//go:build unix

package e2e

import (
	"net/http"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
)

// unreadPipe makes a pipe whose reader never reads. After fill, each write to it waits for ever.
func unreadPipe(t *testing.T, path string) (fill func()) {
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	pipe, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = pipe.Close() })
	if pipe.SetWriteDeadline(time.Time{}) != nil {
		t.Skip("needs pipes with deadlines")
	}
	return func() {
		_ = pipe.SetWriteDeadline(time.Now().Add(200 * time.Millisecond))
		_, _ = pipe.Write(make([]byte, 4<<20)) // it fails once the pipe is full
	}
}

func TestASilentPipeDoesNotOutwaitTheTimeout(t *testing.T) {
	c, dir := upgraded(t, armsim.Options{})
	if err := syscall.Mkfifo(dir+"/pipe", 0o600); err != nil {
		t.Fatal(err)
	}
	unreadPipe(t, dir+"/pipe.json")()
	commands := []string{"restore pipe --dry-run", "clean --saved-plan pipe --dry-run", "review pipe"}
	for _, flag := range strings.Fields("from terraform config baseline decisions flow-logs activity-log") {
		commands = append(commands, "audit --from nsg.arm.json --"+flag+" pipe")
	}
	commands = append(commands,
		"audit --from nsg.arm.json --report pipe.json", "clean --terraform . --yes --report pipe.json")
	var runs []*command
	for _, command := range commands {
		runs = append(runs, c.nsgtidy(dir, strings.Fields(command+" --timeout 300ms")...).start())
	}
	for _, variable := range []string{"SSL_CERT_FILE", "ARM_CLIENT_SECRET_FILE_PATH"} {
		audit := c.nsgtidy(dir, "audit", "--terraform", ".", "--timeout", "300ms")
		runs = append(runs, audit.withEnv("ARM_CLIENT_SECRET=", variable+"=pipe").start())
	}
	for _, run := range runs {
		result := run.wait()
		wantEqual(t, result.code, 1)
		wantText(t, result.stderr, "--timeout of 300ms ran out")
	}
	wantEqual(t, len(c.writes()), 0)
}

func TestAReportsPipeThatFillsUpDoesNotHideTheUndo(t *testing.T) {
	c, dir := upgraded(t, armsim.Options{})
	fill := sync.OnceFunc(unreadPipe(t, dir+"/pipe.json"))
	c.Intercept(func(r armsim.Request) armsim.Fault {
		if r.Method == http.MethodDelete {
			fill()
		}
		return armsim.Fault{}
	})
	result := c.cleanCluster(dir, "--yes", "--report", "pipe.json", "--timeout", "5s").exits(1)
	wantText(t, result.stdout, "nsgtidy restore")
	wantText(t, result.stderr, "--timeout of 5s ran out")
}
