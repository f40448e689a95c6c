package terraform

import (
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Index finds the NSG of a state or a plan that a resource belongs to. T is the caller's record of an NSG.
type Index[T any] struct {
	idOf    func(T) nsg.ID
	byName  map[nsg.ID][]T
	byBlock map[string][]T
}

// NewIndex returns an empty index. It calls idOf on every lookup, since an NSG's id may gain its subscription later.
func NewIndex[T any](idOf func(T) nsg.ID) Index[T] {
	return Index[T]{idOf: idOf, byName: map[nsg.ID][]T{}, byBlock: map[string][]T{}}
}

// Add lists an NSG under its name and resource group.
func (x Index[T]) Add(group T) {
	key := declared.NameKey(x.idOf(group))
	x.byName[key] = append(x.byName[key], group)
}

// AddResource lists an NSG under the address of its own resource.
func (x Index[T]) AddResource(address string, group T) {
	block := tfconfig.StripKeys(address)
	x.byBlock[block] = append(x.byBlock[block], group)
}

// Named returns the NSGs that an id names. There may be several if a subscription is unknown.
func (x Index[T]) Named(id nsg.ID) []T { return x.fitting(x.byName[declared.NameKey(id)], id) }

// Referred returns the NSGs that the given resource blocks declare and that match the known parts of id.
func (x Index[T]) Referred(blocks []string, id nsg.ID) []T {
	var groups []T
	for _, block := range lists.Unique(blocks) {
		groups = append(groups, x.fitting(x.byBlock[block], id)...)
	}
	return groups
}

// Find returns the NSGs that a resource may belong to, given the known parts of its NSG's id and the NSG blocks
// that it refers to. The blocks are used only if the id does not match exactly one NSG.
func (x Index[T]) Find(id nsg.ID, blocks []string) []T {
	var named []T
	if id.Name != "" && id.ResourceGroup != "" {
		named = x.Named(id)
	}
	if len(named) != 1 {
		if referred := x.Referred(blocks, id); len(referred) > 0 {
			return referred
		}
	}
	return named
}

func (x Index[T]) fitting(groups []T, id nsg.ID) []T {
	return lists.Filter(groups, func(group T) bool { return declared.Fits(x.idOf(group), id) })
}
