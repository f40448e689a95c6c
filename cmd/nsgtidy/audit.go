package main

import (
	"cmp"
	"context"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/report"
)

type auditFlags struct {
	request       migrate.Request
	saveDecisions string
	output        output
	full          bool
	failOn        failOn
	azure         connection
}

const auditHelp = `Gives every rule a status, such as managed, drifted, unmanaged or orphan (a leftover that clean
deletes), and says what deleting a rule would do to traffic. It never writes to Azure.

Exits 0 if the audit passed, 2 if it found problems, and 1 if something could not be read.

Examples:
  nsgtidy audit --terraform infra
  nsgtidy audit --cluster demo --cluster-id 1a2b3c4d
  nsgtidy audit --from nsgs.json --terraform infra --report audit.html
  nsgtidy audit --all --terraform infra --save-decisions rules.csv
  nsgtidy audit --all --terraform infra --fail-on orphan,error -o json`

func (a *app) auditCommand() *cli.Command {
	var f auditFlags
	return &cli.Command{
		Name:        "audit",
		Usage:       "compare the rules in Azure with your Terraform code",
		Description: auditHelp,
		Flags: slices.Concat(readFlags(&f.request), evidenceFlags(&f.request.Evidence), f.output.flags(), []cli.Flag{
			fullFlag(&f.full),
			textFlag(aboutOutput, "save-decisions", &f.saveDecisions,
				"write the CSV `FILE`, in which owners mark each undeclared rule delete, keep or adopt"),
			f.failOn.flag("audit", report.Troubling...),
			textFlag(aboutOutput, "baseline", &f.output.baseline,
				"exit 2 only for what is new or changed since the JSON report `FILE`; use the last report that passed"),
		}, f.azure.flags()),
		Action: f.azure.action(func(ctx context.Context, _ *cli.Context) error { return a.audit(ctx, &f) }),
	}
}

func fullFlag(value *bool) cli.Flag {
	return switchFlag(aboutOutput, "full", value, "in text, show every NSG, rule, value and finding")
}

// typedInputs returns the paths that a request names, which no output may replace.
func typedInputs(r migrate.Request) []string {
	return slices.Concat(r.NSGs.From, r.Sources.Terraform, r.Sources.VarFiles, r.Sources.BackendConfig,
		[]string{r.Sources.Config, r.Decisions}, r.Evidence.FlowLogs, r.Evidence.ActivityLogs)
}

func (a *app) audit(ctx context.Context, f *auditFlags) error {
	if err := f.output.check(append(typedInputs(f.request), f.saveDecisions)...); err != nil {
		return err
	}
	f.request.Environment = a.environment(f.azure)
	result, err := migrate.Audit(ctx, migrate.AuditRequest{
		Request: f.request, Baseline: f.output.baseline, SaveDecisions: f.saveDecisions,
	})
	if err != nil {
		return err
	}
	if err := f.output.checkInputs(result.Inputs...); err != nil {
		return err
	}
	r := newReport(result, f.output)
	r.Full = f.full
	r.FailOn = f.failOn.chosen
	f.request.Decisions = cmp.Or(f.saveDecisions, f.request.Decisions)
	r.SaveSheet = sheetCommandFor(f.request)
	r.Next = cleanCommandFor(f.request, result.Plan)
	r.Wider = widerAuditFor(f.request, result.Plan)
	if err := f.output.write(a.stdout, r); err != nil {
		return err
	}
	if err := a.reportFailures(r, f.output.format == report.Text); err != nil {
		return err
	}
	if !r.Fails() {
		return nil
	}
	if slices.ContainsFunc(f.output.files, f.output.isBaseline) {
		a.stderr.log("This report has replaced its baseline, so what fails now will pass the next time.")
	}
	return exitFound
}
