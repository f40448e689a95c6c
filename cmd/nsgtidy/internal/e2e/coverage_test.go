package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
)

const blobRoot = "/blobs/"

// blobStore is the least of a storage account, for tests that need no Azurite.
type blobStore struct {
	mu sync.Mutex
	// byPath has the blobs by "container/name".
	byPath map[string]string
}

func (b *blobStore) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	path := strings.TrimPrefix(r.URL.Path, blobRoot)
	if r.URL.Query().Get("comp") != "list" {
		fmt.Fprint(w, b.byPath[path])
		return
	}
	fmt.Fprint(w, "<EnumerationResults><Blobs>")
	for _, key := range slices.Sorted(maps.Keys(b.byPath)) {
		if strings.HasPrefix(key, path+"/"+r.URL.Query().Get("prefix")) {
			fmt.Fprintf(w, "<Blob><Name>%s</Name></Blob>", strings.TrimPrefix(key, path+"/"))
		}
	}
	fmt.Fprint(w, "</Blobs></EnumerationResults>")
}

func (l *loggedCluster) putBlob(path, content string) {
	l.putResource(demoStorageID, fmt.Sprintf(`"properties":{"primaryEndpoints":{"blob":%q}}`, l.server.URL+blobRoot))
	l.blobs.mu.Lock()
	defer l.blobs.mu.Unlock()
	if l.blobs.byPath == nil {
		l.blobs.byPath = map[string]string{}
	}
	l.blobs.byPath[path] = content
}

// inStorage gives the virtual network's flow log a blob for the hour of each flow. A later flow replaces an earlier one.
func (l *loggedCluster) inStorage(flows ...armsim.Sum) {
	for _, flow := range flows {
		l.putBlob("insights-logs-flowlogflowevent"+blobOf(flow), recordsOf(flow))
	}
}

// putNSGFlowLog adds the older kind of log, with a blob for each flow.
func (l *loggedCluster) putNSGFlowLog(settings string, flows ...armsim.Sum) {
	l.putResource(demoWatcherID+"/flowLogs/old",
		fmt.Sprintf(`"properties":{"targetResourceId":%q,"storageId":%q,%s}`, demoGroupID, demoStorageID, settings))
	for _, flow := range flows {
		l.putBlob("insights-logs-networksecuritygroupflowevent/resourceId="+strings.ToUpper(demoGroupID)+
			flow.Time.Format("/y=2006/m=01/d=02/h=15")+"/m=00/macAddress=000D3A000001/PT1H.json",
			fmt.Sprintf(`{"records":[{"time":%q,"category":"NetworkSecurityGroupFlowEvent","resourceId":%q,"properties":{"flows":[
				{"rule":"UserRule_%s","flows":[{"mac":"000D3A000001","flowTuples":["%d,%s,%s,50000,%d,T,I,A"]}]}]}}]}`,
				flow.Time.Format(time.RFC3339), demoGroupID, flow.Rule, flow.Time.Unix(), flow.Source, flow.Destination, flow.Port))
	}
}

// putMembers lists resources as the members of the cluster's subnet.
func (l *loggedCluster) putMembers(ids ...string) {
	var addresses []string
	for _, id := range ids {
		addresses = append(addresses, fmt.Sprintf(`{"id":"%s/ipConfigurations/1"}`, id))
	}
	l.putResource(demoNetworkID, fmt.Sprintf(`"properties":{"subnets":[{"id":"%s/subnets/nodes","properties":{"ipConfigurations":[%s]}}]}`,
		demoNetworkID, strings.Join(addresses, ",")))
}

// putMachine returns the id of a new machine's interface. Machine 1 is the one that the logs show.
func (l *loggedCluster) putMachine(number int) string {
	id := fmt.Sprint(demoProviders, "Microsoft.Network/networkInterfaces/node", number)
	l.putResource(id, fmt.Sprintf(`"properties":{"macAddress":"00-0D-3A-00-00-%02d","virtualMachine":{"id":"vm"}}`, number))
	return id
}

func TestStorageFillsTheHoursThatTheWorkspaceLacks(t *testing.T) {
	l := newLoggedCluster(t)
	l.putFlowLog(withAnalytics)
	l.onlyInWorkspace(apiCalls(0, 0)...)
	l.inStorage(apiCalls(0, 47)...)
	l.inStorage(inbound(27*24, "198.51.100.7", 31234, "nodeports"))
	l.wantRefusal("in-use", ruleUsage{"used", 1, 1})
	l.wantRefusal("usage-unknown", ruleUsage{Verdict: "unknown"}, "--usage-from", "analytics")
	l.wantRefusal("usage-unknown", ruleUsage{Verdict: "unknown"}, "--days", "5")

	// The advice to ask for fewer days works, and the rest of the gap is named.
	g, _ := l.clean(0, "--days", "3")
	g.wantFinding(t, "logs-incomplete")
}

