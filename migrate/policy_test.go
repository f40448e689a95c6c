package migrate_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

func day(fromToday int) string {
	return time.Now().UTC().AddDate(0, 0, fromToday).Format(time.DateOnly)
}

// waivedLine lists the statuses and the findings that are waived.
func waivedLine(g *migrate.GroupPlan) string {
	var parts []string
	for _, r := range g.Rules {
		if r.Waived != nil {
			parts = append(parts, string(r.Status)+"("+r.Name+")")
		}
	}
	for _, f := range g.Findings {
		if f.Waived != nil {
			parts = append(parts, f.Code+"("+words(f.Rules)+")")
		}
	}
	return words(parts)
}

func TestWaivers(t *testing.T) {
	for _, c := range []struct {
		waiver           migrate.Waiver
		expires          string
		waived, warnings string
	}{
		{waiver: migrate.Waiver{Code: "exposed"}, expires: "", waived: "exposed(ssh) exposed(rdp)", warnings: ""},
		{waiver: migrate.Waiver{Code: "exposed", Rules: []string{"SS?"}, Groups: []string{"demo-rg/*"}}, expires: day(1), waived: "exposed(ssh)", warnings: ""},
		{waiver: migrate.Waiver{Code: "exposed", Rules: []string{"demo-*/ssh", "other/rdp"}}, waived: "exposed(ssh)"},
		{waiver: migrate.Waiver{Code: "unmanaged", Rules: []string{"other/*/ssh", "demo-rg/*/rdp"}}, waived: "unmanaged(rdp)"},
		{waiver: migrate.Waiver{Code: "exposed", Groups: []string{"other/*"}}, expires: "", waived: "", warnings: ""},
		{waiver: migrate.Waiver{Code: "exposed", Rules: []string{"ssh"}}, expires: day(-1), waived: "", warnings: "warning:waiver-expired(ssh)"},
		{waiver: migrate.Waiver{Code: "unmanaged", Rules: []string{"rdp"}}, expires: "", waived: "unmanaged(rdp)", warnings: ""},
		{waiver: migrate.Waiver{Code: "unmanaged", Rules: []string{"rdp"}}, expires: day(-1), waived: "", warnings: "warning:waiver-expired(rdp)"},
		{waiver: migrate.Waiver{Code: "unattached", Rules: []string{"*"}}, expires: "", waived: "", warnings: ""}, // it is about no rule
	} {
		c.waiver.Approval = nsg.Approval{Reason: "meant", Expires: c.expires}
		g := planUnder(t, migrate.Policy{Waivers: []migrate.Waiver{c.waiver}}, nil, specs{"ssh 100 allow 22", "rdp 101 allow 3389"}).Groups[0]
		same(t, fmt.Sprint(c.waiver), waivedLine(g), c.waived)
		same(t, fmt.Sprint(c.waiver), findingLine(g, "waiver-expired"), c.warnings)
	}
}

func TestNoWaiverLiftsAGuard(t *testing.T) {
	policy := policyOf("legacy=stray")
	policy.Waivers = []migrate.Waiver{{Code: "closes-traffic", Approval: nsg.Approval{Reason: "meant"}}}
	same(t, "verdict", verdictLine(planUnder(t, policy, nil, specs{straySpec}).Groups[0]), "refused closes-traffic(stray)")
}

func TestBadWaivers(t *testing.T) {
	for want, w := range map[string]migrate.Waiver{
		"did you mean exposed?": {Code: "exposd", Approval: nsg.Approval{Reason: "r"}},
		"has no reason":         {Code: "exposed"},
		"has no code":           {Approval: nsg.Approval{Reason: "r"}},
		"is not a date":         {Code: "orphan", Approval: nsg.Approval{Reason: "r", Expires: "31/03/2027"}},
	} {
		err := migrate.CheckPolicy(migrate.Policy{Waivers: []migrate.Waiver{w}})
		mentions(t, fmt.Sprint(err, nsg.Hint(err)), want)
	}
}

func TestAnExpiredKeepStillProtects(t *testing.T) {
	for expires, want := range map[string]string{day(1): "", day(-1): "warning:keep-expired(stray)"} {
		policy := policyOf("legacy=stray")
		policy.Keep = []migrate.Glob{{Pattern: "stray", Approval: nsg.Approval{Owner: "net", Expires: expires}}}
		g := planUnder(t, policy, nil, specs{straySpec}).Groups[0]
		same(t, "statuses", statusLine(g), "stray:kept managed=0")
		same(t, "approval", *g.Rules[0].Keep, nsg.Approval{Owner: "net", Expires: expires})
		same(t, expires, findingLine(g, "keep-expired"), want)
	}
}

