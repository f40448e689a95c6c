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
		{"an association stays", plan{live(a), unchanged(associationType, attached)}, "", "TrafficKnown:true"},
		{"it is destroyed", plan{live(a), association("delete", attached, nil)}, unguarded, "opens some inbound traffic from any source"},
		{"that of an interface", plan{live(a), entry("azurerm_network_interface_security_group_association", "vm", "delete", nic, nil)}, unguarded, "off the interface vm"},
		{"it is forgotten", plan{live(a), association("forget", attached, nil)}, "", ""},
		{"it goes with its subnet", plan{live(a), association("delete", attached, nil), entry("azurerm_subnet", "app", "delete", subnet, nil)}, "", ""},
		{"its subnet is only forgotten", plan{live(a), association("delete", attached, nil), entry("azurerm_subnet", "app", "forget", subnet, nil)}, unguarded, ""},
		{"its group is in another state", plan{association("delete", attached, nil)}, "detaches-group; not-checked", "Name:g "},
		{"it moves to another subnet", plan{live(a), association("delete,create", attached, on(networkID+"/subnets/db", "g"))}, "detaches-group; attaches-group; exposed", "on the subnet db"},
		{"it is tainted", plan{live(a), association("delete,create", attached, attached)}, "detaches-group", "For that moment it opens"},
		{"it changes its address", plan{live(a), association("delete", attached, nil), entry(associationType, "x", "create", nil, attached)}, "detaches-group", "moved block"},

		{"a swap", plan{live(a), otherGroup(b), association("delete,create", attached, moved)}, "detaches-group",
			"That closes inbound tcp/80 from any source outside the virtual network; opens inbound tcp/443"},
		{"a swap for the same rules", plan{live(a), otherGroup(a), association("delete,create", attached, moved)}, "detaches-group", "That changes no traffic"},
		{"a swap for a new group", plan{live(a), newGroup, awaiting.refers("network_security_group_id", groupType+".other.id")}, "detaches-group; add b", "swaps this NSG for other"},
		{"a swap for an unknown one", plan{live(a), awaiting}, "detaches-group; not-checked", "for (known after apply)"},

		{"a subnet is replaced under its association", plan{live(a), remade, unchanged(associationType, attached)}, unguarded, ""},
		{"or together with it", plan{live(a), remade, association("delete,create", attached, attached).unknown("id", "subnet_id")}, "", ""},
		{"a group is replaced while attached", plan{entry(groupType, "g", "delete,create", holding("g"), holding("g")), unchanged(associationType, attached)}, "detaches-group", "which Azure refuses"},

		{"an inline subnet loses its group", plan{live(a), entry("azurerm_virtual_network", "n", "update", network(inlineSubnet(groupID+"g")), network(inlineSubnet("")))}, unguarded, ""},
		{"an inline subnet goes", plan{live(a), entry("azurerm_virtual_network", "n", "update", network(inlineSubnet(groupID+"g")), network())}, "", ""},
		{"a network's mirror keeps nothing attached", plan{live(a), association("delete", attached, nil),
			entry("azurerm_virtual_network", "n", "update", network(inlineSubnet(groupID+"g")), network(inlineSubnet(groupID+"g")))}, unguarded, ""},
		{"a scale set loses its group", plan{live(a), entry("azurerm_linux_virtual_machine_scale_set", "s", "update", interfaces(groupID+"g"), interfaces(""))}, unguarded, "the interface eth0"},
		{"a scale set is updated otherwise", plan{live(a), entry("azurerm_linux_virtual_machine_scale_set", "s", "update", interfaces(groupID+"g"), interfaces(groupID+"G"))}, "", ""},

		{"azapi drops it from a body", plan{live(a), entry("azapi_resource", "s", "update", armSubnet(armGroup("g")), armSubnet(object{}))}, unguarded, ""},
		{"from a body that is a string", plan{live(a), entry("azapi_resource", "s", "update",
			armSubnet(nil).with("body", `{"properties": {"networkSecurityGroup": {"id": "`+groupID+`g"}}}`), armSubnet(nil).with("body", "{}"))}, unguarded, ""},
		{"azapi sends a body that never had it", plan{live(a), unchanged(associationType, attached), entry("azapi_resource", "s", "update", armSubnet(object{}), armSubnet(object{"x": 1}))}, unguarded, ""},
		{"azapi merges the live group in", plan{live(a), unchanged(associationType, attached), ignoring("properties.networkSecurityGroup")}, "", ""},
		{"as only the configuration shows", plan{live(a), unchanged(associationType, attached), ignoring("tags").with("expressions", writeOnly)}, "", ""},
		{"azapi merges something else", plan{live(a), unchanged(associationType, attached), ignoring("properties.network")}, unguarded, ""},
		{"azapi sends one that has it", plan{live(a), entry("azapi_resource", "s", "update", armSubnet(armGroup("g")), armSubnet(armGroup("g").with("x", 1)))}, "", ""},
		{"azapi sends one that is unknown", plan{live(a), entry("azapi_resource", "s", "update", armSubnet(armGroup("g")), armSubnet(nil)).unknown("body")}, "not-checked; not-checked", "which NSG the subnet app will have"},
		{"a network's subnets are unknown", plan{live(a), entry("azurerm_virtual_network", "n", "update", network(inlineSubnet(groupID+"g")), network()).unknown("subnet")}, "not-checked", "can write to an NSG or attach one"},
		{"a patch clears it", plan{live(a), unchanged(associationType, attached), patch(object{"networkSecurityGroup": nil})}, unguarded, ""},
		{"a patch of something else", plan{live(a), unchanged(associationType, attached), patch(object{"x": 1})}, "", ""},
		{"a patch may swap it", plan{live(a), patch(armGroup("g"))}, "not-checked; attaches-group", "which NSG the subnet app has today"},

		{"a second association", plan{live(a), unchanged(associationType, attached), association("create", nil, attached)}, "name-conflict", "fails if the subnet app has an NSG"},
		{"one for a group that is attached by hand", plan{live(a), unchanged("azurerm_virtual_network", network(inlineSubnet(groupID+"g"))), association("create", nil, attached)}, "name-conflict", "Import"},
		{"one that is imported", plan{live(a), unchanged("azurerm_virtual_network", network(inlineSubnet(groupID+"g"))), association("no-op", attached, attached).in("importing", object{})}, "", ""},
		{"one in place of a forgotten one", plan{live(a), association("forget", attached, nil), entry(associationType, "x", "create", nil, attached)}, "name-conflict", ""},
		{"two new ones", plan{live(a), association("create", nil, attached), entry(associationType, "x", "create", nil, attached)}, "name-conflict; attaches-group", "gives it one too"},
		{"a swap that creates first", plan{live(a), otherGroup(a), association("create,delete", attached, moved)}, "detaches-group; name-conflict", "create_before_destroy"},

		{"a subnet gets a group", plan{live(a), association("create", nil, attached)}, "attaches-group", "closes"},
		{"a new subnet gets one", plan{live(a), entry("azurerm_subnet", "app", "create", nil, subnet).unknown("id"), association("create", nil, attached).unknown("id", "subnet_id")}, "", ""},
		{"one that is looked up during the apply", plan{live(a), association("create", nil, attached).unknown("id", "subnet_id")}, "attaches-group", "closes"},
		{"it gets a group that is destroyed", plan{entry(groupType, "g", "delete", holding("g"), nil), association("create", nil, attached)}, "detaches-group", "which Azure refuses"},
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
		{"the gateway's rule is deleted", plan{live(manager), deletes("m", manager), attached, gateway("Standard_v2")}, "remove manager; blocks-service", ""},
		{"or narrowed", update(manager.with("destination_port_range", "65503-65534")), "change manager; blocks-service", ""},
		{"or given to an office", update(from(manager, "198.51.100.0/24")), "change manager; blocks-service", ""},
		{"or widened", update(manager.with("source_address_prefix", "Internet")), "change manager", ""},
		{"or held to the subnet's addresses", update(manager.with("destination_address_prefix", "10.0.1.0/24")), "change manager", ""},
		{"a gateway of the first version", plan{live(manager), deletes("m", manager), attached, gateway("Standard")}, "remove manager", ""},
		{"a gateway that does without", plan{live(), creates("a", a), attached, gateway("Standard_v2")}, "add a", ""},
		{"a gateway on another subnet", plan{live(manager), deletes("m", manager), unchanged(associationType, on(networkID+"/subnets/db", "g")), gateway("WAF_v2")}, "remove manager", ""},

		{"Bastion gets a group that suits it", plan{live(bastion...), newSubnet, onNewSubnet}, "", ""},
		{"or one that does not", plan{live(bastion[0]), newSubnet, onNewSubnet}, "blocks-service", "denies inbound tcp/443 from GatewayManager, which Azure Bastion needs"},
		{name: "or one whose rules are not placed yet", want: "add manager; not-checked; live-rules-unseen; not-checked; not-checked", plan: plan{
			live(bastion[0]), newSubnet, onNewSubnet, creates("m", manager).unknown("network_security_group_name"),
		}},
		{"a deny-all cuts its probes", with(denyAll), "add deny-all; blocks-service", "tcp/443 from AzureLoadBalancer, inbound tcp/5701,8080 from VirtualNetwork"},
		{"a deny of the internet", with(out("no", 200, "*", "Internet").with("access", "Deny")), "add no; blocks-service", "tcp/443 to AzureCloud, outbound tcp/80 to Internet"},
		{"a deny of one address", with(out("no", 200, "*", "203.0.113.7").with("access", "Deny")), "add no", ""},
	})
}

