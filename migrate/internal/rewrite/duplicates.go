package rewrite

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// Terraform merges equal inline rules, and Azure's Terraform export declares a rule both inline and standalone.
// A plain rewrite would then give one live rule two resources, and removing either would delete the rule.

const nsgNameArgument = "network_security_group_name"

// ruleNames yields each inline rule of an NSG's instance whose name is known, with that name.
func ruleNames(instance tfconfig.Instance) iter.Seq2[string, tfconfig.InlineRule] {
	return func(yield func(string, tfconfig.InlineRule) bool) {
		rules, _ := instance.InlineRules()
		for _, rule := range rules {
			value, _ := cty.GetAttrPath("name").Apply(rule.Value)
			if name, isKnown := tfconfig.AsString(value); isKnown && !rule.Open && !yield(name, rule) {
				return
			}
		}
	}
}

// checkRepeatedNames refuses a name that two inline rules share in every run.
func (w *rewriter) checkRepeatedNames(use *tfconfig.Resource, rules []*inlineRule) *refusal {
	for _, instance := range append(w.constants.Instances(use), w.constants.SwitchedOff(use)...) {
		isTaken := map[string]bool{}
		for name := range ruleNames(instance) {
			if isTaken[strings.ToLower(name)] {
				return repeatedName(use, rules, name)
			}
			isTaken[strings.ToLower(name)] = true
		}
	}
	return nil
}

// repeatedName returns the refusal for a repeated rule name. It points to the lines where the name is written.
func repeatedName(use *tfconfig.Resource, rules []*inlineRule, name string) *refusal {
	refused := refuse(fmt.Sprintf("its rule %q is declared twice", name),
		"Delete one of the two, which changes nothing if they are equal, and run this again.")
	for _, r := range rules {
		for _, d := range r.origin(use, "name").Definitions {
			if written, _ := tfconfig.AsString(d.Module.Eval(d.Expr)); !strings.EqualFold(written, name) {
				continue
			}
			at := r.at
			if r.loop != nil {
				at = startOf(d.Expr.Range())
			}
			if earlier := refused.place; earlier != at && earlier.file != "" {
				refused.why = fmt.Sprintf("its rule %q is also declared at %s:%d", name, earlier.file, earlier.line)
			}
			refused.place = at
		}
	}
	return refused
}

// standaloneRules returns the instances of rule resources in one run, by the rule's name in lower case.
func standaloneRules(config *tfconfig.Config, run *tfconfig.View) map[string][]tfconfig.Instance {
	byName := map[string][]tfconfig.Instance{}
	for r := range config.Resources() {
		if r.Kind() != tfconfig.KindRule {
			continue
		}
		for _, instance := range run.Instances(r) {
			if name := strings.ToLower(instance.Text("name")); !instance.Open {
				byName[name] = append(byName[name], instance)
			}
		}
	}
	return byName
}

// isIn reports whether a rule instance belongs to an NSG instance. If the NSG's name is unknown, it compares the code.
func isIn(ruleInstance, nsgInstance tfconfig.Instance) bool {
	rule := ruleInstance.Resource
	use := nsgInstance.Resource
	named := terraform.NamedGroup(ruleInstance, nsgNameArgument)
	actual := terraform.NamedGroup(nsgInstance, "name")
	isInSameModule := rule.Module == use.Module
	switch {
	case !declared.Fits(named, actual):
		return false
	case isInSameModule && referenceText(rule.Expr("provider")) != referenceText(use.Expr("provider")):
		return false
	case named.Name != "" && actual.Name != "":
		return true
	}
	hasSameText := isInSameModule && isSameText(use.Module, rule.Expr(nsgNameArgument), use.Expr("name"))
	return !use.Repeated() && (hasSameText || slices.Equal(rule.Groups(), []*tfconfig.Resource{use}))
}

// findCopies sets copyOf on each inline rule that a standalone resource declares identically. It refuses any
// other rule that is declared both inline and standalone.
func (w *rewriter) findCopies(use *tfconfig.Resource, rules []*inlineRule) *refusal {
	for _, instance := range w.run.Instances(use) {
		for name, rule := range ruleNames(instance) {
			for _, namesake := range w.standalone[strings.ToLower(name)] {
				if !isIn(namesake, instance) {
					continue
				}
				other := namesake.Resource
				i := slices.IndexFunc(rules, func(r *inlineRule) bool { return w.isCopy(r, use, other) })
				if i < 0 {
					return refuse(
						fmt.Sprintf("its rule %q is also declared by %s, which may differ", name, other.Address()),
						"Put the right values in that resource, remove the inline rule, and run this again.",
					).at(startOf(rule.At))
				}
				rules[i].copyOf = other
			}
		}
	}
	return nil
}

// isCopy reports whether the standalone resource (other) duplicates the inline rule r of the NSG resource (use),
// whatever values the variables have. It returns false if the standalone resource cannot be edited.
func (w *rewriter) isCopy(r *inlineRule, use, other *tfconfig.Resource) bool {
	canBeEdited := len(other.Parts) == 1 && isEditable(other.Parts[0].File)
	if r.loop != nil || use.Repeated() || other.Repeated() || other.Module != use.Module || !canBeEdited {
		return false
	}
	differs := func(name string) bool { return !isSameValue(use.Module, r.field(name), other.Expr(name)) }
	return !slices.ContainsFunc(fieldNames, differs) &&
		w.namesNSG(other, nsgNameArgument, use, "name") &&
		w.namesNSG(other, "resource_group_name", use, "resource_group_name")
}

// namesNSG reports whether an argument of a rule resource equals an argument of an NSG in every run.
func (w *rewriter) namesNSG(rule *tfconfig.Resource, argument string, use *tfconfig.Resource, nsgArgument string) bool {
	e := rule.Expr(argument)
	if refersTo(e, use.Type+"."+use.Name) || isSameText(use.Module, e, use.Expr(nsgArgument)) {
		return true
	}
	rules := w.constants.Instances(rule)
	nsgs := w.constants.Instances(use)
	return len(rules) == 1 && terraform.Known(rules[0].Text(argument)) != "" &&
		rules[0].Text(argument) == nsgs[0].Text(nsgArgument)
}

func isSameText(m *tfconfig.Module, a, b hcl.Expression) bool {
	return textOf(m, a) != "" && textOf(m, a) == textOf(m, b)
}

// isSameValue compares two values of a field as the provider does. Either may be nil, for a field that is left out.
func isSameValue(m *tfconfig.Module, a, b hcl.Expression) bool {
	asSet := func(e hcl.Expression) cty.Value {
		if e == nil || isUnused(e) {
			return cty.SetValEmpty(cty.String)
		}
		v := m.Eval(e)
		if v.Type().IsPrimitiveType() {
			v = cty.TupleVal([]cty.Value{v})
		}
		set, err := convert.Convert(v, cty.Set(cty.String))
		if err != nil {
			return cty.DynamicVal
		}
		return set
	}
	return isSameText(m, a, b) || asSet(a).Equals(asSet(b)).RawEquals(cty.True)
}

// dropCopy handles an inline rule that a standalone resource also declares. It makes that resource use
// [nameFromID], because without the inline rule nothing else would recreate the rule when the NSG is replaced.
func (w *rewriter) dropCopy(g *nsgResource, r *inlineRule) {
	w.edit(r.copyOf.Parts[0].File, replaceExpr(r.copyOf.Expr(nsgNameArgument), nameFromID(g.reference()+".id")))
	w.report(r.at, inlineCopyRemoved.New(
		"An inline rule of "+g.Address()+" is removed, because "+r.copyOf.Address()+" declares the same rule.", ""))
}
