package rewrite

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// A loop's elements are often spelled out somewhere: in a local, in a for
// expression, in a module's call. This file finds those objects in the text. They
// show what no value of a variable can change, and which line to blame.

// object is the text of one element of a collection, or of many.
type object struct {
	*hclsyntax.ObjectConsExpr
	module *tfconfig.Module
	// index names the position in a list, if the object is the body of a loop over one.
	index string
}

// member returns the expression of one of the object's members, or nil.
func (o object) member(name string) hcl.Expression {
	for _, item := range slices.Backward(o.Items) {
		if key, _ := constant(item.KeyExpr); key == name {
			return item.ValueExpr
		}
	}
	return nil
}

type objectFinder struct {
	found []object
	// incomplete is set if some elements come from elsewhere.
	incomplete bool
	seen       map[hcl.Expression]bool // locals may form a cycle
}

// objects returns those from which a loop's elements are made, and whether they are all.
func (l *loop) objects(m *tfconfig.Module) (objects []object, complete bool) {
	f := objectFinder{seen: map[hcl.Expression]bool{}}
	f.collection(m, l.collection)
	return f.found, !f.incomplete
}

func (f *objectFinder) collection(m *tfconfig.Module, e hcl.Expression) {
	if e = resolve(m, e); f.seen[e] || isUnused(e) {
		return
	}
	f.seen[e] = true
	switch e := e.(type) {
	case *hclsyntax.TupleConsExpr:
		for _, element := range e.Exprs {
			f.element(m, element, "")
		}
	case *hclsyntax.ObjectConsExpr:
		for _, item := range e.Items {
			f.element(m, item.ValueExpr, "")
		}
	case *hclsyntax.ForExpr:
		f.loop(m, e)
	case *hclsyntax.ConditionalExpr:
		f.collection(m, e.TrueResult)
		f.collection(m, e.FalseResult)
	case *hclsyntax.FunctionCallExpr:
		f.call(m, e)
	default:
		// The module's callers may pass anything, whatever this one does.
		f.incomplete = true
		if passed := passedFor(m, e); passed != nil {
			f.collection(m.Call.Parent, passed)
		}
	}
}

func (f *objectFinder) loop(m *tfconfig.Module, e *hclsyntax.ForExpr) {
	switch {
	case e.Group:
		f.incomplete = true
	case isReferenceTo(e.ValExpr, e.ValVar):
		f.collection(m, e.CollExpr)
	case shapeOf(m, e.CollExpr).mayBeList():
		f.element(m, e.ValExpr, e.KeyVar)
	default:
		f.element(m, e.ValExpr, "")
	}
}

// keepElements are the functions whose result has only elements of their arguments.
var keepElements = []string{"concat", "distinct", "merge", "reverse", "tolist", "tomap", "toset", "values"}

func (f *objectFinder) call(m *tfconfig.Module, e *hclsyntax.FunctionCallExpr) {
	if e.ExpandFinal || !slices.Contains(keepElements, e.Name) {
		f.incomplete = true
		return
	}
	for _, arg := range e.Args {
		f.collection(m, arg)
	}
}

func (f *objectFinder) element(m *tfconfig.Module, e hcl.Expression, index string) {
	if text, ok := resolve(m, e).(*hclsyntax.ObjectConsExpr); ok {
		f.found = append(f.found, object{text, m, index})
	} else {
		f.incomplete = true
	}
}

// passedFor returns the argument of m's call for the variable that e is, or nil.
func passedFor(m *tfconfig.Module, e hcl.Expression) hcl.Expression {
	if m.Call == nil || variable(m, e) == nil {
		return nil
	}
	return argument(&m.Call.Block, tfconfig.StepName(asReference(e)[1]))
}

// memberBehind returns the name of the element's member if a field is just that, as in r.value.port.
func (r *rule) memberBehind(field string) (name string, ok bool) {
	if r.loop == nil {
		return "", false
	}
	ref := asReference(r.field(field))
	element := prefix(ref, r.loop.value)
	if element == nil || len(ref) != len(element)+1 {
		return "", false
	}
	return tfconfig.StepName(ref[len(element)]), true
}

// isEmptyInEveryElement reports whether a field takes a member that the module's
// own text leaves empty in all elements.
func (r *rule) isEmptyInEveryElement(m *tfconfig.Module, field string) bool {
	name, ok := r.memberBehind(field)
	if !ok {
		return false
	}
	objects, complete := r.loop.objects(m)
	mayBeSet := func(o object) bool { return o.member(name) == nil || !isUnused(o.member(name)) }
	return complete && len(objects) > 0 && !slices.ContainsFunc(objects, mayBeSet)
}

// isNumberedByPosition reports whether the rules' priorities follow their order in a list.
func (r *rule) isNumberedByPosition(m *tfconfig.Module) bool {
	if r.loop == nil {
		return false
	}
	name, isMember := r.memberBehind("priority")
	if !isMember {
		priority := r.field("priority")
		return calls(priority, "index") || uses(priority, r.loop.key) && shapeOf(m, r.loop.collection).mayBeList()
	}
	objects, _ := r.loop.objects(m)
	return slices.ContainsFunc(objects, func(o object) bool {
		return calls(o.member(name), "index") || uses(o.member(name), o.index)
	})
}

// namedAt returns the places that give one of the rule's names. There is at least one.
func (r *rule) namedAt(m *tfconfig.Module, name string) (places []position) {
	if member, ok := r.memberBehind("name"); ok {
		objects, _ := r.loop.objects(m)
		for _, o := range objects {
			if o.member(member) == nil {
				continue
			}
			if written, _ := asString(o.module.Eval(o.member(member))); strings.EqualFold(written, name) {
				places = append(places, startOf(o.Range()))
			}
		}
	}
	if len(places) == 0 {
		return []position{r.fedAt(m)}
	}
	return places
}

// fedAt returns where a rule gets its collection: the outermost call that passes it, or else the rule.
func (r *rule) fedAt(m *tfconfig.Module) position {
	at := r.at
	if r.loop == nil {
		return at
	}
	for e := passedFor(m, resolve(m, r.loop.collection)); e != nil; e = passedFor(m, resolve(m, e)) {
		at, m = startOf(e.Range()), m.Call.Parent
	}
	return at
}
