package rewrite

import (
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// handle is how the root module refers to one live group. Its texts are HCL.
type handle struct {
	name, resourceGroup groupName
	// id is empty if no output has it.
	id string
	// provider is empty for the default one, and dependsOn if name refers to the group.
	provider, dependsOn string
	// condition holds only where the block stands for this group. It is empty if
	// it always does. It never uses the id, which a new workspace does not know when it plans.
	condition string
	// isVague is set if the condition may hold for another group too.
	isVague bool
	// label is what the rules' labels start with.
	label string
}

// groupName is a group's name or its resource group's.
type groupName struct {
	live string
	// value is an output if one has it, or else an expression of the call's arguments, or else a literal.
	value    string
	isOutput bool
	// isTestable is set if value varies with the group, and a count may use it.
	isTestable bool
	isConstant bool
	// variables are those of the root module that it is made from.
	variables []string
}

// inID returns the name as text for within an import's id, which may not be sensitive.
func (n groupName) inID() string {
	if n.isTestable {
		return interpolate(parse(n.value), n.value)
	}
	return withinQuotes(n.live)
}

func (w *rewriter) handleOf(a Adoption, use *tfconfig.Resource) (handle, *refusal) {
	if use.Type != tfconfig.GroupType {
		return handle{}, &refusal{
			why:   "it is an azapi resource",
			steps: "Declare and import each rule by hand, as an azapi resource of its own.",
		}
	}
	path := pathTo(use, a.Address)
	provider, ok := path.provider()
	if !ok {
		return handle{}, &refusal{
			why:   "the root module cannot name the provider that the group is made with",
			steps: "Configure the provider in the root module, pass it with providers = { ... }, and run this again.",
		}
	}
	outputs := path.outputs()
	h := handle{
		name:          path.groupName("name", a.Group.Name, outputs),
		resourceGroup: path.groupName("resource_group_name", a.Group.ResourceGroup, outputs),
		id:            outputs["id"],
		provider:      provider,
		label:         path[0].label(),
	}
	if path.isRenamed("name", a.Group.Name) || path.isRenamed("resource_group_name", a.Group.ResourceGroup) {
		return handle{}, &refusal{
			why:   "the state has it as " + a.Group.ResourceGroup + "/" + a.Group.Name + ", and the HCL names another",
			steps: "Check that this is the folder's own state. If so, apply first, and run this again.",
		}
	}
	if !h.name.isOutput {
		h.dependsOn = "[" + path[0].reference + "]"
	}

	var tests []string
	for _, n := range []groupName{h.resourceGroup, h.name} {
		switch {
		case n.isConstant:
		case n.isTestable:
			tests = append(tests, operand(parse(n.value), n.value)+" == "+quote(n.live))
		default:
			tests, h.isVague = append(tests, w.variableTests(n)...), true
		}
	}
	// Someone who applies constant names in a workspace of their own has several subscriptions.
	usesWorkspaces := a.HasNamesake || len(tests) == 0 && w.workspace != "default"
	if h.isVague || usesWorkspaces {
		tests = append(tests, "terraform.workspace == "+quote(w.workspace))
	}
	h.condition = path.ifPresent(strings.Join(slices.Compact(tests), " && "))
	return h, nil
}

// variableTests pins the root variables that a name is made from. The apply may
// have had other values than we see, so only those count that the live name bears out.
func (w *rewriter) variableTests(n groupName) (tests []string) {
	for _, name := range n.variables {
		if value, _ := asString(w.run.Variable(name)); value != "" && strings.Contains(n.live, value) {
			tests = append(tests, "var."+name+" == "+quote(value))
		}
	}
	return tests
}
