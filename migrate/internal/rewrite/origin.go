package rewrite

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// A dynamic block may loop over anything, but a resource's for_each must have
// keys that are known when planning and not sensitive. Values inside may be
// either, and often are: a rule's address is that of a new public IP. So this
// file traces one part of a value to where it comes from, and ignores the rest.

// origin names a source that a for_each cannot have. Either field may be empty.
type origin struct{ sensitive, late string }

// part leads into a value by names and by the steps below. No steps mean all of it.
type part []string

const (
	anyElement = "*"
	keysOnly   = "#"
	// maxDepth ends the trace of a local that refers to a part of itself.
	maxDepth = 16
)

func (p part) under(steps ...string) part { return slices.Concat(steps, p) }

// scope is a module and the loop variables in force.
type scope struct {
	*tracer
	module *tfconfig.Module
	bound  map[string]func(part)
}

type tracer struct {
	origin
	// variables are those of the root module that were met.
	variables []string
	// ignored is what the expression being traced keeps from its result.
	ignored trait
	seen    map[visit]bool
}

// trait is a set of the fields of [origin].
type trait int

const (
	sensitivity trait = 1 << iota
	lateness
)

type visit struct {
	module  *tfconfig.Module
	part    string
	ignored trait
}

func (t *tracer) foundSensitive(source string) {
	if t.ignored&sensitivity == 0 {
		t.sensitive = source
	}
}

func (t *tracer) foundLate(source string) {
	if t.ignored&lateness == 0 {
		t.late = source
	}
}

// ignoring follows expressions for only the other trait.
func (s scope) ignoring(t trait, p part, exprs ...hclsyntax.Expression) {
	outer := s.ignored
	s.ignored |= t
	for _, e := range exprs {
		s.follow(e, p)
	}
	s.ignored = outer
}

func newScope(m *tfconfig.Module) scope {
	return scope{tracer: &tracer{seen: map[visit]bool{}}, module: m}
}

// origin traces how many rules r gives, and some of their fields.
func (r *rule) origin(g *tfconfig.Resource, fields ...string) origin {
	s := newScope(g.Module).inside(g.Module, &g.Block)
	if l := r.loop; l != nil {
		if l.nullGuard != neverNull { // either guard is sensitive as a whole if any part is
			s.ignoring(lateness, nil, l.collection.(hclsyntax.Expression))
		}
		s = s.loop(l.collection, l.key, l.value)
		s.follow(l.filter, nil)
	}
	for _, name := range fields {
		s.follow(r.field(name), nil)
	}
	return s.origin
}

// inside returns the scope of a top-level block's arguments.
func (s scope) inside(m *tfconfig.Module, b *tfconfig.Block) scope {
	top := scope{tracer: s.tracer, module: m}
	return scope{s.tracer, m, map[string]func(part){
		"each.key":   func(part) {},
		"each.value": func(p part) { top.follow(argument(b, "for_each"), p.under(anyElement)) },
	}}
}

// loop traces a collection's keys, and returns the scope of the loop's body.
func (s scope) loop(collection hcl.Expression, key, value string) scope {
	s.follow(collection, part{keysOnly})
	inner := scope{s.tracer, s.module, map[string]func(part){}}
	maps.Copy(inner.bound, s.bound)
	inner.bound[key] = func(part) {}
	inner.bound[value] = func(p part) { s.follow(collection, p.under(anyElement)) }
	return inner
}

func (s scope) follow(e hcl.Expression, p part) {
	if e == nil || len(p) > maxDepth {
		return
	}
	switch e := unwrap(e).(type) {
	case *hclsyntax.ScopeTraversalExpr:
		s.reference(p.under(steps(e.Traversal)...))
	case *hclsyntax.RelativeTraversalExpr:
		s.follow(e.Source, p.under(steps(e.Traversal)...))
	case *hclsyntax.IndexExpr:
		s.follow(e.Key, nil)
		s.follow(e.Collection, p.under(anyElement))
	case *hclsyntax.ConditionalExpr:
		s.follow(e.Condition, nil)
		s.follow(e.TrueResult, p)
		s.follow(e.FalseResult, p)
	case *hclsyntax.UnaryOpExpr:
		s.follow(e.Val, nil)
	case *hclsyntax.BinaryOpExpr:
		s.operation(e)
	case *hclsyntax.TupleConsExpr:
		for _, element := range e.Exprs {
			s.element(element, anyElement, p)
		}
	case *hclsyntax.ObjectConsExpr:
		for _, item := range e.Items {
			name, ok := constant(item.KeyExpr)
			if !ok {
				s.follow(item.KeyExpr, nil)
			}
			s.element(item.ValueExpr, name, p)
		}
	case *hclsyntax.ForExpr:
		body, name := s.loop(e.CollExpr, e.KeyVar, e.ValVar), anyElement
		if e.CondExpr != nil {
			body.follow(e.CondExpr, nil)
		}
		if e.KeyExpr != nil {
			body.follow(e.KeyExpr, nil)
			name = ""
		}
		body.element(e.ValExpr, name, p)
	case *hclsyntax.FunctionCallExpr:
		s.call(e, p)
	case *hclsyntax.TemplateExpr:
		for _, piece := range e.Parts {
			s.follow(piece, nil)
		}
	default:
		for _, ref := range e.Variables() {
			s.reference(steps(ref))
		}
	}
}

