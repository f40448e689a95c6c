package main

import (
	"context"
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/nsgtidy/nsgtidy/azure"
	"github.com/nsgtidy/nsgtidy/cmd/nsgtidy/internal/target"
	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/report"
)

type reviewFlags struct {
	dir        string
	target     target.Flags
	format     report.Format
	failOn     failOn
	usage      usageFlags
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
			textFlag(aboutDeclared, "terraform", &f.dir,
				"read the plan's HCL from `DIR`, for what plan JSON leaves out and line numbers; it needs no state"),
			terraformBinFlag(&f.target.TerraformBin),
			textFlag(aboutDeclared, "config", &f.target.Config,
				"read `FILE` in place of the working folder's .nsgtidy.yaml, for contracts, waivers and externals"),
			listFlag(aboutRules, "external", &f.target.External,
				"take the rules that match `GLOB` for another controller's"),
			formatFlag(&f.format, report.Text, report.JSON, report.Markdown, report.SARIF),
			f.failOn.flag("review"),
		}, f.usage.flags(), f.connection.flags()),
		Action: f.connection.action(func(ctx context.Context, c *cli.Context) error {
			plan, err := operand(c)
			if err != nil {
				return err
			}
			if err := f.usage.check(target.Flags{Terraform: []string{plan}}); err != nil {
				return err
			}
			return a.review(ctx, &f, plan)
		}),
	}
}

func (a *app) review(ctx context.Context, f *reviewFlags, plan string) error {
	var dirs []string
	if info, err := os.Stat(f.dir); err == nil && info.IsDir() { // the review refuses anything else
		dirs = append(dirs, f.dir)
	}
	settings, err := f.target.Settings(ctx, dirs...)
	if err != nil {
		return err
	}
	groups, err := a.reviewPlan(ctx, f, plan, settings)
	if err != nil {
		return err
	}
	r := &report.Review{Plan: plan, ToolVersion: version(), Groups: groups, Root: target.RepositoryRoot(".")}
	if err := r.Write(a.stdout, f.format, a.stdout.style); err != nil {
		return err
	}
	for _, g := range groups {
		if slices.ContainsFunc(g.Findings, f.failOn.hasFinding) {
			return exitFound
		}
	}
	return nil
}

func (a *app) reviewPlan(
	ctx context.Context, f *reviewFlags, plan string, settings *target.Settings,
) (groups []migrate.ReviewedGroup, err error) {
	policy := settings.Policy
	opts := migrate.ReviewOptions{
		LoadOptions: migrate.LoadOptions{Binary: f.target.TerraformBin, Stdin: a.input(ctx)},
		Dir:         f.dir, External: policy.External, Contracts: policy.Contracts, Waivers: policy.Waivers,
	}
	for _, source := range settings.Sources {
		if source.Err != nil {
			opts.UnreadPolicies = append(opts.UnreadPolicies, source.Err)
		}
	}
	var client *azure.Client
	if f.usage.fromAzure {
		if client, err = a.env(ctx, f.connection).Connect(ctx, ""); err != nil {
			return nil, err
		}
	}
	if f.usage.asked() {
		logs, done := a.flowLogs(ctx, &f.usage, client)
		defer done()
		opts.FlowLogs = &logs
	}
	return migrate.Review(ctx, plan, opts)
}
