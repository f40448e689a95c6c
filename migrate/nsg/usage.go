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
	// UsageUsed means that the rule has hits, or may take over an orphan's hits once the orphan is deleted.
	UsageUsed UsageVerdict = "used"
	// UsageUnseen means that the logs cover the NSG, and the rule has no hits.
	UsageUnseen UsageVerdict = "unseen"
	// UsageUnknown means that the rule has no hits, and could have traffic that
	// the logs do not show.
	UsageUnknown UsageVerdict = "unknown"
)

// Usage summarizes the logged traffic of one live rule. A hit is a logged flow that the rule would decide today,
// even if the log names another rule.
type Usage struct {
	Verdict UsageVerdict `json:"verdict"`
	// Reason explains the verdict to the user, and needs no context: "412 hits. The logs cover 29 of 30 days".
	Reason string `json:"reason"`
	Hits   int64  `json:"hits"`
	// Bytes is the total size of the hits, in both directions.
	Bytes int64 `json:"bytes"`
	// LastSeen is zero without hits.
	LastSeen time.Time `json:"lastSeen,omitzero"`
	// Cut is how many hits of an orphan would, or might, be denied after the
	// cleanup.
	Cut int64 `json:"cut"`
	// Repeats counts the hits left out as likely duplicates, because two logs cover the same hours. CutRepeats
	// counts the repeats that are cut. Flows have no id to prove a duplicate, so Hits and Cut are then lower bounds.
	Repeats    int64 `json:"repeats,omitzero"`
	CutRepeats int64 `json:"-"`
	// Peers are the busiest remote addresses, and Ports the busiest destination ports ("tcp/443"), ranked by hits
	// and bytes together. If Cut is above 0, they cover only the hits that are cut.
	Peers []Tally `json:"peers,omitempty"`
	Ports []Tally `json:"ports,omitempty"`
	// Approximate is set if the counts in Peers and Ports are lower bounds, because there were too many peers or
	// ports to count exactly, or because there are Repeats.
	Approximate bool `json:"approximate,omitzero"`
	// HitsByDay has one count for each day of [Coverage.HoursByDay]. It is nil if there are no hits.
	HitsByDay []int64 `json:"hitsByDay,omitempty"`
	// Inherited counts the hits of orphans that the rule may take over. They are not among Hits.
	Inherited int64 `json:"-"`
	// BlindSpot says why the logs may miss some of the rule's traffic. It may be set even if the rule has hits.
	BlindSpot string `json:"-"`
}

// Tally counts a rule's hits and bytes for one peer or one port.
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

// Coverage describes which hours and network interfaces an NSG's flow logs cover.
type Coverage struct {
	// Period is the requested period, widened to the whole hours that the logs span. For a restore, it starts no
	// earlier than the first deletion's hour. It is zero if no period was requested and there are no logs.
	Period
	// HoursByDay counts the hours with logs in each day of the period, starting
	// with the day of From. Days are in UTC.
	HoursByDay []int `json:"hoursByDay"`
	// Gaps are the parts of the period without logs, in order.
	Gaps []Period `json:"gaps"`
	// Interfaces is how many network interfaces the logs show in the NSG. It
	// is 0 if no log has the NSG.
	Interfaces int `json:"interfaces"`
	// BlindSpots say what the logs cannot show. See [Logging.BlindSpots].
	BlindSpots []string `json:"blindSpots"`
	// PlacesChecked is set if the NSG's subnets and interfaces were looked up in Azure. Log files alone cannot show
	// that one of them is not logged.
	PlacesChecked bool `json:"placesChecked"`
	// Omissions describe the missing hours and the unread logs, in one phrase each. Unlike a blind spot, an omission
	// changes no verdict.
	Omissions []string `json:"-"`
}

// Hours returns how many hours of the period have logs, and how many it has in all.
func (c Coverage) Hours() (logged, all int) {
	for _, hours := range c.HoursByDay {
		logged += hours
	}
	return logged, int(c.To.Sub(c.From) / time.Hour)
}

// String says how much of the period has logs, as in "29 of 30 days". It counts hours, as in "3 of 4 hours", if
// the period is a day or less, or if the days with logs average 20 logged hours or fewer.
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
	// Count days from the start of the period, since a period of 30 days can touch 31 calendar dates.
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
	// BlindSpots say what the logs cannot show, in one phrase each: "subnet db holds a private endpoint", "flow log
	// x is switched off". If there are any, a rule without hits is [UsageUnknown].
	BlindSpots []string
	// ServiceEndpoints are the service tags that the NSG's subnets reach through
	// a service endpoint. Flow logs may miss that traffic.
	ServiceEndpoints []string
	// AddressSpace holds the prefixes of the virtual networks in which the NSG is used.
	AddressSpace []netip.Prefix
	// Interfaces are the network interfaces whose traffic passes through the NSG.
	Interfaces []Interface
	// GUID is the NSG's resourceGuid, by which some logs name it.
	GUID string
}

// LoggedPlace is a subnet that an NSG protects, or a set of protected interfaces within one subnet.
type LoggedPlace struct {
	// Name is a phrase for messages, such as "subnet db".
	Name string
	// Logs are the ids of the flow logs that record the whole subnet or set of interfaces, or once did.
	Logs []string
}

// Interface is a network interface.
type Interface struct {
	// MAC is spelled as in flow logs: "000D3A9882CE".
	MAC, Name string
	// InMachine is set if the interface is attached to a virtual machine, and so should appear in the logs.
	InMachine bool
}

// FlowLog is a flow log resource of Network Watcher.
type FlowLog struct {
	// ID, Target and Storage are the resource ids of the flow log, of the resource that it records, and of the
	// storage account that it writes to.
	ID, Target, Storage string
	// Workspace is the GUID of its Log Analytics workspace. It is empty unless
	// Traffic Analytics is on.
	Workspace string
	// Former is set if the log is switched off, or another log has replaced it for this NSG. It may still hold
	// earlier hours, and its lack of recent records is not a blind spot.
	Former bool
}

// IsNSGFlowLog reports whether l is an NSG flow log, the older kind, and not a virtual network flow log.
func (l FlowLog) IsNSGFlowLog() bool {
	_, err := ParseID(l.Target)
	return err == nil
}

// LogBlob is one hour of one interface's flow log.
type LogBlob struct {
	// URL holds no secret.
	URL  string
	Size int64
	// Hour is the start of the hour that the blob covers.
	Hour time.Time
	// Storage is the resource id of its storage account.
	Storage string
}

// FlowSum is Traffic Analytics' total for one flow at one interface, over one day in UTC.
type FlowSum struct {
	// Flow has no source port. An address is zero if the Log Analytics workspace did not record it.
	Flow Flow
	// Interface is the interface's MAC address, in the form of [Interface.MAC].
	Interface string
	// Group is zero if Azure's platform, and not an NSG, decided the flow. Rule is the rule's name as logged.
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
