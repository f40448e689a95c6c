package tfconfig

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// bindings are the variables of the loops around an expression: each, count, or
// the iterator of a dynamic block.
type bindings = map[string]cty.Value

// scope is one instance of a module, and caches the values in it.
type scope struct {
	view   *View
	module *Module
	// address has its instance keys. The root's is empty.
	address string
	// open is as in [Instance].
	open bool
	// caller is the scope of the module block, and bound what each or count is there.
	caller *scope
	bound  bindings

	values     map[reference]cty.Value
	expansions map[*Block]expansion
	called     map[string]*scope // by address
}

// reference is the start of a traversal, such as local.x. Two kinds have a member: for
// data.a.b it is b, and for a module it lists the outputs that are needed.
type reference struct{ root, name, member string }

// eval never fails: what cannot be evaluated is unknown.
func (s *scope) eval(expr hcl.Expression, bound bindings) cty.Value {
	syntax := native(expr)
	traversals := syntax.Variables()
	var names namespace
	for _, t := range traversals {
		ref := reference{root: t.RootName(), name: step(t, 1)}
		value, isBound := bound[ref.root]
		switch {
		case isBound:
			names.set(value, ref.root)
		case ref.name == "":
			names.set(cty.DynamicVal, ref.root)
		case ref.root == "module":
			names.set(s.moduleValue(ref.name, traversals), ref.root, ref.name)
		case ref.root != "data":
			names.set(s.value(ref), ref.root, ref.name)
		case step(t, 2) == "":
			names.set(cty.DynamicVal, ref.root, ref.name)
		default:
			ref.member = step(t, 2)
			names.set(s.value(ref), ref.root, ref.name, ref.member)
		}
	}
	ctx := &hcl.EvalContext{Variables: names.values(), Functions: s.view.functions}
	v, diags := s.view.budget.meter(syntax).Value(ctx)
	if diags.HasErrors() {
		return cty.DynamicVal
	}
	return v
}

// moduleValue returns a called module with only the outputs that the traversals use.
// Another output may depend on the very expression that is being evaluated.
func (s *scope) moduleValue(name string, traversals []hcl.Traversal) cty.Value {
	call := s.module.calls[name]
	if call == nil || call.Module == nil {
		return cty.DynamicVal
	}
	outputStep := 2
	if call.Repeated() {
		outputStep = 3 // after the instance key
	}
	var outputs []string
	for _, t := range traversals {
		if t.RootName() != "module" || step(t, 1) != name {
			continue
		}
		output := step(t, outputStep)
		if output == "" { // the whole module is used, or its key is computed
			outputs = slices.Collect(maps.Keys(call.Module.Outputs))
			break
		}
		outputs = append(outputs, output)
	}
	slices.Sort(outputs)
	return s.value(reference{root: "module", name: name, member: strings.Join(slices.Compact(outputs), " ")})
}

// namespace holds only the values that one expression refers to, so that nothing
// else is evaluated. A value for the whole of it hides those of its parts.
type namespace struct {
	whole *cty.Value
	parts map[string]*namespace
}

func (n *namespace) set(v cty.Value, path ...string) {
	for _, name := range path {
		if n.parts == nil {
			n.parts = map[string]*namespace{}
		}
		if n.parts[name] == nil {
			n.parts[name] = &namespace{}
		}
		n = n.parts[name]
	}
	n.whole = &v
}

func (n *namespace) values() map[string]cty.Value {
	values := make(map[string]cty.Value, len(n.parts))
	for name, part := range n.parts {
		if part.whole != nil {
			values[name] = *part.whole
		} else {
			values[name] = cty.ObjectVal(part.values())
		}
	}
	return values
}

func (s *scope) value(ref reference) cty.Value {
	if v, ok := s.values[ref]; ok {
		return v
	}
	if s.values == nil {
		s.values = map[reference]cty.Value{}
	}
	s.values[ref] = cty.DynamicVal // what a cycle sees
	s.values[ref] = s.resolve(ref)
	return s.values[ref]
}

func (s *scope) resolve(ref reference) cty.Value {
	switch ref.root {
	case "local":
		if local := s.module.Locals[ref.name]; local != nil {
			return s.eval(local.Expr, nil)
		}
	case "var":
		if decl := s.module.Variables[ref.name]; decl != nil {
			return s.variable(ref.name, decl)
		}
	case "module":
		return s.outputs(s.module.calls[ref.name], strings.Fields(ref.member))
	case outputRoot:
		if decl := s.module.Outputs[ref.name]; decl != nil && decl.Attr("value") != nil {
			return s.markIfSensitive(decl, s.eval(decl.Attr("value").Expr, nil))
		}
	case "path":
		return s.path(ref.name)
	case "terraform", "tofu":
		if run := s.view.run; ref.name == "workspace" && run != nil && run.Workspace != "" {
			return cty.StringVal(run.Workspace)
		}
	case "data":
		name := ref.name + "." + ref.member
		return s.resource(s.module.data[name], ref.name, "data."+name)
	default:
		name := ref.root + "." + ref.name
		if r := s.module.config.resources[JoinAddress(s.module.Address, name)]; r != nil {
			return s.resource(&r.Block, r.Type, name)
		}
	}
	return cty.DynamicVal
}

