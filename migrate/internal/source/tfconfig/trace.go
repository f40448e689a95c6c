package tfconfig

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// The tracer follows references through locals, variables, loops, modules and resources, to learn where a value comes
// from when it cannot be evaluated. It can follow one part of a value and ignore the rest. That matters because the
// keys of a for_each must be known and not sensitive, while the values beside them often are neither.

// Origin says where a value comes from.
type Origin struct {
	// Sensitive names a sensitive source, and AfterApply a source that is known only after an apply. Either may be
	// empty.
	Sensitive, AfterApply string
	// ByPosition is set if the value depends on an element's position in a list.
	ByPosition bool
	// RootVariables names the root module's variables that the value depends on.
	RootVariables []string
	// Definitions are the expressions that give the value, once references are followed. Where the text does not show
	// the value, as with a variable or a function call, they have the expression that holds it.
	Definitions []Definition

	resources []*Resource
	// opaque holds the addresses of data sources and of modules whose HCL is missing.
	opaque []string
}

// Definition is an expression, and the module in which it is evaluated.
type Definition struct {
	Module *Module
	Expr   hcl.Expression
}

// Loop is a dynamic block or a for expression.
type Loop struct {
	Collection hcl.Expression
	// Filter is nil without an "if".
	Filter hcl.Expression
	// Key and Value are how the body refers to an element: "rule.key" and "rule.value", or "k" and "v".
	Key, Value string
}

// Trace returns the origin of expressions in the resource's block. If they are in the body of a loop, the origin also
// covers the loop's keys and filter. The loop and any expression may be nil.
func (r *Resource) Trace(loop *Loop, exprs ...hcl.Expression) Origin {
	t := newTracer()
	scope := t.in(r.Module, &r.Block)
	q := query{traits: sensitivity | afterApply | position | definition}
	if loop != nil {
		scope = scope.enterLoop(*loop, q)
	}
	for _, e := range exprs {
		scope.follow(e, q)
	}
	return t.Origin
}

// trait is a set of the things that a trace looks for.
type trait int

const (
	sensitivity trait = 1 << iota
	afterApply
	position
	definition
	// dependency finds resources as Terraform's graph does: a reference to a part of a value depends on all of it.
	// It is never combined with another trait.
	dependency
)

// query asks for some traits of one part of a value.
type query struct {
	// part leads into the value by attribute names, anyElement and keysOnly. Empty is the whole value.
	part   []string
	traits trait
}

const (
	anyElement = "*"
	keysOnly   = "#"
	// maxPartDepth ends the trace of a local that refers to a part of itself.
	maxPartDepth = 16
)

// under returns the query for a value that holds the current value at the given steps.
func (q query) under(steps ...string) query { return query{slices.Concat(steps, q.part), q.traits} }

// input returns the query for an operand, which bears on the result without defining it.
func (q query) input(part ...string) query { return query{part, q.traits &^ definition} }

func (q query) only(traits trait) query    { return query{q.part, q.traits & traits} }
func (q query) without(traits trait) query { return q.only(^traits) }

// next takes the first step off the part. The step is empty if there is none.
func (q query) next() (step string, rest query) {
	if len(q.part) == 0 {
		return "", q
	}
	return q.part[0], query{q.part[1:], q.traits}
}

type tracer struct {
	Origin
	seen map[visit]bool
}

type visit struct {
	module *Module
	at     hcl.Range
	part   string
	traits trait
}

func newTracer() *tracer { return &tracer{seen: map[visit]bool{}} }

// traceScope is the place of an expression.
type traceScope struct {
	*tracer
	module *Module
	// owner is the block whose for_each gives "each" its meaning. It may be nil.
	owner *Block
	// loopVariables traces each variable of the loops around the expression.
	loopVariables map[string]func(query)
}

func (t *tracer) in(m *Module, owner *Block) traceScope {
	return traceScope{tracer: t, module: m, owner: owner}
}

// argument traces an argument of a block, or a local, once for each query. The argument may be nil.
func (s traceScope) argument(a *hcl.Attribute, q query) {
	if a == nil {
		return
	}
	if q.traits == dependency {
		q.part = nil
	}
	key := visit{module: s.module, at: a.Range, part: strings.Join(q.part, "."), traits: q.traits}
	if !s.seen[key] {
		s.seen[key] = true
		s.follow(a.Expr, q)
	}
}

// enterLoop traces what decides a loop's turns, and returns the scope of its body.
func (s traceScope) enterLoop(loop Loop, q query) traceScope {
	body := s
	body.loopVariables = map[string]func(query){}
	maps.Copy(body.loopVariables, s.loopVariables)
	body.loopVariables[loop.Value] = func(q query) { s.follow(loop.Collection, q.under(anyElement)) }
	body.loopVariables[loop.Key] = func(q query) {
		s.define(loop.Collection, q)
		if q.traits&position != 0 && s.module.ShapeOf(loop.Collection).MayBeList() {
			s.ByPosition = true
		}
	}
	s.follow(loop.Collection, q.input(keysOnly).without(position))
	body.follow(loop.Filter, q.input().without(position))
	return body
}

// define records e as a definition if q asks for those, and returns the query for e's operands.
func (s traceScope) define(e hcl.Expression, q query) query {
	if q.traits&definition != 0 {
		s.Definitions = append(s.Definitions, Definition{Module: s.module, Expr: e})
	}
	return q.input()
}

