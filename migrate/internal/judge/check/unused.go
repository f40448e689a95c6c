package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var unusedKeep = Register(Kind{
	Code: "unused-keep", Severity: nsg.SeverityError, Guard: true,
	Title: "A `keep` entry matches no rule, and may be a typo",
	Meaning: "A `keep` or `external` entry matches no rule, and nearly matches an orphan's name or NSG, or has " +
		"characters that no name has. A `--keep` flag that matches nothing also stops `--prune` and `--orphan`.",
	Advice: "Correct the entry, limit it to its own `groups`, or remove it. For an entry in a file, it is also " +
		"enough to name the rule in full with `--orphan`.",
})

// Unused holds the globs that pick no live rule in a whole run.
type Unused struct {
	globs []unusedGlob
	// The protecting ones are found by their groups or, if those have strayed, by their rules.
	byGroup policy.GroupIndex
	byRule  policy.PrefixIndex
}

type unusedGlob struct {
	*policy.Glob
	list *policy.Globs
	// strayed is set if its groups match none that is known, and may be mistyped.
	strayed bool
	// refused is set once it has refused a group, which says more than a note.
	refused bool
}

// FindUnused holds the lists against the groups of a run. The sources also know
// other groups, for which an entry may rightly be.
func FindUnused(lists []*policy.Globs, groups []classify.Input, others []nsg.ID) *Unused {
	u := &Unused{}
	for _, list := range lists {
		if len(list.All) == 0 {
			continue
		}
		used := map[*policy.Glob]bool{}
		placed := map[*policy.Glob]bool{}
		for _, g := range groups {
			picker := list.In(g.Live.ID, g.Owner.Sources)
			mark(placed, picker.Scoped())
			for _, r := range g.Live.Rules {
				mark(used, picker.Matching(r.Name))
			}
		}
		for _, id := range others {
			mark(placed, list.In(id, nil).Scoped())
		}
		for i := range list.All {
			if glob := &list.All[i]; !used[glob] {
				u.add(unusedGlob{Glob: glob, list: list, strayed: len(glob.Groups) > 0 && !placed[glob]})
			}
		}
	}
	return u
}

func mark(set map[*policy.Glob]bool, globs []*policy.Glob) {
	for _, g := range globs {
		set[g] = true
	}
}

func (u *Unused) add(g unusedGlob) {
	switch {
	case g.list.Kind == "legacy":
	case g.strayed && g.File == "":
		u.byGroup.Add(nil, len(u.globs)) // a typed NSG/RULE may be a slip for a rule in any NSG
	case g.strayed:
		u.byRule.Add(g.Pattern, len(u.globs))
	default:
		u.byGroup.Add(g.Groups, len(u.globs))
	}
	u.globs = append(u.globs, g)
}

// Concerns reports whether [Unused.Guard] has anything to ask of a group.
func (u *Unused) Concerns(group nsg.ID, orphans []nsg.Rule) bool {
	return len(orphans) > 0 && len(u.suspects(group, orphans)) > 0
}

// suspects returns the positions of the globs that may be meant for one of the orphans.
func (u *Unused) suspects(group nsg.ID, orphans []nsg.Rule) []int {
	positions := u.byGroup.Matching(group)
	for _, r := range orphans {
		positions = append(positions, u.byRule.Candidates(r.Name)...)
	}
	slices.Sort(positions)
	return slices.Compact(positions)
}

// Guard refuses a group that would lose a rule for which a glob may be meant.
func (u *Unused) Guard(f *Facts) (findings []nsg.Finding) {
	for _, i := range u.suspects(f.Live.ID, f.Orphans) {
		g := &u.globs[i]
		meant, why := g.mayBeMeantFor(f)
		// A file's entry may be for another root's NSG, and the user may not own the file.
		// An entry that is newer than the dry run is never overruled by that run's flags.
		canBeLifted := g.File != "" && f.Consented == nil
		if canBeLifted {
			meant = slices.DeleteFunc(meant, f.isTypedInFull)
		}
		if len(meant) == 0 {
			continue
		}
		g.refused = true
		hint := "Correct the glob, or leave it out."
		if g.File != "" {
			hint = "Correct the entry, list its NSGs under its key `groups`, or remove it."
		}
		if canBeLifted {
			hint += " If it is not meant for these rules, add " + orphanFlags(meant) + "."
		}
		message := g.message() + " " + why + " a rule that would be deleted: " + names.InQuotes(meant...) + "."
		refusal := unusedKeep.Refusal(message, hint, meant...)
		refusal.Subject = g.Pattern
		findings = append(findings, refusal)
	}
	return findings
}

// isTypedInFull reports whether an --orphan flag has the rule's name, with no wildcard.
func (f *Facts) isTypedInFull(rule string) bool {
	return slices.ContainsFunc(f.LegacyGlobs(rule), func(g *policy.Glob) bool { return g.File == "" && isLiteral(g) })
}

func orphanFlags(rules []string) string {
	flags := make([]string, len(rules))
	for i, rule := range rules {
		flags[i] = "--orphan " + names.Quote(rule)
	}
	return strings.Join(flags, " ")
}

// mayBeMeantFor returns such orphans, and the start of a sentence that says why.
func (g *unusedGlob) mayBeMeantFor(f *Facts) (orphans []string, why string) {
	const typo = "That may be a typo for"
	where := func(fits func(glob, name string) bool) []string {
		return slices.DeleteFunc(nsg.Names(f.Orphans), func(name string) bool { return !fits(g.Pattern, name) })
	}
	picked := f.OrphansBy(classify.Named, classify.Pruned)
	switch {
	case g.strayed && g.File != "":
		orphans = where(names.Match)
		if len(orphans) == 0 || !nearlyAmong(g.Groups)(f.Live.ID) {
			return nil, ""
		}
		return orphans, "Its key `groups` nearly matches this NSG, where it would keep"
	case names.IsMangled(g.Pattern):
		return nsg.Names(f.Orphans), fmt.Sprintf("No name is like %+q, so it may be a mangled entry for", g.Pattern)
	case g.File == "" && g.list.Kind == "keep" && len(picked) > 0:
		// It was typed for this very run, beside the flags that pick these.
		return picked, typo
	}
	orphans = where(names.MatchesAsRegexp)
	if len(orphans) > 0 {
		return orphans, "It is read as a glob, and as a regular expression it would match"
	}
	return where(names.NearlyMatches), typo
}

func (g *unusedGlob) message() string {
	if g.File != "" {
		return fmt.Sprintf("The `%s` entry %q in %s matches no rule.", g.list.Kind, g.Pattern, g.File)
	}
	return "No rule matches " + g.list.Label(g.Glob) + "."
}

// UnusedGlob is the kind of a glob that picks no rule.
var UnusedGlob = Register(Kind{
	Code: "unused-glob", Severity: nsg.SeverityNote,
	Commands: []string{"audit", "clean", "migrate"},
	Title:    "A glob matches no rule",
	Meaning:  "A flag or an entry in `.nsgtidy.yaml` picks nothing in this run.",
	Advice:   "Correct it, or remove it if its rule is gone.",
})

// Notes returns one for each glob that has refused no group.
func (u *Unused) Notes() (findings []nsg.Finding) {
	for _, g := range u.globs {
		if !g.refused {
			note := UnusedGlob.New(g.message(), "")
			note.Subject = strings.Join(append([]string{g.Pattern}, g.Groups...), " ")
			findings = append(findings, note)
		}
	}
	return findings
}
