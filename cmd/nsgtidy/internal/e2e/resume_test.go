//go:build unix

package e2e

import (
	"os"
	"slices"
	"testing"
)

func importOf(id string) string {
	return "import {\n  to = azurerm_network_security_rule.new\n  id = " + id + "\n}\n"
}

func TestASavedPlanReadsItsSourcesAgain(t *testing.T) {
	for name, c := range map[string]struct {
		hcl  string
		code int
	}{
		"an orphan is imported":    {hcl: importOf(`"` + webGroupID + `/securityRules/office-vpn"`), code: 3},
		"any rule may be imported": {hcl: importOf("data.external.x.result.id"), code: 3},
		"another rule is imported": {hcl: importOf(`"` + webGroupID + `/securityRules/bastion"`), code: 0},
		"the state has moved away": {hcl: remoteBackend, code: 0},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRepository(t)
			r.addRoots("web")
			r.in(".", "clean --dry-run --terraform stacks/web --save-plan plan.json"+pruneAll).exits(0)
			r.write("stacks/web/later.tf", c.hcl)
			r.in(".", "clean --yes --saved-plan plan.json").exits(c.code)
			wantEqual(t, slices.Contains(r.rules(webGroupID), "office-vpn"), c.code != 0)
		})
	}
}

// In this root a refresh has mirrored office-vpn, and only the variables tell that it is not declared.
func TestASavedPlanThatWasMadeWithVariables(t *testing.T) {
	const hcl = `variable "rules" {}
		resource "azurerm_network_security_group" "this" {
			name                = "web"
			resource_group_name = "rg"
			dynamic "security_rule" {
				for_each = var.rules
				content { name = security_rule.key }
			}
		}
		`
	const state = `{"version": 4, "resources": [{"mode": "managed", "type": "azurerm_network_security_group", "name": "this",
		"instances": [{"attributes": {"id": "` + webGroupID + `", "name": "web", "resource_group_name": "rg", "security_rule": [
		{"name": "office-vpn", "priority": 300, "direction": "Inbound", "access": "Allow", "protocol": "Tcp", "source_port_range": "*",
		"destination_port_range": "22", "source_address_prefix": "198.51.100.0/24", "destination_address_prefix": "*"}]}}]}]}`
	const source, apply = " --terraform web --var-file prod.tfvars", "clean --yes --saved-plan plan.json"
	dryRun := func(t *testing.T, more string) repository {
		r := newRepository(t)
		r.write("web/main.tf", hcl+more)
		r.write("web/terraform.tfstate", state)
		r.write("prod.tfvars", "rules = {}")
		r.write(".nsgtidy.yaml", "terraform: web")
		r.in(".", "clean --dry-run --save-plan plan.json --orphan office-* --allow-close *"+source).exits(0)
		return r
	}
	t.Run("needs none to be carried out", func(t *testing.T) {
		r := dryRun(t, "")
		r.in(".", apply).exits(0)
		wantEqual(t, slices.Contains(r.rules(webGroupID), "office-vpn"), false)
	})
	const imports = "import {\nfor_each = var.rules\nto = azurerm_network_security_rule.new[each.key]\nid = each.value\n}\n"
	t.Run("reads them again where an import needs them", func(t *testing.T) {
		r := dryRun(t, imports)
		r.write("prod.tfvars", `rules = { vpn = "`+webGroupID+`/securityRules/office-vpn" }`)
		r.in(".", apply).exits(3)
		r.write("prod.tfvars", "rules = {}")
		r.in(".", apply).exits(0)
	})
	t.Run("asks for them if an import needs them and they are gone", func(t *testing.T) {
		r := dryRun(t, imports)
		if err := os.Remove(r.dir + "/prod.tfvars"); err != nil {
			t.Fatal(err)
		}
		wantText(t, r.in(".", apply+" -o json").exits(3).stdout, "add that and its --terraform")
		r.write("prod.tfvars", "rules = {}")
		r.in(".", apply+source).exits(0)
	})
}
