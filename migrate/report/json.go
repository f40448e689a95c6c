package report

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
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

// With jsonOptions the same value gives the same bytes, and a nil list comes out empty.
var jsonOptions = json.JoinOptions(
	json.Deterministic(true), jsontext.WithIndent(jsonIndent), jsontext.AllowInvalidUTF8(true),
)

// withFullHint puts the command and the snippet into "hint" too, which scripts show as it is.
func withFullHint(f nsg.Finding) nsg.Finding {
	f.Hint = f.FullHint()
	return f
}

func encodeFinding(e *jsontext.Encoder, f *nsg.Finding) error {
	type plainFinding nsg.Finding
	return json.MarshalEncode(e, plainFinding(withFullHint(*f)))
}

func writeJSON(w io.Writer, result Result, _ Style) error { return result.encodeJSON(w) }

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
	// No string holds a line break, so this is found only at the top level.
	const opening = "\n" + jsonIndent + `"groups": [`
	head, tail, _ := bytes.Cut(frame.Bytes(), []byte(opening))
	out := bufio.NewWriterSize(w, 1<<18) // Flush reports any error
	_, _ = out.Write(head)
	_, _ = out.WriteString(opening)
	if err := writeJSONGroups(out, r.Groups); err != nil {
		return err
	}
	_, _ = out.Write(tail)
	return out.Flush()
}

// reportJSON is the JSON of a report.
type reportJSON struct {
	*Report
	Summary Summary `json:"summary"`
}

// writeJSONGroups writes what goes between the brackets of the list of groups.
func writeJSONGroups(out *bufio.Writer, groups []*migrate.GroupPlan) error {
	const perCore = 64
	buffers := make([]bytes.Buffer, runtime.GOMAXPROCS(0))
	errs := make([]error, len(buffers))
	for start := 0; start < len(groups); start += perCore * len(buffers) {
		parallel.For(len(buffers), len(buffers), func(core int) {
			first := start + core*perCore
			for i := first; i < min(first+perCore, len(groups)); i++ {
				errs[core] = cmp.Or(errs[core], encodeGroup(&buffers[core], groups, i))
			}
		})
		for core := range buffers {
			_, _ = buffers[core].WriteTo(out)
		}
	}
	return errors.Join(errs...)
}

// encodeGroup adds the group at i to b, with the commas and spaces of its place in the list.
func encodeGroup(b *bytes.Buffer, groups []*migrate.GroupPlan, i int) error {
	const indent = jsonIndent + jsonIndent
	b.WriteString("\n" + indent)
	// With a marshaler for findings, the encoder would look up the type of every field of every rule.
	group := *groups[i]
	group.Findings = lists.Map(group.Findings, withFullHint)
	err := json.MarshalWrite(jsonEscaper{b}, &group, jsonOptions, jsontext.WithIndentPrefix(indent))
	if i < len(groups)-1 {
		b.WriteString(",")
	} else {
		b.WriteString("\n" + jsonIndent)
	}
	return err
}

// jsonEscaper escapes what JSON allows and a terminal or a CI agent would act on.
// The encoder writes whole tokens, so no string comes in two halves.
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
