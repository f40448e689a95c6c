package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var unusedKeep = Register(Kind{
	Code: "unused-keep", Severity: nsg.SeverityError, Guard: true,
	Title: "A `keep` entry matches no rule, and may be a typo",
	Meaning: "A `keep` or `external` entry matches no rule, but looks like a typo for an orphan's name or NSG. " +
		"Beside `--prune`, `--duplicates` or `--orphan`, any `--keep` flag that matches no rule is refused.",
	Advice: "Correct the entry, list its NSGs under its key `groups`, or remove it. If the entry is in a file and " +
		"is not meant for the orphan, name the orphan in full with `--orphan`.",
})

// UnusedGlob is the kind of finding for a glob that matches no rule.
var UnusedGlob = Register(Kind{
	Code: "unused-glob", Severity: nsg.SeverityNote,
	Commands: []string{"audit", "clean", "migrate"},
	Title:    "A glob matches no rule",
	Meaning:  "A flag or an entry in `.nsgtidy.yaml` matches no rule in the NSGs of this run.",
	Advice:   "Correct the glob, or remove it if its rule is gone.",
})

// Unused holds the globs that match no live rule in a whole run.
type Unused struct {
	globs []unusedGlob
	// byGroup and byRule index the keep and external globs. byRule has a file's globs whose NSGs may be mistyped.
	byGroup policy.GroupIndex
	byRule  policy.PrefixIndex
}

type unusedGlob struct {
	*policy.Glob
	list *policy.Globs
	// hasUnknownNSGs is set if the glob is limited to some NSGs, and matches no known NSG.
	hasUnknownNSGs bool
	// hasRefused is set once the glob has caused a refusal. It then needs no note.
	hasRefused bool
}

// FindUnused finds the globs that match no live rule in the NSGs of a run. others lists further NSGs that the
// Terraform sources mention, so that a glob for one of those NSGs is not mistaken for a typo.
func FindUnused(globLists []*policy.Globs, groups []classify.Input, others []nsg.ID) *Unused {
	u := &Unused{}
	for _, list := range globLists {
		if len(list.All) == 0 {
			continue
		}
		picksRule := map[*policy.Glob]bool{}
		picksNSG := map[*policy.Glob]bool{}
		for _, g := range groups {
			picker := g.Picker(list)
			addAll(picksNSG, picker.Scoped())
			for _, r := range g.Live.Rules {
				addAll(picksRule, picker.Matching(r.Name))
			}
		}
		for _, id := range others {
			addAll(picksNSG, list.In(id, nil).Scoped())
		}
		for i := range list.All {
			if glob := &list.All[i]; !picksRule[glob] {
				u.add(unusedGlob{Glob: glob, list: list, hasUnknownNSGs: len(glob.Groups) > 0 && !picksNSG[glob]})
			}
		}
	}
	return u
}

func addAll[T comparable](set map[T]bool, elements []T) {
	for _, element := range elements {
		set[element] = true
	}
}

func (u *Unused) add(g unusedGlob) {
	switch {
	case g.list.Kind == "legacy":
	case g.hasUnknownNSGs && g.File == "":
		u.byGroup.Add(nil, len(u.globs)) // a mistyped --keep NSG/RULE may be meant for a rule in any NSG
	case g.hasUnknownNSGs:
		u.byRule.Add(g.Pattern, len(u.globs))
	default:
		u.byGroup.Add(g.Groups, len(u.globs))
	}
	u.globs = append(u.globs, g)
}

