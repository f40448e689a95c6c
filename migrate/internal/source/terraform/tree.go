package terraform

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// tree is the values of a resource, or a part of them, as a plan has them. It serves for the many types of which we
// read only an attribute or two, by path.
type tree struct {
	value              any
	unknown, sensitive mask
}

func (t *tree) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if err := json.UnmarshalDecode(dec, &t.value); err != nil {
		return err
	}
	// Before azapi 1.13, a body was a string of JSON.
	attributes, _ := t.value.(map[string]any)
	var body any
	if text, ok := attributes["body"].(string); ok && json.Unmarshal([]byte(text), &body, lenient) == nil {
		attributes["body"] = body
	}
	return nil
}

func (t *tree) mark(unknown, sensitive mask) { t.unknown, t.sensitive = unknown, sensitive }

// at returns all that a path such as "subnet.name" leads to. A list on the way stands for each of its elements, and
// case is ignored, as ARM does in a body. What is unknown is there, with no value. A nil tree has nothing.
func (t *tree) at(path string) []*tree {
	if t == nil {
		return nil
	}
	if _, isList := t.value.([]any); isList {
		var found []*tree
		for _, element := range t.elements() {
			found = append(found, element.at(path)...)
		}
		return found
	}
	if path == "" || t.unknown.whole {
		return []*tree{t}
	}
	name, rest, _ := strings.Cut(path, ".")
	if part := t.member(name); part.value != nil || part.unknown.any() {
		return part.at(rest)
	}
	return nil
}

// hasMember reports whether an object has an attribute, even one that is null or unknown.
func (t *tree) hasMember(name string) bool {
	members, _ := t.value.(map[string]any)
	_, has := members[name]
	return has || t.unknown.fields[name].any()
}

// texts returns the strings at a path that are known and not empty.
func (t *tree) texts(path string) []string {
	var found []string
	for _, part := range t.at(path) {
		if text, _ := part.value.(string); text != "" {
			found = append(found, text)
		}
	}
	return found
}

// text returns the first of [tree.texts], or "".
func (t *tree) text(path string) string {
	if found := t.texts(path); len(found) > 0 {
		return found[0]
	}
	return ""
}

// isUnknown and isSensitive report whether any part of what a path leads to is so marked.
func (t *tree) isUnknown(path string) bool {
	return slices.ContainsFunc(t.at(path), func(part *tree) bool { return part.unknown.any() })
}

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
