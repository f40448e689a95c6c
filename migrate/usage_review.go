package migrate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/usage"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/review"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// cuts replays the logs against changes to NSGs that exist, and has an answer
// for each. Where the logs fall short, a note says so: no finding must not pass
// for no harm.
func (l FlowLogs) cuts(ctx context.Context, changes []usage.Change) ([]review.Cuts, error) {
	results, notes, err := l.replay(ctx, changes)
	if err != nil {
		return nil, err
	}
	answers := make([]review.Cuts, len(results))
	for i, result := range results {
		var findings []nsg.Finding
		for _, cut := range result.Cuts {
			findings = append(findings, check.CutsTraffic(cut.Rule, cut.Usage))
		}
		c := result.Coverage
		unlogged := unloggedChanges(changes[i], result)
		switch {
		case len(c.BlindSpots) > 0:
			findings = append(findings, check.CutsUnknown(strings.Join(c.BlindSpots, "; ")))
		case c.Interfaces == 0:
			findings = append(findings, check.CutsUnknown("no log has this NSG"))
		case len(c.Omissions) > 0 && len(result.Cuts) == 0, len(unlogged) > 0:
			findings = append(findings, check.CutsUnknown(strings.Join(append(unlogged, c.Omissions...), "; ")))
		}
		if i == 0 { // they concern the whole run, and are given once
			findings = append(findings, notes...)
		}
		answers[i] = review.Cuts{Coverage: result.Coverage, Findings: findings}
	}
	return answers, nil
}

// unloggedChanges returns a clause for each rule whose change may deny traffic that is never logged.
// A clause shows none of the rule's values, which may be sensitive.
func unloggedChanges(change usage.Change, result usage.Result) (clauses []string) {
	const format = "the rule %q is for traffic that flow logs miss, such as ICMP or that to a service endpoint"
	for _, r := range change.Before {
		isChanged := !slices.ContainsFunc(change.After, r.Equal)
		if isChanged && r.Access == nsg.Allow && result.Rules[r.Key()].BlindSpot != "" {
			clauses = append(clauses, fmt.Sprintf(format, r.Name))
		}
	}
	for _, r := range change.After {
		isNew := !slices.ContainsFunc(change.Before, r.Equal)
		if isNew && r.Access == nsg.Deny && !usage.IsLogged(r.Protocol) {
			clauses = append(clauses, fmt.Sprintf(format, r.Name))
		}
	}
	return clauses
}
