package review

import (
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// Position returns where the user's own HCL has the resource at an address, if that is known.
func (o Options) Position(plan *terraform.Plan, address string) (file string, line int) {
	r := plan.Config.Resource(address)
	if r == nil {
		return "", 0
	}
	return o.blockPosition(r.Module, &r.Block)
}

// locate is [Options.Position] with fallbacks for a block that the plan removes: the
// NSG's block, the call of the resource's module, or the start of the configuration.
func (n *nsgPlan) locate(address string) (file string, line int) {
	in := n.in
	for _, candidate := range []string{address, n.address()} {
		file, line = in.Position(in.Plan, candidate)
		if file != "" {
			return file, line
		}
	}
	if in.Config == nil || len(in.Config.Root.Files) == 0 {
		return "", 0
	}
	for _, m := range slices.Backward(in.Config.Modules) { // children come after their parents
		for _, call := range m.Calls {
			if strings.HasPrefix(tfconfig.StripKeys(address), call.Address()+".") {
				return in.blockPosition(m, &call.Block)
			}
		}
	}
	return paths.From(in.Base, in.Config.Root.Files[0].Path), 1
}

// blockPosition locates a block of a module. A downloaded module is in no repository, so its call stands for it.
func (o Options) blockPosition(m *tfconfig.Module, b *tfconfig.Block) (file string, line int) {
	for m.Installed {
		b = &m.Call.Block
		m = m.Call.Parent
	}
	file, line = b.Position()
	return paths.From(o.Base, file), line
}
