// Package terraform reads what Terraform and OpenTofu know about network
// security groups: from a configuration folder, a state or a plan.
//
// [Read] gathers the evidence about ownership, and [ReadPlan] gives a plan's
// changes as they are. Both stream their input and keep nothing of resources of
// other types. States hold secrets, so no error quotes its input, a JSON
// library's message or a child process's output.
package terraform

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// Options says how to read a source.
type Options struct {
	// Binary is the terraform or tofu to run where one is needed. If it is
	// empty, one is looked for on the PATH.
	Binary string
	// Stdin is read for the source "-".
	Stdin io.Reader
	// Dir is the initialised folder in which a binary plan is decoded. If it is
	// empty, that is the plan's own folder if init has run there, or else the
	// working folder.
	Dir string
	// VarFiles give values to a folder's variables, in its selected workspace.
	VarFiles []string
}

// Read reads a configuration folder, a state file, a binary plan, the JSON of
// `terraform show -json` for a state or a plan, or "-" for [Options.Stdin].
func Read(ctx context.Context, source string, opts Options) (*Source, error) {
	if paths.IsFolder(source) {
		f, err := OpenFolder(ctx, source, opts)
		if err != nil {
			return nil, err
		}
		return f.Read(ctx, f.Selected)
	}
	if current, ok := strings.CutSuffix(source, ".backup"); ok {
		return nil, &nsg.Error{
			Message: source + " is a backup of an earlier state, so it may lack rules that are declared now",
			Hint:    "pass the configuration's folder, or the current state, such as " + filepath.Base(current),
		}
	}
	e := newCollector()
	doc, err := readSource(ctx, source, opts, e)
	if err != nil {
		return nil, err
	}
	if doc.isPlan() {
		return planClaims(ctx, &doc.plan)
	}
	s, err := e.source("state file")
	if err != nil {
		return nil, fmt.Errorf("%s: %w", displayName(source), err)
	}
	if doc.formatVersion != "" {
		s.Kind = "state JSON"
	} else if source != "-" {
		s.Locked = isLocked(source)
		if b, _ := recordedBackend(filepath.Dir(source)); b.isRemote() && filepath.Base(source) == stateName {
			s.Notes = append(s.Notes,
				source+" may be stale: its folder keeps the state in a backend; pass the folder to read that")
		}
	}
	return s, nil
}

// ReadPlan reads a binary plan, the JSON of `terraform show -json` for a plan,
// or "-" for [Options.Stdin].
func ReadPlan(ctx context.Context, source string, opts Options) (*Plan, error) {
	if paths.IsFolder(source) {
		return nil, &nsg.Error{Message: source + " is a folder, not a plan", Hint: planHint}
	}
	doc, err := readSource(ctx, source, opts, nil)
	if e, ok := errors.AsType[*nsg.Error](err); ok && (e.Hint == stateHint || e.Hint == folderHint) {
		e.Hint = planHint // neither would do here
	}
	if err != nil {
		return nil, err
	}
	if !doc.isPlan() {
		return nil, &nsg.Error{Message: displayName(source) + " is a state, not a plan", Hint: planHint}
	}
	return &doc.plan, nil
}

func displayName(source string) string {
	if source == "-" {
		return "standard input"
	}
	return source
}

// readSource reads anything but a folder. A state goes to e, which may be nil.
func readSource(ctx context.Context, source string, opts Options, e *collector) (*document, error) {
	if source == "-" {
		if opts.Stdin == nil {
			return nil, errors.New("there is no standard input to read")
		}
		return decode(ctx, opts.Stdin, displayName(source), e)
	}
	doc, err := decodeFile(ctx, source, e)
	if errors.Is(err, errArchive) {
		// A pipe cannot be read again, so it keeps the advice to pipe JSON.
		if paths.IsFile(source) {
			return readBinaryPlan(ctx, source, opts)
		}
	}
	return doc, err
}

func decodeFile(ctx context.Context, path string, e *collector) (*document, error) {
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
	return decode(ctx, f, path, e)
}

// maxInputSize bounds a state or plan. Memory does not grow with it, but time
// does, and an endless pipe must end.
const maxInputSize int64 = 4 << 30

func tooLarge(name string) error {
	return &nsg.Error{
		Message: fmt.Sprintf("%s is larger than the limit of %d GiB", name, maxInputSize>>30),
		Hint:    "check that it is a Terraform state or plan; if so, keep only its network resources, with jq for one",
	}
}

// boundedReader ends a read at a size limit or when the context is done. It
// keeps its failure, to tell that apart from the faults of the content.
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
	if b.left -= int64(n); b.left < 0 {
		err = tooLarge(b.name)
	}
	if !errors.Is(err, io.EOF) {
		b.err = err
	}
	return n, err
}
