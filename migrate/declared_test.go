package migrate_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

const (
	groupBlock = `resource "azurerm_network_security_group" "main" {
		name                = "demo-1a2b3c4d"
		resource_group_name = "demo-rg"
		%s
	}
	`
	officeSSH = "ssh 300 allow 22 from=198.51.100.0/24"
	openSSH   = "ssh 300 allow 22"
)

// ruleArguments spells a spec in HCL. A value that starts with $ is an expression.
func ruleArguments(spec string) string {
	lines := strings.Split(asArguments(spell(tfRuleFields, spec)), "\n")
	for i, line := range lines {
		if name, expression, found := strings.Cut(line, `"$`); found {
			lines[i] = name + strings.TrimSuffix(expression, `"`)
		}
	}
	return strings.Join(lines, "\n") + "\n"
}

// ruleBlock is a standalone rule in the NSG of groupBlock.
func ruleBlock(label, spec string, more ...string) string {
	return fmt.Sprintf(`resource "azurerm_network_security_rule" %q {
		resource_group_name         = "demo-rg"
		network_security_group_name = azurerm_network_security_group.main.name
		%s%s
	}
	`, label, ruleArguments(spec), strings.Join(more, "\n"))
}

func dynamicBlock(over, spec string) string {
	return fmt.Sprintf("dynamic \"security_rule\" {\nfor_each = %s\ncontent {%s}\n}\n", over, ruleArguments(spec))
}

// rootWith writes a folder with the state of a source, and other HCL than that source's. The
// state's standalone rules are at r0, r1 and so on.
func rootWith(t *testing.T, state tfSource, inline, hcl string) string {
	t.Helper()
	dir := state.folder(t)
	noError(t, os.WriteFile(filepath.Join(dir, "main.tf"), []byte(fmt.Sprintf(groupBlock, inline)+hcl), 0o600))
	return dir
}

func reasonLine(g *migrate.GroupPlan) string {
	var parts []string
	for _, r := range g.Rules {
		parts = append(parts, fmt.Sprintf("%s %s: %s", r.Name, r.Status, r.Reason))
	}
	return strings.Join(parts, " | ")
}

func TestTheCodeSaysWhatAStandaloneRuleIs(t *testing.T) {
	const (
		drifted = "ssh drifted: differs in source address"
		dropped = "ssh unmanaged: dropped from the code; the next apply destroys it"
		moved   = "moved {\nfrom = azurerm_network_security_rule.%s\nto = azurerm_network_security_rule.%s\n}\n"
	)
	for _, c := range []struct{ name, hcl, want string }{
		{name: "as live", hcl: ruleBlock("r0", openSSH), want: "ssh managed: as declared"},
		{name: "refreshed drift", hcl: ruleBlock("r0", officeSSH), want: drifted},
		{name: "dropped", want: dropped},
		{name: "switched off", hcl: ruleBlock("r0", openSSH, "count = 0"), want: dropped},
		{
			name: "renamed", hcl: ruleBlock("r0", "admin 301 allow 22"),
			want: dropped + " | admin missing: declared, but not in Azure",
		},
		{
			name: "handed over", hcl: "removed {\nfrom = azurerm_network_security_rule.r0\nlifecycle { destroy = false }\n}",
			want: "ssh unmanaged: dropped from the code; the next apply hands it over",
		},
		{
			name: "moved twice",
			hcl:  ruleBlock("c", officeSSH, `for_each = {k = 1}`) + fmt.Sprintf(moved, "b", `c["k"]`) + fmt.Sprintf(moved, "r0", "b"),
			want: drifted,
		},
		{name: "given a count", hcl: ruleBlock("r0", officeSSH, "count = 1"), want: drifted},
		{
			name: "ignore_changes", hcl: ruleBlock("r0", officeSSH, "lifecycle { ignore_changes = [source_address_prefix] }"),
			want: "ssh managed: declared; source address as in the state",
		},
		{
			name: "a data source", hcl: ruleBlock("r0", "ssh 300 allow 22 from=$data.http.office.body"),
			want: "ssh managed: declared; source address as in the state",
		},
		{
			name: "a data source beside drift", hcl: ruleBlock("r0", "ssh 300 allow 2222 from=$data.http.office.body"),
			want: "ssh drifted: differs in destination ports",
		},
		{
			name: "a default", hcl: ruleBlock("r0", "ssh 300 allow 22 from=$var.office") + `variable "office" { default = "10.0.0.1" }`,
			want: "ssh managed: declared; source address as in the state",
		},
		{
			name: "refreshed away, with a value unknown",
			hcl:  ruleBlock("r0", openSSH) + ruleBlock("gone", "deny-db 400 deny 5432 from=$data.a.b.c"),
			want: "ssh managed: as declared | deny-db missing: declared, but not in Azure",
		},
		{
			name: "perhaps switched off", hcl: ruleBlock("r0", openSSH) + ruleBlock("maybe", webSpec, "count = data.a.b.c"),
			want: "ssh managed: as declared",
		},
	} {
		g := planFor(t, specs{openSSH}, "", rootWith(t, declaring(openSSH), "", c.hcl))
		same(t, c.name, reasonLine(g), c.want)
	}
}

