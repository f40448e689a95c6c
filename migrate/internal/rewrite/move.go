package rewrite

import (
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// nsgResource is the block of an NSG, which is edited once however often its module is called.
type nsgResource struct {
	*tfconfig.Resource
	// uses holds the block's resource in each call of its module. Throughout the package, a "use" is such a resource.
	uses []*tfconfig.Resource
	// instances is a reference to the value of the block's count or for_each. See [editor.shareInstances].
	instances string
}

func findNSGs(config *tfconfig.Config) (nsgs []*nsgResource) {
	isNSG := func(r *tfconfig.Resource) bool { return r.Kind() == tfconfig.KindGroup }
	text := func(r *tfconfig.Resource) *tfconfig.Part { return &r.Parts[0] } // shared by all calls of a module
	for _, uses := range lists.Partition(lists.Filter(slices.Collect(config.Resources()), isNSG), text) {
		nsgs = append(nsgs, &nsgResource{Resource: uses[0], uses: uses})
	}
	return nsgs
}

// reference returns the NSG's address within its own module.
func (g *nsgResource) reference() string { return g.Type + "." + g.Name }

// hasInline reports whether there are inline rules to move. An empty dynamic block counts, because it would
// delete the standalone rules once it has elements.
func hasInline(use *tfconfig.Resource) bool {
	in := use.Inline()
	return in.Present() || in.EmptyDynamic > 0 && !in.Ignored
}

// givesRules reports whether the NSG may have an instance with inline rules in some Terraform run.
func givesRules(use *tfconfig.Resource) bool { return use.Inline().Present() && !use.Disabled() }

// move replaces an NSG's inline rules with resources.
func (w *rewriter) move(g *nsgResource, in inlineRules) {
	f := w.folder(g.Module)
	part := g.Parts[0]
	var blocks, addresses []string
	if len(in.rules) > 0 && g.Repeated() {
		blocks = w.shareInstances(g)
	}
	for _, r := range in.rules {
		if r.copyOf != nil {
			w.dropCopy(g, r)
			continue
		}
		standalone := g.resourceFor(r, f)
		blocks = append(blocks, standalone.text)
		addresses = append(addresses, standalone.address())
		w.addImports(g, standalone)
	}
	w.edit(part.File, in.removals...)
	w.edit(part.File, w.source(part.File).insertAfter(part.Syntax, blocks))

	for _, use := range g.uses {
		done := w.record(use)
		for _, address := range addresses {
			done.Resources = append(done.Resources, tfconfig.JoinAddress(use.Module.Address, address))
		}
		routes, _ := w.routes(use.Module)
		for _, route := range routes {
			done.Instances = append(done.Instances, route.address(g.reference()))
		}
	}
	w.noteSharing(g)
	w.noteDifferences(g, in)
}

// shareInstances makes the NSG and its rules share one count or for_each value. With separate copies, an
// instance that is later added to the NSG would get no rules. So any expression but a plain reference moves to a
// new local.
func (w editor) shareInstances(g *nsgResource) (newBlocks []string) {
	repeat := g.Repetition()
	text := textOf(g.Module, repeat)
	if tfconfig.AsReference(repeat) != nil {
		g.instances = text
		return nil
	}
	suffix := "instances"
	if g.Attr("count") != nil {
		suffix = "count"
	}
	name := w.folder(g.Module).localName(label(g.Name, suffix))
	g.instances = "local." + name
	w.edit(g.Parts[0].File, replaceExpr(repeat, g.instances))
	return []string{block("locals", name+" = "+text)}
}

// noteSharing reports the other module calls and root modules that the edit also affects.
func (w *rewriter) noteSharing(g *nsgResource) {
	at := positionOf(&g.Block)
	if others := slices.DeleteFunc(lists.Map(g.uses, (*tfconfig.Resource).Address), w.isTargeted); len(others) > 0 {
		message := "The same block declares " + strings.Join(others, ", ") + ", which is rewritten and imported too."
		w.report(at, sharedModule.As(nsg.SeverityNote, message, ""))
	}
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

// noteDifferences reports how standalone rules will behave differently, naming the first module call affected.
func (w *rewriter) noteDifferences(g *nsgResource, in inlineRules) {
	for _, use := range g.uses {
		if secret := describeSecret(use, in.rules); secret != "" {
			w.report(positionOf(&g.Block), sensitiveField.New("A rule of "+use.Address()+" "+secret+".",
				`The first plan counts the NSG and that rule as "to change", with "The value is unchanged". `+
					"That writes nothing to Azure."))
			break
		}
	}
	for _, use := range g.uses {
		isByPosition := func(r *inlineRule) bool { return r.loop != nil && r.origin(use, "priority").ByPosition }
		if i := slices.IndexFunc(in.rules, isByPosition); i >= 0 {
			w.report(in.rules[i].at, priorityByPosition.New(
				"The priorities of "+use.Address()+" follow a list's order. Standalone rules are written one by one, "+
					"so an apply that renumbers them can fail halfway, with SecurityRuleConflict.",
				priorityByPosition.Advice))
			break
		}
	}
	if len(in.rules) == 0 {
		w.report(positionOf(&g.Block), noLongerEmptied.New(
			g.Address()+" loses `security_rule = []`, so an apply no longer deletes rules that others add.",
			"A scheduled audit of this folder reports such rules."))
	}
}
