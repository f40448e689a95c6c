package tfconfig

import (
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// GroupArguments are the arguments by which a rule's resource names its group.
var GroupArguments = []string{"network_security_group_name", "parent_id", "resource_id"}

// Groups returns the group resources from which a rule's resource takes the
// name of its group: directly, or through locals, for_each, module arguments
// and outputs. It returns none if the name comes from anywhere else.
func (r *Resource) Groups() []*Resource {
	t := newTracer()
	for _, name := range GroupArguments {
		t.follow(r.Module, &r.Block, r.Attr(name))
	}
	return t.groups()
}

// DependsOn returns the addresses, without instance keys, of what any argument
// reaches by those same ways, and of what depends_on names, here or in a module
// call above. A data source is among them, and so is a module whose HCL is missing:
// either may lead further.
func (r *Resource) DependsOn() []string {
	t := newTracer()
	for _, a := range r.arguments() {
		t.follow(r.Module, &r.Block, a)
	}
	addresses := dependsOn(r.Module, &r.Block)
	for call := r.Module.Call; call != nil; call = call.Parent.Call {
		t.follow(call.Parent, nil, call.Attr("count"))
		t.follow(call.Parent, nil, call.Attr("for_each"))
		addresses = append(addresses, dependsOn(call.Parent, &call.Block)...)
	}
	addresses = slices.Concat(addresses, t.opaque, convertAll(t.found, (*Resource).Address))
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

// arguments returns those of the block and of the blocks in it, but for depends_on.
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

// tracer follows references to the resources at their ends.
type tracer struct {
	found   []*Resource
	isFound map[*Resource]bool
	// opaque holds the addresses of the data sources and missing modules on the way.
	opaque []string
	seen   map[traced]bool
}

type traced struct {
	module *Module
	at     hcl.Range
}

func newTracer() *tracer { return &tracer{isFound: map[*Resource]bool{}, seen: map[traced]bool{}} }

func (t *tracer) groups() []*Resource {
	return slices.DeleteFunc(t.found, func(r *Resource) bool { return r.Kind() != KindGroup })
}

// follow traces an argument in module m. The owner gives "each" its meaning,
// and may be nil.
func (t *tracer) follow(m *Module, owner *Block, a *hcl.Attribute) {
	if a == nil || t.seen[traced{m, a.Range}] {
		return
	}
	t.seen[traced{m, a.Range}] = true
	for _, ref := range a.Expr.Variables() {
		switch root, name := ref.RootName(), step(ref, 1); root {
		case "local":
			t.follow(m, nil, m.Locals[name])
		case "each":
			if owner != nil {
				t.follow(m, nil, owner.Attr("for_each"))
			}
		case "var":
			if m.Call != nil {
				t.follow(m.Call.Parent, &m.Call.Block, m.Call.Attr(name))
			}
		case "data":
			t.opaque = append(t.opaque, JoinAddress(m.Address, "data."+name+"."+step(ref, 2)))
		case "module":
			t.followOutputs(m.calls[name], ref)
		default:
			if r := m.config.resources[JoinAddress(m.Address, root+"."+name)]; r != nil && !t.isFound[r] {
				t.found, t.isFound[r] = append(t.found, r), true
			}
		}
	}
}

func (t *tracer) followOutputs(c *Call, ref hcl.Traversal) {
	if c == nil {
		return
	}
	if c.Module == nil {
		t.opaque = append(t.opaque, c.Address())
		return
	}
	wanted := step(ref, 2)
	if c.Repeated() {
		wanted = step(ref, 3)
	}
	// A computed key ends the traversal early, and any output may be meant.
	for _, name := range slices.Sorted(maps.Keys(c.Module.Outputs)) {
		if wanted == "" || wanted == name {
			t.follow(c.Module, nil, c.Module.Outputs[name].Attr("value"))
		}
	}
}
