package rewrite

import (
	"regexp"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"pgregory.net/rapid"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

const groupAddress = "azurerm_network_security_group.g"

// fixedProvider leaves the NSG's name as all that a condition has to test.
const fixedProvider = "provider \"azurerm\" { subscription_id = \"0001\" }\n"

// adopting asks for one rule of the group rg/NAME.
func adopting(t *testing.T, address, group, rule string, pending ...Pending) Options {
	t.Helper()
	r, err := nsg.ParseRule([]byte(`{"name": "` + rule + `", "priority": 300, "direction": "inbound", "access": "allow", "protocol": "TCP",
		"sourceAddressPrefix": null, "sourceApplicationSecurityGroups": [{"id": "/asg"}], "sourcePortRange": "0-65535",
		"destinationAddressPrefixes": ["10.0.0.1/32"], "destinationPortRange": "22", "destinationPortRanges": []}`))
	must(t, err)
	id := nsg.ID{Subscription: "0001", ResourceGroup: "rg", Name: group}
	return Options{Adopt: []Adoption{{Group: id, Address: address, Rules: []nsg.Rule{r}, Pending: pending}}}
}

// named returns the group "g" in the resource group "rg", with its name and more arguments.
func named(name string) string {
	return "resource \"azurerm_network_security_group\" \"g\" {\nresource_group_name = \"rg\"\nname = " + name + "\n}\n"
}

// call returns a call of ./net, and starts that module's file.
func call(arguments string) string {
	return "module \"x\" {\nsource = \"./net\"\n" + arguments + "\n}\n-- net/main.tf --\nvariable \"name\" {}\n"
}

func output(name, value string) string { return "output \"" + name + "\" { value = " + value + " }\n" }

func TestAdoptKeepsAzuresSpelling(t *testing.T) {
	dir := write(t, nsgBlock("")+fixedProvider)
	migrate(t, dir, adopting(t, groupAddress, "g", "ssh"))
	wantText(t, read(t, dir, adoptedFile), "!count", `name = "ssh" priority = 300 direction = "Inbound" access = "Allow" protocol = "Tcp"
		source_application_security_group_ids = ["/asg"] source_port_range = "0-65535"
		destination_address_prefixes = ["10.0.0.1/32"] destination_port_range = "22" }`)
}

func TestAdoptNamesTheGroupFromTheRoot(t *testing.T) {
	const inModule = "module.x." + groupAddress
	const random = "resource \"random_id\" \"r\" {}\n"
	for name, tc := range map[string]struct {
		files, address string
		want           []string
	}{
		"in the root": {files: named(`"${var.env}-web"`), address: groupAddress, want: []string{
			`has_prod_web = azurerm_network_security_group.g.name == "prod-web" }`, "count = local.has_prod_web ? 1 : 0",
			`id = "${azurerm_network_security_group.g.id}/securityRules/ssh"`, "!depends_on", "!terraform.workspace",
		}},
		"one of a count": {files: named("var.names[count.index]\ncount = var.n"), address: groupAddress + "[1]", want: []string{
			`= var.n > 1 ? azurerm_network_security_group.g[1].name == "prod-web" : false`,
		}},
		"outputs": {files: call("name = var.n") + named("var.name") + output("id", groupAddress+".id") + output("n", groupAddress+".name"), address: inModule, want: []string{
			`= module.x.n == "prod-web" }`, `resource_group_name = "rg" network_security_group_name = basename(module.x.id)`,
			`id = "${module.x.id}/securityRules/ssh"`, "!depends_on", "!azurerm_client_config", "!output",
		}},
		"the whole resource as an output": {files: call("name = var.n") + named("var.name") + output("resource", groupAddress), address: inModule, want: []string{
			"= module.x.resource.resource_group_name", `"${module.x.resource.id}/`,
		}},
		"an optional group": {files: call("name = var.n") + named("var.name\ncount = 1") + output("n", "try("+groupAddress+"[0].name, null)"), address: inModule + "[0]", want: []string{
			`= module.x.n == "prod-web" }`,
		}},
		"a map of outputs": {
			files: call("name = var.n") + named("each.value\nfor_each = var.name") + output("names", "{ for k, g in "+groupAddress+" : k => g.name }"), address: inModule + `["a b"]`,
			want: []string{`= try(module.x.names["a b"] == "prod-web", false)`},
		},
		"outputs that only look right": {
			files: call("name = var.n") + named("var.name\nfor_each = var.name") + output("first", "values("+groupAddress+")[0].name") +
				output("all", "values("+groupAddress+")[*].name") + output("lower", "lower("+groupAddress+`["a"].name)`), address: inModule + `["a"]`,
			want: []string{`= try(var.n == "prod-web", false)`, "basename(module.x.nsgtidy_g_a_id)", `value = try(` + groupAddress + `["a"].id, null)`},
		},
		"two modules deep": {
			files: call("name = var.n") + "module \"y\" {\nsource = \"./y\"\nname = var.name\n}\n" + output("up", "module.y.n") +
				"-- net/y/main.tf --\nvariable \"name\" {}\n" + named("var.name") + output("n", groupAddress+".name"),
			address: "module.x.module.y." + groupAddress, want: []string{`= module.x.up == "prod-web" }`, "basename(module.x.nsgtidy_y_g_id)", "value = module.y.nsgtidy_g_id"},
		},
		"no outputs": {files: call(`name = "${var.env}-w"`) + "locals { name = \"${var.name}eb\" }\n" + named("local.name"), address: inModule, want: []string{
			`= "${var.env}-web" == "prod-web" }`, "network_security_group_name = basename(module.x.nsgtidy_g_id)",
			`"${module.x.nsgtidy_g_id}/securityRules/ssh"`, `output "nsgtidy_g_id" { value = ` + groupAddress + ".id }",
		}},
		"through a data source": {
			files: call("name = var.a ? var.b : var.c") + "data \"t\" \"d\" { name = var.name }\n" + named("data.t.d.name"), address: inModule,
			want: []string{`= (var.a ? var.b : var.c) == "prod-web" }`},
		},
		"an instance of a module": {files: call("for_each = toset(var.s)\nname = \"${var.env}-${each.value}\"") + named("var.name"), address: `module.x["web"].` + groupAddress, want: []string{
			`contains(toset(var.s), "web") ? "${var.env}-web" == "prod-web" : false`, `"x_web_ssh"`,
		}},
		"an instance's value": {files: call("for_each = { a = var.n }\nname = each.value") + named("var.name"), address: `module.x["a"].` + groupAddress, want: []string{
			`contains(keys({ a = var.n }), "a") ? { a = var.n }["a"] == "prod-web"`,
		}},
		"a collection of unknown type": {files: call("for_each = var.s\nname = each.key") + named(`"prod-${var.name}"`), address: `module.x["web"].` + groupAddress, want: []string{
			`contains([for key, value in var.s : key], "web") }`,
		}},
		"a name that only the apply tells": {
			files: "variable \"env\" { default = \"prod\" }\nvariable \"stale\" { default = \"dev\" }\n" + call(`name = "${var.env}${var.stale}"`) + random + named(`"${var.name}-${random_id.r.hex}"`), address: inModule,
			want: []string{`= var.env == "prod" && terraform.workspace == "default" }`, "basename(module.x.nsgtidy_g_id)", "may hold elsewhere too"},
		},
		"a default, and a local that is used twice": {
			files: call("name = var.n") + "variable \"tier\" { default = \"web\" }\nlocals { n = var.name }\n" + named(`"${local.n}-${var.tier}-${local.n}"`), address: inModule,
			want: []string{`= "${var.n}-web-${var.n}" == "prod-web" }`},
		},
		"a cycle of locals": {
			files: call("name = var.n") + "locals {\na = local.b\nb = \"${local.a}${var.name}\"\n}\n" + named("local.a"), address: inModule,
			want: []string{`= terraform.workspace == "default" }`},
		},
		"an instance whose key is spelled like an argument": {
			files: call("name = var.n") + "data \"t\" \"d\" {\nfor_each = var.all\nname = var.name\n}\n" + named(`data.t.d["name"].other`), address: inModule,
			want: []string{`= terraform.workspace == "default" }`},
		},
		"an optional attribute": {
			files: call("name = var.n\no = {}") + "variable \"o\" { type = object({ n = optional(string, \"x\") }) }\n" + named(`"${var.name}${var.o.n}"`), address: inModule,
			want: []string{`= terraform.workspace == "default" }`},
		},
		"a default in place of null": {
			files: call("name = var.n\np = var.p") + "variable \"p\" {\ndefault = \"x\"\nnullable = false\n}\n" + named("var.p"), address: inModule,
			want: []string{`= terraform.workspace == "default" }`},
		},
		"a text that cannot be null": {
			files: call("name = var.n\np = \"${var.p}-web\"") + "variable \"p\" {\ndefault = \"x\"\nnullable = false\n}\n" + named("var.p"), address: inModule,
			want: []string{`= "${var.p}-web" == "prod-web" }`},
		},
		"a set that becomes a list": {
			files: "variable \"l\" { type = set(string) }\n" + call("name = var.n\nl = var.l") + "variable \"l\" { type = list(string) }\n" + named("var.l[1]"), address: inModule,
			want: []string{`= terraform.workspace == "default" }`},
		},
		"a list that stays one": {
			files: "variable \"l\" { type = list(string) }\n" + call("name = var.n\nl = var.l") + "variable \"l\" { type = list(string) }\n" + named("var.l[1]"), address: inModule,
			want: []string{`= var.l[1] == "prod-web" }`},
		},
		"a sensitive name": {files: "variable \"n\" { sensitive = true }\n" + named("var.n"), address: groupAddress, want: []string{`= terraform.workspace == "default" }`}},
		"an aliased provider": {files: call("name = var.n\nproviders = { azurerm.inner = azurerm.hub }") + named("var.name\nprovider = azurerm.inner"), address: inModule, want: []string{
			"? 1 : 0 provider = azurerm.hub", `"nsgtidy_hub" { provider = azurerm.hub }`, "lower(data.azurerm_client_config.nsgtidy_hub.subscription_id)",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			dir := write(t, fixedProvider+tc.files)
			r := migrate(t, dir, adopting(t, tc.address, "prod-web", "ssh"))
			text := findings(r)
			for _, f := range r.Files {
				text += read(t, f.Path)
				if !f.isNew {
					t.Errorf("%s was edited", f.Path)
				}
			}
			wantText(t, text, tc.want...)
		})
	}
}

// Environments often share every name, and differ only in their subscription.
func TestAdoptTestsTheSubscriptionUnlessTheProviderFixesIt(t *testing.T) {
	const condition = `has_g = lower(data.azurerm_client_config.nsgtidy.subscription_id) == "0001" }`
	for provider, want := range map[string]string{
		"": condition,
		`provider "azurerm" { subscription_id = var.subscription }`:                condition,
		"provider \"azurerm\" {\nalias = \"other\"\nsubscription_id = \"0001\"\n}": condition,
		fixedProvider: "!count",
	} {
		dir := write(t, nsgBlock("")+provider+"\n")
		migrate(t, dir, adopting(t, groupAddress, "g", "ssh"))
		wantText(t, read(t, dir, adoptedFile), want)
	}
}

func TestAdoptOneNameForTwoGroups(t *testing.T) {
	dir := write(t, named("var.name"))
	migrate(t, dir, adopting(t, groupAddress, "a", "ssh"))
	migrate(t, dir, adopting(t, groupAddress, "b", "ssh", Pending{Name: "ssh", Origin: nsg.Origin{Address: "azurerm_network_security_rule.g_ssh[0]"}}))
	wantText(t, read(t, dir, adoptedFile), "count = local.has_a", "count = local.has_b", `data "azurerm_client_config" "nsgtidy" {}`, "!nsgtidy_2")
}

func TestAdoptDeclaresNoRuleTwice(t *testing.T) {
	dir, origin := write(t, nsgBlock("")), nsg.Origin{Address: "azurerm_network_security_rule.r"}
	r := run(t, dir, adopting(t, groupAddress, "g", "SSH", Pending{Name: "ssh", Origin: origin}))
	if wantText(t, findings(r), "not-adopted"); len(r.Files) > 0 {
		t.Errorf("adopted %v", r.Groups)
	}
	wantRefusal(t, dir, adopting(t, groupAddress, "g", "ssh", Pending{Name: "", Origin: origin}), "is not applied yet")
	migrate(t, dir, adopting(t, groupAddress, "g", "ssh", Pending{Name: "other", Origin: origin}))
	wantText(t, read(t, dir, adoptedFile), `name = "ssh"`)
}

func TestAdoptIntoADownloadedModule(t *testing.T) {
	opts := adopting(t, "module.m."+groupAddress, "g", "ssh")
	module := downloaded + "variable \"rules\" { default = [] }\n" + nsgBlock(dynamic("var.rules", "name = r.value"))
	wantRefusal(t, write(t, `module "m" { source = "a/b/c" }`+module), opts, "the downloaded module.m has no output")
	module += output("id", groupAddress+".id")
	if r := migrate(t, write(t, `module "m" { source = "a/b/c" }`+module), opts); len(r.Files) != 2 {
		t.Errorf("want the root's two new files, got %d", len(r.Files))
	}
	// Its inline rules would delete the adopted one at the next apply.
	wantRefusal(t, write(t, "module \"m\" {\nsource = \"a/b/c\"\nrules = [\"a\"]\n}"+module), opts, "`terraform init` downloads")
}

func TestAdoptRelaysTheIDOfADownloadedModule(t *testing.T) {
	installed := strings.Replace(downloaded, `"Key": "m"`, `"Key": "x.m"`, 1) + nsgBlock("") + output("id", groupAddress+".id")
	dir := write(t, call("")+`module "m" { source = "a/b/c" }`+installed)
	migrate(t, dir, adopting(t, "module.x.module.m."+groupAddress, "g", "ssh"))
	wantText(t, read(t, dir, "net", adoptedFile), `output "nsgtidy_m_g_id" { value = module.m.id }`)
	wantText(t, read(t, dir, adoptedFile), "basename(module.x.nsgtidy_m_g_id)")
}

func TestAdoptRefusals(t *testing.T) {
	for want, tc := range map[string]struct{ files, address string }{
		"its code was not found":   {files: nsgBlock(""), address: "module.gone." + groupAddress},
		"its code names another":   {files: named(`"other"`), address: groupAddress},
		"cannot name the provider": {files: call("") + "provider \"azurerm\" {}\n" + nsgBlock(""), address: "module.x." + groupAddress},
	} {
		wantRefusal(t, write(t, tc.files), adopting(t, tc.address, "g", "ssh"), want)
	}
}

func TestTextStaysText(t *testing.T) {
	pieces := append(strings.Split("$%{}~\"\\\n\r\t\x1bé\u202e a#[", ""), "##vso[", "##VSO[", "##[")
	command := regexp.MustCompile(`(?i)##(vso)?\[`)
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "text"), "")
		hclText := format("a = " + quote(text))
		file, diags := hclsyntax.ParseConfig([]byte(hclText), "", hcl.InitialPos)
		if diags.HasErrors() || command.MatchString(hclText) {
			t.Fatalf("%s: %v", hclText, diags)
		}
		if got, _ := file.Body.(*hclsyntax.Body).Attributes["a"].Expr.Value(nil); !got.RawEquals(cty.StringVal(text)) {
			t.Fatalf("%s reads as %#v", hclText, got)
		}
	})
}
