package e2e

import (
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
)

// The manual names the edits that are risky after a migration, and says which of them review stops.
func TestReviewAfterAMigration(t *testing.T) {
	t.Parallel()
	c := newCloud(t, armsim.Options{})
	tf := c.tofuCopy(moduleRoot + "/examples/estate/network")
	inline := readFile(t, tf.dir+"/main.tf")
	tf.apply()
	tf.rewrite()
	tf.wantOnlyImports(2, 0)
	tf.deleteImports()
	migrated := readFile(t, tf.dir+"/main.tf")

	for _, tc := range []struct {
		edit, hcl string
		code      int
		finding   string
	}{
		{edit: "a rule is renamed at its priority", hcl: strings.Replace(migrated, "dns =", "domain =", 1), code: 2, finding: "priority-conflict"},
		{edit: "the migration is reverted", hcl: inline, code: 2, finding: "deletes-inline-rule"},
		{edit: "the NSG is replaced", hcl: strings.Replace(migrated, "westeurope", "northeurope", 1), code: 0, finding: "Rules: no change"},
	} {
		tf.configure(tc.hcl)
		r := c.nsgtidy(tf.dir, "review", tf.plan().file).run()
		if r.code != tc.code || !strings.Contains(r.stdout, tc.finding) || strings.Contains(r.stdout, "wipes-rules") {
			t.Errorf("%s: want exit code %d and %s, got %s", tc.edit, tc.code, tc.finding, r)
		}
	}
}
