package report

import (
	"fmt"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/bytesize"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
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
	size := bytesize.Format(u.Bytes)
	text := fmt.Sprintf("%s: %s, %s, last seen %s UTC", u.Verdict, u.Reason, size, minute(u.LastSeen))
	return text + enclosed("; ", nonZero(u.Cut), " would be denied")
}

// topTraffic names the addresses and the ports that use a rule most. It is "" without hits.
func topTraffic(u *nsg.Usage) string {
	if u == nil {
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
	return joinFilled("; ", prefixed(heading, tallies(u.Peers, bound)), prefixed("top ports: ", tallies(u.Ports, "")))
}

func tallies(all []nsg.Tally, bound string) string {
	return spaced(lists.Map(all[:min(len(all), mostPlaces)], func(t nsg.Tally) string {
		return fmt.Sprintf("%s (%s%s, %s)", t.Name, bound, Count(int(t.Hits), "flow"), bytesize.Format(t.Bytes))
	}))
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
	parts = append(parts, prefixed("no logs for ", firstFew(lists.Map(c.Gaps, period), mostPlaces)))
	parts = append(parts, c.BlindSpots...)
	if !c.PlacesChecked {
		parts = append(parts, "private endpoints and delegated services are never logged")
	}
	return joinFilled("; ", parts...)
}

func period(p nsg.Period) string { return minute(p.From) + " to " + minute(p.To) }
