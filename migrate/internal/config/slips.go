package config

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// This file names the usual slips in a YAML file, since the library's errors speak of tokens and tags.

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

var (
	yamlLine  = regexp.MustCompile(`line \d+`)
	tabIndent = regexp.MustCompile(`^[ -]*\t`)
	// markAtStart matches a value that starts with a character which YAML reserves.
	markAtStart = regexp.MustCompile(`(?:^[ -]*|^[ -]*[\w-]+: +|^[^"'#]*[\[,] *)([*@%` + "`" + `])`)
	// colonInValue matches a value without quotes that looks like a key and another value.
	colonInValue = regexp.MustCompile(`^[ -]*[\w-]+: +[^"'\[{#][^#]*:(\s|$)`)
)

// explainSyntax looks for a slip in the line that the library's error names. If the
// error names none, as for a glob that is taken for an alias, it looks in every line.
func explainSyntax(content []byte, err error) error {
	named, _ := strconv.Atoi(strings.TrimPrefix(yamlLine.FindString(err.Error()), "line "))
	for i, line := range strings.Split(string(content), "\n") {
		// For some errors the library names the line before the slip.
		if named > 0 && i+1 != named && i != named {
			continue
		}
		mark := markAtStart.FindStringSubmatch(line)
		switch {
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
