package review

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// This file reports whatever affects an NSG and cannot be checked, so that the review does not say "No problems found".

var notChecked = newKind(check.Kind{
	Code: "not-checked", Severity: nsg.SeverityNote,
	Title: "Something that affects an NSG was not checked",
	Meaning: "The plan does not show enough: values unknown until the apply, another state's rules, a patch, an " +
		"action, a template, admin rules, a change to what a tag or an application security group stands for, " +
		"or resources that it defers or skips.",
	Advice: "Check that part yourself, and run `nsgtidy audit` after the apply. " +
		"`--fail-on warning,not-checked` makes it fail a review.",
})

var liveRulesUnseen = newKind(check.Kind{
	Code: "live-rules-unseen", Severity: nsg.SeverityNote,
	Title: "The plan does not show an NSG's live rules",
	Meaning: "The NSG is in another state, or is not known until the apply. Its planned rules were checked " +
		"only against each other.",
	Advice: "Read the NSG with an `azurerm_network_security_group` data source, so that the plan has its rules.",
})

var notReviewed = newKind(check.Kind{
	Code: "not-reviewed", Severity: nsg.SeverityNote,
	Title:   "The plan does not show the result of a patch",
	Meaning: "An `azapi_update_resource` merges its body into an NSG's rules during the apply.",
	Advice:  "Read the body, and run `nsgtidy audit` after the apply.",
})

// noteBlindSpots reports what the Terraform plan does not show about the NSG and its rules.
func noteBlindSpots(n *nsgPlan, found *findings) {
	for _, address := range n.patches {
		message := address + " patches this NSG or one of its rules, and a plan does not show the result."
		found.add(address, notReviewed.New(message, ""))
	}
	if writers := n.writers(); !n.liveKnown && len(writers) > 0 {
		found.add(writers[0].Address, describeUnseenRules(n))
	}
	noteUnseenCode(n, found)
	doubtResource(n.in, n.address, n.action, found)
	for _, r := range n.standalone {
		doubtResource(n.in, r.Address, r.Action, found)
	}
}

const unseenCode = "dynamic blocks"

// noteUnseenCode reports the rules that may have been dropped from the code. In plan JSON, an NSG that has lost its
// last inline rule looks like one with a dynamic block.
func noteUnseenCode(n *nsgPlan, found *findings) {
	isOnlyInJSON := n.hcl() == nil && n.in.Declarations[tfconfig.StripKeys(n.address)] != nil
	isUnclear := isOnlyInJSON && n.verdict.Enforcement == declared.EnforcementUnknown
	if !isUnclear || !n.remains() || len(n.standalone) > 0 {
		return
	}
	rules := lists.Filter(n.final, func(r *rule) bool { return r.owner == nil && n.controller(r) == "" })
	if len(rules) > 0 {
		message := "Plan JSON does not show whether the code still declares " + quote(rules...) + "."
		found.add(n.address, notChecked.New(message, passHCL).About(unseenCode))
	}
}

func describeUnseenRules(n *nsgPlan) nsg.Finding {
	if n.isStandIn {
		const message = "The plan does not tell which NSG these rules are for, so each was checked only on its own."
		return liveRulesUnseen.New(message, "")
	}
	message := "The plan does not show this NSG's live rules, so its rules were checked only against each other."
	isElsewhere := func(lookup *terraform.GroupValues) bool {
		id := lookup.Group
		return strings.EqualFold(id.Name, n.id.Name) && !strings.EqualFold(id.ResourceGroup, n.id.ResourceGroup)
	}
	if slices.ContainsFunc(n.in.Lookups, isElsewhere) {
		message += " A data source reads an NSG of this name in another resource group: check resource_group_name."
	}
	id := n.shownID()
	const hint = "To have the live rules checked too, read the NSG with an azurerm_network_security_group " +
		"data source. To see which names and priorities are taken, run:"
	return liveRulesUnseen.New(message, hint).
		WithCommand("nsgtidy", "audit", "-g", id.ResourceGroup, "--nsg-name", id.Name)
}

func doubtResource(in *input, address string, action terraform.Action, found *findings) {
	switch {
	case !action.Known():
		reason := fmt.Sprintf("the action %q on %s is new to nsgtidy", action, address)
		found.doubt(address, reason, "Upgrade nsgtidy.")
	case action.Writes() && in.Declaration(address).Sets("sensitive_body"):
		found.doubt(address, "no plan shows the sensitive_body of "+address, in.auditAfter())
	}
}

// influenceClauses complete a sentence whose subject is a list of resource addresses.
var influenceClauses = map[terraform.InfluenceKind]string{
	terraform.Writes:               "can write to an NSG or attach one, and the plan does not show how",
	terraform.MayDeploy:            "can deploy anything, and the plan does not show what",
	terraform.Membership:           "can change what is in an application security group",
	terraform.Addressing:           "can change which addresses are in VirtualNetwork",
	terraform.AdminRules:           "can change the admin rules that come before every NSG",
	terraform.DeletesResourceGroup: "can destroy the resource group that this NSG is in",
}

