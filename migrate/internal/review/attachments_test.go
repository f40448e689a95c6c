package review

import (
	"strings"
	"testing"
)

const (
	providerID      = "/subscriptions/s/resourceGroups/rg/providers/Microsoft.Network/"
	networkID       = providerID + "virtualNetworks/net"
	appSubnet       = networkID + "/subnets/app"
	associationType = "azurerm_subnet_network_security_group_association"
	armSubnetType   = "Microsoft.Network/virtualNetworks/subnets@2024-05-01"
)

// on is an association of a subnet with the group of a name.
func on(subnet, group string) object {
	return object{"id": subnet, "subnet_id": subnet, "network_security_group_id": groupID + group}
}

func association(actions string, before, after object) object {
	return entry(associationType, "app", actions, before, after)
}

func unchanged(kind string, values object) object { return entry(kind, "x", "no-op", values, values) }

func otherGroup(rules ...object) object {
	return entry(groupType, "other", "no-op", holding("other", rules...), holding("other", rules...))
}

func TestAttachments(t *testing.T) {
	const unguarded = "detaches-group; exposed"
	attached, moved := on(appSubnet, "g"), on(appSubnet, "other")
	subnet := object{"id": appSubnet, "name": "app"}
	network := func(subnets ...object) object { return object{"id": networkID, "name": "net", "subnet": subnets} }
	inlineSubnet := func(group string) object { return object{"name": "app", "security_group": group} }
	interfaces := func(group string) object {
		return object{"id": "/set", "network_interface": plan{{"name": "eth0", "network_security_group_id": group}}}
	}
	armSubnet := func(properties object) object {
		return subnet.with("type", armSubnetType, "body", object{"properties": properties})
	}
	armGroup := func(name string) object { return object{"networkSecurityGroup": object{"id": groupID + name}} }
	patch := func(properties object) object {
		return entry("azapi_update_resource", "p", "create", nil, armSubnet(properties).with("id", nil, "resource_id", appSubnet))
	}
	ignoring := func(path string) object {
		return entry("azapi_resource", "s", "update", armSubnet(object{}), armSubnet(object{"x": 1}).with("ignore_body_changes", []string{path}))
	}
	writeOnly := object{"ignore_body_changes": object{"constant_value": []string{"properties.networkSecurityGroup"}}}
	nic := object{"network_interface_id": providerID + "networkInterfaces/vm", "network_security_group_id": groupID + "g"}
	remade := entry("azurerm_subnet", "app", "delete,create", subnet, subnet).unknown("id")
	newGroup := entry(groupType, "other", "create", nil, holding("other", b)).unknown("id")
	awaiting := association("delete,create", attached, attached).unknown("id", "network_security_group_id")

	reviewAll(t, []scenario{
		{name: "an association stays", plan: plan{live(a), unchanged(associationType, attached)}, want: "", says: "TrafficKnown:true"},
		{name: "it is destroyed", plan: plan{live(a), association("delete", attached, nil)}, want: unguarded, says: "opens some inbound traffic from any source"},
		{name: "that of an interface", plan: plan{live(a), entry("azurerm_network_interface_security_group_association", "vm", "delete", nic, nil)}, want: unguarded, says: "off the interface vm"},
		{name: "it is forgotten", plan: plan{live(a), association("forget", attached, nil)}, want: ""},
		{name: "it goes with its subnet", plan: plan{live(a), association("delete", attached, nil), entry("azurerm_subnet", "app", "delete", subnet, nil)}, want: ""},
		{name: "its subnet is only forgotten", plan: plan{live(a), association("delete", attached, nil), entry("azurerm_subnet", "app", "forget", subnet, nil)}, want: unguarded},
		{name: "its group is in another state", plan: plan{association("delete", attached, nil)}, want: "detaches-group; not-checked", says: "Name:g "},
		{name: "it moves to another subnet", plan: plan{live(a), association("delete,create", attached, on(networkID+"/subnets/db", "g"))}, want: "detaches-group; attaches-group; exposed", says: "on the subnet db"},
		{name: "it is tainted", plan: plan{live(a), association("delete,create", attached, attached)}, want: "detaches-group", says: "For that moment it opens"},
		{name: "it changes its address", plan: plan{live(a), association("delete", attached, nil), entry(associationType, "x", "create", nil, attached)}, want: "detaches-group", says: "moved block"},

		{name: "a swap", plan: plan{live(a), otherGroup(b), association("delete,create", attached, moved)}, want: "detaches-group",
			says: "That closes inbound tcp/80 from any source outside the virtual network; opens inbound tcp/443"},
		{name: "a swap for the same rules", plan: plan{live(a), otherGroup(a), association("delete,create", attached, moved)}, want: "detaches-group", says: "That changes no traffic"},
		{name: "a swap for a new group", plan: plan{live(a), newGroup, awaiting.refers("network_security_group_id", groupType+".other.id")}, want: "detaches-group; add b", says: "swaps this NSG for other"},
		{name: "a swap for an unknown one", plan: plan{live(a), awaiting}, want: "detaches-group; not-checked", says: "for (known after apply)"},

		{name: "a subnet is replaced under its association", plan: plan{live(a), remade, unchanged(associationType, attached)}, want: unguarded},
		{name: "or together with it", plan: plan{live(a), remade, association("delete,create", attached, attached).unknown("id", "subnet_id")}, want: ""},
		{name: "a group is replaced while attached", plan: plan{entry(groupType, "g", "delete,create", holding("g"), holding("g")), unchanged(associationType, attached)}, want: "detaches-group", says: "which Azure refuses"},

		{name: "an inline subnet loses its group", plan: plan{live(a), entry("azurerm_virtual_network", "n", "update", network(inlineSubnet(groupID+"g")), network(inlineSubnet("")))}, want: unguarded},
		{name: "an inline subnet goes", plan: plan{live(a), entry("azurerm_virtual_network", "n", "update", network(inlineSubnet(groupID+"g")), network())}, want: ""},
		{name: "a network's mirror keeps nothing attached", plan: plan{live(a), association("delete", attached, nil),
			entry("azurerm_virtual_network", "n", "update", network(inlineSubnet(groupID+"g")), network(inlineSubnet(groupID+"g")))}, want: unguarded},
		{name: "a scale set loses its group", plan: plan{live(a), entry("azurerm_linux_virtual_machine_scale_set", "s", "update", interfaces(groupID+"g"), interfaces(""))}, want: unguarded, says: "the interface eth0"},
		{name: "a scale set is updated otherwise", plan: plan{live(a), entry("azurerm_linux_virtual_machine_scale_set", "s", "update", interfaces(groupID+"g"), interfaces(groupID+"G"))}, want: ""},

		{name: "azapi drops it from a body", plan: plan{live(a), entry("azapi_resource", "s", "update", armSubnet(armGroup("g")), armSubnet(object{}))}, want: unguarded},
		{name: "from a body that is a string", plan: plan{live(a), entry("azapi_resource", "s", "update",
			armSubnet(nil).with("body", `{"properties": {"networkSecurityGroup": {"id": "`+groupID+`g"}}}`), armSubnet(nil).with("body", "{}"))}, want: unguarded},
		{name: "azapi sends a body that never had it", plan: plan{live(a), unchanged(associationType, attached), entry("azapi_resource", "s", "update", armSubnet(object{}), armSubnet(object{"x": 1}))}, want: unguarded},
		{name: "azapi merges the live group in", plan: plan{live(a), unchanged(associationType, attached), ignoring("properties.networkSecurityGroup")}, want: ""},
		{name: "as only the configuration shows", plan: plan{live(a), unchanged(associationType, attached), ignoring("tags").with("expressions", writeOnly)}, want: ""},
		{name: "azapi merges something else", plan: plan{live(a), unchanged(associationType, attached), ignoring("properties.network")}, want: unguarded},
		{name: "azapi sends one that has it", plan: plan{live(a), entry("azapi_resource", "s", "update", armSubnet(armGroup("g")), armSubnet(armGroup("g").with("x", 1)))}, want: ""},
		{name: "azapi sends one that is unknown", plan: plan{live(a), entry("azapi_resource", "s", "update", armSubnet(armGroup("g")), armSubnet(nil)).unknown("body")}, want: "not-checked; not-checked", says: "which NSG the subnet app will have"},
		{name: "a network's subnets are unknown", plan: plan{live(a), entry("azurerm_virtual_network", "n", "update", network(inlineSubnet(groupID+"g")), network()).unknown("subnet")}, want: "not-checked", says: "can write to an NSG or attach one"},
		{name: "a patch clears it", plan: plan{live(a), unchanged(associationType, attached), patch(object{"networkSecurityGroup": nil})}, want: unguarded},
		{name: "a patch of something else", plan: plan{live(a), unchanged(associationType, attached), patch(object{"x": 1})}, want: ""},
		{name: "a patch may swap it", plan: plan{live(a), patch(armGroup("g"))}, want: "not-checked; attaches-group", says: "which NSG the subnet app has today"},

		{name: "a second association", plan: plan{live(a), unchanged(associationType, attached), association("create", nil, attached)}, want: "name-conflict", says: "fails if the subnet app has an NSG"},
		{name: "one for a group that is attached by hand", plan: plan{live(a), unchanged("azurerm_virtual_network", network(inlineSubnet(groupID+"g"))), association("create", nil, attached)}, want: "name-conflict", says: "Import"},
		{name: "one that is imported", plan: plan{live(a), unchanged("azurerm_virtual_network", network(inlineSubnet(groupID+"g"))), association("no-op", attached, attached).in("importing", object{})}, want: ""},
		{name: "one in place of a forgotten one", plan: plan{live(a), association("forget", attached, nil), entry(associationType, "x", "create", nil, attached)}, want: "name-conflict"},
		{name: "two new ones", plan: plan{live(a), association("create", nil, attached), entry(associationType, "x", "create", nil, attached)}, want: "name-conflict; attaches-group", says: "gives it one too"},
		{name: "a swap that creates first", plan: plan{live(a), otherGroup(a), association("create,delete", attached, moved)}, want: "detaches-group; name-conflict", says: "create_before_destroy"},

		{name: "a subnet gets a group", plan: plan{live(a), association("create", nil, attached)}, want: "attaches-group", says: "closes"},
		{name: "a new subnet gets one", plan: plan{live(a), entry("azurerm_subnet", "app", "create", nil, subnet).unknown("id"), association("create", nil, attached).unknown("id", "subnet_id")}, want: ""},
		{name: "one that is looked up during the apply", plan: plan{live(a), association("create", nil, attached).unknown("id", "subnet_id")}, want: "attaches-group", says: "closes"},
		{name: "it gets a group that is destroyed", plan: plan{entry(groupType, "g", "delete", holding("g"), nil), association("create", nil, attached)}, want: "detaches-group", says: "which Azure refuses"},
	})
}

