package armsim_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
)

func TestDeleteRunsOnTheClock(t *testing.T) {
	for hide, during := range map[bool]string{false: "200 Deleting", true: "404 NotFound "} {
		synctest.Test(t, func(t *testing.T) {
			s := newSim(t, armsim.Options{OperationTime: 3 * time.Second, RetryAfter: time.Second, HideDeleting: hide})
			before := s.get(groupID)
			write := s.do("DELETE", ruleID("a"), "")
			s.want("delete", write, "202")
			s.want("Retry-After", write.header.Get("Retry-After"), "1")

			time.Sleep(3*time.Second - time.Nanosecond)
			running, rule := s.get(groupID), s.get(ruleID("a"))
			s.want("running group", running.Properties.ProvisioningState, "Updating")
			s.want("running rule", fmt.Sprint(rule, " ", rule.Properties.ProvisioningState), during)
			s.want("running poll", s.poll(write).Status, "InProgress")
			s.want("running result", s.get(write.header.Get("Location")), "202")

			time.Sleep(time.Nanosecond)
			after := s.get(groupID)
			s.want("group", after.Properties.ProvisioningState, "Succeeded")
			s.want("poll", s.poll(write).Status, "Succeeded")
			s.want("result", s.get(write.header.Get("Location")), "204")
			s.want("rules", s.rules(), "b")
			s.want("distinct etags", len(map[string]bool{before.Etag: true, running.Etag: true, after.Etag: true}), "3")
			s.want("etag of a sibling", s.get(ruleID("b")).Etag, after.Etag)
		})
	}
}

func TestConditions(t *testing.T) {
	const stale, fresh, failed = `W/"old"`, "fresh", "412 PreconditionFailed"
	ignoring := armsim.Options{IgnoreIfMatchOnRules: true}
	for _, tc := range []struct {
		opts                                  armsim.Options
		method, id, body, header, value, want string
	}{
		{method: "DELETE", id: ruleID("a"), header: "If-Match", value: fresh, want: "202"},
		{method: "DELETE", id: ruleID("a"), header: "If-Match", value: stale, want: failed},
		{opts: ignoring, method: "DELETE", id: ruleID("a"), header: "If-Match", value: stale, want: "202"},
		{method: "PUT", id: ruleID("c"), body: ruleJSON("c", 102, ""), header: "If-Match", value: fresh, want: "201"},
		{method: "PUT", id: ruleID("c"), body: ruleJSON("c", 102, ""), header: "If-Match", value: stale, want: failed},
		{method: "PUT", id: ruleID("c"), body: ruleJSON("c", 102, ""), header: "If-Match", value: "*", want: failed},
		{method: "PUT", id: ruleID("c"), body: ruleJSON("c", 102, ""), header: "If-None-Match", value: "*", want: "201"},
		{method: "PUT", id: ruleID("a"), body: ruleJSON("a", 102, ""), header: "If-None-Match", value: "*", want: failed},
		{opts: ignoring, method: "PUT", id: ruleID("a"), body: ruleJSON("a", 102, ""), header: "If-None-Match", value: "*", want: "200"},
		{opts: ignoring, method: "PUT", id: groupID, body: groupJSON(groupID), header: "If-Match", value: stale, want: failed},
		{method: "PUT", id: groupID, body: groupJSON(groupID), header: "If-Match", value: fresh, want: "200"},
		{method: "PUT", id: groupID + "2", body: groupJSON(groupID), header: "If-Match", value: stale, want: failed},
		{opts: armsim.Options{IgnoreIfMatchOnDeleted: true}, method: "PUT", id: groupID + "2", body: groupJSON(groupID), header: "If-Match", value: stale, want: "201"},
		{method: "GET", id: groupID, header: "If-Match", value: stale, want: failed},
		{opts: armsim.Options{IgnoreIfMatchOnGet: true}, method: "GET", id: groupID, header: "If-Match", value: stale, want: "200"},
	} {
		s := newSim(t, tc.opts)
		before := s.get(groupID)
		got := s.do(tc.method, tc.id, tc.body, tc.header, strings.Replace(tc.value, fresh, before.Etag, 1))
		s.want(fmt.Sprintf("%+v", tc), got, tc.want)
		if tc.want == failed {
			s.want("group after a refusal", string(s.get(groupID).body), string(before.body))
		}
	}
}

