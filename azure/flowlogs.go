package azure

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v12"
	"github.com/go-json-experiment/json"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

const (
	watcherType = "Microsoft.Network/networkWatchers"
	flowLogType = watcherType + "/flowLogs"
)

// Logging finds the flow logs that record an NSG's traffic, and what they miss.
// An NSG, subnet or interface without a working log is a blind spot, and no error.
func (c *Client) Logging(ctx context.Context, group nsg.Group) (nsg.Logging, error) {
	// An NSG that is not from ARM may lack its attachments, and has no location.
	if len(group.Raw) == 0 {
		var err error
		group, err = c.Group(ctx, group.ID)
		if errors.Is(err, nsg.ErrNotFound) {
			return nsg.Logging{BlindSpots: []string{"the NSG does not exist in Azure"}}, nil
		}
		if err != nil {
			return nsg.Logging{}, err
		}
	}
	var resource struct {
		Location string `json:"location"`
	}
	if err := json.Unmarshal(group.Raw, &resource, lenient); err != nil {
		return nsg.Logging{}, unreadable("read NSG "+group.ID.Name, err)
	}
	places, unplaced, err := c.places(ctx, group)
	if err != nil {
		return nsg.Logging{}, err
	}
	// An NSG, its networks and their flow logs share a subscription and a region.
	logs, err := c.flowLogs.get(group.ID.Subscription+"/"+resource.Location, func() (map[string][]flowLog, error) {
		return c.flowLogsByTarget(ctx, group.ID.Subscription, resource.Location)
	})
	if err != nil {
		return nsg.Logging{}, err
	}

	s := survey{Logging: nsg.Logging{GUID: group.GUID}, group: group.ID, byTarget: logs}
	for _, p := range places {
		s.addPlace(p)
	}
	if len(unplaced) > 0 {
		s.blind("the NSG is attached to " + lastName(unplaced[0]) + ", and Azure does not say which subnet that is in")
	}
	if len(places)+len(unplaced) == 0 {
		s.blind("the NSG is attached to no subnet and no interface")
	}
	s.addLogs(s.logsOf(group.ID.String()), nil)
	return s.Logging, nil
}

// A survey gathers how one NSG is logged.
type survey struct {
	nsg.Logging
	group nsg.ID
	// byTarget has the flow logs of the NSG's region, by the id of their target in lower case.
	byTarget map[string][]flowLog
}

func (s *survey) addPlace(p place) {
	s.AddressSpace = appendNew(s.AddressSpace, p.addressSpace()...)
	s.ServiceEndpoints = appendNew(s.ServiceEndpoints, p.serviceEndpointTags()...)
	s.Interfaces = append(s.Interfaces, p.loggedInterfaces()...)
	s.blind(p.blindSpots()...)

	// Azure records an interface in the narrowest virtual network flow log that
	// has it. A wider log is read all the same, for the time before that began.
	ofParts := s.logsOf(p.interfaceIDs()...)
	ofWhole := s.logsOf(value(p.subnet.ID), value(p.network.ID))
	if p.nic != "" {
		ofWhole = slices.Concat(ofParts, ofWhole)
		ofParts = nil
	}
	ofGroup := s.logsOf(s.group.String())
	var inForce []flowLog
	if enabled := filter(ofWhole, flowLog.isEnabled); len(enabled) > 0 {
		inForce = append(filter(ofParts, flowLog.isEnabled), enabled[0])
	}

	switch {
	case len(inForce) > 0 && len(defects(inForce)) == 0:
		// All of the place is recorded.
	case len(defects(ofGroup)) < len(ofGroup):
		inForce = ofGroup
		s.relyOnNSGFlowLog(p)
	case len(inForce) > 0:
		s.blind(defects(inForce)...)
	case len(ofWhole)+len(ofGroup) > 0:
		s.blind(defects(slices.Concat(ofWhole, ofGroup))...)
	default:
		s.blind("no flow log records " + p.String())
	}
	s.addLogs(slices.Concat(ofWhole, ofParts, ofGroup), inForce)

	logged := nsg.LoggedPlace{Name: p.String()}
	for _, log := range slices.Concat(ofWhole, ofGroup) {
		if !log.filtered {
			logged.Logs = append(logged.Logs, log.ID)
		}
	}
	s.Places = append(s.Places, logged)
}

// relyOnNSGFlowLog adds what the older kind of log misses of a place.
func (s *survey) relyOnNSGFlowLog(p place) {
	if gateway := p.gateway(); gateway != "" {
		s.blind(p.String() + " holds " + gateway + ", which an NSG flow log does not record")
	}
	for _, other := range p.groupsOnPath() {
		if !strings.EqualFold(other, s.group.String()) {
			s.blind(fmt.Sprintf("NSG %s is on the same path, and NSG flow logs record an allowed flow "+
				"for only one of two NSGs", lastName(other)))
			break
		}
	}
}

// logsOf returns the logs of the targets, in their order.
func (s *survey) logsOf(targets ...string) (logs []flowLog) {
	for _, target := range targets {
		logs = append(logs, s.byTarget[strings.ToLower(target)]...)
	}
	return logs
}

