// Package report formats results for people and for programs.
//
// Text, Markdown and HTML all render one document (document.go): a verdict, facts, findings, a section for each
// NSG, and next steps. The files audit*.go build the document for audit, clean and restore, and review.go,
// rewrite.go and explain.go for the other commands. JSON, CSV and SARIF have their own shapes; see [Reportable].
// Each format has its own file, and an entry in the formats table below.
//
// To show a new detail in text, Markdown and HTML, add it to ruleDetails, nsgFacts or runFacts.
//
// Rule names, descriptions and tags are untrusted text. Results and documents hold them unescaped, so every
// format must escape all the text that it writes.
package report

import (
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
)

// Version is the version of the JSON reports. A new field needs no new version.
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

type formatEntry struct {
	name Format
	// endings are the file extensions of this format, the usual extension first.
	endings []string
	write   func(io.Writer, Reportable, Style) error
}

// formats lists every format, the default first.
var formats = []formatEntry{
	{Text, []string{".txt"}, writeText},
	{JSON, []string{".json"}, writeJSON},
	{Markdown, []string{".md", ".markdown"}, writeMarkdown},
	{HTML, []string{".html", ".htm"}, writeHTML},
	{CSV, []string{".csv"}, writeCSV},
	{SARIF, []string{".sarif"}, writeSARIF},
}

// Reportable is a [*Report] or a [*Review]. It can be written in every format.
type Reportable interface {
	// document returns the content for text, Markdown and HTML.
	document(medium) *document
	// encodeJSON writes the command's JSON, whose shape must stay compatible.
	encodeJSON(io.Writer) error
	// records returns the header of the command's CSV, and then its rows.
	records() iter.Seq[[]string]
	// scan returns the content for SARIF.
	scan() scan
}

// Write writes a whole result in the given format. Only the text format uses the style.
func Write(w io.Writer, result Reportable, format Format, style Style) error {
	for _, f := range formats {
		if f.name == format {
			return f.write(w, result, style)
		}
	}
	return fmt.Errorf("there is no report format %q", format)
}

// Formats returns every format, the default first.
func Formats() []Format { return lists.Map(formats, func(f formatEntry) Format { return f.name }) }

// Endings returns the usual file extension of each format.
func Endings() []string {
	return lists.Map(formats, func(f formatEntry) string { return f.endings[0] })
}

// FormatOf returns the format for a path's file extension, or "" if the extension is unknown.
func FormatOf(path string) Format {
	for _, f := range formats {
		if slices.Contains(f.endings, strings.ToLower(filepath.Ext(path))) {
			return f.name
		}
	}
	return ""
}
