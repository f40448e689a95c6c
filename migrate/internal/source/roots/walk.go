package roots

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// caches are not searched: they hold downloaded copies, or no Terraform at all.
var caches = []string{".git", ".terraform", ".terragrunt-cache", ".external_modules", "node_modules"}

// folder is a folder that the walk has listed.
type folder struct {
	// path is as shown to the user, and identity its [paths.Real] path.
	path, identity string
	files, folders []string
	// err is why it cannot be listed.
	err error
}

func (f *folder) has(file string) bool { return slices.Contains(f.files, file) }

func (f *folder) hasHCL() bool {
	return slices.ContainsFunc(f.files, func(name string) bool {
		return !strings.HasPrefix(name, ".") && hasAnySuffix(name, ".tf", ".tf.json", ".tofu", ".tofu.json")
	})
}

type walker struct {
	ctx     context.Context
	folders []*folder
	// skip holds the names of the folders not to enter.
	skip []string
	// links are the links to folders that were passed.
	links []string
}

// walk lists the folders at and under the bases, and then those behind links, so
// that a folder's own path comes first. Links behind links are not followed.
func walk(ctx context.Context, skip []string, bases ...string) []*folder {
	w := walker{ctx: ctx, skip: slices.Concat(caches, skip)}
	for _, base := range bases {
		if paths.IsFolder(base) {
			w.visit(filepath.Clean(base), paths.Real(base))
		}
	}
	for _, link := range slices.Clone(w.links) {
		target := paths.Real(link)
		leadsUp := paths.Contains(target, paths.Real(filepath.Dir(link)))
		if !leadsUp {
			w.visit(link, target)
		}
	}
	return w.folders
}

func (w *walker) visit(path, identity string) {
	if w.ctx.Err() != nil {
		return
	}
	entries, err := os.ReadDir(path)
	f := &folder{path: path, identity: identity, err: err}
	w.folders = append(w.folders, f)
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
		case slices.Contains(w.skip, name), paths.Absolute(child) == paths.Absolute(tfconfig.DataDir(path)):
		case isLinkToFolder:
			w.links = append(w.links, child)
		default:
			w.visit(child, filepath.Join(identity, name))
		}
	}
}
