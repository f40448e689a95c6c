package rewrite

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// loopWriter writes one resource for a loop's rules. It is keyed by rule name, so removing a rule affects no other.
type loopWriter struct {
	*inlineRule
	nsg    *nsgResource
	folder *editedFolder
	label  string
	// locals are the definitions that the resource needs, in order.
	locals []string
}

// collection holds the for_each of a loop's resource, and the expressions by which its body refers to an element.
type collection struct {
	text string
	// isShort is set if text is short enough to repeat in the import block. Otherwise text is put in a local.
	isShort bool
	// nsg and name are expressions for the NSG's instance and the rule's name.
	nsg, name string
	// renames are for the rule's fields, and nsgRenames for the NSG's arguments.
	renames, nsgRenames []rename
}

func (g *nsgResource) resourceForLoop(r *inlineRule, f *editedFolder) ruleResource {
	w := &loopWriter{inlineRule: r, nsg: g, folder: f, label: g.loopLabel(r, f)}
	var c collection
	if g.Repeated() {
		c = w.acrossInstances()
	} else {
		c = w.byName()
	}
	out := ruleResource{label: w.label, keyed: true, forEach: c.text, id: ruleID(c.nsg, "${"+c.name+"}")}
	if !c.isShort {
		out.forEach = w.addLocal("rules", r.loop.nullGuard.comment(), c.text)
	}
	if len(w.locals) > 0 {
		out.text = block("locals", w.locals...) + "\n"
	}
	head := g.head("for_each = "+out.forEach, c.nsg, c.nsgRenames)
	out.text += r.comments + resourceBlock(tfconfig.RuleType, out.label, head, r.body(c.name, c.renames))

	idByKey := copyExpr([]byte(out.id), parse(out.id), rename{"each.key", "key"}, rename{"each.value", "rule"})
	out.ids = forMap(forHeader("key, rule", out.forEach), "key => "+idByKey)
	return out
}

// addLocal defines a local that is named after the resource, and returns a reference to it.
func (w *loopWriter) addLocal(suffix, comment, value string) string {
	name := w.folder.localName(label(w.label, suffix))
	w.locals = append(w.locals, comment+name+" = "+value)
	return "local." + name
}

// outerLoop is the loop over an NSG's instances. The zero value is for an NSG that is not repeated.
type outerLoop struct {
	header     string // as in "for group_key, group in var.groups :"
	key, value string // its variables; a count has no value
	renames    []rename
}

func (w *loopWriter) outerLoop() outerLoop {
	fresh := func(name string) string { return w.freshVariable(name, w.loop.Collection, w.loop.Filter) }
	if w.nsg.Attr("count") != nil {
		index := fresh("group_index")
		header := forHeader(index, "range("+w.nsg.instances+")")
		return outerLoop{header: header, key: index, renames: []rename{{"count.index", index}}}
	}
	key := fresh("group_key")
	value := fresh("group")
	header := forHeader(key+", "+value, w.nsg.instances)
	return outerLoop{header, key, value, []rename{{"each.key", key}, {"each.value", value}}}
}

// maxInline is the longest collection that reads well in the header of a for expression.
const maxInline = 50

// input returns the collection for the new for expression: the user's expression, or a local if that is long.
func (w *loopWriter) input(outer outerLoop) string {
	l := w.loop
	text := copyExpr(l.text, l.Collection, outer.renames...)
	switch {
	case len(text) <= maxInline && !strings.Contains(text, "\n"):
		return l.nullGuard.wrap(text)
	case len(renameEdits(l.Collection, outer.renames)) > 0: // each instance of the NSG has its own collection
		text = w.addLocal("input", "", forMap(outer.header, outer.key+" => "+text)) + "[" + outer.key + "]"
	default:
		text = w.addLocal("input", "", text)
	}
	return l.nullGuard.wrap(text)
}

// element describes a loop's variables in the new for expression.
type element struct {
	key, value string // the new names, which are the same for a set
	renames    []rename
	// keepKey is set if a field other than the name needs the key.
	keepKey bool
	header  string // as in "for key, rule in var.rules :"
	filter  string // as in " if rule.enabled"
}

// bodyRefersTo reports whether a field refers to a dotted path. It skips the name, which moves into the for_each.
func (r *inlineRule) bodyRefersTo(path string) bool {
	return slices.ContainsFunc(r.fields, func(f field) bool { return f.name != "name" && refersTo(f.expr, path) })
}

func (w *loopWriter) element(outer outerLoop) element {
	l := w.loop
	e := element{key: w.freshVariable("key", l.Filter), value: w.freshVariable("rule", l.Filter)}
	switch w.nsg.Module.ShapeOf(l.Collection) {
	case tfconfig.ListShape:
		e.key = w.freshVariable("index", l.Filter)
	case tfconfig.SetShape, tfconfig.StringSetShape:
		e.key = e.value
	}
	e.renames = append([]rename{{l.Key, e.key}, {l.Value, e.value}}, outer.renames...)

	variables := e.value
	if e.key != e.value {
		e.keepKey = w.bodyRefersTo(l.Key)
		if e.keepKey || refersTo(w.field("name"), l.Key) || refersTo(l.Filter, l.Key) {
			variables = e.key + ", " + e.value
		}
	}
	e.header = forHeader(variables, w.input(outer))
	if l.Filter != nil {
		e.filter = " if " + copyExpr(l.text, l.Filter, e.renames...)
	}
	return e
}

