package main

import (
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/report"
)

// newReport starts the report of a command. It sees the later changes to the result's NSGs.
func newReport(result *migrate.Result) *report.Report {
	r := &report.Report{
		Version: report.Version, Command: result.Command, Time: result.Time, ToolVersion: version(),
		Target: result.Target, Principal: result.Principal, Sources: result.Sources, Configs: result.Configs,
		SavedPlan: result.SavedPlan, Resumed: result.Resumed, Atomic: result.Atomic,
		Baseline: result.Baseline, BaselineTime: result.BaselineTime,
		Findings: result.Findings, Groups: result.Groups, ContractsChecked: result.ContractsChecked,
	}
	for _, err := range result.Errors {
		r.Errors = append(r.Errors, report.Failure{Message: err.Error(), Hint: nsg.Hint(err)})
	}
	return r
}

// reachFor works out what the internet can reach of each group, if an output is a page that draws it.
func reachFor(o output, plan *migrate.Plan) map[nsg.ID]report.Reach {
	isPage := func(path string) bool { return fileFormat(path) == report.HTML }
	if o.format != report.HTML && !slices.ContainsFunc(o.files, isPage) {
		return nil
	}
	reach := make(map[nsg.ID]report.Reach, len(plan.Groups))
	for _, g := range plan.Groups {
		before, after, err := g.OpenPorts()
		reach[g.ID] = report.Reach{Before: before, After: after, Undecided: err != nil}
	}
	return reach
}

// reportFailures repeats on stderr what went wrong, where a runbook's log will
// have it whatever became of stdout. It returns exitError if anything did.
func (a *app) reportFailures(r *report.Report, shownAsText bool) error {
	failures, names := slices.Clone(r.Errors), report.Names(r.Groups)
	if r.Command != "clean" { // there a guard refuses, if the source could matter
		failures = append(failures, r.UnreadSources()...)
	}
	for _, g := range r.Groups {
		if g.Outcome == migrate.Failed {
			failures = append(failures, report.Failure{Message: names[g.ID] + ": " + g.Error, Hint: g.Hint})
		}
	}
	if len(failures) == 0 {
		return nil
	}
	if !shownAsText || !a.stdout.sameAs(a.stderr) {
		for _, f := range failures {
			report.WriteError(a.stderr, a.stderr.style, &nsg.Error{Message: f.Message, Hint: f.Hint})
		}
	}
	return exitError
}
