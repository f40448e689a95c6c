package azure

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

const (
	aksAPIVersion = "2024-05-01"
	clusterType   = "Microsoft.ContainerService/managedClusters"
)

// AKSGroups returns the NSGs in an AKS cluster's node resource group and on
// its node and pod subnets. It needs only ARM, not the cluster's API server.
func (c *Client) AKSGroups(ctx context.Context, clusterID string) ([]nsg.Group, error) {
	id, ok := parseResourceID(clusterID, clusterType)
	if !ok {
		return nil, &nsg.Error{
			Message: fmt.Sprintf("%q is not the id of an AKS cluster", clusterID),
			Hint:    "`az aks show -g RESOURCE_GROUP -n NAME --query id -o tsv` prints it",
		}
	}
	var cluster struct {
		Properties struct {
			NodeResourceGroup string `json:"nodeResourceGroup"`
			Pools             []struct {
				NodeSubnet string `json:"vnetSubnetID"`
				PodSubnet  string `json:"podSubnetID"`
			} `json:"agentPoolProfiles"`
		} `json:"properties"`
	}
	r := c.managerRequest("read AKS cluster "+id.Name, clusterType+"/read", id.String(), aksAPIVersion)
	if err := c.decode(ctx, r, &cluster); err != nil {
		return nil, err
	}
	if cluster.Properties.NodeResourceGroup == "" {
		return nil, unreadable(r.what, errors.New("it names no node resource group"))
	}
	groups, err := c.Groups(ctx, id.SubscriptionID, cluster.Properties.NodeResourceGroup)
	if err != nil {
		return nil, err
	}
	var found groupSet
	found.add(groups...)

	// A pool without a subnet is in AKS's own network, in the node resource group.
	done := map[string]bool{"": true}
	for _, pool := range cluster.Properties.Pools {
		for _, subnet := range []string{pool.NodeSubnet, pool.PodSubnet} {
			if key := strings.ToLower(subnet); !done[key] {
				done[key] = true
				if err := c.addSubnetGroup(ctx, &found, subnet); err != nil {
					return nil, err
				}
			}
		}
	}
	return found.groups, nil
}

// addSubnetGroup adds the NSG that protects a subnet, if there is one.
func (c *Client) addSubnetGroup(ctx context.Context, found *groupSet, subnetID string) error {
	id, ok := parseResourceID(subnetID, subnetType)
	if !ok {
		return unreadable("read a subnet of the cluster", fmt.Errorf("%q is not the id of a subnet", subnetID))
	}
	r := request{what: "read subnet " + id.Name, permission: subnetType + "/read"}
	clients, err := c.networkClients(ctx, id.SubscriptionID, networkAPIVersion, r)
	if err != nil {
		return err
	}
	subnet, err := clients.NewSubnetsClient().Get(ctx, id.ResourceGroupName, id.Parent.Name, id.Name, nil)
	attached := value(value(value(subnet.Properties).NetworkSecurityGroup).ID)
	if err != nil || attached == "" {
		return sdkError(ctx, r.what, err)
	}
	groupID, err := nsg.ParseID(attached)
	if err != nil || found.has(groupID) {
		return sdkError(ctx, r.what, err)
	}
	g, err := c.Group(ctx, groupID)
	if err == nil {
		found.add(g)
	}
	return err
}

// parseResourceID reads the id of a resource of one type, in a resource group.
func parseResourceID(s, resourceType string) (*arm.ResourceID, bool) {
	path := strings.Trim(strings.TrimSpace(s), "/")
	id, err := arm.ParseResourceID("/" + path)
	return id, err == nil && strings.EqualFold(id.ResourceType.String(), resourceType) &&
		checkNames("", append(strings.Split(path, "/"), id.SubscriptionID, id.ResourceGroupName, id.Name)...) == nil
}
