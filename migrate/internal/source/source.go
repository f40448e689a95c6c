// Package source reads many Terraform sources in parallel, and returns a [Result] for each.
//
// [Read] reads the sources that the user asked for. Other sources, such as a folder's other workspaces, "only
// protect": they keep their rules from being deleted, but are not audited. They are read later, by
// [Inventory.ReadProtecting], because most runs find no undeclared rule and need not fetch them.
package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/claims"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/roots"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfrun"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

const (
	// parallelReads is well above the number of cores, since a read mostly waits.
	parallelReads = 16
	// stopTime is how long a canceled run waits for its child processes to end. A read that takes longer is stuck,
	// for example on a pipe that nobody writes to.
	stopTime = 600 * time.Millisecond
)

// Ref names a source to read: a folder in one environment, a file, or an azurerm:// address.
type Ref struct {
	Path string
	tfrun.Environment
	// ByFlags holds what --var-file and --backend-config have added to an environment of .nsgtidy.yaml.
	ByFlags tfrun.Environment
	// Found is set if the source was found by a pattern, not named by the user. A found root module is skipped if it
	// has nothing to do with NSGs, and need not have a state.
	Found bool
	// OnlyProtects is set if the user did not ask for the source. Its rules are never orphans, but it adds no NSG to
	// the run, and its rules supersede no other rule.
	OnlyProtects bool
	// Optional is set if the source is skipped when unreadable, because a saved plan already holds its rules.
	Optional bool
	// Err is set if it is known already that the source cannot be read.
	Err error
}

// Options say how to read the sources of a run.
type Options struct {
	tfrun.Options
	AllWorkspaces bool
	// Config and Exports are the values of --config and --from, which hints must repeat.
	Config  string
	Exports []string
	// KeepsAllCode keeps the parsed HCL of the repository's other root modules in memory, for [NSGsInCode].
	KeepsAllCode bool
	// Progress may be nil. A total of 0 means that a round of reads has ended.
	Progress func(done, total int)
}

// Inventory holds the sources of one run and their claims. The zero value has no source.
type Inventory struct {
	// Results lists the sources that the user asked for, in order, and then the sources that only protect.
	Results []Result
	// Claims holds the claims of all sources, including the repository's other root modules and var-files.
	Claims declared.Set

	options    Options
	otherRoots []*claims.Source
	// postponed holds the jobs that only protect, until [Inventory.ReadProtecting] runs them.
	postponed []job
	// taken maps each state to the job that reads it.
	taken map[stateKey]*job
}

// Read reads all sources except those that only protect. It fails if a source that the user named directly
// cannot be read. Any other unreadable source gets a [Result] with Unread set, which blocks deletions.
func Read(ctx context.Context, refs []Ref, options Options) (Inventory, error) {
	r := Inventory{options: options, taken: map[stateKey]*job{}}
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
		return Inventory{}, err
	}
	var read []*claims.Source
	for i, result := range results {
		switch {
		case result.Unread != nil && result.job.mustBeRead():
			return Inventory{}, result.Unread
		case result.State == declared.SourceRead && result.Selected:
			read = append(read, &results[i].Source)
		}
	}
	err = claims.Pair(ctx, read)
	r.add(results...)
	return r, err
}

func (r *Inventory) add(results ...Result) {
	for _, result := range results {
		result.NSGs = lists.Map(result.Groups, func(g declared.GroupClaims) nsg.ID { return g.ID })
		r.Results = append(r.Results, result)
		r.Claims.Add(&result.Source.Source)
	}
}

// WithOtherRoots returns the source of each result, and then the repository's other root modules.
func (r *Inventory) WithOtherRoots() []*claims.Source {
	var all []*claims.Source
	for i := range r.Results {
		all = append(all, &r.Results[i].Source)
	}
	return append(all, r.otherRoots...)
}

