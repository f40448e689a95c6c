package review

import (
	"fmt"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
)

// checkOrphans finds the rules that new ones supersede and nothing deletes.
func (g *group) checkOrphans() {
	if g.enforcesInline() {
		return
	}
	unowned := filter(notNamedLike(g.live, newRules(g.standalone)), func(r *rule) bool {
		return g.finalName[r.key] == r && g.controller(r) == ""
	})
	created := filter(g.standalone, func(r *resource) bool { return r.creates() && r.after.key != "" })
	successor := func(old *rule) int {
		return slices.IndexFunc(created, func(r *resource) bool { return r.after.equivalent(old) })
	}
	superseded := filter(unowned, func(old *rule) bool { return successor(old) >= 0 })
	g.noteForgotten(unowned)
	if len(superseded) == 0 {
		return
	}
	message := fmt.Sprintf(
		"The apply leaves %s live that no standalone resource owns: %s. New rules duplicate %d of them.",
		count(len(unowned), "rule"), list(labels(unowned)), len(superseded))
	if !g.verdict.Proven && g.own != nil {
		message += " They are either orphans, or inline rules of a dynamic block, which would be mixed ownership: " +
			"--terraform DIR tells which."
	}
	hint := "After the apply, run:" + code(g.cleanCommand())
	if len(superseded) < len(unowned) {
		hint += "\nIf that leaves a rule that should go too, name it with --orphan."
	}
	g.report(created[successor(superseded[0])].Address, check.LeavesOrphans.New(message, hint, labels(unowned)...))
}

// noteForgotten tells of rules that leave the state and stay in force.
func (g *group) noteForgotten(unowned []*rule) {
	forgotten := filter(unowned, func(r *rule) bool { return r.owner != nil && r.owner.Action.Forgets() })
	if len(forgotten) > 0 {
		message := fmt.Sprintf("Terraform forgets %s, and deletes nothing in Azure.", list(labels(forgotten)))
		g.report(g.address(), check.ForgetsRules.New(message, "", labels(forgotten)...))
	}
}

// checkRestores finds deletions that an update of the group can undo: that
// reads the group and writes all of it back, with no If-Match.
func (g *group) checkRestores() {
	if g.action() != terraform.Update {
		return
	}
	rules := notNamedLike(oldRules(g.deleters()), slices.Concat(g.final, oldRules(g.movedInline())))
	if g.overwrites { // then it cannot restore a rule that it leaves out
		rules = namedLike(rules, g.inline)
	}
	if len(rules) > 0 {
		message := fmt.Sprintf("The apply deletes %s and also updates %s. "+
			"The update writes the whole group back, so it can restore what was deleted.",
			list(labels(rules)), g.address())
		const hint = "Use two applies: one for the rules, and one for the group."
		g.report(g.address(), check.MayRestore.New(message, hint, labels(rules)...))
	}
}
