package e2e

import (
	"bufio"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate/tooltest"
)

const (
	demoProviders = "/subscriptions/" + subscriptionID + "/resourceGroups/demo-rg/providers/"
	demoNetworkID = demoProviders + "Microsoft.Network/virtualNetworks/demo"
	demoWatcherID = demoProviders + "Microsoft.Network/networkWatchers/watcher"
	demoFlowLogID = demoWatcherID + "/flowLogs/demo"
	demoStorageID = demoProviders + "Microsoft.Storage/storageAccounts/flows"
	demoNode      = "10.9.0.4"
)

// loggedCluster is the upgraded cluster, with its group on a subnet.
type loggedCluster struct {
	*cloud
	dir    string
	server *httptest.Server
	blobs  blobStore
}

func newLoggedCluster(t *testing.T) *loggedCluster {
	c, dir := upgraded(t, armsim.Options{})
	l := &loggedCluster{cloud: c, dir: dir}
	mux := http.NewServeMux()
	mux.Handle("/", c.Server)
	mux.Handle(blobRoot, &l.blobs)
	l.server = httptest.NewTLSServer(mux)
	t.Cleanup(l.server.Close)
	c.env = append(c.env, "ARM_METADATA_HOSTNAME="+l.server.Listener.Addr().String()) // the last value counts

	subnets := fmt.Sprintf(`"subnets":[{"id":"%s/subnets/nodes"}]`, demoNetworkID)
	c.put(strings.Replace(readFile(t, filepath.Join(dir, "nsg.arm.json")), `"securityRules"`, subnets+`,"securityRules"`, 1))
	l.putResource(demoNetworkID, `"properties":{"addressSpace":{"addressPrefixes":["10.9.0.0/16"]},`+subnets+`}`)
	l.putResource(demoWatcherID, `"location":"westeurope"`)
	return l
}

func (l *loggedCluster) putResource(id, members string) {
	l.put(fmt.Sprintf(`{"id":%q,%s}`, id, members))
}

func (l *loggedCluster) putFlowLog(settings string) {
	l.putResource(demoFlowLogID, fmt.Sprintf(`"properties":{"targetResourceId":%q,"storageId":%q,%s}`, demoNetworkID, demoStorageID, settings))
}

const withAnalytics = `"enabled":true,"flowAnalyticsConfiguration":{"networkWatcherFlowAnalyticsConfiguration":{"enabled":true,"workspaceId":"w"}}`

// apiCalls returns a harmless flow for each hour from the first to the last, counted back from now.
func apiCalls(first, last int) (flows []armsim.Sum) {
	for hoursAgo := first; hoursAgo <= last; hoursAgo++ {
		flows = append(flows, inbound(hoursAgo, "198.51.100.7", 6443, "kubernetes"))
	}
	return flows
}

// inWorkspace gives Traffic Analytics the flows, and harmless ones in every hour of 30 days.
func (l *loggedCluster) inWorkspace(flows ...armsim.Sum) {
	l.onlyInWorkspace(append(apiCalls(0, 719), flows...)...)
}

func (l *loggedCluster) onlyInWorkspace(flows ...armsim.Sum) {
	l.OnQuery(func(query string) (int, string) { return http.StatusOK, armsim.Answer(query, flows...) })
}

// inbound is one flow to the node, some hours ago.
func inbound(hoursAgo int, source string, port int, rule string) armsim.Sum {
	at := time.Now().UTC().Add(-time.Duration(hoursAgo) * time.Hour)
	return armsim.Sum{Time: at, Source: source, Destination: demoNode, Port: port, Hits: 1, Group: demoGroupID, Rule: rule}
}

var (
	toNodePort    = inbound(5, "198.51.100.7", 31234, "nodeports")
	harmlessFlows = []armsim.Sum{inbound(3, "198.51.100.7", 6443, "kubernetes"), inbound(4, "168.63.129.16", 31234, "nodeports")}
)

type ruleUsage struct {
	Verdict   string
	Hits, Cut int
}

