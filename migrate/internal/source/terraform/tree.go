package terraform

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsgtidy/nsgtidy/migrate/armtemplate"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// tree is a partly known value: a resource's attributes, or a part of them, from a plan, a state
// or the HCL. It serves for the many types of which we read only a few attributes, by path.
type tree struct {
	// value is plain JSON. Whatever is unknown in it is a string that has a [tfconfig.Gap].
	value     any
	sensitive mask
}

func (t *tree) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	err := json.UnmarshalDecode(dec, &t.value)
	t.parseBody()
	return err
}

// parseBody makes a plain object of an azapi resource's body. Before azapi 1.13 that was a string
// of JSON, and a state file wraps either form as {"value": …, "type": …}.
func (t *tree) parseBody() {
	attributes, _ := t.value.(map[string]any)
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

func (t *tree) mark(unknown, sensitive mask) {
	t.value = withGaps(t.value, unknown)
	t.sensitive = sensitive
}

// withGaps puts a gap in the place of each part that a plan marks unknown.
func withGaps(value any, unknown mask) any {
	members, isObject := value.(map[string]any)
	list, isList := value.([]any)
	switch {
	case !unknown.any():
		return value
	case isObject && !unknown.whole:
		for name, part := range unknown.fields {
			members[name] = withGaps(members[name], part)
		}
		return members
	case isList && !unknown.whole:
		for i := range list {
			list[i] = withGaps(list[i], unknown.element(i))
		}
		return list
	}
	return tfconfig.Gap
}

// member returns an object's member, in any case, as ARM does in a body. Anything but an object
// or null is unknown in the object's place, and so is its member.
func (t *tree) member(name string) *tree {
	part := &tree{sensitive: t.sensitive.field(name)}
	if _, isObject := t.value.(map[string]any); isObject {
		part.value = armtemplate.Member(t.value, name)
	} else if t.value != nil {
		part.value = tfconfig.Gap
	}
	return part
}

// hasMember reports whether an object has an attribute, even one that is null or unknown.
func (t *tree) hasMember(name string) bool {
	members, _ := t.value.(map[string]any)
	_, has := members[name]
	return has
}

// elements returns the elements of a list, with their marks.
func (t *tree) elements() []*tree {
	list, _ := t.value.([]any)
	elements := make([]*tree, len(list))
	for i, value := range list {
		elements[i] = &tree{value: value, sensitive: t.sensitive.element(i)}
	}
	return elements
}

// at returns every value that a path such as "subnet.name" leads to. A list on the way stands
// for each of its elements. A nil tree has no value.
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

// partialText returns a string attribute with its gaps, or "".
func (t *tree) partialText(name string) string {
	text, _ := t.member(name).value.(string)
	return text
}

// isUnknown reports whether any part of what a path leads to is unknown.
func (t *tree) isUnknown(path string) bool { return t.mentions(path, tfconfig.Gap) }

// isSensitive reports whether the value at path, or any part of it, is sensitive.
func (t *tree) isSensitive(path string) bool {
	return slices.ContainsFunc(t.at(path), func(part *tree) bool { return part.sensitive.any() })
}

// mentions reports whether a key or a string at a path holds a word, which must be in lower case.
func (t *tree) mentions(path, word string) bool {
	has := func(text string) bool { return strings.Contains(strings.ToLower(text), word) }
	var search func(value any) bool
	search = func(value any) bool {
		switch v := value.(type) {
		case string:
			return has(v)
		case []any:
			return slices.ContainsFunc(v, search)
		case map[string]any:
			return slices.ContainsFunc(slices.Collect(maps.Keys(v)), has) || search(slices.Collect(maps.Values(v)))
		}
		return false
	}
	return slices.ContainsFunc(t.at(path), func(part *tree) bool { return search(part.value) })
}

// differs reports whether a change alters, or may alter, what is at any of the paths. Null, "" and [] are alike.
func differs(c Change[tree], paths ...string) bool {
	values := func(t *tree, path string) (set []any) {
		for _, part := range t.at(path) {
			if part.value != nil && part.value != "" {
				set = append(set, part.value)
			}
		}
		return set
	}
	return slices.ContainsFunc(paths, func(path string) bool {
		return c.After.isUnknown(path) || !reflect.DeepEqual(values(c.Before, path), values(c.After, path))
	})
}

// typeOf returns a resource's type or, for azapi, the ARM type that it manages, in lower case and without version.
func typeOf(c Change[tree]) string {
	if !isAzAPI(c.Type) {
		return c.Type
	}
	versioned := append(c.After.texts("type"), c.Before.text("type"))[0]
	armType, _, _ := strings.Cut(strings.ToLower(versioned), "@")
	return armType
}

func isAzAPI(resourceType string) bool { return strings.HasPrefix(resourceType, "azapi_") }
