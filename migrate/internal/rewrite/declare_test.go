package rewrite

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

const network = "/subscriptions/0001/resourceGroups/rg/providers/Microsoft.Network"

func liveNSG(subscription, resourceGroup, name string) nsg.Group {
	return nsg.Group{ID: nsg.ID{Subscription: subscription, ResourceGroup: resourceGroup, Name: name}, Location: "westeurope"}
}

// importInto writes an import that must refuse nothing, and returns each new or changed file's text by its name.
func importInto(t *testing.T, dir string, opts ImportOptions) (files map[string]string, r *Result) {
	t.Helper()
	r, err := Import(t.Context(), dir, opts)
	must(t, err)
	wantText(t, findings(r), "!cannot-import")
	must(t, r.Files.Write())
	files = map[string]string{}
	for _, f := range r.Files {
		text := read(t, f.Path)
		if formatted := string(hclwrite.Format([]byte(text))); f.isNew && formatted != text {
			t.Errorf("not formatted:\n%s", text)
		}
		files[filepath.Base(f.Path)] = text
	}
	return files, r
}

func jumpNSG(t *testing.T) nsg.Group {
	t.Helper()
	rule, err := nsg.ParseRule([]byte(`{"name": "AllowSSH", "properties": {"priority": 300, "direction": "inbound", "access": "allow",
		"protocol": "TCP", "description": "${file(\"x\")}", "sourceAddressPrefixes": ["198.51.100.7/32"], "sourcePortRange": "*",
		"destinationApplicationSecurityGroups": [{"id": "` + network + `/applicationSecurityGroups/jump"}],
		"destinationPortRange": "22", "destinationPortRanges": []}}`))
	must(t, err)
	g := liveNSG("0001", "rg", "Jump-NSG")
	g.Rules = []nsg.Rule{rule}
	g.Tags = map[string]string{"owner": "%{ if }", "cost centre": "42", "for": ""}
	g.Subnets = []string{"/subscriptions/0001/resourcegroups/RG/providers/microsoft.network/virtualNetworks/hub/subnets/jump"}
	g.Interfaces = []string{
		network + "/networkInterfaces/vm-1",
		"/subscriptions/0001/resourceGroups/rg/providers/Microsoft.Compute/virtualMachineScaleSets/s/virtualMachines/0/networkInterfaces/n",
	}
	return g
}

