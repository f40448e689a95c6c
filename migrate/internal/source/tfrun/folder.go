package tfrun

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/claims"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

var (
	// ErrNoState is in the error for a workspace that was never applied, or looks so.
	ErrNoState = errors.New("no state")
	// ErrNoBlob is an [ErrNoState] of the azurerm backend, whose key may be wrong.
	ErrNoBlob = fmt.Errorf("%w blob", ErrNoState)
	// ErrNoKey is in the error for an azurerm backend that only init can complete.
	ErrNoKey = errors.New("the backend is partial")
)

// Folder is a root module or a Terragrunt unit, in one environment, whose states are
// yet to be read. It is safe for concurrent use.
type Folder struct {
	// Selected is the environment's workspace, or else the one that the user's own commands would run in.
	Selected string

	dir  string
	opts Options
	// workDir has the HCL. It is dir, or for a unit the copy that Terragrunt makes.
	workDir string
	config  *tfconfig.Config
	backend backend
	// unit is nil unless Terragrunt has to find the state.
	unit *unit
	// variables returns those of the selected workspace. It reads each file once, since one may be a pipe.
	variables func() (tfconfig.Variables, error)
	// blobs lists the azurerm backend's blobs, once.
	blobs func() ([]Blob, error)
	// workspaces lists them once.
	workspaces func() ([]string, error)
}

// OpenFolder reads a folder's HCL, and finds out where its states are. It fetches
// nothing, and runs a program only for a Terragrunt unit.
func OpenFolder(ctx context.Context, dir string, opts Options) (f *Folder, err error) {
	f = &Folder{dir: dir, workDir: dir, opts: opts}
	f.variables = sync.OnceValues(func() (tfconfig.Variables, error) { return f.readVariables(opts.VarFiles) })
	f.blobs = sync.OnceValues(func() ([]Blob, error) { return f.listBlobs(ctx) })
	f.workspaces = sync.OnceValues(func() ([]string, error) { return f.listWorkspaces(ctx) })
	if f.config, err = tfconfig.Read(ctx, dir, DialectOf(opts.Binary, dir)); err != nil {
		return nil, err
	}
	if f.backend, err = f.findBackend(ctx); err != nil {
		return nil, err
	}
	if f.needsTerragrunt() {
		if err := f.openUnit(ctx); err != nil {
			return nil, err
		}
	}
	if opts.Name != "" || opts.Workspace != "" {
		f.Selected = cmp.Or(opts.Workspace, DefaultWorkspace)
		return f, checkWorkspace(f.Selected, "the workspace of environment "+opts.Name)
	}
	f.Selected, err = SelectedWorkspace(f.workDir)
	return f, err
}

// Dir returns the folder's path, as it was given.
func (f *Folder) Dir() string { return f.dir }

// Unrelated reports whether all of the HCL was read, and has nothing to do with NSGs.
func (f *Folder) Unrelated() bool {
	mayAttach := slices.ContainsFunc(slices.Collect(f.config.Resources()), terraform.MayAttach)
	return f.hasHCL() && !f.config.ConcernsGroups() && !mayAttach && (f.unit == nil || f.unit.addsNothing())
}

// Files returns the files that have been read so far, states aside.
func (f *Folder) Files() []string { return f.config.Paths() }

func (f *Folder) hasHCL() bool { return len(f.config.Root.Files) > 0 }

// MayHaveOtherEnvironments reports whether init chose the state, so that another init may choose another.
func (f *Folder) MayHaveOtherEnvironments() bool {
	return f.unit == nil && f.opts.Name == "" && f.backend.dependsOnInit
}

// NeedsInit reports whether Terraform, run in the folder as it is, would not reach its states.
func (f *Folder) NeedsInit() bool {
	return f.unit == nil && (!f.backend.mayPull || f.backend.isRemote() && !f.backend.isInitialised)
}

// StateID is the same for all ways of naming a workspace's state.
func (f *Folder) StateID(workspace string) string {
	switch {
	case f.unit == nil && f.backend.hasBlobs():
		return f.backend.container().String() + "/" + f.backend.blobName(workspace)
	case f.unit == nil && f.backend.hasLocalPaths():
		return paths.Real(f.backend.statePath(f.dir, workspace))
	case !f.backend.mayPull:
		return paths.Real(f.dir) + " in environment " + f.opts.Name
	}
	return paths.Real(f.dir) + " in workspace " + workspace
}

// Read reads the configuration with the state that Terraform itself would use in
// a workspace. It never falls back on another: a state file beside a backend, or
// a .backup, is stale and would make orphans of newer rules.
func (f *Folder) Read(ctx context.Context, workspace string) (*claims.Source, error) {
	s, err := f.readState(ctx, workspace)
	if err != nil {
		return nil, err
	}
	return f.source(ctx, s, workspace)
}

