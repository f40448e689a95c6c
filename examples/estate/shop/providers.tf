terraform {
  required_providers {
    azurerm = { source = "registry.terraform.io/hashicorp/azurerm" }
  }
}

provider "azurerm" {
  features {}
}
