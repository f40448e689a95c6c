package review

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
)

const ownNameHint = "Give each rule a name of its own. Neither case nor direction tells names apart."

// checkNames finds the names that two rules want at once.
func (g *group) checkNames() {
	declared := filter(g.standalone, func(r *resource) bool { return r.declared() && r.after.key != "" })
	var creators []*resource // of names that no other standalone resource wants
	for _, same := range partition(declared, func(r *resource) string { return r.after.key }) {
		last := same[len(same)-1]
		switch {
		case len(same) > 1:
			message := fmt.Sprintf("%s share the name %s.", list(each(same, (*resource).address)), last.after.label())
			g.nameConflict(last.Address, message, ownNameHint, last.after)
		case last.creates():
			creators = append(creators, last)
		}
	}
	g.checkInlineNames()
	g.checkCreatedNames(creators)
	g.checkDeletedNames()
}

func (g *group) nameConflict(address, message, hint string, rules ...*rule) {
	g.report(address, check.NameConflict.New(message, hint, slices.Compact(labels(rules))...))
}

func (g *group) checkInlineNames() {
	for _, same := range partition(g.sentInline(), func(r *rule) string { return r.key }) {
		if len(same) > 1 && same[0].key != "" {
			message := fmt.Sprintf("%d inline rules share the name %s.", len(same), same[0].label())
			g.nameConflict(g.address(), message, ownNameHint, same[0])
		}
	}
}

// checkCreatedNames finds the creates that meet a rule of their name, which the provider refuses.
func (g *group) checkCreatedNames(creators []*resource) {
	inline := byName(g.sentInline())
	var blocked []*resource // by a live rule that nothing deletes
	for _, r := range creators {
		name, live := r.after.label(), g.liveName[r.after.key]
		var message, hint string
		switch {
		case inline[r.after.key] != nil:
			message, hint = fmt.Sprintf("%s creates %s, which is an inline rule too.", r.Address, name), ownNameHint
		case g.meetsLiveRule(r):
			blocked = append(blocked, r)
		case live == nil || g.clearedBefore(r) || g.order.goneBefore(live.owner, r):
		case live.owner.Address == r.Address:
			message = fmt.Sprintf("%s creates %s before it destroys the old rule of that name, so the create fails.",
				r.Address, name)
			hint = "Give the replacement a new name and " + g.freePriority(r.after) +
				", or do without create_before_destroy."
		default:
			message = fmt.Sprintf("%s creates %s while %s destroys the live rule of that name. "+
				"Nothing makes the create wait, and it fails if the rule is still there.",
				r.Address, name, live.owner.Address)
			hint = moveHint(live.owner, r)
		}
		if message != "" {
			g.nameConflict(r.Address, message, hint, r.after)
		}
	}
	for _, block := range partition(blocked, (*resource).block) {
		for _, alike := range partition(block, g.cureForTakenName) {
			rules := newRules(alike)
			message := "A create fails if its name is taken, and the group already has " + list(labels(rules)) + "."
			g.nameConflict(alike[0].Address, message, g.takenNameHint(alike), rules...)
		}
	}
}

// meetsLiveRule reports whether r creates a rule under the name of a live one that nothing deletes.
func (g *group) meetsLiveRule(r *resource) bool {
	if !r.creates() || g.unplaced || g.clearedBefore(r) {
		return false
	}
	live := g.liveName[r.after.key]
	return live != nil && (live.owner == nil || !live.owner.deletes())
}

// cure is the way out for a create that meets a live rule.
type cure int

const (
	importIt cure = iota
	cleanFirst
	renameIt
)

func (g *group) cureForTakenName(r *resource) cure {
	switch live := g.liveName[r.after.key]; {
	case live.owner == r || g.controller(live) != "":
		return renameIt
	case r.Before != nil: // Terraform ignores an import to an address that is in the state
		return cleanFirst
	}
	return importIt
}

func (g *group) takenNameHint(alike []*resource) string {
	switch g.cureForTakenName(alike[0]) {
	case importIt:
		return "To take over what is live, add:\n" + strings.Join(each(alike, g.importBlock), "\n")
	case cleanFirst:
		return "An import cannot help a resource that is in the state. Undo this change, delete what is live, " +
			"and then make the change again:" + code(g.cleanCommand(labels(newRules(alike))...))
	}
	return ownNameHint
}

// checkGroupName finds a group that is created while another of its id is live.
func (g *group) checkGroupName() {
	switch action := g.action(); {
	case g.namesake != nil:
		message := fmt.Sprintf("%s creates a group that %s has today. The create fails while that is there, "+
			"and destroying it deletes its rules.", g.address(), g.namesake.address())
		hint := "If it is the same group, add:\n" + movedBlock(g.namesake.address(), g.address())
		g.nameConflict(g.address(), message, hint)
	case g.twin != nil:
		message := fmt.Sprintf("%s has the name and the resource group of %s, so a create fails", g.address(),
			g.twin.address())
		if g.id.Subscription == "" || g.twin.id.Subscription == "" {
			message += " unless their subscriptions differ, which the plan does not show."
			g.report(g.address(), check.NotChecked.New(message, ""))
		} else {
			g.nameConflict(g.address(), message+".", "Give one of them another name.")
		}
	case action.Creates() && g.existed() && action != terraform.DeleteThenCreate:
		message := g.address() + " creates the group again while the old one is there, so the create fails."
		g.nameConflict(g.address(), message, "Give the replacement a new name.")
	}
}

// checkDeletedNames finds the deletions that take the rule of a resource that stays.
func (g *group) checkDeletedNames() {
	keptRules := byName(newRules(filter(g.standalone, (*resource).keeps)))
	for _, r := range g.deleters() {
		kept := keptRules[r.before.key]
		if kept == nil {
			continue
		}
		message := fmt.Sprintf("Destroying %s deletes %s, which is also the rule of %s.",
			r.title(), kept.label(), kept.owner.Address)
		hint := g.releaseHint(r)
		if r.Deposed != "" {
			hint = "Apply twice: the second apply creates the rule again."
		}
		g.nameConflict(r.Address, message, hint, kept)
	}
}

// checkImports finds the imports that Terraform follows with a replacement.
func (g *group) checkImports() {
	replaced := filter(g.standalone, func(r *resource) bool {
		return r.Importing && r.before != nil && r.Action.Replaces()
	})
	for _, block := range partition(replaced, (*resource).block) {
		names := each(block, func(r *resource) string { return cmp.Or(r.after, r.before).label() })
		message := fmt.Sprintf("The apply imports %s only to destroy and create each again: %s.",
			count(len(names), "rule"), list(names))
		if paths := block[0].ReplacePaths; len(paths) > 0 {
			message += fmt.Sprintf(" The id differs from the configuration in %s.", list(paths))
		}
		hint := "Import the rule that the configuration names, " +
			"or make the configuration name the rule that is imported."
		respelled := filter(block, func(r *resource) bool { return r.declared() && r.after.key == r.before.key })
		if len(respelled) > 0 {
			hint = "Spell each id as the configuration does, in the same case:" + code(each(respelled, g.importID)...)
		}
		g.report(block[0].Address, check.ImportReplaces.New(message, hint, names...))
	}
	if g.own != nil && g.own.Importing && g.action().Deletes() {
		g.report(g.address(), check.ImportReplaces.New(
			"The apply imports the group only to destroy it, with its rules, and create it again.",
			"Make the id, in its case too, and the configuration agree in "+list(g.own.ReplacePaths)+"."))
	}
}
