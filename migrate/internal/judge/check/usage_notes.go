package check

import (
	"fmt"
	"slices"
	"strings"

	"go4.org/netipx"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var (
	unseenRule = Register(Kind{
		Code: "unseen-rule", Severity: nsg.SeverityNote,
		Title:   "A declared rule was not seen in use",
		Meaning: "The flow logs cover the group, and hold no flow that this declared allow rule decides.",
		Advice: "Ask its owner whether it is still needed, and if not, remove it in Terraform. A rule for a " +
			"yearly job or for an emergency is unseen too.",
	})
	wideRule = Register(Kind{
		Code: "wider-than-use", Severity: nsg.SeverityNote,
		Title: "A rule is much wider than its use",
		Meaning: "A declared allow rule opens 100 ports or more, and the flow logs show 10 or fewer in use; or it " +
			"is open to a /16 or more, and its 100 hits or more have 5 peers or fewer.",
		Advice: "Narrow it in Terraform. `review --flow-logs` shows whether the narrower rule would cut anything.",
	})
)

// The bounds in the meaning of wideRule.
const (
	widePorts, fewPorts  = 100, 10
	wideBits, fewPeers   = 16, 5
	enoughToKnowThePeers = 100
)

// noteUsage points out the declared allow rules that could go or be narrower.
// A deny rule protects without any hits.
func noteUsage(f *Facts, all map[string]*nsg.Usage, coverage nsg.Coverage) (findings []nsg.Finding) {
	var unseen []string
	for r := range f.with(classify.Managed, classify.Drifted) {
		switch u := all[r.Key()]; {
		case r.Access != nsg.Allow:
		case u.Verdict == nsg.UsageUnseen:
			unseen = append(unseen, r.Name)
		case u.Hits > 0 && len(coverage.BlindSpots) == 0:
			if excess := widerThanUse(r.Rule, u); len(excess) > 0 {
				findings = append(findings, wideRule.New(
					fmt.Sprintf("%s is wider than its use in %s: %s.", r.Name, coverage, strings.Join(excess, "; ")),
					"If that is all that it is for, narrow it in Terraform.", r.Name))
			}
		}
	}
	if len(unseen) > 0 {
		findings = append(findings, unseenRule.New(
			fmt.Sprintf("Declared, and not seen in %s: %s.", coverage, names.List(unseen)),
			"Ask the owner before you remove one: it may be for a yearly job or an emergency.", unseen...))
	}
	return findings
}

// widerThanUse returns a clause for each way in which a rule is.
func widerThanUse(r nsg.Rule, u *nsg.Usage) (excess []string) {
	open := 0
	for _, ports := range r.DestinationPorts.Ranges() {
		open += int(ports.Last-ports.First) + 1
	}
	if used, ok := allOf(u.Ports, u.Hits, fewPorts); ok && open >= widePorts {
		excess = append(excess, fmt.Sprintf("of %d ports, only %s had hits", open, used))
	}
	far := r.Source
	if r.Direction == nsg.Outbound {
		far = r.Destination
	}
	if used, ok := allOf(u.Peers, u.Hits, fewPeers); ok && u.Hits >= enoughToKnowThePeers && isWide(far) {
		excess = append(excess, fmt.Sprintf("it is open to %s, and had no peer but %s", names.List(far.Values()), used))
	}
	return excess
}

// allOf lists the tallies, if they are few and account for every hit.
func allOf(tallies []nsg.Tally, hits int64, most int) (list string, ok bool) {
	var used []string
	for _, t := range tallies {
		used, hits = append(used, t.Name), hits-t.Hits
	}
	return strings.Join(used, ", "), hits == 0 && len(used) <= most
}

func isWide(a nsg.Addresses) bool {
	holdsWidePrefix := func(r nsg.AddressRange) bool {
		for _, p := range netipx.IPRangeFrom(r.First, r.Last).Prefixes() {
			if p.Bits() <= wideBits {
				return true
			}
		}
		return false
	}
	return a.Any() || slices.Contains(a.Names(), nsg.TagInternet) || slices.ContainsFunc(a.Ranges(), holdsWidePrefix)
}
