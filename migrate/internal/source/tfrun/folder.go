package tfrun

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/claims"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// ErrNoState is in the error for a workspace that was never applied, or looks so.
var ErrNoState = errors.New("no state")

// Folder is a root module or a Terragrunt unit whose states are yet to be read.
// It is safe for concurrent use.
type Folder struct {
	// Selected is the workspace that the user's own commands would run in.
	Selected string

	dir  string
	opts Options
	// workDir has the HCL. It is dir, or for a unit the copy that Terragrunt makes.
	workDir string
	config  *tfconfig.Config
	backend backend
	// unit is nil unless Terragrunt has to find the state.
	unit *unit
}

// OpenFolder reads a folder's HCL, and finds out where its states are.
func OpenFolder(ctx context.Context, dir string, opts Options) (f *Folder, err error) {
	f = &Folder{dir: dir, workDir: dir, opts: opts}
	if f.config, err = tfconfig.Read(ctx, dir, DialectOf(opts.Binary, dir)); err != nil {
		return nil, err
	}
	if f.backend, err = findBackend(dir, f.config); err != nil {
		return nil, err
	}
	if needsTerragrunt(dir, f.backend) {
		if f.unit, err = openUnit(ctx, dir, opts.Binary); err != nil {
			return nil, err
		}
		f.workDir = f.unit.workDir
		if f.config, err = f.unit.readHCL(ctx); err != nil {
			return nil, err
		}
	}
	if f.Selected, err = SelectedWorkspace(f.workDir); err != nil {
		return nil, err
	}
	return f, nil
}

// Unrelated reports whether all of the HCL was read, and has nothing to do with groups.
func (f *Folder) Unrelated(ctx context.Context) bool {
	return hasHCL(f.config) && !f.config.ConcernsGroups() && (f.unit == nil || f.unit.addsNothing(ctx))
}

// Files returns those that have been read so far, states aside.
func (f *Folder) Files() []string { return f.config.Paths() }

func hasHCL(config *tfconfig.Config) bool { return len(config.Root.Files) > 0 }

// Read reads the configuration with the state that Terraform itself would use in
// a workspace. It never falls back on another: a state file beside a backend, or
// a .backup, is stale and would make orphans of newer rules.
func (f *Folder) Read(ctx context.Context, workspace string) (*claims.Source, error) {
	if f.unit != nil {
		return f.readUnit(ctx, workspace)
	}
	e := claims.NewCollector()
	kind, path := f.backend.Type+" backend", ""
	var err error
	if !f.backend.isRemote() {
		kind, path = "local state", f.backend.statePath(f.dir, workspace)
	}
	if f.needsTool() {
		err = f.pull(ctx, workspace, e)
	} else if err = f.readLocal(ctx, workspace, e); errors.Is(err, terraform.ErrEncrypted) {
		kind, err = "encrypted local state", f.encrypted().pull(ctx, workspace, e)
	}
	if err != nil {
		return nil, err
	}
	if hasHCL(f.config) {
		kind = "configuration and " + kind
	}
	s, err := f.source(ctx, f.config, e, workspace, kind)
	if err == nil && path != "" {
		s.Owner, s.Locked, s.Files = paths.Real(path), isLocked(path), append(s.Files, path)
	}
	return s, err
}

// ReadHCL reads the configuration alone, for a workspace that has no state.
func (f *Folder) ReadHCL(ctx context.Context, workspace string) (s *claims.Source, err error) {
	config := f.config
	if f.unit != nil {
		if config, err = f.unit.readHCL(ctx); err != nil {
			return nil, err
		}
	}
	return f.source(ctx, config, claims.NewCollector(), workspace, "configuration with no state")
}

