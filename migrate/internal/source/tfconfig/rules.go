package tfconfig

import (
	"cmp"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// InlineRule is a rule in the block of an azurerm group.
type InlineRule struct {
	// Value is an object of its arguments, as [Instance.Arguments] gives them.
	Value cty.Value
	// Open is set if it stands for any number of rules, or for none.
	Open bool
	At   hcl.Range
}

// InlineRules evaluates the security_rule blocks of an azurerm group, or its
// attribute. The second result tells "security_rule = []" from having none.
func (in Instance) InlineRules() (rules []InlineRule, attribute bool) { return in.nested(ruleArgument) }

// Blocks evaluates the nested blocks of a type, or the attribute that stands for them, as a tuple
// of their arguments. It has an unknown element where their number is not known.
func (in Instance) Blocks(kind string) cty.Value {
	nested, _ := in.nested(kind)
	return cty.TupleVal(convertAll(nested, func(b InlineRule) cty.Value {
		if b.Open {
			return cty.DynamicVal
		}
		return b.Value
	}))
}

func (in Instance) nested(kind string) (rules []InlineRule, attribute bool) {
	if a := in.block.Attr(kind); a != nil {
		if v := in.scope.eval(a.Expr, in.bound); !v.IsNull() {
			return listedRules(v, a.Range), v.IsKnown()
		}
	}
	for _, b := range in.block.nestedBlocks(kind) {
		if b.Type == "dynamic" {
			rules = append(rules, in.dynamicRules(b)...)
		} else {
			rules = append(rules, InlineRule{Value: in.scope.object(b.Body, in.bound), At: b.DefRange})
		}
	}
	return rules, false
}

func listedRules(list cty.Value, at hcl.Range) []InlineRule {
	list, marks := list.Unmark()
	switch {
	case !list.IsKnown() || !list.CanIterateElements():
		return []InlineRule{{Value: cty.DynamicVal, Open: true, At: at}}
	case list.Type().IsObjectType(): // JSON may write one block without a list
		return []InlineRule{{Value: list.WithMarks(marks), At: at}}
	}
	return convertAll(list.AsValueSlice(), func(v cty.Value) InlineRule {
		return InlineRule{Value: v.WithMarks(marks), At: at}
	})
}

func (in Instance) dynamicRules(b *hcl.Block) []InlineRule {
	forEach := attribute(b.Body, "for_each")
	content := blocks(b.Body, "content")
	if forEach == nil {
		return []InlineRule{{Value: cty.DynamicVal, Open: true, At: b.DefRange}}
	}
	iterator := b.Labels[0]
	if a := attribute(b.Body, "iterator"); a != nil {
		iterator = cmp.Or(hcl.ExprAsKeyword(a.Expr), iterator)
	}
	rule := func(e element) InlineRule {
		if len(content) != 1 {
			return InlineRule{Value: cty.DynamicVal, At: b.DefRange}
		}
		bound := with(in.bound, iterator, cty.ObjectVal(bindings{"key": e.key, "value": e.value}))
		return InlineRule{Value: in.scope.object(content[0].Body, bound), At: b.DefRange}
	}
	if elements, known := in.scope.elements(forEach, in.bound); known {
		return convertAll(elements, rule)
	}
	// Its name may be known all the same, as with "for_each = var.on ? [1] : []".
	open := rule(element{cty.DynamicVal, cty.DynamicVal})
	open.Open = true
	return []InlineRule{open}
}

// object evaluates the arguments of a body, and passes over its blocks.
func (s *scope) object(body hcl.Body, bound bindings) cty.Value {
	attrs, diags := body.JustAttributes()
	if diags.HasErrors() && len(attrs) == 0 {
		return cty.DynamicVal
	}
	values := make(map[string]cty.Value, len(attrs))
	for name, a := range attrs {
		values[name] = s.eval(a.Expr, bound)
	}
	return cty.ObjectVal(values)
}
