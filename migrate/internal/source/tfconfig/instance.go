package tfconfig

import (
	"maps"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// Instance is one instance of a block, as a [View] knows it.
type Instance struct {
	// Address has the instance keys that are known.
	Address string
	// Open is set if the count or for_each of the block, or of a module call above
	// it, is unknown. The instance then stands for however many there are.
	Open bool

	block *Block
	scope *scope
	bound bindings
}

// Instances returns those of a resource, in every instance of its module.
func (v *View) Instances(r *Resource) []Instance {
	return v.instancesOf(r.Module, &r.Block, r.Type+"."+r.Name)
}

func (v *View) instancesOf(m *Module, b *Block, name string) []Instance {
	var all []Instance
	for _, s := range v.affordable(m, b) {
		for _, t := range s.expand(b).turns {
			all = append(all, s.instance(b, name, t))
		}
	}
	return all
}

// SwitchedOff returns an open instance of a resource for each place where a count or a
// for_each, its own or a module call's, gives it none. Other variables may switch it on.
func (v *View) SwitchedOff(r *Resource) []Instance {
	var instances []Instance
	for _, s := range v.scopesWithout(r.Module, &r.Block) {
		instances = append(instances, s.instance(&r.Block, r.Type+"."+r.Name, turn{open: true}))
	}
	return instances
}

// scopesWithout returns the instances of a module in which a block has no instance, with
// a stand-in for each place where the module itself has none.
func (v *View) scopesWithout(m *Module, b *Block) []*scope {
	var scopes []*scope
	for _, s := range v.moduleInstances(m) {
		if len(s.expand(b).turns) == 0 {
			scopes = append(scopes, s)
		}
	}
	if m.Call != nil {
		for _, caller := range v.scopesWithout(m.Call.Parent, &m.Call.Block) {
			scopes = append(scopes, caller.call(m.Call, turn{open: true}))
		}
	}
	return scopes
}

func (s *scope) instance(b *Block, name string, t turn) Instance {
	return Instance{
		Address: JoinAddress(s.address, name+t.key), Open: s.open || t.open,
		block: b, scope: s, bound: t.bound,
	}
}

func (v *View) moduleInstances(m *Module) []*scope {
	if m.Call == nil {
		return []*scope{v.root}
	}
	if all, ok := v.instances[m]; ok {
		return all
	}
	var all []*scope
	for _, caller := range v.affordable(m.Call.Parent, &m.Call.Block) {
		for _, t := range caller.expand(&m.Call.Block).turns {
			all = append(all, caller.call(m.Call, t))
		}
	}
	v.instances[m] = all
	return all
}

// affordable returns the instances of a module, if a block can be paid for in each,
// and otherwise one that stands for them all.
func (v *View) affordable(m *Module, b *Block) []*scope {
	all := v.moduleInstances(m)
	file, line := b.Position()
	if v.budget.spend(len(all)*blockCost, hcl.Range{Filename: file, Start: hcl.Pos{Line: line}}) {
		return all
	}
	return []*scope{v.anyInstance(m)}
}

func (v *View) anyInstance(m *Module) *scope {
	if m.Call == nil {
		return v.root
	}
	return v.anyInstance(m.Call.Parent).call(m.Call, turn{open: m.Call.Repeated()})
}

// Instance returns the instance that a state has at an address. It returns false
// if the HCL lacks its block, or provably has no such instance any more.
func (v *View) Instance(address string) (Instance, bool) {
	r := v.root.module.config.Resource(address)
	steps, diags := hclsyntax.ParseTraversalAbs([]byte(address), "", hcl.InitialPos)
	if r == nil || diags.HasErrors() {
		return Instance{}, false
	}
	s := v.root
	for step(steps, 0) == "module" {
		call := s.module.calls[step(steps, 1)]
		if call == nil || call.Module == nil {
			return Instance{}, false
		}
		t, rest, ok := s.turnAt(&call.Block, steps[2:])
		if !ok {
			return Instance{}, false
		}
		s = s.call(call, t)
		steps = rest
	}
	if s.module != r.Module || len(steps) < 2 {
		return Instance{}, false
	}
	t, _, ok := s.turnAt(&r.Block, steps[2:])
	return s.instance(&r.Block, r.Type+"."+r.Name, t), ok
}

// turnAt finds a block's instance by the key that steps may start with, and
// returns the steps after that.
func (s *scope) turnAt(b *Block, steps hcl.Traversal) (t turn, rest hcl.Traversal, ok bool) {
	key := cty.NilVal
	if len(steps) > 0 {
		if index, isIndex := steps[0].(hcl.TraverseIndex); isIndex {
			key = index.Key
			steps = steps[1:]
		}
	}
	all := s.expand(b)
	if i, found := all.index[spellKey(key)]; found {
		return all.turns[i], steps, true
	}
	switch {
	case !all.open:
		return turn{}, nil, false
	case key.Type() == cty.Number:
		return countTurn(key), steps, true
	}
	return eachTurn(key, cty.DynamicVal), steps, key.Type() == cty.String
}

// turn is one round of a count or a for_each. A block with neither has the zero turn.
type turn struct {
	// key is as in an address: [0] or ["a"].
	key   string
	bound bindings
	// open is set on the one turn that stands for all those of an unknown loop.
	open bool
}

func countTurn(index cty.Value) turn {
	return turn{key: spellKey(index), bound: bindings{"count": cty.ObjectVal(bindings{"index": index})}}
}

func eachTurn(key, value cty.Value) turn {
	return turn{key: spellKey(key), bound: bindings{"each": cty.ObjectVal(bindings{"key": key, "value": value})}}
}

// spellKey returns "" for what is no key.
func spellKey(key cty.Value) string {
	switch key, _ = key.Unmark(); {
	case key.IsNull() || !key.IsKnown():
	case key.Type() == cty.Number:
		return "[" + key.AsBigFloat().Text('f', -1) + "]"
	case key.Type() == cty.String:
		return "[" + strconv.Quote(key.AsString()) + "]"
	}
	return ""
}

// expansion is the turns of one block.
type expansion struct {
	turns []turn
	index map[string]int // by key
	open  bool
}

func (s *scope) expand(b *Block) expansion {
	if known, ok := s.expansions[b]; ok {
		return known
	}
	e := expansion{turns: []turn{{}}}
	known := true
	if count := b.Attr("count"); count != nil {
		e.turns, known = s.countTurns(count)
	} else if forEach := b.Attr("for_each"); forEach != nil {
		e.turns, known = s.eachTurns(forEach)
	}
	if known {
		e.index = make(map[string]int, len(e.turns))
		for i, t := range e.turns {
			e.index[t.key] = i
		}
	} else {
		e = expansion{turns: []turn{{open: true}}, open: true}
	}
	if s.expansions == nil {
		s.expansions = map[*Block]expansion{}
	}
	s.expansions[b] = e
	return e
}

func (s *scope) countTurns(count *hcl.Attribute) (turns []turn, known bool) {
	v, _ := s.eval(count.Expr, nil).Unmark()
	v, err := convert.Convert(v, cty.Number)
	if err != nil || !v.IsKnown() || v.IsNull() {
		return nil, false
	}
	n, _ := v.AsBigFloat().Int64()
	if n < 0 || !s.view.budget.spend(int(min(n, maxWork))*instanceCost, count.Range) {
		return nil, false
	}
	for i := range n {
		turns = append(turns, countTurn(cty.NumberIntVal(i)))
	}
	return turns, true
}

func (s *scope) eachTurns(forEach *hcl.Attribute) (turns []turn, known bool) {
	elements, known := s.elements(forEach, nil)
	for _, e := range elements {
		turns = append(turns, eachTurn(e.key, e.value))
	}
	return turns, known
}

// element is one of a collection's. It has the marks of the collection too.
type element struct{ key, value cty.Value }

// elements evaluates a for_each argument. Their values may be unknown.
func (s *scope) elements(forEach *hcl.Attribute, bound bindings) (elements []element, known bool) {
	v, marks := s.eval(forEach.Expr, bound).Unmark()
	switch {
	case !v.IsKnown() || v.IsNull() || !v.CanIterateElements():
		return nil, false
	case v.Type().IsSetType() && !v.IsWhollyKnown(): // its unknown elements may turn out equal
		return nil, false
	case !s.view.budget.spend(v.LengthInt()*instanceCost, forEach.Range):
		return nil, false
	}
	for key, value := range v.Elements() {
		elements = append(elements, element{key.WithMarks(marks), value.WithMarks(marks)})
	}
	return elements, true
}

// Arguments returns an object of those of the named arguments that the block sets.
// Its parts may be unknown, and a sensitive part is marked.
func (in Instance) Arguments(names ...string) cty.Value {
	values := map[string]cty.Value{}
	for _, name := range names {
		if a := in.block.Attr(name); a != nil {
			values[name] = in.scope.eval(a.Expr, in.bound)
		}
	}
	return cty.ObjectVal(values)
}

// Gap stands for an unknown part in the result of [Instance.Text].
const Gap = "\x00"

// Text returns as much of a string argument as is known, with a [Gap] for each
// other part. An argument that is absent or null gives "".
func (in Instance) Text(name string) string {
	if a := in.block.Attr(name); a != nil {
		return in.scope.text(a.Expr, in.bound)
	}
	return ""
}

func (s *scope) text(expr hcl.Expression, bound bindings) string {
	v, _ := s.eval(expr, bound).Unmark()
	v, err := convert.Convert(v, cty.String)
	switch {
	case err != nil:
		return Gap
	case v.IsNull():
		return ""
	case v.IsKnown():
		return v.AsString()
	}
	template, ok := native(expr).(*hclsyntax.TemplateExpr)
	if !ok {
		return v.Range().StringPrefix() + Gap
	}
	return strings.Join(convertAll(template.Parts, func(part hclsyntax.Expression) string {
		return s.text(part, bound)
	}), "")
}

// with returns the bindings with one more.
func with(bound bindings, name string, value cty.Value) bindings {
	more := bindings{}
	maps.Copy(more, bound)
	more[name] = value
	return more
}
