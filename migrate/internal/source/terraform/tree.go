package terraform

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsgtidy/nsgtidy/migrate/armtemplate"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Marks holds the paths to the parts of a value that are unknown, or that are sensitive. Each step is
// an attribute's name or an element's index. An empty path marks the whole value.
type Marks [][]string

// UnmarshalJSONFrom reads Terraform's format: JSON in the shape of the value, with true for each marked part.
func (m *Marks) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	return m.read(dec, make([]string, 0, 4))
}

func (m *Marks) read(dec *jsontext.Decoder, path []string) error {
	switch dec.PeekKind() {
	case '{':
		return members(dec, func(name string) error { return m.read(dec, append(path, name)) })
	case '[':
		index := -1
		return elements(dec, func() error {
			index++
			return m.read(dec, append(path, strconv.Itoa(index)))
		})
	}
	token, err := dec.ReadToken()
	if token.Kind() == 't' {
		*m = append(*m, slices.Clone(path))
	}
	return err
}

// below returns the marks of one attribute or element. It ignores case, as ARM does in an azapi body.
func (m Marks) below(step string) Marks {
	var marks Marks
	for _, path := range m {
		if len(path) == 0 {
			return Marks{nil}
		}
		if strings.EqualFold(path[0], step) {
			marks = append(marks, path[1:])
		}
	}
	return marks
}

// Has reports whether any part of any of the attributes is marked.
func (m Marks) Has(attributes ...string) bool {
	return slices.ContainsFunc(attributes, func(name string) bool { return m.below(name) != nil })
}

// ruleFields returns the fields that are marked in a rule of azurerm's.
func (m Marks) ruleFields() (fields nsg.Fields) {
	for _, path := range m {
		if len(path) == 0 {
			return nsg.AllFields
		}
		fields |= FieldsOf(path[0])
	}
	return fields
}

// marking says which of a resource's values are unknown, and which are sensitive.
type marking struct {
	Unknown, Sensitive Marks
	// isChange is set for the values of a plan's change.
	isChange bool
}

func (m marking) below(step string) marking {
	return marking{Unknown: m.Unknown.below(step), Sensitive: m.Sensitive.below(step), isChange: m.isChange}
}

// tree holds a resource's attributes, or a part of them, as untyped JSON from a plan, a state or the HCL. It
// serves the many resource types of which only a few attributes are read, by path.
type tree struct {
	// value is plain JSON. An unknown value in it is a string that contains the placeholder [tfconfig.Gap].
	value     any
	sensitive Marks
}

func (t *tree) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	err := json.UnmarshalDecode(dec, &t.value)
	t.parseBody()
	return err
}

// parseBody converts an azapi resource's body to a plain object. Before azapi 1.13 the body was a string of
// JSON, and a state file wraps either form as {"value": …, "type": …}.
func (t *tree) parseBody() {
	attributes := t.members()
	if wrapper, _ := attributes["body"].(map[string]any); len(wrapper) == 2 && wrapper["type"] != nil {
		if body, isWrapped := wrapper["value"]; isWrapped {
			attributes["body"] = body
		}
	}
	if text, isText := attributes["body"].(string); isText {
		attributes["body"] = parseOrGap(text)
	}
}

func parseOrGap(text string) (value any) {
	if json.Unmarshal([]byte(text), &value, lenient) != nil {
		return tfconfig.Gap
	}
	return value
}

// values applies the marks to t, and returns t. It has the signature that [decodeChange] takes.
func (t *tree) values(m marking) (*tree, error) {
	for _, path := range m.Unknown {
		t.value = withGap(t.value, path)
	}
	t.sensitive = m.Sensitive
	return t, nil
}

// withGap marks the value at a path as unknown with [tfconfig.Gap], following the path as far as it can.
func withGap(value any, path []string) any {
	if len(path) == 0 {
		return tfconfig.Gap
	}
	switch v := value.(type) {
	case map[string]any:
		v[path[0]] = withGap(v[path[0]], path[1:])
	case []any:
		if i, err := strconv.Atoi(path[0]); err == nil && 0 <= i && i < len(v) {
			v[i] = withGap(v[i], path[1:])
		}
	default:
		return tfconfig.Gap
	}
	return value
}

