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
		{name: "an action on a group", plan: plan{live(a), create("azapi_resource_action", action)}, want: "not-checked", says: "TrafficKnown:false"},
		{name: "on a group of another state", plan: plan{create("azapi_resource_action", action)}, want: "not-checked", says: anyGroup},
		{name: "an action that reads", plan: plan{live(a), create("azapi_resource_action", action.with("method", "GET"))}, want: ""},
		{name: "an action on destroy is created", plan: plan{live(a), create("azapi_resource_action", action.with("when", "destroy"))}, want: ""},
		{name: "and destroyed", plan: plan{live(a), entry("azapi_resource_action", "x", "delete", action.with("when", "destroy"), nil)}, want: "not-checked"},
		{name: "an action that puts a subnet", plan: plan{create("azapi_resource_action", action.with("type", armSubnetType, "resource_id", appSubnet))}, want: "not-checked", says: anyGroup},
		{name: "an action on something else", plan: plan{live(a), create("azapi_resource_action", object{"type": "Microsoft.Web/sites@1", "method": "POST"})}, want: ""},
		{name: "an invoked action", plan: plan{live(a), {"action_invocations": plan{{"address": "action.azapi_resource_action.x", "type": "azapi_resource_action", "config_values": action}}}}, want: "not-checked", says: "action.azapi"},

		{name: "a template with a group", plan: plan{create(template, object{"template_content": `{"type": "Microsoft.Network/networkSecurityGroups"}`})}, want: "not-checked", says: anyGroup},
		{name: "a template without", plan: plan{live(a), create(template, object{"template_content": "{}", "deployment_mode": "Incremental"})}, want: ""},
		{name: "in complete mode", plan: plan{live(a), create(template, object{"template_content": "{}", "deployment_mode": "Complete"})}, want: "not-checked"},
		{name: "an unknown template", plan: plan{live(a), create(template, object{}).unknown("template_content")}, want: "not-checked"},
		{name: "a template spec, far from any group", plan: plan{create(template, object{"template_spec_version_id": "/spec"})}, want: ""},
		{name: "an admin rule", plan: plan{create("azurerm_network_manager_admin_rule", object{})}, want: "not-checked", says: "admin rules"},
		{name: "an ARM type that names a group", plan: plan{create("azapi_resource", object{"type": "Microsoft.Batch/x@1", "body": object{"networkSecurityGroup": "x"}})}, want: "not-checked"},
		{name: "an unknown ARM type", plan: plan{live(a), create("azapi_resource", object{}).unknown("type")}, want: "not-checked"},
		{name: "a type of a later provider", plan: plan{live(a), create("azurerm_novelty", object{"network_security_group_id": groupID + "g"})}, want: "not-checked"},
		{name: "a flow log", plan: plan{live(a), create("azurerm_network_watcher_flow_log", object{"network_security_group_id": groupID + "g"})}, want: ""},
		{name: "a storage account", plan: plan{live(a), create("azurerm_storage_account", object{})}, want: ""},

		{name: "an interface joins an application security group", plan: plan{live(toWeb), otherGroup(a), create(member, membership)}, want: "not-checked", says: "Name:g ResourceGroup:rg Address:" + ownAddress + " Action:none Changes:[] Cosmetic:0 CosmeticCure: Imports:0 Traffic:[] TrafficKnown:false"},
		{name: "or leaves it", plan: plan{live(toWeb), entry(member, "x", "delete", membership, nil)}, want: "not-checked"},
		{name: "a new interface joins it", plan: plan{live(toWeb), create(member, membership).unknown("network_interface_id")}, want: ""},
		{name: "a network grows", plan: plan{live(a), change("azurerm_virtual_network", space("10.0.0.0/16"), space("10.0.0.0/8"))}, want: "not-checked", says: "VirtualNetwork"},
		{name: "a network is tagged", plan: plan{live(a), change("azurerm_virtual_network", space("10.0.0.0/16"), space("10.0.0.0/16").with("tags", object{}))}, want: ""},
		{name: "a new network", plan: plan{live(a), create("azurerm_virtual_network", space("10.0.0.0/16"))}, want: ""},
		{name: "a peering", plan: plan{live(a), create("azurerm_virtual_network_peering", object{}).unknown("id")}, want: "not-checked"},
		{name: "the resource group goes", plan: plan{live(a), entry("azurerm_resource_group", "x", "delete", resourceGroup, nil)}, want: "not-checked"},
		{name: "with the group", plan: plan{entry(groupType, "g", "delete", holding("g"), nil), entry("azurerm_resource_group", "x", "delete", resourceGroup, nil)}, want: ""},

		{name: "an action of a later Terraform", plan: plan{live(a), standalone("a", "teleport", a, a)}, want: "not-checked", says: `"teleport"`},
		{name: "a deferred rule", plan: plan{live(a), {"deferred_changes": plan{{"reason": "instance_count_unknown", "resource_change": creates("b", b)}}}}, want: "not-checked", says: "defers " + addressB},
		{name: "an incomplete plan", plan: plan{live(a), {"complete": false}}, want: "not-checked", says: "not complete"},
		{name: "one without groups", plan: plan{create("random_id", object{}), {"complete": false}}, want: ""},
		{name: "a targeted plan", plan: plan{create("random_id", object{}), prior}, want: "not-checked", says: "skips " + ownAddress},
		{name: "a whole one", plan: plan{live(a), prior}, want: ""},
		{name: "a new group that filters with unseen rules", plan: plan{
			entry("azurerm_subnet", "app", "create", nil, object{"name": "app"}).unknown("id"),
			entry(groupType, "g", "create", nil, holding("g")).unknown("id", "security_rule"),
			association("create", nil, object{}).unknown("subnet_id", "network_security_group_id").refers("network_security_group_id", ownAddress+".id"),
		}, want: "not-checked", says: "--terraform DIR"},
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
		{name: "a body without rules", plan: plan{update(values), stays("a", a)}, want: "remove a; wipes-rules a; not-checked", says: "ignore_body_changes"},
		{name: "and none that the plan knows of", plan: plan{update(values)}, want: "not-checked", says: "deletes every live rule"},
		{name: "a body that shows the live rules", plan: plan{update(empty)}, want: "", says: "TrafficKnown:true"},
		{name: "one that hides them", plan: plan{update(empty.with("ignore_other_items_in_list", rules))}, want: "not-checked"},
		{name: "live rules are merged", plan: plan{update(values.with("ignore_body_changes", rules)), stays("a", a)}, want: ""},
		{name: "by a write-only argument", plan: plan{argument("ignore_body_changes", object{"constant_value": rules}), stays("a", a)}, want: ""},
		{name: "whose value is not shown", plan: plan{argument("ignore_body_changes", object{"references": []string{"var.x"}}), stays("a", a)}, want: "not-checked"},
		{name: "only tags are merged", plan: plan{argument("ignore_body_changes", object{"constant_value": []string{"tags"}}), stays("a", a)}, want: "remove a; wipes-rules a; not-checked"},
		{name: "a sensitive body", plan: plan{argument("sensitive_body", object{}).in("before", empty, "after", empty)}, want: "not-checked", says: "sensitive_body"},
	})
}

