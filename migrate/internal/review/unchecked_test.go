package review

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

const armGroupType = "Microsoft.Network/networkSecurityGroups@2024-05-01"

func TestWhatIsNotChecked(t *testing.T) {
	const webServers, anyGroup = providerID + "applicationSecurityGroups/web", "Name:(any NSG)"
	toWeb := a.with("destination_address_prefix", nil, "destination_application_security_group_ids", []string{webServers})
	create := func(kind string, values object) object { return entry(kind, "x", "create", nil, values) }
	change := func(kind string, before, after object) object { return entry(kind, "x", "update", before, after) }
	action := object{"type": armGroupType, "resource_id": groupID + "g", "method": "PUT"}
	const member, template = "azurerm_network_interface_application_security_group_association", "azurerm_resource_group_template_deployment"
	membership := object{"application_security_group_id": webServers, "network_interface_id": "/nic"}
	space := func(prefix string) object { return object{"address_space": []string{prefix}} }
	resourceGroup := object{"id": "/subscriptions/s/resourceGroups/rg"}
	prior := object{"prior_state": object{"values": object{"root_module": object{"resources": plan{
		{"address": ownAddress, "mode": "managed", "type": groupType, "name": "g", "values": holding("g", a)},
	}}}}}

	reviewAll(t, []scenario{
		{"an action on a group", plan{live(a), create("azapi_resource_action", action)}, "not-checked", "TrafficKnown:false"},
		{"on a group of another state", plan{create("azapi_resource_action", action)}, "not-checked", anyGroup},
		{"an action that reads", plan{live(a), create("azapi_resource_action", action.with("method", "GET"))}, "", ""},
		{"an action on destroy is created", plan{live(a), create("azapi_resource_action", action.with("when", "destroy"))}, "", ""},
		{"and destroyed", plan{live(a), entry("azapi_resource_action", "x", "delete", action.with("when", "destroy"), nil)}, "not-checked", ""},
		{"an action that puts a subnet", plan{create("azapi_resource_action", action.with("type", armSubnetType, "resource_id", appSubnet))}, "not-checked", anyGroup},
		{"an action on something else", plan{live(a), create("azapi_resource_action", object{"type": "Microsoft.Web/sites@1", "method": "POST"})}, "", ""},
		{"an invoked action", plan{live(a), {"action_invocations": plan{{"address": "action.azapi_resource_action.x", "type": "azapi_resource_action", "config_values": action}}}}, "not-checked", "action.azapi"},

		{"a template with a group", plan{create(template, object{"template_content": `{"type": "Microsoft.Network/networkSecurityGroups"}`})}, "not-checked", anyGroup},
		{"a template without", plan{live(a), create(template, object{"template_content": "{}", "deployment_mode": "Incremental"})}, "", ""},
		{"in complete mode", plan{live(a), create(template, object{"template_content": "{}", "deployment_mode": "Complete"})}, "not-checked", ""},
		{"an unknown template", plan{live(a), create(template, object{}).unknown("template_content")}, "not-checked", ""},
		{"a template spec, far from any group", plan{create(template, object{"template_spec_version_id": "/spec"})}, "", ""},
		{"an admin rule", plan{create("azurerm_network_manager_admin_rule", object{})}, "not-checked", "admin rules"},
		{"an ARM type that names a group", plan{create("azapi_resource", object{"type": "Microsoft.Batch/x@1", "body": object{"networkSecurityGroup": "x"}})}, "not-checked", ""},
		{"an unknown ARM type", plan{live(a), create("azapi_resource", object{}).unknown("type")}, "not-checked", ""},
		{"a type of a later provider", plan{live(a), create("azurerm_novelty", object{"network_security_group_id": groupID + "g"})}, "not-checked", ""},
		{"a flow log", plan{live(a), create("azurerm_network_watcher_flow_log", object{"network_security_group_id": groupID + "g"})}, "", ""},
		{"a storage account", plan{live(a), create("azurerm_storage_account", object{})}, "", ""},

		{"an interface joins an application security group", plan{live(toWeb), otherGroup(a), create(member, membership)}, "not-checked", "Name:g ResourceGroup:rg Address:" + ownAddress + " Action:none Changes:[] Cosmetic:0 CosmeticCure: Imports:0 Traffic:[] TrafficKnown:false"},
		{"or leaves it", plan{live(toWeb), entry(member, "x", "delete", membership, nil)}, "not-checked", ""},
		{"a new interface joins it", plan{live(toWeb), create(member, membership).unknown("network_interface_id")}, "", ""},
		{"a network grows", plan{live(a), change("azurerm_virtual_network", space("10.0.0.0/16"), space("10.0.0.0/8"))}, "not-checked", "VirtualNetwork"},
		{"a network is tagged", plan{live(a), change("azurerm_virtual_network", space("10.0.0.0/16"), space("10.0.0.0/16").with("tags", object{}))}, "", ""},
		{"a new network", plan{live(a), create("azurerm_virtual_network", space("10.0.0.0/16"))}, "", ""},
		{"a peering", plan{live(a), create("azurerm_virtual_network_peering", object{}).unknown("id")}, "not-checked", ""},
		{"the resource group goes", plan{live(a), entry("azurerm_resource_group", "x", "delete", resourceGroup, nil)}, "not-checked", ""},
		{"with the group", plan{entry(groupType, "g", "delete", holding("g"), nil), entry("azurerm_resource_group", "x", "delete", resourceGroup, nil)}, "", ""},

		{"an action of a later Terraform", plan{live(a), standalone("a", "teleport", a, a)}, "not-checked", `"teleport"`},
		{"a deferred rule", plan{live(a), {"deferred_changes": plan{{"reason": "instance_count_unknown", "resource_change": creates("b", b)}}}}, "not-checked", "defers " + addressB},
		{"an incomplete plan", plan{live(a), {"complete": false}}, "not-checked", "not complete"},
		{"one without groups", plan{create("random_id", object{}), {"complete": false}}, "", ""},
		{"a targeted plan", plan{create("random_id", object{}), prior}, "not-checked", "skips " + ownAddress},
		{"a whole one", plan{live(a), prior}, "", ""},
		{"a new group that filters with unseen rules", plan{
			entry("azurerm_subnet", "app", "create", nil, object{"name": "app"}).unknown("id"),
			entry(groupType, "g", "create", nil, holding("g")).unknown("id", "security_rule"),
			association("create", nil, object{}).unknown("subnet_id", "network_security_group_id").refers("network_security_group_id", ownAddress+".id"),
		}, "not-checked", "--terraform DIR"},
	})
}

