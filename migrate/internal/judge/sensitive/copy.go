package sensitive

import (
	"net/netip"
	"reflect"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Apply returns a deep copy of a part of a report, with every rule, flow and sentence masked.
// It goes through all exported fields, so that a new one is safe from the start. A field
// that cannot hold a rule's value, and must stay exact, has the tag `mask:"-"`.
func Apply[T any](m *Mask, value T) T {
	m.maskInPlace(reflect.ValueOf(&value).Elem(), 0)
	return value
}

// maskInPlace copies what a value refers to before it changes that. The hidden fields are
// those of the rule that the value belongs to.
func (m *Mask) maskInPlace(v reflect.Value, hidden nsg.Fields) {
	switch value := v.Addr().Interface().(type) {
	case *string:
		*value = m.Text(*value)
	case *nsg.Rule:
		*value = m.rule(*value)
	case *nsg.Flow:
		*value = m.flow(*value)
	case *nsg.Difference:
		if hidden.Has(nsg.FieldsNamed(value.Field)) {
			*value = nsg.Difference{Field: value.Field, From: nsg.SensitiveText, To: nsg.SensitiveText}
		}
		m.maskParts(v, hidden)
	default:
		m.maskParts(v, hidden)
	}
}

func (m *Mask) maskParts(v reflect.Value, hidden nsg.Fields) {
	switch kind := v.Kind(); {
	case kind == reflect.Pointer && !v.IsNil():
		clone := reflect.New(v.Type().Elem())
		clone.Elem().Set(v.Elem())
		v.Set(clone)
		m.maskInPlace(v.Elem(), hidden)
	case kind == reflect.Slice && v.Len() > 0:
		v.Set(reflect.AppendSlice(reflect.Zero(v.Type()), v))
		for i := range v.Len() {
			m.maskInPlace(v.Index(i), hidden)
		}
	case kind == reflect.Struct:
		if rule := v.FieldByName("Rule"); rule.IsValid() && rule.Type() == reflect.TypeFor[nsg.Rule]() {
			hidden = m.Fields(rule.FieldByName("Name").String())
		}
		for i := range v.NumField() {
			if field := v.Type().Field(i); field.IsExported() && field.Tag.Get("mask") != "-" && !isExact(field.Type) {
				m.maskInPlace(v.Field(i), hidden)
			}
		}
	}
}

// isExact reports whether a type names a place in Azure or in the code, which is never masked.
func isExact(t reflect.Type) bool {
	return t == reflect.TypeFor[nsg.ID]() || t == reflect.TypeFor[[]nsg.Origin]()
}

func (m *Mask) rule(rule nsg.Rule) nsg.Rule {
	partial := rule.Whole()
	partial.Sensitive = m.Fields(rule.Name)
	masked := partial.Masked()
	if partial.Sensitive.Has(nsg.FieldName) {
		masked.Name = m.standIns[rule.Name]
	}
	masked.Description = m.Text(masked.Description)
	return masked
}

func (m *Mask) flow(flow nsg.Flow) nsg.Flow {
	if m.all.Has(addressFields) {
		flow.Source = netip.Addr{}
		flow.Destination = netip.Addr{}
	}
	if m.all.Has(portFields) {
		flow.SourcePort = 0
		flow.DestinationPort = 0
	}
	return flow
}
