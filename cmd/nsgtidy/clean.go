package main

import (
	"cmp"
	"context"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/nsgtidy/nsgtidy/cmd/nsgtidy/internal/target"
	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/report"
)

type cleanFlags struct {
	target              target.Flags
	evidence            evidenceFlags
	savePlan, savedPlan string
	writeFlags
}

const cleanHelp = `Shows the audit as a dry run, asks for the word yes, saves a backup, deletes the orphans and reads
the group back. A guard refuses any deletion that would change traffic in a way that you have not allowed.

Exits 0 when done or if there is nothing to delete, 3 if a guard refused or you did not consent (nothing was written),
and 1 on an error or a stop after a write.

Examples:
  nsgtidy clean --cluster demo --cluster-id 1a2b3c4d
  nsgtidy clean --terraform infra --prune --keep 'office-*' --dry-run
  nsgtidy clean --terraform infra --dry-run --save-plan cleanup.json
  nsgtidy clean --saved-plan cleanup.json --yes`

func (a *app) cleanCommand() *cli.Command {
	var f cleanFlags
	f.target.Cleaning, f.options.BackupDir = true, migrate.DefaultBackupDir
	files := []cli.Flag{
		textFlag(aboutWriting, "backup-dir", &f.options.BackupDir,
			"save backups in `DIR` (default "+migrate.DefaultBackupDir+")"),
		textFlag(aboutWriting, "save-plan", &f.savePlan, "with --dry-run, save the plan to `FILE`"),
		textFlag(aboutWriting, "saved-plan", &f.savedPlan,
			"carry out the plan in `FILE`; with --terraform it may be older than 24 hours"),
	}
	return &cli.Command{
		Name:        "clean",
		Usage:       "delete the orphans, after a dry run and your consent",
		Description: cleanHelp,
		Flags: slices.Concat(groupFlags(&f.target), hidden(surveyFlags(&f.target)), planFlags(&f.target),
			f.evidence.flags(), f.consentFlags(), files, f.outputFlags(), f.azure.flags()),
		Action: f.azure.action(func(ctx context.Context, _ *cli.Context) error { return a.clean(ctx, &f) }),
	}
}

func (f *cleanFlags) check() error {
	switch {
	case f.savePlan != "" && f.savedPlan != "":
		return &nsg.Error{
			Message: "--save-plan and --saved-plan contradict each other",
			Hint:    "save a plan in one run, and carry it out in another",
		}
	case f.savePlan != "" && !f.dryRun:
		return &nsg.Error{
			Message: "--save-plan needs --dry-run",
			Hint:    "add --dry-run; to carry out a plan, use --saved-plan",
		}
	}
	inputs := slices.Concat(f.target.Terraform, []string{f.target.Config}, f.evidence.inputs())
	if f.savePlan != "" {
		if err := checkApart("--save-plan", f.savePlan, inputs); err != nil {
			return err
		}
	}
	inputs = append(inputs, f.savePlan, f.savedPlan)
	return cmp.Or(f.target.CheckWrite(), f.evidence.check(f.target), f.output.check(inputs...))
}

func (a *app) clean(ctx context.Context, f *cleanFlags) (err error) {
	if err := f.check(); err != nil {
		return err
	}
	run := writeRun{verb: "Delete", write: migrate.Apply}
	if f.savedPlan != "" {
		run.target, run.plan, err = target.Resume(ctx, f.savedPlan, f.target, a.env(ctx, f.azure))
	} else {
		run.target, run.plan, err = a.plan(ctx, f.target, f.azure)
	}
	if err != nil {
		return err
	}
	if err := f.output.checkInputs(slices.Concat(run.target.Inputs(), f.evidence.inputs())...); err != nil {
		return err
	}
	if err := a.addEvidence(ctx, &f.evidence, run.target, run.plan); err != nil {
		return err
	}
	if f.savePlan != "" {
		if err := run.target.Save(run.plan, f.savePlan); err != nil {
			return err
		}
	}
	r := newReport("clean", run.target, run.plan)
	r.SavedPlan, r.Resumed = cmp.Or(f.savePlan, f.savedPlan), f.savedPlan != ""
	r.Next, r.Reach = f.goAhead(run.plan), reachFor(f.output, run.plan)
	run.report = r
	return a.carryOut(ctx, &f.writeFlags, run)
}

// goAhead returns the command that carries out this run's plan.
func (f *cleanFlags) goAhead(plan *migrate.Plan) []string {
	command := cleanCommandFor(f.target, &f.evidence, plan)
	switch {
	case f.savePlan != "":
		command = []string{"nsgtidy", "clean", "--saved-plan", report.PathWord(f.savePlan)} // the file has the rest
	case f.savedPlan != "":
		command = append(command, "--saved-plan", report.PathWord(f.savedPlan))
	}
	if f.options.BackupDir != migrate.DefaultBackupDir {
		command = append(command, "--backup-dir", report.PathWord(f.options.BackupDir))
	}
	return command
}
