package e2e

import (
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate/tooltest"
)

// rewriteAdopt has groups in the root module, and in modules with and without outputs.
const rewriteAdopt = moduleRoot + "/migrate/internal/rewrite/testdata/adopt"

// download moves a module of the configuration elsewhere, so that init installs it as it would a registry's.
func (tf *tofu) download(module string) {
	t := tf.cloud.t
	t.Helper()
	elsewhere := t.TempDir() + "/" + module
	if err := os.Rename(tf.dir+"/"+module, elsewhere); err != nil {
		t.Fatal(err)
	}
	tf.replace(`"./`+module+`"`, `"file://`+elsewhere+`"`)
	tf.batch("init").exits(0)
}

// replace edits main.tf.
func (tf *tofu) replace(old, text string) {
	t := tf.cloud.t
	t.Helper()
	hcl := readFile(t, tf.dir+"/main.tf")
	wantText(t, hcl, old)
	tf.configure(strings.Replace(hcl, old, text, 1))
}

func (tf *tofu) use(workspace string) {
	tf.cloud.t.Helper()
	tf.command("workspace", "select", "-or-create", workspace).exits(0)
}

func TestMigrateAdoptsOnlyWhereTheRuleIsLive(t *testing.T) {
	t.Parallel()
	c := newCloud(t, armsim.Options{})
	tf := c.tofuCopy(rewriteAdopt)
	tf.download("outputs")
	for _, workspace := range []string{"second", "default"} {
		tf.use(workspace)
		tf.apply()
	}

	const external = "k8s-azure-lb_allow_IPv4_556f7044ec033071ec0dfcf7cd85bc93"
	one := demoRGGroup("default-one")
	c.putStray(one, "Office.SSH", 300, strayMatch+`, "description": "${file(\"x\")} $${a} %{ if true } \\ \"é\" ##vso[a]\n"`)
	c.putStray(one, "office-ssh", 301, `"sourceAddressPrefixes": ["192.0.2.0/25"], "destinationPortRanges": ["22", "8000-8080"]`)
	c.putStray(one, external, 500, strayMatch)
	for _, group := range []string{"default-many-1", "default-outputs", "default-b-silent", "default-late-silent", "second-outputs"} {
		c.putStray(demoRGGroup(group), "vpn", 300, strayMatch)
	}
	live := c.liveRules()

	r := tf.rewrite("--adopt", "*")
	wantText(t, r.stderr, "Wrote nsgtidy_adopted.tf, nsgtidy_imports.tf, silent/nsgtidy_adopted.tf.")
	tf.wantOnlyImports(6, 0)
	c.wantManaged(tf.dir, 6, external)

	// The other workspace gains nothing, not even the rule that it has by the same name, until it adopts that.
	tf.use("second")
	tf.wantNoChanges()
	tf.rewrite("--adopt", "*")
	tf.wantOnlyImports(1, 0)
	tf.use("default")
	tf.wantNoChanges()

	tf.use("fresh")
	tf.apply()
	wantEqual(t, c.liveRules(), live)
}

func TestAdoptedRulesReturnWithAReplacedNSG(t *testing.T) {
	tooltest.Long(t)
	t.Parallel()
	c := newCloud(t, armsim.Options{})
	tf := c.tofuCopy(rewriteAdopt)
	header, _, _ := strings.Cut(readFile(t, tf.dir+"/main.tf"), "locals {")
	const calls = `module "web" {
  source   = "./silent"
  for_each = toset(["a"])
  prefix   = each.key
}
`
	tf.configure(header + calls)
	local := readFile(t, tf.dir+"/silent/main.tf")
	tf.download("silent")
	tf.apply()
	c.putStray(demoRGGroup("a-silent"), "vpn", 300, strayMatch)
	live := slices.Sorted(maps.Keys(c.liveRules()))

	// The module has no outputs, so it must be copied before it can get one.
	refused := c.nsgtidy(tf.dir, "migrate", "--adopt", "vpn", "--write").exits(1)
	wantText(t, strings.Join(strings.Fields(refused.stderr), " "), "has no output", "copy the module into this repository")
	if err := os.Mkdir(tf.dir+"/silent", 0o700); err != nil {
		t.Fatal(err)
	}
	writeFile(t, tf.dir+"/silent/main.tf", local)
	tf.configure(header + calls)
	tf.batch("init").exits(0)
	tf.rewrite("--adopt", "vpn")
	tf.wantOnlyImports(1, 0)
	if err := os.Remove(tf.dir + "/nsgtidy_imports.tf"); err != nil {
		t.Fatal(err)
	}

	replaced := tf.apply(`-replace=module.web["a"].azurerm_network_security_group.this`)
	wantText(t, replaced.stdout, "2 added, 0 changed, 2 destroyed")
	wantEqual(t, slices.Sorted(maps.Keys(c.liveRules())), live)
	tf.wantNoChanges()
}

func TestMigrateAdoptsNothingWhileAGroupCannotBeRead(t *testing.T) {
	t.Parallel()
	c := newCloud(t, armsim.Options{})
	dir := c.workspace("upgraded")
	// The folder's state gets a second group, which is live too.
	other := c.copyGroup("upgraded", subscriptionID, "other-rg", "demo-1a2b3c4d")
	state := readFile(t, dir+"/terraform.tfstate")
	writeFile(t, dir+"/terraform.tfstate", strings.Replace(state, `"resources":[`, `"resources":[{"mode": "managed",
		"type": "azurerm_network_security_group", "name": "other", "instances": [{"attributes":
		{"id": "`+other+`", "name": "demo-1a2b3c4d", "resource_group_name": "other-rg"}}]},`, 1))
	writeFile(t, dir+"/other.tf", `resource "azurerm_network_security_group" "other" {}`)
	adopt := func() *command { return c.nsgtidy(dir, "migrate", "--adopt", "konnectivity", "--write") }

	c.Intercept(func(r armsim.Request) armsim.Fault {
		if strings.Contains(r.Path, "other-rg") {
			return armsim.Fault{Status: http.StatusForbidden, Code: "AuthorizationFailed", Message: "no"}
		}
		return armsim.Fault{}
	})
	wantText(t, adopt().exits(1).stderr, "other-rg")
	wantEqual(t, exists(dir+"/nsgtidy_adopted.tf"), false)

	c.Intercept(func(armsim.Request) armsim.Fault { return armsim.Fault{} })
	adopt().exits(0)
	wantText(t, readFile(t, dir+"/nsgtidy_adopted.tf"), "from demo-rg/", "from other-rg/")
}
