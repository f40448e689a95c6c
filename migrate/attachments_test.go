package migrate_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

const (
	networkIDs      = "/subscriptions/00000000-0000-0000-0000-000000000001/resourceGroups/demo-rg/providers/"
	hubID           = networkIDs + "Microsoft.Network/virtualNetworks/hub"
	dbSubnetID      = hubID + "/subnets/db"
	nicID           = networkIDs + "Microsoft.Network/networkInterfaces/nic"
	scaleSetID      = networkIDs + "Microsoft.Compute/virtualMachineScaleSets/pool"
	associationType = "azurerm_subnet_network_security_group_association"
	dbGroupID       = "azurerm_network_security_group.db.id"
)

// stateResource is a resource with one instance. A type that starts with "data." is a data source.
func stateResource(kind, name, attributes string) string {
	mode := "managed"
	if rest, isData := strings.CutPrefix(kind, "data."); isData {
		mode = "data"
		kind = rest
	}
	return fmt.Sprintf(`{"mode":%q,"type":%q,"name":%q,"instances":[{"attributes":{%s}}]}`, mode, kind, name, attributes)
}

// networkRoot is a folder that has the NSGs db and web, and more.
func networkRoot(t *testing.T, hcl string, resources ...string) string {
	t.Helper()
	for _, name := range []string{"db", "web"} {
		hcl += fmt.Sprintf("\nresource \"azurerm_network_security_group\" %q { name = %[1]q }", name)
		resources = append(resources, stateResource("azurerm_network_security_group", name, fmt.Sprintf(`"id":%q`, idOf(name))))
	}
	dir := t.TempDir()
	noError(t, os.WriteFile(filepath.Join(dir, "main.tf"), []byte(hcl), 0o600))
	noError(t, os.WriteFile(stateOf(dir), []byte(`{"version":4,"resources":[`+strings.Join(resources, ",")+"]}"), 0o600))
	return dir
}

func attachedTo(name string, places ...string) nsg.Group {
	group := nsg.Group{ID: idOf(name)}
	for _, place := range places {
		if strings.Contains(place, "/subnets/") {
			group.Subnets = append(group.Subnets, place)
		} else {
			group.Interfaces = append(group.Interfaces, place)
		}
	}
	return group
}

// attachmentLine gives the findings about attachments, each after the name of its NSG.
func attachmentLine(t *testing.T, sources []string, groups ...nsg.Group) string {
	t.Helper()
	var parts []string
	for _, g := range dryRun(t, "", loaded(t, sources...), groups...).Groups {
		for _, finding := range g.Findings {
			if strings.Contains(finding.Code, "attachment") {
				parts = append(parts, g.ID.Name+":"+finding.Code)
			}
		}
	}
	return words(parts)
}

