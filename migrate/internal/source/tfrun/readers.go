package tfrun

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// stateReader reads a folder's states. The readers for local files and azurerm blobs run no program, and fall
// back on a [puller] for a state that they cannot read.
type stateReader interface {
	read(ctx context.Context, workspace string) (*loadedState, error)
	// list returns the names of the workspaces.
	list(ctx context.Context) ([]string, error)
}

func newStateReader(ctx context.Context, f *Folder) stateReader {
	switch {
	case f.backend.kind == "azurerm":
		list := func() ([]Blob, error) { return f.backend.listBlobs(ctx, f.Dir, f.opts) }
		return blobReader{puller: puller{f}, blobs: sync.OnceValues(list)}
	case f.backend.hasLocalPaths():
		return localReader{puller{f}}
	}
	return puller{f}
}

// puller reads states with `state pull`.
type puller struct{ *Folder }

func (p puller) list(ctx context.Context) ([]string, error) {
	t, err := p.tool(false)
	if err != nil {
		return nil, err
	}
	return t.workspaces(ctx)
}

func (p puller) read(ctx context.Context, workspace string) (*loadedState, error) {
	state, err := p.pull(ctx, workspace, false)
	if err == nil && p.unit != nil {
		// `terragrunt render` did not give the backend, but the pull has run init, which records it.
		if recorded, _ := recordedBackend(p.workDir); recorded.hasBlobs() {
			blobs, err := recorded.listBlobs(ctx, p.Dir, p.opts)
			state.watchLease(recorded.blobName(workspace), blobs, err)
		}
	}
	return state, err
}

func (p puller) pull(ctx context.Context, workspace string, isEncrypted bool) (*loadedState, error) {
	t, err := p.tool(isEncrypted)
	if err != nil {
		return nil, err
	}
	// Most backends create a missing workspace even on `state pull`, so check that it exists. Only the selected
	// workspace needs the check, since the others come from the backend's own list.
	if workspace == p.Selected && workspace != DefaultWorkspace {
		names, _ := t.workspaces(ctx) // if listing fails, the pull reports the cause
		if len(names) > 0 && !slices.Contains(names, workspace) {
			return nil, p.noState(workspace, "its backend has no such workspace")
		}
	}
	if workspace != p.Selected || p.opts.choosesWorkspace() {
		t.env = append(slices.Clip(t.env), "TF_WORKSPACE="+workspace) // unlike `workspace select`, it changes no file
	}
	state := newState("local state")
	if p.backend.isRemote() {
		state.kind = p.backend.kind + " backend"
	}
	if p.unit != nil {
		err = state.finish(p.unit.pull(ctx, t, state))
	} else {
		err = state.finish(t.decode(ctx, state, "state", "pull"))
	}
	if errors.Is(err, terraform.ErrEmpty) {
		return nil, p.noState(workspace, "its backend holds none")
	}
	return state, err
}

// tool returns the program to run for the folder's backend. Only OpenTofu reads an encrypted state.
func (p puller) tool(isEncrypted bool) (tool, error) {
	switch {
	case p.opts.runsNothing:
		return tool{}, errors.New("its local state is encrypted")
	case p.unit != nil:
		return p.unit.tool, nil
	case !p.backend.mayPull:
		return tool{}, &nsg.Error{
			Message: "only Terraform or OpenTofu can read this state of " + p.Dir +
				", and the folder is not initialised for it",
			Hint: "run `init` there with the same backend-config, or save the output of `state pull` and " +
				"name that file as the environment's state",
		}
	}
	config := p.config
	if isEncrypted {
		config = &tfconfig.Config{Encrypted: true}
	}
	t, err := findTool(p.opts.Binary, p.Dir, config)
	// Only OpenTofu takes -var-file here, and only it lets encryption, a backend or a module's source use variables.
	hasComputedSource := func(call *tfconfig.Call) bool { return call.Source == "" }
	if usesEncryption(config) || p.backend.usesVariables || slices.ContainsFunc(config.Missing, hasComputedSource) {
		for _, path := range p.opts.VarFiles {
			t.lastArgs = append(t.lastArgs, "-var-file="+paths.Absolute(path))
		}
	}
	return t, err
}

// localReader reads the files of the local backend.
type localReader struct{ puller }

