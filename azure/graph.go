package azure

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
)

const (
	graphAPIVersion = "2024-04-01"
	graphPageSize   = 1000 // the most that Resource Graph gives
	graphBatchSize  = 300  // subscriptions in one query, which takes 1,000 at most
	graphGroupLimit = 10   // management groups in one query

	// Sorting keeps pages stable. The rules stay nested, since mv-expand cuts
	// them off.
	graphSource = "resources | where type =~ 'microsoft.network/networksecuritygroups'"
	graphOrder  = " | order by id asc"
)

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

// GraphGroups finds NSGs through Azure Resource Graph. Its data may lag, so
// the result is for reports and never for writes.
//
// Unread has an error for each named subscription that cannot be read.
func (c *Client) GraphGroups(ctx context.Context, scope nsg.Scope) (groups []nsg.Group, unread []error, err error) {
	text := graphSource
	if scope.ResourceGroup != "" {
		text += " | where resourceGroup =~ " + kustoString(scope.ResourceGroup)
	}
	text += graphOrder

	subscriptions := distinct(scope.Subscriptions)
	if err := checkNames("query Resource Graph", slices.Concat(subscriptions, scope.ManagementGroups)...); err != nil {
		return nil, nil, err
	}
	search := graphSearch{client: c, pageSize: graphPageSize}
	for batch := range slices.Chunk(subscriptions, graphBatchSize) {
		// Graph refuses a batch of which it can read nothing. The check below
		// then says why, for each subscription.
		before := len(search.found.groups)
		err := search.run(ctx, graphQuery{Query: text, Subscriptions: batch})
		refused := errors.Is(err, errForbidden) && len(search.found.groups) == before
		if err != nil && !refused {
			return nil, nil, err
		}
	}
	batches := slices.Collect(slices.Chunk(distinct(scope.ManagementGroups), graphGroupLimit))
	if len(batches) == 0 && len(subscriptions) == 0 {
		batches = [][]string{nil} // everywhere
	}
	for _, batch := range batches {
		if err := search.run(ctx, graphQuery{Query: text, ManagementGroups: batch}); err != nil {
			return nil, nil, err
		}
	}
	unread = c.checkSilent(ctx, &search.found, subscriptions, scope.ResourceGroup)
	if ctx.Err() != nil {
		return nil, nil, interrupted(ctx, "query Resource Graph")
	}
	return search.found.groups, unread, nil
}

// graphSearch is a series of queries under one quota.
type graphSearch struct {
	client *Client
	found  groupSet
	// pause is how long the quota makes the next request wait.
	pause time.Duration
	// pageSize shrinks until pages fit Resource Graph's limit of 16 MiB.
	pageSize int
}

// run adds the rows of every page of q.
func (s *graphSearch) run(ctx context.Context, q graphQuery) error {
	const what = "query Resource Graph"
	q.Options.Format = "objectArray"
	rows := 0
	return eachPage(what, "", func(skipToken string) (string, error) {
		q.Options.SkipToken = skipToken
		rep, err := s.send(ctx, what, q)
		if err != nil {
			return "", err
		}
		var page struct {
			Data      *[]jsontext.Value `json:"data"`
			Truncated jsontext.Value    `json:"resultTruncated"`
			SkipToken string            `json:"$skipToken"`
			Total     int               `json:"totalRecords"`
		}
		err = json.Unmarshal(rep.body, &page, lenient)
		switch {
		case err != nil:
			return "", unreadable(what, err)
		case page.Data == nil:
			return "", unreadable(what, errors.New("it holds no rows"))
		case isTrue(page.Truncated), page.SkipToken == "" && rows+len(*page.Data) < page.Total:
			return "", &nsg.Error{
				Message: "Resource Graph cut its result short, so NSGs would be missed",
				Hint:    "name fewer subscriptions, or leave out --graph",
			}
		case strings.EqualFold(rep.header.Get("x-ms-tenant-subscription-limit-hit"), "true"):
			return "", &nsg.Error{
				Message: "the scope has more subscriptions than Resource Graph searches at once, " +
					"so NSGs would be missed",
				Hint: "name the subscriptions with --subscription, or a smaller --management-group",
			}
		}
		for _, row := range *page.Data {
			if err := s.found.parse(row); err != nil {
				return "", unreadable(what, err)
			}
		}
		rows += len(*page.Data)
		return page.SkipToken, nil
	})
}

// send asks for one page, once the quota allows it.
func (s *graphSearch) send(ctx context.Context, what string, q graphQuery) (*reply, error) {
	c := s.client
	q.Options.Top = s.pageSize
	body, err := json.Marshal(q, lenient)
	if err != nil {
		return nil, err
	}
	if s.pause > 0 {
		c.waiting(fmt.Sprintf("Resource Graph's quota is used up; going on in %s", s.pause))
		if !sleep(ctx, s.pause) {
			return nil, interrupted(ctx, what)
		}
		s.pause = 0
	}
	r := c.managerRequest(what, readGroups, "/providers/Microsoft.ResourceGraph/resources", graphAPIVersion)
	r.method = http.MethodPost
	r.body = body
	if len(q.Subscriptions) > 0 {
		// Those in another tenant give no rows, and are then asked one by one.
		r.subscription = q.Subscriptions[0]
	}
	rep, err := c.send(ctx, r)
	if errors.Is(err, errPageTooLarge) && s.pageSize > 1 {
		s.pageSize /= 2
		return s.send(ctx, what, q)
	}
	if err == nil {
		s.pause = min(rep.quotaWait(), longestWait)
	}
	return rep, err
}

// checkSilent asks ARM about each subscription that gave no row, since Graph
// shows one that cannot be read as empty. It adds the NSGs that Graph has
// yet to learn of.
func (c *Client) checkSilent(
	ctx context.Context, found *groupSet, subscriptions []string, resourceGroup string,
) []error {
	answered := map[string]bool{}
	for _, g := range found.groups {
		answered[g.ID.Key().Subscription] = true
	}
	groups := make([][]nsg.Group, len(subscriptions))
	failures := make([]error, len(subscriptions))
	parallel.For(len(subscriptions), parallelReads, func(i int) {
		if answered[strings.ToLower(subscriptions[i])] {
			return
		}
		var err error
		if groups[i], err = c.Groups(ctx, subscriptions[i], resourceGroup); !errors.Is(err, nsg.ErrNoResourceGroup) {
			failures[i] = err
		}
	})
	found.add(slices.Concat(groups...)...)
	// A halt gives every subscription the same error.
	return slices.Compact(slices.DeleteFunc(failures, func(err error) bool { return err == nil }))
}

// isTrue reads a flag that Resource Graph writes as a string and some of its
// clients as a boolean.
func isTrue(v jsontext.Value) bool { return strings.EqualFold(strings.Trim(string(v), `"`), "true") }

// kustoString quotes s as a literal of the query language.
func kustoString(s string) string {
	var b strings.Builder
	b.WriteByte('\'')
	for _, r := range s {
		switch {
		case r == '\'' || r == '\\':
			b.WriteString(`\` + string(r))
		case unicode.IsControl(r):
			fmt.Fprintf(&b, `\u%04x`, r)
		default:
			b.WriteRune(r)
		}
	}
	b.WriteByte('\'')
	return b.String()
}

// distinct returns names without those that repeat an earlier one in any case.
func distinct(names []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		key := strings.ToLower(name)
		repeat := seen[key]
		seen[key] = true
		return repeat
	})
}
