package tfconfig

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// The tracer follows references through locals, variables, loops, modules and resources, to learn where a value
// comes from when it cannot be evaluated. It can follow one part of a value and ignore the rest. That matters
// because the keys of a for_each must be known and not sensitive, while its values may be unknown or sensitive.

// trait is a bit set that selects the fields of [Provenance] that a trace fills in.
type trait int

const (
	sensitivity trait = 1 << iota
	afterApply
	position
	definition
)

// query asks for some traits of one part of a value.
type query struct {
	// part is a path into the value, of attribute names and the steps below. Empty means the whole value.
	part   []string
	traits trait
}

const (
	anyElement = "*"
	keysOnly   = Gap + "keys" // selects only the keys; Gap keeps it distinct from any real name
	// listElement is anyElement for lists only, and nestedLists is any number of such steps. flatten needs them,
	// since it opens lists at any depth but leaves objects whole.
	listElement = Gap + "element"
	nestedLists = Gap + "lists"
	// maxPartDepth ends the trace of a local that refers to a part of itself.
	maxPartDepth = 16
)

// under prepends steps to the query's path. If q is a query about x.a, q.under("a") is the same query about x.
func (q query) under(steps ...string) query { return query{slices.Concat(steps, q.part), q.traits} }

// input returns the query for an operand. An operand affects the result, but is not among its definitions.
func (q query) input(part ...string) query { return query{part, q.traits &^ definition} }

func (q query) only(traits trait) query    { return query{q.part, q.traits & traits} }
func (q query) without(traits trait) query { return q.only(^traits) }

// next splits the first step off the query's path. The step is empty if there is none.
func (q query) next() (step string, rest query) {
	step, q.part = cutStep(q.part)
	return step, q
}

// traceScope holds a trace's results, and the module, block and loops around the current expression.
type traceScope struct {
	*Provenance
	seen   map[visit]bool
	module *Module
	owner  *Block // as in [Definition]
	// loopVariables maps each variable of the enclosing loops to a function that traces it.
	loopVariables map[string]func(query)
	// splatItem traces an element of the enclosing splat's collection.
	splatItem func(query)
}

// visit identifies an expression in one module and a query about it, so that each pair is traced only once.
type visit struct {
	module *Module
	at     hcl.Range
	part   string
	traits trait
}

func newTrace(m *Module, owner *Block) traceScope {
	return traceScope{Provenance: &Provenance{}, seen: map[visit]bool{}, module: m, owner: owner}
}

// enter traces a definition in its own module and block. It does so once for each query, so that a cycle ends.
func (s traceScope) enter(d Definition, q query) {
	if d.Expr == nil {
		return
	}
	key := visit{module: d.Module, at: d.Expr.Range(), part: strings.Join(q.part, "."), traits: q.traits}
	if !s.seen[key] {
		s.seen[key] = true
		traceScope{Provenance: s.Provenance, seen: s.seen, module: d.Module, owner: d.Owner}.follow(d.Expr, q)
	}
}

// enterLoop traces a loop's keys and filter, and returns the scope of the loop's body.
func (s traceScope) enterLoop(loop Loop, q query) traceScope {
	body := s
	body.loopVariables = map[string]func(query){}
	maps.Copy(body.loopVariables, s.loopVariables)
	body.loopVariables[loop.Value] = func(q query) { s.follow(loop.Collection, q.under(anyElement)) }
	body.loopVariables[loop.Key] = func(q query) {
		s.define(loop.Collection, q)
		if q.traits&position != 0 {
			shape := s.module.ShapeOf(loop.Collection)
			s.ByPosition = s.ByPosition || shape == ListShape || shape == UnknownShape
		}
	}
	s.follow(loop.Collection, q.input(keysOnly).without(position))
	body.follow(loop.Filter, q.input().without(position))
	return body
}

// define records e as a definition if q asks for definitions, and returns the query for e's operands.
func (s traceScope) define(e hcl.Expression, q query) query {
	if q.traits&definition != 0 {
		s.Definitions = append(s.Definitions, Definition{Module: s.module, Owner: s.owner, Expr: e})
	}
	return q.input()
}

func (s traceScope) follow(e hcl.Expression, q query) {
	if e == nil || q.traits == 0 || len(q.part) > maxPartDepth {
		return
	}
	e = Unwrap(e)
	if step, rest := q.next(); step == nestedLists {
		s.follow(e, rest)
		s.follow(e, q.under(listElement))
		return
	}
	if len(q.part) == 0 && !s.passesOn(e) {
		q = s.define(e, q)
	}
	switch e := e.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		if !s.reference(q.under(Steps(e.Traversal)...)) {
			s.define(e, q)
		}
	case *hclsyntax.RelativeTraversalExpr:
		s.follow(e.Source, q.under(Steps(e.Traversal)...))
	case *hclsyntax.IndexExpr:
		s.selector(e.Collection, e.Key, q)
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
	case *hclsyntax.SplatExpr:
		s.splat(e, q)
	case *hclsyntax.AnonSymbolExpr:
		s.splatItem(q)
	default:
		q = s.define(e, q)
		for _, ref := range e.Variables() {
			s.reference(q.input(Steps(ref)...))
		}
	}
}

