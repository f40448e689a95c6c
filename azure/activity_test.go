package azure

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
)

const (
	callerID = "11111111-2222-4333-8444-555555555555"
	upnClaim = "http://schemas.xmlsoap.org/ws/2005/05/identity/claims/upn"
	oidClaim = "http://schemas.microsoft.com/identity/claims/objectidentifier"
)

// armEvent returns a successful write in ARM's shape, of rule a or else of the group. More is further members.
func armEvent(ofRule bool, more string) string {
	operation, id := "write", web.String()
	if ofRule {
		operation, id = "securityRules/write", id+"/securityRules/a"
	}
	return fmt.Sprintf(`{%s"eventTimestamp":"2026-03-01T10:00:00.1234567+00:00","resourceId":%q,"status":{"value":"Succeeded"},`+
		`"operationName":{"value":"Microsoft.Network/networkSecurityGroups/%s","localizedValue":null}}`, more, id, operation)
}

// storedEvent is [armEvent] for a rule, in the shape of an export to storage.
func storedEvent(more string) string {
	return fmt.Sprintf(`{%s"time":"2026-03-01T10:00:00.1234567Z","resourceId":%q,"resultType":"Success","category":"Administrative",`+
		`"operationName":"MICROSOFT.NETWORK/NETWORKSECURITYGROUPS/SECURITYRULES/WRITE"}`, more, strings.ToUpper(web.String()+"/securityRules/a"))
}

func readEvents(text string) (events []nsg.WriteEvent, extent nsg.LogExtent, err error) {
	extent, err = ReadActivityLog(strings.NewReader(text), "log.json", func(e nsg.WriteEvent) { events = append(events, e) })
	return events, extent, err
}

func onlyEvent(t *testing.T, text string) nsg.WriteEvent {
	t.Helper()
	events, _, err := readEvents(text)
	if err != nil || len(events) != 1 {
		t.Fatalf("got %d events and %v from %s", len(events), err, text)
	}
	return events[0]
}

func activityFileShapes() map[string]string {
	e, stored := armEvent(true, ""), storedEvent("")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("[" + e + "," + e + "]")
	return map[string]string{
		"the CLI's list":  "[\r\n" + e + ",\r\n" + e + "]\r\n",
		"UTF-16":          utf16,
		"pages":           `{"value":[` + e + `],"nextLink":"x"}{"value":[]}` + "\n" + `{"nextLink":null,"value":[` + e + `]}`,
		"a list of pages": `[{"value":[` + e + `],"nextLink":"x"},{"value":[` + e + `]}]`,
		"JSON lines":      stored + "\n\n" + stored,
		"records":         `{"records":[` + stored + "," + stored + "]}",
	}
}

func TestActivityFileShapes(t *testing.T) {
	at := time.Date(2026, 3, 1, 10, 0, 0, 123456700, time.UTC)
	for name, text := range activityFileShapes() {
		events, extent, err := readEvents(text)
		must(t, err)
		equal(t, name, len(events), 2)
		e := events[1]
		equal(t, name, []any{e.Group.Key(), strings.ToLower(e.Rule), e.Stage, e.At}, []any{web, "a", nsg.WriteSucceeded, at})
		covered := map[nsg.ID]bool{{Subscription: "sub", ResourceGroup: "rg"}: true}
		equal(t, name, extent, nsg.LogExtent{Name: "log.json", Period: nsg.Period{From: at, To: at}, ResourceGroups: covered})
	}
}

func TestActivityFilesThatLookCut(t *testing.T) {
	list := func(n int) string {
		return "[" + strings.Join(slices.Repeat([]string{armEvent(true, "")}, n), ",") + "]"
	}
	for text, want := range map[string][2]bool{
		list(0): {}, list(49): {}, list(50): {true, false}, list(51): {},
		list(50) + list(3):                         {true, false},
		strings.Repeat(storedEvent(""), 50):        {},
		`{"value":` + list(50) + `}`:               {},
		`{"value":` + list(1) + `,"nextLink":"x"}`: {false, true},
	} {
		events, extent, err := readEvents(text)
		must(t, err)
		equal(t, fmt.Sprint(len(events), " events: capped, has a next page"), [2]bool{extent.Capped, extent.HasNextPage}, want)
	}
}

