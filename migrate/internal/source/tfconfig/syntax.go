package tfconfig

import (
	"cmp"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// Expr returns the expression of an argument, or nil.
func (b *Block) Expr(name string) hcl.Expression {
	if a := b.Attr(name); a != nil {
		return a.Expr
	}
	return nil
}

// Resource returns a managed resource of the module, or nil.
func (m *Module) Resource(resourceType, name string) *Resource {
	return m.config.resources[JoinAddress(m.Address, resourceType+"."+name)]
}

// DataSource returns the block of a data source of the module, or nil.
func (m *Module) DataSource(dataType, name string) *Block { return m.data[dataType+"."+name] }

// IsSensitive reports whether a variable or an output is declared sensitive. The block may be nil.
func (m *Module) IsSensitive(b *Block) bool {
	return b != nil && b.Attr("sensitive") != nil && m.Eval(b.Expr("sensitive")).RawEquals(cty.True)
}

// Unwrap removes what does not change a value: parentheses, and "${…}" around all of it.
func Unwrap(e hcl.Expression) hcl.Expression {
	switch e := e.(type) {
	case *hclsyntax.ParenthesesExpr:
		return Unwrap(e.Expression)
	case *hclsyntax.TemplateWrapExpr:
		return Unwrap(e.Wrapped)
	}
	return e
}

// AsReference returns e if it is nothing but a reference, or else nil.
func AsReference(e hcl.Expression) hcl.Traversal {
	if ref, ok := Unwrap(e).(*hclsyntax.ScopeTraversalExpr); ok {
		return ref.Traversal
	}
	return nil
}

// Steps returns the names in a reference, with "*" for a numeric index.
func Steps(ref hcl.Traversal) []string {
	return convertAll(ref, func(step hcl.Traverser) string { return cmp.Or(StepName(step), anyElement) })
}

// Constant returns the value of e if it is a string that refers to nothing.
func Constant(e hcl.Expression) (string, bool) {
	v, diags := e.Value(nil)
	if diags.HasErrors() || !isString(v) {
		return "", false
	}
	return v.AsString(), true
}

// IsNull reports whether e is the literal null.
func IsNull(e hcl.Expression) bool {
	v, diags := e.Value(nil)
	return !diags.HasErrors() && v.IsNull()
}

// nameAfter returns NAME if e is exactly ROOT.NAME, and otherwise "".
func nameAfter(root string, e hcl.Expression) string {
	if ref := AsReference(e); len(ref) == 2 && ref.RootName() == root {
		return StepName(ref[1])
	}
	return ""
}

// Resolve replaces a reference to a whole local with the local's expression, as often as it can.
func (m *Module) Resolve(e hcl.Expression) hcl.Expression {
	for range len(m.Locals) { // any more steps would be a cycle
		local := m.Locals[nameAfter("local", e)]
		if local == nil {
			break
		}
		e = local.Expr
	}
	return Unwrap(e)
}

// Variable returns the declaration of the variable that e resolves to, and the expression that the module's call passes
// for it. Either is nil if there is none.
func (m *Module) Variable(e hcl.Expression) (declaration *Block, passed hcl.Expression) {
	name := nameAfter("var", m.Resolve(e))
	if m.Variables[name] == nil || m.Call == nil {
		return m.Variables[name], nil
	}
	return m.Variables[name], m.Call.Expr(name)
}

// DeclaredType returns the type of the variable that e resolves to, and the dynamic type for any other expression.
func (m *Module) DeclaredType(e hcl.Expression) cty.Type {
	declaration, _ := m.Variable(e)
	if declaration == nil || declaration.Attr("type") == nil {
		return cty.DynamicPseudoType
	}
	declared, _, _ := typeexpr.TypeConstraintWithDefaults(declaration.Expr("type"))
	return declared
}

// Shape says what a collection's keys are.
type Shape int

// The shapes.
const (
	UnknownShape Shape = iota
	MapShape           // the keys are strings
	ListShape          // the keys are indexes
	SetShape           // the keys are the values
	StringSetShape
)

// MayBeList reports whether the keys may be indexes.
func (s Shape) MayBeList() bool { return s == ListShape || s == UnknownShape }

// IsSet reports whether the keys are the values.
func (s Shape) IsSet() bool { return s == SetShape || s == StringSetShape }

var functionShapes = map[string]Shape{
	"merge": MapShape, "tomap": MapShape, "zipmap": MapShape, "toset": SetShape,
	"concat": ListShape, "tolist": ListShape, "flatten": ListShape, "distinct": ListShape, "compact": ListShape,
	"keys": ListShape, "values": ListShape, "range": ListShape, "split": ListShape, "sort": ListShape,
}

// ShapeOf judges a collection by its text and by declared types, not by what the module's callers happen to pass.
func (m *Module) ShapeOf(e hcl.Expression) Shape {
	switch e := m.Resolve(e).(type) {
	case *hclsyntax.ObjectConsExpr:
		return MapShape
	case *hclsyntax.TupleConsExpr, *hclsyntax.SplatExpr:
		return ListShape
	case *hclsyntax.ForExpr:
		if e.KeyExpr != nil {
			return MapShape
		}
		return ListShape
	case *hclsyntax.FunctionCallExpr:
		return functionShapes[e.Name]
	case *hclsyntax.ConditionalExpr:
		// References are not followed from here, as locals may form a cycle.
		isSpelledOut := AsReference(e.TrueResult) == nil && AsReference(e.FalseResult) == nil
		if !isSpelledOut {
			return UnknownShape
		}
		if shape := m.ShapeOf(e.TrueResult); shape == m.ShapeOf(e.FalseResult) {
			return shape
		}
	}
	switch declared := m.DeclaredType(e); {
	case declared.IsMapType(), declared.IsObjectType():
		return MapShape
	case declared.IsListType(), declared.IsTupleType():
		return ListShape
	case declared.Equals(cty.Set(cty.String)):
		return StringSetShape
	case declared.IsSetType():
		return SetShape
	}
	return UnknownShape
}
