package check

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/bytesize"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Hits words a number of logged flows.
func Hits(n int64) string { return count(n, "hit") }

func count[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// describeCut says whose flows a change would cut: the end of one sentence, and
// more. The bytes are there to tell a client from a scanner.
func describeCut(direction nsg.Direction, u *nsg.Usage) string {
	text := Hits(u.Cut) + " in the flow logs"
	if flows := describeFlows(direction, u, u.Cut); flows != "" {
		text += "," + flows
	}
	text = fmt.Sprintf("%s. The rule carried %s in total, last on %s.", text, bytesize.Format(u.Bytes), lastSeen(u))
	if slices.ContainsFunc(u.Peers, isPrivate) {
		text += " A flow counts as cut even if its private addresses only might be outside the virtual network."
	}
	return text
}

// describeFlows gives the busiest ports and peers of some hits, after a space.
// It is "" for a saved plan, which keeps neither.
func describeFlows(direction nsg.Direction, u *nsg.Usage, hits int64) string {
	if len(u.Peers) == 0 {
		return ""
	}
	toward := "from"
	if direction == nsg.Outbound {
		toward = "to"
	}
	ports := busiest(u.Ports, hits, func(t nsg.Tally) string { return t.Name })
	peers := busiest(u.Peers, hits, func(t nsg.Tally) string { return describePeer(t, u.Approximate) })
	return fmt.Sprintf(" on %s, %s %s", ports, toward, peers)
}

func lastSeen(u *nsg.Usage) string { return u.LastSeen.UTC().Format("Mon 2006-01-02 at 15:04 UTC") }

func isPrivate(peer nsg.Tally) bool {
	address, err := netip.ParseAddr(peer.Name)
	return err == nil && address.IsPrivate()
}

func describePeer(t nsg.Tally, approximate bool) string {
	counts := Hits(t.Hits) + ", " + bytesize.Format(t.Bytes)
	if approximate {
		counts = "at least " + counts
	}
	return t.Name + " (" + counts + ")"
}

// busiest lists the first few tallies, and says if they leave some of the hits out.
func busiest(tallies []nsg.Tally, hits int64, word func(nsg.Tally) string) string {
	const most = 3
	var words []string
	for _, t := range tallies[:min(most, len(tallies))] {
		words = append(words, word(t))
		hits -= t.Hits
	}
	if hits > 0 {
		return strings.Join(words, ", ") + " and others"
	}
	return strings.Join(words, ", ")
}
