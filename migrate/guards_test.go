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
		{name: "replacement deleted", live: lost, flags: "close=* open=*", source: "", want: breaks, says: `Apply Terraform to create "kubernetes-new"`},
		{name: "replacement narrowed", live: upgradedSpecs.with(narrowed), flags: "close=* open=*", source: "", want: breaks, says: "has drifted"},
		{name: "behind a Deny", live: upgradedSpecs.with("block 108 deny 6443"), flags: "close=* open=*", source: "", want: breaks, says: `Azure evaluates "block" before "`},
		{name: "behind a Deny for a tag", live: upgradedSpecs.with("block 108 deny 6443 from=Storage"), flags: "close=*", source: "", want: breaks, says: `Azure evaluates "block" before "`},
		{name: "covered just in time", live: lost.with(jitRule + " 109 allow 6443"), flags: "close=*", source: "", want: breaks, says: "Once external rules are gone"},
		{name: "gone from state too", live: lost, flags: "close=*", source: forgot, want: "refused breaks-declared(kubernetes)", says: `Declare "kubernetes-new"`},
		{name: "an undeclared successor", live: lost.with("api 300 allow 6443"), flags: "close=*", source: forgot, want: "refused breaks-declared(kubernetes)", says: `"api" would take over`},
		{name: "a renamed successor", live: lost.with("api 300 allow 6000-7000"), flags: "", source: declaring(newSpecs.less("kubernetes-new").with("api 300 allow 6000-7000")...).folder(t), want: "planned", says: ""},
		{name: "narrowed on purpose", live: upgradedSpecs.with(narrowed), flags: "", source: declaring(newSpecs.with(narrowed)...).folder(t), want: "refused closes-traffic(kubernetes)", says: "--allow-close kubernetes"},
		{name: "the orphan kept", live: lost, flags: "keep=kubernetes", source: "", want: "planned", says: ""},
		{name: "a retired rule is the last cover", live: upgradedSpecs.less("verify", "verify-new"), flags: "", source: "", want: "refused breaks-declared(nodeports verify-new)", says: ""},
		{name: "a user's rule behind a retired one", live: shop, flags: "legacy=shop", source: "", want: "refused closes-traffic(shop)", says: `Deleting the retired rules and "shop" closes inbound tcp/30080`},
		{name: "the same, allowed", live: shop, flags: "legacy=shop close=shop", source: "", want: "planned", says: ""},
		{name: "the same, with the retired one kept", live: shop, flags: "legacy=shop keep=nodeports", source: "", want: "planned", says: ""},
		{name: "the same, covered just in time", live: shop.with(jitRule + " 400 allow 30080"), flags: "legacy=shop", source: "", want: "refused closes-traffic(shop)", says: "Once external rules are gone"},
		{name: "a Deny behind a retired rule", live: upgradedSpecs.with("wall 300 deny 30080"), flags: "legacy=wall", source: "", want: "planned", says: ""},
		{name: "a retired rule may await its import", live: upgradedSpecs, flags: "close=konnectivity", source: tfSource{standalone: newSpecs, extra: pendingHCL}.folder(t), want: "refused closes-traffic(nodeports)", says: "not applied yet"},
		{name: "debugd retired", live: upgradedSpecs.less("debugd-new"), flags: "", source: "", want: "planned", says: ""},
		{name: "debugd needed", live: upgradedSpecs.less("debugd-new"), flags: "debug", source: "", want: "refused breaks-declared(debugd debugd-new)", says: ""},
		{name: "not upgraded", live: legacySpecs, flags: "legacy=* close=*", source: "", want: "refused not-upgraded(" + restoreOrder + ")", says: "--terraform"},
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
		{name: "closes", live: specs{old}, declared: nil, flags: "", want: "refused closes-traffic(old)", says: "closes inbound tcp/80"},
		{name: "closes, allowed", live: specs{old}, declared: nil, flags: "close=O*", want: "planned", says: ""},
		{name: "closes, with the wrong allowance", live: specs{old}, declared: nil, flags: "open=old close=other", want: "refused closes-traffic(old)", says: ""},
		{name: "opens", live: specs{wall}, declared: nil, flags: "close=*", want: "refused opens-traffic(old)", says: "--allow-open old"},
		{name: "opens, allowed", live: specs{wall}, declared: nil, flags: "open=old", want: "planned", says: ""},
		{name: "opens outbound", live: specs{wall + " dir=Outbound to=Internet"}, declared: nil, flags: "", want: "refused opens-traffic(old)", says: "outbound"},
		{name: "covered by two together", live: specs{"old 200 allow 80-81", "a 300 allow 80", "b 301 allow 81"}, declared: nil, flags: "", want: "planned", says: ""},
		{name: "IPv6 is left", live: specs{old, "a 300 allow 80 from=0.0.0.0/0"}, declared: nil, flags: "", want: "refused closes-traffic(old)", says: ""},
		{name: "other protocols are left", live: specs{old + " proto=*", "a 300 allow 80", "b 301 allow 80 proto=Udp"}, declared: nil, flags: "", want: "refused closes-traffic(old)", says: ""},
		{name: "a declared Deny is missing", live: specs{wall}, declared: specs{"wall 300 deny 25"}, flags: "open=*", want: "refused breaks-declared(old wall)", says: "would allow traffic"},
		{name: "a declared Deny is behind an Allow", live: specs{wall, "a 250 allow 25", "wall 300 deny 25"}, declared: specs{"wall 300 deny 25"}, flags: "open=*", want: "refused breaks-declared(old wall)", says: `Azure evaluates "a" before`},
		{name: "a default rule is not declared", live: specs{"old 200 allow 80 from=VirtualNetwork to=VirtualNetwork", "a 300 deny 80"}, declared: specs{webSpec}, flags: "close=old", want: "planned", says: ""},
		{name: "closes once an external rule goes", live: specs{old, jitRule + " 100 allow 80"}, declared: nil, flags: "", want: "refused closes-traffic(old)", says: later},
		{name: "closes once an --external rule goes", live: specs{old, "bot 300 allow 80"}, declared: nil, flags: "external=bot", want: "refused closes-traffic(old)", says: later},
		{name: "a kept rule stays", live: specs{old, "bot 300 allow 80"}, declared: nil, flags: "keep=bot", want: "planned", says: ""},
		{name: "opens once an external rule goes", live: specs{wall, jitRule + " 300 deny 25"}, declared: nil, flags: "", want: "refused opens-traffic(old)", says: later},
		{name: "closes once drift is undone", live: specs{old, "web 100 allow 80-443"}, declared: specs{webSpec}, flags: "", want: "refused closes-traffic(old)", says: "Once Terraform has undone the drift"},
		{name: "opens once drift is undone", live: specs{wall, "wall 300 deny 20-30"}, declared: specs{"wall 300 deny 20"}, flags: "", want: "refused opens-traffic(old)", says: "Once Terraform has undone the drift"},
		{
			name: "closes once a just-in-time Allow expires", live: specs{jitRule + " 100 allow 80", old, jitRule + "0 300 deny 80", "cover 400 allow 80"},
			declared: nil, flags: "", want: "refused closes-traffic(old)", says: "Once external Allow rules are gone",
		},
		{
			name: "opens once an external Deny goes", live: specs{jitRule + " 100 deny 25", wall, jitRule + "0 300 allow 25", "cover 400 deny 25"},
			declared: nil, flags: "", want: "refused opens-traffic(old)", says: "Once external Deny rules are gone",
		},
		{
			name: "covered ahead of every external rule", live: specs{jitRule + " 100 allow 80", old, "cover 250 allow 80", jitRule + "0 300 deny 80"},
			declared: nil, flags: "", want: "planned", says: "",
		},
		{name: "breaks only while an external rule stays", live: specs{old, jitRule + " 250 deny 80", "www 300 allow 80"}, declared: specs{"www 300 allow 80"}, flags: "close=*", want: "refused breaks-declared(old www)", says: `Deleting "old"`},
		{name: "Azure would not take it back", live: specs{old + " to=10.0.0.1,10.0.0.68/27"}, declared: nil, flags: "close=*", want: "refused no-undo(old)", says: "10.0.0.64/27"},
		{name: "such a rule stays", live: specs{old, "odd 300 allow 1 from=10.0.0.68/27"}, declared: nil, flags: "close=*", want: "planned", says: ""},
		{name: "a missing rule is no cover", live: specs{old}, declared: specs{"www 300 allow 80"}, flags: "close=*", want: "refused breaks-declared(old www)", says: "is not in Azure"},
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
		{name: "prune", flags: "prune", sources: []string{applied}, want: "planned"},
		{name: "prune without a source", flags: "prune keep=web", sources: nil, want: unsafe},
		{name: "prune without HCL", flags: "prune", sources: []string{stateOf(applied)}, want: unsafe},
		{name: "prune without the group's HCL", flags: "prune", sources: []string{tfSource{standalone: web, rulesOnly: true}.folder(t)}, want: unsafe},
		{name: "prune with nothing declared", flags: "prune keep=web", sources: []string{tfSource{}.folder(t)}, want: unsafe},
		{name: "prune before an import", flags: "prune", sources: []string{tfSource{standalone: web, extra: pendingHCL}.folder(t)}, want: unsafe},
		{name: "prune before another source's import", flags: "prune", sources: []string{applied, tfSource{rulesOnly: true, extra: pendingHCL}.folder(t)}, want: unsafe},
		{name: "legacy needs no HCL", flags: "prune legacy=stray", sources: []string{stateOf(applied)}, want: "planned"},
		{name: "mixed", flags: "legacy=stray", sources: []string{mixed}, want: "refused mixed-ownership()"},
		{name: "mixed, with nothing to delete", flags: "", sources: []string{mixed}, want: "unchanged"},
		{name: "locked", flags: "prune", sources: []string{locked}, want: "refused apply-running()"},
		{name: "locked, with nothing to delete", flags: "", sources: []string{locked}, want: "unchanged"},
		{name: "deposed", flags: "prune", sources: []string{tfSource{standalone: web, deposed: true}.folder(t)}, want: "refused apply-running()"},
		{name: "a mistyped keep beside prune", flags: "prune keep=strey", sources: []string{applied}, want: "refused unused-keep(stray)"},
		{name: "a mistyped keep beside legacy", flags: "legacy=s* keep=strey", sources: []string{applied}, want: "refused unused-keep(stray)"},
	} {
		same(t, c.name, verdictLine(planFor(t, specs{webSpec, straySpec}, c.flags+" close=*", c.sources...)), c.want)
	}
}