var unusableActivityFiles = map[string]string{
	"":                              "it is empty",
	"\r\n":                          "it is empty",
	"Caller,Time\nprivate,now":      "not valid JSON at byte 0",
	"[" + armEvent(true, ""):        "ends in the middle",
	armEvent(true, "")[:60]:         "ends in the middle",
	"[]]":                           "not valid JSON at byte 2",
	`["private"]`:                   "has an unexpected value",
	`{"eventTimestamp":"private"}`:  `has an unexpected value at byte 18, "/eventTimestamp"`,
	"[" + groupJSON(web, "a") + "]": "record 1 is unusable: it has no time",
	`{"version":4,"resources":[]}`:  "record 1 is unusable",

	`{"records":[{"time":"2026-03-01T10:00:00Z","operationName":"FlowLogFlowEvent"}]}`: "those of another log",
	strings.Replace(armEvent(true, ""), `"status"`, `"x"`, 1):                          "a write has no status",
	strings.Replace(armEvent(true, ""), `"resourceId"`, `"x"`, 1):                      "a write has no resourceId",
}

func TestUnusableActivityFiles(t *testing.T) {
	for text, want := range unusableActivityFiles {
		_, _, err := readEvents(text)
		wantError(t, err, nil, "log.json", want, "az monitor activity-log list")
		if strings.Contains(err.Error(), "private") {
			t.Errorf("the error quotes the file: %v", err)
		}
	}
}

func TestEventsThatAreNoWrites(t *testing.T) {
	write := armEvent(false, "")
	for _, text := range []string{
		strings.Replace(write, "Microsoft.Network/networkSecurityGroups/write", "Microsoft.Authorization/policies/audit/action", 1),
		strings.Replace(write, "Microsoft.Network/networkSecurityGroups/write", "Microsoft.Resources/tags/write", 1),
		strings.Replace(write, "/write", "/join/action", 1),
		strings.Replace(write, "/write", "/providers/Microsoft.Insights/diagnosticSettings/write", 1),
		strings.Replace(write, "Succeeded", "In Progress", 1),
		armEvent(false, `"category":{"value":"Policy"},`),
	} {
		events, extent, err := readEvents(text)
		must(t, err)
		equal(t, text, []any{len(events), tellsOf(extent, web)}, []any{0, true})
	}
}

func TestCallers(t *testing.T) {
	const cluster = "/subscriptions/sub/resourcegroups/rg/providers/Microsoft.ContainerService/managedClusters/shop"
	app := `"` + oidClaim + `":"` + callerID + `","idtyp":"app"`
	for text, want := range map[string]string{
		armEvent(true, `"caller":"User1@example.com","claims":{"`+upnClaim+`":"other@example.com"},`):       "User1@example.com person ",
		armEvent(true, `"caller":"user1@example.com","claims":null,`):                                       "user1@example.com person ",
		armEvent(true, `"caller":"`+callerID+`",`):                                                          callerID + " application ",
		armEvent(true, `"caller":"`+callerID+`","claims":{"idtyp":"user","iat":17},`):                       callerID + " person ",
		armEvent(true, `"caller":"`+callerID+`","claims":{`+app+`,"xms_mirid":"`+cluster+`"},`):             callerID + " managed-identity " + cluster,
		armEvent(true, `"caller":"Microsoft.Insights",`):                                                    "Microsoft.Insights unknown ",
		storedEvent(`"identity":{"claims":{"` + upnClaim + `":"user1@example.com","ipaddr":"192.0.2.1"}},`): "user1@example.com person ",
		storedEvent(`"identity":{"claims":{` + app + `}},`):                                                 callerID + " application ",
		storedEvent(fmt.Sprintf(`"identity":%q,`, `{"claims":{`+app+`}}`)):                                  callerID + " application ",
		storedEvent(`"identity":"Microsoft.Network",`):                                                      " unknown ",
	} {
		e := onlyEvent(t, text)
		equal(t, text, e.By+" "+string(e.ByKind)+" "+e.ByResource, want)
	}
}

