// Package source reads many sources side by side, and says what became of each.
//
// [Reader.Read] reads those that were asked for. It puts off what only protects,
// a folder's other workspaces among it, until [Reader.ReadProtecting]: most runs
// find no undeclared rule, and need not wait for forty pulls.
package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/claims"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/roots"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfrun"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// parallelReads is well above the number of cores, since a pull mostly waits.
const parallelReads = 16

// Ref names a source to read.
type Ref struct {
	Path                string
	Found, OnlyProtects bool
	Optional            bool
	VarFiles            []string
	// Err is set if it is known already that the source cannot be read.
	Err error
}

// Reader reads the sources of one run.
type Reader struct {
	Options       tfrun.Options
	AllWorkspaces bool
	// Progress is called with one call at a time. It may be nil.
	Progress func(done, total int)

	putOff []job
	// besideStates holds the folders of the states and plans that were given without them.
	besideStates []string
}

// job is a source, or some workspaces of it, that is yet to be read.
type job struct {
	Ref
	// folder is nil for a file, and until the folder has been opened.
	folder *tfrun.Folder
	// workspace is empty until the job is split, and covered is one that another job has read.
	workspace, covered string
	// hasSiblings is set if the folder is known to have several workspaces.
	hasSiblings bool
	// unrelated is set for a folder that needs no pull, having nothing to do with groups.
	unrelated bool
}

// Read reads the sources that do more than protect. It fails for one that was
// typed and cannot be read.
func (r *Reader) Read(ctx context.Context, refs []Ref) ([]Result, error) {
	var now []job
	for _, ref := range refs {
		if ref.OnlyProtects {
			r.putOff = append(r.putOff, job{Ref: ref})
		} else {
			now = append(now, job{Ref: ref})
		}
	}
	jobs, results, err := r.run(ctx, now)
	if err != nil {
		return nil, err
	}
	var read []*claims.Source
	for i, j := range jobs {
		switch result := &results[i]; {
		case result.Unread != nil && !j.Found && !j.hasSiblings:
			return nil, result.Unread
		case result.Unread == nil && result.Skipped == "" && result.Selected:
			read = append(read, &result.Source)
		}
	}
	r.putOffOtherWorkspaces(jobs)
	return results, claims.Pair(ctx, read)
}

// putOffOtherWorkspaces adds those that finished jobs have left: of each folder,
// and of the folder that a state or a plan is from.
func (r *Reader) putOffOtherWorkspaces(finished []job) {
	hasJob := map[string]bool{}
	for _, j := range slices.Concat(finished, r.putOff) {
		hasJob[paths.Real(j.Path)] = true
	}
	for _, j := range finished {
		others := job{folder: j.folder, covered: j.workspace}
		others.Ref = Ref{Path: j.Path, Found: j.Found, OnlyProtects: true}
		switch {
		case j.folder != nil && !j.unrelated && !r.AllWorkspaces:
			r.putOff = append(r.putOff, others)
		case paths.IsFile(j.Path):
			dir, workspace := tfrun.FolderOf(j.Path)
			others.Path, others.covered = dir, cmp.Or(workspace, selected)
			if hasJob[paths.Real(dir)] {
				continue
			}
			hasJob[paths.Real(dir)] = true
			r.besideStates = append(r.besideStates, dir)
			if tfrun.MayHaveWorkspaces(dir) {
				r.putOff = append(r.putOff, others)
			}
		}
	}
}

// selected stands for a folder's selected workspace, until that is known. No workspace has this name.
const selected = "(selected)"

// SkipProtecting takes the place of [Reader.ReadProtecting]. Other workspaces get
// no result, since it is not known whether there are any.
func (r *Reader) SkipProtecting(why string) (results []Result) {
	for _, j := range r.putOff {
		var result Result
		if result.Unread = j.Err; j.Err == nil {
			result.Skipped = why
		}
		if j.covered == "" {
			results = append(results, j.label(result))
		}
	}
	return results
}

// ReadProtecting reads what was put off.
func (r *Reader) ReadProtecting(ctx context.Context) ([]Result, error) {
	_, results, err := r.run(ctx, r.putOff)
	for _, dir := range r.besideStates {
		if result, found := r.readImports(ctx, dir); found {
			results = append(results, result)
		}
	}
	return results, cmp.Or(err, ctx.Err())
}

// run splits the jobs into one for each state, and returns those with their results.
func (r *Reader) run(ctx context.Context, whole []job) (jobs []job, results []Result, err error) {
	var all []string
	for _, j := range whole {
		all = append(all, j.Path)
	}
	putBack := tfrun.KeepLockFiles(all)
	defer func() {
		if failed := putBack(); failed != nil {
			err = errors.Join(err, fmt.Errorf("cannot put back a lock file that Terragrunt changed: %w", failed))
		}
	}()

	parts := make([][]job, len(whole))
	parallel.For(len(whole), parallelReads, func(i int) { parts[i] = r.split(ctx, whole[i]) })
	jobs = slices.Concat(parts...)
	r.report(0, len(jobs))

	results = make([]Result, len(jobs))
	var progress sync.Mutex
	done := 0
	parallel.For(len(jobs), parallelReads, func(i int) {
		results[i] = r.read(ctx, jobs[i])
		progress.Lock()
		defer progress.Unlock()
		done++
		r.report(done, len(jobs))
	})
	r.retryUnits(ctx, jobs, results)
	return jobs, results, ctx.Err()
}

func (r *Reader) report(done, total int) {
	if r.Progress != nil && total > 0 {
		r.Progress(done, total)
	}
}

// retryUnits pulls failed units again, alone. For a dependency Terragrunt works in
// the other unit's cache, and may have met that unit's own pull there. It stops at
// a unit that fails again, since the cause is then another.
func (r *Reader) retryUnits(ctx context.Context, jobs []job, results []Result) {
	for i, j := range jobs {
		if results[i].Unread != nil && j.Err == nil && len(jobs) > 1 && roots.IsUnit(j.Path) {
			if results[i] = r.read(ctx, j); results[i].Unread != nil {
				return
			}
		}
	}
}

// split opens a folder, and returns a job for each workspace to read.
func (r *Reader) split(ctx context.Context, j job) []job {
	if j.Err != nil || !paths.IsFolder(j.Path) {
		return []job{j}
	}
	if j.folder == nil {
		opts := r.Options
		opts.VarFiles = j.VarFiles
		if j.folder, j.Err = tfrun.OpenFolder(ctx, j.Path, opts); j.Err != nil {
			return []job{j}
		}
		if j.unrelated = (j.Found || j.OnlyProtects) && j.folder.Unrelated(); j.unrelated {
			return []job{j}
		}
	}
	if j.covered == selected {
		j.covered = j.folder.Selected
	}
	workspaces := []string{j.folder.Selected}
	if r.AllWorkspaces || j.OnlyProtects {
		if workspaces, j.Err = j.folder.Workspaces(ctx); j.Err != nil {
			j.Err = fmt.Errorf("its workspaces are not known: %w", j.Err)
			return []job{j}
		}
	}
	var jobs []job
	for _, workspace := range workspaces {
		if workspace != j.covered {
			j.workspace, j.hasSiblings = workspace, len(workspaces) > 1
			jobs = append(jobs, j)
		}
	}
	return jobs
}