func TestADriftedOrDroppedRuleSupersedesNothing(t *testing.T) {
	for _, hcl := range []string{"", ruleBlock("r0", "web 100 allow 8443")} {
		g := planFor(t, specs{webSpec, webCopy}, "", rootWith(t, declaring(webSpec), "", hcl))
		same(t, "its copy", g.Rules[1].Name+g.Rules[1].SupersededBy, "web-copy")
	}
}

func TestAnExposureThatRestsOnAStateIsAnError(t *testing.T) {
	for _, c := range []struct{ spec, want, hint string }{
		{spec: openSSH, want: "note:exposed(ssh)"},
		{spec: "ssh 300 allow 22 to=$data.a.b.c", want: "note:exposed(ssh)"},
		{spec: "ssh 300 allow 22 from=$local.far", want: "error:exposed(ssh)", hint: "data.http.office (%s:18) is not known"},
		{spec: "ssh 300 allow $var.port", want: "error:exposed(ssh)", hint: "with --var-file"},
		{spec: "ssh 300 allow $uuid()", want: "error:exposed(ssh)", hint: "uuid() ("},
	} {
		hcl := strings.Repeat("\n", 11) + "\nlocals { far = data.http.office.body }\n" + `variable "port" {}` + "\n"
		dir := rootWith(t, declaring(openSSH), "", hcl+ruleBlock("r0", c.spec))
		g := planFor(t, specs{openSSH}, "", dir)
		same(t, c.spec, findingLine(g, "exposed"), c.want)
		mentions(t, prose(g), strings.Replace(c.hint, "%s", filepath.Join(dir, "main.tf"), 1))
	}
}

func TestInlineRulesFromAVariablesDefault(t *testing.T) {
	block := dynamicBlock("var.names", "$security_rule.value 100 allow 443")
	mirror := specs{webSpec, straySpec}
	for _, c := range []struct {
		name, names, flags string
		state              tfSource
		want               string
	}{
		{name: "its names are all there", names: `["web"]`, flags: "prune", want: "stray:unmanaged managed=1"},
		{name: "and the rest is named", names: `["web"]`, flags: "legacy=stray", want: "stray:orphan managed=1"},
		{name: "the apply had other values", names: `["web", "other"]`, flags: "prune", want: "managed=2"},
		{name: "it is empty", names: "[]", flags: "prune", want: "managed=2"},
		{name: "beside a standalone rule", names: "[]", flags: "prune", state: declaring(webSpec), want: "stray:unmanaged managed=1"},
		{name: "and the rest is named", names: "[]", flags: "legacy=stray", state: declaring(webSpec), want: "stray:orphan managed=1"},
	} {
		hcl := `variable "names" { default = ` + c.names + " }\n"
		if c.state.standalone != nil {
			hcl += ruleBlock("r0", webSpec)
		}
		c.state.mirror = mirror
		g := planFor(t, mirror, c.flags, rootWith(t, c.state, block, hcl))
		same(t, c.name, statusLine(g)+findingLine(g, "mixed-ownership", "not-applied"), c.want)
	}
}

