package main

import (
	"context"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/report"
)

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
	var request migrate.RestoreRequest
	run := &writeRun{app: a, writing: &request.Writing}
	only := []*option{listFlag(aboutRules, "only", &request.Only, "restore only the rules that match `GLOB`")}
	run.addHints = func(r *report.Report, _ *migrate.Plan) {
		r.Next = append(report.RestoreCommand(request.Backups), flagArgs(only)...)
	}
	command := &cli.Command{
		Name:        "restore",
		Usage:       "put back the rules that clean deleted",
		ArgsUsage:   "BACKUP...",
		Description: restoreHelp,
		Flags: commandFlags(only, usageFlags(&request.Evidence), run.flags(),
			[]*option{showSensitiveFlag(&request.ShowSensitive)}, a.connection.flags()),
		Action: a.underTimeout(func(ctx context.Context, c *cli.Context) (err error) {
			if request.Backups, err = backupFiles(c.Args().Slice()); err != nil {
				return err
			}
			if err := a.output.check(request.Backups...); err != nil {
				return err
			}
			request.Environment = a.environment()
			return run.carryOut(ctx, func() (*migrate.Result, error) { return migrate.RestoreBackups(ctx, request) })
		}),
	}
	findFlag(command, "days").usage = "read the last `N` days of flow logs. The default is all days since the backup"
	return command
}

// backupFiles expands the glob patterns among the operands, since Windows shells do not.
func backupFiles(operands []string) (paths []string, err error) {
	if len(operands) == 0 {
		return nil, errorWithHint("restore needs a backup",
			"clean saves them in "+migrate.DefaultBackupDir+"/, and prints the command")
	}
	for _, operand := range operands {
		info, err := os.Stat(operand)
		if err == nil && info.IsDir() {
			all := report.Command(nsg.PathWord(filepath.Clean(operand))) + "/*.json"
			return nil, errorWithHint(operand+" is a folder, not a backup",
				"name the backup of the run to undo, or all of them with "+all)
		}
		matches, _ := filepath.Glob(operand) // an invalid pattern is taken as a file's name
		if err == nil || matches == nil {
			matches = []string{operand}
		}
		paths = append(paths, matches...)
	}
	return paths, nil
}
