package migrate_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/nsg/nsgtest"
	"github.com/nsgtidy/nsgtidy/migrate/tooltest"
)

func TestClusterGuards(t *testing.T) {
	const breaks = "refused breaks-declared(kubernetes kubernetes-new)"
	lost := upgradedSpecs.less("kubernetes-new")
	shop := upgradedSpecs.with("shop 300 allow 30080")
	narrowed := "kubernetes-new 110 allow 6443 from=203.0.113.7"
	forgot := declaring(newSpecs.less("kubernetes-new")...).folder(t)
	for _, c := range []struct {
		name                      string
		live                      specs
		flags, source, want, says string
	}{
		{"replacement deleted", lost, "close=* open=*", "", breaks, `Apply Terraform to create "kubernetes-new"`},
		{"replacement narrowed", upgradedSpecs.with(narrowed), "close=* open=*", "", breaks, "it has drifted"},
		{"behind a Deny", upgradedSpecs.with("block 108 deny 6443"), "close=* open=*", "", breaks, `"block" is ahead of it`},
		{"behind a Deny for a tag", upgradedSpecs.with("block 108 deny 6443 from=Storage"), "close=*", "", breaks, `"block" is ahead of it`},
		{"covered just in time", lost.with(jitRule + " 109 allow 6443"), "close=*", "", breaks, "Once external rules are gone"},
		{"gone from state too", lost, "close=*", forgot, "refused breaks-declared(kubernetes)", `Declare "kubernetes-new"`},
		{"an undeclared successor", lost.with("api 300 allow 6443"), "close=*", forgot, "refused breaks-declared(kubernetes)", `"api" would take over`},
		{"a renamed successor", lost.with("api 300 allow 6000-7000"), "", declaring(newSpecs.less("kubernetes-new").with("api 300 allow 6000-7000")...).folder(t), "planned", ""},
		{"narrowed on purpose", upgradedSpecs.with(narrowed), "", declaring(newSpecs.with(narrowed)...).folder(t), "refused closes-traffic(kubernetes)", "--allow-close kubernetes"},
		{"the orphan kept", lost, "keep=kubernetes", "", "planned", ""},
		{"a retired rule is the last cover", upgradedSpecs.less("verify", "verify-new"), "", "", "refused breaks-declared(nodeports verify-new)", ""},
		{"a user's rule behind a retired one", shop, "legacy=shop", "", "refused closes-traffic(shop)", `Deleting the retired rules and "shop" closes inbound tcp/30080`},
		{"the same, allowed", shop, "legacy=shop close=shop", "", "planned", ""},
		{"the same, with the retired one kept", shop, "legacy=shop keep=nodeports", "", "planned", ""},
		{"the same, covered just in time", shop.with(jitRule + " 400 allow 30080"), "legacy=shop", "", "refused closes-traffic(shop)", "Once external rules are gone"},
		{"a Deny behind a retired rule", upgradedSpecs.with("wall 300 deny 30080"), "legacy=wall", "", "planned", ""},
		{"a retired rule may await its import", upgradedSpecs, "close=konnectivity", tfSource{standalone: newSpecs, extra: pendingHCL}.folder(t), "refused closes-traffic(nodeports)", "not applied yet"},
		{"debugd retired", upgradedSpecs.less("debugd-new"), "", "", "planned", ""},
		{"debugd needed", upgradedSpecs.less("debugd-new"), "debug", "", "refused breaks-declared(debugd debugd-new)", ""},
		{"not upgraded", legacySpecs, "legacy=* close=*", "", "refused not-upgraded(" + restoreOrder + ")", "--terraform"},
	} {
		g := planFor(t, c.live, allEight+" "+c.flags, strings.Fields(c.source)...)
		same(t, c.name, verdictLine(g), c.want)
		mentions(t, prose(g), c.says)
	}
}

