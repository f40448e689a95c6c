package terraform

import (
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// mask is after_unknown, or a record of sensitive values. That has the shape of
// the value that it describes, with true where a part is marked. Only the paths
// to a true are kept, so an empty list or object marks nothing.
type mask struct {
	whole    bool
	fields   map[string]mask
	elements map[int]mask
}

func (m *mask) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	*m = mask{}
	switch dec.PeekKind() {
	case '{':
		return members(dec, func(name string) error { return keepMarked(dec, &m.fields, name) })
	case '[':
		i := -1
		return elements(dec, func() error { i++; return keepMarked(dec, &m.elements, i) })
	}
	token, err := dec.ReadToken()
	m.whole = token.Kind() == 't'
	return err
}

func keepMarked[K comparable](dec *jsontext.Decoder, parts *map[K]mask, key K) error {
	var part mask
	err := part.UnmarshalJSONFrom(dec)
	keep(parts, key, part)
	return err
}

func (m mask) any() bool { return m.whole || len(m.fields) > 0 || len(m.elements) > 0 }

// union marks what either marks.
func (m mask) union(o mask) mask {
	return mask{m.whole || o.whole, unite(m.fields, o.fields), unite(m.elements, o.elements)}
}

func unite[K comparable](a, b map[K]mask) map[K]mask {
	all := maps.Clone(a)
	for key, part := range b {
		keep(&all, key, part.union(a[key]))
	}
	return all
}

// field ignores case, as ARM does in an azapi body.
func (m mask) field(name string) mask {
	for k, part := range m.fields {
		if strings.EqualFold(k, name) {
			return part
		}
	}
	return mask{whole: m.whole}
}

func (m mask) element(i int) mask {
	if m.whole {
		return m
	}
	return m.elements[i]
}

// names lists the marked attributes. A value that is marked as a whole has no
// names to go by, so it gets all those of a rule.
func (m mask) names() Attributes {
	if m.whole {
		return append(AttributesOf(nsg.AllFields), "security_rule")
	}
	return slices.Sorted(maps.Keys(m.fields))
}

func marks(unknown, sensitive mask) Marks {
	return Marks{Unknown: unknown.names(), Sensitive: sensitive.names()}
}

// keep adds a part to a mask's fields or elements, if it marks anything.
func keep[K comparable](parts *map[K]mask, key K, part mask) {
	if !part.any() {
		return
	}
	if *parts == nil {
		*parts = map[K]mask{}
	}
	(*parts)[key] = part
}
