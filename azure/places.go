package azure

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v12"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

const subnetType = "Microsoft.Network/virtualNetworks/subnets"

// protectedPlace is where an NSG applies: a whole subnet, or one network interface in a subnet.
//
// The functions that find a place return [nsg.ErrNotFound] if ARM does not show its subnet. The resource may
// just have been deleted, or may belong to a service that hides its interfaces.
type protectedPlace struct {
	// name is for messages, as in "subnet db". All the interfaces in a subnet share one name, to keep messages few.
	name    string
	network armnetwork.VirtualNetwork
	subnet  armnetwork.SubnetPropertiesFormat
	// targets are the ids whose flow log would record the whole place: the interface, subnet and virtual network.
	targets []string
	// memberIDs are the ids of the resources with an IP address in a subnet place. Nearly all are interfaces.
	memberIDs []string
	// interfaces are the network interfaces in the place that could be read.
	interfaces []networkInterface
	// gateway names the kind of gateway that the place holds, or is "".
	gateway string
	// blindSpots describe traffic in the place that flow logs may miss, such as that of a private endpoint.
	blindSpots []string
}

func (c *Client) interfacePlace(ctx context.Context, interfaceID string) (protectedPlace, error) {
	nic, err := c.findInterface(ctx, interfaceID)
	if err != nil {
		return protectedPlace{}, err
	}
	p, err := c.findSubnet(ctx, nic.subnetID)
	p.name = "the NSG's interfaces in " + p.name
	p.targets = append([]string{interfaceID}, p.targets...)
	p.interfaces = []networkInterface{nic}
	return p, err
}

func (c *Client) subnetPlace(ctx context.Context, subnetID string) (protectedPlace, error) {
	p, err := c.findSubnet(ctx, subnetID)
	if err != nil {
		return protectedPlace{}, err
	}
	for _, address := range p.subnet.IPConfigurations {
		p.memberIDs = append(p.memberIDs, path.Dir(path.Dir(value(value(address).ID))))
	}
	slices.Sort(p.memberIDs)
	p.memberIDs = slices.Compact(p.memberIDs)
	holdsService := len(p.subnet.ServiceAssociationLinks)+len(p.subnet.ResourceNavigationLinks) > 0
	for _, id := range p.memberIDs {
		if strings.Contains(strings.ToLower(id), "/virtualnetworkgateways/") {
			p.gateway = "a VPN or ExpressRoute gateway"
		}
		// A member from another subscription must belong to an Azure service, in Microsoft's own tenant.
		if subscriptionOf(id) != subscriptionOf(subnetID) {
			holdsService = true
			continue
		}
		nic, err := c.findInterface(ctx, id)
		switch {
		case err == nil:
			p.interfaces = append(p.interfaces, nic)
		case errors.Is(err, errForbidden): // a subnet may hold the machines of other teams
			p.blindSpots = []string{
				"your role cannot read the interfaces in " + p.name + ", whose flows may be logged under another NSG",
			}
		case !errors.Is(err, nsg.ErrNotFound):
			return protectedPlace{}, err
		}
	}

	if len(p.subnet.ApplicationGatewayIPConfigurations) > 0 {
		p.gateway = "an Application Gateway"
	}
	if len(p.subnet.PrivateEndpoints) > 0 {
		p.blindSpots = append(p.blindSpots, p.name+" holds a private endpoint")
	}
	if len(p.subnet.Delegations) > 0 {
		service := value(value(value(p.subnet.Delegations[0]).Properties).ServiceName)
		p.blindSpots = append(p.blindSpots, p.name+" is delegated to "+cmp.Or(service, "a service"))
	} else if holdsService {
		p.blindSpots = append(p.blindSpots, p.name+" holds a service that Azure manages")
	}
	return p, nil
}

// findSubnet returns the place for a subnet. It reads the whole virtual network, which includes all its subnets.
func (c *Client) findSubnet(ctx context.Context, subnetID string) (protectedPlace, error) {
	id, isSubnet := parseResourceID(subnetID, subnetType)
	if !isSubnet {
		return protectedPlace{}, nsg.ErrNotFound
	}
	r := apiRequest{
		what:       "read virtual network " + id.Parent.Name,
		permission: "Microsoft.Network/virtualNetworks/read", subscription: id.SubscriptionID,
	}
	network, err := c.networks.get(ctx, id.Parent.String(), func() (armnetwork.VirtualNetwork, error) {
		networks := c.network(ctx, r, networkAPIVersion).NewVirtualNetworksClient()
		response, err := networks.Get(ctx, id.ResourceGroupName, id.Parent.Name, nil)
		return response.VirtualNetwork, sdkError(ctx, r.what, err)
	})
	for _, subnet := range value(network.Properties).Subnets {
		if err == nil && strings.EqualFold(value(value(subnet).ID), subnetID) {
			return protectedPlace{
				name: "subnet " + lastName(*subnet.ID), network: network, subnet: value(subnet.Properties),
				targets: []string{subnetID, id.Parent.String()},
			}, nil
		}
	}
	return protectedPlace{}, cmp.Or(err, nsg.ErrNotFound)
}
