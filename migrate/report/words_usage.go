package report

import (
	"fmt"
	"strings"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/bytesize"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// How the formats word what flow logs show. Nothing here is escaped yet.

const minuteLayout = "2006-01-02 15:04"

func minute(t time.Time) string { return t.UTC().Format(minuteLayout) }

// usageText gives a rule's verdict with its figures, or "" if no logs were read.
func usageText(u *nsg.Usage) string {
	switch {
	case u == nil:
		return ""
	case u.Verdict == nsg.UsageUnknown:
		return "usage unknown: " + u.Reason
	case u.Hits == 0:
		return string(u.Verdict) + ": " + u.Reason
	}
	text := fmt.Sprintf("%s: %s, %s, last seen %s UTC",
		u.Verdict, u.Reason, bytesize.Format(u.Bytes), minute(u.LastSeen))
	if u.Cut > 0 {
		text += fmt.Sprintf("; %d would be cut", u.Cut)
	}
	return text
}

// busiest names who uses a rule most and on which ports, or is "" without hits.
func busiest(u *nsg.Usage) string {
	if u == nil || len(u.Peers)+len(u.Ports) == 0 {
		return ""
	}
	heading, bound := "busiest: ", ""
	if u.Cut > 0 {
		heading = "busiest of those cut: "
	}
	if u.Approximate {
		bound = "at least "
	}
	return heading + strings.Join(nonEmpty(tallies(u.Peers, bound), tallies(u.Ports, "")), " on ")
}

func tallies(all []nsg.Tally, bound string) string {
	var texts []string
	for _, t := range all[:min(len(all), mostPlaces)] {
		size := bytesize.Format(t.Bytes)
		texts = append(texts, fmt.Sprintf("%s (%s%s, %s)", t.Name, bound, Count(int(t.Hits), "hit"), size))
	}
	return spaced(texts)
}

// coverage says which times and places a group's logs show, and which they cannot.
func coverage(c *nsg.Coverage) string {
	if c.Interfaces == 0 {
		return strings.Join(append([]string{"none for this group"}, c.BlindSpots...), "; ")
	}
	parts := []string{fmt.Sprintf("%s, %s UTC, on %s", c, period(c.Period), Count(c.Interfaces, "network interface"))}
	if len(c.Gaps) > 0 {
		gaps := make([]string, len(c.Gaps))
		for i, gap := range c.Gaps {
			gaps[i] = period(gap)
		}
		parts = append(parts, "no logs for "+firstFew(gaps, mostPlaces))
	}
	parts = append(parts, c.BlindSpots...)
	if !c.PlacesChecked {
		parts = append(parts, "private endpoints and delegated services are never logged")
	}
	return strings.Join(parts, "; ")
}

// coverageFacts says how many of a run's groups the logs show, if any were read.
func (r *Report) coverageFacts() []fact {
	asked, logged := false, 0
	for _, g := range r.Groups {
		asked = asked || g.Coverage != nil
		if g.Coverage != nil && g.Coverage.Interfaces > 0 {
			logged++
		}
	}
	if !asked || len(r.Groups) == 1 {
		return nil
	}
	return []fact{{"Flow logs", fmt.Sprintf("show %d of %d groups", logged, len(r.Groups))}}
}

func period(p nsg.Period) string { return minute(p.From) + " to " + minute(p.To) }
