package e2e

import (
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
)

// recordStates lets one write through at a time, and records its NSG's rules just before it. The
// result is by the NSG's id in lower case, and is complete once the writes have ended.
func (c *cloud) recordStates() map[string][]ruleTable {
	answered := func() int {
		return len(slices.DeleteFunc(c.Requests(), func(r armsim.Request) bool { return !r.IsWrite() || r.Status == 0 }))
	}
	states := map[string][]ruleTable{}
	admitted := answered()
	var gate sync.Mutex
	c.Intercept(func(r armsim.Request) armsim.Fault {
		if r.IsWrite() {
			gate.Lock()
			defer gate.Unlock()
			for answered() < admitted {
				time.Sleep(time.Millisecond)
			}
			admitted++
			id, _, _ := strings.Cut(strings.ToLower(r.Path), "/securityrules/")
			states[id] = append(states[id], c.ruleTable(id))
		}
		return armsim.Fault{}
	})
	return states
}

// modelFlow is a TCP flow to or from a machine in the virtual network.
type modelFlow struct {
	direction string
	// sources are the values of a rule's source that match it.
	sources []string
	port    int
}

// findGap returns a flow that the first and the last rules agree on, and some rules in between do not.
func findGap(history []ruleTable) (modelFlow, bool) {
	for _, flow := range []modelFlow{
		{direction: "Inbound", sources: []string{"*", "Internet"}},
		{direction: "Inbound", sources: []string{"*", "Internet", "198.51.100.7"}},
		{direction: "Inbound", sources: []string{"*", "VirtualNetwork", "10.0.0.0/8"}},
		{direction: "Inbound", sources: []string{"*", "Internet", "2001:db8::/32"}},
		{direction: "Inbound", sources: []string{"*", "Storage"}},
		{direction: "Outbound", sources: []string{"*", "VirtualNetwork", "10.0.0.0/8"}},
	} {
		for _, flow.port = range []int{22, 80, 85, 443, 8080, 9999} {
			allowed := history[0].allows(flow)
			differs := func(rules ruleTable) bool { return rules.allows(flow) != allowed }
			if !differs(history[len(history)-1]) && slices.ContainsFunc(history, differs) {
				return flow, true
			}
		}
	}
	return modelFlow{}, false
}

// allows evaluates the rules without the product's solver.
func (rules ruleTable) allows(flow modelFlow) bool {
	allowed := flow.direction == "Outbound" || slices.Contains(flow.sources, "VirtualNetwork") // by the default rules
	lowest := 65000
	for _, r := range rules {
		priority, _ := strconv.Atoi(r["priority"])
		ports := r["destinationPorts"]
		matchesPort := ports == "*" || ports == strconv.Itoa(flow.port) || ports == "80-90" && 80 <= flow.port && flow.port <= 90
		if r["direction"] == flow.direction && slices.Contains(flow.sources, r["source"]) && matchesPort && priority < lowest {
			lowest = priority
			allowed = r["access"] == "Allow"
		}
	}
	return allowed
}
