package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/report"
)

// failOn is the value of --fail-on: the statuses, severities and codes that give exit code 2.
type failOn struct {
	command string
	// offered are the words that it takes besides the codes of findings.
	offered []string
	// chosen is nil until the flag is given.
	chosen report.Gate
}

// flag offers the given statuses, the severities and the command's codes.
func (f *failOn) flag(command string, statuses ...migrate.Status) cli.Flag {
	f.command = command
	for _, s := range statuses {
		f.offered = append(f.offered, string(s))
	}
	for _, s := range report.Severities {
		f.offered = append(f.offered, string(s))
	}
	f.offered = append(f.offered, "none")
	return &cli.GenericFlag{
		Category: aboutOutput, Name: "fail-on", Value: f,
		Usage: "exit 2 only for this comma-separated `LIST` of " + strings.Join(f.offered, ", ") +
			" and codes of findings; warning includes error, and note includes both",
	}
}

func (f *failOn) words() []string {
	words := slices.Clone(f.offered)
	for _, kind := range migrate.FindingKinds() {
		// Another command's code would make a gate that cannot fail.
		if slices.Contains(kind.Commands, f.command) {
			words = append(words, kind.Code)
		}
	}
	return words
}

func (f *failOn) Set(list string) error {
	f.chosen = strings.Split(strings.ToLower(strings.ReplaceAll(list, " ", "")), ",")
	for _, word := range f.chosen {
		if !slices.Contains(f.words(), word) {
			return f.unknown(word)
		}
		if word == "none" && len(f.chosen) > 1 {
			return fmt.Errorf("%q goes alone", word)
		}
	}
	return nil
}

func (f *failOn) unknown(word string) error {
	err := fmt.Errorf("%q is none of %s, and no finding's code in %s", word, strings.Join(f.offered, ", "), f.command)
	if near := nearest(word, f.words()); near != "" {
		return fmt.Errorf("%w; did you mean %s?", err, near)
	}
	return err
}

func (f *failOn) String() string { return "" }
