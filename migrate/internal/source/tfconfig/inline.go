package tfconfig

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
)

const ruleArgument = "security_rule"

// Inline is what a group's block says about rules, once overrides are applied.
type Inline struct {
	// Static counts the security_rule blocks.
	Static int
	// Dynamic counts the dynamic blocks that may give rules, and EmptyDynamic
	// those that provably give none. The latter are as good as absent.
	Dynamic, EmptyDynamic int
	// Attribute is set by "security_rule = …", even "= []", unless that is null.
	// For azapi it is set if the body provably has securityRules.
	Attribute bool
	// Ignored is set if ignore_changes covers the rules, be there any or not.
	Ignored bool
}

// Present reports whether there are inline rules.
func (in Inline) Present() bool { return in.Static > 0 || in.Dynamic > 0 || in.Attribute }

// Inline describes the inline rules of a group's resource.
func (r *Resource) Inline() Inline {
	if r.Type != GroupType {
		return Inline{Attribute: r.bodyHasRules(), Ignored: r.IgnoresRules()}
	}
	in := Inline{Ignored: r.IgnoresRules()}
	for _, b := range r.nestedBlocks(ruleArgument) {
		switch {
		case b.Type != "dynamic":
			in.Static++
		case r.Module.isEmpty(attribute(b.Body, "for_each")):
			in.EmptyDynamic++
		default:
			in.Dynamic++
		}
	}
	if a := r.Attr(ruleArgument); a != nil {
		in.Attribute = !r.Module.Eval(a.Expr).IsNull()
	}
	return in
}

// IgnoresRules reports whether ignore_changes covers the rules of a group's resource.
func (r *Resource) IgnoresRules() bool {
	if r.Type == GroupType {
		return r.Ignores(ruleArgument)
	}
	return r.Ignores("body", "properties", "securityRules")
}

// nestedBlocks returns the static and the dynamic blocks of a type. Those of an
// override replace all the earlier ones.
func (b *Block) nestedBlocks(kind string) hcl.Blocks {
	var last hcl.Blocks
	for _, p := range b.Parts {
		own := slices.DeleteFunc(blocks(p.Body, "dynamic", "type"), func(b *hcl.Block) bool {
			return b.Labels[0] != kind
		})
		if p.Syntax != nil { // in JSON, static blocks look like the attribute, and pass for it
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
	body := r.Attr("body")
	if body == nil {
		return false
	}
	v := r.Module.Eval(body.Expr)
	for _, name := range []string{"properties", "securityRules"} {
		if !v.IsKnown() || v.IsNull() || !v.Type().IsObjectType() || !v.Type().HasAttribute(name) {
			return false
		}
		v = v.GetAttr(name)
	}
	return !v.IsNull()
}

// Ignores reports whether ignore_changes covers the whole of an attribute. An
// entry for a part of it, such as one rule, leaves the rest enforced.
func (r *Resource) Ignores(path ...string) bool {
	ignored := false
	for _, p := range r.Parts {
		for _, lifecycle := range blocks(p.Body, "lifecycle") {
			a := attribute(lifecycle.Body, "ignore_changes")
			if a == nil {
				continue
			}
			if hcl.ExprAsKeyword(a.Expr) == "all" {
				return true // no override takes this back
			}
			if entries, _ := hcl.ExprList(a.Expr); len(entries) > 0 {
				ignored = slices.ContainsFunc(entries, func(e hcl.Expression) bool { return covers(e, path) })
			}
		}
	}
	return ignored
}

func covers(entry hcl.Expression, path []string) bool {
	var steps []string
	if t, diags := hcl.AbsTraversalForExpr(entry); !diags.HasErrors() {
		for i := range t {
			steps = append(steps, step(t, i))
		}
	} else if v, _ := entry.Value(nil); isString(v) {
		// Terraform 0.11 quoted the entries, and wrote "*" for all.
		if v.AsString() == "*" {
			return true
		}
		steps = strings.Split(v.AsString(), ".")
	}
	return len(steps) > 0 && len(steps) <= len(path) && slices.Equal(steps, path[:len(steps)])
}
