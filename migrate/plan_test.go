package migrate_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

const (
	webSpec   = "web 100 allow 443"
	straySpec = "stray 200 allow 8080"
	k8sSpec   = "k8s-azure-lb_deny-all_IPv4 4095 deny 9090"
	// inlineHCL is enough to give a group inline rules: their values come from state.
	inlineHCL  = "security_rule {\nname = \"web\"\n}\n"
	ignoredHCL = inlineHCL + "lifecycle {\nignore_changes = [security_rule]\n}"
	pendingHCL = `resource "azurerm_network_security_rule" "pending" {}`
)

func TestOwnershipByStyle(t *testing.T) {
	const unproven = "note:ownership-unproven()"
	folder := recorded("styles")
	for _, c := range []struct{ group, source, flags, statuses, notes string }{
		{group: "none", source: folder, flags: "", statuses: "web:unmanaged stray:unmanaged managed=0", notes: ""},
		{group: "dynamic_empty", source: folder, flags: "", statuses: "web:unmanaged stray:unmanaged managed=0", notes: ""},
		{group: "static", source: folder, flags: "", statuses: "stray:unmanaged managed=1", notes: ""},
		{group: "static", source: folder, flags: "prune", statuses: "stray:orphan managed=1", notes: ""},
		{group: demoID.Name, source: folder, flags: "", statuses: "stray:unmanaged managed=1", notes: ""},
		{group: "attribute", source: folder, flags: "", statuses: "stray:unmanaged managed=1", notes: ""},
		{group: "empty", source: folder, flags: "", statuses: "web:unmanaged stray:unmanaged managed=0", notes: ""},
		{group: "ignored", source: folder, flags: "prune", statuses: "web:unmanaged stray:unmanaged managed=0", notes: unproven},
		{group: "ignored", source: folder, flags: "legacy=stray", statuses: "web:unmanaged stray:orphan managed=0", notes: unproven},
		{group: "none", source: stateOf(folder), flags: "", statuses: "stray:unmanaged managed=1", notes: unproven},
		{group: "STATIC", source: folder, flags: "", statuses: "stray:unmanaged managed=1", notes: ""},
		{group: "elsewhere", source: folder, flags: "prune", statuses: "web:unmanaged stray:unmanaged managed=0", notes: "note:not-in-terraform()"},
		{group: "elsewhere", source: folder, flags: "legacy=stray keep=web", statuses: "web:kept stray:orphan managed=0", notes: "note:not-in-terraform()"},
	} {
		g := dryRun(t, c.flags, loaded(t, c.source), parsedGroup(t, armGroup(idOf(c.group), specs{webSpec, straySpec}))).Groups[0]
		same(t, fmt.Sprint(c), statusLine(g), c.statuses)
		same(t, fmt.Sprint(c), findingLine(g, "ownership-unproven", "not-in-terraform", "mixed-ownership"), c.notes)
	}
}

