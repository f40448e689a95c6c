package review

import (
	"fmt"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// transition holds the rules that filter some traffic before and after the apply: an NSG's own rules, or the
// rules on a subnet or an interface whose NSG changes. Rules with unknown values are not compared.
type transition struct{ before, after []*rule }

// ownTransition returns the transition of the NSG's own rules. A rule with unknown new values is assumed unchanged.
func (n *nsgPlan) ownTransition() transition {
	t := transition{before: n.live, after: slices.Clone(n.final)}
	for _, p := range n.pairs {
		if p.from != nil && p.to != nil && p.to.isInexact() {
			t.after = append(t.after, p.from)
		}
	}
	return t
}

func (t transition) changes() ([]traffic.ChangedFlows, error) {
	changes, err := traffic.Changes(exactRules(t.before), exactRules(t.after))
	return lists.Map(changes, t.shown), err
}

// isSecret reports whether any rule of a direction has a sensitive value among the fields that select its flows.
// An example flow could reveal that value, even if another rule decides the flow.
func (t transition) isSecret(direction nsg.Direction) bool {
	hides := func(r *rule) bool {
		return r.Sensitive.Has(nsg.FieldDirection) || r.Direction == direction && r.Sensitive.Has(nsg.MatchFields)
	}
	return slices.ContainsFunc(t.before, hides) || slices.ContainsFunc(t.after, hides)
}

// shown returns c, without its details if they could reveal a sensitive value.
func (t transition) shown(c traffic.ChangedFlows) traffic.ChangedFlows {
	if !t.isSecret(c.Example.Direction) {
		return c
	}
	return traffic.ChangedFlows{TrafficChange: nsg.TrafficChange{
		Effect: c.Effect, Before: c.Before, After: c.After,
		Description: fmt.Sprintf("%s traffic that %q decides today and %q afterwards %s",
			c.Effect, c.Before, c.After, nsg.SensitiveText),
	}}
}

// lost returns the verdict changes of the flows that the given rules decide before the apply.
func (t transition) lost(rules []*rule) []traffic.ChangedFlows {
	space := traffic.NewSpace(exactRules(t.before), exactRules(t.after))
	before := space.List(exactRules(t.before))
	after := space.List(exactRules(t.after))
	var effects []traffic.ChangedFlows
	for _, r := range exactRules(rules) {
		if c, _ := space.Change(r, before, after); c != nil { // compareTraffic reports the solver's errors
			effects = append(effects, t.shown(*c))
		}
	}
	return effects
}

// compareTraffic records the flows whose verdict changes, and each reason why that list may be incomplete.
func compareTraffic(n *nsgPlan, found *findings) {
	if n.mayWipe {
		const reason = "the update deletes the rules that its body lacks, unless ignore_body_changes spares them"
		found.doubt(n.address, reason, passHCL)
	}
	isUntouched := len(n.changes) == 0 && !slices.ContainsFunc(n.standalone, (*ruleResource).creates) && !n.overwrites
	switch {
	case !n.remains():
		return
	case len(n.patches) > 0:
		found.doubt(n.patches[0], "the plan does not show the result of a patch", n.in.auditAfter())
	case n.inlineUnknown:
		found.doubt(n.address, "the inline rules are not known until the apply", n.in.auditAfter())
	case n.action.Creates() && len(n.final) == 0 && n.hcl() == nil && n.rulesUnknown():
		// The NSG most likely has no rules. That is worth a finding only if the NSG will be attached.
		const reason = "the new NSG has no rules, or none that are known before the apply"
		if n.attached {
			found.doubt(n.address, reason, passHCL)
		} else {
			found.doubts = append(found.doubts, reason)
		}
	case isUntouched || n.liveKnown && len(n.changes) == 0:
	case n.isStandIn:
		found.doubt(n.mainAddress(), "the plan does not tell which NSG these rules are for", "")
	case !n.liveKnown && n.overwrites:
		const reason = "the update deletes every live rule that its body lacks, and the plan does not show those rules"
		found.doubt(n.address, reason, keepLiveRules)
	case !n.liveKnown:
		found.doubt(n.mainAddress(), "the plan does not show the NSG's live rules", "")
	default:
		compareOwnRules(n, found)
	}
	if n.mayGainRules {
		found.doubt(n.mainAddress(), "rules whose NSG is not known until the apply may be for this NSG", "")
	}
}

func compareOwnRules(n *nsgPlan, found *findings) {
	changes, err := n.ownTransition().changes()
	if err != nil {
		found.doubt(n.mainAddress(), err.Error(), "")
		return
	}
	if inexact := lists.Filter(slices.Concat(n.live, n.final), (*rule).isInexact); len(inexact) > 0 {
		what := "unknown"
		if slices.ContainsFunc(inexact, func(r *rule) bool { return r.values.Err != nil }) {
			what = "unknown or invalid"
		}
		found.doubt(n.addressOf(inexact[0]), "it depends on "+what+" values in "+quote(inexact...), "")
		for i := range changes {
			changes[i].DependsOn = append(changes[i].DependsOn, "no rule with unknown values decides it")
		}
	}
	found.addTraffic(changes, "")
}

// addTraffic records changes, and appends the suffix where, such as " on the subnet app", to each description.
func (found *findings) addTraffic(changes []traffic.ChangedFlows, where string) {
	for _, c := range changes {
		c.Description += where
		found.traffic = append(found.traffic, c.TrafficChange)
	}
}
