package tfconfig

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// This file reads the blocks that change a state: import, moved and removed.

// Import is an import block, in any module.
type Import struct {
	Module *Module
	// Type is the type of the target resource. It is empty if the "to" argument is not an address.
	Type string
	// Resource is the target's block. It is nil if the HCL has none, as before `terraform plan -generate-config-out`.
	Resource *Resource
	Block
}

// resolveImports finds each import's resource, once every module has been read.
func (c *Config) resolveImports() {
	for _, i := range c.Imports {
		to, _ := i.Module.everyRun.spell(i.Expr("to"), nil)
		i.Resource = c.Resource(JoinAddress(i.Module.Address, to))
		if names := strings.Split(StripKeys(to), "."); len(names) >= 2 {
			i.Type = names[len(names)-2]
		}
	}
}

// MayBeOfRule reports whether the import's target may be a rule.
func (i *Import) MayBeOfRule() bool {
	if i.Type != AzAPIType {
		return i.Type == RuleType
	}
	return i.Resource == nil || i.Resource.Kind() == KindRule || !i.Resource.typeKnown()
}

// ImportInstances returns the instances of an import block. Each instance's Address is the import's target, and
// its Open is set if a key in that address is unknown.
func (v *View) ImportInstances(i *Import) []Instance {
	return v.instancesOf(i.Module, &i.Block, func(s *moduleScope, t turn) Instance {
		to, known := s.spell(i.Expr("to"), t.bound)
		return s.instance(&i.Block, to, turn{bound: t.bound, open: !known})
	})
}

// Groups returns the NSG resources that the import's id refers to, or else the [Resource.Groups] of its target.
func (i *Import) Groups() []*Resource {
	if groups := i.Module.groupsBehind(&i.Block, "id"); len(groups) > 0 || i.Resource == nil {
		return groups
	}
	return i.Resource.Groups()
}

// Move is a moved block. Module is its module's address, without instance keys. From and To are relative to Module.
type Move struct{ Module, From, To string }

// Moves returns the moved blocks of every module.
func (c *Config) Moves() []Move {
	var moves []Move
	for _, m := range c.Modules {
		for _, b := range m.Blocks("moved", "") {
			move := Move{Module: m.Address, From: m.addressIn(b, "from"), To: m.addressIn(b, "to")}
			if move.From != "" && move.To != "" {
				moves = append(moves, move)
			}
		}
	}
	return moves
}

// FollowMoves returns an instance's address after the moves, which may be in any order. No move applies twice.
func FollowMoves(address string, moves []Move) string {
	for i, move := range moves {
		if moved, applies := move.apply(address); applies {
			return FollowMoves(moved, slices.Concat(moves[:i], moves[i+1:]))
		}
	}
	return address
}

func (m Move) apply(address string) (moved string, applies bool) {
	// A move with an instance key on either side moves only that instance.
	namesInstance := strings.HasSuffix(m.From, "]") || strings.HasSuffix(m.To, "]")
	// A move within a module applies to each instance of that module.
	for start := range len(address) {
		if start > 0 && address[start-1] != '.' {
			continue
		}
		if namesInstance && strings.HasPrefix(address[start:], m.From+"[") {
			continue
		}
		module := address[:start]
		if strings.TrimSuffix(StripKeys(module), ".") == m.Module && IsWithin(address[start:], m.From) {
			return module + m.To + address[start+len(m.From):], true
		}
	}
	return "", false
}

// Released returns the addresses that removed blocks take out of the state without destroying them. Terraform and
// OpenTofu have different defaults for destroy, so only an explicit "destroy = true" counts as destroying.
func (c *Config) Released() []string {
	var addresses []string
	for _, m := range c.Modules {
		destroys := func(lifecycle *hcl.Block) bool {
			return m.Eval(expression(attribute(lifecycle.Body, "destroy"))).RawEquals(cty.True)
		}
		for _, b := range m.Blocks("removed", "") {
			from := m.addressIn(b, "from")
			if from != "" && !slices.ContainsFunc(blocks(b.Parts[0].Body, "lifecycle"), destroys) {
				addresses = append(addresses, JoinAddress(m.Address, StripKeys(from)))
			}
		}
	}
	return addresses
}

// addressIn returns the address in an argument of the block, such as "from", or "" if the address is not fully known.
func (m *Module) addressIn(b *Block, argument string) string {
	m.config.mu.Lock()
	defer m.config.mu.Unlock()
	if address, known := m.everyRun.spell(b.Expr(argument), nil); known {
		return address
	}
	return ""
}

// Sees reports whether the code of the module that an address belongs to was found.
func (c *Config) Sees(address string) bool {
	isInside := func(call *Call) bool { return IsWithin(StripKeys(address), call.Address()) }
	return len(c.Root.Files) > 0 && !slices.ContainsFunc(c.Missing, isInside)
}
