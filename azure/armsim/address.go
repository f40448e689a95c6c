package armsim

import (
	"slices"
	"strings"
)

// kind is what a path names.
type kind int

const (
	kindUnknown kind = iota
	kindGroup
	kindGroupList
	kindRule
	kindRuleList
	kindLock
	kindLockList
	kindDocument // stored and served as it was put
	kindOperation
	kindOperationResult
	kindProviderList
	kindResourceList
	kindGraph
	kindEvent
	kindEventList
)

const (
	inSubscription  = "subscriptions/*"
	inResourceGroup = inSubscription + "/resourcegroups/*"
	groupsSuffix    = "/providers/microsoft.network/networksecuritygroups"
	locksSuffix     = "/providers/microsoft.authorization/locks"
	inRegion        = inSubscription + "/providers/microsoft.network/locations/*"
	managementRoot  = "/providers/microsoft.management/managementgroups/"
)

var patterns = []struct {
	segments []string
	kind     kind
}{
	{segments(inResourceGroup + groupsSuffix + "/*"), kindGroup},
	{segments(inResourceGroup + groupsSuffix + "/*/securityrules/*"), kindRule},
	{segments(inRegion + "/operations/*"), kindOperation},
	{segments(inRegion + "/operationresults/*"), kindOperationResult},
	{segments(inResourceGroup + groupsSuffix + "/*/securityrules"), kindRuleList},
	{segments(inResourceGroup + groupsSuffix), kindGroupList},
	{segments(inSubscription + groupsSuffix), kindGroupList},
	{segments(inSubscription + "/providers"), kindProviderList},
	{segments(inSubscription + "/providers/microsoft.insights/eventtypes/management/values"), kindEventList},
	{segments("providers/microsoft.resourcegraph/resources"), kindGraph},
	{segments(inResourceGroup + "/resources"), kindResourceList},
	{segments(inResourceGroup), kindDocument},
	{segments(inResourceGroup + "/providers/microsoft.containerservice/managedclusters/*"), kindDocument},
	{segments(inResourceGroup + "/providers/microsoft.network/virtualnetworks/*/subnets/*"), kindDocument},
	{segments(inResourceGroup + "/providers/microsoft.network/networkinterfaces/*"), kindDocument},
	{segments(managementRoot + "*/subscriptions/*"), kindDocument},
}

// eventSuffix follows the id of a resource in that of its event.
var eventSuffix = segments("events/*/ticks/*")

// address is a parsed path or resource id.
type address struct {
	kind  kind
	parts []string // as spelled
	key   string   // the path in lower case, with a slash before each part
}

func segments(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
}

func parseAddress(path string) address {
	a := address{parts: segments(path)}
	a.key = strings.ToLower(a.prefix(len(a.parts)))
	for _, p := range patterns {
		if a.matches(p.segments) {
			a.kind = p.kind
			return a
		}
	}
	// A lock or an event can hang off any scope.
	switch {
	case strings.HasSuffix(a.key, locksSuffix):
		a.kind = kindLockList
	case strings.HasSuffix(a.key[:strings.LastIndex(a.key, "/")], locksSuffix):
		a.kind = kindLock
	case a.endsWith(eventSuffix):
		a.kind = kindEvent
	}
	return a
}

func (a address) matches(pattern []string) bool {
	return slices.EqualFunc(pattern, a.parts, func(want, part string) bool {
		return want == "*" || strings.EqualFold(want, part)
	})
}

func (a address) endsWith(pattern []string) bool {
	start := len(a.parts) - len(pattern)
	return start > 0 && address{parts: a.parts[start:]}.matches(pattern)
}

// prefix returns the path of the first n parts, as spelled.
func (a address) prefix(n int) string { return "/" + strings.Join(a.parts[:n], "/") }

// name returns the last part.
func (a address) name() string { return a.parts[len(a.parts)-1] }

// group returns the address of the group that a is, or lies in.
func (a address) group() address {
	return address{kindGroup, a.parts[:8], strings.ToLower(a.prefix(8))}
}

// resourceGroupKey returns the key of the resource group that a is, or lies in.
func (a address) resourceGroupKey() (key string, ok bool) {
	if len(a.parts) < 4 || !strings.EqualFold(a.parts[2], "resourceGroups") {
		return "", false
	}
	return strings.ToLower(a.prefix(4)), true
}

// lockScope returns the key of what a lock, or a list of locks, hangs off.
func (a address) lockScope() string { return a.key[:strings.LastIndex(a.key, locksSuffix)] }

// within reports whether key is scope or lies below it.
func within(key, scope string) bool {
	rest, ok := strings.CutPrefix(key, scope)
	return ok && (rest == "" || rest[0] == '/')
}
