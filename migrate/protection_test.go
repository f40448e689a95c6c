package migrate_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate"
)

const webCopy = "web-copy 200 allow 443"

func TestARuleThatAPlanDestroysSupersedesNothing(t *testing.T) {
	values := fmt.Sprintf(`{"id":"%s/securityRules/web",%s}`, demoID, spell(tfRuleFields, webSpec))
	for actions, want := range map[string]string{
		`"delete"`: "web:unmanaged web-copy:unmanaged managed=0", `"no-op"`: "web-copy:orphan managed=1",
	} {
		after := map[bool]string{true: "null", false: values}[actions == `"delete"`]
		plan := tempFile(t, fmt.Sprintf(`{"format_version":"1.2","resource_changes":[{"mode":"managed",
			"address":"azurerm_network_security_rule.r0","type":"azurerm_network_security_rule","name":"r0",
			"change":{"actions":[%s],"before":%s,"after":%s}}]}`, actions, values, after))
		same(t, actions, statusLine(planFor(t, specs{webSpec, webCopy}, "duplicates", plan)), want)
		same(t, actions+" beside its state", statusLine(planFor(t, specs{webSpec, webCopy}, "duplicates", stateOf(declaring(webSpec).folder(t)), plan)), want)
	}
}

func TestAnotherWorkspacesRuleSupersedesNothing(t *testing.T) {
	folder := declaring(straySpec).folder(t)
	blue := filepath.Join(folder, "terraform.tfstate.d", "blue")
	noError(t, os.MkdirAll(blue, 0o700))
	noError(t, os.Rename(stateOf(declaring(webSpec).folder(t)), stateOf(blue)))
	same(t, "statuses", statusLine(planFor(t, specs{straySpec, webSpec, "web-copy 300 allow 443"}, "", folder)), "web-copy:unmanaged managed=2")
}

func TestALaterExternalGlobStopsASavedPlan(t *testing.T) {
	for glob, want := range map[string]string{"konnectivity": "refused stale-plan(konnectivity)", "*-new": "planned"} {
		onCloud(t, glob, armsim.Options{}, false, func(t *testing.T, c *cloud) {
			later := migrate.Policy{External: globs(glob)}
			same(t, "verdict", verdictLine(saveAndRead(t, c.plan(allEight)).ResumeUnder(t.Context(), c.client, nil, later).Groups[0]), want)
		})
	}
}

func TestAnImportBesideAStateProtects(t *testing.T) {
	for id, want := range map[string]string{
		demoID.String() + "/securityRules/web-copy":                        "web-copy:unmanaged managed=1",
		"${azurerm_network_security_group.main.id}/securityRules/web-copy": "web-copy:unmanaged managed=1",
		idOf("other").String() + "/securityRules/web-copy":                 "web-copy:orphan managed=1",
		`" this is not HCL`: "web-copy:orphan managed=1",
	} {
		folder := declaringWith("import {\nto = azurerm_network_security_rule.x\nid = \""+id+"\"\n}", webSpec).folder(t)
		same(t, id, statusLine(planFor(t, specs{webSpec, webCopy}, "duplicates", stateOf(folder))), want)
	}
}
