package armsim

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

// tick is the resolution of the Activity Log's times.
const tick = 100 * time.Nanosecond

// activityEvent is an entry of the Activity Log.
type activityEvent struct {
	resource address
	at       time.Time
	members  rawObject
}

// loggedWrite is a write of an NSG or a rule. Its events are made when the log is read.
type loggedWrite struct {
	*call
	reply       *reply
	at          time.Time
	correlation string
}

// logWrite records the request for the Activity Log, if it is an authenticated write of an NSG or a rule.
func (c *call) logWrite(rep *reply) {
	if !c.IsWrite() || !c.is(nsgPath) && !c.is(rulePath) || rep.status == http.StatusUnauthorized {
		return
	}
	// Writes are at least three ticks apart, so that each one's three events stay in order even on a stopped clock.
	at := time.Now().UTC().Truncate(tick)
	if n := len(c.writes); n > 0 {
		at = later(at, c.writes[n-1].at.Add(3*tick))
	}
	correlation := cmp.Or(c.Header.Get("x-ms-correlation-request-id"), guidOf(uint64(len(c.writes)+1)))
	c.writes = append(c.writes, loggedWrite{call: c, reply: rep, at: at, correlation: correlation})
}

func later(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// events returns the events of w so far. The first event has the
// request's body, and the second has the body of Azure's answer.
func (w loggedWrite) events() []activityEvent {
	started := w.event(w.at, "Started", "", map[string]string{"requestbody": string(w.Body)})
	code := strings.ReplaceAll(http.StatusText(w.reply.status), " ", "")
	answered := func(status, bodyName string) activityEvent {
		properties := map[string]string{"statusCode": code, bodyName: string(w.reply.body)}
		return w.event(w.at.Add(tick), status, code, properties)
	}
	switch {
	case w.reply.status >= http.StatusBadRequest:
		return []activityEvent{started, answered("Failed", "statusMessage")}
	case w.begun == nil:
		return []activityEvent{started, answered(succeeded, "responseBody")}
	}
	events := []activityEvent{started, answered("Accepted", "responseBody")}
	if w.begun.status != inProgress {
		events = append(events, w.event(later(w.begun.ends, w.at.Add(2*tick)), w.begun.status, "", nil))
	}
	return events
}

func (w loggedWrite) event(at time.Time, status, subStatus string, properties map[string]string) activityEvent {
	resourceType := nsgType
	if w.is(rulePath) {
		resourceType += "/securityRules"
	}
	word := func(value string) []byte { return encode(map[string]string{"value": value, "localizedValue": value}) }
	caller, claims := callerOf(w.Header)
	id := fmt.Sprintf("%s/events/%s/ticks/%d", w.Path, w.correlation, at.UnixNano()/int64(tick))
	return activityEvent{resource: w.address, at: at, members: rawObject{
		"id":                   encode(id),
		"caller":               encode(caller),
		"category":             word("Administrative"),
		"claims":               encode(claims),
		"correlationId":        encode(w.correlation),
		"eventTimestamp":       encode(at.UTC()),
		"operationName":        word(resourceType + "/" + w.action()),
		"properties":           encode(properties),
		"resourceGroupName":    encode(w.parts[3]),
		"resourceId":           encode(w.Path),
		"resourceProviderName": word("Microsoft.Network"),
		"resourceType":         word(resourceType),
		"status":               word(status),
		"subStatus":            word(subStatus),
		"subscriptionId":       encode(w.parts[1]),
	}}
}

// callerOf returns the caller of a request and its token's claims, as the log shows them.
func callerOf(header http.Header) (caller string, claims map[string]string) {
	claims = tokenClaims(header)
	caller = cmp.Or(claims["upn"], claims["oid"])
	for short, long := range map[string]string{
		"upn": "http://schemas.xmlsoap.org/ws/2005/05/identity/claims/upn",
		"oid": "http://schemas.microsoft.com/identity/claims/objectidentifier",
	} {
		if value, ok := claims[short]; ok {
			claims[long] = value
			delete(claims, short)
		}
	}
	return caller, claims
}

// parseEvent parses an event for [Server.Put]. The event's id is its resource's id followed by /events/ID/ticks/N.
func parseEvent(a address, data []byte) (e activityEvent, err error) {
	e.resource = a.prefix(len(a.parts) - 4)
	if e.members, err = parseObject(data); err != nil {
		return activityEvent{}, err
	}
	return e, json.Unmarshal(e.members["eventTimestamp"], &e.at)
}
