package rewrite

import (
	"cmp"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// nsgResource is the block of an NSG. A module that is called twice has the block twice in the configuration, but there
// is only one text to edit.
type nsgResource struct {
	*tfconfig.Resource
	// uses has the block once for each call of its module.
	uses           []*tfconfig.Resource
	forEach, count hcl.Expression
	// instances is a reference to the value of forEach or count. See [nsgResource.shareInstances].
	instances string
}

func findGroups(config *tfconfig.Config) []*nsgResource {
	type identity struct {
		file       *tfconfig.File
		kind, name string
	}
	var groups []*nsgResource
	seen := map[identity]*nsgResource{}
	for r := range config.Resources() {
		if r.Kind() != tfconfig.KindGroup {
			continue
		}
		id := identity{r.Parts[0].File, r.Type, r.Name}
		if seen[id] == nil {
			seen[id] = &nsgResource{Resource: r, forEach: r.Expr("for_each"), count: r.Expr("count")}
			groups = append(groups, seen[id])
		}
		seen[id].uses = append(seen[id].uses, r)
	}
	return groups
}

// reference returns the NSG's address within its own module.
func (g *nsgResource) reference() string { return g.Type + "." + g.Name }

// copy returns the text of an expression in the NSG's block.
func (g *nsgResource) copy(e hcl.Expression, renames ...rename) string {
	return copyExpr(g.Parts[0].File.Text, e, renames...)
}

// hasInline reports whether there are inline rules to move. A dynamic block
// that is empty today counts, as it would make mixed ownership once it is filled.
func (g *nsgResource) hasInline() bool {
	return slices.ContainsFunc(g.uses, func(r *tfconfig.Resource) bool {
		in := r.Inline()
		return in.Present() || in.EmptyDynamic > 0 && !in.Ignored
	})
}

// givesRules reports whether some run may apply inline rules of the NSG.
func (g *nsgResource) givesRules() bool { return slices.ContainsFunc(g.uses, givesRules) }

func givesRules(use *tfconfig.Resource) bool { return use.Inline().Present() && !use.Disabled() }

// shareInstances makes the NSG and its rules repeat over one value. If each had a copy of the expression, an instance
// that is later added to the NSG would get no rules. So anything but a reference moves to a local. It returns that
// local's block and the edit that refers to it, or nothing if no local is needed.
func (g *nsgResource) shareInstances(f *folder) (local string, replace edit) {
	repeat := cmp.Or(g.forEach, g.count)
	if repeat == nil {
		return "", edit{}
	}
	g.instances = g.copy(repeat)
	if tfconfig.AsReference(repeat) != nil {
		return "", edit{}
	}
	suffix := "instances"
	if g.forEach == nil {
		suffix = "count"
	}
	name := f.localName(label(g.Name, suffix))
	local = localsBlock(name + " = " + g.instances)
	g.instances = "local." + name
	return local, replaceExpr(repeat, g.instances)
}