func TestALogThatIsSwitchedOffIsRead(t *testing.T) {
	l := newLoggedCluster(t)
	l.putFlowLog(`"enabled":true`)
	l.inStorage(apiCalls(0, 23)...)
	l.putNSGFlowLog(`"enabled":false`, inbound(30, "198.51.100.7", 31234, "nodeports"))
	l.wantRefusal("in-use", ruleUsage{"used", 1, 1})

	// Together the two logs cover enough.
	l.putNSGFlowLog(`"enabled":false`, append(apiCalls(24, 47), inbound(31, "168.63.129.16", 31234, "nodeports"))...)
	l.wantCleanup("--days", "3")
}

func TestAFlowInTwoLogsCountsOnce(t *testing.T) {
	l := newLoggedCluster(t)
	client := inbound(3, "198.51.100.7", 31234, "nodeports")
	l.putFlowLog(`"enabled":true`)
	l.inStorage(append(apiCalls(0, 23), client)...)
	l.putNSGFlowLog(`"enabled":true`, client)
	l.wantRefusal("in-use", ruleUsage{"used", 1, 1}, "--days", "1")

	// A client that only the replaced log has still stops the deletion.
	l.inStorage(apiCalls(0, 23)...)
	l.wantRefusal("in-use", ruleUsage{"used", 1, 1}, "--days", "1")
}

func TestAReplacedLogMayBeSilent(t *testing.T) {
	l := newLoggedCluster(t)
	l.putFlowLog(`"enabled":true`)
	l.inStorage(append(apiCalls(0, 23), harmlessFlows...)...)
	l.putNSGFlowLog(`"enabled":true`)
	l.wantCleanup("--days", "1")
}

func TestAMachineThatNeverLoggedIsABlindSpot(t *testing.T) {
	l := newLoggedCluster(t)
	l.putFlowLog(withAnalytics)
	l.inWorkspace(harmlessFlows...)
	l.putMembers(l.putMachine(1), l.putMachine(2))
	l.wantRefusal("usage-unknown", ruleUsage{"used", 1, 0})
	wantText(t, strings.Join(strings.Fields(l.cleanCluster(l.dir, "--usage", "--dry-run").run().stdout), " "),
		"nothing was logged for the network interface node2")

	l.putMembers(l.putMachine(1))
	l.wantCleanup()
}

func TestAGatewayInMicrosoftsSubscriptionEndsNoRun(t *testing.T) {
	l := newLoggedCluster(t)
	l.putFlowLog(withAnalytics)
	l.inWorkspace(harmlessFlows...)
	l.putMembers("/subscriptions/microsoft/resourceGroups/ARMRG/providers/Microsoft.Compute/" +
		"virtualMachineScaleSets/gateway/virtualMachines/0/networkInterfaces/eth")
	l.wantRefusal("usage-unknown", ruleUsage{"used", 1, 0})
	l.wantCleanup("--allow-in-use", "*")
}

func TestTheLookBackNamesTheClientAndPutsBackItsRule(t *testing.T) {
	l := newLoggedCluster(t)
	l.putFlowLog(withAnalytics)
	l.inWorkspace(harmlessFlows...)
	cleaned, _ := l.clean(0)
	// A second cleanup, with a backup of its own.
	l.putRule("vpn", 900, "Allow", "*", "1194")
	second := l.cleanCluster(l.dir, "--orphan", "vpn", "--allow-close", "vpn", "--yes", "-o", "json").exits(0).group(t)

	denied := func(after time.Duration, source string, port int) armsim.Sum {
		return armsim.Sum{
			Time: time.Now().UTC().Add(after), Source: source, Destination: demoNode, Port: port, Hits: 3,
			Group: demoGroupID, Rule: "denyallinbound", Status: "Denied",
		}
	}
	stillAllowed := inbound(0, "192.0.2.3", 31234, "nodeports") // a connection that was open
	l.onlyInWorkspace(stillAllowed, denied(time.Second, "198.51.100.7", 31234),
		denied(-time.Minute, "192.0.2.1", 31234), denied(time.Second, "192.0.2.2", 23))
	lookBack := []string{"restore", cleaned.Backup, second.Backup, "--dry-run", "--usage"}

	var report struct {
		Groups []struct {
			Rules []struct {
				Name  string
				Usage ruleUsage
			}
		}
	}
	decode(t, l.nsgtidy(l.dir, append(lookBack, "-o", "json")...).exits(0).stdout, &report)
	usage := map[string]ruleUsage{}
	for _, rule := range report.Groups[0].Rules {
		usage[rule.Name] = rule.Usage
	}
	wantEqual(t, []ruleUsage{usage["nodeports"], usage["vpn"]}, []ruleUsage{{"used", 3, 0}, {"unseen", 0, 0}})

	text := l.nsgtidy(l.dir, lookBack...).exits(0).stdout
	t.Log(text)
	command := "restore " + cleaned.Backup + " --only nodeports"
	wantText(t, text, "198.51.100.7", "nsgtidy "+command)
	wantEqual(t, strings.Contains(text, "192.0.2."), false)
	restored := l.nsgtidy(l.dir, append(strings.Fields(command), "--yes", "-o", "json")...).exits(0).group(t).Restored
	wantEqual(t, restored, []string{"nodeports"})
}
