package tfconfig

import (
	"maps"

	"github.com/zclconf/go-cty/cty"
)

// namedResources has every attribute of the types whose names a rule takes its
// group from. With one missing, try would take a reference to it for a failure.
var namedResources = map[string][]string{
	GroupType:         {"id", "name", "resource_group_name", "location", "tags", "security_rule", "timeouts"},
	ResourceGroupType: {"id", "name", "location", "tags", "managed_by", "timeouts"},
}

// resource evaluates a reference to a resource or a data source. Only the names of those
// types are known, and the ids of the NSGs and objects that the state has.
func (s *scope) resource(b *Block, resourceType, address string) cty.Value {
	switch {
	case b == nil || s.view.run == nil:
		return cty.DynamicVal
	case namedResources[resourceType] != nil:
		return s.allInstances(b, func(t turn) cty.Value {
			return s.instance(b, address, t).asObject(namedResources[resourceType])
		})
	case s.view.hasObjects[JoinAddress(s.module.Address, address)]:
		return s.allInstances(b, func(t turn) cty.Value {
			return s.view.objects[s.instance(b, address, t).Address].value()
		})
	}
	return cty.DynamicVal
}

// Object is what a state shows of a resource or a data source that no refresh can change.
type Object struct {
	ID, Name string
	// Attributes names all that it has. The others are unknown.
	Attributes []string
}

// KnowObjects lets expressions refer to some of a state's objects, by the address of their
// instance. Call it before anything is evaluated.
func (e Evaluation) KnowObjects(objects map[string]Object) {
	blocks := map[string]bool{}
	for address := range objects {
		blocks[StripKeys(address)] = true
	}
	for _, view := range []*View{e.Certain, e.Supplied, e.Defaulted} {
		view.objects = objects
		view.hasObjects = blocks
	}
}

func (o Object) value() cty.Value {
	if o.ID == "" {
		return cty.DynamicVal
	}
	values := unknownAttributes(o.Attributes)
	values["id"] = cty.StringVal(o.ID)
	if o.Name != "" {
		values["name"] = cty.StringVal(o.Name)
	}
	return cty.ObjectVal(values)
}

func unknownAttributes(names []string) map[string]cty.Value {
	values := make(map[string]cty.Value, len(names))
	for _, name := range names {
		values[name] = cty.DynamicVal
	}
	return values
}

func (in Instance) asObject(attributes []string) cty.Value {
	values := unknownAttributes(attributes)
	if id, ok := in.scope.view.applied[in.Address]; ok {
		values["name"] = cty.StringVal(id.Name)
		values["resource_group_name"] = cty.StringVal(id.ResourceGroup)
		if id.Subscription != "" {
			values["id"] = cty.StringVal(id.String())
		}
	} else {
		maps.Copy(values, in.Arguments("name", "resource_group_name").AsValueMap())
	}
	return cty.ObjectVal(values)
}
