// Package constellation describes the NSG rules of a Constellation (Kubernetes) cluster. Its v2.19.1 replaced
// the inline "legacy" rules with standalone resources, their "successors".
package constellation

import (
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Tag marks the NSG of a cluster. Its value is the cluster's id.
const Tag = "constellation-uid"

// entry describes one port: its inline rule up to v2.18, and the standalone rule that replaced it.
type entry struct {
	name, ports string
	// legacy is unset if the port never had an inline rule.
	legacy bool
	// priority is the successor's priority, or 0 if the rule was retired without a successor.
	priority int
	// optional is set where only some clusters have the successor.
	optional bool
}

const (
	debugd    = "debugd"
	nodePorts = "nodeports"
)

var table = []entry{
	{name: "kubernetes", ports: "6443", legacy: true, priority: 110},
	{name: "bootstrapper", ports: "9000", legacy: true, priority: 111},
	{name: "verify", ports: "30081", legacy: true, priority: 112},
	{name: "konnectivity", ports: "8132", legacy: true},
	{name: "recovery", ports: "9999", legacy: true, priority: 114},
	{name: "join", ports: "30090", legacy: true, priority: 115},
	{name: debugd, ports: "4000", legacy: true, priority: 116, optional: true},
	{name: nodePorts, ports: "30000-32767", legacy: true},
	{name: "ssh", ports: "22", priority: 117, optional: true},
}

// IsNodePorts reports whether r is the unmodified legacy rule "nodeports", which NodePort services may still
// rely on. The upgrade retired the rule, but Constellation's own cleanup keeps it.
func IsNodePorts(r nsg.Rule) bool { return r.Key() == nodePorts && IsLegacy(r) }

// Successor returns the name of the rule that replaces a legacy one.
func Successor(legacy string) string { return strings.ToLower(legacy) + "-new" }

func (e entry) successor() nsg.Rule {
	return nsg.Rule{
		Name: Successor(e.name), Priority: e.priority, Direction: nsg.Inbound, Access: nsg.Allow, Protocol: nsg.TCP,
		Source: nsg.ParseAddresses("*"), SourcePorts: nsg.ParsePorts("*"),
		Destination: nsg.ParseAddresses("*"), DestinationPorts: nsg.ParsePorts(e.ports),
	}
}

func legacyEntry(r nsg.Rule) (entry, bool) {
	i := slices.IndexFunc(table, func(e entry) bool { return e.legacy && strings.EqualFold(e.name, r.Name) })
	if i < 0 {
		return entry{}, false
	}
	return table[i], true
}

// HasLegacyName reports whether r bears the name of a legacy rule.
func HasLegacyName(r nsg.Rule) bool {
	_, ok := legacyEntry(r)
	return ok
}

// IsLegacy reports whether r has the name of a legacy rule, and allows the same traffic. If a user has changed
// that traffic, the rule counts as the user's own.
func IsLegacy(r nsg.Rule) bool {
	e, ok := legacyEntry(r)
	return ok && r.Equivalent(e.successor())
}

// IsRetired reports whether r is a legacy rule that nothing is meant to replace.
func IsRetired(r nsg.Rule, declared []nsg.Rule, debug bool) bool {
	if !IsLegacy(r) {
		return false
	}
	e, _ := legacyEntry(r)
	_, replaced := nsg.Find(declared, Successor(e.name))
	return e.priority == 0 || e.name == debugd && !debug && !replaced
}

// Declared returns the rules that a cluster with these live rules should have. A cluster with legacy rules and
// no successor is not upgraded, so Declared returns its legacy rules.
func Declared(live []nsg.Rule, debug bool) (declared []nsg.Rule, upgraded bool) {
	for _, e := range table {
		if e.priority == 0 {
			continue
		}
		want := e.successor()
		got, isLive := nsg.Find(live, want.Name)
		// The table has no descriptions, so accept the live description.
		want.Description = got.Description
		upgraded = upgraded || isLive
		if !e.optional || isLive || e.name == debugd && debug {
			declared = append(declared, want)
		}
	}
	legacy := slices.DeleteFunc(slices.Clone(live), func(r nsg.Rule) bool { return !IsLegacy(r) })
	if !upgraded && len(legacy) > 0 {
		return legacy, false
	}
	return declared, true
}
