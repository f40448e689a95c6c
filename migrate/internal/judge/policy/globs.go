package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Glob picks rules by name. It has the syntax of [path.Match] and ignores case;
// a class is negated by ^ or, as in a shell, by !.
type Glob struct {
	Pattern string
	// Groups limits it to some NSGs, by globs for NAME or RESOURCE_GROUP/NAME.
	Groups []string
	// Sources limits it to the NSGs of the Terraform sources with these paths.
	Sources []string
	// Reason is shown beside the rules that it picks.
	Reason string
	// File is the configuration file that it comes from. A glob without one was
	// typed for this run, so it may be a typo if it matches nothing.
	File string
	// Owner, Ticket and Expires are for a keep, as in an [nsg.Approval]. A keep that
	// has expired gives a warning, and still protects.
	Owner   string
	Ticket  string
	Expires string
}

// Globs is one list of a policy. It is indexed, since a large estate has an
// entry for each of its groups.
type Globs struct {
	// Kind is "keep", "external" or "legacy".
	Kind string
	All  []Glob
	// An entry is in byGroup if it names groups, and otherwise in byRule.
	byGroup GroupIndex
	byRule  PrefixIndex
}

// NewGlobs indexes a list.
func NewGlobs(kind string, all []Glob) *Globs {
	gs := &Globs{Kind: kind, All: all}
	for i, g := range all {
		if len(g.Groups) == 0 {
			gs.byRule.Add(g.Pattern, i)
		} else {
			gs.byGroup.Add(g.Groups, i)
		}
	}
	return gs
}

// Newer returns the globs that earlier lacks. Their files are left aside, since a
// path depends on the working folder.
func Newer(globs, earlier []Glob) []Glob {
	key := func(g Glob) string { return fmt.Sprintf("%q %q %q", g.Pattern, g.Groups, g.Sources) }
	known := map[string]bool{}
	for _, g := range earlier {
		known[key(g)] = true
	}
	return slices.DeleteFunc(slices.Clone(globs), func(g Glob) bool { return known[key(g)] })
}

// Label names an entry as the user wrote it.
func (gs *Globs) Label(g *Glob) string {
	switch {
	case g.File != "":
		return gs.Kind + ": " + g.Pattern + " in " + g.File
	case gs.Kind == "legacy":
		return "--orphan " + g.Pattern // the flag has two names
	}
	return "--" + gs.Kind + " " + g.Pattern
}

// Reason says why an entry picks a rule.
func (gs *Globs) Reason(g *Glob) string {
	if g.Reason != "" {
		return g.Reason + " (" + gs.Label(g) + ")"
	}
	return "matches " + gs.Label(g)
}

// Picker is a list as it applies to one group.
type Picker struct {
	*Globs
	sources []string
	// scoped holds the entries that name this group.
	scoped []int
}

// In narrows the list to a group, which those sources have.
func (gs *Globs) In(group nsg.ID, sources []string) Picker {
	return Picker{gs, sources, gs.byGroup.Matching(group)}
}

// Scoped returns the entries that name the group.
func (p Picker) Scoped() []*Glob {
	var globs []*Glob
	for _, i := range p.scoped {
		globs = append(globs, &p.All[i])
	}
	return globs
}

// Matching returns the entries that pick a rule, in the user's order.
func (p Picker) Matching(rule string) []*Glob {
	candidates := append(p.byRule.Candidates(rule), p.scoped...)
	slices.Sort(candidates)
	var globs []*Glob
	for _, i := range candidates {
		if g := &p.All[i]; names.Match(g.Pattern, rule) && reaches(g.Sources, p.sources) {
			globs = append(globs, g)
		}
	}
	return globs
}

// First returns the first entry that picks a rule, or nil.
func (p Picker) First(rule string) *Glob {
	if globs := p.Matching(rule); len(globs) > 0 {
		return globs[0]
	}
	return nil
}

// reaches reports whether an entry that is limited to some sources, or to none, is
// for a group that these sources have.
func reaches(limit, sources []string) bool {
	isAmongThem := func(source string) bool { return slices.Contains(sources, source) }
	return len(limit) == 0 || slices.ContainsFunc(limit, isAmongThem)
}

// GroupIndex finds numbered entries by their globs for NAME or RESOURCE_GROUP/NAME.
type GroupIndex struct {
	globs    map[int][]string
	prefixes PrefixIndex
}

// Add adds an entry. One without globs is for every group.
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

// Matching returns the entries for a group, in order.
func (x *GroupIndex) Matching(group nsg.ID) []int {
	if len(x.globs) == 0 {
		return nil
	}
	long := group.ResourceGroup + "/" + group.Name
	entries := append(x.prefixes.Candidates(group.Name), x.prefixes.Candidates(long)...)
	slices.Sort(entries)
	return slices.DeleteFunc(slices.Compact(entries), func(entry int) bool {
		return !names.MatchAny(x.globs[entry], group.Name) && !names.MatchAny(x.globs[entry], long)
	})
}

// PrefixIndex files globs under the text before their first wildcard.
type PrefixIndex struct {
	entries map[string][]int
	lengths []int // of the keys of entries
}

// Add files a numbered entry.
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
