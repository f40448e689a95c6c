package migrate_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// The ways in which something can lay claim to a live rule.
const (
	inState = iota
	inOtherState
	inOtherWorkspace
	byImport
	byImportLoop
	byImportInModule
	byUnappliedResource
	byAction
	byKeep
	claimWays
)

// estate is a generated group with all that claims its rules.
type estate struct {
	live specs
	// claims holds the way in which each claimed rule is.
	claims map[string]int
	flags  string
}

func randomEstate(random *rand.Rand) estate {
	e := estate{live: specs{webSpec}, claims: map[string]int{"web": inState}}
	candidates := slices.Concat(legacySpecs[2:], newSpecs[2:], specs{
		"web-copy 300 allow 443", "office-vpn 301 allow 1194", "old-deny 302 deny 25", "old-api 303 allow 8080",
	})
	for _, spec := range candidates {
		if random.IntN(3) > 0 {
			e.live = append(e.live, spec)
			if random.IntN(2) == 0 {
				e.claims[specName(spec)] = random.IntN(claimWays)
			}
		}
	}
	for _, flag := range []string{"cluster", "duplicates", "prune", "legacy=*", "legacy=old-*", "legacy=" + specName(e.live[random.IntN(len(e.live))])} {
		if random.IntN(2) == 0 {
			e.flags += " " + flag
		}
	}
	if random.IntN(5) > 0 {
		e.flags += " close=* open=*"
	}
	return e
}

// plan writes the estate's files, and plans from them as a user would.
func (e estate) plan(t *testing.T) *migrate.GroupPlan {
	claimed := map[int]specs{}
	var hcl, moduleHCL, flags string
	for i, spec := range e.live {
		name := specName(spec)
		way, isClaimed := e.claims[name]
		if !isClaimed {
			continue
		}
		claimed[way] = append(claimed[way], spec)
		id := demoID.String() + "/securityRules/"
		switch to := fmt.Sprintf("azurerm_network_security_rule.new%d", i); way {
		case byImport:
			hcl += fmt.Sprintf("import {\nto = %s\nid = %q\n}\n", to, id+strings.ToUpper(name))
		case byImportLoop:
			hcl += fmt.Sprintf("import {\nfor_each = toset([%q])\nto = %s[each.key]\nid = \"%s${each.key}\"\n}\n", name, to, id)
		case byImportInModule:
			moduleHCL += fmt.Sprintf("import {\nto = %s\nid = %q\n}\n", to, id+name)
		case byUnappliedResource:
			hcl += fmt.Sprintf("resource \"azurerm_network_security_rule\" \"new%d\" {\nname = %q\n"+
				"network_security_group_name = azurerm_network_security_group.main.name\n}\n", i, name)
		case byAction:
			hcl += fmt.Sprintf("resource \"azapi_resource_action\" \"new%d\" {\nmethod = \"PUT\"\nresource_id = %q\n"+
				"type = \"Microsoft.Network/networkSecurityGroups/securityRules@2024-05-01\"\n}\n", i, id+name)
		case byKeep:
			flags += " keep=" + name
		}
	}
	folder := tfSource{standalone: claimed[inState], extra: hcl + `module "m" { source = "./m" }`}.folder(t)
	place := func(path, text string) {
		noError(t, os.MkdirAll(filepath.Dir(filepath.Join(folder, path)), 0o700))
		noError(t, os.WriteFile(filepath.Join(folder, path), []byte(text), 0o600))
	}
	place("m/main.tf", moduleHCL)
	stateWith := func(rules specs) string { return stateOf(tfSource{standalone: rules, rulesOnly: true}.folder(t)) }
	if rules := claimed[inOtherWorkspace]; rules != nil {
		// Its resources have addresses of their own, which the shared HCL no longer has.
		state := strings.ReplaceAll(fileText(t, stateWith(rules)), `"name":"r0"`, `"name":"blue"`)
		place("terraform.tfstate.d/blue/terraform.tfstate", state)
	}
	sources := []string{folder}
	if rules := claimed[inOtherState]; rules != nil {
		sources = append(sources, stateWith(rules))
	}
	return planFor(t, e.live, e.flags+flags, sources...)
}

