package rewrite

import (
	"bytes"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

const (
	// maxLifted is the longest expression that is worth repeating in the root module.
	maxLifted = 120
	// maxLiftDepth is the most references that are followed in a row, as locals may form a cycle.
	maxLiftDepth = 16
)

// lift rewrites an expression of the path's last block for the root module: the call's arguments replace variables, and
// the instance's key replaces each.key. It returns "" for a value that only the module can work out.
func (p path) lift(e hcl.Expression, depth int) string {
	source := sourceOf(p.last().module, e)
	// The variable of a for expression could capture a name that is put inside it.
	if source == nil || depth > maxLiftDepth || len(p) > 1 && len(boundNames(e)) > 0 {
		return ""
	}
	var edits []edit
	for _, ref := range e.Variables() {
		names := tfconfig.Steps(ref)
		isOwnInstance := len(names) >= 2 && (names[0] == "each" || names[0] == "count")
		if !isOwnInstance && (len(p) == 1 || names[0] == "terraform") {
			continue
		}
		text, length := p.liftReference(names, depth+1)
		if text == "" {
			return ""
		}
		edits = append(edits, substitute(source, ref[:length].SourceRange(), e.Range(), text))
	}
	if text := editExpr(source, e, edits); len(text) <= maxLifted && !strings.Contains(text, "\n") {
		return text
	}
	return ""
}

// liftReference returns the text that replaces the first names of a reference, and the number of those names.
func (p path) liftReference(names []string, depth int) (text string, length int) {
	m := p.last().module
	target, length := m.Follow(names)
	switch {
	case len(names) < 2:
		return "", 0
	case names[0] == "each" || names[0] == "count":
		return p.liftOwnInstance(names[1], depth), 2
	case names[0] != "var":
		return p.lift(target.Expr, depth), length
	}
	declaration := m.Variables[names[1]]
	isOptional := func(call *hclsyntax.FunctionCallExpr) bool { return call.Name == "optional" }
	switch {
	case slices.ContainsFunc(tfconfig.Nodes[*hclsyntax.FunctionCallExpr](declaration.Expr("type")), isOptional):
		return "", 0 // the module fills in what the call leaves out
	case target.Expr == nil:
		return p.lift(declaration.Expr("default"), depth), length
	}
	return p[:len(p)-1].lift(target.Expr, depth), length
}

// liftOwnInstance returns the text for each.key, each.value or count.index.
func (p path) liftOwnInstance(member string, depth int) string {
	here := p.last()
	forEach := here.block.Expr("for_each")
	shape := here.module.ShapeOf(forEach)
	switch {
	case !here.isRepeated():
		return ""
	case member != "value" || forEach == nil || shape.IsSet():
		return literal(here.key)
	}
	collection := p.lift(forEach, depth)
	switch {
	case collection == "":
		return ""
	case shape == tfconfig.MapShape:
		return operand(collection) + indexText(here.key)
	}
	// The for_each value may be a set, which cannot be indexed, so turn it into a map first.
	return "{ " + forHeader("key, value", operand(collection)) + " key => value }" + indexText(here.key)
}

// substitute puts an expression in the place of a reference, which is a part of whole.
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
