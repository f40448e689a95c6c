package migrate_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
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
	inHub := strings.Replace(inline, "security_rule {", "provider = azurerm.hub\nsecurity_rule {", 1)
	hubProvider := fmt.Sprintf("provider \"azurerm\" {\nalias = \"hub\"\nsubscription_id = %q\n}\n", demoID.Subscription)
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
		{name: "an empty state", hcl: inline, want: gone},
		{name: "an empty state, and rules in another root's NSG", hcl: rulesOnly, isLive: true, want: "ssh:missing managed=0 "},
		{name: "an empty state, and rules in an NSG that is gone", hcl: rulesOnly, want: gone},
		{name: "a provider block's subscription", hcl: webHCL + hubProvider + inHub, state: web, want: gone},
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
				NSGs:        migrate.Selection{Subscriptions: []string{demoID.Subscription}},
				Sources:     migrate.SourceOptions{Terraform: []string{withSerial(t, folderOf(t, hcl, c.state), 2)}},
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

func withSerial(t *testing.T, folder string, serial int) string {
	t.Helper()
	state := strings.Replace(fileText(t, stateOf(folder)), "{", fmt.Sprintf(`{"serial":%d,`, serial), 1)
	noError(t, os.WriteFile(stateOf(folder), []byte(state), 0o600))
	return folder
}

func oneChange(kind, list, change string) string {
	return fmt.Sprintf(`%q:[{"mode":"managed","address":"%s.main","type":%[2]q,"name":"main","change":{%s}}]`, list, kind, change)
}

func TestWhatTheCodeDeclaresAndNothingShowsIsNoAllClear(t *testing.T) {
	const (
		groupType = "azurerm_network_security_group"
		webHCL    = `resource "azurerm_network_security_group" "web" { name = "web" }` + "\n"
		unnamed   = `resource "azurerm_network_security_group" "main" { name = random_pet.a.id }` + "\n"
		create    = `"actions":["create"],"after":{"name":"db","resource_group_name":"demo-rg"}`
	)
	web := stateResource(groupType, "web", fmt.Sprintf(`"id":%q`, idOf("web")))
	association := func(groupID string) string {
		return webHCL + fmt.Sprintf("resource %q \"main\" {\nsubnet_id = var.a\nnetwork_security_group_id = %s\n}\n", associationType, groupID)
	}
	importOf := func(kind string) string { return "import {\nto = " + kind + ".main\nid = var.id\n}" }
	creates := oneChange(groupType, "resource_changes", create)
	for _, c := range []struct {
		name, hcl, state, plan string
		serial                 int
		want                   string
	}{
		{name: "an NSG of unknown name", hcl: webHCL + unnamed, state: web, want: "group-missing"},
		{name: "the same, alone", hcl: unnamed, serial: 2, want: "group-missing"},
		{name: "an unknown subscription", hcl: webHCL + strings.Replace(fmt.Sprintf(groupBlock, "provider = azurerm.hub"), "demo-rg", "hub-rg", 1), state: web, want: "group-missing"},
		{name: "an unknown subnet", hcl: association(groupType + ".web.id"), state: web, want: "attachment-drift"},
		{name: "an unknown subnet and NSG", hcl: association("var.b"), state: web, want: "attachment-drift"},
		{
			name: "a plan that found the NSG deleted", want: "group-missing",
			plan: creates + "," + oneChange(groupType, "resource_drift", fmt.Sprintf(`"actions":["delete"],"before":{"id":%q}`, idOf("db"))),
		},

		{name: "a state that init made", hcl: unnamed, serial: 1, want: "no NSG"},
		{name: "an NSG that awaits its import", hcl: webHCL + unnamed + importOf(groupType), state: web},
		{name: "an association that awaits its import", hcl: association("var.b") + importOf(associationType), state: web},
		{name: "an NSG that a plan creates", hcl: webHCL + unnamed, state: web, plan: creates},
		{
			name: "an association that a plan creates", hcl: association("var.b"), state: web,
			plan: oneChange(associationType, "resource_changes", `"actions":["create"],"after":{}`),
		},
	} {
		onCloud(t, c.name, armsim.Options{}, false, func(t *testing.T, cloud *cloud) {
			cloud.put(armGroup(idOf("web"), nil))
			request := migrate.Request{Environment: cloud.environment()}
			request.NSGs.Subscriptions = []string{demoID.Subscription}
			if c.hcl != "" {
				request.Sources.Terraform = []string{withSerial(t, folderOf(t, c.hcl, c.state), c.serial)}
			}
			if c.plan != "" {
				request.Sources.Terraform = append(request.Sources.Terraform, tempFile(t, `{"format_version":"1.2",`+c.plan+"}"))
			}
			result, err := migrate.Audit(t.Context(), migrate.AuditRequest{Request: request})
			if c.want == "no NSG" {
				mentions(t, fmt.Sprint(err), c.want)
				return
			}
			noError(t, err)
			findings := result.Findings
			for _, g := range result.Groups {
				findings = append(findings, g.Findings...)
			}
			var codes []string
			for _, finding := range findings {
				if finding.Severity == "error" {
					codes = append(codes, finding.Code)
				}
			}
			same(t, "errors", words(codes), c.want)
		})
	}
}

