package main

import (
	"cmp"
	"context"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/nsgtidy/nsgtidy/cmd/nsgtidy/internal/target"
	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/report"
)

type auditFlags struct {
	target   target.Flags
	evidence evidenceFlags
	output   output
	full     bool
	failOn   failOn
	azure    connection
}

const auditHelp = `Gives every rule a status and a reason, and says what deleting the leftovers would do to traffic.
It never writes to Azure.

Exits 0 if all is as declared, 2 if it found something, and 1 on an error.

Examples:
  nsgtidy audit --terraform infra
  nsgtidy audit --cluster demo --cluster-id 1a2b3c4d
  nsgtidy audit --from nsgs.json --terraform infra --report audit.html
  nsgtidy audit --all --terraform infra --fail-on orphan,error -o json`

func (a *app) auditCommand() *cli.Command {
	var f auditFlags
	return &cli.Command{
		Name:        "audit",
		Usage:       "compare the live rules with the declared ones, and report",
		Description: auditHelp,
		Flags: slices.Concat(readFlags(&f.target), f.evidence.flags(), f.output.flags(), []cli.Flag{
			fullFlag(&f.full),
			f.failOn.flag("audit", report.Troubling...),
			textFlag(aboutOutput, "baseline", &f.output.baseline,
				"exit 2 only for what is new or changed since the JSON report `FILE`; use the last that passed"),
		}, f.azure.flags()),
		Action: f.azure.action(func(ctx context.Context, _ *cli.Context) error { return a.audit(ctx, &f) }),
	}
}

func fullFlag(value *bool) cli.Flag {
	return switchFlag(aboutOutput, "full", value, "in text, show every group, rule and finding, however many")
}

func (f *auditFlags) check() error {
	inputs := slices.Concat(f.target.From, f.target.Terraform, f.evidence.inputs())
	return cmp.Or(f.evidence.check(f.target), f.output.check(inputs...))
}

func (a *app) audit(ctx context.Context, f *auditFlags) (err error) {
	if err := f.check(); err != nil {
		return err
	}
	var baseline *migrate.Baseline
	if f.output.baseline != "" {
		if baseline, err = migrate.ReadBaseline(f.output.baseline); err != nil {
			return err
		}
	}
	t, plan, err := a.plan(ctx, f.target, f.azure)
	if err != nil {
		return err
	}
	if err := f.output.checkInputs(slices.Concat(t.Inputs(), f.evidence.inputs())...); err != nil {
		return err
	}
	if err := a.addEvidence(ctx, &f.evidence, t, plan); err != nil {
		return err
	}
	r := newReport("audit", t, plan)
	if baseline != nil {
		plan.CompareWith(baseline)
		r.Baseline, r.BaselineTime = f.output.baseline, baseline.Time()
	}
	r.Full, r.Reach = f.full, reachFor(f.output, plan)
	r.Next = cleanCommandFor(f.target, &f.evidence, plan)
	if err := cmp.Or(r.Write(a.stdout, f.output.format, a.stdout.style), f.output.writeFiles(r)); err != nil {
		return err
	}
	if err := a.reportFailures(r, f.output.format == report.Text); err != nil {
		return err
	}
	if !f.failOn.fails(r) {
		return nil
	}
	if slices.ContainsFunc(f.output.files, f.output.isBaseline) {
		a.stderr.log("This report has replaced its baseline, so what fails now will pass the next time.")
	}
	return exitFound
}