func TestOwnershipOfRecordedSources(t *testing.T) {
	const (
		seven = "kubernetes:orphan bootstrapper:orphan verify:orphan konnectivity:orphan recovery:orphan join:orphan debugd:orphan nodeports:kept managed=6"
		six   = "kubernetes:orphan bootstrapper:orphan verify:orphan konnectivity:unmanaged recovery:orphan join:orphan debugd:orphan nodeports:unmanaged managed=6"
	)
	for _, c := range []struct{ live, source, flags, statuses, verdict string }{
		{live: "upgraded", source: "", flags: "cluster", statuses: seven, verdict: "planned"},
		{live: "cluster", source: "", flags: "", statuses: seven, verdict: "planned"},
		{live: "upgraded", source: recorded("upgraded"), flags: "cluster", statuses: seven, verdict: "planned"},
		{live: "refreshed", source: recorded("refreshed"), flags: "cluster", statuses: seven, verdict: "planned"},
		{live: "refreshed", source: stateOf(recorded("refreshed")), flags: "cluster", statuses: seven, verdict: "planned"},
		{live: "refreshed", source: recorded("refreshed/state.json"), flags: "cluster", statuses: seven, verdict: "planned"},
		{live: "upgraded", source: recorded("upgraded"), flags: "duplicates", statuses: six, verdict: "planned"},
		{live: "cleaned", source: recorded("cleaned"), flags: "cluster prune", statuses: "managed=6", verdict: "unchanged"},
		{live: "inline", source: "", flags: "cluster", statuses: "managed=8", verdict: "refused not-upgraded(" + restoreOrder + ")"},
		{live: "inline", source: recorded("inline"), flags: "cluster prune", statuses: "managed=8", verdict: "unchanged"},
		{live: "inline", source: stateOf(recorded("inline")), flags: "prune", statuses: "managed=8", verdict: "unchanged"},
		{live: "nested-dynamic", source: recorded("nested-dynamic"), flags: "prune", statuses: "managed=6", verdict: "unchanged"},
		{live: "mixed", source: recorded("mixed"), flags: "cluster prune", statuses: "managed=7", verdict: "unchanged"},
		{live: "upgraded", source: recordedPlan("upgrade"), flags: "cluster", statuses: seven, verdict: "planned"},
		{live: "inline", source: recordedPlan("import"), flags: "cluster prune", statuses: "managed=8", verdict: "unchanged"},
		{live: "inline", source: recordedPlan("import-case"), flags: "cluster prune", statuses: "managed=8", verdict: "unchanged"},
		{live: "nested-dynamic", source: recordedPlan("phantom"), flags: "", statuses: "rule3:unmanaged managed=5", verdict: "unchanged"},
		{live: "cleaned", source: recordedPlan("empty-list"), flags: "prune", statuses: "managed=6", verdict: "unchanged"},
	} {
		live := parsedGroup(t, fileText(t, recorded(c.live+"/nsg.arm.json")))
		g := dryRun(t, c.flags, loaded(t, strings.Fields(c.source)...), live).Groups[0]
		same(t, fmt.Sprint(c), statusLine(g), c.statuses)
		same(t, fmt.Sprint(c), verdictLine(g), c.verdict)
	}
}

func TestPlanDeclaresItsPriorStateAndWhatItPlans(t *testing.T) {
	early := planFor(t, legacySpecs, "cluster close=*", recordedPlan("upgrade"))
	mentions(t, statusLine(early), "kubernetes:orphan", "kubernetes-new:missing")
	mentions(t, verdictLine(early), "refused", "breaks-declared(kubernetes kubernetes-new)")

	renamed := statusLine(planFor(t, nil, "", recordedPlan("rename-safe")))
	same(t, "a rule that the plan destroys is not missed", renamed, "b:missing a2:missing managed=0")

	same(t, "an enforced []", findingLine(planFor(t, newSpecs, "", recordedPlan("empty-list")), "mixed-ownership"), "error:mixed-ownership()")
}

