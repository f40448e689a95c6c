package tfconfig

import (
	"cmp"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
)

// Unwrap strips parentheses, and a "${…}" around the whole expression. Neither changes the value.
func Unwrap(e hcl.Expression) hcl.Expression {
	switch e := e.(type) {
	case *hclsyntax.ParenthesesExpr:
		return Unwrap(e.Expression)
	case *hclsyntax.TemplateWrapExpr:
		return Unwrap(e.Wrapped)
	}
	return e
}

// AsReference returns the traversal of e if e is a plain reference, such as var.a.b. Otherwise it returns nil.
func AsReference(e hcl.Expression) hcl.Traversal {
	if ref, ok := Unwrap(e).(*hclsyntax.ScopeTraversalExpr); ok {
		return ref.Traversal
	}
	return nil
}

// Steps returns the names in a reference, with "*" for a numeric index: var.a[0].b yields var, a, *, b.
func Steps(ref hcl.Traversal) []string {
	return lists.Map(ref, func(step hcl.Traverser) string { return cmp.Or(StepName(step), anyElement) })
}

// step returns the name at one position of a reference, or "".
func step(ref hcl.Traversal, i int) string {
	if i >= len(ref) {
		return ""
	}
	return StepName(ref[i])
}

// StepName returns the name or the string key in a step of a reference, or "".
func StepName(step hcl.Traverser) (name string) {
	switch step := step.(type) {
	case hcl.TraverseRoot:
		name = step.Name
	case hcl.TraverseAttr:
		name = step.Name
	case hcl.TraverseIndex:
		name, _ = AsString(step.Key)
	}
	return name
}

// Nodes returns the nodes of type T in a piece of native syntax. It returns none for nil or for JSON.
func Nodes[T hclsyntax.Node](syntax any) (found []T) {
	if root, ok := syntax.(hclsyntax.Node); ok {
		_ = hclsyntax.VisitAll(root, func(node hclsyntax.Node) hcl.Diagnostics {
			if node, ok := node.(T); ok {
				found = append(found, node)
			}
			return nil
		})
	}
	return found
}

// Constant returns the value of e if it is a string that refers to nothing.
func Constant(e hcl.Expression) (string, bool) {
	if v, diags := e.Value(nil); !diags.HasErrors() {
		return AsString(v)
	}
	return "", false
}

// IsNull reports whether e is the literal null.
func IsNull(e hcl.Expression) bool {
	v, diags := e.Value(nil)
	return !diags.HasErrors() && v.IsNull()
}

// AsString returns v if it is a known string, sensitive or not.
func AsString(v cty.Value) (string, bool) {
	v, _ = v.Unmark()
	if v.IsNull() || !v.IsKnown() || v.Type() != cty.String {
		return "", false
	}
	return v.AsString(), true
}

// IsEmpty reports whether v is known to be null, "" or an empty collection.
func IsEmpty(v cty.Value) bool {
	return v.IsNull() || v.RawEquals(cty.StringVal("")) || isCollection(v) && v.LengthInt() == 0
}

func isCollection(v cty.Value) bool { return v.IsKnown() && !v.IsNull() && v.CanIterateElements() }

// native converts an expression of a JSON file to native syntax. It returns any other expression as it is.
func native(expr hcl.Expression) hclsyntax.Expression {
	if e, ok := expr.(hclsyntax.Expression); ok {
		return e
	}
	at := expr.Range()
	if elements, diags := hcl.ExprList(expr); !diags.HasErrors() {
		return &hclsyntax.TupleConsExpr{Exprs: lists.Map(elements, native), SrcRange: at}
	}
	if pairs, diags := hcl.ExprMap(expr); !diags.HasErrors() {
		item := func(p hcl.KeyValuePair) hclsyntax.ObjectConsItem {
			return hclsyntax.ObjectConsItem{KeyExpr: native(p.Key), ValueExpr: native(p.Value)}
		}
		return &hclsyntax.ObjectConsExpr{Items: lists.Map(pairs, item), SrcRange: at}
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
