// Command nsgtidy finds and safely deletes the rules that Terraform left behind
// in Azure network security groups. Run "nsgtidy demo" to see it work.
//
// Each command has a file here for its flags, its prompt and its exit code.
// The work is done by package migrate.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
)

func main() {
	// An estate's rules stay in memory to the end, so by default half of the peak
	// would be garbage. Collecting sooner costs a few percent of the time.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(60)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// The first signal ends the run in good order, and a second one at once.
	context.AfterFunc(ctx, stop)
	// A reader that has gone away must be an error to report, not a sudden death.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	os.Exit(newApp(os.Stdin, os.Stdout, os.Stderr).run(ctx, os.Args[1:]))
}
