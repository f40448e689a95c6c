//go:build unix

package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
)

func TestDetailedExitCode(t *testing.T) {
	c, dir := upgraded(t, armsim.Options{})
	c.cleanCluster(dir, "--dry-run").exits(0)
	c.cleanCluster(dir, "--dry-run", "--detailed-exitcode").exits(2)
	c.wantNoWrite()
	c.cleanCluster(dir, "--yes").exits(0)
	wantText(t, c.cleanCluster(dir, "--dry-run", "--detailed-exitcode").exits(0).stdout, "Nothing to delete.")
}

// Such an NSG is reported from a masked copy, which must be made again after the writes.
func TestTheReportOfAnNSGWithSensitiveValues(t *testing.T) {
	c, dir := upgraded(t, armsim.Options{})
	state := filepath.Join(dir, "terraform.tfstate")
	const marks = `"sensitive_attributes":[[{"type":"get_attr","value":"destination_port_range"}]]`
	writeFile(t, state, strings.ReplaceAll(readFile(t, state), `"sensitive_attributes":[]`, marks))
	done := c.cleanCluster(dir, "--terraform", ".", "--yes", "--report", "out.html").exits(0)
	wantText(t, done.stdout, "(sensitive)", "Deleted ", "To undo:")
	page := readFile(t, filepath.Join(dir, "out.html"))
	wantText(t, page, "Some ports are sensitive", "nsgtidy restore")
	wantEqual(t, strings.Contains(page, "6443"), false)
}