// TestNoClaimedRuleIsDeleted also shows that more protection never adds a deletion.
func TestNoClaimedRuleIsDeleted(t *testing.T) {
	cleanups, spared := 0, 0
	runs := seeds(t, "NSGTIDY_PROPERTY_SEEDS", 300)
	for seed := range runs {
		random := rand.New(rand.NewPCG(uint64(seed), 2))
		e := randomEstate(random)
		before := e.plan(t)
		for _, name := range before.Remaining {
			if way, claimed := e.claims[name]; claimed {
				t.Fatalf("seed %d: %s is claimed in way %d, and is an orphan with%s", seed, name, way, e.flags)
			}
		}
		if before.Outcome == migrate.Planned {
			cleanups++
		}

		more, name := e, specName(e.live[random.IntN(len(e.live))])
		if _, claimed := e.claims[name]; claimed {
			continue
		}
		more.claims = maps.Clone(e.claims)
		more.claims[name] = []int{byKeep, byImport, byImportLoop, inOtherWorkspace}[random.IntN(4)]
		after := more.plan(t)
		for _, orphan := range after.Remaining {
			if orphan == name || !slices.Contains(before.Remaining, orphan) {
				t.Fatalf("seed %d: protecting %s in way %d makes an orphan of %s", seed, name, more.claims[name], orphan)
			}
		}
		// Sparing the very rule that a guard objects to is the way forward, and nothing else is.
		if before.Outcome == migrate.Refused && after.Outcome == migrate.Planned && !slices.Contains(before.Remaining, name) {
			t.Fatalf("seed %d: protecting %s, which was no orphan, lifts %s", seed, name, verdictLine(before))
		}
		if len(after.Remaining) < len(before.Remaining) {
			spared++
		}
	}
	t.Logf("%d estates, %d cleanups that go through, %d orphans spared by one more claim", runs, cleanups, spared)
	if cleanups < runs/4 || spared == 0 {
		t.Errorf("the mix is too narrow to mean much")
	}
}

func TestAnImportThatCannotBeEvaluated(t *testing.T) {
	live := specs{webSpec, "web-copy 300 allow 443"}
	importOf := func(id string) string {
		return declaringWith("import {\nto = azurerm_network_security_rule.x\nid = \""+id+"\"\n}", webSpec).folder(t)
	}
	unknown := importOf("${data.external.x.result.id}")
	for _, c := range []struct{ source, flags, want string }{
		{source: unknown, flags: "", want: "refused unevaluated-claim(web-copy)"},
		{source: unknown, flags: "legacy=web-cop?", want: "refused unevaluated-claim(web-copy)"},
		{source: unknown, flags: "legacy=web-copy", want: "planned"},
		{source: unknown, flags: "keep=web-copy", want: "unchanged"},
		{source: importOf(idOf("other").String() + "/securityRules/${data.external.x.result.name}"), flags: "", want: "planned"},
	} {
		same(t, c.flags, verdictLine(planFor(t, live, "duplicates "+c.flags, c.source)), c.want)
	}
}

func declaringWith(hcl string, rules ...string) tfSource {
	return tfSource{standalone: rules, extra: hcl}
}

