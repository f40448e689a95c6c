package armsim

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// listEvents answers a query of the Activity Log, newest event first.
func (c *call) listEvents() *reply {
	filter, isValid := parseActivityFilter(c.Query.Get("$filter"))
	switch {
	case !isValid:
		return activityRefusal(fmt.Sprintf("The filter %q is invalid.", c.Query.Get("$filter")))
	case time.Since(filter.from) > 90*24*time.Hour:
		return activityRefusal("The start time cannot be more than 90 days in the past.")
	}
	events := slices.Clone(c.events)
	for _, w := range c.writes {
		events = append(events, w.events()...)
	}
	subscription := c.prefix(subscriptionParts).key
	events = slices.DeleteFunc(events, func(e activityEvent) bool {
		return !within(e.resource.key, subscription) || !filter.matches(e)
	})
	slices.SortStableFunc(events, func(a, b activityEvent) int { return b.at.Compare(a.at) })

	// Azure does not escape the semicolons in its skip tokens, and they break some URL parsers.
	pages := paging{
		size:      min(c.opts.PageSize, 200),
		parameter: "$skipToken", beforeOffset: "US1:", afterOffset: ";EU1:-1:FFFFFFFF;AS1:-1:FFFFFFFF",
	}
	selected := strings.Fields(strings.ReplaceAll(c.Query.Get("$select"), ",", " "))
	return page(c, pages, events, func(b []byte, e activityEvent) []byte {
		members := maps.Clone(e.members)
		maps.DeleteFunc(members, func(name string, _ jsontext.Value) bool {
			return len(selected) > 0 && name != "id" && !slices.Contains(selected, name)
		})
		return appendEncoded(b, members)
	})
}

// activityRefusal returns an error reply of the Activity Log, which does not wrap it in {"error": ...} as ARM does.
func activityRefusal(message string) *reply {
	return answer(http.StatusBadRequest, encode(map[string]string{"Code": "BadRequest", "Message": message}))
}

// activityFilter is the $filter of a query: a period, and at most one condition that a field equals a value.
type activityFilter struct {
	from, to     time.Time
	field, value string
}

var filterClause = regexp.MustCompile(
	`^(eventTimestamp [gl]e|(?:eventChannels|resourceGroupName|resourceProvider|resourceUri) eq) '?(.*?)'?$`)

func parseActivityFilter(text string) (f activityFilter, isValid bool) {
	for clause := range strings.SplitSeq(text, " and ") {
		match := filterClause.FindStringSubmatch(clause)
		switch {
		case match == nil:
			return f, false
		case match[1] == "eventTimestamp ge":
			f.from = parseFilterTime(match[2])
		case match[1] == "eventTimestamp le":
			f.to = parseFilterTime(match[2])
			if f.to.IsZero() {
				return f, false
			}
		case match[1] == "eventChannels eq":
		case f.field != "":
			return f, false
		default:
			f.field = strings.TrimSuffix(match[1], " eq")
			f.value = match[2]
		}
	}
	return f, !f.from.IsZero()
}

// parseFilterTime parses a time in a $filter, with or without a zone. It returns the zero Time for invalid text.
func parseFilterTime(text string) time.Time {
	plain, _ := time.Parse(time.DateTime, text)
	zoned, _ := time.Parse(time.RFC3339, text)
	return cmp.Or(plain, zoned)
}

func (f activityFilter) matches(e activityEvent) bool {
	// The id is /subscriptions/S/resourceGroups/G/providers/P/..., or shorter.
	parts := slices.Concat(e.resource.parts, make([]string, nsgParts))
	fields := map[string]string{
		"resourceGroupName": parts[3], "resourceProvider": parts[5], "resourceUri": e.resource.key,
	}
	return !e.at.Before(f.from) && (f.to.IsZero() || !e.at.After(f.to)) && strings.EqualFold(fields[f.field], f.value)
}
