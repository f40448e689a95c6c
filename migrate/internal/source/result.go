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

// Result is what became of a file, or of a folder in one workspace.
type Result struct {
	// Source has no claims if it was skipped or is unread.
	claims.Source
	// Skipped is why there was no need to read it.
	Skipped string
	// Selected is false only for a folder's other workspaces.
	Selected bool
}

func (r *Reader) read(ctx context.Context, j job) Result {
	var result Result
	err := j.Err
	switch {
	case err != nil:
	case j.unrelated:
		result.Skipped, result.Files = "its configuration has nothing to do with groups", j.folder.Files()
	case j.folder == nil:
		err = result.readFile(ctx, j.Path, r.Options)
	default:
		err = result.readWorkspace(ctx, j)
	}
	switch {
	case err == nil:
	case j.Optional:
		result.Skipped = "the saved plan speaks for it, since " + err.Error()
	case j.Found:
		result.Unread = withWaysForward(err, j.Path)
	default:
		result.Unread = err
	}
	return j.label(result)
}

// label says in a result what it is of.
func (j job) label(r Result) Result {
	r.Path, r.Workspace, r.OnlyProtects = j.Path, j.workspace, r.OnlyProtects || j.OnlyProtects
	r.Selected = j.workspace == "" || j.workspace == j.folder.Selected
	r.Rewritable = j.folder != nil && r.Selected && !roots.IsUnit(j.Path)
	switch {
	case j.Path == "-":
		r.Name = "standard input"
	case r.Selected:
		r.Name = j.Path
	default:
		r.Name = j.Path + " (workspace " + j.workspace + ")"
	}
	return r
}

func (r *Result) readFile(ctx context.Context, path string, opts tfrun.Options) error {
	source, err := tfrun.Read(ctx, path, opts)
	if err != nil {
		return err
	}
	if r.Source = *source; path != "-" {
		r.Owner, r.Files = paths.Real(path), append(r.Files, path)
	}
	return nil
}

func (r *Result) readWorkspace(ctx context.Context, j job) error {
	source, err := j.folder.Read(ctx, j.workspace)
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
		r.Notes = append(r.Notes, "its default workspace has no groups, as is usual beside others")
	case hasNoState:
		r.Notes = append(r.Notes, "it has no state, so only its HCL counts; a fresh clone, "+looksTheSame)
	default:
		r.Notes = append(r.Notes, "its state has no group and no rule; "+looksTheSame)
	}
	if j.hasSiblings {
		r.leaveUnused()
	}
	return nil
}

// leaveUnused is for an empty workspace beside others. What its HCL names is still
// protected, but its unapplied rules of unknown name are no sign of an apply to come,
// and would refuse deletions for ever.
func (r *Result) leaveUnused() {
	isVague := func(c declared.Claim) bool { return c.Kind == declared.Unapplied && c.Name == "" }
	r.OnlyProtects = true
	r.Loose = slices.DeleteFunc(r.Loose, func(c declared.LooseClaim) bool { return isVague(c.Claim) })
	for i := range r.Groups {
		r.Groups[i].Claims = slices.DeleteFunc(r.Groups[i].Claims, isVague)
	}
}

// withWaysForward adds to the hint for a root that a pattern found.
func withWaysForward(err error, path string) error {
	without := "--terraform " + shellescape.Quote("!"+path) + " leaves it out"
	if path == "." { // that would leave out all the others too
		without = "--terraform '*/**' reads only the roots below"
	}
	hint := "a fresh clone needs `init` there, and " + without
	if first := nsg.Hint(err); first != "" {
		hint = first + "; " + hint
	}
	return &nsg.Error{Message: err.Error(), Hint: hint, Err: err}
}
