package rewrite

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// rename replaces the start of a reference: {"r.value", "each.value"} turns r.value.port into each.value.port.
type rename struct{ path, to string }

// referencePrefix returns the first steps of ref if they match a dotted path, such as "r.value", or else nil.
func referencePrefix(ref hcl.Traversal, path string) hcl.Traversal {
	names := strings.Split(path, ".")
	if len(ref) < len(names) || !slices.Equal(tfconfig.Steps(ref[:len(names)]), names) {
		return nil
	}
	return ref[:len(names)]
}

// copyExpr returns an expression's text, with the first matching rename applied to each reference. The variables
// of a nested for expression are not renamed.
func copyExpr(text []byte, e hcl.Expression, renames ...rename) string {
	return editExpr(text, e, renameEdits(e, renames))
}

func editExpr(text []byte, e hcl.Expression, edits []edit) string {
	return applyEdits(text, e.Range().Start.Byte, e.Range().End.Byte, edits)
}

func replaceExpr(e hcl.Expression, text string) edit {
	return edit{e.Range().Start.Byte, e.Range().End.Byte, text}
}

// renameEdits returns the edits that apply the renames to e.
func renameEdits(e hcl.Expression, renames []rename) (edits []edit) {
	for _, ref := range e.Variables() {
		for _, r := range renames {
			if old := referencePrefix(ref, r.path); old != nil {
				at := old.SourceRange()
				edits = append(edits, edit{at.Start.Byte, at.End.Byte, r.to})
				break
			}
		}
	}
	return edits
}

// refersTo reports whether e, which may be nil, has a reference that starts with a dotted path, such as "r.value".
func refersTo(e hcl.Expression, path string) bool {
	startsWithPath := func(ref hcl.Traversal) bool { return referencePrefix(ref, path) != nil }
	return e != nil && slices.ContainsFunc(e.Variables(), startsWithPath)
}

// isReferenceTo reports whether e is exactly a reference to a dotted path, such as "each.value".
func isReferenceTo(e hcl.Expression, path string) bool {
	ref := tfconfig.AsReference(e)
	return ref != nil && len(referencePrefix(ref, path)) == len(ref)
}

// parse reads an expression that is known to be valid.
func parse(text string) hcl.Expression {
	e, _ := hclsyntax.ParseExpression([]byte(text), "", hcl.InitialPos)
	return e
}

func endsInHeredoc(text []byte, e hcl.Expression) bool {
	return slices.ContainsFunc(tfconfig.Nodes[hclsyntax.Node](e), func(n hclsyntax.Node) bool {
		at := n.Range()
		return at.End.Byte == e.Range().End.Byte && bytes.HasPrefix(at.SliceBytes(text), []byte("<<"))
	})
}

// operand puts an expression in parentheses if it needs them next to an operator.
func operand(text string) string {
	switch parse(text).(type) {
	case *hclsyntax.ConditionalExpr, *hclsyntax.BinaryOpExpr:
		return "(" + text + ")"
	}
	return text
}

// interpolate returns an expression as a part of a quoted string: a.b gives ${a.b}, and "x-${a}" gives x-${a}.
func interpolate(text string) string {
	switch parse(text).(type) {
	case *hclsyntax.TemplateExpr, *hclsyntax.TemplateWrapExpr:
		if strings.HasPrefix(text, `"`) {
			return text[1 : len(text)-1]
		}
	}
	return "${" + text + "}"
}

// loggingCommand matches the start of an Azure Pipelines logging command, which runs from anywhere in a log line.
var loggingCommand = regexp.MustCompile(`(?i)(##(?:vso)?)\[`)

// literal returns HCL for a value. It escapes "${", and any [loggingCommand], since a pipeline may print the diff.
func literal(v cty.Value) string {
	return loggingCommand.ReplaceAllString(string(hclwrite.TokensForValue(v).Bytes()), `${1}\u005b`)
}

func quote(s string) string { return literal(cty.StringVal(s)) }

// withinQuotes returns s as it is written inside a string.
func withinQuotes(s string) string {
	quoted := quote(s)
	return quoted[1 : len(quoted)-1]
}

// traversalText formats a path into a value as the suffix of a reference, such as .names["web"].
func traversalText(path cty.Path) (text string) {
	for _, step := range path {
		switch step := step.(type) {
		case cty.IndexStep:
			text += indexText(step.Key)
		case cty.GetAttrStep:
			if hclsyntax.ValidIdentifier(step.Name) {
				text += "." + step.Name
			} else {
				text += indexText(cty.StringVal(step.Name))
			}
		}
	}
	return text
}

func indexText(key cty.Value) string { return "[" + literal(key) + "]" }

func forHeader(variables, collection string) string {
	return "for " + variables + " in " + collection + " :"
}

// forMap and forList return a for expression, on one line if that is short.
func forMap(header, body string) string  { return forExpr("{ ", header, body, " }") }
func forList(header, body string) string { return forExpr("[", header, body, "]") }

func forExpr(open, header, body, end string) string {
	const maxLine = 80
	if line := open + header + " " + body + end; len(line) <= maxLine && !strings.Contains(line, "\n") {
		return line
	}
	return strings.Join([]string{open, header, body, end}, "\n")
}

// boundNames returns the variables of the for expressions within some expressions.
func boundNames(exprs ...hcl.Expression) (bound []string) {
	for _, e := range exprs {
		for _, loop := range tfconfig.Nodes[*hclsyntax.ForExpr](e) {
			bound = append(bound, loop.KeyVar, loop.ValVar)
		}
	}
	return bound
}

// sourceOf returns the text of the file that holds e. It returns nil if e is nil or written in JSON.
func sourceOf(m *tfconfig.Module, e hcl.Expression) []byte {
	for _, file := range m.Files {
		if e != nil && file.Syntax != nil && file.Path == e.Range().Filename {
			return file.Text
		}
	}
	return nil
}

// textOf returns the text of an expression in a module. It returns "" if e is nil or written in JSON.
func textOf(m *tfconfig.Module, e hcl.Expression) string {
	if source := sourceOf(m, e); source != nil {
		return copyExpr(source, e)
	}
	return ""
}
