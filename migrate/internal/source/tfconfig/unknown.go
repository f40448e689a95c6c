package tfconfig

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
)

// FirstUnknown finds the expression that makes some arguments of an instance unknown, or returns nil. It follows
// locals, module arguments and for_each. For the name security_rule, it searches the inline rules' blocks too.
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

// UnknownInCall finds out why the count or for_each of a module call is unknown. It returns nil if it finds no cause.
func (v *View) UnknownInCall(c *Call) *declared.Expression {
	for _, caller := range v.moduleInstances(c.Parent) {
		if caller.expand(&c.Block).open {
			return caller.firstUnknown(nil, c.Repetition())
		}
	}
	return nil
}

// firstUnknown searches some expressions of a block, which may be nil.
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

// outsideRoots start the references whose values come from outside the module's code, as a resource's do.
// Any other name is a dynamic block's iterator, whose for_each is searched by itself.
var outsideRoots = []string{"var", "module", "data", "ephemeral", "terraform", "path"}

// above returns the instance of a module on the path of calls that leads to s. That may be s itself.
func (s *moduleScope) above(m *Module) *moduleScope {
	for s.module != m {
		s = s.caller
	}
	return s
}
