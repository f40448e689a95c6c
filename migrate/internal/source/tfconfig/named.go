package tfconfig

import (
	"maps"

	"github.com/zclconf/go-cty/cty"
)

// namedResources has every attribute of the types whose names a rule takes its
// group from. With one missing, try would take a reference to it for a failure.
var namedResources = map[string][]string{
	GroupType:                {"id", "name", "resource_group_name", "location", "tags", "security_rule", "timeouts"},
	"azurerm_resource_group": {"id", "name", "location", "tags", "managed_by", "timeouts"},
}

// resource evaluates a reference to a resource or a data source of those types.
// Only its names are known, and the id of a group that the state has.
func (s *scope) resource(b *Block, resourceType, address string) cty.Value {
	if b == nil || s.view.run == nil || namedResources[resourceType] == nil {
		return cty.DynamicVal
	}
	return s.allInstances(b, func(t turn) cty.Value {
		return s.instance(b, address, t).asObject(namedResources[resourceType])
	})
}

func (in Instance) asObject(attributes []string) cty.Value {
	values := map[string]cty.Value{}
	for _, name := range attributes {
		values[name] = cty.DynamicVal
	}
	if id, ok := in.scope.view.applied[in.Address]; ok {
		values["name"], values["resource_group_name"] = cty.StringVal(id.Name), cty.StringVal(id.ResourceGroup)
		if id.Subscription != "" {
			values["id"] = cty.StringVal(id.String())
		}
	} else {
		maps.Copy(values, in.Arguments("name", "resource_group_name").AsValueMap())
	}
	return cty.ObjectVal(values)
}
