package tfrun

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// DefaultWorkspace is the workspace that every folder has.
const DefaultWorkspace = "default"

// SelectedWorkspace returns the workspace that the user's own commands would run in.
func SelectedWorkspace(dir string) (string, error) {
	from := "TF_WORKSPACE"
	name := os.Getenv(from)
	if name == "" {
		from = filepath.Join(tfconfig.DataDir(dir), "environment")
		text, err := readOptional(from)
		if err != nil {
			return "", err
		}
		name = cmp.Or(strings.TrimSpace(string(text)), DefaultWorkspace)
	}
	return name, checkWorkspace(name, from)
}

func checkWorkspace(name, from string) error {
	if isWorkspaceName(name) {
		return nil
	}
	return &nsg.Error{
		Message: from + " does not hold the name of a workspace",
		Hint:    "`terraform workspace list` shows the names",
	}
}

func isWorkspaceName(name string) bool { return name == url.PathEscape(name) && filepath.IsLocal(name) }

// Workspaces returns the folder's workspaces, the selected one first.
func (f *Folder) Workspaces() ([]string, error) {
	names, err := f.workspaces()
	others := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == f.Selected })
	return append([]string{f.Selected}, others...), err
}

func (f *Folder) listWorkspaces(ctx context.Context) ([]string, error) {
	switch {
	case f.backend.isOneState:
		return nil, nil
	case f.unit == nil && f.backend.hasLocalPaths():
		return f.localWorkspaces()
	case f.unit != nil || f.backend.kind != "azurerm":
		return f.askToolForWorkspaces(ctx)
	}
	blobs, directErr := f.blobs()
	if directErr == nil {
		return f.blobWorkspaces(blobs), nil
	}
	names, err := f.askToolForWorkspaces(ctx)
	if err != nil {
		return nil, f.afterBothFailed(directErr, err)
	}
	return names, nil
}

func (f *Folder) askToolForWorkspaces(ctx context.Context) ([]string, error) {
	t, err := f.tool(false)
	if err != nil {
		return nil, err
	}
	return t.workspaces(ctx)
}

func (f *Folder) localWorkspaces() ([]string, error) {
	dir := paths.From(f.dir, f.backend.workspaceDir())
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, &nsg.Error{
			Message: "cannot list the workspaces: " + err.Error(),
			Hint:    "check the permissions", Err: err,
		}
	}
	var names []string
	if paths.Exists(f.backend.statePath(f.dir, DefaultWorkspace)) {
		names = append(names, DefaultWorkspace)
	}
	for _, entry := range entries {
		if name := entry.Name(); name != DefaultWorkspace && paths.IsFolder(filepath.Join(dir, name)) {
			names = append(names, name)
		}
	}
	return names, nil
}

// listedWorkspace is a line of "workspace list", as opposed to a hook's or a warning's.
var listedWorkspace = regexp.MustCompile(`(?m)^[* ] (\S+)\r?$`)

// workspaces asks the backend for its list, which is empty if it cannot have any.
func (t tool) workspaces(ctx context.Context) ([]string, error) {
	args := []string{"workspace", "list", "-no-color"}
	stdout, stderr, err := t.output(ctx, args...)
	if t.isTerragrunt && bytes.Contains(stderr, []byte("terragrunt run --")) {
		// Later versions pass on only a few commands without being told to.
		stdout, stderr, err = t.output(ctx, append([]string{"run", "--"}, args...)...)
	}
	if err != nil && !bytes.Contains(stderr, []byte(noWorkspaces)) {
		return nil, err
	}
	var names []string
	for _, line := range listedWorkspace.FindAllSubmatch(stdout, -1) {
		if name := string(line[1]); isWorkspaceName(name) {
			names = append(names, name)
		}
	}
	return names, nil
}

// FolderOf returns the folder that a state or a plan is from, going by where the
// file is. The workspace is empty unless the path shows it.
func FolderOf(file string) (dir, workspace string) {
	dir = filepath.Dir(file)
	if filepath.Base(file) != stateName {
		return dir, ""
	}
	full := paths.Absolute(dir)
	if filepath.Base(filepath.Dir(full)) == workspacesName {
		return filepath.Join(dir, "..", ".."), filepath.Base(full)
	}
	return dir, DefaultWorkspace
}

// MayHaveWorkspaces reports whether a folder has local workspaces, or init has given it a backend.
func MayHaveWorkspaces(dir string) bool {
	b, _ := recordedBackend(dir)
	return b.kind != "" || paths.IsFolder(filepath.Join(dir, workspacesName))
}
