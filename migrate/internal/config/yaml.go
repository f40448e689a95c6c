package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// This file reads YAML strictly: anything that a lenient parser would ignore is an error, since it may be a list
// of rules to keep.

const (
	// maxYAML limits the size of configuration and cluster files, which are usually a few kilobytes.
	maxYAML = 4 << 20
	// maxAliased bounds the bytes to which the aliases of a file expand.
	maxAliased = 32 << 20
	// valueSize is what each aliased value costs against maxAliased, on top of its text.
	valueSize = 32
)

// parseDocument returns a file's only document that is not empty, or nil if there is none.
func parseDocument(content []byte) (root *yaml.Node, _ error) {
	for i, line := range bytes.Split(content, []byte("\n")) {
		if !utf8.Valid(line) {
			return nil, errorAtLine(i+1, "the file is not UTF-8 text", "save it as UTF-8")
		}
	}
	for documents := yaml.NewDecoder(bytes.NewReader(content)); ; {
		var document yaml.Node
		err := documents.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, explainSyntax(content, err)
		case isNull(document.Content[0]):
		case root != nil:
			return nil, fmt.Errorf("line %d: a second YAML document would be ignored", document.Line)
		case spendOnAliases(&document, false, maxAliased) < 0:
			return nil, fmt.Errorf("its aliases stand for more than the limit of %d MiB", maxAliased>>20)
		default:
			root = document.Content[0]
		}
	}
}

// spendOnAliases subtracts from the budget the size of each value that is reached through an alias, and returns
// the remainder. The YAML library's own limit does not apply, since we walk the nodes ourselves.
func spendOnAliases(node *yaml.Node, isAliased bool, budget int) int {
	isAliased = isAliased || node.Alias != nil
	if isAliased {
		budget -= valueSize + len(resolved(node).Value)
	}
	for _, child := range resolved(node).Content {
		if budget >= 0 {
			budget = spendOnAliases(child, isAliased, budget)
		}
	}
	return budget
}

func resolved(node *yaml.Node) *yaml.Node { return cmp.Or(node.Alias, node) }

func isNull(node *yaml.Node) bool {
	return resolved(node).Tag == "!!null" && len(resolved(node).Content) == 0
}

// decoder reads the value of one key.
type decoder func(key, value *yaml.Node) error

// keys holds a decoder for each key that a mapping may have.
type keys map[string]decoder

func (k keys) with(more keys) keys {
	maps.Copy(more, k)
	return more
}

func decodeKeys(node *yaml.Node, known keys) error {
	choice := strings.Join(slices.Sorted(maps.Keys(known)), ", ")
	if node.Kind != yaml.MappingNode {
		return fmt.Errorf("line %d: expected the keys %s", node.Line, choice)
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		key := resolved(pair[0])
		switch {
		case known[key.Value] == nil:
			return fmt.Errorf("line %d: unknown key %q; the keys here are %s", key.Line, key.Value, choice)
		case seen[key.Value]:
			return fmt.Errorf("line %d: the key %s is already defined", key.Line, key.Value)
		}
		seen[key.Value] = true
		if err := known[key.Value](key, resolved(pair[1])); err != nil {
			return err
		}
	}
	return nil
}

// decodeEntry reads a mapping that must have mainKey. A plain string is short for {mainKey: STRING}.
func decodeEntry(node *yaml.Node, mainKey string, mainValue *string, others keys) error {
	if node.Kind == yaml.ScalarNode {
		return node.Decode(mainValue)
	}
	err := decodeKeys(node, others.with(keys{mainKey: text(mainValue)}))
	if err == nil && *mainValue == "" {
		return fmt.Errorf("line %d: an entry has no %s", node.Line, mainKey)
	}
	return err
}

// text returns a decoder for a key whose value is one string.
func text[T ~string](into *T) decoder {
	return func(key, value *yaml.Node) error {
		isEmpty := isNull(value) || strings.TrimSpace(value.Value) == ""
		comment := key.LineComment + value.LineComment
		switch {
		case value.Kind != yaml.ScalarNode:
			return needsQuotes(key.Line, key.Value+" takes one text, and not a list or more keys")
		case isEmpty && len(comment) > 1 && comment[1] != ' ':
			return needsQuotes(key.Line, key.Value+" is empty, since YAML takes "+comment+" for a comment")
		case isEmpty && (key.Value == "ticket" || key.Value == "expires"):
			// An empty expires would make a waiver last for ever.
			return errorAtLine(key.Line, key.Value+" is empty", "give it a value, or leave out the key")
		}
		return value.Decode(into)
	}
}

