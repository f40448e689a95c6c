package migrate_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// newsText compares, and gives the first NSG's changed values, the rules that are gone, and the traffic.
func newsText(plan *migrate.Plan, b *migrate.Baseline) string {
	plan.CompareWith(b)
	g := plan.Groups[0]
	var parts []string
	for _, r := range g.Rules {
		if r.News == nil {
			continue
		}
		for _, d := range r.News.Fields {
			parts = append(parts, fmt.Sprintf("%s %s %s>%s", r.Name, d.Field, d.From, d.To))
		}
	}
	if g.News != nil {
		parts = append(parts, "gone: "+words(nsg.Names(g.News.GoneRules)))
		for _, c := range g.News.Traffic {
			parts = append(parts, c.Description)
		}
	}
	return strings.Join(parts, "; ")
}

func TestABaselineShowsValuesAndTraffic(t *testing.T) {
	earlier := specs{"web 100 allow 443 from=Internet", "copy 110 allow 443 from=Internet"}
	b := baselineOf(t, auditOf(t, earlier, ""))
	for _, c := range []struct {
		name string
		live specs
		want string
	}{
		{name: "nothing changed", live: earlier, want: ""},
		{name: "a duplicate went", live: earlier.less("copy"), want: "gone: copy"},
		{
			name: "a port changed", live: earlier.with("web 100 allow 8443 from=Internet"),
			want: "web destinationPorts 443>8443; gone: ; opens inbound tcp/8443 from Internet",
		},
		{name: "both went", live: specs{}, want: "gone: web copy; closes inbound tcp/443 from Internet"},
	} {
		same(t, c.name, newsText(auditOf(t, c.live, ""), b), c.want)
	}
}

func TestAMaskedBaselineIsNotTakenForTraffic(t *testing.T) {
	earlier := auditOf(t, specs{"office 100 allow 443 from=203.0.113.9"}, "")
	earlier.Groups[0].Rules[0].Source = nsg.ParseAddresses(nsg.SensitiveText)
	plan := auditOf(t, specs{}, "")
	same(t, "news", newsText(plan, baselineOf(t, earlier)), "gone: office")
	mentions(t, plan.Groups[0].News.TrafficUnknown, "sensitive")
	same(t, "rules that were not compared", plan.UncomparedRules, 1)
}

func TestABaselineShowsAttachments(t *testing.T) {
	on := func(subnets ...string) *migrate.Plan {
		group := parsedGroup(t, armGroup(demoID, nil))
		group.Subnets = subnets
		group.AttachmentsUnknown = subnets == nil
		return dryRun(t, "", &migrate.Declared{}, group)
	}
	b := baselineOf(t, on("/v/subnets/app"))
	for _, c := range []struct {
		plan *migrate.Plan
		want string
	}{
		{plan: on("/V/SUBNETS/app")},
		{plan: on()},
		{plan: on("/v/subnets/app", "/virtualMachineScaleSets/s/virtualMachines/3/networkInterfaces/nic")},
		{plan: on("/v/subnets/db"), want: "The NSG no longer protects the subnet v/app. The NSG now protects the subnet v/db."},
	} {
		c.plan.CompareWith(b)
		c.plan.CompareWith(b)
		var news []string
		for _, f := range c.plan.Groups[0].Findings {
			if f.New {
				news = append(news, f.Message)
			}
		}
		same(t, "news", words(news), c.want)
	}
	attached := on("/v/subnets/app")
	attached.CompareWith(baselineOf(t, on()))
	same(t, "after an export without attachments", findingLine(attached.Groups[0], "attachments-changed"), "")
}

func TestABaselinesDescriptionIsComparedInNormalForm(t *testing.T) {
	described := func() *migrate.Plan {
		plan := auditOf(t, specs{webSpec}, "")
		plan.Groups[0].Rules[0].Description = "caf\u00e9"
		return plan
	}
	earlier := described()
	earlier.Groups[0].Rules[0].Description = "cafe\u0301"
	plan := described()
	plan.CompareWith(baselineOf(t, earlier))
	same(t, "since", plan.Groups[0].Rules[0].Since, migrate.SinceSame)
}

func TestAContractWithoutFlowsIsNoNewsAfterAnotherChange(t *testing.T) {
	policy := migrate.Policy{Contracts: []migrate.Contract{contract("deny 443 10.0.2.0/24 10.0.0.0/8")}}
	b := baselineOf(t, planUnder(t, policy, &migrate.Declared{}, specs{webSpec, straySpec}))
	plan := planUnder(t, policy, &migrate.Declared{}, specs{webSpec})
	plan.CompareWith(b)
	mentions(t, findingLine(plan.Groups[0], "unused-contract"), "warning")
	same(t, "is new", slices.ContainsFunc(plan.Groups[0].Findings, func(f nsg.Finding) bool { return f.New }), false)
}

func TestABaselineNamesTheNSGsThatAreGone(t *testing.T) {
	b := baselineOf(t, auditOf(t, specs{"web 100 allow 443"}, ""))
	elsewhere := dryRun(t, "", nil, parsedGroup(t, armGroup(idOf("other"), specs{})))
	elsewhere.CompareWith(b)
	elsewhere.CompareWith(b)
	same(t, "gone", fmt.Sprint(len(elsewhere.GoneGroups), elsewhere.GoneGroups[0].Rules), "1 [web]")
	same(t, "notes", strings.Count(fmt.Sprint(elsewhere.Findings), "groups-gone"), 1)
	same(t, "a new NSG has no difference", elsewhere.Groups[0].News == nil, true)
}
