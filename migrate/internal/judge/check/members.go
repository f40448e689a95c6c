package check

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var needsMember = Register(Kind{
	Code: "needs-member", Severity: nsg.SeverityNote, IsAboutFirstRule: true,
	Title: "No change, if an application security group has a member",
	Meaning: "The rule that takes over from an orphan also names another application security group. Users report " +
		"that a rule which names an empty one matches nothing, and an NSG does not show the members.",
	Advice: "Check that the application security group holds a network interface or an address prefix " +
		"before you delete the orphan.",
})

// noteEmptyCover qualifies an orphan's "no change" that rests on a rule with
// further application security groups.
func noteEmptyCover(f *Facts, r *classify.Rule) *nsg.Finding {
	if r.Status != classify.Orphan {
		return nil
	}
	own := applicationGroups(r.Rule)
	if len(own) == 0 || f.Effect(r).Effect != nsg.EffectNone {
		return nil
	}
	furtherGroups := func(other nsg.Rule) []string {
		return slices.DeleteFunc(applicationGroups(other), func(id string) bool { return slices.Contains(own, id) })
	}
	doubtful := slices.DeleteFunc(slices.Clone(f.Live.Rules), func(other nsg.Rule) bool {
		return len(furtherGroups(other)) == 0
	})
	lists := f.live()
	witness, err := lists.space.Find(traffic.Query{Clauses: []traffic.Clause{
		lists.today.Without(doubtful...).By(r.Rule), lists.cleaned.By(doubtful...),
		lists.cleaned.Without(doubtful...).Gives(r.Access.Opposite()),
	}})
	f.noteLimit(err)
	if witness == nil {
		return nil
	}
	successor := witness.Decider(1)
	var groups []string
	for _, id := range furtherGroups(successor) {
		groups = append(groups, path.Base(id))
	}
	return new(needsMember.New(
		fmt.Sprintf("Deleting %q changes nothing only if "+
			"each further application security group of %q has a member (an interface or a prefix): %s.",
			r.Name, successor.Name, names.List(groups)),
		"Check that, or spare the orphan with --keep "+names.Quote(r.Name)+".", r.Name, successor.Name))
}

// applicationGroups returns the ids of the application security groups that a rule names, in lower case.
func applicationGroups(r nsg.Rule) []string {
	var ids []string
	for _, id := range traffic.ApplicationGroups(r) {
		ids = append(ids, strings.ToLower(id))
	}
	return ids
}
