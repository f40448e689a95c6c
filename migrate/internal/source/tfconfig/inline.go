package tfconfig

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
)

// RulesArgument is the name of the argument, or of the nested blocks, that hold an azurerm NSG's inline rules.
const RulesArgument = "security_rule"

// Inline summarizes the inline rules in an NSG's block, after overrides are applied.
type Inline struct {
	// Static counts the security_rule blocks.
	Static int
	// Dynamic counts the dynamic blocks that may produce rules. EmptyDynamic counts those that are empty in every run.
	Dynamic, EmptyDynamic int
	// Attribute is set by "security_rule = …", even "= []", unless that is null.
	// For azapi it is set if the body provably has securityRules.
	Attribute bool
	// Ignored is set if ignore_changes covers the rules, even if there are none.
	Ignored bool
}

// Present reports whether there are inline rules.
func (in Inline) Present() bool { return in.Static > 0 || in.Dynamic > 0 || in.Attribute }

// Inline describes the inline rules of an NSG's resource.
func (r *Resource) Inline() Inline {
	if r.Type != GroupType {
		return Inline{Attribute: r.bodyHasRules(), Ignored: r.IgnoresRules()}
	}
	in := Inline{Ignored: r.IgnoresRules()}
	for _, b := range r.nestedBlocks(RulesArgument) {
		switch {
		case b.Type != "dynamic":
			in.Static++
		case r.Module.isEmpty(expression(attribute(b.Body, "for_each"))):
			in.EmptyDynamic++
		default:
			in.Dynamic++
		}
	}
	in.Attribute = r.Attr(RulesArgument) != nil && !r.Module.Eval(r.Expr(RulesArgument)).IsNull()
	return in
}

// IgnoresRules reports whether ignore_changes covers the rules of an NSG's resource.
func (r *Resource) IgnoresRules() bool {
	if r.Type == GroupType {
		return r.Ignores(RulesArgument)
	}
	return r.Ignores("body", "properties", "securityRules")
}

// nestedBlocks returns the static and the dynamic blocks of a type. An override's blocks replace all earlier ones.
func (b *Block) nestedBlocks(kind string) hcl.Blocks {
	var last hcl.Blocks
	for _, p := range b.Parts {
		own := slices.DeleteFunc(blocks(p.Body, "dynamic", "type"), func(b *hcl.Block) bool {
			return b.Labels[0] != kind
		})
		if p.Syntax != nil { // in JSON, static blocks look like the attribute, and are read as the attribute
			own = append(blocks(p.Body, kind), own...)
		}
		if len(own) > 0 {
			last = own
		}
	}
	return last
}

// HasBlocks reports whether there are static or dynamic blocks of a type.
func (b *Block) HasBlocks(kind string) bool { return len(b.nestedBlocks(kind)) > 0 }

func (r *Resource) bodyHasRules() bool {
	v := r.Module.Eval(r.Expr("body"))
	for _, name := range []string{"properties", "securityRules"} {
		if !v.IsKnown() || v.IsNull() || !v.Type().IsObjectType() || !v.Type().HasAttribute(name) {
			return false
		}
		v = v.GetAttr(name)
	}
	return !v.IsNull()
}

// Ignores reports whether ignore_changes covers a whole attribute. An entry such as security_rule[0] does not count.
func (r *Resource) Ignores(path ...string) bool {
	ignored := false
	for _, p := range r.Parts {
		for _, lifecycle := range blocks(p.Body, "lifecycle") {
			a := attribute(lifecycle.Body, "ignore_changes")
			if a == nil {
				continue
			}
			if hcl.ExprAsKeyword(a.Expr) == "all" {
				return true // an override file cannot undo "all"
			}
			if entries, _ := hcl.ExprList(a.Expr); len(entries) > 0 {
				ignored = slices.ContainsFunc(entries, func(e hcl.Expression) bool { return ignoresPath(e, path) })
			}
		}
	}
	return ignored
}

// ignoresPath reports whether an entry of ignore_changes is the attribute at path, or holds that attribute.
func ignoresPath(entry hcl.Expression, path []string) bool {
	ref, _ := hcl.AbsTraversalForExpr(entry)
	steps := Steps(ref)
	text, isQuoted := Constant(entry) // Terraform 0.11 quoted the entries, and wrote "*" for all
	if isQuoted && ref == nil {
		steps = strings.Split(text, ".")
	}
	return text == "*" || len(steps) > 0 && len(steps) <= len(path) && slices.Equal(steps, path[:len(steps)])
}

// InlineRule is a rule in the block of an azurerm NSG.
type InlineRule struct {
	// Value is an object of the rule's arguments, in the form that [Instance.Arguments] returns.
	Value cty.Value
	// Open is set if the number of rules is unknown. This one InlineRule then represents zero or more rules.
	Open bool
	At   hcl.Range
}

// InlineRules evaluates the security_rule blocks, or the security_rule attribute, of an azurerm NSG. The second
// result distinguishes "security_rule = []" from an NSG that does not set security_rule.
func (in Instance) InlineRules() (rules []InlineRule, attribute bool) {
	return in.nested(RulesArgument)
}

// Blocks evaluates the nested blocks of a type, or the attribute of that name, to a tuple with an object for each
// block. The tuple has an unknown element where the number of blocks is not known.
func (in Instance) Blocks(kind string) cty.Value {
	nested, _ := in.nested(kind)
	return cty.TupleVal(lists.Map(nested, func(b InlineRule) cty.Value {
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
	rule := func(v cty.Value) InlineRule { return InlineRule{Value: v.WithMarks(marks), At: at} }
	switch {
	case !isCollection(list):
		return []InlineRule{{Value: cty.DynamicVal, Open: true, At: at}}
	case list.Type().IsObjectType(): // JSON may write one block without a list
		return []InlineRule{rule(list)}
	}
	return lists.Map(list.AsValueSlice(), rule)
}

func (in Instance) dynamicRules(b *hcl.Block) []InlineRule {
	iterator := b.Labels[0]
	if a := attribute(b.Body, "iterator"); a != nil {
		iterator = cmp.Or(hcl.ExprAsKeyword(a.Expr), iterator)
	}
	turns, known := in.scope.eachTurns(expression(attribute(b.Body, "for_each")), in.bound)
	if !known { // the rule's name may be known all the same, as with "for_each = var.on ? [1] : []"
		turns = []turn{eachTurn(cty.DynamicVal, cty.DynamicVal)}
	}
	content := blocks(b.Body, "content")
	return lists.Map(turns, func(t turn) InlineRule {
		rule := InlineRule{Value: cty.DynamicVal, Open: !known, At: b.DefRange}
		if len(content) == 1 {
			bound := bindings{}
			maps.Copy(bound, in.bound)
			bound[iterator] = t.bound["each"]
			rule.Value = in.scope.object(content[0].Body, bound)
		}
		return rule
	})
}

// object evaluates the arguments of a body, and ignores its nested blocks.
func (s *moduleScope) object(body hcl.Body, bound bindings) cty.Value {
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
