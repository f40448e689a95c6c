package check

import (
	"fmt"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Break is a flow that does not get the verdict that a contract demands.
type Break struct {
	*policy.Demand
	Example string
	// Rule decides the flow. Before decided it before the change, if there is one.
	Rule, Before nsg.Rule
}

func (b Break) isBy(r nsg.Rule) bool { return r.Key() == b.Rule.Key() && r.Priority == b.Rule.Priority }

// Breaks returns a flow for each contract and each rule that breaks it, or may: a
// waiver or a baseline that accepts one rule must not hide the next.
// Its only error is [traffic.ErrUndecided].
func Breaks(demands []*policy.Demand, rules []nsg.Rule) ([]Break, error) {
	return findBreaks(demands, rules, rules, false)
}

// NewBreaks is [Breaks] for flows that comply before a change and not after it.
func NewBreaks(demands []*policy.Demand, before, after []nsg.Rule) ([]Break, error) {
	return findBreaks(demands, before, after, true)
}

func findBreaks(demands []*policy.Demand, before, after []nsg.Rule, onlyNew bool) ([]Break, error) {
	if len(demands) == 0 {
		return nil, nil
	}
	var probes []nsg.Rule
	for _, d := range demands {
		for _, p := range d.Probes {
			probes = append(probes, p.Rule)
		}
		probes = append(probes, d.Exceptions...)
	}
	space := traffic.NewSpace(before, after, probes)
	was, is := space.List(before), space.List(after)
	var found []Break
	for _, d := range demands {
		complies := func(r nsg.Rule) bool { return r.Access == d.Access }
		suspects := slices.DeleteFunc(slices.Concat(after, traffic.Defaults()), complies)
		for _, p := range d.Probes {
			concerned := space.List(append([]nsg.Rule{p.Rule}, d.Exceptions...)).By(p.Rule)
			for {
				clauses := []traffic.Clause{concerned, is.By(suspects...)}
				if onlyNew {
					clauses = append(clauses, was.Gives(d.Access))
				}
				w, err := space.Find(traffic.Query{Clauses: clauses, Given: p.Given})
				if err != nil {
					return nil, err
				}
				if w == nil {
					break
				}
				b := Break{d, w.Example(), w.Decider(1), w.Decider(len(clauses) - 1)}
				found, suspects = append(found, b), slices.DeleteFunc(suspects, b.isBy)
			}
		}
	}
	return found, nil
}

// Finding words a break. Whoever found it adds the next step.
func (b Break) Finding(severity nsg.Severity, hint string) nsg.Finding {
	f := BrokenContract.As(severity, fmt.Sprintf("The contract %s says to %s %s, and %s does not.",
		b.Name, verb(b.Access), b.Example, b.Rule.Name), hint, b.Rule.Name)
	f.Subject = b.Name
	return f
}

func inspectContracts(f *Facts) (findings []nsg.Finding) {
	breaks, err := Breaks(f.Policy.DemandsOn(f.Live.ID), f.Live.Rules)
	if err != nil {
		// A gate must not pass for want of an answer.
		return one(BrokenContract.New("The contracts could not be proved: "+err.Error()+".",
			"Simplify the rules that overlap."))
	}
	for _, b := range breaks {
		hint := "Change " + b.Rule.Name + ", or put a rule ahead of it."
		if traffic.IsDefault(b.Rule) {
			hint = "Add a rule to " + verb(b.Access) + " that traffic; " + b.Rule.Name + " is one of Azure's defaults."
		}
		findings = append(findings, b.Finding(nsg.SeverityError, hint))
	}
	return findings
}

// guardContracts refuses a cleanup after which some flow no longer complies, in
// either of the scenarios of [guardTraffic].
func guardContracts(f *Facts) []nsg.Finding {
	demands := f.Policy.DemandsOn(f.Live.ID)
	if len(f.Orphans) == 0 || len(demands) == 0 {
		return nil
	}
	if refusals := refuseBreaks(f, demands, f.Live.Rules, "Deleting", true); len(refusals) > 0 {
		return refusals
	}
	if lasting, differs := f.lastingRules(); differs {
		return refuseBreaks(f, demands, lasting, deletingLater, !f.hasSecrets())
	}
	return nil
}

func refuseBreaks(f *Facts, demands []*policy.Demand, rules []nsg.Rule, when string, showFlow bool) []nsg.Finding {
	breaks, err := NewBreaks(demands, rules, names.Without(rules, f.Orphans))
	f.noteLimit(err)
	var refusals []nsg.Finding
	for _, b := range breaks {
		flow := "some traffic"
		if showFlow {
			flow = b.Example
		}
		refusal := BrokenContract.Refusal(
			fmt.Sprintf("%s %s would break the contract %s: %s would %s %s.",
				when, b.Before.Name, b.Name, b.Rule.Name, verb(b.Rule.Access), flow),
			"No flag allows that. Spare the orphan with --keep "+names.Quote(b.Before.Name)+", or change the contract.",
			b.Before.Name)
		refusal.Subject = b.Name
		refusals = append(refusals, refusal)
	}
	return refusals
}

var unusedContract = Register(Kind{
	Code: "unused-contract", Severity: nsg.SeverityNote,
	Commands: []string{"audit", "clean", "review"},
	Title:    "A contract applies to no group",
	Meaning:  "Its `groups` match none in this run, so it was not checked. It is a warning if they nearly match one.",
	Advice:   "Correct its `groups`, unless it is for another run.",
})

// UnusedContracts returns a finding for each contract that is for none of the groups.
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
		f := unusedContract.New("The contract "+d.Name+" was not checked: its groups match none in this run.", "")
		if near := slices.IndexFunc(groups, nearlyAmong(d.Groups)); near >= 0 {
			f.Severity = nsg.SeverityWarning
			f.Hint = "Did you mean " + groups[near].ResourceGroup + "/" + groups[near].Name + "?"
		}
		f.Subject = d.Name
		findings = append(findings, f)
	}
	return findings
}

// nearlyAmong tests for a group that one of the globs misses by a slip.
func nearlyAmong(globs []string) func(nsg.ID) bool {
	return func(id nsg.ID) bool {
		return slices.ContainsFunc(globs, func(glob string) bool {
			return names.IsMangled(glob) || names.NearlyMatchesGroup(glob, id.ResourceGroup, id.Name)
		})
	}
}
