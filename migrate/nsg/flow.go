package nsg

import (
	"net/netip"
	"strconv"
	"strings"
)

// Flow is one concrete connection attempt.
type Flow struct {
	Direction Direction `json:"direction"`
	// Protocol is "other" for a protocol that no rule can name.
	Protocol Protocol   `json:"protocol"`
	Source   netip.Addr `json:"source"`
	// The ports are zero unless the protocol is TCP or UDP.
	SourcePort      uint16     `json:"sourcePort"`
	Destination     netip.Addr `json:"destination"`
	DestinationPort uint16     `json:"destinationPort"`
}

// String gives the flow as in "tcp 203.0.113.7:49152 -> 10.0.0.4:443".
func (f Flow) String() string {
	return strings.ToLower(string(f.Protocol)) + " " + f.end(f.Source, f.SourcePort) + " -> " +
		f.end(f.Destination, f.DestinationPort)
}

// end spells one end of the flow. A report clears the parts that are sensitive.
func (f Flow) end(address netip.Addr, port uint16) string {
	hasPort := (f.Protocol == TCP || f.Protocol == UDP) && f.SourcePort|f.DestinationPort != 0
	switch {
	case !address.IsValid() && hasPort:
		return SensitiveText + ":" + strconv.Itoa(int(port))
	case !address.IsValid():
		return SensitiveText
	case hasPort:
		return netip.AddrPortFrom(address, port).String()
	}
	return address.String()
}

// Effect is what a change of rules does to flows.
type Effect string

// The effects. A change that is merely possible counts as a change.
const (
	EffectNone   Effect = "none"
	EffectCloses Effect = "closes"
	EffectOpens  Effect = "opens"
	// EffectUndecided means that the comparison reached its work limit.
	EffectUndecided Effect = "undecided"
)

// TrafficChange describes flows whose verdict changes.
type TrafficChange struct {
	// Effect is [EffectCloses] or [EffectOpens].
	Effect Effect `json:"effect"`
	// Description is for a person: "closes inbound tcp/8132 from any source
	// outside the virtual network".
	Description string `json:"description"`
	// Partial is set if only some of the described flows change.
	Partial bool `json:"-"`
	// Example is one of the flows, or zero if a review hides it. Before and After name the rules that decide it.
	Example Flow   `json:"example,omitzero"`
	Before  string `json:"before"`
	After   string `json:"after"`
	// DependsOn lists what must be true of the example, and cannot be read from
	// the NSG: "the source is outside VirtualNetwork".
	DependsOn []string `json:"dependsOn"`
}
