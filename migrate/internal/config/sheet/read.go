// Package sheet reads and writes decision sheets: CSV files with a row for each rule
// that somebody must decide about.
//
// People sort a sheet, move and add columns, add a title, and save it with another
// separator. So columns are found by their headers, and a row's rule by its id cell.
package sheet

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/textfile"
)

// maxSize leaves room for a sheet of 500,000 rows.
const maxSize = 256 << 20

// The headers of the columns that are read.
const (
	columnDecision    = "decision"
	columnNSG         = "nsg"
	columnRule        = "rule"
	columnReason      = "your_reason"
	columnApprover    = "approver"
	columnTicket      = "ticket"
	columnID          = "id"
	columnFingerprint = "fingerprint"
)

const makeHint = "make one with: nsgtidy audit ... --save-decisions FILE.csv"

// ErrNotASheet is wrapped by the error for a file that lacks a decision sheet's header row.
var ErrNotASheet = errors.New("not a decision sheet")

// Sheet is a parsed decision sheet, with the layout and the extra cells that the user gave it.
type Sheet struct {
	// Decisions has an element for each rule, decided or not, in the order of the rows.
	Decisions []policy.Decision

	path string
	// title is the text above the header.
	title     []byte
	separator rune
	header    []string
	// columns maps each lower-case header to its position.
	columns map[string]int
	// cells holds the row of each decision. notes holds the rows that are about no rule, such as totals.
	cells [][]string
	notes [][]string
	// isUTF8 is false for a file that was saved in a Windows code page.
	isUTF8 bool
}

// Read reads a sheet. A row that cannot be understood is an error, since it may say "keep".
func Read(path string) (*Sheet, error) {
	text, err := textfile.ReadFile(path, maxSize)
	if err != nil {
		return nil, &nsg.Error{Message: "cannot read the decision sheet: " + err.Error(), Hint: makeHint, Err: err}
	}
	return parse(path, text)
}

// loneCRs replaces the line endings of Excel's "CSV (Macintosh)".
var loneCRs = strings.NewReplacer("\r\n", "\r\n", "\r", "\n")

func parse(path string, text []byte) (*Sheet, error) {
	text = []byte(loneCRs.Replace(string(text)))
	s := &Sheet{path: path, isUTF8: utf8.Valid(text)}
	if !s.findHeader(text) {
		return nil, &nsg.Error{
			Message: path + " is not a decision sheet: no row has the headers decision, id and fingerprint",
			Hint:    "save it as CSV with those columns, or " + makeHint, Err: ErrNotASheet,
		}
	}
	if err := cmp.Or(s.indexColumns(), s.readRows(text[len(s.title):])); err != nil {
		return nil, err
	}
	return s, nil
}

// findHeader looks for the first line that has the needed headers, with any of the usual separators.
func (s *Sheet) findHeader(text []byte) bool {
	offset := 0
	for line := range bytes.Lines(text) {
		if bytes.Contains(bytes.ToLower(line), []byte(columnFingerprint)) {
			for _, separator := range ",;\t|" {
				cells, _ := newReader(text[offset:], separator).Read()
				if isHeader(cells) {
					s.title = text[:offset]
					s.separator = separator
					s.header = cells
					return true
				}
			}
		}
		offset += len(line)
	}
	return false
}

func newReader(text []byte, separator rune) *csv.Reader {
	reader := csv.NewReader(bytes.NewReader(text))
	reader.Comma = separator
	reader.FieldsPerRecord = -1
	reader.TrimLeadingSpace = separator != '\t'
	return reader
}

func isHeader(cells []string) bool {
	has := func(header string) bool {
		return slices.ContainsFunc(cells, func(cell string) bool { return strings.EqualFold(trim(cell), header) })
	}
	return has(columnFingerprint) && has(columnID) && has(columnDecision)
}

// trim drops the spaces and the invisible characters that come with pasted text.
func trim(cell string) string {
	return strings.TrimFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
}

func (s *Sheet) indexColumns() error {
	s.columns = map[string]int{}
	for i, cell := range s.header {
		header := strings.ToLower(trim(cell))
		_, isRepeat := s.columns[header]
		if isRepeat && slices.Contains(headers, header) {
			return &nsg.Error{
				Message: fmt.Sprintf("%s has two columns named %q", s.path, header),
				Hint:    "give the column that you added another name",
			}
		}
		s.columns[header] = i
	}
	return nil
}

// cell returns "" for a column that the sheet or the row lacks.
func (s *Sheet) cell(row []string, header string) string {
	i, found := s.columns[header]
	if !found || i >= len(row) {
		return ""
	}
	return strings.ToValidUTF8(trim(row[i]), string(utf8.RuneError))
}

