package source

import (
	"context"
	"errors"
	"slices"

	"al.essio.dev/pkg/shellescape"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/claims"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/roots"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfrun"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// Result is what became of a file, a blob, or a folder in one environment and workspace.
type Result struct {
	// Source has no claims if it was skipped or is unread.
	claims.Source
	// Skipped is why there was no need to read it.
	Skipped string
	// Selected is false only for a folder's other workspaces.
	Selected bool
	// VarFiles and BackendConfig are what it was read with. BackendConfig may hold secrets.
	VarFiles, BackendConfig []string
	// NoState says where the state was looked for, if a root was read from its HCL alone.
	NoState error
	// UnaskedWorkspaces are the folder's workspaces that the run does not audit.
	UnaskedWorkspaces []string

	job job
	// pairedRoot is the root whose HCL a container's blob was read with.
	pairedRoot *tfrun.Folder
}

// Ref returns what the result was read for. For a blob, that is its container's address.
func (r *Result) Ref() Ref { return r.job.Ref }

// GivenPaths returns the paths and container addresses that led to the state.
func (r *Result) GivenPaths() []string { return append([]string{r.job.Path}, r.job.alsoGivenAs...) }

// NeedsInit reports whether the state is in a backend that init has not set up in its root's folder.
func (r *Result) NeedsInit() bool {
	return r.pairedRoot != nil || r.job.folder != nil && r.job.folder.NeedsInit()
}

// PublicEnvironment leads from the root to the same state, even in another checkout. It holds no secret.
func (r *Result) PublicEnvironment() tfrun.Environment {
	switch {
	case r.pairedRoot != nil:
		return tfrun.Environment{State: r.job.blob.Address(), Workspace: r.Workspace}
	case r.job.folder != nil:
		return r.job.folder.PublicEnvironment()
	}
	return tfrun.Environment{}
}

func (r *Reader) read(ctx context.Context, j job, candidates []tfrun.Candidate) Result {
	var result Result
	err := j.Err
	switch {
	case err != nil:
	case j.unrelatedFiles != nil:
		result.Skipped = "its configuration has nothing to do with NSGs"
		result.Files = j.unrelatedFiles
	case j.blob != nil:
		err = result.readBlob(ctx, j.blob, candidates)
	case j.folder != nil:
		err = result.readWorkspace(ctx, j)
		if err == nil {
			result.UnaskedWorkspaces = r.unaskedWorkspaces(j)
		}
	default:
		err = result.readFile(ctx, j.Path, r.Options)
	}
	switch {
	case err == nil:
	case j.Optional:
		result.Skipped = "the saved plan speaks for it, since " + err.Error()
	case j.Name != "" && errors.Is(err, tfrun.ErrNoState):
		result.Unread = &nsg.Error{
			Message: err.Error(),
			Hint: "correct the environment's backend-config, state or workspace in .nsgtidy.yaml, " +
				"or remove the environment there until it is applied",
			Err: err,
		}
	case j.isOneBlobOfMany():
		result.Unread = withFurtherHint(err, "azurerm://ACCOUNT/CONTAINER/PATTERN reads only the blobs that match")
	case j.Found && j.Path == ".": // '!.' would leave out all the others too
		result.Unread = withFurtherHint(err, "--terraform '*/**' reads only the roots below")
	case j.Found:
		result.Unread = withFurtherHint(err, "--terraform "+shellescape.Quote("!"+j.Path)+" leaves it out")
	default:
		result.Unread = err
	}
	return j.label(result)
}

// label gives a result its name and path.
func (j job) label(r Result) Result {
	r.job = j
	r.Path = j.Path
	r.Name = j.Path
	r.Environment = j.Name
	r.Workspace = j.workspace
	r.OnlyProtects = r.OnlyProtects || j.OnlyProtects
	r.Selected = j.isSelected()
	r.Rewritable = j.folder != nil && r.Selected && !roots.IsUnit(j.Path)
	if r.Selected {
		r.VarFiles = j.VarFiles
		r.BackendConfig = j.BackendConfig
	}
	switch {
	case j.Path == "-":
		r.Name = "standard input"
	case r.pairedRoot != nil:
		r.Path = r.pairedRoot.Dir()
		r.Name = r.Path + " (" + j.blob.Address() + ")"
		r.Workspace = j.blob.Workspace()
	case j.blob != nil:
		r.Path = j.blob.Address()
		r.Name = r.Path
	case j.Name != "" && r.Selected:
		r.Name += " (environment " + j.Name + ")"
	case j.Name != "":
		r.Name += " (environment " + j.Name + ", workspace " + j.workspace + ")"
	case !r.Selected:
		r.Name += " (workspace " + j.workspace + ")"
	}
	return r
}

func (r *Result) readFile(ctx context.Context, path string, opts tfrun.Options) error {
	source, err := tfrun.Read(ctx, path, opts)
	if err != nil {
		return err
	}
	r.Source = *source
	if path != "-" && !slices.Contains(r.Files, path) { // a plan
		r.Owner = paths.Real(path)
		r.Files = append(r.Files, path)
	}
	return nil
}

func (r *Result) readWorkspace(ctx context.Context, j job) error {
	source, err := j.folder.Read(ctx, j.workspace)
	noState := err
	hasNoState := errors.Is(err, tfrun.ErrNoState)
	if hasNoState && (j.Found || j.hasSiblings) {
		source, err = j.folder.ReadHCL(ctx, j.workspace)
	}
	if err != nil {
		return err
	}
	r.Source = *source
	if !source.Empty {
		return nil
	}
	const looksTheSame = "a wrong backend key or the wrong workspace looks the same"
	switch {
	case j.hasSiblings && j.workspace == tfrun.DefaultWorkspace:
		r.Notes = append(r.Notes, "its default workspace has no NSGs, as is usual beside other workspaces")
	case errors.Is(noState, tfrun.ErrNoBlob):
		r.NoState = noState
	case hasNoState:
		r.Notes = append(r.Notes, "it has no state, so only its HCL counts; a fresh clone, "+looksTheSame)
	default:
		r.Notes = append(r.Notes, "its state has no NSG and no rule; "+looksTheSame)
	}
	if j.hasSiblings {
		r.markUnusedWorkspace()
	}
	return nil
}

// markUnusedWorkspace is for an empty workspace beside others. The rules that its HCL
// names stay protected. Its unapplied rules of unknown name are dropped: no apply is
// coming there, so they would refuse deletions for ever.
func (r *Result) markUnusedWorkspace() {
	isNameless := func(c declared.Claim) bool { return c.Kind == declared.Unapplied && c.Name == "" }
	r.OnlyProtects = true
	r.Loose = slices.DeleteFunc(r.Loose, func(c declared.LooseClaim) bool { return isNameless(c.Claim) })
	for i := range r.Groups {
		r.Groups[i].Claims = slices.DeleteFunc(r.Groups[i].Claims, isNameless)
	}
}

// withFurtherHint adds a way to leave the source out to an error's hint.
func withFurtherHint(err error, leaveOut string) error {
	extended := &nsg.Error{Message: err.Error(), Hint: leaveOut, Err: err}
	cause, _ := errors.AsType[*nsg.Error](err)
	switch {
	case cause == nil || cause.Hint == "":
	case cause.Command != "": // the hint's last words lead to it
		return err
	default:
		extended.Hint = cause.Hint + "; " + leaveOut
	}
	return extended
}