func TestOwnershipAcrossSources(t *testing.T) {
	const api, oldAPI, oldWeb = "api 110 allow 8443", "old-api 120 allow 8443", "old-web 130 allow 443"
	live := specs{webSpec, api, oldAPI, oldWeb}
	platform := tfSource{standalone: specs{webSpec}, mirror: live}.folder(t)
	team := tfSource{standalone: specs{api, oldWeb}, rulesOnly: true}.folder(t)
	for _, sources := range [][]string{{platform, team}, {team, platform}, {stateOf(team), stateOf(platform)}} {
		same(t, "two states share a group", statusLine(planFor(t, live, "duplicates", sources...)), "old-api:orphan managed=3")
	}

	mirrorOnly := stateOf(tfSource{mirror: specs{webSpec, "api 110 allow 1"}}.folder(t))
	same(t, "a mirror hides no drift", statusLine(planFor(t, specs{webSpec, "api 110 allow 1"}, "", mirrorOnly, team)), "api:drifted old-web:missing managed=1")

	inline := tfSource{groupBody: inlineHCL, mirror: specs{webSpec, k8sSpec}}.folder(t)
	same(t, "a mirror declares no external rule", statusLine(planFor(t, specs{webSpec}, "", inline)), "managed=1")

	ignored := planFor(t, specs{webSpec, oldWeb}, "prune duplicates", tfSource{groupBody: ignoredHCL, standalone: specs{webSpec}}.folder(t))
	same(t, "ignore_changes", statusLine(ignored)+findingLine(ignored, "mixed-ownership"), "old-web:unmanaged managed=1")

	foreign := demoID
	foreign.Subscription = "another"
	d := loaded(t, platform, team)
	same(t, "a namesake in another subscription", d.Has(foreign), false)
	same(t, "groups", fmt.Sprint(d.Groups()), fmt.Sprint([]nsg.ID{demoID}))
	same(t, "sources", d.Sources()[1].Name, team)
}

func TestStatuses(t *testing.T) {
	source := declaring(webSpec).folder(t)
	for _, c := range []struct{ live, flags, want string }{
		{live: "WEB 100 allow 443-443", flags: "", want: "managed: as declared"},
		{live: "web 101 allow 443 from=10.0.0.0/8", flags: "prune legacy=web keep=web", want: "drifted: differs in priority, source address"},
		{live: "web 100 allow 443", flags: "external=web", want: "managed: as declared"},
		{live: k8sSpec, flags: "prune legacy=* keep=*", want: "external: written by Kubernetes"},
		{live: "old 90 allow 443", flags: "external=O* keep=old", want: "external: matches --external O*"},
		{live: "old 90 allow 443", flags: "keep=OLD legacy=old prune", want: "kept: matches --keep OLD"},
		{live: "old 90 allow 443", flags: "", want: "unmanaged: duplicate of web"},
		{live: "old 90 allow 443", flags: "duplicates", want: "orphan: duplicate of web (--duplicates)"},
		{live: "old 90 allow 443", flags: "prune", want: "orphan: duplicate of web (--prune)"},
		{live: "old 90 allow 444", flags: "duplicates", want: "unmanaged: not declared"},
		{live: "SecurityCenter-ANHRule_22 90 deny 22", flags: "legacy=*anh*", want: "orphan: matches --orphan *anh*"},
		{live: "nodeports 200 allow 30000-32767", flags: "cluster prune duplicates legacy=node*", want: "kept: NodePort services may use it"},
		{live: "nodeports 200 allow 30000-32767", flags: "cluster legacy=node* legacy=NodePorts", want: "orphan: matches --orphan NodePorts"},
		{live: "nodeports 200 allow 30000-32767", flags: "cluster legacy=nodeports keep=n*", want: "kept: matches --keep n*"},
		{live: "old 90 deny 443", flags: "", want: "unmanaged: not declared"},
		{live: "old 90 allow 443 from=0.0.0.0/0", flags: "", want: "unmanaged: not declared"},
		{live: straySpec, flags: "legacy=s?ray prune", want: "orphan: matches --orphan s?ray"},
		{live: straySpec, flags: "legacy=[!s]*", want: "unmanaged: not declared"},
		{live: straySpec, flags: "prune", want: "orphan: not declared (--prune)"},
		{live: "konnectivity 1000 allow 8132", flags: "cluster", want: "orphan: retired by Constellation"},
		{live: "konnectivity 1000 allow 8132", flags: "", want: "unmanaged: not declared"},
		{live: "konnectivity 103 allow 8133", flags: "cluster", want: "unmanaged: legacy name, but other values"},
		{live: "join 105 allow 30090", flags: "cluster", want: "orphan: legacy Constellation rule"},
	} {
		live := specs{c.live}
		if !strings.EqualFold(specName(c.live), "web") {
			live = append(live, webSpec)
		}
		g := planFor(t, live, c.flags, source)
		r := g.Rules[slices.IndexFunc(g.Rules, func(r migrate.RulePlan) bool { return r.Name == specName(c.live) })]
		same(t, c.live+" "+c.flags, string(r.Status)+": "+r.Reason, c.want)
	}
	same(t, "missing", statusLine(planFor(t, nil, "", source)), "web:missing managed=0")
	same(t, "a drifted rule supersedes nothing", statusLine(planFor(t, specs{"web 101 allow 443", "old 90 allow 443"}, "duplicates", source)), "old:unmanaged web:drifted managed=0")
	same(t, "no source", statusLine(planFor(t, specs{webSpec, "twin 101 allow 443"}, "")), "web:unmanaged twin:unmanaged managed=0")
}

