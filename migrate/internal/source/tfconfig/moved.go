package tfconfig

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// Move is a moved block. From and To are addresses within Module, which has no instance keys.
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

// FollowMoves returns the address that an instance has after the moves. Chains are
// followed in any order, and each move applies at most once.
func FollowMoves(address string, moves []Move) string {
	for i, move := range moves {
		if moved, applies := move.apply(address); applies {
			return FollowMoves(moved, slices.Concat(moves[:i], moves[i+1:]))
		}
	}
	return address
}

func (m Move) apply(address string) (moved string, applies bool) {
	// A move that names an instance on either side is of that instance alone.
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

// Released returns the addresses that removed blocks take out of the state without
// destroying them. Terraform and OpenTofu have different defaults for that, so only
// an explicit "destroy = true" counts as destroying.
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

// addressIn returns the address that an argument of the block spells out, or "".
func (m *Module) addressIn(b *Block, argument string) string {
	m.config.mu.Lock()
	defer m.config.mu.Unlock()
	if address, known := m.everyRun.spell(b.Expr(argument), nil); known {
		return address
	}
	return ""
}

// Sees reports whether the HCL that would have a block for an address was read.
func (c *Config) Sees(address string) bool {
	isInside := func(call *Call) bool { return IsWithin(StripKeys(address), call.Address()) }
	return len(c.Root.Files) > 0 && !slices.ContainsFunc(c.Missing, isInside)
}