// listOf returns a decoder for a list. A single value counts as a list of one.
func listOf[T any](into *[]T, readEntry func(*yaml.Node) (T, error)) decoder {
	return func(_, value *yaml.Node) error {
		items := value.Content
		if value.Kind != yaml.SequenceNode && !isNull(value) {
			items = []*yaml.Node{value}
		}
		for _, item := range items {
			node := resolved(item)
			isBlank := node.Kind == yaml.ScalarNode && node.Value == ""
			switch {
			case isBlank && !strings.HasPrefix(node.Tag, "!!"):
				return fmt.Errorf("line %d: an entry that starts with ! needs quotes: %q", item.Line, node.Tag)
			case isBlank, isNull(node):
				return fmt.Errorf("line %d: an entry is empty", item.Line)
			}
			entry, err := readEntry(node)
			if err != nil {
				return err
			}
			*into = append(*into, entry)
		}
		return nil
	}
}

func textEntry(node *yaml.Node) (entry string, err error) {
	if node.Kind != yaml.ScalarNode {
		return "", needsQuotes(node.Line, "an entry is a list or has a colon, where text is expected")
	}
	err = node.Decode(&entry)
	return entry, err
}

// nonEmptyList returns a decoder for a list that limits an entry's scope, such as groups. It rejects an empty
// list, which would act like an absent key and make the entry apply to everything.
func nonEmptyList(into *[]string) decoder {
	return func(key, value *yaml.Node) error {
		err := listOf(into, textEntry)(key, value)
		if err == nil && len(*into) == 0 {
			return fmt.Errorf("line %d: %s is empty; leave it out to mean all", key.Line, key.Value)
		}
		return err
	}
}

// inOnePlace wraps the decoder of a key that may appear in either of two mappings, but not in both.
func inOnePlace(decode decoder) decoder {
	isSet := false
	return func(key, value *yaml.Node) error {
		if isSet {
			return fmt.Errorf("line %d: the entry has %s twice", key.Line, key.Value)
		}
		isSet = true
		return decode(key, value)
	}
}

// oneLineMessage returns an error's text on one line, without the library's prefix.
func oneLineMessage(err error) string {
	return strings.Join(strings.Fields(strings.TrimPrefix(err.Error(), "yaml: ")), " ")
}

func errorAtLine(line int, problem, hint string) error {
	return &nsg.Error{Message: fmt.Sprintf("line %d: %s", line, problem), Hint: hint}
}

func needsQuotes(line int, problem string) error {
	return errorAtLine(line, problem, `put the value in quotes, as in "*-vpn", "#142" or "see: wiki"`)
}

var (
	yamlLine  = regexp.MustCompile(`line \d+`)
	tabIndent = regexp.MustCompile(`^[ -]*\t`)
	// markAtStart matches a value that starts with a character which YAML reserves.
	markAtStart = regexp.MustCompile(`(?:^[ -]*|^[ -]*[\w-]+: +|^[^"'#]*[\[,] *)([*@%` + "`" + `])`)
	// colonInValue matches a value without quotes that looks like a key and another value.
	colonInValue = regexp.MustCompile(`^[ -]*[\w-]+: +[^"'\[{#][^#]*:(\s|$)`)
)

// explainSyntax rewords the library's errors about tokens and tags for the usual mistakes. It checks the line
// that the error names, or every line if it names none, as when an unquoted *-vpn is parsed as an alias.
func explainSyntax(content []byte, err error) error {
	named, _ := strconv.Atoi(strings.TrimPrefix(yamlLine.FindString(err.Error()), "line "))
	for i, line := range strings.Split(string(content), "\n") {
		// For some errors the library names the line before the mistake.
		if named > 0 && i+1 != named && i != named {
			continue
		}
		mark := markAtStart.FindStringSubmatch(line)
		switch {
		case tabIndent.MatchString(line):
			return errorAtLine(i+1, "it is indented with a tab, which YAML does not allow", "indent with spaces")
		case mark != nil:
			return needsQuotes(i+1, "a value that starts with "+mark[1]+" needs its quotes")
		case colonInValue.MatchString(line):
			return needsQuotes(i+1, `a value that holds ": " needs its quotes`)
		}
	}
	return &nsg.Error{
		Message: "it is not valid YAML: " + oneLineMessage(err),
		Hint:    "check the indentation there, and that each quote and bracket is closed", Err: err,
	}
}
