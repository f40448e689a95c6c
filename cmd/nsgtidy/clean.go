package main

import (
	"context"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/report"
)

const cleanHelp = `Shows what it would delete, asks you to type yes, saves a backup, and deletes the orphans.
Safety checks refuse any deletion that would change traffic in a way that you have not allowed.

Exits 0 when done or if there is nothing to delete, 3 if a safety check refused or you did not consent (nothing was
written), and 1 on an error, or if the run stopped after a write.

Examples:
  nsgtidy clean --cluster demo --cluster-id 1a2b3c4d
  nsgtidy clean --terraform infra --prune --keep 'office-*' --dry-run
  nsgtidy clean --terraform infra --decisions rules.csv
  nsgtidy clean --terraform infra --dry-run --save-plan cleanup.json
  nsgtidy clean --saved-plan cleanup.json --yes`

func (a *app) cleanCommand() *cli.Command {
	var request migrate.CleanRequest
	request.BackupDir = migrate.DefaultBackupDir
	run := &writeRun{app: a, writing: &request.Writing}
	run.addHints = func(r *report.Report, plan *migrate.Plan) {
		r.Next = goAheadCommandFor(request, plan)
		if request.SavedPlan == "" {
			addSheetHints(r, request.Request)
		}
	}
	// clean parses these flags only to explain why it refuses them.
	refused := surveyFlags(&request.NSGs)
	for _, o := range refused {
		o.isHidden = true
	}
	files := []*option{
		textFlag(aboutWriting, "backup-dir", &request.BackupDir,
			"save backups in `DIR` (default "+migrate.DefaultBackupDir+")"),
		textFlag(aboutWriting, "save-plan", &request.SavePlan, "with --dry-run, save the plan to `FILE`"),
		textFlag(aboutWriting, "saved-plan", &request.SavedPlan,
			"apply the plan in `FILE`. If it is older than 24 hours, add --terraform, "+
				"so that it is checked against the current code"),
	}
	return &cli.Command{
		Name:        "clean",
		Usage:       "delete leftover rules (orphans), after a dry run and your yes",
		Description: cleanHelp,
		Flags: commandFlags(nsgFlags(&request.NSGs), refused, planFlags(&request.Request),
			evidenceFlags(&request.Evidence), run.flags(), files, a.connection.flags()),
		Action: a.underTimeout(func(ctx context.Context, _ *cli.Context) error {
			if err := a.checkCleanFlags(request); err != nil {
				return err
			}
			request.Environment = a.environment()
			return run.carryOut(ctx, func() (*migrate.Result, error) { return migrate.Clean(ctx, request) })
		}),
	}
}

func (a *app) checkCleanFlags(request migrate.CleanRequest) error {
	inputs := typedInputs(request.Request)
	if isAmong(request.SavePlan, inputs) {
		return wouldOverwrite("--save-plan", request.SavePlan)
	}
	choosing := migrate.Request{NSGs: request.NSGs, Policy: request.Policy}
	choosing.Policy.Keep = nil
	choosing.Policy.ShowSensitive = false
	if args := flagArgs(readFlags(&choosing)); request.SavedPlan != "" && args != nil {
		return errorWithHint("--saved-plan and "+args[0]+" contradict each other",
			"the plan says which NSGs and rules; only --terraform and --keep can be added")
	}
	return a.output.check(append(inputs, request.SavePlan, request.SavedPlan)...)
}

// goAheadCommandFor returns the command that applies the plan from a dry run of clean.
func goAheadCommandFor(request migrate.CleanRequest, plan *migrate.Plan) []string {
	command := cleanCommandFor(request.Request, plan)
	switch {
	case request.SavePlan != "":
		// The saved plan already holds the NSGs and rules that the other flags chose.
		command = []string{"nsgtidy", "clean", "--saved-plan", nsg.PathWord(request.SavePlan)}
	case request.SavedPlan != "":
		command = append(command, "--saved-plan", nsg.PathWord(request.SavedPlan))
	}
	if request.BackupDir != migrate.DefaultBackupDir {
		command = append(command, "--backup-dir", nsg.PathWord(request.BackupDir))
	}
	return command
}

// cleanCommandFor returns the clean command that applies a plan. It returns nil if that command would be too long
// to read, or would be refused.
func cleanCommandFor(request migrate.Request, plan *migrate.Plan) []string {
	if request.NSGs.CheckWrite() != nil && !selectForWriting(&request, plan) {
		return nil
	}
	return commandLine("clean", nsgFlags(&request.NSGs), planFlags(&request), evidenceFlags(&request.Evidence))
}

// selectForWriting replaces a choice of NSGs that clean refuses, such as --all. It reports whether it could.
func selectForWriting(request *migrate.Request, plan *migrate.Plan) bool {
	const mostNSGs = 3
	selection := &request.NSGs
	var ids []nsg.ID
	switch {
	case request.Decisions != "" && !selection.NamesNSGs(): // the decision sheet names the NSGs
		*selection = migrate.Selection{ResourceGroup: selection.ResourceGroup, Subscriptions: selection.Subscriptions}
		return true
	case request.Decisions != "": // the sheet may have deletions in other NSGs too
		for _, g := range plan.Groups {
			ids = append(ids, g.ID)
		}
	case plan.Count(migrate.Planned) <= mostNSGs:
		ids = plan.NSGsToClean()
	}
	if !selection.NamesCluster() && selection.ClusterDir == "" {
		*selection = migrate.Selection{}
		for _, id := range ids {
			selection.IDs = append(selection.IDs, id.String())
		}
	} else if len(ids) == 1 {
		// The cluster's NSG was read from an export (--from), so tell clean where it is in Azure.
		selection.ResourceGroup = ids[0].ResourceGroup
		selection.Subscriptions = []string{ids[0].Subscription}
	}
	// An exported template does not name its subscription.
	return len(ids) > 0 && !slices.ContainsFunc(ids, func(id nsg.ID) bool { return id.Subscription == "" })
}