func TestEveryWayToDeclareAnAttachment(t *testing.T) {
	subnet := stateResource("azurerm_subnet", "db", fmt.Sprintf(`"id":%q,"name":"db"`, dbSubnetID))
	const subnetHCL = `resource "azurerm_subnet" "db" {}` + "\n"
	armBody := `{"properties":{"networkSecurityGroup":{"id":"GROUP"}}}`
	hclBody := "body = " + strings.Replace(armBody, `"GROUP"`, dbGroupID, 1)
	const armSubnet = `"Microsoft.Network/virtualNetworks/subnets@2024-05-01"`
	for _, c := range []struct {
		name, kind, place string
		// arguments are the HCL's. In attributes, GROUP is the NSG that the last refresh saw.
		arguments, attributes string
	}{
		{
			name: "a subnet's association", kind: associationType, place: dbSubnetID,
			arguments:  "subnet_id = azurerm_subnet.db.id\nnetwork_security_group_id = " + dbGroupID,
			attributes: `"subnet_id":"PLACE","network_security_group_id":"GROUP"`,
		},
		{
			name: "an interface's association", kind: "azurerm_network_interface_security_group_association", place: nicID,
			arguments:  "network_interface_id = var.unknown\nnetwork_security_group_id = " + dbGroupID,
			attributes: `"network_interface_id":"PLACE","network_security_group_id":"GROUP"`,
		},
		{
			name: "a virtual network's subnet", kind: "azurerm_virtual_network", place: hubID + "/subnets/inner",
			arguments:  "subnet {\nname = \"inner\"\nsecurity_group = " + dbGroupID + "\ndelegation {}\n}",
			attributes: `"id":"` + hubID + `","subnet":[{"name":"inner","security_group":"GROUP"}]`,
		},
		{
			name: "a subnet of azurerm 5", kind: "azurerm_subnet", place: hubID + "/subnets/new",
			arguments:  "network_security_group_id_wo = " + dbGroupID,
			attributes: `"id":"PLACE","network_security_group_id":"GROUP","network_security_group_id_wo_version":1`,
		},
		{
			name: "an azapi subnet", kind: "azapi_resource", place: hubID + "/subnets/arm",
			arguments:  "type = " + armSubnet + "\n" + hclBody,
			attributes: `"type":` + armSubnet + `,"id":"PLACE","body":{"type":[],"value":` + armBody + "}",
		},
		{
			name: "an azapi patch", kind: "azapi_update_resource", place: dbSubnetID,
			arguments:  "type = " + armSubnet + "\nresource_id = azurerm_subnet.db.id\n" + hclBody,
			attributes: `"type":` + armSubnet + `,"resource_id":"PLACE","body":` + armBody,
		},
		{
			name: "an azapi action", kind: "azapi_resource_action", place: dbSubnetID,
			arguments:  "type = " + armSubnet + "\nmethod = \"PUT\"\nresource_id = azurerm_subnet.db.id\n" + hclBody,
			attributes: `"type":` + armSubnet + `,"method":"PUT","resource_id":"PLACE","body":` + armBody,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			hcl := subnetHCL + fmt.Sprintf("resource %q \"x\" {\n%s\n}", c.kind, c.arguments)
			rootThatSaw := func(group string) string {
				attributes := strings.NewReplacer("PLACE", c.place, "GROUP", idOf(group).String()).Replace(c.attributes)
				return networkRoot(t, hcl, subnet, stateResource(c.kind, "x", attributes))
			}
			applied := rootThatSaw("db")
			for _, source := range []string{applied, stateOf(applied), rootThatSaw("web")} {
				sources := []string{source}
				same(t, "as declared", attachmentLine(t, sources, attachedTo("db", strings.ToUpper(c.place[:30])+c.place[30:])), "")
				same(t, "taken off", attachmentLine(t, sources, attachedTo("db")), "db:attachment-drift")
				same(t, "swapped", attachmentLine(t, sources, attachedTo("db"), attachedTo("web", c.place)), "db:attachment-drift")
				same(t, "seen from the other NSG", attachmentLine(t, sources, attachedTo("web", c.place)), "web:attachment-drift")
			}
		})
	}
}

func TestAnAssociationThatARefreshDropped(t *testing.T) {
	for _, kind := range []string{"azurerm_subnet", "data.azurerm_subnet"} {
		block := `resource "azurerm_subnet" "db" {}`
		if kind != "azurerm_subnet" {
			block = `data "azurerm_subnet" "db" {}`
		}
		dir := networkRoot(t, block+fmt.Sprintf("\nresource %q \"x\" {\nsubnet_id = %s.db.id\nnetwork_security_group_id = %s\n}",
			associationType, kind, dbGroupID), stateResource(kind, "db", fmt.Sprintf(`"id":%q`, dbSubnetID)))
		g := dryRun(t, "", loaded(t, dir), attachedTo("db"), attachedTo("web", dbSubnetID)).Groups[0]
		mentions(t, prose(g), `attaches the NSG "db" to the subnet hub/db, but in Azure it has the NSG "web"`)
	}
}

