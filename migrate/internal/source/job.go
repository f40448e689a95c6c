package source

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfrun"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// job is a source that is yet to be read. [Inventory.split] divides a job into one job for each state.
type job struct {
	Ref
	// folder is set once a folder has been opened, and blob once a container has been listed.
	folder *tfrun.Folder
	blob   *tfrun.Blob
	// workspace is empty until a folder's job is split.
	workspace string
	// hasSiblings is set if the folder's other workspaces are read too.
	hasSiblings bool
	// isUnaskedWorkspace is set for a blob that the user's pattern matches only through its default workspace.
	isUnaskedWorkspace bool
	// givenFile is a state or plan from this folder that was read already, so the job skips that file's workspace.
	givenFile string
	// alsoGivenAs holds the other azurerm:// addresses from the user that match the job's state.
	alsoGivenAs []string
	// unrelatedFiles lists the HCL files of a folder that has nothing to do with NSGs. Its state is not read.
	unrelatedFiles []string
}

// mustBeRead reports whether the job's failure ends the run. The failure of one of several environments,
// workspaces or blobs does not.
func (j *job) mustBeRead() bool {
	return !j.Found && !j.OnlyProtects && !j.hasSiblings && j.Name == "" && j.blob == nil
}

func (j *job) isOneBlobOfMany() bool { return j.blob != nil && j.blob.Address() != j.Path }

func (j *job) isSelected() bool { return j.workspace == "" || j.workspace == j.folder.Selected }

// rank orders jobs that read the same state; the lowest wins. A folder beats a blob, since it has the HCL too.
func (j *job) rank() int {
	switch {
	case j.blob == nil && j.isSelected():
		return 0
	case j.blob == nil:
		return 1
	case !j.OnlyProtects:
		return 2
	}
	return 3
}

// splitAll splits each job into one job for each state. Of the jobs for one state, the one with the lowest
// [job.rank] wins. Different root modules that share a state are all kept; see [Inventory.reserveState].
func (r *Inventory) splitAll(ctx context.Context, whole []job) []*job {
	parts := make([][]*job, len(whole))
	parallel.For(len(whole), parallelReads, func(i int) { parts[i] = r.split(ctx, whole[i]) })
	jobs := slices.Concat(parts...)
	byRank := func(a, b *job) int { return a.rank() - b.rank() }
	isFirst := map[*job]bool{}
	for _, j := range slices.SortedStableFunc(slices.Values(jobs), byRank) {
		isFirst[j] = r.reserveState(j)
	}
	return lists.Filter(jobs, func(j *job) bool { return isFirst[j] })
}

// stateKey identifies a state and the root module that reads it. A key with an empty root records that some job
// reads the state. Two root modules that share a state are both read, since their HCL differs.
type stateKey struct{ state, root string }

// reserveState records a job as the reader of its state. It returns false for a duplicate, which is dropped.
func (r *Inventory) reserveState(j *job) bool {
	var key stateKey
	switch {
	case j.blob != nil:
		key.state = j.blob.Address()
	case j.workspace != "":
		key = stateKey{state: j.folder.StateID(j.workspace), root: paths.Real(j.Path)}
	default:
		return true
	}
	first := r.taken[key]
	switch {
	case first == nil:
		r.taken[key] = j
		r.taken[stateKey{state: key.state}] = j
		return true
	case j.blob != nil && !j.OnlyProtects:
		// A container that the user named adds the state's NSGs to the run, even if another job reads the state.
		first.alsoGivenAs = append(first.alsoGivenAs, j.Path)
	case first.Name != j.Name && first.Name != "" && j.Name != "" && j.isSelected() && !j.Optional:
		j.Err = &nsg.Error{
			Message: fmt.Sprintf("the environments %s and %s of %s have the same state", first.Name, j.Name, j.Path),
			Hint:    "give each environment its own backend-config, workspace or state in .nsgtidy.yaml",
		}
		return true
	}
	return false
}

