resource "azurerm_network_security_group" "hub" {
  name                = "hub-nsg"
  resource_group_name = "network-rg"
  location            = "westeurope"

  dynamic "security_rule" {
    for_each = { dns = { port = 53, priority = 100 }, ntp = { port = 123, priority = 110 } }
    content {
      name                       = security_rule.key
      priority                   = security_rule.value.priority
      direction                  = "Inbound"
      access                     = "Allow"
      protocol                   = "Udp"
      source_address_prefix      = "192.168.0.0/16"
      source_port_range          = "*"
      destination_address_prefix = "*"
      destination_port_range     = security_rule.value.port
    }
  }
}
