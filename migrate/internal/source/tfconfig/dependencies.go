package tfconfig

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
)

// GroupArguments are the arguments by which a rule's resource names its NSG.
var GroupArguments = []string{"network_security_group_name", "parent_id", "resource_id"}

// Groups returns the NSG resources that a rule resource's [GroupArguments] refer to: directly, or through
// locals, for_each, module arguments and outputs. It returns none if the NSG's name comes from anywhere else.
func (r *Resource) Groups() []*Resource { return r.groups() }

// MayUseOtherGroup reports whether a rule resource's code chooses between one of [Resource.Groups] and an NSG
// from elsewhere, as in var.create ? azurerm_network_security_group.this[0].name : var.existing.
func (r *Resource) MayUseOtherGroup() bool { return r.mayUseOtherGroup() }

func (r *Resource) choosesOtherGroup() (mayUse bool) {
	starts := r.Module.place(&r.Block, lists.Map(GroupArguments, r.Expr)...)
	isValue := func(to Referent, _ hcl.Traversal) bool { return to.Resource == nil && to.Root != "data" }
	Walk(starts, isValue, func(d Definition) {
		isOwnGroup := func(e hclsyntax.Expression) bool { return len(groupsIn(d.Module.place(d.Owner, e))) > 0 }
		isOther := func(e hclsyntax.Expression) bool { return !isOwnGroup(e) && !IsEmpty(d.Module.Eval(e)) }
		for _, options := range choicesIn(d.Expr) {
			mayUse = mayUse || slices.ContainsFunc(options, isOwnGroup) && slices.ContainsFunc(options, isOther)
		}
	})
	return mayUse
}

// choicesIn returns the options of each conditional, and of each call of try or coalesce, in an expression.
func choicesIn(e hcl.Expression) (choices [][]hclsyntax.Expression) {
	for _, conditional := range Nodes[*hclsyntax.ConditionalExpr](e) {
		choices = append(choices, []hclsyntax.Expression{conditional.TrueResult, conditional.FalseResult})
	}
	for _, call := range Nodes[*hclsyntax.FunctionCallExpr](e) {
		if call.Name == "try" || strings.HasPrefix(call.Name, "coalesce") {
			choices = append(choices, call.Args)
		}
	}
	return choices
}

// groupsBehind returns the NSG resources that some arguments of a block depend on.
func (m *Module) groupsBehind(b *Block, arguments ...string) []*Resource {
	return groupsIn(m.place(b, lists.Map(arguments, b.Expr)...))
}

func groupsIn(starts []Definition) []*Resource {
	resources, _ := dependencies(starts)
	return lists.Filter(resources, func(r *Resource) bool { return r.Kind() == KindGroup })
}

// dependencies returns the resources that starts refer to. As in Terraform's graph, a reference to part of a
// value depends on all of it. opaque holds the addresses of data sources and of modules without HCL.
func dependencies(starts []Definition) (resources []*Resource, opaque []string) {
	Walk(starts, func(to Referent, _ hcl.Traversal) bool {
		switch {
		case to.Resource != nil:
			resources = append(resources, to.Resource)
		case to.Root == "data", to.Call != nil && to.Call.Module == nil:
			opaque = append(opaque, to.address())
		default:
			return to.Root != "count" // count.index does not depend on the count expression's resources
		}
		return false
	}, nil)
	return lists.Unique(resources), opaque
}

// DependsOn returns the addresses, without instance keys, that the resource's arguments refer to, or that
// depends_on lists in the resource or in a module call above it. It includes data sources and modules whose HCL
// is missing, but not the resources that they may depend on in turn.
func (r *Resource) DependsOn() []string {
	isDependsOn := func(a *hcl.Attribute) bool { return a.Name == "depends_on" }
	var starts []Definition
	for _, part := range r.Parts {
		arguments := slices.DeleteFunc(allArguments(part.Body), isDependsOn)
		starts = append(starts, r.Module.place(&r.Block, lists.Map(arguments, expression)...)...)
	}
	addresses := dependsOn(r.Module, &r.Block)
	for call := r.Module.Call; call != nil; call = call.Parent.Call {
		starts = append(starts, Definition{Module: call.Parent, Expr: call.Repetition()})
		addresses = append(addresses, dependsOn(call.Parent, &call.Block)...)
	}
	resources, opaque := dependencies(starts)
	addresses = slices.Concat(addresses, opaque, lists.Map(resources, (*Resource).Address))
	slices.Sort(addresses)
	return slices.Compact(addresses)
}

func dependsOn(m *Module, b *Block) (addresses []string) {
	if a := b.Attr("depends_on"); a != nil {
		entries, _ := hcl.ExprList(a.Expr)
		for _, entry := range entries {
			if ref, diags := hcl.AbsTraversalForExpr(entry); !diags.HasErrors() {
				addresses = append(addresses, Definition{Module: m}.Resolve(Steps(ref)).address())
			}
		}
	}
	return addresses
}

// allArguments returns the arguments of a body, sorted by name, followed by the arguments of its nested blocks.
func allArguments(body hcl.Body) (all []*hcl.Attribute) {
	own, _ := body.JustAttributes()
	for _, name := range slices.Sorted(maps.Keys(own)) {
		all = append(all, own[name])
	}
	if syntax, ok := body.(*hclsyntax.Body); ok {
		for _, nested := range syntax.Blocks {
			all = append(all, allArguments(nested.Body)...)
		}
	}
	return all
}
