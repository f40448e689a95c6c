package migrate_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// ownedRules is one NSG: its live rules, and the ones among them that standalone resources own.
type ownedRules struct{ live, declared specs }

// randomApply returns an NSG before and after an apply that succeeds, and the plan's changes to rules.
func randomApply(random *rand.Rand) (before, after ownedRules, changes []string) {
	pick := func(values ...string) string { return values[random.IntN(len(values))] }
	priorities := random.Perm(12)
	newSpec := func(name string, priority int) string {
		return fmt.Sprintf("%s %d %s %s from=%s", name, 100+priority, pick("allow", "allow", "deny"),
			pick("22", "443", "20-25", "1-1000"), pick("*", "Internet", "AzureCloud", "198.51.100.0/24", "10.0.0.0/8", "11.0.0.0/8", "12.0.0.0/8"))
	}
	values := func(spec string) string {
		if spec == "" {
			return "null"
		}
		return fmt.Sprintf(`{"resource_group_name":"demo-rg","network_security_group_name":%q,%s}`, demoID.Name, spell(tfRuleFields, spec))
	}
	for i := range 2 + random.IntN(5) {
		name := fmt.Sprint("r", i)
		old := newSpec(name, priorities[2*i])
		fresh := newSpec(name, priorities[2*i+1])
		action := pick("no-op", "no-op", "create", "create", "update", "delete", "forget", "import", "by hand", "by hand", "kept")
		importing := ""
		switch action {
		case "by hand", "kept":
			old = strings.Replace(old, "r", strings.Fields(action)[0], 1)
			before.live = append(before.live, old)
			after.live = append(after.live, old)
			continue
		case "no-op":
			fresh = old
		case "import":
			fresh = old
			action = "no-op"
			importing = `"importing":{"id":"x"},`
		case "create":
			old = ""
		case "forget":
			after.live = append(after.live, old)
			fresh = ""
		case "delete":
			fresh = ""
		}
		if old != "" {
			before.live = append(before.live, old)
		}
		if old != "" && importing == "" {
			before.declared = append(before.declared, old)
		}
		if fresh != "" {
			after.live = append(after.live, fresh)
			after.declared = append(after.declared, fresh)
		}
		changes = append(changes, fmt.Sprintf(
			`{"address":"azurerm_network_security_rule.%s","mode":"managed","type":"azurerm_network_security_rule","name":%[1]q,`+
				`"change":{"actions":[%q],%s"before":%s,"after":%s}}`, name, action, importing, values(old), values(fresh)))
	}
	return before, after, changes
}

// planJSON adds the NSG's own resource, which mirrors the live rules, to changes of rules.
func planJSON(live specs, changes []string) string {
	var mirror []string
	for _, spec := range live {
		mirror = append(mirror, "{"+spell(tfRuleFields, spec)+"}")
	}
	group := fmt.Sprintf(`{"id":%q,"name":%q,"resource_group_name":"demo-rg","security_rule":[%s]}`, demoID, demoID.Name, strings.Join(mirror, ","))
	changes = append(changes, `{"address":"azurerm_network_security_group.main","mode":"managed","type":"azurerm_network_security_group",`+
		`"name":"main","change":{"actions":["no-op"],"before":`+group+`,"after":`+group+`}}`)
	return `{"format_version":"1.2","resource_changes":[` + strings.Join(changes, ",") + `]}`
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
	policy := policyOf("keep=kept*")
	policy.Contracts = []migrate.Contract{contract("allow 443 198.51.100.7"), contract("deny 25 203.0.113.0/24")}
	policy.Contracts[1].Name = "d"
	audit := func(e ownedRules) (dir string, findings []nsg.Finding) {
		dir = tfSource{standalone: e.declared, mirror: e.live}.folder(t)
		return dir, planUnder(t, policy, loaded(t, dir), e.live).Groups[0].Findings
	}
	seen := map[string]int{}
	for seed := range seeds(t, "NSGTIDY_PROPERTY_SEEDS", 120) {
		before, after, changes := randomApply(rand.New(rand.NewPCG(uint64(seed), 2)))
		_, earlier := audit(before)
		dir, later := audit(after)
		plan := filepath.Join(dir, "plan.json")
		noError(t, os.WriteFile(plan, []byte(planJSON(before.live, changes)), 0o600))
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
				t.Errorf("seed %d: the review lacks %s\nbefore: %q\nafter:  %q\nreview: %v", seed, problem, before, after, problemsOf(reviewed))
			}
		}
	}
	for _, code := range []string{"shadowed", "exposed", "overrides-declared", "broken-contract"} {
		if seen[code] == 0 {
			t.Errorf("no audit newly reported %s, so the run shows too little: %v", code, seen)
		}
	}
}
