// Package report lays out results for people and for programs.
//
// Each command turns its result into one document (document.go): a verdict, facts, findings, a section for
// each NSG, and next steps. The files audit*.go do that for audit, clean and restore, and review.go, rewrite.go
// and explain.go for the other commands. Each format then draws any document. It is one file, and one entry
// in the table of format.go.
//
// To show a new detail in text, Markdown and HTML, add it to ruleDetails, nsgFacts or runFacts.
//
// Rule names, descriptions and tags are other people's text. A document holds them unescaped, and every
// format passes them through one function, in which they stay text.
package report

import (
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"slices"
	"strings"
)

// Version is that of the JSON. Fields may be added without a new one.
const Version = 1

// Format is a value of --output.
type Format string

// The formats.
const (
	Text     Format = "text"
	JSON     Format = "json"
	Markdown Format = "markdown"
	HTML     Format = "html"
	CSV      Format = "csv"
	SARIF    Format = "sarif"
)

// formats lists every format, the default first.
var formats = []struct {
	name Format
	// endings are those of a file in this format, the usual one first.
	endings []string
	write   func(io.Writer, Result, Style) error
}{
	{Text, []string{".txt"}, writeText},
	{JSON, []string{".json"}, writeJSON},
	{Markdown, []string{".md", ".markdown"}, writeMarkdown},
	{HTML, []string{".html", ".htm"}, writeHTML},
	{CSV, []string{".csv"}, writeCSV},
	{SARIF, []string{".sarif"}, writeSARIF},
}

// Result is a [*Report] or a [*Review]. It can be written in every format.
type Result interface {
	// document returns what the formats for people draw.
	document(medium) *document
	// encodeJSON writes the command's JSON, whose shape is promised.
	encodeJSON(io.Writer) error
	// records returns the header of the command's CSV, and then its rows.
	records() iter.Seq[[]string]
	// scan returns what a code scanning service needs.
	scan() scan
}

// Write writes a whole result. Only text heeds the style.
func Write(w io.Writer, result Result, format Format, style Style) error {
	for _, f := range formats {
		if f.name == format {
			return f.write(w, result, style)
		}
	}
	return fmt.Errorf("there is no report format %q", format)
}

// Formats returns every format, the default first.
func Formats() (names []Format) {
	for _, f := range formats {
		names = append(names, f.name)
	}
	return names
}

// Endings returns the usual ending of a file's name, for each format.
func Endings() (endings []string) {
	for _, f := range formats {
		endings = append(endings, f.endings[0])
	}
	return endings
}

// FormatOf returns the format that the ending of a file's name stands for, or "" if there is none.
func FormatOf(path string) Format {
	for _, f := range formats {
		if slices.Contains(f.endings, strings.ToLower(filepath.Ext(path))) {
			return f.name
		}
	}
	return ""
}