// path is relative to the root module's folder, where Terraform runs.
func (s *scope) path(name string) cty.Value {
	switch name {
	case "root":
		return cty.StringVal(".")
	case "module":
		if dir, err := filepath.Rel(s.module.config.Root.Dir, s.module.Dir); err == nil {
			return cty.StringVal(filepath.ToSlash(dir))
		}
	}
	return cty.DynamicVal
}

// outputRoot lets a module cache its own outputs. No expression can spell it.
const outputRoot = "(output)"

func (s *scope) outputs(call *Call, names []string) cty.Value {
	return s.allInstances(&call.Block, func(t turn) cty.Value {
		values := map[string]cty.Value{}
		for _, name := range names {
			values[name] = s.call(call, t).value(reference{root: outputRoot, name: name})
		}
		return cty.ObjectVal(values)
	})
}

// allInstances returns what a reference to a whole block gives: its one instance, a
// tuple of them under count, or an object of them under for_each.
func (s *scope) allInstances(b *Block, valueOf func(turn) cty.Value) cty.Value {
	instances := s.expand(b)
	switch {
	case instances.open:
		return cty.DynamicVal
	case b.Attr("count") != nil:
		return cty.TupleVal(convertAll(instances.turns, valueOf))
	case b.Attr("for_each") == nil:
		return valueOf(instances.turns[0])
	}
	byKey := map[string]cty.Value{}
	for _, t := range instances.turns {
		key, _ := t.bound["each"].GetAttr("key").Unmark()
		if !isString(key) {
			return cty.DynamicVal
		}
		byKey[key.AsString()] = valueOf(t)
	}
	return cty.ObjectVal(byKey)
}

// call returns the scope of one instance of a called module.
func (s *scope) call(c *Call, t turn) *scope {
	address := JoinAddress(s.address, "module."+c.Name+t.key)
	if s.called == nil {
		s.called = map[string]*scope{}
	}
	if s.called[address] == nil {
		s.called[address] = &scope{
			view: s.view, module: c.Module, address: address, open: s.open || t.open, caller: s, bound: t.bound,
		}
	}
	return s.called[address]
}

func (s *scope) variable(name string, decl *Block) cty.Value {
	v, isGiven := s.given(name, decl)
	nullable := decl.Attr("nullable")
	takesNull := nullable == nil || !s.view.budget.constant(nullable.Expr).RawEquals(cty.False)
	if !isGiven || v.IsNull() && !takesNull {
		fallback := decl.Attr("default")
		if fallback == nil {
			return s.markIfSensitive(decl, cty.DynamicVal)
		}
		v = s.view.budget.constant(fallback.Expr)
	}
	return s.markIfSensitive(decl, s.convert(v, decl.Attr("type")))
}

// given returns what the caller passes for a variable, or the run for a root's.
// It returns false if the default applies.
func (s *scope) given(name string, decl *Block) (cty.Value, bool) {
	if s.caller != nil {
		arg := s.module.Call.Attr(name)
		if arg == nil {
			return cty.NilVal, false
		}
		return s.caller.eval(arg.Expr, s.bound), true
	}
	if s.view.run == nil {
		return cty.DynamicVal, true
	}
	switch value, isGiven := s.view.run.Variables.given[name]; {
	case isGiven && s.view.useSupplied:
		return value.value(decl, s.view.budget), true
	case !isGiven && s.view.defaults:
		return cty.NilVal, false
	}
	return cty.DynamicVal, true
}

// convert applies a variable's type, which may be nil.
func (s *scope) convert(v cty.Value, constraint *hcl.Attribute) cty.Value {
	if constraint == nil {
		return v
	}
	want, defaults, diags := typeexpr.TypeConstraintWithDefaults(constraint.Expr)
	if diags.HasErrors() {
		return cty.DynamicVal
	}
	if want.IsListType() || want.IsSetType() {
		v = asList(v)
	}
	v = s.view.budget.admit(v, toConvert, constraint.Range)
	if defaults != nil {
		v = s.view.budget.admit(defaults.Apply(v), toHold, constraint.Range)
	}
	v, err := convert.Convert(v, want)
	if err != nil {
		return cty.DynamicVal
	}
	return v
}

// markIfSensitive heeds the sensitive argument of a variable or an output. What
// holds in every run is never shown, so it gets no marks.
func (s *scope) markIfSensitive(decl *Block, v cty.Value) cty.Value {
	flag := decl.Attr("sensitive")
	if s.view.run == nil || flag == nil || s.view.budget.constant(flag.Expr).RawEquals(cty.False) {
		return v
	}
	return v.Mark(sensitiveMark{})
}
