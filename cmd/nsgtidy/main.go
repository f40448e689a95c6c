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
	// The first signal stops the run cleanly. A second signal kills the process at once.
	context.AfterFunc(ctx, stop)
	// Catch SIGPIPE, so that a closed stdout is an error that the run reports, and does not kill the process.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	os.Exit(newApp(os.Stdin, os.Stdout, os.Stderr).run(ctx, os.Args[1:]))
}

// release is set by the linker for a release build.
var release string

// version returns the release's version, or else the module version that the Go tool recorded.
func version() string {
	recorded := ""
	if info, ok := debug.ReadBuildInfo(); ok {
		recorded = info.Main.Version
	}
	return cmp.Or(release, recorded, "(devel)")
}

// softLimit is the initial soft memory limit, in which an audit of many NSGs should fit.
const softLimit = 256 << 20

// paceCollector lets the heap grow fourfold between garbage collections, up to the soft limit. All rules stay in
// memory until the run ends, so frequent collections would free little.
func paceCollector() {
	debug.SetGCPercent(300)
	debug.SetMemoryLimit(softLimit)
	watchHeap(struct{}{})
}

// watchHeap reruns itself after each garbage collection, until the run needs more than the soft limit. It then
// removes the limit and sets GOGC to 60. At Go's default of 100, half of the peak heap would be garbage.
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
