package review

import (
	"cmp"
	"fmt"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

const ownNameHint = "Give each rule a name of its own. Neither case nor direction tells names apart."

func nameConflict(message, hint string, rules ...*rule) nsg.Finding {
	return check.NameConflict.New(message, hint, lists.Unique(labels(rules))...)
}

// checkRuleNames finds the names that two rules want at once.
func checkRuleNames(n *nsgPlan, found *findings) {
	named := lists.Filter(n.standalone, func(r *resource) bool { return r.declared() && r.after.key != "" })
	var creators []*resource // of names that no other standalone resource wants
	for _, same := range lists.Partition(named, func(r *resource) string { return r.after.key }) {
		last := same[len(same)-1]
		switch {
		case len(same) > 1:
			addresses := JoinWords(lists.Map(same, (*resource).address))
			message := fmt.Sprintf("%s share the name %q.", addresses, last.after.Name)
			found.add(last.Address, nameConflict(message, ownNameHint, last.after))
		case last.creates():
			creators = append(creators, last)
		}
	}
	for _, same := range lists.Partition(n.sentInline(), func(r *rule) string { return r.key }) {
		if len(same) > 1 && same[0].key != "" {
			message := fmt.Sprintf("%d inline rules share the name %q.", len(same), same[0].Name)
			found.add(n.address(), nameConflict(message, ownNameHint, same[0]))
		}
	}
	checkCreatedNames(n, creators, found)
	checkDeletedNames(n, found)
}

// checkCreatedNames finds the creates that meet a rule of their name, which the provider refuses.
func checkCreatedNames(n *nsgPlan, creators []*resource, found *findings) {
	inline := byName(n.sentInline())
	var blocked []*resource // by a live rule that nothing deletes
	for _, r := range creators {
		creates := fmt.Sprintf("%s creates the rule %q", r.Address, r.after.Name)
		live := n.liveName[r.after.key]
		switch {
		case inline[r.after.key] != nil:
			found.add(r.Address, nameConflict(creates+", which is an inline rule too.", ownNameHint, r.after))
		case n.meetsLiveRule(r):
			blocked = append(blocked, r)
		case live == nil || n.isClearedBefore(r) || n.order.goneBefore(live.owner, r):
		case live.owner.Address == r.Address:
			message := creates + " before it destroys the old rule of that name, so the create fails."
			hint := "Give the replacement a new name and " + n.freePriority(r.after) +
				", or do without create_before_destroy."
			found.add(r.Address, nameConflict(message, hint, r.after))
		default:
			message := creates + " while " + live.owner.Address + " destroys the live rule of that name. " +
				"Nothing makes the create wait, and it fails if the rule is still there."
			found.add(r.Address, adviseMove(nameConflict(message, "", r.after), live.owner, r))
		}
	}
	for _, block := range lists.Partition(blocked, (*resource).block) {
		for _, alike := range lists.Partition(block, n.cureForTakenName) {
			found.add(alike[0].Address, n.takenNames(alike))
		}
	}
}

// meetsLiveRule reports whether r creates a rule under the name of a live rule that nothing deletes.
func (n *nsgPlan) meetsLiveRule(r *resource) bool {
	if !r.creates() || n.unplaced || n.isClearedBefore(r) {
		return false
	}
	live := n.liveName[r.after.key]
	return live != nil && (live.owner == nil || !live.owner.deletes())
}

// cure is the way out for a create that meets a live rule.
type cure int

const (
	importIt cure = iota
	cleanFirst
	renameIt
)

func (n *nsgPlan) cureForTakenName(r *resource) cure {
	live := n.liveName[r.after.key]
	switch {
	case live.owner == r || n.controller(live) != "" || n.lookup != nil && live.owner == nil:
		return renameIt
	case r.Before != nil: // Terraform ignores an import to an address that is in the state
		return cleanFirst
	}
	return importIt
}

// takenNames describes creates that meet live rules, and have one cure.
func (n *nsgPlan) takenNames(alike []*resource) nsg.Finding {
	rules := newRules(alike)
	message := "A create fails if its name is taken, and the NSG already has " + quoteRules(rules...) + "."
	switch n.cureForTakenName(alike[0]) {
	case importIt:
		const hint = "To take over the live rules, add:"
		return nameConflict(message, hint, rules...).WithSnippet(lists.Map(alike, n.importBlock)...)
	case cleanFirst:
		const hint = "An import cannot help a resource that is in the state. Undo this change, delete the live " +
			"rules with this command, and then make the change again:"
		return n.adviseDeleting(nameConflict(message, hint, rules...), rules)
	}
	return nameConflict(message, ownNameHint, rules...)
}

// checkDeletedNames finds the deletions that take the rule of a resource that stays.
func checkDeletedNames(n *nsgPlan, found *findings) {
	keptRules := byName(newRules(lists.Filter(n.standalone, (*resource).keeps)))
	for _, r := range n.deleters() {
		kept := keptRules[r.before.key]
		if kept == nil {
			continue
		}
		message := fmt.Sprintf("Destroying %s deletes %q, which is also the rule of %s.",
			r.title(), kept.Name, kept.owner.Address)
		f := nameConflict(message, "Apply twice: the second apply creates the rule again.", kept)
		if r.Deposed == "" {
			f = n.in.adviseRelease(f, r)
		}
		found.add(r.Address, f)
	}
}

// checkNSGName finds an NSG that is created while another of its id is live.
func checkNSGName(n *nsgPlan, found *findings) {
	address := n.address()
	switch {
	case n.namesake != nil:
		message := fmt.Sprintf("%s creates an NSG that %s has today. The create fails while that NSG is there, "+
			"and destroying it deletes its rules.", address, n.namesake.address())
		f := nameConflict(message, "If it is the same NSG, add:")
		found.add(address, f.WithSnippet(movedBlock(n.namesake.address(), address)))
	case n.twin != nil:
		message := address + " has the name and the resource group of " + n.twin.address() + ", so a create fails"
		if n.id.Subscription == "" || n.twin.id.Subscription == "" {
			message += " unless their subscriptions differ, which the plan does not show."
			found.add(address, notChecked.New(message, ""))
		} else {
			found.add(address, nameConflict(message+".", "Give one of them another name."))
		}
	case n.action().Creates() && n.existed() && n.action() != terraform.DeleteThenCreate:
		message := address + " creates the NSG again while the old NSG is there, so the create fails."
		found.add(address, nameConflict(message, "Give the replacement a new name."))
	}
}

var wrongResourceGroup = kind(check.Kind{
	Code: "wrong-resource-group", Severity: nsg.SeverityWarning,
	Title: "A rule names another resource group than its NSG has",
	Meaning: "A new rule takes its NSG's name from a resource in one resource group, and sets " +
		"`resource_group_name` to another. The apply fails, unless an NSG of that name exists there too.",
	Advice: "Take `resource_group_name` from the NSG's resource as well.",
})

// checkResourceGroup finds new rules that miss the NSG which they refer to by their resource group alone.
func checkResourceGroup(n *nsgPlan, found *findings) {
	misdirected := lists.Filter(n.standalone, func(r *resource) bool { return r.intended != nil })
	// A rule or a data source that exists shows that the NSG does.
	if n.own != nil || n.lookup != nil || len(oldRules(n.standalone)) > 0 {
		return
	}
	for _, block := range lists.Partition(misdirected, (*resource).block) {
		first := block[0]
		message := fmt.Sprintf("%s takes its NSG's name from %s, which is in the resource group %s, but sets "+
			"resource_group_name to %s. The apply fails, unless an NSG of that name exists there too.",
			first.block(), first.intended.address(), first.intended.shownID().ResourceGroup, n.shownID().ResourceGroup)
		f := wrongResourceGroup.New(message, "Take the resource group from the NSG too.", labels(newRules(block))...)
		if first.Module == first.intended.own.Module {
			resource := localAddress(first.intended.own.Resource)
			f = f.WithSnippet("resource_group_name = " + resource + ".resource_group_name")
		}
		found.add(first.Address, f)
	}
}

var importReplaces = kind(check.Kind{
	Code: "import-replaces", Severity: nsg.SeverityError,
	Title: "An import is followed by a replacement",
	Meaning: "The imported id differs from the configuration, if only in case, so the apply destroys what it " +
		"has just imported and creates it again.",
	Advice: "Spell the id as the configuration does.",
})

// checkImports finds the imports that Terraform follows with a replacement.
func checkImports(n *nsgPlan, found *findings) {
	replaced := lists.Filter(n.standalone, func(r *resource) bool {
		return r.Importing && r.before != nil && r.Action.Replaces()
	})
	for _, block := range lists.Partition(replaced, (*resource).block) {
		rules := lists.Map(block, func(r *resource) *rule { return cmp.Or(r.after, r.before) })
		message := fmt.Sprintf("The apply imports %s only to destroy and create each again: %s.",
			count(len(rules), "rule"), quoteRules(rules...))
		if paths := block[0].ReplacePaths; len(paths) > 0 {
			message += fmt.Sprintf(" The id differs from the configuration in %s.", JoinWords(paths))
		}
		const hint = "Import the rule that the configuration names, " +
			"or make the configuration name the rule that is imported."
		f := importReplaces.New(message, hint, labels(rules)...)
		respelled := lists.Filter(block, func(r *resource) bool { return r.declared() && r.after.key == r.before.key })
		if len(respelled) > 0 {
			f.Hint = "Spell each id as the configuration does, in the same case:"
			f = f.WithSnippet(lists.Map(respelled, n.importID)...)
		}
		found.add(block[0].Address, f)
	}
	if n.own != nil && n.own.Importing && n.action().Deletes() {
		found.add(n.address(), importReplaces.New(
			"The apply imports the NSG only to destroy it, with its rules, and create it again.",
			"Make the id, in its case too, and the configuration agree in "+JoinWords(n.own.ReplacePaths)+"."))
	}
}
