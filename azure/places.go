package azure

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v12"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

const subnetType = "Microsoft.Network/virtualNetworks/subnets"

// A place is where an NSG applies: a whole subnet, or one interface in it.
type place struct {
	network armnetwork.VirtualNetwork
	subnet  armnetwork.Subnet
	// nic is the interface's id, or "" for the whole subnet.
	nic string
	// members are the network interfaces in the place that could be read.
	members []armnetwork.Interface
	// membersHidden is set if the caller's role cannot read some interface, and
	// membersForeign if one is in another subscription.
	membersHidden, membersForeign bool
}

// errUnplaced means that ARM does not say which subnet an attachment is in: it
// has just gone, or belongs to a service that hides its interfaces.
var errUnplaced = errors.New("unplaced")

func isUnplaced(err error) bool {
	return errors.Is(err, errUnplaced) || errors.Is(err, nsg.ErrNotFound)
}

// places returns where an NSG applies, and the ids of the attachments that
// could not be placed.
func (c *Client) places(ctx context.Context, group nsg.Group) (places []place, unplaced []string, err error) {
	for i, id := range slices.Concat(group.Subnets, group.Interfaces) {
		var p place
		switch {
		case !strings.EqualFold(subscriptionOf(id), group.ID.Subscription):
			err = errUnplaced
		case i < len(group.Subnets):
			p, err = c.subnetPlace(ctx, id)
		default:
			p, err = c.interfacePlace(ctx, id)
		}
		switch {
		case isUnplaced(err):
			unplaced = append(unplaced, id)
		case err != nil:
			return nil, nil, err
		default:
			places = append(places, p)
		}
	}
	return places, unplaced, nil
}

func (c *Client) subnetPlace(ctx context.Context, subnetID string) (place, error) {
	p, err := c.findSubnet(ctx, subnetID)
	if err != nil {
		return place{}, err
	}
	for _, id := range p.interfaceIDs() {
		// Only Azure's own services reach into a subnet from another subscription,
		// and that subscription is in Microsoft's tenant.
		if subscriptionOf(id) != subscriptionOf(subnetID) {
			p.membersForeign = true
			continue
		}
		nic, err := c.findInterface(ctx, id)
		switch {
		case err == nil:
			p.members = append(p.members, nic)
		case errors.Is(err, errForbidden): // a subnet may hold the machines of other teams
			p.membersHidden = true
		case !isUnplaced(err):
			return place{}, err
		}
	}
	return p, nil
}

func (c *Client) findSubnet(ctx context.Context, subnetID string) (place, error) {
	id, ok := parseResourceID(subnetID, subnetType)
	if !ok {
		return place{}, errUnplaced
	}
	network, err := c.networks.get(id.Parent.String(), func() (armnetwork.VirtualNetwork, error) {
		return c.readNetwork(ctx, id.Parent)
	})
	if err != nil {
		return place{}, err
	}
	for _, subnet := range value(network.Properties).Subnets {
		if strings.EqualFold(value(value(subnet).ID), subnetID) {
			return place{network: network, subnet: *subnet}, nil
		}
	}
	return place{}, errUnplaced
}

// readNetwork reads a virtual network, which comes with all its subnets.
func (c *Client) readNetwork(ctx context.Context, id *arm.ResourceID) (armnetwork.VirtualNetwork, error) {
	r := request{what: "read virtual network " + id.Name, permission: "Microsoft.Network/virtualNetworks/read"}
	clients, err := c.networkClients(ctx, id.SubscriptionID, networkAPIVersion, r)
	if err != nil {
		return armnetwork.VirtualNetwork{}, err
	}
	response, err := clients.NewVirtualNetworksClient().Get(ctx, id.ResourceGroupName, id.Name, nil)
	return response.VirtualNetwork, sdkError(ctx, r.what, err)
}

func (c *Client) interfacePlace(ctx context.Context, interfaceID string) (place, error) {
	nic, err := c.findInterface(ctx, interfaceID)
	if err != nil {
		return place{}, err
	}
	// All the addresses of an interface are in one subnet.
	for _, address := range value(nic.Properties).IPConfigurations {
		if subnet := value(value(address).Properties).Subnet; subnet != nil {
			p, err := c.findSubnet(ctx, value(subnet.ID))
			p.nic = interfaceID
			p.members = []armnetwork.Interface{nic}
			return p, err
		}
	}
	return place{}, errUnplaced
}

