package azure

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
)

const (
	// activityReach is how far back the log is read. Azure rejects a start time more than 90 days ago. The hour's
	// margin is needed because each page's request repeats the start time, and clocks differ.
	activityReach = 90*day - time.Hour
	// fewResourceGroups is the most resource groups to query one by one. For more, one query of the whole
	// subscription is cheaper.
	fewResourceGroups = 20
	parallelQueries   = 4
)

// ActivityLog reads the last 90 days of the Activity Log of the NSGs' resource groups. It calls visit, never
// concurrently, for each event about a write of an NSG or a rule. The events may include other NSGs, and may be
// repeated.
func (c *Client) ActivityLog(ctx context.Context, groups []nsg.ID, visit func(nsg.WriteEvent)) (nsg.LogExtent, error) {
	now := time.Now().UTC()
	period := nsg.Period{From: now.Add(-activityReach), To: now}
	extent := nsg.LogExtent{Period: period, ResourceGroups: map[nsg.ID]bool{}}
	bySubscription := map[string][]string{}
	for _, id := range groups {
		scope := nsg.ID{Subscription: id.Subscription, ResourceGroup: id.ResourceGroup}.Key()
		if !extent.ResourceGroups[scope] {
			extent.ResourceGroups[scope] = true
			bySubscription[scope.Subscription] = append(bySubscription[scope.Subscription], id.ResourceGroup)
		}
	}
	visit = serialized(new(sync.Mutex), visit)
	for _, subscription := range slices.Sorted(maps.Keys(bySubscription)) {
		if err := c.readActivity(ctx, subscription, bySubscription[subscription], extent.From, visit); err != nil {
			return nsg.LogExtent{}, err
		}
	}
	return extent, nil
}

// readActivity reads the events of the given resource groups in one subscription. It does not use the SDK's
// armmonitor, which decodes every property as a string, so that one number would fail a whole page.
func (c *connection) readActivity(
	ctx context.Context, subscription string, resourceGroups []string, since time.Time, visit func(nsg.WriteEvent),
) error {
	if err := checkNames("read the Activity Log", append(resourceGroups, subscription)...); err != nil {
		return err
	}
	// query reads the events that meet a condition. The scope names those events in an error.
	query := func(ctx context.Context, scope, condition string) error {
		r := c.managerRequest("read the Activity Log of "+scope, "Microsoft.Insights/eventtypes/values/read",
			"/subscriptions/"+subscription+"/providers/Microsoft.Insights/eventtypes/management/values", "2015-04-01")
		filter := fmt.Sprintf("eventTimestamp ge '%s' and %s", since.Format(time.RFC3339), condition)
		r.url += "&$filter=" + strings.ReplaceAll(url.QueryEscape(filter), "+", "%20")
		r.header = http.Header{"Prefer": {"wait=75"}} // the longest, in seconds, that Azure will work on a page
		r.timeout = c.queryTimeout
		return eachItem(ctx, c, r, func(event logEvent) error { return event.report(visit) })
	}
	if len(resourceGroups) > fewResourceGroups {
		err := query(ctx, "subscription "+subscription, "resourceProvider eq 'Microsoft.Network'")
		// The user's roles may cover each resource group but not the subscription. If so, query one by one.
		if !errors.Is(err, errForbidden) {
			return err
		}
	}
	return parallel.Try(ctx, len(resourceGroups), parallelQueries, func(ctx context.Context, i int) error {
		condition := "resourceGroupName eq '" + strings.ReplaceAll(resourceGroups[i], "'", "''") + "'"
		return query(ctx, "resource group "+resourceGroups[i], condition)
	})
}
