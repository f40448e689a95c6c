package rewrite

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// A loop's elements are often spelled out somewhere: in a local, in a for expression, or in a module's call. Their
// text shows what no value of a variable can change, and which line to blame.

// origin traces some fields of the rule, and what decides how many rules it gives, in one call of its module.
func (r *inlineRule) origin(use *tfconfig.Resource, fields ...string) tfconfig.Origin {
	var exprs []hcl.Expression
	for _, name := range fields {
		exprs = append(exprs, r.field(name))
	}
	if r.loop == nil {
		return use.Trace(nil, exprs...)
	}
	origin := use.Trace(&r.loop.Loop, exprs...)
	if r.loop.nullGuard != neverNull && origin.Sensitive == "" { // a guarded list is sensitive if any part of it is
		origin.Sensitive = use.Trace(nil, r.loop.Collection).Sensitive
	}
	return origin
}

// isEmptyInEveryElement reports whether a field takes a member that the module's own text leaves empty in all elements.
func (r *inlineRule) isEmptyInEveryElement(use *tfconfig.Resource, field string) bool {
	if r.loop == nil || !uses(r.field(field), r.loop.Value) {
		return false
	}
	definitions := r.origin(use, field).Definitions
	mayBeSet := func(d tfconfig.Definition) bool { return !isUnused(d.Expr) }
	return len(definitions) > 0 && !slices.ContainsFunc(definitions, mayBeSet)
}

// namedAt returns the places that give one of the rule's names. There is at least one.
func (r *inlineRule) namedAt(use *tfconfig.Resource, name string) (places []position) {
	for _, d := range r.origin(use, "name").Definitions {
		written, _ := asString(d.Module.Eval(d.Expr))
		if r.loop != nil && strings.EqualFold(written, name) {
			places = append(places, startOf(d.Expr.Range()))
		}
	}
	if len(places) == 0 {
		return []position{r.collectionAt(use.Module)}
	}
	return places
}

// collectionAt returns where a rule gets its collection: the outermost module call that passes it, or else the rule.
func (r *inlineRule) collectionAt(m *tfconfig.Module) position {
	at := r.at
	if r.loop == nil {
		return at
	}
	for _, passed := m.Variable(r.loop.Collection); passed != nil; _, passed = m.Variable(passed) {
		at = startOf(passed.Range())
		m = m.Call.Parent
	}
	return at
}