func TestRevertedDrift(t *testing.T) {
	drift := func(entries ...object) object { return object{"resource_drift": entries} }
	edited := a.with("destination_port_range", "81")
	reviewAll(t, []scenario{
		{name: "a rule arrived", plan: plan{drift(rewrite(plan{a}, a, b)), rewrite(plan{a, b}, a)}, want: "remove b; reverts-drift b", says: "came from outside"},
		{name: "it stays", plan: plan{drift(rewrite(plan{a}, a, b)), live(a, b)}, want: ""},
		{name: "another is removed", plan: plan{drift(rewrite(plan{a}, a, b)), rewrite(plan{a, b}, b)}, want: "remove a"},
		{name: "the mirror only caught up", plan: plan{drift(rewrite(nil, a)), live(a), deletes("a", a)}, want: "remove a"},
		{name: "an inline rule was edited", plan: plan{drift(rewrite(plan{a}, edited)), rewrite(plan{edited}, a)}, want: "change a; reverts-drift a", says: `overwrites "a"`},
		{name: "a standalone one", plan: plan{drift(standalone("a", "update", a, edited)), live(edited), standalone("a", "update", edited, a)}, want: "change a; reverts-drift a"},
		{name: "a rule was deleted", plan: plan{drift(deletes("a", a)), live(), creates("a", a)}, want: "add a; reverts-drift a", says: `brings back "a"`},
		{name: "drift that means nothing", plan: plan{drift(standalone("a", "update", a, a.with("description", ""))), live(a), moves("a", a, 200)}, want: "change a"},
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
		return a.with("source_address_prefix", nil, "source_application_security_group_ids", []string{fmt.Sprint(providerID, "applicationSecurityGroups/asg", i)})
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
