package check

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/constellation"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// This file has the guards that refuse a deletion for its effect on traffic, today or later.

var breaksDeclared = Register(Kind{
	Code: "breaks-declared", Severity: nsg.SeverityError, Guard: true, IsAboutFirstRule: true,
	Title: "A deletion would break a declared rule",
	Meaning: "Traffic that your code allows or denies depends on the orphan, because the declared rule is missing, " +
		"has drifted, or is behind a rule that contradicts it. It is also reported if only the orphan opens a port " +
		"that Constellation needs. No flag lifts this refusal.",
	Advice: "Apply Terraform, or move the declared rule ahead of the rule that contradicts it, or `--keep` the " +
		"orphan.",
})

var closesTraffic = Register(Kind{
	Code: "closes-traffic", Severity: nsg.SeverityError, Guard: true,
	Title:   "Deleting an orphan would close traffic",
	Meaning: "Some flow that the orphan allows would, or might, be denied without it.",
	Advice:  "If that is meant, name the orphan with `--allow-close`. If not, `--keep` it.",
})

var opensTraffic = Register(Kind{
	Code: "opens-traffic", Severity: nsg.SeverityError, Guard: true,
	Title:   "Deleting an orphan would open traffic",
	Meaning: "Some flow that the orphan denies would, or might, be allowed without it.",
	Advice:  "If that is meant, name the orphan with `--allow-open`. If not, `--keep` it.",
})

// scenario is the cleanup of an NSG in one possible state: as it is today, or as it may be later.
type scenario struct {
	*Facts
	// condition names the state, as in "external rules are gone". It is empty for the NSG as it is today.
	condition string
	// rules are the NSG's rules in that state. The two solver lists hold them with and without the orphans.
	rules         []nsg.Rule
	before, after traffic.List
}

// externalStates lists the combinations of external rules that a cleanup is checked against, since those rules
// come and go. For example, a just-in-time Allow rule expires, and the Deny rule behind it stays.
var externalStates = []struct {
	condition string
	remaining []nsg.Access
}{
	{remaining: []nsg.Access{nsg.Allow, nsg.Deny}},
	{condition: "external rules are gone"},
	{condition: "external Allow rules are gone", remaining: []nsg.Access{nsg.Deny}},
	{condition: "external Deny rules are gone", remaining: []nsg.Access{nsg.Allow}},
}

// scenarios returns today's scenario first, followed by each distinct later one. The later scenarios are the
// externalStates, each before and after Terraform has undone the drift.
func (f *Facts) scenarios() []scenario {
	if f.cache.scenarios != nil {
		return f.cache.scenarios
	}
	all := f.all()
	f.cache.scenarios = []scenario{{Facts: f, rules: f.Live.Rules, before: all.today, after: all.cleaned}}
	if len(f.with(classify.External, classify.Drifted)) == 0 {
		return f.cache.scenarios
	}
	for _, drift := range []string{"", "Terraform has undone the drift"} {
		for _, state := range externalStates {
			rules := laterRules(f, drift != "", state.remaining...)
			hasSameRules := func(s scenario) bool { return slices.EqualFunc(rules, s.rules, nsg.Rule.Equal) }
			if !slices.ContainsFunc(f.cache.scenarios, hasSameRules) {
				condition := phrase.JoinFilled(" and ", state.condition, drift)
				before := all.space.List(rules)
				later := scenario{f, condition, rules, before, before.Without(f.Orphans...)}
				f.cache.scenarios = append(f.cache.scenarios, later)
			}
		}
	}
	return f.cache.scenarios
}

// laterRules returns the live rules for a later scenario. It keeps an external rule only if its access is listed.
func laterRules(f *Facts, isDriftUndone bool, external ...nsg.Access) []nsg.Rule {
	var rules []nsg.Rule
	for _, r := range f.Rules {
		switch {
		case r.Status == classify.Missing:
		case r.Status == classify.External && !slices.Contains(external, r.Access):
		case r.Status == classify.Drifted && isDriftUndone:
			rules = append(rules, r.Wanted.Rule)
		default:
			rules = append(rules, r.Rule)
		}
	}
	return rules
}

// StrictestRules returns the rules after the cleanup in the strictest later scenario: drift is undone, and
// external Allow rules are gone. The result is nil only if there is no orphan, or no external or drifted rule.
func StrictestRules(f *Facts) []nsg.Rule {
	if len(f.Orphans) == 0 || len(f.with(classify.External, classify.Drifted)) == 0 {
		return nil
	}
	return append([]nsg.Rule{}, names.Without(laterRules(f, true, nsg.Deny), f.Orphans)...)
}

