package sensitive

import (
	"net/netip"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Apply returns a deep copy of a part of a report, with every rule, flow and sentence masked.
// It goes through all exported fields, so that a new field is masked by default. A field
// that cannot hold a rule's value, and must stay exact, has the tag `mask:"-"`.
func Apply[T any](m *Mask, value T) T {
	m.maskInPlace(reflect.ValueOf(&value).Elem(), 0)
	return value
}

// maskInPlace masks v. It clones pointers and slices first, so the original stays as it is.
// If v is part of a struct that has a Rule, hidden holds that rule's sensitive fields.
func (m *Mask) maskInPlace(v reflect.Value, hidden nsg.Fields) {
	switch value := v.Addr().Interface().(type) {
	case *string:
		*value = m.maskText(*value)
	case *nsg.Rule:
		*value = m.maskRule(*value)
	case *nsg.Flow:
		*value = m.maskFlow(*value)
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

// isExact reports whether a type identifies an NSG or a location in the code. Such values are never masked.
func isExact(t reflect.Type) bool {
	return t == reflect.TypeFor[nsg.ID]() || t == reflect.TypeFor[[]nsg.Origin]()
}

func (m *Mask) maskRule(rule nsg.Rule) nsg.Rule {
	labelled := m.Rule(rule.Whole())
	masked := labelled.Masked()
	masked.Name = labelled.Name
	masked.Description = m.maskText(masked.Description)
	return masked
}

func (m *Mask) maskFlow(flow nsg.Flow) nsg.Flow {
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

// The solver picks example flows at the edges of rules' ranges: 10.0.1.0 can reveal a sensitive 10.0.0.0/24. So
// if any address or port is sensitive, messages show only the addresses or ports in [Mask.shown].
var (
	// addressPattern finds what may be an IPv4 or an IPv6 address, with any prefix length.
	addressPattern = regexp.MustCompile(`(?:\d{1,3}(?:\.\d{1,3}){3}|[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:]*)` +
		`(?:/\d+)?`)
	// portsPattern finds a list of ports, after a protocol, the word "port" or an address.
	portsPattern = regexp.MustCompile(`(\b(?:tcp|udp|icmp|esp|ah)/|\bports? |(?:\.\d+|[)\]]):)` +
		`((?:\*|\d+(?:[,-]\d+)*)(?: \(except [^)]*\))?)`)
)

func (m *Mask) maskText(text string) string {
	if m.all.Has(portFields) {
		text = portsPattern.ReplaceAllStringFunc(text, m.maskPorts)
	}
	if m.all.Has(addressFields) {
		text = addressPattern.ReplaceAllStringFunc(text, m.maskAddress)
	}
	return m.maskWords(text)
}

func (m *Mask) maskPorts(match string) string {
	parts := portsPattern.FindStringSubmatch(match)
	isHidden := func(ports string) bool { return ports != "*" && !m.shown[ports] }
	if slices.ContainsFunc(strings.Split(parts[2], ","), isHidden) {
		return parts[1] + nsg.SensitiveText
	}
	return match
}

func (m *Mask) maskAddress(match string) string {
	address, _, _ := strings.Cut(match, "/")
	// The pattern also finds a time of day, and an address with a colon after it.
	if m.shown[match] || !isAddress(address) && !isAddress(strings.TrimSuffix(address, ":")) {
		return match
	}
	return nsg.SensitiveText
}

func isAddress(text string) bool {
	_, err := netip.ParseAddr(text)
	return err == nil
}

// maskWords replaces the sensitive words, where they are not part of a longer name.
func (m *Mask) maskWords(text string) string {
	if len(m.standIns) == 0 {
		return text
	}
	var masked strings.Builder
	for at := 0; at < len(text); {
		i := slices.IndexFunc(m.words, func(word string) bool {
			return strings.HasPrefix(text[at:], word) && !isNamePart(text, at-1) && !isNamePart(text, at+len(word))
		})
		if i < 0 {
			masked.WriteByte(text[at])
			at++
			continue
		}
		masked.WriteString(m.standIns[m.words[i]])
		at += len(m.words[i])
	}
	return masked.String()
}

func isNamePart(text string, at int) bool {
	if at < 0 || at >= len(text) {
		return false
	}
	c := rune(text[at])
	return c == '-' || c == '_' || unicode.IsLetter(c) || unicode.IsDigit(c)
}