func TestTrafficGuards(t *testing.T) {
	const later, old, wall = "Once external rules are gone", "old 200 allow 80", "old 200 deny 25"
	for _, c := range []struct {
		name              string
		live, declared    specs
		flags, want, says string
	}{
		{"closes", specs{old}, nil, "", "refused closes-traffic(old)", "closes inbound tcp/80"},
		{"closes, allowed", specs{old}, nil, "close=O*", "planned", ""},
		{"closes, with the wrong allowance", specs{old}, nil, "open=old close=other", "refused closes-traffic(old)", ""},
		{"opens", specs{wall}, nil, "close=*", "refused opens-traffic(old)", "--allow-open old"},
		{"opens, allowed", specs{wall}, nil, "open=old", "planned", ""},
		{"opens outbound", specs{wall + " dir=Outbound to=Internet"}, nil, "", "refused opens-traffic(old)", "outbound"},
		{"covered by two together", specs{"old 200 allow 80-81", "a 300 allow 80", "b 301 allow 81"}, nil, "", "planned", ""},
		{"IPv6 is left", specs{old, "a 300 allow 80 from=0.0.0.0/0"}, nil, "", "refused closes-traffic(old)", ""},
		{"other protocols are left", specs{old + " proto=*", "a 300 allow 80", "b 301 allow 80 proto=Udp"}, nil, "", "refused closes-traffic(old)", ""},
		{"a declared Deny is missing", specs{wall}, specs{"wall 300 deny 25"}, "open=*", "refused breaks-declared(old wall)", "would allow traffic"},
		{"a declared Deny is behind an Allow", specs{wall, "a 250 allow 25", "wall 300 deny 25"}, specs{"wall 300 deny 25"}, "open=*", "refused breaks-declared(old wall)", `"a" is ahead`},
		{"a default rule is not declared", specs{"old 200 allow 80 from=VirtualNetwork to=VirtualNetwork", "a 300 deny 80"}, specs{webSpec}, "close=old", "planned", ""},
		{"closes once an external rule goes", specs{old, jitRule + " 100 allow 80"}, nil, "", "refused closes-traffic(old)", later},
		{"closes once an --external rule goes", specs{old, "bot 300 allow 80"}, nil, "external=bot", "refused closes-traffic(old)", later},
		{"a kept rule stays", specs{old, "bot 300 allow 80"}, nil, "keep=bot", "planned", ""},
		{"opens once an external rule goes", specs{wall, jitRule + " 300 deny 25"}, nil, "", "refused opens-traffic(old)", later},
		{"closes once drift is undone", specs{old, "web 100 allow 80-443"}, specs{webSpec}, "", "refused closes-traffic(old)", "Once drift is undone"},
		{"opens once drift is undone", specs{wall, "wall 300 deny 20-30"}, specs{"wall 300 deny 20"}, "", "refused opens-traffic(old)", "Once drift is undone"},
		{
			"closes once a just-in-time Allow expires", specs{jitRule + " 100 allow 80", old, jitRule + "0 300 deny 80", "cover 400 allow 80"},
			nil, "", "refused closes-traffic(old)", "Once external Allow rules are gone",
		},
		{
			"opens once an external Deny goes", specs{jitRule + " 100 deny 25", wall, jitRule + "0 300 allow 25", "cover 400 deny 25"},
			nil, "", "refused opens-traffic(old)", "Once external Deny rules are gone",
		},
		{
			"covered ahead of every external rule", specs{jitRule + " 100 allow 80", old, "cover 250 allow 80", jitRule + "0 300 deny 80"},
			nil, "", "planned", "",
		},
		{"breaks only while an external rule stays", specs{old, jitRule + " 250 deny 80", "www 300 allow 80"}, specs{"www 300 allow 80"}, "close=*", "refused breaks-declared(old www)", `Deleting "old"`},
		{"Azure would not take it back", specs{old + " to=10.0.0.1,10.0.0.68/27"}, nil, "close=*", "refused no-undo(old)", "10.0.0.64/27"},
		{"such a rule stays", specs{old, "odd 300 allow 1 from=10.0.0.68/27"}, nil, "close=*", "planned", ""},
		{"a missing rule is no cover", specs{old}, specs{"www 300 allow 80"}, "close=*", "refused breaks-declared(old www)", "it is not in Azure"},
	} {
		g := planFor(t, c.live, "legacy=old "+c.flags, declaring(c.declared...).folder(t))
		same(t, c.name, verdictLine(g), c.want)
		mentions(t, prose(g), c.says)
	}
}

