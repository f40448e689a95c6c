package azure

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"net/http"
	"net/netip"
	"os/exec"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/tooltest"
)

var aSum = armsim.Sum{Time: newYearsEve.From, Source: "203.0.113.7", Destination: "10.0.0.4", Port: 443, Hits: 3, Group: web.String(), Rule: "a"}

func TestFlowSums(t *testing.T) {
	simulateLogs(t, "both tables' words", func(t *testing.T, r *logRig) {
		older := armsim.Sum{Time: aSum.Time, Source: "fd00::4", Port: 53, Hits: 1, Group: "sub/rg/web", Direction: "O", Protocol: "U", Status: "D"}
		platform := aSum
		platform.Group, platform.Protocol = "Unspecified", "ICMP"
		busy := true
		r.sim.OnQuery(func(query string) (int, string) {
			if busy = !busy; !busy {
				return http.StatusTooManyRequests, ""
			}
			return http.StatusOK, armsim.Answer(query, aSum, older, platform)
		})
		got, err := r.FlowSums(t.Context(), networkLog, newYearsEve)
		must(t, err)
		want := []nsg.FlowSum{{
			Flow:      nsg.Flow{Direction: nsg.Inbound, Protocol: nsg.TCP, Source: netip.MustParseAddr("203.0.113.7"), Destination: netip.MustParseAddr("10.0.0.4"), DestinationPort: 443},
			Interface: "000D3A000001", Group: web, Rule: "a", Access: nsg.Allow, Hits: 3, Bytes: 3000, Hours: 1 << aSum.Time.Hour(), Last: aSum.Time,
		}, {
			Flow:      nsg.Flow{Direction: nsg.Outbound, Protocol: nsg.UDP, Source: netip.MustParseAddr("fd00::4"), DestinationPort: 53},
			Interface: "000D3A000001", Group: web, Access: nsg.Deny, Hits: 1, Bytes: 1000, Hours: 1 << aSum.Time.Hour(), Last: aSum.Time,
		}}
		equal(t, "difference", cmp.Diff(want, got[:2], cmpopts.EquateComparable(netip.Addr{})), "")
		equal(t, "the platform's group", got[2].Group, nsg.ID{})
		equal(t, "its protocol", got[2].Flow.Protocol, nsg.ICMP)
	})
}

func withError(answer, code string) string {
	return strings.TrimSuffix(answer, "}") + `,"error":{"code":"PartialError","details":[{"code":"EngineError","innererror":{"message":"` + code + `"}}]}}`
}

func TestAPartOfAnAnswerIsAnError(t *testing.T) {
	whole := armsim.Answer("| summarize", aSum)
	edited := func(old, replacement string) string { return strings.Replace(whole, old, replacement, 1) }
	for want, c := range map[string]struct {
		status int
		body   string
	}{
		"only partial":              {status: 200, body: withError(whole, "E_LOW_MEMORY_CONDITION")},
		"one minute do not fit":     {status: 200, body: withError(whole, "E_QUERY_RESULT_SET_TOO_LARGE")},
		"holds no table":            {status: 200, body: `{"tables":[]}`},
		"not understood":            {status: 200, body: whole[:len(whole)/2]},
		"does not fit the columns":  {status: 200, body: edited(`"Inbound",`, "")},
		"unknown direction":         {status: 200, body: edited("Inbound", "Sideways")},
		"unknown status":            {status: 200, body: edited("Allowed", "")},
		"unknown protocol":          {status: 200, body: edited("TCP", "6")},
		"lacks its count":           {status: 200, body: edited(`"Hits"`, `"Other"`)},
		"/Source":                   {status: 200, body: edited("203.0.113.7", "several")},
		"Log Analytics Data Reader": {status: 403, body: `{"error":{"code":"InsufficientAccessError"}}`},
		"may not have written":      {status: 400, body: `{"error":{"code":"BadArgumentError","innererror":{"code":"SemanticError"}}}`},
	} {
		simulateLogs(t, want, func(t *testing.T, r *logRig) {
			r.sim.OnQuery(func(string) (int, string) { return c.status, c.body })
			sums, err := r.FlowSums(t.Context(), groupLog, newYearsEve)
			wantError(t, err, nil, want)
			equal(t, "sums", len(sums), 0)
		})
	}
	simulateLogs(t, "no workspace", func(t *testing.T, r *logRig) {
		_, err := r.FlowSums(t.Context(), groupLog, newYearsEve)
		wantError(t, err, nsg.ErrNotFound, "a workspace that is gone")
	})
	simulateLogs(t, "flows that never arrived", func(t *testing.T, r *logRig) {
		r.answer("/query", `{"tables":[{"columns":[{"name":"Status"},{"name":"Arrived"}],"rows":[["Partial","1999-12-31T01:00:00.5Z"]]}]}`)
		_, err := r.FlowSums(t.Context(), networkLog, newYearsEve)
		wantError(t, err, nil, "run of 1999-12-31T01:00:00Z ended Partial", "--usage-from storage")
	})
}

