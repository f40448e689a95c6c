package rewrite

import (
	"maps"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// Only the root module may have import blocks. No id in them is a literal, because a second workspace would then import
// the first workspace's rule and destroy it. So a called module exports its rules' ids as outputs, and the modules
// above pass the ids on. Each instance of a module is named by a constant key: a reference to all instances would
// depend on the resources to import, which is a cycle.

// ImportFile holds a folder's import blocks, or the outputs that they read.
const ImportFile = "nsgtidy_imports.tf"

const (
	exportPrefix = "nsgtidy_import_" // followed by the resource's label
	relayPrefix  = "nsgtidy_relay"
)

func (w *rewriter) addImports(g *nsgResource, r ruleResource) {
	switch {
	case g.Module.Call != nil:
		w.folder(g.Module).output(ImportFile, exportPrefix+r.label, r.ids)
		for _, use := range g.uses {
			routes, _ := w.routes(use.Module)
			for _, route := range routes {
				w.importExport(route, r)
			}
		}
	case r.forEach != "":
		w.root.addImport(r.forEach, r.address()+"[each.key]", r.id)
	case r.keyed:
		w.root.addImport(r.ids, r.address()+"[each.key]", "each.value")
	default:
		w.root.addImport("", r.address(), r.ids)
	}
}

// addImport writes an import block. forEach may be empty.
func (f *editedFolder) addImport(forEach, to, id string) {
	f.imported[to] = true
	f.add(ImportFile, block("import", assignment("for_each", forEach), "to = "+to+"\nid = "+id))
}

// importExport imports a resource in one instance of a called module, unless an import block does so already.
func (w *rewriter) importExport(route path, r ruleResource) {
	to := route.address(r.address())
	if r.keyed {
		to += "[each.key]"
	}
	if w.root.imported[to] {
		return
	}
	output := exportPrefix + r.label
	relayName := r.label
	isCollection := r.keyed
	var ids string
	for i, call := range slices.Backward(route) {
		ids = call.instance() + "." + output
		// An instance that a workspace lacks has nothing to import.
		if call.isRepeated() && isCollection {
			ids = "try(" + ids + ", {})"
		} else if call.isRepeated() {
			ids = "try([" + ids + "], [])"
			isCollection = true
		}
		if i > 0 {
			relayName = strings.TrimPrefix(call.instance(), "module.") + " " + relayName
			output = w.folder(call.module).output(ImportFile, label(relayPrefix, relayName), ids)
		}
	}
	if isCollection {
		w.root.addImport(ids, to, "each.value")
	} else {
		w.root.addImport("", to, ids)
	}
}

// importEarlierExports adds the imports for modules that an earlier run rewrote: from another root module that shares
// them, or without knowing all their instances.
func (w *rewriter) importEarlierExports() {
	hasImport := map[string]bool{}
	for to := range w.root.imported {
		hasImport[tfconfig.StripKeys(to)] = true
	}
	for _, m := range w.config.Modules[1:] {
		for _, r := range w.earlierExports(m) {
			routes, open := w.routes(m)
			if open != nil && !hasImport[r.Address()] {
				w.report(positionOf(&open.Block), notImported.New(
					"No import is written for the rules in "+open.Address()+", as its instances are not known.",
					w.stepsToName(open)))
			}
			for _, route := range routes {
				w.importExport(route, ruleResource{label: r.Name, keyed: r.Repeated()})
			}
		}
	}
}

// earlierExports returns the rule resources of the targeted NSGs whose ids a local module exports.
func (w *rewriter) earlierExports(m *tfconfig.Module) (rules []*tfconfig.Resource) {
	if m.Installed {
		return nil
	}
	isTargeted := func(g *tfconfig.Resource) bool { return w.isTargeted(g.Address()) }
	for _, output := range slices.Sorted(maps.Keys(m.Outputs)) {
		name, isExport := strings.CutPrefix(output, exportPrefix)
		r := m.Resource(tfconfig.RuleType, name)
		if isExport && r != nil && slices.ContainsFunc(r.Groups(), isTargeted) {
			rules = append(rules, r)
		}
	}
	return rules
}
