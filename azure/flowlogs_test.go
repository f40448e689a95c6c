package azure

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

const (
	inNetwork   = "/subscriptions/sub/resourceGroups/rg/providers/Microsoft.Network/"
	testNetwork = inNetwork + "virtualNetworks/vnet"
	testSubnet  = testNetwork + "/subnets/apps"
	otherSubnet = testNetwork + "/subnets/other"
	testNIC     = inNetwork + "networkInterfaces/nic"
	testWatcher = inNetwork + "networkWatchers/watcher"
	testAccount = "/subscriptions/logs/resourceGroups/rg/providers/Microsoft.Storage/storageAccounts/flows"
	testSet     = "/subscriptions/sub/resourceGroups/rg/providers/Microsoft.Compute/virtualMachineScaleSets/nodes"
)

// logRig is a client that signs in to the public cloud, all of which is
// simulated in process. Each page of a list has one item.
type logRig struct {
	*Client
	t   *testing.T
	sim *armsim.Server
	// front, if set, may answer a request first.
	front func(http.ResponseWriter, *http.Request) (answered bool)

	mu       sync.Mutex
	requests []*http.Request
}

// simulateLogs runs f as a subtest on a fake clock.
func simulateLogs(t *testing.T, name string, f func(*testing.T, *logRig)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { f(t, newLogRig(t, vars{})) })
	})
}

func newLogRig(t *testing.T, env vars) *logRig {
	d := newDirectory(t)
	r := &logRig{t: t, sim: armsim.New(armsim.Options{PageSize: 1})}
	must(t, r.sim.Put([]byte(groupJSON(web))))
	transport := roundTripFunc(func(req *http.Request) (*http.Response, error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if strings.Contains(req.URL.Path, "/discovery/") || strings.Contains(req.URL.Path, "/.well-known/") {
			return d.RoundTrip(req)
		}
		req.TLS = new(tls.ConnectionState) // as a server would see it
		r.requests = append(r.requests, req)
		w := httptest.NewRecorder()
		if r.front == nil || !r.front(w, req) {
			r.sim.ServeHTTP(w, req)
		}
		resp := w.Result()
		resp.Request = req
		return resp, nil
	})
	var err error
	env = env.with("ARM_TENANT_ID", "tenant", "ARM_CLIENT_ID", "app", "ARM_CLIENT_SECRET", "hush")
	r.Client, err = NewClient(t.Context(), Options{Getenv: env.get, Transport: transport})
	must(t, err)
	r.putResource(testWatcher, `"location":"West Europe"`)
	r.putResource(testAccount, `"properties":{"primaryEndpoints":{"blob":"https://flows.blob.core.windows.net/"}}`)
	r.putResource(testNIC, inSubnet(testSubnet))
	r.putSubnet("")
	return r
}

func (r *logRig) putResource(id, members string) {
	must(r.t, r.sim.Put(fmt.Appendf(nil, `{"id":%q,%s}`, id, members)))
}

func inSubnet(id string) string {
	return fmt.Sprintf(`"properties":{"ipConfigurations":[{"properties":{"subnet":{"id":%q}}}]}`, id)
}

// putSubnet gives the subnet apps more properties, each followed by a comma.
func (r *logRig) putSubnet(more string) {
	r.putResource(testNetwork, fmt.Sprintf(`"properties":{"addressSpace":{"addressPrefixes":["10.0.0.0/16","fd00::/48"]},
		"subnets":[{"id":%q,"properties":{%s"ipConfigurations":[{"id":"%s/ipConfigurations/1"}]}},{"id":%q}]}`,
		testSubnet, more, strings.ToUpper(testNIC), otherSubnet))
}

// sent returns the requests whose URL holds part.
func (r *logRig) sent(part string) []*http.Request {
	return filter(r.requests, func(q *http.Request) bool { return strings.Contains(q.URL.String(), part) })
}

func audienceOf(t *testing.T, r *http.Request) string {
	var claims struct {
		Audience string `json:"aud"`
	}
	payload, err := base64.RawURLEncoding.DecodeString(strings.Split(r.Header.Get("Authorization"), ".")[1])
	must(t, err)
	must(t, json.Unmarshal(payload, &claims))
	return claims.Audience
}

func attachedTo(subnets, interfaces []string) nsg.Group {
	raw := `{"location":"westeurope"}`
	return nsg.Group{ID: web, GUID: "guid", Subnets: subnets, Interfaces: interfaces, Location: "westeurope", Raw: []byte(raw)}
}

// logNames puts the former logs in parentheses.
func logNames(logs []nsg.FlowLog) string {
	var names []string
	for _, l := range logs {
		name := lastName(l.ID)
		if l.Former {
			name = "(" + name + ")"
		}
		names = append(names, name)
	}
	return strings.Join(names, " ")
}

