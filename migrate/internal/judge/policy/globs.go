package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Glob picks rules, by a Pattern for RULE, NSG/RULE or RESOURCE_GROUP/NSG/RULE.
// Each part has the syntax of [path.Match] and ignores case;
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
// entry for each of its NSGs.
type Globs struct {
	// Kind is "keep", "external" or "legacy".
	Kind string
	// In All, the NSG part of a pattern such as NSG/RULE has been moved to Groups.
	All []Glob
	// An entry is in byGroup if it names NSGs, else in bySource if it names sources, else in byRule.
	byGroup  GroupIndex
	bySource map[string][]int
	byRule   PrefixIndex

	// Each row of the sheet with this list's choice stands for an entry that names one rule in
	// one NSG. Those entries are not in All, since a row whose rule is gone is no typo.
	sheet   Decisions
	entryOf map[*Decision]*Glob
	rowOf   map[*Glob]*Decision
}

// NewGlobs indexes a list.
func NewGlobs(kind string, all []Glob) *Globs {
	gs := &Globs{Kind: kind, All: slices.Clone(all), bySource: map[string][]int{}}
	for i := range gs.All {
		g := &gs.All[i]
		if group, rule := names.SplitScope(g.Pattern); group != "" {
			g.Groups = []string{group}
			g.Pattern = rule
		}
		switch {
		case len(g.Groups) > 0:
			gs.byGroup.Add(g.Groups, i)
		case len(g.Sources) > 0:
			for _, source := range g.Sources {
				gs.bySource[source] = append(gs.bySource[source], i)
			}
		default:
			gs.byRule.Add(g.Pattern, i)
		}
	}
	return gs
}

func (gs *Globs) addRows(sheet Decisions, choice Choice) {
	gs.sheet = sheet
	gs.entryOf = map[*Decision]*Glob{}
	gs.rowOf = map[*Glob]*Decision{}
	for _, row := range sheet {
		if row.Choice == choice {
			entry := &Glob{Pattern: names.Escape(row.Rule), Reason: row.Reason, Owner: row.Approver, Ticket: row.Ticket}
			gs.entryOf[row] = entry
			gs.rowOf[entry] = row
		}
	}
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
	if row := gs.rowOf[g]; row != nil {
		return fmt.Sprintf("%q in %s", row.Choice, row.Place())
	}
	if g.File != "" {
		return gs.Kind + ": " + g.Pattern + " in " + g.File
	}
	flag := "--" + gs.Kind
	if gs.Kind == "legacy" {
		flag = "--orphan"
	}
	if len(g.Groups) == 1 {
		return flag + " " + g.Groups[0] + "/" + g.Pattern
	}
	return flag + " " + g.Pattern
}

// Reason says why an entry picks a rule.
func (gs *Globs) Reason(g *Glob) string {
	switch row := gs.rowOf[g]; {
	case row != nil:
		return row.String()
	case g.Reason != "":
		return g.Reason + " (" + gs.Label(g) + ")"
	}
	return "matches " + gs.Label(g)
}

// Picker is a list as it applies to one NSG.
type Picker struct {
	*Globs
	group   nsg.ID
	sources []string
	// scoped holds the entries that name this NSG or one of its sources.
	scoped []int
}

// In narrows the list to an NSG, which those sources have.
func (gs *Globs) In(group nsg.ID, sources []string) Picker {
	scoped := gs.byGroup.Matching(group)
	for _, source := range sources {
		scoped = append(scoped, gs.bySource[source]...)
	}
	return Picker{Globs: gs, group: group, sources: sources, scoped: scoped}
}

// Scoped returns the entries that name the NSG or one of its sources.
func (p Picker) Scoped() []*Glob {
	var globs []*Glob
	for _, i := range p.scoped {
		globs = append(globs, &p.All[i])
	}
	return globs
}

// Matching returns the entries that pick a rule, a sheet's row first and the others in the user's order.
func (p Picker) Matching(rule string) []*Glob {
	candidates := append(p.byRule.Candidates(rule), p.scoped...)
	slices.Sort(candidates)
	var globs []*Glob
	if entry := p.entryOf[p.sheet.Find(p.group, rule)]; entry != nil {
		globs = append(globs, entry)
	}
	for _, i := range slices.Compact(candidates) {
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
// for an NSG that these sources have.
func reaches(limit, sources []string) bool {
	isAmongThem := func(source string) bool { return slices.Contains(sources, source) }
	return len(limit) == 0 || slices.ContainsFunc(limit, isAmongThem)
}

// GroupIndex finds numbered entries by their globs for NAME or RESOURCE_GROUP/NAME.
type GroupIndex struct {
	globs    map[int][]string
	prefixes PrefixIndex
}

// Add adds an entry. One without globs is for every NSG.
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
	long := group.ResourceGroup + "/" + group.Name
	entries := append(x.prefixes.Candidates(group.Name), x.prefixes.Candidates(long)...)
	slices.Sort(entries)
	return slices.DeleteFunc(slices.Compact(entries), func(entry int) bool {
		return !slices.ContainsFunc(x.globs[entry], func(glob string) bool { return names.MatchGroup(glob, group) })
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
