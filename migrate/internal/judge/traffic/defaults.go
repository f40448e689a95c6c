package traffic

import "github.com/nsgtidy/nsgtidy/migrate/nsg"

const (
	priorityVirtualNetwork = 65000
	priorityPlatform       = 65001
	priorityDenyAll        = 65500
)

// defaultRules stand behind the custom rules of every NSG.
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

// IsDefault reports whether r is one of Azure's default rules. The name does
// not tell, since a custom rule may bear it too.
func IsDefault(r nsg.Rule) bool { return r.Priority >= priorityVirtualNetwork }

// Defaults returns the default rules, in the order of evaluation. Do not change the slice.
func Defaults() []nsg.Rule { return defaultRules }
