package tfconfig

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// GroupArguments are the arguments by which a rule's resource names its NSG.
var GroupArguments = []string{"network_security_group_name", "parent_id", "resource_id"}

// Groups returns the NSG resources from which a rule's resource takes the name of its NSG: directly, or through locals,
// for_each, module arguments and outputs. It returns none if the name comes from anywhere else.
func (r *Resource) Groups() []*Resource { return r.Module.groupsBehind(&r.Block, GroupArguments...) }

// groupsBehind returns the NSG resources that some arguments of a block depend on.
func (m *Module) groupsBehind(b *Block, arguments ...string) []*Resource {
	t := newTracer()
	for _, name := range arguments {
		t.in(m, b).argument(b.Attr(name), query{traits: dependency})
	}
	return slices.DeleteFunc(t.resources, func(r *Resource) bool { return r.Kind() != KindGroup })
}

// DependsOn returns the addresses, without instance keys, of what the resource's arguments refer to, and of what
// depends_on names here or in a module call above. The list includes data sources and modules whose HCL is missing,
// although either may lead further.
func (r *Resource) DependsOn() []string {
	t := newTracer()
	q := query{traits: dependency}
	for _, a := range r.arguments() {
		t.in(r.Module, &r.Block).argument(a, q)
	}
	addresses := dependsOn(r.Module, &r.Block)
	for call := r.Module.Call; call != nil; call = call.Parent.Call {
		t.in(call.Parent, nil).argument(call.Attr("count"), q)
		t.in(call.Parent, nil).argument(call.Attr("for_each"), q)
		addresses = append(addresses, dependsOn(call.Parent, &call.Block)...)
	}
	addresses = slices.Concat(addresses, t.opaque, convertAll(t.resources, (*Resource).Address))
	slices.Sort(addresses)
	return slices.Compact(addresses)
}

func dependsOn(m *Module, b *Block) []string {
	a := b.Attr("depends_on")
	if a == nil {
		return nil
	}
	entries, _ := hcl.ExprList(a.Expr)
	var addresses []string
	for _, entry := range entries {
		if ref, diags := hcl.AbsTraversalForExpr(entry); !diags.HasErrors() {
			addresses = append(addresses, JoinAddress(m.Address, ref.RootName()+"."+step(ref, 1)))
		}
	}
	return addresses
}

// arguments returns the arguments of the block and of its nested blocks, except depends_on.
func (b *Block) arguments() []*hcl.Attribute {
	var all []*hcl.Attribute
	for _, p := range b.Parts {
		if p.Syntax == nil {
			attrs, _ := p.Body.JustAttributes()
			all = slices.AppendSeq(all, maps.Values(attrs))
			continue
		}
		_ = hclsyntax.VisitAll(p.Syntax.Body, func(node hclsyntax.Node) hcl.Diagnostics {
			if a, ok := node.(*hclsyntax.Attribute); ok {
				all = append(all, a.AsHCLAttribute())
			}
			return nil
		})
	}
	return slices.DeleteFunc(all, func(a *hcl.Attribute) bool { return a.Name == "depends_on" })
}

// references traces every reference in e.
func (s traceScope) references(e hcl.Expression, q query) {
	for _, ref := range e.Variables() {
		s.reference(q.input(Steps(ref)...))
	}
}

// reference traces a query whose part starts with a reference, such as local.rules. It reports whether this module's
// text defines the value. A module's variable does not count, since another caller may pass anything.
func (s traceScope) reference(q query) (isDefined bool) {
	for length := 1; length <= min(2, len(q.part)); length++ {
		if trace := s.loopVariables[strings.Join(q.part[:length], ".")]; trace != nil {
			trace(query{q.part[length:], q.traits})
			return true
		}
	}
	m := s.module
	root, q := q.next()
	name, q := q.next()
	switch root {
	case "local":
		s.in(m, nil).argument(m.Locals[name], q)
		return m.Locals[name] != nil
	case "each":
		if name == "key" { // Terraform has checked that the keys are known and not sensitive
			q = q.only(dependency)
		}
		if s.owner != nil {
			s.in(m, nil).argument(s.owner.Attr("for_each"), q.under(anyElement))
		}
	case "var":
		s.variable(name, q)
	case "module":
		s.outputs(m.calls[name], q)
	case "data":
		label, rest := q.next()
		s.opaque = append(s.opaque, JoinAddress(m.Address, "data."+name+"."+label))
		if name == "azurerm_key_vault_secret" && slices.Contains(rest.part, "value") {
			s.foundSensitive("data."+name+"."+label, q)
		}
	default:
		s.resource(m.Resource(root, name), q)
	}
	return false
}

func (s traceScope) variable(name string, q query) {
	if s.module.IsSensitive(s.module.Variables[name]) {
		s.foundSensitive("var."+name, q)
	}
	if call := s.module.Call; call != nil {
		s.in(call.Parent, &call.Block).argument(call.Attr(name), q)
	} else if !slices.Contains(s.RootVariables, name) {
		s.RootVariables = append(s.RootVariables, name)
	}
}

// member returns the attribute or output that a query asks of a block's instances, and the query for its value.
// The name is empty for all of them, and keysOnly if only the instances' keys are wanted.
func member(b *Block, q query) (name string, rest query) {
	name, rest = q.next()
	if b.Repeated() && name != keysOnly {
		return rest.next()
	}
	return name, rest
}

func (s traceScope) outputs(call *Call, q query) {
	if call == nil {
		return
	}
	if call.Module == nil {
		s.opaque = append(s.opaque, call.Address())
		return
	}
	wanted, rest := member(&call.Block, q)
	for _, name := range slices.Sorted(maps.Keys(call.Module.Outputs)) {
		if !selects(wanted, name) {
			continue
		}
		output := call.Module.Outputs[name]
		if call.Module.IsSensitive(output) {
			s.foundSensitive(call.Address()+"."+name, q)
		}
		s.in(call.Module, nil).argument(output.Attr("value"), rest)
	}
}

// resource takes whatever a resource's block does not set to be known only after the apply.
func (s traceScope) resource(r *Resource, q query) {
	if r == nil {
		return
	}
	name, rest := member(&r.Block, q)
	switch {
	case q.traits == dependency:
		if !slices.Contains(s.resources, r) {
			s.resources = append(s.resources, r)
		}
	case r.Attr(name) != nil:
		s.in(r.Module, &r.Block).argument(r.Attr(name), rest)
	case name != keysOnly && q.traits&afterApply != 0:
		s.AfterApply = strings.TrimSuffix(r.Address()+"."+name, ".")
	}
}
