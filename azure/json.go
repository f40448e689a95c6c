package azure

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// lenient allows invalid UTF-8. Package nsg accepts it in rules, so it must be accepted in the surrounding JSON.
var lenient = jsontext.AllowInvalidUTF8(true)

func marshal(v any) ([]byte, error) { return json.Marshal(v, lenient, json.Deterministic(true)) }

// jsonObject is a JSON object whose members are kept as raw JSON.
type jsonObject map[string]jsontext.Value

// text returns a member, or "" if the member is not a string.
func (o jsonObject) text(name string) string {
	text, _ := jsontext.AppendUnquote(nil, o[name])
	return string(text)
}

// eachDocument calls read for each top-level JSON value in a stream.
func eachDocument(dec *jsontext.Decoder, read func() error) error {
	for dec.PeekKind() != jsontext.KindInvalid {
		if err := read(); err != nil {
			return err
		}
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

// isTrue reports whether a flag is true or "true". Resource Graph writes a string, and some clients a boolean.
func isTrue(flag jsontext.Value) bool {
	return strings.EqualFold(strings.Trim(string(flag), `"`), "true")
}

// describeError returns [jsonProblem] as a sentence for a JSON error, and err's own message otherwise.
func describeError(err error) string {
	if problem := jsonProblem(err); problem != "" {
		return "it " + problem
	}
	return err.Error()
}

// jsonProblem describes a JSON decoding error in words that can follow a file's name. It returns "" for other
// errors. The decoder's own message would quote the input, which may hold secrets or personal data.
func jsonProblem(err error) string {
	syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
	wrongValue, isWrongValue := errors.AsType[*json.SemanticError](err)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return "ends in the middle of its JSON"
	case errors.Is(err, jsontext.ErrDuplicateName):
		return "has an object with two members of one name"
	case isSyntax:
		return fmt.Sprintf("is not valid JSON at byte %d", syntax.ByteOffset)
	case isWrongValue:
		return fmt.Sprintf("has an unexpected value at byte %d, %q", wrongValue.ByteOffset, wrongValue.JSONPointer)
	}
	return ""
}