// deleting returns the start of a message about a deletion, such as "Once external rules are gone, deleting".
func (s scenario) deleting() string {
	if s.condition == "" {
		return "Deleting"
	}
	return "Once " + s.condition + ", deleting"
}

// effect returns the effect of the deletions on the flows that r decides in this scenario.
func (s scenario) effect(r nsg.Rule) Consequence {
	effect := s.newEffect(s.all().space.Effect(r, s.before, s.after))
	if effect.Change != nil && s.hasSecrets() {
		effect.Change = &nsg.TrafficChange{Effect: effect.Effect, Description: string(effect.Effect) + " some traffic"}
	}
	return effect
}

// guardCleanup runs [Judge] on the deletion of the orphans. It reports every finding for today's scenario, but
// only refusals for a later scenario.
func guardCleanup(f *Facts) (findings []nsg.Finding) {
	if len(f.Orphans) == 0 {
		return nil
	}
	for _, s := range f.scenarios() {
		when := "After the cleanup"
		if s.condition != "" {
			when = "Once " + s.condition + ", and after the cleanup"
		}
		found, err := Judge(&Change{
			Cause: Cleanup, When: when, IsSecret: f.isSecret, scope: f.Scope, space: f.all().space,
			Before: &Version{Rules: s.rules}, After: &Version{Rules: names.Without(s.rules, f.Orphans)},
			Contracts: f.today().Contracts, Services: servicesOn(f.Live.Subnets),
		})
		f.noteLimit(err)
		if s.condition != "" {
			found = lists.Filter(found, refuses)
		}
		findings = append(findings, found...)
		if slices.ContainsFunc(found, refuses) {
			break
		}
	}
	return findings
}

// guardTraffic refuses each orphan whose deletion makes a change to traffic that is not allowed. It reports one
// refusal for each rule, and prefers a refusal that no flag can override.
func guardTraffic(f *Facts) (findings []nsg.Finding) {
	for _, r := range f.with(classify.Orphan) {
		var broken, unasked, behindRetired *nsg.Finding
		for i, s := range f.scenarios() {
			change := f.effect(r).Change // uses only live rules, so it cannot reveal a declared secret
			if i > 0 {
				change = s.effect(r.Rule).Change
			}
			if change != nil && broken == nil {
				broken = s.refuseLostVerdict(r.Rule)
			}
			unasked = cmp.Or(unasked, s.refuseUnasked(r.Rule, change, s.deleting()))
			behindRetired = cmp.Or(behindRetired, s.refuseBehindRetired(r.Rule))
		}
		if refusal := cmp.Or(broken, refuseWithoutSuccessor(f, r.Rule), unasked, behindRetired); refusal != nil {
			findings = append(findings, *refusal)
		}
	}
	return findings
}

// lostVerdict returns the clauses for a flow that gets its declared verdict from r, and the opposite after the
// deletion. The flow's Decider(1) is the declared rule, and Decider(2) is the rule that takes over.
func lostVerdict(r nsg.Rule, before, declared, after traffic.List) []traffic.Clause {
	return []traffic.Clause{before.By(r), declared.VerdictByCustomRule(r.Access), after.Verdict(r.Access.Opposite())}
}

func (s scenario) refuseLostVerdict(r nsg.Rule) *nsg.Finding {
	flow := s.find(lostVerdict(r, s.before, s.all().declared, s.after)...)
	if flow == nil {
		return nil
	}
	wanted := s.Find(flow.Decider(1).Name)
	var cause, cure string
	switch {
	case wanted.Status == classify.Missing:
		cause = fmt.Sprintf("%q is not in Azure", wanted.Name)
		cure = fmt.Sprintf("Apply Terraform to create %q", wanted.Name)
	case wanted.Status == classify.Drifted && !s.after.Has(flow.Decider(1)):
		cause = fmt.Sprintf("%q has drifted", wanted.Name)
		cure = fmt.Sprintf("Apply Terraform to put %q back as declared", wanted.Name)
	default:
		// The rule in the way may be another controller's, so the hint does not ask to delete that rule.
		cause = fmt.Sprintf("Azure evaluates %q before %q", flow.Decider(2).Name, wanted.Name)
		cure = fmt.Sprintf("Give %q a priority number below %d", wanted.Name, flow.Decider(2).Priority)
	}
	message := fmt.Sprintf("%s %q would %s traffic that %q is declared to %s%s: %s.",
		s.deleting(), r.Name, verb(r.Access.Opposite()), wanted.Name, verb(r.Access), s.suchAs(flow), cause)
	return new(breaksDeclared.Refusal(message, cure+s.orKeep(r.Name), r.Name, wanted.Name))
}

