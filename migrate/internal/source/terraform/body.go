package terraform

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/zclconf/go-cty/cty"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// mergeArgument makes azapi send the live values at some paths back, and not those of the body.
const mergeArgument = "ignore_body_changes"

func hidesOthers(t *tree) bool {
	return slices.ContainsFunc(t.texts("ignore_other_items_in_list"), coversRules)
}

func coversRules(path string) bool { return covers(path, "properties.securityRules") }

// covers reports whether a path in a body leads to a property, or to something that holds it.
func covers(path, property string) bool {
	return strings.HasPrefix(strings.ToLower(property)+".", strings.ToLower(path)+".")
}

// MergesLive reports whether azapi's update of an NSG sends the live rules back.
func (p *Plan) MergesLive(c Change[GroupValues]) (merges, known bool) {
	if c.After.MergesLive {
		return true, true
	}
	paths, known := p.mergedPaths(c.Address)
	return slices.ContainsFunc(paths, coversRules), known
}

// KeepsGroups reports whether azapi's update of a resource surely sends back the NSGs that its places have.
func (p *Plan) KeepsGroups(c Change[NetworkValues]) bool {
	if c.Type != tfconfig.AzAPIType || c.Action != Update || c.After == nil {
		return false
	}
	configured, _ := p.mergedPaths(c.Address)
	return slices.ContainsFunc(slices.Concat(c.After.merged, configured), func(path string) bool {
		return covers("body."+path, c.After.groupPath)
	})
}

// mergedPaths reads [mergeArgument] from the configuration. From azapi 2.12 it is write-only, so no values have it.
func (p *Plan) mergedPaths(address string) (paths []string, known bool) {
	if r := p.Config.Resource(address); r != nil && r.Attr(mergeArgument) != nil {
		return knownStrings(r.Module.Eval(r.Attr(mergeArgument).Expr))
	}
	if d := p.Declaration(address); d.Sets(mergeArgument) {
		err := json.Unmarshal(d.Constants[mergeArgument], &paths)
		return paths, err == nil
	}
	return nil, true
}

func knownStrings(list cty.Value) (values []string, known bool) {
	if !list.IsWhollyKnown() || list.IsNull() || !list.CanIterateElements() {
		return nil, list.IsWhollyKnown()
	}
	for _, v := range list.AsValueSlice() {
		if v.Type() == cty.String && !v.IsNull() {
			values = append(values, v.AsString())
		}
	}
	return values, true
}
