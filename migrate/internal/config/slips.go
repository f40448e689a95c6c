package config

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// This file names the cause of the usual slips in a YAML file. The library's own errors
// speak of tokens and tags, and it takes some slips for an empty value.

// problemOf returns an error's text on one line, without the library's prefix.
func problemOf(err error) string {
	return strings.Join(strings.Fields(strings.TrimPrefix(err.Error(), "yaml: ")), " ")
}

func slip(line int, problem, hint string) error {
	return &nsg.Error{Message: fmt.Sprintf("line %d: %s", line, problem), Hint: hint}
}

func needsQuotes(line int, problem string) error {
	return slip(line, problem, `put the value in quotes, as in "*-vpn", "#142" or "see: wiki"`)
}

func checkUTF8(text []byte) error {
	for i, line := range bytes.Split(text, []byte("\n")) {
		if !utf8.Valid(line) {
			return slip(i+1, "the file is not UTF-8 text", "save it as UTF-8")
		}
	}
	return nil
}

var (
	tabIndent = regexp.MustCompile(`^[ -]*\t`)
	// markAtStart matches a value that starts with a character which YAML reserves.
	markAtStart = regexp.MustCompile(`(?:^[ -]*|^[ -]*[\w-]+: +|^[^"'#]*[\[,] *)([*@%` + "`" + `])`)
	// colonInValue matches a value without quotes that looks like a key and another value.
	colonInValue = regexp.MustCompile(`^[ -]*[\w-]+: +[^"'\[{#][^#]*:(\s|$)`)
)

// explainSyntax looks for a slip in the line that the library's error names. If the
// error names none, as for a glob that is taken for an alias, it looks in every line.
func explainSyntax(text []byte, err error) error {
	named, _ := strconv.Atoi(strings.TrimPrefix(yamlLine.FindString(err.Error()), "line "))
	for i, line := range strings.Split(string(text), "\n") {
		// For some errors the library names the line before the slip.
		if named > 0 && i+1 != named && i != named {
			continue
		}
		switch mark := markAtStart.FindStringSubmatch(line); {
		case tabIndent.MatchString(line):
			return slip(i+1, "it is indented with a tab, which YAML does not allow", "indent with spaces")
		case mark != nil:
			return needsQuotes(i+1, "a value that starts with "+mark[1]+" needs its quotes")
		case colonInValue.MatchString(line):
			return needsQuotes(i+1, `a value that holds ": " needs its quotes`)
		}
	}
	return &nsg.Error{
		Message: "it is not valid YAML: " + problemOf(err),
		Hint:    "check the indentation there, and that each quote and bracket is closed", Err: err,
	}
}

// checkText checks the value of a key that takes one text.
func checkText(key, value *yaml.Node) error {
	isEmpty := isNull(value) || strings.TrimSpace(value.Value) == ""
	comment := key.LineComment + value.LineComment
	switch {
	case value.Kind != yaml.ScalarNode:
		return needsQuotes(key.Line, key.Value+" takes one text, and not a list or more keys")
	case isEmpty && len(comment) > 1 && comment[1] != ' ':
		return needsQuotes(key.Line, key.Value+" is empty, since YAML takes "+comment+" for a comment")
	case isEmpty && (key.Value == "ticket" || key.Value == "expires"):
		// An empty expires would make a waiver last for ever.
		return slip(key.Line, key.Value+" is empty", "give it a value, or leave out the key")
	}
	return nil
}
