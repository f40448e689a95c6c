package rewrite

import (
	"bytes"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// maxLifted is the longest expression that is worth repeating in the root module.
const maxLifted = 120

// lift translates an expression in the path's last block for use in the root module: module arguments replace
// variables, and the instance key replaces each.key. It returns "" if only the called module can compute the
// value.
func (p path) lift(e hcl.Expression) string {
	lifted := map[hcl.Expression]string{}
	tfconfig.Walk([]tfconfig.Definition{{Module: p.last().module, Owner: p.last().block, Expr: e}},
		func(to tfconfig.Referent, _ hcl.Traversal) bool { return needsLifting(to) && to.Call == nil },
		func(d tfconfig.Definition) { lifted[d.Expr] = p.replaceReferences(d, lifted) })
	return lifted[e]
}

// needsLifting reports whether a reference would mean something else, or nothing, in a new block of the root module.
func needsLifting(to tfconfig.Referent) bool {
	return to.IsInstance() || to.Module.Call != nil && to.Root != "terraform"
}

// replaceReferences translates one expression for [path.lift]. lifted holds the translations of what it refers to.
func (p path) replaceReferences(d tfconfig.Definition, lifted map[hcl.Expression]string) string {
	source := sourceOf(d.Module, d.Expr)
	// A for expression's variable could shadow a name in the substituted text.
	if source == nil || d.Module.Call != nil && len(boundNames(d.Expr)) > 0 {
		return ""
	}
	var edits []edit
	for _, ref := range d.Expr.Variables() {
		to := d.Resolve(tfconfig.Steps(ref))
		if !needsLifting(to) {
			continue
		}
		value, rest := to.Value()
		text := lifted[value.Expr]
		switch {
		case to.IsInstance():
			here := slices.IndexFunc(p, func(l level) bool { return l.module == d.Module })
			text = p[here].instanceValue(to.Name, text)
		case to.Block.Repeated(): // the other block's arguments have their own each or count
			return ""
		case to.Root == "var" && mayChangeArgument(to, value):
			return ""
		}
		if text == "" {
			return ""
		}
		edits = append(edits, substitute(source, ref[:len(ref)-len(rest)].SourceRange(), d.Expr.Range(), text))
	}
	if text := editExpr(source, d.Expr, edits); len(text) <= maxLifted && !strings.Contains(text, "\n") {
		return text
	}
	return ""
}

// mayChangeArgument reports whether a module's variable may hold something other than the argument that it is
// given: a default in place of null or of a missing attribute, or a list in place of a set.
func mayChangeArgument(variable tfconfig.Referent, argument tfconfig.Definition) bool {
	typeHas := func(name string) bool {
		calls := tfconfig.Nodes[*hclsyntax.FunctionCallExpr](variable.Block.Expr("type"))
		return slices.ContainsFunc(calls, func(call *hclsyntax.FunctionCallExpr) bool { return call.Name == name })
	}
	if argument.Expr == nil || typeHas("optional") {
		return true
	}
	_, isTemplate := tfconfig.Unwrap(argument.Expr).(*hclsyntax.TemplateExpr)
	mayReplaceNull := variable.Block.Expr("nullable") != nil && variable.Block.Expr("default") != nil
	return mayReplaceNull && !isTemplate ||
		typeHas("list") && argument.Module.ShapeOf(argument.Expr) != tfconfig.ListShape
}

// instanceValue returns HCL for each.key, each.value or count.index. collection is for_each after [path.lift], or "".
func (l level) instanceValue(member, collection string) string {
	forEach := l.block.Expr("for_each")
	switch shape := l.module.ShapeOf(forEach); {
	case !l.isRepeated():
		return ""
	case member != "value" || forEach == nil || shape.IsSet():
		return literal(l.key)
	case collection == "":
		return ""
	case shape == tfconfig.MapShape:
		return operand(collection) + indexText(l.key)
	}
	// The for_each value may be a set, which cannot be indexed, so turn it into a map first.
	return "{ " + forHeader("key, value", operand(collection)) + " key => value }" + indexText(l.key)
}

// substitute returns an edit that replaces the reference at ref with text. whole is the enclosing expression.
func substitute(source []byte, ref, whole hcl.Range, text string) edit {
	start := ref.Start.Byte
	end := ref.End.Byte
	switch {
	case start == whole.Start.Byte && end == whole.End.Byte:
		return edit{start, end, text}
	case bytes.HasSuffix(source[:start], []byte("${")) && bytes.HasPrefix(source[end:], []byte("}")):
		return edit{start - len("${"), end + len("}"), interpolate(text)}
	}
	return edit{start, end, operand(text)}
}