// members returns the members of an object, or nil for any other value.
func (t *tree) members() map[string]any {
	members, _ := t.value.(map[string]any)
	return members
}

// member returns the nested member at a sequence of names, ignoring case as ARM does. A member of a string, a
// number or a list is unknown.
func (t *tree) member(names ...string) *tree {
	part := *t
	for _, name := range names {
		part.sensitive = part.sensitive.below(name)
		if part.members() != nil {
			part.value = armtemplate.Member(part.value, name)
		} else if part.value != nil {
			part.value = tfconfig.Gap
		}
	}
	return &part
}

// elements returns the elements of a list, with their marks.
func (t *tree) elements() []*tree {
	list, _ := t.value.([]any)
	elements := make([]*tree, len(list))
	for i, value := range list {
		elements[i] = &tree{value: value, sensitive: t.sensitive.below(strconv.Itoa(i))}
	}
	return elements
}

// at returns every value at a path such as "subnet.name". Where the path meets a list, it continues in each
// element. A nil tree has no value.
func (t *tree) at(path string) []*tree {
	if t == nil || t.value == nil {
		return nil
	}
	if _, isList := t.value.([]any); isList {
		var found []*tree
		for _, element := range t.elements() {
			found = append(found, element.at(path)...)
		}
		return found
	}
	if path == "" {
		return []*tree{t}
	}
	name, rest, _ := strings.Cut(path, ".")
	return t.member(name).at(rest)
}

// texts returns the strings at a path that are known and not empty.
func (t *tree) texts(path string) []string {
	var found []string
	for _, part := range t.at(path) {
		if text, _ := part.value.(string); Known(text) != "" {
			found = append(found, text)
		}
	}
	return found
}

// text returns the first of [tree.texts], or "".
func (t *tree) text(path string) string { return cmp.Or(t.texts(path)...) }

// partialText returns a string attribute with a [tfconfig.Gap] for each unknown part, or "".
func (t *tree) partialText(name string) string {
	text, _ := t.member(name).value.(string)
	return text
}

// number returns the first number at a path, or 0.
func (t *tree) number(path string) float64 {
	for _, part := range t.at(path) {
		if number, isNumber := part.value.(float64); isNumber {
			return number
		}
	}
	return 0
}

// isUnknown reports whether any part of the values at a path is unknown.
func (t *tree) isUnknown(path string) bool { return t.mentions(path, tfconfig.Gap) }

// isSensitive reports whether any part of the values at a path is sensitive.
func (t *tree) isSensitive(path string) bool {
	return slices.ContainsFunc(t.at(path), func(part *tree) bool { return len(part.sensitive) > 0 })
}

// mentions reports whether a key or a string at a path holds a word, which must be in lower case.
func (t *tree) mentions(path, word string) bool {
	return slices.ContainsFunc(t.at(path), func(part *tree) bool { return holdsWord(part.value, word) })
}

func holdsWord(value any, word string) bool {
	switch v := value.(type) {
	case string:
		return strings.Contains(strings.ToLower(v), word)
	case []any:
		return slices.ContainsFunc(v, func(element any) bool { return holdsWord(element, word) })
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Keys(v)), func(key string) bool {
			return holdsWord(key, word) || holdsWord(v[key], word)
		})
	}
	return false
}

// differs reports whether a change alters, or may alter, what is at any of the paths. Null, "" and [] are alike.
func differs(c Change[tree], paths ...string) bool {
	values := func(t *tree, path string) (set []any) {
		for _, part := range t.at(path) {
			if part.value != "" {
				set = append(set, part.value)
			}
		}
		return set
	}
	return slices.ContainsFunc(paths, func(path string) bool {
		return c.After.isUnknown(path) || !reflect.DeepEqual(values(c.Before, path), values(c.After, path))
	})
}

// Known returns text, or "" if any part of it is unknown.
func Known(text string) string {
	if hasGap(text) {
		return ""
	}
	return text
}

func hasGap(text string) bool { return strings.Contains(text, tfconfig.Gap) }