// splat traces x[*].y, in which x is a list, or else the only element.
func (s traceScope) splat(e *hclsyntax.SplatExpr, q query) {
	s.follow(e.Source, s.define(e, q).input(keysOnly))
	body := s
	body.splatItem = func(q query) {
		s.follow(e.Source, q.under(listElement))
		s.follow(e.Source, q)
	}
	body.element(e.Each, anyElement, q.without(definition))
}

// passesOn reports whether e only forwards a value that is defined elsewhere. That is true of a conditional, a
// whole local or variable, and a loop's variable or a part of it.
func (s traceScope) passesOn(e hcl.Expression) bool {
	ref := Steps(AsReference(e))
	_, isCondition := e.(*hclsyntax.ConditionalExpr)
	return isCondition || len(ref) == 2 || s.loopVariableLength(ref) > 0
}

// loopVariableLength returns how many leading names of ref form a loop's variable: 1 for v, 2 for rule.value, or 0.
func (s traceScope) loopVariableLength(ref []string) int {
	for length := 1; length <= min(2, len(ref)); length++ {
		if s.loopVariables[strings.Join(ref[:length], ".")] != nil {
			return length
		}
	}
	return 0
}

func (s traceScope) followAll(q query, exprs ...hclsyntax.Expression) {
	for _, e := range exprs {
		s.follow(e, q)
	}
}

// selector traces the key that selects an element of a collection. A map's key does not count as a position.
func (s traceScope) selector(collection, key hcl.Expression, q query) {
	if q.traits&position != 0 && s.module.ShapeOf(collection) == MapShape {
		q = q.without(position)
	}
	s.follow(key, q.input())
}

// element follows one element of a collection, if the query asks for that element. name is "" for an unknown key,
// and anyElement in a list.
func (s traceScope) element(e hcl.Expression, name string, q query) {
	step, rest := q.next()
	isAsked := step == "" || step == anyElement || step == name
	switch name {
	case anyElement:
		isAsked = isAsked || isListStep(step)
	case "":
		isAsked = step != listElement && step != keysOnly
	}
	if isAsked {
		s.follow(e, rest)
	}
}

// isListStep reports whether a step can select an element of a list. Terraform takes x["0"] for x[0].
func isListStep(step string) bool {
	_, err := strconv.Atoi(step)
	return step == anyElement || step == listElement || err == nil
}

func (s traceScope) forExpression(e *hclsyntax.ForExpr, q query) {
	body := s.enterLoop(Loop{Collection: e.CollExpr, Filter: e.CondExpr, Key: e.KeyVar, Value: e.ValVar}, q)
	if e.KeyExpr == nil {
		body.element(e.ValExpr, anyElement, q)
		return
	}
	body.follow(e.KeyExpr, q.input().without(position))
	value := e.ValExpr
	if e.Group { // each element is a list of the values
		value = &hclsyntax.TupleConsExpr{Exprs: []hclsyntax.Expression{value}, SrcRange: value.Range()}
	}
	body.element(value, "", q)
}

func (s traceScope) operation(e *hclsyntax.BinaryOpExpr, q query) {
	// In Terraform, x == null is known even if parts of x are not, but is sensitive if any part of x is.
	if IsNull(e.LHS) || IsNull(e.RHS) {
		s.followAll(q.only(sensitivity), e.LHS, e.RHS)
		q = q.input(keysOnly)
	}
	s.followAll(q, e.LHS, e.RHS)
}

// elementFunctions maps each function that returns elements of its arguments to the traits that spread from any
// part of an argument to the whole result: try(x, []) is wholly unknown if any part of x is.
var elementFunctions = map[string]trait{
	"concat": 0, "merge": 0, "tolist": 0, "tomap": 0, "slice": 0, "reverse": 0,
	"try": afterApply, "coalesce": sensitivity, "coalescelist": sensitivity,
	"toset": sensitivity | afterApply, "distinct": sensitivity | afterApply,
}