// readRows parses the rows. The text starts at the header row.
func (s *Sheet) readRows(text []byte) error {
	reader := newReader(text, s.separator)
	// A spreadsheet counts the title's lines as rows, and does not count line breaks within cells.
	rowOffset := bytes.Count(s.title, []byte("\n"))
	rowOf := map[string]int{}
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			return s.rowError(bad.StartLine+rowOffset, bad.Err.Error(),
				`put the cell in quotes, and write each " within it as ""`)
		}
		line, _ := reader.FieldPos(0)
		row := line + rowOffset
		for _, cell := range cells {
			rowOffset -= strings.Count(cell, "\n")
		}
		switch {
		case isHeader(cells), trim(strings.Join(cells, "")) == "":
			continue
		case s.isNote(cells):
			s.notes = append(s.notes, cells)
			continue
		}
		decision, err := s.parseRow(cells, row)
		if err != nil {
			return err
		}
		id := strings.ToLower(ruleID(decision.NSG, decision.Rule))
		if first, isRepeat := rowOf[id]; isRepeat {
			return s.rowError(row, fmt.Sprintf("row %d is about the same rule, %q", first, decision.Rule),
				"delete one of the two rows")
		}
		rowOf[id] = row
		s.Decisions = append(s.Decisions, decision)
		s.cells = append(s.cells, cells)
	}
}

// isNote reports whether a row is a remark or a total, and not meant as a decision.
func (s *Sheet) isNote(cells []string) bool {
	choice, isChoice := parseChoice(s.cell(cells, columnDecision))
	isDecided := isChoice && choice != policy.Undecided
	return !isDecided && s.cell(cells, columnID) == "" && s.cell(cells, columnFingerprint) == ""
}

func parseChoice(cell string) (policy.Choice, bool) {
	choice := policy.Choice(strings.ToLower(cell))
	return choice, slices.Contains([]policy.Choice{policy.Undecided, policy.Delete, policy.Keep, policy.Adopt}, choice)
}

func (s *Sheet) parseRow(cells []string, row int) (policy.Decision, error) {
	const copyHint = "take the row from an unedited copy, or remove it and save the sheet again with --save-decisions"
	d := policy.Decision{
		Reason:   s.cell(cells, columnReason),
		Approver: s.cell(cells, columnApprover),
		Ticket:   s.cell(cells, columnTicket),
		File:     s.path,
		Row:      row,
	}
	var isChoice bool
	d.Choice, isChoice = parseChoice(s.cell(cells, columnDecision))
	if !isChoice {
		return d, s.rowError(row, fmt.Sprintf("%q is not a decision", s.cell(cells, columnDecision)),
			"write delete, keep or adopt, or leave the cell empty")
	}
	groupID, rule, _ := strings.Cut(s.cell(cells, columnID), rulesSegment)
	d.Rule = rule
	if rule == "" || d.NSG.UnmarshalText([]byte(groupID)) != nil {
		return d, s.rowError(row, "the id cell does not hold the id of a security rule", copyHint)
	}
	var err error
	d.Shown, err = policy.ParseFingerprint(s.cell(cells, columnFingerprint))
	if err != nil {
		return d, s.rowError(row, "the fingerprint "+err.Error(), copyHint)
	}
	for _, name := range []struct{ header, inID string }{{columnNSG, d.NSG.Name}, {columnRule, d.Rule}} {
		if cell := s.cell(cells, name.header); !showsName(cell, name.inID) {
			problem := fmt.Sprintf("the %s cell says %q, and the id says %q", name.header, cell, name.inID)
			return d, s.rowError(row, problem, "sort whole rows, and do not edit names; "+copyHint)
		}
	}
	return d, nil
}

// showsName reports whether a cell agrees with the name in the row's id. They disagree if only some
// columns were sorted, and the decision may then be meant for another rule.
func showsName(cell, name string) bool {
	// A spreadsheet may drop the apostrophe of '007, and then turn 007 into 7 at the next save.
	bothAreNumbers := number.MatchString(cell) && number.MatchString(name)
	return cell == "" || bothAreNumbers || strings.EqualFold(cell, trim(name)) || strings.EqualFold(cell, asText(name))
}

// number matches the ways in which a spreadsheet writes a number or a date.
var number = regexp.MustCompile(`^\d[-+.,/\deE]*$`)

const rulesSegment = "/securityRules/"

func ruleID(id nsg.ID, rule string) string { return id.String() + rulesSegment + rule }

func (s *Sheet) rowError(row int, problem, hint string) error {
	return &nsg.Error{Message: fmt.Sprintf("%s, row %d: %s", s.path, row, problem), Hint: hint}
}
