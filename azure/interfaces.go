package azure

import (
	"context"
	"errors"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v12"
)

// Network interfaces are listed and not read one by one, since ARM allows only
// 250 reads at once and 25 more a second.

const (
	interfaceType         = "Microsoft.Network/networkInterfaces"
	scaleSetType          = "Microsoft.Compute/virtualMachineScaleSets"
	scaleSetInterfaceType = scaleSetType + "/virtualMachines/networkInterfaces"
)

// interfaceList has the interfaces of a subscription, a resource group or a scale set.
type interfaceList struct {
	// byID has its keys in lower case.
	byID map[string]armnetwork.Interface
	// refusal is set if the list is forbidden or its owner is gone. Asking again would not help.
	refusal error
}

// findInterface looks for an interface in the list of its scale set, or else of its
// subscription. It falls back on its resource group, which may be all that a role covers.
func (c *Client) findInterface(ctx context.Context, interfaceID string) (armnetwork.Interface, error) {
	var owners []*arm.ResourceID
	if id, ok := parseResourceID(interfaceID, scaleSetInterfaceType); ok {
		owners = append(owners, id.Parent.Parent)
	}
	if id, ok := parseResourceID(interfaceID, interfaceType); ok {
		owners = append(owners, id.Parent.Parent, id.Parent)
	}
	var refusal error
	for _, owner := range owners {
		list, err := c.interfaces.get(owner.String(), func() (interfaceList, error) {
			return c.indexInterfaces(ctx, owner)
		})
		nic, found := list.byID[strings.ToLower(interfaceID)]
		if found || err != nil {
			return nic, err
		}
		refusal = list.refusal
	}
	if refusal != nil {
		return armnetwork.Interface{}, refusal
	}
	return armnetwork.Interface{}, errUnplaced
}

func (c *Client) indexInterfaces(ctx context.Context, owner *arm.ResourceID) (interfaceList, error) {
	interfaces, err := c.listInterfaces(ctx, owner)
	if errors.Is(err, errForbidden) || isUnplaced(err) {
		return interfaceList{refusal: err}, nil
	}
	list := interfaceList{byID: make(map[string]armnetwork.Interface, len(interfaces))}
	for _, nic := range interfaces {
		list.byID[strings.ToLower(value(nic.ID))] = nic
	}
	return list, err
}

func (c *Client) listInterfaces(ctx context.Context, owner *arm.ResourceID) ([]armnetwork.Interface, error) {
	r := request{what: "list the network interfaces of " + owner.Name, permission: interfaceType + "/read"}
	apiVersion := networkAPIVersion
	isScaleSet := strings.EqualFold(owner.ResourceType.String(), scaleSetType)
	if isScaleSet {
		r.permission = scaleSetType + "/networkInterfaces/read"
		apiVersion = "" // this list belongs to Microsoft.Compute, and the SDK knows its version
	}
	clients, err := c.networkClients(ctx, owner.SubscriptionID, apiVersion, r)
	if err != nil {
		return nil, err
	}
	client := clients.NewInterfacesClient()
	type (
		items        = []*armnetwork.Interface
		scaleSetPage = armnetwork.InterfacesClientListVirtualMachineScaleSetNetworkInterfacesResponse
	)
	switch {
	case isScaleSet:
		pager := client.NewListVirtualMachineScaleSetNetworkInterfacesPager(owner.ResourceGroupName, owner.Name, nil)
		return sdkList(ctx, r.what, pager, func(p scaleSetPage) (items, *string) { return p.Value, p.NextLink })
	case owner.ResourceGroupName != "":
		return sdkList(ctx, r.what, client.NewListPager(owner.Name, nil),
			func(p armnetwork.InterfacesClientListResponse) (items, *string) { return p.Value, p.NextLink })
	}
	return sdkList(ctx, r.what, client.NewListAllPager(nil),
		func(p armnetwork.InterfacesClientListAllResponse) (items, *string) { return p.Value, p.NextLink })
}
