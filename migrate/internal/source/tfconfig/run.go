package tfconfig

import (
	"context"
	"maps"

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
// To learn how sure a value is, ask each view in turn: the first that knows it
// says what it rests on.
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
	root      *scope
	budget    *budget
	functions map[string]function.Function
	// run is nil for the view of what holds in every run.
	run                   *Run
	useSupplied, defaults bool
	// applied holds the ids of the state's groups, by the address of their instance.
	applied map[string]nsg.ID
	// objects holds those of [Evaluation.KnowObjects], and hasObjects the addresses of their blocks.
	objects    map[string]Object
	hasObjects map[string]bool
	// instances caches the instances of each module.
	instances map[*Module][]*scope
}

// Evaluate prepares the evaluation of a run, whose state has these groups by the
// address of their instance. All is unknown once the context has ended.
func (c *Config) Evaluate(ctx context.Context, run Run, applied map[string]nsg.ID) Evaluation {
	if c.Backend != nil && c.Backend.Type == "remote" {
		run.Workspace = "" // terraform.workspace depends on where the apply runs
	}
	b := &budget{ctx: ctx}
	view := func(useSupplied, defaults bool) *View {
		v := c.newView(b)
		v.run = &run
		v.applied = applied
		v.useSupplied = useSupplied
		v.defaults = defaults
		maps.Copy(v.functions, markFunctions)
		return v
	}
	e := Evaluation{Supplied: view(true, false), Defaulted: view(true, true)}
	// A file of values that could not be read may replace any default.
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
	v := &View{budget: b, functions: maps.Clone(functions), instances: map[*Module][]*scope{}}
	v.root = &scope{view: v, module: c.Root}
	if c.openFolder != nil {
		maps.Copy(v.functions, c.fileFunctions(b))
	}
	return v
}

// Unevaluated tells the user where a limit was met, so far.
func (e Evaluation) Unevaluated() []string { return e.Supplied.budget.notes() }

// sensitiveMark is the only mark that an evaluated value can have. What holds in
// every run has none.
type sensitiveMark struct{}

var markFunctions = map[string]function.Function{
	"sensitive": markFunc(func(v cty.Value) cty.Value { return v.Mark(sensitiveMark{}) }),
	"nonsensitive": markFunc(func(v cty.Value) cty.Value {
		v, _ = v.Unmark()
		return v
	}),
}

func markFunc(change func(cty.Value) cty.Value) function.Function {
	return function.New(&function.Spec{
		Params: []function.Parameter{{
			Type: cty.DynamicPseudoType, AllowMarked: true, AllowNull: true, AllowUnknown: true, AllowDynamicType: true,
		}},
		Type: func(args []cty.Value) (cty.Type, error) { return args[0].Type(), nil },
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) { return change(args[0]), nil },
	})
}

// Variable returns a root variable. It is unknown if any of it is sensitive.
func (v *View) Variable(name string) cty.Value {
	if value := v.root.value(reference{root: "var", name: name}); !value.ContainsMarked() {
		return value
	}
	return cty.DynamicVal
}

// ModuleInstances returns the address of each instance of a called module whose
// keys are known.
func (v *View) ModuleInstances() []string {
	var addresses []string
	for _, m := range v.root.module.config.Modules[1:] {
		for _, s := range v.moduleInstances(m) {
			if !s.open {
				addresses = append(addresses, s.address)
			}
		}
	}
	return addresses
}
