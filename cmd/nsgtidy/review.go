package main

import (
	"context"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
	"github.com/nsgtidy/nsgtidy/migrate/report"
)

const reviewHelp = `Shows the real changes rule by rule, the traffic that opens or closes, and what will make
the apply fail or do harm. PLAN is a binary Terraform plan, the JSON that terraform show -json prints for one, or -
for that JSON on stdin. It contacts Azure only for --usage.

Exits 0 if it found nothing, 2 for an error or a warning in the plan, and 1 if it could not review it.

Examples:
  terraform plan -out=tfplan && nsgtidy review tfplan
  terraform show -json tfplan | nsgtidy review - --terraform .
  nsgtidy review plan.json --terraform infra -o markdown > comment.md
  nsgtidy review plan.json --terraform infra -o sarif --fail-on error
  nsgtidy review tfplan --usage --fail-on warning,exposed,not-checked`

func (a *app) reviewCommand() *cli.Command {
	var options migrate.ReviewOptions
	r := &report.Review{ToolVersion: version()}
	return &cli.Command{
		Name:        "review",
		Usage:       "say what a Terraform plan really does to the rules",
		ArgsUsage:   "PLAN",
		Description: reviewHelp,
		Flags: commandFlags([]*option{
			textFlag(aboutDeclared, "terraform", &options.Dir,
				"read the plan's HCL from `DIR`, which adds dynamic blocks, ignore_changes and line numbers; "+
					"it needs no state"),
			terraformBinFlag(&options.Binary),
			showSensitiveFlag(&options.Policy.ShowSensitive),
			textFlag(aboutDeclared, "config", &options.Config,
				"read contracts, waivers and external rules from `FILE`, and not from ./.nsgtidy.yaml"),
			externalFlag(&options.Policy),
			failOnFlag(&r.FailOn, "review"),
		}, a.output.flags(), usageFlags(&options.Evidence), a.connection.flags()),
		Action: a.underTimeout(func(ctx context.Context, c *cli.Context) (err error) {
			if r.Plan, err = operand(c); err != nil {
				return err
			}
			inputs := append([]string{r.Plan, options.Config}, options.Evidence.FlowLogs...)
			if err := a.output.checkTrees(inputs); err != nil {
				return err
			}
			options.Environment = a.environment()
			if r.Groups, err = migrate.Review(ctx, r.Plan, options); err != nil {
				return err
			}
			r.Time = time.Now()
			r.Root = paths.RepositoryRoot(".")
			err = a.writeReport(r)
			if err != nil || !r.Fails() {
				return err
			}
			return exitFound
		}),
	}
}
