package flowlog

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
)

const (
	// largeRecord is the size from which a record is large. Only one file at a time may have a large record in memory.
	largeRecord = 4 << 20
	// maxRecord limits a record's size. It allows three million tuples in one minute.
	maxRecord = 256 << 20
	// maxEnvelope limits the text around the records, which is normally a few bytes.
	maxEnvelope = 64 << 10
)

var (
	errNoFlowLog      = errors.New("it is not a flow log")
	errRecordTooLarge = fmt.Errorf("a record is larger than the limit of %d MiB", maxRecord>>20)
	errCutShort       = errors.New("it is cut short")
)

// splitter cuts {"records": [{…}, {…}]}, or several such documents in a row, into records.
//
// A JSON decoder would keep one core busy and the others waiting, so the splitter only counts braces. Every byte
// is still validated: a worker decodes each record, and the splitter decodes the text around the records.
type splitter struct {
	// envelope is the text around the records so far, with a 0 in place of each run of records: {"records":[0]}.
	envelope        []byte
	runs, documents int
	// scanned, quotes and depth count the current record's bytes, quotation marks and unclosed braces so far.
	scanned, quotes, depth int
	beforeLargeRecord      func()
}

// split passes each record to emit. It calls beforeLargeRecord before it takes more memory than [largeRecord].
func split(r io.Reader, beforeLargeRecord func(), emit func(record []byte) error) error {
	s := splitter{beforeLargeRecord: beforeLargeRecord}
	records := bufio.NewScanner(r)
	records.Buffer(make([]byte, 16<<10), maxRecord)
	records.Split(s.next)
	for records.Scan() {
		if err := emit(records.Bytes()); err != nil {
			return err
		}
	}
	err := records.Err()
	switch {
	case errors.Is(err, bufio.ErrTooLong):
		return errRecordTooLarge
	case err == nil && len(s.envelope) > 0:
		return errCutShort
	case err == nil && s.documents == 0:
		return errors.New("it is empty")
	}
	return err
}

// next is a [bufio.SplitFunc].
func (s *splitter) next(data []byte, _ bool) (advance int, record []byte, err error) {
	for i, b := range data {
		isOpen := len(s.envelope) > 0
		switch {
		case isSpace(b):
			continue
		case !isOpen && b != '{' || len(s.envelope) > maxEnvelope:
			return 0, nil, errNoFlowLog
		case isOpen && b == '{':
			record = s.cutRecord(data[i:])
			return i + len(record), record, nil
		}
		s.envelope = append(s.envelope, b)
		if b == '}' && !s.closeDocument() {
			return 0, nil, errNoFlowLog
		}
	}
	return len(data), nil, nil
}

// cutRecord returns the JSON object at the start of data, or nil if the object is incomplete. It miscounts
// escaped quotes, which Azure never writes; the decoder then rejects the wrongly cut record.
func (s *splitter) cutRecord(data []byte) []byte {
	for s.scanned < len(data) {
		piece := data[s.scanned:] // up to the next brace
		for _, brace := range []byte("}{") {
			if i := bytes.IndexByte(piece, brace); i >= 0 {
				piece = piece[:i+1]
			}
		}
		s.scanned += len(piece)
		s.quotes += bytes.Count(piece, []byte{'"'})
		switch last := piece[len(piece)-1]; {
		case s.quotes%2 == 1: // a brace in a string does not count
		case last == '{':
			s.depth++
		case last == '}':
			s.depth--
		}
		if s.depth == 0 {
			s.noteRecord()
			record := data[:s.scanned]
			s.scanned = 0
			return record
		}
	}
	if len(data) >= largeRecord {
		s.beforeLargeRecord()
	}
	return nil
}

// noteRecord adds a 0 to the envelope for the first record of a run. For a later record, it drops the comma.
func (s *splitter) noteRecord() {
	if s.runs > 0 && bytes.HasSuffix(s.envelope, []byte("0,")) {
		s.envelope = s.envelope[:len(s.envelope)-1]
		return
	}
	s.envelope = append(s.envelope, '0')
	s.runs++
}

// closeDocument resets the envelope, and reports whether it held nothing but one list of records.
func (s *splitter) closeDocument() bool {
	var document struct {
		Records []int `json:"records"`
	}
	err := json.Unmarshal(s.envelope, &document)
	isLog := err == nil && document.Records != nil && len(document.Records) == s.runs && s.runs <= 1
	s.envelope = s.envelope[:0]
	s.runs = 0
	s.documents++
	return isLog
}