var datetime = regexp.MustCompile(`datetime\((.*)\)`)

func TestTooManySumsAreAskedForInParts(t *testing.T) {
	for name, tooMany := range map[string]string{
		"the workspace's limit": withError(armsim.Answer("| summarize", aSum), "E_QUERY_RESULT_SET_TOO_LARGE"),
		"ours":                  `{"tables":[{"rows":[` + strings.Repeat("[],", maxSums) + `[]]}]}`,
	} {
		simulateLogs(t, name, func(t *testing.T, r *logRig) {
			var answered []string
			r.sim.OnQuery(func(query string) (int, string) {
				times := datetime.FindAllStringSubmatch(query, 2)
				from, to := times[0][1][11:16], times[1][1][11:16]
				if from == "22:00" && to != "23:00" {
					return http.StatusOK, tooMany
				}
				answered = append(answered, from+"-"+to)
				return http.StatusOK, armsim.Answer(query, aSum)
			})
			sums, err := r.FlowSums(t.Context(), groupLog, newYearsEve)
			must(t, err)
			equal(t, "periods", answered, []string{"22:00-23:00", "23:00-00:00", "00:00-02:00"})
			equal(t, "sums", len(sums), 3)
		})
	}
}

// The columns that the queries may use. Those of the older table are from its
// documentation; there is no recording of it.
const (
	networkTable = "TimeGenerated:datetime, FlowIntervalStartTime:datetime, FlowStartTime:datetime, FlowEndTime:datetime, SubType:string, " +
		"Status:string, FlowLogResourceId:string, SrcIp:string, DestIp:string, SrcPublicIps:string, DestPublicIps:string, DestPort:int, " +
		"L4Protocol:string, FlowDirection:string, FlowStatus:string, MacAddress:string, AclGroup:string, AclRule:string, " +
		"AllowedInFlows:long, DeniedInFlows:long, AllowedOutFlows:long, DeniedOutFlows:long, BytesSrcToDest:long, BytesDestToSrc:long"
	groupTable = "TimeGenerated:datetime, FlowStartTime_t:datetime, FlowEndTime_t:datetime, SubType_s:string, NSGList_s:string, " +
		"NSGRule_s:string, FlowDirection_s:string, FlowStatus_s:string, L4Protocol_s:string, MACAddress_s:string, DestPort_d:real, " +
		"VMIP_s:string, SrcIP_s:string, DestIP_s:string, SrcPublicIPs_s:string, DestPublicIPs_s:string, InboundBytes_d:real, " +
		"OutboundBytes_d:real, AllowedInFlows_d:real, DeniedInFlows_d:real, AllowedOutFlows_d:real, DeniedOutFlows_d:real"
)

// A parsedQuery is what Microsoft's parser makes of a query.
type parsedQuery struct{ Problems, Columns, Strings []string }

func parseKusto(t *testing.T, queries ...string) (parsed []parsedQuery) {
	library := tooltest.Installed(t, "npm/node_modules/@kusto/language-service-next")
	input, err := json.Marshal(map[string]any{"queries": queries, "tables": map[string]string{
		"NTANetAnalytics": networkTable, "AzureNetworkAnalytics_CL": groupTable,
		"resources": "id:string, type:string, resourceGroup:string",
	}})
	must(t, err)
	node := exec.CommandContext(t.Context(), "node", "testdata/kusto.js", library)
	node.Stdin, node.Stderr = bytes.NewReader(input), t.Output()
	output, err := node.Output()
	must(t, err)
	must(t, json.Unmarshal(output, &parsed))
	return parsed
}

