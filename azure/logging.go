package azure

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Logging finds the flow logs that record an NSG's traffic, and the traffic that they miss (blind spots). An
// NSG, subnet or interface without a working flow log is reported as a blind spot, not as an error.
func (c *Client) Logging(ctx context.Context, group nsg.Group) (_ nsg.Logging, err error) {
	// An NSG that was not read from ARM may lack its subnets, interfaces and location, so read it again.
	if len(group.Raw) == 0 {
		group, err = c.Group(ctx, group.ID)
	}
	if errors.Is(err, nsg.ErrNotFound) {
		return nsg.Logging{BlindSpots: []string{"the NSG does not exist in Azure"}}, nil
	}
	if err != nil {
		return nsg.Logging{}, err
	}
	// An NSG, its networks and their flow logs share a subscription and a region.
	s := survey{Logging: nsg.Logging{GUID: group.GUID}, nsgID: group.ID.String()}
	s.logs, err = c.flowLogs.get(ctx, group.ID.Subscription+"/"+group.Location, func() (flowLogsByTarget, error) {
		return flowLogsIn(ctx, c.connection, group.ID.Subscription, group.Location)
	})
	if err != nil {
		return nsg.Logging{}, err
	}

	var unplaced string
	for i, id := range slices.Concat(group.Subnets, group.Interfaces) {
		var p protectedPlace
		switch {
		case !strings.EqualFold(subscriptionOf(id), group.ID.Subscription):
			err = nsg.ErrNotFound
		case i < len(group.Subnets):
			p, err = c.subnetPlace(ctx, id)
		default:
			p, err = c.interfacePlace(ctx, id)
		}
		switch {
		case errors.Is(err, nsg.ErrNotFound):
			unplaced = cmp.Or(unplaced, lastName(id))
		case err != nil:
			return nsg.Logging{}, err
		default:
			s.describe(p)
			s.chooseLogs(p)
		}
	}
	if unplaced != "" {
		s.addBlindSpots("the NSG is attached to " + unplaced + ", and Azure does not say which subnet that is in")
	} else if len(s.Places) == 0 {
		s.addBlindSpots("the NSG is attached to no subnet and no interface")
	}
	s.addLogs(s.logs.of(s.nsgID), nil)
	return s.Logging, nil
}

// A survey builds the [nsg.Logging] of one NSG.
type survey struct {
	nsg.Logging
	nsgID string
	// logs are all the flow logs of the NSG's region.
	logs flowLogsByTarget
}

// endpointTags maps a service endpoint's name to its service tag, where the two differ.
var endpointTags = map[string]string{
	"cognitiveservices": "CognitiveServicesManagement",
	"containerregistry": "AzureContainerRegistry",
	"keyvault":          "AzureKeyVault",
	"web":               "AppService",
}

// describe adds the blind spots, address space, service endpoints and interfaces of p to the survey.
func (s *survey) describe(p protectedPlace) {
	s.addBlindSpots(p.blindSpots...)
	for _, text := range value(value(p.network.Properties).AddressSpace).AddressPrefixes {
		if prefix, err := netip.ParsePrefix(value(text)); err == nil {
			s.AddressSpace = appendNew(s.AddressSpace, prefix)
		}
	}
	for _, endpoint := range p.subnet.ServiceEndpoints {
		// The endpoint Microsoft.Storage.Global has the tag Storage.
		if parts := strings.Split(value(value(endpoint).Service), "."); len(parts) > 1 {
			tag := cmp.Or(endpointTags[strings.ToLower(parts[1])], parts[1])
			s.ServiceEndpoints = appendNew(s.ServiceEndpoints, tag)
		}
	}
	for _, nic := range p.interfaces {
		// An interface that was never attached to a virtual machine has no MAC address.
		if nic.MAC != "" {
			s.Interfaces = append(s.Interfaces, nic.Interface)
		}
	}
}

// chooseLogs adds the flow logs that record p, and any blind spots. A log is "in force" if it gets current traffic.
func (s *survey) chooseLogs(p protectedPlace) {
	// An interface's flow log takes precedence over its subnet's, and the subnet's over the virtual network's. The
	// wider logs are read too, for the time before the narrower log began.
	ofWhole := s.logs.of(p.targets...)
	ofMembers := s.logs.of(p.memberIDs...)
	ofNSG := s.logs.of(s.nsgID)
	isEnabled := func(log flowLog) bool { return log.enabled }
	var inForce []flowLog
	if i := slices.IndexFunc(ofWhole, isEnabled); i >= 0 {
		inForce = append(filter(ofMembers, isEnabled), ofWhole[i])
	}

	switch {
	case len(inForce) > 0 && len(defects(inForce)) == 0:
		// All the place's traffic is recorded, so there is no blind spot.
	case len(defects(ofNSG)) < len(ofNSG): // an NSG flow log works
		inForce = ofNSG
		s.relyOnNSGFlowLog(p)
	case len(inForce) > 0:
		s.addBlindSpots(defects(inForce)...)
	case len(ofWhole)+len(ofNSG) > 0:
		s.addBlindSpots(defects(slices.Concat(ofWhole, ofNSG))...)
	default:
		s.addBlindSpots("no flow log records " + p.name)
	}
	s.addLogs(slices.Concat(ofWhole, ofMembers, ofNSG), inForce)

	logged := nsg.LoggedPlace{Name: p.name}
	for _, log := range slices.Concat(ofWhole, ofNSG) {
		if !log.filtered {
			logged.Logs = append(logged.Logs, log.ID)
		}
	}
	s.Places = append(s.Places, logged)
}

// relyOnNSGFlowLog adds the blind spots of a place that only an NSG flow log, the older kind, records.
func (s *survey) relyOnNSGFlowLog(p protectedPlace) {
	if p.gateway != "" {
		s.addBlindSpots(p.name + " holds " + p.gateway + ", which an NSG flow log does not record")
	}
	onPath := []string{value(value(p.subnet.NetworkSecurityGroup).ID)}
	for _, nic := range p.interfaces {
		onPath = append(onPath, nic.nsgID)
	}
	others := filter(onPath, func(id string) bool { return id != "" && !strings.EqualFold(id, s.nsgID) })
	if len(others) > 0 {
		s.addBlindSpots("NSG " + lastName(others[0]) +
			" is on the same path, and NSG flow logs record an allowed flow for only one of two NSGs")
	}
}

// addLogs adds logs to s.Logs. Even a filtered or disabled log is added, since it holds evidence. A log is
// marked Former unless it records the current traffic of at least one [protectedPlace].
func (s *survey) addLogs(logs, inForce []flowLog) {
	for _, log := range logs {
		i := slices.IndexFunc(s.Logs, func(known nsg.FlowLog) bool { return known.ID == log.ID })
		if i < 0 {
			i = len(s.Logs)
			s.Logs = append(s.Logs, log.FlowLog)
			s.Logs[i].Former = true
		}
		if log.enabled && !log.failed && slices.Contains(inForce, log) {
			s.Logs[i].Former = false
		}
	}
}

func (s *survey) addBlindSpots(clauses ...string) { s.BlindSpots = appendNew(s.BlindSpots, clauses...) }

// appendNew appends the values that the list lacks.
func appendNew[T comparable](list []T, values ...T) []T {
	for _, v := range values {
		if !slices.Contains(list, v) {
			list = append(list, v)
		}
	}
	return list
}

func filter[T any](list []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), func(v T) bool { return !keep(v) })
}
