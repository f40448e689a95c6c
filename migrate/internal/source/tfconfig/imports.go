package tfconfig

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Import is an import block, in any module.
type Import struct {
	Module *Module
	// Type and Name are those of the resource that it imports to. They are empty if
	// "to" is no address.
	Type, Name string
	// Resource is nil if the HCL has no such block, as before -generate-config-out.
	Resource *Resource
	Block
}

// resolveImports finds each import's resource, once every module has been read.
func (c *Config) resolveImports() {
	for _, i := range c.Imports {
		to, _ := i.Module.everyRun.spellTarget(i, nil)
		to = StripKeys(to)
		i.Resource = c.resources[to]
		steps, _ := hclsyntax.ParseTraversalAbs([]byte(to), "", hcl.InitialPos)
		if n := len(steps); n >= 2 {
			i.Type = step(steps, n-2)
			i.Name = step(steps, n-1)
		}
	}
}

// MayBeOfRule reports whether the import's target may be a rule.
func (i *Import) MayBeOfRule() bool {
	switch {
	case i.Type == RuleType:
		return true
	case i.Type != AzAPIType:
		return false
	case i.Resource == nil:
		return true
	}
	return i.Resource.Kind() == KindRule || !i.Resource.typeKnown()
}

// ImportInstances returns the turns of an import. The address of each is the one
// that it imports to, and it is open if a key in that is unknown.
func (v *View) ImportInstances(i *Import) []Instance {
	all := v.instancesOf(i.Module, &i.Block, "")
	for n, in := range all {
		to, known := in.scope.spellTarget(i, in.bound)
		all[n].Address = to
		all[n].Open = in.scope.open || !known
	}
	return all
}

// Groups returns the group resources from which the import takes its id or, with
// none there, those of its resource.
func (i *Import) Groups() []*Resource {
	if groups := i.Module.groupsBehind(&i.Block, "id"); len(groups) > 0 || i.Resource == nil {
		return groups
	}
	return i.Resource.Groups()
}

func (s *scope) spellTarget(i *Import, bound bindings) (address string, known bool) {
	to := i.Attr("to")
	if to == nil {
		return "", false
	}
	expr := to.Expr
	if text, _ := expr.Value(nil); i.Parts[0].File.Syntax == nil && isString(text) { // JSON quotes the address
		if checkNative([]byte(text.AsString()), hclsyntax.LexExpression) != nil {
			return "", false
		}
		expr, _ = hclsyntax.ParseExpression([]byte(text.AsString()), to.Range.Filename, to.Range.Start)
	}
	address, known = s.spell(expr, bound)
	return JoinAddress(s.address, address), known
}

// spell writes out an expression such as module.a["x"].t.n[each.key]. It leaves
// out the keys that are unknown.
func (s *scope) spell(expr hcl.Expression, bound bindings) (address string, known bool) {
	var steps hcl.Traversal
	switch e := expr.(type) {
	case *hclsyntax.IndexExpr:
		address, known = s.spell(e.Collection, bound)
		steps = hcl.Traversal{hcl.TraverseIndex{Key: s.eval(e.Key, bound)}}
	case *hclsyntax.RelativeTraversalExpr:
		address, known = s.spell(e.Source, bound)
		steps = e.Traversal
	case *hclsyntax.ScopeTraversalExpr:
		steps = e.Traversal
		known = true
	}
	for _, step := range steps {
		if index, isIndex := step.(hcl.TraverseIndex); isIndex {
			key := spellKey(index.Key)
			address += key
			known = known && key != ""
		} else {
			address = JoinAddress(address, StepName(step))
		}
	}
	return address, known
}
