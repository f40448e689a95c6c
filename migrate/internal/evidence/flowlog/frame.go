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

// decoder turns JSON into records. Each call overwrites the result of the previous call.
//
// For speed, it cuts the tuples and the time out of a record and parses them by hand. The rest is the "frame",
// which names an interface and some rules. Frames repeat from minute to minute, so decoded frames are cached.
type decoder struct {
	tuples []Tuple
	// lists are subslices of d.tuples, one for each "flowTuples" list in the record.
	lists [][]Tuple
	frame []byte

	frames map[string]recordJSON
	// framesSize is the total length of the keys in d.frames.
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

// takeTime returns the frame's time, and replaces it with null. If the time is not formatted as Azure writes it,
// takeTime returns zero and leaves the time for the JSON decoder.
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

// takeTuples parses the lists of tuples and builds the frame, in which each list is replaced by its index in
// d.lists. The grammar of tuples is stricter than JSON's, so they need no validation as JSON.
func (d *decoder) takeTuples(data []byte) (err error) {
	key := []byte(`flowTuples"`)
	d.tuples = d.tuples[:0]
	d.lists = d.lists[:0]
	d.frame = d.frame[:0]
	if len(data) > largeRecord {
		// Allocate once, since growing by steps would leave several times as much memory as garbage.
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
			continue // not the key, but a string value that ends in flowTuples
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

// inPlainWords rewords a JSON decoder's error without Go types and frame offsets, which mean nothing to a user.
func inPlainWords(err error) error {
	if e, ok := errors.AsType[*json.SemanticError](err); ok {
		return fmt.Errorf("a record has a wrong value in %s", strings.TrimPrefix(string(e.JSONPointer), "/"))
	}
	if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("a record is not JSON: %w", e.Err)
	}
	return err
}
