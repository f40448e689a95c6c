package tfrun

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/claims"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

var (
	// ErrNoState means that a workspace has no state, usually because it was never applied.
	ErrNoState = errors.New("no state")
	// ErrNoBlob is an [ErrNoState] of the azurerm backend, whose key may be wrong.
	ErrNoBlob = fmt.Errorf("%w blob", ErrNoState)
	// ErrNoKey means that an azurerm backend lacks settings that -backend-config must supply.
	ErrNoKey = errors.New("the backend is partial")
	// ErrEmptyBackendFile is an [ErrNoKey] for which the user did give a backend file.
	ErrEmptyBackendFile = fmt.Errorf("%w, and its file has no setting", ErrNoKey)
)

// Folder is a root module or a Terragrunt unit, in one environment, whose states are
// yet to be read. It is safe for concurrent use.
type Folder struct {
	// Dir is the path as it was given.
	Dir string
	// Selected is the environment's workspace, or else the folder's [SelectedWorkspace].
	Selected string

	opts Options
	// workDir holds the HCL. It is Dir or, for a Terragrunt unit, the copy that Terragrunt makes.
	workDir string
	config  *tfconfig.Config
	backend backend
	states  stateReader
	// unit is nil unless Terragrunt has to find the state.
	unit *unit
	// variables reads the selected workspace's var-files only once, since they may be pipes.
	variables  func() (tfconfig.Variables, error)
	workspaces func() ([]string, error)
}

// OpenFolder reads a folder's HCL, and finds out where its states are. It fetches
// nothing, and runs a program only for a Terragrunt unit.
func OpenFolder(ctx context.Context, dir string, opts Options) (f *Folder, err error) {
	f = &Folder{Dir: dir, workDir: dir, opts: opts}
	f.variables = sync.OnceValues(func() (tfconfig.Variables, error) { return f.readVariables(opts.VarFiles) })
	f.workspaces = sync.OnceValues(func() ([]string, error) { return f.states.list(ctx) })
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
	f.states = newStateReader(ctx, f)
	if opts.choosesWorkspace() {
		f.Selected = cmp.Or(opts.Workspace, DefaultWorkspace)
		return f, checkWorkspace(f.Selected, "the workspace of environment "+opts.Name)
	}
	f.Selected, err = SelectedWorkspace(f.workDir)
	return f, err
}

// Unrelated reports whether all of the HCL was read, and has nothing to do with NSGs.
func (f *Folder) Unrelated() bool {
	mayAttach := slices.ContainsFunc(slices.Collect(f.config.Resources()), terraform.MayAttach)
	hasMoreCode := f.unit != nil && f.unit.mayAddCode(declaringBlock)
	return f.hasHCL() && !f.config.ConcernsGroups() && !mayAttach && !hasMoreCode
}

// Files returns the paths of the HCL files.
func (f *Folder) Files() []string { return f.config.Paths() }

func (f *Folder) hasHCL() bool { return len(f.config.Root.Files) > 0 }

// MayHaveOtherEnvironments reports whether the state depends on init's arguments, which may vary by environment.
func (f *Folder) MayHaveOtherEnvironments() bool { return f.opts.Name == "" && f.backend.dependsOnInit }

// LacksBlobName reports whether the folder has an azurerm backend that only `init` would complete.
func (f *Folder) LacksBlobName() bool { return f.backend.kind == "azurerm" && !f.backend.hasBlobs() }

// NeedsInit reports whether Terraform, run in the folder as it is, would not reach its states.
func (f *Folder) NeedsInit() bool {
	return !f.backend.mayPull || f.backend.isRemote() && !f.backend.isInitialised
}

// StateID returns an id for a workspace's state that is the same however the state was named.
func (f *Folder) StateID(workspace string) string {
	switch {
	case f.backend.hasBlobs():
		return f.backend.container().String() + "/" + f.backend.blobName(workspace)
	case f.backend.hasLocalPaths():
		return paths.Real(f.backend.statePath(f.Dir, workspace))
	case !f.backend.mayPull:
		return paths.Real(f.Dir) + " in environment " + f.opts.Name
	}
	return paths.Real(f.Dir) + " in workspace " + workspace
}

// Workspaces returns the folder's workspaces, the selected one first.
func (f *Folder) Workspaces() ([]string, error) {
	if f.backend.isOneState {
		return []string{f.Selected}, nil
	}
	names, err := f.workspaces()
	return append([]string{f.Selected}, lists.Without(names, f.Selected)...), err
}

// Read reads the HCL with the state that Terraform itself would use in a workspace. It never falls back on a
// .backup, or on a local state file when there is a remote backend. Those are stale, and would make newer rules
// look like orphans.
func (f *Folder) Read(ctx context.Context, workspace string) (*claims.Source, error) {
	state, err := f.states.read(ctx, workspace)
	if err != nil {
		return nil, err
	}
	return f.evaluate(ctx, state, workspace, workspace == f.Selected)
}

// ReadHCL reads the HCL alone, for a workspace that has no state.
func (f *Folder) ReadHCL(ctx context.Context, workspace string) (*claims.Source, error) {
	state := newState("configuration with no state")
	state.NoState = true
	return f.evaluate(ctx, state, workspace, workspace == f.Selected)
}

