package terraform

import (
	"reflect"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// ruleAttribute is one of the azurerm provider's attributes of a rule.
type ruleAttribute struct {
	name string
	// property is its name in ARM, and so in an azapi body.
	property string
	// field is the field of an [nsg.Rule] that it goes into.
	field nsg.Fields
}

// ruleAttributes lists, for each field, the attribute for a single value before those for lists.
var ruleAttributes = []ruleAttribute{
	{"name", "name", nsg.FieldName},
	{"description", "description", nsg.FieldDescription},
	{"priority", "priority", nsg.FieldPriority},
	{"direction", "direction", nsg.FieldDirection},
	{"access", "access", nsg.FieldAccess},
	{"protocol", "protocol", nsg.FieldProtocol},
	{"source_address_prefix", "sourceAddressPrefix", nsg.FieldSource},
	{"source_address_prefixes", "sourceAddressPrefixes", nsg.FieldSource},
	{"source_application_security_group_ids", "sourceApplicationSecurityGroups", nsg.FieldSource},
	{"source_port_range", "sourcePortRange", nsg.FieldSourcePorts},
	{"source_port_ranges", "sourcePortRanges", nsg.FieldSourcePorts},
	{"destination_address_prefix", "destinationAddressPrefix", nsg.FieldDestination},
	{"destination_address_prefixes", "destinationAddressPrefixes", nsg.FieldDestination},
	{"destination_application_security_group_ids", "destinationApplicationSecurityGroups", nsg.FieldDestination},
	{"destination_port_range", "destinationPortRange", nsg.FieldDestinationPorts},
	{"destination_port_ranges", "destinationPortRanges", nsg.FieldDestinationPorts},
}

// valueIndex has the index in [RuleValues] of each attribute's field.
var valueIndex = func() map[string]int {
	index := map[string]int{}
	for field := range reflect.TypeFor[RuleValues]().Fields() {
		index[field.Tag.Get("json")] = field.Index[0]
	}
	return index
}()

// in returns a pointer to the attribute's field in v.
func (a ruleAttribute) in(v *RuleValues) any {
	return reflect.ValueOf(v).Elem().Field(valueIndex[a.name]).Addr().Interface()
}

// AttributesOf returns the provider's attributes for some fields of a rule. For one field,
// the attribute for a single value comes first, and then those for lists.
func AttributesOf(fields nsg.Fields) []string {
	var names []string
	for _, attribute := range ruleAttributes {
		if fields.Has(attribute.field) {
			names = append(names, attribute.name)
		}
	}
	return names
}

// PropertyOf returns ARM's name for one of the provider's attributes of a rule, or "".
func PropertyOf(name string) string {
	for _, attribute := range ruleAttributes {
		if attribute.name == name {
			return attribute.property
		}
	}
	return ""
}

// FieldsOf maps the provider's attributes to a rule's fields: source_address_prefixes gives
// [nsg.FieldSource]. It passes over other names.
func FieldsOf(attributes ...string) nsg.Fields {
	var fields nsg.Fields
	for _, attribute := range ruleAttributes {
		if slices.Contains(attributes, attribute.name) {
			fields |= attribute.field
		}
	}
	return fields
}
