package armsim

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

// The simulator understands only the resourceGroup and limit clauses of a query. It assumes that every query
// asks for whole NSGs, ordered by id.
var (
	resourceGroupClause = regexp.MustCompile(`\bresourceGroup\s*=~\s*('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")`)
	limitClause         = regexp.MustCompile(`\|\s*(?:limit|take)\s+(\d{1,9})\b`)
	escapedCharacter    = regexp.MustCompile(`\\(.)`)
)

const (
	graphQueries = 15
	graphWindow  = 5 * time.Second

	graphSubscriptions    = 1000
	graphManagementGroups = 10
	graphPayload          = 16 << 20
)

// graphQuota counts the queries of the current window.
type graphQuota struct {
	used   int
	resets time.Time
}

type graphRequest struct {
	Query            string   `json:"query"`
	Subscriptions    []string `json:"subscriptions"`
	ManagementGroups []string `json:"managementGroups"`
	Options          struct {
		Top       int    `json:"$top"`
		SkipToken string `json:"$skipToken"`
	} `json:"options"`
}

// queryGraph answers a Resource Graph query, or returns 429 if the quota is used up.
func (c *call) queryGraph() *reply {
	now := time.Now()
	if !now.Before(c.quota.resets) {
		c.quota = graphQuota{resets: now.Add(graphWindow)}
	}
	left := c.quota.resets.Sub(now)
	var r *reply
	if c.quota.used < graphQueries {
		c.quota.used++
		r = c.runQuery()
	} else {
		r = failure(http.StatusTooManyRequests, "RateLimiting", "Too many queries in %v.", graphWindow).retryAfter(left)
	}
	return r.with("x-ms-user-quota-remaining", strconv.Itoa(graphQueries-c.quota.used)).
		with("x-ms-user-quota-resets-after", fmt.Sprintf("00:00:%02d", wholeSeconds(left)))
}

func (c *call) runQuery() *reply {
	var q graphRequest
	switch err := json.Unmarshal(c.Body, &q); {
	case err != nil:
		return malformed(err)
	case q.Query == "":
		return badRequest("BadRequest", "The query is empty.")
	case len(q.Subscriptions) > 0 && len(q.ManagementGroups) > 0:
		return badRequest("BadRequest", "Give subscriptions or management groups, not both.")
	case len(q.Subscriptions) > graphSubscriptions || len(q.ManagementGroups) > graphManagementGroups:
		return badRequest("BadRequest", "The query has too many scopes.")
	}

	subscriptions, everywhere := c.graphScope(q)
	clause := resourceGroupClause.FindStringSubmatch(q.Query)
	var resourceGroup string
	if clause != nil {
		resourceGroup = escapedCharacter.ReplaceAllString(clause[1][1:len(clause[1])-1], "$1")
	}
	groups := where(c.nsgs, func(g *nsg) bool {
		return (everywhere || subscriptions[strings.ToLower(g.parts[1])]) &&
			(clause == nil || strings.EqualFold(g.parts[3], resourceGroup))
	})
	limit := limitClause.FindStringSubmatch(resourceGroupClause.ReplaceAllString(q.Query, ""))
	if limit != nil {
		n, _ := strconv.Atoi(limit[1]) // nine digits at most
		groups = groups[:min(n, len(groups))]
	}

	size := min(c.opts.PageSize, maxPageSize, cmp.Or(max(0, q.Options.Top), maxPageSize))
	rows, next, refusal := cut(groups, q.Options.SkipToken, size)
	if refusal != nil {
		return refusal
	}
	// A query with a limit gets no skip token, so the rows after the first page are lost.
	truncated := limit != nil && next != ""
	b := fmt.Appendf(nil, `{"totalRecords":%d,"count":%d,"resultTruncated":"%t","facets":[],"data":`,
		len(groups), len(rows), truncated)
	b = appendArray(b, rows, appendRow)
	if len(b) > graphPayload {
		cause := armError{Code: "ResponsePayloadTooLarge", Message: fmt.Sprintf("The page has %d bytes.", len(b))}
		return armError{"BadRequest", "The query failed.", []armError{cause}}.reply(http.StatusBadRequest)
	}
	if next != "" && !truncated {
		b = appendString(append(b, `,"$skipToken":`...), next)
	}
	return answer(http.StatusOK, append(b, '}'))
}

// graphScope returns the lower-case ids of the subscriptions that q covers, or reports that it covers all. A
// management group with no stored subscriptions is treated as the root group, which covers all.
func (c *call) graphScope(q graphRequest) (subscriptions map[string]bool, everywhere bool) {
	names := slices.Clone(q.Subscriptions)
	for _, name := range q.ManagementGroups {
		scope := managementRoot + strings.ToLower(name)
		isMember := func(doc *armDocument) bool { return !doc.is(lockPath) && within(doc.key, scope) }
		members := where(c.documents, isMember)
		if len(members) == 0 {
			return nil, true
		}
		for _, member := range members {
			names = append(names, member.name())
		}
	}
	subscriptions = make(map[string]bool, len(names))
	for _, name := range names {
		subscriptions[strings.ToLower(name)] = true
	}
	return subscriptions, len(names) == 0
}

// appendRow appends an NSG as Resource Graph shows it: without an etag of its
// own, and with its type and resource group in lower case.
func appendRow(b []byte, g *nsg) []byte {
	b = fmt.Appendf(b, `{"id":%s,"name":%s,"type":%q,"subscriptionId":%s,"resourceGroup":%s`,
		encode(g.id), encode(g.name()), strings.ToLower(nsgType),
		encode(g.parts[1]), encode(strings.ToLower(g.parts[3])))
	return append(g.appendBody(b), '}')
}
