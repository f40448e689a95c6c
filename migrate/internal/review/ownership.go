package review

import (
	"fmt"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

func checkMixedOwnership(n *nsgPlan, found *findings) {
	standalone := newRules(n.standalone)
	if !n.enforcesInline() || len(standalone) == 0 {
		return
	}
	message := fmt.Sprintf("%s sets security_rule, and the NSG also has %s. They undo each other at every apply.",
		n.address, phrase.Count(len(standalone), "standalone rule"))
	hint := n.in.howToMakeStandalone()
	switch {
	case !n.verdict.Proven:
		hint += " If security_rule is under ignore_changes, which plan JSON does not show, pass --terraform DIR."
	case n.verdict.MayBeEmpty:
		// The Terraform plan's security_rule looks the same whether the dynamic block yields rules or is empty.
		hint += " If its dynamic block is empty in this run, nothing is undone, but nobody owns " +
			quote(n.inline...) + " any more: remove the block, and run `" + n.in.auditCommand() + "`."
	}
	found.add(n.address, check.MixedOwnership.New(message, hint, labels(standalone)...))
}

var deletesInlineRule = newKind(check.Kind{
	Code: "deletes-inline-rule", Severity: nsg.SeverityWarning,
	Title: "A rule that moves into its NSG's block is deleted",
	Meaning: "The plan destroys a rule's own resource, and the NSG now declares that rule inline. Terraform " +
		"sees nothing to add, so the apply deletes the rule.",
	Advice: "Remove the old resource from the state with a `removed` block that has `destroy = false`.",
})

func checkMovesInline(n *nsgPlan, found *findings) {
	recovery := "Nothing brings that back before the next apply."
	if n.overwrites {
		recovery = "The NSG's update brings that back only if it comes afterwards."
	}
	for _, block := range lists.Partition(movedInline(n), (*ruleResource).block) {
		rules := oldRules(block)
		message := fmt.Sprintf("Destroying %s deletes %s, which %s now declares inline. %s",
			block[0].block(), quote(rules...), n.address, recovery)
		found.add(block[0].Address, n.in.adviseRelease(deletesInlineRule.New(message, "", labels(rules)...), block...))
	}
}

// movedInline returns the resources that are destroyed while the NSG's block takes over their rules.
func movedInline(n *nsgPlan) []*ruleResource {
	isInline := namedIn(n.inline)
	isStandalone := namedIn(newRules(n.standalone))
	return lists.Filter(n.deleters(), func(r *ruleResource) bool {
		return n.enforcesInline() && isInline(r.before) && !isStandalone(r.before)
	})
}

var wipesRules = newKind(check.Kind{
	Code: "wipes-rules", Severity: nsg.SeverityError,
	Title: "A write to an NSG deletes rules that others own",
	Meaning: "The plan updates, replaces or destroys an NSG. That also deletes rules which belong to standalone " +
		"resources, or to another service. Terraform's plan does not show this.",
	Advice: "Make every rule standalone with `nsgtidy migrate`. If the NSG must be replaced, replace its rules " +
		"with it: take their `network_security_group_name` from `basename(NSG.id)`.",
})

// checkWipes finds the rules of standalone resources and controllers that a change to the NSG's own resource deletes.
func checkWipes(n *nsgPlan, found *findings) {
	if !n.overwrites || n.inlineUnknown || slices.ContainsFunc(n.inline, (*rule).isNameless) {
		return
	}
	isKept := namedIn(oldRules(lists.Filter(n.standalone, (*ruleResource).keeps)))
	owner := func(r *rule) string {
		switch {
		case isKept(r):
			return "standalone resources"
		case r.owner == nil && n.remains() && n.finalByName[r.key] == nil:
			return n.controller(r)
		}
		return ""
	}
	wiped := lists.Filter(except(n.live, namedIn(n.inline)), func(r *rule) bool { return owner(r) != "" })
	if len(wiped) == 0 {
		return
	}
	whose := lists.Map(lists.Partition(wiped, owner), func(rules []*rule) string {
		return fmt.Sprintf("%s of %s (%s)", phrase.Count(len(rules), "rule"), owner(rules[0]), quote(rules...))
	})
	verb, hint := wipeCause(n)
	message := fmt.Sprintf("%s %s deletes %s.", verb, n.address, phrase.And(whose))
	if effects := n.ownTransition().lost(wiped); n.remains() && len(effects) > 0 {
		message += " That " + joinChanges(effects) + "."
	}
	found.add(n.address, wipesRules.New(message, hint, labels(wiped)...))
}

func wipeCause(n *nsgPlan) (verb, hint string) {
	switch {
	case !n.remains():
		return "Destroying", "Keep the NSG, or remove the resources of its rules in the same change."
	case n.action.Replaces():
		return "Replacing", "Avoid the replacement, or have each standalone rule replaced too: set its " +
			"network_security_group_name to the basename() of its NSG's id, such as `basename(" +
			localAddress(n.own.Resource) + ".id)`. From another module, take the id from an output."
	case n.own.Type == tfconfig.AzAPIType:
		return "Updating", "azapi sends the whole body on any update. " + keepLiveRules
	case len(n.inline) == 0:
		return "Updating", "Leave security_rule out: an empty list means that the NSG must have no rules at all."
	}
	return "Updating", "Inline rules are the NSG's whole set. " + n.in.howToMakeStandalone()
}