func TestAnOptionalBlockThatIsOffRefusesNoPrune(t *testing.T) {
	for value, want := range map[string]string{"{}": "planned", `{new = 1}`: "refused unsafe-prune(stray)"} {
		hcl := ruleBlock("r0", webSpec) + ruleBlock("extra", "$each.key 500 allow 80", "for_each = var.extra") +
			`variable "extra" { default = ` + value + " }"
		g := planFor(t, specs{webSpec, straySpec}, "prune close=*", rootWith(t, declaring(webSpec), "", hcl))
		same(t, value, verdictLine(g), want)
	}
}

func TestALiteralNameIsProtectedWhateverItsCount(t *testing.T) {
	dir := rootWith(t, declaring(webSpec), "", ruleBlock("r0", webSpec)+ruleBlock("prod", straySpec, "count = 0")+
		`module "off" {
			source   = "./off"
			for_each = {}
		}`)
	noError(t, os.Mkdir(filepath.Join(dir, "off"), 0o700))
	inModule := strings.Replace(ruleBlock("r", webCopy), "azurerm_network_security_group.main.name", `"demo-1a2b3c4d"`, 1)
	noError(t, os.WriteFile(filepath.Join(dir, "off", "main.tf"), []byte(inModule), 0o600))
	g := planFor(t, specs{webSpec, straySpec, webCopy, "old 600 allow 80"}, "prune close=*", dir)
	mentions(t, statusLine(g), "stray:unmanaged", "web-copy:unmanaged", "old:orphan")
}

func TestAPlansValuesComeFirst(t *testing.T) {
	values := func(spec string) string {
		return fmt.Sprintf(`{"id":"%s/securityRules/ssh",%s}`, demoID, spell(tfRuleFields, spec))
	}
	plan := tempFile(t, fmt.Sprintf(`{"format_version":"1.2","resource_changes":[{"mode":"managed",
		"address":"azurerm_network_security_rule.r0","type":"azurerm_network_security_rule","name":"r0",
		"change":{"actions":["update"],"before":%s,"after":%s}}]}`, values(openSSH), values(officeSSH)))
	folder := rootWith(t, declaring(openSSH), "", ruleBlock("r0", "ssh 300 allow 22 from=$data.a.b.c"))
	for _, sources := range [][]string{{plan}, {folder, plan}, {plan, stateOf(folder)}} {
		g := planFor(t, specs{openSSH}, "", sources...)
		same(t, "status", statusLine(g)+" "+findingLine(g, "exposed"), "ssh:drifted managed=0 error:exposed(ssh)")
	}
}

func TestAStateFileBesideABackend(t *testing.T) {
	const backend = "terraform {\nbackend \"azurerm\" {}\n}\n"
	for settings, want := range map[string]string{backend: "warning:stale-state()", "": ""} {
		dir := rootWith(t, declaring(webCopy), "", settings+ruleBlock("new", webSpec))
		g := planFor(t, specs{webSpec, webCopy}, "legacy=*", stateOf(dir))
		same(t, "status", statusLine(g), "web:unmanaged managed=1")
		same(t, "warning", findingLine(g, "stale-state"), want)
	}
}

func TestFieldsOfARule(t *testing.T) {
	live := parsedGroup(t, armGroup(demoID, specs{webSpec, "b 200 deny 22 from=10.0.0.1 to=10.0.0.2 proto=Udp dir=Outbound"})).Rules
	same(t, "names", nsg.FieldsNamed(nsg.AllFields.Names()...), nsg.AllFields)
	for _, field := range nsg.AllFields.Each() {
		mixed := live[0].With(field, live[1])
		same(t, field.String(), mixed.Text(field), live[1].Text(field))
		for _, d := range nsg.Diff(live[0], mixed) {
			same(t, "the field that differs", d.Field, field.String())
		}
	}
}
