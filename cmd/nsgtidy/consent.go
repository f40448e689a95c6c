package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/nsgtidy/nsgtidy/cmd/nsgtidy/internal/target"
	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/report"
)

// writeFlags are those that clean and restore share.
type writeFlags struct {
	yes, dryRun bool
	options     migrate.WriteOptions
	output      output
	full        bool
	azure       connection
}

func (f *writeFlags) consentFlags() []cli.Flag {
	return []cli.Flag{
		// No environment variable stands for --yes: consent is given on the command line.
		switchFlag(aboutWriting, "yes y auto-approve", &f.yes, "do not ask; this lifts no guard"),
		switchFlag(aboutWriting, "dry-run", &f.dryRun, "show the plan and write nothing, even with --yes"),
		switchFlag(aboutWriting, "atomic", &f.options.Atomic,
			"change each group in one write, which needs the right to write the whole group"),
	}
}

func (f *writeFlags) outputFlags() []cli.Flag { return append(f.output.flags(), fullFlag(&f.full)) }

// writeRun is a plan on its way through the dry run, consent and the writes.
type writeRun struct {
	target *target.Target
	plan   *migrate.Plan
	report *report.Report
	// verb opens the question, and write is migrate.Apply or migrate.Restore.
	verb  string
	write func(context.Context, migrate.Store, *migrate.Plan, migrate.WriteOptions)
}

// carryOut shows the dry run, gets consent, writes, and reports.
func (a *app) carryOut(ctx context.Context, f *writeFlags, run writeRun) error {
	r, asText := run.report, f.output.format == report.Text
	r.Atomic, r.Full = f.options.Atomic, f.full
	if f.options.Atomic {
		run.plan.CheckLocks(ctx, run.target.Client)
		r.Next = append(r.Next, "--atomic")
	}
	// What cannot be shown or filed is not done, and a killed run leaves its dry run on file.
	if err := f.output.writeFiles(r); err != nil {
		return err
	}
	if asText {
		if err := r.WriteDryRun(a.stdout, a.stdout.style); err != nil {
			return err
		}
	}
	if !f.dryRun && run.plan.Count(migrate.Planned) > 0 {
		if f.yes || a.ask(ctx, run, asText) {
			names := report.Names(run.plan.Groups)
			f.options.Progress = func(id nsg.ID, message string) {
				a.stderr.log(cmp.Or(names[id], id.Name) + ": " + message)
			}
			run.write(ctx, run.target.Client, run.plan, f.options)
		} else {
			decline(run.plan)
			if !isTerminal(a.stdin) {
				r.Next = append(r.Next, "--yes")
			}
		}
	}
	shown := a.showResult(r, f.output.format)
	if err := cmp.Or(shown, f.output.writeFiles(r), a.reportFailures(r, asText)); err != nil {
		return err
	}
	switch stopped := run.plan.Count(migrate.Refused) + run.plan.Count(migrate.Declined); {
	case stopped > 0 && run.plan.Count(migrate.Done) > 0:
		return exitError
	case stopped > 0:
		return cmp.Or(context.Cause(ctx), error(exitRefused))
	}
	return nil
}

// showResult finishes the report on stdout. If that fails, stderr gets the record of the writes, with the undo.
func (a *app) showResult(r *report.Report, format report.Format) (err error) {
	if format == report.Text {
		err = r.WriteResult(a.stdout, a.stdout.style)
	} else {
		err = r.Write(a.stdout, format, a.stdout.style)
	}
	if err != nil && r.Wrote() {
		_ = r.WriteResult(a.stderr, a.stderr.style) // there is nowhere left to report this
	}
	return err
}

func decline(plan *migrate.Plan) {
	for _, g := range plan.Groups {
		if g.Outcome == migrate.Planned {
			g.Outcome = migrate.Declined
		}
	}
}

// ask reports whether the user types yes, below the dry run. A yes from a pipe
// is nobody's answer to it.
func (a *app) ask(ctx context.Context, run writeRun, shownOnStdout bool) bool {
	if !isTerminal(a.stdin) {
		a.stderr.log("There is no terminal to ask on. Add --yes to consent.")
		return false
	}
	if !shownOnStdout || !a.stdout.sameAs(a.stderr) {
		if run.report.WriteDryRun(a.stderr, a.stderr.style) != nil {
			return false
		}
	}
	rules, where, names := 0, "", report.Names(run.plan.Groups)
	for _, g := range run.plan.Groups {
		if g.Outcome == migrate.Planned {
			rules, where = rules+len(g.Remaining), names[g.ID]
		}
	}
	if groups := run.plan.Count(migrate.Planned); groups > 1 {
		where = report.Count(groups, "group")
	}
	question := fmt.Sprintf("%s %s in %s?", run.verb, report.Count(rules, "rule"), where)
	fmt.Fprintf(a.stderr, "\n%s Only \"yes\" goes ahead: ", report.Plain(question))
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
