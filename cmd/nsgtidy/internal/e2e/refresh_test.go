//go:build unix

package e2e

import (
	"path"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate/tooltest"
)

const refreshedRoot = `
terraform {
  required_providers {
    azurerm = { source = "registry.terraform.io/hashicorp/azurerm" }
  }
}

provider "azurerm" {
  features {}
  resource_provider_registrations = "none"
  use_cli                         = false
  use_msi                         = false
}

variable "admin" {
  sensitive = true
}

locals {
  rules = {
    ssh     = { priority = 100, access = "Allow", port = "22", from = "198.51.100.0/24" }
    deny-db = { priority = 110, access = "Deny", port = "5432", from = "*" }
  }
}

resource "azurerm_network_security_group" "standalone" {
  name                = "standalone"
  resource_group_name = "demo-rg"
  location            = "westeurope"
}

resource "azurerm_network_security_rule" "standalone" {
  for_each                    = local.rules
  resource_group_name         = azurerm_network_security_group.standalone.resource_group_name
  network_security_group_name = azurerm_network_security_group.standalone.name
  name                        = each.key
  priority                    = each.value.priority
  access                      = each.value.access
  source_address_prefix       = each.value.from
  destination_port_range      = each.value.port
  THE_REST
}

resource "azurerm_network_security_group" "inline" {
  name                = "inline"
  resource_group_name = "demo-rg"
  location            = "westeurope"
  dynamic "security_rule" {
    for_each = local.rules
    content {
      name                   = security_rule.key
      priority               = security_rule.value.priority
      access                 = security_rule.value.access
      source_address_prefix  = security_rule.value.from
      destination_port_range = security_rule.value.port
      THE_REST
    }
  }
  security_rule {
    name                   = "admin"
    priority               = 120
    access                 = "Allow"
    source_address_prefix  = var.admin
    destination_port_range = "3389"
    THE_REST
  }
}

data "azurerm_network_security_group" "office" {
  name                = "office"
  resource_group_name = "demo-rg"
}

resource "azurerm_network_security_group" "looked_up" {
  name                = "looked-up"
  resource_group_name = "demo-rg"
  location            = "westeurope"
}

resource "azurerm_network_security_rule" "looked_up" {
  resource_group_name         = "demo-rg"
  network_security_group_name = azurerm_network_security_group.looked_up.name
  name                        = "ssh"
  priority                    = 100
  access                      = "Allow"
  source_address_prefix       = data.azurerm_network_security_group.office.tags.range
  destination_port_range      = "22"
  THE_REST
}
`

// auditLines returns a line for each NSG, with its rules' statuses and its errors, in the order of the report.
func auditLines(t *testing.T, stdout string) (lines []string) {
	t.Helper()
	var report struct {
		Groups []struct {
			ID       string
			Rules    []struct{ Name, Status string }
			Findings []struct{ Code, Severity string }
		}
	}
	decode(t, stdout, &report)
	for _, g := range report.Groups {
		line := path.Base(g.ID) + ":"
		for _, rule := range g.Rules {
			line += " " + rule.Name + "=" + rule.Status
		}
		for _, finding := range g.Findings {
			if finding.Severity == "error" {
				line += " " + finding.Code
			}
		}
		lines = append(lines, line)
	}
	return lines
}

const attachedRoot = `
resource "azurerm_network_security_group" "db" {
  name                = "db"
  resource_group_name = "demo-rg"
  location            = "westeurope"
  security_rule {
    name                       = "deny-all"
    priority                   = 100
    access                     = "Deny"
    direction                  = "Inbound"
    protocol                   = "Tcp"
    source_address_prefix      = "*"
    source_port_range          = "*"
    destination_address_prefix = "*"
    destination_port_range     = "5432"
  }
}

variable "subnet_id" {}

resource "azurerm_subnet_network_security_group_association" "db" {
  subnet_id                 = var.subnet_id
  network_security_group_id = azurerm_network_security_group.db.id
}

import {
  to = azurerm_subnet_network_security_group_association.db
  id = var.subnet_id
}
`