// Guard refuses an NSG's cleanup if an unused keep or external glob may have been meant to protect one of its orphans.
func (u *Unused) Guard(input classify.Input, orphans []nsg.Rule) (findings []nsg.Finding) {
	suspects := u.byGroup.Matching(input.Live.ID)
	for _, r := range orphans {
		suspects = append(suspects, u.byRule.Candidates(r.Name)...)
	}
	if len(orphans) == 0 || len(suspects) == 0 {
		return nil
	}
	group := classify.Run(input)
	isTypedInFull := func(rule string) bool {
		isTyped := func(g *policy.Glob) bool { return g.File == "" && isLiteral(g) }
		return slices.ContainsFunc(group.LegacyGlobs(rule), isTyped)
	}
	for _, i := range slices.Compact(slices.Sorted(slices.Values(suspects))) {
		g := &u.globs[i]
		meant, why := g.mayBeMeantFor(group)
		hint := "Correct the glob, or leave it out."
		if g.File != "" {
			hint = "Correct the entry, list its NSGs under its key `groups`, or remove it."
		}
		// A file's entry may be for another root module's NSG, and the user may be unable to edit the file. So an exact
		// --orphan overrules the entry, but only in a dry run: the entry may be newer than a saved plan's flags.
		if g.File != "" && input.IsDryRun {
			meant = slices.DeleteFunc(meant, isTypedInFull)
			hint += " If it is not meant for these rules, add " + orphanFlags(input.Scope, meant) + "."
		}
		if len(meant) > 0 {
			g.hasRefused = true
			message := g.message() + " " + why + " a rule that would be deleted: " + phrase.InQuotes(meant...) + "."
			findings = append(findings, unusedKeep.Refusal(message, hint, meant...).About(g.Pattern))
		}
	}
	return findings
}

// mayBeMeantFor returns the orphans that the glob may be meant for, and the start of a sentence that says why.
func (g *unusedGlob) mayBeMeantFor(group *classify.Group) (orphans []string, why string) {
	const typo = "That may be a typo for"
	where := func(fits func(glob, name string) bool) []string {
		return lists.Filter(nsg.Names(group.Orphans), func(name string) bool { return fits(g.Pattern, name) })
	}
	picked := group.OrphansBy(classify.Named, classify.Duplicate, classify.Pruned)
	switch {
	case g.hasUnknownNSGs && g.File != "":
		orphans = where(names.Match)
		if len(orphans) == 0 || !nearlyMatch(g.Groups, group.Live.ID) {
			return nil, ""
		}
		return orphans, "Its key `groups` nearly matches this NSG, where it would keep"
	case strings.EqualFold(g.Pattern, group.Live.ID.Name):
		return nsg.Names(group.Orphans), "It is this NSG's name, and only " + g.Pattern + "/* would protect"
	case names.IsMangled(g.Pattern):
		return nsg.Names(group.Orphans), fmt.Sprintf("No name is like %+q, so it may be a mangled entry for", g.Pattern)
	case g.File == "" && g.list.Kind == "keep" && len(picked) > 0:
		return picked, typo // this --keep was typed together with the flags that select these orphans
	case len(where(names.MatchesAsRegexp)) > 0:
		return where(names.MatchesAsRegexp), "It is read as a glob, and as a regular expression it would match"
	}
	return where(names.NearlyMatches), typo
}

func (g *unusedGlob) message() string {
	if g.File != "" {
		return fmt.Sprintf("The `%s` entry %q in %s matches no rule in this run.", g.list.Kind, g.Written(), g.File)
	}
	return "No rule matches " + g.list.Label(g.Glob) + "."
}

// NSGsThatMatchRefused returns, for each glob that has caused a refusal, the first of the NSGs in which the glob
// matches a rule. It returns false if some glob matches in none of them.
func (u *Unused) NSGsThatMatchRefused(groups []classify.Input) (ids []nsg.ID, isEnough bool) {
	for _, g := range u.globs {
		if !g.hasRefused {
			continue
		}
		i := slices.IndexFunc(groups, g.matchesIn)
		if i < 0 {
			return nil, false
		}
		ids = append(ids, groups[i].Live.ID)
	}
	return ids, true
}

func (g *unusedGlob) matchesIn(group classify.Input) bool {
	picker := group.Picker(g.list)
	isMatched := func(r nsg.Rule) bool { return slices.Contains(picker.Matching(r.Name), g.Glob) }
	return slices.ContainsFunc(group.Live.Rules, isMatched)
}

// Notes returns a note for each unused glob that has caused no refusal.
func (u *Unused) Notes() (findings []nsg.Finding) {
	for _, g := range u.globs {
		if !g.hasRefused {
			subject := strings.Join(append([]string{g.Pattern}, g.Groups...), " ")
			findings = append(findings, UnusedGlob.New(g.message(), "").About(subject))
		}
	}
	return findings
}
