package policy

import (
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// A large configuration may have a glob, contract or waiver for each NSG, so trying every such entry on every
// NSG would take quadratic time. The indexes in this file return the list positions of the few that may match.

// scopeIndex finds entries by the NSGs or the Terraform sources that they are limited to.
type scopeIndex struct {
	byGroup  GroupIndex
	bySource map[string][]int
}

func (x *scopeIndex) add(groups, sources []string, entry int) {
	if len(groups) > 0 || len(sources) == 0 {
		x.byGroup.Add(groups, entry)
		return
	}
	if x.bySource == nil {
		x.bySource = map[string][]int{}
	}
	for _, source := range sources {
		x.bySource[source] = append(x.bySource[source], entry)
	}
}

// matching returns an NSG's entries in order. If an entry names NSGs and sources, the caller must check the sources.
func (x *scopeIndex) matching(group nsg.ID, sources []string) []int {
	entries := x.byGroup.Matching(group)
	for _, source := range sources {
		entries = append(entries, x.bySource[source]...)
	}
	slices.Sort(entries)
	return entries
}

// GroupIndex finds numbered entries by their globs for [names.GroupPaths].
type GroupIndex struct {
	globs    map[int][]string
	prefixes PrefixIndex
}

// Add adds an entry. An entry without globs applies to every NSG.
func (x *GroupIndex) Add(globs []string, entry int) {
	if len(globs) == 0 {
		globs = []string{"*"}
	}
	if x.globs == nil {
		x.globs = map[int][]string{}
	}
	x.globs[entry] = globs
	for _, glob := range globs {
		x.prefixes.Add(strings.TrimPrefix(glob, "*/"), entry)
	}
}

// Matching returns the entries for an NSG, in order.
func (x *GroupIndex) Matching(group nsg.ID) []int {
	if len(x.globs) == 0 {
		return nil
	}
	var entries []int
	for _, path := range names.GroupPaths(group) {
		entries = append(entries, x.prefixes.Candidates(path)...)
	}
	slices.Sort(entries)
	return slices.DeleteFunc(slices.Compact(entries), func(entry int) bool {
		return !slices.ContainsFunc(x.globs[entry], func(glob string) bool { return names.MatchGroup(glob, group) })
	})
}

// PrefixIndex indexes globs by the text before their first wildcard.
type PrefixIndex struct {
	entries map[string][]int
	lengths []int // of the keys of entries
}

// Add indexes an entry's number under its glob.
func (x *PrefixIndex) Add(glob string, entry int) {
	prefix := strings.ToLower(glob)
	if end := strings.IndexAny(prefix, `*?[\`); end >= 0 {
		prefix = prefix[:end]
	}
	if x.entries == nil {
		x.entries = map[string][]int{}
	}
	x.entries[prefix] = append(x.entries[prefix], entry)
	if !slices.Contains(x.lengths, len(prefix)) {
		x.lengths = append(x.lengths, len(prefix))
	}
}

// Candidates returns the entries that may match a name.
func (x *PrefixIndex) Candidates(name string) []int {
	var entries []int
	name = strings.ToLower(name)
	for _, n := range x.lengths {
		if n <= len(name) {
			entries = append(entries, x.entries[name[:n]]...)
		}
	}
	return entries
}
