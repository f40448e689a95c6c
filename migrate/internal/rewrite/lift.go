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

// lift returns an expression of the path's last block as the root module would
// write it: with the call's arguments for variables, and the instance's key for each.
// It fails for what only the module can work out.
func (p path) lift(e hcl.Expression) (text string, ok bool) {
	return lifter{path: p}.expression(e)
}

type lifter struct {
	path
	depth int // of references followed, as locals may form a cycle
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
	start, end := ref.Start.Byte, ref.End.Byte
	switch {
	case start == whole.Start.Byte && end == whole.End.Byte:
		return edit{start, end, text}
	case bytes.HasSuffix(source[:start], []byte("${")) && bytes.HasPrefix(source[end:], []byte("}")):
		return edit{start - len("${"), end + len("}"), interpolate(parse(text), text)}
	}
	return edit{start, end, operand(parse(text), text)}
}

// reference returns the text for the first steps of ref, and how many those are.
// There are none if the root module can use ref as it is.
func (l lifter) reference(ref hcl.Traversal) (length int, text string, ok bool) {
	here, names := l.last(), steps(ref)
	if len(names) < 2 {
		return 0, "", len(l.path) == 1
	}
	switch root, name := names[0], names[1]; {
	case root == "each" || root == "count":
		text, ok = l.ownInstance(name)
		return 2, text, ok
	case len(l.path) == 1, root == "terraform":
		return 0, "", true
	case root == "local" && here.module.Locals[name] != nil:
		text, ok = l.expression(here.module.Locals[name].Expr)
		return 2, text, ok
	case root == "var" && here.module.Variables[name] != nil:
		text, ok = l.variable(name)
		return 2, text, ok
	case root == "data" && len(names) >= 4:
		text, ok = l.configured("data", name, names[2], names[3])
		return 4, text, ok
	case len(names) >= 3:
		text, ok = l.configured("resource", root, name, names[2])
		return 3, text, ok
	}
	return 0, "", false
}

// ownInstance returns each.key, each.value or count.index.
func (l lifter) ownInstance(member string) (string, bool) {
	here := l.last()
	forEach := argument(here.block, "for_each")
	switch {
	case !here.isRepeated():
		return "", false
	case member != "value" || forEach == nil:
		return literal(here.key), true
	}
	text, ok := l.expression(forEach)
	switch shapeOf(here.module, forEach) {
	case setShape, stringSetShape:
		return literal(here.key), true
	case mapShape:
		return operand(parse(text), text) + index(here.key), ok
	}
	// It may be a set, which cannot be indexed.
	return "{ " + forHeader("key, value", operand(parse(text), text)) + " key => value }" + index(here.key), ok
}

func (l lifter) variable(name string) (string, bool) {
	m := l.last().module
	declaration, passed := m.Variables[name], argument(&m.Call.Block, name)
	switch {
	case calls(argument(declaration, "type"), "optional"): // the module fills in what the call leaves out
		return "", false
	case passed == nil:
		return l.expression(argument(declaration, "default"))
	}
	return lifter{l.path[:len(l.path)-1], l.depth}.expression(passed)
}

// configured returns an attribute of a resource or data source whose block sets it.
func (l lifter) configured(mode, kind, name, attribute string) (string, bool) {
	for _, b := range topLevelBlocks(l.last().module, mode, kind, name) {
		if a := b.Body.Attributes[attribute]; a != nil {
			return l.expression(a.Expr)
		}
	}
	return "", false
}

// sourceOf returns the text that the ranges of e index. It fails for nil, and for JSON.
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
