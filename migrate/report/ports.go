package report

import (
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// mostBars keeps the picture of a group with hundreds of ports readable.
const mostBars = 48

// Reach is what the internet can reach of a group, before and after its cleanup.
type Reach struct {
	Before, After migrate.OpenPorts
	Undecided     bool
}

// portPicture shows a [Reach]. It has a bar for each run of ports and no scale,
// on which one port would vanish.
type portPicture struct {
	Bars []portBar
	// More counts the bars that were left out: unchanged ones first.
	More      int
	Undecided bool
}

type portBar struct {
	Label string
	// Change is "stays", "closes" or "opens".
	Change string
}

func drawPorts(reach Reach) *portPicture {
	if reach.Undecided {
		return &portPicture{Undecided: true}
	}
	before, after := reach.Before, reach.After
	bars := slices.Concat(portBars("tcp/", before.TCP, after.TCP), portBars("udp/", before.UDP, after.UDP))
	more := max(0, len(bars)-mostBars)
	for i := len(bars) - 1; i >= 0 && len(bars) > mostBars; i-- {
		if bars[i].Change == "stays" {
			bars = slices.Delete(bars, i, i+1)
		}
	}
	return &portPicture{Bars: bars[:min(len(bars), mostBars)], More: more}
}

func portBars(protocol string, before, after nsg.Ports) []portBar {
	var cuts []int
	for _, r := range slices.Concat(before.Ranges(), after.Ranges()) {
		cuts = append(cuts, int(r.First), int(r.Last)+1)
	}
	slices.Sort(cuts)
	cuts = slices.Compact(cuts)
	var bars []portBar
	for i := 1; i < len(cuts); i++ {
		run := nsg.PortRange{First: uint16(cuts[i-1]), Last: uint16(cuts[i] - 1)}
		holds := func(r nsg.PortRange) bool { return r.First <= run.First && run.First <= r.Last }
		switch was, is := slices.ContainsFunc(before.Ranges(), holds), slices.ContainsFunc(after.Ranges(), holds); {
		case was && is:
			bars = append(bars, portBar{protocol + run.String(), "stays"})
		case was:
			bars = append(bars, portBar{protocol + run.String(), "closes"})
		case is:
			bars = append(bars, portBar{protocol + run.String(), "opens"})
		}
	}
	return bars
}