func TestLogging(t *testing.T) {
	const (
		working  = `"enabled":true`
		onPath   = "NSG db is on the same path, and NSG flow logs record an allowed flow for only one of two NSGs"
		off      = `"enabled":false`
		filtered = working + `,"enabledFilteringCriteria":"dstPort=443"`
	)
	type logs = map[string]string // the settings, by target
	var (
		subnet  = attachedTo([]string{testSubnet}, nil)
		both    = attachedTo([]string{testSubnet, otherSubnet}, nil)
		nic     = attachedTo(nil, []string{testNIC})
		second  = fmt.Sprintf(`"networkSecurityGroup":{"id":%q},`, db)
		gateway = `"applicationGatewayIPConfigurations":[{}],`
	)
	for name, c := range map[string]struct {
		group       nsg.Group
		logs        logs
		holds       string
		read, blind string
	}{
		"network":            {group: both, logs: logs{testNetwork: working}, read: "vnet"},
		"in another case":    {group: subnet, logs: logs{strings.ToUpper(testSubnet): working}, read: "APPS"},
		"NSG flow log":       {group: both, logs: logs{web.String(): working}, read: "web"},
		"after migration":    {group: subnet, logs: logs{web.String(): off, testNetwork: working}, read: "vnet (web)"},
		"every state":        {group: subnet, logs: logs{testSubnet: working + `,"recordTypes":"D, e,C,B"`}, read: "apps"},
		"overridden filter":  {group: subnet, logs: logs{testSubnet: working, testNetwork: filtered}, read: "apps (vnet)"},
		"interface's own":    {group: nic, logs: logs{testNIC: working}, read: "nic"},
		"interface's subnet": {group: nic, logs: logs{testSubnet: working}, holds: `"privateEndpoints":[{}],`, read: "apps"},
		"two logged groups":  {group: nic, logs: logs{web.String(): working, testNetwork: working}, holds: second, read: "vnet (web)"},
		"logged gateway":     {group: subnet, logs: logs{web.String(): working, testNetwork: working}, holds: gateway, read: "vnet (web)"},

		"absent":            {group: subnet, logs: logs{otherSubnet: working}, blind: "no flow log records subnet apps"},
		"one subnet of two": {group: both, logs: logs{testSubnet: working}, read: "apps", blind: "no flow log records subnet other"},
		"only an interface": {group: subnet, logs: logs{testNIC: working}, read: "(nic)", blind: "no flow log records subnet apps"},
		"absent interface":  {group: nic, blind: "no flow log records the NSG's interfaces in subnet apps"},
		"off":               {group: both, logs: logs{testNetwork: off}, read: "(vnet)", blind: "flow log vnet is switched off"},
		"NSG flow log off":  {group: subnet, logs: logs{web.String(): off}, read: "(web)", blind: "flow log web is switched off"},
		"failed":            {group: subnet, logs: logs{testSubnet: working + `,"provisioningState":"Failed"`}, read: "(apps)", blind: "flow log apps is in the state Failed"},
		"filtered":          {group: subnet, logs: logs{testNetwork: filtered}, read: "vnet", blind: "flow log vnet is filtered"},
		"some states":       {group: subnet, logs: logs{testNetwork: working + `,"recordTypes":"B,E"`}, read: "vnet", blind: "flow log vnet is filtered"},
		"overriding filter": {group: subnet, logs: logs{testSubnet: filtered, testNetwork: working}, read: "apps (vnet)", blind: "flow log apps is filtered"},
		"filter of a NIC":   {group: subnet, logs: logs{testNIC: filtered, testNetwork: working}, read: "vnet nic", blind: "flow log nic is filtered"},
		"private endpoint":  {group: subnet, logs: logs{testNetwork: working}, holds: `"privateEndpoints":[{}],`, read: "vnet", blind: "subnet apps holds a private endpoint"},
		"delegated":         {group: subnet, logs: logs{testNetwork: working}, holds: `"delegations":[{"properties":{"serviceName":"Microsoft.Sql/managedInstances"}}],`, read: "vnet", blind: "subnet apps is delegated to Microsoft.Sql/managedInstances"},
		"injected":          {group: subnet, logs: logs{testNetwork: working}, holds: `"serviceAssociationLinks":[{}],`, read: "vnet", blind: "subnet apps holds a service that Azure manages"},
		"gateway":           {group: subnet, logs: logs{web.String(): working}, holds: gateway, read: "web", blind: "subnet apps holds an Application Gateway, which an NSG flow log does not record"},
		"two groups":        {group: nic, logs: logs{web.String(): working}, holds: second, read: "web", blind: onPath},
		"unattached":        {group: attachedTo(nil, nil), logs: logs{web.String(): working}, read: "(web)", blind: "the NSG is attached to no subnet and no interface"},
		"interface is gone": {group: attachedTo([]string{testSubnet}, []string{testNIC + "2"}), logs: logs{testNetwork: working}, read: "vnet", blind: "the NSG is attached to nic2, and Azure does not say which subnet that is in"},
		"from an export":    {group: nsg.Group{ID: web, Subnets: []string{testSubnet}}, logs: logs{testNetwork: working}, blind: "the NSG is attached to no subnet and no interface"},
		"not created":       {group: nsg.Group{ID: db}, blind: "the NSG does not exist in Azure"},
	} {
		simulateLogs(t, name, func(t *testing.T, r *logRig) {
			r.putSubnet(c.holds)
			for target, settings := range c.logs {
				r.putResource(testWatcher+"/flowLogs/"+lastName(target), fmt.Sprintf(`"properties":{"targetResourceId":%q,%s}`, target, settings))
			}
			got, err := r.Logging(t.Context(), c.group)
			must(t, err)
			equal(t, "logs", logNames(got.Logs), c.read)
			equal(t, "blind spots", strings.Join(got.BlindSpots, "; "), c.blind)
		})
	}
}

