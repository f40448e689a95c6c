package armsim

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// reply is an HTTP response that has yet to be sent. A function that checks a request returns an error reply, or
// nil if the request passes.
type reply struct {
	status int
	header http.Header
	body   []byte
}

func answer(status int, body []byte) *reply {
	r := &reply{status, http.Header{}, body}
	if len(body) > 0 {
		r.header.Set("Content-Type", "application/json; charset=utf-8")
	}
	return r
}

func (r *reply) with(name, value string) *reply {
	r.header.Set(name, value)
	return r
}

func (r *reply) retryAfter(d time.Duration) *reply {
	if d <= 0 {
		return r
	}
	return r.with("Retry-After", strconv.Itoa(wholeSeconds(d)))
}

func wholeSeconds(d time.Duration) int { return int((d + time.Second - 1) / time.Second) }

type armError struct {
	Code    string     `json:"code"`
	Message string     `json:"message"`
	Details []armError `json:"details,omitzero"`
}

func (e armError) reply(status int) *reply {
	return answer(status, encode(map[string]armError{"error": e}))
}

// failure returns an error reply in the form of the network resource provider, which always sends "details".
func failure(status int, code, format string, args ...any) *reply {
	return armError{code, fmt.Sprintf(format, args...), []armError{}}.reply(status)
}

// gatewayFailure returns an error reply in the form of ARM's own gateway, which sends no "details".
func gatewayFailure(status int, code, format string, args ...any) *reply {
	refusal := armError{Code: code, Message: fmt.Sprintf(format, args...)}
	return refusal.reply(status).with("x-ms-failure-cause", "gateway")
}

func badRequest(code, format string, args ...any) *reply {
	return failure(http.StatusBadRequest, code, format, args...)
}

func malformed(err error) *reply {
	return badRequest("InvalidRequestFormat", "Cannot parse the request: %v.", err)
}

// encode marshals one of this package's own values, which cannot fail.
func encode(v any) []byte {
	b, err := json.Marshal(v, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		panic(err)
	}
	return b
}

// rawObject is a JSON object whose members are kept as they were sent, so that
// unknown members survive. It holds no nulls, as Azure drops them.
type rawObject map[string]jsontext.Value

// parseObject parses a JSON object and drops its null members. Empty data or null gives an empty object.
func parseObject(data []byte) (rawObject, error) {
	o := rawObject{}
	if len(data) > 0 && string(data) != "null" {
		if err := json.Unmarshal(data, &o); err != nil {
			return nil, err
		}
	}
	for name, value := range o {
		_ = value.Compact() // the value has just been decoded
		o[name] = value
		if value.Kind() == 'n' {
			delete(o, name)
		}
	}
	return o, nil
}

// take removes a member and returns it, or nil.
func (o rawObject) take(name string) jsontext.Value {
	value := o[name]
	delete(o, name)
	return value
}

// text returns the contents of a JSON string, or "" for any other value.
func text(value jsontext.Value) string {
	s, _ := jsontext.AppendUnquote(nil, value) // empty unless value is a string
	return string(s)
}

// appendMembers appends the members in name order, each after a comma.
func (o rawObject) appendMembers(b []byte) []byte {
	for _, name := range slices.Sorted(maps.Keys(o)) {
		b = append(appendString(append(b, ','), name), ':')
		b = append(b, o[name]...)
	}
	return b
}

func appendString(b []byte, s string) []byte {
	b, _ = jsontext.AppendQuote(b, s) // invalid UTF-8 is replaced
	return b
}

func appendEncoded[T any](b []byte, v T) []byte { return append(b, encode(v)...) }

// appendArray appends a JSON array of the items.
func appendArray[T any](b []byte, items []T, appendItem func([]byte, T) []byte) []byte {
	b = append(b, '[')
	for i, item := range items {
		if i > 0 {
			b = append(b, ',')
		}
		b = appendItem(b, item)
	}
	return append(b, ']')
}