func TestPolling(t *testing.T) {
	s := newSim(t, armsim.Options{})
	write := s.do("DELETE", ruleID("a"), "")
	s.want("Retry-After", write.header.Values("Retry-After"), "[]")
	s.want("leaked If-Match", s.poll(write, "If-Match", s.get(groupID).Etag), "412 PreconditionFailed")
	unsigned, _, _ := strings.Cut(write.header.Get("Azure-AsyncOperation"), "&")
	s.want("URL without its signature", s.get(unsigned), "404 NotFound")

	s = newSim(t, armsim.Options{DenyPolling: true})
	s.want("denied", s.poll(s.do("DELETE", ruleID("a"), "")), "403 AuthorizationFailed")
	s.want("rules", s.rules(), "b")
}

func TestDeleteOfWhatIsMissing(t *testing.T) {
	for status, want := range map[int]string{0: "204", 200: "200", 404: "404 NotFound"} {
		s := newSim(t, armsim.Options{MissingRuleStatus: status})
		s.want("rule", s.do("DELETE", ruleID("c"), ""), want)
		s.want("group", s.do("DELETE", groupID, ""), "202")
		s.want("rule of a deleted group", s.do("DELETE", ruleID("a"), ""), "404 ResourceNotFound")
	}
}

func TestOverlappingWrites(t *testing.T) {
	for _, tc := range []struct {
		opts                 armsim.Options
		second, first, rules string
	}{
		{second: "201", first: "Succeeded", rules: "b c"},
		{opts: armsim.Options{BusyStatus: 429}, second: "429 RetryableError", first: "Succeeded", rules: "b"},
		{opts: armsim.Options{BusyStatus: 409}, second: "409 AnotherOperationInProgress", first: "Succeeded", rules: "b"},
		{opts: armsim.Options{Supersede: true}, second: "201", first: "Canceled", rules: "a b c"},
		{opts: armsim.Options{Supersede: true, HideDeleting: true}, second: "201", first: "Canceled", rules: "a b c"},
		{opts: armsim.Options{Supersede: true, CanceledTakesEffect: true}, second: "201", first: "Canceled", rules: "b c"},
	} {
		for _, write := range [][3]string{{"DELETE", ruleID("a")}, {"PUT", groupID, groupJSON(groupID, ruleJSON("b", 101, ""))}} {
			synctest.Test(t, func(t *testing.T) {
				tc.opts.OperationTime = time.Second
				s, what := newSim(t, tc.opts), fmt.Sprintf("%s with %+v", write[0], tc.opts)
				first := s.do(write[0], write[1], write[2])
				s.want(what, s.do("PUT", ruleID("c"), ruleJSON("c", 102, "")), tc.second)
				time.Sleep(time.Second)
				s.want(what, s.poll(first).Status, tc.first)
				s.want(what, s.rules(), tc.rules)
				s.want(what, s.get(groupID).Properties.ProvisioningState, "Succeeded")
			})
		}
	}
}

// A write that fails to take must not take another writer's rule with it.
func TestWritesThatDoNotTake(t *testing.T) {
	for _, tc := range []struct {
		opts          armsim.Options
		fault         armsim.Fault
		status, rules string
	}{
		{fault: armsim.Fault{NoEffect: true}, status: "Succeeded", rules: "a b other"},
		{fault: armsim.Fault{Cancel: true}, status: "Canceled", rules: "a b other"},
		{opts: armsim.Options{CanceledTakesEffect: true}, fault: armsim.Fault{Cancel: true}, status: "Canceled", rules: "b other"},
	} {
		for _, write := range [][3]string{{"DELETE", ruleID("a")}, {"PUT", groupID, groupJSON(groupID, ruleJSON("b", 101, ""))}} {
			synctest.Test(t, func(t *testing.T) {
				tc.opts.OperationTime = time.Second
				s := newSim(t, tc.opts)
				s.Intercept(func(armsim.Request) armsim.Fault { return tc.fault })
				accepted := s.do(write[0], write[1], write[2])
				s.put(ruleJSON("other", 500, ""))
				time.Sleep(time.Second)
				s.want("status", s.poll(accepted).Status, tc.status)
				s.want(fmt.Sprintf("%s with %+v", write[0], tc.fault), sorted(s.rules()), tc.rules)
			})
		}
	}

	s := newSim(t, armsim.Options{DeleteHasNoEffect: true})
	s.want("status", s.poll(s.do("DELETE", ruleID("a"), "")).Status, "Succeeded")
	s.want("rules", s.rules(), "a b")
}

