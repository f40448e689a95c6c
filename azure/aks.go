package azure

import (
	"context"
	"errors"
	"fmt"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// AKSGroups returns the NSGs in an AKS cluster's node resource group and on
// its node and pod subnets. It needs only ARM, not the cluster's API server.
func (c *Client) AKSGroups(ctx context.Context, clusterID string) ([]nsg.Group, error) {
	const clusterType = "Microsoft.ContainerService/managedClusters"
	id, isCluster := parseResourceID(clusterID, clusterType)
	if !isCluster {
		return nil, failure("`az aks show -g RESOURCE_GROUP -n NAME --query id -o tsv` prints it",
			"%q is not the id of an AKS cluster", clusterID)
	}
	var cluster struct {
		Properties struct {
			NodeResourceGroup string       `json:"nodeResourceGroup"`
			Pools             []jsonObject `json:"agentPoolProfiles"`
		} `json:"properties"`
	}
	r := c.managerRequest("read AKS cluster "+id.Name, clusterType+"/read", id.String(), "2024-05-01")
	if _, err := c.decode(ctx, r, &cluster); err != nil {
		return nil, err
	}
	if cluster.Properties.NodeResourceGroup == "" {
		return nil, unreadable(r.what, errors.New("it names no node resource group"))
	}
	groups, err := c.Groups(ctx, id.SubscriptionID, cluster.Properties.NodeResourceGroup)
	if err != nil {
		return nil, err
	}
	var found nsgSet
	found.add(groups...)

	var subnets []string
	for _, pool := range cluster.Properties.Pools {
		subnets = append(subnets, pool.text("vnetSubnetID"), pool.text("podSubnetID"))
	}
	// A pool without a subnet is in AKS's own network, in the node resource group.
	for _, subnet := range filter(distinct(subnets), func(id string) bool { return id != "" }) {
		if err := c.addNSGOfSubnet(ctx, &found, subnet); err != nil {
			return nil, err
		}
	}
	return found.groups, nil
}

// addNSGOfSubnet adds the NSG that protects a subnet, if there is one.
func (c *Client) addNSGOfSubnet(ctx context.Context, found *nsgSet, subnetID string) error {
	id, isSubnet := parseResourceID(subnetID, subnetType)
	if !isSubnet {
		return unreadable("read a subnet of the cluster", fmt.Errorf("%q is not the id of a subnet", subnetID))
	}
	r := apiRequest{what: "read subnet " + id.Name, permission: subnetType + "/read", subscription: id.SubscriptionID}
	subnets := c.network(ctx, r, networkAPIVersion).NewSubnetsClient()
	subnet, err := subnets.Get(ctx, id.ResourceGroupName, id.Parent.Name, id.Name, nil)
	attached := value(value(value(subnet.Properties).NetworkSecurityGroup).ID)
	if err != nil || attached == "" {
		return sdkError(ctx, r.what, err)
	}
	nsgID, err := nsg.ParseID(attached)
	if err != nil || found.has(nsgID) {
		return err
	}
	g, err := c.Group(ctx, nsgID)
	if err == nil {
		found.add(g)
	}
	return err
}
