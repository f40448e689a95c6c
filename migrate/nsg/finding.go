package nsg

import "slices"

// Severity says how much a finding matters.
type Severity string

// The severities. Errors and warnings fail an audit or a review; notes do not.
const (
	SeverityError   Severity = "error"
	SeverityWarning Severity = "warning"
	SeverityNote    Severity = "note"
)

// Compare is positive if s is graver than other, and negative if it is milder.
func (s Severity) Compare(other Severity) int {
	rising := []Severity{SeverityNote, SeverityWarning, SeverityError}
	return slices.Index(rising, s) - slices.Index(rising, other)
}

// MostRulesToType is how many rules a hint asks the user to name before it offers a decision sheet.
const MostRulesToType = 3

// Finding is something that a person should know about an NSG.
type Finding struct {
	// Code is stable, for scripts. The text beside it is not.
	Code     string   `json:"code" mask:"-"`
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
	// Hint says what to do, in sentences. Command is a shell command that follows it, and Snippet is HCL or YAML.
	// In a JSON report, "hint" is [Finding.FullHint].
	Hint    string `json:"hint,omitempty"`
	Command string `json:"command,omitempty"`
	Snippet string `json:"snippet,omitempty"`
	// Rules names the rules concerned.
	Rules []string `json:"rules"`
	// Subject says what it is about where Rules do not: a contract, a glob, a source.
	Subject string `json:"subject,omitempty"`
	// Cause is the part of Message that other subjects may share, and may be empty. A report says findings
	// with one code and one cause once, with a count.
	Cause string `json:"-"`
	// Refuses is set by a guard: nothing is written to the NSG.
	Refuses bool `json:"refuses,omitzero"`
	// File and Line locate the HCL concerned, where it is known.
	File string `json:"file,omitempty" mask:"-"`
	Line int    `json:"line,omitzero"`
	// Waived is set while a waiver accepts the finding. It then fails no run.
	Waived *Approval `json:"waived,omitzero"`
	// New is set if a baseline was given, and lacks the finding.
	New bool `json:"new,omitzero"`
}

// Approval is someone's word that a finding, a status or a kept rule is meant.
type Approval struct {
	Reason string `json:"reason"`
	Owner  string `json:"owner,omitempty"`
	Ticket string `json:"ticket,omitempty"`
	// Expires is its last day, in UTC, as in 2027-03-31.
	Expires string `json:"expires,omitempty" mask:"-"`
}
