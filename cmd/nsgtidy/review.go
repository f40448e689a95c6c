package main

import (
	"context"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
	"github.com/nsgtidy/nsgtidy/migrate/report"
)

type reviewFlags struct {
	options    migrate.ReviewOptions
	output     output
	failOn     failOn
	connection connection
}

func (a *app) reviewCommand() *cli.Command {
	var f reviewFlags
	return &cli.Command{
		Name:      "review",
		Usage:     "say what a Terraform plan really does to the rules",
		ArgsUsage: "PLAN",
		Description: `Shows the real changes rule by rule, the traffic that opens or closes, and what will make
the apply fail or do harm. PLAN is a binary Terraform plan, the JSON that terraform show -json prints for one, or -
for that JSON on stdin. It contacts Azure only for --usage.

Exits 0 if it found nothing, 2 for an error or a warning in the plan, and 1 if it could not review it.

Examples:
  terraform plan -out=tfplan && nsgtidy review tfplan
  terraform show -json tfplan | nsgtidy review - --terraform .
  nsgtidy review plan.json --terraform infra -o markdown > comment.md
  nsgtidy review plan.json --terraform infra -o sarif --fail-on error
  nsgtidy review tfplan --usage --fail-on warning,exposed,not-checked`,
		Flags: slices.Concat([]cli.Flag{
			textFlag(aboutDeclared, "terraform", &f.options.Dir,
				"read the plan's HCL from `DIR`, which adds dynamic blocks, ignore_changes and line numbers; "+
					"it needs no state"),
			terraformBinFlag(&f.options.Binary),
			showSensitiveFlag(&f.options.Policy),
			textFlag(aboutDeclared, "config", &f.options.Config,
				"read `FILE` in place of the working folder's .nsgtidy.yaml, for contracts, waivers and externals"),
			globFlag("external", &f.options.Policy.External,
				"treat the rules that match `GLOB` as written by another controller"),
			f.failOn.flag("review"),
		}, f.output.flags(), usageFlags(&f.options.Evidence), f.connection.flags()),
		Action: f.connection.action(func(ctx context.Context, c *cli.Context) error {
			plan, err := operand(c)
			if err != nil {
				return err
			}
			return a.review(ctx, &f, plan)
		}),
	}
}

func (a *app) review(ctx context.Context, f *reviewFlags, plan string) error {
	inputs := append([]string{plan, f.options.Config}, f.options.Evidence.FlowLogs...)
	if err := f.output.checkInputs(inputs...); err != nil {
		return err
	}
	f.options.Environment = a.environment(f.connection)
	groups, err := migrate.Review(ctx, plan, f.options)
	if err != nil {
		return err
	}
	r := &report.Review{
		Plan: plan, ToolVersion: version(), Groups: groups,
		Time: time.Now(), FailOn: f.failOn.chosen, Root: paths.RepositoryRoot("."),
	}
	if err := f.output.write(a.stdout, r); err != nil {
		return err
	}
	if r.Fails() {
		return exitFound
	}
	return nil
}
