package traffic

import "github.com/nsgtidy/nsgtidy/migrate/nsg"

const (
	priorityVirtualNetwork = 65000
	priorityPlatform       = 65001
	priorityDenyAll        = 65500
)

// defaultRules are Azure's default rules, which every NSG evaluates after its custom rules.
var defaultRules = []nsg.Rule{
	defaultRule("AllowVnetInBound", nsg.Inbound, priorityVirtualNetwork,
		nsg.TagVirtualNetwork, nsg.TagVirtualNetwork, nsg.Allow),
	defaultRule("AllowAzureLoadBalancerInBound", nsg.Inbound, priorityPlatform, nsg.TagLoadBalancer, "*", nsg.Allow),
	defaultRule("DenyAllInBound", nsg.Inbound, priorityDenyAll, "*", "*", nsg.Deny),
	defaultRule("AllowVnetOutBound", nsg.Outbound, priorityVirtualNetwork,
		nsg.TagVirtualNetwork, nsg.TagVirtualNetwork, nsg.Allow),
	defaultRule("AllowInternetOutBound", nsg.Outbound, priorityPlatform, "*", nsg.TagInternet, nsg.Allow),
	defaultRule("DenyAllOutBound", nsg.Outbound, priorityDenyAll, "*", "*", nsg.Deny),
}

func defaultRule(name string, direction nsg.Direction, priority int, from, to string, access nsg.Access) nsg.Rule {
	return nsg.Rule{
		Name: name, Priority: priority, Direction: direction, Access: access, Protocol: nsg.AnyProtocol,
		Source: nsg.ParseAddresses(from), SourcePorts: nsg.ParsePorts("*"),
		Destination: nsg.ParseAddresses(to), DestinationPorts: nsg.ParsePorts("*"),
	}
}

// IsDefault reports whether r is one of Azure's default rules. It checks the priority, since a custom rule may
// have a default rule's name.
func IsDefault(r nsg.Rule) bool { return r.Priority >= priorityVirtualNetwork }

// Defaults returns the default rules, in the order of evaluation. Do not change the slice.
func Defaults() []nsg.Rule { return defaultRules }
