package tfconfig

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
)

// This file has the questions that the tracer answers about where a value comes from.

// Origin says where a value comes from.
type Origin struct {
	// Sensitive names a sensitive source, and AfterApply a source that is "known after apply". Either may be empty.
	Sensitive, AfterApply string
	// ByPosition is set if the value depends on an element's position in a list.
	ByPosition bool
	// RootVariables names the root module's variables that the value depends on.
	RootVariables []string
	// Definitions are the expressions that may give the value, once references are followed and conditions are split
	// into their branches. A variable is a definition itself, and comes after what the module's call passes for it.
	// Where the value is a part of a function's result, the call is its definition.
	Definitions []Definition

	resources []*Resource
	// opaque holds the addresses of data sources and of modules whose HCL is missing.
	opaque []string
}

// Definition is an expression in its place.
type Definition struct {
	Module *Module
	// Owner is the block whose count or for_each the expression may refer to. It may be nil.
	Owner *Block
	Expr  hcl.Expression
}

// Loop is a dynamic block or a for expression.
type Loop struct {
	Collection hcl.Expression
	// Filter is nil without an "if".
	Filter hcl.Expression
	// Key and Value are how the body refers to an element: "rule.key" and "rule.value", or "k" and "v".
	Key, Value string
}

// Follow returns the expression that a reference points to: a local's value, what the module's call passes for a
// variable, or an argument of a resource or data source without count or for_each. length says how many names of the
// reference the expression replaces, such as 2 for local.a.b. Expr is nil if the code has no such expression.
func (m *Module) Follow(names []string) (target Definition, length int) {
	switch {
	case len(names) < 2:
	case names[0] == "local":
		return Definition{Module: m, Expr: expression(m.Locals[names[1]])}, 2
	case names[0] == "var" && m.Call != nil:
		return Definition{Module: m.Call.Parent, Owner: &m.Call.Block, Expr: m.Call.Expr(names[1])}, 2
	case names[0] == "data" && len(names) >= 4:
		return Definition{Module: m, Expr: m.DataSource(names[1], names[2]).Expr(names[3])}, 4
	case len(names) >= 3 && m.Resource(names[0], names[1]) != nil:
		return Definition{Module: m, Expr: m.Resource(names[0], names[1]).Expr(names[2])}, 3
	}
	return Definition{Module: m}, 0
}

// Trace returns the origin of expressions in the resource's block. If they are in the body of a loop, the origin also
// covers the loop's keys and filter. The loop and any expression may be nil.
func (r *Resource) Trace(loop *Loop, exprs ...hcl.Expression) Origin {
	scope := newTrace(r.Module, &r.Block)
	q := query{traits: sensitivity | afterApply | position | definition}
	if loop != nil {
		scope = scope.enterLoop(*loop, q)
	}
	for _, e := range exprs {
		scope.follow(e, q)
	}
	return *scope.Origin
}

// Definitions returns [Origin.Definitions] for an expression of the module.
func (m *Module) Definitions(e hcl.Expression) []Definition {
	scope := newTrace(m, nil)
	scope.follow(e, query{traits: definition})
	return scope.Definitions
}

// OwnDefinitions leaves out the definitions in calling modules, since another caller may pass anything.
func (m *Module) OwnDefinitions(e hcl.Expression) []Definition {
	return lists.Filter(m.Definitions(e), func(d Definition) bool { return d.Module == m })
}

// Variable returns the declaration of the variable that the definition is, or nil.
func (d Definition) Variable() *Block {
	if ref := AsReference(d.Expr); len(ref) == 2 && ref.RootName() == "var" {
		return d.Module.Variables[step(ref, 1)]
	}
	return nil
}

// DeclaredType returns the type of the variable that the definition is. For anything else it returns the dynamic type.
func (d Definition) DeclaredType() cty.Type { return declaredType(d.Variable()) }

func declaredType(variable *Block) cty.Type {
	if variable.Expr("type") == nil {
		return cty.DynamicPseudoType
	}
	declared, _, _ := typeexpr.TypeConstraintWithDefaults(variable.Expr("type"))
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

// IsSet reports whether the keys are the values.
func (s Shape) IsSet() bool { return s == SetShape || s == StringSetShape }

var functionShapes = map[string]Shape{
	"merge": MapShape, "tomap": MapShape, "zipmap": MapShape, "toset": SetShape,
	"concat": ListShape, "tolist": ListShape, "flatten": ListShape, "distinct": ListShape, "compact": ListShape,
	"keys": ListShape, "values": ListShape, "range": ListShape, "split": ListShape, "sort": ListShape,
}

// ShapeOf works out a collection's shape from the module's own code and declared types. Callers may pass anything.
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

// GroupArguments are the arguments by which a rule's resource names its NSG.
var GroupArguments = []string{"network_security_group_name", "parent_id", "resource_id"}

// Groups returns the NSG resources from which a rule's resource takes the name of its NSG: directly, or through locals,
// for_each, module arguments and outputs. It returns none if the name comes from anywhere else.
func (r *Resource) Groups() []*Resource { return r.Module.groupsBehind(&r.Block, GroupArguments...) }

// groupsBehind returns the NSG resources that some arguments of a block depend on.
func (m *Module) groupsBehind(b *Block, arguments ...string) []*Resource {
	scope := newTrace(m, b)
	for _, name := range arguments {
		scope.follow(b.Expr(name), query{traits: dependency})
	}
	return lists.Filter(scope.resources, func(r *Resource) bool { return r.Kind() == KindGroup })
}

// DependsOn returns the addresses, without instance keys, of what the resource's arguments refer to, and of what
// depends_on names here or in a module call above. The list includes data sources and modules whose HCL is missing,
// although either may depend on further resources.
func (r *Resource) DependsOn() []string {
	scope := newTrace(r.Module, &r.Block)
	q := query{traits: dependency}
	for _, part := range r.Parts {
		for _, a := range allArguments(part.Body) {
			if a.Name != "depends_on" {
				scope.follow(a.Expr, q)
			}
		}
	}
	addresses := dependsOn(r.Module, &r.Block)
	for call := r.Module.Call; call != nil; call = call.Parent.Call {
		scope.enter(Definition{Module: call.Parent, Expr: call.Repetition()}, q)
		addresses = append(addresses, dependsOn(call.Parent, &call.Block)...)
	}
	addresses = slices.Concat(addresses, scope.opaque, lists.Map(scope.resources, (*Resource).Address))
	slices.Sort(addresses)
	return slices.Compact(addresses)
}

func dependsOn(m *Module, b *Block) (addresses []string) {
	if a := b.Attr("depends_on"); a != nil {
		entries, _ := hcl.ExprList(a.Expr)
		for _, entry := range entries {
			if ref, diags := hcl.AbsTraversalForExpr(entry); !diags.HasErrors() {
				addresses = append(addresses, JoinAddress(m.Address, ref.RootName()+"."+step(ref, 1)))
			}
		}
	}
	return addresses
}

// allArguments returns the arguments of a body by name, and then those of its nested blocks.
func allArguments(body hcl.Body) (all []*hcl.Attribute) {
	own, _ := body.JustAttributes()
	for _, name := range slices.Sorted(maps.Keys(own)) {
		all = append(all, own[name])
	}
	if syntax, ok := body.(*hclsyntax.Body); ok {
		for _, nested := range syntax.Blocks {
			all = append(all, allArguments(nested.Body)...)
		}
	}
	return all
}
