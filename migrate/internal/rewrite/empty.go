package rewrite

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// An inline rule accepts "" or [] for an unused field, but a standalone rule accepts only null. To keep the
// result readable, an expression is wrapped in a conversion to null only if it may be empty.

// isUnused reports whether e is a literal null, "" or [].
func isUnused(e hcl.Expression) bool {
	v, diags := e.Value(nil)
	return !diags.HasErrors() && tfconfig.IsEmpty(v)
}

// emptyAsNull returns the text of e, changed to give null in place of "" or [].
func (r *inlineRule) emptyAsNull(e hcl.Expression, isList bool, renames []rename) string {
	if nulls, ok := r.literalEmpties(e, nil); ok {
		return editExpr(r.text, e, append(nulls, renameEdits(e, renames)...))
	}
	text := copyExpr(r.text, e, renames...)
	// A reference is short enough to repeat. Anything else is evaluated once.
	switch isReference := tfconfig.AsReference(e) != nil; {
	case isList && isReference: // length fails on null
		return fmt.Sprintf("try(length(%s), 0) > 0 ? %[1]s : null", text)
	case isList: // coalescelist fails on an empty list, and on any set
		return "try(coalescelist(tolist(" + text + ")), null)"
	case isReference:
		return fmt.Sprintf(`%s != "" ? %[1]s : null`, text)
	}
	return "one(compact([" + text + "]))"
}

// literalEmpties returns edits that replace each literal "" or [] among e's results with null. ok is false if e
// can be empty in another way. filled lists the expressions that enclosing conditions prove non-empty.
func (r *inlineRule) literalEmpties(e hcl.Expression, filled []string) (nulls []edit, ok bool) {
	if _, diags := e.Value(nil); !diags.HasErrors() {
		if isUnused(e) {
			nulls = []edit{replaceExpr(e, "null")}
		}
		return nulls, true
	}
	switch e := tfconfig.Unwrap(e).(type) {
	case *hclsyntax.TupleConsExpr:
		return nil, true
	case *hclsyntax.TemplateExpr:
		return nil, strings.TrimSpace(fixedWords(e)) != ""
	case *hclsyntax.ConditionalExpr:
		ifTrue, ifFalse := r.filledBy(e.Condition)
		yes, yesOK := r.literalEmpties(e.TrueResult, slices.Concat(filled, ifTrue))
		no, noOK := r.literalEmpties(e.FalseResult, slices.Concat(filled, ifFalse))
		return append(yes, no...), yesOK && noOK
	}
	return nil, slices.Contains(filled, copyExpr(r.text, tfconfig.Unwrap(e)))
}

// filledBy returns the text of the expressions that are non-empty when a condition is true, and when it is
// false. x is in ifTrue for length(x) > 0, and in ifFalse for x == "".
func (r *inlineRule) filledBy(condition hcl.Expression) (ifTrue, ifFalse []string) {
	test, ok := tfconfig.Unwrap(condition).(*hclsyntax.BinaryOpExpr)
	if !ok {
		return nil, nil
	}
	if test.Op == hclsyntax.OpLogicalAnd {
		left, _ := r.filledBy(test.LHS)
		right, _ := r.filledBy(test.RHS)
		return append(left, right...), nil
	}
	// Evaluate the comparison as if the subject were empty. In the other branch, the subject cannot be empty.
	subject := tfconfig.Unwrap(test.LHS)
	empty := cty.StringVal("")
	if call, ok := subject.(*hclsyntax.FunctionCallExpr); ok && call.Name == "length" && len(call.Args) == 1 {
		subject = tfconfig.Unwrap(call.Args[0])
		empty = cty.Zero
	}
	other, diags := test.RHS.Value(nil)
	if diags.HasErrors() || other.Type() != empty.Type() {
		return nil, nil
	}
	switch outcome, err := test.Op.Impl.Call([]cty.Value{empty, other}); {
	case err == nil && outcome.RawEquals(cty.False):
		return []string{copyExpr(r.text, subject)}, nil
	case err == nil && outcome.RawEquals(cty.True):
		return nil, []string{copyExpr(r.text, subject)}
	}
	return nil, nil
}
