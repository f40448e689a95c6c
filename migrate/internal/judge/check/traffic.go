package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var breaksDeclared = Register(Kind{
	Code: "breaks-declared", Severity: nsg.SeverityError, Guard: true, IsAboutFirstRule: true,
	Title: "A deletion would break a declared rule",
	Meaning: "The orphan does the work of a declared rule that is missing, has drifted or is overruled; or it opens " +
		"a port that Constellation needs, and no declared rule does. No flag lifts this.",
	Advice: "Apply Terraform, declare the rule that takes over, or `--keep` the orphan.",
})

var closesTraffic = Register(Kind{
	Code: "closes-traffic", Severity: nsg.SeverityError, Guard: true,
	Title:   "A deletion would close traffic",
	Meaning: "Some flow that the orphan allows would, or might, be denied without it.",
	Advice:  "If that is meant, name the orphan with `--allow-close`. If not, `--keep` it.",
})

var opensTraffic = Register(Kind{
	Code: "opens-traffic", Severity: nsg.SeverityError, Guard: true,
	Title:   "A deletion would open traffic",
	Meaning: "Some flow that the orphan denies would, or might, be allowed without it.",
	Advice:  "If that is meant, name the orphan with `--allow-open`. If not, `--keep` it.",
})

// scenario is an NSG before and after its orphans go.
type scenario struct {
	// rules are those of before.
	rules         []nsg.Rule
	before, after traffic.List
	// when opens a message about one deletion, and afterwards a message about the result.
	when, afterwards string
	// condition completes "once", and is empty for the NSG as it is.
	condition string
}

// externalStates are the ways in which other controllers' rules are judged, since those come
// and go. A just-in-time Allow is no cover, and the Deny behind it outlasts it.
var externalStates = []struct {
	condition string
	remaining []nsg.Access
}{
	{remaining: []nsg.Access{nsg.Allow, nsg.Deny}},
	{condition: "external rules are gone"},
	{condition: "external Allow rules are gone", remaining: []nsg.Access{nsg.Deny}},
	{condition: "external Deny rules are gone", remaining: []nsg.Access{nsg.Allow}},
}

// scenarios returns the NSG as it is, and then each other way that it may be later: in each
// of the externalStates, before and after Terraform has undone the drift.
func (f *Facts) scenarios() []scenario {
	lists := f.compare()
	scenarios := []scenario{{
		rules: f.Live.Rules, before: lists.today, after: lists.cleaned,
		when: "Deleting", afterwards: "After the cleanup",
	}}
	if !f.has(classify.External, classify.Drifted) {
		return scenarios
	}
	var seen [][]nsg.Rule
	for _, driftUndone := range []bool{false, true} {
		for _, state := range externalStates {
			rules := f.laterRules(driftUndone, state.remaining...)
			isSame := func(other []nsg.Rule) bool { return slices.EqualFunc(rules, other, nsg.Rule.Equal) }
			isNew := len(seen) > 0 && !slices.ContainsFunc(seen, isSame) // the first is the NSG as it is
			seen = append(seen, rules)
			if !isNew {
				continue
			}
			once := "Once " + state.condition
			if driftUndone {
				once = "Once " + strings.TrimPrefix(state.condition+" and drift is undone", " and ")
			}
			before := lists.space.List(rules)
			scenarios = append(scenarios, scenario{
				rules: rules, before: before, after: before.Without(f.Orphans...),
				when: once + ", deleting", afterwards: once + ", and after the cleanup",
				condition: strings.TrimPrefix(once, "Once "),
			})
		}
	}
	return scenarios
}

// laterRules returns the live rules, with only those external rules whose access is given.
func (f *Facts) laterRules(driftUndone bool, external ...nsg.Access) []nsg.Rule {
	var rules []nsg.Rule
	for _, r := range f.Rules {
		switch {
		case r.Status == classify.Missing:
		case r.Status == classify.External && !slices.Contains(external, r.Access):
		case r.Status == classify.Drifted && driftUndone:
			rules = append(rules, r.Wanted.Rule)
		default:
			rules = append(rules, r.Rule)
		}
	}
	return rules
}

// lastingRules returns the later rules under which the least traffic passes: with drift undone,
// and only the external Deny rules. It returns none if the NSG has no such rule to change.
func (f *Facts) lastingRules() (rules []nsg.Rule, differs bool) {
	if !f.has(classify.External, classify.Drifted) {
		return nil, false
	}
	return f.laterRules(true, nsg.Deny), true
}

// change describes what becomes of the flows that r decides, or is nil.
func (s scenario) change(f *Facts, r nsg.Rule) *nsg.TrafficChange {
	change := f.effectBetween(f.compare().space, r, s.before, s.after).Change
	if change != nil && f.hasSecrets() {
		return &nsg.TrafficChange{Effect: change.Effect, Description: string(change.Effect) + " some traffic"}
	}
	return change
}