func TestDeclaredTwice(t *testing.T) {
	folder := declaring(webSpec).folder(t)
	for _, c := range []struct {
		other, want string
		origins     int
	}{
		{other: stateOf(declaring(webSpec).folder(t)), want: "note:declared-twice(web)", origins: 2},
		{other: stateOf(declaring("web 100 allow 80").folder(t)), want: "error:declared-twice(web)", origins: 2},
		{other: stateOf(folder), want: "", origins: 2},
		{other: stateOf(tfSource{mirror: specs{webSpec}}.folder(t)), want: "", origins: 2},
		{other: stateOf(declaring(straySpec).folder(t)), want: "", origins: 1},
	} {
		g := planFor(t, specs{webSpec}, "", folder, c.other)
		same(t, "finding", findingLine(g, "declared-twice"), c.want)
		same(t, "origins", len(g.Rules[0].DeclaredBy), c.origins)
		same(t, "first origin", g.Rules[0].DeclaredBy[0], nsg.Origin{
			Source: folder, Address: "azurerm_network_security_rule.r0", File: filepath.Join(folder, "main.tf"), Line: 5,
		})
	}
}

func TestSensitiveValuesThatAreNotLive(t *testing.T) {
	const secret = "198.51.100.77"
	for name, live := range map[string]specs{
		"missing":            {"old 100 allow 22"},
		"drifted":            {"old 100 allow 22", "ssh 200 allow 22 from=10.0.0.0/8"},
		"drift is the cover": {"old 100 allow 22", "ssh 200 allow 22"},
		"overridden":         {"old 300 allow 80", "block 100 deny 22"},
	} {
		onCloud(t, name, armsim.Options{}, false, func(t *testing.T, c *cloud) {
			folder := declaring("ssh 200 allow 22 from=" + secret).folder(t)
			const marks = `{"sensitive_attributes":[[{"type":"get_attr","value":"source_address_prefix"}]],"attributes":`
			state := strings.ReplaceAll(fileText(t, stateOf(folder)), `{"attributes":`, marks)
			noError(t, os.WriteFile(stateOf(folder), []byte(state), 0o600))
			p := planUnder(t, policyOf("legacy=old"), loaded(t, folder), live)
			path := filepath.Join(t.TempDir(), "plan.json")
			noError(t, p.Save(path))
			mentions(t, reportOf(t, p.Groups[0]), "(sensitive)")
			// The addresses beside it would give it away too.
			if text := reportOf(t, p.Groups[0]) + fileText(t, path); strings.Contains(text, "198.51.100.7") {
				t.Errorf("the secret is in:\n%s", text)
			}
			c.put(armGroup(demoID, live))
			saved, err := migrate.ReadSavedPlan(path)
			noError(t, err)
			same(t, "resumed", saved.Resume(t.Context(), c.client, nil, nil).Groups[0].Outcome, migrate.Refused)
		})
	}
}

func TestGroupsThatWereNotRead(t *testing.T) {
	declared := loaded(t, declaring(webSpec).folder(t))
	notFound, denied := fmt.Errorf("no such group: %w", nsg.ErrNotFound), fmt.Errorf("denied")
	for _, c := range []struct {
		unread  migrate.UnreadGroup
		isNamed bool
		want    string
	}{
		{unread: migrate.UnreadGroup{ID: demoID, Err: notFound}, want: "unchanged web:missing managed=0 error:group-missing()"},
		{unread: migrate.UnreadGroup{ID: demoID, Err: notFound}, isNamed: true, want: "failed managed=0 "},
		{unread: migrate.UnreadGroup{ID: demoID, Err: denied}, want: "failed managed=0 "},
	} {
		p, err := migrate.NewPlanOfUnread(declared, c.isNamed, c.unread)
		noError(t, err)
		g := p.Groups[0]
		same(t, "group", words([]string{string(g.Outcome), statusLine(g), findingLine(g, "group-missing", "unattached")}), c.want)
		same(t, "can be saved", p.Save(filepath.Join(t.TempDir(), "plan.json")) == nil, g.Outcome != migrate.Failed)
	}
}

func TestOnlyAFolderIsNamedForAdoption(t *testing.T) {
	folder := declaring(webSpec).folder(t)
	for source, want := range map[string]bool{folder: true, stateOf(folder): false} {
		hints := prose(planFor(t, specs{webSpec, "ssh 200 allow 22"}, "", source))
		same(t, source, strings.Contains(hints, "--adopt ssh"), want)
	}
}
