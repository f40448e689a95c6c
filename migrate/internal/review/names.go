package review

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

const ownNameHint = "Give each rule a name of its own. Neither case nor direction tells names apart."

func nameConflict(message, hint string, rules ...*rule) nsg.Finding {
	return check.NameConflict.New(message, hint, lists.Unique(labels(rules))...)
}

// checkRuleNames finds rule names that two rules would have at the same time, during or after the apply.
func checkRuleNames(n *nsgPlan, found *findings) {
	var creators []*ruleResource // resources that create a rule whose name no other standalone rule has
	for _, namesakes := range sameNames(newRules(n.standalone)) {
		last := namesakes[len(namesakes)-1]
		if len(namesakes) > 1 {
			message := fmt.Sprintf("%s share the name %q.", phrase.And(lists.Map(namesakes, n.addressOf)), last.Name)
			found.add(last.owner.Address, nameConflict(message, ownNameHint, last))
		} else if last.owner.creates() {
			creators = append(creators, last.owner)
		}
	}
	for _, namesakes := range sameNames(n.sentInline()) {
		if len(namesakes) > 1 {
			message := fmt.Sprintf("%d inline rules share the name %q.", len(namesakes), namesakes[0].Name)
			found.add(n.address, nameConflict(message, ownNameHint, namesakes[0]))
		}
	}
	checkCreatedNames(n, creators, found)
	checkDeletedNames(n, found)
}

// sameNames groups rules by name. It omits the rules whose names are unknown.
func sameNames(rules []*rule) [][]*rule {
	return lists.Partition(except(rules, (*rule).isNameless), func(r *rule) string { return r.key })
}

// checkCreatedNames finds resources that create a rule under a name that is in use, which the provider refuses.
func checkCreatedNames(n *nsgPlan, creators []*ruleResource, found *findings) {
	isInline := namedIn(n.sentInline())
	var blocked []*ruleResource // resources whose rule's name is taken by a live rule that nothing deletes
	for _, r := range creators {
		creates := fmt.Sprintf("%s creates the rule %q", r.Address, r.after.Name)
		live := n.liveByName[r.after.key]
		switch {
		case isInline(r.after):
			found.add(r.Address, nameConflict(creates+", which is an inline rule too.", ownNameHint, r.after))
		case meetsLiveRule(n, r):
			blocked = append(blocked, r)
		case live == nil || n.isClearedBefore(r) || n.order.goneBefore(live.owner, r):
		case live.owner.Address == r.Address:
			message := creates + " before it destroys the old rule of that name, so the create fails."
			hint := "Give the replacement a new name and " + freePriority(n, r.after) +
				", or do without create_before_destroy."
			found.add(r.Address, nameConflict(message, hint, r.after))
		default:
			message := creates + " while " + live.owner.Address + " destroys the live rule of that name. " +
				"Nothing makes the create wait, and it fails if the rule is still there."
			const hint = "Keep each rule at its address, as for_each over the names does, or use two applies."
			f := nameConflict(message, hint, r.after)
			if live.owner.Action == terraform.Delete && live.owner.Deposed == "" && r.Action == terraform.Create {
				f.Hint = "If it is the same rule, add:"
				f = f.WithSnippet(movedBlock(live.owner.Address, r.Address))
			}
			found.add(r.Address, f)
		}
	}
	for _, block := range lists.Partition(blocked, (*ruleResource).block) {
		for _, alike := range lists.Partition(block, func(r *ruleResource) nameCure { return cureForTakenName(n, r) }) {
			found.add(alike[0].Address, describeTakenNames(n, alike))
		}
	}
}

// meetsLiveRule reports whether r creates a rule under the name of a live rule that nothing deletes.
func meetsLiveRule(n *nsgPlan, r *ruleResource) bool {
	if !r.creates() || n.isStandIn || n.isClearedBefore(r) {
		return false
	}
	live := n.liveByName[r.after.key]
	return live != nil && (live.owner == nil || !live.owner.deletes())
}

// nameCure is the fix to suggest when a resource creates a rule under the name of a live rule.
type nameCure int