// addLogs adds logs to be read, since even a filtered or a stopped log holds
// evidence. A log is former unless it is in force in some place.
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

func (s *survey) blind(clauses ...string) { s.BlindSpots = appendNew(s.BlindSpots, clauses...) }

// appendNew appends those values that list lacks.
func appendNew[T comparable](list []T, values ...T) []T {
	for _, v := range values {
		if !slices.Contains(list, v) {
			list = append(list, v)
		}
	}
	return list
}

func filter[T any](list []T, keep func(T) bool) (kept []T) {
	for _, v := range list {
		if keep(v) {
			kept = append(kept, v)
		}
	}
	return kept
}

// A flowLog is a flow log with its settings. Azure leaves one enabled that it
// has failed to set up.
type flowLog struct {
	nsg.FlowLog
	enabled, failed, filtered bool
}

func newFlowLog(resource armnetwork.FlowLog) flowLog {
	p := value(resource.Properties)
	l := flowLog{
		FlowLog:  nsg.FlowLog{ID: value(resource.ID), Target: value(p.TargetResourceID), Storage: value(p.StorageID)},
		enabled:  value(p.Enabled),
		failed:   strings.EqualFold(string(value(p.ProvisioningState)), string(armnetwork.ProvisioningStateFailed)),
		filtered: strings.TrimSpace(value(p.EnabledFilteringCriteria)) != "" || leavesOutStates(value(p.RecordTypes)),
	}
	// The settings name a workspace even while they are switched off.
	analytics := value(value(p.FlowAnalyticsConfiguration).NetworkWatcherFlowAnalyticsConfiguration)
	if value(analytics.Enabled) {
		l.Workspace = value(analytics.WorkspaceID)
	}
	return l
}

// leavesOutStates reports whether a list such as "B,E" lacks one of the states
// of a flow. An empty list means all.
func leavesOutStates(recordTypes string) bool {
	recorded := strings.ToUpper(strings.TrimSpace(recordTypes))
	return recorded != "" && strings.ContainsFunc("BCED", func(state rune) bool {
		return !strings.ContainsRune(recorded, state)
	})
}

func (l flowLog) isEnabled() bool { return l.enabled }

// defects says why each log that misses traffic of its target does so.
func defects(logs []flowLog) (clauses []string) {
	for _, l := range logs {
		name := "flow log " + lastName(l.ID)
		switch {
		case !l.enabled:
			clauses = append(clauses, name+" is switched off")
		case l.failed:
			clauses = append(clauses, name+" is in the state Failed")
		case l.filtered:
			clauses = append(clauses, name+" is filtered")
		}
	}
	return clauses
}

// flowLogsByTarget lists the flow logs of a region or, if that is "", of all regions.
func (c *Client) flowLogsByTarget(ctx context.Context, subscription, region string) (map[string][]flowLog, error) {
	r := request{what: "list the network watchers of subscription " + subscription, permission: watcherType + "/read"}
	clients, err := c.networkClients(ctx, subscription, networkAPIVersion, r)
	if err != nil {
		return nil, err
	}
	// A watcher may have any name, and be in any resource group.
	watchers, err := sdkList(ctx, r.what, clients.NewWatchersClient().NewListAllPager(nil),
		func(page armnetwork.WatchersClientListAllResponse) ([]*armnetwork.Watcher, *string) {
			return page.Value, page.NextLink
		})
	if err != nil {
		return nil, err
	}
	byTarget := map[string][]flowLog{}
	for _, watcher := range watchers {
		if region != "" && !sameRegion(value(watcher.Location), region) {
			continue
		}
		id, ok := parseResourceID(value(watcher.ID), watcherType)
		if !ok {
			return nil, unreadable(r.what, errors.New("a watcher has no id"))
		}
		resources, err := c.listFlowLogs(ctx, id)
		if err != nil {
			return nil, err
		}
		for _, resource := range resources {
			log := newFlowLog(resource)
			target := strings.ToLower(log.Target)
			byTarget[target] = append(byTarget[target], log)
		}
	}
	return byTarget, nil
}

func (c *Client) listFlowLogs(ctx context.Context, watcher *arm.ResourceID) ([]armnetwork.FlowLog, error) {
	r := request{what: "list the flow logs of " + watcher.Name, permission: flowLogType + "/read"}
	clients, err := c.networkClients(ctx, watcher.SubscriptionID, networkAPIVersion, r)
	if err != nil {
		return nil, err
	}
	return sdkList(ctx, r.what, clients.NewFlowLogsClient().NewListPager(watcher.ResourceGroupName, watcher.Name, nil),
		func(page armnetwork.FlowLogsClientListResponse) ([]*armnetwork.FlowLog, *string) {
			return page.Value, page.NextLink
		})
}

// sameRegion takes "West Europe" for "westeurope", as ARM does.
func sameRegion(a, b string) bool {
	return strings.EqualFold(strings.ReplaceAll(a, " ", ""), strings.ReplaceAll(b, " ", ""))
}
