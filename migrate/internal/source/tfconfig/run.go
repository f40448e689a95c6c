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

// Run holds the inputs of one Terraform plan or apply: its workspace and variables.
type Run struct {
	// Workspace is empty if it is not known.
	Workspace string
	Variables Variables
	// Complete is set if the user has named the apply's variable files, with --var-file or a configured environment.
	// Every root variable that is not in Variables then has its default.
	Complete bool
}

// Evaluation evaluates a configuration for one [Run]. It is not safe for concurrent use.
//
// Each view assumes more than the view before it, so the earlier the view that knows a value, the surer the value.
type Evaluation struct {
	// Certain uses only constants, files, and the variables recorded in a Terraform plan.
	Certain *View
	// Supplied also uses the run's variables and, if [Run.Complete] is set, the other root variables' defaults. The
	// real apply may have used other values.
	Supplied *View
	// Defaulted also uses the defaults of all remaining root variables.
	Defaulted *View
}

// View evaluates a configuration with some of its root variables known.
type View struct {
	root      *moduleScope
	budget    *budget
	functions map[string]function.Function
	// run is nil in the view that [Module.Eval] uses, which knows only the values that are the same in every run.
	run                      *runState
	useSupplied, useDefaults bool
	// instances caches the instances of each module.
	instances map[*Module][]*moduleScope
}

// runState combines a run's inputs with the values from its Terraform state.
type runState struct {
	Run
	Applied
	// hasObjects is the set of the addresses in Objects, without their instance keys.
	hasObjects map[string]bool
}

// Applied holds the values from a Terraform state that expressions may use, by instance address.
type Applied struct {
	NSGs    map[string]nsg.ID
	Objects map[string]Identity
}

// Identity holds the id and the name of a resource or data source in a state. No refresh can change them.
type Identity struct {
	ID, Name string
	// Attributes lists the names of all the object's attributes. Only id and name have known values.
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

// Unevaluated returns a note for the user if the evaluation so far has exceeded a size or work limit.
func (e Evaluation) Unevaluated() []string { return e.Supplied.budget.notes }

// Variable returns the value of a root variable. The value is unknown if any part of it is sensitive.
func (v *View) Variable(name string) cty.Value {
	to := Definition{Module: v.root.module}.Resolve([]string{"var", name})
	if value := v.root.value(to); !value.ContainsMarked() {
		return value
	}
	return cty.DynamicVal
}

// Eval returns the value that expr has in every run of the configuration. Anything that can differ between runs
// is unknown: resources, data sources, each, count, and root variables, since any run may replace a default. A
// called module's variables come from its module block. A nil expression is unknown, and so is every expression
// once the context that the configuration was read with is done.
func (m *Module) Eval(expr hcl.Expression) cty.Value { return m.EvalWith(expr, nil) }

// EvalWith is like [Module.Eval], but takes the values of some names, such as a loop's variables, from bound.
func (m *Module) EvalWith(expr hcl.Expression, bound map[string]cty.Value) cty.Value {
	m.config.mu.Lock()
	defer m.config.mu.Unlock()
	return m.everyRun.eval(expr, bound)
}

// Unevaluated returns a note for the user if any call of [Module.Eval] has exceeded a size or work limit.
func (c *Config) Unevaluated() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.Root.everyRun.view.budget.notes
}

// String returns an argument's value if that is the same string in every run. The argument may be nil.
func (m *Module) String(a *hcl.Attribute) (string, bool) { return AsString(m.Eval(expression(a))) }

// IsSensitive reports whether a variable or an output is declared sensitive. The block may be nil.
func (m *Module) IsSensitive(b *Block) bool { return m.Eval(b.Expr("sensitive")).RawEquals(cty.True) }

// isEmpty reports whether a for_each, which may be nil, is empty in every run.
func (m *Module) isEmpty(forEach hcl.Expression) bool {
	v := m.Eval(forEach)
	return isCollection(v) && v.LengthInt() == 0
}

// Disabled reports whether a count or for_each, on the resource or a module call above it, always yields nothing.
func (r *Resource) Disabled() bool { return r.Module.disables(&r.Block) }

func (m *Module) disables(b *Block) bool {
	return m.Eval(b.Expr("count")).RawEquals(cty.Zero) || m.isEmpty(b.Expr("for_each")) ||
		m.Call != nil && m.Call.Parent.disables(&m.Call.Block)
}
