package usage

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

func timeOf(seconds int64) time.Time { return time.Unix(seconds, 0).UTC() }

func dayOf(t time.Time) int64 { return t.Unix() / secondsPerDay }

// period widens the period that was asked for, to take in all the logs. An
// NSG's logs may end weeks before the others', and that is a gap too.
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

// coverage says what the logs show of an NSG. It takes the hours of the NSG's
// interfaces by their MAC addresses. An hour counts as logged if any of them logged in it.
func (g *nsgReplay) coverage(p nsg.Period, interfaces map[string]hourSet, found *gathered) nsg.Coverage {
	if len(g.Restored) > 0 {
		first := slices.MinFunc(g.Restored, func(a, b RestoredRule) int { return a.Deleted.Compare(b.Deleted) })
		if start := first.Deleted.UTC().Truncate(time.Hour); start.After(p.From) && start.Before(p.To) {
			p.From = start
		}
	}
	c := nsg.Coverage{Period: p}
	hours := hourSet{}
	for _, own := range interfaces {
		if countIn(p, own) > 0 {
			c.Interfaces++
			maps.Copy(hours, own)
		}
	}
	if !p.From.IsZero() {
		c.HoursByDay, c.Gaps = layOut(p, hours)
	}
	c.Omissions = g.omissions(c, interfaces)
	if g.logging != nil {
		c.PlacesChecked = true
		c.BlindSpots = g.blindSpots(c, interfaces, found)
		for _, log := range g.logging.Logs {
			c.Omissions = append(c.Omissions, found.contentsOf(log.ID).unread...)
		}
	}
	return c
}

func layOut(p nsg.Period, hours hourSet) (byDay []int, gaps []nsg.Period) {
	byDay = make([]int, dayOf(p.To.Add(-time.Second))-dayOf(p.From)+1)
	loggedUntil := p.From
	gapUntil := func(t time.Time) {
		if loggedUntil.Before(t) {
			gaps = append(gaps, nsg.Period{From: loggedUntil, To: t})
		}
	}
	for _, hour := range slices.Sorted(maps.Keys(hours)) {
		if start := timeOf(hour * secondsPerHour); !start.Before(p.From) {
			byDay[dayOf(start)-dayOf(p.From)]++
			gapUntil(start)
			loggedUntil = start.Add(time.Hour)
		}
	}
	gapUntil(p.To)
	return byDay, gaps
}

// omissions words the hours that no interface logged, and those that only some did.
func (g *nsgReplay) omissions(c nsg.Coverage, interfaces map[string]hourSet) (clauses []string) {
	logged, all := c.Hours()
	if 0 < logged && logged < all {
		clauses = append(clauses, fmt.Sprintf("there are no logs for %d of the %d hours", all-logged, all))
	}
	nameOf := map[string]string{}
	if g.logging != nil {
		for _, nic := range g.logging.Interfaces {
			nameOf[nic.MAC] = nic.Name
		}
	}
	var partial []string
	for _, mac := range slices.Sorted(maps.Keys(interfaces)) {
		if own := countIn(c.Period, interfaces[mac]); own < logged {
			partial = append(partial, fmt.Sprintf("%s (%d of %d hours)", cmp.Or(nameOf[mac], mac), own, all))
		}
	}
	if len(partial) > 0 {
		clauses = append(clauses, "some network interfaces have fewer hours than the others: "+names.List(partial))
	}
	return clauses
}

// blindSpots adds what the logs' contents show to what Azure said about them.
func (g *nsgReplay) blindSpots(c nsg.Coverage, interfaces map[string]hourSet, found *gathered) []string {
	clauses := slices.Clone(g.logging.BlindSpots)
	for _, log := range g.logging.Logs {
		if clause := found.contentsOf(log.ID).silence(c.Period); clause != "" && !log.Former {
			clauses = append(clauses, clause)
		}
	}
	if len(clauses) > 0 {
		return clauses // the rest would only be their consequences
	}

	logged, all := c.Hours()
	if 2*logged < all {
		return []string{fmt.Sprintf("the logs cover only %d of the %d hours that were asked for", logged, all)}
	}
	for _, place := range g.logging.Places {
		hours := hourSet{}
		for _, id := range place.Logs {
			maps.Copy(hours, found.contentsOf(id).hours)
		}
		if logged := countIn(c.Period, hours); 2*logged < all {
			clause := fmt.Sprintf("the logs of %s cover only %d of the %d hours", place.Name, logged, all)
			clauses = union(clauses, []string{clause})
		}
	}
	var silent []string
	for _, nic := range g.logging.Interfaces {
		if nic.InMachine && countIn(c.Period, interfaces[nic.MAC]) == 0 {
			silent = append(silent, nic.Name)
		}
	}
	slices.Sort(silent)
	if len(silent) > 0 {
		clauses = append(clauses, "nothing was logged for the network interface "+names.List(slices.Compact(silent)))
	}
	return clauses
}

// isGUID tells a GUID from a resource id, as a log names an NSG.
func isGUID(logged string) bool { return !strings.Contains(logged, "/") }
