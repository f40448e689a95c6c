package flowlog

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// decoder turns JSON into records. Each call overwrites what the last returned.
//
// For speed, it takes the tuples and the time out of a record. The rest is the "frame", which names an
// interface and some rules. Frames repeat from minute to minute, so each goes through the JSON decoder once.
type decoder struct {
	tuples []Tuple
	// lists are parts of tuples, one for each "flowTuples" of the record.
	lists [][]Tuple
	frame []byte

	frames map[string]recordJSON
	// framesSize is the length of all the keys of frames.
	framesSize int
}

const maxFramesSize = 1 << 20

func (d *decoder) unmarshal(data []byte) (*recordJSON, error) {
	if err := d.takeTuples(data); err != nil {
		return nil, err
	}
	taken := d.takeTime()
	in, known := d.frames[string(d.frame)]
	if !known {
		if err := json.Unmarshal(d.frame, &in); err != nil {
			return nil, inPlainWords(err)
		}
		if d.frames == nil || d.framesSize > maxFramesSize {
			d.frames = map[string]recordJSON{}
			d.framesSize = 0
		}
		d.frames[string(d.frame)] = in
		d.framesSize += len(d.frame)
	}
	if in.Time.IsZero() {
		in.Time = taken
	}
	return &in, nil
}

// takeTime returns the frame's time, and puts null in its place. If the time is not
// spelled as Azure spells it, takeTime leaves it to the JSON decoder and returns zero.
func (d *decoder) takeTime() (t time.Time) {
	const key = `"time":`
	before, after, _ := bytes.Cut(d.frame, []byte(key+`"`))
	text, rest, _ := bytes.Cut(after, []byte{'"'})
	if t.UnmarshalText(text) != nil {
		return time.Time{}
	}
	d.frame = append(append(before, key+"null"...), rest...)
	return t
}

// takeTuples parses the lists of tuples, and makes the frame, which has each list's index in place
// of the list. The grammar of tuples is stricter than JSON's, so they need no check as JSON.
func (d *decoder) takeTuples(data []byte) (err error) {
	key := []byte(`flowTuples"`)
	d.tuples = d.tuples[:0]
	d.lists = d.lists[:0]
	d.frame = d.frame[:0]
	if len(data) > largeRecord {
		// Growing by steps would leave several times the memory behind. No tuple is shorter than this.
		const shortestTuple = len(`"1451606400,::,::,1,1,T,I,A",`)
		d.tuples = slices.Grow(d.tuples, min(bytes.Count(data, []byte{'"'})/2, len(data)/shortestTuple))
	}
	for {
		before, after, found := bytes.Cut(data, key)
		d.frame = append(d.frame, before...)
		if !found {
			return nil
		}
		d.frame = append(d.frame, key...)
		data, found = cutByte(after, ':')
		if !found {
			continue // a value that ends like the key
		}
		first := len(d.tuples)
		if d.tuples, data, err = appendTuples(d.tuples, data); err != nil {
			return err
		}
		// The space keeps whatever follows from joining the number.
		d.frame = append(strconv.AppendInt(append(d.frame, ':'), int64(len(d.lists)), 10), ' ')
		d.lists = append(d.lists, d.tuples[first:])
	}
}

// appendTuples reads the list that data starts with, and returns what follows it.
func appendTuples(tuples []Tuple, data []byte) (_ []Tuple, rest []byte, err error) {
	rest, ok := cutByte(data, '[')
	if !ok {
		return nil, nil, errNoFlows
	}
	if rest, empty := cutByte(rest, ']'); empty {
		return tuples, rest, nil
	}
	for more := true; more; rest, more = cutByte(rest, ',') {
		if rest, ok = cutByte(rest, '"'); !ok {
			return nil, nil, errors.New("a flow tuple is not a string")
		}
		tuples = append(tuples, Tuple{})
		if rest, err = parseTuple(rest, &tuples[len(tuples)-1]); err != nil {
			return nil, nil, err
		}
	}
	if rest, ok = cutByte(rest, ']'); !ok {
		return nil, nil, errors.New("a list of flow tuples lacks a comma or its end")
	}
	return tuples, rest, nil
}

// cutByte skips white space, and then b if that is next.
func cutByte(data []byte, b byte) (rest []byte, found bool) {
	for ; len(data) > 0; data = data[1:] {
		if data[0] == b {
			return data[1:], true
		}
		if !isSpace(data[0]) {
			break
		}
	}
	return data, false
}

func isSpace(b byte) bool { return b == ' ' || b == '\t' || b == '\r' || b == '\n' }

// inPlainWords leaves Go's types, and offsets in the frame, out of a decoder's error.
func inPlainWords(err error) error {
	if e, ok := errors.AsType[*json.SemanticError](err); ok {
		return fmt.Errorf("a record has a wrong value in %s", strings.TrimPrefix(string(e.JSONPointer), "/"))
	}
	if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("a record is not JSON: %w", e.Err)
	}
	return err
}
