package rewrite

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// report adds a finding, unless the same has been said already.
func (r *Result) report(at position, f nsg.Finding) {
	f.File = at.file
	f.Line = at.line
	isSame := func(other nsg.Finding) bool { return other.Message == f.Message && other.Line == f.Line }
	if !slices.ContainsFunc(r.Findings, isSame) {
		r.Findings = append(r.Findings, f)
	}
}

func (w *rewriter) refuse(g *nsgResource, refused *refusal) {
	address := cmp.Or(refused.use, g.Resource).Address()
	finding := CannotRewrite.Refusal(address+" cannot be rewritten: "+refused.why+".", refused.steps)
	finding.Subject = address
	w.report(cmp.Or(refused.at, positionOf(&g.Block)), finding)
}

// noteMoved says what is different once an NSG's rules are standalone.
func (w *rewriter) noteMoved(g *nsgResource, in inlineRules) {
	w.noteOtherCalls(g)
	w.noteOtherRoots(g)
	w.noteSecrets(g, in.rules)
	w.notePriorities(g, in.rules)
	if in.emptyList {
		w.report(positionOf(&g.Block), noLongerEmptied.New(
			g.Address()+" loses `security_rule = []`, so an apply no longer deletes rules that others add.",
			"A scheduled audit of this folder reports such rules."))
	}
}

func (w *rewriter) noteOtherCalls(g *nsgResource) {
	var others []string
	for _, use := range g.uses {
		if !w.isTargeted(use.Address()) {
			others = append(others, use.Address())
		}
	}
	if len(others) > 0 {
		message := "The same block declares " + strings.Join(others, ", ") + ", which is rewritten and imported too."
		w.report(positionOf(&g.Block), sharedModule.As(nsg.SeverityNote, message, ""))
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
		hint = "Copy the NSG's import blocks to each of them before its next apply."
	}
	finding := sharedModule.New(g.Address()+" is in a file outside the root module's folder. "+
		"Other root modules that use the file get the new resources without the imports.", hint)
	finding.Subject = g.Address()
	w.report(at, finding)
}

// noteSecrets says what follows from [Options.AllowSensitive].
func (w *rewriter) noteSecrets(g *nsgResource, rules []*inlineRule) {
	for _, use := range g.uses {
		if source := sensitiveSource(use, rules); source != "" {
			w.report(positionOf(&g.Block), sensitiveField.New(
				"A rule of "+use.Address()+" has a value from "+source+", which is sensitive. "+
					"The NSG's security_rule attribute keeps a copy that Terraform does not hide, "+
					"so later plans may print it.",
				`The first plan counts the NSG and that rule as "to change", with "The value is unchanged". `+
					"That writes nothing to Azure."))
			return
		}
	}
}

func (w *rewriter) notePriorities(g *nsgResource, rules []*inlineRule) {
	for _, use := range g.uses {
		i := slices.IndexFunc(rules, func(r *inlineRule) bool {
			return r.loop != nil && r.origin(use, "priority").ByPosition
		})
		if i < 0 {
			continue
		}
		w.report(rules[i].at, priorityByPosition.New(
			"The priorities of "+use.Address()+" follow a list's order. Standalone rules are written one by one, "+
				"so an apply that renumbers them can fail halfway, with SecurityRuleConflict.",
			"Give each element a priority of its own, or change only the end of the list."))
		return
	}
}

// noteMissingModules gives a single warning for the modules that are not installed, since init installs them all.
func (w *rewriter) noteMissingModules() {
	missing := slices.DeleteFunc(slices.Clone(w.config.Missing), func(c *tfconfig.Call) bool {
		return !w.isTargeted(c.Address())
	})
	if len(missing) == 0 {
		return
	}
	modules := missing[0].Address()
	if len(missing) > 1 {
		modules = fmt.Sprintf("%d modules, such as %s,", len(missing), modules)
	}
	w.report(positionOf(&missing[0].Block), moduleNotSeen.New(
		"The code of "+modules+" was not found, so any inline rules there stay as they are.",
		"Run `terraform init`, and then this command again."))
}