func TestAzAPIUpdates(t *testing.T) {
	values := object{"id": groupID + "g", "name": "g", "type": armGroupType, "body": object{"properties": object{}}}
	update := func(values object) object {
		return entry("azapi_resource", "g", "update", values, values.with("tags", object{"a": "b"}))
	}
	argument := func(name string, expression object) object {
		return update(values).with("expressions", object{"type": object{"constant_value": armGroupType}, name: expression})
	}
	rules, empty := []string{"properties.securityRules"}, values.with("body", object{"properties": object{"securityRules": plan{}}})
	reviewAll(t, []scenario{
		{"a body without rules", plan{update(values), stays("a", a)}, "remove a; wipes-rules a; not-checked", "ignore_body_changes"},
		{"and none that the plan knows of", plan{update(values)}, "not-checked", "deletes every live rule"},
		{"a body that shows the live rules", plan{update(empty)}, "", "TrafficKnown:true"},
		{"one that hides them", plan{update(empty.with("ignore_other_items_in_list", rules))}, "not-checked", ""},
		{"live rules are merged", plan{update(values.with("ignore_body_changes", rules)), stays("a", a)}, "", ""},
		{"by a write-only argument", plan{argument("ignore_body_changes", object{"constant_value": rules}), stays("a", a)}, "", ""},
		{"whose value is not shown", plan{argument("ignore_body_changes", object{"references": []string{"var.x"}}), stays("a", a)}, "not-checked", ""},
		{"only tags are merged", plan{argument("ignore_body_changes", object{"constant_value": []string{"tags"}}), stays("a", a)}, "remove a; wipes-rules a; not-checked", ""},
		{"a sensitive body", plan{argument("sensitive_body", object{}).in("before", empty, "after", empty)}, "not-checked", "sensitive_body"},
	})
}