func TestAnNSGFlowLogMissesWhatAnInterfacesGroupIsCreditedWith(t *testing.T) {
	for other, blindSpots := range map[nsg.ID]int{web: 0, db: 1} {
		simulateLogs(t, other.Name, func(t *testing.T, r *logRig) {
			r.putResource(testNIC, fmt.Sprintf(`"properties":{"networkSecurityGroup":{"id":%q}}`, other))
			r.putResource(testWatcher+"/flowLogs/old", fmt.Sprintf(`"properties":{"targetResourceId":%q,"enabled":true}`, web))
			got, err := r.Logging(t.Context(), attachedTo([]string{testSubnet}, nil))
			must(t, err)
			equal(t, "blind spots", len(got.BlindSpots), blindSpots)
		})
	}
}

func TestLoggingKnowsTheInterfacesBehindAGroup(t *testing.T) {
	subnet := attachedTo([]string{testSubnet}, nil)
	for name, c := range map[string]struct {
		group     nsg.Group
		forbidden bool
		want      string
	}{
		"on a subnet":     {group: subnet, want: "[{000D3A0000AB nic false}] []"},
		"on an interface": {group: attachedTo(nil, []string{testNIC}), want: "[{000D3A0000AB nic false}] []"},
		"of another team": {group: subnet, forbidden: true, want: "[] [your role cannot read the interfaces in subnet apps, whose flows may be logged under another NSG]"},
	} {
		simulateLogs(t, name, func(t *testing.T, r *logRig) {
			r.putResource(testNIC, strings.Replace(inSubnet(testSubnet), "{", `{"macAddress":"00-0D-3A-00-00-ab",`, 1))
			r.putResource(testWatcher+"/flowLogs/all", fmt.Sprintf(`"properties":{"targetResourceId":%q,"enabled":true}`, testNetwork))
			r.front = func(w http.ResponseWriter, q *http.Request) bool {
				refuse := c.forbidden && strings.Contains(q.URL.Path, "/networkInterfaces")
				if refuse {
					http.Error(w, `{"error":{"code":"AuthorizationFailed"}}`, http.StatusForbidden)
				}
				return refuse
			}
			got, err := r.Logging(t.Context(), c.group)
			must(t, err)
			equal(t, "interfaces and blind spots", fmt.Sprint(got.Interfaces, got.BlindSpots), c.want)
		})
	}
}

func TestLoggingReadsWhatGroupsShareOnce(t *testing.T) {
	simulateLogs(t, "a scale set", func(t *testing.T, r *logRig) {
		var nics []string
		for i := range 3 {
			nics = append(nics, fmt.Sprint(testSet, "/virtualMachines/", i, "/networkInterfaces/eth"))
			r.putResource(nics[i], inSubnet(testSubnet))
		}
		r.putResource(inNetwork+"networkWatchers/elsewhere", `"location":"eastus"`)
		r.putResource(testWatcher+"/flowLogs/all", fmt.Sprintf(`"properties":{"targetResourceId":%q,"storageId":%q,"enabled":true,
			"flowAnalyticsConfiguration":{"networkWatcherFlowAnalyticsConfiguration":{"enabled":true,"workspaceId":"w"}}}`, testNetwork, testAccount))
		for range 5 {
			got, err := r.Logging(t.Context(), attachedTo(nil, nics))
			must(t, err)
			equal(t, "logs", got.Logs, []nsg.FlowLog{{ID: testWatcher + "/flowLogs/all", Target: testNetwork, Storage: testAccount, Workspace: "w"}})
			equal(t, "the rest", fmt.Sprint(got.BlindSpots, got.AddressSpace, got.GUID), "[] [10.0.0.0/16 fd00::/48]guid")
		}
		equal(t, "reads of the network", len(r.sent("/vnet?api-version="+networkAPIVersion)), 1)
		equal(t, "lists of the scale set", len(r.sent("/networkInterfaces?api-version=2018-10-01"))-len(r.sent("2018-10-01&$skiptoken=")), 1)
		equal(t, "requests for another region", len(r.sent("/elsewhere/")), 0)
	})
}

