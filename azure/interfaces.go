package azure

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v12"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Network interfaces are listed, not read one by one, since ARM allows only 25 reads a second after the first 250.

const (
	interfaceType = "Microsoft.Network/networkInterfaces"
	scaleSetType  = "Microsoft.Compute/virtualMachineScaleSets"
)

type networkInterface struct {
	nsg.Interface
	subnetID, nsgID string
}

func newInterface(resource armnetwork.Interface) networkInterface {
	p := value(resource.Properties)
	nic := networkInterface{nsgID: value(value(p.NetworkSecurityGroup).ID), Interface: nsg.Interface{
		MAC: plainMAC(value(p.MacAddress)), Name: lastName(value(resource.ID)), InMachine: p.VirtualMachine != nil,
	}}
	// All the addresses of an interface are in one subnet.
	for _, address := range p.IPConfigurations {
		nic.subnetID = cmp.Or(nic.subnetID, value(value(value(value(address).Properties).Subnet).ID))
	}
	return nic
}

// plainMAC formats a MAC address as flow logs do: in upper case, without hyphens.
func plainMAC(mac string) string { return strings.ToUpper(strings.ReplaceAll(mac, "-", "")) }

// interfaceList has the interfaces of a subscription, a resource group or a scale set.
type interfaceList struct {
	// byID has its keys in lower case.
	byID map[string]networkInterface
	// refusal is set if listing is forbidden, or the listed scope is gone. It is cached, since a retry would fail.
	refusal error
}

// findInterface looks for an interface in the list of its scale set, if it has one, or else of its subscription.
// It falls back to the resource group's list, since a role may not cover the subscription.
func (c *Client) findInterface(ctx context.Context, interfaceID string) (networkInterface, error) {
	var owners []*arm.ResourceID
	if id, inScaleSet := parseResourceID(interfaceID, scaleSetType+"/virtualMachines/networkInterfaces"); inScaleSet {
		owners = append(owners, id.Parent.Parent)
	}
	if id, isPlain := parseResourceID(interfaceID, interfaceType); isPlain {
		owners = append(owners, id.Parent.Parent, id.Parent)
	}
	var refusal error
	for _, owner := range owners {
		list, err := c.interfaces.get(ctx, owner.String(), func() (interfaceList, error) {
			return indexInterfaces(ctx, c.connection, owner)
		})
		nic, isFound := list.byID[strings.ToLower(interfaceID)]
		if isFound || err != nil {
			return nic, err
		}
		refusal = list.refusal
	}
	return networkInterface{}, cmp.Or(refusal, nsg.ErrNotFound)
}

func indexInterfaces(ctx context.Context, c *connection, owner *arm.ResourceID) (interfaceList, error) {
	resources, err := listInterfaces(ctx, c, owner)
	if errors.Is(err, errForbidden) || errors.Is(err, nsg.ErrNotFound) {
		return interfaceList{refusal: err}, nil
	}
	list := interfaceList{byID: map[string]networkInterface{}}
	for _, resource := range resources {
		list.byID[strings.ToLower(value(value(resource).ID))] = newInterface(value(resource))
	}
	return list, err
}

func listInterfaces(ctx context.Context, c *connection, owner *arm.ResourceID) ([]*armnetwork.Interface, error) {
	type items = []*armnetwork.Interface
	r := apiRequest{
		what:       "list the network interfaces of " + owner.Name,
		permission: interfaceType + "/read", subscription: owner.SubscriptionID,
	}
	if strings.EqualFold(owner.ResourceType.String(), scaleSetType) {
		type page = armnetwork.InterfacesClientListVirtualMachineScaleSetNetworkInterfacesResponse
		r.permission = scaleSetType + "/networkInterfaces/read"
		// This list belongs to Microsoft.Compute, and the SDK knows its API version.
		client := c.network(ctx, r, "").NewInterfacesClient()
		pager := client.NewListVirtualMachineScaleSetNetworkInterfacesPager(owner.ResourceGroupName, owner.Name, nil)
		return sdkList(ctx, r.what, pager, func(p page) (items, *string) { return p.Value, p.NextLink })
	}
	client := c.network(ctx, r, networkAPIVersion).NewInterfacesClient()
	if owner.ResourceGroupName != "" {
		return sdkList(ctx, r.what, client.NewListPager(owner.Name, nil),
			func(p armnetwork.InterfacesClientListResponse) (items, *string) { return p.Value, p.NextLink })
	}
	return sdkList(ctx, r.what, client.NewListAllPager(nil),
		func(p armnetwork.InterfacesClientListAllResponse) (items, *string) { return p.Value, p.NextLink })
}
