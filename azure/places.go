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
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
)

const (
	subnetType            = "Microsoft.Network/virtualNetworks/subnets"
	interfaceType         = "Microsoft.Network/networkInterfaces"
	scaleSetInterfaceType = "Microsoft.Compute/virtualMachineScaleSets/virtualMachines/networkInterfaces"
)

// A place is where a group applies: a whole subnet, or one interface in it.
type place struct {
	network armnetwork.VirtualNetwork
	subnet  armnetwork.Subnet
	// nic is the interface's id, or "" for the whole subnet.
	nic string
	// members are the network interfaces in the place. With membersHidden, the
	// caller's role did not let them all be read.
	members       []armnetwork.Interface
	membersHidden bool
}

// errUnplaced means that ARM does not say which subnet an attachment is in: it
// has just gone, or belongs to a service that hides its interfaces.
var errUnplaced = errors.New("unplaced")

func isUnplaced(err error) bool {
	return errors.Is(err, errUnplaced) || errors.Is(err, nsg.ErrNotFound)
}

// places returns where a group applies, and the ids of the attachments that
// could not be placed.
func (c *Client) places(ctx context.Context, group nsg.Group) (places []place, unplaced []string, err error) {
	attachments := slices.Concat(group.Subnets, group.Interfaces)
	found := make([]*place, len(attachments))
	err = parallel.Try(ctx, len(attachments), parallelReads, func(ctx context.Context, i int) error {
		locate := c.interfacePlace
		if i < len(group.Subnets) {
			locate = c.subnetPlace
		}
		p, err := locate(ctx, attachments[i])
		if isUnplaced(err) {
			return nil
		}
		found[i] = &p
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	for i, p := range found {
		if p == nil {
			unplaced = append(unplaced, attachments[i])
		} else {
			places = append(places, *p)
		}
	}
	return places, unplaced, nil
}

func (c *Client) subnetPlace(ctx context.Context, subnetID string) (place, error) {
	p, err := c.findSubnet(ctx, subnetID)
	if err != nil {
		return place{}, err
	}
	ids := p.interfaces()
	p.members = make([]armnetwork.Interface, len(ids))
	err = parallel.Try(ctx, len(ids), parallelReads, func(ctx context.Context, i int) (err error) {
		if p.members[i], err = c.readInterface(ctx, ids[i]); isUnplaced(err) {
			return nil
		}
		return err
	})
	// A subnet may hold the machines of other teams.
	if p.membersHidden = errors.Is(err, errForbidden); p.membersHidden {
		return p, nil
	}
	return p, err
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
	networks, err := armnetwork.NewVirtualNetworksClient(id.SubscriptionID, nil, c.typedNetwork)
	if err != nil {
		return armnetwork.VirtualNetwork{}, err
	}
	r := request{what: "read virtual network " + id.Name, permission: "Microsoft.Network/virtualNetworks/read"}
	return fetch(ctx, r, func(ctx context.Context) (armnetwork.VirtualNetwork, error) {
		response, err := networks.Get(ctx, id.ResourceGroupName, id.Name, nil)
		return response.VirtualNetwork, err
	})
}

func (c *Client) interfacePlace(ctx context.Context, interfaceID string) (place, error) {
	nic, err := c.readInterface(ctx, interfaceID)
	if err != nil {
		return place{}, err
	}
	// All the addresses of an interface are in one subnet.
	for _, address := range value(nic.Properties).IPConfigurations {
		if subnet := value(value(address).Properties).Subnet; subnet != nil {
			p, err := c.findSubnet(ctx, value(subnet.ID))
			p.nic, p.members = interfaceID, []armnetwork.Interface{nic}
			return p, err
		}
	}
	return place{}, errUnplaced
}

func (c *Client) readInterface(ctx context.Context, interfaceID string) (armnetwork.Interface, error) {
	if id, ok := parseResourceID(interfaceID, scaleSetInterfaceType); ok {
		return c.scaleSetInterface(ctx, id)
	}
	id, ok := parseResourceID(interfaceID, interfaceType)
	if !ok {
		return armnetwork.Interface{}, errUnplaced
	}
	interfaces, err := armnetwork.NewInterfacesClient(id.SubscriptionID, nil, c.typedNetwork)
	if err != nil {
		return armnetwork.Interface{}, err
	}
	r := request{what: "read network interface " + id.Name, permission: interfaceType + "/read"}
	return fetch(ctx, r, func(ctx context.Context) (armnetwork.Interface, error) {
		response, err := interfaces.Get(ctx, id.ResourceGroupName, id.Name, nil)
		return response.Interface, err
	})
}

// scaleSetInterface picks an interface from the list of its scale set, which
// takes one request for a thousand machines.
func (c *Client) scaleSetInterface(ctx context.Context, id *arm.ResourceID) (armnetwork.Interface, error) {
	set := id.Parent.Parent
	all, err := c.scaleSets.get(set.String(), func() (all []*armnetwork.Interface, err error) {
		// This list belongs to Microsoft.Compute, and has an API version of its own.
		interfaces, err := armnetwork.NewInterfacesClient(set.SubscriptionID, nil, c.typed)
		if err != nil {
			return nil, err
		}
		r := request{
			what:       "list the network interfaces of scale set " + set.Name,
			permission: "Microsoft.Compute/virtualMachineScaleSets/networkInterfaces/read",
		}
		pager := interfaces.NewListVirtualMachineScaleSetNetworkInterfacesPager(set.ResourceGroupName, set.Name, nil)
		type page = armnetwork.InterfacesClientListVirtualMachineScaleSetNetworkInterfacesResponse
		err = eachPage(ctx, r, pager, func(p page) error {
			all = append(all, p.Value...)
			return nil
		})
		return all, err
	})
	if err != nil {
		return armnetwork.Interface{}, err
	}
	for _, nic := range all {
		if strings.EqualFold(value(value(nic).ID), id.String()) {
			return *nic, nil
		}
	}
	return armnetwork.Interface{}, errUnplaced
}

// groupsOnPath returns the ids of the groups that the place's traffic passes.
func (p place) groupsOnPath() []string {
	groups := []string{value(value(value(p.subnet.Properties).NetworkSecurityGroup).ID)}
	for _, nic := range p.members {
		groups = append(groups, value(value(value(nic.Properties).NetworkSecurityGroup).ID))
	}
	return filter(groups, func(id string) bool { return id != "" })
}

// macAddresses returns those of the place's interfaces. One that no machine has used has none.
func (p place) macAddresses() (addresses []string) {
	for _, nic := range p.members {
		if mac := value(value(nic.Properties).MacAddress); mac != "" {
			addresses = append(addresses, plainMAC(mac))
		}
	}
	return addresses
}

// plainMAC spells a MAC address as flow logs do.
func plainMAC(mac string) string { return strings.ToUpper(strings.ReplaceAll(mac, "-", "")) }

// String names the place for a person. Interfaces go by their subnet, so that
// a thousand of them make one sentence.
func (p place) String() string {
	if p.nic != "" {
		return "the group's interfaces in subnet " + lastName(value(p.subnet.ID))
	}
	return "subnet " + lastName(value(p.subnet.ID))
}

// interfaces returns the ids of what has an address in the place. Nearly all are
// network interfaces.
func (p place) interfaces() (ids []string) {
	if p.nic != "" {
		return []string{p.nic}
	}
	for _, address := range value(p.subnet.Properties).IPConfigurations {
		ids = append(ids, path.Dir(path.Dir(value(value(address).ID))))
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// neverLogged says what the place holds whose traffic no flow log records.
func (p place) neverLogged() (clauses []string) {
	if p.nic != "" {
		return nil
	}
	subnet := value(p.subnet.Properties)
	if len(subnet.PrivateEndpoints) > 0 {
		clauses = append(clauses, p.String()+" holds a private endpoint")
	}
	switch {
	case len(subnet.Delegations) > 0:
		service := value(value(value(subnet.Delegations[0]).Properties).ServiceName)
		clauses = append(clauses, p.String()+" is delegated to "+cmp.Or(service, "a service"))
	case len(subnet.ServiceAssociationLinks)+len(subnet.ResourceNavigationLinks) > 0:
		clauses = append(clauses, p.String()+" holds a service that Azure manages")
	}
	return clauses
}

func (p place) holdsApplicationGateway() bool {
	return p.nic == "" && len(value(p.subnet.Properties).ApplicationGatewayIPConfigurations) > 0
}

// addressSpace returns that of the place's virtual network.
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
