package rewrite

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// Each instance of a module with count or for_each needs its own import. An extra key is harmless, because a
// workspace skips an instance that it lacks. So we use every key that the code can produce. If the code does not
// determine the keys, we use every key found in --target, the variables or a state.

// maxInstances limits the number of import blocks that are written for one count.
const maxInstances = 1000

// routes returns a path to each instance of a module. If a call on the way has unknown keys, it returns that call.
func (w *rewriter) routes(m *tfconfig.Module) (routes []path, open *tfconfig.Call) {
	if m.Call == nil {
		return []path{nil}, nil
	}
	above, open := w.routes(m.Call.Parent)
	if open != nil {
		return nil, open
	}
	keys, known := w.instanceKeys(m.Call)
	if !known {
		return nil, m.Call
	}
	for _, route := range above {
		for _, key := range keys {
			call := level{module: m.Call.Parent, block: &m.Call.Block, reference: "module." + m.Call.Name, key: key}
			routes = append(routes, append(slices.Clone(route), call))
		}
	}
	return routes, nil
}

// instanceKeys returns the keys of a call's instances. A call without count or for_each has the key cty.NilVal.
func (w *rewriter) instanceKeys(c *tfconfig.Call) (keys []cty.Value, known bool) {
	if !c.Repeated() {
		return []cty.Value{cty.NilVal}, true
	}
	if keys, known := writtenKeys(c); known {
		return lists.UniqueBy(keys, indexText), true
	}
	fromState, stateErr := w.state()
	for _, address := range slices.Concat(w.Targets, w.moduleInstances(), fromState) {
		if !tfconfig.IsWithin(tfconfig.StripKeys(address), c.Address()) {
			continue
		}
		key := tfconfig.ParseKey(tfconfig.InstanceKeys(address)[c.Address()])
		if key != cty.NilVal && (key.Type() == cty.Number) == (c.Attr("count") != nil) {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 && stateErr != nil {
		return nil, false
	}
	w.assumedKeys[c] = lists.UniqueBy(keys, indexText)
	return w.assumedKeys[c], true
}

// writtenKeys returns every key that a call's count or for_each can produce. It takes both branches of a
// conditional and ignores a for expression's filter, so it can find the keys even where the value is unknown.
func writtenKeys(c *tfconfig.Call) (keys []cty.Value, known bool) {
	m := c.Parent
	pending := []hcl.Expression{c.Repetition()}
	for i := 0; i < len(pending); i++ {
		if more, known := keysIn(m.Eval(pending[i])); known {
			keys = append(keys, more...)
			continue
		}
		parts := keySources(m, pending[i])
		if len(parts) == 0 {
			return nil, false
		}
		pending = append(pending, lists.Without(parts, pending...)...)
	}
	return keys, len(keys) > 0 || len(pending) == 1 // a cycle of locals gives no key
}

// keysIn returns the instance keys that a count or a for_each has with this value.
func keysIn(v cty.Value) (keys []cty.Value, known bool) {
	switch {
	case !v.IsKnown() || v.IsNull():
		return nil, false
	case v.Type() == cty.Number:
		count, _ := v.AsBigFloat().Int64()
		for i := range min(count, maxInstances+1) {
			keys = append(keys, cty.NumberIntVal(i))
		}
		return keys, count <= maxInstances
	case !v.CanIterateElements():
		return nil, false
	}
	for key := range v.Elements() {
		keys = append(keys, key)
	}
	return keys, cty.TupleVal(keys).IsWhollyKnown()
}

// keySources returns simpler expressions that together have all the keys of e. It returns nil if it finds none.
func keySources(m *tfconfig.Module, e hcl.Expression) []hcl.Expression {
	switch e := e.(type) {
	case *hclsyntax.FunctionCallExpr:
		if (e.Name == "merge" || e.Name == "tomap") && !e.ExpandFinal {
			return lists.Map(e.Args, func(arg hclsyntax.Expression) hcl.Expression { return arg })
		}
	case *hclsyntax.ForExpr:
		if isReferenceTo(e.KeyExpr, e.KeyVar) && m.ShapeOf(e.CollExpr) == tfconfig.MapShape {
			return []hcl.Expression{e.CollExpr}
		}
		if e.CondExpr != nil && e.KeyExpr != nil {
			unfiltered := *e
			unfiltered.CondExpr = nil
			unfiltered.Group = true        // without the filter, two elements may have the same key
			unfiltered.ValExpr = e.KeyExpr // the value may fail for an element that the filter drops
			return []hcl.Expression{&unfiltered}
		}
	}
	definitions := lists.Map(m.OwnDefinitions(e), func(d tfconfig.Definition) hcl.Expression { return d.Expr })
	return lists.Without(definitions, e)
}

// stepsToName returns advice on how to supply the instance keys of a call. It suggests no flag that is already set.
func (w *rewriter) stepsToName(c *tfconfig.Call) string {
	key := `["KEY"]`
	if c.Attr("count") != nil {
		key = "[0]"
	}
	var cause string
	if _, err := w.state(); err != nil {
		cause = "The state was not read: " + strings.TrimSuffix(err.Error(), ".") + ". "
	}
	unknown := w.run.UnknownInCall(c)
	if unknown != nil {
		cause += fmt.Sprintf("The value of %s at %s:%d is not known. ", unknown.Text, unknown.File, unknown.Line)
	}
	steps := "Run `nsgtidy migrate --write` with "
	switch {
	case unknown != nil && !unknown.IsVariable: // no variable would help
	case !w.Run.Complete:
		steps += "the --var-file that you apply with, or with "
	case unknown != nil:
		steps = "Add that value to the variable file, or run this command with "
	default:
		steps = "Run this command for each other environment too, or run it with "
	}
	return cause + steps + "--target " + shellescape.Quote(c.Address()+key) + " for each instance."
}

func (w *rewriter) noteAssumedInstances() {
	for _, m := range w.config.Modules[1:] {
		if keys, isAssumed := w.assumedKeys[m.Call]; isAssumed {
			known := cmp.Or(strings.Join(lists.Map(keys, indexText), ", "), "none")
			w.report(positionOf(&m.Call.Block), instancesAssumed.New(
				"The instances of "+m.Address+" can differ between runs. The known instances get imports: "+known+".",
				"If a plan has rules to add, do not apply it. "+w.stepsToName(m.Call)))
		}
	}
}
