package rewrite

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// nsgHandle is how the root module refers to one live NSG. Its strings hold HCL source.
type nsgHandle struct {
	name, resourceGroup nameHandle
	// id is empty if no output has it.
	id string
	// provider is empty for the default one. dependsOn is empty if the name or the id refers to the NSG.
	provider, dependsOn string
	// label starts the labels of the rules.
	label string
}

// nameHandle is how the root module refers to the name of an NSG, or of its resource group.
type nameHandle struct {
	live string
	// value is an output if one has the name, or else an expression of the call's arguments, or else a literal.
	value    string
	isOutput bool
	// isTestable is set if value varies with the NSG, and a count may use it.
	isTestable bool
	isConstant bool
	// variables are the root variables that the name is made from.
	variables []string
}

// inID returns the name as a part of an import's id, which may not be sensitive.
func (n nameHandle) inID() string {
	if n.isTestable {
		return interpolate(n.value)
	}
	return withinQuotes(n.live)
}

func handleOf(a Adoption, use *tfconfig.Resource) (nsgHandle, *refusal) {
	if use.Type != tfconfig.GroupType {
		return nsgHandle{}, &refusal{
			why:   "it is an azapi resource",
			steps: "Declare and import each rule by hand, as an azapi resource of its own.",
		}
	}
	path := pathTo(use, a.Address)
	provider, ok := path.provider()
	if !ok {
		return nsgHandle{}, &refusal{
			why:   "the root module cannot name the provider that the NSG is made with",
			steps: "Configure the provider in the root module, pass it with providers = { ... }, and run this again.",
		}
	}
	if isRenamed(use, "name", a.Group.Name) || isRenamed(use, "resource_group_name", a.Group.ResourceGroup) {
		return nsgHandle{}, &refusal{
			why:   "the state has it as " + a.Group.ResourceGroup + "/" + a.Group.Name + ", but its code names another",
			steps: "Check that this is the folder's own state. If so, apply first, and run this again.",
		}
	}
	outputs := path.outputs()
	h := nsgHandle{
		name:          path.nameHandle(use, "name", a.Group.Name, outputs),
		resourceGroup: path.nameHandle(use, "resource_group_name", a.Group.ResourceGroup, outputs),
		id:            outputs["id"],
		provider:      provider,
		label:         path[0].label(),
	}
	if !h.name.isOutput && h.id == "" {
		h.dependsOn = "[" + path[0].reference + "]"
	}
	return h, nil
}

// isRenamed reports whether an argument of the NSG is a constant that differs from the live value.
func isRenamed(use *tfconfig.Resource, argument, live string) bool {
	written, isConstant := use.Module.String(use.Attr(argument))
	return isConstant && !strings.EqualFold(written, live)
}

func (p path) nameHandle(use *tfconfig.Resource, argument, live string, outputs map[string]string) nameHandle {
	origin := use.Trace(nil, use.Expr(argument))
	isPlannable := origin.Sensitive == "" && origin.AfterApply == ""

	n := nameHandle{live: live, value: outputs[argument], variables: origin.RootVariables}
	n.isOutput = n.value != ""
	_, n.isConstant = use.Module.String(use.Attr(argument))
	if !n.isOutput && isPlannable && !n.isConstant {
		if lifted := p.lift(use.Expr(argument), 0); lifted != "" {
			n.value = lifted
			_, n.isConstant = tfconfig.Constant(parse(lifted)) // true if only the instance's key varies
		}
	}
	n.isTestable = n.value != "" && isPlannable
	n.value = cmp.Or(n.value, quote(live))
	return n
}

// condition returns an expression that holds only where the NSG's block stands for this live NSG, so that no other
// environment gains its rules. It is empty if that is always so. It never uses the id, which a new workspace does not
// know when it plans. isVague is set if it may hold for another NSG too.
func (w *rewriter) condition(a adoption) (condition string, isVague bool) {
	var tests []string
	if root := w.config.Root; fixedSubscription(root, a.handle.provider) == "" {
		subscription := w.folder(root).subscription(a.handle.provider)
		tests = append(tests, "lower("+subscription+") == "+quote(strings.ToLower(a.Group.Subscription)))
	}
	for _, n := range []nameHandle{a.handle.resourceGroup, a.handle.name} {
		switch {
		case n.isConstant:
		case n.isTestable:
			tests = append(tests, operand(n.value)+" == "+quote(n.live))
		default:
			tests = append(tests, w.variableTests(n)...)
			isVague = true
		}
	}
	if isVague {
		tests = append(tests, "terraform.workspace == "+quote(w.Run.Workspace))
	}
	return pathTo(a.use, a.Address).ifPresent(strings.Join(slices.Compact(tests), " && ")), isVague
}

// variableTests pins the root variables that a name is made from. The apply may have had other values than we see, so a
// variable counts only if the live name contains its value.
func (w *rewriter) variableTests(n nameHandle) (tests []string) {
	for _, name := range n.variables {
		if value, _ := tfconfig.AsString(w.run.Variable(name)); value != "" && strings.Contains(n.live, value) {
			tests = append(tests, "var."+name+" == "+quote(value))
		}
	}
	return tests
}
