package tfconfig

import (
	"errors"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// HCL's evaluator can be neither limited nor stopped, and three nested loops
// keep it busy for hours. So we evaluate a copy of each expression in which
// every node reports to the budget. The original stays as it was parsed.

// metered is a node of such a copy.
type metered struct {
	hclsyntax.Expression
	budget *budget
	use    surcharge
}

// Value implements [hcl.Expression].
func (m metered) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	if !m.budget.spend(nodeCost, m.Range()) {
		return cty.DynamicVal, nil
	}
	v, diags := m.Expression.Value(ctx)
	return m.budget.admit(v, m.use, m.Range()), diags
}

// meter copies an expression. A nil one stays nil.
func (b *budget) meter(expr hclsyntax.Expression) hclsyntax.Expression {
	if expr == nil {
		return nil
	}
	return b.meterFor(toHold, expr)
}

func (b *budget) meterFor(use surcharge, expr hclsyntax.Expression) hclsyntax.Expression {
	return metered{b.copyNode(expr), b, use}
}

// copyNode meters what is below a node. A collection that is only indexed is not
// weighed, or a look-up would cost as much as the whole.
func (b *budget) copyNode(expr hclsyntax.Expression) hclsyntax.Expression {
	switch original := expr.(type) {
	case *hclsyntax.ParenthesesExpr:
		return b.copyNode(original.Expression)
	case *hclsyntax.RelativeTraversalExpr:
		e := *original
		e.Source = b.copyNode(e.Source)
		return &e
	case *hclsyntax.IndexExpr:
		e := *original
		e.Collection = b.copyNode(e.Collection)
		e.Key = b.meter(e.Key)
		return &e
	case *hclsyntax.SplatExpr:
		e := *original
		e.Source = b.meterFor(toLoopOver, e.Source)
		e.Each = b.meter(e.Each)
		return &e
	case *hclsyntax.FunctionCallExpr:
		return b.copyCall(*original)
	case *hclsyntax.ConditionalExpr:
		e := *original
		e.Condition = b.meter(e.Condition)
		e.TrueResult = b.meterFor(toConvert, e.TrueResult)
		e.FalseResult = b.meterFor(toConvert, e.FalseResult)
		return &e
	case *hclsyntax.BinaryOpExpr:
		e := *original
		e.LHS = b.meter(e.LHS)
		e.RHS = b.meter(e.RHS)
		return &e
	case *hclsyntax.UnaryOpExpr:
		e := *original
		e.Val = b.meter(e.Val)
		return &e
	case *hclsyntax.ForExpr:
		e := *original
		e.CollExpr = b.meterFor(toLoopOver, e.CollExpr)
		e.CondExpr = b.meter(e.CondExpr)
		e.KeyExpr = b.meter(e.KeyExpr)
		e.ValExpr = b.meter(e.ValExpr)
		return &e
	case *hclsyntax.TupleConsExpr:
		e := *original
		e.Exprs = convertAll(e.Exprs, b.meter)
		return &e
	case *hclsyntax.ObjectConsExpr:
		e := *original
		e.Items = convertAll(e.Items, b.copyItem)
		return &e
	case *hclsyntax.TemplateExpr:
		e := *original
		e.Parts = convertAll(e.Parts, b.meter)
		return &e
	case *hclsyntax.TemplateWrapExpr:
		return b.copyNode(original.Wrapped)
	case *hclsyntax.TemplateJoinExpr:
		return &hclsyntax.TemplateJoinExpr{Tuple: b.meter(original.Tuple)}
	}
	return expr // a literal or a reference
}

func (b *budget) copyItem(item hclsyntax.ObjectConsItem) hclsyntax.ObjectConsItem {
	key := item.KeyExpr
	if wrapper, ok := key.(*hclsyntax.ObjectConsKeyExpr); ok && hcl.ExprAsKeyword(wrapper) == "" {
		key = wrapper.Wrapped // not a bare name, which would stand for itself
	}
	return hclsyntax.ObjectConsItem{KeyExpr: b.meter(key), ValueExpr: b.meter(item.ValueExpr)}
}

