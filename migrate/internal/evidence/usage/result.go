package usage

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Result is what the logs say of one [Change].
type Result struct {
	Coverage nsg.Coverage
	// Rules has the usage of each rule of Before, by its key.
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

func (r *replay) results(asked nsg.Period) []Result {
	period := r.period(asked)
	interfaces := map[*group][]*networkInterface{}
	for _, nic := range r.interfaces {
		for _, g := range nic.groups {
			interfaces[g] = append(interfaces[g], nic)
		}
	}
	results := make([]Result, len(r.groups))
	for i, g := range r.groups {
		coverage := cover(period, interfaces[g])
		if g.logging != nil {
			coverage.BlindSpots, coverage.PlacesChecked = g.logging.BlindSpots, true
		}
		results[i] = g.result(coverage)
	}
	return results
}

// period is the one that was asked for, widened to take in all the logs. A
// group's logs may end weeks before the others', and that is a gap too.
func (r *replay) period(p nsg.Period) nsg.Period {
	for _, nic := range r.interfaces {
		for hour := range nic.hours {
			start := timeOf(hour * secondsPerHour)
			if p.From.IsZero() || start.Before(p.From) {
				p.From = start
			}
			if !start.Before(p.To) {
				p.To = start.Add(time.Hour)
			}
		}
	}
	return p
}

func timeOf(seconds int64) time.Time { return time.Unix(seconds, 0).UTC() }

func dayOf(t time.Time) int64 { return t.Unix() / secondsPerDay }

// cover takes an hour for logged if any of the interfaces logged in it.
func cover(p nsg.Period, interfaces []*networkInterface) nsg.Coverage {
	c := nsg.Coverage{Period: p, Interfaces: len(interfaces)}
	if p.From.IsZero() {
		return c
	}
	hours := map[int64]bool{}
	for _, nic := range interfaces {
		maps.Copy(hours, nic.hours)
	}
	c.HoursByDay = make([]int, dayOf(p.To.Add(-time.Second))-dayOf(p.From)+1)
	loggedUntil := p.From
	gapUntil := func(t time.Time) {
		if loggedUntil.Before(t) {
			c.Gaps = append(c.Gaps, nsg.Period{From: loggedUntil, To: t})
		}
	}
	for _, hour := range slices.Sorted(maps.Keys(hours)) {
		start := timeOf(hour * secondsPerHour)
		c.HoursByDay[dayOf(start)-dayOf(p.From)]++
		gapUntil(start)
		loggedUntil = start.Add(time.Hour)
	}
	gapUntil(p.To)
	return c
}

func (g *group) result(coverage nsg.Coverage) Result {
	result := Result{Coverage: coverage, Rules: map[string]*nsg.Usage{}}
	for i, rule := range g.before {
		u := g.counters[i].usage(rule, coverage)
		if i < len(g.Before) {
			result.Rules[rule.Key()] = u
		}
		if u.Cut > 0 {
			result.Cuts = append(result.Cuts, Cut{rule, u})
		}
	}
	if g.Probe != nil {
		result.Probe = g.counters[g.probeCounter()].usage(*g.Probe, coverage)
	}
	return result
}

func (c *counter) usage(rule nsg.Rule, coverage nsg.Coverage) *nsg.Usage {
	u := &nsg.Usage{
		Hits: c.hits, Bytes: c.bytes, Cut: c.cut,
		Peers: c.peers.top(), Ports: c.ports.top(), Approximate: c.peers.approximate || c.ports.approximate,
	}
	u.Verdict, u.Reason = c.verdict(rule, coverage)
	if c.hits > 0 {
		u.LastSeen, u.HitsByDay = timeOf(c.last), make([]int64, len(coverage.HoursByDay))
		for day, hits := range c.byDay {
			u.HitsByDay[day-dayOf(coverage.From)] = *hits
		}
	}
	return u
}

func (c *counter) verdict(rule nsg.Rule, coverage nsg.Coverage) (nsg.UsageVerdict, string) {
	switch {
	case c.unsure > 0:
		return nsg.UsageUsed, fmt.Sprintf("up to %s in %s; the logs cannot settle %d",
			check.Hits(c.hits), coverage, c.unsure)
	case c.hits > 0:
		return nsg.UsageUsed, fmt.Sprintf("%s in %s", check.Hits(c.hits), coverage)
	case c.inherited > 0:
		return nsg.UsageUsed, fmt.Sprintf("takes over %s once the orphans are gone", check.Hits(c.inherited))
	case rule.Protocol != nsg.AnyProtocol && !hasPorts(protocolNumbers[rule.Protocol]):
		return nsg.UsageUnknown, "flow logs do not record " + strings.ToUpper(string(rule.Protocol))
	case len(coverage.BlindSpots) > 0:
		return nsg.UsageUnknown, strings.Join(coverage.BlindSpots, "; ")
	case coverage.Interfaces == 0:
		return nsg.UsageUnknown, "no log has the group"
	case rule.Protocol == nsg.AnyProtocol:
		return nsg.UsageUnseen, fmt.Sprintf("not seen in %s, judged on TCP and UDP only", coverage)
	}
	return nsg.UsageUnseen, fmt.Sprintf("not seen in %s", coverage)
}
