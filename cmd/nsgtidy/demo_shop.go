package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var demoNSG = nsg.ID{Subscription: "00000000-0000-0000-0000-000000000001", ResourceGroup: "shop-rg", Name: "shop-web"}

// demoRule is an inbound TCP rule from any address.
type demoRule struct {
	name     string
	priority int
	access   nsg.Access
	port     int
}

var (
	demoInlineRules = []demoRule{
		{name: "allow-https", priority: 100, access: nsg.Allow, port: 443},
		{name: "allow-api", priority: 102, access: nsg.Allow, port: 8443},
	}
	demoStandaloneRule = demoRule{name: "https", priority: 110, access: nsg.Allow, port: 443}
	demoPartnerRule    = demoRule{name: "partner-https", priority: 120, access: nsg.Allow, port: 443}
	demoBlockingRule   = demoRule{name: "block-https", priority: 105, access: nsg.Deny, port: 443}
)

// demoLiveNSG returns the NSG in Azure's form, with any further rules.
func demoLiveNSG(more ...demoRule) []byte {
	const rule = `{"name": %q, "properties": {"priority": %d, "access": %q, "destinationPortRange": "%d",
		"direction": "Inbound", "protocol": "Tcp",
		"sourceAddressPrefix": "*", "sourcePortRange": "*", "destinationAddressPrefix": "*"}}`
	const group = `{"id": %q, "location": "westeurope",
		"properties": {"securityRules": [%s], "subnets": [{"id": %q}]}}`
	var rules []string
	for _, r := range slices.Concat(demoInlineRules, []demoRule{demoStandaloneRule, demoPartnerRule}, more) {
		rules = append(rules, fmt.Sprintf(rule, r.name, r.priority, r.access, r.port))
	}
	subnet := strings.Replace(demoNSG.String(), "networkSecurityGroups/shop-web", "virtualNetworks/shop/subnets/web", 1)
	return fmt.Appendf(nil, group, demoNSG, strings.Join(rules, ","), subnet)
}

// arguments returns the rule's members in Terraform's JSON syntax, which a state has too.
func (r demoRule) arguments() string {
	return fmt.Sprintf(`"name": %q, "priority": %d, "access": %q, "destination_port_range": "%d",
		"direction": "Inbound", "protocol": "Tcp", "source_address_prefix": "*", "source_port_range": "*",
		"destination_address_prefix": "*"`, r.name, r.priority, r.access, r.port)
}

// writeDemoCode fills the working folder with the shop's Terraform code and state. If git
// is installed, two commits show that the code once had inline rules.
func writeDemoCode(ctx context.Context) (hasHistory bool, err error) {
	const code = `{"resource": {"azurerm_network_security_group": {"web":
		{"name": "shop-web", "resource_group_name": "shop-rg"%s}}%s}}`
	const state = `{"version": 4, "resources": [
		{"mode": "managed", "type": "azurerm_network_security_group", "name": "web",
			"instances": [{"attributes": {"id": %q}}]},
		{"mode": "managed", "type": "azurerm_network_security_rule", "name": "https",
			"instances": [{"attributes": {"id": "%[1]s/securityRules/https", %s}}]}]}`
	before := fmt.Sprintf(code,
		`, "security_rule": [{`+demoInlineRules[0].arguments()+`}, {`+demoInlineRules[1].arguments()+`}]`, "")
	today := fmt.Sprintf(code, "", `, "azurerm_network_security_rule": {"https": {"resource_group_name": "shop-rg",
		"network_security_group_name": "shop-web", `+demoStandaloneRule.arguments()+`}}`)
	err = errors.Join(
		os.WriteFile("main.tf.json", []byte(today), 0o600),
		os.WriteFile("terraform.tfstate", fmt.Appendf(nil, state, demoNSG, demoStandaloneRule.arguments()), 0o600))
	if err != nil {
		return false, err
	}

	// Unlike git commit, fast-import needs no identity and runs no commit hook.
	const commit = "commit refs/heads/main\ncommitter Demo <demo@example.com> %d +0000\ndata <<END\n%s\nEND\n" +
		"M 644 inline main.tf.json\ndata <<END\n%s\nEND\n"
	upgrade := time.Date(2025, time.November, 4, 12, 0, 0, 0, time.UTC)
	commits := fmt.Sprintf(commit, upgrade.AddDate(0, -8, 0).Unix(), "Add the web NSG", before) +
		fmt.Sprintf(commit, upgrade.Unix(), "Make the rules standalone", today)
	git := func(args ...string) bool {
		cmd := exec.CommandContext(ctx, "git", args...)
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
		cmd.Stdin = strings.NewReader(commits)
		return cmd.Run() == nil
	}
	return git("init", "--initial-branch=main") && git("fast-import"), nil
}

// demoFlowLog is one machine's log of the week before now. Every hour a customer calls port 443.
func demoFlowLog(now time.Time) []byte {
	const record = `{"time": %q, "category": "FlowLogFlowEvent", "flowLogVersion": 4, "macAddress": "000D3A000001",
		"flowRecords": {"flows": [{"aclID": %q, "flowGroups": [{"rule": "UserRule_allow-https",
			"flowTuples": ["%d,198.51.100.10,10.9.0.4,50000,443,6,I,E,NX,9,900,9,42000"]}]}]}}`
	var records []string
	for hoursAgo := 7 * 24; hoursAgo > 0; hoursAgo-- {
		at := now.UTC().Add(-time.Duration(hoursAgo) * time.Hour)
		records = append(records, fmt.Sprintf(record, at.Format(time.RFC3339), demoNSG, at.UnixMilli()))
	}
	return fmt.Appendf(nil, `{"records": [%s]}`, strings.Join(records, ","))
}
