package tfrun

import (
	"bytes"
	"cmp"
	"context"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// DefaultWorkspace is the workspace that every folder has.
const DefaultWorkspace = "default"

// SelectedWorkspace returns the workspace that a terraform command in dir would use.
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

// listedWorkspace matches a line that `workspace list` prints, but not a warning or the output of a hook.
var listedWorkspace = regexp.MustCompile(`(?m)^[* ] (\S+)\r?$`)

// workspaces runs `workspace list`. The result is empty if the backend does not support workspaces.
func (t tool) workspaces(ctx context.Context) ([]string, error) {
	args := []string{"workspace", "list", "-no-color"}
	stdout, stderr, err := t.output(ctx, args...)
	if bytes.Contains(stderr, []byte("terragrunt run --")) {
		// Newer versions of Terragrunt forward most Terraform commands only after "run --".
		stdout, stderr, err = t.output(ctx, append([]string{"run", "--"}, args...)...)
	}
	if err != nil && !bytes.Contains(stderr, []byte(noWorkspaces)) {
		return nil, err
	}
	var names []string
	for _, line := range listedWorkspace.FindAllSubmatch(stdout, -1) {
		if isWorkspaceName(string(line[1])) {
			names = append(names, string(line[1]))
		}
	}
	return names, nil
}

// FolderOf returns a source's folder. For a state or plan file, that is the root module that its path implies.
func FolderOf(source string) string {
	if paths.IsFolder(source) {
		return source
	}
	dir, _ := placeOf(source)
	return dir
}

// placeOf returns a file's root module, and its workspace if the path shows that.
func placeOf(file string) (dir, workspace string) {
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

// WorkspaceOf returns the workspace that a state or a plan in the folder is for.
func (f *Folder) WorkspaceOf(file string) string {
	_, workspace := placeOf(file)
	return cmp.Or(workspace, f.Selected)
}

// MayHaveWorkspaces reports whether a folder has local workspaces, or init has given it a backend.
func MayHaveWorkspaces(dir string) bool {
	b, _ := recordedBackend(dir)
	return b.kind != "" || paths.IsFolder(filepath.Join(dir, workspacesName))
}
