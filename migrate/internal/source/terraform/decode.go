package terraform

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/textfile"
)

// lenient accepts what Terraform's own JSON library does.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// headSize is how much of the input is kept to say what it is, if it is not
// something that we read.
const headSize = 64 << 10

// Document is one JSON input. Its keys come in any order, so what it is shows
// only at the end.
type Document struct {
	keys          map[string]bool
	stateVersion  int
	formatVersion string
	// Lineage is the same in all versions of one state, and Serial counts them.
	Lineage string
	Serial  int64
	// Plan is empty unless [Document.IsPlan].
	Plan Plan
	// plansOurs is set if planned_values holds a type that we read.
	plansOurs bool
	// state receives the instances of a state as they are read. It may be nil.
	state StateSink
	// resources counts those of a state file, of any type.
	resources int
}

// IsShown reports whether `terraform show -json` wrote the document.
func (d *Document) IsShown() bool { return d.formatVersion != "" }

// IsPlan tells a plan from a state.
func (d *Document) IsPlan() bool {
	return d.keys["resource_changes"] || d.formatVersion != "" && (d.keys["planned_values"] || d.keys["prior_state"])
}

// Decode reads a state or a plan in JSON, and refuses anything else by name.
func Decode(ctx context.Context, r io.Reader, name string, state StateSink) (*Document, error) {
	in := &boundedReader{ctx: ctx, r: r, name: name, left: maxInputSize}
	text := bufio.NewReaderSize(textfile.NewReader(bufio.NewReaderSize(in, headSize)), headSize)
	head, _ := text.Peek(headSize) // a failure stays in in.err
	head = bytes.Clone(bytes.TrimSpace(head))

	d := &Document{keys: map[string]bool{}, state: state}
	dec := jsontext.NewDecoder(text, lenient)
	var err error
	if bytes.HasPrefix(head, []byte("{")) {
		err = members(dec, func(key string) error { return d.member(dec, key) })
	}
	if in.err != nil {
		return nil, in.err
	}
	if err != nil {
		return nil, malformed(name, dec, err)
	}
	if err := d.check(name, head); err != nil {
		return nil, err
	}
	if _, err := dec.ReadToken(); in.err != nil {
		return nil, in.err
	} else if !errors.Is(err, io.EOF) {
		return nil, &nsg.Error{
			Message: name + " goes on after the end of its JSON",
			Hint:    "give each state or plan as a source of its own, with no other output mixed in",
		}
	}
	return d, nil
}

func (d *Document) member(dec *jsontext.Decoder, key string) error {
	d.keys[key] = true
	// Other formats use the same keys for other things, so go by the kind too.
	switch kind := dec.PeekKind(); {
	case key == "version" && kind == '0':
		return json.UnmarshalDecode(dec, &d.stateVersion)
	case key == "lineage" && kind == '"':
		return json.UnmarshalDecode(dec, &d.Lineage)
	case key == "serial" && kind == '0':
		return json.UnmarshalDecode(dec, &d.Serial)
	case key == "format_version" && kind == '"':
		return json.UnmarshalDecode(dec, &d.formatVersion)
	case key == "resources" && kind == '[' && d.state != nil:
		return elements(dec, func() error {
			d.resources++
			return stateResource(dec, d.state)
		})
	case key == "values" && kind == '{' && d.state != nil:
		return shownState(dec, func(e *entry, values markable) error {
			return d.state.AddObject(stateObject(e, values))
		})
	case key == "prior_state":
		return member(dec, "values", func() error { return shownState(dec, d.Plan.addPrior) })
	case key == "planned_values":
		return shownEntries(dec, func(e *entry) error {
			d.plansOurs = d.plansOurs || !e.isData() && !isSurrounding(e.kind)
			return nil
		})
	}
	return d.Plan.readMember(dec, key)
}

// malformed says where the input went wrong, and drops the library's error,
// which quotes it.
func malformed(name string, dec *jsontext.Decoder, err error) error {
	const hint = "make it again with `terraform state pull` or `terraform show -json`"
	if errors.Is(err, errUnreadableRule) {
		return fmt.Errorf("%s: %w", name, err)
	}
	if e, ok := errors.AsType[*nsg.Error](err); ok {
		return &nsg.Error{Message: name + " " + e.Message, Hint: e.Hint}
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return &nsg.Error{Message: name + " is cut short: its JSON does not end", Hint: hint}
	}
	if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return &nsg.Error{Message: fmt.Sprintf("%s is not valid JSON at byte %d", name, e.ByteOffset), Hint: hint}
	}
	return &nsg.Error{
		Message: fmt.Sprintf("%s has a value of a kind that Terraform does not write there, before byte %d",
			name, dec.InputOffset()),
		Hint: hint,
	}
}

var errShape = errors.New("it has a value of a kind that Terraform does not write there")

// members calls each for every member of an object, which must read the value.
// Null counts as an empty object.
func members(dec *jsontext.Decoder, each func(name string) error) error {
	return container(dec, '{', '}', func() error {
		name, err := dec.ReadToken()
		if err != nil {
			return err
		}
		return each(name.String())
	})
}

// member reads one member of an object and skips the others.
func member(dec *jsontext.Decoder, name string, read func() error) error {
	return members(dec, func(key string) error {
		if key == name {
			return read()
		}
		return dec.SkipValue()
	})
}

// elements is [members] for an array.
func elements(dec *jsontext.Decoder, each func() error) error { return container(dec, '[', ']', each) }

func container(dec *jsontext.Decoder, opening, closing jsontext.Kind, each func() error) error {
	token, err := dec.ReadToken()
	if err != nil || token.Kind() == 'n' {
		return err
	}
	if token.Kind() != opening {
		return errShape
	}
	for dec.PeekKind() != closing {
		if err := each(); err != nil {
			return err
		}
	}
	_, err = dec.ReadToken()
	return err
}
