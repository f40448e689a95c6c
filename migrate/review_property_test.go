package migrate_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/git/gittest"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/tooltest"
)

// ownedRules is one NSG: its live rules, and the rules that its code declares.
type ownedRules struct {
	live, declared specs
	isInline       bool
}

func (o ownedRules) folder(t *testing.T) string {
	source := tfSource{mirror: o.live, groupBody: fmt.Sprintf("name = %q\nresource_group_name = \"demo-rg\"\n", demoID.Name)}
	if !o.isInline {
		source.standalone = o.declared
		return source.folder(t)
	}
	for _, spec := range o.declared {
		source.groupBody += "security_rule {" + asArguments(spell(tfRuleFields, spec)) + "\n}\n"
	}
	return source.folder(t)
}

// randomApply returns an NSG before and after an apply that succeeds, and the plan's changes to standalone rules.
func randomApply(random *rand.Rand, wasInline, isInline bool) (before, after ownedRules, changes []string) {
	before.isInline = wasInline
	after.isInline = isInline
	pick := func(values ...string) string { return values[random.IntN(len(values))] }
	priorities := random.Perm(12)
	newSpec := func(name string, priority int) string {
		return fmt.Sprintf("%s %d %s %s from=%s", name, 100+priority, pick("allow", "allow", "deny"),
			pick("22", "443", "20-25", "1-1000"), pick("*", "Internet", "AzureCloud", "198.51.100.0/24", "10.0.0.0/8", "11.0.0.0/8", "12.0.0.0/8"))
	}
	for i := range 2 + random.IntN(5) {
		name := fmt.Sprint("r", i)
		old := newSpec(name, priorities[2*i])
		fresh := newSpec(name, priorities[2*i+1])
		edit := pick("none", "none", "add", "add", "change", "drift", "remove", "forget", "adopt", "by hand", "by hand", "kept")
		if edit == "by hand" || edit == "kept" {
			old = strings.Replace(old, "r", strings.Fields(edit)[0], 1)
		}
		// Each is empty if there is no such rule.
		live := old
		wasDeclared := old
		isDeclared := fresh
		switch edit {
		case "by hand", "kept":
			wasDeclared = ""
			isDeclared = ""
		case "none":
			isDeclared = old
		case "drift":
			wasDeclared = fresh
		case "adopt":
			wasDeclared = ""
			isDeclared = old
		case "add":
			live = ""
			wasDeclared = ""
		case "remove", "forget":
			isDeclared = ""
		}
		hadResource := wasDeclared != "" && !wasInline
		hasResource := isDeclared != "" && !isInline
		final := cmp.Or(isDeclared, live)
		switch {
		case hasResource:
			changes = append(changes, ruleChangeJSON(len(after.declared), live, isDeclared, "", live != "" && !hadResource))
		case hadResource && edit == "remove":
			changes = append(changes, ruleChangeJSON(10+i, live, "", "delete", false))
			final = ""
		case hadResource:
			changes = append(changes, ruleChangeJSON(10+i, live, "", "forget", false))
		}
		before.live = appendRule(before.live, live)
		before.declared = appendRule(before.declared, wasDeclared)
		after.live = appendRule(after.live, final)
		after.declared = appendRule(after.declared, isDeclared)
	}
	if after.enforcesInline() {
		after.live = after.declared
	}
	return before, after, changes
}

func (o ownedRules) enforcesInline() bool { return o.isInline && len(o.declared) > 0 }

func appendRule(rules specs, spec string) specs {
	if spec == "" {
		return rules
	}
	return append(rules, spec)
}

// ruleChangeJSON is the change to a standalone rule. An empty action follows from the two sides.
func ruleChangeJSON(label int, before, after, action string, isImported bool) string {
	values := func(spec string) string {
		if spec == "" {
			return "null"
		}
		return fmt.Sprintf(`{"resource_group_name":"demo-rg","network_security_group_name":%q,%s}`, demoID.Name, spell(tfRuleFields, spec))
	}
	switch {
	case action != "":
	case before == "":
		action = "create"
	case before == after:
		action = "no-op"
	default:
		action = "update"
	}
	importing := ""
	if isImported {
		importing = `"importing":{"id":"x"},`
	}
	return fmt.Sprintf(`{"address":"azurerm_network_security_rule.r%d","mode":"managed","type":"azurerm_network_security_rule",`+
		`"name":"r%[1]d","change":{"actions":[%q],%s"before":%s,"after":%s}}`, label, action, importing, values(before), values(after))
}

