package source

import (
	"context"
	"fmt"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/roots"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfrun"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// selectedWorkspace stands for a folder's selected workspace, until that is known. No workspace has this name.
const selectedWorkspace = "(selected)"

// job is a source that is yet to be read. Once it is split, it is for one state.
type job struct {
	Ref
	// folder is set once a folder has been opened, and blob once a container has been listed.
	folder *tfrun.Folder
	blob   *tfrun.Blob
	// workspace is empty until a folder's job is split.
	workspace string
	// isOtherWorkspaces marks a job that reads what is left of a folder. It leaves out
	// skipWorkspace, whose state or plan was given as a file.
	isOtherWorkspaces bool
	skipWorkspace     string
	// hasSiblings is set if the folder's other workspaces are read too.
	hasSiblings bool
	// alsoGivenAs holds the addresses of the other containers that have the job's state.
	alsoGivenAs []string
	// unrelatedFiles is the HCL of a folder that has nothing to do with NSGs, and needs no state.
	unrelatedFiles []string
}

// mustBeRead reports whether the run ends if the job fails. One of several
// environments, workspaces or blobs does not end it.
func (j job) mustBeRead() bool {
	return !j.Found && !j.OnlyProtects && !j.hasSiblings && j.Name == "" && j.blob == nil
}

func (j job) isOneBlobOfMany() bool { return j.blob != nil && j.blob.Address() != j.Path }

// stateID is the same for all jobs of one state. It is empty for a file.
func (j job) stateID() string {
	switch {
	case j.blob != nil:
		return j.blob.Address()
	case j.workspace != "":
		return j.folder.StateID(j.workspace)
	}
	return ""
}

func (j job) isSelected() bool {
	return j.folder == nil || j.workspace == "" || j.workspace == j.folder.Selected
}

// splitAll returns a job for each state that has none yet.
func (r *Reader) splitAll(ctx context.Context, whole []job) []job {
	parts := make([][]job, len(whole))
	parallel.For(len(whole), parallelReads, func(i int) { parts[i] = r.split(ctx, whole[i]) })
	jobs := slices.Concat(parts...)

	// A state can be reached in several ways. The way that knows the most about it goes first.
	isDuplicate := make([]bool, len(jobs))
	for _, goesNow := range []func(job) bool{
		func(j job) bool { return j.workspace != "" && j.isSelected() },
		func(j job) bool { return j.workspace != "" && !j.isSelected() },
		func(j job) bool { return j.blob != nil && !j.OnlyProtects },
		func(j job) bool { return j.blob != nil && j.OnlyProtects },
	} {
		for i := range jobs {
			if goesNow(jobs[i]) {
				isDuplicate[i] = !r.take(&jobs[i])
			}
		}
	}
	// A container that the user typed chooses a state's NSGs, even if another job reads that state.
	containersOf := map[string][]string{}
	for i, j := range jobs {
		if isDuplicate[i] && j.blob != nil && !j.OnlyProtects {
			containersOf[j.stateID()] = append(containersOf[j.stateID()], j.Path)
		}
	}
	var distinct []job
	for i, j := range jobs {
		if !isDuplicate[i] {
			j.alsoGivenAs = containersOf[j.stateID()]
			distinct = append(distinct, j)
		}
	}
	return distinct
}

// stateKey names a state as one root reads it, or as any source does if root is empty.
// Two roots with one state are both read, since their HCL differs.
type stateKey struct{ state, root string }

// take reports whether a job is the first for its state.
func (r *Reader) take(j *job) bool {
	key := stateKey{state: j.stateID()}
	if j.blob == nil {
		key.root = paths.Real(j.Path)
	}
	environment, isTaken := r.taken[key]
	switch {
	case !isTaken:
		r.taken[key] = j.Name
		r.taken[stateKey{state: key.state}] = ""
		return true
	case environment == j.Name || environment == "" || j.Name == "" || !j.isSelected() || j.Optional:
		return false
	}
	j.Err = &nsg.Error{
		Message: fmt.Sprintf("the environments %s and %s of %s have the same state", environment, j.Name, j.Path),
		Hint:    "give each its own backend-config, workspace or state in .nsgtidy.yaml",
	}
	return true
}

// unaskedWorkspaces returns the workspaces of a job's folder that no job reads and no environment names.
func (r *Reader) unaskedWorkspaces(j job) []string {
	if j.OnlyProtects || roots.IsUnit(j.Path) { // asking Terragrunt is slow, and runs hooks
		return nil
	}
	workspaces, _ := j.folder.Workspaces() // a failure is reported if they are needed
	return lists.Filter(workspaces, func(workspace string) bool {
		_, isTaken := r.taken[stateKey{state: j.folder.StateID(workspace)}]
		return !isTaken && !slices.ContainsFunc(r.postponed, func(other job) bool {
			return other.Path == j.Path && other.Workspace == workspace
		})
	})
}

func (r *Reader) split(ctx context.Context, j job) []job {
	switch {
	case j.Err != nil:
	case paths.IsBlobAddress(j.Path):
		return r.splitContainer(ctx, j)
	case paths.IsFolder(j.Path):
		return r.splitFolder(ctx, j)
	}
	return []job{j}
}

// splitFolder opens a folder, and returns a job for each workspace to read.
func (r *Reader) splitFolder(ctx context.Context, j job) []job {
	if j.folder == nil {
		opts := r.Options
		opts.Environment = j.Environment
		folder, err := tfrun.OpenFolder(ctx, j.Path, opts)
		switch {
		case err != nil:
			j.Err = err
			return []job{j}
		case (j.Found || j.OnlyProtects) && folder.Unrelated():
			j.unrelatedFiles = folder.Files() // the folder itself is dropped, to free its HCL
			return []job{j}
		}
		j.folder = folder
	}
	if !r.AllWorkspaces && !j.OnlyProtects {
		j.workspace = j.folder.Selected
		return []job{j}
	}
	workspaces, err := j.folder.Workspaces()
	if err != nil {
		j.Err = fmt.Errorf("its workspaces are not known: %w", err)
		return []job{j}
	}
	if j.skipWorkspace == selectedWorkspace {
		j.skipWorkspace = j.folder.Selected
	}
	j.hasSiblings = len(workspaces) > 1
	var jobs []job
	for _, workspace := range workspaces {
		if workspace != j.skipWorkspace {
			j.workspace = workspace
			jobs = append(jobs, j)
		}
	}
	return jobs
}
