package report

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"runtime"
	"slices"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
)

const jsonIndent = "  "

// jsonOptions makes the output deterministic. A nil slice is encoded as [].
var jsonOptions = json.JoinOptions(
	json.Deterministic(true), jsontext.WithIndent(jsonIndent), jsontext.AllowInvalidUTF8(true),
)

// withFullHint adds a finding's command and snippet to its hint, since scripts display the "hint" field as is.
func withFullHint(f nsg.Finding) nsg.Finding {
	f.Hint = f.FullHint()
	return f
}

func encodeFinding(e *jsontext.Encoder, f *nsg.Finding) error {
	type plainFinding nsg.Finding
	return json.MarshalEncode(e, plainFinding(withFullHint(*f)))
}

func writeJSON(w io.Writer, result Reportable, _ Style) error { return result.encodeJSON(w) }

// encodeValue writes one JSON document.
func encodeValue(w io.Writer, v any) error {
	fullHints := json.WithMarshalers(json.MarshalToFunc(encodeFinding))
	return json.MarshalEncode(jsontext.NewEncoder(jsonEscaper{w}, jsonOptions), v, jsonOptions, fullHints)
}

// encodeJSON writes the same bytes as [encodeValue] would. The NSGs are nearly all of a
// large report, so it encodes them on all cores, and writes them a batch at a time.
func (r *Report) encodeJSON(w io.Writer) error {
	rest := *r
	rest.Groups = nil
	var frame bytes.Buffer
	if err := encodeValue(&frame, reportJSON{&rest, r.Summary()}); err != nil {
		return err
	}
	head, tail := splitInList(frame.Bytes(), topBreak+`"groups": [`)
	out := bufio.NewWriter(w) // Flush reports any error
	_, _ = out.Write(head)
	if err := writeJSONGroups(out, r.Groups); err != nil {
		return err
	}
	_, _ = out.Write(tail)
	return out.Flush()
}

type reportJSON struct {
	*Report
	Summary Summary `json:"summary"`
}

// The line break and indentation before a top-level member of the report, and before an NSG.
const (
	topBreak   = "\n" + jsonIndent
	groupBreak = topBreak + jsonIndent
)

// splitInList splits JSON just after the "[" of an empty list, so that the caller can insert the elements. The
// opening must start with a line break and indentation. No JSON string holds a line break, so the opening then
// matches only at the right depth.
func splitInList(document []byte, opening string) (head, tail []byte) {
	end := bytes.Index(document, []byte(opening)) + len(opening)
	return document[:end], document[end:]
}

// writeJSONGroups writes what goes between the brackets of the list of NSGs.
func writeJSONGroups(out *bufio.Writer, groups []*migrate.GroupPlan) error {
	const batchSize = 32
	encoders := make([]groupEncoder, runtime.GOMAXPROCS(0))
	for start := 0; start < len(groups); start += batchSize * len(encoders) {
		parallel.For(len(encoders), len(encoders), func(core int) {
			encoder := &encoders[core]
			encoder.out = encoder.out[:0]
			first := start + core*batchSize
			for i := first; i < min(first+batchSize, len(groups)); i++ {
				encoder.addGroup(groups[i])
				encoder.endElement(i == len(groups)-1, topBreak)
			}
			encoder.out = escapeJSON(encoder.out)
		})
		for i := range encoders {
			if err := encoders[i].err; err != nil {
				return err
			}
			_, _ = out.Write(encoders[i].out)
		}
	}
	return nil
}

// groupEncoder appends NSGs to out, and keeps the first error.
type groupEncoder struct {
	out []byte
	err error
	// These buffers are reused from one value to the next.
	frame, value bytes.Buffer
}

func (e *groupEncoder) addGroup(group *migrate.GroupPlan) {
	rest := *group
	rest.Rules = nil
	// Fill in the hints here. With a custom marshaler for findings, the encoder would look up every field's type.
	rest.Findings = lists.Map(rest.Findings, withFullHint)
	head, tail := splitInList(e.encode(&e.frame, &rest, groupBreak), groupBreak+jsonIndent+`"rules": [`)
	e.out = append(append(e.out, groupBreak...), head...)
	for i := range group.Rules {
		rule := &group.Rules[i]
		e.out = append(e.out, ruleBreak...)
		if isPlainRule(rule) {
			e.out = appendPlainRule(e.out, rule)
		} else {
			e.out = append(e.out, e.encode(&e.value, rule, ruleBreak)...)
		}
		e.endElement(i == len(group.Rules)-1, groupBreak+jsonIndent)
	}
	e.out = append(e.out, tail...)
}

// encode returns a value's JSON, indented to follow lineBreak.
func (e *groupEncoder) encode(buffer *bytes.Buffer, value any, lineBreak string) []byte {
	buffer.Reset()
	e.err = cmp.Or(e.err, json.MarshalWrite(buffer, value, jsonOptions, jsontext.WithIndentPrefix(lineBreak[1:])))
	return buffer.Bytes()
}

// endElement adds a comma, or after a list's last element the line break before the bracket.
func (e *groupEncoder) endElement(isLast bool, closingBreak string) {
	if isLast {
		e.out = append(e.out, closingBreak...)
	} else {
		e.out = append(e.out, ',')
	}
}

// jsonEscaper escapes text that is valid in JSON, but that a terminal or a CI agent would act on. The encoder
// writes whole tokens, so no string is split between two calls of Write.
type jsonEscaper struct{ w io.Writer }

func (e jsonEscaper) Write(p []byte) (int, error) {
	if _, err := e.w.Write(escapeJSON(p)); err != nil {
		return 0, err
	}
	return len(p), nil
}

func escapeJSON(text []byte) []byte {
	if bytes.IndexByte(text, '#') >= 0 {
		text = bracketCommand.ReplaceAll(text, []byte(`$1\u005b`))
	}
	if isASCII(text) && bytes.IndexByte(text, '\x7f') < 0 {
		return text
	}
	escaped := make([]byte, 0, len(text))
	for _, r := range string(text) {
		if r <= '~' || unicode.IsGraphic(r) {
			escaped = utf8.AppendRune(escaped, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return escaped
}

// isASCII tests eight bytes at a time, since a large report has tens of megabytes.
func isASCII(text []byte) bool {
	var bits uint64
	for ; len(text) >= 8; text = text[8:] {
		bits |= binary.LittleEndian.Uint64(text)
	}
	return bits&0x8080808080808080 == 0 && !slices.ContainsFunc(text, func(b byte) bool { return b >= utf8.RuneSelf })
}