// planJSON adds the NSG's own resource, which mirrors the live rules, to the changes of standalone rules.
func planJSON(before, after ownedRules, changes []string) string {
	values := func(rules specs) string {
		var mirror []string
		for _, spec := range rules {
			mirror = append(mirror, "{"+spell(tfRuleFields, spec)+"}")
		}
		return fmt.Sprintf(`{"id":%q,"name":%q,"resource_group_name":"demo-rg","security_rule":[%s]}`, demoID, demoID.Name, strings.Join(mirror, ","))
	}
	nsgChange := func(action string, from, to specs) string {
		return `{"address":"azurerm_network_security_group.main","mode":"managed","type":"azurerm_network_security_group",` +
			`"name":"main","change":{"actions":["` + action + `"],"before":` + values(from) + `,"after":` + values(to) + `}}`
	}
	if after.enforcesInline() && !slices.Equal(before.live, after.declared) {
		changes = append(changes, nsgChange("update", before.live, after.declared))
	} else {
		changes = append(changes, nsgChange("no-op", before.live, before.live))
	}
	drift := ""
	if before.enforcesInline() { // the state has the rules of the last apply
		drift = nsgChange("update", before.declared, before.live)
	}
	return `{"format_version":"1.2","resource_drift":[` + drift + `],"resource_changes":[` + strings.Join(changes, ",") + `]}`
}

// editedRepository commits the code of one folder, and leaves the code of another as an edit to it.
func editedRepository(t *testing.T, committed, edited string) string {
	code := func(dir string) map[string]string {
		text, err := os.ReadFile(filepath.Join(dir, "main.tf"))
		noError(t, err)
		return map[string]string{"main.tf": string(text)}
	}
	repository := gittest.New(t)
	repository.Commit("Add the NSG", code(committed))
	repository.Write(code(edited))
	return repository.Dir
}

// problemsOf returns the errors and warnings by code, subject and first rule. A refusal is left out,
// since it is about a cleanup and not about the rules as they are.
func problemsOf(findings []nsg.Finding) map[string]bool {
	problems := map[string]bool{}
	for _, f := range findings {
		if f.Severity != nsg.SeverityNote && !f.Refuses {
			problems[fmt.Sprint(f.Code, " ", f.Subject, " ", f.Rules[:min(1, len(f.Rules))])] = true
		}
	}
	return problems
}

// The gate on a pull request predicts the nightly audit.
func TestReviewReportsWhatAuditNewlyReports(t *testing.T) {
	always := []string{"shadowed", "broken-contract"}
	withLeftovers := append([]string{"exposed", "overrides-declared"}, always...)
	for _, c := range []applyStyle{
		{name: "standalone", codes: withLeftovers},
		{name: "inline", wasInline: true, isInline: true, codes: always},
		{name: "inline to standalone", wasInline: true, codes: withLeftovers},
		{name: "standalone to inline", isInline: true, codes: always},
	} {
		t.Run(c.name, c.compareReviewWithAudit)
	}
}

// applyStyle says how the rules are declared before and after an apply.
type applyStyle struct {
	name                string
	wasInline, isInline bool
	// codes must each be newly reported by some audit.
	codes []string
}

func (style applyStyle) compareReviewWithAudit(t *testing.T) {
	policy := policyOf("keep=kept*")
	policy.Contracts = []migrate.Contract{contract("allow 443 198.51.100.7"), contract("deny 25 203.0.113.0/24")}
	policy.Contracts[1].Name = "d"
	audit := func(e ownedRules) (dir string, findings []nsg.Finding) {
		dir = e.folder(t)
		return dir, planUnder(t, policy, loaded(t, dir), e.live).Groups[0].Findings
	}
	seen := map[string]int{}
	for seed := range seeds(t, "NSGTIDY_PROPERTY_SEEDS", 80) {
		before, after, changes := randomApply(rand.New(rand.NewPCG(uint64(seed), 2)), style.wasInline, style.isInline)
		earlierDir, earlier := audit(before)
		dir, later := audit(after)
		if before.enforcesInline() && !after.enforcesInline() { // no plan shows which rules were inline
			dir = editedRepository(t, earlierDir, dir)
		}
		plan := filepath.Join(dir, "plan.json")
		noError(t, os.WriteFile(plan, []byte(planJSON(before, after, changes)), 0o600))
		groups, err := migrate.Review(t.Context(), plan, migrate.ReviewOptions{Dir: dir, Policy: policy})
		noError(t, err)

		// A breach of a contract that only passes to another rule is a note in a review: no flow is worse off.
		reviewed := slices.Clone(groups[0].Findings)
		for i, f := range reviewed {
			wasBroken := func(was nsg.Finding) bool { return was.Code == f.Code && was.Subject == f.Subject }
			if f.Code == "broken-contract" && slices.ContainsFunc(earlier, wasBroken) {
				reviewed[i].Severity = nsg.SeverityError
			}
		}
		for problem := range problemsOf(later) {
			if problemsOf(earlier)[problem] {
				continue
			}
			seen[strings.Fields(problem)[0]]++
			if !problemsOf(reviewed)[problem] {
				t.Errorf("seed %d: the review lacks %s\nbefore: %+v\nafter:  %+v\nreview: %v", seed, problem, before, after, problemsOf(reviewed))
			}
		}
	}
	for _, code := range style.codes {
		if seen[code] == 0 && tooltest.IsLongRun() { // a short run has too few seeds to meet every code
			t.Errorf("no audit newly reported %s, so the run shows too little: %v", code, seen)
		}
	}
}
