package azure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/monitor/azquery"
	"github.com/go-json-experiment/json"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

const storageHint = "use --usage-from storage"

// errTooLarge means that a query's result exceeds the workspace's size limit, or has more than maxSums rows.
var errTooLarge = errors.New("the answer is too large")

// FlowSums queries Traffic Analytics for a flow log's totals in a period. It splits the period if the result is
// too large, so a flow may have several sums for one day. Incomplete data is an error.
func (c *Client) FlowSums(ctx context.Context, log nsg.FlowLog, during nsg.Period) ([]nsg.FlowSum, error) {
	w := workspace{connection: c.connection, log: log}
	w.what = "query Traffic Analytics for flow log " + lastName(log.ID)
	switch {
	case log.Workspace == "":
		return nil, w.cannot("it is not switched on for that log")
	case c.cloud.analytics.endpoint == "":
		return nil, w.cannot("the cloud's metadata names no Log Analytics")
	}
	if err := cmp.Or(checkPeriod(during), checkNames(w.what, log.Workspace)); err != nil {
		return nil, err
	}
	if log.IsNSGFlowLog() {
		return w.sums(ctx, during) // the table for NSG flow logs does not report lost flows
	}
	type lossRow struct {
		Status  string
		Arrived time.Time
	}
	losses, err := query[lossRow](ctx, w, lossQuery(log, during))
	switch {
	case err != nil:
		return nil, err
	case len(losses) > 0:
		return nil, failure(storageHint+", or ask for fewer --days",
			"cannot %s: it lacks flows, since its run of %s ended %s",
			w.what, losses[0].Arrived.Format(time.RFC3339), oneLine(losses[0].Status))
	}
	return w.sums(ctx, during)
}

// A workspace queries a Log Analytics workspace about one flow log.
type workspace struct {
	*connection
	log  nsg.FlowLog
	what string
}

func (w workspace) cannot(reason string) error {
	return cannot(w.what, nsg.Error{Message: oneLine(reason), Hint: storageHint})
}

// sums queries the flow totals of a period. If the result is too large, it queries each half recursively.
func (w workspace) sums(ctx context.Context, during nsg.Period) ([]nsg.FlowSum, error) {
	rows, err := query[sumRow](ctx, w, sumsQuery(w.log, during))
	if errors.Is(err, errTooLarge) {
		length := during.To.Sub(during.From)
		if length <= time.Minute {
			return nil, w.cannot("even the flows of one minute do not fit in an answer")
		}
		middle := during.From.Add(length / 2).Truncate(time.Second)
		earlier, err := w.sums(ctx, nsg.Period{From: during.From, To: middle})
		if err != nil {
			return nil, err
		}
		later, err := w.sums(ctx, nsg.Period{From: middle, To: during.To})
		if err != nil {
			return nil, err
		}
		return append(earlier, later...), nil
	}
	sums := make([]nsg.FlowSum, len(rows))
	for i, row := range rows {
		if sums[i], err = row.sum(); err != nil {
			return nil, w.cannot("a row " + err.Error())
		}
	}
	return sums, err
}

