package azure

import (
	"context"
	"errors"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v12"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

const (
	watcherType = "Microsoft.Network/networkWatchers"
	flowLogType = watcherType + "/flowLogs"
)

// A flowLog is a flow log with its settings. A log whose provisioning failed may still be marked enabled.
type flowLog struct {
	nsg.FlowLog
	enabled, failed, filtered bool
}

func newFlowLog(resource armnetwork.FlowLog) flowLog {
	p := value(resource.Properties)
	// RecordTypes lists the flow states to log, out of B, C, E and D (begin, continue, end, deny). Empty means all.
	states := strings.ToUpper(strings.TrimSpace(value(p.RecordTypes)))
	isLeftOut := func(state rune) bool { return states != "" && !strings.ContainsRune(states, state) }
	log := flowLog{
		FlowLog: nsg.FlowLog{ID: value(resource.ID), Target: value(p.TargetResourceID), Storage: value(p.StorageID)},
		enabled: value(p.Enabled), failed: strings.EqualFold(string(value(p.ProvisioningState)), "Failed"),
		filtered: strings.TrimSpace(value(p.EnabledFilteringCriteria)) != "" || strings.ContainsFunc("BCED", isLeftOut),
	}
	// The settings name a workspace even while Traffic Analytics is off.
	analytics := value(value(p.FlowAnalyticsConfiguration).NetworkWatcherFlowAnalyticsConfiguration)
	if value(analytics.Enabled) {
		log.Workspace = value(analytics.WorkspaceID)
	}
	return log
}

// defects returns one reason for each log that misses some of its target's traffic.
func defects(logs []flowLog) (clauses []string) {
	for _, log := range logs {
		name := "flow log " + lastName(log.ID)
		switch {
		case !log.enabled:
			clauses = append(clauses, name+" is switched off")
		case log.failed:
			clauses = append(clauses, name+" is in the state Failed")
		case log.filtered:
			clauses = append(clauses, name+" is filtered")
		}
	}
	return clauses
}

// flowLogsByTarget holds flow logs, keyed by the lower-case id of the resource that they record.
type flowLogsByTarget map[string][]flowLog

// of returns the logs of the targets, in the targets' order.
func (all flowLogsByTarget) of(targets ...string) (logs []flowLog) {
	for _, target := range targets {
		logs = append(logs, all[strings.ToLower(target)]...)
	}
	return logs
}

// flowLogsIn lists the flow logs of a region or, if that is "", of all regions.
func flowLogsIn(ctx context.Context, c *connection, subscription, region string) (flowLogsByTarget, error) {
	type watchers = []*armnetwork.Watcher
	r := apiRequest{
		what:       "list the network watchers of subscription " + subscription,
		permission: watcherType + "/read", subscription: subscription,
	}
	// A watcher may have any name, and be in any resource group.
	all, err := sdkList(ctx, r.what, c.network(ctx, r, networkAPIVersion).NewWatchersClient().NewListAllPager(nil),
		func(p armnetwork.WatchersClientListAllResponse) (watchers, *string) { return p.Value, p.NextLink })
	if err != nil {
		return nil, err
	}
	byTarget := flowLogsByTarget{}
	for _, watcher := range all {
		// ARM treats "West Europe" and "westeurope" as the same region.
		location := strings.ReplaceAll(value(value(watcher).Location), " ", "")
		if region != "" && !strings.EqualFold(location, strings.ReplaceAll(region, " ", "")) {
			continue
		}
		id, isWatcher := parseResourceID(value(value(watcher).ID), watcherType)
		if !isWatcher {
			return nil, unreadable(r.what, errors.New("a watcher has no id"))
		}
		resources, err := listFlowLogs(ctx, c, id)
		if err != nil {
			return nil, err
		}
		for _, resource := range resources {
			log := newFlowLog(value(resource))
			byTarget[strings.ToLower(log.Target)] = append(byTarget.of(log.Target), log)
		}
	}
	return byTarget, nil
}

func listFlowLogs(ctx context.Context, c *connection, watcher *arm.ResourceID) ([]*armnetwork.FlowLog, error) {
	type logs = []*armnetwork.FlowLog
	r := apiRequest{
		what:       "list the flow logs of " + watcher.Name,
		permission: flowLogType + "/read", subscription: watcher.SubscriptionID,
	}
	client := c.network(ctx, r, networkAPIVersion).NewFlowLogsClient()
	return sdkList(ctx, r.what, client.NewListPager(watcher.ResourceGroupName, watcher.Name, nil),
		func(p armnetwork.FlowLogsClientListResponse) (logs, *string) { return p.Value, p.NextLink })
}
