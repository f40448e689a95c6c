package rewrite

import (
	"strings"
	"testing"
)

// exported is in the shape of Azure's Terraform export: one rule both inline and as a resource.
const exported = `
variable "nsg" { default = "g" }
resource "azurerm_resource_group" "rg" { name = "rg" }
resource "azurerm_network_security_group" "g" {
  name                = "g"
  resource_group_name = azurerm_resource_group.rg.name
  security_rule = [
    { name = "ssh", priority = 300, description = "", source_port_range = "", source_port_ranges = ["1", "2"] },
    { name = "web", priority = 400 },
  ]
}
resource "azurerm_network_security_rule" "copy" {
  resource_group_name         = "rg"
  network_security_group_name = "g"
  name                        = "ssh"
  priority                    = "300"
  source_port_ranges          = [2, 1]
}
`

func TestAnInlineCopyOfAResourceIsDropped(t *testing.T) {
	dir := write(t, exported)
	wantText(t, findings(migrate(t, dir, Options{})), "inline-copy-removed", "azurerm_network_security_rule.copy")
	wantText(t, read(t, dir, "main.tf")+read(t, dir, ImportFile), "!security_rule =", "!g_ssh", `"g_web"`,
		`network_security_group_name = basename(azurerm_network_security_group.g.id) name = "ssh"`)
}

func TestAResourceWithAnInlineRulesName(t *testing.T) {
	const nsgName = `network_security_group_name = "g"`
	for name, tc := range map[string]struct {
		old, new  string
		isRefused bool
	}{
		"another priority":               {old: `"300"`, new: "301", isRefused: true},
		"a value that may differ":        {old: `"300"`, new: "var.priority", isRefused: true},
		"a further field":                {old: "[2, 1]", new: "[2, 1]\ndescription = \"x\"", isRefused: true},
		"the NSG's name in another case": {old: nsgName, new: `network_security_group_name = "G"`, isRefused: true},
		"the NSG's name by default only": {old: nsgName, new: "network_security_group_name = var.nsg", isRefused: true},
		"another NSG":                    {old: nsgName, new: `network_security_group_name = "h"`},
		"another resource group":         {old: `resource_group_name         = "rg"`, new: `resource_group_name = "other"`},
		"another provider":               {old: nsgName, new: nsgName + "\nprovider = azurerm.other"},
		"no instance":                    {old: nsgName, new: nsgName + "\ncount = 0"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := write(t, strings.Replace(exported, tc.old, tc.new, 1))
			if tc.isRefused {
				wantRefusal(t, dir, Options{}, `its rule "ssh" is also declared by azurerm_network_security_rule.copy`)
				return
			}
			migrate(t, dir, Options{})
			wantText(t, read(t, dir, "main.tf"), `"g_ssh"`)
		})
	}
}
