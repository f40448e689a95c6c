package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"strings"
	"sync"

	"github.com/urfave/cli/v2"

	"github.com/nsgtidy/nsgtidy/azure"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/report"
)

// exitCode is an error whose cause has already been printed, so that only the exit code is left to return.
type exitCode int

const (
	// exitError is for an error, and for any run that stops early after it has written something.
	exitError exitCode = 1
	// exitFound is for an audit or a review that found problems, and for changes under --detailed-exitcode.
	exitFound exitCode = 2
	// exitRefused means that a safety check refused, or that the user did not consent. Nothing was written.
	exitRefused exitCode = 3
)

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// app is one run of the command line.
type app struct {
	stdin          io.Reader
	stdout, stderr *stream
	// azure holds the base options of every Azure client. The demo points them at a simulator.
	azure azure.Options
	// A command locks writeLock before it changes Azure or Terraform code. [app.abandonIfStuck] waits for the lock,
	// so that the writes end cleanly and the user learns how to undo them.
	writeLock sync.Mutex

	// These hold the flags that several commands share.
	connection connection
	output     output
}

func newApp(stdin io.Reader, stdout, stderr io.Writer) *app {
	return &app{stdin: stdin, stdout: newStream(stdout), stderr: newStream(stderr), output: output{format: report.Text}}
}

func (a *app) commands() []*cli.Command {
	return []*cli.Command{
		a.auditCommand(),
		a.cleanCommand(),
		a.restoreCommand(),
		a.reviewCommand(),
		a.migrateCommand(),
		a.importCommand(),
		a.explainCommand(),
		a.demoCommand(),
		a.completionCommand(),
	}
}

// run runs a command line and returns the exit code. No other function chooses the final code or exits.
func (a *app) run(ctx context.Context, args []string) (code int) {
	defer func() {
		// Go exits with 2 on a panic, which callers would mistake for exitFound.
		if cause := recover(); cause != nil {
			bug := fmt.Sprintf("nsgtidy has a bug; please report this: %v\n%s", cause, debug.Stack())
			report.WriteError(a.stderr, report.Style{}, errors.New(strings.ReplaceAll(bug, "\t", "    ")))
			code = int(exitError)
		}
	}()
	err := a.dispatch(ctx, args)
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	if ctx.Err() != nil {
		err = fmt.Errorf("stopped: %w", context.Cause(ctx))
	}
	report.WriteError(a.stderr, a.stderr.style, err)
	return int(exitError)
}

func (a *app) dispatch(ctx context.Context, args []string) error {
	commands := a.commands()
	if len(args) == 0 {
		fmt.Fprint(a.stderr, overview(commands))
		return exitError
	}
	name := args[0]
	rest := args[1:]
	switch name {
	case completeWord:
		return a.print(complete(commands, rest))
	case "--version", "version":
		return a.print("nsgtidy " + version() + "\n")
	case "--help", "-h", "help":
		if len(rest) == 0 {
			return a.print(overview(commands))
		}
		return a.printHelp(commands, rest[0])
	}
	command, err := findCommand(commands, name)
	if err != nil {
		return err
	}
	rest, err = normalize(command, rest)
	if errors.Is(err, errHelp) {
		return a.print(help(command))
	}
	if err != nil {
		return err
	}
	command.HideHelp = true
	command.OnUsageError = func(_ *cli.Context, err error, _ bool) error {
		// Package flag prints every flag with one dash.
		message := strings.Replace(err.Error(), " for flag -", " for --", 1)
		return errorWithHint(message, helpHint(command))
	}
	return (&cli.App{
		Name: "nsgtidy", Commands: []*cli.Command{command}, HideHelp: true, HideVersion: true,
		Writer: a.stdout, ErrWriter: a.stderr, ExitErrHandler: func(*cli.Context, error) {},
	}).RunContext(ctx, append([]string{"nsgtidy", command.Name}, rest...))
}

func (a *app) print(text string) error {
	_, err := io.WriteString(a.stdout, text)
	return err
}

func errorWithHint(message, hint string) error { return &nsg.Error{Message: message, Hint: hint} }
