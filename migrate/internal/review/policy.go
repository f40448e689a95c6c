package review

import (
	"fmt"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// noteExposures tells of the sensitive ports that a transition opens to more of the internet.
func (g *group) noteExposures(t transition) {
	before, after := exact(t.before), exact(t.after)
	exposures, _ := check.Exposures(after) // the comparison of traffic tells of a work limit
	for _, r := range filter(t.after, func(r *rule) bool { return r.exact }) {
		opened := filter(exposures[r.Name], func(s check.Service) bool { return newlyOpens(r.Rule, s, before, after) })
		if len(opened) == 0 {
			continue
		}
		what := list(each(opened, check.Service.String))
		if t.secret(nsg.Inbound) {
			what = "a port " + sensitiveText
		}
		address, hint := t.address, "Narrow the source or, if it is meant, waive exposed in .nsgtidy.yaml."
		if slices.Contains(noGroup, r) {
			message := fmt.Sprintf("With no group%s, nothing there keeps the internet from %s.", t.where, what)
			g.report(address, check.Exposed.As(nsg.SeverityNote, message, ""))
			continue
		}
		if t.where == "" && r.owner != nil {
			address = r.owner.Address
		}
		message := fmt.Sprintf("After the apply %s opens %s to the internet%s.", r.label(), what, t.where)
		g.report(address, check.Exposed.As(nsg.SeverityNote, message, hint, r.label()))
	}
}

// newlyOpens reports whether r lets some public address reach a service that it could not before.
func newlyOpens(r nsg.Rule, service check.Service, before, after []nsg.Rule) bool {
	port := r
	port.Name, port.Protocol = "", service.Protocol
	port.DestinationPorts = nsg.PortsOf(nsg.PortRange{First: service.Port, Last: service.Port})
	s := traffic.NewSpace(before, after, []nsg.Rule{port})
	w, _ := s.Find(traffic.Query{Public: true, Clauses: []traffic.Clause{
		matching(s, port), s.List(after).By(r), s.List(before).Gives(nsg.Deny),
	}})
	return w != nil
}

// checkContracts proves the group's contracts over its rules after the apply, and over those of each place that it
// leaves. Only a flow that complies today and would not then is the plan's fault.
func (g *group) checkContracts() {
	demands := g.in.Policy.DemandsOn(g.id)
	if len(demands) == 0 || !g.remains() && len(g.transitions) == 0 {
		return
	}
	transitions := filter(g.transitions, func(t transition) bool { return t.where != "" })
	switch {
	case g.comparable():
		transitions = append(transitions, transition{before: g.live, after: g.final, address: g.anchor()})
		g.contracts = each(demands, func(d *policy.Demand) string { return d.Name })
	case g.remains():
		message := "The group's contracts were not checked: the plan does not show all of its rules."
		g.report(g.anchor(), check.NotChecked.New(message, g.auditAfter()))
	}
	for _, t := range transitions {
		if err := g.checkBreaks(demands, t); err != nil { // a gate must not pass for want of an answer
			message := "The contracts could not be proved: " + err.Error() + "."
			g.report(t.address, check.BrokenContract.New(message, "Simplify the rules that overlap."))
		}
	}
}

func (g *group) checkBreaks(demands []*policy.Demand, t transition) error {
	before, after := possible(t.before), possible(t.after)
	all, err := check.Breaks(demands, after)
	if err != nil {
		return err
	}
	fresh := all // a new group has no older break
	if g.existed() || t.where != "" {
		if fresh, err = check.NewBreaks(demands, before, after); err != nil {
			return err
		}
	}
	for _, b := range all {
		severity, hint := nsg.SeverityNote, "That is so before this plan too."
		same := func(f check.Break) bool { return f.Demand == b.Demand && f.Rule.Equal(b.Rule) }
		if i := slices.IndexFunc(fresh, same); i >= 0 {
			b, severity, hint = fresh[i], nsg.SeverityError, "Keep that flow's verdict, or change the contract."
		} else if t.where != "" {
			continue
		}
		if t.secret(b.Rule.Direction) {
			b.Example = "some traffic " + sensitiveText
		}
		b.Example += t.where
		g.report(t.address, b.Finding(severity, hint))
	}
	return nil
}

// noteUnappliedPolicy tells of the files that were not read, and the contracts that are for none of the plan's groups.
func (g *group) noteUnappliedPolicy(groups []*group) {
	for _, err := range g.in.UnreadPolicies {
		message := "A file that may hold contracts or external rules was not read: " + err.Error()
		g.report("", check.NotChecked.New(message, nsg.Hint(err)))
	}
	placed := filter(groups, func(g *group) bool { return !g.unplaced })
	if len(placed) == 0 {
		return
	}
	secret := slices.ContainsFunc(placed, func(g *group) bool { return g.secretName || g.secretResourceGroup })
	for _, f := range check.UnusedContracts(g.in.Policy, each(placed, func(g *group) nsg.ID { return g.id })) {
		if secret {
			f.Hint = "" // it may name a group
		}
		g.report("", f)
	}
}

// conclude applies the waivers, and puts the gravest findings first.
func (g *group) conclude() {
	var judged []nsg.Finding
	for _, f := range g.findings {
		for _, verdict := range check.Waive(g.in.Policy, g.id, []nsg.Finding{f}) {
			verdict.File, verdict.Line = f.File, f.Line
			if verdict.Waived != nil && !g.waivesEveryRule(f) {
				verdict.Waived = nil
			}
			judged = append(judged, verdict)
		}
	}
	slices.SortStableFunc(judged, func(a, b nsg.Finding) int { return b.Severity.Compare(a.Severity) })
	g.findings = judged
}

// waivesEveryRule keeps the waiver of one rule from accepting the same harm to others.
func (g *group) waivesEveryRule(f nsg.Finding) bool {
	if f.Code == check.Shadowed.Code || f.Code == check.PriorityConflict.Code { // the others are only the cause
		return true
	}
	return !slices.ContainsFunc(f.Rules, func(name string) bool {
		approval, _ := check.Waived(g.in.Policy, g.id, f.Code, name)
		return approval == nil
	})
}