func TestLoggedBodies(t *testing.T) {
	body := func(name, text string) string { return fmt.Sprintf(`"properties":{"count":3,%q:%q},`, name, text) }
	group, rule := groupJSON(web, "a", "b"), ruleJSON(web, "a", 100)
	for text, want := range map[string]string{
		armEvent(false, body("responseBody", group)):                                     "[a b]",
		armEvent(false, body("requestbody", group)):                                      "[a b]",
		armEvent(false, `"properties":{"requestBody":`+group+`},`):                       "[a b]",
		armEvent(false, body("responseBody", groupJSON(web))):                            "[]",
		armEvent(true, body("requestbody", strings.Replace(rule, `"name"`, `"x"`, 1))):   "[a]",
		armEvent(false, body("requestbody", `{"tags":{"team":"b"}}`)):                    "unknown",
		armEvent(false, body("responseBody", group[:len(group)/2])):                      "unknown",
		armEvent(false, body("responseBody", strings.Replace(group, "Allow", "***", 1))): "unknown",
		armEvent(true, body("responseBody", "")):                                         "unknown",
		armEvent(true, body("responseBody", "{}")):                                       "unknown",
		armEvent(true, `"subStatus":{"value":"Created"},`):                               "unknown, was absent",
		armEvent(true, body("statusCode", "Created")):                                    "unknown, was absent",
		storedEvent(`"resultSignature":"Succeeded.Created",`):                            "unknown, was absent",
		storedEvent(`"resultSignature":"Succeeded.OK",`):                                 "unknown",
	} {
		e, got := onlyEvent(t, text), "unknown"
		if e.Body != nil {
			got = fmt.Sprint(nsg.Names(e.Body))
		}
		if e.WasAbsent {
			got += ", was absent"
		}
		equal(t, text, got, want)
	}
}

func TestDocumentedActivityEvent(t *testing.T) {
	data := os.Getenv("NSGTIDY_PUBLIC_DATA")
	if data == "" {
		t.Skip("$NSGTIDY_PUBLIC_DATA is not set")
	}
	text, err := os.ReadFile(filepath.Join(data, "evidence", "activity-nsg-write-doc.json"))
	must(t, err)
	e := onlyEvent(t, string(text))
	equal(t, "event", []any{e.Group.Name, e.Rule, e.By, e.ByKind, e.Stage, e.WasAbsent, e.Body == nil},
		[]any{"myNSG", "", "user1@example.com", nsg.CallerPerson, nsg.WriteSucceeded, true, true})
}

func FuzzReadActivityLog(f *testing.F) {
	for _, text := range activityFileShapes() {
		f.Add(text)
	}
	for text := range unusableActivityFiles {
		f.Add(text)
	}
	f.Add(armEvent(false, fmt.Sprintf(`"properties":{"responseBody":%q},`, groupJSON(web, "a"))))
	f.Fuzz(func(t *testing.T, text string) {
		events, extent, err := readEvents(text)
		if err != nil {
			wantError(t, err, nil, "log.json")
			return
		}
		for _, e := range events {
			if e.Group.Name == "" || e.At.Before(extent.From) || e.At.After(extent.To) {
				t.Errorf("%+v is not an event of %+v", e, extent)
			}
		}
	})
}

// activityQueries returns the conditions of the queries so far, less their time.
func (r *rig) activityQueries() (conditions []string) {
	for _, q := range r.sim.Requests() {
		if _, condition, ok := strings.Cut(q.Query.Get("$filter"), " and "); ok {
			equal(r.t, "api-version", q.Query.Get("api-version"), "2015-04-01")
			conditions = append(conditions, condition)
		}
	}
	return conditions
}

func (r *rig) activity(groups ...nsg.ID) (events []nsg.WriteEvent, err error) {
	extent, err := r.ActivityLog(r.t.Context(), groups, func(e nsg.WriteEvent) { events = append(events, e) })
	if err == nil && (!tellsOf(extent, groups[0]) || time.Since(extent.From) < 89*24*time.Hour) {
		r.t.Errorf("the extent is %+v", extent)
	}
	return events, err
}

