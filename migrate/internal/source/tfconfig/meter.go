package tfconfig

import (
	"errors"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
)

// HCL's evaluator can be neither limited nor stopped, and three nested loops can keep it busy for hours. So we
// evaluate a metered copy of each expression, in which every node charges its work to the [budget].

// meter makes and evaluates these metered copies. If scope is nil, only the [hcl.EvalContext]'s variables resolve.
type meter struct {
	*budget
	scope *moduleScope
}

// evaluate returns the value of expr, or an unknown value if the evaluation fails.
func (m meter) evaluate(expr hclsyntax.Expression, ctx *hcl.EvalContext) cty.Value {
	v, diags := m.meterFor(m.toKeep, expr).Value(ctx)
	if diags.HasErrors() {
		return cty.DynamicVal
	}
	return v
}

// customNode is a syntax node whose Value method is replaced by a function.
type customNode struct {
	hclsyntax.Expression
	value func(*hcl.EvalContext) (cty.Value, hcl.Diagnostics)
}

// Value implements [hcl.Expression].
func (n customNode) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) { return n.value(ctx) }

// meterFor returns a copy of expr that charges the budget for each evaluation, plus the surcharge for its result.
func (m meter) meterFor(use surcharge, expr hclsyntax.Expression) hclsyntax.Expression {
	if expr == nil {
		return nil
	}
	node := m.copyNode(expr)
	return customNode{expr, func(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
		if m.depth > maxEvalDepth {
			m.noteLimit(expr.Range())
			return cty.DynamicVal, nil
		}
		if !m.spend(nodeCost, expr.Range()) {
			return cty.DynamicVal, nil
		}
		m.depth++
		v, diags := node.Value(ctx)
		m.depth--
		return m.admit(v, use, expr.Range()), diags
	}}
}

func (m meter) operand(expr hclsyntax.Expression) hclsyntax.Expression {
	return m.meterFor(toHold, expr)
}

// copyNode copies a node and meters its operands. A collection that is only indexed is not charged by its size,
// or each lookup would cost as much as the whole collection.
func (m meter) copyNode(expr hclsyntax.Expression) hclsyntax.Expression {
	switch e := Unwrap(expr).(type) {
	case *hclsyntax.ScopeTraversalExpr:
		return customNode{e, m.scope.reference(e.Traversal)}
	case *hclsyntax.RelativeTraversalExpr:
		return &hclsyntax.RelativeTraversalExpr{Source: m.copyNode(e.Source), Traversal: e.Traversal}
	case *hclsyntax.IndexExpr:
		return &hclsyntax.IndexExpr{Collection: m.copyNode(e.Collection), Key: m.operand(e.Key)}
	case *hclsyntax.SplatExpr:
		return &hclsyntax.SplatExpr{Source: m.meterFor(toLoopOver, e.Source), Each: m.operand(e.Each), Item: e.Item}
	case *hclsyntax.FunctionCallExpr:
		return m.copyCall(*e)
	case *hclsyntax.ConditionalExpr:
		return &hclsyntax.ConditionalExpr{
			Condition:   m.operand(e.Condition),
			TrueResult:  m.meterFor(toConvert, e.TrueResult),
			FalseResult: m.meterFor(toConvert, e.FalseResult),
		}
	case *hclsyntax.BinaryOpExpr:
		return &hclsyntax.BinaryOpExpr{LHS: m.operand(e.LHS), Op: e.Op, RHS: m.operand(e.RHS)}
	case *hclsyntax.UnaryOpExpr:
		return &hclsyntax.UnaryOpExpr{Op: e.Op, Val: m.operand(e.Val)}
	case *hclsyntax.ForExpr:
		loop := *e
		loop.CollExpr = m.meterFor(toLoopOver, e.CollExpr)
		loop.CondExpr = m.operand(e.CondExpr)
		loop.KeyExpr = m.operand(e.KeyExpr)
		loop.ValExpr = m.operand(e.ValExpr)
		return &loop
	case *hclsyntax.TupleConsExpr:
		return &hclsyntax.TupleConsExpr{Exprs: lists.Map(e.Exprs, m.operand)}
	case *hclsyntax.ObjectConsExpr:
		item := func(item hclsyntax.ObjectConsItem) hclsyntax.ObjectConsItem {
			return hclsyntax.ObjectConsItem{KeyExpr: m.operand(item.KeyExpr), ValueExpr: m.operand(item.ValueExpr)}
		}
		return &hclsyntax.ObjectConsExpr{Items: lists.Map(e.Items, item)}
	case *hclsyntax.ObjectConsKeyExpr:
		if hcl.ExprAsKeyword(e) == "" { // a bare name is a literal key, not a reference
			return m.copyNode(e.Wrapped)
		}
	case *hclsyntax.TemplateExpr:
		if e.IsStringLiteral() {
			return e.Parts[0]
		}
		part := func(e hclsyntax.Expression) hclsyntax.Expression { return converted(m.operand(e), e, integerAsText) }
		return &hclsyntax.TemplateExpr{Parts: lists.Map(e.Parts, part)}
	case *hclsyntax.TemplateJoinExpr:
		return &hclsyntax.TemplateJoinExpr{Tuple: m.operand(e.Tuple)}
	}
	return expr
}

