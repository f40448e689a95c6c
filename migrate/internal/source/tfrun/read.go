// Package tfrun finds and fetches Terraform's states and plans. It knows folders,
// workspaces and backends, and runs Terraform, OpenTofu or Terragrunt where it must.
//
// [Read] gives the claims of a folder, a state or a plan, and [ReadPlan] gives a plan's
// changes as they are. States hold secrets, so no error quotes a child process's output.
package tfrun

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/claims"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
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
	// States connects to Azure Storage, when a blob is first needed. If it is nil, a
	// folder's azurerm state is pulled.
	States func() (StateStore, error)
	// Environment applies to a folder.
	Environment

	noPrograms bool
}

// Read reads a configuration folder, a state file, a binary plan, the JSON of
// `terraform show -json` for a state or a plan, or "-" for [Options.Stdin].
func Read(ctx context.Context, source string, opts Options) (*claims.Source, error) {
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
	s := newState("state file")
	if source != "-" {
		s.watchFile(source)
	}
	doc, err := readSource(ctx, source, opts, s)
	if err != nil {
		return nil, err
	}
	if doc.IsPlan() {
		return claims.FromPlan(ctx, &doc.Plan)
	}
	s.document = doc
	if doc.IsShown() {
		s.kind = "state JSON"
	}
	read, err := s.source(s.kind)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", displayName(source), err)
	}
	read.MayBeStale = filepath.Base(source) == stateName && hasRemoteBackend(ctx, filepath.Dir(source), opts)
	return read, nil
}

// hasRemoteBackend reports whether init's record or the HCL keeps a folder's state elsewhere.
func hasRemoteBackend(ctx context.Context, dir string, opts Options) bool {
	if recorded, _ := recordedBackend(dir); recorded.isRemote() {
		return true
	}
	config, err := tfconfig.Read(ctx, dir, DialectOf(opts.Binary, dir))
	return err == nil && config.Backend != nil && config.Backend.Type != "local"
}

// ReadPlan reads a binary plan, the JSON of `terraform show -json` for a plan,
// or "-" for [Options.Stdin].
func ReadPlan(ctx context.Context, source string, opts Options) (*terraform.Plan, error) {
	if paths.IsFolder(source) {
		return nil, &nsg.Error{Message: source + " is a folder, not a plan", Hint: terraform.PlanHint}
	}
	doc, err := readSource(ctx, source, opts, nil)
	if err != nil {
		return nil, err
	}
	if !doc.IsPlan() {
		return nil, &nsg.Error{Message: displayName(source) + " is a state, not a plan", Hint: terraform.PlanHint}
	}
	return &doc.Plan, nil
}

func displayName(source string) string {
	if source == "-" {
		return "standard input"
	}
	return source
}

// readSource reads anything but a folder. A state goes to sink, which may be nil.
func readSource(
	ctx context.Context, source string, opts Options, sink terraform.StateSink,
) (*terraform.Document, error) {
	// The source may be a pipe that never ends.
	doc, err := parallel.Await(ctx, 0, func() (*terraform.Document, error) {
		switch {
		case source != "-":
			return terraform.DecodeFile(ctx, source, sink)
		case opts.Stdin == nil:
			return nil, errors.New("there is no standard input to read")
		}
		return terraform.Decode(ctx, opts.Stdin, displayName(source), sink)
	})
	// A pipe cannot be read again, so it keeps the advice to pipe JSON.
	if errors.Is(err, terraform.ErrArchive) && source != "-" && paths.IsFile(source) {
		return readBinaryPlan(ctx, source, opts)
	}
	return doc, err
}
