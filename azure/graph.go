package azure

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
)

const (
	queryGraph = "query Resource Graph"

	// A page has at most 1,000 rows, and a query at most 1,000 subscriptions or 10 management groups.
	graphPageSize         = 1000
	graphSubscriptions    = 300
	graphManagementGroups = 10

	// Sorting keeps pages stable. The rules stay nested, since mv-expand would drop some.
	graphSource = "resources | where type =~ 'microsoft.network/networksecuritygroups'"
	graphOrder  = " | order by id asc"
)

// GraphGroups finds NSGs through Azure Resource Graph. Its data may lag, so the result is for reports and never
// for writes.
//
// The unread result has an error for each subscription in scope.Subscriptions that cannot be read.
func (c *Client) GraphGroups(ctx context.Context, scope nsg.Scope) (groups []nsg.Group, unread []error, err error) {
	subscriptions := distinct(scope.Subscriptions)
	if err := checkNames(queryGraph, slices.Concat(subscriptions, scope.ManagementGroups)...); err != nil {
		return nil, nil, err
	}
	search := graphSearch{connection: c.connection, text: graphSource, pageSize: graphPageSize}
	if scope.ResourceGroup != "" {
		search.text += " | where resourceGroup =~ " + kustoString(scope.ResourceGroup)
	}
	for batch := range slices.Chunk(subscriptions, graphSubscriptions) {
		// Resource Graph rejects a batch if it can read none of the subscriptions. checkSilent reports why.
		before := len(search.found.groups)
		err := search.run(ctx, graphQuery{Subscriptions: batch})
		isRefused := errors.Is(err, errForbidden) || hasCode(err, "NoValidSubscriptionsInQueryRequest")
		if err != nil && (!isRefused || len(search.found.groups) > before) {
			return nil, nil, err
		}
	}
	batches := slices.Collect(slices.Chunk(distinct(scope.ManagementGroups), graphManagementGroups))
	if len(batches) == 0 && len(subscriptions) == 0 {
		batches = [][]string{nil} // one query with no scope searches every readable subscription
	}
	for _, batch := range batches {
		if err := search.run(ctx, graphQuery{ManagementGroups: batch}); err != nil {
			return nil, nil, err
		}
	}
	unread = c.checkSilent(ctx, &search.found, subscriptions, scope.ResourceGroup)
	if ctx.Err() != nil {
		return nil, nil, interrupted(ctx, queryGraph)
	}
	return search.found.groups, unread, nil
}

// graphSearch is a series of queries under one quota.
type graphSearch struct {
	*connection
	text  string
	found nsgSet
	// pause is how long the next request must wait for the quota to reset.
	pause time.Duration
	// pageSize shrinks until pages fit Resource Graph's limit of 16 MiB.
	pageSize int
}

type graphQuery struct {
	Query            string   `json:"query"`
	Subscriptions    []string `json:"subscriptions,omitempty"`
	ManagementGroups []string `json:"managementGroups,omitempty"`
	Options          struct {
		Top       int    `json:"$top"`
		SkipToken string `json:"$skipToken,omitempty"`
		Format    string `json:"resultFormat"`
	} `json:"options"`
}

type graphPage struct {
	Rows      []jsontext.Value `json:"data"`
	Truncated jsontext.Value   `json:"resultTruncated"`
	SkipToken string           `json:"$skipToken"`
	Total     int              `json:"totalRecords"`
}

// run adds the NSGs of q's subscriptions or management groups to s.found.
func (s *graphSearch) run(ctx context.Context, q graphQuery) error {
	q.Query = s.text + graphOrder
	q.Options.Format = "objectArray"
	rows := 0
	return eachPage(queryGraph, "", func(skipToken string) (string, error) {
		q.Options.SkipToken = skipToken
		var page graphPage
		rep, err := s.readPage(ctx, q, &page)
		rows += len(page.Rows)
		switch {
		case err != nil:
			return "", err
		case page.Rows == nil:
			return "", unreadable(queryGraph, errors.New("it holds no rows"))
		case isTrue(page.Truncated), page.SkipToken == "" && rows < page.Total:
			return "", failure("name fewer subscriptions, or leave out --graph",
				"Resource Graph cut its result short, so NSGs would be missed")
		case strings.EqualFold(rep.header.Get("x-ms-tenant-subscription-limit-hit"), "true"):
			return "", failure("name the subscriptions with --subscription, or a smaller --management-group",
				"the scope has more subscriptions than Resource Graph searches at once, so NSGs would be missed")
		}
		s.pause = min(rep.retryAfter(), longestWait)
		for _, row := range page.Rows {
			if err := s.found.parse(row); err != nil {
				return "", unreadable(queryGraph, err)
			}
		}
		return page.SkipToken, nil
	})
}

// readPage waits for the quota if necessary, and fetches one page. It halves the page size until the page fits.
func (s *graphSearch) readPage(ctx context.Context, q graphQuery, page *graphPage) (rep *reply, err error) {
	if s.pause > 0 {
		s.waiting(fmt.Sprintf("Resource Graph's quota is used up; going on in %s", s.pause))
		_ = parallel.Sleep(ctx, s.pause) // if ctx ends, the request below fails
		s.pause = 0
	}
	r := s.managerRequest(queryGraph, readGroups, "/providers/Microsoft.ResourceGraph/resources", "2024-04-01")
	r.method = http.MethodPost
	if len(q.Subscriptions) > 0 {
		// Use the first subscription's token. Subscriptions in other tenants return no rows, so checkSilent reads them.
		r.subscription = q.Subscriptions[0]
	}
	for ; ; s.pageSize /= 2 {
		q.Options.Top = s.pageSize
		if r.body, err = marshal(q); err == nil {
			rep, err = s.decode(ctx, r, page)
		}
		if !hasCode(err, "ResponsePayloadTooLarge") || s.pageSize == 1 {
			return rep, err
		}
	}
}

// checkSilent lists, through ARM, each subscription for which Resource Graph returned no rows, and returns the
// errors. Resource Graph shows an unreadable subscription as empty. Any NSGs that ARM lists are added to found,
// since Resource Graph may not have indexed them yet.
func (c *Client) checkSilent(ctx context.Context, found *nsgSet, subscriptions []string, resourceGroup string) []error {
	answered := map[string]bool{}
	for _, g := range found.groups {
		answered[g.ID.Key().Subscription] = true
	}
	silent := filter(subscriptions, func(id string) bool { return !answered[strings.ToLower(id)] })
	groups := make([][]nsg.Group, len(silent))
	failures := make([]error, len(silent))
	parallel.For(len(silent), parallelReads, func(i int) {
		groups[i], failures[i] = c.Groups(ctx, silent[i], resourceGroup)
	})
	found.add(slices.Concat(groups...)...)
	failures = filter(failures, func(err error) bool { return err != nil && !errors.Is(err, nsg.ErrNoResourceGroup) })
	return slices.Compact(failures) // a halt gives every subscription the same error
}

var kustoEscapes = strings.NewReplacer(`\`, `\\`, `'`, `\'`, "\n", `\u000a`, "\r", `\u000d`)

// kustoString quotes text as a string literal of the Kusto Query Language (KQL).
func kustoString(text string) string { return "'" + kustoEscapes.Replace(text) + "'" }

// distinct returns names without duplicates, ignoring case.
func distinct(names []string) []string {
	seen := map[string]bool{}
	return filter(names, func(name string) bool {
		isNew := !seen[strings.ToLower(name)]
		seen[strings.ToLower(name)] = true
		return isNew
	})
}
