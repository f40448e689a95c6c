package migrate_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

func decisionLine(d migrate.Decision) string {
	parts := []string{d.Verdict}
	for _, r := range d.Rules {
		if len(r.If) > 0 {
			r.Name += "?"
		}
		parts = append(parts, r.Name)
	}
	return words(parts)
}

func TestExplainFlows(t *testing.T) {
	type q = migrate.Question
	g := planFor(t, upgradedSpecs.with("blobs 300 allow 445 from=Storage", "mail 300 deny 25 dir=Outbound to=Internet"), allEight)
	for _, c := range []struct {
		question     q
		today, after string
	}{
		{question: q{Source: "8.8.8.8", Port: 6443}, today: "allow kubernetes", after: "allow kubernetes-new"},
		{question: q{Source: "203.0.113.7", Port: 8132}, today: "allow konnectivity", after: "deny DenyAllInBound"},
		{question: q{Source: "internet", Port: 31000}, today: "allow nodeports", after: "deny DenyAllInBound"},
		{question: q{Source: "VirtualNetwork", Port: 8132}, today: "allow konnectivity", after: "allow AllowVnetInBound"},
		{question: q{Source: "10.1.2.3", Port: 8132}, today: "allow konnectivity", after: "depends AllowVnetInBound? DenyAllInBound"},
		{question: q{Source: "168.63.129.16/32", Port: 8132}, today: "allow konnectivity", after: "allow AllowVnetInBound"},
		{question: q{Source: "8.8.8.8", Port: 6443, Protocol: "udp"}, today: "deny DenyAllInBound", after: "deny DenyAllInBound"},
		{question: q{Source: "8.8.8.8", Protocol: "ICMP"}, today: "deny DenyAllInBound", after: "deny DenyAllInBound"},
		{question: q{Source: "8.8.8.8", Port: 445}, today: "depends blobs? DenyAllInBound", after: "depends blobs? DenyAllInBound"},
		{question: q{Source: "storage", Port: 445}, today: "allow blobs", after: "allow blobs"},
		{question: q{Direction: "outbound", Destination: "8.8.8.8", Port: 25}, today: "deny mail", after: "deny mail"},
	} {
		e, err := migrate.Explain(g, c.question)
		noError(t, err)
		same(t, fmt.Sprint(c.question), decisionLine(e.Today)+"; "+decisionLine(e.AfterClean), c.today+"; "+c.after)
	}

	e, err := migrate.Explain(planFor(t, upgradedSpecs.less("join-new"), allEight), q{Source: "8.8.8.8", Port: 30090})
	noError(t, err)
	same(t, "refused", e.Refused, true)
	same(t, "status", e.Today.Rules[0].Status, migrate.Orphan)
	mentions(t, words(e.Assumptions), "in Internet and outside the virtual network")
}

func TestExplainRefusesWhatIsNoFlow(t *testing.T) {
	for q, want := range map[migrate.Question]string{
		{Source: "8.8.8.8"}:                                  "no port",
		{Port: 22}:                                           "no source",
		{Source: " ", Port: 22}:                              "no source",
		{Direction: "outbound", Port: 22}:                    "no destination",
		{Source: "*", Port: 22}:                              "not an address",
		{Source: "10.0.0.256", Port: 22}:                     "not an address",
		{Source: "10.0.0.1/8", Port: 22}:                     "not an address",
		{Source: "8.8.8.8", Port: 22, Direction: "up"}:       "not a direction",
		{Source: "8.8.8.8", Port: 22, Protocol: "*"}:         "not a protocol",
		{Source: "8.8.8.8", Port: 22, Protocol: "icmp"}:      "has no ports",
		{Source: "8.8.8.8", Destination: "fd00::1", Port: 1}: "IPv4 and an IPv6",
	} {
		err := q.Check()
		mentions(t, fmt.Sprint(err), want)
		same(t, "has a hint", nsg.Hint(err) != "", true)
	}
}

// Explain, Reach and the effects are three answers to one question.
func TestExplainAgreesWithThePlan(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	pick := func(values ...string) string { return values[random.IntN(len(values))] }
	has := func(p nsg.Ports, port uint16) bool {
		return slices.ContainsFunc(p.Ranges(), func(r nsg.PortRange) bool { return r.First <= port && port <= r.Last })
	}
	changed := 0
	for range 200 {
		var live specs
		for i := range 6 {
			low := 1 + random.IntN(4)
			live = append(live, fmt.Sprintf("%s%d %d %s %d-%d from=%s", pick("old", "r"), i, 100+i, pick("allow", "deny"), low, low+random.IntN(2), pick("*", "Internet", "10.0.0.0/8")))
		}
		g := planFor(t, live, "legacy=old*")
		reach := g.Reach()
		before, after := reach.Today, reach.Today
		if reach.After != nil {
			after = *reach.After
		}
		for port := uint16(1); port <= 5; port++ {
			e, err := migrate.Explain(g, migrate.Question{Source: "8.8.8.8", Port: port})
			noError(t, err)
			what := fmt.Sprint(live, port)
			same(t, what, e.Today.Verdict == "allow", has(before.TCP.ToAnyone, port))
			same(t, what, e.AfterClean.Verdict == "allow", has(after.TCP.ToAnyone, port))
			if e.Today.Verdict != e.AfterClean.Verdict {
				changed++
				same(t, what, slices.ContainsFunc(g.Traffic, func(c nsg.TrafficChange) bool { return c.Before == e.Today.Rules[0].Name }), true)
			}
		}
	}
	same(t, "some flows changed", changed > 50, true)
}

func TestOpenPortsOfACluster(t *testing.T) {
	live := upgradedSpecs.with("dns 300 allow 53 proto=Udp from=8.8.8.0/24", "lan 301 allow 22 from=10.0.0.0/8")
	reach := planFor(t, live, allEight).Reach()
	same(t, "today", reach.Today.TCP.ToAnyone.String(), "4000,6443,8132,9000,9999,30000-32767")
	same(t, "after", reach.After.TCP.ToSome.String(), "4000,6443,9000,9999,30081,30090")
	same(t, "udp from some addresses", reach.Today.UDP.ToSome.String(), "53")
	same(t, "udp from anyone", reach.Today.UDP.ToAnyone.String(), "")
}