// ReadHCL reads the configuration alone, for a workspace that has no state.
func (f *Folder) ReadHCL(ctx context.Context, workspace string) (*claims.Source, error) {
	s := newState("")
	s.NoState = true
	return f.source(ctx, s, workspace)
}

func (f *Folder) readState(ctx context.Context, workspace string) (*loadedState, error) {
	switch {
	case f.unit != nil:
		return f.pullUnit(ctx, workspace)
	case f.backend.kind == "azurerm":
		return f.readAzurerm(ctx, workspace)
	case f.backend.hasLocalPaths():
		return f.readLocal(ctx, workspace)
	}
	return f.pull(ctx, workspace, false)
}

func (f *Folder) readLocal(ctx context.Context, workspace string) (*loadedState, error) {
	path := f.backend.statePath(f.dir, workspace)
	s := newState("local state")
	s.watchFile(path)
	err := s.finish(terraform.DecodeFile(ctx, path, s))
	switch {
	case errors.Is(err, terraform.ErrEncrypted):
		if s, err = f.pull(ctx, workspace, true); err != nil {
			return nil, err
		}
		s.kind = "encrypted local state"
		s.watchFile(path)
	case errors.Is(err, fs.ErrNotExist) && !f.hasHCL() && workspace == f.Selected:
		return nil, &nsg.Error{
			Message: f.dir + " holds no Terraform configuration",
			Hint:    "pass the folder in which you run `terraform apply`, or add --recursive for those under it",
		}
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, terraform.ErrEmpty):
		return nil, f.noState(workspace, path+" is missing or empty")
	}
	return s, err
}

func (f *Folder) noState(workspace, why string) error {
	return &nsg.Error{
		Message: fmt.Sprintf("%s has no state in workspace %s: %s", f.dir, workspace, why),
		Hint: "pass the root module's folder with the right workspace selected (`terraform workspace list`) " +
			"or with --all-workspaces, or pass a state or plan",
		Err: ErrNoState,
	}
}

func (f *Folder) readVariables(varFiles []string) (tfconfig.Variables, error) {
	environ := os.Environ()
	if f.unit != nil {
		inputs, unitFiles := f.unit.variables()
		environ = append(inputs, environ...) // as in Terragrunt, a TF_VAR_ variable wins over an input
		varFiles = append(unitFiles, varFiles...)
	}
	return tfconfig.ReadVariables(f.workDir, varFiles, environ)
}

// source joins a workspace's state with the HCL.
func (f *Folder) source(ctx context.Context, s *loadedState, workspace string) (*claims.Source, error) {
	if workspace != f.Selected {
		return f.sourceWithoutVarFiles(ctx, s, workspace)
	}
	variables, err := f.variables()
	if err != nil {
		return nil, err
	}
	run := tfconfig.Run{Workspace: workspace, Variables: variables}
	run.Complete = f.opts.Name != "" || len(f.opts.VarFiles) > 0
	// A unit's hooks may select another workspace, and a state file does not name its own.
	if f.unit != nil || f.backend.isOneState && f.opts.Workspace == "" {
		run.Workspace = ""
	}
	return f.evaluate(ctx, s, run)
}

func (f *Folder) sourceWithoutVarFiles(ctx context.Context, s *loadedState, workspace string) (*claims.Source, error) {
	variables, err := f.readVariables(nil)
	if err != nil {
		return nil, err
	}
	return f.evaluate(ctx, s, tfconfig.Run{Workspace: workspace, Variables: variables})
}

// evaluating admits two evaluations at a time. Many states are fetched at once, but
// an evaluation needs only a core, and each may use all the memory of its budget.
var evaluating = make(chan struct{}, 2)

func (f *Folder) evaluate(ctx context.Context, s *loadedState, run tfconfig.Run) (*claims.Source, error) {
	evaluating <- struct{}{}
	defer func() { <-evaluating }()
	config := f.config
	programUsed := programName(f.opts.Binary, f.dir, config)
	if f.unit != nil {
		programUsed = terragrunt
		var err error
		if config, err = f.unit.readHCL(ctx); err != nil {
			return nil, err
		}
	}
	isEmpty := s.IsEmpty()
	s.AddConfig(ctx, config, run)
	source, err := s.source(f.describe(s, run.Workspace))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.dir, err)
	}
	source.Empty = isEmpty
	source.Program = programUsed
	if f.unit != nil {
		source.CodeDir = f.unit.codeDir()
	}
	source.Files = slices.Concat(config.Paths(), run.Variables.Paths, f.opts.backendFiles(), source.Files)
	return source, nil
}

// describe says what was read, for the report.
func (f *Folder) describe(s *loadedState, workspace string) string {
	kind := s.kind
	switch {
	case kind == "":
		kind = "configuration with no state"
	case f.unit == nil && f.hasHCL():
		kind = "configuration and " + kind
	}
	if workspace != "" && workspace != DefaultWorkspace {
		kind += ", workspace " + workspace
	}
	return kind
}
