package sheet

import (
	"encoding/csv"
	"errors"
	"io"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/textfile"
)

// headers are the columns of a new sheet, in order.
var headers = []string{
	columnDecision, columnNSG, columnRule, "proposal", "why",
	"rule_summary", "description", "if_deleted", "usage", "last_write", "git_history",
	columnReason, columnApprover, columnTicket, columnID, columnFingerprint,
}

// Row holds the values to write for one rule.
type Row struct {
	NSG      nsg.ID
	Rule     nsg.Rule
	Proposal policy.Choice
	Texts
	// Shown is the fingerprint of the effects that Texts describes. [Sheet.Save] fills in its Rule field.
	Shown policy.Fingerprint
	// GUID is the NSG's resourceGuid. If IsMasked is set, it salts the fingerprint, to hide sensitive values.
	GUID     string
	IsMasked bool
	// Rows of higher Urgency come first.
	Urgency int
}

// Texts are the cells of a row that only people read.
type Texts struct {
	// Why is the reason for the proposal.
	Why         string
	Does        string
	Description string
	IfDeleted   string
	Usage       string
	LastWrite   string
	GitHistory  string
}

// Open returns the sheet to save to: the one at path, or a new one if there is no such
// file or it is empty. Any other file is an error, so that it is never replaced.
func Open(path string) (*Sheet, error) {
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		s := &Sheet{path: path, separator: ',', header: slices.Clone(headers)}
		return s, s.indexColumns()
	}
	s, err := Read(path)
	switch {
	case errors.Is(err, ErrNotASheet):
		return nil, &nsg.Error{
			Message: "--save-decisions would overwrite " + path + ", which is not a decision sheet",
			Hint:    "choose another name",
		}
	case err != nil:
		return nil, err
	case !s.isUTF8:
		return nil, &nsg.Error{
			Message: path + " is not UTF-8, so saving over it would damage its text",
			Hint:    `save it as "CSV UTF-8" first`,
		}
	}
	return s, nil
}

// Save writes the rows, and then each other existing row for which stays returns true. A rule that has not
// changed keeps its decision and the user's own cells, and the sheet keeps its layout.
func (s *Sheet) Save(rows []Row, stays func(earlier *policy.Decision) bool) error {
	s.addMissingColumns()
	earlier := policy.NewDecisions(s.Decisions)
	cellsOf := make(map[*policy.Decision][]string, len(s.Decisions))
	for i := range s.Decisions {
		cellsOf[&s.Decisions[i]] = s.cells[i]
	}
	slices.SortStableFunc(rows, func(a, b Row) int { return b.Urgency - a.Urgency })
	records := [][]string{s.header}
	for _, row := range rows {
		was := earlier.Find(row.NSG, row.Rule.Name)
		records = append(records, s.record(row, was, cellsOf[was]))
		delete(cellsOf, was)
	}
	for i := range s.Decisions {
		if cells, isLeft := cellsOf[&s.Decisions[i]]; isLeft && stays(&s.Decisions[i]) {
			records = append(records, cells)
		}
	}
	err := textfile.Replace(s.path, func(w io.Writer) error { return s.write(w, append(records, s.notes...)) })
	if err != nil {
		return &nsg.Error{
			Message: "cannot save the decision sheet: " + err.Error(),
			Hint:    "close the file if it is open, or name a file in a folder that can be written", Err: err,
		}
	}
	return nil
}

// addMissingColumns puts back the columns that the user deleted, to the right of every cell in use.
func (s *Sheet) addMissingColumns() {
	for _, cells := range s.cells {
		s.header = append(s.header, make([]string, max(0, len(cells)-len(s.header)))...)
	}
	for _, header := range headers {
		if _, found := s.columns[header]; !found {
			s.columns[header] = len(s.header)
			s.header = append(s.header, header)
		}
	}
}

// record returns the cells of a row. The last two arguments are the rule's existing row, and nil if it has none.
func (s *Sheet) record(row Row, was *policy.Decision, earlierCells []string) []string {
	cells := make([]string, len(s.header))
	copy(cells, earlierCells)
	switch {
	case was == nil:
	case was.IsStale(row.Rule, row.GUID):
		clear(cells)
		row.Why = "the rule has changed since the last sheet; " + row.Why
	case was.Choice == policy.Delete && !was.Shown.Covers(row.Shown, row.GUID):
		// Keeping the decision would approve a change that its author never saw.
		cells[s.columns[columnDecision]] = ""
		cells[s.columns[columnApprover]] = ""
		row.Why = "decide again, since the last sheet showed another effect of deleting it; " + row.Why
	case was.Choice == policy.Delete:
		// An approval covers up to twice the count of cut flows. Keep the lower count, or each save could double that.
		row.Shown.Cut = min(row.Shown.Cut, was.Shown.Cut)
	}
	row.Shown.Rule = policy.HashRule(row.NSG, row.Rule)
	if row.IsMasked {
		row.Shown = row.Shown.Keyed(row.GUID)
	}
	for header, text := range map[string]string{
		columnNSG:         row.NSG.Name,
		columnRule:        row.Rule.Name,
		"proposal":        string(row.Proposal),
		"why":             row.Why,
		"rule_summary":    row.Does,
		"description":     row.Description,
		"if_deleted":      row.IfDeleted,
		"usage":           row.Usage,
		"last_write":      row.LastWrite,
		"git_history":     row.GitHistory,
		columnID:          ruleID(row.NSG, row.Rule.Name),
		columnFingerprint: row.Shown.String(),
	} {
		cells[s.columns[header]] = asText(text)
	}
	return cells
}

var (
	// notPlainText matches what a spreadsheet would turn into a formula, a number or a date.
	notPlainText = regexp.MustCompile(
		`^([=+\-@＝＋－＠'\d]|(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]*[-. ]?\d[-.\d]*$)`)
	// formulaInCell matches where a spreadsheet that splits at semicolons would start a formula.
	formulaInCell = regexp.MustCompile(`;([\s"]*)([=+\-@])`)
)

// asText escapes a cell so that a spreadsheet shows it literally, with a leading apostrophe if needed.
func asText(text string) string {
	text = trim(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text))
	if strings.Contains(text, ";") { // skip the slow regular expression for most cells
		text = formulaInCell.ReplaceAllString(text, ";$1'$2")
	}
	if notPlainText.MatchString(text) {
		return "'" + text
	}
	return text
}

func (s *Sheet) write(w io.Writer, records [][]string) error {
	// Without a byte-order mark, Excel reads a CSV file in the system's code page.
	if _, err := io.WriteString(w, "\ufeff"+string(s.title)); err != nil {
		return err
	}
	out := csv.NewWriter(w)
	out.Comma = s.separator
	return out.WriteAll(records)
}
