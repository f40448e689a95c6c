package main

import (
	"bufio"
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
	"github.com/nsgtidy/nsgtidy/migrate/report"
)

// writeFlags are those that clean and restore share.
type writeFlags struct {
	yes, dryRun bool
	// detailedExitCode makes a dry run exit 2 if there is something to write.
	detailedExitCode bool
	options          migrate.WriteOptions
	output           output
	full             bool
	azure            connection
}

func (f *writeFlags) consentFlags() []cli.Flag {
	return []cli.Flag{
		// No environment variable stands for --yes: consent is given on the command line.
		switchFlag(aboutWriting, "yes y auto-approve", &f.yes, "do not ask; every safety check still applies"),
		switchFlag(aboutWriting, "dry-run", &f.dryRun, "show the plan and write nothing, even with --yes"),
		switchFlag(aboutWriting, "detailed-exitcode", &f.detailedExitCode,
			"with --dry-run, exit 2 if there is something to write, and 0 if not"),
		switchFlag(aboutWriting, "atomic", &f.options.Atomic,
			"change each NSG in one write; this needs permission to write the whole NSG"),
	}
}

func (f *writeFlags) outputFlags() []cli.Flag { return append(f.output.flags(), fullFlag(&f.full)) }

// writeCommand is what differs between clean and restore.
type writeCommand struct {
	run func(migrate.Writing) (*migrate.Result, error)
	// goAhead returns the command that carries out a plan.
	goAhead func(*migrate.Plan) []string
	// saveSheet is the command that starts a decision sheet, or nil.
	saveSheet []string
}

// carryOut runs a command, shows its dry run, gets consent, and reports what was written.
func (a *app) carryOut(ctx context.Context, f *writeFlags, command writeCommand) error {
	if f.detailedExitCode && !f.dryRun {
		return &nsg.Error{Message: "--detailed-exitcode needs --dry-run", Hint: "add --dry-run, or leave the flag out"}
	}
	asText := f.output.format == report.Text
	// r and names are set once the dry run has been shown.
	var r *report.Report
	var names map[nsg.ID]string
	agreed := false

	writing := migrate.Writing{WriteOptions: f.options}
	writing.Progress = func(id nsg.ID, message string) {
		a.stderr.log(cmp.Or(names[id], id.Name) + ": " + message)
	}
	if !f.dryRun {
		writing.Confirm = func(dryRun *migrate.Result) (_ bool, err error) {
			r, err = a.showDryRun(f, command, dryRun)
			if err != nil {
				return false, err
			}
			names = report.Names(dryRun.Groups)
			agreed = f.yes || a.ask(ctx, r, asText)
			if agreed {
				f.azure.writing.Lock()
			} else if !isTerminal(a.stdin) {
				r.Next = append(r.Next, "--yes")
			}
			return agreed, nil
		}
	}
	result, err := command.run(writing)
	if err == nil && r == nil {
		r, err = a.showDryRun(f, command, result)
	}
	if err != nil {
		return err
	}
	r.Update(result)
	shown := a.showResult(r, f.output.format)
	if agreed && slices.ContainsFunc(f.output.files, func(path string) bool { return !paths.IsFile(path) }) {
		f.azure.writing.Unlock() // a report goes to a pipe, which may have no reader
	}
	if err := cmp.Or(shown, f.output.writeFiles(r), a.reportFailures(r, asText)); err != nil {
		return err
	}
	switch stopped := result.Count(migrate.Refused) + result.Count(migrate.Declined); {
	case stopped > 0 && result.Count(migrate.Done) > 0:
		return exitError
	case stopped > 0:
		return cmp.Or(context.Cause(ctx), error(exitRefused))
	case f.detailedExitCode && result.Count(migrate.Planned) > 0:
		return exitFound
	}
	return nil
}

// showDryRun writes the report's files, and its first part as text. It comes before any
// write to Azure, so that a run which is killed leaves its dry run on file.
func (a *app) showDryRun(f *writeFlags, command writeCommand, dryRun *migrate.Result) (*report.Report, error) {
	if err := f.output.checkInputs(dryRun.Inputs...); err != nil {
		return nil, err
	}
	r := newReport(dryRun, f.output)
	r.Full = f.full
	r.SaveSheet = command.saveSheet
	r.Next = command.goAhead(dryRun.Plan)
	if dryRun.Atomic {
		r.Next = append(r.Next, "--atomic")
	}
	if err := f.output.writeFiles(r); err != nil {
		return nil, err
	}
	if f.output.format != report.Text {
		return r, nil
	}
	return r, r.WriteDryRun(a.stdout, a.stdout.style)
}

// showResult finishes the report on stdout. If that fails, stderr gets the record of the writes, with the undo.
func (a *app) showResult(r *report.Report, format report.Format) (err error) {
	if format == report.Text {
		err = r.WriteResult(a.stdout, a.stdout.style)
	} else {
		err = report.Write(a.stdout, r, format, a.stdout.style)
	}
	if err != nil && r.Wrote() {
		_ = r.WriteResult(a.stderr, a.stderr.style) // there is nowhere left to report this
	}
	return err
}

// ask reports whether the user types yes, below the dry run. A yes from a pipe
// is nobody's answer to it.
func (a *app) ask(ctx context.Context, r *report.Report, shownOnStdout bool) bool {
	if !isTerminal(a.stdin) {
		a.stderr.log("Cannot ask for consent without a terminal. Add --yes to consent.")
		return false
	}
	if !shownOnStdout || !a.stdout.sameAs(a.stderr) {
		if r.WriteDryRun(a.stderr, a.stderr.style) != nil {
			return false
		}
	}
	if r.WriteQuestion(a.stderr, a.stderr.style) != nil {
		return false
	}
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.stdin).ReadString('\n') // the end of input is a no
		answer <- line
	}()
	select {
	case line := <-answer:
		if !strings.HasSuffix(line, "\n") {
			a.stderr.log("") // Ctrl-D leaves the cursor behind the question
		}
		return strings.TrimSpace(line) == "yes"
	case <-ctx.Done():
		a.stderr.log("")
		return false
	}
}