// call traces a function's arguments. Unless the function is a special case, its result depends on all their parts.
func (s traceScope) call(e *hclsyntax.FunctionCallExpr, q query) {
	spreading, returnsElements := elementFunctions[e.Name]
	step, rest := q.next()
	switch {
	case functionShapes[e.Name] == ListShape && step != "" && step != keysOnly && !isListStep(step):
		// A list has no attributes.
	case returnsElements:
		s.followAll(q.input().only(spreading), e.Args...)
		for i, arg := range e.Args {
			if e.ExpandFinal && i == len(e.Args)-1 {
				s.follow(arg, q.input(keysOnly))
				q = q.under(anyElement)
			}
			s.follow(arg, q)
		}
	case e.Name == "sensitive":
		s.foundSensitive("a call of sensitive()", q)
		s.followAll(q, e.Args...)
	case e.ExpandFinal: // the cases below need to know which argument is which
		s.followAll(s.define(e, q), e.Args...)
	case e.Name == "values" && isListStep(step):
		s.followAll(rest.under(anyElement), e.Args...)
	case e.Name == "values":
		s.followAll(q, e.Args...)
	case e.Name == "one":
		s.followAll(q.input(keysOnly), e.Args...)
		s.followAll(q.under(listElement), e.Args...)
	case e.Name == "nonsensitive":
		s.followAll(q.without(sensitivity), e.Args...)
	case e.Name == "flatten":
		s.flatten(e.Args, q)
	case e.Name == "zipmap" && step == keysOnly && len(e.Args) == 2:
		s.follow(e.Args[0], q.input())
		s.follow(e.Args[1], q)
	case e.Name == "keys", e.Name == "length":
		s.followAll(s.define(e, q).under(keysOnly), e.Args...)
	case (e.Name == "lookup" || e.Name == "element") && len(e.Args) > 1:
		name, _ := Constant(e.Args[1])
		s.follow(e.Args[0], q.under(cmp.Or(name, anyElement)))
		s.selector(e.Args[0], e.Args[1], q)
		s.followAll(q, e.Args[2:]...)
	default:
		s.ByPosition = s.ByPosition || e.Name == "index" && q.traits&position != 0
		s.followAll(s.define(e, q), e.Args...)
	}
}

func (s traceScope) flatten(args []hclsyntax.Expression, q query) {
	step, rest := q.next()
	next, _ := rest.next()
	switch {
	case step == "":
		s.followAll(q, args...)
	case step == keysOnly:
		// A deeper value is more often a string than a list, and a string does not affect the keys. If it is an
		// unknown or a sensitive list, Terraform refuses the rewritten for_each.
		s.followAll(q, args...)
		s.followAll(q.under(listElement), args...)
	case next != listElement && next != nestedLists: // no element of the result is a list
		s.followAll(rest.under(nestedLists, listElement), args...)
	}
}

func (s traceScope) foundSensitive(source string, q query) {
	if q.traits&sensitivity != 0 {
		s.Sensitive = source
	}
}

// reference traces a query whose path starts with a reference, such as local.rules. It reports whether this
// module's code defines the value. A module's variable does not count, since another caller may pass anything.
func (s traceScope) reference(q query) (isDefined bool) {
	if length := s.loopVariableLength(q.part); length > 0 {
		s.loopVariables[strings.Join(q.part[:length], ".")](query{q.part[length:], q.traits})
		return true
	}
	return s.referent(Definition{Module: s.module, Owner: s.owner}.Resolve(q.part), q.traits)
}

func (s traceScope) referent(to Referent, traits trait) (isDefined bool) {
	value, rest := to.Value()
	q := query{rest, traits}
	switch to.Root {
	case "local":
		s.enter(value, q)
		return value.Expr != nil
	case "var":
		if to.Module.IsSensitive(to.Block) {
			s.foundSensitive(to.String(), q)
		}
		if to.Module.Call == nil && !slices.Contains(s.RootVariables, to.Name) {
			s.RootVariables = append(s.RootVariables, to.Name)
		}
		s.enter(to.argument(), q)
		if traits&sensitivity != 0 && declaredType(to.Block).IsSetType() { // the conversion acts as toset
			s.enter(to.argument(), query{traits: sensitivity})
		}
	case "each":
		if to.Name != "key" { // Terraform has checked that the keys are known and not sensitive
			s.enter(value, q.under(anyElement))
		}
	case "module":
		for _, output := range to.outputs() {
			s.referent(output, traits)
		}
	case outputRoot:
		if to.Module.IsSensitive(to.Block) {
			s.foundSensitive(to.Module.Address+"."+to.Name, q)
		}
		s.enter(value, q)
	}
	if to.Resource != nil || to.Root == "data" {
		s.attribute(to, traits)
	}
	return false
}

// attribute traces a reference to a resource or a data source.
func (s traceScope) attribute(to Referent, traits trait) {
	name, rest := to.member()
	isWhole := name == "" || name == anyElement
	isSecret := strings.HasPrefix(strings.TrimPrefix(to.String(), "data."), "azurerm_key_vault_secret.")
	if isSecret && (isWhole || name == "value") {
		s.foundSensitive(to.String(), query{traits: traits})
	}
	if to.Resource == nil || name == keysOnly || name == listElement {
		return
	}
	value, _ := to.Value()
	s.enter(value, query{rest, traits})
	// An attribute that the block does not set is "known after apply".
	if value.Expr == nil && traits&afterApply != 0 {
		s.AfterApply = strings.TrimSuffix(to.address()+"."+name, ".")
	}
	if !isWhole {
		return
	}
	for _, part := range to.Block.Parts {
		for _, argument := range allArguments(part.Body) {
			value.Expr = argument.Expr
			s.enter(value, query{traits: traits & sensitivity})
		}
	}
}
