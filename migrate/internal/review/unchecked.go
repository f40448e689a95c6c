package review

import (
	"fmt"
	"maps"
	"slices"

	"al.essio.dev/pkg/shellescape"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Whatever bears on a group and is not understood ends here, so that it never passes for "no problems".

const passHCL = "Pass the configuration with --terraform DIR."

// doubt records a reason why the group's traffic is not fully known. The reason is a clause in lower case.
func (g *group) doubt(address, reason, hint string) {
	g.doubts = append(g.doubts, reason)
	g.report(address, check.NotChecked.New("Traffic was not fully checked: "+reason+".", hint))
}

// noteBlindSpots says what the plan hides of the group's own resources.
func (g *group) noteBlindSpots() {
	for _, address := range g.patches {
		message := address + " patches this group or one of its rules, and a plan does not show the result."
		g.report(address, check.NotReviewed.New(message, ""))
	}
	writers := g.writers()
	switch {
	case g.liveKnown || len(writers) == 0:
	case g.unplaced:
		g.report(writers[0].Address, check.LiveRulesUnseen.New(
			"The plan does not tell which group these rules are for, so each was checked only on its own.", ""))
	default:
		id := g.shownID()
		audit := shellescape.QuoteCommand([]string{"nsgtidy", "audit", "-g", id.ResourceGroup, "--nsg-name", id.Name})
		g.report(writers[0].Address, check.LiveRulesUnseen.New(
			"The plan does not show this group's live rules, so its rules were checked only against each other.",
			"`"+audit+"` shows which names and priorities are taken."))
	}
	g.doubtResource(g.address(), g.action())
	for _, r := range g.standalone {
		g.doubtResource(r.Address, r.Action)
	}
}

func (g *group) doubtResource(address string, action terraform.Action) {
	switch {
	case !action.Known():
		g.doubt(address, fmt.Sprintf("the action %q on %s is new to nsgtidy", action, address), "Upgrade nsgtidy.")
	case action.Writes() && g.in.Declaration(address).Sets("sensitive_body"):
		g.doubt(address, "no plan shows the sensitive_body of "+address, g.auditAfter())
	}
}

// influenceClauses says what each way does, after the addresses of the resources.
var influenceClauses = map[terraform.Way]string{
	terraform.Writes:           "can write to a group or attach one, and the plan does not show how",
	terraform.MayWrite:         "can deploy anything, and the plan does not show what",
	terraform.Membership:       "can change what is in an application security group",
	terraform.Addressing:       "can change which addresses are in VirtualNetwork",
	terraform.AdminRules:       "can change the admin rules that come before every group",
	terraform.DeletesContainer: "can destroy the resource group that this group is in",
}

// noteInfluences tells the groups of what may bear on them from outside. What is not known to concern certain
// groups goes to rest.
func noteInfluences(groups []*group, rest *group) {
	concerned := map[*group][]terraform.Influence{}
	for _, influence := range rest.in.Influences {
		targets := filter(groups, func(g *group) bool { return g.feels(influence) })
		if len(targets) == 0 && concernsAnyGroup(influence.Way, groups) {
			targets = []*group{rest}
		}
		for _, g := range filter(targets, (*group).remains) {
			concerned[g] = append(concerned[g], influence)
		}
	}
	for g, influences := range concerned {
		for _, alike := range partition(influences, func(i terraform.Influence) terraform.Way { return i.Way }) {
			addresses := each(alike, func(i terraform.Influence) string { return i.Address })
			g.doubt(addresses[0], list(addresses)+" "+influenceClauses[alike[0].Way], "")
		}
	}
}

// feels reports whether an influence is known to concern the group.
func (g *group) feels(influence terraform.Influence) bool {
	return slices.ContainsFunc(influence.IDs, func(id string) bool {
		switch influence.Way {
		case terraform.Membership:
			return slices.ContainsFunc(slices.Concat(g.live, g.final), func(r *rule) bool {
				return slices.ContainsFunc(r.applicationGroups(), func(named string) bool { return within(named, id) })
			})
		case terraform.DeletesContainer:
			return g.existed() && !g.action().Deletes() && within(g.id.String(), id)
		}
		return within(id, g.id.String())
	})
}

// concernsAnyGroup decides about an influence that names none of the plan's groups. The vaguer ways are so common
// that they count only where the plan has groups that are in use.
func concernsAnyGroup(way terraform.Way, groups []*group) bool {
	switch way {
	case terraform.DeletesContainer:
		return false
	case terraform.MayWrite, terraform.Addressing:
		return slices.ContainsFunc(groups, func(g *group) bool { return g.existed() && g.remains() })
	}
	return true
}

// noteOmissions tells of what the plan defers, passes over, or does to attachments in a way that is new.
func (g *group) noteOmissions() {
	p := g.in.Plan
	deferred := slices.Concat(addresses(p.Deferred.Groups), addresses(p.Deferred.Rules), addresses(p.Deferred.Network),
		each(p.Deferred.Influences, func(i terraform.Influence) string { return i.Address }))
	if deferred = slices.Compact(deferred); len(deferred) > 0 {
		g.doubt(deferred[0], "the plan defers "+list(deferred), "Review the next plan too.")
	}
	const whole = "Review a plan made without -target, -exclude or -refresh-only."
	switch skipped := without(passedOver(p), each(deferred, tfconfig.StripKeys)); {
	case len(skipped) > 0:
		g.doubt(skipped[0], "the plan passes over "+list(skipped), whole)
	case p.Incomplete && len(deferred) == 0 && len(ruleBlocks(p))+len(p.Groups)+len(p.Rules) > 0:
		g.doubt("", "the plan says that it is not complete", whole)
	}
	for _, c := range p.Network {
		if !c.Action.Known() {
			g.doubtResource(c.Address, c.Action)
		}
	}
}

// passedOver returns the blocks of groups and rules that surely have an instance which the plan leaves out.
func passedOver(p *terraform.Plan) []string {
	planned, hasInstance := map[string]bool{}, map[string]bool{}
	for _, address := range slices.Concat(addresses(p.Groups), addresses(p.Rules)) {
		planned[address], hasInstance[tfconfig.StripKeys(address)] = true, true
	}
	skipped := map[string]bool{}
	for _, prior := range p.Prior {
		if !planned[prior.Address] {
			skipped[tfconfig.StripKeys(prior.Address)] = true
		}
	}
	for _, d := range ruleBlocks(p) {
		if !d.Repeated && !hasInstance[d.Address] {
			skipped[d.Address] = true
		}
	}
	return slices.Sorted(maps.Keys(skipped))
}

// ruleBlocks returns the declarations of groups and rules.
func ruleBlocks(p *terraform.Plan) []*terraform.Declaration {
	all := slices.Collect(maps.Values(p.Declarations))
	return filter(all, func(d *terraform.Declaration) bool { return d.Kind != tfconfig.KindOther })
}

func addresses[V any](changes []terraform.Change[V]) []string {
	return each(changes, func(c terraform.Change[V]) string { return c.Address })
}

// asAnyGroup reports what the plan may do to groups that it does not name.
func (g *group) asAnyGroup() Group {
	const name = "(any group)"
	out := g.result()
	out.ID, out.Name, out.ResourceGroup, out.TrafficKnown = name, name, "", false
	return out
}

func isUnchecked(f nsg.Finding) bool { return f.Code == check.NotChecked.Code }
