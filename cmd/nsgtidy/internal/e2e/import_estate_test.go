//go:build unix

package e2e

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
)

func networkID(resourceGroup, path string) string {
	return "/subscriptions/" + subscriptionID + "/resourceGroups/" + resourceGroup + "/providers/Microsoft.Network/" + path
}

// portalNSG makes an NSG outside Terraform, on some subnets and interfaces.
func (c *cloud) portalNSG(resourceGroup, name string, places ...string) (id string) {
	c.t.Helper()
	id = networkID(resourceGroup, "networkSecurityGroups/"+name)
	c.put(`{"id": "` + id + `", "location": "westeurope", "tags": {"owner": "ops", "cost centre": "${42}"}}`)
	for _, place := range places {
		c.put(`{"id": "` + networkID(resourceGroup, place) + `", "properties": {"networkSecurityGroup": {"id": "` + id + `"}}}`)
	}
	return id
}

func fromTo(source, port string) string {
	return fmt.Sprintf(`"sourceAddressPrefix": %q, "destinationPortRange": %q`, source, port)
}

// fillIn writes a decision into each row of a sheet, and returns each row's cells by its rule.
func fillIn(t *testing.T, path string, decisions map[string]string) map[string][]string {
	t.Helper()
	rows, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(readFile(t, path), "\ufeff"))).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	byRule := map[string][]string{}
	for _, row := range rows[1:] {
		rule := row[slices.Index(rows[0], "rule")]
		row[0] = decisions[rule]
		byRule[rule] = row
	}
	var filled strings.Builder
	if err := csv.NewWriter(&filled).WriteAll(rows); err != nil {
		t.Fatal(err)
	}
	writeFile(t, path, filled.String())
	wantEqual(t, len(byRule), len(decisions))
	return byRule
}

func TestTheEstateExampleEndsWithACleanAudit(t *testing.T) {
	t.Parallel()
	c := newCloud(t, armsim.Options{})
	dir := c.copyInto(t.TempDir(), examples+"/estate")
	c.tofu(dir + "/network").apply()
	c.tofu(dir + "/shop").apply()
	c.withPrograms()

	const kubernetes = "k8s-azure-lb_allow_IPv4_556f7044ec033071ec0dfcf7cd85bc93"
	hub := networkID("network-rg", "networkSecurityGroups/hub-nsg")
	c.putStray(hub, "vendor-2019", 300, fromTo("203.0.113.9", "8443"))
	c.putStray(hub, "monitoring", 310, fromTo("192.168.5.4", "9100"))
	web := networkID("shop-rg", "networkSecurityGroups/web-nsg")
	c.putStray(web, "https-copy", 110, fromTo("Internet", "443"))
	c.putStray(web, "partner", 300, fromTo("198.51.100.7", "8443"))
	c.putStray(web, "soc-scanner", 310, fromTo("198.51.100.99", "8080"))
	c.putStray(web, kubernetes, 500, fromTo("Internet", "80"))
	jump := c.portalNSG("jump-rg", "jump-nsg", "virtualNetworks/hub/subnets/jump", "networkInterfaces/jump-vm")
	c.putStray(jump, "Office.SSH", 100, `"sourceAddressPrefixes": ["198.51.100.0/25"], "destinationPortRange": "22", "description": "${x}"`)
	c.putStray(jump, "old-test", 110, fromTo("203.0.113.50", "5000"))
	c.portalNSG("jump-rg", "spare-nsg")
	nodes := c.portalNSG("MC_shop", "aks-agentpool-nsg")
	c.putStray(nodes, kubernetes, 500, fromTo("Internet", "80"))
	c.put(`{"id": "/subscriptions/` + subscriptionID + `/resourceGroups/MC_shop", "managedBy": "/an/aks/cluster"}`)

	// In every hour of two days the partner calls the shop, and the other NSGs see a flow that they decide by default.
	var records []string
	for hour := range 48 {
		at := time.Now().UTC().Add(-time.Duration(hour) * time.Hour)
		for id, flow := range map[string]string{web: "198.51.100.7,10.0.0.4,50000,8443", hub: "10.0.0.5,10.0.0.4,50000,80", jump: "10.0.0.5,10.0.0.4,50000,80"} {
			records = append(records, fmt.Sprintf(`{"time": %q, "category": "FlowLogFlowEvent", "macAddress": "A", "flowRecords":
				{"flows": [{"aclID": %q, "flowGroups": [{"rule": "UserRule_x", "flowTuples": ["%d,%s,6,I,B,NX,0,0,0,0"]}]}]}}`,
				at.Format(time.RFC3339), id, at.UnixMilli(), flow))
		}
	}
	logs := t.TempDir()
	writeFile(t, logs+"/PT1H.json", `{"records": [`+strings.Join(records, ",")+`]}`)
	finish := func(step string) result {
		return c.command(dir, dir+"/finish.sh", step).withEnv("FLOW_LOGS=" + logs).exits(0)
	}

	c.nsgtidy(dir, "audit", "--all", "--terraform", ".", "--recursive").exits(2)
	writes := len(c.writes())
	finish("ask")
	rows := fillIn(t, dir+"/rules.csv", map[string]string{
		"vendor-2019": "delete", "https-copy": "delete", "old-test": "delete",
		"monitoring": "adopt", "partner": "adopt", "Office.SSH": "adopt", "soc-scanner": "keep",
	})
	wantText(t, strings.Join(rows["partner"], " "), "in use")
	applied := finish("apply")

	// The cleanup made the only writes. The last command of the script is the audit, which has passed.
	var written []string
	for _, write := range c.writes()[writes:] {
		written = append(written, write.Method+" "+write.Path[strings.LastIndex(write.Path, "/")+1:])
	}
	slices.Sort(written)
	const deleted = http.MethodDelete + " "
	wantEqual(t, written, []string{deleted + "https-copy", deleted + "old-test", deleted + "vendor-2019"})
	for _, imported := range []int{3, 1, 5} {
		wantText(t, colors.ReplaceAllString(applied.stdout, ""), fmt.Sprintf("%d imported, 0 added, 0 changed, 0 destroyed", imported))
	}
	wantText(t, applied.stderr, "/an/aks/cluster manages")
	wantEqual(t, c.rules(web), []string{"https", kubernetes, "partner", "soc-scanner"})
	if commands := strings.Count(readFile(t, dir+"/finish.sh"), "\tnsgtidy "); commands > 10 {
		t.Errorf("the example takes %d commands", commands)
	}

	legacy := &tofu{cloud: c, program: requireTofu(t), dir: dir + "/legacy"}
	legacy.wantNoChanges()
	legacy.command("fmt", "-check", "-diff").exits(0)
	wantEqual(t, c.nsgtidy(dir, "import", "--all", "--into", "legacy", "--terraform", ".", "--recursive").exits(0).stdout, "")
}
