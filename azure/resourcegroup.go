package azure

import (
	"context"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

const (
	resourceGroupAPIVersion = "2021-04-01"
	readResourceGroups      = "Microsoft.Resources/subscriptions/resourceGroups/read"
)

// ManagedBy returns the id of the resource that manages an NSG's resource group, such as an AKS cluster, or "".
func (c *Client) ManagedBy(ctx context.Context, id nsg.ID) (string, error) {
	path := "/subscriptions/" + id.Subscription + "/resourceGroups/" + id.ResourceGroup
	r := c.managerRequest("read resource group "+id.ResourceGroup, readResourceGroups, path, resourceGroupAPIVersion)
	if err := checkNames(r.what, id.Subscription, id.ResourceGroup); err != nil {
		return "", err
	}
	var resourceGroup struct {
		ManagedBy string `json:"managedBy"`
	}
	err := c.decode(ctx, r, &resourceGroup)
	return resourceGroup.ManagedBy, err
}
