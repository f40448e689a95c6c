//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate/tooltest"
)

// signalAt starts cmd, and sends it a signal while the first request that is due waits.
func (c *cloud) signalAt(cmd *command, signal os.Signal, due func(armsim.Request) bool) result {
	started := make(chan struct{})
	var sent atomic.Bool
	c.Intercept(func(r armsim.Request) armsim.Fault {
		if due(r) && !sent.Swap(true) {
			<-started
			_ = cmd.Process.Signal(signal) // the exit code tells
		}
		return armsim.Fault{}
	})
	defer c.Intercept(nil)
	cmd.start()
	close(started)
	return cmd.wait()
}

func TestASignalReportsWhatIsInFlight(t *testing.T) {
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			c, dir := upgraded(t, armsim.Options{OperationTime: time.Hour})
			r := c.signalAt(c.cleanCluster(dir, "--yes", "-o", "json"), signal, func(r armsim.Request) bool { return strings.Contains(r.Path, "/operations/") })
			wantEqual(t, r.code, 1)
			g := r.group(t)
			wantEqual(t, g.Outcome, "failed")
			wantEqual(t, [][]string{g.Deleted, g.InFlight}, [][]string{{}, {"nodeports"}})
			wantEqual(t, len(g.Remaining), 8)
			wantEqual(t, len(c.writes()), 1)
		})
	}
}

func TestTimeouts(t *testing.T) {
	c, dir := upgraded(t, armsim.Options{OperationTime: time.Hour})
	wantText(t, c.cleanCluster(dir, "--timeout", "1ns").exits(1).stderr, "--timeout of 1ns ran out")

	// The first request gets no answer until it is sent again.
	var requests atomic.Int32
	repeated := make(chan struct{})
	c.Intercept(func(armsim.Request) armsim.Fault {
		switch requests.Add(1) {
		case 1:
			<-repeated
		case 2:
			close(repeated)
		}
		return armsim.Fault{}
	})
	c.cleanCluster(dir, "--dry-run", "--request-timeout", "2s").exits(0)

	r := c.cleanCluster(dir, "--yes", "--timeout", "5s").exits(1)
	wantText(t, r.stdout, "In flight  nodeports", "--timeout of 5s ran out", "nsgtidy restore")
}

func TestKilledAtAnyRequest(t *testing.T) {
	for _, way := range []string{"--atomic=false", "--atomic"} {
		whole := newCloud(t, armsim.Options{})
		whole.cleanCluster(whole.workspace("upgraded"), "--yes", way).exits(0)
		for n := range int32(len(whole.armRequests())) {
			if !tooltest.IsLongRun() && n%5 != 0 {
				continue
			}
			t.Run(fmt.Sprint(way, " ", n), func(t *testing.T) {
				c, dir := upgraded(t, armsim.Options{})
				before := c.storedRules()
				var requests atomic.Int32
				r := c.signalAt(c.cleanCluster(dir, "--yes", way), os.Kill, func(armsim.Request) bool { return requests.Add(1) > n })
				wantEqual(t, r.code, -1)

				c.cleanCluster(dir, "--yes", way).exits(0)
				wantEqual(t, c.rules(demoGroupID), newRules)
				backups, _ := filepath.Glob(dir + "/nsgtidy-backups/*.json")
				c.nsgtidy(dir, append([]string{"restore", "--yes", way}, backups...)...).exits(0)
				wantEqual(t, c.storedRules(), before)
			})
		}
	}
}
