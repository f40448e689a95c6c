package review

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Whatever bears on an NSG and is not understood ends here, so that it never passes for "no problems".

var notChecked = kind(check.Kind{
	Code: "not-checked", Severity: nsg.SeverityNote,
	Title: "Something that affects an NSG was not checked",
	Meaning: "The plan does not show enough: values unknown until the apply, another state's rules, a patch, an " +
		"action, a template, admin rules, a change to what a tag or an application security group stands for, " +
		"or resources that it defers or skips.",
	Advice: "Check that part yourself, and run `nsgtidy audit` after the apply. " +
		"`--fail-on warning,not-checked` makes it fail a review.",
})

var liveRulesUnseen = kind(check.Kind{
	Code: "live-rules-unseen", Severity: nsg.SeverityNote,
	Title: "The plan does not show an NSG's live rules",
	Meaning: "The NSG is in another state, or is not known until the apply. Its planned rules were checked " +
		"only against each other.",
	Advice: "Read the NSG with an `azurerm_network_security_group` data source, so that the plan has its rules.",
})

var notReviewed = kind(check.Kind{
	Code: "not-reviewed", Severity: nsg.SeverityNote,
	Title:   "The plan does not show the result of a patch",
	Meaning: "An `azapi_update_resource` merges its body into an NSG's rules during the apply.",
	Advice:  "Read the body, and run `nsgtidy audit` after the apply.",
})

const passHCL = "Pass the configuration with --terraform DIR."

// noteBlindSpots says what the plan hides of the NSG's own resources.
func noteBlindSpots(n *nsgPlan, found *findings) {
	for _, address := range n.patches {
		message := address + " patches this NSG or one of its rules, and a plan does not show the result."
		found.add(address, notReviewed.New(message, ""))
	}
	writers := n.writers()
	switch {
	case n.liveKnown || len(writers) == 0:
	case n.unplaced:
		found.add(writers[0].Address, liveRulesUnseen.New(
			"The plan does not tell which NSG these rules are for, so each was checked only on its own.", ""))
	default:
		found.add(writers[0].Address, n.describeUnseenRules())
	}
	n.in.doubtResource(n.address(), n.action(), found)
	for _, r := range n.standalone {
		n.in.doubtResource(r.Address, r.Action, found)
	}
}

func (n *nsgPlan) describeUnseenRules() nsg.Finding {
	message := "The plan does not show this NSG's live rules, so its rules were checked only against each other."
	for _, lookup := range n.in.Lookups {
		if strings.EqualFold(lookup.Name, n.id.Name) && !strings.EqualFold(lookup.ResourceGroup, n.id.ResourceGroup) {
			message += " A data source reads an NSG of this name in another resource group: check resource_group_name."
			break
		}
	}
	id := n.shownID()
	hint := "To have them checked, read the NSG with an azurerm_network_security_group data source. " +
		"To see which names and priorities are taken, run:"
	return liveRulesUnseen.New(message, hint).
		WithCommand("nsgtidy", "audit", "-g", id.ResourceGroup, "--nsg-name", id.Name)
}

func (in *input) doubtResource(address string, action terraform.Action, found *findings) {
	switch {
	case !action.Known():
		reason := fmt.Sprintf("the action %q on %s is new to nsgtidy", action, address)
		found.doubt(address, reason, "Upgrade nsgtidy.")
	case action.Writes() && in.Declaration(address).Sets("sensitive_body"):
		found.doubt(address, "no plan shows the sensitive_body of "+address, in.auditAfter())
	}
}

// influenceClauses end a sentence that starts with the addresses of some resources.
var influenceClauses = map[terraform.Way]string{
	terraform.Writes:           "can write to an NSG or attach one, and the plan does not show how",
	terraform.MayWrite:         "can deploy anything, and the plan does not show what",
	terraform.Membership:       "can change what is in an application security group",
	terraform.Addressing:       "can change which addresses are in VirtualNetwork",
	terraform.AdminRules:       "can change the admin rules that come before every NSG",
	terraform.DeletesContainer: "can destroy the resource group that this NSG is in",
}

// shareInfluences tells each NSG what may bear on it from outside. It returns the
// influences that may bear on any NSG.
func shareInfluences(in *input, plans []*nsgPlan) (rest []terraform.Influence) {
	for _, influence := range in.Influences {
		targets := lists.Filter(plans, func(n *nsgPlan) bool { return n.isReachedBy(influence) })
		if len(targets) == 0 && concernsAnyNSG(influence.Way, plans) {
			rest = append(rest, influence)
		}
		for _, n := range lists.Filter(targets, (*nsgPlan).remains) {
			n.influences = append(n.influences, influence)
		}
	}
	return rest
}

func noteInfluences(n *nsgPlan, found *findings) {
	for _, alike := range lists.Partition(n.influences, func(i terraform.Influence) terraform.Way { return i.Way }) {
		addresses := influenceAddresses(alike)
		found.doubt(addresses[0], JoinWords(addresses)+" "+influenceClauses[alike[0].Way], "")
	}
}