// clean runs the cleanup, and returns its group and the usage of the rule nodeports.
func (l *loggedCluster) clean(code int, args ...string) (auditedGroup, ruleUsage) {
	l.t.Helper()
	r := l.cleanCluster(l.dir, append(args, "--usage", "--yes", "-o", "json")...).exits(code)
	var report struct {
		Groups []struct {
			Rules []struct {
				Name  string
				Usage ruleUsage
			}
		}
	}
	decode(l.t, r.stdout, &report)
	for _, rule := range report.Groups[0].Rules {
		if rule.Name == "nodeports" {
			return r.group(l.t), rule.Usage
		}
	}
	l.t.Fatalf("no rule nodeports in %s", r)
	return auditedGroup{}, ruleUsage{}
}

func (l *loggedCluster) wantRefusal(code string, want ruleUsage, args ...string) {
	l.t.Helper()
	g, usage := l.clean(3, args...)
	g.wantFinding(l.t, code)
	wantEqual(l.t, usage, want)
	l.wantNoWrite()
}

func (l *loggedCluster) wantCleanup(args ...string) {
	l.t.Helper()
	_, usage := l.clean(0, args...)
	wantEqual(l.t, usage, ruleUsage{"used", 1, 0})
	wantEqual(l.t, l.rules(demoGroupID), newRules)
}

func TestUsageFromTrafficAnalytics(t *testing.T) {
	l := newLoggedCluster(t)
	l.putFlowLog(withAnalytics)
	l.inWorkspace(append(harmlessFlows, toNodePort)...)
	l.wantRefusal("in-use", ruleUsage{"used", 2, 1})

	l.OnQuery(func(query string) (int, string) {
		return http.StatusOK, `{"error":{"code":"PartialError"},` + armsim.Answer(query, harmlessFlows...)[1:]
	})
	wantText(t, l.cleanCluster(l.dir, "--usage", "--yes").exits(1).stderr, "only partial")
	l.wantNoWrite()

	l.inWorkspace(harmlessFlows...)
	l.wantCleanup()
}

func TestUsageCountsAFlowThatIsCreditedToTheInterfacesGroup(t *testing.T) {
	l := newLoggedCluster(t)
	const nic = demoProviders + "Microsoft.Network/networkInterfaces/node"
	l.putResource(nic, `"properties":{"macAddress":"00-0D-3A-00-00-01"}`)
	l.putResource(demoNetworkID, fmt.Sprintf(`"properties":{"subnets":[{"id":"%s/subnets/nodes",
		"properties":{"ipConfigurations":[{"id":"%s/ipConfigurations/1"}]}}]}`, demoNetworkID, nic))
	l.putFlowLog(withAnalytics)
	client, probe := toNodePort, harmlessFlows[1]
	client.Group, probe.Group = demoGroupID+"-nic", demoGroupID+"-nic"
	l.inWorkspace(client, probe)
	l.wantRefusal("in-use", ruleUsage{"used", 2, 1})
	l.inWorkspace(probe)
	l.wantCleanup()
}

func TestUsageIsUnknownWithoutAWholeLog(t *testing.T) {
	for name, settings := range map[string]string{
		"absent":   "",
		"off":      strings.Replace(withAnalytics, "true", "false", 1),
		"filtered": withAnalytics + `,"enabledFilteringCriteria":"dstPort=6443"`,
	} {
		t.Run(name, func(t *testing.T) {
			l := newLoggedCluster(t)
			if settings != "" {
				l.putFlowLog(settings)
			}
			l.inWorkspace(harmlessFlows[0])
			l.wantRefusal("usage-unknown", ruleUsage{Verdict: "unknown"})
		})
	}
}