func TestARefreshHidesNoRemovedAttachmentAndNoDeletedNSG(t *testing.T) {
	tooltest.Long(t)
	t.Parallel()
	c := newCloud(t, armsim.Options{})
	subnet := networkID("demo-rg", "virtualNetworks/hub/subnets/db")
	group := networkID("demo-rg", "networkSecurityGroups/db")
	header, _, _ := strings.Cut(refreshedRoot, `variable "admin"`)
	dir := t.TempDir()
	beforeVariable, _, _ := strings.Cut(attachedRoot, "variable")
	writeFile(t, dir+"/main.tf", header+beforeVariable)
	tf := c.tofu(dir)
	tf.apply()
	// The simulator has no virtual networks, which the provider needs to create an association.
	c.put(`{"id": "` + subnet + `", "properties": {"networkSecurityGroup": {"id": "` + group + `"}}}`)
	tf.configure(header + attachedRoot)
	variable := "-var=subnet_id=" + subnet // which nsgtidy does not see
	tf.apply(variable)
	beforeImport, _, _ := strings.Cut(attachedRoot, "import")
	tf.configure(header + beforeImport)
	audit := func(code int, source string) []string {
		t.Helper()
		return auditLines(t, c.nsgtidy(dir, "audit", "-o", "json", "--terraform", source).exits(code).stdout)
	}
	wantEqual(t, audit(0, "."), []string{"db: deny-all=managed"})

	c.put(`{"id": "` + subnet + `", "properties": {}}`)
	detached := []string{"db: deny-all=managed attachment-drift"}
	wantEqual(t, audit(2, "."), detached)
	tf.apply("-refresh-only", variable)
	wantEqual(t, audit(2, "."), detached)

	if err := c.Delete(group); err != nil {
		t.Fatal(err)
	}
	deleted := []string{"db: deny-all=missing group-missing"}
	wantEqual(t, audit(2, "."), deleted)
	tf.batch("plan", "-out=plan", variable).exits(0)
	wantEqual(t, audit(2, "plan"), deleted)
	tf.apply("-refresh-only", variable)
	wantEqual(t, audit(2, "."), deleted)
}

func TestARefreshChangesNoStatusAndNoExitCode(t *testing.T) {
	t.Parallel()
	const (
		secret  = "203.0.113.77"
		theRest = "direction = \"Inbound\"\nprotocol = \"Tcp\"\nsource_port_range = \"*\"\ndestination_address_prefix = \"*\""
	)
	c := newCloud(t, armsim.Options{})
	idOf := func(name string) string { return strings.Replace(demoGroupID, "demo-1a2b3c4d", name, 1) }
	c.put(`{"id": "` + idOf("office") + `", "location": "westeurope", "tags": {"range": "192.0.2.0/24"}, "properties": {}}`)
	dir := t.TempDir()
	writeFile(t, dir+"/main.tf", strings.ReplaceAll(refreshedRoot, "THE_REST", theRest))
	writeFile(t, dir+"/terraform.tfvars", `admin = "`+secret+`"`)
	tf := c.tofu(dir)
	tf.apply()

	audit := func(code int, sources ...string) []string {
		t.Helper()
		args := []string{"audit", "-o", "json"}
		for _, source := range sources {
			args = append(args, "--terraform", source)
		}
		stdout := c.nsgtidy(dir, args...).exits(code).stdout
		if strings.Contains(stdout, secret) {
			t.Errorf("the report for %v shows the sensitive value", sources)
		}
		return auditLines(t, stdout)
	}
	wantEqual(t, audit(0, "."), []string{
		"inline: ssh=managed deny-db=managed admin=managed", "looked-up: ssh=managed", "standalone: ssh=managed deny-db=managed",
	})
	audit(0, "terraform.tfstate")

	for _, group := range []string{idOf("inline"), idOf("standalone")} {
		c.deleteRule(group, "deny-db")
		c.put(`{"id": "` + group + `/securityRules/ssh", "properties": {"priority": 100, "access": "Allow", "direction": "Inbound",
			"protocol": "Tcp", "sourceAddressPrefix": "*", "sourcePortRange": "*", "destinationAddressPrefix": "*", "destinationPortRange": "22"}}`)
	}
	drifted := []string{
		"inline: ssh=drifted deny-db=missing admin=managed exposed", "looked-up: ssh=managed",
		"standalone: ssh=drifted deny-db=missing exposed",
	}
	wantEqual(t, audit(2, "."), drifted)
	tf.apply("-refresh-only")
	wantEqual(t, audit(2, "."), drifted)
	plan := tf.plan()
	wantEqual(t, audit(2, ".", plan.jsonFile), drifted)
	wantEqual(t, audit(2, plan.file), drifted)
}
