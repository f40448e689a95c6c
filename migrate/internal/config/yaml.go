package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// This file reads YAML strictly: whatever a lenient reader would pass over is an
// error, since it may be a list of rules to keep.

const (
	// maxYAML is for configuration and cluster files, which run to a few kilobytes.
	maxYAML = 4 << 20
	// maxAliased bounds what the aliases of a file stand for, in bytes.
	maxAliased = 32 << 20
	// valueSize is what a value counts for, besides its text.
	valueSize = 32
)

// parseDocument returns the only document of a text, or nil if it is empty.
func parseDocument(text []byte) (*yaml.Node, error) {
	if err := checkUTF8(text); err != nil {
		return nil, err
	}
	var first, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&first); errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, explainSyntax(text, err)
	}
	if err := decoder.Decode(&second); err == nil && !isNull(second.Content[0]) {
		return nil, fmt.Errorf("line %d: a second YAML document would be ignored", second.Line)
	} else if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	root := first.Content[0]
	if isNull(root) {
		return nil, nil
	}
	budget := maxAliased
	if !aliasesFit(root, false, &budget) {
		return nil, fmt.Errorf("its aliases stand for more than the limit of %d MiB", maxAliased>>20)
	}
	return root, nil
}

// aliasesFit charges the budget for each value that is reached through an alias.
// The YAML library's own limit does not see across our UnmarshalYAML methods.
func aliasesFit(node *yaml.Node, aliased bool, budget *int) bool {
	if aliased {
		*budget -= valueSize + len(node.Value)
	}
	switch {
	case *budget < 0:
		return false
	case node.Alias != nil:
		return aliasesFit(node.Alias, true, budget)
	}
	for _, child := range node.Content {
		if !aliasesFit(child, aliased, budget) {
			return false
		}
	}
	return true
}

func resolved(node *yaml.Node) *yaml.Node { return cmp.Or(node.Alias, node) }

func isNull(node *yaml.Node) bool { return resolved(node).Tag == "!!null" }

// valueOf returns the value of a key, or nil if node is no mapping with that key.
func valueOf(node *yaml.Node, key string) *yaml.Node {
	if node.Kind != yaml.MappingNode {
		return nil
	}
	for pair := range slices.Chunk(node.Content, 2) {
		if resolved(pair[0]).Value == key {
			return resolved(pair[1])
		}
	}
	return nil
}

// listOf is a YAML list, or one value in place of a list of one.
type listOf[T any] []T

func (l *listOf[T]) UnmarshalYAML(node *yaml.Node) error {
	items := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		items = node.Content
	}
	*l = make([]T, len(items))
	for i, item := range items {
		value := resolved(item)
		isBlank := value.Kind == yaml.ScalarNode && value.Value == ""
		switch {
		case isBlank && !strings.HasPrefix(value.Tag, "!!"):
			return fmt.Errorf("line %d: an entry that starts with ! needs quotes: %q", item.Line, value.Tag)
		case reflect.TypeFor[T]().Kind() == reflect.String && value.Kind != yaml.ScalarNode:
			return needsQuotes(item.Line, "an entry is a list or has a colon, where text is expected")
		case isBlank, isNull(value):
			return fmt.Errorf("line %d: an entry is empty", item.Line)
		}
		if err := item.Decode(&(*l)[i]); err != nil {
			return err
		}
	}
	return nil
}

// decodeKeys decodes a mapping into a struct, whose tags are the keys that it may have.
func decodeKeys[T any](node *yaml.Node, into *T) error {
	var known []string
	takesText := map[string]bool{}
	for field := range reflect.TypeFor[T]().Fields() {
		known = append(known, field.Tag.Get("yaml"))
		takesText[field.Tag.Get("yaml")] = field.Type.Kind() == reflect.String
	}
	choice := strings.Join(known, ", ")
	if node.Kind != yaml.MappingNode {
		return fmt.Errorf("line %d: expected the keys %s", node.Line, choice)
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		key := resolved(pair[0])
		switch {
		case !slices.Contains(known, key.Value):
			return fmt.Errorf("line %d: unknown key %q; the keys here are %s", key.Line, key.Value, choice)
		case seen[key.Value]:
			return fmt.Errorf("line %d: the key %s is already defined", key.Line, key.Value)
		case takesText[key.Value]:
			if err := checkText(key, resolved(pair[1])); err != nil {
				return err
			}
		}
		seen[key.Value] = true
	}
	return node.Decode(into)
}

// checkLimits refuses an empty value for keys that narrow an entry. It would
// read as if the key were absent, and so widen the entry to everything.
func checkLimits(node *yaml.Node, keys ...string) error {
	for _, key := range keys {
		value := valueOf(node, key)
		if value != nil && (isNull(value) || value.Kind == yaml.SequenceNode && len(value.Content) == 0) {
			return fmt.Errorf("line %d: %s is empty; leave it out to mean all", node.Line, key)
		}
	}
	return nil
}