func TestUsageFromAzurite(t *testing.T) {
	l := newLoggedCluster(t)
	storage := l.startAzurite()
	l.putFlowLog(withAnalytics)
	byStorage := []string{"--usage-from", "storage"}
	l.wantRefusal("usage-unknown", ruleUsage{Verdict: "unknown"}, byStorage...) // not even the container is there

	storage.send(http.MethodPut, "?restype=container", "")
	for _, flow := range append(harmlessFlows, toNodePort) {
		storage.send(http.MethodPut, blobOf(flow), recordsOf(flow))
	}
	// Reading this one would fail the run.
	storage.send(http.MethodPut, blobOf(inbound(40*24, "", 0, "")), "no flow log")
	l.wantRefusal("in-use", ruleUsage{"used", 2, 1}, byStorage...)

	// This is read in three parts.
	storage.send(http.MethodPut, blobOf(toNodePort), strings.Replace(recordsOf(toNodePort), "[", "["+strings.Repeat(" ", 9<<20), 1))
	l.putFlowLog(`"enabled":true`)
	l.wantRefusal("in-use", ruleUsage{"used", 2, 1})

	storage.send(http.MethodDelete, blobOf(toNodePort), "")
	for _, flow := range apiCalls(6, 20) {
		storage.send(http.MethodPut, blobOf(flow), recordsOf(flow))
	}
	l.wantCleanup("--days", "1")
}

func blobOf(flow armsim.Sum) string {
	return "/flowLogResourceID=/" + subscriptionID + "_DEMO-RG/WATCHER_DEMO" +
		flow.Time.Format("/y=2006/m=01/d=02/h=15") + "/m=00/macAddress=000D3A000001/PT1H.json"
}

func recordsOf(flow armsim.Sum) string {
	return fmt.Sprintf(`{"records":[{"time":%q,"macAddress":"000D3A000001","category":"FlowLogFlowEvent","flowLogVersion":4,`+
		`"flowLogResourceID":%q,"targetResourceID":%q,"flowRecords":{"flows":[{"aclID":%q,"flowGroups":[{"rule":"UserRule_%s",`+
		`"flowTuples":["%d,%s,%s,50000,%d,6,I,B,NX,0,0,0,0"]}]}]}}]}`, flow.Time.Format(time.RFC3339), demoFlowLogID, demoNetworkID,
		flow.Group, flow.Rule, flow.Time.UnixMilli(), flow.Source, flow.Destination, flow.Port)
}

// azurite is the flow log container in Microsoft's storage emulator.
type azurite struct {
	t         testing.TB
	client    *http.Client
	container string
}

// startAzurite serves the cluster's storage account on loopback, over HTTPS and
// for bearer tokens only. Azurite checks a token's audience, but no role.
func (l *loggedCluster) startAzurite() azurite {
	t := l.t
	program := tooltest.Installed(t, "npm/node_modules/azurite/dist/src/blob/main.js")
	key, err := x509.MarshalPKCS8PrivateKey(l.server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "key.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	node := l.command(dir, "node", program, "--blobHost", "127.0.0.1", "--blobPort", "0", "--inMemoryPersistence", "--silent",
		"--disableTelemetry", "--oauth", "basic", "--cert", l.caFile, "--key", "key.pem")
	node.Stdout = nil
	output, err := node.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	node.start()
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if _, origin, ok := strings.Cut(lines.Text(), "listens on "); ok {
			account := origin + "/devstoreaccount1/"
			l.putResource(demoStorageID, fmt.Sprintf(`"properties":{"primaryEndpoints":{"blob":%q}}`, account))
			return azurite{t, l.server.Client(), account + "insights-logs-flowlogflowevent"}
		}
	}
	t.Fatalf("Azurite did not start: %s", node.wait())
	return azurite{}
}

func (a azurite) send(method, path, body string) {
	a.t.Helper()
	req, err := http.NewRequestWithContext(a.t.Context(), method, a.container+path, strings.NewReader(body))
	if err != nil {
		a.t.Fatal(err)
	}
	req.Header.Set("Authorization", "Bearer "+armsim.Token("tenant", "app", "https://storage.azure.com"))
	req.Header.Set("x-ms-version", "2021-12-02")
	req.Header.Set("x-ms-blob-type", "BlockBlob")
	resp, err := a.client.Do(req)
	if err != nil {
		a.t.Fatal(err)
	}
	defer resp.Body.Close()
	if answer, _ := io.ReadAll(resp.Body); resp.StatusCode/100 != 2 {
		a.t.Fatalf("%s %s: %s %s", method, path, resp.Status, answer)
	}
}
