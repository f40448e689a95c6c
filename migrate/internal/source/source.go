// Package source reads many Terraform sources side by side, and says what became of each.
//
// [Reader.Read] reads the sources that the user asked for. The sources that only
// protect, such as a folder's other workspaces, wait for [Reader.ReadProtecting]: most runs
// find no undeclared rule, and need not fetch forty more states.
package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/claims"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/roots"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfrun"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

const (
	// parallelReads is well above the number of cores, since a read mostly waits.
	parallelReads = 16
	// stopTime is how long a canceled run waits for its programs to end. A read
	// that takes longer is stuck, as on a pipe that nobody writes to.
	stopTime = 600 * time.Millisecond
)

// Ref names a source to read: a folder in one environment, a file, or an azurerm:// address.
type Ref struct {
	Path string
	tfrun.Environment
	// Found is set if a pattern matched the source. Such a root is skipped if it has
	// nothing to do with NSGs, and need not have a state.
	Found bool
	// OnlyProtects is set if the user did not ask for the source. Its rules are then
	// never orphans, but it chooses no NSG and supersedes nothing.
	OnlyProtects bool
	// Optional is set if a saved plan already holds the source's rules, so that it is skipped if unreadable.
	Optional bool
	// Err is set if it is known already that the source cannot be read.
	Err error
}

// Reader reads the sources of one run.
type Reader struct {
	Options       tfrun.Options
	AllWorkspaces bool
	// KeepsAllCode makes [Reader.ReadOtherRoots] keep the parsed HCL, for [NSGsInCode].
	KeepsAllCode bool
	// Progress may be nil. Its calls never overlap.
	Progress func(done, total int)

	// postponed holds the jobs for [Reader.ReadProtecting].
	postponed []job
	// besideStates holds the folders of the states and plans that were given without their folders.
	besideStates []string
	// taken holds the job that reads each state.
	taken map[stateKey]*job
}

// Read reads the sources that do more than protect. It fails if a source that was typed cannot be read.
func (r *Reader) Read(ctx context.Context, refs []Ref) ([]Result, error) {
	r.taken = map[stateKey]*job{}
	var asked []job
	for _, ref := range refs {
		if ref.OnlyProtects {
			r.postponed = append(r.postponed, job{Ref: ref})
		} else {
			asked = append(asked, job{Ref: ref})
		}
	}
	results, err := r.run(ctx, asked)
	if err != nil {
		return nil, err
	}
	var read []*claims.Source
	for i, result := range results {
		switch {
		case result.Unread != nil && result.job.mustBeRead():
			return nil, result.Unread
		case result.Unread == nil && result.Skipped == "" && result.Selected:
			read = append(read, &results[i].Source)
		}
	}
	r.postponeOtherWorkspaces(results)
	return results, claims.Pair(ctx, read)
}

// postponeOtherWorkspaces adds a job for the remaining workspaces of each folder,
// and of each folder that a given state or plan is from.
func (r *Reader) postponeOtherWorkspaces(results []Result) {
	hasJob := map[string]bool{}
	for _, result := range results {
		hasJob[paths.Real(result.Path)] = true
	}
	for _, j := range r.postponed {
		hasJob[paths.Real(j.Path)] = true
	}
	for _, result := range results {
		others := job{Ref: result.job.Ref, folder: result.job.folder}
		others.OnlyProtects = true
		dir, _ := tfrun.FolderOf(others.Path)
		switch {
		case result.Unread != nil: // an unread source refuses all deletions already
		case others.folder != nil && !r.AllWorkspaces:
			r.postponed = append(r.postponed, others)
		case paths.IsFile(others.Path) && !hasJob[paths.Real(dir)]:
			hasJob[paths.Real(dir)] = true
			r.besideStates = append(r.besideStates, dir)
			if tfrun.MayHaveWorkspaces(dir) {
				others.givenFile = others.Path
				others.Path = dir
				r.postponed = append(r.postponed, others)
			}
		}
	}
}

// SkipProtecting marks the sources that only protect as skipped, in place of [Reader.ReadProtecting].
// A folder's other workspaces get no result, since they may not have been listed.
func (r *Reader) SkipProtecting(why string) (results []Result) {
	for _, j := range r.postponed {
		result := Result{job: &j}
		result.Unread = j.Err
		if j.Err == nil {
			result.Skipped = why
		}
		if j.folder == nil && j.givenFile == "" {
			results = append(results, result.labelled())
		}
	}
	return results
}

// ReadProtecting reads the sources that only protect.
func (r *Reader) ReadProtecting(ctx context.Context) ([]Result, error) {
	results, err := r.run(ctx, r.postponed)
	for _, dir := range r.besideStates {
		if result := r.readNamedRules(ctx, dir); len(result.Loose) > 0 {
			results = append(results, result)
		}
	}
	return results, cmp.Or(err, ctx.Err())
}

// run splits the jobs into one for each state, and reads the states.
func (r *Reader) run(ctx context.Context, whole []job) ([]Result, error) {
	putBack := tfrun.KeepLockFiles(lists.Map(whole, func(j job) string { return j.Path }))
	results, err := parallel.Await(ctx, stopTime, func() ([]Result, error) {
		return r.readAll(ctx, r.splitAll(ctx, whole)), nil
	})
	if failed := putBack(); failed != nil {
		err = errors.Join(err, fmt.Errorf("cannot put back a lock file that Terragrunt changed: %w", failed))
	}
	return results, err
}

func (r *Reader) readAll(ctx context.Context, jobs []*job) []Result {
	var progress sync.Mutex
	done := 0
	report := func(finished int) {
		progress.Lock()
		defer progress.Unlock()
		done += finished
		if r.Progress != nil && len(jobs) > 0 {
			r.Progress(done, len(jobs))
		}
	}
	report(0)
	audited := lists.Filter(jobs, func(j *job) bool { return j.blob != nil && !j.OnlyProtects })
	if len(audited) == 1 {
		audited[0].blob.IsOnlyBlob = true
	}
	candidates := rootsToPair(ctx, jobs)
	results := make([]Result, len(jobs))
	parallel.For(len(jobs), parallelReads, func(i int) {
		results[i] = r.read(ctx, jobs[i], candidates)
		report(1)
	})
	if len(jobs) > 1 {
		r.retryUnits(ctx, results)
	}
	parallel.For(len(jobs), parallelReads, func(i int) {
		if jobs[i].folder != nil && !jobs[i].OnlyProtects && results[i].Unread == nil {
			results[i].UnaskedWorkspaces = r.unaskedWorkspaces(jobs[i])
		}
	})
	results = settleContainers(results)
	suggestEnvironments(ctx, results)
	return results
}

// retryUnits pulls failed Terragrunt units again, one at a time: a unit and its dependency share a cache,
// so their parallel pulls may have collided. A second failure has another cause, and ends the retries.
func (r *Reader) retryUnits(ctx context.Context, results []Result) {
	for i, failed := range results {
		if failed.Unread != nil && failed.job.Err == nil && roots.IsUnit(failed.job.Path) {
			results[i] = r.read(ctx, failed.job, nil)
			if results[i].Unread != nil {
				return
			}
		}
	}
}
