package review

import (
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// position returns where the user's own HCL has the resource at an address, if that is known.
func (in *input) position(address string) (file string, line int) {
	r := in.Config.Resource(address)
	if r == nil {
		return "", 0
	}
	return in.ownPosition(r.Module, &r.Block)
}

// nearestPosition is for a resource with no block: the call of its module, or else the start of the configuration.
func (in *input) nearestPosition(address string) (file string, line int) {
	if in.Config == nil || len(in.Config.Root.Files) == 0 {
		return "", 0
	}
	file, line = in.path(in.Config.Root.Files[0].Path), 1
	for _, m := range in.Config.Modules { // parents come first
		for _, call := range m.Calls {
			if strings.HasPrefix(tfconfig.StripKeys(address), call.Address()+".") {
				file, line = in.ownPosition(m, &call.Block)
			}
		}
	}
	return file, line
}

// ownPosition locates a block of a module. A downloaded module is in no repository, so its call stands for it.
func (in *input) ownPosition(m *tfconfig.Module, b *tfconfig.Block) (file string, line int) {
	for m.Installed {
		m, b = m.Call.Parent, &m.Call.Block
	}
	file, line = b.Position()
	return in.path(file), line
}

func (in *input) path(file string) string {
	return paths.From(in.Base, file)
}
