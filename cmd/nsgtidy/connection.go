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
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
)

// connection holds the flags of every command that may talk to Azure.
type connection struct {
	timeout, requestTimeout time.Duration
	verbose                 bool
	// writing is locked by a command before it changes Azure or Terraform code. While it stays locked, the
	// command is never abandoned, so that the writes end in good order and the user learns how to undo them.
	writing *sync.Mutex
}

func (c *connection) flags() []cli.Flag {
	return []cli.Flag{
		timeFlag("timeout", &c.timeout, "stop after this `TIME`, such as 10m, as on Ctrl-C"),
		timeFlag("request-timeout", &c.requestTimeout, "give one request this `TIME` (default 1m)"),
		switchFlag(aboutAzure, "verbose", &c.verbose, "log each request, with its Azure request id, to stderr"),
	}
}

func timeFlag(name string, value *time.Duration, usage string) cli.Flag {
	return &cli.GenericFlag{Category: aboutAzure, Name: name, Value: (*duration)(value), Usage: usage}
}

// duration is a flag's value that says what a time looks like.
type duration time.Duration

func (d *duration) Set(text string) error {
	parsed, err := time.ParseDuration(text)
	if err != nil || parsed < 0 {
		return errors.New("write a time with its unit, as in 90s or 10m")
	}
	*d = duration(parsed)
	return nil
}

func (d *duration) String() string { return "" }

// stopTime is how long a command gets to end by itself after --timeout or a signal.
const stopTime = 800 * time.Millisecond

// action returns a command's action that runs under --timeout.
func (c *connection) action(do func(context.Context, *cli.Context) error) cli.ActionFunc {
	return func(cmd *cli.Context) error {
		ctx := cmd.Context
		if c.timeout > 0 {
			late := &nsg.Error{
				Message: fmt.Sprintf("the --timeout of %s ran out", c.timeout),
				Hint:    "run again with a longer one",
			}
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeoutCause(ctx, c.timeout, late)
			defer cancel()
		}
		err := c.abandonIfStuck(ctx, func() error { return do(ctx, cmd) })
		if err != nil && ctx.Err() != nil && !errors.As(err, new(exitCode)) {
			return context.Cause(ctx)
		}
		return err
	}
}

// abandonIfStuck runs a command, and stops waiting for it soon after ctx has ended. Any file
// that the user names may be a pipe whose other end stays silent, and no context ends that wait.
func (c *connection) abandonIfStuck(ctx context.Context, command func() error) error {
	c.writing = &sync.Mutex{}
	waiting, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	stop := context.AfterFunc(ctx, func() {
		c.writing.Lock() // waits for writes in progress, and lets no more begin
		time.AfterFunc(stopTime, abandon)
	})
	defer stop()
	return parallel.Until(waiting, command)
}

// environment is how package migrate reaches stdin, Azure and the progress line.
func (a *app) environment(c connection) migrate.Environment {
	connect := func(ctx context.Context, tenant string) (migrate.Client, error) {
		opts := a.azure
		opts.Tenant = tenant
		opts.RequestTimeout = c.requestTimeout
		opts.Version = version()
		opts.Waiting = a.stderr.log
		if c.verbose {
			opts.Trace = a.stderr.log
		} else if isTerminal(a.stderr.w) {
			a.stderr.log("Reading from Azure...")
		}
		return azure.NewClient(ctx, opts)
	}
	return migrate.Environment{
		Stdin:           &input{app: a},
		Connect:         connect,
		ReadExport:      azure.ReadExportWith,
		ReadActivityLog: azure.ReadActivityLog,
		Progress:        newProgressBar(a.stderr).update,
	}
}
