package migrate

import (
	"maps"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// The values of [RulePlan.Since].
const (
	sinceNew     = "new"
	sinceChanged = "changed"
	sinceSame    = "same"
)

// CompareWith marks what is news since a baseline: it sets each rule's Since,
// each finding's New and each group's Gone, and notes the groups that are gone.
// A rule whose values are the same keeps the baseline's last write, unless a
// later one is known.
//
// Evidence that is added later is compared too. A second baseline replaces the first.
func (p *Plan) CompareWith(b *Baseline) {
	if p.baseline != nil {
		for _, note := range check.GroupsGone(p.baseline.groupsNotIn(p)) {
			p.Findings = slices.DeleteFunc(p.Findings, func(f nsg.Finding) bool { return f.Code == note.Code })
		}
	}
	p.baseline = b
	p.add(check.GroupsGone(b.groupsNotIn(p))...)
	p.markNews()
}

func (p *Plan) markNews() {
	b := p.baseline
	check.MarkNew(p.Findings, b.findings)
	for _, g := range p.Groups {
		earlier := b.groups[g.ID.Key()]
		check.MarkNew(g.Findings, earlier.Findings)
		// Of a group that could not be read, nobody knows what is gone.
		if unread := g.Outcome == Failed && len(g.Rules) == 0; !unread {
			g.compareRules(earlier)
			check.MarkWider(g.Findings, g.input, earlier.liveRules())
		}
	}
}

// groupsNotIn returns the sorted names of the baseline's groups that a plan lacks.
func (b *Baseline) groupsNotIn(p *Plan) (gone []string) {
	unmatched := maps.Clone(b.groups)
	for _, g := range p.Groups {
		delete(unmatched, g.ID.Key())
	}
	for _, g := range unmatched {
		gone = append(gone, g.ID.ResourceGroup+"/"+g.ID.Name)
	}
	slices.Sort(gone)
	return gone
}

func (g *GroupPlan) compareRules(earlier reportedGroup) {
	unmatched := make(map[string]reportedRule, len(earlier.Rules))
	for _, r := range earlier.Rules {
		unmatched[r.Key()] = r
	}
	for i := range g.Rules {
		r := &g.Rules[i]
		if was, ok := unmatched[r.Key()]; ok {
			r.followOn(was)
			delete(unmatched, r.Key())
		} else {
			r.Since = sinceNew
		}
	}
	g.Gone = nil
	for _, r := range earlier.Rules {
		if _, gone := unmatched[r.Key()]; gone {
			g.Gone = append(g.Gone, r.Name)
		}
	}
}

// followOn sets Since and LastWrite from what the baseline says of the rule.
func (r *RulePlan) followOn(was reportedRule) {
	untouched := r.Equal(was.Rule) && (r.Status == Missing) == (was.Status == Missing)
	waiverEnded := was.Waived != nil && r.Waived == nil
	if untouched && r.Status == was.Status && !waiverEnded {
		r.Since = sinceSame
	} else {
		r.Since = sinceChanged
	}
	if untouched && was.LastWrite != nil && (r.LastWrite == nil || r.LastWrite.At.Before(was.LastWrite.At)) {
		r.LastWrite, r.LastWriteUnknown = was.LastWrite, ""
	}
}
