package check

import (
	"fmt"
	"path"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// BrokenContract is the kind of a flow that does not get the verdict that a contract demands.
var BrokenContract = Register(Kind{
	Code: "broken-contract", Severity: nsg.SeverityError, Guard: true,
	Commands: []string{"audit", "clean", "review"},
	Title:    "A flow breaks a contract",
	Meaning: "Some flow gets, or may get, another verdict than a contract in `.nsgtidy.yaml` demands. " +
		"No flag lets `clean` cause that. In `review`, a break that is older than the plan is a note.",
	Advice: "Change the rule that the finding names, `--keep` the orphan, or correct the contract.",
})

// breach is a flow that breaks a contract.
type breach struct {
	example string
	// rule decides the flow. earlierRule decided it before the change, if the breach is new.
	rule, earlierRule nsg.Rule
}

func (b breach) isBy(r nsg.Rule) bool {
	return r.Key() == b.rule.Key() && r.Priority == b.rule.Priority
}

// prover looks for the breaches of some contracts.
type prover struct {
	space *traffic.Space
	after []nsg.Rule
}

func newProver(contracts []*policy.Demand, before, after []nsg.Rule) prover {
	var probes []nsg.Rule
	for _, contract := range contracts {
		for _, probe := range contract.Probes {
			probes = append(probes, probe.Rule)
		}
		probes = append(probes, contract.Exceptions...)
	}
	return prover{traffic.NewSpace(after, before, probes), after}
}

// breaches returns a flow for each rule that breaks a contract, or may: a waiver or a baseline that
// accepts one rule must not hide the next. With a version before, only flows that complied there count.
func (p prover) breaches(contract *policy.Demand, before *Version) ([]breach, error) {
	complies := func(r nsg.Rule) bool { return r.Access == contract.Access }
	suspects := slices.DeleteFunc(slices.Concat(p.after, traffic.Defaults()), complies)
	after := p.space.List(p.after)
	var complied []traffic.Clause
	if before != nil {
		complied = append(complied, p.space.List(before.Rules).Gives(contract.Access))
	}
	var found []breach
	for _, probe := range contract.Probes {
		concerned := p.space.List(append([]nsg.Rule{probe.Rule}, contract.Exceptions...)).By(probe.Rule)
		for {
			clauses := append([]traffic.Clause{concerned, after.By(suspects...)}, complied...)
			witness, err := p.space.Find(traffic.Query{Clauses: clauses, Given: probe.Given})
			if err != nil {
				return nil, err
			}
			if witness == nil {
				break
			}
			b := breach{witness.Example(), witness.Decider(1), witness.Decider(len(clauses) - 1)}
			found = append(found, b)
			suspects = slices.DeleteFunc(suspects, b.isBy)
		}
	}
	return found, nil
}

func findBrokenContracts(c *Change) []nsg.Finding {
	if len(c.Contracts) == 0 {
		return nil
	}
	var before []nsg.Rule
	if c.Before != nil {
		before = c.Before.Rules
	}
	contracts := lists.Map(c.Contracts, func(d *policy.Demand) *policy.Demand {
		return d.ResolvedIn(c.After.Rules, before)
	})
	p := newProver(contracts, before, c.After.Rules)
	var findings []nsg.Finding
	for _, contract := range contracts {
		found, err := c.judgeContract(p, contract)
		if err != nil { // a gate must not pass for want of an answer
			message := c.sentence(fmt.Sprintf("the contract %s could not be proved: %v", contract.Name, err))
			found = one(BrokenContract.New(message, "Simplify the rules that overlap."))
		}
		for _, f := range found {
			f.Subject = contract.Name
			f.Refuses = c.Cause == Cleanup
			findings = append(findings, f)
		}
	}
	return findings
}

func (c *Change) judgeContract(p prover, contract *policy.Demand) ([]nsg.Finding, error) {
	fresh, err := p.breaches(contract, c.Before)
	if err != nil {
		return nil, err
	}
	findings := lists.Map(fresh, func(b breach) nsg.Finding { return c.freshBreach(contract, b) })
	if c.Cause != Apply || c.Before == nil || c.Where != "" {
		return findings, nil
	}
	// A review is the only report that its reader sees, so it also tells of older breaches.
	all, err := p.breaches(contract, nil)
	for _, b := range all {
		if !slices.ContainsFunc(fresh, func(f breach) bool { return f.isBy(b.rule) }) {
			const hint = "That is so before this plan too."
			findings = append(findings, BrokenContract.As(nsg.SeverityNote, c.describe(contract, b), hint, b.rule.Name))
		}
	}
	return findings, err
}

func (c *Change) describe(contract *policy.Demand, b breach) string {
	flow := b.example
	if c.isSecret(b.rule.Direction) {
		flow = "some traffic (sensitive)"
	}
	decides := fmt.Sprintf("the rule %q allows", b.rule.Name)
	switch {
	case b.rule.Name == NoNSG:
		decides = "no NSG stops"
	case b.rule.Access == nsg.Deny:
		decides = fmt.Sprintf("the rule %q denies", b.rule.Name)
	}
	return c.sentence(fmt.Sprintf("the contract %s is broken: %s %s%s", contract.Name, decides, flow, c.Where))
}

func (c *Change) freshBreach(contract *policy.Demand, b breach) nsg.Finding {
	f := BrokenContract.New(c.describe(contract, b), "", b.rule.Name)
	switch {
	case c.Cause == Cleanup:
		orphan := b.earlierRule.Name
		f.Message += fmt.Sprintf(" The orphan %q prevents that today.", orphan)
		f.Hint = "No flag allows that. Spare the orphan with --keep " + names.Quote(orphan) +
			", or change the contract."
		f.Rules = []string{orphan}
	case c.Before != nil:
		f.Hint = "Keep the verdict that this flow has today, or change the contract."
	case traffic.IsDefault(b.rule):
		f.Hint = fmt.Sprintf("Add a rule to %s that traffic. %q is one of Azure's default rules.",
			verb(contract.Access), b.rule.Name)
	default:
		f.Hint = fmt.Sprintf("Change the rule %q, or put a rule ahead of it.", b.rule.Name)
	}
	if c.Cause != Cleanup && !c.isSecret(b.rule.Direction) {
		c.suggestMembers(&f, contract)
	}
	return f
}

// suggestMembers explains the breach of a contract that would hold for the members of an application security group.
func (c *Change) suggestMembers(f *nsg.Finding, contract *policy.Demand) {
	if contract.Access != nsg.Allow {
		return
	}
	rules := c.After.Rules
	for _, id := range traffic.ApplicationGroups(rules...) {
		name := path.Base(id)
		narrowed, key := contract.ForMembersOf(name)
		if narrowed == nil {
			return
		}
		narrowed = narrowed.ResolvedIn(rules)
		breaches, err := newProver([]*policy.Demand{narrowed}, nil, rules).breaches(narrowed, nil)
		if err != nil || len(breaches) > 0 {
			continue
		}
		probe := narrowed.Probes[0]
		deciders, err := traffic.Explain(rules, probe.Rule, probe.Given)
		if err != nil {
			continue
		}
		f.Message += fmt.Sprintf(" The rule %q allows it only for members of the application security group %s.",
			deciders[0].Rule.Name, name)
		f.Hint = fmt.Sprintf("If the contract is for those members, add %s: [%s] to its allow entry.", key, name)
		return
	}
}

// ContractResults gives each contract its verdict, from the findings of a change that had those contracts.
func ContractResults(contracts []*policy.Demand, findings []nsg.Finding) []nsg.ContractResult {
	var results []nsg.ContractResult
	for _, contract := range contracts {
		result := nsg.ContractResult{Name: contract.Name, Verdict: nsg.ContractHolds}
		for _, f := range findings {
			switch {
			case f.Subject != contract.Name || f.Refuses: // a refusal is about a cleanup that does not happen
			case f.Code == idleContract.Code:
				result.Unattached = true
			case f.Code == BrokenContract.Code && len(f.Rules) == 0:
				result.Verdict = nsg.ContractNotChecked
			case f.Code == BrokenContract.Code:
				result.Verdict = nsg.ContractBroken
			}
		}
		results = append(results, result)
	}
	return results
}

var idleContract = Register(Kind{
	Code: "idle-contract", Severity: nsg.SeverityNote,
	Title: "A contract is on an NSG that protects nothing",
	Meaning: "The NSG is on no subnet and no network interface, so its rules neither allow nor stop any real " +
		"traffic. A scale set with no instances may still use the NSG.",
	Advice: "Attach the NSG, or point the contract's `groups` at the NSG that filters the traffic.",
})

func noteIdleContracts(f *Facts) []nsg.Finding {
	if f.Live.AttachmentsUnknown || len(f.Live.Subnets)+len(f.Live.Interfaces) > 0 {
		return nil
	}
	var findings []nsg.Finding
	for _, contract := range f.today().Contracts {
		finding := idleContract.New(
			"The contract "+contract.Name+" says nothing about real traffic here: "+
				"this NSG is on no subnet and no network interface.",
			"Attach the NSG, or name the NSG that filters the traffic in the contract's `groups`.")
		finding.Subject = contract.Name
		findings = append(findings, finding)
	}
	return findings
}

var unusedContract = Register(Kind{
	Code: "unused-contract", Severity: nsg.SeverityNote,
	Commands: []string{"audit", "clean", "review"},
	Title:    "A contract applies to no NSG",
	Meaning: "Its `groups` match no NSG in this run, so it was not checked. " +
		"It is a warning if they nearly match one.",
	Advice: "Correct its `groups`, unless the contract is for another run.",
})

// UnusedContracts returns a finding for each contract that is for none of the NSGs.
func UnusedContracts(p *policy.Policy, groups []nsg.ID) (findings []nsg.Finding) {
	used := map[*policy.Demand]bool{}
	for _, id := range groups {
		for _, d := range p.DemandsOn(id) {
			used[d] = true
		}
	}
	for _, d := range p.Demands() {
		if used[d] {
			continue
		}
		f := unusedContract.New("The contract "+d.Name+" was not checked: its `groups` match no NSG in this run.", "")
		if near := slices.IndexFunc(groups, nearlyAmong(d.Groups)); near >= 0 {
			f.Severity = nsg.SeverityWarning
			f.Hint = "Did you mean " + groups[near].ResourceGroup + "/" + groups[near].Name + "?"
		}
		f.Subject = d.Name
		findings = append(findings, f)
	}
	return findings
}

// nearlyAmong returns a test for an NSG that one of the globs misses by a typo.
func nearlyAmong(globs []string) func(nsg.ID) bool {
	return func(id nsg.ID) bool {
		return slices.ContainsFunc(globs, func(glob string) bool {
			return names.IsMangled(glob) || names.NearlyMatchesGroup(glob, id.ResourceGroup, id.Name)
		})
	}
}