const (
	chooseOtherName nameCure = iota
	importLiveRule
	deleteLiveRule
)

func cureForTakenName(n *nsgPlan, r *ruleResource) nameCure {
	live := n.liveByName[r.after.key]
	switch {
	case live.owner == r || n.controller(live) != "" || n.lookup != nil && live.owner == nil:
		return chooseOtherName
	case r.Before != nil: // Terraform ignores an import to an address that is in the state
		return deleteLiveRule
	}
	return importLiveRule
}

// describeTakenNames returns a single finding for resources that need the same [nameCure].
func describeTakenNames(n *nsgPlan, alike []*ruleResource) nsg.Finding {
	rules := newRules(alike)
	message := "A create fails if its name is taken, and the NSG already has " + quote(rules...) + "."
	switch cureForTakenName(n, alike[0]) {
	case importLiveRule:
		imports := lists.Map(alike, func(r *ruleResource) string {
			return fmt.Sprintf("import {\n  to = %s\n  id = %s\n}", r.Address, importID(n, r))
		})
		return nameConflict(message, "To take over the live rules, add:", rules...).WithSnippet(imports...)
	case deleteLiveRule:
		const steps = "An import cannot help a resource that is in the state. Undo this change, delete the live " +
			"rules with this command, and then make the change again"
		return adviseDeleting(n, nameConflict(message, "", rules...), steps, rules)
	}
	return nameConflict(message, ownNameHint, rules...)
}

// checkDeletedNames finds a resource that is destroyed while another resource keeps a rule of the same name.
func checkDeletedNames(n *nsgPlan, found *findings) {
	keptRules := byName(newRules(lists.Filter(n.standalone, (*ruleResource).keeps)))
	for _, r := range n.deleters() {
		kept := keptRules[r.before.key]
		if kept == nil {
			continue
		}
		harm := fmt.Sprintf("%s deletes %q, which is also the rule of %s.", r.Address, kept.Name, kept.owner.Address)
		if r.Deposed == "" {
			found.add(r.Address, n.in.adviseRelease(nameConflict("Destroying "+harm, "", kept), r))
		} else {
			const hint = "Apply twice: the second apply creates the rule again."
			found.add(r.Address, nameConflict("Destroying the deposed object of "+harm, hint, kept))
		}
	}
}

// checkNSGName finds an NSG that is created while another NSG with the same id exists.
func checkNSGName(n *nsgPlan, found *findings) {
	if n.existed() {
		if n.action.Creates() && n.action != terraform.DeleteThenCreate {
			message := n.address + " creates the NSG again while the old NSG is there, so the create fails."
			found.add(n.address, nameConflict(message, "Give the replacement a new name."))
		}
		return
	}
	namesakes := lists.Filter(n.in.index.Named(n.id), func(other *nsgPlan) bool {
		// Of two new NSGs, only the first gets the finding.
		return n.id.Name != "" && other.own != nil && (other.existed() || other.address > n.address)
	})
	if len(namesakes) == 0 {
		return
	}
	isGivenUp := func(other *nsgPlan) bool { return other.own.After == nil }
	other := narrow(namesakes, isGivenUp)[0]
	clash := n.address + " has the name and the resource group of " + other.address + ", so a create fails"
	switch {
	case isGivenUp(other):
		message := fmt.Sprintf("%s creates an NSG that %s has today. The create fails while that NSG is there, "+
			"and destroying it deletes its rules.", n.address, other.address)
		f := nameConflict(message, "If it is the same NSG, add:")
		found.add(n.address, f.WithSnippet(movedBlock(other.address, n.address)))
	case n.id.ResourceGroup == "":
	case n.id.Subscription == "" || other.id.Subscription == "":
		message := clash + " unless their subscriptions differ, which the plan does not show."
		found.add(n.address, notChecked.New(message, ""))
	default:
		found.add(n.address, nameConflict(clash+".", "Give one of them another name."))
	}
}