// ReadHCLForAnyWorkspace is [Folder.ReadHCL] for code whose workspaces are not known. If the workspace matters, a
// second source leaves it unknown. The first is still needed, for the rule names that only a workspace gives.
func (f *Folder) ReadHCLForAnyWorkspace(ctx context.Context) (sources []*claims.Source, _ error) {
	workspaces := []string{f.Selected}
	if f.config.MentionsWorkspace() {
		workspaces = append(workspaces, "")
	}
	for _, workspace := range workspaces {
		source, err := f.ReadHCL(ctx, workspace)
		if err != nil {
			return nil, err
		}
		sources = append(sources, source)
	}
	return sources, nil
}

// ReadLocally reads a folder's HCL with each of its local states. It runs and fetches nothing, so a root module
// with a remote backend is read from its HCL alone. If a state cannot be read, it returns the HCL along with the
// error, since the rule names there are still useful.
func ReadLocally(ctx context.Context, dir, binary string) (sources []*claims.Source, stateErr error) {
	f, err := OpenFolder(ctx, dir, Options{Binary: binary, runsNothing: true})
	if err != nil {
		return nil, err
	}
	var workspaces []string
	if f.backend.hasLocalPaths() {
		workspaces, stateErr = f.Workspaces()
	}
	for _, workspace := range workspaces {
		source, err := f.Read(ctx, workspace)
		if err == nil {
			source.Workspace = workspace
			sources = append(sources, source)
		} else if !errors.Is(err, ErrNoState) && f.hasHCL() {
			stateErr = err
		}
	}
	if len(sources) > 0 {
		return sources, stateErr
	}
	sources, err = f.ReadHCLForAnyWorkspace(ctx)
	return sources, cmp.Or(err, stateErr)
}

func (f *Folder) noState(workspace, why string) error {
	return &nsg.Error{
		Message: fmt.Sprintf("%s has no state in workspace %s: %s", f.Dir, workspace, why),
		Hint: "pass the root module's folder with the right workspace selected (`terraform workspace list`), " +
			"or a state or plan; audit and clean also take --all-workspaces",
		Err: ErrNoState,
	}
}

func (f *Folder) readVariables(varFiles []string) (tfconfig.Variables, error) {
	if f.unit == nil {
		return tfconfig.ReadVariables(f.Dir, varFiles, os.Environ())
	}
	// As in Terragrunt, a TF_VAR_ variable wins over an input.
	inputs, unitFiles := f.unit.variables()
	return tfconfig.ReadVariables(f.workDir, append(unitFiles, varFiles...), append(inputs, os.Environ()...))
}

// runIn returns the workspace and variables for evaluating the HCL. The var-files apply only if usesVarFiles is set.
func (f *Folder) runIn(workspace string, usesVarFiles bool) (run tfconfig.Run, err error) {
	run.Workspace = workspace
	if !usesVarFiles {
		run.Variables, err = f.readVariables(nil)
		return run, err
	}
	// A unit's hooks may select another workspace, and a state file does not name its workspace.
	if f.unit != nil || f.backend.isOneState && f.opts.Workspace == "" {
		run.Workspace = ""
	}
	run.Complete = f.opts.Name != "" || len(f.opts.VarFiles) > 0
	run.Variables, err = f.variables()
	return run, err
}

// evaluating limits HCL evaluations to two at a time. Many states are fetched at once, but an evaluation is
// CPU-bound and may use its whole memory budget.
var evaluating = make(chan struct{}, 2)

// evaluate evaluates the HCL for a workspace, and merges it with that workspace's state.
func (f *Folder) evaluate(
	ctx context.Context, state *loadedState, workspace string, usesVarFiles bool,
) (*claims.Source, error) {
	run, err := f.runIn(workspace, usesVarFiles)
	if err != nil {
		return nil, err
	}
	evaluating <- struct{}{}
	defer func() { <-evaluating }()
	config := f.config
	if f.unit != nil { // a pull has added the generated files and the modules
		if config, err = f.unit.readHCL(ctx); err != nil {
			return nil, err
		}
	}
	isEmpty := state.IsEmpty()
	state.AddConfig(ctx, config, run)
	source, err := state.source()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.Dir, err)
	}
	source.Empty = isEmpty
	backendFiles := lists.Filter(f.opts.BackendConfig, IsBackendFile)
	source.Files = slices.Concat(config.Paths(), run.Variables.Paths, backendFiles, source.Files)
	switch {
	case f.unit != nil:
		source.Program = terragrunt
		source.CodeDir = f.unit.codeDir()
	case !f.backend.isOneState || f.backend.isRemote(): // no program in the folder reaches a state file elsewhere
		source.Program = programName(f.opts.Binary, f.Dir, config)
	}
	switch {
	case state.NoState:
	case f.unit != nil:
		source.Kind = "Terragrunt unit"
	case f.hasHCL():
		source.Kind = "configuration and " + source.Kind
	}
	if run.Workspace != "" && run.Workspace != DefaultWorkspace {
		source.Kind += ", workspace " + run.Workspace
	}
	return source, nil
}
