package tfconfig

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
)

// FirstUnknown returns the first expression that makes the named arguments unknown, or nil. It follows locals,
// module arguments and for_each. If names includes security_rule, it searches the inline rules' blocks too.
func (in Instance) FirstUnknown(names ...string) *declared.Expression {
	exprs := lists.Map(names, in.block.Expr)
	if slices.Contains(names, RulesArgument) {
		for _, b := range in.block.nestedBlocks(RulesArgument) {
			exprs = append(exprs, expression(attribute(b.Body, "for_each")))
			exprs = append(exprs, lists.Map(allArguments(b.Body), expression)...)
		}
	}
	return in.scope.firstUnknown(in.block, exprs...)
}

// UnknownInCall returns the expression that makes a module call's count or for_each unknown, or nil if it finds none.
func (v *View) UnknownInCall(c *Call) *declared.Expression {
	for _, caller := range v.moduleInstances(c.Parent) {
		if caller.expand(&c.Block).open {
			return caller.firstUnknown(nil, c.Repetition())
		}
	}
	return nil
}

// firstUnknown returns the first cause of an unknown value in exprs. owner is their block, and may be nil.
func (s *moduleScope) firstUnknown(owner *Block, exprs ...hcl.Expression) (first *declared.Expression) {
	blame := func(text string, at hcl.Range) {
		first = &declared.Expression{Text: text, File: at.Filename, Line: at.Start.Line}
		first.HasVarFile = s.view.run.Complete
	}
	enter := func(to Referent, ref hcl.Traversal) bool {
		switch {
		case first != nil:
		case to.IsInstance():
			return true
		case s.above(to.Module).eval(&hclsyntax.ScopeTraversalExpr{Traversal: ref}, nil).IsWhollyKnown():
		case to.Root == "local", to.Root == "var" && to.Module.Call != nil:
			return true
		case to.Resource != nil, slices.Contains(outsideRoots, to.Root):
			blame(to.String(), ref.SourceRange())
			first.IsVariable = to.Root == "var"
		}
		return false
	}
	blameCalls := func(d Definition) {
		for _, call := range Nodes[*hclsyntax.FunctionCallExpr](native(d.Expr)) {
			if _, isEvaluated := s.view.functions[call.Name]; !isEvaluated && first == nil {
				blame(call.Name+"()", call.NameRange)
			}
		}
	}
	Walk(s.module.place(owner, exprs...), enter, blameCalls)
	return first
}

// outsideRoots are the first names of references that, like a resource, get their values from outside the
// module's code. Any other unresolved name is a dynamic block's iterator, whose for_each is searched separately.
var outsideRoots = []string{"var", "module", "data", "ephemeral", "terraform", "path"}

// above returns the instance of module m among s and its callers.
func (s *moduleScope) above(m *Module) *moduleScope {
	for s.module != m {
		s = s.caller
	}
	return s
}
