package tfrun

import (
	"context"
	"errors"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/claims"
)

var errNeedsProgram = errors.New("its local state is encrypted")

// ReadLocally reads a folder's HCL with each of its local states. It runs and fetches
// nothing, so a root with a remote backend is read from its HCL alone. If a state
// cannot be read, the HCL is returned beside the error, since its names still count.
func ReadLocally(ctx context.Context, dir, binary string) ([]*claims.Source, error) {
	f, err := OpenFolder(ctx, dir, Options{Binary: binary, noPrograms: true})
	if err != nil {
		return nil, err
	}
	var sources []*claims.Source
	var stateErr error
	if f.backend.hasLocalPaths() {
		var workspaces []string
		workspaces, stateErr = f.Workspaces()
		for _, workspace := range workspaces {
			source, err := f.Read(ctx, workspace)
			switch {
			case err == nil:
				source.Workspace = workspace
				sources = append(sources, source)
			case !errors.Is(err, ErrNoState) && f.hasHCL():
				stateErr = err
			}
		}
	}
	if len(sources) > 0 {
		return sources, stateErr
	}
	source, err := f.ReadHCL(ctx, f.Selected)
	if err != nil {
		return nil, err
	}
	return []*claims.Source{source}, stateErr
}
