// Command nsgtidy finds and safely deletes the rules that Terraform left behind
// in Azure network security groups. Run "nsgtidy demo" to see it work.
//
// Each command has a file here for its flags, its prompt and its exit code.
// The work is done by package migrate.
package main

import (
	"cmp"
	"context"
	"math"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"syscall"
)

func main() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		paceCollector()
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// The first signal ends the run in good order, and a second one at once.
	context.AfterFunc(ctx, stop)
	// A closed pipe on stdout must be an error that the run reports, and not kill the process.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	os.Exit(newApp(os.Stdin, os.Stdout, os.Stderr).run(ctx, os.Args[1:]))
}

// release is set by the linker for a release build.
var release string

// version names this build: the release, or else the commit that the Go tool recorded.
func version() string {
	recorded := ""
	if info, ok := debug.ReadBuildInfo(); ok {
		recorded = info.Main.Version
	}
	return cmp.Or(release, recorded, "(devel)")
}

// softLimit is the memory in which the audit of a large estate should fit.
const softLimit = 256 << 20

// paceCollector lets the heap grow fourfold between collections, up to the soft limit. An estate's
// rules stay in memory to the end, so frequent collections would find little.
func paceCollector() {
	debug.SetGCPercent(300)
	debug.SetMemoryLimit(softLimit)
	watchHeap(struct{}{})
}

// watchHeap runs after each collection. Once the run needs more than the soft limit, it lifts
// the limit and lets the heap grow by 60%. At Go's default, half of the peak would be garbage.
func watchHeap(struct{}) {
	const percent = 60
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	if live[0].Value.Uint64()*(100+percent)/100 < softLimit {
		runtime.AddCleanup(new(*int), watchHeap, struct{}{})
		return
	}
	debug.SetGCPercent(percent)
	debug.SetMemoryLimit(math.MaxInt64)
}
