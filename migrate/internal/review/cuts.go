package review

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/usage"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Replay holds changes against flow logs, and has an answer for each.
type Replay func([]usage.Change) ([]Cuts, error)

// Cuts is what flow logs say of the change to one NSG.
type Cuts struct {
	Coverage nsg.Coverage
	Findings []nsg.Finding
}

// checkCuts finds the logged flows that the plan would deny. All NSGs share one pass over the logs.
func checkCuts(reviews []*nsgReview, replay Replay) error {
	replayed := lists.Filter(reviews, (*nsgReview).isWorthReplaying)
	answers, err := replay(lists.Map(replayed, func(r *nsgReview) usage.Change {
		return usage.Change{Group: nsg.Group{ID: r.id}, Before: possible(r.live), After: possible(r.final)}
	}))
	if err != nil {
		return err
	}
	for i, r := range replayed {
		r.coverage = &answers[i].Coverage
		for _, f := range answers[i].Findings {
			r.addCut(f)
		}
	}
	for _, r := range reviews {
		if reasons := r.beyondLogs(); len(reasons) > 0 {
			r.found.add(r.anchor(), check.CutsUnknown(strings.Join(reasons, "; ")))
		}
	}
	return nil
}

// isWorthReplaying reports whether the NSG has traffic today that its own rules may stop allowing.
func (r *nsgReview) isWorthReplaying() bool {
	if !r.existed() || len(r.changes) == 0 || !r.showsAllRules() {
		return false
	}
	closes := func(t Traffic) bool { return t.Effect == nsg.EffectCloses }
	return len(r.found.doubts()) > 0 || slices.ContainsFunc(r.traffic, closes)
}

func (r *nsgReview) addCut(f nsg.Finding) {
	address := r.anchor()
	if len(f.Rules) > 0 {
		if i := slices.IndexFunc(r.changes, func(c Change) bool { return c.Name == f.Rules[0] }); i >= 0 {
			address = r.changes[i].Address
		}
		// The logged addresses and ports would show what a sensitive rule matches.
		t := r.ownTransition()
		if t.isSecret(nsg.Inbound) || t.isSecret(nsg.Outbound) {
			const format = "The plan would deny logged traffic that %q allows today %s."
			f.Message = fmt.Sprintf(format, f.Rules[0], nsg.SensitiveText)
		}
	}
	r.found.add(address, f)
}

// beyondLogs says what may be cut that no replay can show.
func (r *nsgReview) beyondLogs() (reasons []string) {
	if r.existed() && r.remains() && !r.showsAllRules() && len(r.found.doubts()) > 0 {
		reasons = append(reasons, "the plan does not show all of the NSG's rules")
	}
	for _, m := range r.moves() {
		if m.kind == attaches || m.kind == swaps {
			reasons = append(reasons, "the logs are read by NSG, and the plan puts another NSG on "+m.place)
		}
	}
	return reasons
}
