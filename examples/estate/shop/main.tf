resource "azurerm_network_security_group" "web" {
  name                = "web-nsg"
  resource_group_name = "shop-rg"
  location            = "westeurope"
}

resource "azurerm_network_security_rule" "https" {
  resource_group_name         = azurerm_network_security_group.web.resource_group_name
  network_security_group_name = basename(azurerm_network_security_group.web.id)

  name                       = "https"
  priority                   = 100
  direction                  = "Inbound"
  access                     = "Allow"
  protocol                   = "Tcp"
  source_address_prefix      = "Internet"
  source_port_range          = "*"
  destination_address_prefix = "*"
  destination_port_range     = "443"
}
