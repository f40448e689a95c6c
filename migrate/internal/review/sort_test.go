package review

import (
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

func armGroupIn(subscription, name string) object {
	return object{
		"type": "Microsoft.Network/networkSecurityGroups@2024-05-01", "name": name,
		"parent_id": "/subscriptions/" + subscription + "/resourceGroups/rg",
		"body":      object{"properties": object{"securityRules": plan{}}},
	}
}

func TestGroupsThatCannotBeWritten(t *testing.T) {
	copied := func(values object) object { return entry(groupType, "copy", "create", nil, values).unknown("id") }
	inSubscription := func(id string) object { return entry("azapi_resource", "copy", "create", nil, armGroupIn(id, "g")) }
	reviewAll(t, []scenario{
		{name: "a rule for a group that is destroyed", plan: plan{entry(groupType, "g", "delete", holding("g"), nil), creates("a", a)}, want: "add a; races-group a"},
		{name: "a group is declared twice", plan: plan{live(), copied(holding("g"))}, want: "not-checked", says: "unless their subscriptions differ"},
		{name: "in another resource group", plan: plan{live(), copied(holding("g").with("resource_group_name", "other"))}, want: ""},
		{name: "in the same subscription", plan: plan{live(), inSubscription("s")}, want: "name-conflict"},
		{name: "in another subscription", plan: plan{live(), inSubscription("t")}, want: ""},
	})
}

func TestWhereRulesArePlaced(t *testing.T) {
	inState := func(kind, name string, values object) object {
		resource := object{"address": kind + "." + name, "mode": "managed", "type": kind, "name": name, "values": values}
		return object{"prior_state": object{"values": object{"root_module": object{"resources": plan{resource}}}}}
	}
	inGroup := func(resourceGroup string) object {
		rule := a.with("resource_group_name", resourceGroup, "network_security_group_name", "g")
		return creates("a", rule).refers("network_security_group_name", ownAddress+".name")
	}
	patch := armGroupIn("s", "g").with("resource_id", groupID+"g")
	armRule := object{"name": "a", "properties": object{
		"priority": "100", "direction": "Inbound", "access": "Allow", "protocol": "Tcp", "sourcePortRange": "*",
		"SourceAddressPrefixes": []any{"10.0.0.1", nil}, "destinationAddressPrefix": "*", "destinationPortRange": 80,
	}}
	armGroup := entry("azapi_resource", "g", "create", nil,
		armGroupIn("s", "g").with("body", object{"properties": object{"securityRules": plan{armRule}}}))
	unknownSource := object{"properties": object{"SourceAddressPrefixes": []bool{false, true}}}
	reviewAll(t, []scenario{
		{name: "the resource group of its NSG", plan: plan{live(), inGroup("RG")}, want: "add a"},
		{
			name: "another resource group", plan: plan{live(), inGroup("other")},
			want: "add a; wrong-resource-group a; not-checked; live-rules-unseen", says: ownAddress + ".resource_group_name",
		},
		{
			name: "a rule that a targeted plan skips keeps its priority",
			plan: plan{inState(ruleType, "a", a.with("id", groupID+"g/securityRules/a")), creates("b", b.with("priority", 100))},
			want: "add b; priority-conflict b,a; not-checked; live-rules-unseen; not-checked",
		},
		{
			name: "a patch of an NSG's rules", plan: plan{live(a), entry("azapi_update_resource", "p", "create", nil, patch)},
			want: "not-checked; not-reviewed",
		},
		{
			name: "an import spells the NSG as the rule does",
			plan: plan{live(a), creates("a", a.with("resource_group_name", "rg", "network_security_group_name", "G"))},
			want: "add a; name-conflict a", says: `id = "` + groupID + `G/securityRules/a"`,
		},
		{
			name: "a body is read as ARM reads it", plan: plan{armGroup},
			want: "add a", says: "allow inbound tcp/80 from 10.0.0.1, priority 100",
		},
		{
			name: "one address in a body is unknown",
			plan: plan{armGroup.in("after_unknown", object{"body": object{"properties": object{"securityRules": plan{unknownSource}}}})},
			want: "add a; not-checked", says: "tcp/80 from (known after apply)",
		},
	})
}

func TestAzAPIRuleWithAnEmptySide(t *testing.T) {
	withSource := func(members ...any) plan {
		properties := object{
			"priority": 100, "direction": "Inbound", "access": "Allow", "protocol": "Tcp",
			"sourcePortRange": "*", "destinationAddressPrefix": "*", "destinationPortRange": "80",
		}
		return plan{live(), entry("azapi_resource", "r", "create", nil, object{
			"type": "Microsoft.Network/networkSecurityGroups/securityRules@2024-05-01", "name": "r",
			"parent_id": groupID + "g", "body": object{"properties": properties.with(members...)},
		})}
	}
	reviewAll(t, []scenario{
		{name: "an empty source", plan: withSource("sourceAddressPrefix", ""), want: "add r; invalid-rule r", says: "it sets none of"},
		{name: "beside a list", plan: withSource("sourceAddressPrefix", "", "sourceAddressPrefixes", []string{"10.0.0.1"}), want: "add r"},
		{name: "an absent source may be in sensitive_body", plan: withSource(), want: "add r; not-checked"},
		{name: "even beside an empty list", plan: withSource("sourceAddressPrefixes", []string{}), want: "add r; not-checked"},
	})
}

func TestRenamedAzAPINSGStillIgnoresOtherRules(t *testing.T) {
	ignoring := func(name string) object {
		return armGroupIn("s", name).with("ignore_other_items_in_list", []string{"properties.securityRules"})
	}
	renamed := func(values func(string) object) plan {
		nsg := entry("azapi_resource", "g", "delete,create", values("old"), values("g"))
		return plan{nsg, creates("a", a).needs("azapi_resource.g")}
	}
	reviewAll(t, []scenario{
		{name: "with the argument", plan: renamed(ignoring), want: "add a"},
		{name: "without", plan: renamed(func(name string) object { return armGroupIn("s", name) }), want: "add a; mixed-ownership a"},
	})
}

func TestSecretsOfPlacesAndOldValues(t *testing.T) {
	const secret = "hush"
	marked := func(e object, attribute string) object { return e.in("after_sensitive", object{attribute: true}) }
	armRule := object{
		"type": "Microsoft.Network/networkSecurityGroups/securityRules@2024-05-01", "name": "r", "parent_id": groupID + secret,
	}
	old := a.with("description", secret)
	applicationGroup := providerID + "applicationSecurityGroups/" + secret
	fromGroup := a.with("source_address_prefix", nil, "source_application_security_group_ids", []string{applicationGroup})
	prior := object{"prior_state": object{"values": object{"root_module": object{"resources": plan{{
		"mode": "managed", "type": "azurerm_application_security_group", "name": "x",
		"values": object{"id": applicationGroup}, "sensitive_values": object{"name": true},
	}}}}}}
	for name, p := range map[string]plan{
		"an azapi group's name":    {marked(entry("azapi_resource", "g", "create", nil, armGroupIn("s", secret)), "name")},
		"an azapi group's parent":  {marked(entry("azapi_resource", "g", "create", nil, armGroupIn(secret, "g")), "parent_id")},
		"an azapi rule's parent":   {marked(entry("azapi_resource", "r", "create", nil, armRule), "parent_id")},
		"a name in an id":          {live(), creates("a", fromGroup), prior},
		"a renamed inline rule":    {marked(rewrite(plan{old}, b.with("description", secret)), "security_rule")},
		"a rule that leaves group": {live(old), marked(standalone("a", "delete,create", old, old.with("network_security_group_name", "o", "resource_group_name", "rg")), "description")},
	} {
		if text := prose(run(t, Options{}, p...)); strings.Contains(text, secret) || !strings.Contains(text, nsg.SensitiveText) {
			t.Errorf("%s: want it hidden, got %s", name, text)
		}
	}
}
