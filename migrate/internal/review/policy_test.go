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
		{"a new rule", plan{live(), creates("s", ssh)}, "add ssh; exposed ssh", "opens SSH (tcp/22) to the internet"},
		{"for an office", plan{live(), creates("s", officeSSH)}, "add ssh", ""},
		{"a wider source", plan{rewrite(plan{officeSSH}, ssh)}, "change ssh; exposed ssh", ""},
		{"a wider destination", plan{rewrite(plan{oneHost}, ssh)}, "change ssh; exposed ssh", ""},
		{"a deny ahead of it goes", plan{rewrite(plan{blocked, ssh}, ssh)}, "remove no; exposed ssh", ""},
		{"it was open before", plan{rewrite(plan{ssh}, ssh.with("name", "s2", "priority", 300), a)}, "add a; rename s2", ""},
		{"only the new port counts", plan{rewrite(plan{ssh}, ssh.with("destination_port_range", "22-23"))}, "change ssh; exposed ssh", "opens Telnet (tcp/23) to"},
		{"a subnet gets a laxer group", plan{live(), otherGroup(ssh), association("delete,create", on(appSubnet, "g"), on(appSubnet, "other"))},
			"detaches-group; exposed ssh", "to the internet on the subnet app"},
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
		{"both hold", plan{rewrite(plan{a, sealed}, a, b, sealed)}, ""},
		{"an allow is deleted", plan{rewrite(plan{a, sealed}, sealed)}, "error web"},
		{"a deny is overtaken", plan{rewrite(plan{a, sealed}, a, admin, sealed)}, "error private"},
		{"an older break", plan{rewrite(plan{half, sealed}, half, b, sealed)}, "note web"},
		{"an older break gets worse", plan{rewrite(plan{half, sealed}, sealed)}, "error web"},
		{"a new break beside an older one", plan{rewrite(plan{a, oneHost, sealed}, a, oneHost, admin, sealed)}, "error private, note private"},
		{"an older break is mended", plan{rewrite(plan{half, sealed}, a, sealed)}, ""},
		{"a new group", plan{entry(groupType, "g", "create", nil, holding("g", sealed))}, "error web"},
		{"an unknown source may break one", plan{live(a, sealed), creates("x", admin).unknown("source_address_prefix")}, "error private"},
		{"a subnet loses the group", plan{live(a, sealed), association("delete", on(appSubnet, "g"), nil)}, "error private"},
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
		{"a group of another state", plan{stays("a", a)}, "not-checked", "Contracts:[]"},
		{"another group", plan{otherGroup()}, "unused-contract; unused-contract", "(any NSG)"},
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
		"for the group":   {waiver("wipes-rules", ""), true, "wipes-rules 2, mixed-ownership 2"},
		"for both rules":  {waiver("wipes-rules", "", "a", "b"), true, "wipes-rules 2, mixed-ownership 2"},
		"for one of them": {waiver("wipes-rules", "", "a"), false, "wipes-rules 2, mixed-ownership 2"},
		"of another code": {waiver("exposed", ""), false, "wipes-rules 2, mixed-ownership 2"},
		"expired":         {waiver("wipes-rules", "2020-01-01"), false, "wipes-rules 2, mixed-ownership 2, waiver-expired 1"},
	} {
		groups := run(t, tt.opts, wipe...)
		if waived := groups[0].Findings[0].Waived != nil; waived != tt.waived || tally(groups) != tt.want {
			t.Errorf("%s: got %+v", name, groups[0].Findings)
		}
	}
}

func TestWhatIsReplayed(t *testing.T) {
	opts := under(t, policy.Spec{})
	opts.Replay = func(changes []usage.Change) ([]Cuts, error) {
		return lists.Map(changes, func(c usage.Change) Cuts {
			message := "from 192.0.2.1 to " + strings.Join(lists.Map(c.After, func(r nsg.Rule) string { return r.Source.String() }), " ")
			return Cuts{Findings: []nsg.Finding{{Code: "replayed", Message: message, Rules: nsg.Names(c.Before)}}}
		}), nil
	}
	reviewAllWith(t, opts, []scenario{
		{"a plan that closes", plan{live(a), deletes("a", a)}, "remove a; replayed a", "192.0.2.1"},
		{"one that only opens", plan{live(a), creates("b", b)}, "add b", ""},
		{"an unknown source", plan{live(a), moves("a", a, 100).unknown("source_address_prefix")}, "change a; not-checked; replayed a", "to the unknown source of a"},
		{"a sensitive one", plan{live(a), deletes("a", a).in("before_sensitive", object{"source_address_prefix": true})}, "remove a; replayed a", "allows today (sensitive)"},
		{"a group of another state", plan{deletes("a", a)}, "remove a; not-checked; usage-unknown", ""},
		{"a subnet gets a group", plan{live(a), association("create", nil, on(appSubnet, "g"))}, "attaches-group; usage-unknown", ""},
	})
}
