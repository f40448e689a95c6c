package nsg

import (
	"fmt"
	"net/netip"
	"time"
)

// UsageVerdict says whether the flow logs show that a rule is used.
type UsageVerdict string

// The verdicts. None of them makes a rule an orphan.
const (
	// UsageUsed means that the rule has hits, or takes some over once the
	// orphans are gone.
	UsageUsed UsageVerdict = "used"
	// UsageUnseen means that the logs cover the NSG, and the rule has no hits.
	UsageUnseen UsageVerdict = "unseen"
	// UsageUnknown means that the rule has no hits, and could have traffic that
	// the logs do not show.
	UsageUnknown UsageVerdict = "unknown"
)

// Usage is what the flow logs say of one live rule. A hit is a logged flow
// that the rule decides today, whichever rule the log names.
type Usage struct {
	Verdict UsageVerdict `json:"verdict"`
	// Reason is for a person, and reads well by itself: "412 hits in 29 of 30 days".
	Reason string `json:"reason"`
	Hits   int64  `json:"hits"`
	// Bytes adds up both directions of the hits.
	Bytes int64 `json:"bytes"`
	// LastSeen is zero without hits.
	LastSeen time.Time `json:"lastSeen,omitzero"`
	// Cut is how many hits of an orphan would, or might, be denied after the
	// cleanup.
	Cut int64 `json:"cut"`
	// Repeats counts the further hits that a second log has in the same hours, and CutRepeats those of them that
	// are cut. They are left out as copies, but logs give a flow no id. So Hits and Cut are then lower bounds.
	Repeats    int64 `json:"repeats,omitzero"`
	CutRepeats int64 `json:"-"`
	// Peers are the busiest remote addresses, and Ports the busiest destination
	// ports ("tcp/443"), ranked by hits and bytes together. If Cut is above 0,
	// they are those of the hits that are cut.
	Peers []Tally `json:"peers,omitempty"`
	Ports []Tally `json:"ports,omitempty"`
	// Approximate means that the figures of Peers and Ports are lower bounds:
	// there were too many to count each, or there are Repeats.
	Approximate bool `json:"approximate,omitzero"`
	// HitsByDay is nil without hits, and otherwise matches [Coverage.HoursByDay].
	HitsByDay []int64 `json:"hitsByDay,omitempty"`
	// Inherited counts the hits of orphans that the rule may take over. They are not among Hits.
	Inherited int64 `json:"-"`
	// BlindSpot says why the logs may miss some of the rule's traffic, whatever hits it has.
	BlindSpot string `json:"-"`
}

// AtLeastIf returns the words that go before a number which is only a lower bound, or else "".
func AtLeastIf(isLowerBound bool) string {
	if isLowerBound {
		return "at least "
	}
	return ""
}

// Tally is the share that one peer or one port has in a rule's hits.
type Tally struct {
	Name  string `json:"name"`
	Hits  int64  `json:"hits"`
	Bytes int64  `json:"bytes"`
}

// Period is the time from From up to, but not including, To.
type Period struct {
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to,omitzero"`
}

// Join returns the shortest period that holds both p and other. A zero period holds nothing.
func (p Period) Join(other Period) Period {
	if p.From.IsZero() || !other.From.IsZero() && other.From.Before(p.From) {
		p.From = other.From
	}
	if other.To.After(p.To) {
		p.To = other.To
	}
	return p
}

// Coverage says which times and places the flow logs of an NSG show.
type Coverage struct {
	// Period is the time that was asked for or else, in whole hours, the time
	// that the logs span. It is zero if there is neither.
	Period
	// HoursByDay counts the hours with logs in each day of the period, starting
	// with the day of From. Days are in UTC.
	HoursByDay []int `json:"hoursByDay"`
	// Gaps are the parts of the period without logs, in order.
	Gaps []Period `json:"gaps"`
	// Interfaces is how many network interfaces the logs show in the NSG. It
	// is 0 if no log has the NSG.
	Interfaces int `json:"interfaces"`
	// BlindSpots are as in [Logging].
	BlindSpots []string `json:"blindSpots"`
	// PlacesChecked means that Azure was asked what the NSG protects. Files
	// alone cannot tell what is missing from them.
	PlacesChecked bool `json:"placesChecked"`
	// Omissions say which hours and logs the replay lacked, a clause each. Unlike
	// a blind spot, an omission changes no verdict.
	Omissions []string `json:"-"`
}

