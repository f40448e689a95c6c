package azure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/monitor/armmonitor"
	"github.com/go-json-experiment/json"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
)

const (
	readActivity = "Microsoft.Insights/eventtypes/values/read"

	// activityReach is an hour short of the 90 days beyond which Azure refuses a
	// query. Every page repeats the start time, and clocks differ.
	activityReach = 90*24*time.Hour - time.Hour

	// fewResourceGroups is the most that get a query each. For more, one query
	// of the whole subscription is cheaper.
	fewResourceGroups = 20
	parallelQueries   = 4
)

// ActivityLog reads the last 90 days of the Activity Log of the groups'
// resource groups. It calls visit, one call at a time, for each event about a
// write of a group or a rule. Other groups may be among them, and an event may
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
	// The SDK asks, but does not get to decode the answer. Its model takes every
	// property for a string, so one event with a number would fail its whole page.
	options := *a.client.network
	options.APIVersion = ""
	logs, err := armmonitor.NewActivityLogsClient(subscription, nil, &options)
	if err != nil {
		return err
	}
	filter := fmt.Sprintf("eventTimestamp ge '%s' and %s", a.since.Format(time.RFC3339), condition)
	r := request{what: "read the Activity Log of " + scope, permission: readActivity}
	r.send = func(ctx context.Context) error {
		_, err := logs.NewListPager(filter, nil).NextPage(ctx)
		return err
	}
	for seen := (pageSet{}); ; {
		rep, err := a.client.read(ctx, r)
		if err != nil {
			return err
		}
		next, err := a.visitPage(rep.body)
		if err := cmp.Or(err, seen.add(next)); err != nil {
			return unreadable(r.what, err)
		}
		if next == "" {
			return nil
		}
		r.send = direct(a.client.pipeline, http.MethodGet, next)
	}
}

// visitPage reports the events of a page, and returns the link to the next one, if any.
func (a *activityReader) visitPage(body []byte) (next string, err error) {
	var page struct {
		Events   []logEvent `json:"value"`
		NextLink string     `json:"nextLink"`
	}
	if err := json.Unmarshal(body, &page, lenient); err != nil {
		return "", errors.New(describeLogError(err))
	}
	if page.Events == nil {
		return "", errors.New("it holds no list")
	}
	a.visiting.Lock()
	defer a.visiting.Unlock()
	for _, e := range page.Events {
		if err := e.report(a.visit); err != nil {
			return "", err
		}
	}
	return page.NextLink, nil
}