// guardTraffic refuses each orphan whose deletion changes a flow that it must not.
func guardTraffic(f *Facts) (findings []nsg.Finding) {
	if len(f.Orphans) == 0 {
		return nil
	}
	scenarios := f.scenarios()
	for r := range f.with(classify.Orphan) {
		if refusal := judgeOrphan(f, r, scenarios); refusal != nil {
			findings = append(findings, *refusal)
		}
	}
	return findings
}

// judgeOrphan returns the first refusal. One is enough for a rule, so those that
// no flag lifts come first.
func judgeOrphan(f *Facts, r *classify.Rule, scenarios []scenario) *nsg.Finding {
	changes := []*nsg.TrafficChange{f.Effect(r).Change}
	for _, later := range scenarios[1:] {
		changes = append(changes, later.change(f, r.Rule))
	}
	for i, s := range scenarios {
		if changes[i] == nil {
			continue
		}
		if refusal := losesDeclaredVerdict(f, r.Rule, s); refusal != nil {
			return refusal
		}
	}
	if refusal := lacksSuccessor(f, r.Rule); refusal != nil {
		return refusal
	}
	for i, s := range scenarios {
		if refusal := changesUnasked(f, r.Rule, changes[i], s); refusal != nil {
			return refusal
		}
	}
	for _, s := range scenarios {
		if refusal := closesBehindRetired(f, r.Rule, s); refusal != nil {
			return refusal
		}
	}
	return nil
}

// The clauses of [losesVerdict], for asking its witness which rule decides.
const (
	_ = iota
	byDeclared
	byTakingOver
)

// losesVerdict asks for a flow that gets its declared verdict from r, and loses it.
func losesVerdict(r nsg.Rule, before, asDeclared, after traffic.List) traffic.Query {
	return traffic.Query{Clauses: []traffic.Clause{
		before.By(r), asDeclared.Says(r.Access), after.Gives(r.Access.Opposite()),
	}}
}

func losesDeclaredVerdict(f *Facts, r nsg.Rule, s scenario) *nsg.Finding {
	w := f.find(losesVerdict(r, s.before, f.compare().asDeclared, s.after))
	if w == nil {
		return nil
	}
	wanted := f.Find(w.Decider(byDeclared).Name)
	takesOver := w.Decider(byTakingOver)
	var cause, cure string
	switch {
	case wanted.Status == classify.Missing:
		cause = "it is not in Azure"
		cure = "Apply Terraform to create " + names.InQuotes(wanted.Name)
	case wanted.Status == classify.Drifted && !s.after.Has(w.Decider(byDeclared)):
		cause = "it has drifted"
		cure = "Apply Terraform to put " + names.InQuotes(wanted.Name) + " back as declared"
	default:
		// The rule in the way may be another controller's, which would write it again.
		cause = names.InQuotes(takesOver.Name) + " is ahead of it"
		cure = fmt.Sprintf("Give %q a priority number below %d", wanted.Name, takesOver.Priority)
	}
	return new(breaksDeclared.Refusal(
		fmt.Sprintf("%s %q would %s traffic that %q is declared to %s%s: %s.",
			s.when, r.Name, verb(r.Access.Opposite()), wanted.Name, verb(r.Access), f.suchAs(w), cause),
		fmt.Sprintf("%s, or spare the orphan with --keep %s.", cure, names.Quote(r.Name)),
		r.Name, wanted.Name))
}

// changesUnasked refuses a change, which may be nil, that the user has not allowed.
func changesUnasked(f *Facts, r nsg.Rule, change *nsg.TrafficChange, s scenario) *nsg.Finding {
	if change == nil {
		return nil
	}
	kind := closesTraffic
	flag := "--allow-close"
	allowed := f.Policy.AllowClose
	if change.Effect == nsg.EffectOpens {
		kind = opensTraffic
		flag = "--allow-open"
		allowed = f.Policy.AllowOpen
	}
	message := fmt.Sprintf("%s %q %s.", s.when, r.Name, change.Description)
	switch retired := f.IsRetired(r); {
	case names.MatchAnyRule(allowed, f.Live.ID, r.Name), f.rowShowedChange(r, s):
		return nil
	case retired && len(f.Owner.Unapplied()) == 0:
		return nil
	case retired:
		// Whoever still needs a retired rule declares it, and may not have imported it yet.
		message += " It is retired, but may be one of the configuration's rules that are not applied yet."
	}
	hint := fmt.Sprintf("If that is meant, add %s %s. If not, add --keep %[2]s.", flag, names.Quote(r.Name))
	return new(f.beyondRow(kind.Refusal(message, hint, r.Name)))
}
