package rewrite

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// nullGuard selects the HCL that replaces a null list of rules with an empty list.
type nullGuard int

const (
	neverNull nullGuard = iota
	// byCoalesce is only for a variable with a fully declared type. coalesce() converts any other list, and empties
	// it if a field is known in one rule but not yet known in another. The apply would then delete every rule.
	byCoalesce
	// byFlatten is for any other list, since flatten() converts no element.
	byFlatten
)

// wrap returns a collection's text, wrapped so that null becomes an empty list.
func (guard nullGuard) wrap(text string) string {
	switch guard {
	case byCoalesce:
		return "coalesce(" + text + ", [])"
	case byFlatten:
		return "flatten([for rules in [" + text + "] : rules if rules != null])"
	}
	return operand(text)
}

// comment returns an HCL comment that warns against replacing the guard with coalesce().
func (guard nullGuard) comment() string {
	if guard == byFlatten {
		return "# The list may be null. coalesce() would empty it while some values are unknown.\n"
	}
	return ""
}

// nullGuardFor chooses the guard for the value of "security_rule = …".
func (g *nsgResource) nullGuardFor(list hcl.Expression) nullGuard {
	mayGiveNull := func(use *tfconfig.Resource) bool {
		return slices.ContainsFunc(use.Module.Definitions(list), mayBeNull)
	}
	switch own := g.Module.OwnDefinitions(list); {
	case !slices.ContainsFunc(g.uses, mayGiveNull):
		return neverNull
	case len(own) == 1 && !own[0].DeclaredType().HasDynamicTypes():
		return byCoalesce
	}
	return byFlatten
}

// mayBeNull guesses from the code whether a definition can be null.
func mayBeNull(d tfconfig.Definition) bool {
	if fallback := d.Variable().Expr("default"); fallback != nil {
		return tfconfig.IsNull(fallback)
	}
	switch e := d.Expr.(type) {
	case *hclsyntax.FunctionCallExpr:
		if (e.Name == "try" || e.Name == "lookup") && len(e.Args) > 0 {
			_, fallsBackToList := e.Args[len(e.Args)-1].(*hclsyntax.TupleConsExpr)
			return !fallsBackToList
		}
		return e.Name == "one"
	case *hclsyntax.ScopeTraversalExpr: // a member may be optional
		return len(e.Traversal) > 2 || isReferenceTo(e, "each.value")
	case *hclsyntax.RelativeTraversalExpr, *hclsyntax.IndexExpr:
		return true
	}
	return tfconfig.IsNull(d.Expr)
}
