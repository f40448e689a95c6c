package rewrite

import (
	"maps"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// Only the root module may have import blocks, and no id in them is a literal:
// in a second workspace that would import the first one's rule and destroy it.
// So a called module exports its rules' ids as outputs, and the modules above
// pass them on. Each instance of a module is named by a constant key, since a
// reference to all of them depends on the very resources to import: a cycle.

// ImportFile holds a folder's import blocks, or the outputs that they read.
const ImportFile = "nsgtidy_imports.tf"

const (
	exportPrefix = "nsgtidy_import_" // followed by the resource's label
	relayPrefix  = "nsgtidy_relay"
)

func existingImports(root *tfconfig.Module) map[string]bool {
	imported := map[string]bool{}
	for file, b := range topLevelBlocks(root, "import") {
		if to := b.Body.Attributes["to"]; to != nil {
			imported[copyExpr(file.Text, to.Expr)] = true
		}
	}
	return imported
}

func (w *rewriter) addImports(g *group, r resource) {
	switch {
	case g.Module.Call != nil:
		w.folder(g.Module).addOutput(exportPrefix+r.label, r.ids)
		for _, use := range g.uses {
			routes, _ := w.instances.routes(use.Module)
			for _, route := range routes {
				w.importExport(route, r)
			}
		}
	case r.forEach != "":
		w.addImport(r.forEach, r.address()+"[each.key]", r.id)
	case r.keyed:
		w.addImport(r.ids, r.address()+"[each.key]", "each.value")
	default:
		w.addImport("", r.address(), r.ids)
	}
}

// addImport writes an import block. forEach may be empty.
func (w *rewriter) addImport(forEach, to, id string) {
	w.imported[to] = true
	w.folder(w.config.Root).add(ImportFile, block("import", assignment("for_each", forEach), "to = "+to+"\nid = "+id))
}

// importExport imports a called module's resource in one instance of it, unless that is done.
func (w *rewriter) importExport(route route, r resource) {
	to := route.address(r.address())
	if r.keyed {
		to += "[each.key]"
	}
	if w.imported[to] {
		return
	}
	output, relayName, isCollection := exportPrefix+r.label, r.label, r.keyed
	var ids string
	for i, h := range slices.Backward(route) {
		ids = h.String() + "." + output
		// An instance that a workspace lacks has nothing to import.
		if h.key != "" && isCollection {
			ids = "try(" + ids + ", {})"
		} else if h.key != "" {
			ids, isCollection = "try(["+ids+"], [])", true
		}
		if i > 0 {
			relayName = h.call.Name + " " + h.key + " " + relayName
			output = w.folder(h.call.Parent).relay(label(relayPrefix, relayName), ids)
		}
	}
	if isCollection {
		w.addImport(ids, to, "each.value")
	} else {
		w.addImport("", to, ids)
	}
}

// importEarlierExports serves a root module whose shared modules were rewritten
// from another one, and instances that an earlier run did not know of.
func (w *rewriter) importEarlierExports() {
	served := map[string]bool{}
	for to := range w.imported {
		served[tfconfig.StripKeys(to)] = true
	}
	for _, m := range w.config.Modules[1:] {
		for _, r := range w.earlierExports(m) {
			routes, open := w.instances.routes(m)
			if open != nil && !served[r.Address()] {
				w.report(positionOf(&open.Block), check.NotImported.New(
					"No import is written for "+r.Address()+", as the instances of "+open.Address()+" are not known.",
					w.instances.stepsToName(open)))
			}
			for _, route := range routes {
				w.importExport(route, resource{label: r.Name, keyed: r.Repeated()})
			}
		}
	}
}

// earlierExports returns the rule resources of the targeted groups whose ids a local module exports.
func (w *rewriter) earlierExports(m *tfconfig.Module) (rules []*tfconfig.Resource) {
	if m.Installed {
		return nil
	}
	isTargeted := func(g *tfconfig.Resource) bool { return w.targets.cover(g.Address()) }
	for _, output := range slices.Sorted(maps.Keys(m.Outputs)) {
		name, isExport := strings.CutPrefix(output, exportPrefix)
		r := findResource(m, tfconfig.RuleType, name)
		if isExport && r != nil && slices.ContainsFunc(r.Groups(), isTargeted) {
			rules = append(rules, r)
		}
	}
	return rules
}
