package rewrite

import (
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// group is one resource block. A module that is called twice has it twice in
// the configuration, but there is only one text to edit.
type group struct {
	*tfconfig.Resource
	uses           []*tfconfig.Resource
	forEach, count hcl.Expression
	// instances is a reference to the value of forEach or count. See [group.shareInstances].
	instances string
}

func findGroups(config *tfconfig.Config) []*group {
	type identity struct {
		file       *tfconfig.File
		kind, name string
	}
	var groups []*group
	seen := map[identity]*group{}
	for r := range config.Resources() {
		if r.Kind() != tfconfig.KindGroup {
			continue
		}
		id := identity{r.Parts[0].File, r.Type, r.Name}
		if seen[id] == nil {
			seen[id] = &group{Resource: r, forEach: argument(&r.Block, "for_each"), count: argument(&r.Block, "count")}
			groups = append(groups, seen[id])
		}
		seen[id].uses = append(seen[id].uses, r)
	}
	return groups
}

// standaloneRules returns, for each group, the rule resources that refer to it and to no other.
func standaloneRules(config *tfconfig.Config) map[*tfconfig.Resource][]*tfconfig.Resource {
	rules := map[*tfconfig.Resource][]*tfconfig.Resource{}
	for r := range config.Resources() {
		if r.Kind() != tfconfig.KindRule {
			continue
		}
		if groups := r.Groups(); len(groups) == 1 {
			rules[groups[0]] = append(rules[groups[0]], r)
		}
	}
	return rules
}

// argument returns the expression of a block's argument, or nil.
func argument(b *tfconfig.Block, name string) hcl.Expression {
	if a := b.Attr(name); a != nil {
		return a.Expr
	}
	return nil
}

// reference is how the group's own module refers to it.
func (g *group) reference() string { return g.Type + "." + g.Name }

// copy returns the text of an expression in the group's block.
func (g *group) copy(e hcl.Expression, renames ...rename) string {
	return copyExpr(g.Parts[0].File.Text, e, renames...)
}

// hasInline reports whether there are inline rules to move. A dynamic block
// that is empty today counts, as it would make mixed ownership once it is filled.
func (g *group) hasInline() bool {
	return slices.ContainsFunc(g.uses, func(r *tfconfig.Resource) bool {
		in := r.Inline()
		return in.Present() || in.EmptyDynamic > 0 && !in.Ignored
	})
}

// givesRules reports whether some run may apply inline rules of the group.
func (g *group) givesRules() bool { return slices.ContainsFunc(g.uses, givesRules) }

func givesRules(use *tfconfig.Resource) bool { return use.Inline().Present() && !use.Disabled() }

// shareInstances gives the group and its rules one value to repeat over. With a
// copy each, an instance that is later added to the group would get no rules.
// So anything but a reference moves to a local, whose block it returns.
func (g *group) shareInstances(f *folder) (local string, replace edit) {
	repeat, suffix := g.forEach, "instances"
	if repeat == nil {
		repeat, suffix = g.count, "count"
	}
	if repeat == nil {
		return "", edit{}
	}
	if g.instances = g.copy(repeat); asReference(repeat) != nil {
		return "", edit{}
	}
	name := f.localName(label(g.Name, suffix))
	local = localsBlock(name + " = " + g.instances)
	g.instances = "local." + name
	return local, replaceExpr(repeat, g.instances)
}
