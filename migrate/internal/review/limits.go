package review

import (
	"fmt"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var overLimit = kind(check.Kind{
	Code: "over-limit", Severity: nsg.SeverityError,
	Title: "An NSG exceeds one of Azure's limits",
	Meaning: "An NSG can have 2,000 rules, 6,000 source and 6,000 destination addresses and prefixes, and 100 " +
		"application security groups.",
	Advice: "Join rules or prefixes, or split the NSG.",
})

// nsgLimits are Azure's limits on one NSG.
var nsgLimits = []struct {
	what    string
	most    int
	measure func([]*rule) int
}{
	{"rules", 2000, func(rules []*rule) int { return len(rules) }},
	{"source addresses and prefixes", 6000, addressCounter(func(r *rule) nsg.Addresses { return r.Source })},
	{"destination addresses and prefixes", 6000, addressCounter(func(r *rule) nsg.Addresses { return r.Destination })},
	{"application security groups", 100, countApplicationGroups},
}

// checkLimits counts what the plan shows, which is the least that the NSG will have. An NSG that is over a
// limit already must have been granted more, so it may stay as large as it is.
func checkLimits(n *nsgPlan, found *findings) {
	for _, limit := range nsgLimits {
		size := limit.measure(n.final)
		if size > limit.most && size > limit.measure(n.live) {
			message := fmt.Sprintf("The NSG would have %d %s, and Azure allows %d.", size, limit.what, limit.most)
			found.add(n.anchor(), overLimit.New(message, overLimit.Advice))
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