// groupsOnPath returns the ids of the NSGs that the place's traffic passes.
func (p place) groupsOnPath() []string {
	groups := []string{value(value(value(p.subnet.Properties).NetworkSecurityGroup).ID)}
	for _, nic := range p.members {
		groups = append(groups, value(value(value(nic.Properties).NetworkSecurityGroup).ID))
	}
	return filter(groups, func(id string) bool { return id != "" })
}

// loggedInterfaces leaves out an interface that no machine has used, which has no MAC address.
func (p place) loggedInterfaces() (interfaces []nsg.Interface) {
	for _, nic := range p.members {
		properties := value(nic.Properties)
		if mac := value(properties.MacAddress); mac != "" {
			interfaces = append(interfaces, nsg.Interface{
				MAC: plainMAC(mac), Name: lastName(value(nic.ID)), InMachine: properties.VirtualMachine != nil,
			})
		}
	}
	return interfaces
}

// plainMAC spells a MAC address as flow logs do.
func plainMAC(mac string) string { return strings.ToUpper(strings.ReplaceAll(mac, "-", "")) }

// String names the place for a person. Interfaces go by their subnet, so that
// a thousand of them make one sentence.
func (p place) String() string {
	if p.nic != "" {
		return "the NSG's interfaces in subnet " + lastName(value(p.subnet.ID))
	}
	return "subnet " + lastName(value(p.subnet.ID))
}

// interfaceIDs returns the ids of what has an address in the place. Nearly all are
// network interfaces.
func (p place) interfaceIDs() (ids []string) {
	if p.nic != "" {
		return []string{p.nic}
	}
	for _, address := range value(p.subnet.Properties).IPConfigurations {
		ids = append(ids, path.Dir(path.Dir(value(value(address).ID))))
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// blindSpots says what the place holds whose traffic no flow log shows for certain.
func (p place) blindSpots() (clauses []string) {
	if p.nic != "" {
		return nil
	}
	if p.membersHidden {
		clauses = append(clauses, "your role cannot read the interfaces in "+p.String()+
			", whose flows may be logged under another NSG")
	}
	subnet := value(p.subnet.Properties)
	if len(subnet.PrivateEndpoints) > 0 {
		clauses = append(clauses, p.String()+" holds a private endpoint")
	}
	switch {
	case len(subnet.Delegations) > 0:
		service := value(value(value(subnet.Delegations[0]).Properties).ServiceName)
		clauses = append(clauses, p.String()+" is delegated to "+cmp.Or(service, "a service"))
	case len(subnet.ServiceAssociationLinks)+len(subnet.ResourceNavigationLinks) > 0 || p.membersForeign:
		clauses = append(clauses, p.String()+" holds a service that Azure manages")
	}
	return clauses
}

// gateway names the kind of gateway that the place holds, or is "".
func (p place) gateway() string {
	isNetworkGateway := func(id string) bool {
		return strings.Contains(strings.ToLower(id), "/virtualnetworkgateways/")
	}
	switch {
	case p.nic == "" && len(value(p.subnet.Properties).ApplicationGatewayIPConfigurations) > 0:
		return "an Application Gateway"
	case slices.ContainsFunc(p.interfaceIDs(), isNetworkGateway):
		return "a VPN or ExpressRoute gateway"
	}
	return ""
}

// endpointTags has the service tags that are not named as their service endpoint is.
var endpointTags = map[string]string{
	"cognitiveservices": "CognitiveServicesManagement",
	"containerregistry": "AzureContainerRegistry",
	"keyvault":          "AzureKeyVault",
	"web":               "AppService",
}

// serviceEndpointTags gives "Storage" for the service endpoint Microsoft.Storage.Global.
func (p place) serviceEndpointTags() (tags []string) {
	for _, endpoint := range value(p.subnet.Properties).ServiceEndpoints {
		if parts := strings.Split(value(value(endpoint).Service), "."); len(parts) > 1 {
			tags = append(tags, cmp.Or(endpointTags[strings.ToLower(parts[1])], parts[1]))
		}
	}
	return tags
}

// addressSpace returns the prefixes of the place's virtual network.
func (p place) addressSpace() (space []netip.Prefix) {
	for _, text := range value(value(p.network.Properties).AddressSpace).AddressPrefixes {
		if prefix, err := netip.ParsePrefix(value(text)); err == nil {
			space = append(space, prefix)
		}
	}
	return space
}

// lastName returns the name at the end of a resource id.
func lastName(id string) string { return oneLine(path.Base(id)) }
