package check

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var brokenContract = Register(Kind{
	Code: "broken-contract", Severity: nsg.SeverityError, Guard: true,
	Commands: []string{"audit", "clean", "review"},
	Title:    "A flow breaks a contract",
	Meaning: "The rules deny, or may deny, a flow that a contract in `.nsgtidy.yaml` says to allow; or the other " +
		"way round. No flag lets `clean` break a contract. In `review` it is a note if the contract was broken " +
		"before the plan.",
	Advice: "Change the rule that the finding names, `--keep` the orphan, or correct the contract.",
})

// breach is a flow that breaks a contract.
type breach struct {
	example string
	// rule decides the flow. earlierRule decided the flow before the change, if the breach is new.
	rule, earlierRule nsg.Rule
}

func (b breach) isBy(r nsg.Rule) bool {
	return r.Key() == b.rule.Key() && r.Priority == b.rule.Priority
}

// contractSpace returns a solver space for the rules before and after a change, and for the contracts' flows.
func contractSpace(after, before []nsg.Rule, contracts ...*policy.Demand) *traffic.Space {
	var probes []nsg.Rule
	for _, contract := range contracts {
		for _, probe := range contract.Probes {
			probes = append(probes, probe.Rule)
		}
		probes = append(probes, contract.Exceptions...)
	}
	return traffic.NewSpace(after, before, probes)
}

// findBreaches returns a flow for each rule that may break a contract, so that a waiver or a baseline for one
// rule does not hide the next. If before is not nil, only flows that met the contract in that version count.
func findBreaches(space *traffic.Space, contract *policy.Demand, rules []nsg.Rule, before *Version) ([]breach, error) {
	contradicts := func(r nsg.Rule) bool { return r.Access != contract.Access }
	suspects := lists.Filter(slices.Concat(rules, traffic.Defaults()), contradicts)
	after := space.List(rules)
	var complied []traffic.Clause
	if before != nil {
		complied = append(complied, space.List(before.Rules).Verdict(contract.Access))
	}
	var found []breach
	for _, probe := range contract.Probes {
		concerned := flowsOf(space, contract, probe)
		for {
			clauses := append([]traffic.Clause{concerned, after.By(suspects...)}, complied...)
			flow, err := space.Find(traffic.Query{Clauses: clauses, Given: probe.Given})
			if err != nil {
				return nil, err
			}
			if flow == nil {
				break
			}
			b := breach{flow.Example(), flow.Decider(1), flow.Decider(len(clauses) - 1)}
			found = append(found, b)
			suspects = slices.DeleteFunc(suspects, b.isBy)
		}
	}
	return found, nil
}

// flowsOf returns a clause for the flows of a probe that the contract makes no exception for.
func flowsOf(space *traffic.Space, contract *policy.Demand, probe traffic.Probe) traffic.Clause {
	return space.List(append([]nsg.Rule{probe.Rule}, contract.Exceptions...)).By(probe.Rule)
}

// isAboutNoFlow reports whether a contract's exceptions take out all of its flows, so that it could never fail.
func isAboutNoFlow(space *traffic.Space, contract *policy.Demand) bool {
	return len(contract.Exceptions) > 0 && !slices.ContainsFunc(contract.Probes, func(probe traffic.Probe) bool {
		clauses := []traffic.Clause{flowsOf(space, contract, probe)}
		flow, err := space.Find(traffic.Query{Clauses: clauses, Given: probe.Given})
		return flow != nil || err != nil
	})
}

func findBrokenContracts(c *Change) (findings []nsg.Finding) {
	if len(c.Contracts) == 0 {
		return nil
	}
	before := cmp.Or(c.Before, &Version{}).Rules
	contracts := lists.Map(c.Contracts,
		func(d *policy.Demand) *policy.Demand { return d.ResolvedIn(c.After.Rules, before) })
	space := contractSpace(c.After.Rules, before, contracts...)
	for _, contract := range contracts {
		// An audit and a review say this once. Their other comparisons need not repeat it.
		if (c.Before == nil || c.Cause == Apply && c.Where == "") && isAboutNoFlow(space, contract) {
			findings = append(findings, unusedContract.As(nsg.SeverityWarning,
				"The contract "+contract.Name+" was not checked: its `except` takes out every source.",
				"`except` lists sources, for outbound traffic too. Narrow it, or list the destinations under `to`.",
			).About(contract.Name))
		}
		found, err := c.judgeContract(space, contract)
		if err != nil { // a contract that the solver cannot decide must not pass
			message := c.sentence("the contract %s could not be proved: %v", contract.Name, err)
			found = one(brokenContract.New(message, simplifyHint))
		}
		for _, f := range found {
			f.Refuses = c.Cause == Cleanup
			findings = append(findings, f.About(contract.Name))
		}
	}
	return findings
}

func (c *Change) judgeContract(space *traffic.Space, contract *policy.Demand) ([]nsg.Finding, error) {
	fresh, err := findBreaches(space, contract, c.After.Rules, c.Before)
	findings := lists.Map(fresh, func(b breach) nsg.Finding { return c.reportBreach(contract, b) })
	if err != nil || c.Cause != Apply || c.Before == nil || c.Where != "" {
		return findings, err
	}
	// A review's reader sees no audit, so also report the breaches that existed before the Terraform plan.
	all, err := findBreaches(space, contract, c.After.Rules, nil)
	for _, b := range all {
		if !slices.ContainsFunc(fresh, func(f breach) bool { return f.isBy(b.rule) }) {
			findings = append(findings, brokenContract.As(nsg.SeverityNote,
				c.describeBreach(contract, b), "That is so before this plan too.", b.rule.Name))
		}
	}
	return findings, err
}