func TestImportIntoANewFolder(t *testing.T) {
	group := jumpNSG(t)
	golden, err := filepath.Abs("testdata/import.diff")
	must(t, err)
	t.Chdir(t.TempDir())
	_, r := importInto(t, "legacy", ImportOptions{NSGs: []nsg.Group{group}})
	got, _ := r.Files.Diff()
	if *update {
		put(t, golden, got)
	}
	if diff := cmp.Diff(read(t, golden), got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	wantText(t, findings(r), "left-out", "virtualMachineScaleSets/s")
}

func TestImportRefersToTheFoldersResources(t *testing.T) {
	const resources = `
provider "azurerm" {}
resource "azurerm_resource_group" "main" { name = "rg" }
resource "azurerm_virtual_network" "hub" { name = "hub" }
resource "azurerm_subnet" "each" {
  for_each             = toset(["jump", "other"])
  name                 = each.key
  resource_group_name  = azurerm_resource_group.main.name
  virtual_network_name = azurerm_virtual_network.hub.name
}
resource "azurerm_network_interface" "vm" {
  name                = "vm-1"
  resource_group_name = "rg"
}
resource "azurerm_application_security_group" "jump" {
  name                = "jump"
  resource_group_name = "rg"
}
`
	opts := ImportOptions{NSGs: []nsg.Group{jumpNSG(t)}}
	files, _ := importInto(t, write(t, resources), opts)
	wantText(t, files["jump-nsg.tf"], "resource_group_name = azurerm_resource_group.main.name", `subnet_id = azurerm_subnet.each["jump"].id`,
		"network_interface_id = azurerm_network_interface.vm.id", "[azurerm_application_security_group.jump.id]", "!/subscriptions/")
	wantText(t, files[ImportFile], `id = azurerm_subnet.each["jump"].id`, `id = "${azurerm_network_interface.vm.id}|/subscriptions/0001/`)

	// The provider would replace an NSG whose resource group is spelled in another case.
	files, _ = importInto(t, write(t, strings.ReplaceAll(resources, `"rg"`, `"RG"`)), opts)
	wantText(t, files["jump-nsg.tf"], `resource_group_name = "rg"`, "!azurerm_application_security_group.")

	opts.Subscriptions = []string{"0002"}
	files, _ = importInto(t, write(t, resources), opts)
	wantText(t, files["jump-nsg.tf"], "!azurerm_resource_group.", "!azurerm_subnet.")
}

func TestImportGivesEachSubscriptionAProvider(t *testing.T) {
	one := []nsg.Group{liveNSG("0001", "rg", "a")}
	two := []nsg.Group{liveNSG("0001", "rg", "a"), liveNSG("0002", "rg", "b")}
	const alias = "provider = azurerm.subscription_0001"
	for name, tc := range map[string]struct {
		code string
		opts ImportOptions
		want []string
	}{
		"the default provider":       {code: `provider "azurerm" {}`, opts: ImportOptions{NSGs: one}, want: []string{"!provider"}},
		"it names this subscription": {code: fixedProvider, opts: ImportOptions{NSGs: one}, want: []string{"!provider"}},
		"it names another":           {code: `provider "azurerm" { subscription_id = "0003" }`, opts: ImportOptions{NSGs: one}, want: []string{alias}},
		"the state is in another":    {code: `provider "azurerm" {}`, opts: ImportOptions{NSGs: one, Subscriptions: []string{"0003"}}, want: []string{alias}},
		"it may be either":           {code: `provider "azurerm" {}`, opts: ImportOptions{NSGs: two}, want: []string{alias, `alias = "subscription_0002"`}},
		"an alias names it": {
			code: "provider \"azurerm\" {\nalias = \"hub\"\nsubscription_id = \"0001\"\n}", opts: ImportOptions{NSGs: one},
			want: []string{"provider = azurerm.hub", "!features"},
		},
		"none yet": {opts: ImportOptions{NSGs: two}, want: []string{"!" + alias, `{ subscription_id = "0001"`, "provider = azurerm.subscription_0002"}},
	} {
		t.Run(name, func(t *testing.T) {
			files, _ := importInto(t, write(t, tc.code), tc.opts)
			wantText(t, files["nsg-a.tf"]+files["nsg-b.tf"]+files[providersFile], tc.want...)
		})
	}
}

func TestImportFindsFreeNames(t *testing.T) {
	dir := write(t, fixedProvider+`resource "azurerm_network_security_group" "db" {}`+"\n-- nsg-app.tf --\n")
	var opts ImportOptions
	for _, id := range []string{"dev/web", "prod/web", "rg/db", "rg/app", "rg/1st", "rg/web_override"} {
		resourceGroup, name, _ := strings.Cut(id, "/")
		opts.NSGs = append(opts.NSGs, liveNSG("0001", resourceGroup, name))
	}
	files, _ := importInto(t, dir, opts)
	for file, label := range map[string]string{
		"nsg-dev-web.tf": "dev_web", "nsg-prod-web.tf": "prod_web", "nsg-db-2.tf": "db_2", "nsg-app_2.tf": "app",
		"nsg-1st.tf": "nsg_1st", "nsg-web-override.tf": "web_override",
	} {
		wantText(t, files[file], `"azurerm_network_security_group" "`+label+`"`)
	}
}

func TestImportRefusesAnNSGWithoutItsLocation(t *testing.T) {
	g := jumpNSG(t)
	g.Location = ""
	dir := filepath.Join(t.TempDir(), "new")
	r, err := Import(t.Context(), dir, ImportOptions{NSGs: []nsg.Group{g}})
	must(t, err)
	wantText(t, findings(r), "cannot-import", "its location is not known")
	if _, err := os.Stat(dir); err == nil || len(r.Files) > 0 {
		t.Errorf("got %d files, and the folder is there: %t", len(r.Files), err == nil)
	}
}