func TestRevertedDrift(t *testing.T) {
	drift := func(entries ...object) object { return object{"resource_drift": entries} }
	edited := a.with("destination_port_range", "81")
	reviewAll(t, []scenario{
		{"a rule arrived", plan{drift(rewrite(plan{a}, a, b)), rewrite(plan{a, b}, a)}, "remove b; reverts-drift b", "came from outside"},
		{"it stays", plan{drift(rewrite(plan{a}, a, b)), live(a, b)}, "", ""},
		{"another is removed", plan{drift(rewrite(plan{a}, a, b)), rewrite(plan{a, b}, b)}, "remove a", ""},
		{"the mirror only caught up", plan{drift(rewrite(nil, a)), live(a), deletes("a", a)}, "remove a", ""},
		{"an inline rule was edited", plan{drift(rewrite(plan{a}, edited)), rewrite(plan{edited}, a)}, "change a; reverts-drift a", `overwrites "a"`},
		{"a standalone one", plan{drift(standalone("a", "update", a, edited)), live(edited), standalone("a", "update", edited, a)}, "change a; reverts-drift a", ""},
		{"a rule was deleted", plan{drift(deletes("a", a)), live(), creates("a", a)}, "add a; reverts-drift a", `brings back "a"`},
		{"drift that means nothing", plan{drift(standalone("a", "update", a, a.with("description", ""))), live(a), moves("a", a, 200)}, "change a", ""},
	})
}

func TestLimits(t *testing.T) {
	many := func(n int, rule func(i int) object) (rules plan) {
		for i := range n {
			rules = append(rules, rule(i).with("name", fmt.Sprint("r", i), "priority", 100+i))
		}
		return rules
	}
	plain := func(i int) object { return a.with("destination_port_range", fmt.Sprint(30000+i)) }
	hundredSources := func(i int) object {
		var addresses []string
		for j := range 100 {
			addresses = append(addresses, fmt.Sprintf("10.0.%d.%d", i, j))
		}
		return from(a, addresses...)
	}
	ownGroup := func(i int) object {
		return a.with("source_address_prefix", nil, "source_application_security_group_ids", []string{fmt.Sprint("/asg", i)})
	}
	for most, rule := range map[int]func(int) object{2000: plain, 60: hundredSources, 100: ownGroup} {
		rules := many(most+1, rule)
		for want, change := range map[string]object{"": rewrite(rules[:most-1], rules[:most]...), "over-limit 0": rewrite(rules[:most], rules...)} {
			if got := tally(run(t, Options{}, change)); got != want {
				t.Errorf("around %d rules: got %q, want %q", most, got, want)
			}
		}
	}
}

func TestFindingsPointIntoTheRepository(t *testing.T) {
	dir := t.TempDir()
	for path, text := range map[string]string{
		"main.tf":                          "# The network.\nmodule \"net\" {\n  source = \"example/net/azurerm\"\n}\n",
		".terraform/modules/modules.json":  `{"Modules": [{"Key": "net", "Dir": ".terraform/modules/net"}]}`,
		".terraform/modules/net/module.tf": `resource "` + ruleType + `" "a" {}`,
	} {
		path = filepath.Join(dir, path)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	inModule := func(e object) object {
		return e.with("address", "module.net."+e["address"].(string), "module_address", "module.net")
	}
	detached := association("delete", on(appSubnet, "g"), nil)
	for line, entries := range map[int]plan{2: {inModule(creates("a", a.with("priority", 1))), inModule(detached)}, 1: {detached}} {
		p := planOf(t, entries...)
		var err error
		if p.Config, err = tfconfig.Read(t.Context(), dir, tfconfig.OpenTofu); err != nil {
			t.Fatal(err)
		}
		for _, f := range reviewOf(t, p, Options{})[0].Findings[:len(entries)] {
			if f.File != filepath.Join(dir, "main.tf") || f.Line != line {
				t.Errorf("%s is at %s:%d, want line %d of main.tf", f.Code, f.File, f.Line, line)
			}
		}
	}
}
