package review

import (
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/usage"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Replay holds changes against flow logs, and has an answer for each.
type Replay func([]usage.Change) ([]Cuts, error)

// Cuts is what flow logs say of the change to one group.
type Cuts struct {
	Coverage nsg.Coverage
	Findings []nsg.Finding
}

// checkCuts finds the logged flows that the plan would deny. All groups share one pass over the logs.
func checkCuts(groups []*group, replay Replay) error {
	replayed := filter(groups, (*group).worthReplaying)
	answers, err := replay(each(replayed, func(g *group) usage.Change {
		return usage.Change{Group: nsg.Group{ID: g.id}, Before: possible(g.live), After: possible(g.final)}
	}))
	if err != nil {
		return err
	}
	for i, g := range replayed {
		g.coverage = &answers[i].Coverage
		for _, f := range answers[i].Findings {
			g.reportCut(f)
		}
	}
	for _, g := range groups {
		if reasons := g.beyondLogs(); len(reasons) > 0 {
			g.report(g.anchor(), check.CutsUnknown(strings.Join(reasons, "; ")))
		}
	}
	return nil
}

// worthReplaying reports whether the group has traffic today that its own rules may stop allowing.
func (g *group) worthReplaying() bool {
	if !g.existed() || len(g.changes) == 0 || !g.comparable() {
		return false
	}
	closes := func(t Traffic) bool { return t.Effect == nsg.EffectCloses }
	return len(g.doubts) > 0 || slices.ContainsFunc(g.traffic, closes)
}

func (g *group) reportCut(f nsg.Finding) {
	if len(f.Rules) == 0 {
		g.report(g.anchor(), f)
		return
	}
	address := g.anchor()
	if i := slices.IndexFunc(g.changes, func(c Change) bool { return c.Name == f.Rules[0] }); i >= 0 {
		address = g.changes[i].Address
	}
	// The logged addresses and ports would show what a sensitive rule matches.
	if t := g.ownTransition(); t.secret(nsg.Inbound) || t.secret(nsg.Outbound) {
		f.Message = "The plan would deny logged traffic that " + f.Rules[0] + " allows today " + sensitiveText + "."
	}
	g.report(address, f)
}

// beyondLogs says what may be cut that no replay can show.
func (g *group) beyondLogs() (reasons []string) {
	if g.existed() && g.remains() && !g.comparable() && len(g.doubts) > 0 {
		reasons = append(reasons, "the plan does not show all of the group's rules")
	}
	for _, r := range g.reattachments {
		if r.kind == attaches || r.kind == swaps {
			reasons = append(reasons, "they are read by group, and "+r.place+" gets another")
		}
	}
	return reasons
}