func TestAttachmentsThatAreNoDrift(t *testing.T) {
	association := stateResource(associationType, "x", fmt.Sprintf(`"subnet_id":%q,"network_security_group_id":%q`, dbSubnetID, idOf("db")))
	declared := []string{stateOf(networkRoot(t, "", association))}
	same(t, "a further one", attachmentLine(t, declared, attachedTo("db", dbSubnetID, nicID)), "db:undeclared-attachment")
	same(t, "an NSG with none declared", attachmentLine(t, declared, attachedTo("web", nicID)), "")
	same(t, "a cut export", attachmentLine(t, declared, nsg.Group{ID: idOf("db"), AttachmentsUnknown: true}), "db:attachments-not-checked")
	same(t, "dropped from the code", attachmentLine(t, []string{networkRoot(t, "", association)}, attachedTo("db")), "")

	mirror := stateResource("azurerm_virtual_network", "hub",
		fmt.Sprintf(`"id":%q,"subnet":[{"name":"db","security_group":%q}]`, hubID, idOf("web")))
	stale := networkRoot(t, `resource "azurerm_virtual_network" "hub" {}`, mirror)
	same(t, "a network that only mirrors", attachmentLine(t, []string{stale}, attachedTo("web")), "")
	same(t, "overruled by an association", attachmentLine(t, append(declared, stateOf(stale)), attachedTo("db", dbSubnetID), attachedTo("web")), "")

	ignored := networkRoot(t, `resource "azurerm_virtual_network" "hub" {
		subnet {
			name           = "db"
			security_group = azurerm_network_security_group.web.id
		}
		lifecycle { ignore_changes = [subnet] }
	}`, mirror)
	same(t, "ignore_changes", attachmentLine(t, []string{ignored}, attachedTo("web")), "")
}

func TestAScaleSetsAttachment(t *testing.T) {
	pool := []string{stateOf(networkRoot(t, "", stateResource("azurerm_linux_virtual_machine_scale_set", "pool",
		fmt.Sprintf(`"id":%q,"network_interface":[{"name":"eth0","network_security_group_id":%q}]`, scaleSetID, idOf("db")))))}
	const instance = scaleSetID + "/virtualMachines/3/networkInterfaces/eth0"
	same(t, "with instances", attachmentLine(t, pool, attachedTo("db", instance)), "")
	same(t, "with none, or taken off", attachmentLine(t, pool, attachedTo("db")), "db:attachments-not-checked")
	same(t, "swapped", attachmentLine(t, pool, attachedTo("db"), attachedTo("web", instance)), "db:attachment-drift")
}

func TestAScaleSetWithInstancesMustHaveItsNSG(t *testing.T) {
	for instances, want := range map[int]string{0: "db:attachments-not-checked", 2: "db:attachment-drift"} {
		const kind = "azurerm_linux_virtual_machine_scale_set"
		dir := networkRoot(t,
			fmt.Sprintf("resource %q \"pool\" {\nnetwork_interface {\nname = \"eth0\"\nnetwork_security_group_id = %s\n}\n}", kind, dbGroupID),
			stateResource(kind, "pool", fmt.Sprintf(`"id":%q,"instances":%d,"network_interface":[{"name":"eth0"}]`, scaleSetID, instances)))
		same(t, "taken off", attachmentLine(t, []string{dir}, attachedTo("db")), want)
		same(t, "as declared", attachmentLine(t, []string{dir}, attachedTo("db", scaleSetID+"/virtualMachines/3/networkInterfaces/eth0")), "")
	}
}