// copyCall returns a copy of a call that evaluates to unknown if our function is missing or fails. An error
// would make try() go on to its next argument, although Terraform's own function might succeed. Only
// [errNoValue] is certain.
func (m meter) copyCall(call hclsyntax.FunctionCallExpr) hclsyntax.Expression {
	if name := nsgNameBehind(call); name != nil {
		return m.copyNode(name)
	}
	call.Args = lists.Map(call.Args, func(arg hclsyntax.Expression) hclsyntax.Expression {
		switch {
		case slices.Contains(listFunctions, call.Name):
			return m.meterFor(toPass, converted(m.copyNode(arg), arg, asList))
		case slices.Contains(parsingFunctions, call.Name):
			return m.meterFor(toParse, arg)
		}
		return m.meterFor(toPass, arg)
	})
	return customNode{&call, func(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
		v, diags := call.Value(ctx)
		for _, d := range diags {
			_, isMissing := hcl.DiagnosticExtra[hclsyntax.FunctionCallUnknownDiagExtra](d)
			failure, hasFailed := hcl.DiagnosticExtra[hclsyntax.FunctionCallDiagExtra](d)
			if hasFailed && errors.Is(failure.FunctionCallError(), errOverLimit) {
				m.noteLimit(call.Range())
			}
			if isMissing || hasFailed && !errors.Is(failure.FunctionCallError(), errNoValue) {
				return cty.DynamicVal, nil
			}
		}
		return v, diags
	}}
}

// converted returns a node that applies convert to node's value, to avoid a slower conversion by cty.
func converted(node, original hclsyntax.Expression, convert func(cty.Value) cty.Value) hclsyntax.Expression {
	return customNode{original, func(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
		v, diags := node.Value(ctx)
		return convert(v), diags
	}}
}

// nsgNameBehind returns the expression NSG.name for the call basename(NSG.id), or else nil. A rule uses that
// call so that it is replaced along with its NSG. Unlike the id, the name is known without a state.
func nsgNameBehind(call hclsyntax.FunctionCallExpr) hclsyntax.Expression {
	if call.Name != "basename" || len(call.Args) != 1 {
		return nil
	}
	if refs := call.Args[0].Variables(); len(refs) == 0 || refs[0].RootName() != GroupType {
		return nil
	}
	toName := func(t hcl.Traversal) hcl.Traversal {
		return append(slices.Clone(t[:len(t)-1]), hcl.TraverseAttr{Name: "name"})
	}
	switch id := call.Args[0].(type) {
	case *hclsyntax.ScopeTraversalExpr:
		if step(id.Traversal, len(id.Traversal)-1) == "id" {
			return &hclsyntax.ScopeTraversalExpr{Traversal: toName(id.Traversal)}
		}
	case *hclsyntax.RelativeTraversalExpr:
		if step(id.Traversal, len(id.Traversal)-1) == "id" {
			return &hclsyntax.RelativeTraversalExpr{Source: id.Source, Traversal: toName(id.Traversal)}
		}
	}
	return nil
}