// otherWorkspaces returns a job for the remaining workspaces of each folder, including the folders that contain
// a given state or plan file. besideFiles lists the folders of those files, unless they are sources too.
func (r *Inventory) otherWorkspaces() (jobs []job, besideFiles []string) {
	hasJob := map[string]bool{}
	for _, result := range r.Results {
		hasJob[paths.Real(result.Path)] = true
	}
	for _, j := range r.postponed {
		hasJob[paths.Real(j.Path)] = true
	}
	for _, result := range r.Results {
		others := job{Ref: result.job.Ref, folder: result.job.folder}
		others.OnlyProtects = true
		dir := tfrun.FolderOf(others.Path)
		switch {
		case result.Unread != nil: // an unreadable source blocks all deletions already
		case others.folder != nil && !r.options.AllWorkspaces:
			jobs = append(jobs, others)
		case paths.IsFile(others.Path) && !hasJob[paths.Real(dir)]:
			hasJob[paths.Real(dir)] = true
			besideFiles = append(besideFiles, dir)
			if tfrun.MayHaveWorkspaces(dir) {
				others.givenFile = others.Path
				others.Path = dir
				jobs = append(jobs, others)
			}
		}
	}
	return jobs, besideFiles
}

// SkipProtecting marks the sources that only protect as skipped. Call it instead of [Inventory.ReadProtecting].
// A folder's other workspaces get no result, since they may not have been listed.
func (r *Inventory) SkipProtecting(why string) {
	for _, j := range r.postponed {
		result := Result{job: &j}
		if j.Err == nil {
			result.skip(why)
		} else {
			result.fail(j.Err)
		}
		r.add(result.labelled())
	}
}

// ReadProtecting reads the sources that only protect: the refs that [Read] postponed, other workspaces, the HCL
// in the folders of state and plan files, and the repository's other root modules and var-files. The !PATTERN
// entries exclude other root modules and unreadable var-files. more holds refs that were found since Read.
func (r *Inventory) ReadProtecting(ctx context.Context, patterns []roots.Patterns, more ...Ref) error {
	jobs, besideFiles := r.otherWorkspaces()
	for _, ref := range more {
		jobs = append(jobs, job{Ref: ref})
	}
	results, err := r.run(ctx, slices.Concat(r.postponed, jobs))
	if err != nil {
		return err
	}
	r.add(results...)
	for _, dir := range besideFiles {
		if result := r.readNamedRules(ctx, dir); len(result.Loose) > 0 {
			r.add(result)
		}
	}
	r.readOtherRoots(ctx, lists.Map(r.Results, func(result Result) string { return result.Path }), patterns)
	r.readOtherVarFiles(ctx, patterns)
	return context.Cause(ctx)
}

// run splits the jobs into one for each state, and reads the states.
func (r *Inventory) run(ctx context.Context, whole []job) ([]Result, error) {
	defer r.report(0, 0)
	putBack := tfrun.KeepLockFiles(lists.Map(whole, func(j job) string { return j.Path }))
	results, err := parallel.Await(ctx, stopTime, func() ([]Result, error) {
		return r.readAll(ctx, r.splitAll(ctx, whole)), nil
	})
	if failed := putBack(); failed != nil {
		err = errors.Join(err, fmt.Errorf("cannot put back a lock file that Terragrunt changed: %w", failed))
	}
	return results, err
}

func (r *Inventory) report(done, total int) {
	if r.options.Progress != nil {
		r.options.Progress(done, total)
	}
}

func (r *Inventory) readAll(ctx context.Context, jobs []*job) []Result {
	var progress sync.Mutex
	done := 0
	report := func(finished int) {
		progress.Lock()
		defer progress.Unlock()
		done += finished
		r.report(done, len(jobs))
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
func (r *Inventory) retryUnits(ctx context.Context, results []Result) {
	for i, failed := range results {
		if failed.Unread != nil && failed.job.Err == nil && roots.IsUnit(failed.job.Path) {
			results[i] = r.read(ctx, failed.job, nil)
			if results[i].Unread != nil {
				return
			}
		}
	}
}
