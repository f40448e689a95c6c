package usage

import (
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// IsLogged reports whether flow logs record any traffic of a rule's protocol.
func IsLogged(p nsg.Protocol) bool { return p == nsg.AnyProtocol || hasPorts(protocolNumbers[p]) }

// unlogged returns the reason why flow logs would miss the rule's traffic, or "" if there is none.
func (g *nsgReplay) unlogged(r nsg.Rule) string {
	if !IsLogged(r.Protocol) {
		return "flow logs do not record " + strings.ToUpper(string(r.Protocol))
	}
	if r.Direction == nsg.Outbound {
		for _, name := range r.Destination.Names() {
			service, _, _ := strings.Cut(name, ".") // Storage.WestEurope
			isService := func(tag string) bool { return strings.EqualFold(tag, service) }
			if slices.ContainsFunc(g.logging.ServiceEndpoints, isService) {
				return "flow logs may miss the traffic to the service endpoint for " + service
			}
		}
	}
	if r.Protocol == nsg.AnyProtocol && g.mattersOnlyWithoutPorts(r) {
		return "other rules decide its TCP and UDP traffic, and flow logs record no other protocol"
	}
	return ""
}

// mattersOnlyWithoutPorts reports whether a rule decides some traffic, but no TCP or UDP traffic. It also
// returns true if the change deletes this allow rule and so closes only other protocols, or if the solver
// reaches its work limit.
func (g *nsgReplay) mattersOnlyWithoutPorts(r nsg.Rule) bool {
	with := g.Before
	without := g.After
	if g.Restored != nil { // a restore is a cleanup in reverse
		with = g.After
		without = g.Before
	}
	if traffic.IsForPlatform(r) || !slices.ContainsFunc(with, r.Equal) {
		return false // no other rule can decide a platform rule's flows, and the probe is not in the NSG
	}
	if g.space == nil {
		g.space = traffic.NewSpace(g.Before, g.After, loggedProtocols)
	}
	g.space.Renew()
	decides := g.space.List(with).By(r)
	questions := [][]traffic.Clause{{decides}}
	if _, stays := nsg.Find(without, r.Name); !stays && r.Access == nsg.Allow {
		questions = append(questions, []traffic.Clause{decides, g.space.List(without).Verdict(nsg.Deny)})
	}
	isLogged := g.space.List(loggedProtocols).By(loggedProtocols...)
	for _, clauses := range questions {
		logged, err := g.space.Find(traffic.Query{Clauses: append(slices.Clip(clauses), isLogged)})
		if logged != nil {
			continue
		}
		other, otherErr := g.space.Find(traffic.Query{Clauses: clauses})
		if other != nil || err != nil || otherErr != nil {
			return true
		}
	}
	return false
}

// loggedProtocols are rules that together match all TCP and UDP flows.
var loggedProtocols = func() (rules []nsg.Rule) {
	for _, direction := range []nsg.Direction{nsg.Inbound, nsg.Outbound} {
		for _, protocol := range []nsg.Protocol{nsg.TCP, nsg.UDP} {
			probe, _ := traffic.NewProbe(direction, protocol) // fails only for another direction
			rules = append(rules, probe.Rule)
		}
	}
	return rules
}()
