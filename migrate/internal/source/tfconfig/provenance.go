package tfconfig

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
)

// This file holds the queries about where a value comes from. The tracer in trace.go answers them.

// Provenance describes where a value comes from.
type Provenance struct {
	// Sensitive names a sensitive input, and AfterApply an input that is "known after apply". Either may be empty.
	Sensitive, AfterApply string
	// ByPosition is set if the value depends on an element's position in a list.
	ByPosition bool
	// RootVariables names the root module's variables that the value depends on.
	RootVariables []string
	// Definitions are the expressions that may produce the value, after following references and both branches of
	// each conditional. A reference to a variable is listed too, after the argument that the module call passes for
	// it. If the value is a part of a function's result, the function call is listed.
	Definitions []Definition
}

// Loop is a dynamic block or a for expression.
type Loop struct {
	Collection hcl.Expression
	// Filter is nil without an "if".
	Filter hcl.Expression
	// Key and Value are how the body refers to an element: "rule.key" and "rule.value", or "k" and "v".
	Key, Value string
}

// Trace returns the provenance of expressions in the resource's block. If they are in the body of a loop, it also
// covers the loop's keys and filter. The loop and any expression may be nil.
func (r *Resource) Trace(loop *Loop, exprs ...hcl.Expression) Provenance {
	scope := newTrace(r.Module, &r.Block)
	q := query{traits: sensitivity | afterApply | position | definition}
	if loop != nil {
		scope = scope.enterLoop(*loop, q)
	}
	for _, e := range exprs {
		scope.follow(e, q)
	}
	return *scope.Provenance
}

// Definitions returns [Provenance.Definitions] for an expression of the module.
func (m *Module) Definitions(e hcl.Expression) []Definition {
	scope := newTrace(m, nil)
	scope.follow(e, query{traits: definition})
	return scope.Definitions
}

// OwnDefinitions is [Module.Definitions] without the definitions in other modules, since a caller may pass anything.
func (m *Module) OwnDefinitions(e hcl.Expression) []Definition {
	return lists.Filter(m.Definitions(e), func(d Definition) bool { return d.Module == m })
}

// Variable returns the variable's block if the definition is a whole variable, such as var.x. Otherwise it returns nil.
func (d Definition) Variable() *Block {
	if to := d.Resolve(Steps(AsReference(d.Expr))); to.Root == "var" && len(to.rest) == 0 {
		return to.Block
	}
	return nil
}

// DeclaredType returns the declared type of [Definition.Variable], or cty.DynamicPseudoType if there is none.
func (d Definition) DeclaredType() cty.Type { return declaredType(d.Variable()) }

func declaredType(variable *Block) cty.Type {
	if variable.Expr("type") == nil {
		return cty.DynamicPseudoType
	}
	declared, _, _ := typeexpr.TypeConstraintWithDefaults(variable.Expr("type"))
	return declared
}

// Shape classifies a collection by the kind of its keys.
type Shape int

// The shapes.
const (
	UnknownShape Shape = iota
	MapShape           // the keys are strings
	ListShape          // the keys are indexes
	SetShape           // the keys are the values
	StringSetShape
)

// IsSet reports whether the keys are the values.
func (s Shape) IsSet() bool { return s == SetShape || s == StringSetShape }

var functionShapes = map[string]Shape{
	"merge": MapShape, "tomap": MapShape, "zipmap": MapShape, "toset": SetShape,
	"concat": ListShape, "tolist": ListShape, "flatten": ListShape, "distinct": ListShape, "compact": ListShape,
	"keys": ListShape, "values": ListShape, "range": ListShape, "split": ListShape, "sort": ListShape,
}

// ShapeOf infers a collection's shape from the module's own code and declared types, as callers may pass anything.
func (m *Module) ShapeOf(e hcl.Expression) Shape {
	if shapes := lists.Unique(lists.Map(m.OwnDefinitions(e), Definition.shape)); len(shapes) == 1 {
		return shapes[0]
	}
	return UnknownShape
}

func (d Definition) shape() Shape {
	switch e := d.Expr.(type) {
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
	}
	switch declared := d.DeclaredType(); {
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
