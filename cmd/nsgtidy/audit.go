package main

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/report"
)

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
	var request migrate.AuditRequest
	var failOn report.Gate
	return &cli.Command{
		Name:        "audit",
		Usage:       "compare the rules in Azure with your Terraform code",
		Description: auditHelp,
		Flags: commandFlags(readFlags(&request.Request), evidenceFlags(&request.Evidence), a.output.flags(), []*option{
			a.output.fullFlag(),
			textFlag(aboutOutput, "save-decisions", &request.SaveDecisions,
				"write a CSV `FILE`, in which the rules' owners choose delete, keep or adopt for each undeclared rule"),
			failOnFlag(&failOn, "audit", report.Troubling...),
			textFlag(aboutOutput, "baseline", &a.output.baseline,
				"exit 2 only for what is new since the JSON report `FILE`; give the last report that passed"),
		}, a.connection.flags()),
		Action: a.underTimeout(func(ctx context.Context, _ *cli.Context) error {
			return a.audit(ctx, request, failOn)
		}),
	}
}

func (a *app) audit(ctx context.Context, request migrate.AuditRequest, failOn report.Gate) error {
	if err := a.output.check(append(typedInputs(request.Request), request.SaveDecisions)...); err != nil {
		return err
	}
	request.Baseline = a.output.baseline
	request.Environment = a.environment()
	result, err := migrate.Audit(ctx, request)
	if err != nil {
		return err
	}
	r, err := a.output.newReport(result)
	if err != nil {
		return err
	}
	r.FailOn = failOn
	request.Decisions = cmp.Or(request.SaveDecisions, request.Decisions)
	addSheetHints(r, request.Request)
	r.Next = cleanCommandFor(request.Request, result.Plan)
	r.Wider = widerAuditFor(request.Request, result.Plan)
	if err := a.writeReport(r); err != nil {
		return err
	}
	err = a.reportFailures(r, a.output.isText())
	if err != nil || !r.Fails() {
		return err
	}
	if slices.ContainsFunc(a.output.files, a.output.isBaseline) {
		a.stderr.log("This report has replaced its baseline, so what fails now will pass the next time.")
	}
	return exitFound
}

// addSheetHints sets the report's decision sheet or, if the request has none, the audit command that creates one.
func addSheetHints(r *report.Report, request migrate.Request) {
	r.Decisions = request.Decisions
	if request.Decisions == "" {
		r.SaveSheet = commandLine("audit", readFlags(&request), evidenceFlags(&request.Evidence))
		r.SaveSheet = append(r.SaveSheet, "--save-decisions", "rules.csv")
	}
}

// widerAuditFor returns an audit command that also covers the workspaces and NSGs that the findings report as
// skipped, or nil if there are none.
func widerAuditFor(request migrate.Request, plan *migrate.Plan) []string {
	hasNote := func(code string) bool {
		return slices.ContainsFunc(plan.Findings, func(f nsg.Finding) bool { return f.Code == code })
	}
	if !hasNote("other-workspaces") && !hasNote("other-nsgs") {
		return nil
	}
	if hasNote("other-workspaces") {
		request.Sources.AllWorkspaces = true
		// The other workspaces have NSGs with other names, and maybe in other resource groups.
		if request.NSGs.NamesNSGs() || !request.NSGs.ChoosesNSGs() {
			request.NSGs = migrate.Selection{From: request.NSGs.From}
		}
	}
	if hasNote("other-nsgs") {
		subscriptions := map[string]bool{}
		for _, g := range plan.Groups {
			subscriptions[g.ID.Key().Subscription] = true
		}
		request.NSGs.All = true
		request.NSGs.Subscriptions = slices.Sorted(maps.Keys(subscriptions))
	}
	return commandLine("audit", readFlags(&request))
}
