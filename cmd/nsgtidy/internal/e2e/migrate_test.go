package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate"
)

// rewriteForms has groups with count and for_each, every kind of collection, and
// local modules that are nested, repeated and called twice.
const rewriteForms = moduleRoot + "/migrate/internal/rewrite/testdata/forms"

func demoRGGroup(name string) string { return strings.TrimSuffix(demoGroupID, "demo-1a2b3c4d") + name }

// putStray adds a rule as someone does in the portal. more is further properties.
func (c *cloud) putStray(groupID, name string, priority int, more string) {
	c.t.Helper()
	c.put(fmt.Sprintf(`{"id": "%s/securityRules/%s", "name": "%[2]s", "properties": {"priority": %d, "direction": "Inbound", "access": "Allow",
		"protocol": "TCP", "sourcePortRange": "*", "destinationAddressPrefix": "*", %s}}`, groupID, name, priority, more))
}

const strayMatch = `"sourceAddressPrefix": "192.0.2.1/32", "destinationPortRange": "2222"`

// rewrite runs migrate --write, and checks that a second run has nothing to do.
func (tf *tofu) rewrite(args ...string) result {
	c := tf.cloud
	c.t.Helper()
	args = append([]string{"migrate", "--terraform", ".", "--write"}, args...)
	r := c.nsgtidy(tf.dir, args...).exits(0)
	tf.command("fmt", "-check", "-recursive", "-diff").exits(0)
	if again := c.nsgtidy(tf.dir, args...).exits(0); again.stdout != "" {
		c.t.Errorf("a second run changed something: %s", again)
	}
	return r
}

// wantOnlyImports applies the configuration, which must import n rules and write
// nothing. Terraform counts a resource whose sensitivity alone moves as changed.
func (tf *tofu) wantOnlyImports(n, remarked int) {
	t := tf.cloud.t
	t.Helper()
	writes := len(tf.cloud.writes())
	if r, want := tf.apply(), fmt.Sprintf("Plan: %d to import, 0 to add, %d to change, 0 to destroy.", n, remarked); !strings.Contains(r.stdout, want) {
		t.Fatalf("want %q, got %s", want, r)
	}
	if got := tf.cloud.writes()[writes:]; len(got) > 0 {
		t.Errorf("the apply made %d writes, the first %s %s", len(got), got[0].Method, got[0].Path)
	}
	tf.wantNoChanges()
}

func (tf *tofu) wantNoChanges() {
	tf.cloud.t.Helper()
	tf.batch("plan", "-detailed-exitcode").exits(0)
}

// wantManaged audits dir: n rules are managed, and the only others are the strays.
func (c *cloud) wantManaged(dir string, n int, strays ...string) {
	c.t.Helper()
	var report struct {
		Groups []struct {
			Rules    []struct{ Name, Status string }
			Findings []struct {
				Code  string
				Rules []string
			}
		}
	}
	r := c.nsgtidy(dir, "audit", "--terraform", ".", "-o", "json", "--fail-on", "none").exits(0)
	decode(c.t, r.stdout, &report)
	managed, others := 0, []string{}
	for _, g := range report.Groups {
		for _, rule := range g.Rules {
			if rule.Status == "managed" {
				managed++
			} else {
				others = append(others, rule.Name)
			}
		}
		for _, f := range g.Findings {
			// A note that names rules is about values from a variable's default, and not about who owns a rule.
			if f.Code == "mixed-ownership" || f.Code == "ownership-unproven" && len(f.Rules) == 0 {
				c.t.Errorf("the audit still finds %s", f.Code)
			}
		}
	}
	if slices.Sort(others); managed != n || !slices.Equal(others, strays) {
		c.t.Errorf("got %d managed rules and %v, want %d and %v", managed, others, n, strays)
	}
}

func TestMigrateWorkspaces(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		name             string
		imports, managed int
	}{{name: "inline", imports: 8, managed: 8}, {name: "nested-dynamic", imports: 6, managed: 6}, {name: "styles", imports: 3, managed: 3}, {name: "mixed", imports: 1, managed: 7}} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			c, dir := newCloud(t, armsim.Options{}), t.TempDir()
			hcl, _, _ := strings.Cut(configuration(t, tc.name), "\n"+`resource "azurerm_network_security_group" "ignored"`)
			writeFile(t, filepath.Join(dir, "main.tf"), hcl)
			tf := c.tofu(dir)
			tf.command("fmt").exits(0)
			tf.apply()
			// The refresh of the next plan puts this in the mirror.
			c.putStray(demoGroupID, "stray", 3000, strayMatch)

			requests := len(c.Requests())
			tf.rewrite()
			if got := len(c.Requests()) - requests; got > 0 {
				t.Errorf("migrate made %d requests", got)
			}
			tf.wantOnlyImports(tc.imports, 0)
			c.wantManaged(dir, tc.managed, "stray")
		})
	}
}

func TestMigrateEveryFormInTwoWorkspaces(t *testing.T) {
	t.Parallel()
	c := newCloud(t, armsim.Options{})
	tf := c.tofuCopy(rewriteForms)
	dir := tf.dir
	tf.apply()
	c.putStray(demoRGGroup("default-east"), "stray", 3000, strayMatch)
	tf.apply("-refresh-only")
	tf.use("second")
	tf.apply()

	wantText(t, tf.rewrite("--allow-sensitive").stderr, "sensitive-field", "var.office")
	// The second workspace has neither module.west nor the rule "debug".
	tf.wantOnlyImports(25, 2)
	c.wantManaged(dir, 25)
	tf.use("default")
	tf.wantOnlyImports(27, 2)
	c.wantManaged(dir, 27, "stray")

	tf.deleteImports()
	tf.use("fresh")
	tf.apply()
	c.wantManaged(dir, 25)
}

// deleteImports takes the last of migrate's next steps.
func (tf *tofu) deleteImports() {
	t := tf.cloud.t
	t.Helper()
	err := filepath.WalkDir(tf.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == migrate.ImportFile {
			return os.Remove(path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