func TestOptionalConstellationRules(t *testing.T) {
	plain := newSpecs.less("debugd-new")
	same(t, "neither", statusLine(planFor(t, plain, "cluster")), "managed=5")
	same(t, "both", statusLine(planFor(t, newSpecs.with("ssh-new 117 allow 22"), "cluster")), "managed=7")
	same(t, "debug cluster", statusLine(planFor(t, plain, "cluster debug")), "debugd-new:missing managed=5")
}

func TestEffects(t *testing.T) {
	g := planFor(t, upgradedSpecs.with("vpn 300 allow 1194", "block 310 deny 25 from=VirtualNetwork", "idle 320 allow 6443 from=10.0.0.1"), allEight)
	var effects []string
	for _, r := range g.Rules {
		if r.Effect != "" && (r.Effect != nsg.EffectNone || r.Status != migrate.Orphan) {
			effects = append(effects, r.Name+":"+string(r.Effect))
		}
	}
	same(t, "effects", words(effects), "konnectivity:closes nodeports:closes vpn:closes block:opens idle:none")
	same(t, "order", words(g.Remaining), deletionOrder)
	same(t, "changes", len(g.Traffic), 2)
	same(t, "description", g.Traffic[0].Description, "closes inbound tcp/8132 from any source outside the virtual network")
	same(t, "note", findingLine(planFor(t, upgradedSpecs, "cluster"), "nodeports"), "note:nodeports(nodeports)")

	twins := planFor(t, specs{"a 100 allow 80", "b 101 allow 80"}, "legacy=*")
	same(t, "orphans are no cover for each other", verdictLine(twins), "refused closes-traffic(a)")
}

func TestUnreadSideIsNoProof(t *testing.T) {
	unread := func(live specs) nsg.Group {
		return parsedGroup(t, strings.ReplaceAll(armGroup(demoID, live), `"sourceAddressPrefix":"new"`, `"sourceAddressSets":["a"]`))
	}
	same(t, "as an orphan", verdictLine(dryRun(t, "legacy=old", nil, unread(specs{"old 100 allow 22 from=new"})).Groups[0]), "refused closes-traffic(old)")
	same(t, "in the way", verdictLine(dryRun(t, "cluster", nil, unread(upgradedSpecs.with("block 108 deny 6443 from=new"))).Groups[0]),
		"refused breaks-declared(kubernetes kubernetes-new)")
}

func TestGlobsAreScopedAndChecked(t *testing.T) {
	groups := []nsg.Group{parsedGroup(t, armGroup(idOf("b"), specs{straySpec})), parsedGroup(t, armGroup(idOf("A"), specs{straySpec}))}
	for _, scope := range []string{"a", "demo-*/a"} {
		p, err := migrate.NewPlan(groups, &migrate.Declared{}, migrate.Policy{Keep: []migrate.Glob{{Pattern: "stray", Groups: []string{scope}, Approval: nsg.Approval{Reason: "ticket 7"}, File: "x.yaml"}}})
		noError(t, err)
		same(t, scope, p.Groups[0].Rules[0].Reason+"; "+statusLine(p.Groups[1]), "ticket 7 (keep: stray in x.yaml); stray:unmanaged managed=0")
	}
	for _, flags := range []string{"keep=[", "keep=", "legacy=a,b", "external=a[", "close=[", "open="} {
		if _, err := migrate.NewPlan(groups, &migrate.Declared{}, policyOf(flags)); nsg.Hint(err) == "" {
			t.Errorf("%s: got %v, want an error with a hint", flags, err)
		}
	}
}

