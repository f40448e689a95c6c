package report

import (
	"fmt"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/bytesize"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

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
		text += fmt.Sprintf("; %d would be denied", u.Cut)
	}
	return text
}

// busiest names who uses a rule most and on which ports, or is "" without hits.
func busiest(u *nsg.Usage) string {
	if u == nil || len(u.Peers) == 0 {
		return ""
	}
	heading := "top addresses: "
	bound := ""
	if u.Cut > 0 {
		heading = "top addresses that would be denied: "
	}
	if u.Approximate {
		bound = "at least "
	}
	return heading + tallies(u.Peers, bound) + "; top ports: " + tallies(u.Ports, "")
}

func tallies(all []nsg.Tally, bound string) string {
	var texts []string
	for _, t := range all[:min(len(all), mostPlaces)] {
		size := bytesize.Format(t.Bytes)
		texts = append(texts, fmt.Sprintf("%s (%s%s, %s)", t.Name, bound, Count(int(t.Hits), "hit"), size))
	}
	return spaced(texts)
}

// coverage says which times and places an NSG's flow logs show, and which they cannot. It is "" for nil.
func coverage(c *nsg.Coverage) string {
	if c == nil {
		return ""
	}
	if c.Interfaces == 0 {
		return strings.Join(append([]string{"none for this NSG"}, c.BlindSpots...), "; ")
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

func period(p nsg.Period) string { return minute(p.From) + " to " + minute(p.To) }