func TestGroupPutWithOmissions(t *testing.T) {
	for keep, want := range map[bool]string{false: "map[] false ", true: "map[k:v] true a"} {
		s := newSim(t, armsim.Options{KeepOmitted: keep})
		s.put(`{"id":"` + groupID + `","location":"x","tags":{"k":"v"},"properties":{"flushConnection":true,` +
			`"subnets":[{"id":"linked"}],"securityRules":[` + ruleJSON("a", 100, "") + `]}}`)
		s.want("put", s.do("PUT", groupID, `{"location":"x"}`), "200")
		g := s.get(groupID)
		s.want("group", fmt.Sprint(g.Tags, g.Properties.FlushConnection, " ", s.rules()), want)
		s.want("keeps its subnet", strings.Contains(string(g.body), "linked"), "true")
	}
}

func TestSpellingsSurvive(t *testing.T) {
	s := newSim(t, armsim.Options{})
	rule := ruleJSON("A", 100, `"protocol":"TCP","destinationPortRange":"","destinationPortRanges":["22"],"future":{"n":[1]}`)
	s.want("put", s.do("PUT", strings.ToUpper(ruleID("a")), `{"novel":1.50,`+rule[1:]), "200")
	read := s.get(groupID)
	for _, want := range []string{
		`"id":"` + ruleID("a") + `"`, `"protocol":"TCP"`, `"destinationPortRange":""`,
		`"destinationPortRanges":["22"]`, `"future":{"n":[1]}`, `"novel":1.50`,
	} {
		if !strings.Contains(string(read.body), want) {
			t.Errorf("no %s in %s", want, read.body)
		}
	}
	s.want("group sent back as read", string(s.do("PUT", groupID, string(read.body)).body), string(read.body))
}

func TestLocks(t *testing.T) {
	const locked = "409 ScopeLocked"
	for _, tc := range []struct{ scope, level, deleteRule, putGroup, atScope string }{
		{scope: groupID, level: "CanNotDelete", deleteRule: locked, putGroup: "200", atScope: "l"},
		{scope: resourceGroup, level: "CanNotDelete", deleteRule: locked, putGroup: "200", atScope: "l"},
		{scope: strings.ToUpper(subscription), level: "ReadOnly", deleteRule: locked, putGroup: locked, atScope: "l"},
		{scope: ruleID("a"), level: "CanNotDelete", deleteRule: locked, putGroup: "200"},
		{scope: groupID + "2", level: "ReadOnly", deleteRule: "202", putGroup: "200"},
		{scope: resourceGroup + "2", level: "ReadOnly", deleteRule: "202", putGroup: "200"},
	} {
		s := newSim(t, armsim.Options{})
		s.put(fmt.Sprintf(`{"id":%q,"name":"l","properties":{"level":%q}}`, tc.scope+locks+"/l", tc.level))
		s.want(tc.scope+" list", names(s.get(groupID+locks+"?$filter=atScope()").Value), tc.atScope)
		s.want(tc.scope+" delete", s.do("DELETE", ruleID("a"), ""), tc.deleteRule)
		s.want(tc.scope+" put", s.do("PUT", groupID, groupJSON(groupID)), tc.putGroup)
		s.want("unlock", s.Delete(tc.scope+locks+"/l"), "<nil>")
		s.want("unlocked", s.do("DELETE", groupID, ""), "202")
	}
}

