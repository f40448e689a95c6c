package review

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/leftbehind"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var leavesOrphans = newKind(check.Kind{
	Code: "leaves-orphans", Severity: nsg.SeverityWarning,
	Title: "New rules duplicate live rules that nothing deletes",
	Meaning: "The plan creates a rule with the same match and access as a live rule that no resource manages, so " +
		"both will exist. Without `--terraform`, this is also reported for the inline rules of a `dynamic` block.",
	Advice: "Run `nsgtidy clean` after the apply.",
})

var staysLive = newKind(check.Kind{
	Code: "stays-live", Severity: nsg.SeverityWarning,
	Title: "Rules that you removed from the code stay in Azure",
	Meaning: "If an NSG has no inline rule left, the provider no longer touches its rules. So removing the last " +
		"inline rule does not delete it. Nor does a move to standalone rules delete a rule that it leaves out. It " +
		"is a warning if the rule was surely inline: Git shows that, or a `dynamic` block or a null `security_rule` " +
		"now gives no rules. Otherwise it is a note, as it is for a rule that was added outside Terraform or stands " +
		"beside older standalone rules.",
	Advice: "Delete the rules with `nsgtidy clean --orphan`. If another configuration owns them, list them " +
		"under `external` in `.nsgtidy.yaml`.",
})

var forgetsRules = newKind(check.Kind{
	Code: "forgets-rules", Severity: nsg.SeverityNote,
	Title: "Rules leave the state and stay live",
	Meaning: "With a `removed` block or `destroy = false`, Terraform stops managing the rules. They stay in Azure, " +
		"and still filter traffic.",
	Advice: "Declare them elsewhere, or delete them with `nsgtidy clean`.",
})

// checkLeftovers finds the live rules that the apply leaves without an owner.
func checkLeftovers(n *nsgPlan, found *findings) {
	if n.enforcesInline() {
		return
	}
	forgotten := lists.Filter(except(n.final, namedIn(newRules(n.standalone))), func(r *rule) bool {
		return r.owner != nil && r == r.owner.before && r.owner.Action.Forgets()
	})
	if len(forgotten) > 0 {
		message := fmt.Sprintf("Terraform forgets %s, and deletes nothing in Azure.", quote(forgotten...))
		found.add(n.address, forgetsRules.New(message, "", labels(forgotten)...))
	}
	unowned := unownedRules(n)
	duplicates := lists.Filter(unowned, func(r *rule) bool { return n.finalOwners[r].SupersededBy != "" })
	i := slices.IndexFunc(duplicates, func(old *rule) bool {
		successor := successorOf(n, old)
		return successor != nil && successor.owner != nil && successor.owner.creates()
	})
	if i < 0 {
		checkEmptiedBlock(n, found)
		return
	}
	message := fmt.Sprintf(
		"The apply leaves %s live that no standalone resource owns: %s. Declared rules duplicate %d of them.",
		phrase.Count(len(unowned), "rule"), quote(unowned...), len(duplicates))
	if !n.verdict.Proven && n.own != nil {
		message += " They are either orphans, or inline rules of a dynamic block, which would be mixed ownership: " +
			"--terraform DIR tells which."
	}
	const hint = "After the apply, delete the orphans with this command. If it leaves a rule that should go too, " +
		"add --duplicates or --orphan NAME."
	f := leavesOrphans.New(message, hint, labels(unowned)...).WithCommand(cleanCommand(n)...)
	found.add(n.addressOf(successorOf(n, duplicates[i])), f)
}

func successorOf(n *nsgPlan, duplicate *rule) *rule {
	return n.finalByName[strings.ToLower(n.finalOwners[duplicate].SupersededBy)]
}

// unownedRules returns the rules after the apply that no resource declares, no keep glob keeps and no controller owns.
func unownedRules(n *nsgPlan) []*rule {
	return lists.Filter(except(n.final, namedIn(newRules(n.standalone))), func(r *rule) bool {
		role := n.finalOwners.role(r)
		return (role == check.RoleLeftover || role == check.RoleUnmanaged) && n.controller(r) == ""
	})
}

// untouchedRules returns the unowned rules that stay live because the NSG's HCL declares no inline rules.
func untouchedRules(n *nsgPlan) []*rule {
	block := n.hcl()
	if block == nil || block.IgnoresRules() || n.own.After == nil || n.verdict.Enforcement != declared.NoInlineRules {
		return nil
	}
	return lists.Filter(unownedRules(n), func(r *rule) bool { return r.owner == nil })
}

// findDroppedRules sets [outcome.dropped] to the [untouchedRules] that were inline before. The evidence is a
// dynamic block or a security_rule argument that yields no rules. If the last static block was removed, only Git
// has evidence.
func findDroppedRules(plans []*nsgPlan, history func([]leftbehind.NSG) []declared.History) {
	var asked []*nsgPlan
	var questions []leftbehind.NSG
	for _, n := range plans {
		switch rules := lists.Filter(untouchedRules(n), n.mayHaveBeenInline); {
		case len(rules) == 0:
		case hasRuleBlock(n):
			n.dropped = rules
		case history != nil:
			named := lists.Map(rules, (*rule).withRealName)
			asked = append(asked, n)
			questions = append(questions, leftbehind.NSG{ID: n.id, Address: n.address, Undeclared: named})
		}
	}
	if len(asked) == 0 {
		return
	}
	for i, answer := range history(questions) {
		asked[i].dropped = lists.Filter(untouchedRules(asked[i]), func(r *rule) bool {
			_, wasInline := answer.LeftBehind[r.key]
			return wasInline
		})
	}
}

// hasRuleBlock reports whether the NSG's HCL has security_rule as a dynamic block or an argument. n.hcl() must exist.
func hasRuleBlock(n *nsgPlan) bool {
	inline := n.hcl().Inline()
	return inline.Dynamic+inline.EmptyDynamic > 0 || n.hcl().Attr("security_rule") != nil
}

// checkEmptiedBlock reports the rules that stay live although the NSG's block declares no inline rules.
func checkEmptiedBlock(n *nsgPlan, found *findings) {
	rules := n.dropped
	severity := nsg.SeverityWarning
	if len(rules) == 0 {
		rules = untouchedRules(n)
		severity = nsg.SeverityNote
	}
	if len(rules) == 0 || n.hadStandalone() && !hasRuleBlock(n) {
		return
	}
	message := fmt.Sprintf("The HCL gives %s no inline rules, so the apply leaves its live rules alone. "+
		"It does not delete %s.", n.address, quote(rules...))
	const steps = "If another configuration owns such a rule, list it under external in .nsgtidy.yaml. " +
		"Otherwise declare it, or delete it after the apply with this command and the plan's --var-file, if any"
	found.add(n.address, adviseDeleting(n, staysLive.As(severity, message, "", labels(rules)...), steps, rules))
}
