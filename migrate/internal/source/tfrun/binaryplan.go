package tfrun

import (
	"archive/zip"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// readBinaryPlan takes the HCL from the plan's archive. The changes are in a
// private format, which only the tool that wrote them can decode.
func readBinaryPlan(ctx context.Context, path string, opts Options) (*terraform.Document, error) {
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
	config, err := tfconfig.ReadPlan(ctx, archive, tfconfig.OpenTofu) // it has only the files that were used
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	dir := opts.Dir
	if dir == "" {
		dir = filepath.Dir(path)
		if !isInitialised(dir) {
			dir = "."
		}
	}
	t, err := findTool(opts.Binary, dir, config)
	if err != nil {
		return nil, err
	}
	doc, err := t.read(ctx, nil, "show", "-json", paths.Absolute(path))
	if err != nil {
		return nil, err
	}
	if !doc.IsPlan() {
		return nil, &nsg.Error{Message: path + " was not decoded as a plan", Hint: terraform.PlanHint}
	}
	doc.Plan.Config = config
	return doc, nil
}

// isInitialised asks for the lock file too, since an absolute TF_DATA_DIR is
// that of every folder.
func isInitialised(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, lockName))
	return err == nil && paths.IsFolder(tfconfig.DataDir(dir))
}
