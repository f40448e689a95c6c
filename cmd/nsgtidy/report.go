package main

import (
	"errors"
	"runtime"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
	"github.com/nsgtidy/nsgtidy/migrate/report"
)

// newReport returns the report of a result, with what only the chosen formats need.
func newReport(result *migrate.Result, o output) *report.Report {
	r := report.New(result, version())
	if o.has(report.SARIF) {
		r.Root = paths.RepositoryRoot(".")
	}
	if o.has(report.HTML) && result.Command != "restore" {
		reach := make([]migrate.Reach, len(r.Groups))
		parallel.For(len(reach), runtime.GOMAXPROCS(0), func(i int) { reach[i] = r.Groups[i].Reach() })
		r.Reach = make(map[nsg.ID]migrate.Reach, len(reach))
		for i, g := range r.Groups {
			r.Reach[g.ID] = reach[i]
		}
	}
	return r
}

// reportFailures repeats on stderr what went wrong, where a runbook's log will
// have it whatever became of stdout. It returns exitError if anything did.
func (a *app) reportFailures(r *report.Report, shownAsText bool) error {
	failures := errors.Join(r.Failures()...)
	if failures == nil {
		return nil
	}
	if !shownAsText || !a.stdout.sameAs(a.stderr) {
		report.WriteError(a.stderr, a.stderr.style, failures)
	}
	return exitError
}