// orKeep returns the end of a hint, which offers --keep as the alternative.
func (f *Facts) orKeep(orphan string) string {
	return ", or spare the orphan with --keep " + f.Scope.Quote(orphan) + "."
}

// refuseUnasked returns a refusal if the user has not allowed a change to traffic. change may be nil.
func (s scenario) refuseUnasked(r nsg.Rule, change *nsg.TrafficChange, deleting string) *nsg.Finding {
	if change == nil {
		return nil
	}
	kind := closesTraffic
	flag := "--allow-close"
	allowed := s.Policy.AllowClose
	if change.Effect == nsg.EffectOpens {
		kind = opensTraffic
		flag = "--allow-open"
		allowed = s.Policy.AllowOpen
	}
	// A retired Constellation rule needs no flag, unless the code has unapplied rules of unknown name: a user who
	// still needs the rule may have declared it, and not yet imported it.
	isRetired := s.IsRetired(r)
	if names.MatchAnyRule(allowed, s.Live.ID, r.Name) || s.rowShowedChange(r) ||
		isRetired && len(s.Owner.Unapplied()) == 0 {
		return nil
	}
	message := fmt.Sprintf("%s %q %s.", deleting, r.Name, change.Description)
	if isRetired {
		message += " It is retired, but may be one of the configuration's rules that are not applied yet."
	}
	if row := deleteRow(s.Facts, r.Name); row != nil {
		message += moreThanShown(row)
	}
	hint := fmt.Sprintf("If that is meant, add %s %s. If not, add --keep %[2]s.", flag, s.Scope.Quote(r.Name))
	return new(kind.Refusal(message, hint, r.Name))
}

// refuseBehindRetired checks an orphan as if Constellation's retired rules were already gone. Deleting those
// needs no flag, but a user's own rule for one node port, shadowed by "nodeports", still needs --allow-close.
func (s scenario) refuseBehindRetired(r nsg.Rule) *nsg.Finding {
	if !s.IsCluster || r.Access != nsg.Allow || s.IsRetired(r) || !slices.ContainsFunc(s.Orphans, s.IsRetired) {
		return nil
	}
	s.before = s.before.Without(lists.Filter(s.Orphans, s.IsRetired)...)
	return s.refuseUnasked(r, s.effect(r).Change, s.deleting()+" the retired rules and")
}

// refuseWithoutSuccessor protects a port that every Constellation cluster needs, even if the
// Terraform source has lost the rule for that port.
func refuseWithoutSuccessor(f *Facts, r nsg.Rule) *nsg.Finding {
	// A declared rule for the same port is a successor even if its addresses were narrowed
	// on purpose. closes-traffic reports what the narrowing closes.
	hasSamePort := func(d nsg.Rule) bool { return d.With(nsg.FieldSource|nsg.FieldDestination, r).Equivalent(r) }
	if !f.IsCluster || !constellation.IsLegacy(r) || f.IsRetired(r) || slices.ContainsFunc(f.Declared, hasSamePort) {
		return nil
	}
	all := f.all()
	itsFlows := all.space.List([]nsg.Rule{r}).By(r)
	if f.find(itsFlows, all.declared.Verdict(nsg.Deny)) == nil {
		return nil
	}
	message := fmt.Sprintf("The rule %q allows %s, which the cluster needs, and no declared rule replaces it.",
		r.Name, traffic.Describe(r))
	successor := constellation.Successor(r.Name)
	allowedAfter := all.cleaned.VerdictByCustomRule(nsg.Allow)
	takenOver := traffic.Query{Clauses: []traffic.Clause{itsFlows, allowedAfter}, Real: true}
	if flow, _ := all.space.Find(takenOver); flow != nil { // the refusal stands even past the work limit
		successor = flow.Decider(1).Name
		message += fmt.Sprintf(" The rule %q would take over.", successor)
	}
	hint := fmt.Sprintf("Declare %q for that port and apply Terraform", successor) + f.orKeep(r.Name)
	return new(breaksDeclared.Refusal(message, hint, r.Name))
}
