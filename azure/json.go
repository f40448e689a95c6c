package azure

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Package nsg reads rules that are not valid UTF-8, so the JSON around them must be read so too.
var lenient = jsontext.AllowInvalidUTF8(true)

func marshal(v any) ([]byte, error) { return json.Marshal(v, lenient, json.Deterministic(true)) }

// jsonObject is a JSON object whose members stay as they were written.
type jsonObject map[string]jsontext.Value

// text returns a member, or "" if the member is not a string.
func (o jsonObject) text(name string) string {
	text, _ := jsontext.AppendUnquote(nil, o[name])
	return string(text)
}

// eachDocument calls read for each of the JSON values that follow each other in a file.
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

// isTrue reads a flag that Resource Graph writes as a string, and some of its clients as a boolean.
func isTrue(flag jsontext.Value) bool {
	return strings.EqualFold(strings.Trim(string(flag), `"`), "true")
}

// describeError is err's message, or [jsonProblem] as a sentence.
func describeError(err error) string {
	if problem := jsonProblem(err); problem != "" {
		return "it " + problem
	}
	return err.Error()
}

// jsonProblem words a JSON decoder's error so that it follows a file's name, and is "" for any other
// error. The decoder's own message would quote the input, which may hold secrets or personal data.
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
