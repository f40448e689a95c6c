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
	// maxDepth is the most references that are followed in a row, as locals may form a cycle.
	maxDepth = 16
)

// lift rewrites an expression of the path's last block for the root module: the call's arguments replace variables, and
// the instance's key replaces each.key. It fails for a value that only the module can work out.
func (p path) lift(e hcl.Expression) (text string, ok bool) {
	return lifter{path: p}.expression(e)
}

type lifter struct {
	path
	depth int // of references followed
}

func (l lifter) expression(e hcl.Expression) (string, bool) {
	source, ok := sourceOf(l.last().module, e)
	// The variable of a for expression could capture a name that is put inside it.
	if !ok || l.depth > maxDepth || len(l.path) > 1 && len(boundNames(e)) > 0 {
		return "", false
	}
	l.depth++
	var edits []edit
	for _, ref := range e.Variables() {
		length, text, ok := l.reference(ref)
		if !ok {
			return "", false
		}
		if length > 0 {
			edits = append(edits, substitute(source, ref[:length].SourceRange(), e.Range(), text))
		}
	}
	text := editExpr(source, e, edits)
	if len(text) > maxLifted || strings.Contains(text, "\n") {
		return "", false
	}
	return text, true
}

// substitute puts an expression in the place of a reference, which is a part of whole.
func substitute(source []byte, ref, whole hcl.Range, text string) edit {
	start := ref.Start.Byte
	end := ref.End.Byte
	switch {
	case start == whole.Start.Byte && end == whole.End.Byte:
		return edit{start, end, text}
	case bytes.HasSuffix(source[:start], []byte("${")) && bytes.HasPrefix(source[end:], []byte("}")):
		return edit{start - len("${"), end + len("}"), interpolate(parse(text), text)}
	}
	return edit{start, end, operand(parse(text), text)}
}

// reference returns the text that replaces the first steps of ref, and the number of those steps. The number is 0 if
// the root module can use ref as it is.
func (l lifter) reference(ref hcl.Traversal) (length int, text string, ok bool) {
	m := l.last().module
	names := tfconfig.Steps(ref)
	if len(names) < 2 {
		return 0, "", len(l.path) == 1
	}
	name := names[1]
	switch root := names[0]; {
	case root == "each" || root == "count":
		text, ok = l.ownInstance(name)
		return 2, text, ok
	case len(l.path) == 1, root == "terraform":
		return 0, "", true
	case root == "local" && m.Locals[name] != nil:
		text, ok = l.expression(m.Locals[name].Expr)
		return 2, text, ok
	case root == "var" && m.Variables[name] != nil:
		text, ok = l.variable(name)
		return 2, text, ok
	case root == "data" && len(names) >= 4 && m.DataSource(name, names[2]) != nil:
		text, ok = l.expression(m.DataSource(name, names[2]).Expr(names[3]))
		return 4, text, ok
	case len(names) >= 3 && m.Resource(root, name) != nil:
		text, ok = l.expression(m.Resource(root, name).Expr(names[2]))
		return 3, text, ok
	}
	return 0, "", false
}

// ownInstance returns the text for each.key, each.value or count.index.
func (l lifter) ownInstance(member string) (string, bool) {
	here := l.last()
	forEach := here.block.Expr("for_each")
	switch {
	case !here.isRepeated():
		return "", false
	case member != "value" || forEach == nil:
		return literal(here.key), true
	}
	text, ok := l.expression(forEach)
	switch here.module.ShapeOf(forEach) {
	case tfconfig.SetShape, tfconfig.StringSetShape:
		return literal(here.key), true
	case tfconfig.MapShape:
		return operand(parse(text), text) + index(here.key), ok
	}
	// The for_each value may be a set, which cannot be indexed, so turn it into a map first.
	return "{ " + forHeader("key, value", operand(parse(text), text)) + " key => value }" + index(here.key), ok
}

func (l lifter) variable(name string) (string, bool) {
	m := l.last().module
	declaration := m.Variables[name]
	passed := m.Call.Expr(name)
	switch {
	case calls(declaration.Expr("type"), "optional"): // the module fills in what the call leaves out
		return "", false
	case passed == nil:
		return l.expression(declaration.Expr("default"))
	}
	return lifter{l.path[:len(l.path)-1], l.depth}.expression(passed)
}

// sourceOf returns the text of the file that holds e. It fails if e is nil or written in JSON.
func sourceOf(m *tfconfig.Module, e hcl.Expression) (text []byte, ok bool) {
	if _, isNative := e.(hclsyntax.Expression); !isNative {
		return nil, false
	}
	i := slices.IndexFunc(m.Files, func(f *tfconfig.File) bool { return f.Path == e.Range().Filename })
	if i < 0 {
		return nil, false
	}
	return m.Files[i].Text, true
}