// element follows one element of a collection if p leads into it. An empty name may be any.
func (s scope) element(e hcl.Expression, name string, p part) {
	switch {
	case len(p) == 0:
		s.follow(e, nil)
	case p[0] == keysOnly:
		return
	case p[0] == anyElement, p[0] == name, name == "":
		s.follow(e, p[1:])
	}
}

func (s scope) operation(e *hclsyntax.BinaryOpExpr) {
	var p part
	// A collection is known not to be null whatever is in it, but a mark from
	// anywhere in it lands on the answer.
	if isNull(e.LHS) || isNull(e.RHS) {
		p = part{keysOnly}
		s.ignoring(lateness, nil, e.LHS, e.RHS)
	}
	s.follow(e.LHS, p)
	s.follow(e.RHS, p)
}

// call takes a function that it does not know to depend on all of each argument.
func (s scope) call(e *hclsyntax.FunctionCallExpr, p part) {
	parts := []part{nil}
	switch e.Name {
	case "sensitive":
		s.foundSensitive("a call of sensitive()")
		return
	case "nonsensitive":
		s.ignoring(sensitivity, p, e.Args...)
		return
	case "try": // unknown as a whole if any part is
		s.ignoring(sensitivity, nil, e.Args...)
		parts = []part{p}
	case "coalesce", "coalescelist": // sensitive as a whole if any part is
		s.ignoring(lateness, nil, e.Args...)
		parts = []part{p}
	case "concat", "merge", "tolist", "tomap", "values", "slice", "reverse":
		parts = []part{p}
		if e.ExpandFinal {
			parts = []part{{keysOnly}, p.under(anyElement)}
		}
	case "flatten":
		parts = []part{p, p.under(anyElement)}
	case "keys", "length":
		parts = []part{{keysOnly}}
	case "lookup", "element":
		if len(e.Args) > 1 {
			name, _ := constant(e.Args[1])
			s.follow(e.Args[0], p.under(cmp.Or(name, anyElement)))
			s.follow(e.Args[1], nil)
			for _, fallback := range e.Args[2:] {
				s.follow(fallback, p)
			}
			return
		}
	}
	for _, arg := range e.Args {
		for _, p := range parts {
			s.follow(arg, p)
		}
	}
}

func steps(ref hcl.Traversal) part {
	p := make(part, len(ref))
	for i, step := range ref {
		p[i] = cmp.Or(tfconfig.StepName(step), anyElement)
	}
	return p
}

// reference follows p, which starts with the name of a variable.
func (s scope) reference(p part) {
	for n := 1; n <= min(2, len(p)); n++ {
		if follow := s.bound[strings.Join(p[:n], ".")]; follow != nil {
			follow(p[n:])
			return
		}
	}
	m, at := s.module, visit{s.module, strings.Join(p, "."), s.ignored}
	if len(p) < 2 || s.seen[at] {
		return
	}
	s.seen[at] = true
	switch root, name, rest := p[0], p[1], p[2:]; root {
	case "local":
		if local := m.Locals[name]; local != nil {
			scope{tracer: s.tracer, module: m}.follow(local.Expr, rest)
		}
	case "var":
		s.checkSensitive(m, m.Variables[name], "var."+name)
		if c := m.Call; c != nil {
			s.inside(c.Parent, &c.Block).follow(argument(&c.Block, name), rest)
		} else if !slices.Contains(s.variables, name) {
			s.variables = append(s.variables, name)
		}
	case "module":
		if i := slices.IndexFunc(m.Calls, func(c *tfconfig.Call) bool { return c.Name == name }); i >= 0 {
			s.outputs(m.Calls[i], rest)
		}
	case "data":
		if name == "azurerm_key_vault_secret" && slices.Contains(rest, "value") {
			s.foundSensitive("data." + name + "." + rest[0])
		}
	default:
		if r := findResource(m, root, name); r != nil {
			s.attribute(r, rest)
		}
	}
}

func findResource(m *tfconfig.Module, kind, name string) *tfconfig.Resource {
	for _, r := range m.Resources {
		if r.Type == kind && r.Name == name {
			return r
		}
	}
	return nil
}

func (s scope) checkSensitive(m *tfconfig.Module, b *tfconfig.Block, name string) {
	if isSensitive(m, b) {
		s.foundSensitive(name)
	}
}

// instance drops the step that picks one of a block's instances. It returns
// false if only the keys are wanted, which Terraform knows when it plans.
func instance(b *tfconfig.Block, p part) (part, bool) {
	if len(p) > 0 && p[0] == keysOnly {
		return nil, false
	}
	if len(p) > 0 && b.Repeated() {
		return p[1:], true
	}
	return p, true
}

func (s scope) outputs(c *tfconfig.Call, p part) {
	p, ok := instance(&c.Block, p)
	if !ok || c.Module == nil {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(c.Module.Outputs)) {
		if len(p) == 0 || p[0] == name {
			output := c.Module.Outputs[name]
			s.checkSensitive(c.Module, output, c.Address()+"."+name)
			scope{tracer: s.tracer, module: c.Module}.element(argument(output, "value"), name, p)
		}
	}
}

// attribute takes whatever a resource's block does not set to be known only after the apply.
func (s scope) attribute(r *tfconfig.Resource, p part) {
	p, ok := instance(&r.Block, p)
	if !ok {
		return
	}
	switch {
	case len(p) == 0:
		s.foundLate(r.Address())
	case r.Attr(p[0]) == nil:
		s.foundLate(r.Address() + "." + p[0])
	default:
		s.inside(r.Module, &r.Block).follow(argument(&r.Block, p[0]), p[1:])
	}
}
