package main

import (
	"bufio"
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
	"github.com/nsgtidy/nsgtidy/migrate/report"
)

// writeRun is a run of clean or restore: the dry run, the consent, the writes and their report.
type writeRun struct {
	*app
	// writing points to the write options inside the command's request.
	writing *migrate.Writing
	// addHints adds the suggested follow-up commands to the report of a dry run.
	addHints func(*report.Report, *migrate.Plan)

	yes, dryRun, detailedExitCode bool
	// report is nil until the dry run has been shown.
	report *report.Report
}

func (w *writeRun) flags() []*option {
	// --yes has no environment variable on purpose: consent must be given on the command line.
	consent := []*option{
		switchFlag(aboutWriting, "yes y auto-approve", &w.yes, "do not ask; every safety check still applies"),
		switchFlag(aboutWriting, "dry-run", &w.dryRun, "show the plan and write nothing, even with --yes"),
		switchFlag(aboutWriting, "detailed-exitcode", &w.detailedExitCode,
			"with --dry-run, exit 2 if there is something to write, 0 if not, and 3 if a safety check refuses"),
		switchFlag(aboutWriting, "atomic", &w.writing.Atomic,
			"change each NSG in one write; this needs permission to write the whole NSG"),
	}
	return slices.Concat(consent, w.output.flags(), []*option{w.output.fullFlag()})
}

// carryOut runs the command, which calls back for consent, and reports what was written.
func (w *writeRun) carryOut(ctx context.Context, command func() (*migrate.Result, error)) error {
	if w.detailedExitCode && !w.dryRun {
		return errorWithHint("--detailed-exitcode needs --dry-run", "add --dry-run, or leave the flag out")
	}
	var names map[nsg.ID]string
	agreed := false
	w.writing.Progress = func(id nsg.ID, message string) { w.stderr.log(cmp.Or(names[id], id.Name) + ": " + message) }
	if !w.dryRun {
		w.writing.Confirm = func(dryRun *migrate.Result) (bool, error) {
			if err := w.showDryRun(dryRun); err != nil {
				return false, err
			}
			names = report.Names(dryRun.Groups)
			agreed = w.yes || w.ask(ctx)
			if agreed {
				w.writeLock.Lock()
			}
			return agreed, nil
		}
	}
	result, err := command()
	if err == nil && w.report == nil {
		err = w.showDryRun(result)
	}
	if err != nil {
		return err
	}
	w.report.Update(result)
	err = w.showResult()
	if agreed && slices.ContainsFunc(w.output.files, func(path string) bool { return !paths.IsFile(path) }) {
		w.writeLock.Unlock() // a --report pipe may block forever, so let the command be abandoned
	}
	err = cmp.Or(err, w.output.writeFiles(w.report), w.reportFailures(w.report, w.output.isText()))
	stopped := result.Count(migrate.Refused) + result.Count(migrate.Declined)
	switch {
	case err != nil:
		return err
	case stopped > 0 && result.Count(migrate.Done) > 0:
		return exitError
	case stopped > 0:
		return cmp.Or(context.Cause(ctx), error(exitRefused))
	case w.detailedExitCode && result.Count(migrate.Planned) > 0:
		return exitFound
	}
	return nil
}

// showDryRun writes the --report files and the first part of the text report. It runs before any write to Azure,
// so that the files hold the dry run even if the process is killed.
func (w *writeRun) showDryRun(dryRun *migrate.Result) (err error) {
	if w.report, err = w.output.newReport(dryRun); err != nil {
		return err
	}
	w.addHints(w.report, dryRun.Plan)
	if dryRun.Atomic {
		w.report.Next = append(w.report.Next, "--atomic")
	}
	err = w.output.writeFiles(w.report)
	if err != nil || !w.output.isText() {
		return err
	}
	return w.report.WriteDryRun(w.stdout, w.stdout.style)
}

// showResult finishes the report on stdout. If that fails, it prints what was written, and how to undo it, to stderr.
func (w *writeRun) showResult() (err error) {
	if w.output.isText() {
		err = w.report.WriteResult(w.stdout, w.stdout.style)
	} else {
		err = report.Write(w.stdout, w.report, w.output.format, w.stdout.style)
	}
	if err != nil && w.report.Wrote() {
		_ = w.report.WriteResult(w.stderr, w.stderr.style) // there is nowhere left to report this
	}
	return err
}

// ask prompts for consent below the dry run, and reports whether the user typed yes. It requires a terminal,
// since a yes from a pipe means that nobody has read the dry run.
func (w *writeRun) ask(ctx context.Context) bool {
	if !isTerminal(w.stdin) {
		w.stderr.log("Cannot ask for consent without a terminal. Add --yes to consent.")
		w.report.Next = append(w.report.Next, "--yes")
		return false
	}
	sawDryRun := w.output.isText() && w.stdout.sameAs(w.stderr)
	if !sawDryRun && w.report.WriteDryRun(w.stderr, w.stderr.style) != nil {
		return false
	}
	if w.report.WriteQuestion(w.stderr, w.stderr.style) != nil {
		return false
	}
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(w.stdin).ReadString('\n') // the end of input is a no
		answer <- line
	}()
	var line string
	select {
	case line = <-answer:
	case <-ctx.Done():
	}
	if !strings.HasSuffix(line, "\n") {
		w.stderr.log("") // Ctrl-C and Ctrl-D leave the cursor on the line of the prompt
	}
	return strings.TrimSpace(line) == "yes"
}