// noteInfluences reports the changes to other resources ([terraform.Influence]) that are known to concern the NSG.
func noteInfluences(n *nsgPlan, found *findings) {
	concernsNSG := func(influence terraform.Influence) bool { return n.remains() && concerns(influence, n) }
	doubtInfluences(lists.Filter(n.in.Influences, concernsNSG), found)
}

func doubtInfluences(influences []terraform.Influence, found *findings) {
	kindOf := func(i terraform.Influence) terraform.InfluenceKind { return i.Kind }
	for _, alike := range lists.Partition(influences, kindOf) {
		addresses := lists.Map(alike, func(i terraform.Influence) string { return i.Address })
		found.doubt(addresses[0], phrase.And(addresses)+" "+influenceClauses[alike[0].Kind], "")
	}
}

func concerns(influence terraform.Influence, n *nsgPlan) bool {
	return slices.ContainsFunc(influence.IDs, func(id string) bool {
		switch influence.Kind {
		case terraform.Membership:
			named := applicationGroups(slices.Concat(n.live, n.final))
			return slices.ContainsFunc(named, func(named string) bool { return within(named, id) })
		case terraform.DeletesResourceGroup:
			return n.existed() && !n.action.Deletes() && within(n.id.String(), id)
		}
		return within(id, n.id.String())
	})
}

// reviewRest returns the findings that concern no NSG in particular as one entry, if there are any.
func reviewRest(in *input, plans []*nsgPlan) []NSGReview {
	rest := &nsgPlan{in: in}
	hasNSGInUse := slices.ContainsFunc(plans, func(n *nsgPlan) bool { return n.existed() && n.remains() })
	doubtInfluences(lists.Filter(in.Influences, func(influence terraform.Influence) bool {
		// These two kinds are so common that they count only if the plan has an NSG that is in use.
		isCommon := influence.Kind == terraform.MayDeploy || influence.Kind == terraform.Addressing
		hasNSG := slices.ContainsFunc(plans, func(n *nsgPlan) bool { return concerns(influence, n) })
		return !hasNSG && influence.Kind != terraform.DeletesResourceGroup && (hasNSGInUse || !isCommon)
	}), &rest.found)
	noteOmissions(in, &rest.found)
	noteUnappliedPolicy(in, plans, &rest.found)
	if len(rest.found.list) == 0 {
		return nil
	}
	group := resultOf(rest)
	return []NSGReview{{
		ID: "(any group)", Name: "(any NSG)", Action: group.Action,
		Findings: group.Findings, Unchecked: group.Unchecked, TrafficNote: group.TrafficNote,
	}}
}

// noteUnappliedPolicy reports unread policy files, and contracts that apply to none of the plan's NSGs.
func noteUnappliedPolicy(in *input, plans []*nsgPlan, found *findings) {
	for _, err := range in.UnreadPolicies {
		message := "A file that may hold contracts or external rules was not read: " + err.Error()
		found.add("", notChecked.New(message, "").WithHintOf(err))
	}
	identified := lists.Filter(plans, func(n *nsgPlan) bool { return !n.isStandIn })
	if len(identified) == 0 {
		return
	}
	for _, f := range check.UnusedContracts(in.Policy, lists.Map(identified, func(n *nsgPlan) nsg.ID { return n.id })) {
		if slices.ContainsFunc(identified, func(n *nsgPlan) bool { return n.secret != 0 }) {
			f.Hint = "" // the hint may name an NSG
		}
		found.add("", f)
	}
}

// noteOmissions reports the resources that the plan defers or skips, and unrecognized actions on network resources.
func noteOmissions(in *input, found *findings) {
	deferred := in.Deferred.Addresses()
	if len(deferred) > 0 {
		found.doubt(deferred[0], "the plan defers "+phrase.And(deferred), "Review the next plan too.")
	}
	const hint = "Review a plan made without -target, -exclude or -refresh-only."
	hasRules := len(in.Groups)+len(in.Rules) > 0
	for _, d := range in.Declarations {
		hasRules = hasRules || d.Kind != tfconfig.KindOther
	}
	switch skipped := lists.Without(in.SkippedBlocks(), lists.Map(deferred, tfconfig.StripKeys)...); {
	case len(skipped) > 0:
		found.doubt(skipped[0], "the plan skips "+phrase.And(skipped), hint)
	case in.Incomplete && len(deferred) == 0 && hasRules:
		found.doubt("", "the plan says that it is not complete", hint)
	}
	for _, c := range in.Network {
		if !c.Action.Known() {
			doubtResource(in, c.Address, c.Action, found)
		}
	}
}