// Hours returns how many hours of the period have logs, and how many it has in all.
func (c Coverage) Hours() (logged, all int) {
	for _, hours := range c.HoursByDay {
		logged += hours
	}
	return logged, int(c.To.Sub(c.From) / time.Hour)
}

// String says how much of the period has logs: "29 of 30 days". It counts
// hours instead, as in "3 of 4 hours", if the period is short or the logged days are far from whole.
func (c Coverage) String() string {
	const day = 24 * time.Hour
	logged, all := c.Hours()
	span := c.To.Sub(c.From)
	switch {
	case logged == 0:
		return "no logs"
	case span == time.Hour:
		return "1 hour"
	}
	// Days run from the start of the period, so that 30 days are not 31 dates.
	daysUntil := func(t time.Time) int { return int((t.Sub(c.From) + day - 1) / day) }
	days := daysUntil(c.To)
	withLogs := days
	for _, gap := range c.Gaps {
		wholeUntil := int(gap.To.Sub(c.From) / day)
		if gap.To.Equal(c.To) {
			wholeUntil = days
		}
		withLogs -= max(0, wholeUntil-daysUntil(gap.From))
	}
	if span > day && logged > 20*withLogs {
		return fmt.Sprintf("%d of %d days", withLogs, days)
	}
	return fmt.Sprintf("%d of %d hours", logged, all)
}

// Logging says how the traffic of one NSG is logged.
type Logging struct {
	// Logs are the flow logs that may hold flows of the NSG.
	Logs []FlowLog
	// Places are the subnets and interfaces that the NSG protects.
	Places []LoggedPlace
	// BlindSpots say what the logs cannot show, a clause each: "subnet db holds
	// a private endpoint", "flow log x is switched off". With any, a rule
	// without hits is [UsageUnknown].
	BlindSpots []string
	// ServiceEndpoints are the service tags that the NSG's subnets reach through
	// a service endpoint. Flow logs may miss that traffic.
	ServiceEndpoints []string
	// AddressSpace is that of the virtual networks which the NSG is in.
	AddressSpace []netip.Prefix
	// Interfaces are those whose traffic passes the NSG.
	Interfaces []Interface
	// GUID is the NSG's resourceGuid, by which some logs name it.
	GUID string
}

// LoggedPlace is a subnet, or some of the interfaces in one.
type LoggedPlace struct {
	// Name fits into a sentence: "subnet db".
	Name string
	// Logs are the ids of the flow logs that record all of the place, or once did.
	Logs []string
}

// Interface is a network interface.
type Interface struct {
	// MAC is spelled as in flow logs: "000D3A9882CE".
	MAC, Name string
	// InMachine is set if a virtual machine has the interface, so that logs are expected of it.
	InMachine bool
}

// FlowLog is a flow log resource of Network Watcher.
type FlowLog struct {
	// ID, Target and Storage are resource ids: its own, that of what it records,
	// and that of the storage account that it writes to.
	ID, Target, Storage string
	// Workspace is the GUID of its Log Analytics workspace. It is empty unless
	// Traffic Analytics is on.
	Workspace string
	// Former is set if the log is switched off, or another log has replaced it
	// for this NSG. It may hold earlier hours, and its silence is no blind spot.
	Former bool
}

// IsNSGFlowLog tells the older kind of log, which records an NSG, from a virtual network flow log.
func (l FlowLog) IsNSGFlowLog() bool {
	_, err := ParseID(l.Target)
	return err == nil
}

// LogBlob is one hour of one interface's flow log.
type LogBlob struct {
	// URL holds no secret.
	URL  string
	Size int64
	// Hour is the start of the hour that it holds.
	Hour time.Time
	// Storage is the resource id of its storage account.
	Storage string
}

// FlowSum is what Traffic Analytics recorded of one flow at one interface,
// within one day in UTC.
type FlowSum struct {
	// Flow has no source port. An address that the workspace lacks is zero.
	Flow Flow
	// Interface is its MAC address, as in [Interface].
	Interface string
	// Group is zero where the platform decided. Rule is the name as logged.
	Group  ID
	Rule   string
	Access Access
	// Hits is at least 1.
	Hits, Bytes int64
	// Last is when the flow was last seen. Hours has bit h set if the flow was
	// seen in hour h of that day.
	Last  time.Time
	Hours uint32
}
