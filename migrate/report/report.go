// Package report lays out results for people and for programs, one file for
// each format. Rule names, descriptions and tags are other people's text: every
// format has one function through which they pass, and in which they stay text.
//
// The files named words hold the wording that the formats share, and topics.go
// folds an estate into the few things that need a decision.
package report

import (
	"io"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Version is that of the JSON. Fields may be added without a new one.
const Version = 1

// Report is the one value behind every format of audit, clean and restore.
type Report struct {
	Version int `json:"version"`
	// Command is "audit", "clean" or "restore".
	Command     string    `json:"command"`
	Time        time.Time `json:"time"`
	ToolVersion string    `json:"toolVersion"`
	Target      string    `json:"target"`
	// Principal is who signed in. It is empty offline.
	Principal string           `json:"principal"`
	Sources   []migrate.Source `json:"sources"`
	// Configs are the configuration files that were read.
	Configs []string `json:"configs"`
	// SavedPlan is the file that the run saved its plan to, or took it from.
	SavedPlan string `json:"savedPlan,omitempty"`
	// Baseline is the earlier report that this one was compared with.
	Baseline         string    `json:"baseline,omitempty"`
	BaselineTime     time.Time `json:"baselineTime,omitzero"`
	ContractsChecked int       `json:"contractsChecked"`
	// Findings and Errors are those that concern no one group.
	Findings []nsg.Finding        `json:"findings"`
	Errors   []Failure            `json:"errors"`
	Groups   []*migrate.GroupPlan `json:"groups"`

	// Resumed is set if the plan was taken from SavedPlan.
	Resumed bool `json:"-"`
	// Atomic is set if the writes are, or would be, one for each group.
	Atomic bool `json:"-"`
	// Next is the command that carries out the plan, if the run stops short of that.
	Next []string `json:"-"`
	// Full makes text show every rule and finding by itself.
	Full bool `json:"-"`
	// Reach is for the picture of ports in HTML. A group that it lacks gets none.
	Reach map[nsg.ID]Reach `json:"-"`

	// shown is how many of each group's findings the latest dry run wrote.
	shown map[*migrate.GroupPlan]int
}

// Failure is something that could not be read, such as a subscription.
type Failure struct {
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty"`
}

// Format is a value of --output.
type Format string

// The formats. Each command has some of them.
const (
	Text     Format = "text"
	JSON     Format = "json"
	Markdown Format = "markdown"
	HTML     Format = "html"
	CSV      Format = "csv"
	SARIF    Format = "sarif"
)

// Extensions gives the format for the ending of a file's name.
var Extensions = map[string]Format{
	".txt": Text, ".json": JSON, ".md": Markdown, ".markdown": Markdown, ".html": HTML, ".htm": HTML, ".csv": CSV,
}

// Write writes the whole report. Only text heeds the style.
func (r *Report) Write(w io.Writer, format Format, style Style) error {
	switch format {
	case JSON:
		return r.writeJSON(w)
	case Markdown:
		return r.writeMarkdown(w)
	case HTML:
		return r.writeHTML(w)
	case CSV:
		return r.writeCSV(w)
	}
	if err := r.WriteDryRun(w, style); err != nil {
		return err
	}
	return r.WriteResult(w, style)
}
