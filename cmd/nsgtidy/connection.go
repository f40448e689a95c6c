package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/nsgtidy/nsgtidy/azure"
	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
)

// connection holds the flags of every command that may talk to Azure.
type connection struct {
	timeout, requestTimeout time.Duration
	verbose                 bool
}

func (c *connection) flags() []*option {
	return []*option{
		timeFlag(aboutAzure, "timeout", &c.timeout, "stop after this `TIME`, such as 10m, as on Ctrl-C"),
		timeFlag(aboutAzure, "request-timeout", &c.requestTimeout, "give one request this `TIME` (default 1m)"),
		switchFlag(aboutAzure, "verbose", &c.verbose, "log each request, with its Azure request id, to stderr"),
	}
}

// stopTime is how long a command has, after --timeout or a signal, to return and to stop its child processes.
const stopTime = 800 * time.Millisecond

// underTimeout wraps a command's action so that --timeout or a signal stops it.
func (a *app) underTimeout(action func(context.Context, *cli.Context) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		ctx := c.Context
		if timeout := a.connection.timeout; timeout > 0 {
			late := errorWithHint(fmt.Sprintf("the --timeout of %s ran out", timeout), "run again with a longer one")
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeoutCause(ctx, timeout, late)
			defer cancel()
		}
		err := a.abandonIfStuck(ctx, func() error { return action(ctx, c) })
		if err != nil && ctx.Err() != nil && !errors.As(err, new(exitCode)) {
			return context.Cause(ctx)
		}
		return err
	}
}

// abandonIfStuck runs a command, and stops waiting for it soon after ctx is done. Any file that the user names
// may be a pipe that blocks forever, and a context cannot interrupt that.
func (a *app) abandonIfStuck(ctx context.Context, command func() error) error {
	waiting, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	stop := context.AfterFunc(ctx, func() {
		a.writeLock.Lock() // waits for writes in progress, and lets no more begin
		time.AfterFunc(stopTime, abandon)
	})
	defer stop()
	return parallel.Until(waiting, command)
}

// environment returns the hooks through which package migrate reads stdin, connects to Azure and shows progress.
func (a *app) environment() migrate.Environment {
	connect := func(ctx context.Context, tenant string) (migrate.Client, error) {
		opts := a.azure
		opts.Tenant = tenant
		opts.RequestTimeout = a.connection.requestTimeout
		opts.Version = version()
		opts.Waiting = a.stderr.log
		if a.connection.verbose {
			opts.Trace = a.stderr.log
		} else if isTerminal(a.stderr.w) {
			a.stderr.log("Reading from Azure...")
		}
		return azure.NewClient(ctx, opts)
	}
	return migrate.Environment{
		Stdin:           &dataInput{app: a},
		Connect:         connect,
		ReadExport:      azure.ReadExportWith,
		ReadActivityLog: azure.ReadActivityLog,
		Progress:        newProgressBar(a.stderr).update,
	}
}

// dataInput is stdin, for a flag whose value is "-".
type dataInput struct {
	*app
	announce sync.Once
}

// Read reads stdin. On a terminal, the first call tells the user that the command is waiting for input.
func (in *dataInput) Read(p []byte) (int, error) {
	if isTerminal(in.stdin) {
		in.announce.Do(func() { in.stderr.log("Reading standard input, as - asks. Ctrl-D ends it.") })
	}
	return in.stdin.Read(p)
}
