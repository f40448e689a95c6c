package tfconfig

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// Eval returns what expr is in every run of the configuration. Whatever can
// differ between runs is unknown: resources, data sources, each and count, and
// the root's variables, whose defaults any run may replace. A called module's
// variables follow from its call.
//
// All is unknown once the context that the configuration was read with has ended.
func (m *Module) Eval(expr hcl.Expression) cty.Value { return m.EvalWith(expr, nil) }

// EvalWith is [Module.Eval] inside a loop, whose variables are given by name.
func (m *Module) EvalWith(expr hcl.Expression, bound map[string]cty.Value) cty.Value {
	m.config.mu.Lock()
	defer m.config.mu.Unlock()
	return m.everyRun.eval(expr, bound)
}

// Unevaluated tells the user where [Module.Eval] has met a limit so far.
func (c *Config) Unevaluated() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.Root.everyRun.view.budget.notes()
}

// String returns an argument's value if that is the same string in every run.
// The argument may be nil.
func (m *Module) String(a *hcl.Attribute) (string, bool) {
	if a == nil {
		return "", false
	}
	v := m.Eval(a.Expr)
	if !isString(v) {
		return "", false
	}
	return v.AsString(), true
}

func isString(v cty.Value) bool { return v.IsKnown() && !v.IsNull() && v.Type() == cty.String }

// step returns the name at one position of a traversal, or "".
func step(t hcl.Traversal, i int) string {
	if i >= len(t) {
		return ""
	}
	return StepName(t[i])
}

// StepName returns the name or the string key in a step of a traversal, or "".
func StepName(step hcl.Traverser) string {
	switch s := step.(type) {
	case hcl.TraverseRoot:
		return s.Name
	case hcl.TraverseAttr:
		return s.Name
	case hcl.TraverseIndex:
		if s.Key.Type() == cty.String {
			return s.Key.AsString()
		}
	}
	return ""
}

// isEmpty reports whether a for_each argument has no elements in any run.
func (m *Module) isEmpty(forEach *hcl.Attribute) bool {
	if forEach == nil {
		return false
	}
	v := m.Eval(forEach.Expr)
	return v.IsWhollyKnown() && !v.IsNull() && v.CanIterateElements() && v.LengthInt() == 0
}

// Disabled reports whether the resource provably has no instances, by its own
// count or for_each or by that of a module call above it.
func (r *Resource) Disabled() bool { return r.Module.disables(&r.Block) }

func (m *Module) disables(b *Block) bool {
	count := b.Attr("count")
	switch {
	case count != nil && m.Eval(count.Expr).RawEquals(cty.Zero), m.isEmpty(b.Attr("for_each")):
		return true
	case m.Call == nil:
		return false
	}
	return m.Call.Parent.disables(&m.Call.Block)
}
