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

// longestCell is the most characters that Excel holds in a cell, less room for a mark of the cut.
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

// afterSemicolon matches the start of a formula where the separator is a semicolon.
var afterSemicolon = regexp.MustCompile(`;([\s"]*)([=+\-@])`)

// csvText keeps a spreadsheet from running a cell as a formula, or spilling it into the next row.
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

// barred puts several values in one cell. It keeps empty values, so that related cells stay in step.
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
