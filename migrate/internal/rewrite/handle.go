package rewrite

import (
	"cmp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// An adopted rule is declared in the root module, so the root module has to refer to the rule's NSG. It needs the id,
// to replace the rule along with the NSG, and the names, to keep the rule out of other environments.

// outputs maps id, name and resource_group_name to a reference from the path's first module, such as
// module.net.nsg_id, if an output exposes that NSG attribute. It sets the attributes to marker values and
// searches the outputs for them.
func (p path) outputs() map[string]string {
	standIns := map[string]cty.Value{}
	for _, name := range []string{"id", "name", "resource_group_name"} {
		standIns[name] = cty.StringVal("\x00NSG's " + name) // in mixed case, so that lower() and upper() both change it
	}
	value := cty.ObjectVal(standIns)
	for _, l := range slices.Backward(p[1:]) {
		value = l.moduleValue(value)
	}

	references := map[string]string{}
	_ = cty.Walk(value, func(at cty.Path, v cty.Value) (bool, error) {
		reference := p[0].instance() + traversalText(at)
		for name, standIn := range standIns {
			if v.RawEquals(standIn) && (references[name] == "" || len(reference) < len(references[name])) {
				references[name] = reference
			}
		}
		// Do not look inside lists: a position in a list depends on the other instances, which are not known.
		return v.Type().IsObjectType() || v.Type().IsMapType(), nil
	})
	return references
}

// moduleValue returns the outputs of the level's module, given the value of the level's instance.
func (l level) moduleValue(instance cty.Value) cty.Value {
	block := instance
	switch {
	case l.isKeyedByString(): // the unknown first element keeps values(x)[0] from matching this instance
		block = cty.ObjectVal(map[string]cty.Value{"": cty.DynamicVal, l.key.AsString(): instance})
	case l.isRepeated():
		position, _ := l.key.AsBigFloat().Int64()
		before := slices.Repeat([]cty.Value{cty.DynamicVal}, int(min(position, maxInstances)))
		block = cty.TupleVal(append(before, instance))
	}
	root, name, _ := strings.Cut(l.reference, ".")
	bound := map[string]cty.Value{root: cty.ObjectVal(map[string]cty.Value{name: block})}

	outputs := map[string]cty.Value{}
	for name, output := range l.module.Outputs {
		if !l.module.IsSensitive(output) {
			outputs[name] = l.module.EvalWith(output.Expr("value"), bound)
		}
	}
	return cty.ObjectVal(outputs)
}

// moduleHidingID returns the downloaded module on the path if no output of it exposes the NSG's id, or else nil.
func (p path) moduleHidingID() *tfconfig.Module {
	i := slices.IndexFunc(p, func(l level) bool { return l.module.Installed })
	if i < 0 || p[i-1:].outputs()["id"] != "" {
		return nil
	}
	return p[i].module
}

// idReference returns a reference to the NSG's id from the path's first module. It adds the outputs that are missing.
func (w editor) idReference(p path) string {
	if id := p.outputs()["id"]; id != "" {
		return id
	}
	id := w.idReference(p[1:])
	if slices.ContainsFunc(p[1:], level.isRepeated) { // another call of the module may lack the instance
		id = "try(" + id + ", null)"
	}
	name := label("nsgtidy", strings.Join(lists.Map(p[1:], level.label), " ")+" id")
	return p[0].instance() + "." + w.folder(p[1].module).output(adoptedFile, name, id)
}

// nameHandle describes how the root module refers to the name of an NSG, or of its resource group.
type nameHandle struct {
	live string
	// text is HCL for the name: a module output, or else an expression from [path.lift], or else a literal.
	text string
	// isTestable is set if text is not just the quoted live name, is known at plan time, and is not sensitive.
	isTestable bool
	isConstant bool
	// variables are the root variables that the name is made from.
	variables []string
}

func (p path) nameHandle(use *tfconfig.Resource, argument, live string) nameHandle {
	origin := use.Trace(nil, use.Expr(argument))
	isPlannable := origin.Sensitive == "" && origin.AfterApply == ""

	n := nameHandle{live: live, text: p.outputs()[argument], variables: origin.RootVariables}
	_, n.isConstant = use.Module.String(use.Attr(argument))
	if n.text == "" && isPlannable && !n.isConstant {
		n.text = p.lift(use.Expr(argument))
		_, n.isConstant = tfconfig.Constant(parse(n.text)) // true if only the instance's key varies
	}
	n.isTestable = n.text != "" && isPlannable
	n.text = cmp.Or(n.text, quote(live))
	return n
}

// condition returns an HCL expression that is true only where the NSG's block manages this live NSG, so that no
// other environment gains its rules. It is empty if that is always so. It never uses the id, which is unknown in
// a new workspace's plan. isVague is set if the condition may be true for another NSG too.
func (w *rewriter) condition(a adoption, names ...nameHandle) (condition string, isVague bool) {
	var tests []string
	if fixedSubscription(w.config.Root, a.provider) == "" {
		subscription := w.root.subscription(a.provider)
		tests = append(tests, "lower("+subscription+") == "+quote(strings.ToLower(a.Group.Subscription)))
	}
	for _, n := range names {
		switch {
		case n.isConstant:
		case n.isTestable:
			tests = append(tests, operand(n.text)+" == "+quote(n.live))
		default:
			tests = append(tests, w.variableTests(n)...)
			isVague = true
		}
	}
	if isVague {
		tests = append(tests, "terraform.workspace == "+quote(w.Run.Workspace))
	}
	return a.path.ifPresent(strings.Join(slices.Compact(tests), " && ")), isVague
}

// variableTests returns a test such as var.env == "prod" for each root variable that a name is made from. The
// real apply may have used other values, so a variable is tested only if the live name contains its value.
func (w *rewriter) variableTests(n nameHandle) (tests []string) {
	for _, name := range n.variables {
		if value, _ := tfconfig.AsString(w.run.Variable(name)); value != "" && strings.Contains(n.live, value) {
			tests = append(tests, "var."+name+" == "+quote(value))
		}
	}
	return tests
}
