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

// Compare returns a positive number if s is more severe than other, and a negative number if it is less severe.
func (s Severity) Compare(other Severity) int {
	rising := []Severity{SeverityNote, SeverityWarning, SeverityError}
	return slices.Index(rising, s) - slices.Index(rising, other)
}

// MostRulesToType is the number of rules to name above which a hint also suggests a decision sheet.
const MostRulesToType = 3

// Finding is a problem or a note about an NSG, or about the whole run.
type Finding struct {
	// Code is stable, for scripts. The message and the hint may change.
	Code     string   `json:"code" mask:"-"`
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
	// Hint says what to do, in sentences. Command (a shell command) and Snippet (HCL or YAML) are shown after it.
	// Reports wrap only Hint, so that the other two can be copied. In a JSON report, "hint" is [Finding.FullHint].
	Hint    string `json:"hint,omitempty"`
	Command string `json:"command,omitempty"`
	Snippet string `json:"snippet,omitempty"`
	// Rules names the rules concerned.
	Rules []string `json:"rules"`
	// Subject names what the finding is about besides rules, such as a contract, a glob or a source.
	Subject string `json:"subject,omitempty"`
	// Cause is the part of Message that does not depend on Subject, and may be empty. A report merges findings with
	// the same Code and Cause into one entry with a count.
	Cause string `json:"-"`
	// MayOutlastRule is set if deleting the orphan concerned may not resolve the finding, since
	// another rule that stays has the same fault.
	MayOutlastRule bool `json:"-"`
	// Refuses is set if the finding comes from a safety check that blocks all writes to the NSG.
	Refuses bool `json:"refuses,omitzero"`
	// File and Line locate the HCL concerned, where it is known.
	File string `json:"file,omitempty" mask:"-"`
	Line int    `json:"line,omitzero"`
	// Waived is set if a waiver accepts the finding. A waived finding does not fail the run.
	Waived *Approval `json:"waived,omitzero"`
	// New is set if the run has a baseline report, and the finding is not in it.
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

// PathWord prefixes "./" to a path that starts with "-", so that a hint's command does not parse it as a flag.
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
	e, ok := errors.AsType[*Error](err)
	if !ok {
		return f
	}
	if e.Hint == "" {
		return f.WithHintOf(e.Err)
	}
	f.Hint = e.Hint
	f.Command = e.Command
	f.Snippet = e.Snippet
	return f
}

// CodeLines returns the lines of Command, and then those of Snippet.
func (f Finding) CodeLines() (lines []string) {
	for _, block := range []string{f.Command, f.Snippet} {
		for line := range strings.Lines(block) {
			lines = append(lines, strings.TrimRight(line, "\r\n"))
		}
	}
	return lines
}

// FullHint returns the hint as one text, in which the command and the snippet are indented lines.
func (f Finding) FullHint() string {
	return strings.Join(append([]string{f.Hint}, f.CodeLines()...), "\n  ")
}

// Approval records why a finding, a status or a kept rule is accepted.
type Approval struct {
	Reason string `json:"reason"`
	Owner  string `json:"owner,omitempty"`
	Ticket string `json:"ticket,omitempty"`
	// Expires is the last day, in UTC, on which the approval is valid, such as 2027-03-31.
	Expires string `json:"expires,omitempty" mask:"-"`
}

// Origin is the Terraform block or state entry that names a rule or an NSG.
type Origin struct {
	// Source is the Terraform folder, state or plan, as the user named it.
	Source  string `json:"source"`
	Address string `json:"address"`
	// File and Line are set only if the HCL was read.
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitzero"`
}

// ContractResult says whether an NSG's rules meet one contract.
type ContractResult struct {
	Name    string          `json:"name"`
	Verdict ContractVerdict `json:"verdict"`
	// Unattached is set if the NSG is on no subnet and no network interface, so the verdict applies to no real traffic.
	Unattached bool `json:"unattached,omitzero"`
}

// ContractVerdict is the outcome of checking a contract.
type ContractVerdict string

// The verdicts. A waiver does not change them.
const (
	ContractHolds ContractVerdict = "holds"
	// ContractBroken means that some flow breaks the contract, or may.
	ContractBroken ContractVerdict = "broken"
	// ContractNotChecked means that some rules were unknown, or that the solver reached its work limit.
	ContractNotChecked ContractVerdict = "not checked"
)
