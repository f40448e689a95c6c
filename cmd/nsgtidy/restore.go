package main

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/report"
)

type restoreFlags struct {
	only     []string
	evidence migrate.Evidence
	policy   migrate.Policy
	writeFlags
}

const restoreHelp = `Creates the deleted rules again from a backup that clean saved, after a dry run and your yes.
It is meant for an outage, so no check of traffic can refuse it. It never overwrites a rule: if a name or a priority is
taken, it says so and writes nothing.

With --usage or --flow-logs, the dry run also shows who has been denied since the backup for lack of a rule.

The exit codes are those of clean.

Examples:
  nsgtidy restore nsgtidy-backups/demo-1a2b3c4d-*.json
  nsgtidy restore nsgtidy-backups/*.json --only konnectivity --yes
  nsgtidy restore nsgtidy-backups/*.json --dry-run --usage`

func (a *app) restoreCommand() *cli.Command {
	var f restoreFlags
	only := listFlag(aboutRules, "only", &f.only, "restore only the rules that match `GLOB`")
	return &cli.Command{
		Name:        "restore",
		Usage:       "put back the rules that clean deleted",
		ArgsUsage:   "BACKUP...",
		Description: restoreHelp,
		Flags: slices.Concat([]cli.Flag{only}, usageFlags(&f.evidence),
			f.consentFlags(), f.outputFlags(), []cli.Flag{showSensitiveFlag(&f.policy)}, f.azure.flags()),
		Action: f.azure.action(func(ctx context.Context, c *cli.Context) error {
			return a.restore(ctx, &f, c.Args().Slice())
		}),
	}
}

func (a *app) restore(ctx context.Context, f *restoreFlags, paths []string) (err error) {
	if len(paths) == 0 {
		return &nsg.Error{
			Message: "restore needs a backup",
			Hint:    "clean saves them in " + migrate.DefaultBackupDir + "/, and prints the command",
		}
	}
	if paths, err = backupFiles(paths); err != nil {
		return err
	}
	if err := f.output.check(paths...); err != nil {
		return err
	}
	request := migrate.RestoreRequest{
		Backups: paths, Only: f.only, Evidence: f.evidence, Environment: a.environment(f.azure),
		ShowSensitive: f.policy.ShowSensitive,
	}
	goAhead := []string{"nsgtidy", "restore"}
	for _, path := range paths {
		goAhead = append(goAhead, report.PathWord(path))
	}
	for _, glob := range f.only {
		goAhead = append(goAhead, "--only", glob)
	}
	return a.carryOut(ctx, &f.writeFlags, writeCommand{
		run: func(writing migrate.Writing) (*migrate.Result, error) {
			request.Writing = writing
			return migrate.RestoreBackups(ctx, request)
		},
		goAhead: func(*migrate.Plan) []string { return goAhead },
	})
}

// backupFiles expands the patterns among operands, which the shells of Windows leave alone.
func backupFiles(operands []string) (paths []string, err error) {
	for _, operand := range operands {
		info, err := os.Stat(operand)
		if err == nil && info.IsDir() {
			all := report.Command(report.PathWord(filepath.Clean(operand))) + "/*.json"
			return nil, &nsg.Error{
				Message: operand + " is a folder, not a backup",
				Hint:    "name the backup of the run to undo, or all of them with " + all,
			}
		}
		if matches, _ := filepath.Glob(operand); err != nil && matches != nil { // reading it reports any other fault
			paths = append(paths, matches...)
		} else {
			paths = append(paths, operand)
		}
	}
	return paths, nil
}
