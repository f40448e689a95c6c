package tfconfig

import "strings"

// Import is an import block, in any module.
type Import struct {
	Module *Module
	// Type and Name are those of the resource that it imports to. They are empty if "to" is no address.
	Type, Name string
	// Resource is nil if the HCL has no such block, as before -generate-config-out.
	Resource *Resource
	Block
}

// resolveImports finds each import's resource, once every module has been read.
func (c *Config) resolveImports() {
	for _, i := range c.Imports {
		to, _ := i.Module.everyRun.spell(i.Expr("to"), nil)
		i.Resource = c.Resource(JoinAddress(i.Module.Address, to))
		if names := strings.Split(StripKeys(to), "."); len(names) >= 2 {
			i.Type = names[len(names)-2]
			i.Name = names[len(names)-1]
		}
	}
}

// MayBeOfRule reports whether the import's target may be a rule.
func (i *Import) MayBeOfRule() bool {
	if i.Type != AzAPIType {
		return i.Type == RuleType
	}
	return i.Resource == nil || i.Resource.Kind() == KindRule || !i.Resource.typeKnown()
}

// ImportInstances returns the instances of an import block. Each has the address that it imports to,
// and is open if a key in that address is unknown.
func (v *View) ImportInstances(i *Import) []Instance {
	all := v.instancesOf(i.Module, &i.Block, "")
	for n, in := range all {
		to, known := in.scope.spell(i.Expr("to"), in.bound)
		all[n].Address = JoinAddress(in.scope.address, to)
		all[n].Open = in.scope.open || !known
	}
	return all
}

// Groups returns the NSG resources from which the import takes its id, or else the NSGs of the import's resource.
func (i *Import) Groups() []*Resource {
	if groups := i.Module.groupsBehind(&i.Block, "id"); len(groups) > 0 || i.Resource == nil {
		return groups
	}
	return i.Resource.Groups()
}
