package review

import (
	"fmt"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// drift holds, by address, the rules that resources had in the state before a refresh changed them.
type drift map[string][]*rule

func driftOf(p *terraform.Plan) drift {
	d := drift{}
	for _, c := range p.Drift.Groups {
		if c.Before != nil && c.After != nil && c.Before.Rules != nil {
			d[c.Address] = inlineRules(c.Before)
		}
	}
	for _, c := range p.Drift.Rules {
		if c.Before != nil {
			d[c.Address] = []*rule{newRule(c.Before, nil)}
		}
	}
	return d
}

// mayHaveBeenInline reports whether the NSG's block may have declared a live rule before this plan. No plan
// shows that. But inline rules cannot last beside standalone rules, and the state has each that was applied.
func (n *nsgPlan) mayHaveBeenInline(r *rule) bool {
	recorded, drifted := n.in.drift[n.address()]
	isRecorded := slices.ContainsFunc(recorded, func(other *rule) bool { return other.key == r.key })
	return !n.hadStandalone() && (!drifted || isRecorded)
}

var revertsDrift = kind(check.Kind{
	Code: "reverts-drift", Severity: nsg.SeverityNote,
	Title: "The apply undoes a change made elsewhere",
	Meaning: "The plan's refresh shows that a rule was added, changed or deleted outside this configuration, " +
		"and the apply takes that back.",
	Advice: "Find out who needs the change. If it is meant, make it in the configuration.",
})

// noteRevertedDrift tells of the changes that undo what somebody did outside this configuration. In the plan they
// look like any other, though the pull request has nothing to do with them.
func noteRevertedDrift(n *nsgPlan, found *findings) {
	var arrived, edited, deleted []*rule
	for _, p := range n.pairs {
		recorded, drifted := n.in.drift[n.addressOf(p.latest())]
		was := byName(recorded)[p.latest().key]
		switch {
		case !drifted || p.from == p.to:
		case p.to == nil && was == nil && n.remains() && n.controller(p.from) == "":
			arrived = append(arrived, p.from)
		case p.to == nil || was == nil:
		case p.from == nil && n.existed():
			deleted = append(deleted, p.to)
		case p.from != nil && len(diff(was, p.from)) > 0 && len(diff(p.from, p.to)) > 0:
			edited = append(edited, p.to)
		}
	}
	note := func(rules []*rule, format, hint string) {
		if len(rules) > 0 {
			message := "The apply " + fmt.Sprintf(format, quoteRules(rules...)) + "."
			found.add(n.addressOf(rules[0]), revertsDrift.New(message, hint, labels(rules)...))
		}
	}
	note(arrived, "deletes %s, which came from outside this configuration",
		"If it is needed, declare it here first. "+
			"If another configuration owns it, `nsgtidy migrate` lets both keep rules.")
	note(edited, "overwrites %s, which somebody changed outside this configuration",
		"If that change is needed, make it here too.")
	note(deleted, "brings back %s, which somebody deleted outside this configuration",
		"If that deletion is intended, make it here too.")
}