// inResourceGroups returns web and a namesake in each of n-1 other resource groups.
func inResourceGroups(n int) []nsg.ID {
	ids := slices.Repeat([]nsg.ID{web}, n)
	for i := range ids[1:] {
		ids[i+1].ResourceGroup = fmt.Sprint("rg", i)
	}
	return ids
}

func TestActivityLog(t *testing.T) {
	simulate(t, "pages, throttling and a number among the properties", armsim.Options{PageSize: 2}, func(t *testing.T, r *rig) {
		must(t, r.DeleteRule(t.Context(), r.web(), "a"))
		r.put(fmt.Sprintf(`{"id":"%s/events/1/ticks/1","eventTimestamp":%q,"operationName":{"value":"x/action"},"properties":{"n":1}}`,
			web, time.Now().Format(time.RFC3339)))
		r.failNext(1, armsim.Fault{Status: http.StatusTooManyRequests})
		events, err := r.activity(web, nsg.ID{Subscription: "SUB", ResourceGroup: "RG", Name: "other"})
		must(t, err)
		equal(t, "events", len(events), 3)
		equal(t, "newest", []any{events[0].Rule, events[0].Deletes, events[0].Stage}, []any{"a", true, nsg.WriteSucceeded})
		equal(t, "queries", r.activityQueries(), slices.Repeat([]string{"resourceGroupName eq 'rg'"}, 3))
	})
	for name, tc := range map[string]struct {
		resourceGroups, queries int
		denied                  string
	}{
		"few resource groups":          {resourceGroups: 20, queries: 20, denied: "nothing"},
		"many resource groups":         {resourceGroups: 21, queries: 1, denied: "nothing"},
		"no right to the subscription": {resourceGroups: 21, queries: 22, denied: "resourceProvider"},
	} {
		simulate(t, name, armsim.Options{}, func(t *testing.T, r *rig) {
			must(t, r.DeleteRule(t.Context(), r.web(), "a"))
			r.denyQueries(tc.denied)
			events, err := r.activity(inResourceGroups(tc.resourceGroups)...)
			must(t, err)
			equal(t, "events and queries", []int{len(events), len(r.activityQueries())}, []int{3, tc.queries})
		})
	}
	simulate(t, "no right to one resource group", armsim.Options{}, func(t *testing.T, r *rig) {
		r.denyQueries("'rg3'")
		_, err := r.activity(inResourceGroups(10)...)
		wantError(t, err, nil, "resource group rg3", "Microsoft.Insights/eventtypes/values/read")
	})
	for page, want := range map[string]string{
		`{}`: "holds no list",
		`{"value":[],"nextLink":"https://management.azure.com/again"}`: "never end",
		`{"value":[{"eventTimestamp":"private"}]}`:                     "has an unexpected value",
	} {
		simulate(t, want, armsim.Options{}, func(t *testing.T, r *rig) {
			r.front = func(req *http.Request) (*http.Response, error) { return respond(req, http.StatusOK, page) }
			_, err := r.activity(web)
			wantError(t, err, nil, want)
		})
	}
}

// denyQueries answers 403 to the queries whose filter holds part.
func (r *rig) denyQueries(part string) {
	r.sim.Intercept(func(q armsim.Request) armsim.Fault {
		if strings.Contains(q.Query.Get("$filter"), part) {
			return armsim.Fault{Status: http.StatusForbidden, Code: "AuthorizationFailed"}
		}
		return armsim.Fault{}
	})
}

func tellsOf(extent nsg.LogExtent, group nsg.ID) bool {
	group.Name = ""
	return extent.ResourceGroups[group.Key()]
}

func TestTheActivityLogIsGivenTimeToAnswer(t *testing.T) {
	simulate(t, "70 seconds", armsim.Options{}, func(t *testing.T, r *rig) {
		r.front = func(req *http.Request) (*http.Response, error) {
			equal(t, "Prefer", req.Header.Get("Prefer"), "wait=75")
			if parallel.Sleep(req.Context(), 70*time.Second) != nil {
				return nil, req.Context().Err()
			}
			return respond(req, http.StatusOK, `{"value":[]}`)
		}
		_, err := r.activity(web)
		must(t, err)
		equal(t, "waits", len(r.waited), 0)
	})
}