func TestATemplatesAttachments(t *testing.T) {
	const (
		kind       = "azurerm_resource_group_template_deployment"
		properties = `"properties":{"networkSecurityGroup":{"id":"[resourceId('Microsoft.Network/networkSecurityGroups', parameters('nsg'))]"}}`
		subnet     = `{"type":"Microsoft.Network/virtualNetworks/subnets","name":"hub/db",` + properties + "}"
	)
	network := func(members string) string {
		return `{"type":"Microsoft.Network/virtualNetworks","name":"hub","properties":{` + members + "}}"
	}
	for _, c := range []struct {
		name, resource, want string
		isUnchecked          bool
	}{
		{name: "a subnet", resource: subnet, want: "db:attachment-drift"},
		{
			name: "a virtual network", want: "db:attachment-drift",
			resource: network(`"subnets":[{"name":"[parameters('nsg')]",` + properties + "}]"),
		},
		{name: "a named resource group", resource: strings.Replace(subnet, "resourceId(", "resourceId('demo-rg', ", 1), want: "db:attachment-drift"},
		{name: "an NSG of another resource group", resource: strings.Replace(subnet, "resourceId(", "resourceId('hub-rg', ", 1)},
		{name: "under a condition", resource: `{"condition":"[equals(1, 2)]",` + subnet[1:], isUnchecked: true},
		{name: "switched off", resource: `{"condition":false,` + subnet[1:]},
		{name: "in a loop", resource: `{"copy":{"name":"each","count":0},` + subnet[1:], isUnchecked: true},
		{name: "a loop of subnets", resource: network(`"copy":[{"name":"subnets","count":2,"input":{}}]`), isUnchecked: true},
		{name: "an unknown list", resource: network(`"subnets":"[reference('a')]"`), isUnchecked: true},
		{name: "an unknown name", resource: network(`"subnets":[{"name":"[reference('a')]",` + properties + "}]"), isUnchecked: true},
		{name: "an unknown NSG", resource: strings.Replace(subnet, "parameters('nsg')", "reference('a')", 1), isUnchecked: true},
		{name: "a linked template", resource: `{"type":"Microsoft.Resources/deployments","name":"n","properties":{"templateLink":{"uri":"u"}}}`, isUnchecked: true},
		{name: "an unknown type", resource: `{"type":"[reference('a')]","name":"n"}`, isUnchecked: true},
		{name: "a condition, and no NSG", resource: `{"condition":"[equals(1, 2)]",` + network(`"subnets":[{"name":"db"}]`)[1:]},
		{name: "a loop of something else", resource: network(`"copy":[{"name":"virtualNetworkPeerings"}]`)},
	} {
		t.Run(c.name, func(t *testing.T) {
			template := `{"parameters":{"nsg":{"defaultValue":"db"}},"resources":[` + c.resource + "]}"
			attributes := fmt.Sprintf(`"id":"%sMicrosoft.Resources/deployments/x","template_content":%q`, networkIDs, template)
			dir := networkRoot(t, fmt.Sprintf("resource %q \"x\" { template_content = %q }", kind, template), stateResource(kind, "x", attributes))
			plan := tempFile(t, `{"format_version":"1.2",`+oneChange(kind, "resource_changes", `"actions":["no-op"],"after":{`+attributes+"}")+"}")
			for _, source := range []string{dir, stateOf(dir), plan} {
				same(t, "taken off", attachmentLine(t, []string{source}, attachedTo("db")), c.want)
				notes := words(loaded(t, source).Sources()[0].Notes)
				same(t, "noted", strings.Contains(notes, "were not checked"), c.isUnchecked)
				if c.want != "" {
					same(t, "as declared", attachmentLine(t, []string{source}, attachedTo("db", dbSubnetID)), "")
				}
			}
		})
	}
}

func TestAPlannedAttachmentOverrulesTheState(t *testing.T) {
	values := func(group string) string {
		return fmt.Sprintf(`"subnet_id":%q,"network_security_group_id":%q`, dbSubnetID, idOf(group))
	}
	plan := tempFile(t, fmt.Sprintf(`{"format_version":"1.2","resource_changes":[{"mode":"managed","address":"%s.x","type":%[1]q,
		"name":"x","change":{"actions":["delete","create"],"before":{%s},"after":{%s}}}]}`, associationType, values("web"), values("db")))
	refreshed := stateOf(networkRoot(t, "", stateResource(associationType, "x", values("web"))))
	same(t, "findings", attachmentLine(t, []string{refreshed, plan}, attachedTo("db"), attachedTo("web", dbSubnetID)), "db:attachment-drift")
}
