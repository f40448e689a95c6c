// Package terraform is the only reader of Terraform's and OpenTofu's output: state files, and the JSON of
// `terraform show` for a state or a plan. It also converts values evaluated from HCL to the same types. Every
// rule is returned as an [nsg.PartialRule], which records the unknown and the sensitive fields.
//
// Start with [Decode]. It streams its input, and discards resources that do not concern NSGs. States hold
// secrets, so no error quotes its input or a JSON library's message.
package terraform

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/textfile"
)

// lenient makes the decoder accept the same input as Terraform's own JSON library.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

const (
	// headSize is how many leading bytes are kept, to identify an input that is neither a state nor a plan.
	headSize = 64 << 10
	// maxInputSize limits the time spent on a huge state or plan, or an endless pipe. Memory does not grow with size.
	maxInputSize int64 = 4 << 30
)

// Document is a decoded state or plan. Its keys come in any order, so its kind is known only once it is fully read.
type Document struct {
	keys          map[string]bool
	stateVersion  int
	formatVersion string
	// Lineage is the same in all versions of one state, and Serial numbers those versions.
	Lineage string
	Serial  int64
	// Plan is empty unless [Document.IsPlan].
	Plan Plan
	// plansRules is set if planned_values holds a resource that may have rules.
	plansRules bool
	// state receives the instances of a state as they are read. It may be nil.
	state StateSink
	// instances is a buffer that each resource of a state file reuses.
	instances []stateInstance
}

// IsShown reports whether `terraform show -json` wrote the document.
func (d *Document) IsShown() bool { return d.formatVersion != "" }

// IsPlan reports whether the document is a plan, not a state.
func (d *Document) IsPlan() bool {
	return d.keys["resource_changes"] || d.formatVersion != "" && (d.keys["planned_values"] || d.keys["prior_state"])
}

// DecodeFile is [Decode] for a file.
func DecodeFile(ctx context.Context, path string, state StateSink) (*Document, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, &nsg.Error{Message: path + " does not exist", Hint: "check the path", Err: err}
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	if info, err := f.Stat(); err == nil && info.Size() > maxInputSize {
		return nil, tooLarge(path)
	}
	return Decode(ctx, f, path, state)
}

// Decode reads a state or a plan in JSON. For any other input, the error says what the input seems to be.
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
	_, err = dec.ReadToken()
	if in.err != nil {
		return nil, in.err
	}
	if !errors.Is(err, io.EOF) {
		return nil, &nsg.Error{
			Message: name + " goes on after the end of its JSON",
			Hint:    "give each state or plan as a source of its own, with no other output mixed in",
		}
	}
	return d, nil
}

// member reads one top-level member. Other formats use the same keys for other things, so it also checks the
// kind of the value.
func (d *Document) member(dec *jsontext.Decoder, key string) error {
	d.keys[key] = true
	p := &d.Plan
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
		return elements(dec, func() error { return d.readStateResource(dec) })
	case key == "values" && kind == '{' && d.state != nil:
		return readShownState(dec, d.state.AddObject)
	case key == "prior_state":
		return member(dec, "values", func() error { return readShownState(dec, p.addPrior) })
	case key == "planned_values":
		return readShownEntries(dec, func(e *listEntry) error {
			d.plansRules = d.plansRules || !e.isData() && !isSurrounding(e.kind)
			return nil
		})
	case key == "resource_changes":
		return elements(dec, func() error { return p.read(dec) })
	case key == "resource_drift" && kind == '[':
		return elements(dec, func() error { return p.Drift.read(dec) })
	case key == "deferred_changes" && kind == '[':
		return elements(dec, func() error {
			return member(dec, "resource_change", func() error { return p.Deferred.read(dec) })
		})
	case key == "action_invocations" && kind == '[':
		return elements(dec, func() error { return p.readInvocation(dec) })
	case key == "configuration" && kind == '{':
		return member(dec, "root_module", func() error { return p.readConfiguration(dec) })
	case key == "variables" && kind == '{':
		return json.UnmarshalDecode(dec, &p.Variables)
	case key == "errored" && kind == 't':
		p.Errored = true
		p.Incomplete = true
	case key == "complete" && kind == 'f':
		p.Incomplete = true
	}
	return dec.SkipValue()
}

func tooLarge(name string) error {
	return &nsg.Error{
		Message: fmt.Sprintf("%s is larger than the limit of %d GiB", name, maxInputSize>>30),
		Hint:    "check that it is a Terraform state or plan; if so, use jq to keep only its network resources",
	}
}

// boundedReader ends a read at a size limit or when the context is done. It
// remembers its error, so that a failed read is not reported as bad JSON.
type boundedReader struct {
	ctx  context.Context
	r    io.Reader
	name string
	left int64
	err  error
}

func (b *boundedReader) Read(p []byte) (int, error) {
	if b.err == nil {
		b.err = b.ctx.Err()
	}
	if b.err != nil {
		return 0, b.err
	}
	n, err := b.r.Read(p)
	b.left -= int64(n)
	if b.left < 0 {
		err = tooLarge(b.name)
	}
	if !errors.Is(err, io.EOF) {
		b.err = err
	}
	return n, err
}

// malformed returns an error that says where the input is invalid. It drops the JSON library's error, which
// quotes the input.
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

// members calls the callback for every member of an object. The callback must read or skip the member's value.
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
