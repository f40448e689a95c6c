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

// Replay checks changes against flow logs. It returns a result for each change, and notes on the logs as a whole.
type Replay func([]usage.Comparison) ([]usage.Result, []nsg.Finding, error)

// checkCuts finds the logged flows that the apply would deny. It runs after the other checks, so that one pass
// over the logs serves every NSG that may deny more traffic than before.
func checkCuts(plans []*nsgPlan, replay Replay) error {
	replayed := lists.Filter(plans, func(n *nsgPlan) bool {
		closes := func(t nsg.TrafficChange) bool { return t.Effect == nsg.EffectCloses }
		mayClose := len(n.found.doubts) > 0 || slices.ContainsFunc(n.found.traffic, closes)
		return mayClose && n.existed() && len(n.changes) > 0 && n.showsAllRules()
	})
	changes := lists.Map(replayed, func(n *nsgPlan) usage.Comparison {
		return usage.Comparison{Group: nsg.Group{ID: n.id}, Before: widenedRules(n.live), After: widenedRules(n.final)}
	})
	results, notes, err := replay(changes)
	if err != nil {
		return err
	}
	for i, n := range replayed {
		addCuts(n, results[i])
		noteUnknownCuts(n, shortfallsOfLogs(changes[i], results[i]))
		for _, note := range notes {
			n.found.add(n.mainAddress(), note)
		}
		notes = nil // the notes concern the whole run, so only the first NSG gets them
	}
	for _, n := range plans {
		noteUnknownCuts(n, unreplayedChanges(n))
	}
	return nil
}

func addCuts(n *nsgPlan, result usage.Result) {
	n.found.coverage = &result.Coverage
	for _, cut := range result.Cuts {
		f := check.CutsTraffic(cut.Rule, cut.Usage)
		// The logged addresses and ports would show what a sensitive rule matches.
		if t := n.ownTransition(); t.isSecret(nsg.Inbound) || t.isSecret(nsg.Outbound) {
			const format = "The plan would deny logged traffic that %q allows today %s."
			f.Message = fmt.Sprintf(format, cut.Rule.Name, nsg.SensitiveText)
		}
		address := n.mainAddress()
		if i := slices.IndexFunc(n.changes, func(c RuleDiff) bool { return c.Name == cut.Rule.Name }); i >= 0 {
			address = n.changes[i].Address
		}
		n.found.add(address, f)
	}
}

// noteUnknownCuts reports why the logs are inconclusive, so that the lack of a cuts-traffic finding does not look safe.
func noteUnknownCuts(n *nsgPlan, reasons []string) {
	if len(reasons) > 0 {
		n.found.add(n.mainAddress(), check.CutsUnknown(strings.Join(reasons, "; ")))
	}
}

// shortfallsOfLogs returns reasons why the logs may miss traffic that a change denies. They reveal no rule's values.
func shortfallsOfLogs(change usage.Comparison, result usage.Result) (reasons []string) {
	switch coverage := result.Coverage; {
	case len(coverage.BlindSpots) > 0:
		return coverage.BlindSpots
	case coverage.Interfaces == 0:
		return []string{"no log has this NSG"}
	}
	const format = "the rule %q is for traffic that flow logs miss, such as ICMP or traffic to a service endpoint"
	for _, r := range change.Before {
		isChanged := !slices.ContainsFunc(change.After, r.Equal)
		if isChanged && r.Access == nsg.Allow && result.Rules[r.Key()].BlindSpot != "" {
			reasons = append(reasons, fmt.Sprintf(format, r.Name))
		}
	}
	for _, r := range change.After {
		if r.Access == nsg.Deny && !usage.IsLogged(r.Protocol) && !slices.ContainsFunc(change.Before, r.Equal) {
			reasons = append(reasons, fmt.Sprintf(format, r.Name))
		}
	}
	if len(reasons) > 0 || len(result.Cuts) == 0 {
		reasons = append(reasons, result.Coverage.Omissions...)
	}
	return reasons
}

// unreplayedChanges returns a reason for each change that may cut traffic but cannot be checked against flow logs.
func unreplayedChanges(n *nsgPlan) (reasons []string) {
	if n.existed() && n.remains() && !n.showsAllRules() && len(n.found.doubts) > 0 {
		reasons = append(reasons, "the plan does not show all of the NSG's rules")
	}
	for _, m := range n.moves {
		if m.kind == attaches || m.kind == swaps {
			reasons = append(reasons, "the logs are read by NSG, and the plan puts another NSG on "+m.placeNames())
		}
	}
	return reasons
}
