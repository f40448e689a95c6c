package review

import (
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/usage"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var (
	ssh       = allow("ssh", 200, "22")
	officeSSH = from(ssh, "198.51.100.0/24")
)

func TestExposures(t *testing.T) {
	blocked := ssh.with("name", "no", "priority", 100, "access", "Deny")
	oneHost := ssh.with("destination_address_prefix", "10.0.0.4")
	reviewAll(t, []scenario{
		{name: "a new rule", plan: plan{live(), creates("s", ssh)}, want: "add ssh; exposed ssh", says: "opens SSH (tcp/22) to the internet"},
		{name: "for an office", plan: plan{live(), creates("s", officeSSH)}, want: "add ssh"},
		{name: "a wider source", plan: plan{rewrite(plan{officeSSH}, ssh)}, want: "change ssh; exposed ssh"},
		{name: "a wider destination", plan: plan{rewrite(plan{oneHost}, ssh)}, want: "change ssh; exposed ssh"},
		{name: "a deny ahead of it goes", plan: plan{rewrite(plan{blocked, ssh}, ssh)}, want: "remove no; exposed ssh"},
		{name: "it was open before", plan: plan{rewrite(plan{ssh}, ssh.with("name", "s2", "priority", 300), a)}, want: "add a; rename s2"},
		{name: "only the new port counts", plan: plan{rewrite(plan{ssh}, ssh.with("destination_port_range", "22-23"))}, want: "change ssh; exposed ssh", says: "opens Telnet (tcp/23) to"},
		{name: "a subnet gets a laxer group", plan: plan{live(), otherGroup(ssh), association("delete,create", on(appSubnet, "g"), on(appSubnet, "other"))},
			want: "detaches-group; exposed ssh", says: "to the internet on the subnet app"},
	})
}

func TestContracts(t *testing.T) {
	opts := under(t, policy.Spec{Contracts: []policy.Contract{
		{Name: "web", Groups: []string{"rg/g"}, Access: nsg.Allow, Ports: []string{"80"}, From: []string{"198.51.100.0/24"}},
		{Name: "private", Groups: []string{"rg/g"}, Access: nsg.Deny, Ports: []string{"8443"}, From: []string{"203.0.113.0/24"}},
	}})
	sealed := denyAll.with("priority", 4096)
	admin := allow("admin", 300, "8443")
	oneHost := from(allow("one-host", 200, "8443"), "203.0.113.7")
	half := from(a, "198.51.100.0/25")
	for _, tt := range []struct {
		name string
		plan plan
		want string
	}{
		{name: "both hold", plan: plan{rewrite(plan{a, sealed}, a, b, sealed)}, want: ""},
		{name: "an allow is deleted", plan: plan{rewrite(plan{a, sealed}, sealed)}, want: "error web"},
		{name: "a deny is overtaken", plan: plan{rewrite(plan{a, sealed}, a, admin, sealed)}, want: "error private"},
		{name: "an older break", plan: plan{rewrite(plan{half, sealed}, half, b, sealed)}, want: "note web"},
		{name: "an older break gets worse", plan: plan{rewrite(plan{half, sealed}, sealed)}, want: "error web"},
		{name: "a new break beside an older one", plan: plan{rewrite(plan{a, oneHost, sealed}, a, oneHost, admin, sealed)}, want: "error private, note private"},
		{name: "an older break is mended", plan: plan{rewrite(plan{half, sealed}, a, sealed)}, want: ""},
		{name: "a new group", plan: plan{entry(groupType, "g", "create", nil, holding("g", sealed))}, want: "error web"},
		{name: "an unknown source may break one", plan: plan{live(a, sealed), creates("x", admin).unknown("source_address_prefix")}, want: "error private"},
		{name: "a subnet loses the group", plan: plan{live(a, sealed), association("delete", on(appSubnet, "g"), nil)}, want: "error private"},
	} {
		var got []string
		g := run(t, opts, tt.plan...)[0]
		for _, f := range g.Findings {
			if f.Code == "broken-contract" {
				got = append(got, string(f.Severity)+" "+f.Subject)
			}
		}
		if strings.Join(got, ", ") != tt.want || len(g.Contracts) != 2 {
			t.Errorf("%s: want %q of two contracts, got %+v", tt.name, tt.want, g)
		}
	}
	reviewAllWith(t, opts, []scenario{
		{name: "a group of another state", plan: plan{stays("a", a)}, want: "not-checked", says: "Contracts:[]"},
		{name: "another group", plan: plan{otherGroup()}, want: "unused-contract; unused-contract", says: "(any NSG)"},
	})
}

