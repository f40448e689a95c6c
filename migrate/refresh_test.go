package migrate_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate"
)

func TestAnNSGThatARefreshDroppedIsStillLookedFor(t *testing.T) {
	const webHCL = `resource "azurerm_network_security_group" "web" { name = "web" }` + "\n"
	web := stateResource("azurerm_network_security_group", "web",
		fmt.Sprintf(`"id":%q`, strings.Replace(idOf("web").String(), "demo-rg", "web-rg", 1)))
	resourceGroup := fmt.Sprintf(`"id":"/subscriptions/%s/resourceGroups/demo-rg"`, demoID.Subscription)
	inline := fmt.Sprintf(groupBlock, "security_rule {\n"+ruleArguments(officeSSH)+"}")
	standalone := fmt.Sprintf(groupBlock, "") + ruleBlock("r0", officeSSH)
	rulesOnly := strings.Replace(ruleBlock("r0", officeSSH), "azurerm_network_security_group.main.name", `"demo-1a2b3c4d"`, 1)
	const gone = "ssh:missing managed=0 error:group-missing()"
	for _, c := range []struct {
		name, hcl, state string
		isLive           bool
		want             string
	}{
		{name: "inline rules", hcl: webHCL + inline, state: web, want: gone},
		{name: "standalone rules", hcl: webHCL + standalone, state: web, want: gone},
		{name: "the root's only NSG", hcl: inline, state: stateResource("azurerm_resource_group", "rg", resourceGroup), want: gone},
		{name: "rules in another root's NSG", hcl: webHCL + rulesOnly, state: web, isLive: true, want: "ssh:missing managed=0 "},
		{
			name: "rules, and a resource group that is looked up", hcl: rulesOnly, isLive: true,
			state: stateResource("data.azurerm_resource_group", "rg", resourceGroup), want: "ssh:missing managed=0 ",
		},
		{name: "live, and not imported yet", hcl: webHCL + inline, state: web, isLive: true},
		{name: "in another subscription", hcl: webHCL + fmt.Sprintf(groupBlock, "provider = azurerm.hub"), state: web},
		{name: "perhaps switched off", hcl: webHCL + fmt.Sprintf(groupBlock, "count = data.a.b.c"), state: web},
	} {
		onCloud(t, c.name, armsim.Options{}, false, func(t *testing.T, cloud *cloud) {
			cloud.put(strings.Replace(armGroup(idOf("web"), nil), "demo-rg", "web-rg", 1))
			if c.isLive {
				cloud.put(armGroup(idOf("db"), nil))
			}
			hcl := strings.ReplaceAll(c.hcl, demoID.Name, "db")
			result, err := migrate.Audit(t.Context(), migrate.AuditRequest{Request: migrate.Request{
				Sources:     migrate.SourceOptions{Terraform: []string{folderOf(t, hcl, c.state)}},
				Environment: cloud.environment(),
			}})
			noError(t, err)
			got := ""
			for _, g := range result.Groups {
				if g.ID.Name == "db" {
					got = statusLine(g) + " " + findingLine(g, "group-missing") + g.Error
				}
			}
			same(t, "the NSG", got, c.want)
		})
	}
}

func TestANameThatAnotherVarFileGivesIsProtected(t *testing.T) {
	hcl := ruleBlock("r0", webSpec) + ruleBlock("extra", "$each.key 500 allow 80", "for_each = var.extra") +
		`variable "extra" { default = {} }` + "\n" + `variable "nsg" { default = "other" }` + "\n" +
		strings.Replace(ruleBlock("far", "old 600 allow 80"), "azurerm_network_security_group.main.name", "var.nsg", 1)
	dir := rootWith(t, declaring(webSpec), "", hcl)
	noError(t, os.Mkdir(filepath.Join(dir, "env"), 0o700))
	for name, text := range map[string]string{
		"terraform.tfvars":    `nsg = "dev"`,
		"env/prod.tfvars":     "extra = {stray = 1}\nnsg = \"prod\"",
		"env/lab.tfvars.json": `{"extra": {"web-copy": 1}}`,
		"env/broken.tfvars":   "extra = #{EXTRA}#",
	} {
		noError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	g := planFor(t, specs{webSpec, straySpec, webCopy, "old 600 allow 80"}, "legacy=* close=*", dir)
	mentions(t, statusLine(g), "stray:unmanaged", "web-copy:unmanaged", "old:orphan")
	mentions(t, reasonLine(g), "prod.tfvars")
}

func TestAnAssociationThatCannotBeEvaluatedIsNoted(t *testing.T) {
	for arguments, isNoted := range map[string]bool{
		"for_each = data.a.b.ids\nsubnet_id = each.value": true,
		"subnet_id = data.a.b.id":                         true,
		"for_each = var.none\nsubnet_id = each.value":     false,
		fmt.Sprintf("subnet_id = %q", dbSubnetID):         false,
	} {
		dir := networkRoot(t, `variable "none" { default = {} }`+
			fmt.Sprintf("\nresource %q \"x\" {\n%s\nnetwork_security_group_id = %s\n}", associationType, arguments, dbGroupID))
		same(t, arguments, strings.Contains(words(loaded(t, dir).Sources()[0].Notes), "is not checked"), isNoted)
	}
}

func TestNoHintAsksForAPlanThatWasGiven(t *testing.T) {
	values := fmt.Sprintf(`{"id":"%s/securityRules/ssh",%s}`, demoID, spell(tfRuleFields, openSSH))
	plan := tempFile(t, fmt.Sprintf(`{"format_version":"1.2","resource_changes":[{"mode":"managed",
		"address":"azurerm_network_security_rule.r0","type":"azurerm_network_security_rule","name":"r0",
		"change":{"actions":["no-op"],"before":%s,"after":%[1]s}}]}`, values))
	state := declaring(openSSH)
	state.mirror = specs{openSSH, webSpec}
	for _, c := range []struct{ name, inline, hcl string }{
		{name: "a value", hcl: ruleBlock("r0", "ssh 300 allow 22 from=$data.a.b.c")},
		{name: "a name", hcl: ruleBlock("r0", openSSH) + ruleBlock("new", "$data.a.b.c 500 allow 80")},
		{name: "inline names", inline: dynamicBlock("data.a.b.c", "$security_rule.value 100 allow 443"), hcl: ruleBlock("r0", openSSH)},
	} {
		folder := rootWith(t, state, c.inline, c.hcl)
		asksForPlan := func(sources ...string) bool {
			text := prose(planFor(t, specs{openSSH, webSpec, straySpec}, "prune", sources...))
			return strings.Contains(strings.ToLower(text), "pass a plan")
		}
		same(t, c.name+", without a plan", asksForPlan(folder), true)
		same(t, c.name+", with a plan", asksForPlan(folder, plan), false)
	}
}
