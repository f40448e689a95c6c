//go:build unix

package e2e

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate/tooltest"
)

// addUnit adds a Terragrunt unit whose module declares the NSG web.
func (r repository) addUnit(backendBlock string) {
	r.write("module/main.tf", r.data("web/main.tf")+`terraform {
		  required_providers { azurerm = { source = "registry.terraform.io/hashicorp/azurerm" } }
		}`)
	r.write("unit/terragrunt.hcl", `terraform { source = "../module" }`+"\n"+backendBlock)
}

func remoteStateBlock(arguments string) string {
	return `remote_state {
		  generate = { path = "backend.tf", if_exists = "overwrite" }
		  ` + arguments + `
		}`
}

func TestAUnitsOtherWorkspacesAreNamedAndProtect(t *testing.T) {
	bin := filepath.Dir(requireTofu(t))
	tooltest.Installed(t, "bin/terragrunt")
	r := newRepository(t)
	r.env = append(r.env, "PATH="+bin+":/usr/bin:/bin")
	r.addUnit(remoteStateBlock(`backend = "local"
		config = { path = "${get_terragrunt_dir()}/state.json", workspace_dir = "${get_terragrunt_dir()}/states" }`))
	r.write("unit/state.json", r.data("web/terraform.tfstate"))
	r.write("unit/states/blue/terraform.tfstate", r.data("vpn/terraform.tfstate"))

	done := r.in(".", "clean --yes --terraform unit"+pruneAll).exits(0)
	wantText(t, done.stdout, "unit has other workspaces, which were not audited: blue.")
	r.wantRules("office-vpn", "web")
}

func TestAUnitsAzurermStatesAreReadWithoutInit(t *testing.T) {
	terragrunt := tooltest.Installed(t, "bin/terragrunt")
	const settings = `
		storage_account_name = "` + stateAccount + `"
		container_name       = "tfstate"
		key                  = "web"
	`
	for name, backendBlock := range map[string]string{
		"remote_state": remoteStateBlock(`backend = "azurerm"` + "\nconfig = {" + settings + "}"),
		"generate": `generate "backend" {
			  path      = "backend.tf"
			  if_exists = "overwrite"
			  contents  = <<-EOF
			    terraform {
			      backend "azurerm" {` + settings + `}
			    }
			  EOF
			}`,
	} {
		t.Run(name, func(t *testing.T) {
			b := newBackendRepository(t)
			b.env = append(b.env, "PATH="+filepath.Dir(terragrunt)+":/usr/bin:/bin")
			b.addUnit(backendBlock)
			b.putBlob("web", b.data("web/terraform.tfstate"))
			b.putBlob("webenv:blue", b.data("vpn/terraform.tfstate"))

			done := b.in(".", "clean --yes --terraform unit"+pruneAll).exits(0)
			wantText(t, done.stdout, "unit has other workspaces, which were not audited: blue.")
			b.wantRules("office-vpn", "web")

			b.addUnit(strings.Replace(backendBlock, `"web"`, `"wrong"`, 1))
			wantText(t, b.in(".", "audit --terraform unit").exits(1).stderr, `no blob with the key "wrong"`)
			methods := b.takeMethods()
			delete(methods, http.MethodGet)
			wantEqual(t, methods, map[string]int{})
			initialised, _ := filepath.Glob(b.dir + "/unit/.terragrunt-cache/*/*/.terraform")
			wantEqual(t, len(initialised), 0)
		})
	}
}
