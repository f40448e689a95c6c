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
func Hits(n int64) string {
	if n == 1 {
		return "1 hit"
	}
	return fmt.Sprintf("%d hits", n)
}

// describeCut says whose flows a change would cut: the end of one sentence, and
// more. The bytes are there to tell a client from a scanner.
func describeCut(direction nsg.Direction, u *nsg.Usage) string {
	text := Hits(u.Cut) + " in the flow logs"
	// A saved plan keeps neither ports nor peers.
	if len(u.Peers) > 0 {
		toward := "from"
		if direction == nsg.Outbound {
			toward = "to"
		}
		ports := busiest(u.Ports, u.Cut, func(t nsg.Tally) string { return t.Name })
		peers := busiest(u.Peers, u.Cut, func(t nsg.Tally) string { return describePeer(t, u.Approximate) })
		text += fmt.Sprintf(", on %s, %s %s", ports, toward, peers)
	}
	text = fmt.Sprintf("%s. In all the rule carried %s, last on %s.",
		text, bytesize.Format(u.Bytes), u.LastSeen.UTC().Format("Mon 2006-01-02 at 15:04 UTC"))
	if slices.ContainsFunc(u.Peers, isPrivate) {
		text += " A private address counts as cut even if it only might be outside the virtual network."
	}
	return text
}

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
		words, hits = append(words, word(t)), hits-t.Hits
	}
	if hits > 0 {
		return strings.Join(words, ", ") + " and others"
	}
	return strings.Join(words, ", ")
}
