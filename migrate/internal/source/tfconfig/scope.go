package tfconfig

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
)

// bindings are the variables of the loops around an expression: each, count, or the iterator of a dynamic block.
type bindings = map[string]cty.Value

// scope is one instance of a module, and caches the values in it.
type scope struct {
	view   *View
	module *Module
	// address has its instance keys. The root's is empty.
	address string
	// open is as in [Instance].
	open bool
	// caller is the scope of the module block, and bound holds each or count there.
	caller *scope
	bound  bindings

	values     map[reference]cty.Value
	expansions map[*Block]expansion
	called     map[string]*scope // by address
}

// reference is the start of a traversal, such as local.x. For data.a.b, the member is b.
// For a module, the member is the one output that is needed, or "" for all of them.
type reference struct{ root, name, member string }

// outputRoot is the root of the references under which a scope caches its module's outputs. It is no valid name.
const outputRoot = "(output)"

// eval never fails: an expression that is nil or cannot be evaluated is unknown.
func (s *scope) eval(expr hcl.Expression, bound bindings) cty.Value {
	if expr == nil {
		return cty.DynamicVal
	}
	ctx := &hcl.EvalContext{Variables: bound, Functions: s.view.functions}
	return meter{s.view.budget, s}.evaluate(native(expr), ctx)
}

// traverse evaluates a reference. A loop's variable in ctx hides the names of the scope, which may be nil.
func (s *scope) traverse(t hcl.Traversal, ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	for inner := ctx; inner != nil; inner = inner.Parent() {
		if v, isBound := inner.Variables[t.RootName()]; isBound {
			return t[1:].TraverseRel(v)
		}
	}
	ref := reference{root: t.RootName(), name: step(t, 1)}
	switch {
	case s == nil:
		return t.TraverseAbs(ctx) // which reports the unknown name
	case ref.name == "", ref.root == "data" && step(t, 2) == "":
		return cty.DynamicVal, nil
	case ref.root == "data":
		ref.member = step(t, 2)
		return t[3:].TraverseRel(s.value(ref))
	case ref.root == "module":
		// The module's other outputs may depend on the very expression that is being evaluated.
		ref.member = step(t, 2)
		if call := s.module.calls[ref.name]; call != nil && call.Repeated() {
			ref.member = step(t, 3) // after the instance key
		}
	}
	return t[2:].TraverseRel(s.value(ref))
}

func (s *scope) value(ref reference) cty.Value {
	if v, ok := s.values[ref]; ok {
		return v
	}
	if s.values == nil {
		s.values = map[reference]cty.Value{}
	}
	s.values[ref] = cty.DynamicVal // a value that refers to itself is unknown
	s.values[ref] = s.resolve(ref)
	return s.values[ref]
}

func (s *scope) resolve(ref reference) cty.Value {
	m := s.module
	switch ref.root {
	case "local":
		return s.eval(expression(m.Locals[ref.name]), nil)
	case "var":
		if decl := m.Variables[ref.name]; decl != nil {
			return s.markIfSensitive(decl, s.variable(ref.name, decl))
		}
	case "module":
		if call := m.calls[ref.name]; call != nil && call.Module != nil {
			return s.outputs(call, ref.member)
		}
	case outputRoot:
		return s.markIfSensitive(m.Outputs[ref.name], s.eval(m.Outputs[ref.name].Expr("value"), nil))
	case "path": // relative to the root module's folder, where Terraform runs
		if ref.name == "root" {
			return cty.StringVal(".")
		}
		if dir, err := filepath.Rel(m.config.Root.Dir, m.Dir); err == nil && ref.name == "module" {
			return cty.StringVal(filepath.ToSlash(dir))
		}
	case "terraform", "tofu":
		if run := s.view.run; ref.name == "workspace" && run != nil && run.Workspace != "" {
			return cty.StringVal(run.Workspace)
		}
	case "data":
		return s.resource(m.DataSource(ref.name, ref.member), ref.name, "data."+ref.name+"."+ref.member)
	default:
		if r := m.Resource(ref.root, ref.name); r != nil {
			return s.resource(&r.Block, r.Type, r.Type+"."+r.Name)
		}
	}
	return cty.DynamicVal
}

// outputs evaluates a called module with only one of its outputs, or with all of them if wanted is "".
func (s *scope) outputs(call *Call, wanted string) cty.Value {
	names := []string{wanted}
	if wanted == "" {
		names = slices.Sorted(maps.Keys(call.Module.Outputs))
	}
	return s.allInstances(&call.Block, func(t turn) cty.Value {
		values := map[string]cty.Value{}
		for _, name := range names {
			values[name] = s.call(call, t).value(reference{root: outputRoot, name: name})
		}
		return cty.ObjectVal(values)
	})
}

