package tfconfig

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
)

// This file is the only place that resolves references. The evaluator (scope.go), the tracer (trace.go) and
// [Walk] all call [Definition.Resolve].

// Definition is an expression, with the module and block in which it is written.
type Definition struct {
	Module *Module
	// Owner is the block whose count or for_each the expression may refer to. It may be nil.
	Owner *Block
	Expr  hcl.Expression
}

// Referent is the target of a reference, such as a local, a variable or a resource.
type Referent struct {
	// Module is where the reference is written.
	Module *Module
	// Root and Name are "local" and "x" for local.x.y. For a data source, Name is "TYPE.NAME".
	Root, Name string
	// Block is the block of a variable, a module call, an output, a resource or a data source.
	// For each and count, it is the repeated block. It is nil if the code has no such block.
	Block *Block
	// Resource is set for a managed resource, and Call for a module call.
	Resource *Resource
	Call     *Call

	// rest holds the steps after Name, which select a part of the value: "y" for local.x.y.
	rest []string
}

// outputRoot is the Root of a Referent for an output block. No reference in HCL can start with it.
const outputRoot = "(output)"

// Resolve looks up a reference, given as its [Steps], in the definition's module and block.
func (d Definition) Resolve(steps []string) Referent {
	m := d.Module
	to := Referent{Module: m}
	to.Root, steps = cutStep(steps)
	to.Name, to.rest = cutStep(steps)
	switch to.Root {
	case "local":
	case "var":
		to.Block = m.Variables[to.Name]
	case "each", "count":
		to.Block = d.Owner
	case "module":
		to.Call = m.calls[to.Name]
		if to.Call != nil {
			to.Block = &to.Call.Block
		}
	case "data", "ephemeral":
		label, rest := cutStep(to.rest)
		to.Name += "." + label
		to.rest = rest
		if to.Root == "data" {
			to.Block = m.data[to.Name]
		}
	default:
		to.Resource = m.Resource(to.Root, to.Name)
		if to.Resource != nil {
			to.Block = &to.Resource.Block
		}
	}
	return to
}

// cutStep takes the first step off a list. The step is empty if there is none.
func cutStep(steps []string) (first string, rest []string) {
	if len(steps) == 0 {
		return "", nil
	}
	return steps[0], steps[1:]
}

// String returns the start of the reference, such as local.x or data.a.b.
func (to Referent) String() string { return to.Root + "." + to.Name }

func (to Referent) address() string { return JoinAddress(to.Module.Address, to.String()) }

// IsInstance reports whether the reference starts with each or count.
func (to Referent) IsInstance() bool { return to.Root == "each" || to.Root == "count" }

// Value returns the expression that defines the referent, and the remaining steps that select a part of its
// value. For each and count, the expression is the block's for_each or count. Expr is nil if the code has no
// such expression, and for a module, which has one expression for each output.
func (to Referent) Value() (value Definition, rest []string) {
	value = Definition{Module: to.Module}
	switch to.Root {
	case "local":
		value.Expr = expression(to.Module.Locals[to.Name])
	case "var":
		value.Expr = to.Block.Expr("default")
		if passed := to.argument(); passed.Expr != nil {
			value = passed
		}
	case "each", "count":
		value.Expr = to.Block.Repetition()
	case outputRoot:
		value.Expr = to.Block.Expr("value")
	case "module":
	default:
		name, rest := to.member()
		return Definition{Module: to.Module, Owner: to.Block, Expr: to.Block.Expr(name)}, rest
	}
	return value, to.rest
}

// argument returns the expression that the module block passes for a variable. Expr is nil if it passes nothing.
func (to Referent) argument() Definition {
	call := to.Module.Call
	if call == nil {
		return Definition{}
	}
	return Definition{Module: call.Parent, Owner: &call.Block, Expr: call.Expr(to.Name)}
}

// member returns the name of the attribute or output that the reference selects, after any instance key, and the
// remaining steps. The name is "" if it selects the whole object, [keysOnly] if only the instance keys, and
// [listElement] if it selects nothing that exists.
func (to Referent) member() (name string, rest []string) {
	name, rest = cutStep(to.rest)
	if name != "" && name != keysOnly && to.Block.Repeated() {
		isList := to.Block.Expr("count") != nil
		if isList && !isListStep(name) || !isList && name == listElement {
			return listElement, nil
		}
		name, rest = cutStep(rest)
	}
	if name == nestedLists { // an instance is an object
		return cutStep(rest)
	}
	return name, rest
}

// outputs returns the outputs that a reference to a module picks. Any other reference gives none.
func (to Referent) outputs() (outputs []Referent) {
	if to.Call == nil || to.Call.Module == nil {
		return nil
	}
	called := to.Call.Module
	wanted, rest := to.member()
	names := []string{wanted}
	if wanted == "" || wanted == anyElement {
		names = slices.Sorted(maps.Keys(called.Outputs))
	}
	for _, name := range names {
		output := Referent{Module: called, Root: outputRoot, Name: name, Block: called.Outputs[name], rest: rest}
		outputs = append(outputs, output)
	}
	return outputs
}

// Walk visits the references in some expressions, depth first. If enter returns true for a reference, Walk goes on
// into the expressions that the reference leads to. It calls leave for an expression after all its references.
// Each expression is visited once, so a cycle ends. Any Expr may be nil, and so may leave.
func Walk(starts []Definition, enter func(Referent, hcl.Traversal) bool, leave func(Definition)) {
	seen := map[visit]bool{}
	var walk func(Definition)
	walk = func(d Definition) {
		if d.Expr == nil || seen[visit{module: d.Module, at: d.Expr.Range()}] {
			return
		}
		seen[visit{module: d.Module, at: d.Expr.Range()}] = true
		for _, ref := range d.Expr.Variables() {
			if to := d.Resolve(Steps(ref)); enter(to, ref) {
				for _, target := range append(to.outputs(), to) {
					value, _ := target.Value()
					walk(value)
				}
			}
		}
		if leave != nil {
			leave(d)
		}
	}
	for _, d := range starts {
		walk(d)
	}
}

// place returns a [Definition] in this module and the block owner for each expression.
func (m *Module) place(owner *Block, exprs ...hcl.Expression) []Definition {
	return lists.Map(exprs, func(e hcl.Expression) Definition { return Definition{Module: m, Owner: owner, Expr: e} })
}
