package policy

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Glob selects rules by a Pattern for RULE, NSG/RULE or RESOURCE_GROUP/NSG/RULE. Each part has the syntax of
// [path.Match] and ignores case. A character class is negated by ^ or, as in a shell, by !.
type Glob struct {
	Pattern string
	// Groups limits the glob to some NSGs, by globs for NAME or RESOURCE_GROUP/NAME.
	Groups []string
	// Sources limits the glob to the NSGs of the Terraform sources with these paths.
	Sources []string
	// Approval.Reason is shown with the rules that the glob selects. The other fields of Approval apply only to keep
	// globs. An expired keep glob causes a warning, but still protects its rules.
	nsg.Approval
	// File is the configuration file that has the glob. It is empty for a flag.
	File string

	// written is Pattern as the user wrote it, if [NewGlobs] has moved its NSG part to Groups.
	written string
	// row is set if the glob was made from a row of a decision sheet.
	row *Decision
}

// Globs is a policy's keep, external or legacy list, with an index.
type Globs struct {
	// Kind is "keep", "external" or "legacy".
	Kind string
	// All holds the entries of the list. The NSG part of a pattern such as NSG/RULE has been moved to Groups.
	All []Glob
	// byScope indexes the entries that are limited to certain NSGs or sources, and byRule indexes the rest.
	byRule  PrefixIndex
	byScope scopeIndex

	// Each row of the decision sheet with this choice acts as an entry for one rule in one NSG. The rows are not in
	// All, so that a row whose rule is gone is not reported as a typo.
	sheet  Decisions
	choice Choice
}

// NewGlobs indexes a keep, external or legacy list.
func NewGlobs(kind string, all []Glob) *Globs {
	gs := &Globs{Kind: kind, All: slices.Clone(all)}
	for i := range gs.All {
		g := &gs.All[i]
		if group, rule := names.SplitScope(g.Pattern); group != "" {
			g.written = g.Pattern
			g.Groups = []string{group}
			g.Pattern = rule
		}
		if len(g.Groups)+len(g.Sources) > 0 {
			gs.byScope.add(g.Groups, g.Sources, i)
		} else {
			gs.byRule.Add(g.Pattern, i)
		}
	}
	return gs
}

func (gs *Globs) withRows(sheet Decisions, choice Choice) *Globs {
	gs.sheet = sheet
	gs.choice = choice
	return gs
}

// Newer returns the globs that are not in the earlier list. It ignores File, whose path depends on the working folder.
func Newer(globs, earlier []Glob) []Glob {
	key := func(g Glob) string { return fmt.Sprintf("%q %q %q", g.Pattern, g.Groups, g.Sources) }
	known := map[string]bool{}
	for _, g := range earlier {
		known[key(g)] = true
	}
	return slices.DeleteFunc(slices.Clone(globs), func(g Glob) bool { return known[key(g)] })
}

// Label describes an entry as the user wrote it, as in "--keep ssh" or "keep: ssh in .nsgtidy.yaml".
func (gs *Globs) Label(g *Glob) string {
	if g.row != nil {
		return fmt.Sprintf("%q in %s", g.row.Choice, g.row.Place())
	}
	if g.File != "" {
		return gs.Kind + ": " + g.Written() + " in " + g.File
	}
	flag := "--" + gs.Kind
	if gs.Kind == "legacy" {
		flag = "--orphan"
	}
	return flag + " " + g.Written()
}

// Written returns the pattern as the user wrote it.
func (g *Glob) Written() string { return cmp.Or(g.written, g.Pattern) }

// Reason returns the reason that a report shows for a rule that matches g.
func (gs *Globs) Reason(g *Glob) string {
	switch {
	case g.row != nil:
		return g.row.String()
	case g.Reason != "":
		return g.Reason + " (" + gs.Label(g) + ")"
	}
	return "matches " + gs.Label(g)
}

// Picker is a [Globs] list narrowed to one NSG.
type Picker struct {
	*Globs
	group   nsg.ID
	sources []string
	// scoped holds the indexes in All of the entries that name this NSG or one of its sources.
	scoped []int
}

// In narrows the list to one NSG. The sources are those that declare the NSG.
func (gs *Globs) In(group nsg.ID, sources []string) Picker {
	return Picker{Globs: gs, group: group, sources: sources, scoped: gs.byScope.matching(group, sources)}
}

// Scoped returns the entries that name the NSG or one of its sources.
func (p Picker) Scoped() []*Glob {
	return lists.Map(p.scoped, func(i int) *Glob { return &p.All[i] })
}

// Matching returns the entries that match a rule: first any row of the decision sheet, then the globs in order.
func (p Picker) Matching(rule string) []*Glob {
	candidates := append(p.byRule.Candidates(rule), p.scoped...)
	slices.Sort(candidates)
	var globs []*Glob
	if row := p.sheet.Find(p.group, rule); row != nil && row.Choice == p.choice {
		approval := nsg.Approval{Reason: row.Reason, Owner: row.Approver, Ticket: row.Ticket}
		globs = append(globs, &Glob{Pattern: names.Escape(row.Rule), Approval: approval, row: row})
	}
	for _, i := range slices.Compact(candidates) {
		if g := &p.All[i]; names.Match(g.Pattern, rule) && reaches(g.Sources, p.sources) {
			globs = append(globs, g)
		}
	}
	return globs
}

// First returns the first entry that matches a rule, or nil.
func (p Picker) First(rule string) *Glob { return cmp.Or(p.Matching(rule)...) }

// reaches reports whether limit, the Sources of a glob or a waiver, is empty or includes one of an NSG's sources.
func reaches(limit, sources []string) bool {
	isAmongThem := func(source string) bool { return slices.Contains(sources, source) }
	return len(limit) == 0 || slices.ContainsFunc(limit, isAmongThem)
}
