package report

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"al.essio.dev/pkg/shellescape"
)

// The agents of CI systems obey commands that a job prints. Azure Pipelines obeys ##vso[ and ##[ anywhere
// in a line. GitHub Actions obeys ##[ anywhere, and ::name at the start of a line.
var (
	bracketCommand = regexp.MustCompile(`(?i)(##(?:vso)?)\[`)
	colonCommand   = regexp.MustCompile(`^(\pZ*)(::\pL)`)
)

// Plain escapes everything that a terminal or a CI agent would act on or hide: escape codes, line breaks,
// text-direction marks and CI logging commands. Other text is unchanged, so it is safe to call Plain twice.
func Plain(s string) string {
	s = spellOutHidden(s)
	if strings.Contains(s, "##") {
		s = bracketCommand.ReplaceAllString(s, `$1\[`)
	}
	if strings.Contains(s, "::") {
		s = colonCommand.ReplaceAllString(s, `$1\$2`)
	}
	return s
}

func spellOutHidden(s string) string {
	hidden := func(r rune) bool { return !unicode.IsGraphic(r) }
	if utf8.ValidString(s) && !strings.ContainsFunc(s, hidden) {
		return s
	}
	var b strings.Builder
	for _, r := range s {
		if hidden(r) {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// Command quotes and joins words into a command line for a POSIX shell.
func Command(words ...string) string {
	// Quoting always puts "[" inside single quotes, where '' breaks up a CI logging command but changes no word.
	return bracketCommand.ReplaceAllString(shellescape.QuoteCommand(words), `$1''[`)
}
