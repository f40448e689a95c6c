package review

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// settleEnforcement asks whether the group's resource insists on inline rules.
func (g *group) settleEnforcement() {
	if g.own == nil || g.own.HidesOthers { // such a body lets other rules be, until an update
		return
	}
	// One that is imported or let go may be inline as well.
	staying := byName(oldRules(filter(g.standalone, func(r *resource) bool { return !r.Importing && r.declared() })))
	g.verdict = g.in.enforcements.Of(g.own, func(name string) bool {
		return staying[strings.ToLower(name)] != nil || names.Controller(name) != ""
	})
}

func (g *group) enforcesInline() bool { return g.verdict.Enforcement == declared.Enforced }

func (g *group) checkMixedOwnership() {
	standalone := newRules(g.standalone)
	if !g.enforcesInline() || len(standalone) == 0 {
		return
	}
	message := fmt.Sprintf("%s sets security_rule, and the group also has %s. They undo each other at every apply.",
		g.address(), count(len(standalone), "standalone rule"))
	hint := "Run `nsgtidy migrate` to make every rule standalone."
	switch {
	case !g.verdict.Proven:
		hint += " If security_rule is under ignore_changes, which plan JSON does not show, pass --terraform DIR."
	case g.verdict.MayBeEmpty:
		// The mirror reads the same whether the block gives its rules or gives none.
		hint += "\nIf its dynamic block is empty in this run, nothing is undone, but nobody owns " +
			list(labels(g.inline)) + " any more: remove the block, and run `" + g.auditCommand() + "`."
	}
	g.report(g.address(), check.MixedOwnership.New(message, hint, labels(standalone)...))
}

// checkMovesInline finds the rules that go from a resource of their own into the group's block. The group has them
// already, so its plan shows no change, while the old resource's destruction deletes them.
func (g *group) checkMovesInline() {
	for _, block := range partition(g.movedInline(), (*resource).block) {
		names := labels(oldRules(block))
		message := fmt.Sprintf("Destroying %s deletes %s, which %s now declares inline.",
			block[0].block(), list(names), g.address())
		if g.overwrites {
			message += " The group's update brings that back only if it comes afterwards."
		} else {
			message += " Nothing brings that back before the next apply."
		}
		g.report(block[0].Address, check.DeletesInlineRule.New(message, g.releaseHint(block...), names...))
	}
}

func (g *group) movedInline() []*resource {
	if !g.enforcesInline() {
		return nil
	}
	inline, standalone := byName(g.inline), byName(newRules(g.standalone))
	return filter(g.deleters(), func(r *resource) bool { return inline[r.key()] != nil && standalone[r.key()] == nil })
}

// checkWipes finds the rules that the group's own resource takes from others.
func (g *group) checkWipes() {
	unnamed := func(r *rule) bool { return r.key == "" }
	if !g.overwrites || g.inlineUnknown || slices.ContainsFunc(g.inline, unnamed) {
		return
	}
	kept := byName(oldRules(filter(g.standalone, (*resource).keeps)))
	owner := func(r *rule) string {
		switch {
		case kept[r.key] != nil:
			return "standalone resources"
		case r.owner == nil && g.remains() && g.finalName[r.key] == nil:
			return g.controller(r)
		}
		return ""
	}
	wiped := filter(notNamedLike(g.live, g.inline), func(r *rule) bool { return owner(r) != "" })
	if len(wiped) == 0 {
		return
	}
	whose := each(partition(wiped, owner), func(rules []*rule) string {
		return fmt.Sprintf("%s of %s (%s)", count(len(rules), "rule"), owner(rules[0]), list(labels(rules)))
	})
	verb, hint := g.wipeCause()
	message := fmt.Sprintf("%s %s deletes %s.", verb, g.address(), list(whose))
	if g.remains() {
		if effects := g.ownTransition().lost(wiped); len(effects) > 0 {
			message += " That " + sentence(effects) + "."
		}
	}
	g.report(g.address(), check.WipesRules.New(message, hint, labels(wiped)...))
}

const mergeHint = "azapi sends the whole body on any update. To keep the live rules, add:\n" +
	`  ignore_body_changes = ["properties.securityRules"]`

func (g *group) wipeCause() (verb, hint string) {
	switch {
	case !g.remains():
		return "Destroying", "Keep the group, or remove the resources of its rules in the same change."
	case g.action().Replaces():
		return "Replacing", "Avoid the replacement, or add `replace_triggered_by = [" + localBlock(g.own.Resource) +
			".id]` to the lifecycle of each standalone rule."
	case g.own.Type == tfconfig.AzAPIType:
		return "Updating", mergeHint
	case len(g.inline) == 0:
		return "Updating", "Leave security_rule out: an empty list means that the group must have no rules at all."
	}
	return "Updating", "Inline rules are the group's whole set. Run `nsgtidy migrate` to make them standalone."
}
