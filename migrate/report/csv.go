package report

import (
	"cmp"
	"encoding/csv"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// longestCell is Excel's limit on the characters in a cell, less room for the note that the text was truncated.
const longestCell = 32_700

func writeCSV(w io.Writer, result Reportable, _ Style) error {
	out := csv.NewWriter(w)
	for record := range result.records() {
		for i, text := range record {
			record[i] = csvText(text)
		}
		if err := out.Write(record); err != nil {
			return err
		}
	}
	out.Flush()
	return out.Error()
}

// afterSemicolon matches text that would start a formula in a spreadsheet that splits cells at semicolons.
var afterSemicolon = regexp.MustCompile(`;([\s"]*)([=+\-@])`)

// csvText escapes and truncates a cell, so that a spreadsheet neither runs it as a formula nor spills it into
// the next row.
func csvText(s string) string {
	s = Plain(s)
	first, _ := utf8.DecodeRuneInString(strings.TrimSpace(s))
	if strings.ContainsRune("=+-@＝＋－＠", first) {
		s = "'" + s
	}
	if strings.Contains(s, ";") {
		s = afterSemicolon.ReplaceAllString(s, ";$1'$2")
	}
	if len(s) > longestCell {
		s = strings.ToValidUTF8(s[:longestCell], "") + "... (the JSON report has the rest)"
	}
	return s
}

// barred joins values with " | " for one cell. It keeps empty values, so that the lists in related cells line up.
func barred(values []string) string {
	if cmp.Or(values...) == "" {
		return ""
	}
	return strings.Join(values, " | ")
}

func nonZero[N int | int64](n N) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatInt(int64(n), 10)
}
