package rewrite

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// maxInstances bounds the import blocks that one count can ask for.
const maxInstances = 1000

// writtenKeys works out every key that a module call's count or for_each can give. An extra key does no harm, so it
// takes both branches of a condition and ignores a filter. That finds the keys even where the value is unknown.
type writtenKeys struct {
	module  *tfconfig.Module
	isCount bool
	// reading holds the expressions being read, as locals may form a cycle.
	reading []hcl.Expression
}

func (in writtenKeys) keys(e hcl.Expression) (keys []cty.Value, known bool) {
	switch v := in.module.Eval(e); {
	case in.isCount && v.IsKnown() && !v.IsNull() && v.Type() == cty.Number:
		n, _ := v.AsBigFloat().Int64()
		for i := range min(n, maxInstances+1) {
			keys = append(keys, cty.NumberIntVal(i))
		}
		return keys, n <= maxInstances
	case !in.isCount && iterable(v):
		for key := range v.Elements() {
			keys = append(keys, key)
		}
		return keys, !slices.ContainsFunc(keys, func(key cty.Value) bool { return !key.IsWhollyKnown() })
	}
	e = in.module.Resolve(e)
	if slices.Contains(in.reading, e) {
		return nil, false
	}
	in.reading = append(slices.Clip(in.reading), e)
	switch e := e.(type) {
	case *hclsyntax.ConditionalExpr:
		return in.union(e.TrueResult, e.FalseResult)
	case *hclsyntax.FunctionCallExpr:
		if (e.Name == "merge" || e.Name == "tomap") && !e.ExpandFinal {
			return in.union(e.Args...)
		}
	case *hclsyntax.ObjectConsExpr:
		for _, item := range e.Items {
			key, ok := asString(in.module.Eval(item.KeyExpr))
			if !ok {
				return nil, false
			}
			keys = addKeys(keys, cty.StringVal(key))
		}
		return keys, true
	case *hclsyntax.ForExpr:
		return in.loopKeys(e)
	}
	return nil, false
}

func (in writtenKeys) union(exprs ...hclsyntax.Expression) (keys []cty.Value, known bool) {
	for _, e := range exprs {
		more, known := in.keys(e)
		if !known {
			return nil, false
		}
		keys = addKeys(keys, more...)
	}
	return keys, true
}

func (in writtenKeys) loopKeys(e *hclsyntax.ForExpr) (keys []cty.Value, known bool) {
	if e.KeyExpr == nil {
		return nil, false
	}
	if isReferenceTo(e.KeyExpr, e.KeyVar) && in.module.ShapeOf(e.CollExpr) == tfconfig.MapShape {
		return in.keys(e.CollExpr)
	}
	unfiltered := &loop{Loop: tfconfig.Loop{Collection: e.CollExpr, Key: e.KeyVar, Value: e.ValVar}}
	names, known := unfiltered.strings(in.module, e.KeyExpr)
	for _, name := range names {
		keys = addKeys(keys, cty.StringVal(name))
	}
	return keys, known
}

func addKeys(keys []cty.Value, more ...cty.Value) []cty.Value {
	for _, key := range more {
		if !slices.ContainsFunc(keys, key.RawEquals) {
			keys = append(keys, key)
		}
	}
	return keys
}