func TestValidation(t *testing.T) {
	const dns = `"direction":"Outbound","destinationAddressPrefix":"AzurePlatformDNS",`
	const mixedFamilies = "ResourceCannotContainAddressPrefixesFromDifferentAddressFamilies"
	const list = `"sourceAddressPrefix":"","sourceAddressPrefixes":`
	for overrides, code := range map[string]string{
		`"priority":101`:                                   "SecurityRuleConflict",
		`"priority":101,"direction":"INBOUND"`:             "SecurityRuleConflict",
		`"priority":101,"direction":"Outbound"`:            "",
		`"priority":4096`:                                  "",
		`"priority":null`:                                  "SecurityRuleInvalidPriority",
		`"priority":"high"`:                                "InvalidRequestFormat",
		`"protocol":"Sctp"`:                                "SecurityRuleInvalidProtocol",
		`"description":"` + strings.Repeat("é", 140) + `"`: "",

		`"sourcePortRange":"0-65535"`:                    "",
		`"sourcePortRange":"65536"`:                      "SecurityRuleInvalidPortRange",
		`"sourcePortRange":"80,81"`:                      "SecurityRuleInvalidPortRange",
		`"sourcePortRange":"81-80"`:                      "SecurityRuleInvalidPortRange",
		`"sourcePortRange":"any"`:                        "SecurityRuleInvalidPortRange",
		`"sourcePortRange":"","sourcePortRanges":["*"]`:  "SecurityRuleParameterContainsInvalidPortRanges",
		`"sourcePortRanges":["1"]`:                       "SecurityRuleParametersConflict",
		`"protocol":"Icmp","destinationPortRange":null`:  "SecurityRuleParametersMissingForPortRanges",
		`"sourceAddressPrefix":"111"`:                    "",
		`"sourceAddressPrefix":"Storage.WestEurope"`:     "",
		`"sourceAddressPrefix":"Any"`:                    "SecurityRuleInvalidAddressPrefix",
		`"sourceAddressPrefix":"10.0.0.68/27"`:           "SecurityRuleInvalidAddressPrefix",
		`"destinationAddressPrefix":""`:                  "SecurityRuleParametersMissing",
		`"sourceAddressPrefixes":["10.0.0.1"]`:           "SecurityRuleParametersConflict",
		`"sourceApplicationSecurityGroups":[{"id":"x"}]`: "SecurityRuleParametersConflict",

		dns + `"access":"Deny"`:                                  "",
		dns + `"access":"Allow"`:                                 "SecurityRuleInvalidAccessType",
		dns + `"access":"Deny","sourceAddressPrefix":"10.0.0.1"`: "InvalidDNSExfilSourceTag",

		list + `[],"sourceApplicationSecurityGroups":[{"id":"x"}]`: "",
		list + `["10.0.0.0/25","10.0.0.128/25"]`:                   "",
		list + `["fd00::/8"],"destinationAddressPrefix":"::1"`:     "",
		list + `["10.0.0.0/25","fd00::/8"]`:                        mixedFamilies,
		list + `["10.0.0.1"],"destinationAddressPrefix":"::1"`:     mixedFamilies,
		list + `["10.0.0.9","11.0.0.0/8","10.0.0.0/8"]`:            "OverlappingSubnetsNotPermittedInSecurityRule",
		list + `["Internet"]`:                                      "SecurityRuleParameterContainsUnsupportedValue",
		list + `["*"]`:                                             "SecurityRuleParameterContainsUnsupportedValue",
	} {
		rule := ruleJSON("c", 102, overrides)
		for id, body := range map[string]string{ruleID("c"): rule, groupID: groupJSON(groupID, ruleJSON("b", 101, ""), rule)} {
			s := newSim(t, armsim.Options{})
			got := s.do("PUT", id, body)
			s.want(overrides, got.Error.Code, code)
			if code != "" {
				s.want(overrides, fmt.Sprint(got.code, " ", s.rules()), "400 a b")
			}
		}
	}

	s := newSim(t, armsim.Options{})
	s.want("bad name", s.do("PUT", ruleID("c."), ruleJSON("c.", 102, "")), "400 InvalidResourceName")
	s.want("broken body", s.do("PUT", ruleID("c"), "{"), "400 InvalidRequestFormat")
	s.want("twins", s.do("PUT", groupID, groupJSON(groupID, ruleJSON("x", 100, ""), ruleJSON("X", 101, ""))), "400 InvalidRequestFormat")

	s.put(ruleJSON("old", 200, `"sourceAddressPrefix":"10.0.0.68/27"`))
	s.want("group with an old invalid rule", s.do("PUT", groupID, string(s.get(groupID).body)), "400 SecurityRuleInvalidAddressPrefix")
	s.want("rule beside it", s.do("PUT", ruleID("c"), ruleJSON("c", 102, "")), "201")
}

// BenchmarkCleanup is the simulator's share of one run of a soak test.
func BenchmarkCleanup(b *testing.B) {
	var rules []string
	for i := range 14 {
		rules = append(rules, ruleJSON(fmt.Sprint("r", i), 100+i, ""))
	}
	group := groupJSON(groupID, rules...)
	for b.Loop() {
		s := sim{armsim.New(armsim.Options{}), b}
		s.put(group)
		for i := range 8 {
			write := s.do("DELETE", ruleID(fmt.Sprint("r", i)), "", "If-Match", s.get(groupID).Etag)
			s.want("delete", s.poll(write).Status, "Succeeded")
		}
	}
}