func (s traceScope) follow(e hcl.Expression, q query) {
	if e == nil || q.traits == 0 || len(q.part) > maxPartDepth {
		return
	}
	if q.traits == dependency {
		s.references(e, q)
		return
	}
	if len(q.part) == 0 && AsReference(e) == nil {
		q = s.define(e, q)
	}
	switch e := Unwrap(e).(type) {
	case *hclsyntax.ScopeTraversalExpr:
		if !s.reference(q.under(Steps(e.Traversal)...)) {
			s.define(e, q)
		}
	case *hclsyntax.RelativeTraversalExpr:
		s.follow(e.Source, q.under(Steps(e.Traversal)...))
	case *hclsyntax.IndexExpr:
		s.follow(e.Key, q.input())
		s.follow(e.Collection, q.under(anyElement))
	case *hclsyntax.ConditionalExpr:
		s.follow(e.Condition, q.input())
		s.followAll(q, e.TrueResult, e.FalseResult)
	case *hclsyntax.UnaryOpExpr:
		s.follow(e.Val, s.define(e, q))
	case *hclsyntax.BinaryOpExpr:
		s.operation(e, s.define(e, q))
	case *hclsyntax.TemplateExpr:
		s.followAll(s.define(e, q), e.Parts...)
	case *hclsyntax.TupleConsExpr:
		for _, element := range e.Exprs {
			s.element(element, anyElement, q)
		}
	case *hclsyntax.ObjectConsExpr:
		for _, item := range e.Items {
			name, isConstant := Constant(item.KeyExpr)
			if !isConstant {
				s.follow(item.KeyExpr, q.input())
			}
			s.element(item.ValueExpr, name, q)
		}
	case *hclsyntax.ForExpr:
		s.forExpression(e, q)
	case *hclsyntax.FunctionCallExpr:
		s.call(e, q)
	default:
		s.references(e, s.define(e, q))
	}
}

func (s traceScope) followAll(q query, exprs ...hclsyntax.Expression) {
	for _, e := range exprs {
		s.follow(e, q)
	}
}

// element follows one element of a collection, if the query leads into it. An empty name may be any.
func (s traceScope) element(e hcl.Expression, name string, q query) {
	step, rest := q.next()
	if selects(step, name) {
		s.follow(e, rest)
	}
}

func selects(step, name string) bool {
	return step != keysOnly && (step == "" || step == anyElement || step == name || name == "")
}

func (s traceScope) forExpression(e *hclsyntax.ForExpr, q query) {
	body := s.enterLoop(Loop{Collection: e.CollExpr, Filter: e.CondExpr, Key: e.KeyVar, Value: e.ValVar}, q)
	if e.KeyExpr == nil {
		body.element(e.ValExpr, anyElement, q)
		return
	}
	body.follow(e.KeyExpr, q.input().without(position))
	if e.Group && len(q.part) > 1 { // each element is a list of the values, so skip the step into that list
		_, q = q.next()
	}
	body.element(e.ValExpr, "", q)
}

func (s traceScope) operation(e *hclsyntax.BinaryOpExpr, q query) {
	// Terraform knows that a collection is not null whatever is in it, but marks the answer if any part is sensitive.
	if IsNull(e.LHS) || IsNull(e.RHS) {
		s.followAll(q.only(sensitivity), e.LHS, e.RHS)
		q = q.input(keysOnly)
	}
	s.followAll(q, e.LHS, e.RHS)
}

// elementFunctions return elements of their arguments. Each has the traits that spread from any part of an argument to
// the whole result.
var elementFunctions = map[string]trait{
	"concat": 0, "merge": 0, "tolist": 0, "tomap": 0, "values": 0, "slice": 0, "reverse": 0,
	"try": afterApply, "coalesce": sensitivity, "coalescelist": sensitivity,
	"toset": sensitivity | afterApply, "distinct": sensitivity | afterApply,
}

// call takes the result of a function that it does not know to depend on all of each argument.
func (s traceScope) call(e *hclsyntax.FunctionCallExpr, q query) {
	spreading, returnsElements := elementFunctions[e.Name]
	switch {
	case returnsElements:
		s.followAll(q.input().only(spreading), e.Args...)
		if e.ExpandFinal {
			s.followAll(q.input(keysOnly), e.Args...)
			q = q.under(anyElement)
		}
		s.followAll(q, e.Args...)
	case e.Name == "sensitive":
		s.foundSensitive("a call of sensitive()", q)
		s.followAll(q, e.Args...)
	case e.Name == "nonsensitive":
		s.followAll(q.without(sensitivity), e.Args...)
	case e.Name == "flatten":
		s.followAll(q, e.Args...)
		s.followAll(q.under(anyElement), e.Args...)
	case e.Name == "keys", e.Name == "length":
		s.followAll(s.define(e, q).under(keysOnly), e.Args...)
	case (e.Name == "lookup" || e.Name == "element") && len(e.Args) > 1:
		name, _ := Constant(e.Args[1])
		s.follow(e.Args[0], q.under(cmp.Or(name, anyElement)))
		s.follow(e.Args[1], q.input())
		s.followAll(q, e.Args[2:]...)
	default:
		s.ByPosition = s.ByPosition || e.Name == "index" && q.traits&position != 0
		s.followAll(s.define(e, q), e.Args...)
	}
}

func (t *tracer) foundSensitive(source string, q query) {
	if q.traits&sensitivity != 0 {
		t.Sensitive = source
	}
}
