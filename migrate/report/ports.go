package report

import (
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// mostBars keeps the picture of an NSG with hundreds of ports readable.
const mostBars = 48

// portPicture shows a [migrate.Reach]. It has a bar for each run of ports. It has no scale, on which a
// single port would vanish.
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

// caption says in words what the bar's colours do.
func (b portBar) caption() string {
	words := [...]string{"closed", "some addresses", "anyone"}
	if b.Today == b.After {
		return words[b.Today]
	}
	return words[b.Today] + ", then " + words[b.After]
}

// rank is higher for a bar that matters more: one that changes, and then one that is open to anyone.
func (b portBar) rank() audience {
	if b.Today != b.After {
		return anyone + 1
	}
	return b.Today
}

func drawPorts(reach migrate.Reach) *portPicture {
	if reach.Hidden {
		return nil
	}
	after := reach.Today
	if reach.After != nil {
		after = *reach.After
	}
	bars := slices.Concat(portBars("tcp/", reach.Today.TCP, after.TCP), portBars("udp/", reach.Today.UDP, after.UDP))
	more := max(0, len(bars)-mostBars)
	if more > 0 {
		slices.SortStableFunc(bars, func(a, b portBar) int { return int(b.rank() - a.rank()) })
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
