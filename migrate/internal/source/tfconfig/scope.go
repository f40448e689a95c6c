package tfconfig

import (
	"maps"
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
)

// bindings are the variables of the loops around an expression: each, count, or the iterator of a dynamic block.
type bindings = map[string]cty.Value

// moduleScope is one instance of a module, and caches the values in it.
type moduleScope struct {
	view   *View
	module *Module
	// address includes instance keys. It is empty for the root module.
	address string
	// open is set if the scope represents an unknown number of instances. See [Instance.Open].
	open bool
	// caller is the scope that holds the module block. bound holds that block's each or count.
	caller *moduleScope
	bound  bindings

	values     map[valueKey]cty.Value
	expansions map[*Block]expansion
	called     map[string]*moduleScope // by address
}

// valueKey names a cached value. For a module, output is the one output that is needed, or "" for all of them.
type valueKey struct{ root, name, output string }

// eval returns the value of expr. The value is unknown if expr is nil or cannot be evaluated.
func (s *moduleScope) eval(expr hcl.Expression, bound bindings) cty.Value {
	if expr == nil {
		return cty.DynamicVal
	}
	ctx := &hcl.EvalContext{Variables: bound, Functions: s.view.functions}
	return meter{s.view.budget, s}.evaluate(native(expr), ctx)
}

// reference returns a function that evaluates a reference. Loop variables shadow the names in s, which may be nil.
func (s *moduleScope) reference(t hcl.Traversal) func(*hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	var to *Referent // resolved only once, since a loop evaluates the reference for each element
	return func(ctx *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
		for inner := ctx; inner != nil; inner = inner.Parent() {
			if v, isBound := inner.Variables[t.RootName()]; isBound {
				return t[1:].TraverseRel(v)
			}
		}
		if s == nil {
			return t.TraverseAbs(ctx) // which reports the unknown name
		}
		if to == nil {
			to = new(Definition{Module: s.module}.Resolve(Steps(t)))
		}
		return t[len(t)-len(to.rest):].TraverseRel(s.value(*to))
	}
}

func (s *moduleScope) value(to Referent) cty.Value {
	key := valueKey{root: to.Root, name: to.Name}
	if to.Call != nil {
		key.output, _ = to.member()
	}
	if v, ok := s.values[key]; ok {
		return v
	}
	if s.values == nil {
		s.values = map[valueKey]cty.Value{}
	}
	s.values[key] = cty.DynamicVal // a value that refers to itself is unknown
	s.values[key] = s.compute(to)
	return s.values[key]
}

func (s *moduleScope) compute(to Referent) cty.Value {
	m := s.module
	switch to.Root {
	case "local", outputRoot:
		value, _ := to.Value()
		return s.markIfSensitive(to.Block, s.eval(value.Expr, nil))
	case "var":
		if to.Block != nil {
			return s.markIfSensitive(to.Block, s.variable(to))
		}
	case "module":
		if to.Call != nil && to.Call.Module != nil {
			return s.calledModule(to)
		}
	case "path": // relative to the root module's folder, where Terraform runs
		if to.Name == "root" {
			return cty.StringVal(".")
		}
		if dir, err := filepath.Rel(m.config.Root.Dir, m.Dir); err == nil && to.Name == "module" {
			return cty.StringVal(filepath.ToSlash(dir))
		}
	case "terraform", "tofu":
		if run := s.view.run; to.Name == "workspace" && run != nil && run.Workspace != "" {
			return cty.StringVal(run.Workspace)
		}
	default:
		return s.resource(to)
	}
	return cty.DynamicVal
}

// calledModule evaluates only the outputs that a reference picks. The module's other outputs may depend on
// the very expression that is being evaluated.
func (s *moduleScope) calledModule(to Referent) cty.Value {
	outputs := to.outputs()
	return s.allInstances(to.Block, func(t turn) cty.Value {
		values := map[string]cty.Value{}
		for _, output := range outputs {
			values[output.Name] = s.call(to.Call, t).value(output)
		}
		return cty.ObjectVal(values)
	})
}

// namedResources lists the attributes of the types that supply a rule's NSG name and resource group. Each list
// must be complete, or a reference would fail and try() would wrongly use its next argument.
var namedResources = map[string][]string{
	GroupType:         {"id", "name", "resource_group_name", "location", "tags", "security_rule", "timeouts"},
	ResourceGroupType: {"id", "name", "location", "tags", "managed_by", "timeouts"},
}

// resource evaluates a reference to a resource or a data source. Only the names of the [namedResources], and the
// ids and names of objects in the state, are known.
func (s *moduleScope) resource(to Referent) cty.Value {
	run := s.view.run
	address := to.String()
	resourceType, _, _ := strings.Cut(strings.TrimPrefix(address, "data."), ".")
	attributes := namedResources[resourceType]
	if to.Block == nil || run == nil || attributes == nil && !run.hasObjects[to.address()] {
		return cty.DynamicVal
	}
	return s.allInstances(to.Block, func(t turn) cty.Value {
		in := s.instance(to.Block, address, t)
		id, isApplied := run.NSGs[in.Address]
		object := run.Objects[in.Address]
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

// allInstances returns the value of a reference to a whole block: its single instance, a tuple of instances for
// count, or an object of instances for for_each.
func (s *moduleScope) allInstances(b *Block, valueOf func(turn) cty.Value) cty.Value {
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
func (s *moduleScope) call(c *Call, t turn) *moduleScope {
	address := JoinAddress(s.address, "module."+c.Name+t.key)
	if s.called == nil {
		s.called = map[string]*moduleScope{}
	}
	if s.called[address] == nil {
		s.called[address] = &moduleScope{
			view: s.view, module: c.Module, address: address, open: s.open || t.open, caller: s, bound: t.bound,
		}
	}
	return s.called[address]
}

// variable evaluates a variable, with its default and its type.
func (s *moduleScope) variable(to Referent) cty.Value {
	decl := to.Block
	limits := s.view.budget
	v, isGiven := s.given(to)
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

// given returns the value that the module block passes for a variable, or the run's value for a root variable.
// It returns false if the default applies.
func (s *moduleScope) given(to Referent) (cty.Value, bool) {
	if s.caller != nil {
		passed := to.argument().Expr
		return s.caller.eval(passed, s.bound), passed != nil
	}
	if s.view.run == nil {
		return cty.DynamicVal, true
	}
	value, isGiven := s.view.run.Variables.given[to.Name]
	if isGiven && s.view.useSupplied {
		return value.value(to.Block, s.view.budget), true
	}
	return cty.DynamicVal, isGiven || !s.view.useDefaults
}

// markIfSensitive marks v if its variable or output is declared sensitive. decl may be nil. The results of
// [Module.Eval] are never shown to the user, so they get no marks.
func (s *moduleScope) markIfSensitive(decl *Block, v cty.Value) cty.Value {
	flag := decl.Expr("sensitive")
	if s.view.run == nil || flag == nil || s.view.budget.constant(flag).RawEquals(cty.False) {
		return v
	}
	return v.Mark(sensitiveMark{})
}
