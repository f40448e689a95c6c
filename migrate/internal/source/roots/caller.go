package roots

import (
	"context"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// Caller returns a root module at or under top that calls the module in dir. It returns "" if there is none, or if dir
// is a root module itself.
func Caller(ctx context.Context, top, dir string) string {
	all := rootsAmong(ctx, walk(ctx, nil, top))
	if slices.ContainsFunc(all, func(root Root) bool { return paths.SameFile(root.Path, dir) }) {
		return ""
	}
	isDir := func(m *tfconfig.Module) bool { return paths.SameFile(m.Dir, dir) }
	for _, root := range all {
		config, err := tfconfig.Read(ctx, root.Path, tfconfig.OpenTofu)
		if err == nil && slices.ContainsFunc(config.Modules, isDir) {
			return root.Path
		}
	}
	return ""
}