func (l localReader) list(context.Context) (names []string, _ error) {
	dir := paths.From(l.Dir, l.backend.workspaceDir())
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, &nsg.Error{Message: "cannot list the workspaces: " + err.Error(), Hint: "check the permissions"}
	}
	if paths.Exists(l.backend.statePath(l.Dir, DefaultWorkspace)) {
		names = append(names, DefaultWorkspace)
	}
	for _, entry := range entries {
		if entry.Name() != DefaultWorkspace && paths.IsFolder(filepath.Join(dir, entry.Name())) {
			names = append(names, entry.Name())
		}
	}
	return names, nil
}

func (l localReader) read(ctx context.Context, workspace string) (*loadedState, error) {
	path := l.backend.statePath(l.Dir, workspace)
	state := newState("local state")
	state.watchFile(path)
	err := state.finish(terraform.DecodeFile(ctx, path, state))
	switch {
	case errors.Is(err, terraform.ErrEncrypted):
		if state, err = l.pull(ctx, workspace, true); err != nil {
			return nil, err
		}
		state.kind = "encrypted local state"
		state.watchFile(path)
	case errors.Is(err, fs.ErrNotExist) && !l.hasHCL() && workspace == l.Selected:
		return nil, &nsg.Error{
			Message: l.Dir + " holds no Terraform configuration",
			Hint:    "pass the folder in which you run `terraform apply`, or add --recursive for the folders under it",
		}
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, terraform.ErrEmpty):
		return nil, l.noState(workspace, path+" is missing or empty")
	}
	return state, err
}

// blobReader reads the blobs of the azurerm backend.
type blobReader struct {
	puller
	// blobs lists the blobs of all the folder's workspaces, once.
	blobs func() ([]Blob, error)
}

func (b blobReader) list(ctx context.Context) ([]string, error) {
	blobs, directErr := b.blobs()
	if directErr == nil {
		return b.backend.workspacesAmong(blobs), nil
	}
	names, err := b.puller.list(ctx)
	return names, b.afterFallback(directErr, err)
}

func (b blobReader) read(ctx context.Context, workspace string) (state *loadedState, _ error) {
	blobs, listErr := b.blobs()
	directErr := listErr
	// Pull a Terragrunt unit with hooks or generated code, but only if a state blob exists: a pull would create one.
	preferPull := b.unit != nil && !b.unit.blobIsEnough(b.config) && len(b.backend.workspacesAmong(blobs)) > 0
	if listErr == nil && !preferPull {
		state, directErr = b.readBlob(ctx, blobs, workspace)
		if directErr == nil || errors.Is(directErr, ErrNoState) { // a pull would create the missing state
			return state, directErr
		}
	}
	isEncrypted := errors.Is(directErr, terraform.ErrEncrypted)
	state, err := b.pull(ctx, workspace, isEncrypted)
	switch {
	case err == nil && b.backend.hasBlobs():
		state.watchLease(b.backend.blobName(workspace), blobs, listErr)
	case !isEncrypted && !preferPull:
		err = b.afterFallback(directErr, err)
	}
	return state, err
}

func (b blobReader) readBlob(ctx context.Context, blobs []Blob, workspace string) (*loadedState, error) {
	name := b.backend.blobName(workspace)
	for _, blob := range blobs {
		if blob.Name == name && blob.Size > 0 {
			state, _, err := blob.readState(ctx)
			return state, err
		}
	}
	container := b.backend.container()
	missing := &nsg.Error{
		Message: fmt.Sprintf("%s has no state: %s has no blob with the key %q", b.Dir, container, name),
		Hint:    listHint,
		Command: listCommand(container),
		Err:     ErrNoBlob,
	}
	if others := b.backend.workspacesAmong(blobs); len(others) > 0 {
		const format = "select a workspace that has a state (%s), give audit or clean --all-workspaces, or %s"
		missing.Hint = fmt.Sprintf(format, strings.Join(others, ", "), listHint)
	}
	return nil, missing
}

// afterFallback picks the error to show when direct access to the blobs failed and a program was tried instead.
func (b blobReader) afterFallback(directErr, toolErr error) error {
	switch {
	case toolErr == nil || errors.Is(toolErr, ErrNoState):
		return toolErr
	case !b.backend.isInitialised: // without init, the program was bound to fail
		return directErr
	case errors.Is(directErr, errOffline) || errors.Is(directErr, ErrNoKey):
		return toolErr
	}
	return fmt.Errorf("%w; then %s", directErr, toolErr.Error())
}
