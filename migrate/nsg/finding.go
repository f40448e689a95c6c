package nsg

import (
	"errors"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
)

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
	// Code is stable, for scripts. The message and the hint may change.
	Code     string   `json:"code" mask:"-"`
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
	// Hint says what to do, in sentences. Command is a shell command that follows it, and Snippet is HCL or YAML.
	// Reports wrap only the sentences, so that the rest can be copied. In a JSON report,
	// "hint" is [Finding.FullHint].
	Hint    string `json:"hint,omitempty"`
	Command string `json:"command,omitempty"`
	Snippet string `json:"snippet,omitempty"`
	// Rules names the rules concerned.
	Rules []string `json:"rules"`
	// Subject says what else the finding is about: a contract, a glob, a source.
	Subject string `json:"subject,omitempty"`
	// Cause is the part of Message that other subjects may share, and may be empty. A report says findings
	// with one code and one cause once, with a count.
	Cause string `json:"-"`
	// MayOutlastRule is set if deleting the orphan concerned may not resolve the finding, since
	// another rule that stays has the same fault.
	MayOutlastRule bool `json:"-"`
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

// About returns the finding with a subject.
func (f Finding) About(subject string) Finding {
	f.Subject = subject
	return f
}

// At returns the finding with the file and the line of a block of HCL.
func (f Finding) At(origin Origin) Finding {
	f.File = origin.File
	f.Line = origin.Line
	return f
}

// WithCommand returns the finding with a command after its hint. Each word is quoted for a POSIX shell.
func (f Finding) WithCommand(words ...string) Finding {
	f.Command = shellescape.QuoteCommand(words)
	return f
}

// PathWord spells a path for a hint's command, so that the command does not take the path for a flag.
func PathWord(path string) string {
	if strings.HasPrefix(path, "-") {
		return "./" + path
	}
	return path
}

// WithSnippet returns the finding with lines of HCL or YAML after its hint.
func (f Finding) WithSnippet(lines ...string) Finding {
	f.Snippet = strings.Join(lines, "\n")
	return f
}

// WithHintOf returns the finding with the hint of an error. If err has no hint, the finding keeps its own.
func (f Finding) WithHintOf(err error) Finding {
	if e, ok := errors.AsType[*Error](err); ok && e.Hint != "" {
		f.Hint = e.Hint
		f.Command = e.Command
		f.Snippet = e.Snippet
	}
	return f
}

// FullHint returns the hint as one text, in which the command and the snippet are indented lines.
func (f Finding) FullHint() string { return joinHint(f.Hint, f.Command, f.Snippet) }

// Approval records why a finding, a status or a kept rule is accepted.
type Approval struct {
	Reason string `json:"reason"`
	Owner  string `json:"owner,omitempty"`
	Ticket string `json:"ticket,omitempty"`
	// Expires is its last day, in UTC, as in 2027-03-31.
	Expires string `json:"expires,omitempty" mask:"-"`
}

// Origin is the Terraform block or state entry that names a rule or an NSG.
type Origin struct {
	// Source is a folder, a state or a plan, as the user named it.
	Source  string `json:"source"`
	Address string `json:"address"`
	// File and Line are set where the HCL was seen.
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitzero"`
}

// ContractResult says whether an NSG's rules meet one contract.
type ContractResult struct {
	Name    string          `json:"name"`
	Verdict ContractVerdict `json:"verdict"`
	// Unattached is set if the NSG is on no subnet and no network interface, so
	// that the verdict holds for no real traffic.
	Unattached bool `json:"unattached,omitzero"`
}

// ContractVerdict is the outcome of checking a contract.
type ContractVerdict string

// The verdicts. A waiver does not change them.
const (
	ContractHolds ContractVerdict = "holds"
	// ContractBroken means that some flow breaks the contract, or may.
	ContractBroken ContractVerdict = "broken"
	// ContractNotChecked means that not all rules were known, or that the proof reached its work limit.
	ContractNotChecked ContractVerdict = "not checked"
)
