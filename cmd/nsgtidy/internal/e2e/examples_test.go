//go:build unix

package e2e

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
)

var examples, _ = filepath.Abs(moduleRoot + "/examples")

func TestRunbook(t *testing.T) {
	c, _ := upgraded(t, armsim.Options{})
	c.withPrograms()
	record := t.TempDir()
	// Each step has a runner of its own, and so a new working folder.
	step := func(args ...string) *command {
		return c.command("", examples+"/runbook.sh", args...).withEnv("RECORD_DIR=" + record)
	}
	step("apply").exits(1)

	c.deleteRule(demoGroupID, "kubernetes-new")
	wantText(t, step("plan", "demo", "1a2b3c4d").exits(3).stderr, "A safety check refused")
	c.workspace("upgraded")
	step("apply").exits(3)

	step("plan", "demo", "1a2b3c4d").exits(0)
	step("plan", "demo", "mistyped").exits(1)
	step("apply").exits(1)
	c.wantNoWrite()

	step("plan", "demo", "1a2b3c4d").exits(0)
	wantText(t, readFile(t, record+"/dry-run.html"), "7 orphans")
	step("apply").exits(0)
	wantEqual(t, c.rules(demoGroupID), slices.Insert(slices.Clone(newRules), 4, "nodeports"))
	step("apply").exits(0)
	wantText(t, step("plan", "demo", "1a2b3c4d").exits(0).stderr, "nothing needs approval")
	wantEqual(t, exists(record+"/dry-run.html"), false)

	backups, _ := filepath.Glob(record + "/backups/*.json")
	c.nsgtidy("", append([]string{"restore", "--yes"}, backups...)...).exits(0)
	wantEqual(t, len(c.rules(demoGroupID)), 14)
}
