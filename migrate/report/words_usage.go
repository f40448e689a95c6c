package report

import (
	"fmt"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/bytesize"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// usageText describes a rule's usage verdict and its figures. It returns "" if no flow logs were read.
func usageText(u *nsg.Usage) string {
	switch {
	case u == nil:
		return ""
	case u.Verdict == nsg.UsageUnknown:
		return "usage unknown: " + u.Reason
	case u.Hits == 0 && u.Verdict == nsg.UsageUsed: // "used" would contradict the lack of flows
		return u.Reason
	case u.Hits == 0:
		return string(u.Verdict) + ": " + u.Reason
	}
	text := fmt.Sprintf("%s: %s. The flows carried %s, and the last was at %s UTC.",
		u.Verdict, u.Reason, bytesize.Format(u.Bytes), minute(u.LastSeen))
	if u.Cut > 0 {
		const denied = " Without this rule, %s%d of these flows would have been denied."
		text += fmt.Sprintf(denied, phrase.AtLeastIf(u.CutRepeats > 0), u.Cut)
	}
	return text
}

// topTraffic names the addresses and the ports that use a rule most. It is "" without hits.
func topTraffic(u *nsg.Usage) string {
	if u == nil {
		return ""
	}
	heading := "top addresses: "
	if u.Cut > 0 {
		heading = "top addresses of those flows: "
	}
	ports := prefixed("top ports: ", tallies(u.Ports, u.Approximate))
	return phrase.JoinFilled("; ", prefixed(heading, tallies(u.Peers, u.Approximate)), ports)
}

func tallies(all []nsg.Tally, isLowerBound bool) string {
	describe := func(t nsg.Tally) string { return phrase.Tally(t, isLowerBound) }
	return spaced(lists.Map(all[:min(len(all), mostPlaces)], describe))
}

// coverage describes the hours and network interfaces that an NSG's flow logs cover, and what they miss. It
// returns "" for nil.
func coverage(c *nsg.Coverage) string {
	if c == nil {
		return ""
	}
	if c.Interfaces == 0 {
		return strings.Join(append([]string{"none for this NSG in this period"}, c.BlindSpots...), "; ")
	}
	interfaces := phrase.Count(c.Interfaces, "network interface")
	logged, all := c.Hours()
	const covered = "the logs cover %d of %d hours (%s to %s UTC), on %s"
	parts := []string{fmt.Sprintf(covered, logged, all, minute(c.From), minute(c.To), interfaces)}
	if len(c.Gaps) > 0 {
		parts = append(parts, "the first gap starts at "+minute(c.Gaps[0].From))
	}
	parts = append(parts, c.BlindSpots...)
	if !c.PlacesChecked {
		parts = append(parts, "private endpoints and delegated services are never logged")
	}
	return phrase.JoinFilled("; ", parts...)
}

// logGaps lists the first periods without logs. It is "" if there are none, or no logs at all.
func logGaps(c *nsg.Coverage) string {
	const mostGaps = 8
	if c == nil || c.Interfaces == 0 {
		return ""
	}
	gaps := lists.Map(c.Gaps, func(gap nsg.Period) string { return minute(gap.From) + " to " + minute(gap.To) })
	return phrase.FirstFew(gaps, mostGaps)
}
