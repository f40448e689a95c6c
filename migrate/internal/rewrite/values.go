package rewrite

import (
	"iter"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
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

// standaloneNames returns the names of a rule resource's instances that are the same in every run.
func standaloneNames(r *tfconfig.Resource) []string {
	name := r.Expr("name")
	if name == nil {
		return nil
	}
	var l *loop
	if forEach := r.Expr("for_each"); forEach != nil {
		l = &loop{Loop: tfconfig.Loop{Collection: forEach, Key: "each.key", Value: "each.value"}}
	}
	names, _ := l.strings(r.Module, name)
	return names
}

// topLevelBlocks yields a module's blocks of one type. It skips files in JSON.
func topLevelBlocks(m *tfconfig.Module, kind string) iter.Seq2[*tfconfig.File, *hclsyntax.Block] {
	return func(yield func(*tfconfig.File, *hclsyntax.Block) bool) {
		for _, f := range m.Files {
			if f.Syntax == nil {
				continue
			}
			for _, b := range f.Syntax.Blocks {
				if b.Type == kind && !yield(f, b) {
					return
				}
			}
		}
	}
}

// providerBlocks returns a module's configurations of the azurerm provider.
func providerBlocks(m *tfconfig.Module) (blocks []*hclsyntax.Block) {
	for _, b := range topLevelBlocks(m, "provider") {
		if len(b.Labels) == 1 && b.Labels[0] == defaultProvider {
			blocks = append(blocks, b)
		}
	}
	return blocks
}
