package migrate

import (
	"context"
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
		switch {
		case len(c.BlindSpots) > 0:
			findings = append(findings, check.CutsUnknown(strings.Join(c.BlindSpots, "; ")))
		case c.Interfaces == 0:
			findings = append(findings, check.CutsUnknown("no log has this NSG"))
		case len(c.Omissions) > 0 && len(result.Cuts) == 0:
			findings = append(findings, check.CutsUnknown(strings.Join(c.Omissions, "; ")))
		}
		if i == 0 { // they concern the whole run, and are given once
			findings = append(findings, notes...)
		}
		answers[i] = review.Cuts{Coverage: result.Coverage, Findings: findings}
	}
	return answers, nil
}