var wrongResourceGroup = newKind(check.Kind{
	Code: "wrong-resource-group", Severity: nsg.SeverityWarning,
	Title: "A rule names another resource group than its NSG has",
	Meaning: "A new rule takes its NSG's name from a resource in one resource group, and sets " +
		"`resource_group_name` to another. The apply fails, unless an NSG of that name exists there too.",
	Advice: "Take `resource_group_name` from the NSG's resource as well.",
})

// checkResourceGroup finds new rules that take their NSG's name from its resource, but set another resource group.
func checkResourceGroup(n *nsgPlan, found *findings) {
	// A rule or a data source that exists shows that the NSG exists too.
	if n.own != nil || n.lookup != nil || len(oldRules(n.standalone)) > 0 {
		return
	}
	for _, block := range byBlock(n.standalone, func(r *ruleResource) bool { return intendedNSG(n.in, r) != nil }) {
		first := block[0]
		intended := intendedNSG(n.in, first)
		message := fmt.Sprintf("%s takes its NSG's name from %s, which is in the resource group %s, but sets "+
			"resource_group_name to %s. The apply fails, unless an NSG of that name exists there too.",
			first.block(), intended.address, intended.shownID().ResourceGroup, n.shownID().ResourceGroup)
		f := wrongResourceGroup.New(message, "Take the resource group from the NSG too.", labels(newRules(block))...)
		if first.Module == intended.own.Module {
			f = f.WithSnippet("resource_group_name = " + localAddress(intended.own.Resource) + ".resource_group_name")
		}
		found.add(first.Address, f)
	}
}

// intendedNSG returns the NSG whose resource a new rule refers to, if the rule sets a different resource group.
func intendedNSG(in *input, r *ruleResource) *nsgPlan {
	id := r.After.Group
	namesakes := lists.Filter(in.index.Referred(in.GroupsOf(r.Address), nsg.ID{Name: id.Name}), (*nsgPlan).remains)
	if slices.ContainsFunc(namesakes, func(n *nsgPlan) bool { return declared.Fits(n.id, id) }) {
		return nil
	}
	return cmp.Or(narrow(namesakes, inModule(r.Module))...)
}

var importReplaces = newKind(check.Kind{
	Code: "import-replaces", Severity: nsg.SeverityError,
	Title: "An import is followed by a replacement",
	Meaning: "The imported id differs from the configuration, if only in case, so the apply destroys what it " +
		"has just imported and creates it again.",
	Advice: "Spell the id as the configuration does.",
})

// checkImports finds resources that the apply imports and then replaces.
func checkImports(n *nsgPlan, found *findings) {
	isReplaced := func(r *ruleResource) bool { return r.Importing && r.before != nil && r.Action.Replaces() }
	for _, block := range byBlock(n.standalone, isReplaced) {
		rules := lists.Map(block, func(r *ruleResource) *rule { return cmp.Or(r.after, r.before) })
		message := fmt.Sprintf("The apply imports %s only to destroy and create each again: %s.",
			phrase.Count(len(rules), "rule"), quote(rules...))
		if paths := block[0].ReplacePaths; len(paths) > 0 {
			message += fmt.Sprintf(" The id differs from the configuration in %s.", phrase.And(paths))
		}
		const hint = "Import the rule that the configuration names, " +
			"or make the configuration name the rule that is imported."
		f := importReplaces.New(message, hint, labels(rules)...)
		keepsName := func(r *ruleResource) bool { return r.after != nil && r.after.key == r.before.key }
		if respelled := lists.Filter(block, keepsName); len(respelled) > 0 {
			f.Hint = "Spell each id as the configuration does, in the same case:"
			f = f.WithSnippet(lists.Map(respelled, func(r *ruleResource) string { return importID(n, r) })...)
		}
		found.add(block[0].Address, f)
	}
	if n.action.Deletes() && n.own.Importing {
		found.add(n.address, importReplaces.New(
			"The apply imports the NSG only to destroy it, with its rules, and create it again.",
			"Make the id, in its case too, and the configuration agree in "+phrase.And(n.own.ReplacePaths)+"."))
	}
}
