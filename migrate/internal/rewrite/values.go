package rewrite

import (
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// bindings are the values of a loop's variables in one turn.
type bindings map[string]cty.Value

// turns returns the loop's variables for each element, if they are the same in every run. A nil loop has one turn.
func (l *loop) turns(m *tfconfig.Module) (turns []bindings, known bool) {
	if l == nil {
		return []bindings{nil}, true
	}
	collection := m.Eval(l.Collection)
	if !iterable(collection) {
		return nil, false
	}
	for key, value := range collection.Elements() {
		turn := bindings{l.Key: key, l.Value: value}
		if iterator, ok := strings.CutSuffix(l.Value, ".value"); ok {
			turn = bindings{iterator: cty.ObjectVal(map[string]cty.Value{"key": key, "value": value})}
		}
		if l.Filter != nil {
			switch keep := m.EvalWith(l.Filter, turn); {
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

// strings evaluates e in each turn. It returns the strings that are the same in every run, and whether every turn gave
// one.
func (l *loop) strings(m *tfconfig.Module, e hcl.Expression) (values []string, complete bool) {
	turns, known := l.turns(m)
	for _, turn := range turns {
		if s, ok := asString(m.EvalWith(e, turn)); ok {
			values = append(values, s)
		}
	}
	return values, known && len(values) == len(turns)
}

// names returns the rule names that are the same in every run.
func (r *inlineRule) names(m *tfconfig.Module) []string {
	names, _ := r.loop.strings(m, r.field("name"))
	return names
}
