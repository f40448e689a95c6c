package main

import (
	"context"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/report"
)

type cleanFlags struct {
	request migrate.CleanRequest
	writeFlags
}

const cleanHelp = `Shows what it would delete, asks you to type yes, saves a backup, and deletes the orphans.
Safety checks, called guards, refuse any deletion that would change traffic in a way that you have not allowed.

Exits 0 when done or if there is nothing to delete, 3 if a guard refused or you did not consent (nothing was written),
and 1 on an error, or if the run stopped after a write.

Examples:
  nsgtidy clean --cluster demo --cluster-id 1a2b3c4d
  nsgtidy clean --terraform infra --prune --keep 'office-*' --dry-run
  nsgtidy clean --terraform infra --decisions rules.csv
  nsgtidy clean --terraform infra --dry-run --save-plan cleanup.json
  nsgtidy clean --saved-plan cleanup.json --yes`

func (a *app) cleanCommand() *cli.Command {
	var f cleanFlags
	request := &f.request.Request
	f.options.BackupDir = migrate.DefaultBackupDir
	files := []cli.Flag{
		textFlag(aboutWriting, "backup-dir", &f.options.BackupDir,
			"save backups in `DIR` (default "+migrate.DefaultBackupDir+")"),
		textFlag(aboutWriting, "save-plan", &f.request.SavePlan, "with --dry-run, save the plan to `FILE`"),
		textFlag(aboutWriting, "saved-plan", &f.request.SavedPlan,
			"carry out the plan in `FILE`; with --terraform it may be older than 24 hours"),
	}
	return &cli.Command{
		Name:        "clean",
		Usage:       "delete leftover rules (orphans), after a dry run and your yes",
		Description: cleanHelp,
		Flags: slices.Concat(groupFlags(&request.NSGs), hidden(surveyFlags(&request.NSGs)), planFlags(request),
			evidenceFlags(&request.Evidence), f.consentFlags(), files, f.outputFlags(), f.azure.flags()),
		Action: f.azure.action(func(ctx context.Context, _ *cli.Context) error { return a.clean(ctx, &f) }),
	}
}

func (f *cleanFlags) check() error {
	request := f.request
	inputs := typedInputs(request.Request)
	if request.SavePlan != "" {
		if err := checkApart("--save-plan", request.SavePlan, inputs); err != nil {
			return err
		}
	}
	if request.SavedPlan != "" {
		choosing := migrate.Request{NSGs: request.NSGs, Policy: request.Policy}
		choosing.Policy.Keep = nil
		choosing.Policy.ShowSensitive = false
		if args := flagArgs(readFlags(&choosing)...); len(args) > 0 {
			return &nsg.Error{
				Message: "--saved-plan and " + args[0] + " contradict each other",
				Hint:    "the plan says which NSGs and rules; only --terraform and --keep can be added",
			}
		}
	}
	return f.output.check(append(inputs, request.SavePlan, request.SavedPlan)...)
}

func (a *app) clean(ctx context.Context, f *cleanFlags) error {
	if err := f.check(); err != nil {
		return err
	}
	f.request.Environment = a.environment(f.azure)
	command := writeCommand{
		run: func(writing migrate.Writing) (*migrate.Result, error) {
			f.request.Writing = writing
			return migrate.Clean(ctx, f.request)
		},
		goAhead: f.goAhead,
	}
	if f.request.SavedPlan == "" {
		command.saveSheet = sheetCommandFor(f.request.Request)
	}
	return a.carryOut(ctx, &f.writeFlags, command)
}

// goAhead returns the command that carries out this run's plan.
func (f *cleanFlags) goAhead(plan *migrate.Plan) []string {
	command := cleanCommandFor(f.request.Request, plan)
	switch {
	case f.request.SavePlan != "":
		// The file holds all the other flags.
		command = []string{"nsgtidy", "clean", "--saved-plan", report.PathWord(f.request.SavePlan)}
	case f.request.SavedPlan != "":
		command = append(command, "--saved-plan", report.PathWord(f.request.SavedPlan))
	}
	if f.options.BackupDir != migrate.DefaultBackupDir {
		command = append(command, "--backup-dir", report.PathWord(f.options.BackupDir))
	}
	return command
}