func TestLocks(t *testing.T) {
	lock := func(scope, level string) object { return object{"scope": scope, "lock_level": level} }
	const kind, resourceGroup = "azurerm_management_lock", "/subscriptions/s/resourceGroups/RG"
	reviewAll(t, []scenario{
		{"a deletion", plan{live(a), deletes("a", a), unchanged(kind, lock(groupID+"g", "CanNotDelete"))}, "remove a; lock-refuses", addressA},
		{"a write", plan{live(), creates("a", a), unchanged(kind, lock(groupID+"g", "CanNotDelete"))}, "add a", ""},
		{name: "a rule that comes from another NSG", want: "add a; remove a", plan: plan{
			live(), entry(groupType, "h", "no-op", holding("h", a), holding("h", a)),
			standalone("a", "delete,create", a.with("resource_group_name", "rg", "network_security_group_name", "h"), a),
			unchanged(kind, lock(groupID+"g", "CanNotDelete")),
		}},
		{"a write under ReadOnly", plan{live(), creates("a", a), unchanged(kind, lock(resourceGroup, "ReadOnly"))}, "add a; lock-refuses", ""},
		{"another group's lock", plan{live(a), deletes("a", a), unchanged(kind, lock(groupID+"g2", "ReadOnly"))}, "remove a", ""},
		{"a lock that goes", plan{live(a), deletes("a", a), entry(kind, "l", "delete", lock(groupID+"g", "ReadOnly"), nil)}, "remove a", ""},
	})
}
