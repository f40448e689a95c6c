package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// mostBars keeps the picture of an NSG with hundreds of ports readable.
const mostBars = 48

// portPicture is a chart of the ports that the internet can reach ([migrate.Reach]), with a bar for each port
// range. The bars are not to scale, since a single port would be invisible.
type portPicture struct {
	Bars []portBar
	// More counts the bars that were left out.
	More     int
	HasAfter bool
	Unknown  string
}

type portBar struct {
	Label        string
	Today, After audience
}

// audience says who on the internet can reach a port.
type audience int

const (
	nobody audience = iota
	someAddresses
	anyone
)

func (a audience) String() string { return [...]string{"nobody", "some", "anyone"}[a] }

// caption says in words what the bar's colours show.
func (b portBar) caption() string {
	words := [...]string{"closed", "some addresses", "anyone"}
	if b.Today == b.After {
		return words[b.Today]
	}
	return words[b.Today] + ", then " + words[b.After]
}

// rank decides which bars are kept if there are too many: first those that change, then those open to anyone.
func (b portBar) rank() audience {
	if b.Today != b.After {
		return anyone + 1
	}
	return b.Today
}

func drawPorts(reach migrate.Reach) *portPicture {
	after := reach.Today
	if reach.After != nil {
		after = *reach.After
	}
	bars := slices.Concat(portBars("tcp/", reach.Today.TCP, after.TCP), portBars("udp/", reach.Today.UDP, after.UDP))
	more := max(0, len(bars)-mostBars)
	if more > 0 {
		sortByRank(bars, func(b portBar) int { return -int(b.rank()) })
	}
	return &portPicture{Bars: bars[:len(bars)-more], More: more, HasAfter: reach.After != nil, Unknown: reach.Unknown}
}

func portBars(protocol string, today, after migrate.OpenPorts) (bars []portBar) {
	var edges []int
	for _, ports := range []nsg.Ports{today.ToSome, today.ToAnyone, after.ToSome, after.ToAnyone} {
		for _, r := range ports.Ranges() {
			edges = append(edges, int(r.First), int(r.Last)+1)
		}
	}
	slices.Sort(edges)
	edges = slices.Compact(edges)
	for i := 1; i < len(edges); i++ {
		run := nsg.PortRange{First: uint16(edges[i-1]), Last: uint16(edges[i] - 1)}
		bar := portBar{Today: audienceOf(today, run.First), After: audienceOf(after, run.First)}
		if bar.Today != nobody || bar.After != nobody {
			bar.Label = protocol + run.String()
			bars = append(bars, bar)
		}
	}
	return bars
}

func audienceOf(open migrate.OpenPorts, port uint16) audience {
	holdsPort := func(r nsg.PortRange) bool { return r.First <= port && port <= r.Last }
	switch {
	case slices.ContainsFunc(open.ToAnyone.Ranges(), holdsPort):
		return anyone
	case slices.ContainsFunc(open.ToSome.Ranges(), holdsPort):
		return someAddresses
	}
	return nobody
}

// dayHeight is the height of a [dayPicture] in SVG units. A day is 1 unit wide.
const dayHeight = 24

// dayPicture shows a rule's hits by day. A day without logs is shaded, so that it
// does not look like a day without hits.
type dayPicture struct {
	ViewBox string
	// These are SVG paths. Hits has a bar for each day with hits. Unlogged covers the days
	// without logs, and Partial the days with a gap.
	Hits, Unlogged, Partial string
	Label                   string
}

// drawDays returns nil if no logs were read.
func drawDays(c *nsg.Coverage, u *nsg.Usage) *dayPicture {
	if c == nil || u == nil || len(c.HoursByDay) == 0 {
		return nil
	}
	var hits, unlogged, partial strings.Builder
	bar := func(path *strings.Builder, day int, width float64, height int64) {
		fmt.Fprintf(path, "M%d %dv-%dh%gv%[3]dz", day, dayHeight, height, width)
	}
	for day, hours := range c.HoursByDay {
		if hours == 0 {
			bar(&unlogged, day, 1, dayHeight)
		} else if hasGap(c, day) {
			bar(&partial, day, 1, dayHeight)
		}
	}
	most := slices.Max(append([]int64{0}, u.HitsByDay...))
	for day, n := range u.HitsByDay {
		if n > 0 {
			bar(&hits, day, 0.8, max(2, n*dayHeight/most)) // a bar is at least 2 high, to stay visible
		}
	}
	return &dayPicture{
		ViewBox: fmt.Sprintf("0 0 %d %d", len(c.HoursByDay), dayHeight),
		Hits:    hits.String(), Unlogged: unlogged.String(), Partial: partial.String(),
		Label: fmt.Sprintf("Flows by day, at most %d. The logs cover %s.", most, c),
	}
}

func hasGap(c *nsg.Coverage, day int) bool {
	start := c.From.UTC().Truncate(24*time.Hour).AddDate(0, 0, day)
	end := start.AddDate(0, 0, 1)
	return slices.ContainsFunc(c.Gaps, func(gap nsg.Period) bool { return gap.From.Before(end) && gap.To.After(start) })
}
