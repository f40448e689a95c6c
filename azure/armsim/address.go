package armsim

import (
	"regexp"
	"strings"
)

const (
	inSubscription  = "/subscriptions/*"
	inResourceGroup = inSubscription + "/resourcegroups/*"
	networkSuffix   = "/providers/microsoft.network"
	nsgsSuffix      = networkSuffix + "/networksecuritygroups"
	locksSuffix     = "/providers/microsoft.authorization/locks"
	managementRoot  = "/providers/microsoft.management/managementgroups/"
)

// These patterns match the ids of the resources that the simulator stores.
var (
	nsgPath   = pathPattern(inResourceGroup + nsgsSuffix + "/*")
	rulePath  = pathPattern(inResourceGroup + nsgsSuffix + "/*/securityrules/*")
	lockPath  = pathPattern("**" + locksSuffix + "/*")
	eventPath = pathPattern("/**/events/*/ticks/*")
	// documentPath matches the resources that are stored as an [armDocument].
	documentPath = pathPattern(
		"**"+locksSuffix+"/*",
		inResourceGroup,
		inResourceGroup+"/providers/microsoft.containerservice/managedclusters/*",
		inResourceGroup+"/providers/microsoft.storage/storageaccounts/*",
		inResourceGroup+"/providers/microsoft.compute/virtualmachinescalesets/**/networkinterfaces/*",
		inResourceGroup+networkSuffix+"/(virtualnetworks|networkinterfaces|networkwatchers)/*",
		inResourceGroup+networkSuffix+"/(virtualnetworks/*/subnets|networkwatchers/*/flowlogs)/*",
		managementRoot+"*/subscriptions/*")
)

// pathPattern returns a regexp that matches any of the paths. In them, * matches one segment and ** any text.
func pathPattern(paths ...string) *regexp.Regexp {
	wildcards := strings.NewReplacer("**", ".*", "*", "[^/]+", ".", `\.`)
	return regexp.MustCompile("^(" + wildcards.Replace(strings.Join(paths, "|")) + ")$")
}

// address is a parsed path or resource id.
type address struct {
	// id is the path, with a slash before each of its parts. id and parts keep their case; key is id in lower case.
	id, key string
	parts   []string
}

func parseAddress(path string) address {
	parts := strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
	id := "/" + strings.Join(parts, "/")
	return address{id: id, key: strings.ToLower(id), parts: parts}
}

func (a address) is(pattern *regexp.Regexp) bool { return pattern.MatchString(a.key) }

// name returns the last part.
func (a address) name() string { return a.parts[len(a.parts)-1] }

// prefix returns the address of the first n parts.
func (a address) prefix(n int) address {
	return parseAddress(strings.Join(a.parts[:min(n, len(a.parts))], "/"))
}

// These are the numbers of parts in the ids of a subscription, a resource group and an NSG.
const (
	subscriptionParts  = 2
	resourceGroupParts = 4
	nsgParts           = 8
)

func (a address) hasResourceGroup() bool {
	return len(a.parts) >= resourceGroupParts && strings.EqualFold(a.parts[2], "resourceGroups")
}

// lockScope returns the key of the resource that a lock, or a list of locks, belongs to.
func (a address) lockScope() string { return a.key[:strings.LastIndex(a.key, locksSuffix)] }

// within reports whether the path key equals the path scope, or is under it.
func within(key, scope string) bool { return strings.HasPrefix(key+"/", scope+"/") }