func TestAttachmentsKeepSecrets(t *testing.T) {
	secret := on(networkID+"/subnets/acme", "hush")
	marks := object{"subnet_id": true, "network_security_group_id": true}
	text := prose(run(t, Options{}, association("delete", secret, nil).in("before_sensitive", marks)))
	if strings.Contains(text, "acme") || strings.Contains(text, "hush") || !strings.Contains(text, "detaches-group") {
		t.Errorf("want a finding without the names, got %s", text)
	}
}

func TestServices(t *testing.T) {
	manager := allow("manager", 100, "65200-65535").with("source_address_prefix", "GatewayManager")
	gateway := func(tier string) object {
		return unchanged("azurerm_application_gateway", object{"sku": plan{{"tier": tier}}, "gateway_ip_configuration": plan{{"subnet_id": appSubnet}}})
	}
	attached := unchanged(associationType, on(appSubnet, "g"))
	update := func(after object) plan {
		return plan{live(manager), standalone("m", "update", manager, after), attached, gateway("WAF_v2")}
	}
	out := func(name string, priority int, port, to string) object {
		return allow(name, priority, port).with("direction", "Outbound", "destination_address_prefix", to)
	}
	bastion := plan{from(allow("users", 100, "443"), "198.51.100.0/24"), allow("manager", 110, "443").with("source_address_prefix", "GatewayManager")}
	bastionSubnet := on(networkID+"/subnets/AzureBastionSubnet", "g")
	newSubnet := entry("azurerm_subnet", "b", "create", nil, object{"name": "AzureBastionSubnet"}).unknown("id")
	onNewSubnet := association("create", nil, bastionSubnet).unknown("id", "subnet_id").refers("subnet_id", "azurerm_subnet.b.id")
	with := func(rules ...object) plan {
		return plan{rewrite(bastion, append(rules, bastion...)...), unchanged(associationType, bastionSubnet)}
	}

	reviewAll(t, []scenario{
		{name: "the gateway's rule is deleted", plan: plan{live(manager), deletes("m", manager), attached, gateway("Standard_v2")}, want: "remove manager; blocks-service"},
		{name: "or narrowed", plan: update(manager.with("destination_port_range", "65503-65534")), want: "change manager; blocks-service"},
		{name: "or given to an office", plan: update(from(manager, "198.51.100.0/24")), want: "change manager; blocks-service"},
		{name: "or widened", plan: update(manager.with("source_address_prefix", "Internet")), want: "change manager"},
		{name: "or held to the subnet's addresses", plan: update(manager.with("destination_address_prefix", "10.0.1.0/24")), want: "change manager"},
		{name: "a gateway of the first version", plan: plan{live(manager), deletes("m", manager), attached, gateway("Standard")}, want: "remove manager"},
		{name: "a gateway that does without", plan: plan{live(), creates("a", a), attached, gateway("Standard_v2")}, want: "add a"},
		{name: "a gateway on another subnet", plan: plan{live(manager), deletes("m", manager), unchanged(associationType, on(networkID+"/subnets/db", "g")), gateway("WAF_v2")}, want: "remove manager"},

		{name: "Bastion gets a group that suits it", plan: plan{live(bastion...), newSubnet, onNewSubnet}, want: ""},
		{name: "or one that does not", plan: plan{live(bastion[0]), newSubnet, onNewSubnet}, want: "blocks-service", says: "denies inbound tcp/443 from GatewayManager, which Azure Bastion needs"},
		{name: "or one whose rules are not placed yet", want: "add manager; not-checked; live-rules-unseen; not-checked; not-checked", plan: plan{
			live(bastion[0]), newSubnet, onNewSubnet, creates("m", manager).unknown("network_security_group_name"),
		}},
		{name: "a deny-all cuts its probes", plan: with(denyAll), want: "add deny-all; blocks-service", says: "tcp/443 from AzureLoadBalancer, inbound tcp/5701,8080 from VirtualNetwork"},
		{name: "a deny of the internet", plan: with(out("no", 200, "*", "Internet").with("access", "Deny")), want: "add no; blocks-service", says: "tcp/443 to AzureCloud, outbound tcp/80 to Internet"},
		{name: "a deny of one address", plan: with(out("no", 200, "*", "203.0.113.7").with("access", "Deny")), want: "add no"},
	})
}

