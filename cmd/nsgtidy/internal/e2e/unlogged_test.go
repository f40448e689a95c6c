package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestUsageIsUnknownForAServiceEndpoint(t *testing.T) {
	l := newLoggedCluster(t)
	l.putFlowLog(withAnalytics)
	l.inWorkspace()
	const rule = `{"name":%q,"properties":{"priority":%d,"direction":"Outbound","access":%q,"protocol":"Tcp",
		"sourceAddressPrefix":"*","sourcePortRange":"*","destinationAddressPrefix":%q,"destinationPortRange":"443"}}`
	l.put(fmt.Sprintf(`{"id":%q,"location":"westeurope","properties":{"subnets":[{"id":"%s/subnets/nodes"}],
		"securityRules":[%s,%s]}}`, demoGroupID, demoNetworkID,
		fmt.Sprintf(rule, "to-storage", 100, "Allow", "Storage.WestEurope"), fmt.Sprintf(rule, "wall", 200, "Deny", "*")))
	putEndpoint := func(service string) {
		l.putResource(demoNetworkID, fmt.Sprintf(`"properties":{"subnets":[{"id":"%s/subnets/nodes",
			"properties":{"serviceEndpoints":[{"service":%q}]}}]}`, demoNetworkID, service))
	}
	clean := append(strings.Fields("clean --orphan to-storage --allow-close to-storage --usage --yes --ids"), demoGroupID)
	dir := t.TempDir()

	putEndpoint("Microsoft.Storage")
	wantText(t, l.nsgtidy(dir, clean...).exits(3).stdout, "usage-unknown", "service endpoint for Storage")
	l.wantNoWrite()

	putEndpoint("Microsoft.Sql")
	l.nsgtidy(dir, clean...).exits(0)
}

func TestReviewSaysThatFlowLogsMissICMP(t *testing.T) {
	l := newLoggedCluster(t)
	writeFile(t, l.dir+"/log.json", recordsOf(harmlessFlows[0]))
	rule := func(access, protocol string) string {
		return fmt.Sprintf(`{"name":"r","priority":100,"direction":"Inbound","access":%q,"protocol":%q,"source_port_range":"*",
			"source_address_prefix":"198.51.100.9","destination_address_prefix":"*","destination_port_range":"*"}`, access, protocol)
	}
	for _, c := range []struct {
		name, before, after string
		wantNote            bool
	}{
		{name: "an allow rule for ICMP goes", before: rule("Allow", "Icmp"), wantNote: true},
		{name: "a deny rule for ICMP comes", after: rule("Deny", "Icmp"), wantNote: true},
		{name: "an allow rule for TCP goes", before: rule("Allow", "Tcp")},
	} {
		const values = `{"id":%q,"name":"demo","resource_group_name":"demo-rg","security_rule":[%s]}`
		writeFile(t, l.dir+"/plan.json", fmt.Sprintf(`{"format_version":"1.2","resource_changes":[{"mode":"managed","name":"a",
			"address":"azurerm_network_security_group.a","type":"azurerm_network_security_group",
			"change":{"actions":["update"],"before":%s,"after":%s}}]}`,
			fmt.Sprintf(values, demoGroupID, c.before), fmt.Sprintf(values, demoGroupID, c.after)))
		report := l.nsgtidy(l.dir, "review", "plan.json", "--flow-logs", "log.json", "-o", "json").exits(0).stdout
		if strings.Contains(report, "traffic that flow logs miss") != c.wantNote {
			t.Errorf("%s: %s", c.name, report)
		}
	}
}
