package rewrite

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

func (w *rewriter) report(at position, f nsg.Finding) {
	f.File = at.file
	f.Line = at.line
	w.Findings = append(w.Findings, f)
}

func (w *rewriter) refuse(g *nsgResource, refused *refusal) {
	message := cmp.Or(refused.use, g.Resource).Address() + " cannot be rewritten: " + refused.why + "."
	w.report(cmp.Or(refused.at, positionOf(&g.Block)), check.CannotRewrite.Refusal(message, refused.steps))
}

// noteMoved says what is different once a group's rules are standalone.
func (w *rewriter) noteMoved(g *nsgResource, in inlineRules) {
	w.noteOtherCalls(g)
	w.noteOtherRoots(g)
	w.noteSecrets(g, in.rules)
	w.notePriorities(g, in.rules)
	if in.emptyList {
		w.report(positionOf(&g.Block), check.NoLongerEmptied.New(
			g.Address()+" loses `security_rule = []`, so an apply no longer deletes rules that others add.",
			"A scheduled audit of this folder reports such rules."))
	}
}

func (w *rewriter) noteOtherCalls(g *nsgResource) {
	var others []string
	for _, use := range g.uses {
		if !w.targets.cover(use.Address()) {
			others = append(others, use.Address())
		}
	}
	if len(others) > 0 {
		message := "The same block declares " + strings.Join(others, ", ") + ", which is rewritten and imported too."
		w.report(positionOf(&g.Block), check.SharedModule.As(nsg.SeverityNote, message, ""))
	}
}

func (w *rewriter) noteOtherRoots(g *nsgResource) {
	at := positionOf(&g.Block)
	if paths.IsUnder(realPath(w.config.Root.Dir), realPath(at.file)) {
		return
	}
	hint := "Run `nsgtidy migrate --write` in each of them before its next apply, " +
		"and keep the module's " + ImportFile + " until all have applied."
	if g.Module.Call == nil {
		hint = "Copy the group's import blocks to each of them before its next apply."
	}
	w.report(at, check.SharedModule.New(g.Address()+" is in a file outside the root module's folder. "+
		"Other root modules that use it get the new resources without the imports.", hint))
}

// noteSecrets warns that a mark of sensitivity moves from the group to the rule,
// while the value stays in the group's mirror.
func (w *rewriter) noteSecrets(g *nsgResource, rules []*inlineRule) {
	for _, use := range g.uses {
		for _, r := range rules {
			from := r.origin(use, fieldNames...).Sensitive
			if from == "" {
				continue
			}
			w.report(positionOf(&g.Block), check.SensitiveField.New(
				"A rule of "+use.Address()+" has a value from "+from+", which is sensitive. "+
					"The group's security_rule attribute goes on mirroring it but is no longer marked, "+
					"so later plans may print it.",
				`The first plan counts the group and that rule as "to change", with "The value is unchanged". `+
					"That writes nothing to Azure."))
			return
		}
	}
}

func (w *rewriter) notePriorities(g *nsgResource, rules []*inlineRule) {
	for _, use := range g.uses {
		i := slices.IndexFunc(rules, func(r *inlineRule) bool { return r.loop != nil && r.origin(use, "priority").ByPosition })
		if i < 0 {
			continue
		}
		w.report(rules[i].at, check.PriorityByPosition.New(
			"The priorities of "+use.Address()+" follow a list's order. Standalone rules are written one by one, "+
				"so an apply that renumbers them can fail halfway, with SecurityRuleConflict.",
			"Give each element a priority of its own, or change only the end of the list."))
		return
	}
}

func (w *rewriter) noteMissingModules() {
	for _, c := range w.config.Missing {
		if w.targets.cover(c.Address()) {
			w.report(positionOf(&c.Block), check.ModuleNotSeen.New(
				"The HCL of "+c.Address()+" was not found, so any inline rules in it stay as they are.",
				"Run `terraform init`, and then this command again."))
		}
	}
}

func (w *rewriter) noteAssumedInstances() {
	for _, m := range w.config.Modules[1:] {
		keys, isAssumed := w.instances.assumed[m.Call]
		if !isAssumed {
			continue
		}
		w.report(positionOf(&m.Call.Block), check.InstancesAssumed.New(
			"The instances of "+m.Address+" can differ from run to run. "+
				"Those that are known get imports: "+cmp.Or(strings.Join(keys, ", "), "none")+".",
			"If a plan has rules to add, do not apply it. "+w.instances.stepsToName(m.Call)))
	}
}