func TestOwnershipGuards(t *testing.T) {
	const unsafe = "refused unsafe-prune(stray)"
	web := specs{webSpec}
	applied := declaring(webSpec).folder(t)
	mixed := tfSource{standalone: web, groupBody: inlineHCL}.folder(t)
	locked := tfSource{standalone: web, locked: true}.folder(t)
	for _, c := range []struct {
		name, flags string
		sources     []string
		want        string
	}{
		{"prune", "prune", []string{applied}, "planned"},
		{"prune without a source", "prune keep=web", nil, unsafe},
		{"prune without HCL", "prune", []string{stateOf(applied)}, unsafe},
		{"prune without the group's HCL", "prune", []string{tfSource{standalone: web, rulesOnly: true}.folder(t)}, unsafe},
		{"prune with nothing declared", "prune keep=web", []string{tfSource{}.folder(t)}, unsafe},
		{"prune before an import", "prune", []string{tfSource{standalone: web, extra: pendingHCL}.folder(t)}, unsafe},
		{"prune before another source's import", "prune", []string{applied, tfSource{rulesOnly: true, extra: pendingHCL}.folder(t)}, unsafe},
		{"legacy needs no HCL", "prune legacy=stray", []string{stateOf(applied)}, "planned"},
		{"mixed", "legacy=stray", []string{mixed}, "refused mixed-ownership()"},
		{"mixed, with nothing to delete", "", []string{mixed}, "unchanged"},
		{"locked", "prune", []string{locked}, "refused apply-running()"},
		{"locked, with nothing to delete", "", []string{locked}, "unchanged"},
		{"deposed", "prune", []string{tfSource{standalone: web, deposed: true}.folder(t)}, "refused apply-running()"},
		{"a mistyped keep beside prune", "prune keep=strey", []string{applied}, "refused unused-keep(stray)"},
		{"a mistyped keep beside legacy", "legacy=s* keep=strey", []string{applied}, "refused unused-keep(stray)"},
	} {
		same(t, c.name, verdictLine(planFor(t, specs{webSpec, straySpec}, c.flags+" close=*", c.sources...)), c.want)
	}
}

func TestWhichUnusedKeepIsATypo(t *testing.T) {
	group := func(name string, live ...string) nsg.Group { return parsedGroup(t, armGroup(idOf(name), live)) }
	elsewhere := dryRun(t, "legacy=stray close=* keep=web", nil, group("a", straySpec), group("b", webSpec))
	same(t, "used in another group", verdictLine(elsewhere.Groups[0]), "planned")

	proven := dryRun(t, "cluster keep=none", nil, group("a", upgradedSpecs...))
	same(t, "only proven orphans", verdictLine(proven.Groups[0])+" "+proven.Findings[0].Code, "planned unused-glob")

	for _, typo := range []string{"konectivity", "Konnect-ivity", "konnectivtiy*"} {
		same(t, typo, verdictLine(dryRun(t, "cluster keep="+typo, nil, group("a", upgradedSpecs...)).Groups[0]), "refused unused-keep(konnectivity)")
	}

	policy := policyOf("legacy=stray close=*")
	policy.Keep = []migrate.Glob{{Pattern: "none", File: ".nsgtidy.yaml"}}
	fromFile, err := migrate.NewPlan([]nsg.Group{group("a", straySpec)}, nil, policy)
	noError(t, err)
	same(t, "from a file", verdictLine(fromFile.Groups[0]), "planned")
}

// tangledGroup has rules that each take a random half of every dimension, and
// so cover the rule "last" only all together.
func tangledGroup() nsg.Group {
	random := rand.New(rand.NewPCG(3, 4))
	half := func(prefix string) string {
		var values []string
		for _, v := range random.Perm(128)[:64] {
			values = append(values, prefix+strconv.Itoa(v))
		}
		return strings.Join(values, ",")
	}
	g := nsg.Group{ID: demoID}
	for i := range 1000 {
		g.Rules = append(g.Rules, nsgtest.Rule(fmt.Sprintf("r%d %d allow %[6]s from=%[3]s sport=%[4]s to=%[5]s",
			i, 100+i, half("10.0.0."), half(""), half("10.0.0."), half(""))))
	}
	g.Rules = append(g.Rules, nsgtest.Rule("last 1100 allow 0-127 from=10.0.0.0/25 sport=0-127 to=10.0.0.0/25"))
	return g
}

func TestUndecided(t *testing.T) {
	tooltest.Long(t)
	for _, c := range []struct{ flags, verdict, finding string }{
		{"legacy=last close=* open=*", "refused undecided()", "error:undecided()"},
		{"", "unchanged", "warning:undecided()"},
	} {
		t.Run(c.verdict, func(t *testing.T) {
			t.Parallel()
			g := dryRun(t, "keep=r* "+c.flags, nil, tangledGroup()).Groups[0]
			same(t, "verdict", verdictLine(g), c.verdict)
			same(t, "finding", findingLine(g, "undecided"), c.finding)
			same(t, "effect", g.Rules[len(g.Rules)-1].Effect, nsg.EffectUndecided)
		})
	}
}

func TestKeepingAnUndecidedOrphanLiftsTheRefusal(t *testing.T) {
	g := dryRun(t, "keep=r* legacy=last keep=last", nil, tangledGroup()).Groups[0]
	same(t, "verdict", verdictLine(g), "unchanged")
}
