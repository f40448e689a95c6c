package review

import (
	"cmp"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// A plan's rules go through the same classifier and the same checks as live rules do
// in an audit. So the review of a pull request predicts the audit after its apply.

// ownership maps each rule to an audit's classification of it. It omits rules whose owner the plan does not show.
type ownership map[*rule]*classify.Rule

// classifyRules returns the ownership of the rules before (live) and after (final) the apply.
func classifyRules(n *nsgPlan) (live, final ownership) {
	inline := byName(n.inline)
	isInline := func(r *rule) bool { return n.enforcesInline() && inline[r.key] != nil }
	live = ownershipOf(n, n.live, func(r *rule) bool {
		return r.owner != nil && !r.owner.Importing || isInline(r) && n.mayHaveBeenInline(r)
	})
	final = ownershipOf(n, n.final, func(r *rule) bool {
		return r.owner != nil && (r == r.owner.after || r.owner.keeps()) || isInline(r)
	})
	return live, final
}

func ownershipOf(n *nsgPlan, rules []*rule, isDeclared func(*rule) bool) ownership {
	input := classify.Input{
		Live:  nsg.Group{ID: n.id, Rules: lists.Map(rules, (*rule).withRealName)},
		Owner: declared.Ownership{Certainty: declared.Certain}, Policy: n.in.Policy, IsDryRun: true,
	}
	// As in an audit, the NSG's security_rule in the state counts as declared only if no other rule is declared.
	kind := declared.Standalone
	if n.own != nil && n.verdict.Enforcement == declared.EnforcementUnknown && len(n.standalone) == 0 {
		kind = declared.Mirrored
	}
	isOwnerless := map[string]bool{}
	for _, r := range rules {
		if kind == declared.Mirrored || isDeclared(r) {
			unmarked := nsg.PartialRule{Rule: r.withRealName(), Known: r.Known}
			input.Owner.Claims = append(input.Owner.Claims, declared.Claim{PartialRule: unmarked, Kind: kind})
		} else if r.owner == nil {
			isOwnerless[r.key] = true
		}
	}
	if len(isOwnerless) > 0 && n.in.OtherRoots != nil && n.id.Name != "" {
		isWanted := func(c declared.Claim) bool { return c.Name != "" && isOwnerless[c.Key()] }
		elsewhere := lists.Filter(n.in.OtherRoots().StandaloneElsewhere(n.id), isWanted)
		input.Owner.Claims = append(input.Owner.Claims, elsewhere...)
	}
	classified := classify.Run(input).Rules
	owners := make(ownership, len(rules))
	for i, r := range rules {
		isForeign := n.own == nil && r.owner == nil // the configuration that owns the NSG may declare the rule
		if r.key != "" && (!isForeign || classified[i].Status == classify.External) {
			owners[r] = &classified[i]
		}
	}
	return owners
}

// role returns the rule's [check.Role], or RoleOther if its owner is unknown.
func (owners ownership) role(r *rule) check.Role {
	if owners[r] == nil {
		return check.RoleOther
	}
	return check.RoleOf(owners[r])
}

// controller returns who else manages the live rule with r's name: a service such as Kubernetes, or another root
// module. It returns "" if nobody does.
func (n *nsgPlan) controller(r *rule) string {
	classified := n.liveOwners[n.liveByName[r.key]]
	switch {
	case classified == nil:
	case classified.Status == classify.External:
		return cmp.Or(names.Controller(r.key), "another controller")
	case len(classified.Claims) > 0 && classified.Claims[0].OtherRoot != "":
		return "the root module " + classified.Claims[0].OtherRoot
	}
	return ""
}

// versionOf converts the rules before or after the apply into the input of [check.Judge].
func versionOf(n *nsgPlan, rules []*rule, role func(*rule) check.Role) *check.Version {
	rules = except(rules, (*rule).isVague)
	holders := map[slot]int{}
	for _, r := range rules {
		holders[r.slot()]++
	}
	v := &check.Version{Rules: widenedRules(rules), Roles: make([]check.Role, len(rules))}
	for i, r := range rules {
		// A rule that Azure will refuse has a finding of its own, so the shared checks must not report it too.
		isRefused := holders[r.slot()] > 1 || n.liveByName[r.key] == nil && len(r.flaws()) > 0
		if !isRefused {
			v.Roles[i] = role(r)
		}
		if v.Roles[i] == check.RoleDeclared {
			v.Declared = append(v.Declared, v.Rules[i])
		}
	}
	return v
}

// judgeRules runs the checks that every command shares. It runs them on the NSG's own rules, and on the rules of
// each subnet or interface whose NSG changes.
func judgeRules(n *nsgPlan, found *findings) {
	contracts := n.in.Policy.DemandsOn(n.id)
	for _, m := range n.moves {
		if t, known := m.transition(); known && m.kind != reattaches && m.kind != staysOnDestroyed {
			change := &check.Change{
				Before: &check.Version{Rules: exactRules(t.before)}, After: &check.Version{Rules: exactRules(t.after)},
				Contracts: contracts, Where: " on " + m.placeNames(),
			}
			for _, f := range t.judge(change) {
				found.add(m.addresses[0], f)
			}
		}
	}
	if !n.remains() {
		return
	}
	change := &check.Change{After: versionOf(n, n.final, n.finalOwners.role)}
	if n.existed() {
		change.Before = versionOf(n, n.live, func(r *rule) check.Role {
			if slices.Contains(n.dropped, r) {
				return check.RoleDeclared
			}
			return n.liveOwners.role(r)
		})
	}
	const notAllShown = " were not checked: the plan does not show all of the NSG's rules."
	if n.showsAllRules() {
		change.Contracts = contracts
	} else if len(contracts) > 0 && !n.isStandIn {
		found.add(n.mainAddress(), notChecked.New("The NSG's contracts"+notAllShown, n.in.auditAfter()))
	}
	if n.knowsExactly(n.final) {
		change.Services = n.services
	} else if slices.ContainsFunc(n.services, check.Service.IsNew) {
		found.add(n.mainAddress(), notChecked.New("The needs of a gateway or of Bastion"+notAllShown, ""))
	}
	if n.inlineUnknown || n.isStandIn {
		return
	}
	for _, f := range (transition{before: n.live, after: n.final}).judge(change) {
		found.add(blame(n, f), f)
	}
}

func (t transition) judge(change *check.Change) []nsg.Finding {
	change.Cause = check.Apply
	change.When = "After the apply"
	change.IsSecret = t.isSecret
	findings, err := check.Judge(change)
	if err != nil {
		message := "The search for exposed, shadowed and overridden rules is incomplete: " + err.Error() + "."
		findings = append(findings, notChecked.New(message, "Simplify the rules that overlap."))
	}
	return findings
}

// blame returns the resource address of the first declared rule that f names, or else [nsgPlan.mainAddress].
func blame(n *nsgPlan, f nsg.Finding) string {
	for _, label := range f.Rules {
		i := slices.IndexFunc(n.final, func(r *rule) bool { return r.Name == label })
		if i >= 0 && n.finalOwners.role(n.final[i]) == check.RoleDeclared {
			return n.addressOf(n.final[i])
		}
	}
	return n.mainAddress()
}

// contractResults returns the names of the contracts that were checked, and the verdicts of all the NSG's contracts.
func contractResults(n *nsgPlan, findings []nsg.Finding) (checked []string, results []nsg.ContractResult) {
	if n.isStandIn || !n.remains() {
		return nil, nil
	}
	contracts := n.in.Policy.DemandsOn(n.id)
	results = check.ContractResults(contracts, findings)
	if n.showsAllRules() {
		return lists.Map(contracts, func(d *policy.Demand) string { return d.Name }), results
	}
	for i := range results {
		if results[i].Verdict == nsg.ContractHolds {
			results[i].Verdict = nsg.ContractNotChecked
		}
	}
	return nil, results
}