func TestAFilesEntryThatMatchesNothing(t *testing.T) {
	t.Chdir(t.TempDir()) // this repository's example keeps office-*
	// The orphan is superseded, so no other guard has a word to say.
	declared, live := loaded(t, declaring(webSpec).folder(t)), specs{webSpec, "office-vpn 200 allow 443"}
	for _, c := range []struct {
		pattern, group string
		refuses        bool
	}{
		{pattern: "“office-vpn”", group: "", refuses: true}, {pattern: "office-vpn\u00a0", group: "", refuses: true}, {pattern: "-office-vpn", group: "", refuses: true},
		{pattern: "^office-.*$", group: "", refuses: true}, {pattern: "office.*", group: "", refuses: true}, {pattern: `office-\w\w\w`, group: "", refuses: true},
		{pattern: "ofice-vpn", group: "", refuses: true}, {pattern: "offcie-*", group: "", refuses: true}, {pattern: "office_vpn", group: "", refuses: true}, {pattern: "office vpn", group: "", refuses: true},
		{pattern: "office-vpn", group: "demo-gr/*", refuses: true}, {pattern: "office-*", group: "demo-1a2b3c4", refuses: true}, {pattern: "office-vpn", group: "demo-rg", refuses: true},
		{pattern: "office-vpn", group: "demo-rg/*\u00a0", refuses: true}, {pattern: "ofice-vpn", group: "demo-rg/*", refuses: true},

		{pattern: "bastion", group: "", refuses: false}, {pattern: "db-*", group: "", refuses: false}, {pattern: "v1.2-*", group: "", refuses: false}, {pattern: "[a-c]*", group: "", refuses: false},
		{pattern: "office-vpn", group: "prod-rg/*", refuses: false}, {pattern: "ofice-vpn", group: "prod-rg/*", refuses: false}, {pattern: "“db”", group: "prod-rg/*", refuses: false},
	} {
		glob := migrate.Glob{Pattern: c.pattern, File: ".nsgtidy.yaml"}
		if c.group != "" {
			glob.Groups = []string{c.group}
		}
		want := map[bool]string{true: "refused unused-keep(office-vpn)", false: "planned"}[c.refuses]
		for _, policy := range []migrate.Policy{{Duplicates: true, Keep: []migrate.Glob{glob}}, {Duplicates: true, External: []migrate.Glob{glob}}} {
			p := planUnder(t, policy, declared, live)
			same(t, fmt.Sprintf("%+q in %q", c.pattern, c.group), verdictLine(p.Groups[0]), want)
			same(t, "noted", slices.ContainsFunc(p.Findings, func(f nsg.Finding) bool { return f.Code == "unused-glob" }), !c.refuses)

			policy.Legacy = globs("office-vp?")
			same(t, "under a wildcard", verdictLine(planUnder(t, policy, declared, live).Groups[0]), want)
			policy.Legacy = globs("office-vpn")
			same(t, "named in full", verdictLine(planUnder(t, policy, declared, live).Groups[0]), "planned")
		}
	}
}

func TestAnOverruledOrphanGlob(t *testing.T) {
	source := declaring(webSpec).folder(t)
	live := specs{webSpec, straySpec, k8sSpec, "SFMC_AllowX 300 allow 1", "SecurityCenter-JITRule_22 301 deny 22"}
	for flags, want := range map[string]string{
		"legacy=k8s-*":            "note:overruled-glob(k8s-azure-lb_deny-all_IPv4)",
		"legacy=sfmc*":            "note:overruled-glob(SFMC_AllowX)",
		"legacy=*jit*":            "note:overruled-glob(SecurityCenter-JITRule_22)",
		"legacy=web":              "note:overruled-glob(web)",
		"legacy=stray keep=stray": "note:overruled-glob(stray)",
		"legacy=w* legacy=stray":  "",
	} {
		same(t, flags, findingLine(planFor(t, live, flags, source), "overruled-glob"), want)
	}
}

func TestOrphansThatAzureMayNotTakeBack(t *testing.T) {
	for spec, noted := range map[string]bool{
		"old! 200 allow 1": true, "old- 200 allow 1": true, "old 200 allow any,x": false, "old 200 allow http": true,
		"old 200 allow 1 from=10.0.0.0/8,10.1.0.0/16": true, "old 200 allow 1 from=10.0.0.1 to=fd00::1": true,
		"old_1.a-ü 200 allow 1 from=10.0.0.0/9,10.128.0.0/9": false,
	} {
		g := planFor(t, specs{spec}, "legacy=old* close=*")
		same(t, spec, findingLine(g, "undo-unsure") != "", noted)
		same(t, spec, verdictLine(g), "planned")
	}
}
