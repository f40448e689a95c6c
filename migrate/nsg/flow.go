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

// String formats the flow as in "tcp 203.0.113.7:49152 -> 10.0.0.4:443".
func (f Flow) String() string {
	return strings.ToLower(string(f.Protocol)) + " " + f.end(f.Source, f.SourcePort) + " -> " +
		f.end(f.Destination, f.DestinationPort)
}

// end formats the flow's source or destination. A zero address or zero ports mean that a report cleared them as
// sensitive.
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

// TrafficChange describes flows that go from allowed to denied, or the reverse.
type TrafficChange struct {
	// Effect is [EffectCloses] or [EffectOpens].
	Effect Effect `json:"effect"`
	// Description is for a person: "closes inbound tcp/8132 from any source
	// outside the virtual network".
	Description string `json:"description"`
	// Partial is set if only some of the described flows change.
	Partial bool `json:"-"`
	// Example is one of the flows, or zero if a review hides it as sensitive. Before and After name the rules that
	// decide the example before and after the change.
	Example Flow   `json:"example,omitzero"`
	Before  string `json:"before"`
	After   string `json:"after"`
	// DependsOn lists assumptions about the example that the NSG cannot confirm, such as "the source is outside
	// VirtualNetwork".
	DependsOn []string `json:"dependsOn"`
}
