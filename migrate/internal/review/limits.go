package review

import (
	"fmt"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// groupLimits are Azure's limits on one group.
var groupLimits = []struct {
	what    string
	most    int
	measure func([]*rule) int
}{
	{"rules", 2000, func(rules []*rule) int { return len(rules) }},
	{"source addresses and prefixes", 6000, addressCounter(func(r *rule) nsg.Addresses { return r.Source })},
	{"destination addresses and prefixes", 6000, addressCounter(func(r *rule) nsg.Addresses { return r.Destination })},
	{"application security groups", 100, countApplicationGroups},
}

// checkLimits counts what the plan shows, which is the least that the group will have. A group that is over a
// limit already must have been granted more, so it may stay as large as it is.
func (g *group) checkLimits() {
	for _, limit := range groupLimits {
		if n := limit.measure(g.final); n > limit.most && n > limit.measure(g.live) {
			message := fmt.Sprintf("The group would have %d %s, and Azure allows %d.", n, limit.what, limit.most)
			g.report(g.anchor(), check.OverLimit.New(message, "Join rules or prefixes, or split the group."))
		}
	}
}

func addressCounter(side func(*rule) nsg.Addresses) func([]*rule) int {
	return func(rules []*rule) (n int) {
		for _, r := range rules {
			if addresses := side(r); !addresses.Any() {
				n += len(addresses.Values()) - len(addresses.Names())
			}
		}
		return n
	}
}

func countApplicationGroups(rules []*rule) int {
	distinct := map[string]bool{}
	for _, r := range rules {
		for _, id := range r.applicationGroups() {
			distinct[strings.ToLower(id)] = true
		}
	}
	return len(distinct)
}
