package azure

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// maxSums is the most rows that one answer may have. It keeps well within the
// workspace's own limits, and bounds the memory that decoding takes.
const maxSums = 100_000

// networkRows selects the rows of a virtual network flow log. TimeGenerated is
// when a row arrived, which is after its flow.
const networkRows = `NTANetAnalytics
| where TimeGenerated >= PeriodStart and SubType =~ 'FlowLog' and FlowLogResourceId in~ (Names)
`

// nsgRows selects the rows of an NSG flow log from the older table, and gives them the
// columns of NTANetAnalytics. A column of the older table exists only once a row has filled it.
const nsgRows = `AzureNetworkAnalytics_CL
| where TimeGenerated >= PeriodStart and SubType_s =~ 'FlowLog' and NSGList_s in~ (Names)
| extend Machine = column_ifexists('VMIP_s', ''), Inbound = FlowDirection_s == 'I'
| project FlowEndTime = FlowEndTime_t,
    FlowDirection = FlowDirection_s, FlowStatus = FlowStatus_s, L4Protocol = L4Protocol_s,
    SrcIp = coalesce(column_ifexists('SrcIP_s', ''), iff(Inbound, '', Machine)),
    DestIp = coalesce(column_ifexists('DestIP_s', ''), iff(Inbound, Machine, '')),
    SrcPublicIps = column_ifexists('SrcPublicIPs_s', ''), DestPublicIps = column_ifexists('DestPublicIPs_s', ''),
    DestPort = toint(DestPort_d), MacAddress = MACAddress_s, AclGroup = NSGList_s, AclRule = NSGRule_s,
    AllowedInFlows = tolong(AllowedInFlows_d), DeniedInFlows = tolong(DeniedInFlows_d),
    AllowedOutFlows = tolong(AllowedOutFlows_d), DeniedOutFlows = tolong(DeniedOutFlows_d),
    BytesSrcToDest = tolong(column_ifexists('OutboundBytes_d', 0.0)),
    BytesDestToSrc = tolong(column_ifexists('InboundBytes_d', 0.0))
`

// sums adds rows up by flow and day. Where a row has public peers, their side
// is blank, and a list has "address|started|ended|packets|packets|bytes|bytes"
// for each. A row that counts no flow is a long connection, so it counts as one.
const sums = `| where FlowEndTime >= PeriodStart and FlowEndTime < PeriodEnd
| extend Peers = trim(' +', case(isempty(SrcIp), SrcPublicIps, isempty(DestIp), DestPublicIps, ''))
| mv-expand Entry = split(Peers, ' ') to typeof(string)
| extend Parts = split(Entry, '|')
| extend Peer = tostring(Parts[0])
| extend Source = coalesce(SrcIp, Peer), Destination = coalesce(DestIp, iff(isempty(SrcIp), '', Peer)),
    Flows = coalesce(tolong(Parts[1]), AllowedInFlows + DeniedInFlows + AllowedOutFlows + DeniedOutFlows, 0),
    Volume = coalesce(tolong(Parts[5]) + tolong(Parts[6]), BytesSrcToDest + BytesDestToSrc, 0)
| summarize Hits = sum(max_of(Flows, 1)), Bytes = sum(Volume), Last = max(FlowEndTime),
    Hours = binary_all_or(binary_shift_left(1, hourofday(FlowEndTime)))
    by Day = bin(FlowEndTime, 1d), MacAddress, FlowDirection, L4Protocol, Source, Destination, DestPort,
    Group = AclGroup, Rule = AclRule, FlowStatus
| project-away Day
`

// lostRows finds where Traffic Analytics says that it did not take in all of a
// log. A message that names no log may be about any.
const lostRows = `NTANetAnalytics
| where TimeGenerated >= PeriodStart and Status in~ ('Partial', 'Failed')
| where isempty(FlowLogResourceId) or FlowLogResourceId in~ (Names)
| where coalesce(FlowIntervalStartTime, TimeGenerated) < PeriodEnd
| top 1 by TimeGenerated
| project Status, Arrived = TimeGenerated
`

// sumsQuery asks for one row more than maxSums, to show when there are more.
func sumsQuery(log nsg.FlowLog, during nsg.Period) string {
	rows := networkRows
	if log.IsNSGFlowLog() {
		rows = nsgRows
	}
	return parameters(log, during) + rows + sums + fmt.Sprintf("| take %d", maxSums+1)
}

func lossQuery(log nsg.FlowLog, during nsg.Period) string { return parameters(log, during) + lostRows }

// parameters is the only part of a query that is not constant. A table names a
// resource by its id, or by the names in its id.
func parameters(log nsg.FlowLog, during nsg.Period) string {
	id := log.ID
	if log.IsNSGFlowLog() {
		id = log.Target
	}
	const lets = `let PeriodStart = datetime(%s);
let PeriodEnd = datetime(%s);
let Names = dynamic([%s, %s]);
`
	return fmt.Sprintf(lets, during.From.UTC().Format(time.RFC3339), during.To.UTC().Format(time.RFC3339),
		kustoString(id), kustoString(namesIn(id)))
}

// namesIn returns a resource id as "subscription/resource group/name/...".
func namesIn(resourceID string) string {
	var names []string
	for pair := range slices.Chunk(strings.Split(strings.Trim(resourceID, "/"), "/"), 2) {
		if !strings.EqualFold(pair[0], "providers") {
			names = append(names, pair[len(pair)-1])
		}
	}
	return strings.Join(names, "/")
}
