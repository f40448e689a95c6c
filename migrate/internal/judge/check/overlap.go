package check

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

func isStray(r *classify.Rule) bool {
	return r.Status == classify.Orphan || r.Status == classify.Unmanaged
}

// findShadow reports a declared rule that can never match, unless it only
// waits behind its own predecessors: that is every group before its cleanup.
func findShadow(f *Facts, r *classify.Rule) *nsg.Finding {
	if r.Status != classify.Managed && r.Status != classify.Drifted {
		return nil
	}
	lists := f.live()
	cover := f.cover(lists.today, r.Rule)
	if len(cover) == 0 {
		return nil
	}
	var predecessors []nsg.Rule
	for other := range f.with(classify.Orphan, classify.Kept) {
		if other.Access == r.Access {
			predecessors = append(predecessors, other.Rule)
		}
	}
	if len(predecessors) > 0 {
		if lasting := f.cover(lists.today.Without(predecessors...), r.Rule); len(lasting) > 0 {
			cover = lasting
		} else if len(f.cover(lists.space.List(append(predecessors, r.Rule)), r.Rule)) > 0 {
			return nil
		}
	}
	how := " takes all its traffic first."
	if len(cover) > 1 {
		how = " together take all its traffic first."
	}
	return new(Shadowed.New(r.Name+" can never match: "+names.List(nsg.Names(cover))+how,
		f.shadowHint(cover), append([]string{r.Name}, nsg.Names(cover)...)...))
}

// shadowHint blames a stray among the rules that are ahead, if there is one.
func (f *Facts) shadowHint(cover []nsg.Rule) string {
	for _, ahead := range cover {
		if r := f.Find(ahead.Name); r != nil && isStray(r) {
			return r.Name + " is not declared. " + f.strayHint(r)
		}
	}
	return "Give it a lower priority number, or remove it."
}

// strayHint says how to be rid of an undeclared rule, or to keep it.
func (f *Facts) strayHint(r *classify.Rule) string {
	name := names.Quote(r.Name)
	switch {
	case r.Status == classify.Orphan:
		return "It is an orphan, which clean deletes. If it is meant, add --keep " + name + "."
	case len(r.Claims) > 0 && r.Claims[0].Kind == declared.Mirrored:
		return "To tell whether it is declared, add the folder that has " + r.Claims[0].Origin.Address +
			" with --terraform, and a plan or its variables."
	case len(r.Claims) > 0:
		return "Apply Terraform to have " + r.Claims[0].Origin.Address + " take it over, or remove that claim."
	}
	hint := "To delete it, add --orphan " + name + "."
	if f.Owner.Folder == "" {
		return hint + " If it is meant, declare it in Terraform, or add --keep " + name + "."
	}
	return hint + " If it is meant, declare it with: nsgtidy migrate --terraform " + f.folder() + " --adopt " + name
}

// folder names the group's configuration folder in a command.
func (f *Facts) folder() string { return shellescape.Quote(cmp.Or(f.Owner.Folder, "DIR")) }

func (f *Facts) cover(l traffic.List, r nsg.Rule) []nsg.Rule {
	cover, err := f.live().space.Cover(l, r)
	f.noteLimit(err)
	return cover
}

var overridesDeclared = Register(Kind{
	Code: "overrides-declared", Severity: nsg.SeverityError,
	Title:   "An undeclared rule reverses a declared one",
	Meaning: "An orphan or an unmanaged rule allows traffic that Terraform denies, or denies what it allows.",
	Advice:  "Delete it with `clean --orphan`. If it is meant, declare it, for example with `migrate --adopt`.",
})

func findOverride(f *Facts, r *classify.Rule) *nsg.Finding {
	if !isStray(r) || len(f.Declared) == 0 {
		return nil
	}
	lists := f.compare()
	clauses := []traffic.Clause{lists.today.By(r.Rule), lists.asDeclared.Says(r.Access.Opposite())}
	w := f.find(traffic.Query{Clauses: clauses, Real: true})
	if w == nil {
		w = f.find(traffic.Query{Clauses: clauses, Public: true})
	}
	if w == nil {
		return nil
	}
	wanted := f.Find(w.Decider(1).Name)
	return new(overridesDeclared.New(
		fmt.Sprintf("%s is not declared, and makes Azure %s traffic that %s is declared to %s%s.",
			r.Name, verb(r.Access), wanted.Name, verb(r.Access.Opposite()), f.suchAs(w)),
		f.strayHint(r), r.Name, wanted.Name))
}

var needsMember = Register(Kind{
	Code: "needs-member", Severity: nsg.SeverityNote,
	Title: "No change, if an application security group has a member",
	Meaning: "The rule that takes over from an orphan also names another application security group. Users report " +
		"that a rule which names an empty one matches nothing, and members cannot be read from the group.",
	Advice: "Check that it has a member before you delete the orphan.",
})

// noteEmptyCover qualifies an orphan's "no change" that rests on a rule with
// further application security groups.
func noteEmptyCover(f *Facts, r *classify.Rule) *nsg.Finding {
	if r.Status != classify.Orphan || len(applicationGroups(r.Rule)) == 0 || f.Effect(r).Effect != nsg.EffectNone {
		return nil
	}
	further := func(other nsg.Rule) []string {
		return slices.DeleteFunc(applicationGroups(other), func(id string) bool {
			return slices.Contains(applicationGroups(r.Rule), id)
		})
	}
	doubtful := slices.DeleteFunc(slices.Clone(f.Live.Rules), func(o nsg.Rule) bool { return len(further(o)) == 0 })
	lists := f.live()
	w, err := lists.space.Find(traffic.Query{Clauses: []traffic.Clause{
		lists.today.Without(doubtful...).By(r.Rule), lists.cleaned.By(doubtful...),
		lists.cleaned.Without(doubtful...).Gives(r.Access.Opposite()),
	}})
	if f.noteLimit(err); w == nil {
		return nil
	}
	cover := w.Decider(1)
	var groups []string
	for _, id := range further(cover) {
		groups = append(groups, path.Base(id))
	}
	return new(needsMember.New(
		fmt.Sprintf("Deleting %s changes nothing only if "+
			"each further application security group of %s has a member: %s.",
			r.Name, cover.Name, names.List(groups)),
		"Check that, or spare the orphan with --keep "+names.Quote(r.Name)+".", r.Name, cover.Name))
}

// applicationGroups returns the ids of those that a rule names, in lower case.
func applicationGroups(r nsg.Rule) []string {
	var ids []string
	for _, name := range slices.Concat(r.Source.Names(), r.Destination.Names()) {
		if id := strings.ToLower(name); strings.Contains(id, "/applicationsecuritygroups/") {
			ids = append(ids, id)
		}
	}
	return ids
}
