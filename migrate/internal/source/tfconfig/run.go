package tfconfig

import (
	"cmp"
	"context"
	"maps"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Run is what one plan or apply of a configuration is given.
type Run struct {
	// Workspace is empty if it is not known.
	Workspace string
	Variables Variables
	// Complete is set if the user has said which variables the apply has, as an environment
	// or a --var-file does. Any other root variable then has its default.
	Complete bool
}

// Evaluation is a configuration in one run. It is not safe for concurrent use.
//
// Each view assumes more than the view before it. So the first view that knows a value tells how sure the value is.
type Evaluation struct {
	// Certain knows what follows from constants, files and a plan's variables.
	Certain *View
	// Supplied also knows the root variables that we were given, and in a complete run
	// the defaults. The apply may have had other values.
	Supplied *View
	// Defaulted also takes the defaults of the other root variables.
	Defaulted *View
}

// View evaluates a configuration with some of its root variables known.
type View struct {
	root      *moduleScope
	budget    *budget
	functions map[string]function.Function
	// run is nil in the view behind [Module.Eval], which knows only what is the same in every run.
	run                      *runState
	useSupplied, useDefaults bool
	// instances caches the instances of each module.
	instances map[*Module][]*moduleScope
}

// runState is a run with what its state shows.
type runState struct {
	Run
	Applied
	// hasObjects holds the addresses of the objects' blocks.
	hasObjects map[string]bool
}

// Applied is what expressions may learn from a state, by the address of each instance.
type Applied struct {
	NSGs    map[string]nsg.ID
	Objects map[string]Identity
}

// Identity holds the id and the name of a resource or data source in a state. No refresh can change them.
type Identity struct {
	ID, Name string
	// Attributes names all its attributes. Only id and name are known.
	Attributes []string
}

// Evaluate prepares the evaluation of a run. applied is nil without a state.
// Every value is unknown once the context has ended.
func (c *Config) Evaluate(ctx context.Context, run Run, applied *Applied) Evaluation {
	if c.Backend != nil && c.Backend.Type == "remote" {
		run.Workspace = "" // terraform.workspace depends on where the apply runs
	}
	limits := newBudget(ctx)
	state := &runState{Run: run, Applied: *cmp.Or(applied, &Applied{}), hasObjects: map[string]bool{}}
	for address := range state.Objects {
		state.hasObjects[StripKeys(address)] = true
	}
	view := func(useSupplied, useDefaults bool) *View {
		v := c.newView(limits)
		v.run = state
		v.useSupplied = useSupplied
		v.useDefaults = useDefaults
		maps.Copy(v.functions, markFunctions)
		return v
	}
	e := Evaluation{Supplied: view(true, false), Defaulted: view(true, true)}
	// A variable file that could not be read may replace any default.
	complete := run.Complete && len(run.Variables.Notes) == 0
	if complete {
		e.Supplied = e.Defaulted
	}
	e.Certain = e.Supplied
	if (complete || len(run.Variables.given) > 0) && !run.Variables.planned {
		e.Certain = view(false, false)
	}
	return e
}

func (c *Config) newView(b *budget) *View {
	v := &View{budget: b, functions: maps.Clone(functions), instances: map[*Module][]*moduleScope{}}
	v.root = &moduleScope{view: v, module: c.Root}
	if c.openFolder != nil {
		maps.Copy(v.functions, c.fileFunctions(b))
	}
	return v
}

// Unevaluated tells the user where a limit has been met so far.
func (e Evaluation) Unevaluated() []string { return e.Supplied.budget.notes }

// Variable returns a root variable. It is unknown if any part of it is sensitive.
func (v *View) Variable(name string) cty.Value {
	to := Definition{Module: v.root.module}.Resolve([]string{"var", name})
	if value := v.root.value(to); !value.ContainsMarked() {
		return value
	}
	return cty.DynamicVal
}

// Eval returns what expr is in every run of the configuration. Whatever can differ between runs is unknown:
// resources, data sources, each and count, and the root's variables, whose defaults any run may replace.
// A called module's variables follow from its call. A nil expression is unknown, and so is
// every expression once the context that the configuration was read with has ended.
func (m *Module) Eval(expr hcl.Expression) cty.Value { return m.EvalWith(expr, nil) }

// EvalWith is [Module.Eval] with given values for some names, such as a loop's variables.
func (m *Module) EvalWith(expr hcl.Expression, bound map[string]cty.Value) cty.Value {
	m.config.mu.Lock()
	defer m.config.mu.Unlock()
	return m.everyRun.eval(expr, bound)
}

// Unevaluated tells the user where [Module.Eval] has met a limit so far.
func (c *Config) Unevaluated() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.Root.everyRun.view.budget.notes
}

// String returns an argument's value if that is the same string in every run. The argument may be nil.
func (m *Module) String(a *hcl.Attribute) (string, bool) { return AsString(m.Eval(expression(a))) }

// IsSensitive reports whether a variable or an output is declared sensitive. The block may be nil.
func (m *Module) IsSensitive(b *Block) bool { return m.Eval(b.Expr("sensitive")).RawEquals(cty.True) }

// isEmpty reports whether a for_each, which may be nil, has no elements in any run.
func (m *Module) isEmpty(forEach hcl.Expression) bool {
	v := m.Eval(forEach)
	return isCollection(v) && v.LengthInt() == 0
}

// Disabled reports whether the resource has no instance in any run, by its own count or for_each or by a module call's.
func (r *Resource) Disabled() bool { return r.Module.disables(&r.Block) }

func (m *Module) disables(b *Block) bool {
	return m.Eval(b.Expr("count")).RawEquals(cty.Zero) || m.isEmpty(b.Expr("for_each")) ||
		m.Call != nil && m.Call.Parent.disables(&m.Call.Block)
}
