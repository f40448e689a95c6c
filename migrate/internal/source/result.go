package source

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"

	"al.essio.dev/pkg/shellescape"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/claims"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/roots"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfrun"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// Result is the outcome of reading a file, a blob, or a folder in one environment and workspace.
type Result struct {
	// Source has no claims if the source was skipped or could not be read.
	claims.Source
	// NoState is set if the state's blob does not exist, so that only HCL was read. It names the missing blob.
	NoState error
	// UnaskedWorkspaces are the folder's workspaces that the run does not audit.
	UnaskedWorkspaces []string

	job *job
	// pairedRoot is set for a container's blob that was matched to a root module, and read with that module's HCL.
	pairedRoot *tfrun.Folder
}

// Ref returns the [Ref] that the result was read from. For a blob, its Path is the container's address.
func (r *Result) Ref() Ref { return r.job.Ref }

// GivenPaths returns the paths and container addresses that led to the state.
func (r *Result) GivenPaths() []string { return append([]string{r.job.Path}, r.job.alsoGivenAs...) }

// PublicRefs returns refs with which a later run finds each root module's state again, even in another checkout.
// They hold no secret. A root module that needs nothing but its path is left out.
func (r *Inventory) PublicRefs() (refs []Ref) {
	for _, result := range r.Results {
		ref := Ref{Path: result.Path}
		switch j := result.job; {
		case result.pairedRoot != nil:
			ref.State = j.blob.Address()
			ref.Workspace = result.Workspace
			ref.VarFiles = result.VarFiles
		case j.folder != nil:
			ref.Environment = j.folder.PublicEnvironment()
		}
		if result.Selected && len(result.Groups) > 0 && !reflect.ValueOf(ref.Environment).IsZero() {
			refs = append(refs, ref)
		}
	}
	return refs
}

func (r *Result) skip(why string) {
	r.State = declared.SourceSkipped
	r.Reason = why
}

func (r *Result) fail(err error) {
	r.Unread = err
	r.State = declared.SourceUnreadable
	r.Reason = err.Error()
	r.Hint = nsg.Hint(err)
}

func (r *Inventory) read(ctx context.Context, j *job, candidates []tfrun.CandidateRoot) Result {
	result := Result{job: j}
	err := j.Err
	switch {
	case err != nil:
	case j.unrelatedFiles != nil:
		result.skip("its configuration has nothing to do with NSGs")
		result.Files = j.unrelatedFiles
	case j.blob != nil:
		err = result.readBlob(ctx, candidates)
	case j.folder != nil:
		err = result.readWorkspace(ctx)
	default:
		err = result.readFile(ctx, r.options.Options)
	}
	if err != nil && j.Optional {
		result.skip("the saved plan speaks for it, since " + err.Error())
	} else if err != nil {
		result.fail(j.withSkipHint(err))
	}
	result = result.labelled()
	result.Flags = append(result.Flags, r.options.flags()...)
	result.Exports = r.options.Exports
	return result
}

// withSkipHint extends an error's hint with how to leave the job's source out of the run.
func (j *job) withSkipHint(err error) error {
	cause := nsg.Finding{}.WithHintOf(err)
	var skipHint string
	switch {
	case j.Name != "" && errors.Is(err, tfrun.ErrNoState):
		cause.Hint = "" // the cause's hint names flags that do not apply to an environment
		skipHint = "correct the environment's backend-config, state or workspace in .nsgtidy.yaml, " +
			"or remove the environment there until it is applied"
	case cause.CodeLines() != nil: // the hint ends in code, so nothing can follow
		return err
	case j.isOneBlobOfMany():
		skipHint = "azurerm://ACCOUNT/CONTAINER/PATTERN reads only the blobs that match"
	case j.Found && j.Path == ".": // '!.' would leave out all the others too
		skipHint = "--terraform '*/**' reads only the root modules below"
	case j.Found:
		skipHint = "--terraform " + shellescape.Quote("!"+j.Path) + " leaves it out"
	default:
		return err
	}
	return &nsg.Error{Message: err.Error(), Hint: phrase.JoinFilled("; ", cause.Hint, skipHint), Err: err}
}

// labelled returns the result with the name, path, environment and workspace of its job.
func (r Result) labelled() Result {
	j := r.job
	r.State = cmp.Or(r.State, declared.SourceRead)
	r.Path = j.Path
	r.Name = paths.DisplayName(j.Path)
	r.Environment = j.Name
	r.Workspace = j.workspace
	r.OnlyProtects = r.OnlyProtects || j.OnlyProtects
	r.Selected = j.isSelected()
	r.Rewritable = j.folder != nil && r.Selected && !roots.IsUnit(j.Path)
	r.NeedsInit = r.pairedRoot != nil || j.folder != nil && j.folder.NeedsInit()
	if r.Selected {
		r.VarFiles = j.VarFiles
		r.Flags = j.flags()
	}
	switch {
	case r.pairedRoot != nil:
		r.Path = r.pairedRoot.Dir
		r.Name = r.Path + " (" + j.blob.Address() + ")"
		r.Workspace = j.blob.Workspace()
		flags := r.pairedRoot.EnvironmentOf(*j.blob)
		r.VarFiles = flags.VarFiles
		r.Flags = Ref{Environment: flags}.flags()
		r.Rewritable = flags.BackendConfig != nil && !roots.IsUnit(r.Path) // no flag chooses another workspace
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

func (r *Result) readFile(ctx context.Context, opts tfrun.Options) error {
	path := r.job.Path
	source, err := tfrun.ReadFile(ctx, path, opts)
	if err != nil {
		return err
	}
	r.Source = *source
	if path != "-" && !slices.Contains(r.Files, path) { // a plan file, which Files does not list yet
		r.Owner = paths.Real(path)
		r.Files = append(r.Files, path)
	}
	return nil
}

func (r *Result) readWorkspace(ctx context.Context) error {
	j := r.job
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

// markUnusedWorkspace marks an empty workspace as one that only protects the rules in its HCL. It drops rules of
// unknown name: nobody runs an apply in that workspace, so they would block deletions forever.
func (r *Result) markUnusedWorkspace() {
	isNameless := func(c declared.Claim) bool { return c.Kind == declared.Unapplied && c.Name == "" }
	r.OnlyProtects = true
	r.Loose = slices.DeleteFunc(r.Loose, func(c declared.LooseClaim) bool { return isNameless(c.Claim) })
	for i := range r.Groups {
		r.Groups[i].Claims = slices.DeleteFunc(r.Groups[i].Claims, isNameless)
	}
}