func (c *Change) describeBreach(contract *policy.Demand, b breach) string {
	if c.isSecret(b.rule.Direction) {
		b.example = "some traffic (sensitive)"
	}
	decides := fmt.Sprintf("the rule %q allows", b.rule.Name)
	switch {
	case b.rule.Name == NoNSG:
		decides = "no NSG stops"
	case b.rule.Access == nsg.Deny:
		decides = fmt.Sprintf("the rule %q denies", b.rule.Name)
	}
	return c.sentence("the contract %s is broken: %s %s%s", contract.Name, decides, b.example, c.Where)
}

func (c *Change) reportBreach(contract *policy.Demand, b breach) nsg.Finding {
	message := c.describeBreach(contract, b)
	if c.Cause == Cleanup {
		orphan := b.earlierRule.Name
		return brokenContract.New(message+fmt.Sprintf(" The orphan %q prevents that today.", orphan),
			"No flag allows that. Spare the orphan with --keep "+c.scope.Quote(orphan)+", or change the contract.",
			orphan)
	}
	var hint string
	rule, group, key := c.ruleForMembers(contract)
	switch {
	case rule != "" && !c.isSecret(b.rule.Direction):
		message += fmt.Sprintf(" The rule %q allows it only for members of the application security group %s.",
			rule, group)
		hint = fmt.Sprintf("If the contract is for those members, add %s: [%s] to its allow entry.", key, group)
	case c.Before != nil:
		hint = "Keep the verdict that this flow has today, or change the contract."
	case traffic.IsDefault(b.rule):
		hint = fmt.Sprintf("Add a rule to %s that traffic. %q is one of Azure's default rules.",
			verb(contract.Access), b.rule.Name)
	default:
		hint = fmt.Sprintf("Change the rule %q, or put a rule ahead of it.", b.rule.Name)
	}
	return brokenContract.New(message, hint, b.rule.Name)
}

// ruleForMembers checks whether a broken allow contract would hold if narrowed to one application security
// group. If so, it returns the rule that allows the traffic, that group, and the key to add in .nsgtidy.yaml.
func (c *Change) ruleForMembers(contract *policy.Demand) (rule, group, key string) {
	rules := c.After.Rules
	for _, id := range traffic.ApplicationGroups(rules...) {
		narrowed, key := contract.ForMembersOf(path.Base(id))
		if narrowed == nil || contract.Access != nsg.Allow {
			break
		}
		narrowed = narrowed.ResolvedIn(rules)
		breaches, err := findBreaches(contractSpace(rules, nil, narrowed), narrowed, rules, nil)
		if err != nil || len(breaches) > 0 {
			continue
		}
		if deciders, err := traffic.Explain(rules, narrowed.Probes[0].Rule, narrowed.Probes[0].Given); err == nil {
			return deciders[0].Rule.Name, path.Base(id), key
		}
	}
	return "", "", ""
}

// ContractResults returns each contract's verdict, given the findings of a [Change] that had those contracts.
func ContractResults(contracts []*policy.Demand, findings []nsg.Finding) (results []nsg.ContractResult) {
	for _, contract := range contracts {
		result := nsg.ContractResult{Name: contract.Name, Verdict: nsg.ContractHolds}
		for _, f := range findings {
			switch {
			case f.Subject != contract.Name || f.Refuses: // a refusal is about a cleanup that does not happen
			case f.Code == idleContract.Code:
				result.Unattached = true
			case f.Code == unusedContract.Code, f.Code == brokenContract.Code && len(f.Rules) == 0:
				result.Verdict = nsg.ContractNotChecked
			case f.Code == brokenContract.Code:
				result.Verdict = nsg.ContractBroken
			}
		}
		results = append(results, result)
	}
	return results
}

var unusedContract = Register(Kind{
	Code: "unused-contract", Severity: nsg.SeverityNote,
	Commands: []string{"audit", "clean", "review"},
	Title:    "A contract applies to nothing",
	Meaning: "Its `groups` match no NSG in this run, so it was not checked. It is a warning if they nearly match " +
		"one, or if its `except` takes out every source.",
	Advice: "Correct its `groups` or its `except`, unless the contract is for another run.",
})

// UnusedContracts returns a finding for each contract that applies to none of the NSGs.
func UnusedContracts(p *policy.Policy, groups []nsg.ID) []nsg.Finding {
	isUsed := map[*policy.Demand]bool{}
	for _, id := range groups {
		for _, d := range p.DemandsOn(id) {
			isUsed[d] = true
		}
	}
	unused := lists.Filter(p.Demands(), func(d *policy.Demand) bool { return !isUsed[d] })
	return lists.Map(unused, func(d *policy.Demand) nsg.Finding {
		f := unusedContract.New("The contract "+d.Name+" was not checked: its `groups` match no NSG in this run.", "")
		if near := slices.IndexFunc(groups, func(id nsg.ID) bool { return nearlyMatch(d.Groups, id) }); near >= 0 {
			f.Severity = nsg.SeverityWarning
			f.Hint = "Did you mean " + shortID(groups[near]) + "?"
		}
		return f.About(d.Name)
	})
}

// nearlyMatch reports whether one of the globs misses an NSG only by a typo.
func nearlyMatch(globs []string, id nsg.ID) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		return names.IsMangled(glob) || names.NearlyMatchesGroup(glob, id.ResourceGroup, id.Name)
	})
}

func shortID(id nsg.ID) string { return id.ResourceGroup + "/" + id.Name }
