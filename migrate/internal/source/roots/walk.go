package roots

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// caches are not searched: they hold downloaded copies, or no Terraform at all.
var caches = []string{".git", ".terraform", ".terragrunt-cache", ".external_modules", "node_modules"}

// Fixtures is the name of the folders whose code is for tests, and is never applied.
const Fixtures = "testdata"

// FilesNamed returns the files with one of the names at and under some folders, except in [Fixtures].
func FilesNamed(ctx context.Context, names, bases []string) (found []string) {
	for _, folder := range walk(ctx, []string{Fixtures}, bases...) {
		for _, name := range lists.Filter(names, folder.has) {
			found = append(found, filepath.Join(folder.path, name))
		}
	}
	return found
}

// listing is a folder that the walk has listed.
type listing struct {
	// path is as shown to the user, and realPath has its links followed.
	path, realPath string
	files, folders []string
	// err is why the folder cannot be listed.
	err error
	// codeFacts is empty until [listing.readCode] has run.
	codeFacts
}

func (f *listing) has(file string) bool { return slices.Contains(f.files, file) }

func (f *listing) isUnit() bool { return f.has(unitFile) || f.has(unitFile+".json") }

func (f *listing) hasHCL() bool {
	return slices.ContainsFunc(f.files, func(name string) bool { return hasEnding(name, ".tf", ".tofu") })
}

// hasEnding reports whether a file that is not hidden has one of the endings, with or without .json after it.
func hasEnding(name string, endings ...string) bool {
	return !strings.HasPrefix(name, ".") && slices.Contains(endings, tfconfig.Language(name))
}

// walk lists the folders at and under the bases, except for those with a name to skip. Linked folders
// come last, so that a folder's own path is found first. Links inside linked folders are not followed.
func walk(ctx context.Context, skip []string, bases ...string) (folders []*listing) {
	skip = slices.Concat(caches, skip)
	var links []string
	var visit func(path, realPath string)
	visit = func(path, realPath string) {
		entries, err := os.ReadDir(path)
		f := &listing{path: path, realPath: realPath, err: err}
		folders = append(folders, f)
		for _, entry := range entries {
			name := entry.Name()
			child := filepath.Join(path, name)
			isLinkToFolder := entry.Type()&fs.ModeSymlink != 0 && paths.IsFolder(child)
			if !entry.IsDir() && !isLinkToFolder {
				f.files = append(f.files, name)
				continue
			}
			f.folders = append(f.folders, name)
			switch {
			case slices.Contains(skip, name), paths.Absolute(child) == paths.Absolute(tfconfig.DataDir(path)):
			case isLinkedWorktree(child): // it holds another branch's copy of the same code
			case isLinkToFolder:
				links = append(links, child)
			case ctx.Err() == nil:
				visit(child, filepath.Join(realPath, name))
			}
		}
	}
	for _, base := range bases {
		if paths.IsFolder(base) {
			visit(filepath.Clean(base), paths.Real(base))
		}
	}
	for _, link := range slices.Clone(links) {
		leadsUp := paths.Contains(paths.Real(link), paths.Real(filepath.Dir(link)))
		if !leadsUp {
			visit(link, paths.Real(link))
		}
	}
	return folders
}

// isLinkedWorktree reports whether `git worktree add` made a folder. Its .git is then a file that points into a
// folder named worktrees, where a submodule's points into modules.
func isLinkedWorktree(dir string) bool {
	pointer, _ := os.ReadFile(filepath.Join(dir, ".git")) // most folders have no such file
	return filepath.Base(filepath.Dir(string(pointer))) == "worktrees"
}
