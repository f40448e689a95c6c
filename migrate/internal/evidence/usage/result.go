package usage

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
)

// Result is the outcome of the replay for one [Comparison].
type Result struct {
	Coverage nsg.Coverage
	// Rules maps a rule's key to its usage, for each rule of [Comparison.Before] or, in a restore, of Restored.
	Rules map[string]*nsg.Usage
	// Cuts lists today's rules, including default rules, that have hits which the change would or might deny.
	Cuts []Cut
	// Probe is the usage that [Comparison.Probe] would have if it were the NSG's first rule.
	Probe *nsg.Usage
}

// Cut is a rule that allows logged flows which the change would, or might, deny.
type Cut struct {
	Rule  nsg.Rule
	Usage *nsg.Usage
}

func (r *replay) results(ctx context.Context) (*Replayed, error) {
	replayed := &Replayed{Results: make([]Result, len(r.nsgs))}
	for mac, nic := range r.interfaces {
		for _, g := range nic.nsgs {
			g.interfaces[mac] = nic.hours
			g.lastLogged = max(g.lastLogged, nic.last)
		}
		if len(nic.nsgs) == 0 {
			replayed.Unmatched += nic.unmatched
			replayed.UnmatchedNSGs = append(replayed.UnmatchedNSGs, nic.otherNSGs...)
		}
	}
	slices.Sort(replayed.UnmatchedNSGs)
	replayed.UnmatchedNSGs = slices.Compact(replayed.UnmatchedNSGs)
	isGUID := func(logged string) bool { return !strings.Contains(logged, "/") }
	unknownGUID := slices.IndexFunc(replayed.UnmatchedNSGs, isGUID)

	period := r.period()
	err := parallel.Try(ctx, len(r.nsgs), runtime.GOMAXPROCS(0), func(_ context.Context, i int) error {
		g := r.nsgs[i]
		coverage := g.coverage(period, r)
		if unknownGUID >= 0 && g.Group.GUID == "" {
			coverage.BlindSpots = append(coverage.BlindSpots, "some records name their NSG only as "+
				replayed.UnmatchedNSGs[unknownGUID]+", and the resourceGuid of this NSG is not known")
		}
		replayed.Results[i] = g.result(coverage)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return replayed, nil
}

func (g *nsgReplay) result(coverage nsg.Coverage) Result {
	counters := g.counters()
	result := Result{Coverage: coverage, Rules: map[string]*nsg.Usage{}}
	for i, restored := range g.Restored {
		result.Rules[restored.Key()] = g.usageSinceBackup(&counters[g.restoredCounter(i)], restored, coverage)
	}
	for i, rule := range g.before {
		isCustom := i < len(g.Before)
		if g.Restored != nil || !isCustom && !counters[i].hasCutFlows {
			continue
		}
		u := g.usage(&counters[i], rule, coverage, noLogs)
		if isCustom {
			result.Rules[rule.Key()] = u
		}
		if u.Cut > 0 {
			result.Cuts = append(result.Cuts, Cut{rule, u})
		}
	}
	if g.Probe != nil {
		result.Probe = g.usage(&counters[g.probeCounter()], *g.Probe, coverage, noLogs)
	}
	return result
}

const noLogs = "no flow logs were found for this NSG"

// usage converts a rule's counter to an [nsg.Usage]. withoutLogs is the blind spot to report if the NSG has no logs.
func (g *nsgReplay) usage(c *counter, rule nsg.Rule, coverage nsg.Coverage, withoutLogs string) *nsg.Usage {
	total := c.total()
	isApproximate := c.peers.approximate || c.ports.approximate || c.repeats[allHits] > 0
	u := &nsg.Usage{
		Hits: total[allHits], Bytes: total[allBytes], Cut: total[cutHits], Inherited: total[inheritedHits],
		Repeats: c.repeats[allHits], CutRepeats: c.repeats[cutHits],
		Peers: c.peers.top(), Ports: c.ports.top(), Approximate: isApproximate,
		BlindSpot: cmp.Or(g.unlogged(rule), strings.Join(coverage.BlindSpots, "; ")),
	}
	if u.BlindSpot == "" && coverage.Interfaces == 0 {
		u.BlindSpot = withoutLogs
	}
	u.Verdict, u.Reason = c.verdict(u, rule, coverage)
	if u.Hits > 0 {
		u.LastSeen = timeOf(c.last)
		u.HitsByDay = make([]int64, len(coverage.HoursByDay))
		for day, counted := range c.byDay {
			u.HitsByDay[day-dayOf(coverage.From)] = counted[allHits]
		}
	}
	return u
}

// flows formats one of the [figures], with "up to" or "at least" if it is only an upper or a lower bound.
func (c *counter) flows(figure int) string {
	total := c.total()
	if total[unsureHits] > 0 {
		return "up to " + check.Hits(total[figure]+c.repeats[figure])
	}
	return phrase.AtLeastIf(c.repeats[figure] > 0) + check.Hits(total[figure])
}

func (c *counter) verdict(u *nsg.Usage, rule nsg.Rule, coverage nsg.Coverage) (nsg.UsageVerdict, string) {
	unsure := c.total()[unsureHits] + c.repeats[unsureHits]
	switch {
	case unsure > 0:
		return nsg.UsageUsed, fmt.Sprintf("%s, of which %d may belong to another rule. The logs cover %s",
			c.flows(allHits), unsure, coverage)
	case u.Hits > 0:
		return nsg.UsageUsed, fmt.Sprintf("%s. The logs cover %s", c.flows(allHits), coverage)
	case u.Inherited > 0:
		return nsg.UsageUsed, "this rule will be needed once the orphans are deleted, to handle their " +
			c.flows(inheritedHits)
	case u.BlindSpot != "":
		return nsg.UsageUnknown, u.BlindSpot
	case rule.Protocol == nsg.AnyProtocol:
		return nsg.UsageUnseen, fmt.Sprintf("no TCP or UDP flows in the logs, which cover %s", coverage)
	}
	return nsg.UsageUnseen, fmt.Sprintf("no flows in the logs, which cover %s", coverage)
}

// usageSinceBackup returns the usage of a restored rule: the flows whose verdict it would have reversed.
func (g *nsgReplay) usageSinceBackup(c *counter, rule RestoredRule, coverage nsg.Coverage) *nsg.Usage {
	since := "since the backup"
	if coverage.From.After(rule.Deleted) { // --days leaves the first days out
		since = "since " + coverage.From.UTC().Format("2006-01-02 15:04 UTC")
	}
	u := g.usage(c, rule.Rule, coverage, noLogs+" "+since)
	switch {
	case u.Verdict == nsg.UsageUnknown:
	case u.Hits > 0:
		u.Reason = fmt.Sprintf("would have %s %s %s", check.Verb(rule.Access), c.flows(allHits), since)
	case g.lastLogged < rule.Deleted.Unix():
		u.Verdict = nsg.UsageUnknown
		u.Reason = "the logs end before the backup"
	default:
		u.Reason = fmt.Sprintf("would have changed no logged flow %s, in %s", since, coverage)
	}
	return u
}
