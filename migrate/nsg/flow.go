package nsg

import (
	"net/netip"
	"strings"
)

// Flow is one concrete connection attempt.
type Flow struct {
	Direction Direction `json:"direction"`
	// Protocol is "other" for one that no rule can name.
	Protocol Protocol   `json:"protocol"`
	Source   netip.Addr `json:"source"`
	// The ports are zero unless the protocol is TCP or UDP.
	SourcePort      uint16     `json:"sourcePort"`
	Destination     netip.Addr `json:"destination"`
	DestinationPort uint16     `json:"destinationPort"`
}

// String gives the flow as in "tcp 203.0.113.7:49152 -> 10.0.0.4:443".
func (f Flow) String() string {
	from, to := f.Source.String(), f.Destination.String()
	if f.Protocol == TCP || f.Protocol == UDP {
		from = netip.AddrPortFrom(f.Source, f.SourcePort).String()
		to = netip.AddrPortFrom(f.Destination, f.DestinationPort).String()
	}
	return strings.ToLower(string(f.Protocol)) + " " + from + " -> " + to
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
	// Example is one of the flows. Before and After name the rules that decide it.
	Example Flow   `json:"example"`
	Before  string `json:"before"`
	After   string `json:"after"`
	// DependsOn lists what must be true of the example, and cannot be read from
	// the group: "the source is outside VirtualNetwork".
	DependsOn []string `json:"dependsOn"`
}
