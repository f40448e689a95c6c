package tfconfig

import (
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Instance is one instance of a block, evaluated in a [View].
type Instance struct {
	// Address includes the instance keys that are known.
	Address string
	// Open is set if the count or for_each of the block, or of a module call above it, is unknown. This one Instance
	// then represents any number of instances.
	Open bool
	// Resource is nil for an import block.
	Resource *Resource

	block *Block
	scope *moduleScope
	bound bindings
}

// Origin returns the instance's address, with the position of its block.
func (in Instance) Origin() nsg.Origin {
	file, line := in.block.Position()
	return nsg.Origin{Address: in.Address, File: file, Line: line}
}

// Instances returns the instances of a resource, in every instance of its module.
func (v *View) Instances(r *Resource) []Instance {
	return v.instancesOf(r.Module, &r.Block, r.instanceIn)
}

func (v *View) instancesOf(m *Module, b *Block, instanceIn func(*moduleScope, turn) Instance) []Instance {
	var all []Instance
	for _, s := range v.instancesWithinBudget(m, b) {
		for _, t := range s.expand(b).turns {
			all = append(all, instanceIn(s, t))
		}
	}
	return all
}

// SwitchedOff returns an [Instance] with Open set for each place where an empty count or for_each, on the
// resource or a module call above it, leaves the resource without instances. A run with other variables may have
// some there.
func (v *View) SwitchedOff(r *Resource) []Instance {
	openInstance := func(s *moduleScope) Instance { return r.instanceIn(s, turn{open: true}) }
	return lists.Map(v.scopesWithout(r.Module, &r.Block), openInstance)
}

// scopesWithout returns the instances of a module in which a block has no instance. Where the module itself has
// no instance, it returns an open one (see [Instance.Open]).
func (v *View) scopesWithout(m *Module, b *Block) []*moduleScope {
	var scopes []*moduleScope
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

func (s *moduleScope) instance(b *Block, name string, t turn) Instance {
	return Instance{
		Address: JoinAddress(s.address, name+t.key), Open: s.open || t.open,
		block: b, scope: s, bound: t.bound,
	}
}

func (r *Resource) instanceIn(s *moduleScope, t turn) Instance {
	in := s.instance(&r.Block, r.Type+"."+r.Name, t)
	in.Resource = r
	return in
}

func (v *View) moduleInstances(m *Module) []*moduleScope {
	if m.Call == nil {
		return []*moduleScope{v.root}
	}
	if all, ok := v.instances[m]; ok {
		return all
	}
	var all []*moduleScope
	for _, caller := range v.instancesWithinBudget(m.Call.Parent, &m.Call.Block) {
		for _, t := range caller.expand(&m.Call.Block).turns {
			all = append(all, caller.call(m.Call, t))
		}
	}
	v.instances[m] = all
	return all
}

// ModuleInstances returns the address of each instance of a called module whose keys are known.
func (v *View) ModuleInstances() []string {
	var addresses []string
	for _, m := range v.root.module.config.Modules[1:] {
		for _, s := range v.moduleInstances(m) {
			if !s.open {
				addresses = append(addresses, s.address)
			}
		}
	}
	return addresses
}

// instancesWithinBudget returns the instances of a module, if the budget allows evaluating the block in each.
// Otherwise it returns one instance that represents them all (see [Instance.Open]).
func (v *View) instancesWithinBudget(m *Module, b *Block) []*moduleScope {
	all := v.moduleInstances(m)
	file, line := b.Position()
	if v.budget.spend(len(all)*blockCost, hcl.Range{Filename: file, Start: hcl.Pos{Line: line}}) {
		return all
	}
	return []*moduleScope{v.anyInstance(m)}
}

func (v *View) anyInstance(m *Module) *moduleScope {
	if m.Call == nil {
		return v.root
	}
	return v.anyInstance(m.Call.Parent).call(m.Call, turn{open: m.Call.Repeated()})
}

// Instance returns the instance at an address, such as one from a state. It returns false if the HCL has no such
// block, or if the block certainly has no such instance.
func (v *View) Instance(address string) (Instance, bool) {
	r := v.root.module.config.Resource(address)
	if r == nil {
		return Instance{}, false
	}
	s, t, found := v.locate(r.Module, &r.Block, r.Address(), InstanceKeys(address))
	if !found {
		return Instance{}, false
	}
	return r.instanceIn(s, t), true
}

// locate finds the instance of a block that has the given [InstanceKeys], and returns its module's scope and its turn.
func (v *View) locate(m *Module, b *Block, address string, keys map[string]string) (*moduleScope, turn, bool) {
	s := v.root
	if m.Call != nil {
		caller, callTurn, found := v.locate(m.Call.Parent, &m.Call.Block, m.Address, keys)
		if !found {
			return nil, turn{}, false
		}
		s = caller.call(m.Call, callTurn)
	}
	all := s.expand(b)
	if i, found := all.index[keys[address]]; found {
		return s, all.turns[i], true
	}
	key := ParseKey(keys[address]) // Terraform and spellKey escape some characters differently
	switch i, found := all.index[spellKey(key)]; {
	case found && key != cty.NilVal:
		return s, all.turns[i], true
	case key.Type() == cty.Number:
		return s, countTurn(key), all.open
	}
	return s, eachTurn(key, cty.DynamicVal), all.open && key.Type() == cty.String
}

// turn is one iteration of a count or a for_each. A block with neither has a single, zero turn.
type turn struct {
	// key is as in an address: [0] or ["a"].
	key   string
	bound bindings
	// open is set if the count or for_each is unknown. This one turn then represents all iterations.
	open bool
}

func countTurn(index cty.Value) turn {
	return turn{key: spellKey(index), bound: bindings{"count": cty.ObjectVal(bindings{"index": index})}}
}

func eachTurn(key, value cty.Value) turn {
	return turn{key: spellKey(key), bound: bindings{"each": cty.ObjectVal(bindings{"key": key, "value": value})}}
}

// expansion holds the iterations of one block's count or for_each.
type expansion struct {
	turns []turn
	index map[string]int // by key
	open  bool
}

var (
	singleExpansion  = expansion{turns: []turn{{}}, index: map[string]int{"": 0}}
	unknownExpansion = expansion{turns: []turn{{open: true}}, open: true}
)

func (s *moduleScope) expand(b *Block) expansion {
	if e, ok := s.expansions[b]; ok {
		return e
	}
	if !b.Repeated() {
		return singleExpansion
	}
	if s.expansions == nil {
		s.expansions = map[*Block]expansion{}
	}
	s.expansions[b] = unknownExpansion // a count or for_each that refers to its own block is unknown
	turnsOf := s.countTurns
	if b.Attr("count") == nil {
		turnsOf = func(forEach hcl.Expression) ([]turn, bool) { return s.eachTurns(forEach, nil) }
	}
	if turns, known := turnsOf(b.Repetition()); known {
		e := expansion{turns: turns, index: make(map[string]int, len(turns))}
		for i, t := range turns {
			e.index[t.key] = i
		}
		s.expansions[b] = e
	}
	return s.expansions[b]
}

func (s *moduleScope) countTurns(count hcl.Expression) (turns []turn, known bool) {
	v, _ := s.eval(count, nil).Unmark()
	v, err := convert.Convert(v, cty.Number)
	if err != nil || !v.IsKnown() || v.IsNull() {
		return nil, false
	}
	n, _ := v.AsBigFloat().Int64()
	if n < 0 || !s.view.budget.spendOnInstances(int(min(n, maxSteps)), count.Range()) {
		return nil, false
	}
	for i := range n {
		turns = append(turns, countTurn(cty.NumberIntVal(i)))
	}
	return turns, true
}

// eachTurns evaluates a for_each, which may be nil. Each key and value gets the marks of the collection.
func (s *moduleScope) eachTurns(forEach hcl.Expression, bound bindings) (turns []turn, known bool) {
	v, marks := s.eval(forEach, bound).Unmark()
	mayShrink := v.Type().IsSetType() && !v.IsWhollyKnown() // a set's unknown elements may turn out equal
	if !isCollection(v) || mayShrink || !s.view.budget.spendOnInstances(v.LengthInt(), forEach.Range()) {
		return nil, false
	}
	for key, value := range v.Elements() {
		turns = append(turns, eachTurn(key.WithMarks(marks), value.WithMarks(marks)))
	}
	return turns, true
}

// Arguments returns an object with each of the named arguments that the block sets.
// Parts of the object may be unknown, and a sensitive part is marked.
func (in Instance) Arguments(names ...string) cty.Value {
	values := make(map[string]cty.Value, len(names))
	for _, name := range names {
		if e := in.block.Expr(name); e != nil {
			values[name] = in.scope.eval(e, in.bound)
		}
	}
	return cty.ObjectVal(values)
}

// Text returns a string argument, with a [Gap] for each unknown part. It returns "" for an absent or null argument.
func (in Instance) Text(name string) string {
	if e := in.block.Expr(name); e != nil {
		return in.text(native(e))
	}
	return ""
}

func (in Instance) text(e hclsyntax.Expression) string {
	v, _ := in.scope.eval(e, in.bound).Unmark()
	v, err := convert.Convert(v, cty.String)
	switch {
	case err != nil:
		return Gap
	case v.IsNull():
		return ""
	case v.IsKnown():
		return v.AsString()
	}
	if template, ok := e.(*hclsyntax.TemplateExpr); ok {
		return strings.Join(lists.Map(template.Parts, in.text), "")
	}
	return v.Range().StringPrefix() + Gap
}