func TestLocks(t *testing.T) {
	lock := func(scope, level string) object { return object{"scope": scope, "lock_level": level} }
	const kind, resourceGroup = "azurerm_management_lock", "/subscriptions/s/resourceGroups/RG"
	reviewAll(t, []scenario{
		{name: "a deletion", plan: plan{live(a), deletes("a", a), unchanged(kind, lock(groupID+"g", "CanNotDelete"))}, want: "remove a; lock-refuses", says: addressA},
		{name: "a write", plan: plan{live(), creates("a", a), unchanged(kind, lock(groupID+"g", "CanNotDelete"))}, want: "add a"},
		{name: "a rule that comes from another NSG", want: "add a; remove a", plan: plan{
			live(), entry(groupType, "h", "no-op", holding("h", a), holding("h", a)),
			standalone("a", "delete,create", a.with("resource_group_name", "rg", "network_security_group_name", "h"), a),
			unchanged(kind, lock(groupID+"g", "CanNotDelete")),
		}},
		{name: "a write under ReadOnly", plan: plan{live(), creates("a", a), unchanged(kind, lock(resourceGroup, "ReadOnly"))}, want: "add a; lock-refuses"},
		{name: "another group's lock", plan: plan{live(a), deletes("a", a), unchanged(kind, lock(groupID+"g2", "ReadOnly"))}, want: "remove a"},
		{name: "a lock that goes", plan: plan{live(a), deletes("a", a), entry(kind, "l", "delete", lock(groupID+"g", "ReadOnly"), nil)}, want: "remove a"},
	})
}