// split returns a job for each blob of a container, or for each workspace to read in a folder.
func (r *Inventory) split(ctx context.Context, j job) (jobs []*job) {
	switch {
	case j.Err != nil:
	case paths.IsBlobAddress(j.Path):
		jobs, j.Err = r.splitContainer(ctx, j)
	case paths.IsFolder(j.Path):
		jobs, j.Err = r.splitFolder(ctx, &j)
	default:
		return []*job{&j}
	}
	if j.Err != nil {
		return []*job{&j}
	}
	return jobs
}

func (r *Inventory) splitContainer(ctx context.Context, whole job) ([]*job, error) {
	blobs, err := tfrun.ListContainer(ctx, whole.Path, r.options.Options)
	return lists.Map(blobs, func(blob tfrun.Blob) *job {
		part := whole
		part.blob = &blob
		part.isUnaskedWorkspace = !whole.OnlyProtects && blob.IsOtherWorkspace && !r.options.AllWorkspaces
		part.OnlyProtects = whole.OnlyProtects || part.isUnaskedWorkspace
		return &part
	}), err
}

func (r *Inventory) openFolder(ctx context.Context, ref Ref) (*tfrun.Folder, error) {
	opts := r.options.Options
	opts.Environment = ref.Environment
	return tfrun.OpenFolder(ctx, ref.Path, opts)
}

func (r *Inventory) splitFolder(ctx context.Context, whole *job) ([]*job, error) {
	if whole.folder == nil {
		folder, err := r.openFolder(ctx, whole.Ref)
		if err != nil {
			return nil, err
		}
		if (whole.Found || whole.OnlyProtects) && folder.Unrelated() {
			whole.unrelatedFiles = folder.Files() // the folder itself is dropped, to free its HCL
			return []*job{whole}, nil
		}
		whole.folder = folder
	}
	if !r.options.AllWorkspaces && !whole.OnlyProtects {
		whole.workspace = whole.folder.Selected
		return []*job{whole}, nil
	}
	workspaces, err := whole.folder.Workspaces()
	if err != nil {
		return nil, fmt.Errorf("its workspaces are not known: %w", err)
	}
	whole.hasSiblings = len(workspaces) > 1
	if whole.givenFile != "" {
		workspaces = lists.Without(workspaces, whole.folder.WorkspaceOf(whole.givenFile))
	}
	// Jobs that only protect need no filter: [job.rank] gives each workspace to the environment that selects it.
	if !whole.OnlyProtects {
		workspaces = slices.DeleteFunc(workspaces, func(workspace string) bool {
			return workspace != whole.folder.Selected && r.isReadLater(ctx, whole, workspace)
		})
	}
	return lists.Map(workspaces, func(workspace string) *job {
		part := *whole
		part.workspace = workspace
		return &part
	}), nil
}

// unaskedWorkspaces returns the workspaces of a job's folder that no job reads and no environment names.
func (r *Inventory) unaskedWorkspaces(j *job) []string {
	workspaces, _ := j.folder.Workspaces() // a failure is reported if their states are needed
	return lists.Filter(workspaces, func(workspace string) bool {
		isTaken := r.taken[stateKey{state: j.folder.StateID(workspace)}] != nil
		return !isTaken && len(r.postponedEnvironments(j, workspace)) == 0
	})
}

// postponedEnvironments returns the postponed jobs whose environment uses the workspace, with j's folder and backend.
func (r *Inventory) postponedEnvironments(j *job, workspace string) []job {
	return lists.Filter(r.postponed, func(other job) bool {
		hasSameSettings := other.Path == j.Path && other.State == j.State &&
			slices.Equal(other.BackendConfig, j.BackendConfig)
		return other.Name != "" && hasSameSettings && cmp.Or(other.Workspace, tfrun.DefaultWorkspace) == workspace
	})
}

// isReadLater reports whether a postponed environment will read the workspace's state, with its own variables.
// Equal settings do not prove that: the backend may also depend on variables, or on the last `terraform init`.
func (r *Inventory) isReadLater(ctx context.Context, j *job, workspace string) bool {
	return slices.ContainsFunc(r.postponedEnvironments(j, workspace), func(other job) bool {
		folder, err := r.openFolder(ctx, other.Ref)
		return err == nil && folder.StateID(workspace) == j.folder.StateID(workspace)
	})
}
