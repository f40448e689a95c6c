package azure

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// maxSums is the most rows accepted from one query. It is well below the workspace's own limits, and bounds the
// memory used for decoding.
const maxSums = 100_000

// networkRows selects the rows of a virtual network flow log. TimeGenerated is when a row reached the workspace,
// which is after its flow, so PeriodEnd does not apply to it.
const networkRows = `NTANetAnalytics
| where TimeGenerated >= PeriodStart and SubType =~ 'FlowLog' and FlowLogResourceId in~ (Names)
`

// nsgRows selects the rows of an NSG flow log from the older table, and renames their columns to match
// NTANetAnalytics. It needs column_ifexists because a column there exists only once some row has a value for it.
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

// sums totals the rows by flow and day. In a row with public peers, SrcIp or DestIp is blank, and a list holds
// "address|started|ended|packets|packets|bytes|bytes" for each peer. A row whose flow count is zero belongs to a
// long-lived connection, and is counted as one flow.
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

// lostRows finds the latest report that Traffic Analytics failed to process all or part of a flow log. A report
// that names no flow log also counts, since it may be about this one.
const lostRows = `NTANetAnalytics
| where TimeGenerated >= PeriodStart and Status in~ ('Partial', 'Failed')
| where isempty(FlowLogResourceId) or FlowLogResourceId in~ (Names)
| where coalesce(FlowIntervalStartTime, TimeGenerated) < PeriodEnd
| top 1 by TimeGenerated
| project Status, Arrived = TimeGenerated
`

// sumsQuery returns the query for flow totals. It asks for maxSums+1 rows, to detect a result that is too large.
func sumsQuery(log nsg.FlowLog, during nsg.Period) string {
	rows := networkRows
	if log.IsNSGFlowLog() {
		rows = nsgRows
	}
	return parameters(log, during) + rows + sums + fmt.Sprintf("| take %d", maxSums+1)
}

func lossQuery(log nsg.FlowLog, during nsg.Period) string { return parameters(log, during) + lostRows }

// parameters returns the let statements that start a query, its only variable part. Names holds both the
// resource's id and its [namesIn] form, since a table may use either.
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