func TestPlanDoesNotDependOnTheOrderOfRules(t *testing.T) {
	reversed := slices.Clone(upgradedSpecs)
	slices.Reverse(reversed)
	same(t, "report", reportOf(t, planFor(t, reversed, "cluster")), reportOf(t, planFor(t, upgradedSpecs, "cluster")))
}

func TestInlineRuleWithUnknownValuesIsNotMixedOwnership(t *testing.T) {
	group := func(rule string) string {
		return fmt.Sprintf(`{"id":%q,"name":%q,"resource_group_name":"demo-rg","security_rule":[{%s}]}`, demoID, demoID.Name, rule)
	}
	web := spell(tfRuleFields, webSpec)
	plan := tempFile(t, `{"format_version":"1.2","planned_values":{},"resource_changes":[{"address":"azurerm_network_security_group.main",`+
		`"mode":"managed","type":"azurerm_network_security_group","name":"main","change":{"actions":["update"],`+
		`"before":`+group(web)+`,"after":`+group(strings.Replace(web, `"source_address_prefix":"*",`, "", 1))+`,`+
		`"after_unknown":{"security_rule":[{"source_address_prefix":true}]}}}]}`)
	g := planFor(t, specs{webSpec}, "legacy=*", plan)
	same(t, "status", statusLine(g)+": "+g.Rules[0].Reason, "managed=1: declared; source address known after apply")
	same(t, "finding", findingLine(g, "mixed-ownership"), "")
}

func TestEitherDeclaredVersionMayBeLive(t *testing.T) {
	const moved = "web 101 allow 443"
	before, after := declaring(webSpec).folder(t), declaring(moved).folder(t)
	for live, want := range map[string]string{webSpec: "managed=1", moved: "managed=1", "web 102 allow 443": "web:drifted managed=0"} {
		same(t, live, statusLine(planFor(t, specs{live}, "", before, after)), want)
	}
}

func TestLoadSources(t *testing.T) {
	t.Run("no source", func(t *testing.T) {
		t.Chdir(t.TempDir())
		none, err := migrate.Load(t.Context(), nil, migrate.LoadOptions{})
		noError(t, err)
		same(t, "is empty", !none.Has(demoID) && len(none.Groups())+len(none.Sources()) == 0, true)
	})

	d, err := migrate.Load(t.Context(), []string{recorded("upgraded"), tempFile(t, "{")}, migrate.LoadOptions{})
	same(t, "one broken source fails all", d == nil && err != nil, true)

	newRule := tempFile(t, `{"format_version":"1.2","planned_values":{},"resource_changes":[{"address":"azurerm_network_security_rule.web",`+
		`"mode":"managed","type":"azurerm_network_security_rule","name":"web","change":{"actions":["create"],"before":null,"after":{`+
		spell(tfRuleFields, webSpec)+`,"resource_group_name":"demo-rg","network_security_group_name":"`+demoID.Name+`"}}}]}`)
	same(t, "a plan lacks the subscription", loaded(t, newRule).Groups()[0].Subscription, "")
	same(t, "a state supplies it", fmt.Sprint(loaded(t, newRule, recorded("upgraded")).Groups()), fmt.Sprint([]nsg.ID{demoID}))
	same(t, "the rule is declared all the same", statusLine(planFor(t, specs{webSpec}, "", newRule)), "managed=1")
}
