package main

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/nsgtidy/nsgtidy/cmd/nsgtidy/internal/target"
	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/report"
)

// plan resolves a target and plans its cleanup.
func (a *app) plan(ctx context.Context, flags target.Flags, c connection) (*target.Target, *migrate.Plan, error) {
	t, err := target.Resolve(ctx, flags, a.env(ctx, c))
	if err != nil {
		return nil, nil, err
	}
	plan, err := t.Plan()
	return t, plan, cmp.Or(err, context.Cause(ctx))
}

// cleanCommandFor returns the command that carries out a plan, or nil if it
// would be too long to read.
func cleanCommandFor(flags target.Flags, evidence *evidenceFlags, plan *migrate.Plan) []string {
	var ids []nsg.ID
	for _, g := range plan.Groups {
		if g.Outcome == migrate.Planned {
			ids = append(ids, g.ID)
		}
	}
	if mustName := flags.CheckWrite() != nil; mustName && len(ids) > 3 {
		return nil
	} else if mustName && len(flags.Keep) > 0 {
		ids = append(ids, groupsThatKeep(plan)...)
	}
	return slices.Concat([]string{"nsgtidy", "clean"}, flags.CleanArgs(ids), evidence.args())
}

// groupsThatKeep returns, for each keep, a group without orphans in which it matches. Among
// fewer groups a --keep might match nothing, and clean would refuse it as a typo.
func groupsThatKeep(plan *migrate.Plan) (ids []nsg.ID) {
	seen := map[string]bool{}
	for _, g := range plan.Groups {
		for _, r := range g.Rules {
			if r.Status == migrate.Kept && g.Outcome == migrate.Unchanged && !seen[r.Reason] {
				seen[r.Reason], ids = true, append(ids, g.ID)
			}
		}
	}
	return slices.Compact(ids)
}

// newReport starts the report of a command. It sees the plan's later changes.
func newReport(command string, t *target.Target, plan *migrate.Plan) *report.Report {
	r := &report.Report{
		Version: report.Version, Command: command, Time: time.Now().UTC().Truncate(time.Second), ToolVersion: version(),
		Target: t.Description, Sources: t.Declared.Sources(), Configs: t.Files,
		Findings: plan.Findings, Groups: plan.Groups, ContractsChecked: plan.ContractsChecked,
	}
	if t.Client != nil {
		r.Principal = t.Client.Principal()
	}
	for _, err := range t.Errors {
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
