// Package tfrun finds and fetches Terraform's states and plans. It knows folders,
// workspaces and backends, and runs Terraform, OpenTofu or Terragrunt where it must.
//
// Start at [OpenFolder] for a root module, [ReadFile] for a state or a plan, and [ListContainer] for
// an azurerm:// address. States hold secrets, so no error quotes a child process's output.
package tfrun

import (
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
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
	// Binary is the terraform or tofu to run. If it is empty, the PATH is searched.
	Binary string
	// Stdin is read for the source "-".
	Stdin io.Reader
	// Dir is the initialised folder in which a binary plan is decoded. If it is empty, that
	// is the plan's own folder if init has run there, or else the working folder.
	Dir string
	// States connects to Azure Storage when a blob is first needed. If it is nil, `state pull` is run instead.
	States func() (StateStore, error)
	// Environment is used only when the source is a folder.
	Environment

	// runsNothing forbids running Terraform or Terragrunt. A read that needs one fails.
	runsNothing bool
}

// ReadFile reads the NSGs and rules of a state file, a binary plan, the output of `terraform show -json`, or "-"
// for [Options.Stdin].
func ReadFile(ctx context.Context, path string, opts Options) (*claims.Source, error) {
	if current, isBackup := strings.CutSuffix(path, ".backup"); isBackup {
		return nil, &nsg.Error{
			Message: path + " is a backup of an earlier state, so it may lack rules that are declared now",
			Hint:    "pass the configuration's folder, or the current state, such as " + filepath.Base(current),
		}
	}
	state := newState("state file")
	if path != "-" {
		state.watchFile(path)
	}
	document, err := decodeFile(ctx, path, opts, state)
	switch {
	case err != nil:
		return nil, err
	case document.IsPlan():
		return claims.FromPlan(ctx, &document.Plan)
	case document.IsShown():
		state.kind = "state JSON"
	}
	_ = state.finish(document, nil) // it fails only for a plan
	source, err := state.source()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", paths.DisplayName(path), err)
	}
	source.MayBeStale = filepath.Base(path) == stateName && hasRemoteBackend(ctx, filepath.Dir(path), opts)
	return source, nil
}

// hasRemoteBackend reports whether a folder's HCL, or its last init, names a backend that is not local.
func hasRemoteBackend(ctx context.Context, dir string, opts Options) bool {
	if recorded, _ := recordedBackend(dir); recorded.isRemote() {
		return true
	}
	config, err := tfconfig.Read(ctx, dir, DialectOf(opts.Binary, dir))
	return err == nil && config.Backend != nil && config.Backend.Type != "local"
}

// ReadPlan is like [ReadFile], but accepts only a Terraform plan and returns its decoded changes.
func ReadPlan(ctx context.Context, path string, opts Options) (*terraform.Plan, error) {
	if paths.IsFolder(path) {
		return nil, &nsg.Error{Message: path + " is a folder, not a plan", Hint: terraform.PlanHint}
	}
	document, err := decodeFile(ctx, path, opts, nil)
	if err != nil {
		return nil, err
	}
	if !document.IsPlan() {
		return nil, &nsg.Error{Message: paths.DisplayName(path) + " is a state, not a plan", Hint: terraform.PlanHint}
	}
	return &document.Plan, nil
}

// decodeFile sends a state's contents to sink, which may be nil.
func decodeFile(ctx context.Context, path string, opts Options, sink terraform.StateSink) (*terraform.Document, error) {
	if path == "-" && opts.Stdin == nil {
		return nil, errors.New("there is no standard input to read")
	}
	// A pipe may block for ever, so stop waiting when ctx ends. Child processes run outside Await, or they could
	// outlive us.
	document, err := parallel.Await(ctx, 0, func() (*terraform.Document, error) {
		if path == "-" {
			return terraform.Decode(ctx, opts.Stdin, paths.DisplayName(path), sink)
		}
		return terraform.DecodeFile(ctx, path, sink)
	})
	if errors.Is(err, terraform.ErrArchive) && path != "-" && paths.IsFile(path) { // a pipe cannot be read again
		return decodeBinaryPlan(ctx, path, opts)
	}
	return document, err
}

// decodeBinaryPlan reads the HCL from the plan's zip archive, and runs `show -json` for the changes. They are in
// a private format, which only the program that wrote them can decode.
func decodeBinaryPlan(ctx context.Context, path string, opts Options) (*terraform.Document, error) {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return nil, &nsg.Error{Message: path + " is a damaged zip archive or binary plan", Hint: terraform.PlanHint}
	}
	defer archive.Close()
	if _, err := fs.Stat(archive, "tfplan"); err != nil {
		return nil, &nsg.Error{
			Message: path + " is a zip archive, but not a plan",
			Hint:    "unpack it, and pass the state or plan inside",
		}
	}
	config, err := tfconfig.ReadPlan(ctx, archive, tfconfig.OpenTofu) // the archive has only the files that were used
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	// An absolute TF_DATA_DIR is shared by every folder, so only the lock file shows where init has run.
	dir := filepath.Dir(path)
	if !paths.IsFile(filepath.Join(dir, lockName)) || !paths.IsFolder(tfconfig.DataDir(dir)) {
		dir = "."
	}
	t, err := findTool(opts.Binary, cmp.Or(opts.Dir, dir), config)
	if err != nil {
		return nil, err
	}
	document, err := t.decode(ctx, nil, "show", "-json", paths.Absolute(path))
	if err != nil {
		return nil, err
	}
	if !document.IsPlan() {
		return nil, &nsg.Error{Message: path + " was not decoded as a plan", Hint: terraform.PlanHint}
	}
	document.Plan.Config = config
	return document, nil
}
