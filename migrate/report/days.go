package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// dayHeight is the height of a dayPicture, in which a day is 1 wide.
const dayHeight = 24

// dayPicture shows a rule's hits by day. A day without logs must not look like
// one without hits, so it is shaded.
type dayPicture struct {
	ViewBox string
	// These are SVG paths. Hits has a bar for each day with hits. Unlogged covers the days
	// without logs, and Partial the days with a gap.
	Hits, Unlogged, Partial string
	Label                   string
}

// drawDays returns nil if there is no rule or time to draw.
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
			bar(&hits, day, 0.8, max(2, n*dayHeight/most)) // one hit stays in sight
		}
	}
	return &dayPicture{
		ViewBox: fmt.Sprintf("0 0 %d %d", len(c.HoursByDay), dayHeight),
		Hits:    hits.String(), Unlogged: unlogged.String(), Partial: partial.String(),
		Label: fmt.Sprintf("Hits by day, at most %d. The logs cover %s.", most, c),
	}
}

func hasGap(c *nsg.Coverage, day int) bool {
	start := c.From.UTC().Truncate(24*time.Hour).AddDate(0, 0, day)
	end := start.AddDate(0, 0, 1)
	return slices.ContainsFunc(c.Gaps, func(gap nsg.Period) bool { return gap.From.Before(end) && gap.To.After(start) })
}