func TestAVarFileThatCannotBeReadIsNoted(t *testing.T) {
	fromVariable := ruleBlock("extra", "$each.key 500 allow 80", "for_each = var.extra") + `variable "extra" { default = {} }`
	for _, c := range []struct{ name, hcl, entry, want string }{
		{name: "names from a variable", hcl: fromVariable, want: "refused other-roots(web-copy)"},
		{name: "the file is left out", hcl: fromVariable, entry: "!DIR/prod.tfvars", want: "planned"},
		{name: "literal names", want: "planned"},
	} {
		onCloud(t, c.name, armsim.Options{}, false, func(t *testing.T, cloud *cloud) {
			cloud.put(armGroup(demoID, specs{webSpec, webCopy}))
			dir := rootWith(t, declaring(webSpec), "", ruleBlock("r0", webSpec)+c.hcl)
			noError(t, os.WriteFile(filepath.Join(dir, "prod.tfvars"), []byte("extra = #{EXTRA}#"), 0o600))
			request := migrate.Request{Environment: cloud.environment(), Policy: policyOf("duplicates")}
			request.Sources.Terraform = []string{dir}
			if c.entry != "" {
				request.Sources.Terraform = []string{dir, strings.Replace(c.entry, "DIR", dir, 1)}
			}
			result, err := migrate.Audit(t.Context(), migrate.AuditRequest{Request: request})
			noError(t, err)
			same(t, "verdict", verdictLine(result.Groups[0]), c.want)
		})
	}
}

func TestAnEffectThatWaitsForAnotherControllerIsShown(t *testing.T) {
	const office = "office 200 allow 22"
	folder := declaring(webSpec).folder(t)
	for _, c := range []struct{ name, flags, rule, want string }{
		{name: "an orphan", flags: "legacy=office", rule: "office", want: "closes, once external rules are gone"},
		{name: "an unmanaged rule", rule: "office", want: "closes, once external rules are gone"},
		{name: "a duplicate", flags: "legacy=web-copy", rule: "web-copy", want: "none, "},
	} {
		g := planFor(t, specs{webSpec, webCopy, jitRule + " 150 allow 22", office}, c.flags, folder)
		rule := g.Rules[slices.IndexFunc(g.Rules, func(r migrate.RulePlan) bool { return r.Name == c.rule })]
		condition := ""
		if rule.Change != nil {
			_, condition, _ = strings.Cut(rule.Change.Description, ", ")
		}
		same(t, c.name, string(rule.Effect)+", "+condition, c.want)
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

func TestARuleThatARefreshMayHaveDroppedIsNoted(t *testing.T) {
	const groupType = "azurerm_network_security_group"
	hcl := func(count, group string) string {
		return fmt.Sprintf(`resource "azurerm_network_security_group" "web" { name = "web" }
			variable "on" { default = true }
			variable "off" { default = false }
			resource "azurerm_network_security_rule" "deny" {
				count = %s
				name = "deny"
				resource_group_name = "demo-rg"
				network_security_group_name = %s
			}`, count, group)
	}
	for _, c := range []struct {
		name, hcl string
		isNoted   bool
	}{
		{name: "switched on by default", hcl: hcl("var.on ? 1 : 0", `"web"`), isNoted: true},
		{name: "an unknown count", hcl: hcl("length(data.a.b.c)", `"web"`), isNoted: true},
		{name: "an unknown NSG", hcl: hcl("1", "data.a.b.name"), isNoted: true},
		{name: "switched off by default", hcl: hcl("var.off ? 1 : 0", `"web"`)},
		{name: "known to be missing", hcl: hcl("1", `one(["web"])`)},
	} {
		folder := folderOf(t, c.hcl, stateResource(groupType, "web", fmt.Sprintf(`"id":%q`, idOf("web"))))
		declared, err := migrate.Load(t.Context(), []string{folder}, migrate.LoadOptions{})
		noError(t, err)
		notes := fmt.Sprint(declared.Sources()[0].Notes)
		same(t, c.name, strings.Contains(notes, "not looked for in Azure"), c.isNoted)

		web := fmt.Sprintf(`{"id":%q,"name":"web","resource_group_name":"demo-rg"}`, idOf("web"))
		noChange := oneChange(groupType, "resource_changes", `"actions":["no-op"],"before":`+web+`,"after":`+web)
		plan := tempFile(t, `{"format_version":"1.2",`+strings.ReplaceAll(noChange, "main", "web")+"}")
		declared, err = migrate.Load(t.Context(), []string{folder, plan}, migrate.LoadOptions{})
		noError(t, err)
		same(t, c.name+", with a plan", strings.Contains(fmt.Sprint(declared.Sources()[0].Notes), "not looked for"), false)
	}
}
