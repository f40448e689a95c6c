package usage

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
)

// Result is what the logs say of one [Change].
type Result struct {
	Coverage nsg.Coverage
	// Rules has the usage of each rule of Before or, in a restore, of Restored, by its key.
	Rules map[string]*nsg.Usage
	// Cuts are the rules of today, default ones too, that lose hits to a denial.
	Cuts []Cut
	// Probe is the usage that the change's probe would have if it came first.
	Probe *nsg.Usage
}

// Cut is a rule that allows logged flows which the change would, or might, deny.
type Cut struct {
	Rule  nsg.Rule
	Usage *nsg.Usage
}

func (r *replay) results(ctx context.Context, asked nsg.Period, found *gathered) (*Replayed, error) {
	replayed := &Replayed{Results: make([]Result, len(r.groups))}
	interfaces := make([]map[string]hourSet, len(r.groups))
	for i := range interfaces {
		interfaces[i] = map[string]hourSet{}
	}
	for mac, nic := range r.interfaces {
		for _, g := range nic.groups {
			interfaces[g.number][mac] = nic.hours
			g.lastLogged = max(g.lastLogged, nic.last)
		}
		if len(nic.groups) == 0 {
			replayed.Unmatched += nic.unmatched
			replayed.UnmatchedNSGs = append(replayed.UnmatchedNSGs, nic.otherNSGs...)
		}
	}
	slices.Sort(replayed.UnmatchedNSGs)
	replayed.UnmatchedNSGs = slices.Compact(replayed.UnmatchedNSGs)
	unknownGUID := slices.IndexFunc(replayed.UnmatchedNSGs, isGUID)

	period := r.period(asked)
	err := parallel.Try(ctx, len(r.groups), runtime.GOMAXPROCS(0), func(_ context.Context, i int) error {
		g := r.groups[i]
		coverage := g.coverage(period, interfaces[i], found)
		if unknownGUID >= 0 && g.guid() == "" {
			coverage.BlindSpots = append(coverage.BlindSpots, "some records name their NSG only as "+
				replayed.UnmatchedNSGs[unknownGUID]+", and the resourceGuid of this NSG is not known")
		}
		replayed.Results[i] = g.result(coverage)
		r.groups[i] = nil
		return nil
	})
	if err != nil {
		return nil, err
	}
	return replayed, nil
}

func (g *nsgReplay) result(coverage nsg.Coverage) Result {
	g.sumUp()
	result := Result{Coverage: coverage, Rules: map[string]*nsg.Usage{}}
	for i, restored := range g.Restored {
		result.Rules[restored.Key()] = g.usageSinceBackup(&g.counters[g.restoredCounter(i)], restored, coverage)
	}
	for i, rule := range g.before {
		isCustom := i < len(g.Before)
		if g.Restored != nil || !isCustom && g.counters[i].cut == 0 {
			continue
		}
		u := g.usage(&g.counters[i], rule, coverage)
		if isCustom {
			result.Rules[rule.Key()] = u
		}
		if u.Cut > 0 {
			result.Cuts = append(result.Cuts, Cut{rule, u})
		}
	}
	if g.Probe != nil {
		result.Probe = g.usage(&g.counters[g.probeCounter()], *g.Probe, coverage)
	}
	return result
}

func (g *nsgReplay) usage(c *counter, rule nsg.Rule, coverage nsg.Coverage) *nsg.Usage {
	u := &nsg.Usage{
		Hits: c.hits, Bytes: c.bytes, Cut: c.cut, Inherited: c.inherited,
		Peers: c.peers.top(), Ports: c.ports.top(), Approximate: c.peers.approximate || c.ports.approximate,
		BlindSpot: cmp.Or(g.unlogged(rule), strings.Join(coverage.BlindSpots, "; ")),
	}
	if u.BlindSpot == "" && coverage.Interfaces == 0 {
		u.BlindSpot = "no log has this NSG"
	}
	u.Verdict, u.Reason = c.verdict(rule, coverage, u.BlindSpot)
	if c.hits > 0 {
		u.LastSeen = timeOf(c.last)
		u.HitsByDay = make([]int64, len(coverage.HoursByDay))
		for day, hits := range c.byDay {
			u.HitsByDay[day-dayOf(coverage.From)] = *hits
		}
	}
	return u
}

func (c *counter) verdict(rule nsg.Rule, coverage nsg.Coverage, blindSpot string) (nsg.UsageVerdict, string) {
	switch {
	case c.unsure > 0:
		return nsg.UsageUsed, fmt.Sprintf("up to %s in %s; %d of these may belong to another rule",
			check.Hits(c.hits), coverage, c.unsure)
	case c.hits > 0:
		return nsg.UsageUsed, fmt.Sprintf("%s in %s", check.Hits(c.hits), coverage)
	case c.inherited > 0:
		return nsg.UsageUsed, fmt.Sprintf("takes over %s once the orphans are gone", check.Hits(c.inherited))
	case blindSpot != "":
		return nsg.UsageUnknown, blindSpot
	case rule.Protocol == nsg.AnyProtocol:
		return nsg.UsageUnseen, fmt.Sprintf("no TCP or UDP hits in the flow logs, which cover %s", coverage)
	}
	return nsg.UsageUnseen, fmt.Sprintf("no hits in the flow logs, which cover %s", coverage)
}

// usageSinceBackup is the usage of a restored rule: the flows that it would have decided otherwise.
func (g *nsgReplay) usageSinceBackup(c *counter, rule RestoredRule, coverage nsg.Coverage) *nsg.Usage {
	u := g.usage(c, rule.Rule, coverage)
	since := "since the backup"
	if coverage.From.After(rule.Deleted) { // --days leaves the first days out
		since = "since " + coverage.From.UTC().Format("2006-01-02 15:04 UTC")
	}
	switch {
	case u.Verdict == nsg.UsageUnknown:
	case c.unsure > 0:
		u.Reason = fmt.Sprintf("would have %s up to %s %s", check.Verb(rule.Access), check.Hits(c.hits), since)
	case c.hits > 0:
		u.Reason = fmt.Sprintf("would have %s %s %s", check.Verb(rule.Access), check.Hits(c.hits), since)
	case g.lastLogged < rule.Deleted.Unix():
		u.Verdict = nsg.UsageUnknown
		u.Reason = "the logs end before the backup"
	default:
		u.Reason = fmt.Sprintf("would have changed no logged flow %s, in %s", since, coverage)
	}
	return u
}