// query runs a query and returns all its rows. Row is a struct whose field names match the column names.
func query[Row any](ctx context.Context, w workspace, text string) ([]Row, error) {
	logs, err := azquery.NewLogsClient(nil, &azquery.LogsClientOptions{ClientOptions: w.sdkOptions(ctx, apiRequest{
		what: w.what, permission: "Microsoft.OperationalInsights/workspaces/query/read",
		service: w.cloud.analytics, subscription: subscriptionOf(w.log.ID), timeout: w.queryTimeout,
	})})
	if err != nil {
		return nil, err
	}
	answer, err := logs.QueryWorkspace(ctx, w.log.Workspace, azquery.Body{Query: &text}, nil)
	// A query that fails partway returns status 200, with some rows and an error.
	switch {
	case err != nil:
		return nil, sdkError(ctx, w.what, err)
	case answer.Error != nil && strings.Contains(answer.Error.Error(), "E_QUERY_RESULT_SET_TOO_LARGE"):
		return nil, errTooLarge
	case answer.Error != nil:
		return nil, failure("ask for fewer --days, or "+storageHint,
			"cannot %s: the answer is only partial: %s", w.what, oneLine(answer.Error.Error()))
	case len(answer.Tables) == 0 || answer.Tables[0] == nil:
		return nil, unreadable(w.what, errors.New("it holds no table"))
	case len(answer.Tables[0].Rows) > maxSums:
		return nil, errTooLarge
	}

	table := answer.Tables[0]
	rows := make([]Row, len(table.Rows))
	byColumn := map[string]any{}
	for i, cells := range table.Rows {
		if len(cells) != len(table.Columns) {
			return nil, unreadable(w.what, errors.New("a row does not fit the columns"))
		}
		for j, column := range table.Columns {
			byColumn[value(value(column).Name)] = cells[j]
		}
		row, err := json.Marshal(byColumn)
		if err := cmp.Or(err, json.Unmarshal(row, &rows[i])); err != nil {
			return nil, unreadable(w.what, err)
		}
	}
	return rows, nil
}

// A sumRow is a row of [sumsQuery].
type sumRow struct {
	Last time.Time
	// Hours has bit h set if a record of the flow ended in hour h of the day.
	Hours                                 uint32
	MacAddress, FlowDirection, L4Protocol string
	// Source and Destination are the zero Addr if the workspace has no address for them.
	Source, Destination     netip.Addr
	DestPort                uint16
	Group, Rule, FlowStatus string
	Hits, Bytes             int64
}

// The newer table (NTANetAnalytics) uses whole words, and the older one (AzureNetworkAnalytics_CL) uses initials.
var (
	directions = map[string]nsg.Direction{
		"inbound": nsg.Inbound, "i": nsg.Inbound, "outbound": nsg.Outbound, "o": nsg.Outbound,
	}
	verdicts  = map[string]nsg.Access{"allowed": nsg.Allow, "a": nsg.Allow, "denied": nsg.Deny, "d": nsg.Deny}
	protocols = map[string]nsg.Protocol{
		"tcp": nsg.TCP, "t": nsg.TCP, "udp": nsg.UDP, "u": nsg.UDP, "icmp": nsg.ICMP, "esp": nsg.ESP, "ah": nsg.AH,
	}
)

// sum converts the row. An unknown value is an error: if the row were skipped, a cleanup might block its flow.
func (r sumRow) sum() (nsg.FlowSum, error) {
	s := nsg.FlowSum{
		Flow: nsg.Flow{
			Direction: directions[strings.ToLower(r.FlowDirection)],
			Protocol:  protocols[strings.ToLower(r.L4Protocol)],
			Source:    r.Source, Destination: r.Destination, DestinationPort: r.DestPort,
		},
		Interface: plainMAC(r.MacAddress),
		Group:     creditedNSG(r.Group), Rule: r.Rule, Access: verdicts[strings.ToLower(r.FlowStatus)],
		Hits: r.Hits, Bytes: r.Bytes, Last: r.Last, Hours: r.Hours,
	}
	switch {
	case s.Flow.Direction == "":
		return nsg.FlowSum{}, fmt.Errorf("has the unknown direction %q", r.FlowDirection)
	case s.Access == "":
		return nsg.FlowSum{}, fmt.Errorf("has the unknown status %q", r.FlowStatus)
	case s.Flow.Protocol == "":
		return nsg.FlowSum{}, fmt.Errorf("has the unknown protocol %q", r.L4Protocol)
	case s.Hits < 1 || s.Last.IsZero():
		return nsg.FlowSum{}, errors.New("lacks its count or its time")
	}
	return s, nil
}

// creditedNSG parses the NSG that a row names, as a resource id or as "subscription/resource group/name". It
// returns the zero id for anything else, such as "Unspecified" or a security admin rule's id.
func creditedNSG(text string) nsg.ID {
	if names := strings.Split(text, "/"); len(names) == 3 {
		return nsg.ID{Subscription: names[0], ResourceGroup: names[1], Name: names[2]}
	}
	id, _ := nsg.ParseID(text)
	return id
}
