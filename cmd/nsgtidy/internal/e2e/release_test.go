package e2e

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate/tooltest"
)

// released prepares a run of a release's binary, which .ci/run builds.
func (c *cloud) released(release, dir string, args ...string) *command {
	c.t.Helper()
	program := tooltest.Installed(c.t, "bin/nsgtidy-"+release)
	return c.command(dir, program, args...)
}

func TestFilesOfEachRelease(t *testing.T) {
	t.Parallel()
	for _, release := range []string{"9f6cfd6", "fa261f0"} {
		t.Run(release, func(t *testing.T) { openFilesOf(t, release) })
	}
}

func openFilesOf(t *testing.T, release string) {
	t.Parallel()
	c := newCloud(t, armsim.Options{})
	dir := c.workspace("upgraded")
	before := c.rules(demoGroupID)
	cleanup := []string{"clean", "--terraform", ".", "--prune", "--keep", "nodeports", "--allow-close", "konnectivity"}
	undo := func(backups string) {
		t.Helper()
		if got := c.rules(demoGroupID); len(got) != 7 || !slices.Contains(got, "nodeports") {
			t.Fatalf("after the cleanup the rules are %v, want the six new ones and nodeports", got)
		}
		c.nsgtidy(dir, "restore", filepath.Join(backups, "*.json"), "--yes").exits(0)
		if got := c.rules(demoGroupID); !slices.Equal(got, before) {
			t.Fatalf("after the restore the rules are %v, want %v", got, before)
		}
	}

	c.released(release, dir, "audit", "--terraform", ".", "--report", "baseline.json").exits(2)
	c.nsgtidy(dir, "audit", "--terraform", ".", "--baseline", "baseline.json", "--fail-on", "none").exits(0)

	c.released(release, dir, append(cleanup, "--dry-run", "--save-plan", "saved.json")...).exits(0)
	c.nsgtidy(dir, "clean", "--saved-plan", "saved.json", "--backup-dir", "ours", "--yes").exits(0)
	undo("ours")

	c.released(release, dir, append(cleanup, "--backup-dir", "theirs", "--yes")...).exits(0)
	undo("theirs")
}
