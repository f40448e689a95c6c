package rewrite

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// address is a Terraform address, with its instance keys set apart.
type address struct {
	block string
	keys  map[string]cty.Value // by the address of the module or resource that has the key
}

func parseAddress(text string) (a address, ok bool) {
	steps, diags := hclsyntax.ParseTraversalAbs([]byte(text), "", hcl.InitialPos)
	if diags.HasErrors() {
		return address{}, false
	}
	a.keys = map[string]cty.Value{}
	for _, step := range steps {
		if index, ok := step.(hcl.TraverseIndex); ok {
			a.keys[a.block] = index.Key
		} else {
			a.block = tfconfig.JoinAddress(a.block, tfconfig.StepName(step))
		}
	}
	return a, true
}

// covers reports whether a block is the one at a, or is inside it.
func (a address) covers(block string) bool {
	return block == a.block || strings.HasPrefix(block, a.block+".")
}

// targets are [Options.Targets]. An empty list covers the whole configuration.
type targets []address

func (all targets) cover(block string) bool {
	return len(all) == 0 || slices.ContainsFunc(all, func(a address) bool { return a.covers(block) })
}

func parseTargets(texts []string, groups []*nsgResource) (targets, error) {
	var known []string
	for _, g := range groups {
		for _, use := range g.uses {
			known = append(known, use.Address())
		}
	}
	slices.Sort(known)
	var all targets
	for _, text := range texts {
		target, ok := parseAddress(text)
		if !ok {
			return nil, &nsg.Error{
				Message: fmt.Sprintf("the target %q is not an address", text),
				Hint:    `write it as for Terraform, and quote it for the shell: 'module.net["a"]'`,
			}
		}
		if !slices.ContainsFunc(known, target.covers) {
			hint := "the configuration has no NSGs"
			if len(known) > 0 {
				hint = "the configuration has " + strings.Join(known, ", ")
			}
			return nil, &nsg.Error{Message: fmt.Sprintf("the target %q matches no NSG", text), Hint: hint}
		}
		all = append(all, target)
	}
	return all, nil
}