func TestWaivers(t *testing.T) {
	waiver := func(code, expires string, rules ...string) Options {
		return under(t, policy.Spec{Waivers: []policy.Waiver{{Code: code, Rules: rules, Approval: nsg.Approval{Reason: "meant", Expires: expires}}}})
	}
	wipe := plan{rewrite(plan{a, b}), stays("a", a), stays("b", b)}
	for name, tt := range map[string]struct {
		opts   Options
		waived bool
		want   string
	}{
		"for the group":   {opts: waiver("wipes-rules", ""), waived: true, want: "wipes-rules 2, mixed-ownership 2"},
		"for both rules":  {opts: waiver("wipes-rules", "", "a", "b"), waived: true, want: "wipes-rules 2, mixed-ownership 2"},
		"for one of them": {opts: waiver("wipes-rules", "", "a"), waived: false, want: "wipes-rules 2, mixed-ownership 2"},
		"of another code": {opts: waiver("exposed", ""), waived: false, want: "wipes-rules 2, mixed-ownership 2"},
		"expired":         {opts: waiver("wipes-rules", "2020-01-01"), waived: false, want: "wipes-rules 2, mixed-ownership 2, waiver-expired 1"},
	} {
		groups := run(t, tt.opts, wipe...)
		if waived := groups[0].Findings[0].Waived != nil; waived != tt.waived || tally(groups) != tt.want {
			t.Errorf("%s: got %+v", name, groups[0].Findings)
		}
	}
}

func TestWhatIsReplayed(t *testing.T) {
	opts := under(t, policy.Spec{})
	opts.Replay = func(changes []usage.Comparison) ([]usage.Result, []nsg.Finding, error) {
		return lists.Map(changes, func(c usage.Comparison) usage.Result {
			// The peer repeats the sources after the change, so that a scenario can check them.
			peer := "192.0.2.1 to " + strings.Join(lists.Map(c.After, func(r nsg.Rule) string { return r.Source.String() }), " ")
			cut := usage.Cut{Rule: c.Before[0], Usage: &nsg.Usage{Hits: 1, Cut: 1, Peers: []nsg.Tally{{Name: peer, Hits: 1}}}}
			return usage.Result{
				Coverage: nsg.Coverage{Interfaces: 1}, Cuts: []usage.Cut{cut}, Rules: map[string]*nsg.Usage{"a": cut.Usage},
			}
		}), nil, nil
	}
	reviewAllWith(t, opts, []scenario{
		{name: "a plan that closes", plan: plan{live(a), deletes("a", a)}, want: "remove a; cuts-traffic a", says: "192.0.2.1"},
		{name: "one that only opens", plan: plan{live(a), creates("b", b)}, want: "add b"},
		{name: "an unknown source", plan: plan{live(a), moves("a", a, 100).unknown("source_address_prefix")}, want: "change a; cuts-traffic a; not-checked", says: "to the unknown source of a"},
		{name: "a sensitive one", plan: plan{live(a), deletes("a", a).in("before_sensitive", object{"source_address_prefix": true})}, want: "remove a; cuts-traffic a", says: "allows today (sensitive)"},
		{name: "a group of another state", plan: plan{deletes("a", a)}, want: "remove a; not-checked; usage-unknown"},
		{name: "a subnet gets a group", plan: plan{live(a), association("create", nil, on(appSubnet, "g"))}, want: "attaches-group; usage-unknown"},
	})
}
