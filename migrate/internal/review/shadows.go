package review

import (
	"fmt"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// checkShadows finds the declared rules that the plan leaves unable to match, and overruled. One that is merely
// repeated by those ahead of it does no harm, and is the usual state of a group before its cleanup.
func (g *group) checkShadows(contested map[slot]bool) {
	if len(g.changes) == 0 || g.inlineUnknown {
		return
	}
	settled := filter(g.final, func(r *rule) bool { return r.exact && !r.refused && !contested[r.slot()] })
	before, after := exact(g.live), exact(settled)
	s := traffic.NewSpace(before, after)
	from, to := s.List(before), s.List(after)
	for _, r := range settled {
		if r.owner == nil && !g.enforcesInline() {
			continue
		}
		cover := overruling(s, to, r.Rule)
		old := g.liveName[r.key]
		if len(cover) == 0 || old != nil && old.exact && old.equivalent(r) && len(overruling(s, from, old.Rule)) > 0 {
			continue
		}
		message := fmt.Sprintf("After the apply %s can never match: all its traffic is decided by %s.",
			r.label(), list(cover))
		hint := "Move it ahead of those rules, or remove it."
		g.report(g.addressOf(r), check.Shadowed.New(message, hint, append([]string{r.label()}, cover...)...))
	}
}

// overruling names the rules that take all of r's traffic first, if they give some of it the other verdict.
func overruling(s *traffic.Space, l traffic.List, r nsg.Rule) []string {
	cover, _ := s.Cover(l, r) // the comparison of traffic tells of a work limit
	if len(cover) == 0 {
		return nil
	}
	reversed := traffic.Query{Real: true, Clauses: []traffic.Clause{matching(s, r), l.Gives(r.Access.Opposite())}}
	if w, _ := s.Find(reversed); w == nil {
		return nil
	}
	return nsg.Names(cover)
}
