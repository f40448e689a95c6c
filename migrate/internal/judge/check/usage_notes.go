package check

import (
	"fmt"
	"slices"
	"strings"

	"go4.org/netipx"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var (
	unseenRule = Register(Kind{
		Code: "unseen-rule", Severity: nsg.SeverityNote,
		Title:   "A declared rule was not seen in use",
		Meaning: "The flow logs cover the NSG, and hold no flow that this declared allow rule decides.",
		Advice: "Ask its owner whether it is still needed, and if not, remove it in Terraform. A rule for a " +
			"yearly job or for an emergency is unseen too.",
	})
	wideRule = Register(Kind{
		Code: "wider-than-use", Severity: nsg.SeverityNote,
		Title: "A rule is much wider than its use",
		Meaning: "A declared allow rule opens 100 ports or more, and the flow logs show 10 or fewer in use; or it " +
			"is open to a /16 or more, and its 100 hits or more have 5 peers or fewer.",
		Advice: "The hint has the narrower values that would have passed every logged flow. Put them in Terraform " +
			"if the rule is for nothing else. `review --flow-logs` shows whether the narrower rule would cut anything.",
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
		u := all[r.Key()]
		switch {
		case r.Access != nsg.Allow:
		case u.Verdict == nsg.UsageUnseen:
			unseen = append(unseen, r.Name)
		// The tallies lack the flows that the rule takes over from orphans. A secret rule's tallies would give it away.
		case u.Hits > 0 && u.BlindSpot == "" && u.Inherited == 0 && !f.isMasked(r):
			findings = append(findings, noteWideRule(r.Rule, u, coverage)...)
		}
	}
	if len(unseen) > 0 {
		findings = append(findings, unseenRule.New(
			fmt.Sprintf("The flow logs cover %s, and show no use of these declared rules: %s.",
				coverage, names.InQuotes(unseen...)),
			"Ask the owner before you remove such a rule: it may be for a yearly job or an emergency.", unseen...))
	}
	return findings
}

// isMasked reports whether a report hides some of what a rule matches.
func (f *Facts) isMasked(r *classify.Rule) bool {
	hidesMatch := func(c *declared.Claim) bool { return c.Marks().Has(nsg.MatchFields) }
	return !f.Policy.ShowSensitive && slices.ContainsFunc(r.Claims, hidesMatch)
}

func noteWideRule(r nsg.Rule, u *nsg.Usage, coverage nsg.Coverage) []nsg.Finding {
	var excess, narrower []string
	open := 0
	for _, ports := range r.DestinationPorts.Ranges() {
		open += int(ports.Last-ports.First) + 1
	}
	if used, isAll := allOf(u.Ports, u.Hits, fewPorts); isAll && open >= widePorts {
		excess = append(excess, fmt.Sprintf("of %d ports, only %s had hits", open, strings.Join(used, ", ")))
		for i, name := range used {
			_, used[i], _ = strings.Cut(name, "/") // tcp/443
		}
		if !slices.Contains(used, "") {
			narrower = append(narrower, attribute("destination_port_range", "s", nsg.ParsePorts(used...).Values()))
		}
	}

	side := "source"
	far := r.Source
	if r.Direction == nsg.Outbound {
		side = "destination"
		far = r.Destination
	}
	if used, isAll := allOf(u.Peers, u.Hits, fewPeers); isAll && u.Hits >= enoughToKnowThePeers && isWide(far) {
		excess = append(excess, fmt.Sprintf("its %s is %s, and the only address seen there was %s",
			side, names.List(far.Values()), strings.Join(used, " or ")))
		// A workspace may lack an address, and Azure takes no rule with both IPv4 and IPv6.
		peers := nsg.ParseAddresses(used...)
		ranges := peers.Ranges()
		if len(peers.Names()) == 0 && ranges[0].First.Is4() == ranges[len(ranges)-1].Last.Is4() {
			narrower = append(narrower, attribute(side+"_address_prefix", "es", peers.Values()))
		}
	}

	if len(excess) == 0 {
		return nil
	}
	finding := wideRule.New(
		fmt.Sprintf("The rule %q is wider than its use in %s: %s.", r.Name, coverage, strings.Join(excess, "; ")),
		"If the rule is for nothing else, narrow it in Terraform.", r.Name)
	if r.Protocol == nsg.AnyProtocol {
		finding.Hint += " The rule is for any protocol, and flow logs show only TCP and UDP."
	}
	if len(narrower) > 0 {
		finding.Hint += " In place of today's values, these would have passed every logged flow:"
	}
	return one(finding.WithSnippet(narrower...))
}

// attribute writes a line of HCL for a rule. azurerm has one attribute for a single value, and another for a list.
func attribute(singular, pluralEnding string, values []string) string {
	if len(values) == 1 {
		return fmt.Sprintf("%s = %q", singular, values[0])
	}
	return fmt.Sprintf(`%s%s = ["%s"]`, singular, pluralEnding, strings.Join(values, `", "`))
}

// allOf returns the names of the tallies, and whether they are few and account for every hit.
func allOf(tallies []nsg.Tally, hits int64, most int) (used []string, isAll bool) {
	for _, t := range tallies {
		used = append(used, t.Name)
		hits -= t.Hits
	}
	return used, hits == 0 && len(used) <= most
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
