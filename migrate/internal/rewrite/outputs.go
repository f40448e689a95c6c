package rewrite

import (
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
)

// standIn is an attribute's value in [path.outputs]. It has mixed case, so that lower() and upper() both change it.
func standIn(attribute string) cty.Value { return cty.StringVal("\x00Group's " + attribute) }

// outputs returns the root module's references to the NSG's id, name and resource_group_name, for each of the three
// that the modules' outputs pass up. It evaluates the outputs with stand-in values, and looks where those come out.
func (p path) outputs() map[string]string {
	attributes := map[string]cty.Value{}
	for _, name := range []string{"id", "name", "resource_group_name"} {
		attributes[name] = standIn(name)
	}
	value := cty.ObjectVal(attributes)
	for _, l := range slices.Backward(p[1:]) {
		value = l.moduleValue(value)
	}

	references := map[string]string{}
	_ = cty.Walk(value, func(at cty.Path, v cty.Value) (bool, error) {
		for name, standIn := range attributes {
			if !v.RawEquals(standIn) {
				continue
			}
			reference := p[0].instance() + traversalText(at)
			if references[name] == "" || len(reference) < len(references[name]) {
				references[name] = reference
			}
		}
		// A position in a list depends on the other instances, which we do not know.
		return v.Type().IsObjectType() || v.Type().IsMapType(), nil
	})
	return references
}

// moduleValue returns the outputs of the level's module, given the value of the level's instance.
func (l level) moduleValue(instance cty.Value) cty.Value {
	block := instance
	switch {
	case l.isKeyedByString(): // the empty key keeps "the first instance" from passing for this one
		block = cty.ObjectVal(map[string]cty.Value{"": cty.DynamicVal, l.key.AsString(): instance})
	case l.isRepeated():
		position, _ := l.key.AsBigFloat().Int64()
		before := slices.Repeat([]cty.Value{cty.DynamicVal}, int(min(position, maxInstances)))
		block = cty.TupleVal(append(before, instance))
	}
	root, name, _ := strings.Cut(l.reference, ".")
	bound := map[string]cty.Value{root: cty.ObjectVal(map[string]cty.Value{name: block})}

	outputs := map[string]cty.Value{}
	for name, output := range l.module.Outputs {
		if value := output.Expr("value"); value != nil && !l.module.IsSensitive(output) {
			outputs[name] = l.module.EvalWith(value, bound)
		}
	}
	return cty.ObjectVal(outputs)
}
