package check

import (
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"

	"go4.org/netipx"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var unseenRule = Register(Kind{
	Code: "unseen-rule", Severity: nsg.SeverityNote,
	Title:   "A declared rule was not seen in use",
	Meaning: "The flow logs cover the NSG, but have no flow for this declared Allow rule.",
	Advice: "Ask its owner whether it is still needed, and if not, remove it in Terraform. A rule for a " +
		"yearly job or for an emergency is unseen too.",
})

var wideRule = Register(Kind{
	Code: "wider-than-use", Severity: nsg.SeverityNote,
	Title: "A rule is much wider than its use",
	Meaning: "A declared Allow rule opens 100 ports or more, and the flow logs show at most 10 in use. Or it is " +
		"open to a /16 or more, and its 100 or more flows have at most 5 remote addresses.",
	Advice: "The hint has narrower values that would have allowed every logged flow. If the rule has no other " +
		"purpose, put them in Terraform. `review --flow-logs` shows whether that would block any logged flow.",
})

// The thresholds that wideRule.Meaning states.
const (
	widePorts, fewPorts            = 100, 10
	wideBits, fewPeers, enoughHits = 16, 5, 100
)

// noteUsage reports the declared Allow rules that are unused or wider than needed. A Deny rule is useful without hits.
func noteUsage(f *Facts, all map[string]*nsg.Usage, coverage nsg.Coverage) (findings []nsg.Finding) {
	isMasked := func(c *declared.Claim) bool { return !f.Policy.ShowSensitive && c.Marks().Has(nsg.MatchFields) }
	var unseen []string
	for _, r := range f.with(classify.Managed, classify.Drifted) {
		u := all[r.Key()]
		switch {
		case r.Access != nsg.Allow:
		case u.Verdict == nsg.UsageUnseen:
			unseen = append(unseen, r.Name)
		// Suggest narrower values only if the counts are complete (they omit flows that the rule takes over from
		// orphans), and if no masked value would be revealed.
		case u.Hits > 0 && u.BlindSpot == "" && u.Inherited == 0 && !slices.ContainsFunc(r.Claims, isMasked):
			findings = append(findings, noteWideRule(r.Rule, u, coverage)...)
		}
	}
	if len(unseen) > 0 {
		findings = append(findings, unseenRule.New(
			fmt.Sprintf("The flow logs cover %s, and show no use of these declared rules: %s.",
				coverage, phrase.InQuotes(unseen...)),
			"Ask the owner before you remove such a rule: it may be for a yearly job or an emergency.", unseen...))
	}
	return findings
}

func noteWideRule(r nsg.Rule, u *nsg.Usage, coverage nsg.Coverage) []nsg.Finding {
	var excess, narrower []string
	nameOf := func(t nsg.Tally) string { return t.Name }
	openPorts := 0
	for _, ports := range r.DestinationPorts.Ranges() {
		openPorts += int(ports.Last-ports.First) + 1
	}
	if openPorts >= widePorts && len(u.Ports) <= fewPorts && hitsOf(u.Ports) == u.Hits {
		used := lists.Map(u.Ports, nameOf)
		excess = append(excess, fmt.Sprintf("of %d ports, the logs show only %s", openPorts, strings.Join(used, ", ")))
		// A used port is written like "tcp/443", but some have no port number.
		if ports := nsg.ParsePorts(lists.Map(used, path.Base)...); len(ports.Names()) == 0 {
			narrower = append(narrower, hclArgument("destination_port_range", "s", ports.Values()))
		}
	}

	side := nsg.FieldSource
	far := r.Source
	if r.Direction == nsg.Outbound {
		side = nsg.FieldDestination
		far = r.Destination
	}
	if isWide(far) && u.Hits >= enoughHits && len(u.Peers) <= fewPeers && hitsOf(u.Peers) == u.Hits {
		used := lists.Map(u.Peers, nameOf)
		excess = append(excess, fmt.Sprintf("its %s is %s, and the only address seen there was %s",
			side, phrase.List(far.Values()), strings.Join(used, " or ")))
		// A Log Analytics record may lack the address, and Azure refuses a rule with both IPv4 and IPv6.
		if peers := nsg.ParseAddresses(used...); len(peers.Names()) == 0 && !mixesFamilies(peers.Ranges()) {
			narrower = append(narrower, hclArgument(side.String()+"_address_prefix", "es", peers.Values()))
		}
	}

	if len(excess) == 0 {
		return nil
	}
	hint := "If the rule is for nothing else, narrow it in Terraform."
	if r.Protocol == nsg.AnyProtocol {
		hint += " The rule is for any protocol, and flow logs show only TCP and UDP."
	}
	if len(narrower) > 0 {
		hint += " In place of today's values, these would have passed every logged flow:"
	}
	message := fmt.Sprintf("The rule %q is wider than its use in %s: %s.", r.Name, coverage, strings.Join(excess, "; "))
	return one(wideRule.New(message, hint, r.Name).WithSnippet(narrower...))
}

// hclArgument writes a line of HCL for a rule. azurerm has one argument for a single value, and another for a list.
func hclArgument(singular, pluralEnding string, values []string) string {
	if len(values) == 1 {
		return fmt.Sprintf("%s = %q", singular, values[0])
	}
	return fmt.Sprintf(`%s%s = ["%s"]`, singular, pluralEnding, strings.Join(values, `", "`))
}

func isWide(a nsg.Addresses) bool {
	holdsWidePrefix := func(r nsg.AddressRange) bool {
		prefixes := netipx.IPRangeFrom(r.First, r.Last).Prefixes()
		return slices.ContainsFunc(prefixes, func(p netip.Prefix) bool { return p.Bits() <= wideBits })
	}
	return a.Any() || slices.Contains(a.Names(), nsg.TagInternet) || slices.ContainsFunc(a.Ranges(), holdsWidePrefix)
}