func TestAnUnappliedRuleOfUnknownNameMayBeTheDuplicate(t *testing.T) {
	pending := tfSource{standalone: specs{webSpec}, extra: pendingHCL}.folder(t)
	for _, c := range []struct{ name, flags, source, want string }{
		{name: "all is applied", flags: "duplicates", source: declaring(webSpec).folder(t), want: "planned"},
		{name: "a rule is pending", flags: "duplicates", source: pending, want: "refused unsafe-prune(twin)"},
		{name: "the duplicate is named", flags: "duplicates legacy=twin", source: pending, want: "planned"},
	} {
		same(t, c.name, verdictLine(planFor(t, specs{webSpec, "twin 200 allow 443"}, c.flags, c.source)), c.want)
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
	fromFile, err := migrate.NewPlan([]nsg.Group{group("a", straySpec)}, &migrate.Declared{}, policy)
	noError(t, err)
	same(t, "from a file", verdictLine(fromFile.Groups[0]), "planned")

	policy.Legacy = globs("str*")
	policy.Keep[0].Pattern = "a"
	nsgName, err := migrate.NewPlan([]nsg.Group{group("a", straySpec)}, &migrate.Declared{}, policy)
	noError(t, err)
	same(t, "the NSG's name", verdictLine(nsgName.Groups[0]), "refused unused-keep(stray)")
	mentions(t, prose(nsgName.Groups[0]), "only a/* would protect")

	duplicate := planFor(t, specs{webSpec, webCopy}, "duplicates keep=none", declaring(webSpec).folder(t))
	same(t, "beside --duplicates", verdictLine(duplicate), "refused unused-keep(web-copy)")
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
		{flags: "legacy=last close=* open=*", verdict: "refused undecided()", finding: "error:undecided()"},
		{flags: "", verdict: "unchanged", finding: "warning:undecided()"},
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
