package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/nsgtidy/nsgtidy/azure"
	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// connection holds the flags of every command that may talk to Azure.
type connection struct {
	timeout, requestTimeout time.Duration
	verbose                 bool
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

// action returns a command's action that runs under --timeout.
func (c *connection) action(do func(context.Context, *cli.Context) error) cli.ActionFunc {
	return func(cmd *cli.Context) error {
		if c.timeout == 0 {
			return do(cmd.Context, cmd)
		}
		late := &nsg.Error{
			Message: fmt.Sprintf("the --timeout of %s ran out", c.timeout),
			Hint:    "run again with a longer one",
		}
		ctx, cancel := context.WithTimeoutCause(cmd.Context, c.timeout, late)
		defer cancel()
		err := do(ctx, cmd)
		if err != nil && ctx.Err() != nil && !errors.As(err, new(exitCode)) {
			return context.Cause(ctx)
		}
		return err
	}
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
