package flowlog

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/go-json-experiment/json"
)

const (
	// chunkSize is how much is read at a time, unless one record is larger.
	chunkSize = 256 << 10
	// largeChunk is the most that each of the open files may hold at the same time.
	largeChunk = 4 << 20
	// maxRecord is room for three million tuples in one minute.
	maxRecord = 256 << 20
	// maxEnvelope bounds the text around the records, which is a few bytes.
	maxEnvelope = 64 << 10
)

var (
	errNoFlowLog      = errors.New("it is not a flow log")
	errRecordTooLarge = fmt.Errorf("a record is larger than the limit of %d MiB", maxRecord>>20)
	errCutShort       = errors.New("it is cut short")
)

// splitter cuts {"records": [{…}, {…}]}, or several such documents in a row,
// into records.
//
// A JSON decoder would keep one core busy and the others waiting, so the
// splitter only jumps from brace to brace. That is safe because every byte is
// still decoded: each record by a worker, and what is left here, as the envelope.
type splitter struct {
	// envelope is the open document so far, with a 0 for each run of records.
	envelope  []byte
	runs      int
	documents int
}

// split passes chunks of whole records to emit, until that returns false. It
// tells emit the size of the next chunk before it takes the memory for that.
func split(r io.Reader, emit func(c *chunk, nextSize int) bool) error {
	var s splitter
	c := newChunk(nil, chunkSize)
	for {
		atEnd, err := c.fill(r)
		if err != nil {
			return err
		}
		rest, err := s.cut(c)
		switch {
		case err != nil:
			return err
		case len(rest) >= maxRecord:
			return errRecordTooLarge
		case atEnd:
			emit(c, 0)
			return s.end(rest)
		}
		size := min(max(chunkSize, 2*len(rest)), maxRecord)
		var next *chunk
		if size <= largeChunk {
			next = newChunk(rest, size) // before c, which holds rest, is used again
		}
		if !emit(c, size) {
			return nil
		}
		if next == nil {
			next = newChunk(rest, size) // the chunk before a large one is not used again
		}
		c = next
	}
}

// cut finds the whole records in a chunk, and returns the start of an unfinished one.
func (s *splitter) cut(c *chunk) (rest []byte, err error) {
	for rest = c.data; len(rest) > 0; {
		open := len(s.envelope) > 0
		b := rest[0]
		switch {
		case isSpace(b):
			rest = rest[1:]
		case !open && b != '{' || len(s.envelope) > maxEnvelope:
			return nil, errNoFlowLog
		case open && b == '{':
			size := objectSize(rest)
			if size == 0 {
				return rest, nil
			}
			c.records = append(c.records, rest[:size])
			rest = rest[size:]
			s.noteRecord()
		default:
			s.envelope = append(s.envelope, b)
			rest = rest[1:]
			if b == '}' {
				if err := s.closeDocument(); err != nil {
					return nil, err
				}
			}
		}
	}
	return nil, nil
}

func (s *splitter) noteRecord() {
	if s.runs > 0 && bytes.HasSuffix(s.envelope, []byte("0,")) {
		s.envelope = s.envelope[:len(s.envelope)-1]
		return
	}
	s.envelope = append(s.envelope, '0')
	s.runs++
}

func (s *splitter) closeDocument() error {
	var document struct {
		Records []int `json:"records"`
	}
	err := json.Unmarshal(s.envelope, &document)
	if err != nil || document.Records == nil || len(document.Records) != s.runs || s.runs > 1 {
		return errNoFlowLog
	}
	*s = splitter{envelope: s.envelope[:0], documents: s.documents + 1}
	return nil
}

func (s *splitter) end(rest []byte) error {
	switch {
	case len(s.envelope) > 0 || len(rest) > 0:
		return errCutShort
	case s.documents == 0:
		return errors.New("it is empty")
	}
	return nil
}

// objectSize returns the length of the object that data starts with, or 0 if
// it does not end there. Braces in strings do not count. An escaped quote, which
// Azure never writes, would mislead it, and the decoder then rejects the piece.
func objectSize(data []byte) int {
	var depth, quotes int
	// count takes in the text up to a brace, and says whether that is outside all strings.
	at := 0
	count := func(brace int) bool {
		quotes += bytes.Count(data[at:brace], []byte{'"'})
		at = brace + 1
		return quotes%2 == 0
	}
	for {
		closing := bytes.IndexByte(data[at:], '}')
		if closing < 0 {
			return 0
		}
		closing += at
		for i := bytes.IndexByte(data[at:closing], '{'); i >= 0; i = bytes.IndexByte(data[at:closing], '{') {
			if count(at + i) {
				depth++
			}
		}
		if count(closing) {
			depth--
		}
		if depth == 0 {
			return at
		}
	}
}

// chunk is a piece of a file, and the records in it.
type chunk struct {
	file    int
	data    []byte
	records [][]byte
	// decoded, if set, is closed once a worker is done. The chunk's data is then not used again.
	decoded chan struct{}
}

// newChunk returns a chunk that starts with the given text, and has room for size bytes in all.
func newChunk(start []byte, size int) *chunk {
	c, ok := spareChunks.Get().(*chunk)
	if !ok || cap(c.data) < size {
		c = &chunk{data: make([]byte, 0, size)}
	}
	c.data = append(c.data[:0], start...)
	c.records = c.records[:0]
	return c
}

var spareChunks sync.Pool

// fill reads until the chunk is full. Unlike [io.ReadFull], it tells the end of
// the input from a download or a gzip stream that broke off.
func (c *chunk) fill(r io.Reader) (atEnd bool, err error) {
	for err == nil && len(c.data) < cap(c.data) {
		var n int
		n, err = r.Read(c.data[len(c.data):cap(c.data)])
		c.data = c.data[:len(c.data)+n]
	}
	if errors.Is(err, io.EOF) {
		return true, nil
	}
	return false, err
}