func influenceAddresses(influences []terraform.Influence) []string {
	return lists.Map(influences, func(i terraform.Influence) string { return i.Address })
}

// isReachedBy reports whether an influence is known to concern the NSG.
func (n *nsgPlan) isReachedBy(influence terraform.Influence) bool {
	return slices.ContainsFunc(influence.IDs, func(id string) bool {
		switch influence.Way {
		case terraform.Membership:
			return slices.ContainsFunc(slices.Concat(n.live, n.final), func(r *rule) bool {
				return slices.ContainsFunc(r.applicationGroups(), func(named string) bool { return within(named, id) })
			})
		case terraform.DeletesContainer:
			return n.existed() && !n.action().Deletes() && within(n.id.String(), id)
		}
		return within(id, n.id.String())
	})
}

// concernsAnyNSG decides about an influence that names none of the plan's NSGs. The vaguer
// ways are so common that they count only where the plan has NSGs that are in use.
func concernsAnyNSG(way terraform.Way, plans []*nsgPlan) bool {
	switch way {
	case terraform.DeletesContainer:
		return false
	case terraform.MayWrite, terraform.Addressing:
		return slices.ContainsFunc(plans, func(n *nsgPlan) bool { return n.existed() && n.remains() })
	}
	return true
}

// reviewRest returns the findings that concern no NSG in particular as one entry, if there are any.
func reviewRest(in *input, plans []*nsgPlan, influences []terraform.Influence) []Group {
	rest := &nsgPlan{in: in}
	rest.influences = influences
	var found findings
	noteInfluences(rest, &found)
	noteOmissions(in, &found)
	noteUnappliedPolicy(in, plans, &found)
	if len(found) == 0 {
		return nil
	}
	out := (&nsgReview{nsgPlan: rest, found: found}).result()
	return []Group{{
		ID: "(any NSG)", Name: "(any NSG)", Action: out.Action,
		Findings: out.Findings, Unchecked: out.Unchecked, TrafficNote: out.TrafficNote,
	}}
}

// noteUnappliedPolicy tells of the files that were not read, and the contracts that are for none of the plan's NSGs.
func noteUnappliedPolicy(in *input, plans []*nsgPlan, found *findings) {
	for _, err := range in.UnreadPolicies {
		message := "A file that may hold contracts or external rules was not read: " + err.Error()
		found.add("", notChecked.New(message, "").WithHintOf(err))
	}
	placed := lists.Filter(plans, func(n *nsgPlan) bool { return !n.unplaced })
	if len(placed) == 0 {
		return
	}
	for _, f := range check.UnusedContracts(in.Policy, lists.Map(placed, func(n *nsgPlan) nsg.ID { return n.id })) {
		if slices.ContainsFunc(placed, (*nsgPlan).isSecret) {
			f.Hint = "" // it may name an NSG
		}
		found.add("", f)
	}
}

// noteOmissions tells of what the plan defers, passes over, or does to attachments in a way that is new.
func noteOmissions(in *input, found *findings) {
	p := in.Plan
	deferred := lists.Unique(slices.Concat(addresses(p.Deferred.Groups), addresses(p.Deferred.Rules),
		addresses(p.Deferred.Network), influenceAddresses(p.Deferred.Influences)))
	if len(deferred) > 0 {
		found.doubt(deferred[0], "the plan defers "+JoinWords(deferred), "Review the next plan too.")
	}
	const whole = "Review a plan made without -target, -exclude or -refresh-only."
	skipped := lists.Without(passedOver(p), lists.Map(deferred, tfconfig.StripKeys)...)
	switch {
	case len(skipped) > 0:
		found.doubt(skipped[0], "the plan skips "+JoinWords(skipped), whole)
	case p.Incomplete && len(deferred) == 0 && len(ruleBlocks(p))+len(p.Groups)+len(p.Rules) > 0:
		found.doubt("", "the plan says that it is not complete", whole)
	}
	for _, c := range p.Network {
		if !c.Action.Known() {
			in.doubtResource(c.Address, c.Action, found)
		}
	}
}

// passedOver returns the blocks of NSGs and rules that surely have an instance which the plan leaves out.
func passedOver(p *terraform.Plan) []string {
	planned := map[string]bool{}
	hasInstance := map[string]bool{}
	for _, address := range slices.Concat(addresses(p.Groups), addresses(p.Rules)) {
		planned[address] = true
		hasInstance[tfconfig.StripKeys(address)] = true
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

// ruleBlocks returns the declarations of NSGs and rules.
func ruleBlocks(p *terraform.Plan) []*terraform.Declaration {
	all := slices.Collect(maps.Values(p.Declarations))
	return lists.Filter(all, func(d *terraform.Declaration) bool { return d.Kind != tfconfig.KindOther })
}

func addresses[V any](changes []terraform.Change[V]) []string {
	return lists.Map(changes, func(c terraform.Change[V]) string { return c.Address })
}
