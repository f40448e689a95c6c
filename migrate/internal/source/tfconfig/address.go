package tfconfig

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/nsgtidy/nsgtidy/migrate/armtemplate"
)

// JoinAddress puts a module's address, which may be empty, before another address.
func JoinAddress(module, address string) string {
	if module == "" {
		return address
	}
	return module + "." + address
}

// cutKey splits an address around its first instance key, which keeps its brackets. The key is "" if there is none.
func cutKey(address string) (before, key, after string) {
	before, rest, _ := strings.Cut(address, "[")
	quoted, _ := strconv.QuotedPrefix(rest)
	_, after, _ = strings.Cut(rest[len(quoted):], "]")
	return before, address[len(before) : len(address)-len(after)], after
}

// StripKeys turns the address of an instance into that of its block: module.a["x"].t.n[0] becomes module.a.t.n.
func StripKeys(address string) string {
	before, _, after := cutKey(address)
	if after == "" {
		return before
	}
	return before + StripKeys(after)
}

// InstanceKeys maps the address of each block in an instance address to that block's key, such as ["x"] or [0].
func InstanceKeys(address string) map[string]string {
	keys := map[string]string{}
	for block := ""; address != ""; {
		before, key, after := cutKey(address)
		block += before
		keys[block] = key
		address = after
	}
	return keys
}

// ParseKey returns the value of an instance key such as ["a"] or [0]. It returns cty.NilVal for any other text.
func ParseKey(key string) cty.Value {
	steps, diags := hclsyntax.ParseTraversalAbs([]byte("block"+key), "", hcl.InitialPos)
	if index, ok := steps[len(steps)-1].(hcl.TraverseIndex); ok && !diags.HasErrors() {
		return index.Key
	}
	return cty.NilVal
}

// spellKey formats an instance key with its brackets. It returns "" unless key is a known string or number.
func spellKey(key cty.Value) string {
	key, _ = key.Unmark()
	switch {
	case key.IsNull() || !key.IsKnown():
	case key.Type() == cty.Number:
		return "[" + key.AsBigFloat().Text('f', -1) + "]"
	case key.Type() == cty.String:
		return "[" + strconv.Quote(key.AsString()) + "]"
	}
	return ""
}

// IsWithin reports whether address is the resource or module at outer, an instance of it, or something inside it.
func IsWithin(address, outer string) bool {
	rest, hasPrefix := strings.CutPrefix(address, outer)
	return hasPrefix && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

// spell formats an address expression such as module.a["x"].t.n[each.key], omitting unknown keys. e may be nil.
func (s *moduleScope) spell(e hcl.Expression, bound bindings) (address string, known bool) {
	var steps hcl.Traversal
	switch e := e.(type) {
	case *hclsyntax.IndexExpr:
		address, known = s.spell(e.Collection, bound)
		steps = hcl.Traversal{hcl.TraverseIndex{Key: s.eval(e.Key, bound)}}
	case *hclsyntax.RelativeTraversalExpr:
		address, known = s.spell(e.Source, bound)
		steps = e.Traversal
	case *hclsyntax.ScopeTraversalExpr:
		steps = e.Traversal
		known = true
	case nil, hclsyntax.Expression:
	default: // JSON quotes the address
		text, _ := Constant(e)
		return s.spell(parseExpression(text, e.Range().Filename, e.Range().Start), bound)
	}
	for _, step := range steps {
		if index, isIndex := step.(hcl.TraverseIndex); isIndex {
			address += spellKey(index.Key)
			known = known && spellKey(index.Key) != ""
		} else {
			address = JoinAddress(address, StepName(step))
		}
	}
	return address, known
}

// Gap is the placeholder for an unknown part of a string in [Instance.Text]. ARM templates use the same placeholder.
const Gap = armtemplate.Unknown

// FitsGaps reports whether a name matches a text in which each [Gap] is a wildcard. An empty text fits any name.
func FitsGaps(text, name string) bool {
	if !strings.Contains(text, Gap) {
		return text == "" || strings.EqualFold(text, name)
	}
	fits, _ := regexp.MatchString("(?is)^"+strings.ReplaceAll(regexp.QuoteMeta(text), Gap, ".*")+"$", name)
	return fits
}