func TestLoggingFailsWhole(t *testing.T) {
	for part, permission := range map[string]string{
		"/virtualNetworks/": "virtualNetworks/read", "/networkInterfaces?": "networkInterfaces/read",
		"/networkWatchers?": "networkWatchers/read", "/flowLogs?": "flowLogs/read", "skiptoken=": "networkWatchers/read",
	} {
		simulateLogs(t, part, func(t *testing.T, r *logRig) {
			r.putResource(testWatcher+"2", `"location":"eastus"`) // for a second page
			busy := 2
			r.front = func(w http.ResponseWriter, q *http.Request) bool {
				if !strings.Contains(q.URL.String(), part) {
					return false
				}
				if busy--; busy >= 0 {
					w.WriteHeader(http.StatusServiceUnavailable)
				} else {
					http.Error(w, `{"error":{"code":"AuthorizationFailed"}}`, http.StatusForbidden)
				}
				return true
			}
			_, err := r.Logging(t.Context(), attachedTo(nil, []string{testNIC}))
			wantError(t, err, nil, permission)
		})
	}
}

// recorded returns the body of an exchange in a public recording.
func recorded(t *testing.T, name string, exchange int) jsontext.Value {
	var exchanges []struct {
		Response struct {
			Body jsontext.Value `json:"body"`
		} `json:"response"`
	}
	must(t, json.Unmarshal(evidence(t, name), &exchanges))
	return exchanges[exchange].Response.Body
}

func evidence(t *testing.T, name string) []byte {
	root := os.Getenv("NSGTIDY_PUBLIC_DATA")
	if root == "" {
		t.Skip("NSGTIDY_PUBLIC_DATA is not set")
	}
	data, err := os.ReadFile(filepath.Join(root, "evidence", name))
	must(t, err)
	return data
}

// answer makes the rig give a body to the requests whose path ends in suffix.
func (r *logRig) answer(suffix, body string) {
	r.front = func(w http.ResponseWriter, q *http.Request) bool {
		if strings.HasSuffix(q.URL.Path, suffix) {
			fmt.Fprint(w, body)
		}
		return strings.HasSuffix(q.URL.Path, suffix)
	}
}

func TestRecordedFlowLogs(t *testing.T) {
	r := newLogRig(t, vars{})
	r.answer("/flowLogs", string(recorded(t, "arm-flowlogs-list.json", 0)))
	watcher, _ := parseResourceID(testWatcher, watcherType)
	logs, err := listFlowLogs(t.Context(), r.connection, watcher)
	must(t, err)
	var got []string
	for _, resource := range logs {
		l := newFlowLog(*resource)
		got = append(got, fmt.Sprint(lastName(l.Target), ",", l.Workspace, ",", strings.Join(defects([]flowLog{l}), "")))
	}
	// Both name a workspace, with Traffic Analytics off.
	equal(t, "logs", got, []string{"vnet1,,flow log flow_log_test2 is in the state Failed", "nic1,,"})

	groups, err := ReadExport(strings.NewReader(string(recorded(t, "arm-nsg-and-its-flowlog.json", 0))), "recording")
	must(t, err)
	var list struct {
		Value []jsontext.Value `json:"value"`
	}
	must(t, json.Unmarshal(recorded(t, "arm-nsg-and-its-flowlog.json", 0), &list))
	group := groups[0]
	group.Raw = list.Value[0]
	r.putResource("/subscriptions/"+group.ID.Subscription+"/resourceGroups/any/providers/"+watcherType+"/w", `"location":"eastus"`)
	r.answer("/flowLogs", `{"value":[`+string(recorded(t, "arm-nsg-and-its-flowlog.json", 1))+`]}`)
	logging, err := r.Logging(t.Context(), group)
	must(t, err)
	equal(t, "GUID", logging.GUID, "f0e98d08-44d6-4d3e-9b3c-9d327c352a23")
	equal(t, "logs", logNames(logging.Logs), "(b90898c96b6945298b451436)") // the NSG is attached to nothing
	equal(t, "is an NSG flow log", logging.Logs[0].IsNSGFlowLog(), true)
}
