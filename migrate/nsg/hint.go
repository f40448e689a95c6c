package nsg

import (
	"errors"
	"strings"

	"al.essio.dev/pkg/shellescape"
)

// A hint has up to three parts: sentences, a command to run, and a snippet of HCL or YAML to paste.
// Reports wrap the sentences, and leave the other two as they are, so that they can be copied.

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

// WithSnippet returns the finding with lines of HCL or YAML after its hint.
func (f Finding) WithSnippet(lines ...string) Finding {
	f.Snippet = strings.Join(lines, "\n")
	return f
}

// WithHintOf returns the finding with all parts of the hint that err carries. Without one, it keeps its own.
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

// Hint returns the next step that err suggests, as one text like [Finding.FullHint]. It is "" if there is none.
func Hint(err error) string {
	if e, ok := errors.AsType[*Error](err); ok {
		return joinHint(e.Hint, e.Command, e.Snippet)
	}
	return ""
}

func joinHint(text string, verbatim ...string) string {
	for _, block := range verbatim {
		for line := range strings.Lines(block) {
			text += "\n  " + strings.TrimSuffix(line, "\n")
		}
	}
	return text
}
