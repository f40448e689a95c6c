package rewrite

import (
	"maps"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// Only the root module may have import blocks. Their ids are never literals, because a second workspace would
// then import the first workspace's rule and destroy it. So a called module exports its rules' ids as outputs,
// and its callers pass the ids up. Each module instance is referred to by a constant key: a reference to all
// instances would depend on the resources to import, which is a cycle.

// ImportFile names the file that holds the root module's import blocks or, in a called module, the outputs they read.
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

// importExport imports a resource in one instance of a called module, unless an import block does so already. It
// adds outputs that pass the ids up through the modules in between.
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

// importEarlierExports adds the missing imports for modules that an earlier run rewrote. That run may have been
// in another root module that shares the modules, or may not have known all their instances.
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

// earlierExports returns a local module's rule resources that belong to a targeted NSG and whose ids it outputs.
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
