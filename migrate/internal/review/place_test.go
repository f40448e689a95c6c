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
		{"a rule for a group that is destroyed", plan{entry(groupType, "g", "delete", holding("g"), nil), creates("a", a)}, "add a; races-group a", ""},
		{"a group is declared twice", plan{live(), copied(holding("g"))}, "not-checked", "unless their subscriptions differ"},
		{"in another resource group", plan{live(), copied(holding("g").with("resource_group_name", "other"))}, "", ""},
		{"in the same subscription", plan{live(), inSubscription("s")}, "name-conflict", ""},
		{"in another subscription", plan{live(), inSubscription("t")}, "", ""},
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
