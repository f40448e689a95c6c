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

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
)

const (
	readActivity       = "Microsoft.Insights/eventtypes/values/read"
	activityAPIVersion = "2015-04-01"

	// activityWait is the longest that Azure can be asked to work on one page.
	activityWait = 75 * time.Second

	// activityReach is an hour short of the 90 days beyond which Azure refuses a
	// query. Every page repeats the start time, and clocks differ.
	activityReach = 90*24*time.Hour - time.Hour

	// fewResourceGroups is the most that get a query each. For more, one query
	// of the whole subscription is cheaper.
	fewResourceGroups = 20
	parallelQueries   = 4
)

// ActivityLog reads the last 90 days of the Activity Log of the NSGs'
// resource groups. It calls visit, one call at a time, for each event about a
// write of an NSG or a rule. Other NSGs may be among them, and an event may
// come twice.
func (c *Client) ActivityLog(ctx context.Context, groups []nsg.ID, visit func(nsg.WriteEvent)) (nsg.LogExtent, error) {
	now := time.Now().UTC()
	extent := nsg.LogExtent{From: now.Add(-activityReach), To: now, ResourceGroups: map[nsg.ID]bool{}}
	bySubscription := map[string][]string{}
	for _, id := range groups {
		if err := checkNames("read the Activity Log", id.Subscription, id.ResourceGroup); err != nil {
			return nsg.LogExtent{}, err
		}
		scope := nsg.ID{Subscription: id.Subscription, ResourceGroup: id.ResourceGroup}.Key()
		if !extent.ResourceGroups[scope] {
			extent.ResourceGroups[scope] = true
			bySubscription[scope.Subscription] = append(bySubscription[scope.Subscription], id.ResourceGroup)
		}
	}
	reader := &activityReader{client: c, since: extent.From, visit: visit}
	for _, subscription := range slices.Sorted(maps.Keys(bySubscription)) {
		if err := reader.readSubscription(ctx, subscription, bySubscription[subscription]); err != nil {
			return nsg.LogExtent{}, err
		}
	}
	return extent, nil
}

// activityReader runs the queries of one [Client.ActivityLog].
type activityReader struct {
	client *Client
	since  time.Time

	visiting sync.Mutex
	visit    func(nsg.WriteEvent)
}

func (a *activityReader) readSubscription(ctx context.Context, subscription string, resourceGroups []string) error {
	if len(resourceGroups) > fewResourceGroups {
		err := a.query(ctx, subscription, "subscription "+subscription, "resourceProvider eq 'Microsoft.Network'")
		// A role may cover each of the resource groups, and not their subscription.
		if !errors.Is(err, errForbidden) {
			return err
		}
	}
	return parallel.Try(ctx, len(resourceGroups), parallelQueries, func(ctx context.Context, i int) error {
		name := resourceGroups[i]
		condition := "resourceGroupName eq '" + strings.ReplaceAll(name, "'", "''") + "'"
		return a.query(ctx, subscription, "resource group "+name, condition)
	})
}

// query reads the events that meet a condition. The scope says in words which those are.
func (a *activityReader) query(ctx context.Context, subscription, scope, condition string) error {
	// armmonitor is not used. Its model takes every property for a string, so one
	// event with a number would fail its whole page.
	r := a.client.managerRequest("read the Activity Log of "+scope, readActivity,
		"/subscriptions/"+subscription+"/providers/Microsoft.Insights/eventtypes/management/values", activityAPIVersion)
	filter := fmt.Sprintf("eventTimestamp ge '%s' and %s", a.since.Format(time.RFC3339), condition)
	r.url += "&$filter=" + strings.ReplaceAll(url.QueryEscape(filter), "+", "%20")
	r.header = http.Header{"Prefer": {fmt.Sprintf("wait=%.0f", activityWait.Seconds())}}
	r.timeout = a.client.queryTimeout
	return a.client.list(ctx, r, func(item jsontext.Value) error {
		var event logEvent
		if err := json.Unmarshal(item, &event, lenient); err != nil {
			return errors.New(describeLogError(err))
		}
		a.visiting.Lock()
		defer a.visiting.Unlock()
		return event.report(a.visit)
	})
}