// namedResources has every attribute of the types that a rule takes its NSG's name and resource group from.
// A reference to a missing attribute would be an error, and try() would wrongly go on to its next argument.
var namedResources = map[string][]string{
	GroupType:         {"id", "name", "resource_group_name", "location", "tags", "security_rule", "timeouts"},
	ResourceGroupType: {"id", "name", "location", "tags", "managed_by", "timeouts"},
}

// resource evaluates a reference to a resource or a data source, whose block may be nil. All that is known
// are the names of the [namedResources], and the ids and names of what the state has.
func (s *scope) resource(b *Block, resourceType, address string) cty.Value {
	run := s.view.run
	attributes := namedResources[resourceType]
	if b == nil || run == nil || attributes == nil && !run.hasObjects[JoinAddress(s.module.Address, address)] {
		return cty.DynamicVal
	}
	return s.allInstances(b, func(t turn) cty.Value {
		in := s.instance(b, address, t)
		id, isApplied := run.nsgs[in.Address]
		object := run.objects[in.Address]
		switch {
		case attributes == nil && object.ID == "":
			return cty.DynamicVal
		case attributes == nil:
			known := bindings{"id": cty.StringVal(object.ID)}
			if object.Name != "" {
				known["name"] = cty.StringVal(object.Name)
			}
			return partlyKnown(object.Attributes, known)
		case !isApplied:
			return partlyKnown(attributes, in.Arguments("name", "resource_group_name").AsValueMap())
		}
		known := bindings{"name": cty.StringVal(id.Name), "resource_group_name": cty.StringVal(id.ResourceGroup)}
		if id.Subscription != "" {
			known["id"] = cty.StringVal(id.String())
		}
		return partlyKnown(attributes, known)
	})
}

// partlyKnown returns an object with the known values, in which each other attribute is unknown.
func partlyKnown(attributes []string, known map[string]cty.Value) cty.Value {
	values := make(map[string]cty.Value, len(attributes))
	for _, name := range attributes {
		values[name] = cty.DynamicVal
	}
	maps.Copy(values, known)
	return cty.ObjectVal(values)
}

// allInstances returns what a reference to a whole block gives: its one instance,
// a tuple of instances under count, or an object of them under for_each.
func (s *scope) allInstances(b *Block, valueOf func(turn) cty.Value) cty.Value {
	instances := s.expand(b)
	switch {
	case instances.open:
		return cty.DynamicVal
	case b.Attr("count") != nil:
		return cty.TupleVal(lists.Map(instances.turns, valueOf))
	case b.Attr("for_each") == nil:
		return valueOf(instances.turns[0])
	}
	byKey := map[string]cty.Value{}
	for _, t := range instances.turns {
		key, ok := AsString(t.bound["each"].GetAttr("key"))
		if !ok {
			return cty.DynamicVal
		}
		byKey[key] = valueOf(t)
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

// variable evaluates a variable, with its default and its type.
func (s *scope) variable(name string, decl *Block) cty.Value {
	limits := s.view.budget
	v, isGiven := s.given(name, decl)
	if !isGiven || v.IsNull() && limits.constant(decl.Expr("nullable")).RawEquals(cty.False) {
		v = limits.constant(decl.Expr("default"))
	}
	constraint := decl.Expr("type")
	if constraint == nil {
		return v
	}
	want, defaults, diags := typeexpr.TypeConstraintWithDefaults(constraint)
	if diags.HasErrors() {
		return cty.DynamicVal
	}
	if want.IsListType() || want.IsSetType() {
		v = asList(v)
	}
	v = limits.admit(v, toConvert, constraint.Range())
	if defaults != nil {
		v = limits.admit(defaults.Apply(v), limits.toKeep, constraint.Range())
	}
	v, err := convert.Convert(v, want)
	if err != nil {
		return cty.DynamicVal
	}
	return v
}

// given returns what the module's call passes for a variable, or what the run gives to a root variable.
// It returns false if the default applies.
func (s *scope) given(name string, decl *Block) (cty.Value, bool) {
	if s.caller != nil {
		passed := s.module.Call.Expr(name)
		return s.caller.eval(passed, s.bound), passed != nil
	}
	if s.view.run == nil {
		return cty.DynamicVal, true
	}
	value, isGiven := s.view.run.Variables.given[name]
	if isGiven && s.view.useSupplied {
		return value.value(decl, s.view.budget), true
	}
	return cty.DynamicVal, isGiven || !s.view.useDefaults
}

// markIfSensitive heeds the sensitive argument of a variable or an output, whose block may be nil.
// The results of [Module.Eval] are never shown to the user, so they get no marks.
func (s *scope) markIfSensitive(decl *Block, v cty.Value) cty.Value {
	flag := decl.Expr("sensitive")
	if s.view.run == nil || flag == nil || s.view.budget.constant(flag).RawEquals(cty.False) {
		return v
	}
	return v.Mark(sensitiveMark{})
}