func (b *budget) copyCall(e hclsyntax.FunctionCallExpr) hclsyntax.Expression {
	if name := nsgNameBehind(e); name != nil {
		return b.copyNode(name)
	}
	e.Args = convertAll(e.Args, func(arg hclsyntax.Expression) hclsyntax.Expression {
		switch {
		case slices.Contains(listFunctions, e.Name):
			return metered{listArgument{b.copyNode(arg)}, b, toPass}
		case slices.Contains(parsingFunctions, e.Name):
			return b.meterFor(toParse, arg)
		}
		return b.meterFor(toPass, arg)
	})
	return forgivingCall{&e, b}
}

// nsgNameBehind returns NSG.name for the call basename(NSG.id), by which a rule follows its NSG's replacement, or else
// nil. The name can be evaluated without a state, and the id cannot.
func nsgNameBehind(call hclsyntax.FunctionCallExpr) hclsyntax.Expression {
	if call.Name != "basename" || len(call.Args) != 1 {
		return nil
	}
	id := call.Args[0]
	refs := id.Variables()
	if len(refs) == 0 || refs[0].RootName() != GroupType {
		return nil
	}
	var name hclsyntax.RelativeTraversalExpr
	switch id := id.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		name.Source = &hclsyntax.ScopeTraversalExpr{Traversal: id.Traversal[:1], SrcRange: id.SrcRange}
		name.Traversal = id.Traversal[1:]
	case *hclsyntax.RelativeTraversalExpr:
		name = *id
	}
	last := len(name.Traversal) - 1
	if last < 0 || StepName(name.Traversal[last]) != "id" {
		return nil
	}
	name.Traversal = append(slices.Clone(name.Traversal[:last]), hcl.TraverseAttr{Name: "name"})
	return &name
}

// listArgument is an argument that its function would convert to a list or a set.
type listArgument struct{ hclsyntax.Expression }

// Value implements [hcl.Expression].
func (a listArgument) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	v, diags := a.Expression.Value(ctx)
	return asList(v), diags
}

// forgivingCall is unknown where our function is missing or fails. Terraform's
// might succeed there, so try must not go on to its next argument.
type forgivingCall struct {
	hclsyntax.Expression
	budget *budget
}

// Value implements [hcl.Expression].
func (c forgivingCall) Value(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	v, diags := c.Expression.Value(ctx)
	for _, d := range diags {
		_, missing := hcl.DiagnosticExtra[hclsyntax.FunctionCallUnknownDiagExtra](d)
		failure, failed := hcl.DiagnosticExtra[hclsyntax.FunctionCallDiagExtra](d)
		if failed && errors.Is(failure.FunctionCallError(), errOverLimit) {
			c.budget.refuse(c.Range())
		}
		if missing || failed {
			return cty.DynamicVal, nil
		}
	}
	return v, diags
}

// native gives an expression of a JSON file the native syntax that it stands for.
func native(expr hcl.Expression) hclsyntax.Expression {
	if e, ok := expr.(hclsyntax.Expression); ok {
		return e
	}
	at := expr.Range()
	if elements, diags := hcl.ExprList(expr); !diags.HasErrors() {
		return &hclsyntax.TupleConsExpr{Exprs: convertAll(elements, native), SrcRange: at}
	}
	if pairs, diags := hcl.ExprMap(expr); !diags.HasErrors() {
		item := func(p hcl.KeyValuePair) hclsyntax.ObjectConsItem {
			return hclsyntax.ObjectConsItem{KeyExpr: native(p.Key), ValueExpr: native(p.Value)}
		}
		return &hclsyntax.ObjectConsExpr{Items: convertAll(pairs, item), SrcRange: at}
	}
	v, _ := expr.Value(nil) // with no context, a string is not read as a template
	if v.Type() != cty.String {
		return &hclsyntax.LiteralValueExpr{Val: v, SrcRange: at}
	}
	template, diags := hclsyntax.ParseTemplate([]byte(v.AsString()), at.Filename, at.Start)
	if diags.HasErrors() {
		return &hclsyntax.LiteralValueExpr{Val: cty.DynamicVal, SrcRange: at}
	}
	return template
}

func convertAll[From, To any](list []From, convert func(From) To) []To {
	out := make([]To, len(list))
	for i, element := range list {
		out[i] = convert(element)
	}
	return out
}
