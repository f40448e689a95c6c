package usage

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// period returns the requested period, widened to include every logged hour of any NSG. If one NSG's logs end
// weeks before the others', those weeks then count as a gap.
func (r *replay) period() nsg.Period {
	p := r.During
	for _, nic := range r.interfaces {
		for hour := range nic.hours {
			start := timeOf(hour * secondsPerHour)
			p = p.Join(nsg.Period{From: start, To: start.Add(time.Hour)})
		}
	}
	return p
}

// coverage computes how well the logs cover the NSG. An hour counts as logged if any of its interfaces has logs.
func (g *nsgReplay) coverage(p nsg.Period, r *replay) nsg.Coverage {
	if len(g.Restored) > 0 {
		first := slices.MinFunc(g.Restored, func(a, b RestoredRule) int { return a.Deleted.Compare(b.Deleted) })
		if start := first.Deleted.UTC().Truncate(time.Hour); start.After(p.From) && start.Before(p.To) {
			p.From = start
		}
	}
	c := nsg.Coverage{Period: p, PlacesChecked: r.Store != nil}
	hours := hourSet{}
	for _, own := range g.interfaces {
		if countIn(p, own) > 0 {
			c.Interfaces++
			maps.Copy(hours, own)
		}
	}
	if !p.From.IsZero() {
		c.HoursByDay, c.Gaps = layOut(p, hours)
	}
	c.Omissions = g.omissions(c)
	for _, log := range g.logging.Logs {
		c.Omissions = append(c.Omissions, r.contentsOf(log.ID).unread...)
	}
	if c.PlacesChecked {
		c.BlindSpots = g.blindSpots(c, r)
	}
	return c
}

// layOut counts the logged hours of each day of a period, and lists the gaps between them.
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

// omissions describes the hours without any logs, and the interfaces that have fewer logged hours than the NSG.
func (g *nsgReplay) omissions(c nsg.Coverage) (clauses []string) {
	logged, all := c.Hours()
	if 0 < logged && logged < all {
		clauses = append(clauses, fmt.Sprintf("there are no logs for %d of the %d hours", all-logged, all))
	}
	nameOf := map[string]string{}
	for _, nic := range g.logging.Interfaces {
		nameOf[nic.MAC] = nic.Name
	}
	var partial []string
	for _, mac := range slices.Sorted(maps.Keys(g.interfaces)) {
		if own := countIn(c.Period, g.interfaces[mac]); own < logged {
			partial = append(partial, fmt.Sprintf("%s (%d of %d hours)", cmp.Or(nameOf[mac], mac), own, all))
		}
	}
	if len(partial) > 0 {
		clauses = append(clauses, "some network interfaces have fewer hours than the others: "+phrase.List(partial))
	}
	return clauses
}

// blindSpots returns the blind spots known from Azure's configuration, plus those found in the logs' contents.
func (g *nsgReplay) blindSpots(c nsg.Coverage, r *replay) []string {
	clauses := slices.Clone(g.logging.BlindSpots)
	for _, log := range g.logging.Logs {
		if clause := r.contentsOf(log.ID).silence(c.Period); clause != "" && !log.Former {
			clauses = append(clauses, clause)
		}
	}
	if len(clauses) > 0 {
		return clauses // the blind spots below would only follow from these
	}

	logged, all := c.Hours()
	if 2*logged < all {
		return []string{fmt.Sprintf("the logs cover only %d of the %d hours that were asked for", logged, all)}
	}
	for _, place := range g.logging.Places {
		hours := hourSet{}
		for _, id := range place.Logs {
			maps.Copy(hours, r.contentsOf(id).hours)
		}
		if logged := countIn(c.Period, hours); 2*logged < all {
			clause := fmt.Sprintf("the logs of %s cover only %d of the %d hours", place.Name, logged, all)
			clauses = union(clauses, clause)
		}
	}
	var silent []string
	for _, nic := range g.logging.Interfaces {
		if nic.InMachine && countIn(c.Period, g.interfaces[nic.MAC]) == 0 {
			silent = append(silent, nic.Name)
		}
	}
	slices.Sort(silent)
	if len(silent) > 0 {
		clauses = append(clauses, "nothing was logged for the network interface "+phrase.List(slices.Compact(silent)))
	}
	return clauses
}
