package migrate_test

import (
	"fmt"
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
	b := baselineOf(t, on("/subnets/app"))
	for _, c := range []struct {
		plan *migrate.Plan
		want string
	}{
		{plan: on("/SUBNETS/app")},
		{plan: on()},
		{plan: on("/subnets/db"), want: "The NSG no longer protects app. The NSG now protects db."},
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