// byName returns the collection for an NSG with one instance.
func (w *loopWriter) byName() collection {
	l := w.loop
	name := tfconfig.Unwrap(w.field("name"))
	c := collection{
		nsg:     w.nsg.reference(),
		name:    "each.key",
		renames: []rename{{l.Key, "each.key"}, {l.Value, "each.value"}},
	}
	if text, ok := w.toggle(); ok {
		c.text = text
		c.isShort = !strings.Contains(text, "\n")
		return c
	}
	// The user's collection can be the for_each unchanged if its keys are the rules' names.
	shape := w.nsg.Module.ShapeOf(l.Collection)
	isNameKey := shape == tfconfig.MapShape && isReferenceTo(name, l.Key) ||
		shape == tfconfig.StringSetShape && (isReferenceTo(name, l.Key) || isReferenceTo(name, l.Value))
	if isNameKey && l.Filter == nil {
		c.text = copyExpr(l.text, l.Collection)
		c.isShort = tfconfig.AsReference(l.Collection) != nil
		return c
	}

	e := w.element(outerLoop{})
	value := e.value
	// each.key can replace the loop's key if that is the name. Not for a list, whose index would become a string.
	nameStandsForKey := isReferenceTo(name, l.Key) && shape != tfconfig.ListShape
	switch {
	case e.key == e.value:
		c.renames = []rename{{l.Key, "each.value"}, {l.Value, "each.value"}}
	case e.keepKey && !nameStandsForKey:
		value = fmt.Sprintf("{ %s = %[1]s, %s = %[2]s }", e.key, e.value)
		c.renames = inEachValue(e.renames)
	}
	c.text = forMap(e.header, operand(copyExpr(w.text, name, e.renames...))+" => "+value+e.filter)
	return c
}

// toggle handles for_each = condition ? [1] : [], by which a dynamic block makes one rule optional. It returns
// toset(condition ? [NAME] : []), where NAME is the rule's name.
func (r *inlineRule) toggle() (collection string, ok bool) {
	l := r.loop
	usesElement := func(f field) bool { return refersTo(f.expr, l.Key) || refersTo(f.expr, l.Value) }
	choice, isChoice := tfconfig.Unwrap(l.Collection).(*hclsyntax.ConditionalExpr)
	if !isChoice || l.Filter != nil || slices.ContainsFunc(r.fields, usesElement) {
		return "", false
	}
	yes, isYesList := choice.TrueResult.(*hclsyntax.TupleConsExpr)
	no, isNoList := choice.FalseResult.(*hclsyntax.TupleConsExpr)
	if !isYesList || !isNoList {
		return "", false
	}
	elements := slices.Concat(yes.Exprs, no.Exprs)
	if len(elements) != 1 {
		return "", false
	}
	name := replaceExpr(elements[0], copyExpr(r.text, r.field("name")))
	return "toset(" + editExpr(l.text, l.Collection, []edit{name}) + ")", true
}

// acrossInstances returns the collection for an NSG with count or for_each. Its keys have the form
// "NSG_KEY/RULE_NAME". They are unique, because a rule's name cannot contain a slash.
func (w *loopWriter) acrossInstances() collection {
	l := w.loop
	outer := w.outerLoop()
	name := tfconfig.Unwrap(w.field("name"))
	e := w.element(outer)
	nameText := copyExpr(w.text, name, e.renames...)

	members := []string{outer.key + " = " + outer.key, "name = " + nameText}
	if w.bodyRefersTo(l.Value) || e.key == e.value && w.bodyRefersTo(l.Key) {
		members = append(members, e.value+" = "+e.value)
	}
	if e.keepKey {
		members = append(members, e.key+" = "+e.key)
	}
	isHidden := l.Value == "each.value" // an iterator that is called each hides the NSG's own each.value
	if !isHidden && w.bodyRefersTo("each.value") || refersTo(w.nsg.Expr("provider"), "each.value") {
		members = append(members, outer.value+" = "+outer.value)
	}
	key := `"${` + outer.key + "}/" + interpolate(nameText) + `"`
	ofOneGroup := e.header + " " + key + " => {\n" + strings.Join(members, "\n") + "\n}" + e.filter
	return collection{
		text:       "merge([\n" + outer.header + " {\n" + ofOneGroup + "\n}\n]...)",
		nsg:        w.nsg.reference() + "[each.value." + outer.key + "]",
		name:       "each.value.name",
		renames:    inEachValue(e.renames),
		nsgRenames: inEachValue(outer.renames),
	}
}

// inEachValue returns the renames for variables that have become members of each.value.
func inEachValue(renames []rename) []rename {
	return lists.Map(renames, func(r rename) rename { return rename{r.path, "each.value." + r.to} })
}