func TestMicrosoftsParserAcceptsEveryQuery(t *testing.T) {
	const odd = "o'brien\\']); print \"x\" //\n| take 0 ü\u2028"
	oddLog, oddGroupLog := nsg.FlowLog{ID: testWatcher + "/flowLogs/" + odd}, groupLog
	oddGroupLog.Target += strings.ReplaceAll(odd, "/", "")
	parsed := parseKusto(t,
		sumsQuery(oddLog, newYearsEve), sumsQuery(oddGroupLog, newYearsEve), lossQuery(oddLog, newYearsEve),
		graphSource+" | where resourceGroup =~ "+kustoString(odd)+graphOrder,
		strings.Replace(sumsQuery(networkLog, newYearsEve), "AclRule", "AclRules", 1))

	for i, text := range []string{oddLog.ID, oddGroupLog.Target, oddLog.ID, odd} {
		equal(t, "problems", parsed[i].Problems, []string{})
		equal(t, "the user's text is one string", slices.Contains(parsed[i].Strings, text), true)
	}
	var fields []string
	for field := range reflect.TypeFor[sumRow]().Fields() {
		fields = append(fields, field.Name)
	}
	slices.Sort(fields)
	equal(t, "columns", parsed[0].Columns, fields)
	equal(t, "columns from the older table", parsed[1].Columns, fields)
	equal(t, "columns of losses", parsed[2].Columns, []string{"Arrived", "Status"})
	contains(t, strings.Join(parsed[4].Problems, " "), "AclRules")
}

// No workspace runs the queries here, so this holds what they assume against
// real rows.
func TestRecordedRowsAreAsTheQueriesAssume(t *testing.T) {
	table, err := csv.NewReader(bytes.NewReader(evidence(t, "ntanetanalytics-rows.csv"))).ReadAll()
	must(t, err)
	for column := range strings.SplitSeq(networkTable, ", ") {
		name, _, _ := strings.Cut(column, ":")
		equal(t, name+" is a column", slices.Contains(table[0], name), true)
	}
	total := func(numbers ...string) (n int) {
		for _, text := range numbers {
			i, err := strconv.Atoi(text)
			must(t, err)
			n += i
		}
		return n
	}
	for _, row := range table[1:] {
		cell := func(name string) string { return row[slices.Index(table[0], name)] }
		names := strings.Split(cell("FlowLogResourceId"), "/")
		id := fmt.Sprintf("/subscriptions/%s/resourceGroups/%s/providers/%s/%s/flowLogs/%s", names[0], names[1], watcherType, names[2], names[3])
		equal(t, "name of the flow log", namesIn(id), cell("FlowLogResourceId"))

		equal(t, "source is listed", cell("SrcPublicIps") != "", cell("SrcIp") == "")
		equal(t, "destination is listed", cell("DestPublicIps") != "", cell("DestIp") == "")
		if peers := strings.Fields(cell("SrcPublicIps") + cell("DestPublicIps")); len(peers) > 0 {
			var flows, volume int
			for _, peer := range peers {
				parts := strings.Split(peer, "|")
				flows, volume = flows+total(parts[1]), volume+total(parts[5], parts[6])
			}
			equal(t, "flows", flows, total(cell("AllowedInFlows"), cell("DeniedInFlows"), cell("AllowedOutFlows"), cell("DeniedOutFlows")))
			equal(t, "bytes", volume, total(cell("BytesSrcToDest"), cell("BytesDestToSrc")))
		}

		sum, err := sumRow{
			FlowDirection: cell("FlowDirection"), L4Protocol: cell("L4Protocol"), FlowStatus: cell("FlowStatus"),
			Group: cell("AclGroup"), Hits: 1, Last: time.Now(),
		}.sum()
		must(t, err)
		equal(t, "protocol is known", sum.Flow.Protocol == nsg.TCP || sum.Flow.Protocol == nsg.UDP, true)
		equal(t, "no group", sum.Group == nsg.ID{}, cell("AclRule") == "platformrule")
	}

	r := newLogRig(t, vars{})
	r.answer("/v1/workspaces/w/query", string(recorded(t, "loganalytics-query.json", 0)))
	type schemaRow struct {
		ColumnName    string
		ColumnOrdinal int
	}
	rows, err := query[schemaRow](t.Context(), workspace{connection: r.connection, log: networkLog}, "Heartbeat | getschema")
	must(t, err)
	equal(t, "recorded answer", rows, []schemaRow{{"TenantId", 0}, {"SourceSystem", 1}, {"TimeGenerated", 2}})
}
