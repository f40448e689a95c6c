package rewrite

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// bindings are the values of a loop's variables in one turn.
type bindings map[string]cty.Value

// turns returns a loop's turns, if they are the same in every run. A nil loop
// yields one turn, with no variables.
func (l *loop) turns(m *tfconfig.Module) (turns []bindings, known bool) {
	if l == nil {
		return []bindings{nil}, true
	}
	collection := m.Eval(l.collection)
	if !iterable(collection) {
		return nil, false
	}
	for key, value := range collection.Elements() {
		turn := bindings{l.key: key, l.value: value}
		if iterator, ok := strings.CutSuffix(l.value, ".value"); ok {
			turn = bindings{iterator: cty.ObjectVal(map[string]cty.Value{"key": key, "value": value})}
		}
		if l.filter != nil {
			switch keep := m.EvalWith(l.filter, turn); {
			case keep.RawEquals(cty.False):
				continue
			case !keep.RawEquals(cty.True):
				return nil, false
			}
		}
		turns = append(turns, turn)
	}
	return turns, true
}

func iterable(v cty.Value) bool {
	return v.IsKnown() && !v.IsNull() && v.CanIterateElements() && v.Length().IsKnown()
}

// strings returns the values of e that are the same string in every run, and
// whether those are all.
func (l *loop) strings(m *tfconfig.Module, e hcl.Expression) (values []string, complete bool) {
	turns, known := l.turns(m)
	for _, turn := range turns {
		if s, ok := asString(m.EvalWith(e, turn)); ok {
			values = append(values, s)
		}
	}
	return values, known && len(values) == len(turns)
}

// names returns those of the rule's names that are the same in every run.
func (r *rule) names(m *tfconfig.Module) []string {
	names, _ := r.loop.strings(m, r.field("name"))
	return names
}

// standaloneNames is the same for a rule's resource.
func standaloneNames(r *tfconfig.Resource) []string {
	name := argument(&r.Block, "name")
	if name == nil {
		return nil
	}
	var l *loop
	if forEach := argument(&r.Block, "for_each"); forEach != nil {
		l = &loop{collection: forEach, key: "each.key", value: "each.value"}
	}
	names, _ := l.strings(r.Module, name)
	return names
}

// shape says what a collection's keys are.
type shape int

const (
	unknownShape shape = iota
	mapShape           // the keys are strings
	listShape          // the keys are indexes
	setShape           // the keys are the values
	stringSetShape
)

func (s shape) mayBeList() bool { return s == listShape || s == unknownShape }

var functionShapes = map[string]shape{
	"merge": mapShape, "tomap": mapShape, "zipmap": mapShape, "toset": setShape,
	"concat": listShape, "tolist": listShape, "flatten": listShape, "distinct": listShape, "compact": listShape,
	"keys": listShape, "values": listShape, "range": listShape, "split": listShape, "sort": listShape,
}

// shapeOf goes by the text and by declared types, not by what a module's callers
// happen to pass.
func shapeOf(m *tfconfig.Module, e hcl.Expression) shape {
	switch e := resolve(m, e).(type) {
	case *hclsyntax.ObjectConsExpr:
		return mapShape
	case *hclsyntax.TupleConsExpr, *hclsyntax.SplatExpr:
		return listShape
	case *hclsyntax.ForExpr:
		if e.KeyExpr != nil {
			return mapShape
		}
		return listShape
	case *hclsyntax.FunctionCallExpr:
		return functionShapes[e.Name]
	case *hclsyntax.ConditionalExpr:
		// References are not followed from here, as locals may form a cycle.
		if asReference(e.TrueResult) != nil || asReference(e.FalseResult) != nil {
			return unknownShape
		}
		if shape := shapeOf(m, e.TrueResult); shape == shapeOf(m, e.FalseResult) {
			return shape
		}
		return unknownShape
	default:
		return shapeOfType(declaredType(m, e))
	}
}

// declaredType returns the type of the variable that e is, and any type for all else.
func declaredType(m *tfconfig.Module, e hcl.Expression) cty.Type {
	if v := variable(m, e); v != nil && v.Attr("type") != nil {
		t, _, _ := typeexpr.TypeConstraintWithDefaults(argument(v, "type"))
		return t
	}
	return cty.DynamicPseudoType
}

func shapeOfType(t cty.Type) shape {
	switch {
	case t.IsMapType(), t.IsObjectType():
		return mapShape
	case t.IsListType(), t.IsTupleType():
		return listShape
	case t.Equals(cty.Set(cty.String)):
		return stringSetShape
	case t.IsSetType():
		return setShape
	}
	return unknownShape
}

// resolve follows references to whole locals.
func resolve(m *tfconfig.Module, e hcl.Expression) hcl.Expression {
	for range len(m.Locals) { // any more steps would be a cycle
		ref := asReference(e)
		if len(ref) != 2 || ref.RootName() != "local" || m.Locals[tfconfig.StepName(ref[1])] == nil {
			break
		}
		e = m.Locals[tfconfig.StepName(ref[1])].Expr
	}
	return unwrap(e)
}

// variable returns the declaration of the variable that e is, or nil.
func variable(m *tfconfig.Module, e hcl.Expression) *tfconfig.Block {
	if ref := asReference(e); len(ref) == 2 && ref.RootName() == "var" {
		return m.Variables[tfconfig.StepName(ref[1])]
	}
	return nil
}

func isSensitive(m *tfconfig.Module, b *tfconfig.Block) bool {
	return b != nil && b.Attr("sensitive") != nil && m.Eval(argument(b, "sensitive")).RawEquals(cty.True)
}

// topLevelBlocks yields a module's blocks of one type and labels, but for those in JSON.
func topLevelBlocks(m *tfconfig.Module, kind string, labels ...string) iter.Seq2[*tfconfig.File, *hclsyntax.Block] {
	return func(yield func(*tfconfig.File, *hclsyntax.Block) bool) {
		for _, f := range m.Files {
			if f.Syntax == nil {
				continue
			}
			for _, b := range f.Syntax.Blocks {
				if b.Type == kind && slices.Equal(b.Labels, labels) && !yield(f, b) {
					return
				}
			}
		}
	}
}

func hasBlock(m *tfconfig.Module, kind string, labels ...string) bool {
	return len(maps.Collect(topLevelBlocks(m, kind, labels...))) > 0
}