// source adds what the HCL says to what a state has said.
func (f *Folder) source(
	ctx context.Context, config *tfconfig.Config, e *claims.Collector, workspace, kind string,
) (*claims.Source, error) {
	var varFiles []string
	if workspace == f.Selected {
		varFiles = f.opts.VarFiles
	}
	variables, err := tfconfig.ReadVariables(f.workDir, varFiles, os.Environ())
	if err != nil {
		return nil, err
	}
	run := tfconfig.Run{Workspace: workspace, Variables: variables}
	if f.unit != nil && workspace == f.Selected {
		run.Workspace = "" // its hooks and settings may choose another
	}
	empty := e.IsEmpty()
	e.AddConfig(ctx, config, run)
	if workspace != DefaultWorkspace {
		kind += ", workspace " + workspace
	}
	s, err := e.Source(kind)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.dir, err)
	}
	s.Empty, s.Files, s.Program = empty, slices.Concat(config.Paths(), variables.Paths), terragrunt
	if f.unit == nil {
		s.Program = programName(f.opts.Binary, f.dir, config)
	}
	return s, nil
}

// needsTool reports whether only a program can tell where the states are.
func (f *Folder) needsTool() bool { return f.unit != nil || f.backend.isRemote() || f.backend.computed }

func (f *Folder) tool() (tool, error) {
	if f.unit != nil {
		return f.unit.tool, nil
	}
	return findTool(f.opts.Binary, f.dir, f.config)
}

// encrypted returns the folder as one that only OpenTofu can read.
func (f Folder) encrypted() *Folder {
	if f.opts.Binary == "" {
		f.opts.Binary = programName("", f.dir, &tfconfig.Config{Encrypted: true})
	}
	return &f
}

func (f *Folder) readLocal(ctx context.Context, workspace string, into *claims.Collector) error {
	path := f.backend.statePath(f.dir, workspace)
	switch err := isState(terraform.DecodeFile(ctx, path, into)); {
	case errors.Is(err, fs.ErrNotExist) && !hasHCL(f.config) && workspace == f.Selected:
		return &nsg.Error{
			Message: f.dir + " holds no Terraform configuration",
			Hint:    "pass the folder in which you run `terraform apply`, or add --recursive for those under it",
		}
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, terraform.ErrEmpty):
		return f.noState(workspace, path+" is missing or empty")
	default:
		return err
	}
}

// pull reads a workspace's state through Terraform or OpenTofu.
func (f *Folder) pull(ctx context.Context, workspace string, into *claims.Collector) error {
	t, err := f.toolIn(ctx, workspace)
	if err != nil {
		return err
	}
	err = isState(t.read(ctx, into, "state", "pull"))
	if errors.Is(err, terraform.ErrEmpty) {
		return f.noState(workspace, "its backend holds none")
	}
	return err
}

// toolIn returns the tool for a workspace, unless the backend lacks it: asked for
// such a workspace, most backends create it, even for a pull.
func (f *Folder) toolIn(ctx context.Context, workspace string) (tool, error) {
	t, err := f.tool()
	switch {
	case err != nil:
		return t, err
	case workspace != f.Selected: // it comes from the backend's list
		return t.in(workspace), nil
	case workspace == DefaultWorkspace:
		return t, nil
	}
	// Where there is no list, the pull tells why.
	if names, _ := t.workspaces(ctx); len(names) > 0 && !slices.Contains(names, workspace) {
		return t, f.noState(workspace, "its backend has no such workspace")
	}
	return t, nil
}

func isState(doc *terraform.Document, err error) error {
	if err == nil && doc.IsPlan() {
		return &nsg.Error{
			Message: "the folder's state has been overwritten by a plan",
			Hint:    "put the state back, or pass the plan itself",
		}
	}
	return err
}

func (f *Folder) noState(workspace, why string) error {
	return &nsg.Error{
		Message: fmt.Sprintf("%s has no state in workspace %s: %s", f.dir, workspace, why),
		Hint: "pass the root module's folder with the right workspace selected (`terraform workspace list`) " +
			"or with --all-workspaces, or pass a state or plan",
		Err: ErrNoState,
	}
}
