package rewrite

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// nullGuard is the way in which a list of rules that may be null is turned into an empty list.
type nullGuard int

const (
	neverNull nullGuard = iota
	// byCoalesce is only for a variable whose type is spelled out in full. Any other
	// list is converted by coalesce(), and comes out empty if a field is known in one
	// rule and not yet in another. The apply would then delete every rule.
	byCoalesce
	// byFlatten converts nothing.
	byFlatten
)

// wrap returns a collection's text, guarded. e is nil if the text is a reference.
func (guard nullGuard) wrap(e hcl.Expression, text string) string {
	switch guard {
	case byCoalesce:
		return "coalesce(" + text + ", [])"
	case byFlatten:
		return "flatten([for rules in [" + text + "] : rules if rules != null])"
	}
	return operand(e, text)
}

// comment keeps a later reader from making the guard simpler.
func (guard nullGuard) comment() string {
	if guard == byFlatten {
		return "# The list may be null. coalesce() would empty it while some values are unknown.\n"
	}
	return ""
}

// nullGuardFor chooses the guard for the value of "security_rule = …".
func (g *nsgResource) nullGuardFor(list hcl.Expression) nullGuard {
	switch {
	case !slices.ContainsFunc(g.uses, func(use *tfconfig.Resource) bool { return mayBeNull(use.Module, list, 0) }):
		return neverNull
	case g.Module.DeclaredType(list).HasDynamicTypes():
		return byFlatten
	}
	return byCoalesce
}

// mayBeNull reports whether the text suggests that e can be null. e may be nil.
func mayBeNull(m *tfconfig.Module, e hcl.Expression, depth int) bool {
	if e == nil || depth > maxDepth {
		return false
	}
	e = m.Resolve(e)
	if declaration, passed := m.Variable(e); declaration != nil {
		isPassedNull := passed != nil && mayBeNull(m.Call.Parent, passed, depth+1)
		return isPassedNull || mayBeNull(m, declaration.Expr("default"), depth+1)
	}
	switch e := e.(type) {
	case *hclsyntax.ConditionalExpr:
		return mayBeNull(m, e.TrueResult, depth+1) || mayBeNull(m, e.FalseResult, depth+1)
	case *hclsyntax.FunctionCallExpr:
		fallsBack := e.Name == "try" || e.Name == "lookup"
		return e.Name == "one" || fallsBack && len(e.Args) > 0 && mayBeNull(m, e.Args[len(e.Args)-1], depth+1)
	case *hclsyntax.ScopeTraversalExpr: // a member may be optional
		return len(e.Traversal) > 2 || isReferenceTo(e, "each.value")
	case *hclsyntax.RelativeTraversalExpr, *hclsyntax.IndexExpr:
		return true
	}
	return tfconfig.IsNull(e)
}
